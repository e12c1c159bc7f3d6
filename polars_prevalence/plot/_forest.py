"""`forest`: coupled forest plots of sensitivity and specificity."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, Literal

import altair as alt
import polars as pl

from polars_prevalence._catalogues.named_tests import Naming
from polars_prevalence._errors import percent_text
from polars_prevalence._metrics.state import CELLS
from polars_prevalence._numerics.bivariate import Model
from polars_prevalence._studies.options import At, PoolOptions, Quantile, Variances
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import Table
from polars_prevalence._tables.groups import By
from polars_prevalence._tables.roles import RATES, Columns
from polars_prevalence.plot import _style as style
from polars_prevalence.plot._studies import ReviewTables, review_tables

_ENDS = ("", "_lower", "_upper")
_LINE_HEIGHT = 16  # pixels
_GAP_ABOVE_HEADING = 0.7  # lines
_DIGIT_WIDTH = 7.5  # pixels: enough for a digit of any usual font at size 11
_LETTER_WIDTH = 6  # pixels: the average in a bold phrase
_LABEL_WIDTH = 230  # pixels
# What each value of `pool`'s column `fit` means, in few words. "ok" needs none.
_WORDS_OF_FIT = {
    "boundary": "spread unclear",
    "large_tau": "studies disagree",
    "separated": "a rate is 0 or 100%",
    "failed": "fit failed",
}
_BOUNDARY_NOTE = "“Spread unclear”: the data do not settle how the rates vary between studies."


def forest(
    studies: Table,
    *,
    label: Naming = None,
    by: By = None,
    covariate: Column | None = None,
    study: Column | None = None,
    at: At = None,
    variances: Variances = PoolOptions.variances,
    model: Model = PoolOptions.model,
    quantile: Quantile = PoolOptions.quantile,
    columns: Columns = None,
    confidence: float = 0.95,
    strict: bool = True,
) -> alt.HConcatChart:
    """Coupled forest plots: every study in the order given, with its counts, and the pooled row.

    Under a pooled row is its prediction interval: where the rates of a new setting may lie.

    Parameters
    ----------
    label
        The column, or the columns, that name the rows. By default it is `study`, or else the
        likeliest column of text.
    by, covariate
        As in `pp.pool`. Each group, and each level of a covariate of text, has a heading and a
        pooled row of its own. A numeric covariate is shown beside each study's name, and gives a
        pooled row for each value in `at`.
    study, at, variances, model, quantile, columns, confidence, strict
        As in `pp.pool`.

    Examples
    --------
    >>> studies = pl.DataFrame(
    ...     {"tp": [45, 30, 60], "fn": [5, 12, 2], "fp": [9, 2, 30], "tn": [90, 98, 120]}
    ... )
    >>> pp.plot.forest(studies).data["text"].to_list()[:2]
    ['Row 1', 'Row 2']
    """
    options = PoolOptions.among(locals())
    tables = review_tables(studies, by, label, columns, options)
    level = percent_text(options.confidence)
    notes = [f"Bars are {level} limits. Diamonds are the {model} model's pooled rates."]
    lines = _lines(tables)
    if (lines["kind"] == "prediction").any():
        notes.append("“A new setting” is the prediction interval.")
    if (tables.summaries["fit"] == "boundary").any():
        notes.append(_BOUNDARY_NOTE)
    title = style.heading("Sensitivity and specificity by study", notes, 800)
    chart: alt.HConcatChart = _draw(lines).properties(title=title)
    return chart


def forest_of_each_section(tables: ReviewTables) -> Iterator[tuple[str, alt.HConcatChart]]:
    """Yield each section's heading, and its forest plot without heading or title."""
    no_heading = pl.lit(None, pl.String).alias("heading")
    for studies in tables.studies.sort("section", maintain_order=True).partition_by("section"):
        summaries = tables.summaries.filter(section=studies["section"][0])
        own = ReviewTables(studies.with_columns(no_heading), summaries.with_columns(no_heading))
        yield studies["heading"][0] or "All studies", _draw(_lines(own))


def _lines(tables: ReviewTables) -> pl.DataFrame:
    """Return a row for each line of the plot: a section's heading, studies and summaries."""
    figures = [rate + end for rate in RATES for end in _ENDS]
    headings = tables.studies.select("section", text="heading").unique().drop_nulls()
    study_text = pl.concat_str("label", "at", separator=", ", ignore_nulls=True)
    summaries = _with_summary_text(tables)
    predictions = summaries.select(
        "section",
        "summary_order",
        *(
            pl.col(f"{rate}_prediction{end}").alias(rate + end)
            for rate in RATES
            for end in _ENDS[1:]
        ),
        text=pl.lit("A new setting"),
        kind=pl.lit("prediction"),
    ).drop_nulls()
    parts = [
        headings.with_columns(kind=pl.lit("heading")),
        tables.studies.select("section", *CELLS, *figures, text=study_text, kind=pl.lit("study")),
        summaries.select("section", "summary_order", *figures, "text", kind=pl.lit("pool")),
        predictions,
    ]
    lines = pl.concat(parts, how="diagonal").sort("section", "summary_order", maintain_order=True)
    lines = lines.drop("summary_order")
    headings_so_far = (pl.col("kind") == "heading").cum_sum().cast(pl.Int64)
    gaps = (headings_so_far - 1).clip(0) * _GAP_ABOVE_HEADING
    texts = [_rate_texts(lines, rate) for rate in RATES]
    return lines.with_columns(*texts, line=pl.int_range(pl.len()) + gaps)


def _with_summary_text(tables: ReviewTables) -> pl.DataFrame:
    """Return the summaries with a text such as "Pooled (7 of 8 studies; studies disagree)"."""
    listed = tables.studies.group_by("section").agg(listed=pl.col("study").n_unique())
    how_many = (
        pl.when(pl.col("studies") < pl.col("listed"))
        .then(pl.format("{} of {}", "studies", "listed"))
        .otherwise(pl.col("studies").cast(pl.String))
    )
    noun = pl.when(listed=1).then(pl.lit("study")).otherwise(pl.lit("studies"))
    doubt = pl.col("fit").cast(pl.String).replace_strict(_WORDS_OF_FIT, default=None)
    text = pl.format(
        "{} ({} {}{})",
        pl.coalesce("At " + pl.col("at"), pl.lit("Pooled")),
        how_many,
        noun,
        ("; " + doubt).fill_null(""),
    )
    return tables.summaries.join(listed, on="section", maintain_order="left").with_columns(
        text=text
    )


def _rate_texts(lines: pl.DataFrame, rate: str) -> pl.Series:
    """Write a rate on each line in whole percent, like "90 (79 to 96)", or only its limits."""
    texts = []
    for estimate, lower, upper in lines.select(rate + end for end in _ENDS).iter_rows():
        if lower is None or upper is None:
            texts.append("")
            continue
        limits = f"({_whole_percent(lower)} to {_whole_percent(upper)})"
        texts.append(limits if estimate is None else f"{_whole_percent(estimate)} {limits}")
    return pl.Series(f"{rate}_text", texts)


def _whole_percent(share: float) -> str:
    """Round a share to a whole percentage, but never to 0 or 100 unless it is exactly that."""
    if 0.995 <= share < 1:
        return ">99"
    if 0 < share <= 0.005:
        return "<1"
    return f"{100 * share:.0f}"


def _draw(lines: pl.DataFrame) -> alt.HConcatChart:
    """Draw the columns of the plot side by side, on one scale of lines."""
    line_count = lines["line"][-1] + 1
    y = alt.Y("line:Q", axis=None, scale=alt.Scale(domain=[line_count - 0.4, -0.6], nice=False))
    height = _LINE_HEIGHT * (line_count + 0.2)
    base = alt.Chart(height=height, view=alt.ViewBackground(stroke=None)).encode(y=y)

    panels = [_text_column(base, "text", "Study", _label_width(lines), "left")]
    for cell in CELLS:
        panels.append(_text_column(base, cell, cell.upper(), _count_width(lines[cell]), "right"))
    for rate in RATES:
        panels.append(_text_column(base, f"{rate}_text", f"{rate.capitalize()}, %", 106, "right"))
        panels.append(_interval_column(base, rate))
    return alt.HConcatChart(data=lines, hconcat=panels, spacing=8)


def _label_width(lines: pl.DataFrame) -> int:
    """Return the width in pixels of the first column. It shows the text of each summary whole."""
    letters = max((len(text) for text in lines.filter(kind="pool")["text"]), default=0)
    return max(_LABEL_WIDTH, letters * _LETTER_WIDTH)


def _count_width(counts: pl.Series) -> int:
    """Return the width in pixels of a column that shows each of these counts whole."""
    digits = max((len(f"{count:.0f}") for count in counts.drop_nulls()), default=0)
    return max(30, math.ceil(digits * _DIGIT_WIDTH))


def _text_column(
    base: alt.Chart, field: str, title: str, width: int, align: Literal["left", "right"]
) -> Any:
    """Draw a column of text. Headings and summaries are bold."""
    weight = alt.expr("datum.kind == 'study' ? 400 : 700")
    text = base.mark_text(align=align, fontSize=11, limit=width, fontWeight=weight)
    x = alt.value(0 if align == "left" else width)
    return (
        text.transform_filter(f"isValid(datum.{field})")
        .encode(x=x, text=f"{field}:N", tooltip="text:N")
        .properties(width=width, title=_column_title(title, "start" if align == "left" else "end"))
    )


def _interval_column(base: alt.Chart, rate: str) -> Any:
    """Draw a rate's estimates and limits: squares for studies, and diamonds for summaries."""

    def by_kind(of_study: Any, of_summary: Any) -> Any:
        return alt.condition(alt.datum.kind == "study", alt.value(of_study), alt.value(of_summary))

    axis: dict[str, Any] = style.share("")
    axis["axis"] = alt.Axis(format="%", values=[0, 0.5, 1], title=None)
    colour = by_kind(style.BLUE, style.VERMILION)
    bars = base.mark_rule(strokeWidth=1.5).encode(
        x=alt.X(f"{rate}_lower:Q", **axis), x2=f"{rate}_upper:Q", color=colour
    )
    points = base.mark_point(filled=True, opacity=1).encode(
        x=alt.X(f"{rate}:Q", **axis),
        color=colour,
        shape=by_kind("square", "diamond"),
        size=by_kind(36, 130),
    )
    return (bars + points).properties(width=150, title=_column_title(rate.capitalize(), "middle"))


def _column_title(text: str, anchor: Literal["start", "middle", "end"]) -> alt.TitleParams:
    return alt.TitleParams(text, anchor=anchor, fontSize=11, offset=6)
