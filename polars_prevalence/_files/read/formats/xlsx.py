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


def open_xlsx(file: IO[bytes]) -> Book:
    """Open a workbook, without yet reading any sheet's cells."""
    workbook = _Workbook(file)
    is_visible = {sheet.title: sheet.sheet_state == "visible" for sheet in workbook.book.worksheets}
    return Book(is_visible, workbook.read_sheet)


class _Workbook:
    """An open .xlsx file, whose sheets are not yet read."""

    def __init__(self, file: IO[bytes]) -> None:
        reader = _Reader(file, read_only=True, data_only=True, keep_links=False)
        reader.read()
        self.book = reader.wb
        self._first_sheet = self.book.worksheets[0]  # raises if openpyxl found none
        self._strings = [_as_text(text) for text in reader.shared_strings]
        self._meanings: dict[str, Callable[[float], Any] | None] = {}
        # openpyxl's own record of a request to calculate the formulas is true by default.
        settings = fromstring(reader.archive.read(reader.parser.workbook_part_name))
        request = settings.find(f"{{{SHEET_MAIN_NS}}}calcPr")
        self._asks_for_calculation = request is not None and is_true(request.get("fullCalcOnLoad"))

    def read_sheet(self, name: str, most_rows: int | None) -> Sheet:
        """Read a sheet, or only its first rows."""
        with self.book[name]._get_source() as source:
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
        code = ReadOnlyCell(self._first_sheet, 1, 1, value=None, style_id=style).number_format
        number_format = NumberFormat(code)
        is_duration = is_timedelta_format(code)

        def as_date(number: float) -> Any:
            try:
                return from_excel(number, self.book.epoch, timedelta=is_duration)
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
