"""A table as it stands in its file: the header is found, but no cell is yet read as a number."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import polars as pl
import polars.selectors as cs

from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.frames import is_text
from polars_prevalence._tables.naming import temporary_prefix

SMALL_BYTES = 4 << 20
"""A file up to this size is kept in memory. A larger one is read again for each pass."""

_END_ROWS = 100  # at each end of a table: enough for its units, or for its totals and footnotes


@dataclass(frozen=True, kw_only=True)
class RawTable:
    """The rows under a file's header, and what the file's format implies about them."""

    frame: pl.LazyFrame
    """The file's columns, and the temporary ones that `row_column` and `shown_columns` name."""
    row_column: str
    """The column that holds each row's number in the file, counted from 1."""
    in_memory: bool = False
    """Whether `frame` is held in memory. That makes a pass quicker, and decides nothing."""
    laid_out: bool = True
    """Whether a person may have laid it out, with blank rows, a row of units or a row of totals."""
    is_joined: bool = False
    """Whether it is several Parquet files in one scan."""
    repeated_headers: Collection[str] = ()
    """The names that stood in the header more than once."""
    implies_decimal_point: bool = True
    """False for text whose separator is not a comma, which is how decimal commas are saved."""
    path_columns: Collection[str] = ()
    """The columns that come from `key=value` folders in the file's path, not from its rows."""
    shown_columns: Mapping[str, str] = field(default_factory=dict)
    """For a column that stores 0.95 where it shows 95%, say, the column of the text it shows."""

    parsed: pl.LazyFrame | None = None
    """For a large CSV file, a copy of `frame` in which columns of plain numbers are not text."""

    # Only for a workbook:
    formats_unseen: bool = False
    """Whether the number formats could not be read, so that 0.95 may be shown as 95%."""
    column_letters: Mapping[str, str] = field(default_factory=dict)
    """Each column's letter in the sheet."""
    hidden_rows: list[int] = field(default_factory=list)
    """The numbers of the rows that the sheet hides."""

    @cached_property
    def schema(self) -> pl.Schema:
        return self.frame.collect_schema()

    @cached_property
    def head(self) -> pl.DataFrame:
        """The first rows that are not blank."""
        return self._end("head")

    @cached_property
    def foot(self) -> pl.DataFrame:
        """The last rows that are not blank."""
        return self.head if self.head.height < _END_ROWS else self._end("tail")

    def _end(self, end: Literal["head", "tail"]) -> pl.DataFrame:
        frame = self.frame if end == "head" else self.quickest
        rows: pl.DataFrame = self.collect(getattr(frame, end)(_END_ROWS))
        own = [rows.get_column(name).to_list() for name in self.own_names] if self.laid_out else []
        if all(any(map(is_filled, row)) for row in zip(*own, strict=True)):
            return rows
        return self.collect(getattr(self.without_blank_rows().frame, end)(_END_ROWS))

    @property
    def quickest(self) -> pl.LazyFrame:
        """The rows, for a query to which it makes no difference whether numbers are still text."""
        return self.frame if self.parsed is None else self.parsed

    @property
    def parsed_names(self) -> set[str]:
        """The columns that are numbers in `parsed`, and text in `frame`."""
        types = {} if self.parsed is None else self.parsed.collect_schema()
        return {name for name, dtype in types.items() if dtype != self.schema[name]}

    def changed(self, step: Callable[[pl.LazyFrame], pl.LazyFrame], **fields: Any) -> RawTable:
        """The table after a step on its rows, and with other `fields` replaced."""
        parsed = None if self.parsed is None else step(self.parsed)
        return replace(self, frame=step(self.frame), parsed=parsed, **fields)

    def kept_if_small(self, file_bytes: int) -> RawTable:
        """The table, in memory if its file is small."""
        if self.in_memory or file_bytes > SMALL_BYTES:
            return self
        return replace(self, frame=self.frame.collect(engine="in-memory").lazy(), in_memory=True)

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        """Run a query on `frame`, without holding more of a large file than the answer needs."""
        return query.collect(engine="in-memory" if self.in_memory else "streaming")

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

    def renamed(self, new_names: Mapping[str, str]) -> RawTable:
        """The table with some of its columns renamed, given as a mapping from old to new name."""

        def by_new_name(by_old_name: Mapping[str, str]) -> dict[str, str]:
            return {new_names.get(name, name): value for name, value in by_old_name.items()}

        return self.changed(
            lambda frame: frame.rename(new_names),
            shown_columns=by_new_name(self.shown_columns),
            column_letters=by_new_name(self.column_letters),
        )

    def without_rows(self, rows: list[int]) -> RawTable:
        """The table without the rows that have these numbers in the file."""
        return self.changed(lambda frame: frame.filter(~pl.col(self.row_column).is_in(rows)))

    def without_blank_rows(self) -> RawTable:
        """The table without the rows in which every cell is empty or only spaces."""
        own = cs.by_index([i for i, name in enumerate(self.schema) if name in self.own_names])
        has_content = (own & cs.string()).str.contains(r"\S"), (own - cs.string()).is_not_null()
        return self.changed(lambda frame: frame.filter(pl.any_horizontal(has_content)))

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
        shown = {**self.shown_columns, **shown}
        return self.changed(lambda frame: frame.with_columns(texts), shown_columns=shown)

    def map_batches(
        self, step: Callable[[pl.DataFrame], pl.DataFrame], frame: pl.LazyFrame | None = None
    ) -> pl.LazyFrame:
        """Apply a step to every row and column of `frame`, or by default of the whole table.

        A table in memory is one batch, and the step runs at once. Otherwise it runs in the stream.
        """
        frame = self.frame if frame is None else frame
        if self.in_memory:
            return step(self.collect(frame)).lazy()
        return frame.map_batches(
            step,
            schema=step(pl.DataFrame(schema=frame.collect_schema())).schema,
            streamable=True,
            predicate_pushdown=False,
            projection_pushdown=False,
            slice_pushdown=False,
        )

    def describe_row(self, row: int) -> str:
        """A row's place for a message, as in "data row 2 (row 5 of the file)"."""
        if not self.laid_out:
            return f"row {row}"
        rows_so_far = self.frame.head(row).filter(pl.col(self.row_column) <= row)
        return f"data row {rows_so_far.select(pl.len()).collect().item()} (row {row} of the file)"

    def describe_cell(self, row: int, name: str, text: str) -> str:
        """A cell's place and text for a message, with its address if it is in a sheet."""
        if len(text) >= 80:
            text = text[:77] + "..."
        description = f"{self.describe_row(row)}: {text!r} in column {name!r}"
        if name in self.column_letters:
            description += f" (cell {self.column_letters[name]}{row})"
        return description


def is_filled(cell: object) -> bool:
    """Whether a cell's value is anything but null or spaces."""
    return cell is not None and bool(str(cell).strip())


def are_digits(cells: Iterable[object]) -> bool:
    """Whether each of these cells is empty, or has nothing but digits."""
    return all(str(cell).isdecimal() for cell in cells if cell)


def are_whole(numbers: pl.Expr) -> pl.Expr:
    """Whether all these floats are whole, and small enough to have been held exactly."""
    return ((numbers == numbers.floor()) & (numbers.abs() < 2.0**53)).all()
