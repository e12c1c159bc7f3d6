"""Fit a beta prior to the binomial samples of each of many groups, all at once.

A row with h hits and k misses, whose true rate is drawn from Beta(α, β), has the log-likelihood

    ln α⁽ʰ⁾ + ln β⁽ᵏ⁾ - ln (α + β)⁽ʰ⁺ᵏ⁾ + a constant,

where x⁽ⁿ⁾ = Γ(x + n) / Γ(x) is the rising factorial. Each term reads one number of the row. So a
group is described by three tallies, of its hits, its misses and its sizes, however long it is.

The prior's *weight* is m = α + β, and its *mean* is α / m. The maximum-likelihood weight is often
infinite when the rows are alike, and intervals from it cover far too seldom. The fit therefore
takes the smallest weight that the data support: the lower end of its profile-likelihood interval.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.optimize.elementwise import find_minimum, find_root
from scipy.special import digamma, expit, gammaln

from polars_prevalence._numerics.arrays import Floats, Integers

DROP = 1.353
"""How far the log-likelihood may fall from its peak: z²/2 for a one-sided 95% limit."""

_LEAST_WEIGHT = 0.01  # a lighter prior would change nothing
# At this many times a group's people, the log-likelihood is within 0.001 of its limit.
_MOST_WEIGHT_PER_PERSON = 1000
_GRID_POINTS = 12
_TOLERANCE = 1e-4  # of a log-likelihood
_PEAK_TOLERANCE = 3e-3  # of the heights at the ends of a bracket: its middle is much nearer
_MOST_NEWTON_STEPS = 50
_LONGEST_NEWTON_STEP = 2  # in the logit of the mean
_STIRLING_FROM = 1e4  # above this, a difference of two log-gamma functions loses too many digits
_ENTRIES_PER_BLOCK = 25_000  # groups are fitted in blocks, whose arrays fit the processor's cache


class Tally(NamedTuple):
    """How many rows of each group have each value. It is sorted by group, and no group is empty."""

    lengths: Integers  # for each group, its number of entries in the next two arrays
    values: Floats
    rows: Floats

    @property
    def starts(self) -> Integers:
        """The position of each group's first entry."""
        return np.cumsum(self.lengths) - self.lengths

    def of(self, groups: Integers) -> Tally:
        """Return the tally of some of the groups."""
        lengths = self.lengths[groups]
        shifts = self.starts[groups] - (np.cumsum(lengths) - lengths)
        entries = np.arange(lengths.sum()) + np.repeat(shifts, lengths)
        return Tally(lengths, self.values[entries], self.rows[entries])

    def total(self, of_each_entry: Floats | float) -> Floats:
        """Add up a quantity over the rows of each group."""
        return np.add.reduceat(self.rows * of_each_entry, self.starts)

    def log_rising(self, shape: Floats) -> Floats:
        """Return Σ ln shape⁽ᵛᵃˡᵘᵉ⁾ for each group."""
        x = np.repeat(shape, self.lengths)
        terms = gammaln(x + self.values) - np.repeat(gammaln(shape), self.lengths)
        is_large = x > _STIRLING_FROM
        x = x[is_large]
        n = self.values[is_large]
        # Stirling's series for ln Γ(x + n) - ln Γ(x), arranged so that nothing cancels.
        leading = (x - 0.5) * np.log1p(n / x) + n * (np.log(x + n) - 1)
        terms[is_large] = leading - n / (12 * x * (x + n))
        return self.total(terms)

    def slope_and_curvature(self, shape: Floats) -> tuple[Floats, Floats]:
        """Return the derivative of `log_rising`, and roughly the size of its second derivative."""
        x = np.repeat(shape, self.lengths)
        n = self.values
        end = x + n
        inverse_gap = n / (x * end)  # 1/x - 1/(x + n)
        slopes = digamma(end) - np.repeat(digamma(shape), self.lengths)
        is_large = x > _STIRLING_FROM
        slopes[is_large] = np.log1p(n[is_large] / x[is_large]) + inverse_gap[is_large] / 2
        # This only sets the length of a step. So the slow trigamma function is replaced by
        # 1/x² + 1/(x + ½), which is within 2% of it.
        curvatures = inverse_gap * (1 / x + 1 / end) + n / ((x + 0.5) * (end + 0.5))
        return self.total(slopes), self.total(curvatures)


class Samples(NamedTuple):
    """The binomial samples of each group. Hits and misses need not be whole numbers."""

    hits: Tally
    misses: Tally
    sizes: Tally

    def of(self, groups: Integers) -> Samples:
        """Return the samples of some of the groups."""
        return Samples(self.hits.of(groups), self.misses.of(groups), self.sizes.of(groups))

    def log_likelihood(self, alpha: Floats, beta: Floats) -> Floats:
        """Return each group's beta-binomial log-likelihood, less the binomial coefficients."""
        numerator = self.hits.log_rising(alpha) + self.misses.log_rising(beta)
        return numerator - self.sizes.log_rising(alpha + beta)


def fit_priors(samples: Samples, threads: int = 1) -> tuple[Floats, Floats]:
    """Return α and β for each group: the lightest prior within `DROP` of the best likelihood.

    Both are NaN for a group of one row, for one with no hit or no miss at all, and for one whose
    rows support a prior of no weight.
    """
    has_hits = samples.hits.total(samples.hits.values) > 0
    has_misses = samples.misses.total(samples.misses.values) > 0
    groups = np.flatnonzero(has_hits & has_misses & (samples.sizes.total(1) > 1))
    alpha = np.full(has_hits.size, np.nan)
    beta = np.full(has_hits.size, np.nan)
    if groups.size == 0:
        return alpha, beta
    block_numbers = np.cumsum(samples.sizes.lengths[groups]) // _ENTRIES_PER_BLOCK
    blocks = np.split(groups, np.flatnonzero(np.diff(block_numbers)) + 1)
    with ThreadPoolExecutor(threads) as executor:
        fitted = executor.map(lambda block: _fit_block(samples.of(block)), blocks)
        for block, shapes in zip(blocks, fitted, strict=True):
            alpha[block], beta[block] = shapes
    return alpha, beta


def _fit_block(samples: Samples) -> tuple[Floats, Floats]:
    """Find each group's peak, and then where its profile first comes within `DROP` of it."""
    profile = _Profile(samples)
    groups = np.arange(samples.sizes.lengths.size)
    people = samples.sizes.total(samples.sizes.values)
    heaviest = _MOST_WEIGHT_PER_PERSON * np.maximum(people, 1)
    grid = np.linspace(np.log(_LEAST_WEIGHT), np.log(heaviest), _GRID_POINTS)
    heights = np.array([profile.height(log_weights, groups) for log_weights in grid])
    peak_at, peak = _peak(profile, grid, heights)

    level = peak - DROP
    is_past_crossing = (heights >= level) | (grid >= peak_at)
    first_past = is_past_crossing.argmax(axis=0)
    crossing = np.flatnonzero(first_past > 0)  # in the rest, even the lightest prior is supported
    before = grid[first_past[crossing] - 1, crossing]
    after = np.minimum(grid[first_past[crossing], crossing], peak_at[crossing])
    root = find_root(
        lambda log_weights, some: profile.height(log_weights, some) - level[some],
        (before, after),
        args=(crossing,),
        tolerances={"fatol": _TOLERANCE, "xatol": 1e-9},
    )
    log_weights = np.full(groups.size, np.nan)
    log_weights[crossing] = np.where(root.success, root.x, np.nan)
    # The search need not have ended at the root, so the mean is found there once more.
    fitted = np.flatnonzero(np.isfinite(log_weights))
    profile.height(log_weights[fitted], fitted)
    return _shapes(np.exp(log_weights), profile.logits)


def _peak(profile: _Profile, grid: Floats, heights: Floats) -> tuple[Floats, Floats]:
    """Return where each group's profile is highest, and its height there."""
    groups = np.arange(grid.shape[1])
    best = heights.argmax(axis=0)
    peak_at = grid[best, groups]
    peak = heights[best, groups]
    inner = np.flatnonzero((best > 0) & (best < _GRID_POINTS - 1))
    refined = find_minimum(
        lambda log_weights, some: -profile.height(log_weights, some),
        [grid[best[inner] + step, inner] for step in (-1, 0, 1)],
        args=(inner,),
        tolerances={"fatol": _PEAK_TOLERANCE, "xatol": 1e-9},
    )
    # Where the profile is flat to within rounding, the search fails and the grid's point stands.
    is_higher = -refined.f_x > peak[inner]
    peak_at[inner[is_higher]] = refined.x[is_higher]
    peak[inner[is_higher]] = -refined.f_x[is_higher]
    return peak_at, peak


class _Profile:
    """The log-likelihood as a function of the prior's weight, with the best mean at each weight.

    `logits` holds the logit of each group's latest best mean. The next search starts from it.
    """

    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        hits = samples.hits.total(samples.hits.values)
        misses = samples.misses.total(samples.misses.values)
        self.logits: Floats = np.log(hits / misses)

    def height(self, log_weights: Floats, groups: Integers) -> Floats:
        """Return the profile log-likelihood of these groups, each at its own weight."""
        if groups.size == 0:
            return np.empty(0)
        samples = self._samples.of(groups)
        weights = np.exp(log_weights)
        logits = _best_logits(samples, weights, self.logits[groups])
        self.logits[groups] = logits
        return samples.log_likelihood(*_shapes(weights, logits))


def _best_logits(samples: Samples, weights: Floats, logits: Floats) -> Floats:
    """Return the logit of the best mean at each weight, by Newton's method, or NaN if that fails.

    The likelihood is concave in the mean, and highest where the hits' slope in α equals the misses'
    slope in β. The equation is solved on the log scale, on which it is nearly linear in the logit.
    """
    for _ in range(_MOST_NEWTON_STEPS):
        alpha, beta = _shapes(weights, logits)
        hit_slope, hit_curvature = samples.hits.slope_and_curvature(alpha)
        miss_slope, miss_curvature = samples.misses.slope_and_curvature(beta)
        alpha_per_logit = alpha * beta / weights
        steepness = alpha_per_logit * (hit_curvature / hit_slope + miss_curvature / miss_slope)
        step = np.log(hit_slope / miss_slope) / steepness
        logits = logits + np.clip(step, -_LONGEST_NEWTON_STEP, _LONGEST_NEWTON_STEP)
        # The step gains about half of this, and leaves far less to gain.
        gain = (hit_slope - miss_slope) * alpha_per_logit * step
        is_unsettled = gain > 10 * _TOLERANCE
        if not is_unsettled.any():
            break
    return np.where(is_unsettled, np.nan, logits)


def _shapes(weights: Floats, logits: Floats) -> tuple[Floats, Floats]:
    """Return α and β from a prior's weight and the logit of its mean."""
    return weights * expit(logits), weights * expit(-logits)
