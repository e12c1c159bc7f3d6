"""Everything that depends on openpyxl's private names.

Its public reader either holds every cell of a sheet in memory, or leaves out merged and hidden
cells. It also gives a formula or its result, never both. So we drive its parsers ourselves.
`tests/read/formats/test_openpyxl_private.py` fails, naming the cause, if openpyxl changes these.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, Any, NamedTuple, Protocol

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import column_index_from_string
from openpyxl.worksheet._reader import FORMULA_TAG, INLINE_STRING, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import fromstring, iterparse

_TEXT_TAG = f"{{{SHEET_MAIN_NS}}}t"


def is_true(xml_boolean: str | None) -> bool:
    """Read an XML Boolean, which is 1, true, 0 or false. One that is absent is false."""
    return xml_boolean is not None and xml_boolean.strip() in ("1", "true")


def _is_hidden(attributes: dict[str, str], size: str) -> bool:
    """Whether a row or a run of columns is hidden, or has been dragged to a size of nothing."""
    return is_true(attributes.get("hidden")) or float(attributes.get(size, 1)) == 0


class Interpret(Protocol):
    """Decides what a cell holds, from what the file stores."""

    def __call__(self, value: Any, is_numeric: bool, style: int, formula: str | None) -> Any:
        """Return the cell's value.

        `value` is text that is still escaped, a number, a Boolean, a date or None. For a formula it
        is the result that was saved with it. `is_numeric` is also true for an empty cell that has
        no other type. `style` is for `Workbook.number_format`. `formula` is None unless there is
        one, and empty if it is shared with another cell.
        """


class Row(NamedTuple):
    number: int  # counted from 1
    values: dict[int, Any]  # by column, counted from 1
    is_hidden: bool


def _text_of(element: Any) -> str:
    """The text of a shared or an inline string. One that is all in one style takes a short cut."""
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
                if element.tag == f"{{{SHEET_MAIN_NS}}}si":
                    self.shared_strings.append(_text_of(element))
                    element.clear()


class Workbook:
    """An open .xlsx file, whose sheets are not yet read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._reader = _Reader(file, read_only=True, data_only=True, keep_links=False)
        self._reader.read()
        self._book = self._reader.wb
        self._first_sheet = self._book.worksheets[0]  # raises if openpyxl found none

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

    def open_sheet(self, name: str, interpret: Interpret) -> SheetParser:
        """A parser of one sheet, which the caller must close."""
        sheet = self._book[name]
        return SheetParser(
            interpret,
            sheet._get_source(),
            sheet._shared_strings,
            data_only=True,
            epoch=self._book.epoch,
            date_formats=self._book._date_formats,
            timedelta_formats=self._book._timedelta_formats,
        )


class SheetParser(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's parser of one sheet, made to hand each cell, with its formula, to `interpret`."""

    def __init__(self, interpret: Interpret, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._interpret = interpret

    def parse_cell(self, element: Any) -> tuple[int, Any]:
        """Called by openpyxl for each cell. It gives the cell's column and value."""
        kind = element.get("t", "n")
        address = element.get("r")
        # Most cells are a number or a text with no formula, for which openpyxl's way is slow.
        if address and len(element) == 1:
            content = element[0]
            style = int(element.get("s") or 0)
            value: Any = None
            if kind == "inlineStr" and content.tag == INLINE_STRING:
                value = _text_of(content)
            elif content.tag == VALUE_TAG and (text := content.text):
                if kind == "s":
                    value = self.shared_strings[int(text)]
                elif kind == "n" and style not in self.date_formats:
                    value = int(text) if text.lstrip("-").isdecimal() else float(text)
            if value is not None:
                self.col_counter = column_index_from_string(address.rstrip("0123456789"))
                return self.col_counter, self._interpret(value, kind == "n", style, None)

        if kind == "b":  # openpyxl knows only 1 and 0, of XML's four Booleans
            stored = element.find(VALUE_TAG)
            if stored is not None and stored.text:
                stored.text = "1" if is_true(stored.text) else "0"
        cell = super().parse_cell(element)
        is_numeric = cell["data_type"] == "n"
        formula = element.findtext(FORMULA_TAG)
        value = self._interpret(cell["value"], is_numeric, cell["style_id"] or 0, formula)
        return cell["column"], value

    def rows(self) -> Iterator[Row]:
        for number, cells in self.parse():
            # Taken out, or the parser would hold on to those of every row.
            attributes = self.row_dimensions.pop(str(number), {})
            yield Row(number, dict(cells), _is_hidden(attributes, "ht"))

    def merged_ranges(self) -> list[tuple[int, int, int, int]]:
        """Each merged cell's left, top, right and bottom. The file gives them after the rows."""
        if self.merged_cells is None:
            return []
        return [merged.bounds for merged in self.merged_cells.mergeCell]

    def hidden_columns(self) -> set[int]:
        """The numbers of the hidden columns. The file gives them before the rows."""
        hidden: set[int] = set()
        for run in self.column_dimensions.values():
            if _is_hidden(run, "width"):
                hidden.update(range(int(run["min"]), int(run["max"]) + 1))
        return hidden

    def close(self) -> None:
        self.source.close()
