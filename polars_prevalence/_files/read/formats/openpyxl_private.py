"""Everything that depends on openpyxl's private names: a workbook's parts, other than its cells.

`test_openpyxl_private.py` fails, naming the cause, if openpyxl changes these.
"""

from __future__ import annotations

from typing import IO, Any

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import fromstring, iterparse

from polars_prevalence._files.read.formats.sheet_xml import is_true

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
