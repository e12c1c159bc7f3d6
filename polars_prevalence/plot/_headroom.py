"""`headroom`: how much of a score a low prevalence takes away."""

from __future__ import annotations

import altair as alt
import polars as pl

from polars_prevalence._catalogues.named_tests import (
    Naming,
    read_tests,
)
from polars_prevalence._graph.checks import POSITIVE
from polars_prevalence._graph.inputs import read_number
from polars_prevalence._tables.frames import Table, collect
from polars_prevalence._tables.roles import Columns, Percent
from polars_prevalence.plot import _style as style
from polars_prevalence.plot._prevalence_curves import CurveLayout, lay_out_curves

_MOST_TESTS = 3
_TOP_OF_LINEAR_AXIS = 3


def headroom(
    frame: Table,
    *,
    beta: float = 2.0,
    log: bool = False,
    label: Naming = None,
    columns: Columns = None,
    percent: Percent = None,
) -> alt.LayerChart:
    """`headroom` of F1, Fβ and Fowlkes-Mallows against prevalence for up to three tests, with φe.

    Examples
    --------
    >>> chart = pp.plot.headroom(pl.DataFrame({"sensitivity": [0.90], "specificity": [0.95]}))
    >>> chart.title.text
    'What a low prevalence costs'
    """
    beta = read_number(beta, "beta", POSITIVE)
    layout = lay_out_curves(read_tests(frame, label, columns, percent), _MOST_TESTS, log=log)
    metrics = {
        "F1": "headroom(f1)",
        f"Fβ, β = {beta:g}": f"headroom(fbeta,{beta})",
        "Fowlkes-Mallows": "headroom(fowlkes_mallows)",
    }
    curves = pl.concat(_curve_points(layout, name, metric) for name, metric in metrics.items())

    scale = alt.Scale(type="log") if log else alt.Scale(domain=[1, _TOP_OF_LINEAR_AXIS])
    y = alt.Y("value:Q", title="Score at 100% prevalence ÷ score here", scale=scale)
    colour = layout.colours(list(metrics))
    dash = style.dashes("metric", list(metrics))
    lines = alt.Chart(curves).encode(x=layout.axis, y=y, color=colour, strokeDash=dash)
    thresholds = alt.Chart(
        layout.on_axis(layout.thresholds.rename({"phi_e": "prevalence"}))
    ).encode(x=layout.axis, color=alt.value(style.INK) if layout.is_one_test else colour)
    layers = [lines.mark_line(strokeWidth=2, clip=True), thresholds.mark_rule(strokeDash=[2, 3])]
    if layout.is_one_test:
        layers.append(
            thresholds.mark_text(text="φe", align="left", dx=4, y=8, fontSize=12, fontWeight="bold")
        )
    notes = [
        layout.subtitle,
        "Above φe (the upright line) little is left to gain; below it the ratio has no bound.",
    ]
    title = style.heading("What a low prevalence costs", notes)
    return alt.LayerChart(layer=layers, title=title, width=style.WIDTH, height=style.HEIGHT)


def _curve_points(layout: CurveLayout, name: str, metric: str) -> pl.DataFrame:
    """Return the metric's finite values, for each test at each prevalence."""
    scored = collect(layout.tests.score([metric], layout.prevalences))
    points = scored.select("test", "prevalence", metric=pl.lit(name), value=pl.last())
    return points.filter(pl.col("value").is_finite())
