"""Charts of the studies in a review."""

from __future__ import annotations

from typing import Any

import altair as alt
import numpy as np
import polars as pl
import polars.selectors as cs

from polars_prevalence._catalogues.named_tests import Naming, read_tests
from polars_prevalence._catalogues.score import score
from polars_prevalence._errors import PrevalenceError
from polars_prevalence._metrics.state import CELLS
from polars_prevalence._studies.pool import pool, study_counts
from polars_prevalence._tables.frames import Table, as_list, collect, naming_column, to_polars
from polars_prevalence._tables.groups import By, Groups
from polars_prevalence._tables.roles import ERRORS, RATES, Columns
from polars_prevalence.plot import _style as style

_ENDS = ("", "_lower", "_upper")
_REGIONS = ("95% confidence region", "95% prediction region")
_STUDY = ("study", "study_id", "author", "authors", "reference", "paper", "name")
_LINE = 16  # pixels


def reviewed(
    studies: Table, by: By, label: Naming = None, columns: Columns = None, confidence: float = 0.95
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The studies in the order given, and their pools, each with the `review` that it is in."""
    groups = Groups(to_polars(studies).lazy(), by)
    frame = collect(to_polars(studies).lazy().with_columns(groups.exprs))
    if frame.is_empty():
        raise PrevalenceError("the table has no rows, so there is nothing to draw")
    rows = study_counts(frame.lazy(), columns, groups.keys)
    first = groups.within(pl.col("review").min())
    rows = rows.with_row_index("review").with_columns(review=first, group=groups.label)
    hidden = [
        *groups.keys,
        *(name for name in groups.names if name in frame and name not in as_list(label)),
    ]
    frame = frame.drop(cs.by_name(hidden))
    named = read_tests(frame, label or naming_column(frame, _STUDY), columns, False)
    parts = (
        named.only(part.lazy()).frame.select("row", "test")
        for part in collect(named.frame).with_columns(rows["review"]).partition_by("review")
    )
    rows = rows.with_columns(collect(pl.concat(parts).sort("row"))["test"])
    pooled = pool(rows, by=["review", "group"], confidence=confidence)
    return score(rows.drop(groups.keys), RATES, confidence=confidence), pooled


def forest_rows(rows: pl.DataFrame, pooled: pl.DataFrame) -> pl.DataFrame:
    """A line for each review's heading, each of its studies, and its pool."""
    figures = [rate + end for rate in RATES for end in _ENDS]
    caveat = pl.when(pl.col("fit") != "ok").then(
        "; " + pl.col("fit").cast(pl.String).str.replace("_", " ")
    )
    summary = pl.concat_str(
        pl.format("Pooled ({} of {}", "studies", "listed"), caveat, pl.lit(")"), ignore_nulls=True
    )
    listed = rows.group_by("review").len("listed")
    lines = pl.concat(
        [
            pooled.filter(pl.col("group").is_not_null()).select(
                "review", text="group", kind=pl.lit("heading")
            ),
            rows.select("review", *CELLS, *figures, text="test", kind=pl.lit("study")),
            pooled.join(listed, on="review").select(
                "review", *figures, text=summary, kind=pl.lit("pool")
            ),
        ],
        how="diagonal",
    ).sort("review", maintain_order=True)

    def shown(rate: str) -> pl.Series:
        values = lines[[rate + end for end in _ENDS]].rows()
        return pl.Series(
            f"{rate}_text",
            ["" if None in v else "{} ({} to {})".format(*map(_whole_percent, v)) for v in values],
        )

    gaps = (pl.col("kind") == "heading").cum_sum().cast(pl.Int64)
    return lines.with_columns(
        *map(shown, RATES), line=pl.int_range(pl.len()) + (gaps - 1).clip(0) * 0.7
    )


def _whole_percent(share: float) -> str:
    """Rounding never turns a doubt into a certainty."""
    return ">99" if 0.995 <= share < 1 else "<1" if 0 < share <= 0.005 else f"{100 * share:.0f}"


def draw_forest(data: pl.DataFrame) -> alt.HConcatChart:
    lines = data["line"][-1] + 1
    y = alt.Y("line:Q", axis=None, scale=alt.Scale(domain=[lines - 0.4, -0.6], nice=False))
    base = alt.Chart(height=_LINE * (lines + 0.2), view=alt.ViewBackground(stroke=None)).encode(y=y)
    study = alt.datum.kind == "study"

    def heading(text: str, anchor: Any) -> alt.TitleParams:
        return alt.TitleParams(text, anchor=anchor, fontSize=11, offset=6)

    def words(field: str, title: str, width: int, align: Any) -> Any:
        text = base.mark_text(
            align=align,
            fontSize=11,
            limit=width,
            fontWeight=alt.expr("datum.kind == 'study' ? 400 : 700"),
        )
        x = alt.value(0 if align == "left" else width)
        shown = text.transform_filter(f"isValid(datum.{field})").encode(
            x=x, text=f"{field}:N", tooltip="text:N"
        )
        return shown.properties(
            width=width, title=heading(title, "start" if align == "left" else "end")
        )

    panels = [
        words("text", "Study", 230, "left"),
        *(words(cell, cell.upper(), 30, "right") for cell in CELLS),
    ]
    for rate in RATES:
        axis: dict[str, Any] = style.share("") | {
            "axis": alt.Axis(format="%", values=[0, 0.5, 1], title=None)
        }
        colour = alt.condition(study, alt.value(style.BLUE), alt.value(style.VERMILION))
        bars = base.mark_rule(strokeWidth=1.5).encode(
            x=alt.X(f"{rate}_lower:Q", **axis), x2=f"{rate}_upper:Q", color=colour
        )
        dots = base.mark_point(filled=True, opacity=1).encode(
            x=alt.X(f"{rate}:Q", **axis),
            color=colour,
            shape=alt.condition(study, alt.value("square"), alt.value("diamond")),
            size=alt.condition(study, alt.value(36), alt.value(130)),
        )
        panels += [
            words(f"{rate}_text", "%", 96, "right"),
            (bars + dots).properties(width=150, title=heading(rate.capitalize(), "middle")),
        ]
    return alt.HConcatChart(data=data, hconcat=panels, spacing=8)


def forest(
    studies: Table, *, label: Naming = None, by: By = None, columns: Columns = None
) -> alt.HConcatChart:
    """Coupled forest plots: every study in the order given, with its counts, and the pooled row.

    Parameters
    ----------
    by
        As in `pp.pool`. Each group has a heading and a pooled row of its own.

    Examples
    --------
    >>> studies = pl.DataFrame({"tp": [45, 30], "fn": [5, 12], "fp": [9, 2], "tn": [90, 98]})
    >>> pp.plot.forest(studies).data["text"].to_list()[:2]
    ['Row 1', 'Row 2']
    """
    lines = forest_rows(*reviewed(studies, by, label, columns))
    notes = ["Bars are 95% limits. Diamonds are the bivariate model's pooled rates."]
    chart: alt.HConcatChart = draw_forest(lines).properties(
        title=style.heading("Sensitivity and specificity by study", notes, 800)
    )
    return chart


def _regions(pooled: pl.DataFrame) -> pl.DataFrame:
    """Ellipses around the two logits, by Hotelling's T², which needs three studies."""
    angles, parts = np.linspace(0, 2 * np.pi, 181), []
    for row in (
        pooled.filter(pl.col("studies") > 2).drop_nulls("logit_covariance").iter_rows(named=True)
    ):
        freedom, (s1, s2), (t1, t2) = (
            row["studies"] - 2,
            (row[e] for e in ERRORS),
            (row[f"tau_{r}"] for r in RATES),
        )
        radius = np.sqrt(
            freedom * (0.05 ** (-2 / freedom) - 1)
        )  # √(2F), with 2 and `freedom` degrees
        within = np.array([[s1 * s1, row["logit_covariance"]], [row["logit_covariance"], s2 * s2]])
        shared = (row["correlation"] or 0) * t1 * t2
        between = np.array([[t1 * t1, shared], [shared, t2 * t2]])
        centre = np.array([[np.log(row[rate] / (1 - row[rate]))] for rate in RATES])
        for region, covariance in zip(_REGIONS, (within, within + between), strict=True):
            spread, axes = np.linalg.eigh(covariance)
            logits = centre + radius * axes * np.sqrt(spread.clip(0)) @ [
                np.cos(angles),
                np.sin(angles),
            ]
            a, b = (1 + np.tanh(logits / 2)) / 2
            parts.append(
                pl.DataFrame(
                    {
                        "group": row["group"],
                        "region": region,
                        "sensitivity": a,
                        "fpr": 1 - b,
                        "angle": angles,
                    }
                )
            )
    schema = {
        "group": pl.String,
        "region": pl.String,
        "sensitivity": pl.Float64,
        "fpr": pl.Float64,
        "angle": pl.Float64,
    }
    return pl.concat([pl.DataFrame(schema=schema), *parts])


def sroc(studies: Table, *, by: By = None, columns: Columns = None) -> alt.LayerChart:
    """Studies by size in ROC space, with each group's summary point and its two 95% regions.

    The confidence region is for the summary point, and the prediction region for a new study. They
    need three studies. Up to six groups are drawn.

    Examples
    --------
    >>> studies = pl.DataFrame({"tp": [45, 30], "fn": [5, 12], "fp": [9, 2], "tn": [90, 98]})
    >>> pp.plot.sroc(studies).title.text
    'Studies and their summary in ROC space'
    """
    rows, pooled = (
        frame.with_columns(pl.col("group").fill_null("All studies"), fpr=1 - pl.col("specificity"))
        for frame in reviewed(studies, by, columns=columns)
    )
    shown = pooled.head(len(style.PALETTE))
    rows = rows.join(shown, on="review", how="semi").with_columns(
        people=pl.col("cases") + pl.col("controls")
    )
    rows = rows.filter(pl.col("cases") > 0, pl.col("controls") > 0)
    regions, names = _regions(shown), shown["group"].to_list()
    notes = ["Circles are studies, by size. Diamonds are pooled estimates."]
    notes += [f"The first {shown.height} of {pooled.height:,} groups."] * (
        pooled.height > shown.height
    )
    notes += ["A group with under three studies, or with no errors, has no regions."] * (
        regions["group"].n_unique() < shown.height
    )
    place = {
        "x": alt.X("fpr:Q", **style.share(style.FPR)),
        "y": alt.Y("sensitivity:Q", **style.share(style.SENSITIVITY)),
        "color": style.colours_if_several("group", names),
    }
    tips = [style.tip(rate, rate) for rate in RATES]
    size = alt.Size(
        "people:Q",
        scale=alt.Scale(range=[12, 420], zero=True),
        legend=alt.Legend(title="People", tickCount=3),
    )
    layers = [
        alt.Chart(rows.select("group", "test", "people", "fpr", *RATES))
        .mark_point(strokeWidth=1, opacity=0.55)
        .encode(size=size, tooltip=["test:N", *tips], **place),
        alt.Chart(regions)
        .mark_line(strokeWidth=1.6)
        .encode(order="angle:Q", strokeDash=style.dashes("region", _REGIONS), **place),
        alt.Chart(shown.select("group", "fpr", *RATES))
        .mark_point(shape="diamond", filled=True, size=150, opacity=1, stroke="white")
        .encode(tooltip=["group:N", *tips], **place),
    ]
    title = style.heading("Studies and their summary in ROC space", notes, 380)
    return alt.LayerChart(layer=layers, title=title, width=340, height=340)
