"""Step two, for every format: a table as it stands in its file, before any cell is read."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import polars as pl

from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.frames import is_text

Note: TypeAlias = Callable[[str], None]
ROW = "\0row"
"""The column of each row's number in the file, from 1."""
SHOWN = "\0shown "
"""Before a name: that column as a sheet shows it, where this differs from what the sheet stores."""
HEAD_ROWS = 10_000
Rescan: TypeAlias = Callable[[Mapping[str, pl.DataType], range | None], pl.LazyFrame]
"""Some rows, or all, with these columns parsed as these types: null where that fails."""


@dataclass(frozen=True, kw_only=True)
class RawTable:
    frame: pl.LazyFrame
    small: bool = False  # whether the frame is in memory
    laid_out: bool = True  # by a person, so that it may have blank rows, units and totals
    foot: pl.LazyFrame | None = None  # the last rows of a large file that is laid out
    rescan: Rescan | None = None  # of a large text file, for a quicker way to its bare numbers
    repeated: Collection[str] = ()  # header names that stood more than once
    decimal_hint: str | None = "."  # the mark that the format implies
    bracketed: bool = True  # false if no cell can hold limits or a fraction
    formats_unseen: bool = False  # a sheet's 0.95 may be shown as 95%
    letters: Mapping[str, str] = field(default_factory=dict)  # of a sheet's columns

    @cached_property
    def schema(self) -> pl.Schema:
        return self.frame.collect_schema()

    @cached_property
    def head(self) -> pl.DataFrame:
        return (self.frame if self.small else self.frame.head(HEAD_ROWS)).collect()

    @property
    def names(self) -> list[str]:
        return [name for name in self.schema if name != ROW and not name.startswith(SHOWN)]

    def source(self, name: str) -> str:
        """The column to read a name's numbers from."""
        return SHOWN + name if SHOWN + name in self.schema else name

    def is_text(self, name: str) -> bool:
        return is_text(self.schema[self.source(name)])

    def changed(self, step: Callable[[pl.LazyFrame], pl.LazyFrame]) -> RawTable:
        foot, rescan = self.foot, self.rescan
        return replace(
            self,
            frame=step(self.frame),
            foot=None if foot is None else step(foot),
            rescan=None if rescan is None else lambda *asked: step(rescan(*asked)),
        )

    def without(self, row: int) -> RawTable:
        return self.changed(lambda frame: frame.filter(pl.col(ROW) != row))

    def filled(self, batch: pl.DataFrame) -> pl.DataFrame:
        """A batch without its blank rows. A column of numbers nearly always rules them all out."""
        if any(s.dtype == pl.Float64 and not s.null_count() for s in batch):
            return batch
        blank = batch
        for name in self.names if self.laid_out else ():
            empty = column(name).is_null()
            if self.schema[name] == pl.String:
                empty |= column(name).str.strip_chars() == ""
            if (blank := blank.filter(empty)).is_empty():
                return batch
        return batch.filter(~batch[ROW].is_in(blank[ROW].implode())) if self.laid_out else batch

    def each_batch(
        self, step: Callable[[pl.DataFrame], pl.DataFrame], frame: pl.LazyFrame | None = None
    ) -> pl.LazyFrame:
        """A step on the filled rows: at once if they are in memory, and otherwise in a stream."""
        frame = self.frame if frame is None else frame
        if self.small:
            return step(self.filled(frame.collect(engine="in-memory"))).lazy()
        return in_stream(frame, lambda batch: step(self.filled(batch)))

    def place(self, row: int) -> str:
        if not self.laid_out:
            return f"row {row}"
        above = self.frame.head(row).filter(pl.col(ROW) <= row)
        counts = self.each_batch(lambda batch: batch.select(pl.len()), above)
        return f"data row {counts.sum().collect().item()} (row {row} of the file)"

    def cell(self, row: int, name: str, text: str) -> str:
        shown = repr(text if len(text) < 80 else text[:77] + "...")
        address = f" (cell {self.letters[name]}{row})" if name in self.letters else ""
        return f"{self.place(row)}: {shown} in column {name!r}{address}"


def in_stream(frame: pl.LazyFrame, step: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.LazyFrame:
    return frame.map_batches(
        step,
        schema=step(pl.DataFrame(schema=frame.collect_schema())).schema,
        streamable=True,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
    )


def whole_if_possible(numbers: pl.Series) -> pl.Series:
    whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
    return numbers.cast(pl.Int64) if whole else numbers
