"""A file that is streamed gives what the same rows give in memory."""

import csv
import gzip
import io
import os
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._files.read import raw_table
from polars_prevalence._files.read.formats import csv_layout, delimited, text
from tests.files.read.samples import CLEAN, HEADER, workbook


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("tail", ["x" * 300_000, '"' + "x,y\n" * 2000])
def test_the_limit_on_a_rows_length(scan, monkeypatch, tail):
    for module in (text, delimited, csv_layout):
        monkeypatch.setattr(module, "MAX_LINE_BYTES", 2000)
    with pytest.raises(
        (pp.PrevalenceError, pl.exceptions.ComputeError), match="longer than the limit"
    ):
        scan(CLEAN + tail)


@pytest.mark.usefixtures("small_blocks")
def test_what_first_appears_late_in_a_large_file(scan, tmp_path, caplog):
    start = "id,sens,spec\n" + "007,0.5,0.25\n" * 200
    late = 'é,90%,"0,95"\n"two\nlines",27/30,n/a\n\n'
    found = scan((start + late + "a,1,1\n" * 100).encode("cp1252"))
    assert found[199:202].rows() == [
        ("007", 0.5, 0.25),
        ("é", 0.9, 0.95),
        ("two\nlines", 0.9, None),
    ]
    assert found.height == 302
    assert "'27/30' in column 'sens': only its rate is used" in caplog.text
    lazy = pp.scan(tmp_path / "t.csv")
    assert lazy.filter(pl.col("sens") == 1).select("id").head(3).collect().rows() == [("a",)] * 3
    assert lazy.head(201).filter(pl.col("sens") > 0.5).collect().height == 1
    assert lazy.select(pl.len()).collect().item() == 302
    with pytest.raises(
        (pp.PrevalenceError, pl.exceptions.ComputeError),
        match=r"data row 201 \(row 203 of the file\): 'abc'",
    ):
        scan(start + "\nx,abc,1\n" + "a,1,1\n" * 100)
    assert scan("id,tp,fp,fn,tn\n" + "a,1,2,3,4\n" * 300 + ",300,600,900,1200\n").height == 300


def as_large(monkeypatch):
    """So that a few rows take every path of a huge file: blocks and batches."""
    monkeypatch.setattr(raw_table, "SMALL_BYTES", 0)

    monkeypatch.setattr(text, "BLOCK_BYTES", 32)


def outcome(path):
    try:
        frame = pp.scan(path, numbers=["cost"]).collect(engine="streaming")
    except pp.PrevalenceError as error:
        return str(error).partition(" of the file): ")[2].split(" in column")[0] or str(error)
    return frame.select("name", pl.exclude("name").cast(pl.Float64)).rows()


PLAIN = st.integers(0, 999).map(str)

COUNT = st.sampled_from(
    ["", "n/a", "2.5", "1 200", "12*", "8,000", "8.000", "1.5e3", " 7 ", "lots"]
)

RATE = st.sampled_from(["", "NaN", "95%", "0,25", "1", "-", "12.5 %", "high"])

NAME = st.sampled_from(["007", 'a "b"', "x, y", "two\nlines", "Müller", "1e5", "a"])


@settings(max_examples=40)
@given(
    st.lists(st.tuples(NAME, *[PLAIN] * 4, st.just("0.5"), PLAIN), min_size=6, max_size=12),
    st.lists(
        st.tuples(st.integers(0, 11), st.sampled_from([1, 4, 6]), COUNT)
        | st.tuples(st.integers(0, 11), st.just(5), RATE),
        max_size=2,
        unique_by=lambda change: change[2] in ("lots", "high") or change,
    ),
)
def test_one_result_small_and_large_as_text_and_as_a_workbook(tmp_path, table, changes):
    table = [[*HEADER, "prevalence", "cost"], *map(list, table)]
    for row, place, cell in changes:
        table[1 + row % (len(table) - 1)][place] = cell
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table)
    small = outcome(tmp_path / "t.csv")
    with pytest.MonkeyPatch.context() as patch:
        as_large(patch)
        assert outcome(tmp_path / "t.csv") == small
    for row in table:
        row[1:] = [int(cell) if cell.isdecimal() else cell for cell in row[1:]]
    assert outcome(workbook(table, path=tmp_path / "t.xlsx")) == small


def test_a_doubtful_number_gets_one_error_early_or_late(command):
    for before in (2, 400_000):
        with gzip.open("t.csv.gz", "wt", compresslevel=1) as file:
            file.write("tp,fp,fn,tn\n" + "700,10,30,190\n" * before + "7,1,3,9.000\n")
        said = command("score", "t.csv.gz", "-o", "x.parquet", status=1).stderr
        assert f"row {before + 2} of the file): '9.000' in column 'tn' could be" in said


def test_late_cells_of_a_large_file_on_one_thread(process, tmp_path):
    lines = [f"{n},0.125,0.75\n" for n in range(400_000)]
    lines[200_000], lines[300_000], lines[-1] = "200000,12.5%,3/4\n", "\n", "399999,,0.75\n"
    (tmp_path / "t.csv").write_text("id,sens,spec\n" + "".join(lines))
    code = "import polars_prevalence as pp; pp.scan('t.csv').sink_parquet('x.parquet')"
    alone = {**os.environ, "POLARS_MAX_THREADS": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=alone, check=True, timeout=60)
    expected = pl.select(id=pl.int_range(400_000)).filter(pl.col("id") != 300_000)
    expected = expected.with_columns(
        pl.col("id").cast(pl.String), sens=pl.when(pl.col("id") < 399_999).then(0.125), spec=0.75
    )
    assert_frame_equal(pl.read_parquet(tmp_path / "x.parquet"), expected)
    counted = pp.scan(tmp_path / "t.csv").select(pl.lit(1), pl.len()).collect()
    assert counted["len"].item() == 399_999


LATE = 12_000  # more rows than any check might be tempted to stop at


@pytest.mark.parametrize("is_large", [False, True])
def test_no_finding_depends_on_where_it_stands_or_on_the_size(scan, caplog, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(raw_table, "SMALL_BYTES", 0)
    site = "a,1,2,3,4\n" * LATE + f"Site Total,{LATE},{2 * LATE},{3 * LATE},{4 * LATE}\n"
    counts = scan("id,tp,fp,fn,tn\n" + site * 2 + 'b,"1,200",2,n/a,4.5\n')
    assert counts["tp"].sum() == 2 * LATE + 1200
    assert counts.dtypes[1:] == [pl.Int64, pl.Int64, pl.Int64, pl.Float64]

    scan("sens (%),spec (%)\n" + "90,95\n" * LATE + "0.85,95\n")
    assert "'sens (%)' has bare numbers below 1" in caplog.text
    assert scan("id,sens,spec\nTotal,1,1\n" + "a,1,1\n" * LATE + "Total,1,1\n").height == LATE + 2

    both = "tp,fp,fn,tn,sens,spec\n" + "9,1,1,9,0.9,0.9\n" * LATE + "1,9,9,1,0.9,0.9\n"
    as_parquet = io.BytesIO()
    pl.read_csv(both.encode()).write_parquet(as_parquet)
    for content, name, row in ((both, "t.csv", 2), (as_parquet.getvalue(), "t.parquet", 1)):
        scan(content, name)
        assert f"{name}: the counts contradict the printed rates in row {LATE + row}" in caplog.text


def test_a_surplus_cell_is_found_though_another_row_is_short(run):
    rows = "7,1,3,19,a\n" * 40_000
    said = run(f"tp,fp,fn,tn,id\n{rows}7,1,3,1,900,a\n7,1,3,19\n{rows}", verb="pool", status=1)
    assert "row 40002 of the file has 6 cells" in said.stderr


@pytest.mark.parametrize("place", [150, 299])
@pytest.mark.parametrize(
    "row",
    [
        *(
            "b,1,2,3,4,0.5",
            "b, 7,2,3,4, .5",
            "b,1,2,3,4,NaN",
            "b,,2,3,4,",
            "b,1.5,2,3,4,1",
            "",
            ",,,,,",
        ),
        *("b,1,2,3,4,0.5,", "b,1,2,3,4,0.5,,", "b,1,2,3,4,0.5,9", "b,1,2,3,4,0.5,,9", "b,1,2"),
        *("Total,150,300,450,600,", ",299,598,897,1196,", "Source: us", 'b,"1",2,3,4,"0.5"'),
    ],
)
def test_a_parsed_copy_gives_what_the_text_does(tmp_path, monkeypatch, caplog, row, place):
    rows = ["007,1,2,3,4,0.25"] * 299
    rows.insert(place, row)
    (tmp_path / "t.csv").write_text("\n".join(["Title", "id,tp,fp,fn,tn,prevalence", *rows, ""]))

    def result():
        caplog.clear()
        try:
            frame = pp.scan(tmp_path / "t.csv").collect()
        except pp.PrevalenceError as error:
            return str(error)
        return frame.schema, frame.rows(), caplog.messages

    small = result()
    as_large(monkeypatch)
    assert result() == small
