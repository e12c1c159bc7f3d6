"""A workbook's cells, as its parser gives them."""

from __future__ import annotations

import functools
import itertools
import re
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import IO, Any, NamedTuple

from polars_prevalence._errors import PrevalenceError, require
from polars_prevalence._read.columns.header import Header, find_header, searched_rows
from polars_prevalence._read.options import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, ReadOptions
from polars_prevalence._tables.header_words import stated_unit

_REMEDY = "save the table alone, or as CSV"
_LITERAL = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]')


class PercentCell(NamedTuple):
    stored: float
    shown: str


@dataclass
class Sheet:
    """The rows and columns that hold anything, by their numbers."""

    rows: list[int] = field(default_factory=list)
    columns: dict[int, list[Any]] = field(default_factory=dict)
    merged: list[tuple[int, int, int, int]] = field(default_factory=list)  # left, top, right, foot
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)

    def add(self, row: int, cells: Mapping[int, Any]) -> None:
        if cells := {place: v for place, v in cells.items() if v is not None and v != ""}:
            for place in cells.keys() - self.columns.keys():
                self.columns[place] = [None] * len(self.rows)
            if row * max(self.columns) > MAX_SHEET_CELLS:
                raise PrevalenceError(
                    f"a sheet spans over the limit of {MAX_SHEET_CELLS:,} cells: {_REMEDY}"
                )
            self.rows.append(row)
            for place, values in self.columns.items():
                values.append(cells.get(place))

    def header(self, options: ReadOptions) -> Header:
        last = min(searched_rows(options), self.rows[-1] if self.rows else 0)
        top: list[list[str]] = [[] for _ in range(last)]
        for index, row in enumerate(self.rows[: bisect_right(self.rows, last)]):
            top[row - 1] = [as_text(values[index]) or "" for values in self.columns.values()]
        return find_header(top, options)

    def fill_merged(self, header_row: int) -> int:
        """Text that spans columns is a heading or a footnote, and stays in the first."""
        ranges = [r for r in self.merged if r[1] > header_row and r[0] in self.columns]
        for left, top, right, foot in ranges:
            first, stop = bisect_left(self.rows, top), bisect_right(self.rows, foot)
            value = self.columns[left][first] if self.rows[first : first + 1] == [top] else None
            wide = left > min(self.columns) and not isinstance(value, str)
            for place in self.columns.keys() & range(left, (right if wide else left) + 1):
                self.columns[place][first:stop] = [value] * (stop - first)
        return len(ranges)


class Book(NamedTuple):
    visible: dict[str, bool]  # by sheet
    read: Callable[[str, int | None], Sheet]  # given its name, and the most rows to read
    formats_unseen: bool = False


def as_text(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, PercentCell):
        value = value.stored
    return None if value is None else str(value).removesuffix(".0" * isinstance(value, float))


def _xlsx(file: IO[bytes]) -> Book:
    """Through openpyxl's parser: its public reader holds every cell, or else omits merged ones."""
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.utils.escape import unescape
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
    # A program that cannot calculate stores 0, and sets this. openpyxl's default hides it.
    uncalculated = b'fullCalcOnLoad="1"' in book._archive.read("xl/workbook.xml")

    @functools.cache
    def percent_power(style: int) -> int | None:
        code = ReadOnlyCell(book.worksheets[0], 1, 1, None, style_id=style).number_format
        written = stated_unit(" ".join(_LITERAL.findall(code)) + "‰" * ("‰" in code))
        return 2 if "%" in _LITERAL.sub("", code) else 2 - written if written else None

    class Parser(WorkSheetParser):  # type: ignore[misc]
        def parse_cell(self, element: Any) -> tuple[int, Any]:
            cell = super().parse_cell(element)
            value, formula = cell["value"], element.find(FORMULA_TAG)
            if (
                formula is not None
                and cell["data_type"] == "n"
                and (value is None or (uncalculated and value == 0))
            ):
                value = f"={formula.text or '...'}"
            elif isinstance(value, str):
                value = None if value == "#N/A" else unescape(value)
            elif cell["data_type"] == "n" and value is not None and cell["style_id"]:
                power = percent_power(cell["style_id"])
                if power is not None:
                    value = PercentCell(value, f"{Decimal(repr(value)).scaleb(power):f}%")
            return cell["column"], value

    def read(name: str, most: int | None) -> Sheet:
        sheet = Sheet()
        with book[name]._get_source() as source:
            dates = (book.epoch, book._date_formats, book._timedelta_formats)
            parser = Parser(source, book[name]._shared_strings, True, *dates)
            for row, cells in itertools.islice(parser.parse(), most):
                sheet.add(row, dict(cells))
                if parser.row_dimensions.pop(str(row), {}).get("hidden") in ("1", "true"):
                    sheet.hidden_rows.add(row)
        sheet.merged = [cells.bounds for cells in getattr(parser.merged_cells, "mergeCell", ())]
        for span in parser.column_dimensions.values():
            if span.get("hidden") in ("1", "true"):
                sheet.hidden_columns.update(range(int(span["min"]), int(span["max"]) + 1))
        return sheet

    percent_power(0)  # fails if it found no sheet
    return Book({sheet.title: sheet.sheet_state == "visible" for sheet in book.worksheets}, read)


def _other(file: IO[bytes]) -> Book:
    """.xls, .xlsb and .ods, and any .xlsx that openpyxl refuses: the values alone."""
    calamine = require("python_calamine", "excel")
    file.seek(0)
    book = calamine.load_workbook(file)

    def read(name: str, most: int | None) -> Sheet:
        sheet, rows = Sheet(), book.get_sheet_by_name(name).to_python(False, most)
        for row, cells in enumerate(rows, 1):
            sheet.add(row, dict(enumerate(cells, 1)))
        return sheet

    shown = calamine.SheetVisibleEnum.Visible
    return Book({sheet.name: sheet.visible == shown for sheet in book.sheets_metadata}, read, True)


def open_book(file: IO[bytes]) -> Book:
    require("openpyxl", "excel")
    if zipfile.is_zipfile(file):
        unpacked = sum(item.file_size for item in zipfile.ZipFile(file).infolist())
        if unpacked > MAX_WORKBOOK_BYTES:
            raise PrevalenceError(
                f"it unpacks to over the limit of {MAX_WORKBOOK_BYTES >> 30} GB: {_REMEDY}"
            )
    try:
        return _xlsx(file)
    except Exception:
        return _other(file)
