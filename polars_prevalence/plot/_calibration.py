"""The reliability diagram."""

from __future__ import annotations

import math
from typing import Any

import altair as alt
import polars as pl

from polars_prevalence._classifiers import calibration as reliability
from polars_prevalence._errors import OptionError, PrevalenceError, listing, percent_text
from polars_prevalence._graph.inputs import Input
from polars_prevalence._tables.columns import require_columns
from polars_prevalence._tables.frames import Table, collect, to_polars
from polars_prevalence._tables.groups import Groups
from polars_prevalence.plot import _style as style


def calibration(
    frame: Table,
    truth: Input | None = None,
    probability: Input | None = None,
    *,
    log: bool = False,
    **options: Any,
) -> alt.LayerChart:
    """What happened against what was predicted, with limits, for up to six groups.

    Parameters
    ----------
    frame
        The result of `pp.calibration`, where any other columns name the groups; or rows,
        with the arguments of that function.
    log
        Use logarithmic axes, for a low prevalence. Bins without a positive then sit on the floor.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [0, 0, 1, 1, 0], "p": [0.1, 0.3, 0.6, 0.9, 0.9]})
    >>> pp.plot.calibration(pp.calibration(rows, "y", "p")).title.text
    'Do the probabilities come true?'
    """
    table = to_polars(frame).lazy()
    if truth is not None and probability is not None:
        table = reliability.calibration(table, truth, probability, **options)
    elif options:
        raise OptionError(f"{listing(options)} are for rows: give truth and probability too")
    schema, ends = table.collect_schema(), ["observed", "observed_lower", "observed_upper"]
    require_columns(
        schema, "the table must come from pp.calibration", ["bin_start", "predicted", *ends]
    )
    groups = Groups(table, [name for name in schema if name not in reliability.RESULT])
    every = collect(
        table.with_columns(groups.exprs).select(
            "bin_start", "rows", "predicted", *ends, group=groups.label.fill_null("All rows")
        )
    )
    if every["group", "bin_start"].is_duplicated().any():
        raise PrevalenceError("a bin stands twice: add a column that tells the tables apart")
    data = every.drop_nulls("observed")
    names = data["group"].unique(maintain_order=True).to_list()
    if not names:
        raise PrevalenceError("the table has no rows, so there is nothing to draw")
    notes = ["On the dashed line they do. Bars are 95% limits."]
    if options.get("prevalence") is not None:
        notes.append(f"At a prevalence of {percent_text(options['prevalence'])}.")
    if absent := every["group"].n_unique() - len(names):
        notes.append(f"Groups that lack a class are left out: {absent:,}.")
    if len(names) > len(style.PALETTE):
        notes.append(f"The first {len(style.PALETTE)} of {len(names):,} groups.")
        names = names[: len(style.PALETTE)]
    least = 0.0
    axes: dict[str, Any] = style.share("")
    if log:
        values = pl.concat([data["predicted"], data["observed"]])
        least = 10.0 ** math.floor(
            math.log10(min(values.filter(values > 0).to_list(), default=0.01) / 2)
        )
        axes = {
            "scale": alt.Scale(type="log", domain=[least, 1]),
            "axis": alt.Axis(
                format="~p", values=[10.0**-n for n in range(12) if 10.0**-n >= least * 0.99]
            ),
        }
    data = data.filter(pl.col("group").is_in(names)).with_columns(
        pl.col("predicted", *ends).clip(least)
    )
    x = alt.X("predicted:Q", **axes).title("Predicted probability")
    y = alt.Y("observed:Q", **axes).title("Share that is positive")
    colour = style.colours_if_several("group", names)
    base = alt.Chart(data).encode(x=x, color=colour)
    tips: list[Any] = [
        "group:N",
        "rows:Q",
        style.tip("predicted", "predicted"),
        style.tip("observed", "observed"),
    ]
    layers = [
        alt.Chart(pl.DataFrame({"predicted": [least, 1.0], "observed": [least, 1.0]}))
        .mark_line(color=style.GREY, strokeDash=[4, 3], strokeWidth=1)
        .encode(x=x, y=y),
        base.mark_rule(opacity=0.6).encode(y="observed_lower:Q", y2="observed_upper:Q"),
        base.mark_line(strokeWidth=1.5).encode(y=y),
        base.mark_point(filled=True, opacity=1, size=40).encode(y=y, tooltip=tips),
    ]
    title = style.heading("Do the probabilities come true?", notes, 320)
    return alt.LayerChart(layer=layers, title=title, width=320, height=320)
