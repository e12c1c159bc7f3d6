"""A 2×2 table of counts, and the effective size of its proportions under a sampling design."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from polars_prevalence._evidence.clusters import (
    CLUSTER_COUNT,
    CLUSTER_DEGREES,
    Clustered,
    ClusterSums,
    Combination,
    covariance_name,
    pairs_of,
    residual,
    squares_name,
)
from polars_prevalence._evidence.evidence import Counted
from polars_prevalence._evidence.proportions import effective_size
from polars_prevalence._graph.terms import Term, either, largest, smallest, total, where
from polars_prevalence._metrics.state import CELLS
from polars_prevalence._tables.roles import VARIANCE_OF

VARIANCES = {str(cell): str(role) for role, cell in VARIANCE_OF.items()}
"""The name of the column that holds each cell's sum of squared weights."""

DENOMINATORS = {
    "cases": ("tp", "fn"),
    "controls": ("fp", "tn"),
    "positives": ("tp", "fp"),
    "negatives": ("fn", "tn"),
    "union": ("tp", "fp", "fn"),
    "total": ("tp", "fp", "fn", "tn"),
}
"""The cells that each proportion of the table is a share of."""

CLUSTER_COLUMNS = (
    CLUSTER_COUNT,
    CLUSTER_DEGREES,
    *[covariance_name(*pair) for pair in pairs_of(CELLS)],
    *[squares_name(name) for name in DENOMINATORS],
)
"""The columns that hold the `ClusterSums` of a table. They go with those of `VARIANCES`."""

CASE_WEIGHT = "weight_of_every_case"
"""The column that holds the weight of every case, if the design gives them all the same."""

EVIDENCE_COLUMNS = (*VARIANCES.values(), *CLUSTER_COLUMNS, CASE_WEIGHT)
"""Every column that can stand beside the cells to say how their rows were sampled."""

_NO_VARIANCE = 1e-10  # as a share of the variance that wholly alike clusters would give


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
    """Under sampling weights, clusters or strata, each cell's sum of squared weights."""
    clusters: ClusterSums | None = None
    case_weight: Term | None = None
    """The weight that the design gives to every case, in the rows where there is one."""

    def share(self, hits: str, misses: str, identity: Hashable = None) -> Counted:
        """Return the evidence about hits / (hits + misses), as in ``share("tp tn", "fp fn")``.

        Under a sampling design, the counts are scaled to an effective sample size.
        """
        hit_cells = hits.split()
        miss_cells = misses.split()
        counted = Counted.of(self._sum(hit_cells), self._sum(miss_cells), identity)
        if self.variances is None:
            return counted
        weight = self._weight_of_one_observation(counted, hit_cells, miss_cells)
        independent = replace(counted, hits=counted.hits / weight, misses=counted.misses / weight)
        if self.clusters is None:
            return independent
        return self._clustered(independent, hit_cells, miss_cells)

    def correlation(self, first: tuple[str, str], second: tuple[str, str]) -> Term:
        """Return the correlation of two shares of a clustered table, each as (hits, misses)."""
        assert self.clusters is not None
        return self.clusters.correlation(self._residual(*first), self._residual(*second))

    def _residual(self, hits: str, misses: str) -> Combination:
        share = Counted.of(self._sum(hits.split()), self._sum(misses.split())).share
        return residual(share, hits.split(), misses.split())

    def _weight_of_one_observation(
        self, counted: Counted, hit_cells: Sequence[str], miss_cells: Sequence[str]
    ) -> Term:
        """Return the sum of the weights over the effective size, if the rows are independent.

        That size is the smaller of Kish's (1965), (Σw)² / Σw², and the size at which a binomial
        proportion would have this one's linearised variance. Either alone is far too large in some
        designs.
        """
        rate, complement = counted.share
        hit_weight = self._typical_weight(hit_cells)
        miss_weight = self._typical_weight(miss_cells)
        kish_weight = rate * hit_weight + complement * miss_weight
        linearised_weight = complement * hit_weight + rate * miss_weight
        return largest(kish_weight, linearised_weight)

    def _clustered(
        self, independent: Counted, hit_cells: Sequence[str], miss_cells: Sequence[str]
    ) -> Clustered:
        """Return a share with the size at which a binomial one would have its design's variance.

        The size is kept between the effective number of clusters and the number of rows, because
        the variance is itself uncertain. Where the variance is 0, as at a rate of 100%, nothing
        shows that a cluster's rows differ, and each cluster counts once.
        """
        clusters = self.clusters
        assert clusters is not None
        cells = [*hit_cells, *miss_cells]
        denominator = next(name for name, parts in DENOMINATORS.items() if {*parts} == {*cells})
        whole = self._sum(cells)
        rate, complement = independent.share
        size_if_independent = independent.hits + independent.misses

        effective_clusters = clusters.effective_clusters(denominator, whole)
        least = smallest(effective_clusters, size_if_independent)
        # No variance can show an unseen row, so its effect on independent rows is kept.
        has_unseen_row = total(self._unseen_weight(cell) for cell in cells) > 0
        most = either(has_unseen_row, size_if_independent, self._rows_in(cells))

        errors = residual(independent.share, hit_cells, miss_cells)
        variance = clusters.variance(errors) / whole.squared()
        is_rounding_error = variance <= _NO_VARIANCE * rate * complement / effective_clusters
        degrees = clusters.degrees_of_freedom(effective_clusters)
        size = effective_size(
            independent.share,
            either(is_rounding_error, 0, variance),
            least=least,
            most=most,
            degrees_of_freedom=degrees,
        )
        size = where(variance.is_known(), size)
        size = either(clusters.are_given, clusters.if_in_frame(size), size_if_independent)
        return Clustered(
            share=independent.share,
            hits=rate * size,
            misses=complement * size,
            identity=independent.identity,
            clusters=clusters,
            degrees_of_freedom=degrees,
        )

    def _rows_in(self, cells: Sequence[str]) -> Term:
        """Return the number of rows, or a little less if the weights vary within a cell."""
        assert self.variances is not None
        return total(
            largest(self.cells[cell].squared() / self.variances[cell], 0) for cell in cells
        )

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
        # If an empty neighbour hides that effect, a cell's own rows are the better guide.
        is_empty = ~typical[cell].is_known()
        unseen = largest(either(by_both.is_known(), by_both, where(is_empty, by_truth)), 0)
        if self.case_weight is not None and cell in DENOMINATORS["cases"]:
            unseen = smallest(unseen, self.case_weight)
        return either(unseen <= _MUCH_HEAVIER * typical[cell], 0, unseen)
