"""A 2×2 table of counts, and the effective size of its proportions when rows were weighted."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from polars_prevalence._graph.terms import Term, either, largest, total
from polars_prevalence._limits.evidence import Counted
from polars_prevalence._metrics.state import CELLS

VARIANCES = {cell: f"{cell}_variance" for cell in CELLS}
"""The name of the column that holds each cell's sum of squared weights."""


class _Neighbours(NamedTuple):
    """The other three cells of the table, as seen from one cell."""

    same_truth: str
    same_prediction: str
    opposite: str


_NEIGHBOURS = {
    "tp": _Neighbours("fn", "fp", "tn"),
    "fp": _Neighbours("tn", "tp", "fn"),
    "fn": _Neighbours("tp", "tn", "fp"),
    "tn": _Neighbours("fp", "fn", "tp"),
}
_MUCH_HEAVIER = 2  # an unseen row counts if it weighs over this many times a cell's typical row


class CountTable(NamedTuple):
    """The cells tp, fp, fn and tn by name: numbers of rows, or sums of their weights."""

    cells: Mapping[str, Term]
    variances: Mapping[str, Term] | None = None
    """Under sampling weights, each cell's sum of squared weights."""

    def share(self, hits: str, misses: str, identity: Hashable = None) -> Counted:
        """Return the evidence about hits / (hits + misses), as in ``share("tp tn", "fp fn")``.

        Under weights, the counts are scaled to an effective sample size. That is the smaller of
        Kish's (1965), (Σw)² / Σw², and the size at which a binomial proportion would have this
        one's linearised variance. Either alone is far too large in some designs.
        """
        hit_cells = hits.split()
        miss_cells = misses.split()
        counted = Counted.of(self._sum(hit_cells), self._sum(miss_cells), identity)
        if self.variances is None:
            return counted
        rate, complement = counted.share
        hit_weight = self._typical_weight(hit_cells)
        miss_weight = self._typical_weight(miss_cells)
        # Each effective size is Σw divided by a weight, so the larger weight gives the smaller.
        kish_weight = rate * hit_weight + complement * miss_weight
        linearised_weight = complement * hit_weight + rate * miss_weight
        weight = largest(kish_weight, linearised_weight)
        return replace(counted, hits=counted.hits / weight, misses=counted.misses / weight)

    def _sum(self, cells: Sequence[str]) -> Term:
        return total(self.cells[cell] for cell in cells)

    def _typical_weight(self, cells: Sequence[str]) -> Term:
        """Return Σw² / Σw over some cells, each with its unseen row added."""
        assert self.variances is not None
        weights = []
        squared_weights = []
        for cell in cells:
            unseen = self._unseen_weight(cell)
            weights.append(self.cells[cell] + unseen)
            squared_weights.append(self.variances[cell] + unseen.squared())
        return total(squared_weights) / total(weights)

    def _unseen_weight(self, cell: str) -> Term:
        """Estimate the weight of a row that the sample may have missed, from the other cells.

        A cell can be empty, or hold only light rows, because heavy rows are seldom sampled. The
        result is 0 if the cell already has rows of about that weight.
        """
        assert self.variances is not None
        typical = {name: self.variances[name] / size for name, size in self.cells.items()}
        neighbours = _NEIGHBOURS[cell]
        # Sampling by truth gives the row the weight of its class. Sampling by prediction too
        # multiplies that by what the prediction does to the weight in the other class.
        by_truth = typical[neighbours.same_truth]
        by_both = by_truth * typical[neighbours.same_prediction] / typical[neighbours.opposite]
        unseen = largest(by_truth, by_both, 0)
        return either(unseen <= _MUCH_HEAVIER * typical[cell], 0, unseen)
