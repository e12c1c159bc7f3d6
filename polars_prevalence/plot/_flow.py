"""`flow`: an algorithm's tree, with the people who take each branch.

The tree runs from left to right, and each outcome has a row of its own. Positions are in pixels,
from the top left corner.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import altair as alt
import polars as pl

from polars_prevalence._catalogues.distinct_labels import CONTROL_CHARACTER
from polars_prevalence._errors import ArgumentTypeError, PrevalenceError
from polars_prevalence._evidence.paths import Path, Step
from polars_prevalence._expressions.algorithm import Algorithm
from polars_prevalence._graph.checks import PROBABILITY, Domain
from polars_prevalence._graph.inputs import read_number
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.terms import defined
from polars_prevalence._studies.summary_of_findings import whole_people
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.query_errors import MissingColumnError
from polars_prevalence.plot import _style as style

_BOX_WIDTH = 132
_BOX_HEIGHT = 54
_COLUMN_STEP = _BOX_WIDTH + 54
_ROW_STEP = _BOX_HEIGHT + 14
_WIDEST_LINE = 14  # for a branch that everyone takes
_LONGEST_NAME = 19  # characters
_PEOPLE = Domain(1, 1e15, "a number of people, from 1 to 10^15")
# The colour of each kind of box, and a pale one to fill it with.
_COLOURS = {
    "test": ("#555555", "#f4f4f4"),
    "positive": (style.VERMILION, "#fbece0"),
    "negative": (style.BLUE, "#e3f0f7"),
    "inconclusive": (style.ORANGE, "#fdf5df"),
}


class _People(NamedTuple):
    """Those whose results begin with some path: rounded so that branches add up, and exactly."""

    cases: int
    controls: int
    expected_cases: float
    expected: float

    @classmethod
    def together(cls, groups: list[_People]) -> _People:
        return cls(*(sum(values) for values in zip(*groups, strict=True)))

    @property
    def everyone_text(self) -> str:
        return _count_text(self.cases + self.controls, self.expected, "person", "people")

    @property
    def cases_text(self) -> str:
        return _count_text(self.cases, self.expected_cases, "case", "cases")


def _count_text(whole: int, expected: float, one: str, several: str) -> str:
    if whole == 0 and expected > 0:
        return f"under 1 {one}"
    return f"{whole:,} {one if whole == 1 else several}"


def flow(algorithm: Algorithm, prevalence: float, *, per: int = 100_000) -> alt.LayerChart:
    """The tree of an algorithm, with how many people, and how many cases, take each branch.

    Parameters
    ----------
    algorithm
        From `pp.algorithm`. Its tests must be given by numbers, since there is no frame to read.
    prevalence
        The share of those who enter it who have the condition.
    per
        How many people enter it. The numbers are rounded so that the branches add up.

    Examples
    --------
    >>> tests = {"A": pp.rates(0.99, 0.98), "B": pp.rates(0.98, 0.995)}
    >>> pp.plot.flow(pp.algorithm("A and B", tests), 0.01).title.text
    '100,000 people tested at 1% prevalence'
    """
    if not isinstance(algorithm, Algorithm):
        raise ArgumentTypeError(
            "flow draws the result of pp.algorithm, such as "
            f"pp.algorithm('A and B', {{'A': first, 'B': second}}), got {algorithm!r}"
        )
    prevalence = read_number(prevalence, "prevalence", PROBABILITY)
    entering = round(read_number(per, "per", _PEOPLE))
    at_ends = _people_at_ends(algorithm, prevalence, entering)
    boxes, lines = _laid_out(algorithm, at_ends, entering)

    width = max(box["right"] for box in boxes)
    height = max(box["bottom"] for box in boxes)
    title = f"{entering:,} people tested at {100 * prevalence:.3g}% prevalence"
    printable = pl.col(pl.String).str.replace_all(CONTROL_CHARACTER, " ")
    box_table = pl.DataFrame(boxes).with_columns(printable)
    line_table = pl.DataFrame(lines).with_columns(printable)
    return alt.LayerChart(
        layer=_layers(box_table, line_table, width, height),
        title=style.heading(title, _totals(algorithm, at_ends), max(width, style.WIDTH)),
        width=width,
        height=height,
        view=alt.ViewBackground(stroke=None),
    )


def _people_at_ends(algorithm: Algorithm, prevalence: float, entering: int) -> dict[Path, _People]:
    """Return those who take each whole path, with positive results before negative ones."""
    tree = algorithm._tree
    paths = sorted(tree.outcomes, key=lambda path: [not step.happened for step in path])
    terms = [chance for path in paths for chance in tree.chances(path, {})]
    exprs = [to_expr(defined(term), str(number)) for number, term in enumerate(terms)]
    advice = "flow draws one algorithm: give its rates and its dependence as numbers"
    try:
        chances = collect(pl.LazyFrame().select(exprs), in_memory=True)
    except MissingColumnError:
        raise PrevalenceError(f"{advice}, not as columns") from None
    if chances.height != 1 or None in chances.row(0):
        raise PrevalenceError(f"{advice}, with none missing")

    cases = [entering * prevalence * chance for chance in chances.row(0)[::2]]
    controls = [entering * (1 - prevalence) * chance for chance in chances.row(0)[1::2]]
    all_cases, all_controls = whole_people([sum(cases), sum(controls)])
    whole_cases = _rounded_to_total(cases, all_cases)
    whole_controls = _rounded_to_total(controls, all_controls)
    return {
        path: _People(whole_cases[end], whole_controls[end], cases[end], cases[end] + controls[end])
        for end, path in enumerate(paths)
    }


def _rounded_to_total(people: list[float], total: int) -> list[int]:
    if total == 0:
        return [0] * len(people)
    return whole_people([number * total / sum(people) for number in people])


def _laid_out(
    algorithm: Algorithm, at_ends: dict[Path, _People], entering: int
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return a row for each box, and a row for each corner of each line between two boxes."""
    tree = algorithm._tree
    next_test = tree.next_test
    rows = {path: row for row, path in enumerate(at_ends)}
    last_column = max(map(len, at_ends))
    boxes: list[dict[str, Any]] = []
    lines: list[dict[str, Any]] = []

    def place(path: Path) -> tuple[dict[str, Any], _People]:
        """Add the box that a path leads to, with all that follows it."""
        branches = []
        if path in at_ends:
            kind: str = tree.outcomes[path]
            name = kind.capitalize()
            left = last_column * _COLUMN_STEP
            middle = rows[path] * _ROW_STEP + _BOX_HEIGHT / 2
            people = at_ends[path]
        else:
            kind = "test"
            test = next_test[path]
            name = algorithm._paths.names[test]
            if any(step.test == test for step in path):
                name += ", again"
            branches = [place((*path, Step(test, result))) for result in (True, False)]
            left = len(path) * _COLUMN_STEP
            middle = sum(box["middle"] for box, _ in branches) / 2
            people = _People.together([people for _, people in branches])
        box = _box(kind, name, left, middle, people) | {"results": algorithm._paths.text(path)}
        boxes.append(box)
        for sign, (target, taking_it) in zip("+−", branches, strict=False):
            lines.extend(_line(box, target, sign, taking_it.expected / entering))
        return box, people

    place(())
    return boxes, lines


def _box(kind: str, name: str, left: float, middle: float, people: _People) -> dict[str, Any]:
    edge, fill = _COLOURS[kind]
    return {
        "name": name,
        "people": people.everyone_text,
        "cases": people.cases_text,
        "left": left,
        "right": left + _BOX_WIDTH,
        "centre": left + _BOX_WIDTH / 2,
        "top": middle - _BOX_HEIGHT / 2,
        "bottom": middle + _BOX_HEIGHT / 2,
        "middle": middle,
        "edge": edge,
        "fill": fill,
    }


def _line(
    source: dict[str, Any], target: dict[str, Any], sign: str, share: float
) -> list[dict[str, Any]]:
    """Return the corners of a branch: up or down from its test, and then across."""
    # On the scale of the square root, a rare branch can still be told from a very rare one.
    thickness = 1 + (_WIDEST_LINE - 1) * math.sqrt(share)
    corners = [
        (source["centre"], source["middle"]),
        (source["centre"], target["middle"]),
        (target["left"], target["middle"]),
    ]
    branch = {"branch": target["results"], "thickness": thickness, "sign": sign}
    return [
        {**branch, "corner": corner, "x": float(x), "y": y} for corner, (x, y) in enumerate(corners)
    ]


def _layers(boxes: pl.DataFrame, lines: pl.DataFrame, width: float, height: float) -> list[Any]:
    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", scale=alt.Scale(domain=[0, width], nice=False), axis=None)

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", scale=alt.Scale(domain=[height, 0], nice=False), axis=None)

    branches = alt.Chart(lines).encode(x=x("x"), y=y("y"))
    before_box = branches.transform_filter(alt.datum.corner == 2)
    tips = [alt.Tooltip(f"{field}:N") for field in ("name", "results", "people", "cases")]
    captions = alt.Chart(boxes).encode(x=x("centre"), y=y("middle"), tooltip=tips)
    return [
        branches.mark_line(color="#c4c4c4", strokeJoin="round").encode(
            detail="branch:N",
            order="corner:Q",
            strokeWidth=alt.StrokeWidth("thickness:Q", scale=None),
        ),
        before_box.mark_circle(
            size=270, xOffset=-22, color="white", stroke=style.GREY, strokeWidth=1, opacity=1
        ),
        before_box.mark_text(dx=-22, dy=1, fontSize=14, color=style.INK).encode(text="sign:N"),
        alt.Chart(boxes)
        .mark_rect(cornerRadius=5, strokeWidth=1.5)
        .encode(
            x=x("left"),
            x2="right:Q",
            y=y("top"),
            y2="bottom:Q",
            fill=alt.Fill("fill:N", scale=None),
            stroke=alt.Stroke("edge:N", scale=None),
            tooltip=tips,
        ),
        captions.transform_calculate(label=f"truncate(datum.name, {_LONGEST_NAME}, 'center')")
        .mark_text(dy=-15, fontSize=12, fontWeight="bold", color=style.INK)
        .encode(text="label:N"),
        captions.mark_text(dy=1, fontSize=12, color=style.INK).encode(text="people:N"),
        captions.mark_text(dy=16, fontSize=12, color="#555555").encode(text="cases:N"),
    ]


def _totals(algorithm: Algorithm, at_ends: dict[Path, _People]) -> list[str]:
    """Return a sentence for each outcome, with all who end in it."""
    outcomes = algorithm._tree.outcomes
    sentences = []
    for outcome in ("positive", "inconclusive", "negative"):
        groups = [people for path, people in at_ends.items() if outcomes[path] == outcome]
        if groups:
            people = _People.together(groups)
            sentences.append(
                f"{outcome.capitalize()}: {people.everyone_text}, with {people.cases_text}."
            )
    return sentences
