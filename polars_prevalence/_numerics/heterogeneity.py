"""Measure how far rows differ beyond what a fitted model of `bivariate.py` allows.

The model assumes that, within some *set* of rows, only the covariate changes the true logits. The
set is a study if its rows share their random effects, and the whole review if there are no random
effects. The score test of that assumption is the counterpart of Cochran's Q in an ordinary
meta-analysis. It needs no second fit.

For one rate, take each row's residual r = y - n·p and weight w = n·p·(1-p) from the fit. The row's
observed logit is about e = r/w from its fitted logit, with the variance 1/w. Write ẽ and x̃ for e
and the row of the design matrix, each less its weighted mean over the set. Then

    U = Σ w·x̃·ẽ,    I = Σ w·x̃·x̃ᵀ,                                                           (1)
    Q = Σ w·ẽ² - Uᵀ·I⁺·U,                                                                   (2)

where I⁺ is the pseudo-inverse. Q is the weighted sum of squares that is left once the errors are
regressed on the covariate and on an intercept for each set. Under the assumption it is χ², with

    degrees of freedom = Σ (the rows of a set - 1) - rank(I).                               (3)

The two rates come from different people, so their Q are added, and so are their degrees of freedom.

Now let each row's logit have a random error of its own, with the variance σ². That adds σ²·M to the
variance of U, and DerSimonian and Laird's (1986) method of moments estimates it:

    M = Σ w²·x̃·x̃ᵀ,                                                                          (4)
    E[Q] = degrees of freedom + σ²·(Σ w - Σ (a set's Σ w² / its Σ w) - trace(I⁺·M)).        (5)
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from polars_prevalence._numerics.arrays import Floats, Integers
from polars_prevalence._numerics.bivariate import Reviews
from polars_prevalence._numerics.bivariate_fit import Fit
from polars_prevalence._numerics.runs import Runs

# An eigenvalue of I below this is rounding error, and counts as 0.
_NO_INFORMATION = 1e-6


class Heterogeneity(NamedTuple):
    """How one rate's rows differ within their sets. The first axis of each array is the review."""

    statistic: Floats  # Q
    freedom: Integers  # of Q
    variance: Floats  # σ², or NaN without a degree of freedom
    information: Floats  # I
    leverage: Floats  # M


def heterogeneity(reviews: Reviews, fit: Fit) -> list[Heterogeneity]:
    """Return the heterogeneity of sensitivity and that of specificity."""
    with np.errstate(all="ignore"):
        residuals, weights = reviews.residuals_and_weights(fit.coefficients, fit.factors)
        return [
            _of_rate(reviews, design, residuals[rate], weights[rate])
            for rate, design in enumerate(reviews.designs)
        ]


def heterogeneity_p_value(reviews: Reviews, fit: Fit) -> Floats:
    """Return each review's p-value, or NaN if there is nothing to test."""
    sensitivity, specificity = heterogeneity(reviews, fit)
    chi_square = np.maximum(sensitivity.statistic + specificity.statistic, 0)
    freedom = sensitivity.freedom + specificity.freedom
    return np.where(fit.converged & (freedom > 0), chdtrc(freedom, chi_square), np.nan)


def _of_rate(reviews: Reviews, design: Floats, residuals: Floats, weights: Floats) -> Heterogeneity:
    """Compute (1) to (5) for one rate."""
    by_review = reviews.rows_by_review
    if reviews.model == "fixed":
        by_set = by_review
        sets_by_review = Runs(np.ones(len(reviews), np.int64))
    else:
        by_set = reviews.rows_by_study
        sets_by_review = reviews.studies_by_review
    has_data = weights > 0  # a separated rate has none
    weights = np.where(has_data, weights, 0)

    def less_mean_of_set(values: Floats) -> Floats:
        means = np.nan_to_num(by_set.total(weights * values) / by_set.total(weights))
        return values - by_set.spread(means)

    errors = less_mean_of_set(np.where(has_data, residuals / weights, 0))  # ẽ
    covariates = less_mean_of_set(design)  # x̃
    score = by_review.total(weights * covariates * errors).T  # U of (1)
    products = weights * covariates[:, None] * covariates
    information = by_review.total(products).transpose(2, 0, 1)  # I of (1)
    leverage = by_review.total(weights * products).transpose(2, 0, 1)  # (4)

    eigenvalues, eigenvectors = np.linalg.eigh(information)
    is_estimable = eigenvalues > _NO_INFORMATION
    inverse_values = np.where(is_estimable, 1 / eigenvalues, 0)
    inverse = np.einsum("rij,rj,rkj->rik", eigenvectors, inverse_values, eigenvectors)  # I⁺
    explained = np.einsum("ri,rij,rj->r", score, inverse, score)
    statistic = by_review.total(weights * errors**2) - explained  # (2)

    contrasts = np.maximum(by_set.total(has_data.astype(np.int64)) - 1, 0)
    freedom = sets_by_review.total(contrasts) - is_estimable.sum(axis=1)  # (3)

    of_intercepts = np.nan_to_num(by_set.total(weights**2) / by_set.total(weights))
    of_covariate = np.einsum("rij,rji->r", inverse, leverage)
    slope = by_review.total(weights) - sets_by_review.total(of_intercepts) - of_covariate
    variance = np.where(freedom > 0, np.maximum((statistic - freedom) / slope, 0), np.nan)  # (5)
    return Heterogeneity(statistic, freedom, variance, information, leverage)
