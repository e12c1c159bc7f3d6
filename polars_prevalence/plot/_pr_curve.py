"""`pr_curve`: precision against recall, at every threshold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import altair as alt
import polars as pl

from polars_prevalence._catalogues.score import score
from polars_prevalence._errors import PrevalenceError, percent_text
from polars_prevalence._graph.inputs import read_number
from polars_prevalence._tables.frames import Table, as_list
from polars_prevalence._tables.groups import By
from polars_prevalence.plot import _style as style
from polars_prevalence.plot._sweeps import read_curves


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
    prevalences = [read_number(value, "prevalence") for value in as_list(prevalence)]
    if len(prevalences) > len(style.PALETTE):
        raise PrevalenceError(
            f"give at most {len(style.PALETTE)} prevalences, so that they can be told apart"
        )
    points, labels, notes = read_curves(curve, by, max(len(prevalences), 1))
    captions = {value: percent_text(value) for value in prevalences}

    channels = {"color": style.colours_if_several("curve", labels)}
    if not captions:
        notes.insert(0, "At the rows' own prevalence.")
    elif len(captions) == 1:
        notes.insert(0, f"At {percent_text(prevalences[0])} prevalence.")
    elif len(labels) == 1:
        channels["color"] = style.colours("at", list(captions.values()), "Prevalence")
    else:
        channels["strokeDash"] = style.dashes("at", list(captions.values()), "Prevalence")
    chart: alt.Chart = (
        alt.Chart(_steps(points, captions).with_row_index("order"))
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


def _steps(points: pl.DataFrame, captions: Mapping[float, str]) -> pl.DataFrame:
    """Return the recall and precision of each point, at each prevalence that has a caption.

    A precision holds from the previous recall up to its own, as in the average precision. So each
    line gets a first point at a recall of 0.
    """
    metrics = ["recall", "precision"]
    scored = score(points, metrics, prevalence=list(captions) or None)
    at = pl.col("prevalence").replace_strict(captions) if captions else pl.lit("that of the rows")
    steps = scored.select("curve", "threshold", *metrics, at=at).drop_nulls(metrics)
    firsts = steps.unique(["curve", "at"], keep="first", maintain_order=True)
    return pl.concat([firsts.with_columns(recall=pl.lit(0.0)), steps])
