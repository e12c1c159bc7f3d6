"""A result in object storage is whole or is refused, and replaces nothing but an earlier result."""

import io
import json
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import polars_prevalence as pp
from tests.storage.sample_files import write_many, write_studies


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_studies(tmp_path)
    Path("bad.csv").write_text("name,tp,fp,fn,tn\nx,-1,1,2,9\n")


@pytest.fixture
def job(s3):
    def run(inputs, output, metrics="ppv", **options):
        return pp.score_files(inputs, s3 / output, metrics, storage_options=s3.options, **options)

    return run


@pytest.fixture
def read(s3):
    return lambda name: pp.scan(s3 / name, storage_options=s3.options).collect()


def failing_at(row):
    """A metric that raises in Python, after Polars has had the rows before it."""

    def check(tn):
        if (tn == row).any():
            raise ValueError("a made-up failure")
        return tn

    return pl.col("tn").map_batches(check, pl.self_dtype(), is_elementwise=True).alias("same")


@pytest.mark.parametrize("output", ["o.parquet", "o.csv"])
def test_a_failed_job_leaves_the_earlier_object(s3, job, output):
    index = pl.int_range(pl.len())
    write_many(Path("big.parquet"), 400_000, tn=index)
    write_many(Path("invalid.parquet"), 400_000, tn=399_998 - index)
    s3.put(output, b"earlier")
    with pytest.raises(pp.InvalidValueError, match="row 400000"):
        job("invalid.parquet", output, "specificity")
    with pytest.raises(Exception, match="made-up failure"):
        job("big.parquet", output, [failing_at(399_999)])
    time.sleep(0.5)  # for an upload that Polars has not abandoned
    assert s3.contents() == {output: b"earlier"}


KILLED_JOB = """
import json, os, sys
import polars as pl, polars_prevalence as pp

def die_at_the_last_row(tn):
    if (tn == 399_999).any():
        os._exit(9)
    return tn

fatal = pl.col("tn").map_batches(die_at_the_last_row, pl.self_dtype(), is_elementwise=True)
options = json.loads(sys.argv[2])
pp.score_files(sys.argv[3:], sys.argv[1], [fatal.alias("same")], storage_options=options)
"""


def kill_job(s3, inputs, output):
    write_many(Path("big.parquet"), 400_000, tn=pl.int_range(pl.len()))
    line = [sys.executable, "-c", KILLED_JOB, s3 / output, json.dumps(s3.options)]
    assert subprocess.run([*line, *inputs, "big.parquet"], timeout=90).returncode == 9


def test_a_killed_job_leaves_the_earlier_object(s3):
    s3.put("o.parquet", b"earlier")
    kill_job(s3, [], "o.parquet")
    assert s3.contents() == {"o.parquet": b"earlier"}


def test_a_killed_folder_job_is_refused_until_a_rerun_mends_it(s3, job, read):
    Path("in/week=1").mkdir(parents=True)
    Path("a.csv").rename("in/week=1/a.csv")
    kill_job(s3, ["in"], "results/out")
    assert "week=1/a.csv.parquet" in s3.names("results/out/")
    for name in ("results", "results/out", "results/out/week=1", "results/**/*.parquet", "r*/o*"):
        with pytest.raises(pp.PrevalenceError, match="results/out is an unfinished result"):
            read(name)
    job("b.csv", "results/out")
    assert s3.names("results/out/") == ["b.csv.parquet"]
    assert read("results/out").height == 1


def test_parts_that_are_named_one_by_one_are_checked_too(s3, job):
    def read_both():
        parts = [s3 / "out/a.csv.parquet", s3 / "out/b.csv.parquet"]
        return pp.scan(parts, storage_options=s3.options).collect()

    rows = job(["a.csv", "b.csv"], "out").rows
    assert read_both().height == rows
    with pytest.raises(pp.InvalidValueError):
        job(["a.csv", "bad.csv", "b.csv"], "out")
    with pytest.raises(pp.PrevalenceError, match="out is an unfinished result"):
        read_both()


def test_a_failure_after_the_first_part_is_refused_here_and_in_a_copy(s3, job, read):
    job(["a.csv", "b.csv"], "out")
    with pytest.raises(pp.InvalidValueError, match=r"bad\.csv"):
        job(["a.csv", "bad.csv"], "out")
    with pytest.raises(pp.InvalidValueError):  # a rerun that fails too must not hide it
        job("bad.csv", "out")
    with pytest.raises(pp.PrevalenceError, match="unfinished"):
        read("out")
    Path("copy").mkdir()
    for name in s3.names("out/"):
        Path("copy", name).write_bytes(s3.get(f"out/{name}"))
    with pytest.raises(pp.PrevalenceError, match="copy is an unfinished"):
        pp.scan("copy")
    pp.score_files("a.csv", "copy")
    assert pp.scan("copy").collect().height == 1


def test_a_mistake_before_the_first_part_leaves_the_earlier_result(s3, job, read):
    job(["a.csv", "b.csv"], "out")
    before = s3.contents()
    with pytest.raises(pp.PrevalenceError, match="no column"):
        job(["a.csv", "b.csv"], "out", prevalence="mistyped")
    assert s3.contents() == before
    assert read("out").height == 2


@pytest.mark.parametrize("other", ["in object storage", "from a disk"])
def test_parts_of_two_runs_are_refused_until_a_rerun(s3, job, read, other):
    job(["a.csv", "b.csv"], "out")
    job("b.csv", "other")
    assert read("").height == 3  # two results side by side are no mixture
    pp.score_files("b.csv", "local")
    parts = {
        "in object storage": s3.get("other/b.csv.parquet"),
        "from a disk": Path("local/b.csv.parquet").read_bytes(),
    }
    s3.put("out/b.csv.parquet", parts[other])
    for name in ("out", "out/*.parquet", ""):
        with pytest.raises(pp.PrevalenceError, match="out mixes the parts of 2 runs"):
            read(name)
    job(["a.csv", "b.csv"], "out")
    assert read("out").height == 2


def once(action):
    """A metric that does something the first time that it is computed."""
    pending = [action]

    def act(tp):
        if pending and len(tp):
            pending.pop()()
        return tp

    return pl.col("tp").map_batches(act, pl.self_dtype()).alias("same")


def test_a_job_that_another_overtakes_fails_and_leaves_nothing_that_looks_whole(s3, job, read):
    flags = ["score", "b.csv", "-o", s3 / "out", *s3.flags]
    line = [sys.executable, "-m", "polars_prevalence", *flags]
    overtaking = once(lambda: subprocess.run(line, check=True, timeout=90))
    with pytest.raises(pp.PrevalenceError, match="another job is writing there"):
        job("a.csv", "out", [overtaking])
    with pytest.raises(pp.PrevalenceError, match="mixes the parts"):
        read("out")


def test_nothing_but_a_folder_result_is_replaced(s3, job):
    job("a.csv", "single.parquet")
    job("a.csv", "earlier")
    theirs = io.BytesIO()
    pl.select(x=1).write_parquet(theirs)
    foreign = {
        "notes.txt": b"mine",
        "_SUCCESS": b"",
        "empty.parquet": b"",
        "text.parquet": b"this is not Parquet at all",
        "deep/b.csv.parquet": theirs.getvalue(),
        "single.parquet": s3.get("single.parquet"),
        "renamed.parquet": s3.get("earlier/a.csv.parquet"),
    }
    for number, (name, content) in enumerate(foreign.items()):
        s3.put(f"out{number}/a.csv.parquet", s3.get("earlier/a.csv.parquet"))
        s3.put(f"out{number}/{name}", content)
    before = s3.contents()
    for number, name in enumerate(foreign):
        with pytest.raises(pp.PrevalenceError, match=f"holds {name}, which is not an earlier"):
            job("b.csv", f"out{number}")
    assert s3.contents() == before


def test_a_rerun_deletes_its_earlier_parts_and_nothing_beside_them(s3, job):
    s3.put("out.v2/", b"")  # as a console marks a folder
    s3.put("out.v2.txt", b"mine")
    job("a.csv", "out.v2/")
    job("b.csv", "out.v2")  # a folder by now, despite its extension
    assert [name for name in s3.names() if name != "out.v2/"] == [
        "out.v2.txt",
        "out.v2/b.csv.parquet",
    ]


def test_an_object_added_during_the_run_is_kept(s3, job):
    with pytest.raises(pp.PrevalenceError, match=r"holds late\.txt"):
        job("a.csv", "out", [once(lambda: s3.put("out/late.txt", b"mine"))])
    assert s3.get("out/late.txt") == b"mine"


def test_an_output_that_is_an_input_is_refused(s3, job):
    s3.put("in/a.csv", Path("a.csv").read_bytes())
    s3.put("bare", b"mine")
    before = s3.contents()
    for source, output, message in (
        ("in/a.csv", "in/a.csv", "is, or holds, the input"),
        ("in/*.csv", "in", "is, or holds, the input"),
        ("in", "in/out", "inside the input folder"),
        ("in/", "in/out.parquet", "inside the input folder"),
        ("in", "bare", "is not a folder"),
    ):
        with pytest.raises(pp.PrevalenceError, match=message):
            job(s3 / source, output)
    assert s3.contents() == before


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_a_folder_of_an_earlier_release_opens_and_is_replaced(s3, job, read, version):
    for name in ("a.csv.parquet", "b.csv.parquet"):
        record = {"version": version, "settings": {}}
        if version != "0.1.0":
            record["part"] = name
        pl.select(old=1).write_parquet(name, metadata={"polars_prevalence": json.dumps(record)})
        s3.put(f"out/{name}", Path(name).read_bytes())
    assert read("out")["old"].to_list() == [1, 1]
    job(["a.csv", "b.csv"], "out")
    assert read("out")["tp"].to_list() == [8, 8]


def test_results_have_one_name_in_every_part(job, read):
    Path("own.csv").write_text("tp,fp,fn,tn,ppv\n3,1,1,5,theirs\n")
    with pytest.warns(pp.PrevalenceWarning):
        job(["a.csv", "own.csv"], "out")
    assert read("out")["ppv", "ppv_scored"].rows() == [(None, 8 / 9), ("theirs", 0.75)]
