"""What a covariate adds to `pool`'s result: relative rates and likelihood-ratio tests.

With ℓ the log likelihood, the test of the covariate is

    χ² = 2·(ℓ of the full model - ℓ of the model without the covariate).                    (1)

A summary's rate is p = expit(xᵀβ), and the reference's is p₀ = expit(x₀ᵀβ). By the delta method,

    Var ln(p/p₀) = gᵀ·Cov(β)·g,    g = (1-p)·x - (1-p₀)·x₀.                                 (2)

A rate of 1 or 0 has no standard error, but it has limits (l, u). The method of variance estimates
recovery (MOVER) then puts the limits of ln(p/p₀) at these distances below and above the estimate:

    √(ln²(p/l) + ln²(u₀/p₀))    and    √(ln²(u/p) + ln²(p₀/l₀)).                            (3)
"""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy.special import chdtrc, expit, ndtri, stdtrit

from polars_prevalence._numerics import bivariate_fit
from polars_prevalence._numerics.arrays import Floats
from polars_prevalence._studies.design import HITS_AND_PEOPLE, is_separated
from polars_prevalence._studies.estimates import FittedDesign

P_VALUES = ("p_value", "p_value_sensitivity", "p_value_specificity")
COMPARISONS = (
    *(f"relative_{rate}{end}" for rate in HITS_AND_PEOPLE for end in ("", "_lower", "_upper")),
    *P_VALUES,
)


def with_comparisons(summaries: pl.DataFrame, fitted: list[FittedDesign]) -> pl.DataFrame:
    """Add the columns in `COMPARISONS` to summaries that have their rates and limits."""
    compared = [part for part in fitted if part.design.coefficients > 1]
    margins = [f"{rate}_margin" for rate in HITS_AND_PEOPLE]
    schema = pl.Schema(
        {"summary": summaries.schema["summary"]} | dict.fromkeys([*margins, *P_VALUES], pl.Float64)
    )
    parts = [schema.to_frame()]
    for part in compared:
        columns = [part.design.summaries["summary"]]
        columns += [pl.Series(_log_ratio_margin(part, rate)) for rate in HITS_AND_PEOPLE]
        columns += [pl.Series(p_value[part.review_places]) for p_value in _p_values(part)]
        parts.append(pl.DataFrame(dict(zip(schema, columns, strict=True))).fill_nan(None))
    summaries = summaries.join(pl.concat(parts), on="summary", how="left", maintain_order="left")
    return summaries.with_columns(expr for rate in HITS_AND_PEOPLE for expr in _relative(rate))


def _p_values(part: FittedDesign) -> list[Floats]:
    """Return each review's likelihood-ratio tests, in the order of `P_VALUES`.

    Each compares the full model with one that lacks the covariate on both rates, or on one. The χ²
    of (1) has a degree of freedom for each coefficient dropped.
    """
    design = part.design
    # A rate that is 1 in every row of a review, or 0, has no coefficient to test.
    separated = design.summaries.select(
        is_separated(rate, ["review"]).alias(rate) for rate in HITS_AND_PEOPLE
    )[part.summaries_by_review.starts]
    p_values = []
    for dropped in (["sensitivity", "specificity"], ["sensitivity"], ["specificity"]):
        kept = [rate for rate in HITS_AND_PEOPLE if rate not in dropped]
        reduced = bivariate_fit.fit(design.reviews(covariate_on=kept))
        chi_square = np.maximum(2 * (part.fit.log_likelihood - reduced.log_likelihood), 0)  # (1)
        rates_tested = np.count_nonzero(~separated.select(dropped).to_numpy(), axis=1)
        freedom = rates_tested * (design.coefficients - 1)
        is_valid = part.fit.converged & reduced.converged & (freedom > 0)
        p_values.append(np.where(is_valid, chdtrc(freedom, chi_square), np.nan))
    return p_values


def _log_ratio_margin(part: FittedDesign, rate: str) -> Floats:
    """Return the half-width of the confidence interval of ln(p/p₀), for each summary."""
    by_review = part.summaries_by_review
    reference = by_review.spread(by_review.starts)
    of_log_rate = expit(-part.logits(rate))[:, None] * part.weights(rate)
    gradient = of_log_rate - of_log_rate[reference]  # g of (2)
    standard_error = np.sqrt(np.maximum(part.covariance(gradient, gradient), 0))  # (2)

    options = part.design.options
    upper_tail = (1 + options.confidence) / 2
    if options.quantile_used == "normal":
        quantile = np.full(len(reference), ndtri(upper_tail))
    else:
        freedom = part.design.summaries["comparison_freedom"].to_numpy()
        quantile = stdtrit(np.minimum(freedom, freedom[reference]), upper_tail)
    return np.asarray(quantile * standard_error)


def _relative(rate: str) -> list[pl.Expr]:
    """Return a rate over the reference's rate, with its limits. The reference itself has none."""

    def of_reference(expr: pl.Expr) -> pl.Expr:
        return expr.first().over("review")

    estimate = pl.col(rate)
    ratio = (estimate / of_reference(estimate)).fill_nan(None)

    drop = (estimate / pl.col(f"{rate}_lower")).log()
    rise = (pl.col(f"{rate}_upper") / estimate).log()
    recovered_drop = (drop**2 + of_reference(rise) ** 2).sqrt()  # (3)
    recovered_rise = (rise**2 + of_reference(drop) ** 2).sqrt()  # (3)

    has_error = pl.col(f"logit_{rate}_se").is_not_null()
    by_delta_method = has_error & of_reference(has_error)
    margin = pl.col(f"{rate}_margin")
    lower = ratio / pl.when(by_delta_method).then(margin).otherwise(recovered_drop).exp()
    upper = ratio * pl.when(by_delta_method).then(margin).otherwise(recovered_rise).exp()

    # One study's own limits allow nothing for the differences between studies.
    allows_for_tau = pl.col("degrees_of_freedom").fill_null(1) >= 1
    has_limits = (
        allows_for_tau & of_reference(allows_for_tau) & ~pl.col("review").is_first_distinct()
    )
    return [
        ratio.alias(f"relative_{rate}"),
        pl.when(has_limits).then(lower.fill_nan(None)).alias(f"relative_{rate}_lower"),
        pl.when(has_limits).then(upper.fill_nan(None)).alias(f"relative_{rate}_upper"),
    ]
