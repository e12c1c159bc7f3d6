"""Charts of a whole catalogue."""

from __future__ import annotations

from typing import Any

import altair as alt
import polars as pl

from polars_prevalence._catalogues.named_tests import (
    NamedTests,
    Naming,
    has_limits,
    rank_keys,
    read_tests,
    read_tests_at,
)
from polars_prevalence._catalogues.score import score
from polars_prevalence._catalogues.undominated import undominated
from polars_prevalence._errors import PrevalenceError, percent_text
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._limits.methods import Method
from polars_prevalence._metrics.parsing import parse_metric
from polars_prevalence._tables.frames import Table, collect
from polars_prevalence._tables.roles import Columns, Percent
from polars_prevalence.plot import _style as style

_MOST_POINTS = 2000
_BINS = 50
_RATIO_TOP = 2
_A, _B = pl.col("sensitivity"), pl.col("specificity")


def _rated(tests: NamedTests) -> tuple[pl.DataFrame, str]:
    """The tests that have both rates, and a note on those that do not."""
    rates = tests.score(["sensitivity", "specificity"]).select("row", "name", _A, _B)
    rated = collect(rates.filter(_A.is_not_null(), _B.is_not_null()))
    lacking = tests.size() - rated.height
    return rated, f"{lacking:,} without both rates are not shown." if lacking else ""


def _binned(frame: pl.DataFrame, **spans: tuple[float, float]) -> pl.DataFrame:
    """The number of rows in each cell of a grid, with the cell's edges."""
    steps = {name: (high - low) / _BINS for name, (low, high) in spans.items()}
    cells = {n: ((pl.col(n) - spans[n][0]) / steps[n]).floor().clip(0, _BINS - 1) for n in spans}
    counted = frame.select(**cells).group_by(list(spans)).agg(tests=pl.len()).sort(list(spans))
    return counted.select(
        "tests",
        *(
            (spans[name][0] + (pl.col(name) + edge) * steps[name]).alias(name + suffix)
            for name in spans
            for edge, suffix in ((0, ""), (1, "_end"))
        ),
    )


def roc_space(
    frame: Table, *, label: Naming = None, columns: Columns = None, percent: Percent = False
) -> alt.LayerChart:
    """Each test by its two rates, with the undominated ones picked out.

    The axes span the tests, not the whole square. Over 2,000 tests are binned.

    Examples
    --------
    >>> pp.plot.roc_space(pp.scan("data/diagnostic_tests.csv")).title.text
    'Tests by what they catch and what they flag in error'
    """
    rated, lacking = _rated(read_tests(frame, label, columns, percent))
    rated = rated.with_columns(fpr=1 - _B)
    best = undominated(rated).sort("fpr")
    notes = [
        f"{best.height:,} of {rated.height:,} are undominated: "
        "no other is as good on both and better on one."
    ]
    notes += ["Top left is best, but small studies get there by luck.", lacking]
    if best.height > _MOST_POINTS:
        notes.append(f"The undominated tests are thinned to {_MOST_POINTS:,} or fewer.")
        best = best.gather_every(best.height // _MOST_POINTS + 1)
    right, bottom = rated.select(
        ((pl.col("fpr").max() * 20).floor() + 1).clip(1, 20).fill_null(20) / 20,
        ((_A.min() * 20).ceil() - 1).clip(0, 19).fill_null(0) / 20,
    ).row(0)
    x = alt.X("fpr:Q", **style.share(style.FPR, (0, right)))
    y = alt.Y("sensitivity:Q", **style.share(style.SENSITIVITY, (bottom, 1)))
    tips: list[Any] = [
        "name:N",
        "row:Q",
        style.tip("sensitivity", "sensitivity"),
        style.tip("specificity", "specificity"),
    ]
    kinds = alt.Scale(domain=["Undominated", "Other tests"], range=[style.VERMILION, style.BLUE])
    if rated.height > _MOST_POINTS:
        notes.append(f"All {rated.height:,} tests are binned on a {_BINS} by {_BINS} grid.")
        shade = alt.Fill(
            "tests:Q", title="Tests in a cell", scale=alt.Scale(scheme="blues", zero=True)
        )
        cells = _binned(rated, fpr=(0, right), sensitivity=(bottom, 1))
        others = (
            alt.Chart(cells)
            .mark_rect()
            .encode(x=x, y=y, x2="fpr_end:Q", y2="sensitivity_end:Q", fill=shade)
        )
        kinds = alt.Scale(domain=["Undominated"], range=[style.VERMILION])
    colour = alt.Color(
        "kind:N", scale=kinds, legend=style.legend(direction="horizontal", symbolOpacity=1)
    )
    if rated.height <= _MOST_POINTS:
        rest = rated.join(best, on="row", how="anti").with_columns(kind=pl.lit("Other tests"))
        others = (
            alt.Chart(rest)
            .mark_circle(size=32, opacity=0.45)
            .encode(x=x, y=y, color=colour, tooltip=tips)
        )
    front = alt.Chart(best.with_columns(kind=pl.lit("Undominated"))).encode(x=x, y=y)
    layers = [
        others,
        front.mark_line(interpolate="step-after", strokeWidth=1, color=style.VERMILION),
        front.mark_point(shape="diamond", filled=True, size=110, opacity=1).encode(
            color=colour, tooltip=tips
        ),
    ]
    title = style.heading("Tests by what they catch and what they flag in error", notes)
    return alt.LayerChart(layer=layers, title=title, width=style.WIDTH, height=style.HEIGHT + 40)


def ratios(
    frame: Table | None = None,
    *,
    beta: float = 0.5,
    columns: Columns = None,
    percent: Percent = False,
) -> alt.ConcatChart:
    """The four accuracy ratios over the sensitivity-specificity square, with a frame's tests on it.

    Examples
    --------
    >>> len(pp.plot.ratios().concat)
    4
    """
    side = 40
    edges = pl.DataFrame({"a": [step / side for step in range(side)]})
    square = edges.join(
        edges.rename({"a": "b"}), how="cross", maintain_order="left_right"
    ).with_columns(
        sensitivity=pl.col("a") + 0.5 / side,
        specificity=pl.col("b") + 0.5 / side,
        a_end=pl.col("a") + 1 / side,
        b_end=pl.col("b") + 1 / side,
    )
    x = alt.X("b:Q", **style.share("Specificity"))
    y = alt.Y("a:Q", **style.share("Sensitivity"))
    notes = [
        "F and Fowlkes-Mallows: the score at 100% prevalence ÷ the score at φe. MCC: at φn ÷ at φe."
    ]
    notes.append(
        f"Below the dashed line a test is worse than chance. Colours stop at {_RATIO_TOP}."
    )
    chance = pl.DataFrame({"a": [0, 1], "b": [1, 0]})
    overlays = [
        alt.Chart(chance)
        .mark_line(color="white", strokeDash=[4, 3], strokeWidth=1.2)
        .encode(x=x, y=y)
    ]
    if frame is not None:
        rated, lacking = _rated(read_tests(frame, None, columns, percent))
        notes += ["Dots are the table's tests.", lacking]
        if rated.height > _MOST_POINTS:
            notes.append(f"They are thinned to {_MOST_POINTS:,} or fewer of {rated.height:,}.")
            rated = rated.gather_every(rated.height // _MOST_POINTS + 1)
        dots = alt.Chart(rated.select(a=_A, b=_B)).encode(x=x, y=y)
        size = 18 if rated.height < 600 else 4
        overlays.append(
            dots.mark_circle(
                color="white", stroke=style.INK, strokeWidth=0.5, size=size, opacity=0.9
            )
        )
    names = {"F1": "f1_ratio", f"Fβ, β = {beta:g}": f"fbeta_ratio({beta})"}
    names |= {"Fowlkes-Mallows": "fowlkes_mallows_ratio", "MCC": "mcc_ratio"}
    panels = []
    for name, metric in names.items():
        cells = score(square, metric).select("a", "b", "a_end", "b_end", ratio=pl.last())
        top = min(_RATIO_TOP, max(cells["ratio"]))
        scale = alt.Scale(scheme="viridis", domain=[min(1, *cells["ratio"]), top], clamp=True)
        key = alt.Legend(
            type="gradient", title=None, gradientLength=150, gradientThickness=10, format=".2~f"
        )
        heat = (
            alt.Chart(cells)
            .mark_rect(strokeWidth=0.6)
            .encode(
                x=x,
                y=y,
                x2="b_end:Q",
                y2="a_end:Q",
                fill=alt.Fill("ratio:Q", scale=scale, legend=key),
                stroke=alt.Stroke("ratio:Q", scale=scale, legend=None),
                tooltip=alt.Tooltip("ratio:Q", format=".3f"),
            )
        )
        panels.append(alt.LayerChart(layer=[heat, *overlays], title=name, width=170, height=170))
    title = style.heading("The accuracy ratios that the thresholds bound", notes, 540)
    chart: alt.ConcatChart = alt.concat(*panels, columns=2, title=title).resolve_scale(
        fill="independent", stroke="independent"
    )
    return chart


def _draw_intervals(data: pl.DataFrame, x: dict[str, Any]) -> Any:
    """From rows of rank, test, value, lower and upper."""
    axis = alt.Axis(
        labelLimit=280,
        labelExpr=style.shortened(44),
        ticks=False,
        domain=False,
        labelPadding=8,
        grid=True,
    )
    y = alt.Y("test:N", title=None, sort=alt.EncodingSortField("rank", op="min"), axis=axis)
    tips: list[Any] = [
        "test:N",
        *(alt.Tooltip(f"{name}:Q", format=".4~g") for name in ("value", "lower", "upper")),
    ]
    base = alt.Chart(data).encode(y=y, tooltip=tips)
    return alt.layer(
        base.mark_rule(strokeWidth=2.5, color=style.SKY).encode(
            x=alt.X("lower:Q", **x), x2="upper:Q"
        ),
        base.mark_point(filled=True, size=55, opacity=1, color=style.BLUE).encode(
            x=alt.X("value:Q", **x)
        ),
    )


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
    percent: Percent = False,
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
    entry, name = call.resolve()[0], call.column
    if entry.range is None or not 1 <= top <= 500:
        raise PrevalenceError(
            "intervals draws a metric that is a number, for a top of 1 to 500 tests"
        )
    tests, prevalence = read_tests_at(frame, prevalence, label, columns, percent)
    scored = tests.score([metric], prevalence, confidence, method).filter(
        column(name).is_not_null()
    )
    highest = entry.best != "low" if highest is None else highest
    keys = rank_keys(name, highest=highest)
    best = scored.top_k(top, by=keys).sort(keys, descending=True)
    ends = {
        "value": column(name),
        "lower": column(f"{name}_lower"),
        "upper": column(f"{name}_upper"),
    }
    data = collect(
        tests.only(best).frame.select("test", limited=has_limits(name), **ends)
    ).with_row_index("rank", 1)

    size, limited = tests.size(), data["limited"].any()
    notes = [f"The best {data.height} of {size:,} tests." if size > data.height else ""]
    if limited and (size > data.height or not data["limited"].all()):
        notes.append("Tests without usable limits rank last.")
    title = style.TITLES.get(
        entry.name, entry.summary.split(":")[0].rstrip(".") if ":" in entry.summary else name
    )
    values = pl.concat([data[end] for end in ends]).drop_nulls()
    finite = values.filter(values.is_finite())
    if entry.range == (0, 1):
        x = style.share(title) | {"scale": alt.Scale(zero=False)}
    else:
        spread = finite.len() and min(finite) > 0 and max(finite) > 30 * min(finite)
        x = {"title": title, "scale": alt.Scale(type="log" if spread else "linear", zero=False)}
        x["axis"] = alt.Axis(tickCount=5)
    if finite.len() < values.len():
        edge = 2 * max(finite, default=1)
        data = data.with_columns(pl.col(*ends).clip(upper_bound=edge))
        x["scale"].domainMax, x["scale"].nice = edge, False
        notes.append("A dot or bar at the right edge is infinite.")
    by = (
        f"the {'lower' if highest else 'upper'} {percent_text(confidence)} limit"
        if limited
        else "the estimate"
    )
    at = (
        f", at {percent_text(prevalence)} prevalence" if isinstance(prevalence, int | float) else ""
    )
    chart: alt.LayerChart = _draw_intervals(data, x).properties(
        title=style.heading(f"Ranked by {by}{at}", notes), width=300, height=alt.Step(17)
    )
    return chart
