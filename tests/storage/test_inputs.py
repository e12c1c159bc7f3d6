from pathlib import Path

import openpyxl
import pytest

import polars_prevalence as pp

TESTS = "name,tp,fp,fn,tn\nβ-hCG,8,1,2,9\n"


@pytest.fixture(autouse=True)
def _inputs(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text(TESTS, "utf-8")


@pytest.mark.parametrize("output", ["x.xlsx", "x.csv", "x.parquet", "x.jsonl"])
def test_names_that_look_like_patterns(command, output):
    Path("odd.csv").write_text("^a.*$,*,tp,fp,fn,tn\n=1+1,<r>x</r>,8,1,2,9\n")
    command("score", "odd.csv", "-o", output)
    assert pp.scan(output).collect().row(0)[:3] == ("=1+1", "<r>x</r>", 8)
    if output == "x.xlsx":
        assert openpyxl.load_workbook(output).active["A2"].data_type == "s"


@pytest.mark.parametrize("arguments", [["loop.csv"], ["a.csv", "-o", "loop.csv"]])
def test_a_loop_of_links(command, arguments):
    Path("loop.csv").symlink_to("loop.csv")
    assert "loop.csv: Too many levels" in command("score", *arguments, status=1).stderr


def test_an_address_gets_the_line_that_reads_it(command):
    said = command("score", "s3://bucket/t.parquet", status=1).stderr
    assert "pl.scan_parquet('s3://bucket/t.parquet').pipe(pp.score)\n" in said
    assert said.count("\n") == 1
