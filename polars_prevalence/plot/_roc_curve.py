"""`roc_curve`: sensitivity against the false positive rate, at every threshold."""

from __future__ import annotations

from collections.abc import Sequence

import altair as alt
import polars as pl

from polars_prevalence._catalogues.score import score
from polars_prevalence._tables.frames import Table
from polars_prevalence._tables.groups import By
from polars_prevalence.plot import _style as style
from polars_prevalence.plot._sweeps import read_curves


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
    points, labels, notes = read_curves(curve, by)
    data = _from_corner_to_corner(points, labels)
    if data["curve"].n_unique() < len(labels):
        notes.append("Groups with one class only have no curve.")
    x = alt.X("fpr:Q", **style.share(style.FPR))
    y = alt.Y("sensitivity:Q", **style.share(style.SENSITIVITY))
    lines = (
        alt.Chart(data.with_row_index("order"))
        .mark_line(strokeWidth=2)
        .encode(
            x=x,
            y=y,
            order="order:Q",
            color=style.colours_if_several("curve", labels),
            tooltip=["curve:N", "threshold:Q"],
        )
    )
    chance = style.diagonal("fpr", "sensitivity").encode(x=x, y=y)
    title = style.heading("ROC curve", ["The dashed line is chance.", *notes], 320)
    return alt.LayerChart(layer=[chance, lines], title=title, width=320, height=320)


def _from_corner_to_corner(points: pl.DataFrame, labels: Sequence[str]) -> pl.DataFrame:
    """Return the rates along each curve that has both, starting at (0, 0) and ending at (1, 1)."""
    rates = ["fpr", "sensitivity"]
    defined = score(points, rates).select("curve", "threshold", *rates).drop_nulls(rates)
    starts = pl.DataFrame({"curve": labels, "fpr": 0.0, "sensitivity": 0.0})
    ends = pl.DataFrame({"curve": labels, "fpr": 1.0, "sensitivity": 1.0})
    whole = pl.concat([starts, defined, ends], how="diagonal")
    return whole.join(defined, on="curve", how="semi", maintain_order="left")
