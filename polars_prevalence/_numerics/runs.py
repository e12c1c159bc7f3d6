"""Sums over consecutive runs of an array, such as the rows of each study."""

from __future__ import annotations

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from polars_prevalence._numerics.arrays import Integers

_Scalar = TypeVar("_Scalar", bound=np.generic)


class Runs:
    """Divides the last axis of an array into consecutive runs, none of them empty.

    If every run has length 1, `total` and `spread` return their argument itself, and not a copy.
    So never change their results in place.
    """

    def __init__(self, lengths: Integers) -> None:
        self.lengths = lengths
        self.starts = np.cumsum(lengths) - lengths
        self._all_single = bool((lengths == 1).all())

    @classmethod
    def of_equal(cls, keys: Integers) -> Runs:
        """Return the runs of equal keys in an array that is not empty."""
        starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
        return cls(np.diff(starts, prepend=0, append=len(keys)))

    def __len__(self) -> int:
        return len(self.lengths)

    def total(self, values: NDArray[_Scalar]) -> NDArray[_Scalar]:
        """Add up the values in each run."""
        if self._all_single:
            return values
        return np.add.reduceat(values, self.starts, axis=-1)

    def spread(self, values: NDArray[_Scalar]) -> NDArray[_Scalar]:
        """Repeat each run's one value for every place in the run."""
        if self._all_single:
            return values
        return np.repeat(values, self.lengths, axis=-1)

    def places(self, chosen: Integers) -> Integers:
        """Return the places that the chosen runs cover, in the order chosen."""
        taken = Runs(self.lengths[chosen])
        shift = taken.spread(self.starts[chosen] - taken.starts)
        return np.asarray(np.arange(len(shift)) + shift)
