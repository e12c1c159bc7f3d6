"""Small synthetic inputs, and ways to look at a folder, for the tests of files and commands."""

import os
from pathlib import Path

import polars as pl
import pytest

TESTS = pl.DataFrame({"test": ["a", "b"], "sensitivity": [0.9, 0.8], "specificity": [0.95, 0.99]})
ONE_STUDY = "name,tp,fp,fn,tn\nβ-hCG,8,1,2,9\n"

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, terminals or links")


def write_tests(folder):
    """`TESTS`, as tests.csv and tests.parquet."""
    TESTS.write_csv(folder / "tests.csv")
    TESTS.write_parquet(folder / "tests.parquet")


def write_studies(folder):
    """`ONE_STUDY`, as a.csv and b.csv."""
    for name in ("a.csv", "b.csv"):
        (folder / name).write_text(ONE_STUDY, "utf-8")


def write_many(path, rows, **replaced):
    """A long table of counts, with some columns replaced."""
    frame = pl.select(tp=pl.int_range(rows) % 97, fn=pl.int_range(rows) % 89, fp=3, tn=50)
    frame = frame.with_columns(**replaced)
    if path.suffix == ".csv":
        frame.write_csv(path)
    else:
        frame.write_parquet(path)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def contents(folder):
    """The bytes of each file at any depth, and False for each folder."""
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def ending(started):
    """A process's exit status, standard output and standard error, once it has ended."""
    printed, said = started.communicate(timeout=60)
    return started.returncode, printed, said.decode()
