"""The power of a study, which is its chance of passing, and the smallest study with enough of it.

The false negatives among the cases and the false positives among the controls are independent
binomial counts. The power is the total probability of the pairs of counts that pass. The caller
says which pairs pass. A pair with fewer errors than one that passes must pass too.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from polars_prevalence._numerics.arrays import Booleans, Floats, Integers
from polars_prevalence._numerics.binomial import binomial_probability

PassRule: TypeAlias = Callable[[Integers, Integers, Integers, Integers], Booleans]
"""Says which 2×2 tables pass. It takes tp, fp, fn and tn, as arrays of one shape."""

# Counts further than this many standard deviations from the mean have a negligible probability.
_DEVIATIONS = 6.5


class _Errors(NamedTuple):
    """The likely numbers of errors in one class, rising along a row for each size of study."""

    counts: Integers
    probabilities: Floats


@dataclass(frozen=True, kw_only=True)
class PlannedStudy:
    """A study of any number of cases. Give an error rate of 0 to a class that the rule ignores."""

    false_negative_rate: float
    false_positive_rate: float
    controls_per_case: float
    passes: PassRule

    def controls(self, cases: Integers) -> Integers:
        """Return the controls that go with each number of cases, rounded up."""
        # Without the last factor, 10 · 1.1 would be rounded up to 12.
        return np.ceil(cases * self.controls_per_case * (1 - 1e-12)).astype(np.int64)

    def power(self, cases: Integers) -> Floats:
        """Return the chance of passing, for each number of cases.

        It is Σ P(one class has k errors) · P(the other has few enough errors to pass, given k).
        The sum runs over the class with fewer likely counts, since that is the cheaper.
        """
        fn, fp = self._errors(cases)
        cases_column = cases[:, None]
        controls_column = self.controls(cases_column)

        def passes(fn: Integers, fp: Integers) -> Booleans:
            return self.passes(cases_column - fn, fp, fn, controls_column - fp)

        if fn.counts.shape[1] <= fp.counts.shape[1]:
            return _total_probability(fn, fp, passes)
        return _total_probability(fp, fn, lambda fp, fn: passes(fn, fp))

    def fewest_cases(self, power: float, most_cases: int) -> int | None:
        """Return the fewest cases at which this and every larger study has the power, or None.

        Power does not rise steadily. It dips between the sizes at which one more error is allowed.
        So first find a size beyond which no dip matters, and then go down to the last that does.
        """
        safe = self._size_beyond_the_dips(power, most_cases)
        if safe is None:
            return None
        sizes_at_once = 256
        while safe > 0:
            cases = np.arange(max(safe - sizes_at_once, 0), safe) + 1
            too_weak = cases[self.power(cases) < power]
            if too_weak.size:
                return int(too_weak[-1]) + 1
            safe -= sizes_at_once
            sizes_at_once = 512
        return 1

    def _size_beyond_the_dips(self, power: float, most_cases: int) -> int | None:
        """Find a safe number of cases within 200 of an unsafe one, or None if none is safe."""
        if most_cases < 1:
            return None
        unsafe = 0
        safe = min(128, most_cases)
        while not self._is_safe(np.array([safe]), power).item():
            if safe >= most_cases:
                return None
            unsafe = safe
            safe = min(4 * safe, most_cases)
        while safe - unsafe > 200:
            grid = np.linspace(unsafe, safe, 16).astype(np.int64)
            unsafe_places = np.flatnonzero(~self._is_safe(grid[1:-1], power)) + 1
            last_unsafe = unsafe_places.max(initial=0)
            unsafe = int(grid[last_unsafe])
            safe = int(grid[last_unsafe + 1])
        return safe

    def _is_safe(self, cases: Integers, power: float) -> Booleans:
        """Say whether a study has the power even after the deepest dip that a larger one can have.

        A dip is the loss of one count of errors in each class, so it is no deeper than the
        probability of each class's likeliest count. Far out in the tail that bound is too loose,
        and we allow instead for the chance of failing to grow eightfold.
        """
        failing = 1 - self.power(cases)
        deepest_dip = np.zeros(len(cases))
        for errors in self._errors(cases):
            if errors.counts.shape[1] > 1:
                deepest_dip += errors.probabilities.max(axis=1)
        return np.asarray(np.minimum(failing + deepest_dip, 8 * failing) <= 1 - power)

    def _errors(self, cases: Integers) -> tuple[_Errors, _Errors]:
        """Return the likely false negatives, and the likely false positives."""
        return (
            _likely_errors(cases, self.false_negative_rate),
            _likely_errors(self.controls(cases), self.false_positive_rate),
        )


def _likely_errors(people: Integers, error_rate: float) -> _Errors:
    """List the numbers of errors around the mean, with their probabilities, for each size."""
    if error_rate == 0:
        return _Errors(np.zeros((len(people), 1), np.int64), np.ones((len(people), 1)))
    deviation = math.sqrt(people.max() * error_rate * (1 - error_rate))
    reach = math.ceil(_DEVIATIONS * deviation + 6)
    sizes = people[:, None]
    fewest = np.maximum((sizes * error_rate).astype(np.int64) - reach, 0)
    counts = fewest + np.arange(2 * reach + 1)
    probabilities = binomial_probability(counts, sizes, error_rate)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return _Errors(np.minimum(counts, sizes), probabilities)


def _total_probability(
    listed: _Errors, searched: _Errors, passes: Callable[[Integers, Integers], Booleans]
) -> Floats:
    """Add up the probabilities of the pairs of counts that pass.

    For each count in `listed`, a binary search finds how many of the counts in `searched` pass.
    """
    width = searched.counts.shape[1]
    passing = np.zeros_like(listed.counts)
    first_failing = np.full_like(listed.counts, width)
    while (passing < first_failing).any():
        middle = np.minimum((passing + first_failing) // 2, width - 1)
        passed = passes(listed.counts, np.take_along_axis(searched.counts, middle, axis=1))
        passing = np.where(passed, middle + 1, passing)
        first_failing = np.where(passed, first_failing, middle)
    # Column j holds the probability of the first j counts.
    cumulative = np.pad(searched.probabilities.cumsum(axis=1), ((0, 0), (1, 0)))
    few_enough = np.take_along_axis(cumulative, passing, axis=1)
    return np.asarray((listed.probabilities * few_enough).sum(axis=1).clip(0, 1))
