"""Detect a cluster of very poor tests, or *duds*, in a table that is being shrunk.

One beta distribution cannot describe two clusters. It becomes so wide that the good tests are
hardly shrunk, and the best of them keeps its luck.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import polars as pl

from polars_prevalence._errors import listing, warn
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.groups import Groups
from polars_prevalence._tables.roles import RATES

_ODDS_RATIO = 4  # a dud's odds of an error are clearly over this many times the median test's
_STANDARD_ERRORS = 2  # what "clearly" means
_FEWEST_DUDS = 2
_LEAST_SHARE = 0.05  # of a group; fewer than this are only the tail of a wide spread


def dud_clusters(rows: pl.LazyFrame, keys: Sequence[str], rate: str) -> pl.DataFrame:
    """Return the groups that have a cluster of duds, with `duds`, `tests` and the `cut_off` rate.

    `rows` has the `keys` of the groups, and the columns "<rate> hits" and "<rate> misses".
    """
    # Half a person keeps the log odds finite for a test without an error.
    hits = pl.col(f"{rate} hits") + 0.5
    misses = pl.col(f"{rate} misses") + 0.5
    log_odds = (hits / misses).log()
    upper_limit = log_odds + _STANDARD_ERRORS * (1 / hits + 1 / misses).sqrt()
    cut_off = log_odds.median() - math.log(_ODDS_RATIO)
    groups = rows.group_by(keys).agg(
        duds=(upper_limit < cut_off).sum(),
        tests=log_odds.count(),
        cut_off=1 / (1 + (-cut_off).exp()),
    )
    duds = pl.col("duds")
    clusters = groups.filter(duds >= _FEWEST_DUDS, duds >= _LEAST_SHARE * pl.col("tests"))
    return collect(clusters.sort(keys, nulls_last=True), in_memory=True)


def warn_of_duds(rows: pl.LazyFrame, keys: Sequence[str], groups: Groups) -> None:
    """Warn, for each rate, if any group has a cluster of duds. `rows` is as in `dud_clusters`."""
    for rate in RATES:
        checked = collect(rows.select(*keys, f"{rate} hits", f"{rate} misses")).lazy()
        clusters = dud_clusters(checked, keys, rate)
        if clusters.is_empty():
            continue
        first = clusters.row(0, named=True)
        place = ""
        others = ""
        if groups.keys:
            label, *other_labels = clusters.select(groups.label).to_series()
            place = f" in {label!r}"
            if other_labels:
                others = f". The same holds in {listing(other_labels, 3)}"
        warn(
            f"{first['duds']:,} of {first['tests']:,} tests{place} have a {rate} clearly under "
            f"{first['cut_off']:.1%}, far below the rest. They weaken the shrinking, so the best "
            f"tests may still look too good: remove the poor tests, or put them in a group of "
            f"their own, and shrink again{others}"
        )
