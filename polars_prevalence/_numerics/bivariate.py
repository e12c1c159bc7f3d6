"""The bivariate binomial model: its log likelihood and gradient, for many reviews at once.

A row of a review is one 2×2 table. For each of its two rates, sensitivity and specificity,

    y ~ Binomial(n, p),    logit p = η = xᵀβ + u.                                           (1)

Here y is the true positives or the true negatives, n is the cases or the controls, and x is the
row of that rate's design matrix. The rows of one study share the pair of random effects

    u = L·v,    v ~ Normal(0, I),                                                           (2)

so L is the Cholesky factor of their covariance. The studies of a review come in one or more
*blocks*, and each block has its own L.

The likelihood is an integral over v. As in R's lme4, Laplace's approximation replaces it with

    ℓ = Σ [y·ln p + (n-y)·ln(1-p)] - ½·vᵀv - ½·ln det H,    H = I + LᵀWL,                   (3)

for each study, at the v that maximises the first two terms: the *mode*. W is diagonal, and holds
the study's total of w = n·p·(1-p) for each rate. With the residuals r = y - n·p summed over the
study's rows, the mode solves Lᵀ·Σr = v, and Newton's step towards it is

    Δv = H⁻¹·(Lᵀ·Σr - v).                                                                   (4)

In every array, the rows or the studies run along the last axis. A first axis of length 2 is the
rate. A 2×2 matrix for each study has the shape (2, 2, studies).
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from polars_prevalence._numerics.arrays import Floats, Integers
from polars_prevalence._numerics.runs import Runs

Model: TypeAlias = Literal["bivariate", "univariate", "fixed"]

# The entries of L that each model estimates, as (row, column). The others are 0. They have no
# bounds: their signs do not matter, and a fit on the boundary is then an ordinary stationary point.
FACTOR_ENTRIES: dict[Model, tuple[tuple[int, int], ...]] = {
    "bivariate": ((0, 0), (1, 0), (1, 1)),
    "univariate": ((0, 0), (1, 1)),
    "fixed": (),
}

_MOST_MODE_STEPS = 100
_MODE_TOLERANCE = 1e-11


class _AtMode(NamedTuple):
    """The terms of (3) at each study's mode."""

    modes: Floats  # v
    logits: Floats  # η, for each row
    rates: Floats  # p, for each row
    residuals: Floats  # r = y - n·p, for each row
    weights: Floats  # w, for each row
    inverse: Floats  # H⁻¹
    determinant: Floats  # det H


@dataclass(kw_only=True)
class Reviews:
    """The data of several reviews, sorted by review, block and study, and the model to fit to them.

    A review's parameters are a row of numbers: β of sensitivity, β of specificity, and then the
    estimated entries of each block's L.
    """

    hits: Floats  # y
    people: Floats  # n
    designs: tuple[Floats, Floats]  # x, for each rate, with the shape (coefficients, rows)
    rows_by_study: Runs
    studies_by_block: Runs
    blocks: int  # in each review
    model: Model
    # Where the last search for the modes ended. The next one starts there.
    last_modes: Floats = field(default_factory=lambda: np.zeros((2, 0)))

    def __post_init__(self) -> None:
        self.studies_by_review = self._by_review(self.studies_by_block.lengths)
        self.rows_by_review = Runs(self.studies_by_review.total(self.rows_by_study.lengths))
        if not self.last_modes.size:
            self.last_modes = np.zeros((2, len(self.rows_by_study)))

    def __len__(self) -> int:
        return len(self.studies_by_review)

    def _by_review(self, block_lengths: Integers) -> Runs:
        return Runs(block_lengths.reshape(-1, self.blocks).sum(axis=1))

    def select(self, reviews: Integers) -> Reviews:
        """Return the reviews with these numbers. A number may repeat."""
        rows = self.rows_by_review.places(reviews)
        studies = self.studies_by_review.places(reviews)
        block_lengths = self.studies_by_block.lengths.reshape(-1, self.blocks)[reviews]
        return Reviews(
            hits=self.hits.take(rows, axis=1),
            people=self.people.take(rows, axis=1),
            designs=(self.designs[0].take(rows, axis=1), self.designs[1].take(rows, axis=1)),
            rows_by_study=Runs(self.rows_by_study.lengths[studies]),
            studies_by_block=Runs(block_lengths.ravel()),
            blocks=self.blocks,
            model=self.model,
            last_modes=self.last_modes.take(studies, axis=1),
        )

    @property
    def data_size(self) -> int:
        """The number of rows in all the reviews."""
        return int(self.hits.shape[1])

    @property
    def coefficient_count(self) -> int:
        """The length of both β together."""
        return len(self.designs[0]) + len(self.designs[1])

    def factors(self, parameters: Floats) -> Floats:
        """Return each block's L, with the shape (2, 2, reviews · blocks)."""
        entries = FACTOR_ENTRIES[self.model]
        all_blocks = len(self.studies_by_block)
        values = parameters[:, self.coefficient_count :].reshape(all_blocks, len(entries))
        factors = np.zeros((2, 2, all_blocks))
        for place, entry in enumerate(entries):
            factors[entry] = values[:, place]
        return factors

    def value_and_gradient(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return each review's ℓ of (3), summed over its studies, and the gradient."""
        factor = self.studies_by_block.spread(self.factors(parameters))
        at_mode = self._find_modes(self._fixed_logits(parameters), factor)
        return self._log_likelihood(at_mode), self._gradient(at_mode, factor)

    def gradient(self, parameters: Floats) -> Floats:
        """Return the gradient of each review's log likelihood."""
        factor = self.studies_by_block.spread(self.factors(parameters))
        at_mode = self._find_modes(self._fixed_logits(parameters), factor)
        return self._gradient(at_mode, factor)

    def residuals_and_weights(self, coefficients: Floats, factors: Floats) -> tuple[Floats, Floats]:
        """Return r = y - n·p and w for each rate and row, at the estimates of a `Fit`."""
        factor = self.studies_by_block.spread(factors.reshape(-1, 2, 2).transpose(1, 2, 0))
        at_mode = self._find_modes(self._fixed_logits(coefficients), factor)
        return at_mode.residuals, at_mode.weights

    def _fixed_logits(self, parameters: Floats) -> Floats:
        """Return xᵀβ of (1), for each rate and row."""
        coefficients = self.rows_by_review.spread(parameters.T[: self.coefficient_count])
        of_sensitivity = len(self.designs[0])
        logits = np.empty_like(self.hits)
        np.einsum("kr,kr->r", self.designs[0], coefficients[:of_sensitivity], out=logits[0])
        np.einsum("kr,kr->r", self.designs[1], coefficients[of_sensitivity:], out=logits[1])
        return logits

    def _find_modes(self, fixed_logits: Floats, factor: Floats) -> _AtMode:
        """Find each study's mode, by repeating the step (4)."""
        by_study = self.rows_by_study
        modes = self.last_modes
        for _ in range(_MOST_MODE_STEPS):
            logits = fixed_logits + by_study.spread(_times(factor, modes))  # (1) and (2)
            rates = 1 / (1 + np.exp(-logits))
            expected = self.people * rates
            residuals = self.hits - expected
            weights = expected * (1 - rates)
            inverse, determinant = _invert_curvature(factor, by_study.total(weights))
            slope = _transposed_times(factor, by_study.total(residuals)) - modes
            step = _times(inverse, slope)  # (4)
            logit_step = _times(factor, step)
            if not (abs(step) > _MODE_TOLERANCE).any():
                break
            modes = modes + step * _damping(logit_step)
        self.last_modes = np.where(np.isfinite(modes), modes, 0)
        # The last, tiny step still moves r by w·Δη, which matters in a study of millions.
        residuals -= weights * by_study.spread(logit_step)
        return _AtMode(modes + step, logits, rates, residuals, weights, inverse, determinant)

    def _log_likelihood(self, at_mode: _AtMode) -> Floats:
        """Compute (3), and add it up for each review."""
        logits = at_mode.logits
        # y·ln p + (n-y)·ln(1-p) = y·η - n·ln(1 + exp η), written so that exp cannot overflow.
        log_denominator = np.maximum(logits, 0) + np.log1p(np.exp(-abs(logits)))
        binomial = (self.hits * logits - self.people * log_denominator).sum(axis=0)
        penalty = ((at_mode.modes**2).sum(axis=0) + np.log(at_mode.determinant)) / 2
        of_studies: Floats = self.rows_by_study.total(binomial) - penalty
        return self.studies_by_review.total(of_studies)

    def _gradient(self, at_mode: _AtMode, factor: Floats) -> Floats:
        """Differentiate (3). The result has a row for each review.

        The first two terms are at a maximum in v, so a change in the mode alters only ln det H.
        With K = L·H⁻¹, and sums over the rows of a study:

            c = ∂(-½·ln det H)/∂η = diag(K·Lᵀ)·w·(p - ½)      for each row                  (5)
            q = Kᵀ·Σc                                                                       (6)
            e = ∂ℓ/∂(xᵀβ) = r + c - w·(L·q)                   for each row                  (7)
            ∂ℓ/∂L = Σe·vᵀ + Σr·qᵀ - W·K                                                     (8)
        """
        by_study = self.rows_by_study
        weights = at_mode.weights
        gain = np.einsum("ijs,jks->iks", factor, at_mode.inverse)  # K
        effect_variances = np.einsum("ijs,ijs->is", gain, factor)  # diag(K·Lᵀ)
        direct = by_study.spread(effect_variances) * weights * (at_mode.rates - 0.5)  # (5)
        through_mode = _transposed_times(gain, by_study.total(direct))  # (6)
        indirect = weights * by_study.spread(_times(factor, through_mode))
        by_logit = at_mode.residuals + direct - indirect  # (7)

        # ∂ℓ/∂β = Σ x·e, for each rate
        parts = [
            self.rows_by_review.total(design * by_logit[rate]).T
            for rate, design in enumerate(self.designs)
        ]
        if entries := FACTOR_ENTRIES[self.model]:
            study_by_logit = by_study.total(by_logit)
            study_residuals = by_study.total(at_mode.residuals)
            study_weights = by_study.total(weights)
            by_entry = [  # (8)
                study_by_logit[row] * at_mode.modes[column]
                + study_residuals[row] * through_mode[column]
                - study_weights[row] * gain[row, column]
                for row, column in entries
            ]
            parts.append(self.studies_by_block.total(np.array(by_entry)).T.reshape(len(self), -1))
        return np.hstack(parts)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    """Multiply each study's matrix by its vector."""
    return np.asarray(np.einsum("ijs,js->is", matrices, vectors))


def _transposed_times(matrices: Floats, vectors: Floats) -> Floats:
    """Multiply the transpose of each study's matrix by its vector."""
    return np.asarray(np.einsum("jis,js->is", matrices, vectors))


def _invert_curvature(factor: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the inverse and the determinant of each study's H = I + LᵀWL of (3)."""
    # H = [[first + shared, cross], [cross, second]]
    first = 1 + weights[0] * factor[0, 0] ** 2
    second = 1 + weights[1] * factor[1, 1] ** 2
    weighted_entry = weights[1] * factor[1, 0]
    shared = weighted_entry * factor[1, 0]
    cross = weighted_entry * factor[1, 1]
    determinant = first * second + shared  # cross² cancels exactly, so it is never subtracted
    inverse = np.empty_like(factor)
    inverse[0, 0] = second / determinant
    inverse[1, 1] = (first + shared) / determinant
    inverse[0, 1] = -cross / determinant
    inverse[1, 0] = inverse[0, 1]
    return inverse, determinant


def _damping(logit_step: Floats) -> Floats:
    """Return ln(1+s)/s, where s is a step's largest change in a logit.

    A full Newton step can overshoot from one flat tail of the logistic curve to the other for ever.
    """
    size = np.maximum(abs(logit_step[0]), abs(logit_step[1])) + 1e-300
    return np.asarray(np.log1p(size) / size)
