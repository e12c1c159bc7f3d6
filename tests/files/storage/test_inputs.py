"""Finding the files that names, folders and globs stand for."""

from pathlib import Path

import pytest

from tests.files.storage.sample_files import write_studies


@pytest.fixture(autouse=True)
def _inputs(tmp_path):
    write_studies(tmp_path)


@pytest.mark.parametrize("arguments", [["loop.csv"], ["a.csv", "-o", "loop.csv"]])
def test_a_loop_of_links(command, arguments):
    Path("loop.csv").symlink_to("loop.csv")
    assert "loop.csv: Too many levels" in command("score", *arguments, status=1).stderr


@pytest.mark.parametrize("role", [[], ["a.csv", "-o"]], ids=["input", "output"])
def test_an_address_of_another_kind_is_refused(command, role):
    said = command("score", *role, "ftp://127.0.0.1/t.parquet", status=1).stderr
    assert said.startswith("error: ftp://")
    assert said.count("\n") == 1


def test_a_folder_says_what_it_skipped(command):
    Path("in").mkdir()
    Path("in/more.dat").touch()
    Path("a.csv").rename("in/a.csv")
    assert "skipped 'more.dat'" in command("score", "in").stderr
