"""Folders as other tools leave them, and many Parquet files in one scan."""

import sys
from pathlib import Path

import polars as pl
import pytest
from deltalake import DeltaTable
from polars.testing import assert_frame_equal

import polars_prevalence as pp

ROWS = pl.DataFrame({"site": list("aabb"), "y": [1, 0, 1, 0], "call": [1, 0, 0, 1]})
COUNTS = pl.DataFrame({"tp": [9], "fp": 1, "fn": 1, "tn": 9})
LABELS = ("--truth", "y", "--predicted", "call")


def save(frame, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    frame.write_parquet(path)


@pytest.fixture
def delta(command):
    """A Delta table from which the two wrong calls have been deleted."""
    ROWS.write_delta("lake/table", delta_write_options={"partition_by": "site"})
    DeltaTable("lake/table").delete("site = 'b'")


@pytest.mark.parametrize("name", ["lake/table", "lake/table/", "lake", "lake/t*"])
def test_a_delta_table_is_read_without_its_deleted_rows(command, delta, name):
    counted = command("evaluate", name, *LABELS, "--by", "site").frame
    assert counted["site", "tp", "fp", "fn", "tn"].rows() == [("a", 1, 0, 0, 1)]


@pytest.mark.parametrize(
    "name", ["lake/table/site=b", "lake/table/*/*.parquet", "lake/**/*.parquet"]
)
def test_part_of_a_delta_table_is_refused(command, delta, name):
    assert "table is a Delta table" in command("evaluate", name, *LABELS, status=1).stderr


def test_a_delta_table_needs_the_extra_and_a_whole_log(command, delta, monkeypatch):
    next(Path("lake/table/_delta_log").glob("*0.json")).write_text("{")
    assert "Delta table cannot be read" in command("score", "lake", status=1).stderr
    monkeypatch.setitem(sys.modules, "deltalake.exceptions", None)
    assert "'.[delta]'" in command("score", "lake", status=1).stderr


@pytest.mark.parametrize(
    ("log", "name"), [("metadata/00001-a.metadata.json", "Iceberg"), (".hoodie/x.commit", "Hudi")]
)
def test_other_table_formats_are_refused_by_name(command, log, name):
    save(COUNTS, "lake/table/data/a.parquet")
    Path("lake/table", log).parent.mkdir()
    Path("lake/table", log).write_text("{}")
    for given in ("lake", "lake/table", "lake/table/data", "lake/table/data/*.parquet"):
        assert f"is an Apache {name} table" in command("score", given, status=1).stderr


def test_json_parts_of_which_one_is_empty(command):
    Path("spark").mkdir()
    for name in ("_SUCCESS", "part-00000.json"):
        Path("spark", name).touch()
    ROWS.write_ndjson("spark/part-00001.json")
    for name in ("spark", "spark/*"):
        assert command("evaluate", name, *LABELS).frame["tp", "tn"].row(0) == (1, 1)


def test_json_beside_other_data_is_skipped_and_an_empty_csv_is_an_error(command):
    save(COUNTS, "in/a.parquet")
    Path("in/metadata.json").write_text('{"made": "today"}')
    assert "skipped 'metadata.json'" in command("score", "in").stderr
    Path("in/b.csv").touch()
    assert "b.csv: the file is empty" in command("score", "in", status=1).stderr


@pytest.mark.parametrize(
    "folders",
    [
        ["week=1", "week=2", "week=10"],
        ["id=007", "id=7"],
        ["day=2024-01-02/site=a%2Fb", "day=2024-01-03/site=é x"],
        ["site=", "site=a", "site=b=c", "site=__HIVE_DEFAULT_PARTITION__"],
        ["tp=1", "tp=2"],
        ["tp=1/week=1", "tp=2/week=2"],
        ["a=1/b=2", "b=3/a=4", "a=5", "plain"],
    ],
)
def test_parquet_files_scanned_together_give_what_they_do_one_by_one(tmp_path, folders):
    for folder in folders:
        for name in ("a", "b"):
            save(COUNTS, tmp_path / "above=1/parquet" / folder / f"{name}.parquet")
            (tmp_path / "arrow" / folder).mkdir(parents=True, exist_ok=True)
            COUNTS.write_ipc(tmp_path / "arrow" / folder / f"{name}.arrow")
    together = pp.scan(tmp_path / "above=1/parquet").collect()
    assert_frame_equal(together, pp.scan(tmp_path / "arrow").collect())


def test_each_of_many_parquet_files_is_still_checked_and_named(command):
    for name, sensitivity in (("a", 90.0), ("b", 0.9), ("c", 80.0)):
        save(pl.DataFrame({"sens (%)": [sensitivity], "spec": 0.9}), f"units/{name}.parquet")
        save(COUNTS.with_columns(tp=sensitivity - 1), f"counts/{name}.parquet")
    assert "b.parquet: 'sens (%)' is headed as a" in command("score", "units", status=1).stderr
    assert "b.parquet: row 1: tp" in command("score", "counts", status=1).stderr


@pytest.mark.parametrize("table", ["table", "data"])
def test_files_of_a_delta_table_are_refused_one_by_one(command, delta, table):
    files = sorted(Path("lake/table").rename(f"lake/{table}").rglob("*.parquet"))
    for named in (files, files[:1], [files[0].parent]):
        assert "is a Delta table" in command("evaluate", *named, *LABELS, status=1).stderr
    assert command("evaluate", f"lake/{table}", *LABELS).frame["fn"].item() == 0
