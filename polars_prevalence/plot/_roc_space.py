"""`roc_space`: every test of a catalogue, by its sensitivity and false positive rate."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import altair as alt
import polars as pl

from polars_prevalence._catalogues.named_tests import (
    Naming,
    read_tests,
)
from polars_prevalence._catalogues.undominated import undominated
from polars_prevalence._tables.frames import Table
from polars_prevalence._tables.roles import Columns, Percent
from polars_prevalence.plot import _style as style

_BINS = 50  # along each axis, when there are too many tests for a dot each
_AXIS_STEPS = 20  # an axis ends at a multiple of 1/20, which is 5%
_BEST = "Undominated"
_OTHERS = "Other tests"


def roc_space(
    frame: Table, *, label: Naming = None, columns: Columns = None, percent: Percent = None
) -> alt.LayerChart:
    """Each test by its two rates, with the undominated ones picked out.

    The axes span the tests and the perfect corner, not the whole square. Over 2,000 tests are
    binned.

    Examples
    --------
    >>> pp.plot.roc_space(pp.scan("data/diagnostic_tests.csv")).title.text
    'Tests by what they catch and what they flag in error'
    """
    named = read_tests(frame, label, columns, percent)
    tests, tests_note = named.with_both_rates()
    tests = tests.with_columns(fpr=1 - pl.col("specificity"))
    best = undominated(tests).sort("fpr")
    notes = [
        f"{best.height:,} of {tests.height:,} are undominated: "
        "no other is as good on both and better on one.",
        "Top left is best" + ("." if named.is_shrunk else ", but small studies get there by luck."),
        tests_note,
    ]
    if best.height > style.MOST_POINTS:
        notes.append(f"The undominated tests are thinned to {style.MOST_POINTS:,} or fewer.")
        best = style.thinned(best)

    spans = _axis_spans(tests)
    position: dict[str, Any] = {
        "x": alt.X("fpr:Q", **style.share(style.FPR, spans["fpr"])),
        "y": alt.Y("sensitivity:Q", **style.share(style.SENSITIVITY, spans["sensitivity"])),
    }
    if tests.height > style.MOST_POINTS:
        notes.append(f"All {tests.height:,} tests are binned on a {_BINS} by {_BINS} grid.")
        colour = _colour_by_kind({_BEST: style.VERMILION})
        background = _heat_map(_binned(tests, spans))
    else:
        colour = _colour_by_kind({_BEST: style.VERMILION, _OTHERS: style.BLUE})
        others = tests.join(best, on="row", how="anti").with_columns(kind=pl.lit(_OTHERS))
        dots = alt.Chart(others).mark_circle(size=32, opacity=0.45)
        background = dots.encode(color=colour, tooltip=_tooltips())

    frontier = alt.Chart(best.with_columns(kind=pl.lit(_BEST))).encode(**position)
    diamonds = frontier.mark_point(shape="diamond", filled=True, size=110, opacity=1)
    layers = [
        background.encode(**position),
        frontier.mark_line(interpolate="step-after", strokeWidth=1, color=style.VERMILION),
        diamonds.encode(color=colour, tooltip=_tooltips()),
    ]
    title = style.heading("Tests by what they catch and what they flag in error", notes)
    return alt.LayerChart(layer=layers, title=title, width=style.WIDTH, height=style.HEIGHT + 40)


def _axis_spans(tests: pl.DataFrame) -> dict[str, tuple[float, float]]:
    """Return the ends of each axis: from the perfect corner to just past the worst test."""
    steps_right = (pl.col("fpr").max() * _AXIS_STEPS).floor() + 1
    steps_up = (pl.col("sensitivity").min() * _AXIS_STEPS).ceil() - 1
    right, bottom = tests.select(
        steps_right.clip(1, _AXIS_STEPS).fill_null(_AXIS_STEPS) / _AXIS_STEPS,
        steps_up.clip(0, _AXIS_STEPS - 1).fill_null(0) / _AXIS_STEPS,
    ).row(0)
    return {"fpr": (0, right), "sensitivity": (bottom, 1)}


def _binned(tests: pl.DataFrame, spans: Mapping[str, tuple[float, float]]) -> pl.DataFrame:
    """Count the tests in each cell of a grid. A cell runs from `<axis>` to `<axis>_end`."""
    bin_numbers = []
    edges = []
    for axis, (low, high) in spans.items():
        width = (high - low) / _BINS
        bin_numbers.append(((pl.col(axis) - low) / width).floor().clip(0, _BINS - 1))
        edges.append((low + pl.col(axis) * width).alias(axis))
        edges.append((low + (pl.col(axis) + 1) * width).alias(f"{axis}_end"))
    counted = tests.group_by(bin_numbers).agg(tests=pl.len()).sort(list(spans))
    return counted.select("tests", *edges)


def _heat_map(cells: pl.DataFrame) -> Any:
    """Shade each cell of the grid by the number of tests in it."""
    scale = alt.Scale(scheme="blues", zero=True)
    shade = alt.Fill("tests:Q", title="Tests in a cell", scale=scale)
    return alt.Chart(cells).mark_rect().encode(x2="fpr_end:Q", y2="sensitivity_end:Q", fill=shade)


def _colour_by_kind(colours: Mapping[str, str]) -> alt.Color:
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    legend = style.legend(direction="horizontal", symbolOpacity=1)
    return alt.Color("kind:N", scale=scale, legend=legend)


def _tooltips() -> list[Any]:
    rates = [style.tip(rate, rate) for rate in ("sensitivity", "specificity")]
    return ["name:N", "row:Q", *rates]
