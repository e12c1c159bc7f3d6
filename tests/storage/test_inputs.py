"""Finding the files that names, folders and globs stand for."""

from pathlib import Path

import pytest

from tests.storage.sample_files import write_studies


@pytest.fixture(autouse=True)
def _inputs(tmp_path):
    write_studies(tmp_path)


@pytest.mark.parametrize("arguments", [["loop.csv"], ["a.csv", "-o", "loop.csv"]])
def test_a_loop_of_links(command, arguments):
    Path("loop.csv").symlink_to("loop.csv")
    assert "loop.csv: Too many levels" in command("score", *arguments, status=1).stderr


def test_an_address_gets_the_line_that_reads_it(command):
    said = command("score", "s3://bucket/t.parquet", status=1).stderr
    assert "pl.scan_parquet('s3://bucket/t.parquet').pipe(pp.score)\n" in said
    assert said.count("\n") == 1


def test_a_folder_says_what_it_skipped(command):
    Path("in").mkdir()
    Path("in/more.dat").touch()
    Path("a.csv").rename("in/a.csv")
    assert "skipped 'more.dat'" in command("score", "in").stderr
