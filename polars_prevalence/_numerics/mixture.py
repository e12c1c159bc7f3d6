"""The share of positives in a mixture, from three samples counted in the same bins.

The validation positives, the validation negatives and the live rows are three multinomials. For a
given prevalence, the best bin probabilities have a closed form in the ratio of two Lagrange
multipliers. So that ratio's logarithm, the tilt, traces the whole profile likelihood.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_STEEPEST = 60.0


class _Point(NamedTuple):
    prevalence: _Floats
    deviance: _Floats
    rising: NDArray[np.bool_]  # whether the likelihood is still rising with the prevalence


def _posterior(own: _Floats, other: _Floats, live: _Floats, tilt: _Floats) -> _Floats:
    """The share of each bin that is of one class: a quadratic's root, in the form that is exact."""
    d = np.expm1(tilt)
    linear = own + other * np.exp(tilt) + d * live
    root = np.sqrt(np.maximum(linear**2 - 4 * live * d * own, 0))
    return np.asarray(
        np.where(linear > 0, 2 * own / (linear + root), (linear - root) / (2 * live * d))
    )


def _profile(positives: _Floats, negatives: _Floats, live: _Floats, tilt: _Floats) -> _Point:
    t = tilt[:, None]
    share, rest = (
        _posterior(positives, negatives, live, -t),
        _posterior(negatives, positives, live, t),
    )
    mass = (positives + negatives + live) / (share * np.exp(-t) + rest)
    deviance = np.zeros(len(live))
    for seen, fitted in ((positives, mass * share), (negatives, mass * rest), (live, mass)):
        expected = fitted / fitted.sum(1, keepdims=True) * seen.sum(-1, keepdims=True)
        deviance += 2 * np.where(seen > 0, seen * np.log(seen / expected), 0).sum(1)
    prevalence = (mass * share).sum(1) / mass.sum(1)
    gap = live / live.sum(1, keepdims=True) - mass / mass.sum(1, keepdims=True)
    return _Point(
        prevalence, deviance, (gap * np.where(prevalence[:, None] < 0.5, share, -rest)).sum(1) > 0
    )


def _bisect(
    is_below: Callable[[_Floats], NDArray[np.bool_]], low: _Floats, high: _Floats
) -> _Floats:
    for _ in range(64):
        middle = (low + high) / 2
        below = is_below(middle)
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return high


def _chi_square_tail(x: _Floats, freedom: int) -> _Floats:
    half = np.maximum(x, 0) / 2
    tail = np.vectorize(math.erfc, otypes=[float])(np.sqrt(half)) * (freedom % 2)
    for power in np.arange(freedom % 2 / 2, freedom / 2):
        tail = tail + np.exp(-half) * half**power / math.gamma(power + 1)
    return np.asarray(np.minimum(tail, 1) if freedom > 0 else x * np.nan)


def _peak(at: Callable[[_Floats], _Point], groups: int) -> _Floats:
    ends = (np.full(groups, end) for end in (-_STEEPEST, _STEEPEST))
    return _bisect(lambda tilt: at(tilt).rising, *ends)


def _merged(positives: _Floats, negatives: _Floats, live: _Floats) -> list[_Floats]:
    """The bins that hold no negative as one, and likewise those with no positive.

    They say the same about the prevalence. Apart, each could explain its own excess away.
    """
    kinds = np.select([negatives == 0, positives == 0], [-1, -2], np.arange(len(positives)))
    joined = kinds[:, None] == np.unique(kinds)
    return [counts @ joined for counts in (positives, negatives, live)]


def tells_apart(positives: _Floats, negatives: _Floats) -> bool:
    """Whether the classes differ beyond doubt. If they barely do, the profile is far too narrow."""
    seen = np.array(_merged(positives, negatives, positives)[:2])
    expected = np.outer(seen.sum(1), seen.sum(0)) / seen.sum()
    gap = np.array([((seen - expected) ** 2 / expected).sum()])
    return bool(_chi_square_tail(gap, seen.shape[1] - 1) < 1e-4)


def fit(positives: _Floats, negatives: _Floats, live: _Floats, z: float) -> list[_Floats]:
    """For each row of live counts: the prevalence, its two limits, and the p-value of the fit."""
    apart = functools.partial(_profile, positives, negatives, live)
    merged = _merged(positives, negatives, live)
    at = functools.partial(_profile, merged[0], merged[1], merged[2])
    with np.errstate(all="ignore"):
        misfit, peak = apart(_peak(apart, len(live))).deviance, _peak(at, len(live))
        edge, steepest = at(peak).deviance + z * z, np.full(len(live), _STEEPEST)
        lower = _bisect(lambda tilt: at(tilt).deviance > edge, -steepest, peak)
        upper = _bisect(lambda tilt: at(tilt).deviance <= edge, peak, steepest)
        found = [at(tilt).prevalence.round(14) for tilt in (peak, lower, upper)]
    if not tells_apart(positives, negatives):
        found[1:] = np.zeros(len(live)), np.ones(len(live))
    # Two bins fit exactly, unless the live share lies beyond that of either class.
    tested = (len(positives) > 2) | (misfit > 1e-6)
    found.append(np.where(tested, _chi_square_tail(misfit, max(len(positives) - 2, 1)), np.nan))
    return [np.where(live.sum(1) > 0, values, np.nan) for values in found]
