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
def book():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as written:
        sheet = written.add_worksheet("Data")
        sheet.write("A1", "text")
        sheet.write("B1", 0.5, written.add_format({"num_format": "0.0%"}))
        sheet.write_formula("C1", "=B1*4", value=2)
        sheet.write("D1", datetime.date(2024, 1, 2), written.add_format({"num_format": "d/m/yy"}))
        sheet.merge_range("A2:B3", "merged")
        sheet.set_row(1, options={"hidden": True})
        sheet.set_column("C:D", options={"hidden": True})
    return openpyxl.load_workbook(file, read_only=True, data_only=True)


def test_the_private_names_exist(book):
    for name in ("_archive", "_date_formats", "_timedelta_formats"):
        assert hasattr(book, name), CHANGED
    for name in ("_get_source", "_shared_strings"):
        assert hasattr(book["Data"], name), CHANGED


def test_the_parser_gives_values_formulas_formats_and_layout(book):
    parser = openpyxl_private.SheetParser(book, "Data")
    first, second = parser.rows()
    parser.close()
    assert [(cell.column, cell.value, cell.is_numeric, cell.formula) for cell in first.cells] == [
        (1, "text", False, None),
        (2, 0.5, True, None),
        (3, 2, True, "B1*4"),
        (4, datetime.datetime(2024, 1, 2), False, None),
    ], CHANGED
    assert openpyxl_private.number_format(book, first.cells[1].style) == "0.0%", CHANGED
    assert (second.number, second.attributes["hidden"]) == (2, "1"), CHANGED
    assert parser.merged_ranges() == [(1, 2, 2, 3)], CHANGED
    [run] = parser.column_attributes()
    assert (run["min"], run["max"], run["hidden"]) == ("3", "4", "1"), CHANGED


def test_no_other_module_imports_a_private_part_of_openpyxl():
    importers = [
        path.name
        for path in Path(pp.__file__).parent.rglob("*.py")
        if re.search(r"(from|import) openpyxl[\w.]*\._", path.read_text("utf-8"))
    ]
    assert importers == ["openpyxl_private.py"]
