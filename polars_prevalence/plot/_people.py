"""The confusion matrix as people."""

from __future__ import annotations

import math

import altair as alt
import polars as pl

from polars_prevalence._catalogues.named_tests import Naming, read_tests_at
from polars_prevalence._errors import PrevalenceError
from polars_prevalence._studies.summary_of_findings import whole_people
from polars_prevalence._tables.frames import Table, collect
from polars_prevalence._tables.roles import Columns, Percent
from polars_prevalence.plot import _style as style

_PEOPLE, _ACROSS, _PITCH = 1000, 40, 5.2
_GAP, _HEAD = 3, 5  # in dots: between the columns, and above each cell for its caption
_CELLS = {
    "tp": ("found", style.BLUE),
    "fp": ("false alarms", style.VERMILION),
    "fn": ("missed", style.ORANGE),
    "tn": ("rightly cleared", "#b5b5b5"),
}


def people(
    frame: Table,
    *,
    prevalence: float | str | None = None,
    label: Naming = None,
    columns: Columns = None,
    percent: Percent = False,
) -> alt.LayerChart:
    """The first test's confusion matrix, with a dot for each of 1,000 people.

    Examples
    --------
    >>> test = pl.DataFrame({"sensitivity": [0.90], "specificity": [0.95]})
    >>> pp.plot.people(test, prevalence=0.01).title.text
    '1,000 people tested at 1% prevalence'
    """
    tests, prevalence = read_tests_at(frame, prevalence, label, columns, percent)
    tests, thinned = tests.first(1)
    row = collect(tests.score(["expected", "prevalence"], prevalence)).row(0, named=True)
    shares = [row[f"expected_{cell}"] for cell in _CELLS]
    if None in shares:
        raise PrevalenceError(f"{row['test']} lacks a rate or a prevalence: choose another row")
    counts = whole_people(shares)
    heights = [max(math.ceil(max(pair) / _ACROSS), 2) + _HEAD for pair in (counts[:2], counts[2:])]
    dots, captions = [], []
    for place, ((words, colour), count, share) in enumerate(
        zip(_CELLS.values(), counts, shares, strict=True)
    ):
        left, top = place % 2 * (_ACROSS + _GAP), place // 2 * (heights[0] + 1)
        number = "under 1" if count == 0 and share > 0 else f"{count:,}"
        captions.append({"x": left, "y": top + 2, "text": f"{number} {words}"})
        dots += [
            {"x": left + n % _ACROSS + 0.5, "y": top + _HEAD + n // _ACROSS, "colour": colour}
            for n in range(count)
        ]
    width, height = 2 * _ACROSS + _GAP, sum(heights) + 1
    plain = {"grid": False, "ticks": False, "domain": False, "title": None, "labelFontSize": 12}
    x = alt.X(
        "x:Q",
        scale=alt.Scale(domain=[0, width], nice=False),
        axis=alt.Axis(
            orient="top",
            values=[0, _ACROSS + _GAP],
            labelAlign="left",
            labelFontWeight="bold",
            labelExpr="datum.value ? 'Do not have it' : 'Have the condition'",
            **plain,  # type: ignore[arg-type]
        ),
    )
    y = alt.Y(
        "y:Q",
        scale=alt.Scale(domain=[height, 0], nice=False),
        axis=alt.Axis(
            values=[2, heights[0] + 3],
            labelPadding=10,
            labelFontWeight="bold",
            labelExpr="datum.value > 2 ? 'Test negative' : 'Test positive'",
            **plain,  # type: ignore[arg-type]
        ),
    )
    layers = [
        alt.Chart(pl.DataFrame(dots))
        .mark_circle(size=17, opacity=1)
        .encode(x=x, y=y, color=alt.Color("colour:N", scale=None)),
        alt.Chart(pl.DataFrame(captions))
        .mark_text(align="left", fontSize=13)
        .encode(x=x, y=y, text="text:N"),
        alt.Chart(pl.DataFrame({"y": [0.0, heights[0] + 0.5]}))
        .mark_rule(color="#dddddd")
        .encode(y=y),
    ]
    at = f"{100 * (shares[0] + shares[2]) / _PEOPLE:.3g}%"
    title = style.heading(f"1,000 people tested at {at} prevalence", [row["name"] or "", thinned])
    view = alt.ViewBackground(stroke=None)
    return alt.LayerChart(
        layer=layers, title=title, width=width * _PITCH, height=height * _PITCH, view=view
    )
