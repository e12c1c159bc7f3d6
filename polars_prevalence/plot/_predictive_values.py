"""Curves against prevalence."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import altair as alt
import numpy as np
import polars as pl

from polars_prevalence._catalogues.named_tests import Naming, read_tests
from polars_prevalence._errors import OptionError, percent_text
from polars_prevalence._tables.frames import Table, collect
from polars_prevalence._tables.roles import Columns, Percent
from polars_prevalence.plot import _style as style

_THRESHOLD = {"ppv": "phi_e", "npv": "phi_n"}
_SYMBOL = {"ppv": "φe", "npv": "φn"}
_HEADROOM_TOP = 3


def _grid(log: bool, thresholds: pl.Series) -> list[float]:
    """Prevalences to draw at, dense where the curves bend. A log axis starts below every φe."""
    smallest = min((value for value in thresholds.drop_nulls() if value > 0), default=1.0)
    least = 10.0 ** max(min(math.floor(math.log10(smallest)) - 1, -4), -9) if log else 1e-4
    near_ends = np.geomspace(least, 0.5, 70)
    points = np.concatenate([near_ends, 1 - near_ends[::2], np.linspace(0.02, 0.98, 49)])
    return [float(p) for p in np.unique(points)]


def _draw_predictive_values(
    curves: pl.DataFrame, marks: pl.DataFrame, x: alt.X, colour: alt.Color, metrics: Sequence[str]
) -> Any:
    """From rows of test, metric, prevalence, value, lower and upper; marks also have a symbol."""
    title = style.TITLES[metrics[0]] if len(metrics) == 1 else "Results that are right"
    y = alt.Y("value:Q", **style.share(title))
    base = alt.Chart(curves).encode(x=x, color=colour, detail=["test:N", "metric:N"])
    dash = style.dashes("metric", [style.TITLES[metric] for metric in metrics])
    tips: list[Any] = [
        "test:N",
        "metric:N",
        style.tip("prevalence", "prevalence"),
        style.tip("value", "value"),
    ]
    dots = alt.Chart(marks).encode(x=x, y=y, color=colour, tooltip=tips)
    return alt.layer(
        base.mark_area(opacity=0.1).encode(y=alt.Y("lower:Q", title=title), y2="upper:Q"),
        base.mark_line(strokeWidth=2).encode(y=y, strokeDash=dash),
        dots.mark_point(filled=True, size=70, opacity=1, stroke="white"),
        dots.mark_text(dy=16, fontSize=12, fontWeight="bold").encode(text="symbol:N"),
    )


def predictive_values(
    frame: Table,
    *,
    metric: Literal["ppv", "npv"] | None = None,
    log: bool = False,
    confidence: float | None = 0.95,
    label: Naming = None,
    columns: Columns = None,
    percent: Percent = False,
) -> alt.LayerChart:
    """PPV and NPV against prevalence for up to six tests, with φe and φn marked.

    Parameters
    ----------
    metric
        One of the two, in place of both.
    log
        Use a logarithmic prevalence axis.
    confidence
        The level of the bands, drawn where there are counts or limits. None for no bands.

    Examples
    --------
    >>> tests = pl.DataFrame({"test": ["A"], "sensitivity": [0.90], "specificity": [0.95]})
    >>> pp.plot.predictive_values(tests, log=True).properties(width=600).width
    600
    """
    if metric not in (None, *_THRESHOLD):
        raise OptionError(f"metric must be 'ppv', 'npv' or None for both, got {metric!r}")
    metrics = list(_THRESHOLD) if metric is None else [metric]
    tests, thinned = read_tests(frame, label, columns, percent).first(len(style.PALETTE))
    known = collect(tests.score(["phi_e"], 0.5))
    names, grid = known["test"].to_list(), _grid(log, known["phi_e"])

    def long(scored: pl.LazyFrame, name: str, ends: bool) -> pl.LazyFrame:
        none = pl.lit(None, pl.Float64)
        limits = {end: pl.col(f"{name}_{end}") if ends else none for end in ("lower", "upper")}
        symbol = pl.lit(_SYMBOL[name] if len(names) == 1 else "")
        return scored.select(
            "test",
            "prevalence",
            metric=pl.lit(style.TITLES[name]),
            symbol=symbol,
            value=name,
            **limits,
        )

    curves = collect(
        pl.concat(long(tests.score([m], grid, confidence), m, bool(confidence)) for m in metrics)
    )
    marks = collect(pl.concat(long(tests.score([m], _THRESHOLD[m]), m, False) for m in metrics))
    marks = marks.filter(
        pl.col("value").is_not_null(), pl.col("prevalence") >= (grid[0] if log else 0)
    )
    single = len(names) == 1
    colour = (
        style.colours("metric", [style.TITLES[m] for m in metrics])
        if single
        else style.colours("test", names)
    )
    banded = confidence is not None and curves["lower"].is_not_null().any()
    notes = [
        names[0] if single and known["name"][0] else thinned,
        f"Dots mark {' and '.join(_SYMBOL[m] for m in metrics)}, where a curve bends most."
        + (f" Bands are {percent_text(confidence)} limits." if confidence and banded else ""),
    ]
    chart = _draw_predictive_values(
        curves, marks, style.prevalence_axis(log, grid[0]), colour, metrics
    )
    result: alt.LayerChart = chart.properties(
        title=style.heading("How often a result is right", notes),
        width=style.WIDTH,
        height=style.HEIGHT,
    )
    return result


def headroom(
    frame: Table,
    *,
    beta: float = 2.0,
    log: bool = False,
    label: Naming = None,
    columns: Columns = None,
    percent: Percent = False,
) -> alt.LayerChart:
    """`headroom` of F1, Fβ and Fowlkes-Mallows against prevalence for up to three tests, with φe.

    Examples
    --------
    >>> chart = pp.plot.headroom(pl.DataFrame({"sensitivity": [0.90], "specificity": [0.95]}))
    >>> chart.title.text
    'What a low prevalence costs'
    """
    tests, thinned = read_tests(frame, label, columns, percent).first(3)
    known = collect(tests.score(["phi_e"], 0.5))
    names, grid = known["test"].to_list(), _grid(log, known["phi_e"])
    calls = {"F1": "f1", f"Fβ, β = {beta:g}": f"fbeta,{beta}", "Fowlkes-Mallows": "fowlkes_mallows"}
    curves = pl.concat(
        collect(tests.score([f"headroom({call})"], grid)).select(
            "test", "prevalence", metric=pl.lit(name), value=pl.last()
        )
        for name, call in calls.items()
    ).filter(pl.col("value").is_finite())
    marks = known.select("test", prevalence="phi_e").filter(
        pl.col("prevalence") >= (grid[0] if log else 0)
    )

    x = style.prevalence_axis(log, grid[0])
    scale = alt.Scale(type="log") if log else alt.Scale(domain=[1, _HEADROOM_TOP])
    y = alt.Y("value:Q", title="Score at 100% prevalence ÷ score here", scale=scale)
    single = len(names) == 1
    colour = style.colours("metric", list(calls)) if single else style.colours("test", names)
    dash = style.dashes("metric", list(calls))
    rules = alt.Chart(marks).encode(x=x, color=alt.value(style.INK) if single else colour)
    layers = [
        alt.Chart(curves)
        .mark_line(strokeWidth=2, clip=True)
        .encode(x=x, y=y, color=colour, strokeDash=dash),
        rules.mark_rule(strokeDash=[2, 3]),
    ]
    if single:
        layers.append(
            rules.mark_text(text="φe", align="left", dx=4, y=8, fontSize=12, fontWeight="bold")
        )
    notes = [
        names[0] if single and known["name"][0] else thinned,
        "Above φe (the upright line) little is left to gain; below it the ratio has no bound.",
    ]
    title = style.heading("What a low prevalence costs", notes)
    return alt.LayerChart(layer=layers, title=title, width=style.WIDTH, height=style.HEIGHT)
