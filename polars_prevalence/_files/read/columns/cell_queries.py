"""Ask about all the cells of a column, cheaply even in a huge file."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from polars_prevalence._files.read.columns import cells
from polars_prevalence._files.read.raw_table import RawTable, are_digits
from polars_prevalence._graph.polars_ops import column

TEXT = pl.col("text")
"""The cell that a condition is about, after `cells.tidy`."""


class NeedsEachFileError(Exception):
    """How to read these files depends on their cells, so each must be asked on its own."""


class Span(NamedTuple):
    """The range of some numbers above zero. Without any, `least` is infinite and `most` is 0."""

    least: float
    most: float


class _Tally(NamedTuple):
    """How many of a column's cells are not null, and how many of those a cast can read."""

    filled: int
    cast: int
    as_integers: bool  # whether the cast was to integers, and not to floats


class CellQueries:
    """Answers questions about the cells of one table. Every answer is about the whole table.

    One pass finds which of the used columns are *plain*: a cast reads every cell. Most questions
    about such a column need no more. For the others, conditions are costly regular expressions. But
    a million cells come in only a few shapes, such as ``00.0%``. So a second pass keeps an example
    of each shape, and conditions are tried on those examples alone.

    Attributes
    ----------
    rows
        The table, without its blank rows.
    is_flagged
        Whether any row meets `flag`, a condition that the first pass tries on its way.
    """

    def __init__(
        self,
        rows: RawTable,
        integers: Collection[str],
        others: Collection[str],
        flag: pl.Expr | None,
    ) -> None:
        """The used columns are `integers`, which may well hold nothing else, and `others`."""
        self.rows = rows
        self._examples: dict[str, pl.DataFrame] = {}
        self._tallies: dict[str, _Tally] = {}
        self._height = 0
        self.is_flagged = False
        names = [name for name in dict.fromkeys([*integers, *others]) if rows.is_text(name)]
        if names or flag is not None:
            self._survey(names, integers, flag)
        if rows.laid_out and not any(self.is_complete(name) for name in names):
            self.rows = rows.without_blank_rows()

    def _survey(self, names: list[str], integers: Collection[str], flag: pl.Expr | None) -> None:
        # The first rows choose only which cast to try. A column that fails it gets the grammar.
        rows = self.rows
        as_integers = [
            n in integers and are_digits(rows.head[rows.source(n)].to_list()) for n in names
        ]
        sources = tuple(map(rows.source, names))
        tallies = _tally_exprs(sources, tuple(as_integers), are_text=rows.parsed is None)
        flagged = pl.lit(False) if flag is None else flag.any()
        query = rows.quickest.select(pl.len(), flagged.alias("flagged"), *tallies)
        self._height, self.is_flagged, *counts = self.rows.collect(query).row(0)
        found = map(_Tally, counts[::2], counts[1::2], as_integers)
        self._tallies = dict(zip(names, found, strict=True))

    def is_plain(self, name: str) -> bool:
        """Whether a column is known to hold nothing but numbers such as 27 and 0.95, and nulls."""
        tally = self._tallies.get(name)
        return tally.cast == tally.filled if tally else not self.rows.is_text(name)

    def is_integer(self, name: str) -> bool:
        """Whether one of `integers` is text that is known to hold nothing but those, and nulls."""
        return name in self._tallies and self._tallies[name].as_integers and self.is_plain(name)

    def is_complete(self, name: str) -> bool:
        """Whether a cast reads every row of a column of text."""
        return name in self._tallies and self._tallies[name].cast == self._height > 0

    def any(self, name: str, condition: pl.Expr) -> bool:
        """Whether any cell meets a condition on `TEXT` that depends only on the cell's shape."""
        return bool(self._examples_of(name).select(condition.any()).item())

    def any_unusual(self, name: str, condition: pl.Expr) -> bool:
        """`any`, for a condition that no plain cell can meet."""
        return not self.is_plain(name) and self.any(name, condition)

    def span(self, name: str, number: pl.Expr, *, across_files: bool = False) -> Span:
        """The range of a number in `TEXT`, such as its first. A plain cell is that number itself.

        For other columns it is exact only in how it compares with 1. With `across_files`, one
        answer may serve for several files that are scanned as one.
        """
        if self.rows.is_joined and not across_files:
            raise NeedsEachFileError
        frame = self.rows.quickest
        if self.is_plain(name) and self._can_hold_numbers(name):
            number = column(self.rows.source(name)).cast(pl.Float64).fill_nan(None)
        else:
            frame = self._examples_of(name).lazy()
        above_zero = frame.select(number=number).filter(pl.col("number") > 0)
        ends = above_zero.select(pl.min("number"), most=pl.max("number"))
        least, most = self.rows.collect(ends).row(0)
        return Span(least or math.inf, most or 0)

    def first(self, name: str, condition: pl.Expr) -> tuple[int, str] | None:
        """The row and text of the first cell that meets any condition. This tries every cell."""
        frame = self._as_text(name).with_columns(cell=TEXT, text=cells.tidy(TEXT))
        found = self.rows.collect(frame.filter(condition).select("row", "cell").head(1))
        return found.row(0) if found.height else None

    def _examples_of(self, name: str) -> pl.DataFrame:
        """One tidied cell of each shape: the greatest, so that it tells whether any exceeds 1."""
        if name not in self._examples:
            shapes = self._as_text(name).group_by(
                shape=TEXT.str.replace_many(list("123456789"), ["0"]),
                starts_with_zero=TEXT.str.contains("^[ +-]*0"),
                ends_with_zero=TEXT.str.ends_with("0"),
            )
            examples = shapes.agg(TEXT.max()).select(cells.tidy(TEXT))
            self._examples[name] = self.rows.collect(examples)
        return self._examples[name]

    def _can_hold_numbers(self, name: str) -> bool:
        return self.rows.is_text(name) or self.rows.schema[self.rows.source(name)].is_numeric()

    def _as_text(self, name: str) -> pl.LazyFrame:
        """The columns `row` and `text`. A column of neither text nor numbers gives nulls."""
        text = column(self.rows.source(name)) if self._can_hold_numbers(name) else pl.lit(None)
        if self.rows.is_joined:
            raise NeedsEachFileError
        return self.rows.frame.select(row=pl.col(self.rows.row_column), text=text.cast(pl.String))


@functools.lru_cache(maxsize=8)  # a folder may have thousands of files with one header
def _tally_exprs(
    names: tuple[str, ...], as_integers: tuple[bool, ...], *, are_text: bool
) -> list[pl.Expr]:
    counts = []
    for name, is_integer in zip(names, as_integers, strict=True):
        text = column(name).cast(pl.String) if are_text else column(name)
        counts += [text, text.cast(pl.Int64 if is_integer else pl.Float64, strict=False)]
    return [values.count().alias(str(number)) for number, values in enumerate(counts)]
