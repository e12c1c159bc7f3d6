"""Warn where the studies contradict the fixed model, or are too few for the others."""

from __future__ import annotations

import polars as pl

from polars_prevalence._errors import Note, warn
from polars_prevalence._numerics.heterogeneity import heterogeneity_p_value
from polars_prevalence._studies.design import HITS_AND_PEOPLE
from polars_prevalence._studies.estimates import FittedDesign
from polars_prevalence._studies.options import PoolOptions
from polars_prevalence._studies.study_table import StudyTable

# The studies contradict the model if the test of heterogeneity gives a p-value below this.
_SIGNIFICANCE = 0.05


def contradicted_reviews(fitted: list[FittedDesign]) -> list[int]:
    """Return the reviews whose studies differ, though the fixed model was chosen for them."""
    contradicted: list[int] = []
    for part in fitted:
        if part.design.options.has_random_effects:
            continue
        data = part.design.reviews(covariate_on=HITS_AND_PEOPLE)
        is_contradicted = heterogeneity_p_value(data, part.fit) < _SIGNIFICANCE
        reviews = part.design.summaries["review"].unique(maintain_order=True)
        contradicted += reviews.filter(pl.Series(is_contradicted)).to_list()
    return contradicted


def warn_of_heterogeneity(reviews: list[int], table: StudyTable) -> None:
    """Warn of the `contradicted_reviews`, and name the model that allows for their differences."""
    if not reviews:
        return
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
