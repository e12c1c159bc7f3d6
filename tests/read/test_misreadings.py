import csv
import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._read import raw_table
from polars_prevalence._read.formats import csv_repair, delimited, text

HEADER = ["name", "tp", "fp", "fn", "tn"]


@pytest.fixture
def run(command):
    def run(content, *options, name="t.csv", verb="score", status=0):
        Path(name).write_text(content, "utf-8")
        return command(verb, name, *options, status=status)

    return run


def workbook(table, change=lambda sheet: None, path="t.xlsx"):
    book = openpyxl.Workbook()
    for row in table:
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "content",
    [
        "True Positive (TP),False Positive (FP),False Negative (FN),True Negative (TN)\n7,1,3,19\n",
        "TP,FP,FN,True Neg.\n7,1,3,19\n",
        "sensitivity_estimate,specificity_estimate\n0.7,0.95\n",
        "Sensitivität (%);Spezifität (%)\n70,0;95,0\n",
        "Sensibilité;Spécificité\n0,7;0,95\n",
        "Sensibilidad,Especificidad\n70%,95%\n",
        "TP,Cases,TN,Controls\n7,10,19,20\n",
        "Cut-off,Sensitivity,1 - Specificity\n3.5,.700,.050\n",
        "sens,spec\n70%*,95%†\n",
        "sens,spec\n700‰,950‰\n",
        '"tp"\t"fp"\t"fn"\t"tn"\n"first"\t7\t1\t3\t19\n',
        json.dumps([{"sens": 0.7, "spec": 0.95, "more": {}}], indent=2),
        '{"sens": 0.7, "spec": 0.95, "more": {}}\n',
    ],
)
def test_usual_headers_layouts_and_cells(run, content):
    scored = run(content, "-p", "10%", "-m", "ppv,npv", name="t.txt").frame
    assert scored["ppv", "npv"].row(0) == pytest.approx((70 / 115, 855 / 885))


def test_limits_under_bare_headers_and_with_a_windows_dash(run):
    plain = "sens,sens_lower,sens_upper,spec,spec_lower,spec_upper\n.7,.6,.8,.95,.9,.98\n"
    asked = ["-p", "10%", "-m", "ppv", "--confidence", "0.95"]
    expected = run(plain, *asked).frame["ppv_lower"].item()
    bare = plain.replace("sens_", "").replace("spec_", "")
    for content in (bare, "sens,spec\n.7 (.6\x96.8),.95 (.9\x96.98)\n"):
        assert run(content, *asked).frame["ppv_lower"].item() == expected


@pytest.mark.parametrize(
    "column",
    [
        *(f"Prevalence {unit}\n20" for unit in ("(‰)", "(per thousand)", "..per.1000.")),
        *(f"Prevalence{unit}\n2000" for unit in (" per 10^5", " /10⁵", "_per_100k")),
        *(f"Prevalence per 100 000\n{cell}" for cell in ('"2,000"', "2 000")),
        "Prévalence (pour mille)\n20",
        "prevalence\n,,%\n2",
    ],
)
def test_units_of_prevalence(run, command, column):
    header, value = column.rsplit("\n", 1)
    run(f"sens,spec,{header}\n0.5,0.99,{value}\n", "-m", "ppv", "-o", "once.csv")
    twice = command("score", "once.csv", "-m", "ppv").frame
    assert twice["ppv", "ppv_scored"].row(0) == pytest.approx([100 / 198] * 2)


@pytest.mark.parametrize(
    ("table", "flags", "noted"),
    [
        ("sens (%),spec (%),prevalence (%)\n0.9,0.99,0.5", ["--no-percent"], True),
        ("sens,spec,prevalence per 1000\n0.9,0.99,0.5", ["--no-percent"], True),
        ("sens,spec,prevalence\n90,99,0.5", ["--percent"], True),
        ("sens,spec,prevalence\n0.9,0.99,0.5\n0.9,0.99,2%", [], True),
        ("sens,spec,prevalence\n90,99,50%", ["--percent"], False),
        ("sens,spec,prevalence\n0.9,0.99,0.5", [], False),
    ],
)
def test_a_prevalence_that_may_be_a_percentage_is_noted(run, table, flags, noted):
    result = run(table + "\n", "-m", "ppv", *flags)
    assert result.frame["ppv"][0] == pytest.approx(90 / 91)
    assert ("so 0.5 is 50%" in result.stderr) == noted


def test_fractions_headed_as_percent_beside_a_prevalence_in_percent(run):
    Path("s.csv").write_text("Prevalence (%)\n0.2\n")
    flags = "-m", "ppv", "--no-percent", "--percent-in", "prevalence"
    for result in (
        run("sens (%),spec (%),prevalence (%)\n0.9,0.99,0.2\n", *flags),
        run("sens (%),spec (%)\n0.9,0.99\n", *flags, "--scenarios", "s.csv"),
    ):
        assert result.frame["ppv"].item() == pytest.approx(180 / (180 + 998))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Prevalence,Prevalence 95% CI", "5%,1%-9%"),
        ("Prevalence,95% CI", "0.05,0.01 to 0.09"),
        ("Prevalence (%),95% CI", "5,(1-9)"),
        ("Prevalence per 1000,95% CI", "50,10-90"),
        ("Prevalence", "5% (1%-9%)"),
    ],
)
def test_limits_of_a_prevalence_in_one_column(run, header, cells):
    asked = "-m", "ppv", "--confidence", "0.95"
    Path("s.csv").write_text(f"{header}\n{cells}\n")
    study = pp.counts(tp=90, fn=10, fp=10, tn=990).at(0.05, limits=(0.01, 0.09))
    expected = pytest.approx(list(pl.select(study.interval("ppv")).item().values()))
    for result in (
        run(f"tp,fn,fp,tn,{header}\n90,10,10,990,{cells}\n", *asked),
        run("tp,fn,fp,tn\n90,10,10,990\n", *asked, "--scenarios", "s.csv"),
    ):
        assert result.frame["ppv", "ppv_lower", "ppv_upper"].row(0) == expected


def test_percentages_are_not_a_study_of_100_people(run):
    content = "TP (%),FP (%),FN (%),TN (%)\n35,5,15,45\n"
    result = run(content, "-m", "ppv", "--confidence", "0.95")
    assert result.frame["ppv", "ppv_lower"].row(0) == (0.875, None)
    assert "limits are null" in result.stderr


def test_counts_that_contradict_the_rates(run):
    content = "tp,fp,fn,tn,sens,spec\n7,1,3,19,0.7,0.95\n7,3,1,19,0.7,0.95\n"
    assert "contradict the printed rates in row 3." in run(content).stderr


def test_a_header_under_too_many_titles(run):
    content = "a title\n" * 120 + "tp,fp,fn,tn\n7,1,3,19\n"
    assert "--header-row" in run(content, status=1).stderr
    assert run(content, "--header-row", 121).frame["tp"].to_list() == [7]


def test_a_cell_shown_as_a_percentage(command):
    def as_percent(sheet):
        sheet["A2"].number_format = "0%"

    table = [["Sensitivity (%)", "Specificity (%)"], [0.7, 95], [70, 95]]
    scored = command("score", workbook(table, as_percent), "-p", "10%", "-m", "ppv").frame
    assert scored["ppv"].to_list() == pytest.approx([70 / 115] * 2)


@pytest.mark.parametrize("cell", ["=1-0.05", "#DIV/0!", True])
def test_a_cell_that_holds_no_number_is_named(command, cell):
    workbook([["name", "sens", "spec"], ["a", 0.7, 0.9], ["b", 0.7, cell]])
    assert "(cell C3)" in command("score", "t.xlsx", status=1).stderr


def test_text_among_a_sheets_numbers_is_read_as_in_csv(command):
    workbook([HEADER, ["a", 90, 5, 10, "8.000"]])
    assert "could be thousands" in command("score", "t.xlsx", status=1).stderr


def test_a_formula_whose_zero_was_never_calculated(command):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.write_row(1, 0, ["a", 7, "=20-E2", 3, 19])
    assert "(cell C2)" in command("score", "t.xlsx", status=1).stderr


def test_merged_hidden_and_far_cells(command):
    def lay_out(sheet):
        sheet.merge_cells("A2:A3")
        sheet.row_dimensions[3].hidden = True
        sheet["XFD1048576"].number_format = "0"
        sheet.parent.copy_worksheet(sheet).sheet_state = "hidden"

    result = command("score", workbook([HEADER, ["a", 7, 1, 3, 19], [None, 8, 1, 2, 19]], lay_out))
    assert result.frame["name", "tp"].rows() == [("a", 7), ("a", 8)]
    assert "hidden rows are read like the others: 3" in result.stderr


def as_large(monkeypatch):
    """So that a few rows take every path of a huge file: a head, blocks and batches."""
    monkeypatch.setattr(delimited, "SMALL_BYTES", 0)
    monkeypatch.setattr(raw_table, "HEAD_ROWS", 3)
    for module in (csv_repair, text):
        monkeypatch.setattr(module, "BLOCK_BYTES", 32)


def outcome(path):
    try:
        frame = pp.scan(path, numbers=["cost"]).collect(engine="streaming")
    except pp.PrevalenceError as error:
        return str(error).partition(" of the file): ")[2].split(" in column")[0] or str(error)
    return frame.with_columns(pl.exclude("name").cast(pl.Float64)).rows()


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
