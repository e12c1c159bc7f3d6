"""Read the numbers in one column of a batch of rows.

A *bare* cell, such as ``27`` or ``0.95``, needs only a cast. The others go through the grammar in
`cells.py`, which is far slower, and so is run once for each distinct text.

``8,000`` and ``8.000`` can each mean eight or eight thousand. The first rule that applies decides:

1. The caller names the decimal mark.
2. Another cell of the column shows it, as ``2.5`` would. The four counts are one column here.
3. Another used column shows it. But a count of people has no decimals.
4. In a comma-separated file, or any format but text, it is the point. But ``8.000`` beside a plain
   ``15`` is an error.
5. With another separator, a count of ``8,000`` is eight thousand, and scores that all look like
   ``1,250`` have decimals. Anything else is an error.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from polars_prevalence._errors import InvalidValueError
from polars_prevalence._files.read.columns import cells
from polars_prevalence._files.read.columns.cell_queries import TEXT, CellQueries
from polars_prevalence._files.read.columns.column_plan import ColumnPlan, Reading
from polars_prevalence._files.read.notes import Notes
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.frames import is_text
from polars_prevalence._tables.roles import RATES

_PARTS = ("value", "lower", "upper", "hits", "size", "level")

_MARKS = (".", ",")
_IS_PLAIN_INTEGER = TEXT.str.contains("^[+-]?[0-9]+$")


class ScoreBound(NamedTuple):
    """What a cell such as ``>40`` or ``<3`` says of its score."""

    column: str
    value: float
    is_upper: bool


class CellReader:
    """Reads the used columns of one file. Polars may call it from several threads at once."""

    def __init__(
        self, queries: CellQueries, plan: ColumnPlan, decimal: str | None, notes: Notes
    ) -> None:
        self.queries = queries
        self._rows = queries.rows
        self.plan = plan
        self._given_decimal = decimal
        self.notes = notes
        self.bounds: set[ScoreBound] = set()
        """The bounds of the scores such as ``>40`` that have been read so far."""
        self.count_columns = [reading.name for reading in plan.count_readings]
        self._decimal_marks: dict[str, str | None] = {}
        for reading in plan.readings:
            if self._rows.is_text(reading.name) and reading.name not in self._decimal_marks:
                self._find_decimal_mark(reading)

    def as_cast(self, reading: Reading) -> pl.Expr | None:
        """A column's numbers as a mere cast, or None if any of its cells needs the grammar."""
        cell = column(self._rows.source(reading.name))
        if self._rows.parsed is None:
            cell = cell.cast(pl.String)
        if reading.kind == "count" and self.queries.is_integer(reading.name):
            return cell.cast(pl.Int64, strict=False)
        has_point = reading.is_share or self._decimal_marks.get(reading.name, ".") == "."
        is_bare = self.queries.is_integer(reading.name) or (
            has_point and self.queries.is_plain(reading.name)
        )
        if not is_bare or reading.kind == "limits":
            return None
        return cell.cast(pl.Float64, strict=False)

    def read(self, batch: pl.DataFrame, reading: Reading) -> pl.DataFrame:
        """Read a column, as a frame with each cell's `value`: null if it is missing or unreadable.

        If any cell is not bare, the frame has these columns too. They are null for a bare cell.

        - `cell`: the text, as the file has it.
        - `lower` and `upper`: the limits in a cell such as ``0.9 (0.8-0.95)``.
        - `hits` and `size`: the 27 and the 30 of ``27/30``.
        - `unreadable`: whether the cell is neither a number nor a word for a missing value.
        """
        text = batch[self._rows.source(reading.name)].alias("cell")
        if not is_text(text.dtype):
            return text.cast(pl.Float64, strict=False).fill_nan(None).to_frame("value")
        bare = self._read_bare(text, reading)
        if bare.null_count() == text.null_count():  # every cell is bare
            if math.isnan(bare.sum()):  # quicker than looking at each
                bare = bare.fill_nan(None)
            return bare.to_frame("value")

        frame = pl.DataFrame({"bare": bare, "cell": text.cast(pl.String)})
        frame = frame.with_columns(cell=pl.when(pl.col("bare").is_null()).then("cell"))
        parsed = self._parse(frame["cell"].drop_nulls().unique(), reading)
        frame = frame.join(parsed, on="cell", how="left", maintain_order="left")
        return frame.with_columns(value=pl.coalesce("bare", "value").fill_nan(None))

    def read_counts(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Read the count columns alone, under their own names."""
        readings = self.plan.count_readings
        return pl.DataFrame({count.name: self.read(batch, count)["value"] for count in readings})

    def _read_bare(self, text: pl.Series, reading: Reading) -> pl.Series:
        """The bare cells as floats, with null for all the others."""
        if reading.kind == "limits":  # one number is not a pair of limits
            return pl.repeat(None, text.len(), dtype=pl.Float64, eager=True)
        text = text.cast(pl.String)
        mark = self._decimal_marks.get(reading.name)
        if mark == ",":
            # In a count, a point then separates thousands. "?" fails the cast, as it should.
            point = "." if reading.is_share else "?"
            text = text.str.replace_many([".", ","], [point, "."])
        # Without a decimal mark, 8.000 is eight thousand.
        dtype = pl.Float64 if mark or reading.is_share else pl.Int64
        return text.cast(dtype, strict=False).cast(pl.Float64)

    def _parse(self, distinct_cells: pl.Series, reading: Reading) -> pl.DataFrame:
        """Run the grammar on some cells, and give a row for each: see `read`."""
        parsed = (
            distinct_cells.to_frame("cell")
            .lazy()
            .with_columns(text=cells.tidy(pl.col("cell")))
            .with_columns(parts=reading.parse(self._decimal_marks.get(reading.name)))
            .unnest("parts")
            .collect(engine="in-memory")
        )
        self._note_conventions(parsed, reading)
        if "level" in reading.extra_targets:
            parsed = parsed.with_columns(level=cells.confidence_level(TEXT))
        if reading.kind == "score":
            for part, is_upper in (("lower", False), ("upper", True)):
                found = parsed[part].drop_nulls().unique()
                self.bounds.update(ScoreBound(reading.name, bound, is_upper) for bound in found)
        parts = [
            pl.col(part) if part in parsed else pl.lit(None, pl.Float64).alias(part)
            for part in _PARTS
        ]
        is_missing = cells.is_missing(TEXT, is_score=reading.kind == "score")
        return parsed.select("cell", *parts, unreadable=pl.col("value").is_null() & ~is_missing)

    def _note_conventions(self, parsed: pl.DataFrame, reading: Reading) -> None:
        """Say if footnote marks or thousands separators were met."""
        value = pl.col("value")

        def any_number(condition: pl.Expr) -> bool:
            return bool(parsed.select((condition & value.is_not_null()).any()).item())

        if any_number(cells.has_footnote_mark(pl.col("cell"))):
            self.notes.add("footnote marks are ignored")
        # A simple cast gets two kinds of number wrong: "8,000", and "90%", which ends in no digit.
        differs_from_cast = value.ne_missing(cells.plain_number(TEXT))
        has_thousands_separator = differs_from_cast & TEXT.str.contains("^[0-9+-].*[0-9]$")
        if not reading.is_share and any_number(has_thousands_separator):
            self.notes.add(f"thousands separators in {reading.name!r}", override="decimal=")

    def _find_decimal_mark(self, reading: Reading) -> None:
        """Record the mark that settles 8,000 and 8.000 in a column. The counts all share one."""
        are_counts = reading.kind == "count"
        names = self.count_columns if are_counts else [reading.name]
        has_commas = any(
            self.queries.any(name, cells.shows_decimal_mark(TEXT, ",", is_share=reading.is_share))
            for name in names
            if not self.queries.is_plain(name)
        )
        if self._given_decimal:
            mark: str | None = self._given_decimal
        elif reading.is_share:
            mark = "," if has_commas else "."
        else:
            mark = _decimal_mark(self.queries, self.plan, names, are_counts=are_counts)
        if has_commas and not self._given_decimal:
            self.notes.add("decimal commas", override="decimal=")
        self._decimal_marks |= dict.fromkeys(names, mark)


def _marks_shown(queries: CellQueries, is_share: Mapping[str, bool]) -> set[str]:
    """Which of the point and the comma some cell of these columns shows to be a decimal mark."""
    return {
        mark
        for name in filter(queries.rows.is_text, is_share)
        for mark in _MARKS
        if queries.any(name, cells.shows_decimal_mark(TEXT, mark, is_share=is_share[name]))
    }


def _decimal_mark(
    queries: CellQueries, plan: ColumnPlan, names: Sequence[str], *, are_counts: bool
) -> str | None:
    """The decimal mark of the columns `names`, or None if both marks separate thousands there.

    If their own cells leave it in doubt, the file's other numbers settle it: a file that has the
    rate 0,95 uses decimal commas. If nothing does, the error names the first cell in doubt.
    """
    text_columns = [name for name in names if queries.rows.is_text(name)]
    # The two usual cases need no pass over a large file.
    if all(map(queries.is_integer, text_columns)):
        return "."
    if all(map(queries.is_plain, text_columns)):
        first_cell = cells.tidy(column(queries.rows.source(text_columns[0])).cast(pl.String))
        shows_point = cells.shows_decimal_mark(first_cell, ".", is_share=False)
        if queries.rows.head.select(shows_point.any()).item():
            return "."

    def any_cell(condition: pl.Expr) -> bool:
        return any(queries.any(name, condition) for name in text_columns)

    doubtful_marks = [mark for mark in _MARKS if any_cell(cells.is_ambiguous(TEXT, mark))]
    own_marks = _marks_shown(queries, dict.fromkeys(text_columns, False))
    if len(own_marks) == 1:
        return own_marks.pop()
    if not doubtful_marks:
        return "."  # either would do
    if own_marks:  # the columns use both as a decimal mark
        raise _doubt_error(queries, text_columns, doubtful_marks[0])

    # Rates show the mark even where the counts are complete, and they are not read.
    is_share = {reading.name: reading.is_share for reading in plan.readings}
    is_share |= {plan.found[rate]: True for rate in RATES if rate in plan.found}
    other_marks = _marks_shown(queries, is_share)
    if are_counts and other_marks == {","}:
        return None  # a count of people has no decimals, so 8,000 is eight thousand
    if len(other_marks) == 1:
        return other_marks.pop()

    has_plain_integers = any(queries.any(name, _IS_PLAIN_INTEGER) for name in names)
    if queries.rows.implies_decimal_point:
        # Whoever writes 15 for fifteen would not write 8.000 for eight.
        ends_in_needless_zero = cells.is_ambiguous(TEXT, ".") & TEXT.str.ends_with("0")
        if not (has_plain_integers and any_cell(ends_in_needless_zero)):
            return "."
    elif are_counts:
        if doubtful_marks == [","]:
            return None
    elif len(doubtful_marks) == 1 and not has_plain_integers:
        return doubtful_marks[0]  # scores that all look like 1,250 have decimals
    raise _doubt_error(queries, text_columns, doubtful_marks[0])


def _doubt_error(queries: CellQueries, names: Sequence[str], mark: str) -> InvalidValueError:
    """The error for the first cell of these columns in which `mark` could mean either thing."""
    first_cells = {name: queries.first(name, cells.is_ambiguous(TEXT, mark)) for name in names}
    (row, text), name = min((cell, name) for name, cell in first_cells.items() if cell)
    return InvalidValueError(
        f"{queries.rows.describe_cell(row, name, text)} could be thousands or a "
        "fraction: name the decimal mark with `decimal=','` or `decimal='.'`"
    )
