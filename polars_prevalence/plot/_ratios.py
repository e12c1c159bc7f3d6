"""`ratios`: heat maps of the four accuracy ratios, over every sensitivity and specificity."""

from __future__ import annotations

from typing import Any

import altair as alt
import polars as pl

from polars_prevalence._catalogues.named_tests import (
    read_tests,
)
from polars_prevalence._catalogues.score import score
from polars_prevalence._graph.checks import POSITIVE
from polars_prevalence._graph.inputs import read_number
from polars_prevalence._tables.frames import Table
from polars_prevalence._tables.roles import Columns, Percent
from polars_prevalence.plot import _style as style

_CELLS_A_SIDE = 40
_HIGHEST_COLOURED = 2  # the Fowlkes-Mallows ratio has no bound for tests worse than chance


def ratios(
    frame: Table | None = None,
    *,
    beta: float = 0.5,
    columns: Columns = None,
    percent: Percent = None,
) -> alt.ConcatChart:
    """The four accuracy ratios over the sensitivity-specificity square, with a frame's tests on it.

    Examples
    --------
    >>> len(pp.plot.ratios().concat)
    4
    """
    beta = read_number(beta, "beta", POSITIVE)
    notes = [
        "F and Fowlkes-Mallows: the score at 100% prevalence ÷ the score at φe. "
        "MCC: at φn ÷ at φe.",
        f"Below the dashed line a test is worse than chance. Colours stop at {_HIGHEST_COLOURED}.",
    ]
    chance = alt.Chart(pl.DataFrame({"y": [0, 1], "x": [1, 0]}))
    overlays = [chance.mark_line(color="white", strokeDash=[4, 3], strokeWidth=1.2)]
    if frame is not None:
        tests, tests_note = read_tests(frame, None, columns, percent).with_both_rates()
        notes += ["Dots are the table's tests.", tests_note]
        if tests.height > style.MOST_POINTS:
            notes.append(f"They are thinned to {style.MOST_POINTS:,} or fewer of {tests.height:,}.")
            tests = style.thinned(tests)
        overlays.append(_dots(tests))

    metrics = {
        "F1": "f1_ratio",
        f"Fβ, β = {beta:g}": f"fbeta_ratio({beta})",
        "Fowlkes-Mallows": "fowlkes_mallows_ratio",
        "MCC": "mcc_ratio",
    }
    x = alt.X("x:Q", **style.share("Specificity"))
    y = alt.Y("y:Q", **style.share("Sensitivity"))
    grid = _grid()
    panels = []
    for name, metric in metrics.items():
        layers = [layer.encode(x=x, y=y) for layer in (_heat_map(grid, metric), *overlays)]
        panels.append(alt.LayerChart(layer=layers, title=name, width=170, height=170))
    title = style.heading("The accuracy ratios that the thresholds bound", notes, 540)
    chart: alt.ConcatChart = alt.concat(*panels, columns=2, title=title).resolve_scale(
        fill="independent", stroke="independent"
    )
    return chart


def _grid() -> pl.DataFrame:
    """Cut the unit square into cells, each with its edges and the test at its centre."""
    starts = [step / _CELLS_A_SIDE for step in range(_CELLS_A_SIDE)]
    corners = pl.DataFrame({"y": starts}).join(
        pl.DataFrame({"x": starts}), how="cross", maintain_order="left_right"
    )
    width = 1 / _CELLS_A_SIDE
    return corners.with_columns(
        sensitivity=pl.col("y") + width / 2,
        specificity=pl.col("x") + width / 2,
        y_end=pl.col("y") + width,
        x_end=pl.col("x") + width,
    )


def _heat_map(grid: pl.DataFrame, metric: str) -> Any:
    """Colour each cell of the grid by the metric's value at its centre."""
    cells = score(grid, metric).select("y", "x", "y_end", "x_end", ratio=pl.last())
    lowest = min(1, *cells["ratio"])
    highest = min(_HIGHEST_COLOURED, max(cells["ratio"]))
    scale = alt.Scale(scheme="viridis", domain=[lowest, highest], clamp=True)
    legend = alt.Legend(
        type="gradient", title=None, gradientLength=150, gradientThickness=10, format=".2~f"
    )
    return (
        alt.Chart(cells)
        .mark_rect(strokeWidth=0.6)
        .encode(
            x2="x_end:Q",
            y2="y_end:Q",
            fill=alt.Fill("ratio:Q", scale=scale, legend=legend),
            # An outline of the same colour hides the seams between the cells.
            stroke=alt.Stroke("ratio:Q", scale=scale, legend=None),
            tooltip=alt.Tooltip("ratio:Q", format=".3f"),
        )
    )


def _dots(tests: pl.DataFrame) -> Any:
    """Draw a dot for each test. They are smaller when there are many."""
    size = 18 if tests.height < 600 else 4
    return alt.Chart(tests.select(y="sensitivity", x="specificity")).mark_circle(
        color="white", stroke=style.INK, strokeWidth=0.5, size=size, opacity=0.9
    )
