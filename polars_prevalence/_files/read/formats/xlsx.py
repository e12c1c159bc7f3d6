"""Read an .xlsx workbook, giving each cell the value that a person sees in it.

It uses private names of openpyxl. `test_openpyxl_private.py` fails if they change.
"""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from typing import IO, Any

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import fromstring, iterparse

from polars_prevalence._files.read.formats.number_formats import NumberFormat
from polars_prevalence._files.read.formats.sheet_xml import is_true, read_sheet_xml
from polars_prevalence._files.read.formats.sheets import Book, PercentCell, Sheet

_STRING_TAG = f"{{{SHEET_MAIN_NS}}}si"
_TEXT_TAG = f"{{{SHEET_MAIN_NS}}}t"


def _text_of(element: Any) -> str:
    """The text of a shared string. One that is all in one style takes a short cut."""
    if len(element) == 1 and element[0].tag == _TEXT_TAG:
        return element[0].text or ""
    return str(Text.from_tree(element).content)


class _Reader(ExcelReader):  # type: ignore[misc]
    """openpyxl's reader of a whole workbook, made to leave the shared strings escaped.

    Its own half-unescapes them, after which ``_x005F_x000D_``, a literal, looks like a line break.
    """

    def read_strings(self) -> None:
        part = self.package.find(SHARED_STRINGS)
        if part is None:
            return
        with self.archive.open(part.PartName.removeprefix("/")) as source:
            for _, element in iterparse(source):
                if element.tag == _STRING_TAG:
                    self.shared_strings.append(_text_of(element))
                    element.clear()


class Workbook:
    """An open .xlsx file, whose sheets are not yet read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._reader = _Reader(file, read_only=True, data_only=True, keep_links=False)
        self._reader.read()
        self._book = self._reader.wb
        self._first_sheet = self._book.worksheets[0]  # raises if openpyxl found none
        self.shared_strings: list[str] = self._reader.shared_strings
        self.epoch = self._book.epoch

    def visible_sheets(self) -> dict[str, bool]:
        """Each sheet's name, and whether it is visible."""
        return {sheet.title: sheet.sheet_state == "visible" for sheet in self._book.worksheets}

    def asks_for_calculation(self) -> bool:
        """Whether the file asks that its formulas be calculated when it is opened.

        openpyxl's own record of this is true by default, so it is read from the XML.
        """
        settings = fromstring(self._reader.archive.read(self._reader.parser.workbook_part_name))
        calculation = settings.find(f"{{{SHEET_MAIN_NS}}}calcPr")
        return calculation is not None and is_true(calculation.get("fullCalcOnLoad"))

    def number_format(self, style: int) -> str:
        """The format code of the style with this index, such as ``0.0%``."""
        cell = ReadOnlyCell(self._first_sheet, row=1, column=1, value=None, style_id=style)
        return str(cell.number_format)

    def open_sheet(self, name: str) -> IO[bytes]:
        """A sheet's XML."""
        source: IO[bytes] = self._book[name]._get_source()
        return source


def open_xlsx(file: IO[bytes]) -> Book:
    """Open a workbook, without yet reading any sheet's cells."""
    workbook = Workbook(file)
    return Book(workbook.visible_sheets(), _SheetReader(workbook).read_sheet)


class _SheetReader:
    def __init__(self, workbook: Workbook) -> None:
        self._workbook = workbook
        self._asks_for_calculation = workbook.asks_for_calculation()
        self._strings = [_as_text(text) for text in workbook.shared_strings]
        self._meanings: dict[str, Callable[[float], Any] | None] = {}

    def read_sheet(self, name: str, most_rows: int | None) -> Sheet:
        """Read a sheet, or only its first rows."""
        with self._workbook.open_sheet(name) as source:
            return read_sheet_xml(source, self._interpret, most_rows)

    def _interpret(self, kind: str, style: str, text: str, formula: str | None) -> Any:
        """What a cell holds. A formula that was never calculated gives its own text."""
        if kind == "n":
            # A program that cannot calculate saves no number, or 0 and a request to calculate.
            if formula is not None and (
                not text or (self._asks_for_calculation and float(text) == 0)
            ):
                return f"={formula or '...'}"
            if not text:
                return None
            if style not in self._meanings:
                self._meanings[style] = self._meaning_of_numbers(int(style or 0))
            meaning = self._meanings[style]
            number = int(text) if text.lstrip("-").isdecimal() else float(text)
            return meaning(number) if meaning else number
        if not text:
            return None
        if kind == "s":
            return self._strings[int(text)]
        if kind == "b":
            return is_true(text)
        return from_ISO8601(text) if kind == "d" else _as_text(text)

    def _meaning_of_numbers(self, style: int) -> Callable[[float], Any] | None:
        """What a style makes of a number: a date, or a percentage. None if it stays a number."""
        code = self._workbook.number_format(style)
        number_format = NumberFormat(code)
        is_duration = is_timedelta_format(code)

        def as_date(number: float) -> Any:
            try:
                return from_excel(number, self._workbook.epoch, timedelta=is_duration)
            except (OverflowError, ValueError):
                return "#VALUE!"

        def with_unit(number: float) -> Any:
            unit = number_format.unit_of(number)
            if unit is None:
                return number
            return PercentCell(number, f"{Decimal(repr(number)).scaleb(2 - unit):f}%")

        if is_date_format(code):
            return as_date
        return with_unit if number_format.has_a_unit else None


def _as_text(text: str) -> str | None:
    """Decode each ``_xHHHH_``, which is how a workbook stores characters that XML cannot hold."""
    if "_x" not in text:
        return None if text in ("", "#N/A") else text
    # Each is a unit of UTF-16, so an emoji takes two, which are joined here.
    return str(unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
