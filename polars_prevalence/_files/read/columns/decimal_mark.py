"""Decide whether ``8,000`` and ``8.000`` mean eight or eight thousand.

docs/reading.md gives the rule, under "8,000 and 8.000".
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import polars as pl

from polars_prevalence._errors import InvalidValueError
from polars_prevalence._files.read.columns import cells
from polars_prevalence._files.read.columns.cell_queries import TEXT, CellQueries
from polars_prevalence._graph.polars_ops import column

_MARKS = (".", ",")
_IS_PLAIN_INTEGER = TEXT.str.contains("^[+-]?[0-9]+$")


def _marks_shown(queries: CellQueries, names: Iterable[str], *, is_share: bool) -> set[str]:
    """Which of the point and the comma some cell of these columns shows to be a decimal mark."""
    return {
        mark
        for name in filter(queries.rows.is_text, names)
        for mark in _MARKS
        if queries.any(name, cells.shows_decimal_mark(TEXT, mark, is_share=is_share))
    }


def find_decimal_mark(
    queries: CellQueries,
    names: Sequence[str],
    *,
    are_counts: bool,
    share_columns: Sequence[str],
    number_columns: Sequence[str],
) -> str | None:
    """The decimal mark of the columns `names`, or None if both marks separate thousands there.

    `share_columns` and `number_columns` are all the used columns, which may show the mark when
    `names` do not. If nothing settles it, the error names the first cell in doubt.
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
    own_marks = _marks_shown(queries, text_columns, is_share=False)
    if len(own_marks) == 1:
        return own_marks.pop()
    if not doubtful_marks:
        return "."  # either would do
    if own_marks:  # the columns use both as a decimal mark
        raise _doubt_error(queries, text_columns, doubtful_marks[0])

    other_marks = _marks_shown(queries, share_columns, is_share=True)
    other_marks |= _marks_shown(queries, number_columns, is_share=False)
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
    doubtful_cells = []
    for name in names:
        cell = queries.first(name, cells.is_ambiguous(TEXT, mark))
        if cell is not None:
            doubtful_cells.append((cell, name))
    cell, name = min(doubtful_cells)
    return InvalidValueError(
        f"{queries.rows.describe_cell(cell.row, name, cell.text)} could be thousands or a "
        "fraction: name the decimal mark with `decimal=','` or `decimal='.'`"
    )
