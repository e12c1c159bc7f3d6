"""Estimate the share of positives in a mixture, from three samples counted in the same bins.

In one bin, let a be the count of validation positives, b of validation negatives and c of live
rows. The three samples are multinomial, with bin probabilities f₁, f₀ and m = p·f₁ + (1-p)·f₀,
where p is the prevalence. Let s = p·f₁ / m be the share of the bin's live rows that are positive.

For a given p, the likelihood is highest where, in every bin,

    a/s + c = λ₁·m    and    b/(1-s) + c = λ₀·m.                                            (1)

λ₁ and λ₀ are the Lagrange multipliers that make f₁ and f₀ sum to 1. We call ln(λ₀/λ₁) the *tilt*.
Given the tilt, (1) has a closed-form solution, and p rises with the tilt. So we search over the
tilt in place of p, and trace the profile likelihood without an inner optimisation.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import chdtrc

from polars_prevalence._numerics.arrays import Floats, Integers

# At this tilt the prevalence is 1 to machine precision, and at its negative it is 0.
_LARGEST_TILT = 60.0
# The validation classes count as different if a chi-square test gives a p-value below this.
_CLASSES_DIFFER_BELOW = 1e-4


class _Bins(NamedTuple):
    """The counts in each bin. `live` has a row for each group of live rows."""

    positives: Floats
    negatives: Floats
    live: Floats

    def of_groups(self, groups: Integers) -> _Bins:
        return self._replace(live=self.live[groups])


class _Solution(NamedTuple):
    """The solution of (1) at each group's tilt: a row for each group, a column for each bin."""

    live_probability: Floats  # m
    positive_share: Floats  # s
    negative_share: Floats  # 1 - s, computed apart so that it keeps its digits near 0

    @property
    def prevalence(self) -> Floats:
        """p = Σ m·s."""
        return np.asarray((self.live_probability * self.positive_share).sum(axis=1))


def fit(positives: Floats, negatives: Floats, live: Floats, z: float) -> list[Floats]:
    """Return the prevalence, its lower and upper limit, and the p-value of the model's fit.

    Each has a value for each row of `live`. The limits are where the profile deviance is z² above
    its least value. A row without any count gives NaN.
    """
    bins = _Bins(positives, negatives, live)
    merged = _merge_one_class_bins(bins)
    with np.errstate(all="ignore"):
        best_tilt = _most_likely_tilt(merged)
        tilts = (best_tilt, *_tilts_at_limits(merged, best_tilt, z))
        prevalence, lower, upper = (_solve(merged, tilt).prevalence.round(14) for tilt in tilts)
        p_value = _goodness_of_fit(bins)
    if not tells_apart(positives, negatives):
        lower = np.zeros(len(live))
        upper = np.ones(len(live))
    has_rows = live.sum(axis=1) > 0
    return [np.where(has_rows, values, np.nan) for values in (prevalence, lower, upper, p_value)]


def tells_apart(positives: Floats, negatives: Floats) -> bool:
    """Test whether the two validation classes differ beyond doubt, by Pearson's chi-square.

    If they barely differ, the limits from the profile likelihood are far too narrow.
    """
    merge = _merging_matrix(positives, negatives)
    observed = np.array([positives, negatives]) @ merge
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    chi_square = ((observed - expected) ** 2 / expected).sum()
    degrees_of_freedom = observed.shape[1] - 1
    if degrees_of_freedom == 0:
        return False
    return bool(chdtrc(degrees_of_freedom, chi_square) < _CLASSES_DIFFER_BELOW)


def _merge_one_class_bins(bins: _Bins) -> _Bins:
    """Merge the bins that hold no validation negative, and likewise those with no positive.

    Such bins all say the same about the prevalence. If they stayed apart, the fit could put each
    one's excess of live rows down to the class that was never seen in it.
    """
    merge = _merging_matrix(bins.positives, bins.negatives)
    return _Bins(bins.positives @ merge, bins.negatives @ merge, bins.live @ merge)


def _merging_matrix(positives: Floats, negatives: Floats) -> Floats:
    """Return a 0/1 matrix that takes counts in the bins to counts in the merged bins."""
    new_bin = np.arange(len(positives))
    new_bin[positives == 0] = -2
    new_bin[negatives == 0] = -1
    return np.asarray(new_bin[:, None] == np.unique(new_bin), dtype=float)


def _solve(bins: _Bins, tilt: Floats) -> _Solution:
    """Solve (1) at each group's tilt.

    Adding s times its first equation to 1-s times its second gives m = (a+b+c) / (λ₁s + λ₀(1-s)).
    """
    tilt = tilt[:, None]
    positive_share = _share_of_class(bins.positives, bins.negatives, bins.live, -tilt)
    negative_share = _share_of_class(bins.negatives, bins.positives, bins.live, tilt)
    all_rows = bins.positives + bins.negatives + bins.live
    unscaled = all_rows / (positive_share * np.exp(-tilt) + negative_share)
    return _Solution(_proportions(unscaled), positive_share, negative_share)


def _share_of_class(own: Floats, other: Floats, live: Floats, log_ratio: Floats) -> Floats:
    """Return the share of each bin's live rows that are of the class counted in `own`.

    Dividing one equation of (1) by the other removes m. With r = exp(log_ratio) the ratio of this
    class's multiplier to the other's, that leaves c(r-1)·s² - (a + rb + c(r-1))·s + a = 0.
    """
    quadratic = live * np.expm1(log_ratio)
    linear = own + other * np.exp(log_ratio) + quadratic
    root = np.sqrt(np.maximum(linear**2 - 4 * quadratic * own, 0))
    # The two forms are equal. Each is used where it subtracts no nearly equal numbers.
    return np.where(linear > 0, 2 * own / (linear + root), (linear - root) / (2 * quadratic))


def _proportions(values: Floats) -> Floats:
    return np.asarray(values / values.sum(axis=-1, keepdims=True))


def _deviance(bins: _Bins, tilt: Floats) -> Floats:
    """Return 2·Σ observed · ln(observed / expected), over the bins of all three samples."""
    solution = _solve(bins, tilt)
    samples = (
        (bins.positives, solution.live_probability * solution.positive_share),
        (bins.negatives, solution.live_probability * solution.negative_share),
        (bins.live, solution.live_probability),
    )
    deviance = np.zeros(len(tilt))
    for observed, fitted in samples:
        expected = _proportions(fitted) * observed.sum(axis=-1, keepdims=True)
        terms = np.where(observed > 0, observed * np.log(observed / expected), 0)
        deviance += 2 * terms.sum(axis=1)
    return deviance


def _slope(bins: _Bins, tilt: Floats) -> Floats:
    """Return the derivative in p of the profile log likelihood, for one live row.

    It is Σ (c/Σc - m)·s / (p(1-p)). The sum is the same with s-1 in place of s, and that form keeps
    its digits where p is near 1.
    """
    solution = _solve(bins, tilt)
    excess = _proportions(bins.live) - solution.live_probability
    prevalence = solution.prevalence
    complement = (solution.live_probability * solution.negative_share).sum(axis=1)
    share = np.where(prevalence[:, None] < 0.5, solution.positive_share, -solution.negative_share)
    return np.asarray((excess * share).sum(axis=1) / (prevalence * complement))


def _most_likely_tilt(bins: _Bins) -> Floats:
    """Find the tilt at which each group's profile likelihood peaks, going uphill from 0.

    The likelihood can have a second, lower peak at the far end, so the search stays on one side.
    """
    start = np.zeros(len(bins.live))
    uphill_end = np.where(_slope(bins, start) > 0, _LARGEST_TILT, -_LARGEST_TILT)

    def slope(tilt: Floats, groups: Integers) -> Floats:
        return _slope(bins.of_groups(groups), tilt)

    return _zero_between(slope, start, uphill_end)


def _tilts_at_limits(bins: _Bins, best_tilt: Floats, z: float) -> tuple[Floats, Floats]:
    """Find the tilts below and above the best at which the deviance has risen by z²."""
    cutoff = _deviance(bins, best_tilt) + z * z
    largest = np.full(len(bins.live), _LARGEST_TILT)

    def above_cutoff(tilt: Floats, groups: Integers) -> Floats:
        return _deviance(bins.of_groups(groups), tilt) - cutoff[groups]

    lower = _zero_between(above_cutoff, best_tilt, -largest)
    upper = _zero_between(above_cutoff, best_tilt, largest)
    return lower, upper


def _zero_between(
    function: Callable[[Floats, Integers], Floats], start: Floats, end: Floats
) -> Floats:
    """Find each group's tilt at which a function is zero, or give `end` if it keeps its sign.

    The function takes tilts, and the numbers of the groups that they are for.
    """
    bracket = (np.minimum(start, end), np.maximum(start, end))
    groups = np.arange(len(start))
    found = find_root(function, bracket, args=(groups,), tolerances={"xatol": 1e-15})
    return np.where(found.success, found.x, end)


def _goodness_of_fit(bins: _Bins) -> Floats:
    """Return the chi-square p-value of the least deviance, or NaN if there is nothing to test."""
    deviance = np.maximum(_deviance(bins, _most_likely_tilt(bins)), 0)
    degrees_of_freedom = len(bins.positives) - 2
    if degrees_of_freedom > 0:
        return np.asarray(chdtrc(degrees_of_freedom, deviance))
    # Two bins fit exactly, unless the live share lies beyond that of either class.
    return np.where(deviance > 1e-6, chdtrc(1, deviance), np.nan)
