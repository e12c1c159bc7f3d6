"""The tests, halved again and again into boxes of similar ones, as in a k-d tree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from polars_prevalence._numerics.arrays import Floats, Indices

_EXTREMES = {"least": np.fmin, "greatest": np.fmax}


class Boxes:
    """At level 0 one box holds every test. Box i has the boxes 2i and 2i + 1 of the next level.

    At the last level, `depth`, a box holds one test or none.
    """

    def __init__(self, columns: Mapping[str, Floats], features: Sequence[Floats]) -> None:
        """Halve each box across the feature in which its tests differ the most."""
        self._columns = columns
        self._tests = len(features[0])
        self._extremes: dict[tuple[int, str], Floats] = {}
        self.depth = (self._tests - 1).bit_length()
        self._order = np.arange(self._tests)
        for level in range(self.depth):
            values = np.array(features)[:, self._order]
            starts = self._starts(level)[:-1]
            least, greatest = (
                extreme.reduceat(values, starts, axis=1) for extreme in _EXTREMES.values()
            )
            box = np.repeat(np.arange(len(starts)), self.sizes(level))
            widest = (greatest - least).argmax(axis=0)[box]
            position = np.take_along_axis(values, widest[np.newaxis], axis=0)[0]
            self._order = self._order[np.lexsort((position, box))]

    def _starts(self, level: int) -> Indices:
        """Return where each box of a level begins among the ordered tests, and where they end."""
        starts: Indices = np.arange(2**level + 1) * self._tests // 2**level
        return starts

    def sizes(self, level: int) -> Indices:
        """Return the number of tests in each box of a level."""
        return np.diff(self._starts(level))

    def only_test(self, boxes: Indices) -> Indices:
        """Return the test in each of some boxes of the last level."""
        return self._order[self._starts(self.depth)[boxes]]

    def extreme(self, level: int, name: str) -> Floats:
        """Return a value such as "least fpr" or "greatest cost" for each box of a level."""
        if (level, name) not in self._extremes:
            extreme, column = name.split(" ", 1)
            values = self._columns[column][self._order]
            starts = self._starts(level)[:-1]
            self._extremes[level, name] = _EXTREMES[extreme].reduceat(values, starts)
        return self._extremes[level, name]
