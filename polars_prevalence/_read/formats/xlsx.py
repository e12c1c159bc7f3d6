"""Read an .xlsx workbook through openpyxl: values, number formats, merged and hidden cells."""

from __future__ import annotations

import functools
import itertools
import re
from contextlib import closing
from decimal import Decimal
from typing import IO, Any

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from polars_prevalence._read.formats import openpyxl_private
from polars_prevalence._read.formats.sheets import Book, MergedRange, PercentCell, Sheet
from polars_prevalence._tables.header_words import stated_unit

# The parts of a number format that are not about the digits: "text", \c and [Red].
_LITERAL = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]')


def open_xlsx(file: IO[bytes]) -> Book:
    """Open a workbook, without yet reading any sheet's cells."""
    reader = _XlsxReader(file)
    return Book(reader.is_visible, reader.read_sheet)


class _XlsxReader:
    def __init__(self, file: IO[bytes]) -> None:
        self._workbook = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        self.is_visible = {
            sheet.title: sheet.sheet_state == "visible" for sheet in self._workbook.worksheets
        }
        # A program that cannot calculate stores 0 for each formula, and sets this flag.
        # openpyxl's own record of the flag is true by default, so it cannot be used.
        self._uncalculated = b'fullCalcOnLoad="1"' in openpyxl_private.workbook_xml(self._workbook)
        self._percent_power = functools.cache(self._find_percent_power)
        self._percent_power(0)  # raises if openpyxl found no sheet

    def read_sheet(self, name: str, most_rows: int | None) -> Sheet:
        """Read a sheet, or only its first rows."""
        sheet = Sheet()
        with closing(openpyxl_private.SheetParser(self._workbook, name)) as parser:
            for row in itertools.islice(parser.rows(), most_rows):
                sheet.add_row(row.number, {cell.column: self._value(cell) for cell in row.cells})
                if _is_true(row.attributes.get("hidden")):
                    sheet.hidden_rows.add(row.number)
            sheet.merged = [MergedRange(*bounds) for bounds in parser.merged_ranges()]
            for run in parser.column_attributes():
                if _is_true(run.get("hidden")):
                    sheet.hidden_columns.update(range(int(run["min"]), int(run["max"]) + 1))
        return sheet

    def _value(self, cell: openpyxl_private.RawCell) -> Any:
        """What a cell holds. A formula that was never calculated gives its own text."""
        value = cell.value
        if isinstance(value, str):
            return None if value == "#N/A" else unescape(value)
        if not cell.is_numeric:
            return value
        if cell.formula is not None and (value is None or (self._uncalculated and value == 0)):
            return f"={cell.formula or '...'}"
        if value is None or not cell.style:
            return value
        power = self._percent_power(cell.style)
        if power is None:
            return value
        return PercentCell(value, f"{Decimal(repr(value)).scaleb(power):f}%")

    def _find_percent_power(self, style: int) -> int | None:
        """The power of ten that makes a style's numbers percentages, or None if it has no unit."""
        code = openpyxl_private.number_format(self._workbook, style)
        if "%" in _LITERAL.sub("", code):
            return 2
        literal_text = " ".join(_LITERAL.findall(code))
        if "‰" in code:
            literal_text += "‰"
        unit = stated_unit(literal_text)
        return 2 - unit if unit else None


def _is_true(attribute: str | None) -> bool:
    """Read an XML Boolean. One that is absent is false."""
    return attribute in ("1", "true")
