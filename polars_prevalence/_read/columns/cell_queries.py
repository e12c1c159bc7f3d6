"""Ask whether any cell of a column meets a condition, cheaply even in a huge file."""

from __future__ import annotations

from typing import NamedTuple

import polars as pl

from polars_prevalence._graph.polars_ops import column
from polars_prevalence._read.columns import cells
from polars_prevalence._read.raw_table import RawTable

TEXT = pl.col("text")
"""The cell that a condition is about, after `cells.tidy`."""


class Cell(NamedTuple):
    row: int  # its number in the file
    text: str  # as the file has it


class CellQueries:
    """Answers questions about the cells of one table.

    Conditions are costly regular expressions, but a million cells come in only a few shapes, such
    as ``00.0%``. So one pass over a column keeps an example of each shape, and conditions are then
    tried on those examples alone.
    """

    def __init__(self, rows: RawTable) -> None:
        self.rows = rows
        self._examples: dict[tuple[str, bool], pl.DataFrame] = {}

    def any(self, name: str, condition: pl.Expr, *, past_head: bool = True) -> bool:
        """Whether any cell meets a condition on `TEXT` that depends only on the cell's shape.

        With `past_head=False`, only the first rows of a large file are looked at.
        """
        if self._examples_of(name, whole_file=False).select(condition.any()).item():
            return True
        if self.rows.in_memory or not past_head:  # in memory, the head is the whole table
            return False
        return bool(self._examples_of(name, whole_file=True).select(condition.any()).item())

    def first(self, name: str, condition: pl.Expr) -> Cell | None:
        """The first cell that meets any condition on `TEXT`. This tries it on every cell."""
        frame = self._as_text(self.rows.frame, name).with_columns(cell=TEXT, text=cells.tidy(TEXT))
        found = frame.filter(condition).select("row", "cell").head(1).collect(engine="streaming")
        return Cell(*found.row(0)) if found.height else None

    def _examples_of(self, name: str, *, whole_file: bool) -> pl.DataFrame:
        """One tidied cell of each shape, from the whole file or from its head.

        The example is the greatest of its shape, so it can also tell whether any cell exceeds 1.
        """
        if (name, whole_file) not in self._examples:
            frame = self.rows.frame if whole_file else self.rows.head.lazy()
            shapes = self._as_text(frame, name).group_by(
                shape=TEXT.str.replace_many(list("123456789"), ["0"]),
                starts_with_zero=TEXT.str.contains("^[ +-]*0"),
                ends_with_zero=TEXT.str.ends_with("0"),
            )
            examples = shapes.agg(TEXT.max()).select(cells.tidy(TEXT))
            self._examples[name, whole_file] = examples.collect(
                engine="streaming" if whole_file else "in-memory"
            )
        return self._examples[name, whole_file]

    def _as_text(self, frame: pl.LazyFrame, name: str) -> pl.LazyFrame:
        """The columns `row` and `text`. A column of neither text nor numbers gives nulls."""
        source = self.rows.source(name)
        if self.rows.is_text(name) or self.rows.schema[source].is_numeric():
            text = column(source).cast(pl.String)
        else:
            text = pl.lit(None, pl.String)
        return frame.select(row=pl.col(self.rows.row_column), text=text)
