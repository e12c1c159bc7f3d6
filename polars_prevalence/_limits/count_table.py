"""A table of counts, and what it is worth when its rows were weighted."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from polars_prevalence._graph.terms import Term, either, largest, total
from polars_prevalence._limits.evidence import Counted
from polars_prevalence._metrics.state import CELLS

VARIANCES = {cell: f"{cell}_variance" for cell in CELLS}
# The other cell of the same class; then those of the other class, with the same call first.
_NEIGHBOURS = {
    "tp": ("fn", "fp", "tn"),
    "fp": ("tn", "tp", "fn"),
    "fn": ("tp", "tn", "fp"),
    "tn": ("fp", "fn", "tp"),
}
_MUCH_HEAVIER = 2


class CountTable(NamedTuple):
    cells: Mapping[str, Term]
    variances: Mapping[str, Term] | None = None
    """Under sampling weights, each cell's sum of squared weights."""

    def share(self, hits: str, misses: str, identity: Hashable = None) -> Counted:
        """Some cells as a share of those and some others. Names are separated by spaces.

        Under weights, the effective size is the smaller of Kish's, (Σw)² / Σw², and the size that
        gives the share its linearised variance. Either alone is far too large in some designs.
        """
        sides = hits.split(), misses.split()
        x, y = (total(self.cells[cell] for cell in side) for side in sides)
        counted = Counted.of(x, y, identity)
        if self.variances is None:
            return counted
        (f, g), (x, y) = counted.share, map(self._typical_weight, sides)
        weight = largest(f * x + g * y, g * x + f * y)
        return replace(counted, hits=counted.hits / weight, misses=counted.misses / weight)

    def _typical_weight(self, cells: Sequence[str]) -> Term:
        """Σw² / Σw, with one more row in a cell that is empty, or that could have heavier ones."""
        assert self.variances is not None
        weights = {cell: self.variances[cell] / size for cell, size in self.cells.items()}
        sums, squares = [], []
        for cell in cells:
            # That row is of its own class, and heavier if rows with its call are in the other.
            mate, alike, unlike = (weights[name] for name in _NEIGHBOURS[cell])
            row = largest(mate, mate * alike / unlike, 0)
            row = either(row <= _MUCH_HEAVIER * weights[cell], 0, row)
            sums.append(self.cells[cell] + row)
            squares.append(self.variances[cell] + row.squared())
        return total(squares) / total(sums)
