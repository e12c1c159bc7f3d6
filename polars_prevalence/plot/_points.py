"""What the charts that draw each test as a point share."""

from __future__ import annotations

import polars as pl

from polars_prevalence._catalogues.named_tests import NamedTests
from polars_prevalence._tables.frames import collect

MOST_POINTS = 2000


def tests_with_rates(tests: NamedTests) -> tuple[pl.DataFrame, str]:
    """Return the tests that have both rates, and a note on any that do not, or on shrinkage."""
    rates = ["sensitivity", "specificity"]
    complete = collect(tests.score(rates).select("row", "name", *rates).drop_nulls(rates))
    left_out = tests.size() - complete.height
    note = f"{left_out:,} without both rates are not shown." if left_out else ""
    return complete, f"{note} {tests.shrunk_note}".strip()


def thinned(points: pl.DataFrame) -> pl.DataFrame:
    """Keep evenly spaced rows, so that at most `MOST_POINTS` remain."""
    return points.gather_every(points.height // MOST_POINTS + 1)
