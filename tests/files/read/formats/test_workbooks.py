"""A workbook is read as a person sees it: its sheets, formats, formulas and merged cells."""

import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

import polars_prevalence as pp
from polars_prevalence._files.read.formats import workbook as workbook_step
from tests.files.read.samples import HEADER, workbook, workbook_of_sheets


def test_workbooks(tmp_path, caplog):
    rows = [[None, "007", date(2024, 1, 2), 5, 1 / 3, 0.9]] * 150 + [
        [None, 12, None, 6, "85%", 0.9]
    ]
    table = [[], ["Table 1"], [None, "id", "day", "n", "Sens", "Spec"], *rows]
    path = workbook_of_sheets(tmp_path / "t.xlsx", Notes=[["Read me"]], Empty=[], Data=table)
    found = pp.scan(path).collect()
    assert found.tail(2).rows() == [
        ("007", date(2024, 1, 2), 5, 1 / 3, 0.9),
        ("12", None, 6, 0.85, 0.9),
    ]
    assert "sheet 'Data' of 3" in caplog.text
    assert "header in row 3" in caplog.text
    workbook_of_sheets(path, A=[["sens", "spec"], [0.1, 0.2]], B=[["sens", "spec"], [0.3, "oops"]])
    with pytest.raises(pp.PrevalenceError, match="choose with `sheet=`"):
        pp.scan(path)
    with pytest.raises(pp.PrevalenceError, match=r"row 2 of the file\): 'oops'"):
        pp.scan(path, sheet="B")
    assert pp.scan(path, sheet=1).collect().rows() == [(0.1, 0.2)]


def test_a_spreadsheets_error_cell_is_not_quietly_null(tmp_path):
    rows = [["Title"], [None, "sens", "spec", "x"], [None, 0.9, "#N/A", "#REF!"]]
    assert pp.scan(workbook_of_sheets(tmp_path / "t.xlsx", A=rows)).collect().rows() == [
        (0.9, None, "#REF!")
    ]
    path = workbook_of_sheets(
        tmp_path / "t.xlsx", A=[[None, None, *r] for r in (*rows, [None, "#DIV/0!", 1])]
    )
    with pytest.raises(
        pp.PrevalenceError, match=r"row 4 of the file\): '#DIV/0!' in column 'sens'"
    ):
        pp.scan(path)


def test_the_limits_on_a_workbook(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "tp", 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(pp.PrevalenceError, match="50,000,000 cells"):
        pp.scan(tmp_path / "t.xlsx")
    monkeypatch.setattr(workbook_step, "MAX_WORKBOOK_BYTES", 100)
    with pytest.raises(pp.PrevalenceError, match="unpacks to over"):
        pp.scan(tmp_path / "t.xlsx")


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


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("0.0%", 0.5),
        ("[Blue]0.0%;[Red]-0.0%", 0.5),
        ("0.0%;@", 0.5),
        ('"a;b" 0%', 0.5),
        ("[<1]0.0%;0.0", 0.5),
        ("[>=1]0.0;0.0%", 0.5),
        ("[>1]0;[<0]0;0%", 0.5),
        ("0.0_%", 0.005),
        ("0.0*%", 0.005),
        ("0.0;-0.0%", 0.005),
        ("0.0;0.0;0%", 0.005),
        ("[>=1]0%;0.0", 0.005),
        ('0.0"%"', 0.005),
        ("0.0\\%", 0.005),
        ("0.0[$%-409]", 0.005),
        ("0.0‰", 0.0005),
        ('0.0" per 10,000"', 0.00005),
        ('0.0000,"%"', 0.000005),
    ],
)
def test_a_number_format_is_read_by_its_specification(command, code, expected):
    def give_format(sheet):
        sheet["C2"].number_format = code

    path = workbook([["sens", "spec", "prevalence (%)"], [0.9, 0.9, 0.5]], give_format)
    assert pp.scan(path).collect()["prevalence_parsed"].item() == pytest.approx(expected)


def rewritten(path, old, new):
    """Replace some of a workbook's XML, as another program might have written it."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in content for content in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(old, new))
    return path


def with_xlsxwriter(*rows):
    """Unlike openpyxl, it escapes text as Excel does, and stores 0 for a formula's result."""
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return Path("t.xlsx")


@pytest.mark.parametrize(
    ("spelling", "is_set"),
    [(b'="true"', True), (b"='1'", True), (b' = " true "', True), (b'="false"', False)],
)
def test_every_spelling_of_an_xml_boolean(command, spelling, is_set):
    path = with_xlsxwriter(HEADER, ["a", 7, "=19-E2", 3, 19])
    rewritten(path, b'fullCalcOnLoad="1"', b"fullCalcOnLoad" + spelling)
    if is_set:
        assert "(cell C2)" in command("score", path, status=1).stderr
    else:
        assert command("score", path).frame["fp"].item() == 0


def test_a_boolean_cell_that_is_spelled_out(command):
    path = with_xlsxwriter(["ill", "sens", "spec"], [True, 0.9, 0.8], [False, 0.9, 0.8])
    rewritten(path, b't="b"><v>1<', b't="b"><v>true<')
    rewritten(path, b't="b"><v>0<', b't="b"><v>false<')
    assert pp.scan(path).collect()["ill"].to_list() == [True, False]


def test_text_is_unescaped_once(command):
    names = ["lot_x0041_b", "x005F_", "_x005F_", "a\x08b", "two\r\nlines"]
    path = with_xlsxwriter(["name", "sens", "spec"], *([name, 0.9, 0.8] for name in names))
    assert pp.scan(path).collect()["name"].to_list() == names
    rewritten(path, b"two", b"_xD83D__xDE00_")
    assert pp.scan(path).collect()["name"][-1] == "😀\r\nlines"


def test_a_size_of_nothing_hides_a_row_or_a_column(command):
    def shrink(sheet):
        sheet.row_dimensions[3].height = 0
        sheet.column_dimensions["F"].width = 0.01

    rows = [[*HEADER, "x"], ["a", 7, 1, 3, 19, "SECRET"], ["SECRET", 8, 1, 2, 19]]
    command("report", workbook(rows, shrink), "-o", "r.html")
    assert "SECRET" not in Path("r.html").read_text("utf-8")
    assert command("score", "t.xlsx", "-o", "s.xlsx").stderr.count("does not hide them") == 2
