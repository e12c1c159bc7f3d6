"""Fit the model of `bivariate.py` to many reviews, by maximum likelihood.

The equations up to (8) are in that file. With θ a review's parameters, and ℓ its log likelihood:

    the estimate is the θ that maximises ℓ of (3);                                          (9)
    Cov(β) is β's block of (-∂²ℓ/∂θ∂θᵀ)⁺, where ⁺ is the pseudo-inverse;                    (10)
    the log likelihood reported is ℓ + Σ ln C(n, y), as in lme4.                            (11)

In (10) the Hessian is that of all the parameters, so the standard errors allow for estimating L.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from polars_prevalence._numerics.arrays import Booleans, Floats
from polars_prevalence._numerics.binomial import log_choose
from polars_prevalence._numerics.bivariate import FACTOR_ENTRIES, Reviews
from polars_prevalence._numerics.newton import Curvature, curvature_at, maximise

# The likelihood can have several peaks, so every review is fitted from each of these values of L.
_STARTING_FACTORS = np.array(
    [
        [[1.0, 0.0], [0.0, 1.0]],
        [[0.4, 0.0], [-0.3, 0.3]],
        [[0.5, 0.0], [0.8, 0.5]],
    ]
)
# Further starts, with much and with little spread between studies, where there are several blocks.
_WIDE = np.eye(2)
_NARROW = 0.1 * np.eye(2)
_ROWS_AT_ONCE = 3000  # so that the arrays stay in the cache
# With more people than this in a class, forward differences are too coarse to climb by.
_HUGE_STUDY = 100_000
_FLAT = 1e-5  # a smaller curvature counts as none
_RISE_AT_A_PEAK = 1e-6  # a fit has converged if one more step would raise ℓ by less than this
_NEGLIGIBLE_SHARE = 1e-3  # of a coefficient's direction, in the flat directions


class Fit(NamedTuple):
    """The estimates. The first axis of each array is the review."""

    coefficients: Floats  # β of sensitivity, then β of specificity
    covariance: Floats  # of the coefficients
    factors: Floats  # L, with the shape (reviews, blocks, 2, 2)
    log_likelihood: Floats
    converged: Booleans


def fit(reviews: Reviews) -> Fit:
    """Fit each review. One that fails to converge does not affect the others."""
    batch_of_review = np.cumsum(reviews.rows_by_review.lengths) // _ROWS_AT_ONCE
    batches = np.split(np.arange(len(reviews)), np.flatnonzero(np.diff(batch_of_review)) + 1)
    with np.errstate(all="ignore"):
        fits = [_fit_batch(reviews.select(batch)) for batch in batches]
    return Fit._make(np.concatenate(parts) for parts in zip(*fits, strict=True))


def _fit_batch(reviews: Reviews) -> Fit:
    """Fit some reviews together, and check that each has converged."""
    parameters = _highest_peak(reviews)
    value, gradient = reviews.value_and_gradient(parameters)
    curvature = curvature_at(reviews, parameters, gradient, central=True)
    at_a_peak = curvature.promised_rise(gradient) < _RISE_AT_A_PEAK
    binomial_coefficients = log_choose(reviews.people, reviews.hits).sum(axis=0)
    factors = reviews.factors(parameters).reshape(2, 2, len(reviews), reviews.blocks)
    return Fit(
        coefficients=parameters[:, : reviews.coefficient_count],
        covariance=_covariance(curvature, reviews.coefficient_count),
        factors=factors.transpose(2, 3, 0, 1),
        log_likelihood=value + reviews.rows_by_review.total(binomial_coefficients),  # (11)
        converged=at_a_peak & _coefficients_are_determined(reviews, curvature),
    )


def _highest_peak(reviews: Reviews) -> Floats:
    """Solve (9): climb from every start at once, and return each review's best parameters."""
    starts = _starts(reviews)
    numbers = np.arange(len(reviews))
    copies = reviews.select(np.tile(numbers, len(starts)))
    has_huge_study = bool(reviews.people.max() > _HUGE_STUDY)
    peaks, values = maximise(copies, np.vstack(starts), central=has_huge_study)
    best_start = values.reshape(len(starts), len(reviews)).argmax(axis=0)
    return np.asarray(peaks[best_start * len(reviews) + numbers])


def _starts(reviews: Reviews) -> list[Floats]:
    """Return the parameters to start from: one guess at β, with each of the starting factors."""
    coefficients = _rough_coefficients(reviews)
    entries = FACTOR_ENTRIES[reviews.model]
    if not entries:
        return [coefficients]
    # Each choice lists the factors for the blocks to take in turn.
    choices = [[factor] for factor in _STARTING_FACTORS]
    if reviews.blocks > 1:
        # Where blocks share a coefficient, each block can draw it to a peak of its own.
        choices += [[_WIDE, _NARROW], [_NARROW, _WIDE]]
    starts = []
    for choice in choices:
        factors = itertools.islice(itertools.cycle(choice), reviews.blocks)
        values = [factor[entry] for factor in factors for entry in entries]
        starts.append(np.hstack([coefficients, np.tile(values, (len(reviews), 1))]))
    return starts


def _rough_coefficients(reviews: Reviews) -> Floats:
    """Regress the observed logits on each column of the design matrices alone: Σx·logit / Σx²."""
    logits = np.log((reviews.hits + 0.5) / (reviews.people - reviews.hits + 0.5))
    total = reviews.rows_by_review.total
    slopes = [
        total(design * logits[rate]) / total(design**2)
        for rate, design in enumerate(reviews.designs)
    ]
    return np.vstack(slopes).T


def _covariance(curvature: Curvature, coefficient_count: int) -> Floats:
    """Compute (10), the covariance of the coefficients.

    On a boundary the likelihood is flat in some directions, which the pseudo-inverse leaves out.
    """
    inverse_sizes = np.where(curvature.sizes > _FLAT, 1 / curvature.sizes, 0)
    axes = curvature.axes[:, :coefficient_count]
    return np.asarray(np.einsum("rij,rj,rkj->rik", axes, inverse_sizes, axes))


def _coefficients_are_determined(reviews: Reviews, curvature: Curvature) -> Booleans:
    """Say for each review that no coefficient with data moves along a flat direction.

    The pseudo-inverse would give such a coefficient a variance that is far too small.
    """
    axes = curvature.axes[:, : reviews.coefficient_count]
    flat_share = (axes**2 * (curvature.sizes <= _FLAT)[:, None]).sum(axis=2)
    people_behind = [
        reviews.rows_by_review.total(abs(design) * reviews.people[rate])
        for rate, design in enumerate(reviews.designs)
    ]
    has_data = np.vstack(people_behind).T > 0
    return np.asarray(~(has_data & (flat_share >= _NEGLIGIBLE_SHARE)).any(axis=1))
