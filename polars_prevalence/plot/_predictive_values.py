"""`predictive_values`: PPV and NPV against prevalence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import altair as alt
import polars as pl

from polars_prevalence._catalogues.named_tests import (
    Naming,
    read_test_or_table,
)
from polars_prevalence._errors import OptionError, percent_text
from polars_prevalence._expressions.rates import Rates
from polars_prevalence._tables.frames import Table, collect
from polars_prevalence._tables.roles import Columns, Percent
from polars_prevalence.plot import _style as style
from polars_prevalence.plot._prevalence_curves import CurveLayout, lay_out_curves

# The prevalence at which each curve bends most, as a metric and as it is printed.
_THRESHOLD = {"ppv": "phi_e", "npv": "phi_n"}
_SYMBOL = {"ppv": "φe", "npv": "φn"}


def predictive_values(
    frame: Table | Rates,
    *,
    metric: Literal["ppv", "npv"] | None = None,
    log: bool = False,
    confidence: float | None = 0.95,
    label: Naming = None,
    columns: Columns = None,
    percent: Percent = None,
) -> alt.LayerChart:
    """PPV and NPV against prevalence for up to six tests, with φe and φn marked.

    Parameters
    ----------
    frame
        A table of tests, or one test that holds numbers, such as an `algorithm`.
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
    layout = lay_out_curves(
        read_test_or_table(frame, label, columns, percent), len(style.PALETTE), log=log
    )
    curves = collect(pl.concat(_curve_points(layout, name, confidence) for name in metrics))
    marks = collect(pl.concat(_threshold_points(layout, name) for name in metrics))
    marks = layout.on_axis(marks.drop_nulls("value"))

    symbols = " and ".join(_SYMBOL[name] for name in metrics)
    explanation = f"Dots mark {symbols}, where a curve bends most."
    if confidence is not None and curves["lower"].is_not_null().any():
        explanation += f" Bands are {percent_text(confidence)} limits."
    chart: alt.LayerChart = _draw(curves, marks, layout, metrics).properties(
        title=style.heading("How often a result is right", [layout.subtitle, explanation]),
        width=style.WIDTH,
        height=style.HEIGHT,
    )
    return chart


def _curve_points(layout: CurveLayout, metric: str, confidence: float | None) -> pl.LazyFrame:
    """Return the metric's value and limits for each test at each prevalence."""
    scored = layout.tests.score([metric], layout.prevalences, confidence)
    limits = {
        end: pl.lit(None, pl.Float64) if confidence is None else pl.col(f"{metric}_{end}")
        for end in ("lower", "upper")
    }
    title = pl.lit(style.TITLES[metric])
    return scored.select("test", "prevalence", metric=title, value=metric, **limits)


def _threshold_points(layout: CurveLayout, metric: str) -> pl.LazyFrame:
    """Return the point of each test's curve that lies at its threshold."""
    symbol = _SYMBOL[metric] if layout.is_one_test else ""  # several would overlap
    scored = layout.tests.score([metric], _THRESHOLD[metric])
    title = pl.lit(style.TITLES[metric])
    return scored.select("test", "prevalence", metric=title, symbol=pl.lit(symbol), value=metric)


def _draw(
    curves: pl.DataFrame, marks: pl.DataFrame, layout: CurveLayout, metrics: Sequence[str]
) -> Any:
    """Layer the confidence bands, the curves, the dots at the thresholds and their symbols."""
    titles = [style.TITLES[metric] for metric in metrics]
    axis_title = titles[0] if len(titles) == 1 else "Results that are right"
    y = alt.Y("value:Q", **style.share(axis_title))
    colour = layout.colours(titles)
    tooltips: list[Any] = [
        "test:N",
        "metric:N",
        style.tip("prevalence", "prevalence"),
        style.tip("value", "value"),
    ]
    lines = alt.Chart(curves).encode(x=layout.axis, color=colour, detail=["test:N", "metric:N"])
    dots = alt.Chart(marks).encode(x=layout.axis, y=y, color=colour, tooltip=tooltips)
    return alt.layer(
        lines.mark_area(opacity=0.1).encode(y=alt.Y("lower:Q", title=axis_title), y2="upper:Q"),
        lines.mark_line(strokeWidth=2).encode(y=y, strokeDash=style.dashes("metric", titles)),
        dots.mark_point(filled=True, size=70, opacity=1, stroke="white"),
        dots.mark_text(dy=16, fontSize=12, fontWeight="bold").encode(text="symbol:N"),
    )
