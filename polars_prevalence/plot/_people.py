"""`people`: the confusion matrix, with a dot for each person.

Positions and sizes are counted in dots, from the top left corner.
"""

from __future__ import annotations

import math
from typing import Any

import altair as alt
import polars as pl

from polars_prevalence._catalogues.named_tests import (
    Naming,
    read_tests_at,
)
from polars_prevalence._errors import PrevalenceError
from polars_prevalence._studies.summary_of_findings import whole_people
from polars_prevalence._tables.frames import Table, collect
from polars_prevalence._tables.roles import Columns, Percent
from polars_prevalence.plot import _style as style

_PEOPLE = 1000
_PIXELS_PER_DOT = 5.2
_DOTS_ACROSS = 40  # in one cell
_CAPTION_HEIGHT = 5
_SECOND_COLUMN = _DOTS_ACROSS + 3
_WIDTH = _SECOND_COLUMN + _DOTS_ACROSS
# Each cell's caption and colour, in reading order.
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
    percent: Percent = None,
) -> alt.LayerChart:
    """The first test's confusion matrix, with a dot for each of 1,000 people.

    Examples
    --------
    >>> test = pl.DataFrame({"sensitivity": [0.90], "specificity": [0.95]})
    >>> pp.plot.people(test, prevalence=0.01).title.text
    '1,000 people tested at 1% prevalence'
    """
    tests, prevalence = read_tests_at(frame, prevalence, label, columns, percent)
    tests, left_out_note = tests.first(1)
    test = collect(tests.score(["expected", "prevalence"], prevalence)).row(0, named=True)
    expected = {cell: test[f"expected_{cell}"] for cell in _CELLS}
    if None in expected.values():
        raise PrevalenceError(f"{test['test']} lacks a rate or a prevalence: choose another row")
    whole = dict(zip(_CELLS, whole_people(list(expected.values())), strict=True))

    second_row = _row_height(whole["tp"], whole["fp"]) + 1
    height = second_row + _row_height(whole["fn"], whole["tn"])
    corners = {
        "tp": (0, 0),
        "fp": (_SECOND_COLUMN, 0),
        "fn": (0, second_row),
        "tn": (_SECOND_COLUMN, second_row),
    }
    dots = []
    captions = []
    for cell, (words, colour) in _CELLS.items():
        left, top = corners[cell]
        number = "under 1" if whole[cell] == 0 and expected[cell] > 0 else f"{whole[cell]:,}"
        captions.append({"x": left, "y": top + 2, "text": f"{number} {words}"})
        for person in range(whole[cell]):
            line, place = divmod(person, _DOTS_ACROSS)
            dots.append(
                {"x": left + place + 0.5, "y": top + _CAPTION_HEIGHT + line, "colour": colour}
            )

    x, y = _axes(second_row, height)
    dividers = pl.DataFrame({"y": [0.0, second_row - 0.5]})
    layers = [
        alt.Chart(pl.DataFrame(dots))
        .mark_circle(size=17, opacity=1)
        .encode(x=x, y=y, color=alt.Color("colour:N", scale=None)),
        alt.Chart(pl.DataFrame(captions))
        .mark_text(align="left", fontSize=13)
        .encode(x=x, y=y, text="text:N"),
        alt.Chart(dividers).mark_rule(color="#dddddd").encode(y=y),
    ]
    percent_cases = 100 * (expected["tp"] + expected["fn"]) / _PEOPLE
    title = f"{_PEOPLE:,} people tested at {percent_cases:.3g}% prevalence"
    return alt.LayerChart(
        layer=layers,
        title=style.heading(title, [test["name"] or "", left_out_note, tests.shrunk_note]),
        width=_WIDTH * _PIXELS_PER_DOT,
        height=height * _PIXELS_PER_DOT,
        view=alt.ViewBackground(stroke=None),
    )


def _row_height(*people_in_cells: int) -> int:
    """Return the height of a row of the matrix: its caption, and at least two lines of dots."""
    lines = math.ceil(max(people_in_cells) / _DOTS_ACROSS)
    return _CAPTION_HEIGHT + max(lines, 2)


def _axes(second_row: int, height: int) -> tuple[alt.X, alt.Y]:
    """Return axes whose only labels are the headings of the matrix's columns and rows."""
    headings: dict[str, Any] = {
        "grid": False,
        "ticks": False,
        "domain": False,
        "title": None,
        "labelFontSize": 12,
        "labelFontWeight": "bold",
    }
    columns = alt.Axis(
        orient="top",
        values=[0, _SECOND_COLUMN],
        labelAlign="left",
        labelExpr="datum.value ? 'Do not have it' : 'Have the condition'",
        **headings,
    )
    rows = alt.Axis(
        values=[2, second_row + 2],
        labelPadding=10,
        labelExpr="datum.value > 2 ? 'Test negative' : 'Test positive'",
        **headings,
    )
    x = alt.X("x:Q", scale=alt.Scale(domain=[0, _WIDTH], nice=False), axis=columns)
    y = alt.Y("y:Q", scale=alt.Scale(domain=[height, 0], nice=False), axis=rows)
    return x, y
