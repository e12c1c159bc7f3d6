"""A workbook and its sheets, in one form whichever library has read them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.read.columns.header import Header, find_header, rows_to_search
from polars_prevalence._files.read.options import MAX_SHEET_CELLS, ReadOptions

TOO_LARGE = "save the table alone, or as CSV"


class PercentCell(NamedTuple):
    """A number whose format gives it a unit: 0.95 stored and "95%" shown, say."""

    stored: float
    shown: str


@dataclass
class Sheet:
    """The rows and columns of a sheet that hold any value. Both are numbered from 1."""

    row_numbers: list[int] = field(default_factory=list)
    columns: dict[int, list[Any]] = field(default_factory=dict)
    """For each column's number, its values: one for each of `row_numbers`, and None if empty."""
    merged: list[tuple[int, int, int, int]] = field(default_factory=list)
    """The left, top, right and bottom of each merged cell."""
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)

    def add_row(self, row: int, cells: Mapping[int, Any]) -> None:
        """Append a row, given as values by column number, unless all are None."""
        if all(value is None for value in cells.values()):
            return
        if not cells.keys() <= self.columns.keys():
            for number, value in cells.items():
                if value is not None and number not in self.columns:
                    self.columns[number] = [None] * len(self.row_numbers)
        if row * max(self.columns) > MAX_SHEET_CELLS:
            raise PrevalenceError(
                f"a sheet spans over the limit of {MAX_SHEET_CELLS:,} cells: {TOO_LARGE}"
            )
        self.row_numbers.append(row)
        for number, values in self.columns.items():
            values.append(cells.get(number))

    def find_header(self, options: ReadOptions) -> Header:
        """Find the header among the first rows. Empty rows count, as they do for a reader."""
        last_row = min(rows_to_search(options), self.row_numbers[-1] if self.row_numbers else 0)
        first_rows: list[list[str]] = [[] for _ in range(last_row)]
        for index, row in enumerate(self.row_numbers):
            if row > last_row:
                break
            first_rows[row - 1] = [as_text(values[index]) or "" for values in self.columns.values()]
        return find_header(first_rows, options)

    def fill_merged_cells(self, header_row: int) -> int:
        """Copy each merged cell's value to the cells that it covers, and return how many there are.

        Only cells under the header are filled. Text that spans columns, or anything that spans
        them from the first one, is a heading or a footnote: it is copied down but not across.
        """
        below_header = [m for m in self.merged if m[1] > header_row and m[0] in self.columns]
        for left, top, right, bottom in below_header:
            start, stop = bisect_left(self.row_numbers, top), bisect_right(self.row_numbers, bottom)
            top_row_is_kept = start < stop and self.row_numbers[start] == top
            value = self.columns[left][start] if top_row_is_kept else None
            is_heading = isinstance(value, str) or left == min(self.columns)
            for number in self.columns.keys() & range(left, (left if is_heading else right) + 1):
                self.columns[number][start:stop] = [value] * (stop - start)
        return len(below_header)


class Book(NamedTuple):
    """An open workbook."""

    is_visible: dict[str, bool]  # for each sheet's name, in the workbook's order
    read_sheet: Callable[[str, int | None], Sheet]  # given its name, and the most rows to read
    formats_unseen: bool = False  # whether the library gives values alone, without their formats


def as_text(value: Any) -> str | None:
    """A cell's stored value as text, spelled as CSV would have it: ``true``, and 5 for 5.0."""
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, PercentCell):
        value = value.stored
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value)
