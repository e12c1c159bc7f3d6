"""What a covariate adds to `pool`'s result: relative rates and likelihood-ratio tests.

With ℓ the log likelihood, the statistic of the covariate is

    χ² = 2·(ℓ of the full model - ℓ of the model without the covariate).                    (1)

A summary's rate is p = expit(xᵀβ), and the reference's is p₀ = expit(x₀ᵀβ). By the delta method,

    Var ln(p/p₀) = gᵀ·Cov(β)·g,    g = (1-p)·x - (1-p₀)·x₀.                                 (2)

A rate of 1 or 0 has no standard error, but it has limits (l, u). The method of variance estimates
recovery (MOVER) then puts the limits of ln(p/p₀) at these distances below and above the estimate:

    √(ln²(p/l) + ln²(u₀/p₀))    and    √(ln²(u/p) + ln²(p₀/l₀)).                            (3)

The normal quantile stops there, as published reviews do. Student's t allows for two more things.

**The τs are estimated.** If the logits of k separate studies were known exactly, Λ = exp(-χ²/k)
would be Wilks's statistic. With q coefficients dropped from each rate and ν degrees of freedom,

    Λ ~ Beta(ν/2, q/2) for one rate,    √Λ ~ Beta(ν - 1, q) for both.                       (4)

**The effect varies between head-to-head studies**, though the model takes it to be constant. Let C
be the model's Cov(β), and take σ², I and M from `heterogeneity.py`. The sandwich formula gives

    Cov(β) = C + C·σ²M·C,    of which C·(I + σ²M)·C comes from within studies.              (5)

If a share h of a variance comes from within studies, Satterthwaite's rule gives it at most

    ν = (the degrees of freedom of σ²) / h².                                                (6)

Such a review's χ² is divided by the design effect δ, the ratio of (5) to C, as Rao and Scott
correct a test for a survey's design. With d coefficients dropped in all,

    χ² / (δ·d) ~ F(d, ν).                                                                   (7)
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import betainc, chdtrc, expit, fdtrc, ndtri, stdtrit

from polars_prevalence._numerics import bivariate_fit
from polars_prevalence._numerics.arrays import Floats, Integers
from polars_prevalence._numerics.heterogeneity import heterogeneity
from polars_prevalence._studies.design import HITS_AND_PEOPLE, Design, is_separated
from polars_prevalence._studies.estimates import FittedDesign

# The suffix of each test's columns, and the rates that it tests.
_TESTS = {"": tuple(HITS_AND_PEOPLE)} | {f"_{rate}": (rate,) for rate in HITS_AND_PEOPLE}
P_VALUES = tuple(f"p_value{suffix}" for suffix in _TESTS)
_CHI_SQUARES = tuple(f"chi_square{suffix}" for suffix in _TESTS)
COMPARISONS = (
    *(f"relative_{rate}{end}" for rate in HITS_AND_PEOPLE for end in ("", "_lower", "_upper")),
    *P_VALUES,
    *_CHI_SQUARES,
    "head_to_head",
)
_NEGLIGIBLE_SHARE = 1e-9  # a smaller h is rounding error


class _Uncertainty(NamedTuple):
    """The terms of (5) for one rate's coefficients. The first axis of each array is the review."""

    of_model: Floats  # C
    total: Floats
    within_studies: Floats
    within_freedom: Floats  # of σ², or infinite if it sets no limit


def with_comparisons(
    summaries: pl.DataFrame, design: Design, fitted: list[FittedDesign]
) -> pl.DataFrame:
    """Add the columns in `COMPARISONS` to summaries that have their rates and limits."""
    numbers = [*(f"{rate}_margin" for rate in HITS_AND_PEOPLE), *P_VALUES, *_CHI_SQUARES]
    schema = pl.Schema(
        {"summary": summaries.schema["summary"]} | dict.fromkeys(numbers, pl.Float64)
    )
    parts = [schema.to_frame()]
    for part in fitted:
        if part.design.coefficients == 1:
            continue
        uncertainties = _uncertainties(part)
        columns = {name: of[part.review_places] for name, of in _tests(part, uncertainties).items()}
        for rate, uncertainty in uncertainties.items():
            columns[f"{rate}_margin"] = _log_ratio_margin(part, rate, uncertainty)
        figures = part.design.summaries.select("summary", **columns)
        parts.append(figures.select(schema.names()).fill_nan(None))
    summaries = summaries.join(pl.concat(parts), on="summary", how="left", maintain_order="left")
    summaries = _with_head_to_head(summaries, design)
    return summaries.with_columns(expr for rate in HITS_AND_PEOPLE for expr in _relative(rate))


def _with_head_to_head(summaries: pl.DataFrame, design: Design) -> pl.DataFrame:
    """Count the studies that have both a summary's level and the reference's.

    Along a trend, those are the studies with several values of the covariate.
    """
    study = ["review", "study"]
    has_reference = (pl.col("level") == 0).any().over(study)
    has_several = pl.col("covariate").n_unique().over(study) > 1
    direct = design.rows.filter(has_reference, has_several)
    counts = direct.group_by("review", "level").agg(head_to_head=pl.col("study").n_unique())
    summaries = summaries.join(counts, on=["review", "level"], how="left", maintain_order="left")
    count = pl.col("head_to_head").cast(pl.Int64).fill_null(0)
    return summaries.with_columns(pl.when(~pl.col("review").is_first_distinct()).then(count))


def _uncertainties(part: FittedDesign) -> dict[str, _Uncertainty]:
    """Compute (5) for each rate."""
    design = part.design
    size = design.coefficients
    found = {}
    rates = heterogeneity(design.reviews(covariate_on=HITS_AND_PEOPLE), part.fit)
    for place, (rate, within) in enumerate(zip(HITS_AND_PEOPLE, rates, strict=True)):
        own = slice(place * size, (place + 1) * size)
        of_model = part.fit.covariance[:, own, own]
        # One head-to-head study cannot show σ², so its rows may differ as much as two studies do.
        tau_squared = (part.fit.factors[:, 0, place] ** 2).sum(axis=1)
        variance = np.where(within.freedom > 0, within.variance, tau_squared)
        if design.options.quantile_used == "normal":
            variance = np.zeros_like(variance)
        added = variance[:, None, None] * (of_model @ within.leverage @ of_model)
        found[rate] = _Uncertainty(
            of_model=of_model,
            total=of_model + added,
            within_studies=of_model @ within.information @ of_model + added,
            within_freedom=np.where(within.freedom > 0, within.freedom, np.inf),
        )
    return found


def _limited_freedom(freedom: Floats | Integers, within_freedom: Floats, share: Floats) -> Floats:
    """Lower the degrees of freedom of the τs to those of (6)."""
    return np.asarray(np.fmin(freedom, within_freedom / share.clip(_NEGLIGIBLE_SHARE, 1) ** 2))


def _tests(part: FittedDesign, uncertainties: dict[str, _Uncertainty]) -> dict[str, Floats]:
    """Return each review's likelihood-ratio tests, by the names of their columns.

    Each compares the full model with one that lacks the covariate on both rates, or on one.
    """
    design = part.design
    # A rate that is 1 in every row of a review, or 0, has no coefficient to test.
    separated = design.summaries.select(
        is_separated(rate, ["review"]).alias(rate) for rate in HITS_AND_PEOPLE
    )[part.summaries_by_review.starts]
    columns = {}
    rates_tested = {}
    for suffix, dropped in _TESTS.items():
        kept = [rate for rate in HITS_AND_PEOPLE if rate not in dropped]
        reduced = bivariate_fit.fit(design.reviews(covariate_on=kept))
        chi_square = np.maximum(2 * (part.fit.log_likelihood - reduced.log_likelihood), 0)  # (1)
        rates_tested[suffix] = np.count_nonzero(~separated.select(dropped).to_numpy(), axis=1)
        is_valid = part.fit.converged & reduced.converged & (rates_tested[suffix] > 0)
        columns[f"chi_square{suffix}"] = np.where(is_valid, chi_square, np.nan)

    effects = {rate: _effect_of_design(design, found) for rate, found in uncertainties.items()}
    for suffix, dropped in _TESTS.items():
        chi_square = columns[f"chi_square{suffix}"]
        coefficients = rates_tested[suffix] * (design.coefficients - 1)
        if design.options.quantile_used == "normal":
            columns[f"p_value{suffix}"] = chdtrc(coefficients, chi_square)
            continue
        # Each rate's design effect counts as much as that rate adds to χ².
        deltas, shares = np.stack([effects[rate] for rate in dropped], axis=1)
        of_rates = np.fmax([columns[f"chi_square_{rate}"] for rate in dropped], 1e-12)
        corrected = chi_square * np.average(1 / deltas, axis=0, weights=of_rates)
        within_freedom = np.array([uncertainties[rate].within_freedom for rate in dropped])
        freedom = _fewest_degrees_of_freedom(part)
        limited = _limited_freedom(freedom, within_freedom, shares).min(axis=0)
        columns[f"p_value{suffix}"] = np.where(
            shares.max(axis=0) > _NEGLIGIBLE_SHARE,
            fdtrc(coefficients, limited, corrected / np.maximum(coefficients, 1)),  # (7)
            _wilks_p_value(part, chi_square, rates_tested[suffix], freedom),
        )
    return columns


def _fewest_degrees_of_freedom(part: FittedDesign) -> Integers:
    """Return each review's degrees of freedom: with separate variances, its smallest level's."""
    freedom = part.design.summaries["degrees_of_freedom"].to_numpy()
    return np.asarray(np.minimum.reduceat(freedom, part.summaries_by_review.starts))


def _effect_of_design(design: Design, uncertainty: _Uncertainty) -> Floats:
    """Return each review's δ and h for one rate, as means over the effects of the covariate."""
    effects = design.effects()
    of_model, total, within = (effects @ matrix @ effects.T for matrix in uncertainty[:3])

    def mean_ratio(above: Floats, below: Floats) -> Floats:
        inverse = np.linalg.pinv(np.nan_to_num(below), hermitian=True)
        return np.asarray(np.einsum("rij,rji->r", inverse, above) / len(effects))

    return np.array([1 + mean_ratio(total - of_model, of_model), mean_ratio(within, total)])


def _wilks_p_value(
    part: FittedDesign, chi_square: Floats, rates: Integers, freedom: Integers
) -> Floats:
    """Compute (4) for one or two `rates`. It is NaN with fewer degrees of freedom than rates."""
    dropped = part.design.coefficients - 1  # q
    # With separate variances, the doubt is that of the smallest level, which has one coefficient.
    is_separate = part.design.options.variances == "separate"
    studies = freedom + dropped + (0 if is_separate else 1)  # k
    wilks = np.exp(-chi_square / studies)
    of_one = betainc(freedom / 2, dropped / 2, wilks)
    of_both = betainc(freedom - 1, dropped, np.sqrt(wilks))
    return np.where(freedom >= rates, np.where(rates == 1, of_one, of_both), np.nan)


def _log_ratio_margin(part: FittedDesign, rate: str, uncertainty: _Uncertainty) -> Floats:
    """Return the half-width of the confidence interval of ln(p/p₀), for each summary."""
    design = part.design
    by_review = part.summaries_by_review
    reference = by_review.spread(by_review.starts)
    of_log_rate = expit(-part.logits(rate))[:, None] * design.matrix(design.summaries).T
    gradient = of_log_rate - of_log_rate[reference]  # g of (2)
    variance, within = (
        np.einsum("si,sij,sj->s", gradient, covariance[part.review_places], gradient)  # (2)
        for covariance in (uncertainty.total, uncertainty.within_studies)
    )

    upper_tail = (1 + design.options.confidence) / 2
    if design.options.quantile_used == "normal":
        quantile = np.full(len(reference), ndtri(upper_tail))
    else:
        own = design.summaries["degrees_of_freedom"].to_numpy()
        share = np.divide(within, variance, out=np.zeros_like(within), where=variance > 0)
        within_freedom = uncertainty.within_freedom[part.review_places]
        freedom = _limited_freedom(np.minimum(own, own[reference]), within_freedom, share)
        quantile = stdtrit(freedom, upper_tail)
    return np.asarray(quantile * np.sqrt(np.maximum(variance, 0)))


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
