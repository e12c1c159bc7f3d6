"""Confidence limits for a proportion, from its hits and misses."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from polars_prevalence._errors import require
from polars_prevalence._graph.terms import Term, opaque

Limits: TypeAlias = tuple[Term, Term]


def normal_quantile(confidence: float) -> float:
    """The z of a two-sided interval."""
    from statistics import NormalDist

    return -NormalDist().inv_cdf((1 - confidence) / 2)


def lower_limit_of_all_successes(trials: Term, confidence: float) -> Term:
    """The exact lower limit of a chance, when that many independent trials all succeeded."""
    return (math.log((1 - confidence) / 2) / trials).exp()


def wilson(hits: Term, misses: Term, confidence: float) -> Limits:
    """Wilson's score limits, arranged so that nothing cancels and 0/n and n/n end exactly."""
    z2 = normal_quantile(confidence) ** 2
    n = hits + misses
    reach = hits + ((hits * misses / n * z2 + (z2 / 2) * (z2 / 2)).sqrt() + z2 / 2)
    return hits / n * (hits / reach), reach / (n + z2)


def agresti_coull(hits: Term, misses: Term, confidence: float) -> Limits:
    z = normal_quantile(confidence)
    n = hits + misses + z * z
    centre = (hits + z * z / 2) / n
    half = (centre * (1 - centre) / n).sqrt() * z
    return centre - half, centre + half


def exact(hits: Term, misses: Term, confidence: float) -> Limits:
    """Clopper-Pearson. At 0/n and n/n one limit is undefined, and becomes the end of the range."""
    low, high = _beta_quantiles(confidence)
    return opaque(low, hits, misses + 1), opaque(high, hits + 1, misses)


def jeffreys(hits: Term, misses: Term, confidence: float) -> Limits:
    low, high = _beta_quantiles(confidence)
    return opaque(low, hits + 0.5, misses + 0.5), opaque(high, hits + 0.5, misses + 0.5)


@dataclass(frozen=True)
class _BetaQuantile:
    """A Python callback, because Polars has no incomplete beta function."""

    probability: float

    def __call__(self, alpha: pl.Expr, beta: pl.Expr) -> pl.Expr:
        return pl.struct(alpha=alpha, beta=beta).map_batches(
            functools.partial(_solve_beta, self.probability), pl.Float64, is_elementwise=True
        )


def _beta_quantiles(confidence: float) -> tuple[_BetaQuantile, _BetaQuantile]:
    require("scipy.special", "stats")
    return _BetaQuantile((1 - confidence) / 2), _BetaQuantile((1 + confidence) / 2)


def _solve_beta(probability: float, shapes: pl.Series) -> pl.Series:
    """The quantile is slow and catalogues repeat their counts, so solve each pair once."""
    import numpy as np

    alpha, beta = (shapes.struct.field(name).to_numpy() for name in ("alpha", "beta"))
    pairs, positions = np.unique(alpha + 1j * beta, return_inverse=True)
    return pl.Series(_quantiles(pairs.real, pairs.imag, probability)[positions], dtype=pl.Float64)


def _quantiles(alpha: Any, beta: Any, probability: float) -> Any:
    """SciPy's inverse is wrong at some shapes, such as exactly 1000, so each answer is checked."""
    import numpy as np

    special = require("scipy.special", "stats")
    solved = special.betaincinv(alpha, beta, probability)
    error = np.abs(special.betainc(alpha, beta, solved) - probability)
    wrong = np.flatnonzero(
        (error > 1e-9 * min(probability, 1 - probability)) & (alpha > 0) & (beta > 0)
    )
    # Bisection on the bits, which positive floats have in order.
    low, high = np.zeros(len(wrong), np.int64), np.ones(len(wrong)).view(np.int64)
    for _ in range(62 * bool(len(wrong))):
        middle = (low + high) // 2
        below = special.betainc(alpha[wrong], beta[wrong], middle.view(float)) < probability
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    solved[wrong] = high.view(float)
    return solved
