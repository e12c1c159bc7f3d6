"""Test whether a covariate has the same effect within every study.

The model of `bivariate.py` gives all the rows of a study one pair of random effects. It therefore
assumes that two tests differ by the same amount, on the logit scale, in every study. This is the
score test of that assumption. It is the counterpart of Cochran's Q in an ordinary meta-analysis.
"""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc

from polars_prevalence._numerics.arrays import Floats, Integers
from polars_prevalence._numerics.bivariate import Reviews
from polars_prevalence._numerics.bivariate_fit import Fit

# An eigenvalue of the information matrix below this is rounding error, and counts as 0.
_NO_INFORMATION = 1e-6


def constant_effect_p_value(reviews: Reviews, fit: Fit) -> Floats:
    """Return each review's p-value for a constant effect, or NaN if there is nothing to test.

    The χ² statistics of the two rates are added, and so are their degrees of freedom.
    """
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
    """Return one rate's χ² and its degrees of freedom, for each review.

    A row's observed logit is about r/w from its fitted logit, with the variance 1/w. These errors
    are regressed on the covariate and on an intercept for each study, by weighted least squares.
    The χ² is the weighted sum of squares that is left.
    """
    by_study = reviews.rows_by_study
    by_review = reviews.rows_by_review
    has_data = weights > 0  # a separated rate has none
    weights = np.where(has_data, weights, 0)

    def less_study_mean(values: Floats) -> Floats:
        means = np.nan_to_num(by_study.total(weights * values) / by_study.total(weights))
        return values - by_study.spread(means)

    errors = less_study_mean(np.where(has_data, residuals / weights, 0))
    covariates = less_study_mean(design)
    score = by_review.total(weights * covariates * errors).T
    information = by_review.total(weights * covariates[:, None] * covariates).transpose(2, 0, 1)

    # The covariate explains scoreᵀ·information⁺·score, where ⁺ is the pseudo-inverse.
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    is_estimable = eigenvalues > _NO_INFORMATION
    projected = np.einsum("rij,ri->rj", eigenvectors, score)
    explained = np.where(is_estimable, projected**2 / eigenvalues, 0).sum(axis=1)

    contrasts = np.maximum(by_study.total(has_data.astype(np.int64)) - 1, 0)
    freedom = reviews.studies_by_review.total(contrasts) - is_estimable.sum(axis=1)
    return by_review.total(weights * errors**2) - explained, freedom
