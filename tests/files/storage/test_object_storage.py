"""Inputs and outputs in object storage give what the same files on a disk do."""

import gzip
import io
import json
import sys
from pathlib import Path

import polars as pl
import pytest
from distributed import LocalCluster
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.files.storage import servers
from tests.files.storage.relay import Relay
from tests.files.storage.sample_files import ONE_STUDY, TESTS, contents, write_tests
from tests.synthetic import ROWS

STUDIES = pl.DataFrame({"tp": [18, 40, 9], "fn": [2, 9, 3], "fp": [5, 1, 9], "tn": 100})


def parquet(frame, **how):
    written = io.BytesIO()
    frame.write_parquet(written, **how)
    return written.getvalue()


def workbook(frame):
    written = io.BytesIO()
    frame.write_excel(written)
    return written.getvalue()


def test_every_input_format(s3, tmp_path):
    inputs = {
        "t.parquet": parquet(TESTS),
        "x[1] é#%41+.parquet": parquet(TESTS),
        "no_rows.parquet": parquet(TESTS.clear()),
        "parquet_really.csv": parquet(TESTS),
        "t.arrow": TESTS.write_ipc(None).getvalue(),
        "t.csv": "Test;Sens (%);Spec (%)\nMüller;90,5;95\n".encode("cp1252"),
        "t.csv.gz": gzip.compress(TESTS.write_csv().encode()),
        "t.jsonl": TESTS.write_ndjson().encode(),
        "t.xlsx": workbook(TESTS),
    }
    for name, content in inputs.items():
        s3.put(name, content)
        (tmp_path / name).write_bytes(content)
        there = pp.scan(s3 / name, storage_options=s3.options)
        assert_frame_equal(there.collect(), pp.scan(tmp_path / name).collect())


def test_every_output_format(s3, command, tmp_path):
    write_tests(tmp_path)
    s3.put("tests.parquet", parquet(TESTS))
    for name in ("o.parquet", "o.arrow", "o.arrows", "o.csv", "o.csv.gz", "o.jsonl", "o.xlsx"):
        command("score", "tests.parquet", "-p", "1%", "-o", name)
        command("score", s3 / "tests.parquet", "-p", "1%", "-o", s3 / name, *s3.flags)
        Path(f"copy_{name}").write_bytes(s3.get(name))
        assert_frame_equal(pp.scan(f"copy_{name}").collect(), pp.scan(name).collect())


@pytest.fixture
def tree(s3, tmp_path):
    """The same folder, `in`, here and on the server."""
    files = {
        "week=1/a.parquet": parquet(STUDIES[0]),
        "week=1/athena_00001": parquet(STUDIES[1]),
        "week=1-b/a.parquet": parquet(STUDIES[1]),
        "week=2/b.csv": STUDIES[2].write_csv().encode(),
        "week=2/site=a%2Fb/c.parquet": parquet(STUDIES),
        "week=2/.hidden.csv": b"junk",
        "_temporary/0/d.parquet": parquet(STUDIES),
        "_SUCCESS": b"",
        "notes.txt": b"mine",
    }
    for name, content in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(content)
    s3.put_folder("in", tmp_path / "in")
    s3.put("in/week=1/", b"")  # as a console marks a folder
    s3.put("in2/other.parquet", parquet(STUDIES))


def test_folders_and_globs(s3, tree, command):
    patterns = ["in", "in/", "in/week=2", "in/week=?", "in/**/*.parquet", "in/*/[ab].*", "in/w*/*"]
    for pattern in patterns:
        here = command("score", pattern, "-m", "ppv")
        there = command("score", s3 / pattern, "-m", "ppv", *s3.flags)
        assert there.stdout == here.stdout, pattern
        assert there.stderr.replace(s3 / "", "") == here.stderr


def test_a_folder_result_has_the_same_parts_wherever_it_is(s3, tree, command):
    expected = pp.score_files("in", "here", "ppv")
    assert pp.score_files(s3 / "in", "down", "ppv", storage_options=s3.options) == expected
    assert pp.score_files("in", s3 / "up", "ppv", storage_options=s3.options) == expected
    parts = sorted(p.relative_to("here").as_posix() for p in Path("here").rglob("*.parquet"))
    assert s3.names("up/") == parts
    for result in ("down", s3 / "up"):
        scored = pp.scan(result, storage_options=s3.options).collect()
        assert_frame_equal(scored, pp.scan("here").collect())


def test_polars_reads_a_folder_result_as_it_is(s3):
    for week in (1, 2):
        s3.put(f"in/week={week}/a.parquet", parquet(STUDIES))
    pp.score_files(s3 / "in", s3 / "out", "ppv", storage_options=s3.options)
    scored = pl.scan_parquet(s3 / "out/", storage_options=s3.options, credential_provider=None)
    assert scored.collect()["week"].to_list() == [1, 1, 1, 2, 2, 2]


def test_every_command_and_no_secret_in_what_it_writes(s3, command, tmp_path):
    inputs = {"rows.parquet": ROWS, "studies.parquet": STUDIES}
    inputs["scenarios.parquet"] = pl.DataFrame({"prevalence": [0.1, 0.2]})
    for name, frame in inputs.items():
        frame.write_parquet(name)
        s3.put(name, parquet(frame))
    lines = [
        "score @studies.parquet --scenarios @scenarios.parquet -o @o.parquet",
        "evaluate @rows.parquet --truth y --predicted guess -o @o.parquet",
        "monitor @rows.parquet --validation @rows.parquet --truth y --score s -o @o.parquet",
        "pool @studies.parquet -p 1% -o @o.parquet",
        "report @studies.parquet -o @o.html",
    ]
    for line in lines:
        output = line.rpartition("@")[2]
        command(*line.replace("@", "").split())
        result = command(*line.replace("@", s3 / "").split(), *s3.flags)
        written = s3.get(output)
        if output == "o.html":
            assert written == Path(output).read_bytes()
        else:
            assert_frame_equal(pl.read_parquet(written), pl.read_parquet(output))
            record = json.loads(pl.read_parquet_metadata(io.BytesIO(written))["polars_prevalence"])
            assert "storage_options" not in record["settings"]
        for secret in (servers.KEY_ID, servers.SECRET):
            assert secret.encode() not in written
            assert secret not in result.output


def test_the_environment_can_give_the_options(s3, monkeypatch):
    for key, value in s3.options.items():
        monkeypatch.setenv(key.upper(), value)
    s3.put("t.parquet", parquet(STUDIES))
    assert pp.score_files(s3 / "t.parquet", s3 / "o.parquet").rows == 3
    assert pl.read_parquet(s3.get("o.parquet")).height == 3


def test_options_as_people_give_them(s3):
    options = {
        "ENDPOINT_URL": s3.options["aws_endpoint_url"],
        "region": "us-east-1",
        "access_key_id": servers.KEY_ID + "\n",
        "secret_access_key": servers.SECRET + "\n",
        "aws_virtual_hosted_style_request": False,
        "aws_timeout": "20s",
        "max_retries": "1",
        "retry_timeout_ms": 5000,
        "retry_base_multiplier": 1.5,
    }
    s3.put("t.parquet", parquet(STUDIES))
    assert pp.score_files(s3 / "t.parquet", s3 / "o.parquet", storage_options=options).rows == 3


def test_a_query_downloads_only_the_columns_and_rows_that_it_needs(s3):
    noise = pl.int_range(400_000).hash()
    content = parquet(
        pl.select(id=pl.int_range(400_000), tp=1, fp=2, fn=3, tn=4, a=noise, b=noise.hash()),
        row_group_size=20_000,
    )
    s3.put("t.parquet", content)
    with Relay(s3.port) as relay:
        tests = pp.scan(s3 / "t.parquet", storage_options=servers.storage_options(relay.port))
        scored = pp.score(tests, "ppv")
        assert scored.select("ppv").collect().height == 400_000
        assert scored.filter(pl.col("id") < 10).collect().height == 10
        assert relay.downloaded < len(content) / 3


def test_dask_workers_get_the_options(s3, tree, command):
    command("score", "in", "-o", "here")
    for number, part in enumerate(ROWS.iter_slices(170)):
        s3.put(f"rows/{number}.csv", part.write_csv().encode())
    ROWS.write_csv("rows.csv")
    asked = ["--truth", "y", "--predicted", "guess", "-m", "mcc"]
    with LocalCluster(n_workers=1, threads_per_worker=2, **servers.DASK_ON_LOOPBACK) as cluster:
        remote = ["--scheduler", cluster.scheduler_address, *s3.flags]
        command("score", s3 / "in", "-o", s3 / "out", *remote)
        counted = command("evaluate", s3 / "rows", *asked, *remote)
        s3.put("in/bad.csv", ONE_STUDY.replace("8", "-8").encode())
        said = command("score", s3 / "in", "-m", "mcc", "-o", s3 / "out", *remote, status=1).stderr
    scored = pp.scan(s3 / "out", storage_options=s3.options).collect()
    assert_frame_equal(scored, pp.scan("here").collect())
    assert counted.stdout == command("evaluate", "rows.csv", *asked).stdout
    assert f"error: {s3 / 'in/bad.csv'}: data row 1" in said


def test_without_the_extra_one_line_says_how_to_install_it(command, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    flags = servers.as_flags(servers.storage_options(*servers.free_ports(1)))
    said = command("score", "s3://tests/t.parquet", *flags, status=1).stderr
    assert "pip install '.[cloud]'" in said
    assert said.count("\n") == 1
    assert not contents(tmp_path)


@pytest.mark.parametrize("rows", [3, 12_000])
def test_many_objects_take_one_request_each_and_a_filter_skips_partitions(s3, rows):
    studies = pl.select(tp=1, fp=2, fn=3, tn=4, noise=pl.int_range(rows).hash())
    for week in range(1, 41):
        s3.put(f"in/week={week}/a.parquet", parquet(studies.head(rows - week % 4)))
    with Relay(s3.port) as relay:
        tests = pp.scan(s3 / "in/", storage_options=servers.storage_options(relay.port))
        assert sum("9/a.parquet" in request for request in relay.requests[:42]) == 4
        relay.requests.clear()
        assert pp.score(tests, "ppv").filter(week=13).collect().height == rows - 1
        assert all("13/a.parquet" in request for request in relay.requests)
        assert bool(relay.requests) == (rows > 3)  # small objects came whole with their footers


def test_table_formats_in_a_bucket(s3, tmp_path):
    STUDIES.with_columns(site=pl.lit("a")).write_delta(
        tmp_path / "t", delta_write_options={"partition_by": "site"}
    )
    STUDIES.with_columns(site=pl.lit("a")).head(1).write_delta(tmp_path / "t", mode="overwrite")
    s3.put_folder("lake/t", tmp_path / "t")
    for name in ("lake", "lake/t", "lake/*"):
        assert pp.scan(s3 / name, storage_options=s3.options).collect().height == 1
    s3.put("ice/metadata/v1.metadata.json", b"{}")
    s3.put("ice/data/a.parquet", parquet(STUDIES))
    refused = {"lake/t/site=a": "Delta", "lake/**/*.parquet": "Delta", "ice": "Iceberg"}
    for name, found in (refused | {"ice/data": "Iceberg"}).items():
        with pytest.raises(pp.PrevalenceError, match=f"{found} table"):
            pp.scan(s3 / name, storage_options=s3.options)
    named = [s3 / name for name in s3.names() if name.startswith("lake") and "=" in name]
    with pytest.raises(pp.PrevalenceError, match="Delta table"):
        pp.scan(named, storage_options=s3.options)


def test_a_report_is_served_as_a_page(s3):
    pp.report(STUDIES, s3 / "r.html", storage_options=s3.options)
    bucket, _, key = (s3 / "r.html").removeprefix("s3://").partition("/")
    headers = servers.client(s3.port).head_object(Bucket=bucket, Key=key)
    assert headers["ContentType"].startswith("text/html")
