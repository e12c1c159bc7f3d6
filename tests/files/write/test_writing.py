"""Each output format keeps the values, and keeps text as text."""

import gzip
import json
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import openpyxl
import polars as pl
import pyarrow.ipc
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.files.storage.sample_files import (
    write_studies,
    write_tests,
)


@pytest.fixture(autouse=True)
def _inputs(tmp_path):
    write_tests(tmp_path)
    write_studies(tmp_path)


AWKWARD = pl.DataFrame(
    {
        "=name": ["=1+1", "{=SUM(1)}", "http://example.com", "<r>x</r>"],
        "id": [2**60 + 1] * 4,
        "day": [date(2024, 1, 2)] * 4,
        "moment": [datetime(2024, 1, 2, tzinfo=UTC)] * 4,
        "wait": [timedelta(days=1)] * 4,
        "tags": [["a"]] * 4,
        "raw": [b"\xff"] * 4,
        "sens": 0.9,
        "spec": 1.0,
    }
)


def test_output_formats(command):
    AWKWARD.write_parquet("t.parquet")
    expected = pp.score(AWKWARD, "lr_positive")
    for name in ("o.parquet", "o.arrow", "o.csv", "o.tsv", "o.csv.gz", "o.jsonl", "o.xlsx"):
        flags = ("--compression", "lz4", "--no-escape-formulas")
        command("score", "t.parquet", "-m", "lr_positive", "-o", name, *flags)
        assert pp.scan(name).collect()["=name"].equals(AWKWARD["=name"])
    assert_frame_equal(pl.read_parquet("o.parquet"), expected)
    assert_frame_equal(pl.read_ipc("o.arrow"), expected)
    assert gzip.decompress(Path("o.csv.gz").read_bytes()) == Path("o.csv").read_bytes()
    assert pl.read_csv("o.tsv", separator="\t").select("tags", "raw", "lr_positive").row(0) == (
        '["a"]',
        "ff",
        float("inf"),
    )
    assert json.loads(Path("o.jsonl").read_text().splitlines()[0])["lr_positive"] > 1e308
    sheet = openpyxl.load_workbook("o.xlsx").active
    assert [(cell.data_type, cell.hyperlink) for cell in sheet["A"]] == [("s", None)] * 5
    assert [cell.value for cell in sheet[2]][1:3] == [str(2**60 + 1), datetime(2024, 1, 2)]
    assert sheet["J2"].value == "inf"
    escaped = command("score", "t.parquet", "--escape-formulas").frame
    assert escaped["'=name"].to_list()[:2] == ["'=1+1", "{=SUM(1)}"]


def test_parquet_records_the_version_and_settings(command):
    import pyarrow.parquet as pq

    command(
        "score", "tests.csv", "-p", "5%", "-m", "ppv", "-o", "o.parquet", "--compression", "snappy"
    )
    record = json.loads(pl.read_parquet_metadata("o.parquet")["polars_prevalence"])
    assert record["version"] == pp.__version__
    assert {"prevalence": 0.05, "metrics": ["ppv"], "strict": True}.items() <= record[
        "settings"
    ].items()
    assert pq.read_metadata("o.parquet").row_group(0).column(0).compression == "SNAPPY"


def test_arrows_is_a_stream(command):
    command("score", "a.csv", "-o", "x.arrows")
    assert pyarrow.ipc.open_stream("x.arrows").read_all()["tp"].to_pylist() == [8]


@pytest.mark.parametrize("output", ["x.xlsx", "x.csv", "x.parquet", "x.jsonl"])
def test_names_that_look_like_patterns(command, output):
    Path("odd.csv").write_text("^a.*$,*,tp,fp,fn,tn\n=1+1,<r>x</r>,8,1,2,9\n")
    command("score", "odd.csv", "-o", output, "--no-escape-formulas")
    command("score", "odd.csv", "-o", "escaped.csv")
    assert Path("escaped.csv").read_text().splitlines()[1].startswith("'=1+1,<r>")
    assert pp.scan(output).collect().row(0)[:3] == ("=1+1", "<r>x</r>", 8)
    if output == "x.xlsx":
        assert openpyxl.load_workbook(output).active["A2"].data_type == "s"


@pytest.mark.parametrize("name", ["o.csv", "o.tsv", "o.csv.gz"])
def test_a_file_escapes_formulas_by_default_and_keeps_signs_and_numbers(command, name):
    run = ["=1+1", " =A1", "@SUM(1)", "-2+3", "+cmd|' /C calc'!A0", "\t=1"]
    kept = ["+", "-", "+/-", "++", "-2.5", "+1,5", "-1e-3", "-5%", "a=b", None]
    pl.DataFrame({"=name": run + kept, "sens": 0.9, "spec": 0.9}).write_parquet("t.parquet")
    said = command("score", "t.parquet", "-m", "fnr", "-o", name).stderr
    assert said.count("--no-escape-formulas") == 1
    written = pl.read_csv(name, separator="\t" if "tsv" in name else ",", infer_schema=False)
    assert written["'=name"].to_list() == [f"'{text}" for text in run] + kept
    assert command("score", "t.parquet", "-m", "fnr").frame["=name"][0] == "=1+1"  # in a pipe


def test_a_result_records_no_folder(command, tmp_path):
    private = tmp_path / "private"
    private.mkdir()
    (private / "rows.csv").write_text("y,s\n1,0.9\n0,0.1\n1,0.8\n0,0.3\n")
    (private / "where.csv").write_text("prevalence\n0.1\n")
    (private / "tests.csv").write_text("tp,fp,fn,tn\n8,1,2,9\n7,2,2,19\n")
    rows, tests, scenarios = (private / f"{name}.csv" for name in ("rows", "tests", "where"))
    labels = ("--truth", "y", "--score", "s")
    for line in (
        ("evaluate", rows, *labels, "--scenarios", scenarios),
        ("monitor", rows, *labels, "--validation", rows),
        ("score", tests, "--scenarios", scenarios),
        ("pool", tests),
        ("algorithms", tests, "--scenarios", scenarios, "--dependence", 0, "--maximize", "ppv"),
    ):
        command(*line, "-o", private / "o.parquet")
        assert "private" not in str(pl.read_parquet_metadata(private / "o.parquet"))
