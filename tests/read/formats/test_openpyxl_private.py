"""The private parts of openpyxl still behave as `openpyxl_private.py` expects.

Reading falls back on calamine when openpyxl fails, so other tests might only lose a format or a
merged cell. If these fail, openpyxl has changed: mend that module, or lower the ceiling on openpyxl
in pyproject.toml.
"""

import datetime
import io
import re
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

import polars_prevalence as pp
from polars_prevalence._read.formats import openpyxl_private

CHANGED = f"openpyxl {openpyxl.__version__} has changed: mend _read/formats/openpyxl_private.py"


@pytest.fixture
def file():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as written:
        sheet = written.add_worksheet("Data")
        sheet.write("A1", "a_x0041_")
        sheet.write("B1", 0.5, written.add_format({"num_format": "0.0%"}))
        sheet.write_formula("C1", "=B1*4", value=2)
        sheet.write("D1", datetime.date(2024, 1, 2), written.add_format({"num_format": "d/m/yy"}))
        sheet.merge_range("A2:B3", "merged")
        sheet.set_row(1, options={"hidden": True})
        sheet.set_column("C:D", options={"hidden": True})
    return file


def test_the_private_names_exist(file):
    book = openpyxl.load_workbook(file, read_only=True)
    for name in ("_date_formats", "_timedelta_formats"):
        assert hasattr(book, name), CHANGED
    for name in ("_get_source", "_shared_strings"):
        assert hasattr(book["Data"], name), CHANGED
    for name in ("parse", "parse_cell"):
        assert hasattr(openpyxl_private.WorkSheetParser, name), CHANGED
    assert hasattr(openpyxl_private.ExcelReader, "read_strings"), CHANGED


def test_the_parser_gives_values_formulas_formats_and_layout(file):
    book = openpyxl_private.Workbook(file)
    assert book.visible_sheets() == {"Data": True}, CHANGED
    assert book.asks_for_calculation(), CHANGED

    def interpret(value, is_numeric, style, formula):
        return value, is_numeric, book.number_format(style), formula

    parser = book.open_sheet("Data", interpret)
    first, second = parser.rows()
    parser.close()
    assert first.values == {
        1: ("a_x005F_x0041_", False, "General", None),
        2: (0.5, True, "0.0%", None),
        3: (2, True, "General", "B1*4"),
        4: (datetime.datetime(2024, 1, 2), False, "d/m/yy", None),
    }, CHANGED
    assert (first.is_hidden, second.is_hidden, second.number) == (False, True, 2), CHANGED
    assert parser.merged_ranges() == [(1, 2, 2, 3)], CHANGED
    assert parser.hidden_columns() == {3, 4}, CHANGED


def test_no_other_module_imports_a_private_part_of_openpyxl():
    importers = [
        path.name
        for path in Path(pp.__file__).parent.rglob("*.py")
        if re.search(r"(from|import) openpyxl[\w.]*\._", path.read_text("utf-8"))
    ]
    assert importers == ["openpyxl_private.py"]
