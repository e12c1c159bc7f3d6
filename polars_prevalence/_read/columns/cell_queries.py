"""Questions about a column's cells, answered alike for a small file and a huge one."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from polars_prevalence._errors import InvalidValueError
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._read.columns import cells
from polars_prevalence._read.raw_table import ROW, RawTable

TEXT = pl.col("text")
"""What a question is asked of: a cell, tidied."""
_DIGITS = list("123456789")


class CellQueries:
    """It keeps one specimen of each shape of cell, such as 00.0%: the one that is largest."""

    def __init__(self, rows: RawTable) -> None:
        self.rows = rows
        self._specimens: dict[tuple[str, bool], pl.DataFrame] = {}

    def _cells(self, name: str, *, whole: bool = True) -> pl.LazyFrame:
        source = self.rows.source(name)
        readable = self.rows.is_text(name) or self.rows.schema[source].is_numeric()
        text = column(source).cast(pl.String) if readable else pl.lit(None, pl.String)
        return (self.rows.frame if whole else self.rows.head.lazy()).select(ROW, text=text)

    def any(self, name: str, condition: pl.Expr, *, late: bool = True) -> bool:
        """Whether any cell meets a condition. A large file is read past its head only if `late`."""
        for whole in (True,) if self.rows.small else (False, True)[: 1 + late]:
            if (name, whole) not in self._specimens:
                frame = self._cells(name, whole=whole)
                shapes = frame.group_by(
                    shape=TEXT.str.replace_many(_DIGITS, ["0"]),
                    small=TEXT.str.contains("^[ +-]*0"),
                    round=TEXT.str.ends_with("0"),
                )
                specimens = shapes.agg(TEXT.max()).select(cells.tidy(TEXT))
                engine: Any = "streaming" if whole and not self.rows.small else "in-memory"
                self._specimens[name, whole] = specimens.collect(engine=engine)
            if self._specimens[name, whole].select(condition.any()).item():
                return True
        return False

    def first(self, name: str, condition: pl.Expr) -> tuple[int, str] | None:
        """The row and text of the first such cell, by looking at each."""
        frame = self._cells(name).with_columns(cell=TEXT, text=cells.tidy(TEXT))
        found = frame.filter(condition).select(ROW, "cell").head(1).collect(engine="streaming")
        return next(found.iter_rows(), None)

    def marks_shown(self, names: Iterable[str], *, share: bool, late: bool = True) -> set[str]:
        """The marks that some cell of these columns shows to be decimal."""
        return {
            mark
            for name, mark in itertools.product(filter(self.rows.is_text, names), ".,")
            if self.any(name, cells.shows_decimal(TEXT, mark, share=share), late=late)
        }

    def decimal_mark(
        self, names: Sequence[str], *, counts: bool, shares: Sequence[str], numbers: Sequence[str]
    ) -> str | None:
        """What 8.000 and 8,000 mean in some columns: see `cells.number`. It raises on a guess."""
        every, names = names, list(filter(self.rows.is_text, names))

        def among(condition: pl.Expr) -> bool:
            return any(self.any(name, condition) for name in names)

        doubts = [mark for mark in ".," if among(cells.is_ambiguous(TEXT, mark))]
        own = self.marks_shown(names, share=False)
        if not doubts or len(own) == 1:
            return next(iter(own), ".")
        if not own:
            others = self.marks_shown(shares, share=True) | self.marks_shown(numbers, share=False)
            if len(others) == 1:  # people are whole, unless a count shows otherwise
                return None if counts and others == {","} else others.pop()
            bare = any(self.any(name, TEXT.str.contains("^[+-]?[0-9]+$")) for name in every)
            if self.rows.decimal_hint:
                # Whoever writes 15 for fifteen would not write 8.000 for eight.
                padded = cells.is_ambiguous(TEXT, ".") & TEXT.str.ends_with("0")
                if not (bare and among(padded)):
                    return "."
            elif doubts == [","] if counts else len(doubts) == 1 and not bare:
                return None if counts else doubts[0]
        found = ((self.first(name, cells.is_ambiguous(TEXT, doubts[0])), name) for name in names)
        (row, text), name = min((cell, name) for cell, name in found if cell)
        raise InvalidValueError(
            f"{self.rows.cell(row, name, text)} could be thousands or a fraction: name the decimal "
            "mark with `decimal=','` or `decimal='.'`"
        )
