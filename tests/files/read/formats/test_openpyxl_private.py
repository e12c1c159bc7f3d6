"""The private parts of openpyxl still behave as `xlsx.py` expects.

Reading falls back on calamine when openpyxl fails, so other tests might only lose a format or a
merged cell. If these fail, openpyxl has changed: mend that module, or lower the ceiling on openpyxl
in pyproject.toml.
"""

import datetime
import io

import openpyxl
import pytest
import xlsxwriter

from polars_prevalence._files.read.formats import xlsx
from polars_prevalence._files.read.formats.sheet_xml import read_sheet_xml

CHANGED = f"openpyxl {openpyxl.__version__} has changed: mend xlsx.py"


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
    assert hasattr(book["Data"], "_get_source"), CHANGED
    assert hasattr(xlsx.ExcelReader, "read_strings"), CHANGED


def test_the_parser_gives_values_formulas_formats_and_layout(file):
    book = xlsx.open_xlsx(file)
    assert book.is_visible == {"Data": True}, CHANGED
    sheet = book.read_sheet("Data", None)
    first_row = [values[0] for values in sheet.columns.values()]
    assert first_row == ["a_x0041_", (0.5, "50%"), 2, datetime.datetime(2024, 1, 2)], CHANGED
    assert (sheet.hidden_rows, sheet.hidden_columns) == ({2}, {3, 4})
    assert sheet.merged == [(1, 2, 2, 3)]


def test_a_sheet_as_other_programs_write_it():
    xml = """<x:worksheet xmlns:x="main"><x:cols><x:col min="2" max="2" width="0"/></x:cols>
    <x:sheetData><x:row>
      <x:c t="inlineStr"><x:is>
        <x:r><x:t>a &amp; </x:t></x:r> <x:r><x:t>b</x:t></x:r> <x:rPh><x:t>ay</x:t></x:rPh>
      </x:is></x:c>
      <x:c> <x:v>5</x:v> </x:c>
    </x:row><x:row ht="0"><x:c r="B2"><x:v>6</x:v></x:c></x:row></x:sheetData></x:worksheet>"""
    sheet = read_sheet_xml(io.BytesIO(xml.encode()), lambda kind, style, text, formula: text, None)
    assert sheet.columns == {1: ["a & b", None], 2: ["5", "6"]}
    assert (sheet.hidden_rows, sheet.hidden_columns) == ({2}, {2})
