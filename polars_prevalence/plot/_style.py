"""Colours, titles and axes that the charts share."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import altair as alt
import polars as pl

# Okabe and Ito's palette, which stays distinct under the common colour-vision deficiencies.
BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
PALETTE = [BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY]

GREY = "#8a8a8a"
INK = "#222222"
DASHES = [[1, 0], [7, 3], [2, 2], [9, 3, 2, 3], [12, 6], [1, 5]]
WIDTH = 420
HEIGHT = 280
MOST_POINTS = 2000  # in a chart that draws each test as a point
_PIXELS_PER_CHARACTER = 6

PREVALENCE = "Prevalence: share who have the condition"
SENSITIVITY = "Cases detected (sensitivity)"
FPR = "Non-cases flagged (1 − specificity)"
TITLES = {
    "ppv": "Positive results that are right (PPV)",
    "npv": "Negative results that are right (NPV)",
    "sensitivity": SENSITIVITY,
    "specificity": "Non-cases cleared (specificity)",
}


def heading(text: str, notes: Iterable[str] = (), width: int = WIDTH) -> alt.TitleParams:
    """Return a title with the notes under it, wrapped to the chart's width. Empty notes vanish."""
    lines = []
    for note in notes:
        lines += textwrap.wrap(note, width // _PIXELS_PER_CHARACTER)
    return alt.TitleParams(text, subtitle=lines, anchor="start", subtitleColor="#555555", offset=12)


def share(title: str, domain: Sequence[float] = (0, 1)) -> dict[str, Any]:
    """Return the arguments of `alt.X` or `alt.Y` for an axis that shows shares as percentages."""
    scale = alt.Scale(domain=list(domain), nice=False)
    return {
        "title": title,
        "scale": scale,
        "axis": alt.Axis(format="~%", tickCount=5, labelOverlap=True, labelSeparation=6),
    }


def prevalence_axis(log: bool, least: float) -> alt.X:
    """Return the horizontal axis for prevalence. A logarithmic one starts at `least`."""
    if not log:
        return alt.X("prevalence:Q", **share(PREVALENCE))
    ticks = [10.0**power for power in range(-9, 1) if 10.0**power >= least * 0.999]
    return alt.X(
        "prevalence:Q",
        title=f"{PREVALENCE} (log scale)",
        scale=alt.Scale(type="log", domain=[least, 1], nice=False),
        axis=alt.Axis(format="~p", values=ticks),
    )


def shortened(characters: int) -> str:
    """Return a Vega expression that shortens a label to this length.

    It cuts the middle, since long names often differ only at the end.
    """
    return f"truncate(datum.label, {characters}, 'center')"


def legend(title: str | None = None, direction: Any = "vertical", **more: Any) -> alt.Legend:
    """Return a legend under the chart, with room for long names."""
    return alt.Legend(
        title=title,
        orient="bottom",
        direction=direction,
        labelLimit=340,
        labelExpr=shortened(52),
        **more,
    )


def colours(field: str, names: Sequence[str], title: str | None = None) -> alt.Color:
    """Give each of a field's values a colour of the palette, in the order of `names`."""
    scale = alt.Scale(domain=list(names), range=PALETTE[: len(names)])
    return alt.Color(f"{field}:N", scale=scale, legend=_line_legend(title))


def colours_if_several(field: str, names: Sequence[str]) -> Any:
    """Colour by the field if it has several values. One value needs no legend."""
    return colours(field, names) if len(names) > 1 else alt.value(BLUE)


def dashes(field: str, names: Sequence[str], title: str | None = None) -> alt.StrokeDash:
    """Give each of a field's values a dash pattern. If it has colours too, they share a legend."""
    scale = alt.Scale(domain=list(names), range=DASHES[: len(names)])
    key = _line_legend(title) if len(names) > 1 else None
    return alt.StrokeDash(f"{field}:N", scale=scale, legend=key)


def _line_legend(title: str | None) -> alt.Legend:
    """Return a legend whose symbols are short lines."""
    return legend(
        title, symbolType="stroke", symbolStrokeWidth=2.5, symbolOpacity=1, symbolSize=400
    )


def tip(field: str, title: str) -> alt.Tooltip:
    """Return a tooltip that shows a share as a percentage."""
    return alt.Tooltip(f"{field}:Q", title=title, format=".3~p")


def diagonal(x_field: str, y_field: str, start: float = 0.0) -> Any:
    """Draw the dashed line on which two fields are equal, from `start` to 1."""
    ends = pl.DataFrame({x_field: [start, 1.0], y_field: [start, 1.0]})
    return alt.Chart(ends).mark_line(color=GREY, strokeDash=[4, 3], strokeWidth=1)


def thinned(points: pl.DataFrame) -> pl.DataFrame:
    """Keep evenly spaced rows, so that at most `MOST_POINTS` remain."""
    return points.gather_every(points.height // MOST_POINTS + 1)
