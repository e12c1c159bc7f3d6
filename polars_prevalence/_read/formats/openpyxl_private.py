"""Everything that depends on openpyxl's private names.

Its public reader either holds every cell of a sheet in memory, or leaves out merged and hidden
cells. It also gives a formula or its result, never both. So we drive its parser ourselves.
`tests/read/formats/test_openpyxl_private.py` fails, naming the cause, if openpyxl changes these.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser


class RawCell(NamedTuple):
    """A cell as the file stores it."""

    column: int  # counted from 1
    value: Any  # for a formula, the result that was saved with it
    is_numeric: bool  # whether its type is a number, as it also is by default when it has no value
    style: int  # the index of its style, which `number_format` takes
    formula: str | None  # empty for a formula that is shared with another cell


class RawRow(NamedTuple):
    number: int  # counted from 1
    cells: list[RawCell]
    attributes: dict[str, str]  # of its XML element, such as `hidden`


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's parser, made to give each cell's formula as well as its value."""

    def parse_cell(self, element: Any) -> RawCell:
        cell = super().parse_cell(element)
        formula = element.findtext(FORMULA_TAG)
        is_numeric = cell["data_type"] == "n"
        return RawCell(cell["column"], cell["value"], is_numeric, cell["style_id"], formula)


class SheetParser:
    """Reads one sheet of a workbook that was loaded with ``read_only=True``, a row at a time."""

    def __init__(self, workbook: Any, name: str) -> None:
        sheet = workbook[name]
        self._source = sheet._get_source()
        self._parser = _Parser(
            self._source,
            sheet._shared_strings,
            data_only=True,
            epoch=workbook.epoch,
            date_formats=workbook._date_formats,
            timedelta_formats=workbook._timedelta_formats,
        )

    def rows(self) -> Iterator[RawRow]:
        for number, cells in self._parser.parse():
            # Taken out, or the parser would hold on to those of every row.
            attributes = self._parser.row_dimensions.pop(str(number), {})
            yield RawRow(number, cells, attributes)

    def merged_ranges(self) -> list[tuple[int, int, int, int]]:
        """Each merged cell's left, top, right and bottom. The file gives them after the rows."""
        merged_cells = self._parser.merged_cells
        if merged_cells is None:
            return []
        return [merged.bounds for merged in merged_cells.mergeCell]

    def column_attributes(self) -> list[dict[str, str]]:
        """The attributes of each run of columns, such as `min`, `max` and `hidden`."""
        return list(self._parser.column_dimensions.values())

    def close(self) -> None:
        self._source.close()


def number_format(workbook: Any, style: int) -> str:
    """The format code of the style with this index, such as ``0.0%``."""
    cell = ReadOnlyCell(workbook.worksheets[0], row=1, column=1, value=None, style_id=style)
    return str(cell.number_format)


def workbook_xml(workbook: Any) -> bytes:
    """The XML of the workbook's own settings."""
    return bytes(workbook._archive.read("xl/workbook.xml"))
