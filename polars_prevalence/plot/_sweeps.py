"""What the charts of a `sweep` share: choosing its groups and thinning its thresholds."""

from __future__ import annotations

from typing import NamedTuple

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._expressions.counts import counts
from polars_prevalence._metrics.state import CELLS
from polars_prevalence._tables.columns import require_columns
from polars_prevalence._tables.frames import Table, collect, to_polars
from polars_prevalence._tables.groups import By, Groups
from polars_prevalence.plot import _style as style

_MOST_POINTS = 4500  # Altair refuses more than 5,000 rows
_DECADES = 8  # of false positive rate that thinning resolves, for precision at low prevalence


class Curves(NamedTuple):
    """The part of a sweep that a chart draws."""

    points: pl.DataFrame  # the `curve` label, a threshold and its four cells
    labels: list[str]
    notes: list[str]  # on what was left out


def read_curves(sweep: Table, by: By, lines_per_group: int = 1) -> Curves:
    """Take as many of a sweep's groups as there are colours, and few enough of their thresholds."""
    frame = to_polars(sweep).lazy()
    schema = frame.collect_schema()
    require_columns(schema, "the curve must come from pp.sweep", ("threshold", *CELLS))
    if by is None:  # a sweep has its groups first
        by = schema.names()[: schema.names().index("threshold")]
    groups = Groups(frame, by)
    points = frame.with_columns(groups.exprs).select(
        "threshold", *CELLS, curve=groups.label.fill_null("All rows")
    )
    sizes = collect(points.group_by("curve").len().sort("curve"))
    if sizes.is_empty():
        raise PrevalenceError("the sweep has no rows, so there is nothing to draw")

    shown = sizes.head(len(style.PALETTE))
    labels = shown["curve"].to_list()
    notes = []
    if sizes.height > shown.height:
        notes.append(f"The first {shown.height} of {sizes.height:,} groups.")
    points = points.filter(pl.col("curve").is_in(labels))
    thresholds = int(shown["len"].sum())
    if thresholds * lines_per_group > _MOST_POINTS:
        points = _thinned(points, _MOST_POINTS // (lines_per_group * len(labels)))
        notes.append(f"Thinned from {thresholds:,} thresholds.")
    # The counts give the order, whether high or low scores are positive.
    ordered = points.sort("curve", "tp", "fp", "threshold", descending=[False, False, False, True])
    return Curves(collect(ordered), labels, notes)


def _thinned(points: pl.LazyFrame, most_per_curve: int) -> pl.LazyFrame:
    """Cut each curve into stretches of equal length, and keep the last point of each.

    Distance along a curve is the sum of three parts that each rise by 1: the sensitivity, the false
    positive rate, and the logarithm of that rate.
    """
    test = counts()
    log_part = (test.fpr().log10() / _DECADES).clip(-1, 0)
    distance = test.sensitivity() + test.fpr() + log_part
    stretches_per_part = most_per_curve // 3 - 1
    return points.group_by("curve", stretch=(distance * stretches_per_part).floor()).agg(
        pl.col("tp", "fp").max(),
        pl.col("fn", "tn").min(),
        pl.col("threshold").sort_by("tp", "fp").last(),
    )
