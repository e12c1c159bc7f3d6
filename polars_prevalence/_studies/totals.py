"""Find a row of totals among studies by its counts, whatever its label.

A total's four counts are the sums of a *run*: two or more consecutive rows, before or after it. The
rows are taken in the table's order, then within each review, and then within each of its levels.
A total may also stand among the rows that it sums, as it does in a table sorted by name.

An ordinary study can equal such a sum by chance. The chance for one run is about 0.3 divided by the
study's *rarity*, which is the product of its four counts, each plus 1. So a match counts only if
the rarity is high, and it must be the higher the more runs were tried.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._numerics.arrays import Floats, Integers
from polars_prevalence._numerics.runs import Runs
from polars_prevalence._tables.roles import COUNTS

NOT_A_TOTAL = "not_a_total"
"""The user's column that is true for a real study whose counts happen to be a sum."""

_CELLS = [str(role) for role in COUNTS]
_LEAST_RARITY = 500  # a study of 9 cases and 9 controls, with 2 errors in each, has 576
# For a run that is not next to its total: the most rows between them, and the rarity for each try.
_WIDEST_GAP = 100
_RARITY_PER_TRY = 100


class _Match(NamedTuple):
    """A total, and the first and last of the rows that it sums, as places in an array."""

    total: int
    first: int
    last: int


def is_marked_as_study(schema: pl.Schema) -> pl.Expr:
    """Read the column `NOT_A_TOTAL`, which a text file gives as text. Most tables have none."""
    if NOT_A_TOTAL not in schema:
        return pl.lit(False)
    text = pl.col(NOT_A_TOTAL).cast(pl.String).str.strip_chars().str.to_lowercase()
    return text.is_in(["true", "yes", "1", "1.0"]).fill_null(False)


def refuse_totals(rows: pl.DataFrame) -> None:
    """Raise if a usable row is a total. `rows` are as in `StudyTable`, with two more columns.

    Those are `NOT_A_TOTAL`, and a ``label`` to name the row by, which may be null.
    """
    # A row that is left out of the pool may still be part of a total.
    rows = rows.with_columns(pl.col(_CELLS).fill_null(0)).filter(pl.sum_horizontal(_CELLS) > 0)
    if rows.height < 3:
        return
    rarity = (rows.select(_CELLS).to_numpy() + 1.0).prod(axis=1)
    is_suspect = pl.col("usable") & ~pl.col(NOT_A_TOTAL)
    rows = rows.with_columns(rarity=pl.when(is_suspect).then(rarity).otherwise(0))

    scopes_so_far = 0
    for keys in ([], ["review"], ["review", "covariate"]):
        ordered = rows.sort(*keys, "row")
        scope = ordered.select(pl.struct(*keys, whole=0 * pl.col("row")).rle_id()).to_series()
        scopes = Runs.of_equal(scope.to_numpy())
        if len(scopes) == scopes_so_far:  # these keys divide the rows no further
            continue
        scopes_so_far = len(scopes)
        counts = ordered.select(_CELLS).to_numpy().T
        for match in _matches(counts, ordered["rarity"].to_numpy(), scopes):
            raise PrevalenceError(_message(ordered, match, is_whole_table=not keys))


def _matches(counts: Integers, rarity: Floats, scopes: Runs) -> Iterator[_Match]:
    """Yield totals of rows in their own scope, the plainest first. `counts` is (4, rows)."""
    is_all_others = (2 * counts == scopes.spread(scopes.total(counts))).all(axis=0)
    starts, lengths = scopes.spread(scopes.starts), scopes.spread(scopes.lengths)
    is_total = is_all_others & (lengths > 2) & (rarity >= _LEAST_RARITY)
    for total in np.flatnonzero(is_total).tolist():
        first, last = starts[total], starts[total] + lengths[total] - 1
        yield _Match(total, first + (total == first), last - (total == last))

    gaps = min(_WIDEST_GAP + 1, scopes.lengths.max() - 2)
    for gap_range, least_rarity in [
        (range(1), _LEAST_RARITY),
        (range(1, gaps), max(_LEAST_RARITY, _RARITY_PER_TRY * len(rarity) * gaps)),
    ]:
        is_rare = rarity >= least_rarity
        yield from _runs_after(counts, np.flatnonzero(is_rare), scopes, gap_range)
        # A run before a row comes after it in the reversed table.
        backwards = counts[:, ::-1], np.flatnonzero(is_rare[::-1]), Runs(scopes.lengths[::-1])
        for match in _runs_after(*backwards, gap_range):
            total, last, first = (len(rarity) - 1 - place for place in match)
            yield _Match(total, first, last)


def _runs_after(
    counts: Integers, suspects: Integers, scopes: Runs, gaps: range
) -> Iterator[_Match]:
    """Yield the suspects that sum a run which starts so many rows after them.

    Only one run from each start has the right number of people, and bisection finds it.
    """
    before = np.hstack([np.zeros((4, 1), counts.dtype), counts.cumsum(axis=1)])
    people_before = before.sum(axis=0)
    people = counts.sum(axis=0)
    scope_ends = scopes.spread(scopes.starts + scopes.lengths)
    for gap in gaps:
        suspects = suspects[suspects + gap + 3 <= scope_ends[suspects]]
        if not suspects.size:
            return
        starts = suspects + gap + 1
        ends = np.searchsorted(people_before, people_before[starts] + people[suspects])
        ends = np.minimum(ends, scope_ends[suspects])
        adds_up = (before[:, ends] - before[:, starts] == counts[:, suspects]).all(axis=0)
        for found in np.flatnonzero(adds_up & (ends - starts >= 2)):
            yield _Match(suspects[found], starts[found], ends[found] - 1)


def _message(rows: pl.DataFrame, match: _Match, *, is_whole_table: bool) -> str:
    """Name the total and its rows, counted from 1, and say what to do."""
    total, first, last = (rows.row(int(place), named=True) for place in match)
    label = f"{total['label']!r}: " if total["label"] else ""
    counts = ", ".join(f"{cell} {total[cell]}" for cell in _CELLS)
    others = "the other rows" if match.first < match.total < match.last else "the rows"
    scope = "" if is_whole_table else " of its group"
    return (
        f"row {total['row'] + 1} of the studies ({label}{counts}) is the sum of {others}{scope} "
        f"from {first['row'] + 1} to {last['row'] + 1}, so their people would count twice. If it "
        f"is a total, delete it. If it is a real study, add a column {NOT_A_TOTAL!r} that is true "
        "in its row"
    )
