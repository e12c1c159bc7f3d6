"""`calibration`: the reliability diagram."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from polars_prevalence._classifiers import calibration as reliability
from polars_prevalence._errors import OptionError, PrevalenceError, listing, percent_text
from polars_prevalence._graph.inputs import Input, is_number
from polars_prevalence._tables.columns import require_columns
from polars_prevalence._tables.frames import Table, collect, to_polars
from polars_prevalence._tables.groups import Groups
from polars_prevalence.plot import _style as style

_SHARES = ("predicted", "observed", "observed_lower", "observed_upper")


def calibration(
    frame: Table,
    truth: Input | None = None,
    probability: Input | None = None,
    *,
    log: bool = False,
    **options: Any,
) -> alt.LayerChart:
    """What happened against what was predicted, with limits, for up to six groups.

    Parameters
    ----------
    frame
        The result of `pp.calibration`, where any other columns name the groups. It may also be the
        raw predictions, one to a row, if you give `truth` and `probability`.
    truth, probability
        For raw predictions: the true labels, and the predicted probabilities.
    log
        Use logarithmic axes, for a low prevalence. Bins without a positive then sit on the floor.
    **options
        For raw predictions: further arguments of `pp.calibration`, such as `bins` and `by`.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [0, 0, 1, 1, 0], "p": [0.1, 0.3, 0.6, 0.9, 0.9]})
    >>> pp.plot.calibration(pp.calibration(rows, "y", "p")).title.text
    'Do the probabilities come true?'
    """
    table = to_polars(frame).lazy()
    level = "confidence"  # a finished table does not record the level of its limits
    if truth is not None and probability is not None:
        table = reliability.calibration(table, truth, probability, **options)
        level = percent_text(options.get("confidence", 0.95))
    elif truth is not None or probability is not None:
        raise OptionError("give both truth and probability, or neither for a calibration table")
    elif options:
        raise OptionError(f"{listing(options)} are for rows: give truth and probability too")
    all_bins = _labelled_bins(table)
    bins = all_bins.drop_nulls("observed")
    labels = bins["group"].unique(maintain_order=True).to_list()
    if not labels:
        raise PrevalenceError("no rows have an observed share, so there is nothing to draw")

    notes = [f"On the dashed line they do. Bars are {level} limits."]
    if is_number(options.get("prevalence")):
        notes.append(f"At a prevalence of {percent_text(options['prevalence'])}.")
    empty_groups = all_bins["group"].n_unique() - len(labels)
    if empty_groups:
        notes.append(f"Groups that lack a class are left out: {empty_groups:,}.")
    if len(labels) > len(style.PALETTE):
        notes.append(f"The first {len(style.PALETTE)} of {len(labels):,} groups.")
        labels = labels[: len(style.PALETTE)]

    shown = bins.filter(pl.col("group").is_in(labels))
    floor = _floor_of_log_axes(shown) if log else 0.0
    shown = shown.with_columns(pl.col(_SHARES).clip(floor))
    title = style.heading("Do the probabilities come true?", notes, 320)
    return alt.LayerChart(layer=_layers(shown, labels, floor), title=title, width=320, height=320)


def _labelled_bins(table: pl.LazyFrame) -> pl.DataFrame:
    """Collect a result of `pp.calibration`, with a `group` label in place of its keys."""
    schema = table.collect_schema()
    require_columns(
        schema, "the table must come from pp.calibration", ["bin_start", "rows", *_SHARES]
    )
    groups = Groups(table, [name for name in schema if name not in reliability.RESULT])
    label = groups.label.fill_null("All rows")
    bins = collect(
        table.with_columns(groups.exprs).select("bin_start", "rows", *_SHARES, group=label)
    )
    if bins["group", "bin_start"].is_duplicated().any():
        raise PrevalenceError("a bin is duplicated: add a column that tells the tables apart")
    return bins


def _floor_of_log_axes(bins: pl.DataFrame) -> float:
    """Return the largest power of ten that is at most half of every share above 0."""
    shares = pl.concat([bins["predicted"], bins["observed"]])
    smallest = min(shares.filter(shares > 0).to_list(), default=0.01)
    return 10.0 ** math.floor(math.log10(smallest / 2))


def _layers(bins: pl.DataFrame, labels: Sequence[str], floor: float) -> list[Any]:
    """Return the diagonal, bars, lines and dots. A floor above 0 makes the axes logarithmic."""
    axes = style.share("")
    if floor > 0:
        ticks = [10.0**-power for power in range(12) if 10.0**-power >= floor * 0.99]
        axes = {
            "scale": alt.Scale(type="log", domain=[floor, 1]),
            "axis": alt.Axis(format="~p", values=ticks),
        }
    x = alt.X("predicted:Q", **axes).title("Predicted probability")
    y = alt.Y("observed:Q", **axes).title("Share that is positive")
    base = alt.Chart(bins).encode(x=x, color=style.colours_if_several("group", labels))
    tooltips: list[Any] = [
        "group:N",
        "rows:Q",
        style.tip("predicted", "predicted"),
        style.tip("observed", "observed"),
    ]
    return [
        style.diagonal("predicted", "observed", floor).encode(x=x, y=y),
        base.mark_rule(opacity=0.6).encode(y="observed_lower:Q", y2="observed_upper:Q"),
        base.mark_line(strokeWidth=1.5).encode(y=y),
        base.mark_point(filled=True, opacity=1, size=40).encode(y=y, tooltip=tooltips),
    ]
