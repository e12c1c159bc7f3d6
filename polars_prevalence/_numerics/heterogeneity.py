"""Test whether rows differ by more than a fitted model of `bivariate.py` allows.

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
"""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc

from polars_prevalence._numerics.arrays import Floats, Integers
from polars_prevalence._numerics.bivariate import Reviews
from polars_prevalence._numerics.bivariate_fit import Fit
from polars_prevalence._numerics.runs import Runs

# An eigenvalue of I below this is rounding error, and counts as 0.
_NO_INFORMATION = 1e-6


def heterogeneity_p_value(reviews: Reviews, fit: Fit) -> Floats:
    """Return each review's p-value, or NaN if there is nothing to test."""
    chi_square = np.zeros(len(reviews))
    freedom = np.zeros(len(reviews))
    with np.errstate(all="ignore"):
        residuals, weights = reviews.residuals_and_weights(fit.coefficients, fit.factors)
        for rate, design in enumerate(reviews.designs):
            statistic, degrees = _chi_square(reviews, design, residuals[rate], weights[rate])
            chi_square += statistic
            freedom += degrees
    is_testable = fit.converged & (freedom > 0)
    return np.where(is_testable, chdtrc(freedom, np.maximum(chi_square, 0)), np.nan)


def _chi_square(
    reviews: Reviews, design: Floats, residuals: Floats, weights: Floats
) -> tuple[Floats, Integers]:
    """Return one rate's Q and its degrees of freedom, for each review."""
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

    eigenvalues, eigenvectors = np.linalg.eigh(information)
    is_estimable = eigenvalues > _NO_INFORMATION
    projected = np.einsum("rij,ri->rj", eigenvectors, score)
    explained = np.where(is_estimable, projected**2 / eigenvalues, 0).sum(axis=1)  # Uᵀ·I⁺·U
    statistic = by_review.total(weights * errors**2) - explained  # (2)

    contrasts = np.maximum(by_set.total(has_data.astype(np.int64)) - 1, 0)
    freedom = sets_by_review.total(contrasts) - is_estimable.sum(axis=1)  # (3)
    return statistic, freedom
