"""ROC and precision-recall curves from a sweep."""

from __future__ import annotations

from collections.abc import Iterable

import altair as alt
import polars as pl

from polars_prevalence._catalogues.score import score
from polars_prevalence._errors import PrevalenceError, percent_text
from polars_prevalence._expressions.counts import counts
from polars_prevalence._metrics.state import CELLS
from polars_prevalence._tables.columns import require_columns
from polars_prevalence._tables.frames import Table, as_list, collect, to_polars
from polars_prevalence._tables.groups import By, Groups
from polars_prevalence.plot import _style as style

_MOST_POINTS = 4500
_DECADES = 8  # of false positive rate that thinning resolves, for precision at low prevalence


def _curves(table: Table, by: By, copies: int) -> tuple[pl.DataFrame, list[str], list[str]]:
    """Few enough of the sweep's own points, under a `curve` label; the labels; and notes."""
    frame = to_polars(table).lazy()
    schema = frame.collect_schema()
    require_columns(schema, "the curve must come from pp.sweep", ("threshold", *CELLS))
    if by is None:  # a sweep has its groups first
        by = schema.names()[: schema.names().index("threshold")]
    groups = Groups(frame, by)
    frame = frame.with_columns(groups.exprs).select(
        "threshold", *CELLS, curve=groups.label.fill_null("All rows")
    )
    sizes = collect(frame.group_by("curve").len().sort("curve"))
    if sizes.is_empty():
        raise PrevalenceError("the sweep has no rows, so there is nothing to draw")
    shown = sizes.head(len(style.PALETTE))
    names = shown["curve"].to_list()
    notes = [
        f"The first {len(names)} of {sizes.height:,} groups." if sizes.height > len(names) else ""
    ]
    frame = frame.filter(pl.col("curve").is_in(names))
    if (points := int(shown["len"].sum())) * copies > _MOST_POINTS:
        steps = _MOST_POINTS // (copies * len(names)) // 3 - 1
        test = counts()
        along = test.sensitivity() + test.fpr() + (test.fpr().log10() / _DECADES).clip(-1, 0)
        frame = frame.group_by("curve", step=(along * steps).floor()).agg(
            pl.col("tp", "fp").max(), pl.col("threshold", "fn", "tn").min()
        )
        notes.append(f"Thinned from {points:,} thresholds.")
    return collect(frame.sort("curve", "threshold", descending=[False, True])), names, notes


def roc_curve(curve: Table, *, by: By = None) -> alt.LayerChart:
    """The ROC curve of up to six groups of a `pp.sweep`. It is the same at every prevalence.

    Parameters
    ----------
    by
        The columns that tell the curves apart: by default, those before ``threshold``.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
    >>> pp.plot.roc_curve(pp.sweep(rows, "y", "s")).title.text
    'ROC curve'
    """
    points, names, notes = _curves(curve, by, 1)
    rates = score(points, ["fpr", "sensitivity"]).select("curve", "threshold", "fpr", "sensitivity")
    start, end = (pl.DataFrame({"curve": names, "fpr": at, "sensitivity": at}) for at in (0.0, 1.0))
    defined = rates.drop_nulls(["fpr", "sensitivity"])
    data = pl.concat([start, defined, end], how="diagonal").join(
        defined, on="curve", how="semi", maintain_order="left"
    )
    if data["curve"].n_unique() < len(names):
        notes.append("Groups with one class only have no curve.")
    x, y = (
        alt.X("fpr:Q", **style.share(style.FPR)),
        alt.Y("sensitivity:Q", **style.share(style.SENSITIVITY)),
    )
    chance = pl.DataFrame({"fpr": [0, 1], "sensitivity": [0, 1]})
    layers = [
        alt.Chart(chance)
        .mark_line(color=style.GREY, strokeDash=[4, 3], strokeWidth=1)
        .encode(x=x, y=y),
        alt.Chart(data.with_row_index("order"))
        .mark_line(strokeWidth=2)
        .encode(
            x=x,
            y=y,
            order="order:Q",
            color=style.colours_if_several("curve", names),
            tooltip=["curve:N", "threshold:Q"],
        ),
    ]
    title = style.heading("ROC curve", ["The dashed line is chance.", *notes], 320)
    return alt.LayerChart(layer=layers, title=title, width=320, height=320)


def pr_curve(
    curve: Table, *, prevalence: float | Iterable[float] | None = None, by: By = None
) -> alt.Chart:
    """Precision against recall for a `pp.sweep`, at up to six prevalences or at the rows' own.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
    >>> pp.plot.pr_curve(pp.sweep(rows, "y", "s"), prevalence=[0.01, 0.5]).data["at"].unique().len()
    2
    """
    values = as_list(prevalence)
    if len(values) > len(style.PALETTE):
        raise PrevalenceError(
            f"give at most {len(style.PALETTE)} prevalences, so that they can be told apart"
        )
    points, names, notes = _curves(curve, by, max(len(values), 1))
    scored = score(points, ["recall", "precision"], prevalence=values or None)
    labels = {float(p): percent_text(p) for p in values}
    at = pl.col("prevalence").replace_strict(labels) if values else pl.lit("that of the rows")
    data = scored.select("curve", "threshold", "recall", "precision", at=at).drop_nulls(
        ["recall", "precision"]
    )
    # Precision holds from the previous recall up to its own, as in average precision.
    starts = data.unique(["curve", "at"], keep="first", maintain_order=True).with_columns(
        recall=pl.lit(0.0)
    )
    channels = {"color": style.colours_if_several("curve", names)}
    if len(labels) > 1 and len(names) == 1:
        channels["color"] = style.colours("at", list(labels.values()), "Prevalence")
    elif len(labels) > 1:
        channels["strokeDash"] = style.dashes("at", list(labels.values()), "Prevalence")
    else:
        notes.insert(
            0,
            f"At {percent_text(values[0])} prevalence."
            if values
            else "At the rows' own prevalence.",
        )
    chart: alt.Chart = (
        alt.Chart(pl.concat([starts, data]).with_row_index("order"))
        .mark_line(strokeWidth=2, interpolate="step-before")
        .encode(
            x=alt.X("recall:Q", **style.share("Cases detected (recall)")),
            y=alt.Y("precision:Q", **style.share("Positive results that are right (precision)")),
            order="order:Q",
            tooltip=["curve:N", "at:N", "threshold:Q"],
            **channels,
        )
        .properties(
            title=style.heading("Precision against recall", notes, 320), width=320, height=320
        )
    )
    return chart
