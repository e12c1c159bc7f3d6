"""A table as it stands in its file: the header is found, but no cell is yet read as a number."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import polars as pl

from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.frames import is_text
from polars_prevalence._tables.naming import temporary_prefix

HEAD_ROWS = 10_000
"""How many of a large file's first rows are kept in memory, to answer questions about it."""

BatchStep: TypeAlias = Callable[[pl.DataFrame], pl.DataFrame]


class Rescan(Protocol):
    """Reads a large text file again, letting Polars' own parser read some columns as numbers."""

    def __call__(self, types: Mapping[str, pl.DataType], rows: range | None) -> pl.LazyFrame:
        """The rows with these numbers, or all. A cell that is not of its column's type is null."""


@dataclass(frozen=True, kw_only=True)
class RawTable:
    """The rows under a file's header, and what the file's format implies about them."""

    frame: pl.LazyFrame
    """The file's columns, and the temporary ones that `row_column` and `shown_columns` name."""
    row_column: str
    """The column that holds each row's number in the file, counted from 1."""
    in_memory: bool = False
    """Whether the whole frame is in memory. Otherwise each pass over it reads the file."""
    laid_out: bool = True
    """Whether a person may have laid it out, with blank rows, a row of units or a row of totals."""
    repeated_headers: Collection[str] = ()
    """The names that stood in the header more than once."""
    implies_decimal_point: bool = True
    """False for text whose separator is not a comma, which is how decimal commas are saved."""
    path_columns: Collection[str] = ()
    """The columns that come from `key=value` folders in the file's path, not from its rows."""
    shown_columns: Mapping[str, str] = field(default_factory=dict)
    """For a column that stores 0.95 where it shows 95%, say, the column of the text it shows."""

    # Only for a large text file:
    last_rows: pl.LazyFrame | None = None
    """The end of `frame`, where a row of totals would be."""
    rescan: Rescan | None = None
    """A quicker way to the columns that hold plain numbers."""
    may_have_symbols: bool = True
    """False if the file has no bracket, slash or percent sign, so that none need be looked for."""

    # Only for a workbook:
    formats_unseen: bool = False
    """Whether the number formats could not be read, so that 0.95 may be shown as 95%."""
    column_letters: Mapping[str, str] = field(default_factory=dict)
    """Each column's letter in the sheet."""

    @cached_property
    def schema(self) -> pl.Schema:
        return self.frame.collect_schema()

    @cached_property
    def head(self) -> pl.DataFrame:
        """The first rows of a large file, or every row of one that is in memory."""
        if self.in_memory:
            return self.frame.collect()
        return self.frame.head(HEAD_ROWS).collect()

    @cached_property
    def foot(self) -> pl.DataFrame:
        """The last rows of a large text file, or every row of one in memory, less blank rows."""
        frame = self.frame if self.last_rows is None else self.last_rows
        return self.drop_blank_rows(frame.collect(engine="in-memory" if self.in_memory else "auto"))

    @property
    def temporary_columns(self) -> list[str]:
        return [self.row_column, *self.shown_columns.values()]

    @cached_property
    def names(self) -> list[str]:
        """The names of the columns that are not temporary."""
        temporary = set(self.temporary_columns)
        return [name for name in self.schema if name not in temporary]

    @cached_property
    def own_names(self) -> list[str]:
        """The names of the columns that stand in the file itself."""
        return [name for name in self.names if name not in self.path_columns]

    def source(self, name: str) -> str:
        """The column to read numbers from: the text that a sheet shows, or else `name` itself."""
        return self.shown_columns.get(name, name)

    def is_text(self, name: str) -> bool:
        """Whether a column's numbers have to be parsed from text."""
        return is_text(self.schema[self.source(name)])

    def changed(self, step: Callable[[pl.LazyFrame], pl.LazyFrame]) -> RawTable:
        """The table with a step applied to its rows, whichever way they are read."""
        table = replace(self, frame=step(self.frame))
        if self.last_rows is not None:
            table = replace(table, last_rows=step(self.last_rows))
        rescan = self.rescan
        if rescan is not None:
            table = replace(table, rescan=lambda types, rows: step(rescan(types, rows)))
        return table

    def renamed(self, new_names: Mapping[str, str]) -> RawTable:
        """The table with some of its columns renamed, given as a mapping from old to new name."""

        def by_new_name(by_old_name: Mapping[str, str]) -> dict[str, str]:
            return {new_names.get(name, name): value for name, value in by_old_name.items()}

        table = replace(
            self.changed(lambda frame: frame.rename(new_names)),
            shown_columns=by_new_name(self.shown_columns),
            column_letters=by_new_name(self.column_letters),
        )
        rescan = table.rescan
        if rescan is None:
            return table
        old_names = {new: old for old, new in new_names.items()}

        def rescan_by_new_names(
            types: Mapping[str, pl.DataType], rows: range | None
        ) -> pl.LazyFrame:
            return rescan({old_names.get(name, name): types[name] for name in types}, rows)

        return replace(table, rescan=rescan_by_new_names)

    def without_rows(self, rows: list[int]) -> RawTable:
        """The table without the rows that have these numbers in the file."""
        if not rows:
            return self
        other_rows = ~pl.col(self.row_column).is_in(rows)
        return self.changed(lambda frame: frame.filter(other_rows))

    def showing_as_text(self, names: Collection[str]) -> RawTable:
        """The table in which, of these columns, any of Booleans or dates is read from its text.

        Cast to numbers, true would be 1. As text, it is a cell that cannot be read.
        """
        shown = {}
        for name in names:
            dtype = self.schema[self.source(name)]
            if dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time):
                shown[name] = f"{temporary_prefix(self.schema)}shown_{name}"
        if not shown:
            return self
        texts = [column(name).cast(pl.String).alias(shown[name]) for name in shown]
        table = self.changed(lambda frame: frame.with_columns(texts))
        return replace(table, shown_columns={**self.shown_columns, **shown})

    def drop_blank_rows(self, batch: pl.DataFrame) -> pl.DataFrame:
        """A batch without the rows in which every cell is empty or only spaces."""
        if not self.laid_out:
            return batch
        if any(series.dtype == pl.Float64 and not series.has_nulls() for series in batch):
            return batch  # one full column of numbers rules out every blank row, at no cost
        blank_rows = batch
        for name in self.own_names:
            is_empty = column(name).is_null()
            if self.schema[name] == pl.String:
                is_empty |= column(name).str.strip_chars() == ""
            blank_rows = blank_rows.filter(is_empty)
            if blank_rows.is_empty():
                return batch
        is_blank = batch[self.row_column].is_in(blank_rows[self.row_column].implode())
        return batch.filter(~is_blank)

    def map_batches(self, step: BatchStep, frame: pl.LazyFrame | None = None) -> pl.LazyFrame:
        """Apply a step to the rows that are not blank, of `frame` or by default of the whole table.

        A table in memory is one batch, and the step runs at once. Otherwise it runs in the stream.
        """
        if frame is None:
            frame = self.frame
        if self.in_memory:
            return step(self.drop_blank_rows(frame.collect(engine="in-memory"))).lazy()
        return map_in_stream(frame, lambda batch: step(self.drop_blank_rows(batch)))

    def describe_row(self, row: int) -> str:
        """A row's place for a message, as in "data row 2 (row 5 of the file)"."""
        if not self.laid_out:
            return f"row {row}"
        rows_so_far = self.frame.head(row).filter(pl.col(self.row_column) <= row)
        batch_heights = self.map_batches(lambda batch: batch.select(pl.len()), rows_so_far)
        data_row = batch_heights.sum().collect().item()
        return f"data row {data_row} (row {row} of the file)"

    def describe_cell(self, row: int, name: str, text: str) -> str:
        """A cell's place and text for a message, with its address if it is in a sheet."""
        if len(text) >= 80:
            text = text[:77] + "..."
        description = f"{self.describe_row(row)}: {text!r} in column {name!r}"
        if name in self.column_letters:
            description += f" (cell {self.column_letters[name]}{row})"
        return description


def map_in_stream(frame: pl.LazyFrame, step: BatchStep) -> pl.LazyFrame:
    """Apply a step to each batch of a stream. The step sees every row and every column."""
    no_rows = pl.DataFrame(schema=frame.collect_schema())
    return frame.map_batches(
        step,
        schema=step(no_rows).schema,
        streamable=True,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
    )


def is_filled(cell: object) -> bool:
    """Whether a cell's value is anything but null or spaces."""
    return cell is not None and bool(str(cell).strip())


def whole_if_possible(numbers: pl.Series) -> pl.Series:
    """Floats as Int64 if all are whole, and small enough for a float to have held them exactly."""
    integers = numbers.cast(pl.Int64, strict=False)
    if not integers.cast(pl.Float64).equals(numbers):
        return numbers
    extremes: list[Any] = [integers.min() or 0, integers.max() or 0]
    return integers if max(map(abs, extremes)) < 2**53 else numbers
