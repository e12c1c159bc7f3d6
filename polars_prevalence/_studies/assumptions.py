"""Warn where the studies contradict the chosen model, or are too few for it."""

from __future__ import annotations

import polars as pl

from polars_prevalence._errors import Note, warn
from polars_prevalence._numerics.heterogeneity import heterogeneity_p_value
from polars_prevalence._studies.design import HITS_AND_PEOPLE, Design
from polars_prevalence._studies.estimates import FittedDesign
from polars_prevalence._studies.options import PoolOptions
from polars_prevalence._studies.study_table import StudyTable

# The studies contradict the model if the test of heterogeneity gives a p-value below this.
_SIGNIFICANCE = 0.05


def contradicted_reviews(fitted: list[FittedDesign]) -> list[int]:
    """Return the reviews whose rows differ by more than their model allows."""
    contradicted: list[int] = []
    for part in fitted:
        if not _assumes_rows_are_alike(part.design):
            continue
        data = part.design.reviews(covariate_on=HITS_AND_PEOPLE)
        is_contradicted = heterogeneity_p_value(data, part.fit) < _SIGNIFICANCE
        reviews = part.design.summaries["review"].unique(maintain_order=True)
        contradicted += reviews.filter(pl.Series(is_contradicted)).to_list()
    return contradicted


def _assumes_rows_are_alike(design: Design) -> bool:
    """Say whether the model is the fixed one, or compares rows that share their random effects."""
    if not design.options.has_random_effects:
        return True
    compares_levels = design.coefficients > 1 and design.options.variances == "shared"
    return compares_levels and design.rows["study"].is_duplicated().any()


def warn_of_heterogeneity(reviews: list[int], table: StudyTable, options: PoolOptions) -> None:
    """Warn of the `contradicted_reviews`, and name the model that allows for their differences."""
    if not reviews:
        return
    if options.has_random_effects:
        finding = (
            f"the rows of a study differ{table.in_groups(reviews)} by more than chance and one "
            f"common effect of {table.covariate_name!r} can explain (p < {_SIGNIFICANCE}), so the "
            "limits of the relative rates may be too narrow, and the p-values too small"
        )
        advice = (
            "For a cautious comparison, leave out `study=`, which assumes the same effect in every "
            "study"
        )
    else:
        finding = (
            f"the studies{table.in_groups(reviews)} differ by more than chance can explain "
            f"(p < {_SIGNIFICANCE}), so the limits hold for these studies only, and are too narrow "
            "for any other setting"
        )
        advice = (
            '`model="fixed"` assumes that studies do not differ: leave it out to allow for their '
            "differences"
        )
    warn(Note(finding, advice=advice))


def warn_of_too_few_studies(
    summaries: pl.DataFrame, table: StudyTable, options: PoolOptions
) -> None:
    """Warn where a τ rests on one degree of freedom, as it does with two studies."""
    has_tau = pl.any_horizontal(pl.col("tau_sensitivity", "tau_specificity").is_not_null())
    reviews = summaries.filter(has_tau, degrees_of_freedom=1)["review"]
    if reviews.is_empty():
        return
    # Student's t makes such limits very wide. The normal quantile ignores the doubt about τ.
    outcome = "say little" if options.quantile_used == "t" else "may be far too narrow"
    finding = (
        f"there are too few studies{table.in_groups(reviews)} to tell how much studies differ, so "
        f"the limits {outcome}"
    )
    advice = (
        '`model="fixed"` assumes that the studies do not differ, and gives usable limits if that '
        "is so"
    )
    warn(Note(finding, advice=advice))
