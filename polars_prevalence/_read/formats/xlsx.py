"""Read an .xlsx workbook through openpyxl: values, number formats, merged and hidden cells."""

from __future__ import annotations

import itertools
from contextlib import closing
from decimal import Decimal
from typing import IO, Any

from openpyxl.utils.escape import unescape

from polars_prevalence._read.formats.number_formats import NumberFormat
from polars_prevalence._read.formats.openpyxl_private import Workbook
from polars_prevalence._read.formats.sheets import Book, MergedRange, PercentCell, Sheet


def open_xlsx(file: IO[bytes]) -> Book:
    """Open a workbook, without yet reading any sheet's cells."""
    workbook = Workbook(file)
    return Book(workbook.visible_sheets(), _SheetReader(workbook).read_sheet)


class _SheetReader:
    def __init__(self, workbook: Workbook) -> None:
        self._workbook = workbook
        self._asks_for_calculation = workbook.asks_for_calculation()
        self._formats: dict[int, NumberFormat] = {}

    def read_sheet(self, name: str, most_rows: int | None) -> Sheet:
        """Read a sheet, or only its first rows."""
        sheet = Sheet()
        with closing(self._workbook.open_sheet(name, self._interpret)) as parser:
            for row in itertools.islice(parser.rows(), most_rows):
                sheet.add_row(row.number, row.values)
                if row.is_hidden:
                    sheet.hidden_rows.add(row.number)
            sheet.merged = [MergedRange(*bounds) for bounds in parser.merged_ranges()]
            sheet.hidden_columns = parser.hidden_columns()
        return sheet

    def _interpret(self, value: Any, is_numeric: bool, style: int, formula: str | None) -> Any:
        """What a cell holds. A formula that was never calculated gives its own text."""
        if formula is not None and self._is_placeholder(value, is_numeric):
            return f"={formula or '...'}"
        if isinstance(value, str):
            return None if value == "#N/A" else _unescaped(value)
        if value is None or not is_numeric:
            return value
        if style not in self._formats:
            self._formats[style] = NumberFormat(self._workbook.number_format(style))
        number_format = self._formats[style]
        unit = number_format.unit_of(value) if number_format.has_a_unit else None
        if unit is None:
            return value
        percentage = Decimal(repr(value)).scaleb(2 - unit)
        return PercentCell(value, f"{percentage:f}%")

    def _is_placeholder(self, result: Any, is_numeric: bool) -> bool:
        """Whether a formula's saved result only stands in for one that was never calculated.

        A program that cannot calculate saves no number, or saves 0 and asks for a calculation.
        """
        if not is_numeric:
            return False
        return result is None or (self._asks_for_calculation and result == 0)


def _unescaped(text: str) -> str:
    """Decode each ``_xHHHH_``, which is how a workbook stores characters that XML cannot hold."""
    if "_x" not in text:
        return text
    # Each is a unit of UTF-16, so an emoji takes two, which are joined here.
    return str(unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
