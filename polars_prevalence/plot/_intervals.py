"""`intervals`: the best tests on one metric, each with its confidence interval."""

from __future__ import annotations

from typing import Any

import altair as alt
import polars as pl

from polars_prevalence._catalogues.named_tests import (
    NamedTests,
    Naming,
    has_limits,
    rank_keys,
    read_tests_at,
)
from polars_prevalence._errors import OptionError, percent_text
from polars_prevalence._graph.inputs import read_number
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._limits.methods import Method
from polars_prevalence._metrics.declaration import Metric
from polars_prevalence._metrics.parsing import parse_metric
from polars_prevalence._tables.frames import Table, collect
from polars_prevalence._tables.roles import Columns, Percent
from polars_prevalence.plot import _style as style

_MOST_TESTS = 500
_NUMBERS = ("value", "lower", "upper")
_LOG_SCALE_FROM = 30  # the ratio of the largest value to the smallest


def intervals(
    frame: Table,
    metric: str = "ppv",
    *,
    prevalence: float | str | None = None,
    confidence: float = 0.95,
    method: Method | None = None,
    top: int = 25,
    highest: bool | None = None,
    label: Naming = None,
    columns: Columns = None,
    percent: Percent = None,
) -> alt.LayerChart:
    """The best tests on one metric, with their limits, ranked by the cautious limit.

    Tests without limits come after the others.

    Parameters
    ----------
    confidence, method
        As in `pp.score`.
    top
        How many to draw, up to 500.
    highest
        Whether high values are good; by default, as the metric has it. With False the ranking is by
        the upper limit, lowest first.

    Examples
    --------
    >>> chart = pp.plot.intervals(pp.scan("data/diagnostic_tests.csv"), "ppv", prevalence=0.01)
    >>> chart.title.text
    'Ranked by the lower 95% limit, at 1% prevalence'
    """
    call = parse_metric(metric)
    definition, _ = call.resolve()
    name = call.column
    if definition.range is None:
        raise OptionError(f"intervals draws a metric that is a number, and {name} is not one")
    if read_number(top, "top") not in range(1, _MOST_TESTS + 1):
        raise OptionError(f"intervals draws a top of 1 to {_MOST_TESTS} tests, got {top}")
    if highest is None:
        highest = definition.best != "low"

    tests, prevalence = read_tests_at(frame, prevalence, label, columns, percent)
    scored = tests.score([metric], prevalence, confidence, method)
    data = _best_rows(tests, scored, name, int(top), highest=highest)

    size = tests.size()
    any_has_limits = data["limited"].any()
    notes = [tests.shrunk_note]
    if size > data.height:
        notes.append(f"The best {data.height} of {size:,} tests.")
    if any_has_limits and (size > data.height or not data["limited"].all()):
        notes.append("Tests without usable limits rank last.")

    values = pl.concat([data[number] for number in _NUMBERS]).drop_nulls()
    finite = values.filter(values.is_finite())
    axis = _value_axis(definition, name, finite)
    if finite.len() < values.len():
        right_edge = 2 * max(finite, default=1)
        data = data.with_columns(pl.col(*_NUMBERS).clip(upper_bound=right_edge))
        axis["scale"].domainMax = right_edge
        axis["scale"].nice = False
        notes.append("A dot or bar at the right edge is infinite.")

    title = "Ranked by the estimate"
    if any_has_limits:
        title = f"Ranked by the {'lower' if highest else 'upper'} {percent_text(confidence)} limit"
    if prevalence is not None:
        title += f", at {percent_text(prevalence)} prevalence"
    chart: alt.LayerChart = _dots_and_bars(data, axis).properties(
        title=style.heading(title, notes), width=300, height=alt.Step(17)
    )
    return chart


def _best_rows(
    tests: NamedTests, scored: pl.LazyFrame, name: str, top: int, *, highest: bool
) -> pl.DataFrame:
    """Return the `top` tests in order, each with its rank, label, value and limits."""
    keys = rank_keys(name, highest=highest)
    defined = scored.filter(column(name).is_not_null())
    best = defined.top_k(top, by=keys).sort(keys, descending=True)
    rows = tests.only(best).frame.select(
        "test",
        limited=has_limits(name),
        value=column(name),
        lower=column(f"{name}_lower"),
        upper=column(f"{name}_upper"),
    )
    return collect(rows).with_row_index("rank", 1)


def _value_axis(definition: Metric, name: str, finite_values: pl.Series) -> dict[str, Any]:
    """Return the axis's settings: percent for a share, and a log scale for a wide spread."""
    title = _axis_title(definition, name)
    if definition.range == (0, 1):
        return style.share(title) | {"scale": alt.Scale(zero=False)}
    smallest = min(finite_values, default=0)
    is_wide = smallest > 0 and max(finite_values) > _LOG_SCALE_FROM * smallest
    return {
        "title": title,
        "scale": alt.Scale(type="log" if is_wide else "linear", zero=False),
        "axis": alt.Axis(tickCount=5),
    }


def _axis_title(definition: Metric, name: str) -> str:
    """Name the metric in words. A summary such as "Youden's J: how far..." begins with them."""
    if definition.name in style.TITLES:
        return style.TITLES[definition.name]
    full_name, colon, _ = definition.summary.partition(":")
    return full_name if colon else name


def _dots_and_bars(data: pl.DataFrame, value_axis: dict[str, Any]) -> Any:
    """Draw a line for each test, with a dot at its estimate and a bar over its interval."""
    names_axis = alt.Axis(
        labelLimit=280,
        labelExpr=style.shortened(44),
        ticks=False,
        domain=False,
        labelPadding=8,
        grid=True,
    )
    y = alt.Y("test:N", title=None, sort=alt.EncodingSortField("rank", op="min"), axis=names_axis)
    tooltips: list[Any] = ["test:N"]
    tooltips += [alt.Tooltip(f"{number}:Q", format=".4~g") for number in _NUMBERS]
    base = alt.Chart(data).encode(y=y, tooltip=tooltips)
    bars = base.mark_rule(strokeWidth=2.5, color=style.SKY)
    dots = base.mark_point(filled=True, size=55, opacity=1, color=style.BLUE)
    return alt.layer(
        bars.encode(x=alt.X("lower:Q", **value_axis), x2="upper:Q"),
        dots.encode(x=alt.X("value:Q", **value_axis)),
    )
