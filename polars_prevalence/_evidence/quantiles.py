"""Quantiles of the normal, Student's t and the beta distribution, as terms.

Polars has none of them, so each calls SciPy once a batch. SciPy is imported on first use.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_prevalence._graph.terms import Term, opaque


def t_quantile(confidence: float, degrees_of_freedom: Term) -> Term:
    """Return the t of a two-sided interval. It is undefined below one degree of freedom."""
    return opaque(_TQuantile(confidence), degrees_of_freedom)


def normal_quantile_of(confidence: Term) -> Term:
    """Return the z of a two-sided interval whose level differs from row to row."""
    return opaque(_normal_quantile, confidence)


def beta_quantile(probability: float, alpha: Term, beta: Term) -> Term:
    """Return a quantile of the beta distribution. It is undefined where a shape is 0."""
    return opaque(_BetaQuantile(probability), alpha, beta)


# These two are frozen dataclasses, not closures, so that equal quantiles are one term, and pickle.
@dataclass(frozen=True)
class _TQuantile:
    """Makes the Polars expression of a t quantile."""

    confidence: float

    def __call__(self, degrees_of_freedom: pl.Expr) -> pl.Expr:
        solve = functools.partial(_t_of_batch, self.confidence)
        return degrees_of_freedom.map_batches(solve, pl.Float64, is_elementwise=True)


@dataclass(frozen=True)
class _BetaQuantile:
    """Makes the Polars expression of a beta quantile."""

    probability: float

    def __call__(self, alpha: pl.Expr, beta: pl.Expr) -> pl.Expr:
        solve = functools.partial(_beta_of_batch, self.probability)
        return pl.struct(alpha=alpha, beta=beta).map_batches(solve, pl.Float64, is_elementwise=True)


def _normal_quantile(confidence: pl.Expr) -> pl.Expr:
    return confidence.map_batches(_z_of_batch, pl.Float64, is_elementwise=True)


def _z_of_batch(confidence: pl.Series) -> pl.Series:
    from scipy.special import ndtri

    return pl.Series(-ndtri((1 - confidence.to_numpy()) / 2), dtype=pl.Float64, nan_to_null=True)


def _t_of_batch(confidence: float, degrees_of_freedom: pl.Series) -> pl.Series:
    """Compute t for each row, solving each distinct number of degrees of freedom once."""
    import numpy as np
    from scipy.special import stdtrit

    distinct, positions = np.unique(degrees_of_freedom.to_numpy(), return_inverse=True)
    quantiles = np.where(distinct >= 1, -stdtrit(distinct, (1 - confidence) / 2), np.nan)
    return pl.Series(quantiles[positions], dtype=pl.Float64, nan_to_null=True)


def _beta_of_batch(probability: float, shapes: pl.Series) -> pl.Series:
    """Compute the quantile for each row, solving each distinct pair of shapes once."""
    import numpy as np
    from scipy.special import betaincinv

    # As one complex number, a pair is much quicker for np.unique than as a row of two.
    pairs = shapes.struct.field("alpha").to_numpy() + 1j * shapes.struct.field("beta").to_numpy()
    distinct, positions = np.unique(pairs, return_inverse=True)
    alpha = distinct.real
    beta = distinct.imag
    quantiles = betaincinv(alpha, beta, probability)
    for index in _wrong_quantiles(alpha, beta, probability, quantiles):
        quantiles[index] = _beta_root(alpha[index], beta[index], probability)
    return pl.Series(quantiles[positions], dtype=pl.Float64)


def _wrong_quantiles(alpha: Any, beta: Any, probability: float, quantiles: Any) -> Any:
    """Return the positions at which the distribution function contradicts the quantile.

    SciPy's inverse is wrong at a few shapes, such as exactly 1000.
    """
    import numpy as np
    from scipy.special import betainc

    error = np.abs(betainc(alpha, beta, quantiles) - probability)
    tolerance = 1e-9 * min(probability, 1 - probability)
    suspect = np.flatnonzero((error > tolerance) & (alpha > 0) & (beta > 0))
    # In a huge sample, even the nearest float can miss the probability by more than that.
    margin = 4 * np.spacing(quantiles[suspect])
    below = betainc(alpha[suspect], beta[suspect], np.maximum(quantiles[suspect] - margin, 0))
    above = betainc(alpha[suspect], beta[suspect], np.minimum(quantiles[suspect] + margin, 1))
    return suspect[(probability < below) | (probability > above)]


def _beta_root(alpha: float, beta: float, probability: float) -> float:
    """Find one quantile as the root of the distribution function, by Brent's method."""
    from scipy.optimize import brentq
    from scipy.special import betainc

    def excess(x: float) -> float:
        return float(betainc(alpha, beta, x) - probability)

    return float(brentq(excess, 0, 1, xtol=1e-300, maxiter=5000))
