"""An output appears whole or not at all, and replaces nothing but an earlier result."""

import errno
import json
import os
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.files.storage.sample_files import (
    TESTS,
    contents,
    ending,
    posix,
    write_studies,
    write_tests,
)


@pytest.fixture(autouse=True)
def _inputs(tmp_path):
    write_tests(tmp_path)
    write_studies(tmp_path)


@pytest.mark.parametrize(
    "add",
    [
        lambda folder: pp.score_files("a.csv", folder / "january.parquet"),
        lambda folder: (folder / "a.csv.parquet").rename(folder / "kept.parquet"),
        lambda folder: (folder / "link.parquet").symlink_to(folder / "a.csv.parquet"),
        lambda folder: (folder / "dangling").symlink_to("nowhere"),
        lambda folder: (folder / "empty").mkdir(),
        lambda folder: (folder / ".notes").write_text("mine"),
    ],
    ids=["one result", "a renamed part", "link", "dangling link", "empty folder", "hidden file"],
)
def test_nothing_but_a_folder_result_is_replaced(command, add):
    command("score", "a.csv", "-o", "res")
    add(Path("res"))
    before = contents("res")
    assert "not an earlier result" in command("score", "b.csv", "-o", "res", status=1).stderr
    assert contents("res") == before


def test_a_rerun_replaces_the_parts_despite_a_file_browser(command):
    command("score", "a.csv", "-o", "res")
    Path("res/.DS_Store").touch()
    command("score", "b.csv", "-o", "res")
    assert list(contents("res")) == [Path("res/b.csv.parquet")]


def test_a_part_from_the_first_release_is_known_by_its_name(command):
    Path("res").mkdir()
    record = json.dumps({"version": "0.1.0", "settings": {}})
    pl.select(old=1).write_parquet("res/a.csv.parquet", metadata={"polars_prevalence": record})
    command("score", "b.csv", "-o", "res", status=1)
    command("score", "a.csv", "-o", "res")
    assert pl.read_parquet("res")["tp"].to_list() == [8]


def test_a_file_added_during_the_run_is_kept(command):
    def meddle(tp):
        Path("res/late.txt").write_text("mine")
        return tp

    command("score", "a.csv", "-o", "res")
    meddling = pl.col("tp").map_batches(meddle, pl.self_dtype()).alias("same")
    with pytest.raises(pp.PrevalenceError, match=r"holds late\.txt"):
        pp.score_files("b.csv", "res", [meddling])
    assert sorted(path.name for path in contents("res")) == ["a.csv.parquet", "late.txt"]


@pytest.mark.parametrize(("output", "locked"), [("x.csv", "x.csv"), ("res", "res/a.csv.parquet")])
def test_a_read_only_target_is_refused(command, output, locked):
    command("score", "a.csv", "-o", output)
    Path(locked).chmod(0o444)
    assert "read-only" in command("score", "a.csv", "-o", output, status=1).stderr


def test_a_result_is_on_the_disk_before_it_has_its_name(command, monkeypatch):
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, Path("x.csv").exists()))
    )
    command("score", "a.csv", "-o", "x.csv")
    assert (Path("x.csv").stat().st_ino, False) in synced


@pytest.mark.parametrize("output", ["x.xlsx", "x.parquet", "x.csv", "res"])
def test_a_full_disk_names_the_users_file(process, tmp_path, output):
    import resource

    rows = pl.select(tp=pl.int_range(20_000).hash() % 10**9, fp=1, fn=2, tn=9)
    rows.write_parquet(tmp_path / "many.parquet")
    before = contents(tmp_path)

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    status, _, said = ending(process("score", "many.parquet", "-o", output, preexec_fn=little_room))
    assert (status, said.count("\n")) == (1, 1), said
    assert f"{output}: it could not be written" in said
    assert ".tmp" not in said
    assert contents(tmp_path) == before


@posix
def test_links(command, tmp_path):
    Path("soft.parquet").symlink_to("tests.parquet")
    Path("hard.parquet").hardlink_to("tests.parquet")
    for source, target in (("tests", "soft"), ("soft", "tests"), ("tests", "hard")):
        command("score", f"{source}.parquet", "-o", f"{target}.parquet", status=1)
    assert_frame_equal(pl.read_parquet("tests.parquet"), TESTS)
    Path("real.csv").touch(0o640)
    Path("link.csv").symlink_to("real.csv")
    command("score", "tests.csv", "-o", "link.csv")
    assert Path("link.csv").is_symlink()
    assert (pl.read_csv("real.csv").height, Path("real.csv").stat().st_mode & 0o777) == (2, 0o640)


def failing(number):
    def fail(*arguments, **keywords):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize("output", ["res", "x.csv"])
@pytest.mark.parametrize(("function", "number"), [("fsync", errno.EINVAL), ("chmod", errno.EPERM)])
def test_a_share_that_cannot_sync_or_set_modes(command, monkeypatch, output, function, number):
    command("score", "a.csv", "-o", output)
    monkeypatch.setattr(os, function, failing(number))
    command("score", "tests.csv", "-o", output)
    assert pp.scan(output).collect()["test"].to_list() == ["a", "b"]


def test_a_disk_that_fails_to_sync_keeps_the_earlier_result(command, monkeypatch, tmp_path):
    command("score", "a.csv", "-o", "res")
    before = contents(tmp_path)
    monkeypatch.setattr(os, "fsync", failing(errno.EIO))
    assert "res: it could not be written" in command("score", "b.csv", "-o", "res", status=1).stderr
    assert contents(tmp_path) == before
