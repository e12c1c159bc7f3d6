"""`sroc`: the studies of a review, and their summaries, in ROC space."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from scipy.special import chdtri, expit, fdtri, logit

from polars_prevalence._errors import percent_text
from polars_prevalence._evidence.pooled import Pooled
from polars_prevalence._expressions.pooled import pooled
from polars_prevalence._graph.inputs import check_flags
from polars_prevalence._graph.native import to_expr
from polars_prevalence._numerics.arrays import Floats
from polars_prevalence._numerics.bivariate import Model
from polars_prevalence._studies.estimates import NEGLIGIBLE_TAU
from polars_prevalence._studies.options import At, PoolOptions, Quantile, Variances
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import Table
from polars_prevalence._tables.groups import By
from polars_prevalence._tables.roles import RATES, Columns
from polars_prevalence.plot import _style as style
from polars_prevalence.plot._studies import review_tables

# The points of the regions' outlines and of the curves. `path` tells the lines apart.
_PATHS = pl.Schema(
    {
        "group": pl.String,
        "region": pl.String,
        "path": pl.Int64,
        "order": pl.Int64,
        "sensitivity": pl.Float64,
        "fpr": pl.Float64,
    }
)
_POINTS = 181
_CURVE = "Summary curve"


def sroc(
    studies: Table,
    *,
    by: By = None,
    covariate: Column | None = None,
    study: Column | None = None,
    at: At = None,
    variances: Variances = PoolOptions.variances,
    model: Model = PoolOptions.model,
    quantile: Quantile = PoolOptions.quantile,
    curve: bool = False,
    columns: Columns = None,
    confidence: float = 0.95,
    strict: bool = True,
) -> alt.LayerChart:
    """Studies by size in ROC space, with each group's summary point and its two regions.

    The confidence region is for the summary point, and the prediction region for a new study. They
    need three studies. Up to six groups, or levels of a covariate, are drawn. A numeric covariate
    gives a summary point for each value in `at`.

    Parameters
    ----------
    study
        As in `pp.pool`. A line joins the rows of each study.
    curve
        Adds each group's summary ROC curve (Rutter and Gatsonis's), over the specificities that its
        studies have. It needs both τs to be above 0.
    by, covariate, at, variances, model, quantile, columns, confidence, strict
        As in `pp.pool`.

    Examples
    --------
    >>> studies = pl.DataFrame(
    ...     {"tp": [45, 30, 60], "fn": [5, 12, 2], "fp": [9, 2, 30], "tn": [90, 98, 120]}
    ... )
    >>> pp.plot.sroc(studies).title.text
    'Studies and their summary in ROC space'
    """
    check_flags(curve=curve)
    options = PoolOptions.among(locals())
    tables = review_tables(studies, by, None, columns, options)
    position = {
        "group": pl.col("heading").fill_null("All studies"),
        "fpr": 1 - pl.col("specificity"),
    }
    sections = tables.summaries["section"].unique(maintain_order=True)
    is_shown = pl.col("section").is_in(sections.head(len(style.PALETTE)).to_list())
    summaries = tables.summaries.filter(is_shown).with_columns(**position)
    rows = tables.studies.filter(is_shown, "usable").with_columns(**position)
    # One group's values of a numeric covariate each get a colour, beside that of the studies.
    has_trend = summaries["at"].is_not_null().any()
    colours_by_value = has_trend and sections.len() == 1 and summaries.height < len(style.PALETTE)
    if colours_by_value:
        summaries = summaries.with_columns(group="at", at=pl.lit(None, pl.String))

    regions = _regions(summaries, options.confidence)
    curves = _curves(summaries, rows) if curve else _PATHS.to_frame()
    pairs = _pairs(rows, within_review=covariate is not None)
    groups = summaries["group"].unique(maintain_order=True).to_list()

    notes = ["Circles are studies, by size. Diamonds are pooled estimates."]
    if has_trend and not colours_by_value:
        notes.append("A group has a diamond for each value of the covariate.")
    if pairs.height:
        notes.append("Grey lines join the rows of a study.")
    if sections.len() > len(style.PALETTE):
        notes.append(f"The first {len(style.PALETTE)} of {sections.len():,} groups.")
    if regions["group"].n_unique() < len(groups):
        notes.append("A group with too few studies, or with no errors, has no regions.")
    if curve and curves["group"].n_unique() < len(groups):
        notes.append("A group has no curve unless both rates vary between studies.")
    if colours_by_value:
        groups += rows["group"].unique().to_list()
    layers = _layers(rows, pl.concat([regions, curves]), summaries, pairs, groups)
    title = style.heading("Studies and their summary in ROC space", notes, 380)
    return alt.LayerChart(layer=layers, title=title, width=340, height=340)


def _regions(summaries: pl.DataFrame, confidence: float) -> pl.DataFrame:
    """Return the outline of each summary's confidence region and prediction region.

    Each is an ellipse around the two logits. The first has the covariance of the estimates. The
    second adds that between studies, and has the variances of `pool`'s prediction intervals.
    """
    level = percent_text(confidence)
    summaries = _with_deviations_of_a_new_study(summaries)
    outlines = [_PATHS.to_frame()]
    for path, summary in enumerate(summaries.drop_nulls("logit_covariance").iter_rows(named=True)):
        of_estimates = _matrix(
            summary["logit_sensitivity_se"],
            summary["logit_specificity_se"],
            summary["logit_covariance"],
        )
        hotelling = _hotelling_radius(summary["degrees_of_freedom"], confidence)
        radius = hotelling
        if summary["quantile"] == "normal":
            radius = np.sqrt(chdtri(2, 1 - confidence))
        if radius is not None:
            logits = _ellipse(summary, of_estimates, radius)
            outlines.append(_path(summary, f"{level} confidence region", path, logits))
        if hotelling is not None:
            taus = (summary["tau_sensitivity"], summary["tau_specificity"])
            between_studies = (summary["correlation"] or 0) * taus[0] * taus[1]
            of_new_study = _matrix(
                summary["sensitivity_deviation"],
                summary["specificity_deviation"],
                summary["logit_covariance"] + between_studies,
            )
            logits = _ellipse(summary, of_new_study, hotelling)
            outlines.append(_path(summary, f"{level} prediction region", path, logits))
    return pl.concat(outlines)


def _with_deviations_of_a_new_study(summaries: pl.DataFrame) -> pl.DataFrame:
    """Add the standard deviation of each logit that its prediction interval rests on."""
    deviations = {}
    for rate, evidence in zip(RATES, pooled()._state.rate_evidence, strict=True):
        predicted = evidence.in_new_setting
        assert isinstance(predicted, Pooled)
        deviations[f"{rate}_deviation"] = to_expr(predicted.error, "deviation")
    return summaries.with_columns(**deviations)


def _matrix(first_deviation: float, second_deviation: float, covariance: float) -> Floats:
    """Return the covariance matrix of two variables."""
    return np.array([[first_deviation**2, covariance], [covariance, second_deviation**2]])


def _hotelling_radius(degrees_of_freedom: int | None, confidence: float) -> float | None:
    """Return √(2F), with F on 2 and k-2 degrees of freedom for k studies; None if k is under 3."""
    if degrees_of_freedom is None or degrees_of_freedom < 2:
        return None
    return float(np.sqrt(2 * fdtri(2, degrees_of_freedom - 1, confidence)))


def _ellipse(summary: Mapping[str, Any], covariance: Floats, radius: float) -> Floats:
    """Return pairs of logits at this Mahalanobis distance from a summary's."""
    angles = np.linspace(0, 2 * np.pi, _POINTS)
    circle = radius * np.array([np.cos(angles), np.sin(angles)])
    variances, axes = np.linalg.eigh(covariance)
    centre = logit([[summary[rate]] for rate in RATES])
    return np.asarray(centre + (axes * np.sqrt(variances.clip(0))) @ circle)


def _curves(summaries: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Return each summary's ROC curve, over the range of its section's specificities.

    On the logit scale, Rutter and Gatsonis's curve is the straight line through the summary point
    along which the two logits move against each other in the ratio of their τs.
    """
    has_curve = pl.all_horizontal(pl.col(f"tau_{rate}") >= NEGLIGIBLE_TAU for rate in RATES)
    # A specificity of 0 or 1 has no logit, so it is moved inwards by half a person.
    half_a_person = 0.5 / pl.col("controls")
    inside_bounds = pl.col("specificity").clip(half_a_person, 1 - half_a_person)
    curves = [_PATHS.to_frame()]
    for path, summary in enumerate(summaries.filter(has_curve).iter_rows(named=True)):
        observed = rows.filter(section=summary["section"]).select(inside_bounds).to_series()
        specificity = np.linspace(logit(observed.min()), logit(observed.max()), _POINTS)
        slope = -summary["tau_sensitivity"] / summary["tau_specificity"]
        from_summary = specificity - logit(summary["specificity"])
        sensitivity = logit(summary["sensitivity"]) + slope * from_summary
        curves.append(_path(summary, _CURVE, path, np.array([sensitivity, specificity])))
    return pl.concat(curves)


def _path(summary: Mapping[str, Any], region: str, path: int, logits: Floats) -> pl.DataFrame:
    """Return the points of one line in ROC space, from their logits of the two rates."""
    points = {
        "group": summary["group"],
        "region": region,
        "path": path,
        "order": np.arange(_POINTS),
        "sensitivity": expit(logits[0]),
        "fpr": expit(-logits[1]),
    }
    return pl.DataFrame(points, _PATHS)


def _pairs(rows: pl.DataFrame, *, within_review: bool) -> pl.DataFrame:
    """Return the rows of the studies that have several, with a number for each study in `pair`.

    Without a covariate, the tests are the groups of `by=`, so a study's rows span the groups.
    """
    study = ["review", "study_name"] if within_review else ["study_name"]
    paired = rows.filter(pl.col("study_name").is_not_null(), pl.len().over(study) > 1)
    return paired.select("fpr", "sensitivity", pair=pl.col("row").min().over(study))


def _layers(
    rows: pl.DataFrame,
    paths: pl.DataFrame,
    summaries: pl.DataFrame,
    pairs: pl.DataFrame,
    groups: list[str],
) -> list[Any]:
    """Draw the studies, the regions and curves, the summary points, and the lines between pairs."""
    x = alt.X("fpr:Q", **style.share(style.FPR))
    y = alt.Y("sensitivity:Q", **style.share(style.SENSITIVITY))
    place = {"x": x, "y": y, "color": style.colours_if_several("group", groups)}
    tips = [style.tip(rate, rate) for rate in RATES]
    people = pl.col("cases") + pl.col("controls")
    largest = rows.select(people.max().round_sig_figs(1)).item() or 0
    size = alt.Size(
        "people:Q",
        scale=alt.Scale(range=[12, 420], zero=True),
        legend=alt.Legend(title="People", values=[math.ceil(largest / 5), largest], format=",d"),
    )
    kinds_of_line = paths["region"].unique(maintain_order=True).to_list()
    summary_name = pl.concat_str("group", "at", separator=", ", ignore_nulls=True)
    layers = [
        alt.Chart(rows.select("group", "fpr", *RATES, test="label", people=people))
        .mark_point(strokeWidth=1, opacity=0.55)
        .encode(size=size, tooltip=["test:N", *tips], **place),
        alt.Chart(paths)
        .mark_line(strokeWidth=1.6)
        .encode(
            order="order:Q",
            detail="path:N",
            strokeDash=style.dashes("region", kinds_of_line),
            **place,
        ),
        alt.Chart(summaries.select("group", "fpr", *RATES, summary=summary_name))
        .mark_point(shape="diamond", filled=True, size=150, opacity=1, stroke="white")
        .encode(tooltip=["summary:N", *tips], **place),
    ]
    if pairs.height:
        joins = alt.Chart(pairs).mark_line(color=style.GREY, strokeWidth=0.8, opacity=0.7)
        layers.append(joins.encode(x=x, y=y, detail="pair:N"))
    return layers
