"""A result in object storage is whole or is refused, and replaces nothing but an earlier result."""

import io
import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
from botocore.exceptions import ClientError

import polars_prevalence as pp
from polars_prevalence._files.storage.addresses import _chunk_bytes, locate
from polars_prevalence._files.storage.storage_options import StorageSettings
from polars_prevalence._files.write import objects
from tests.files.storage import servers
from tests.files.storage.sample_files import write_many, write_studies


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


def test_a_failed_job_leaves_no_incomplete_upload(s3, monkeypatch):
    monkeypatch.setenv("POLARS_UPLOAD_CHUNK_SIZE", str(5 << 20))
    address = locate(s3 / "o.parquet", StorageSettings(s3.options))

    def fail_once_begun():  # a job's bad row might be met before its upload has begun
        with objects.streaming(address) as stream:
            while not s3.incomplete_uploads():
                stream.write(bytes(1 << 20))
            raise pp.InvalidValueError("a bad row")

    with pytest.raises(pp.InvalidValueError):
        fail_once_begun()
    assert (s3.names(), s3.incomplete_uploads()) == ([], [])


@pytest.mark.parametrize("size", [0, 50 << 30, 1 << 40])
def test_a_file_of_any_size_fits_in_the_chunks_that_s3_allows(size):
    chunk_bytes = _chunk_bytes(size)
    assert 5 << 20 <= chunk_bytes <= 5 << 30
    assert chunk_bytes * 10_000 >= size


def test_a_killed_folder_job_leaves_the_earlier_result_for_any_reader(s3, job, read):
    Path("in/week=1").mkdir(parents=True)
    Path("a.csv").rename("in/week=1/a.csv")
    job("in", "results/out")
    before = s3.contents()
    kill_job(s3, ["in"], "results/out")
    assert s3.contents().items() > before.items()
    assert s3.names("results/out/") == ["week=1/a.csv.parquet"]
    for name in ("results", "results/out", "results/out/week=1", "results/**/*", "r*/o*"):
        assert "same" not in read(name).columns
        assert read(name).height == 1
    job("b.csv", "results/out")
    assert s3.names() == ["results/out/b.csv.parquet"]


def test_a_bad_row_in_a_later_file_changes_nothing(s3, job):
    job(["a.csv", "b.csv"], "out")
    before = s3.contents()
    with pytest.raises(pp.InvalidValueError, match=r"bad\.csv"):
        job(["a.csv", "bad.csv", "b.csv"], "out", "sensitivity")
    assert s3.contents() == before


def test_a_folder_that_release_0_3_left_unfinished_is_refused_until_a_rerun(s3, job, read):
    job(["a.csv", "b.csv"], "out")
    s3.put("out/_polars_prevalence_unfinished_0123", b"")
    parts = [s3 / "out/a.csv.parquet", s3 / "out/b.csv.parquet"]
    for name in (s3 / "", s3 / "out", s3 / "out/*.parquet", parts):
        with pytest.raises(pp.PrevalenceError, match="out is an unfinished result"):
            pp.scan(name, storage_options=s3.options)
    Path("copy").mkdir()
    for name in s3.names("out/"):
        Path("copy", name).write_bytes(s3.get(f"out/{name}"))
    with pytest.raises(pp.PrevalenceError, match="copy is an unfinished"):
        pp.scan("copy")
    pp.score_files("a.csv", "copy")
    assert pp.scan("copy").collect().height == 1
    job("a.csv", "out")
    assert s3.names() == ["out/a.csv.parquet"]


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


def test_folder_markers_are_ignored(s3, job, read):
    for marker in ("in/b.parquet/", "in/s=y/", "out/s=y/"):
        s3.put(marker, b"")
    s3.put("in/s=x/a.csv", Path("a.csv").read_bytes())
    for bare_marker in ("in", "in/s=x", "out"):
        with suppress(ClientError):  # SeaweedFS has no room for a file beside a folder
            s3.put(bare_marker, b"")
    assert read("in").height == 1
    for _ in range(2):
        job(s3 / "in", "out")
    assert read("out")["s"].to_list() == ["x"]


def test_a_whole_bucket_is_refused_as_a_folder_output(s3):
    with pytest.raises(pp.PrevalenceError, match="choose a folder in it"):
        pp.score_files("a.csv", f"s3://{servers.BUCKET}/", storage_options=s3.options)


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
