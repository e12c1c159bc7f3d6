"""Confidence limits for a binomial proportion, from its hits and misses.

Brown, Cai and DasGupta (2001) review all four intervals. An estimate from 0 to 1 that has a
variance, but no counts, gets the same limits through its `effective_size`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

from polars_prevalence._evidence.quantiles import beta_quantile, normal_quantile_of, t_quantile
from polars_prevalence._graph.terms import Term, either, largest, smallest

Limits: TypeAlias = tuple[Term, Term]
"""A lower and an upper confidence limit."""
BinomialInterval: TypeAlias = Callable[[Term, Term, float], Limits]
"""Limits from the hits, the misses and the confidence."""

USUAL_LEVEL = 0.95


def normal_quantile(confidence: float) -> float:
    """Return the z of a two-sided interval: 1.96 for a confidence of 0.95."""
    from statistics import NormalDist

    return -NormalDist().inv_cdf((1 - confidence) / 2)


def t_over_z(confidence: float, degrees_of_freedom: Term) -> Term:
    """Return how many times wider an interval must be, because its variance is an estimate."""
    return t_quantile(confidence, degrees_of_freedom) / normal_quantile(confidence)


def effective_size(
    share: tuple[Term, Term],
    variance: Term,
    *,
    least: Term | None = None,
    most: Term | None = None,
    degrees_of_freedom: Term | None = None,
    confidence: float = USUAL_LEVEL,
) -> Term:
    """Return f(1 - f) / V: the size at which a binomial proportion f has the variance V.

    Parameters
    ----------
    share
        f and 1 - f.
    least, most
        Bounds on the size. A variance of 0 shows nothing, so it gives `least`.
    degrees_of_freedom
        Those of the variance. The size is then multiplied by (z / t)², as by Korn and Graubard
        (1998), for an interval at the level `confidence`.
    """
    rate, complement = share
    size = rate * complement / variance
    if most is not None:
        size = smallest(size, most)
    if least is not None:
        size = either(variance > 0, largest(size, least), least)
    if degrees_of_freedom is not None:
        size = size / t_over_z(confidence, degrees_of_freedom).squared()
    return size


def lower_limit_of_all_successes(trials: Term, confidence: float) -> Term:
    """Return the exact lower limit of a proportion when every trial succeeded: (α/2)^(1/n)."""
    return (math.log((1 - confidence) / 2) / trials).exp()


def wilson(hits: Term, misses: Term, confidence: float) -> Limits:
    """Return Wilson's (1927) score limits, (x + z²/2 ± z·√(x(n-x)/n + z²/4)) / (n + z²)."""
    z_squared = normal_quantile(confidence) ** 2
    size = hits + misses
    half_width = (hits * misses / size * z_squared + (z_squared / 2) * (z_squared / 2)).sqrt()
    upper_numerator = hits + (half_width + z_squared / 2)
    upper = upper_numerator / (size + z_squared)
    # The limits are the roots of a quadratic, and their product is x² / (n(n + z²)). Taking the
    # lower one from that avoids a subtraction, so it is exactly 0 when there is no hit.
    lower = hits / size * (hits / upper_numerator)
    return lower, upper


def at_another_level(
    share: tuple[Term, Term], limits: Limits, level: Term | float, confidence: float
) -> Limits:
    """Convert a proportion's limits from the `level` that they have to another `confidence`.

    Each limit l of a rate f is taken as Wilson's, of a sample of z²·l(1 - l) / (f - l)² people. A
    limit of 0 or 1, or one that equals the rate, tells no size and stays as it is.
    """
    rate, complement = share
    z = normal_quantile_of(level) if isinstance(level, Term) else normal_quantile(level)
    converted = []
    for end, limit in enumerate(limits):
        size = effective_size((limit, 1 - limit), ((rate - limit) / z).squared())
        has_size = (size > 0) & (size < math.inf)
        moved = wilson(rate * size, complement * size, confidence)[end]
        converted.append(either(has_size, moved, limit))
    return converted[0], converted[1]


def agresti_coull(hits: Term, misses: Term, confidence: float) -> Limits:
    """Return Agresti and Coull's (1998) limits: Wald's, with z²/2 more hits and as many misses."""
    z = normal_quantile(confidence)
    size = hits + misses + z * z
    centre = (hits + z * z / 2) / size
    half_width = (centre * (1 - centre) / size).sqrt() * z
    return centre - half_width, centre + half_width


def exact(hits: Term, misses: Term, confidence: float) -> Limits:
    """Return Clopper and Pearson's (1934) limits, which are quantiles of beta distributions."""
    lower = beta_quantile((1 - confidence) / 2, hits, misses + 1)
    upper = beta_quantile((1 + confidence) / 2, hits + 1, misses)
    return either(hits <= 0, 0, lower), either(misses <= 0, 1, upper)


def jeffreys(hits: Term, misses: Term, confidence: float) -> Limits:
    """Return the equal-tailed limits of the posterior under Jeffreys' prior, Beta(½, ½)."""
    lower = beta_quantile((1 - confidence) / 2, hits + 0.5, misses + 0.5)
    upper = beta_quantile((1 + confidence) / 2, hits + 0.5, misses + 0.5)
    return lower, upper
