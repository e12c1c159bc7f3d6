"""The evidence in rows that were sampled in clusters, within strata.

Clusters are independent, and the rows of one cluster need not be. So the error of an estimate is
judged from how the clusters' totals vary within each stratum: the linearised variance of survey
sampling. `_rows/cluster_sums.py` computes the sums, and this file turns them into an
effective sample size, so that every interval for counts applies unchanged.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl
import polars.selectors as cs

from polars_prevalence._evidence.evidence import Counted, LogVariances, Share
from polars_prevalence._evidence.proportions import USUAL_LEVEL, t_over_z
from polars_prevalence._graph import native
from polars_prevalence._graph.terms import (
    Operand,
    Term,
    either,
    largest,
    opaque,
    smallest,
    total,
    where,
)

CLUSTER_COUNT = "cluster_count"
CLUSTER_DEGREES = "cluster_degrees"  # the degrees of freedom: K - 1 for each stratum of K clusters
CLUSTERS_IN_STRATA = "clusters_in_strata"  # with those outside a subgroup; tables do not store it

Combination: TypeAlias = Mapping[str, Operand]
"""A sum of totals, as the coefficient of each total's name."""


def pairs_of(names: Iterable[str]) -> list[tuple[str, str]]:
    """Return each pair of names once, in their order, with each name paired with itself too."""
    return list(itertools.combinations_with_replacement(names, 2))


def covariance_name(first: str, second: str) -> str:
    """Name the sum that is the sampling covariance of two totals."""
    return f"{first}_{second}_covariance"


def squares_name(denominator: str) -> str:
    """Name the sum over the clusters of the square of a denominator."""
    return f"{denominator}_cluster_squares"


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """Sums over the clusters, by name, and what follows from them."""

    sums: Mapping[str, Term]
    may_be_absent: bool = False
    """Whether the sums are columns that the frame may not have."""

    @property
    def count(self) -> Term:
        """The number of clusters that have a usable row."""
        return self.sums[CLUSTER_COUNT]

    @property
    def are_given(self) -> Term:
        """Whether a row has the sums. A table may mix clustered rows with others."""
        return self.sums[CLUSTER_DEGREES].is_known()

    def covariance(self, first: Combination, second: Combination) -> Term:
        """Return the sampling covariance of two sums of totals."""
        parts = []
        for one, other in itertools.product(first, second):
            name = covariance_name(one, other)
            if name not in self.sums:
                name = covariance_name(other, one)
            parts.append(self.sums[name] * first[one] * second[other])
        return total(parts)

    def variance(self, combination: Combination) -> Term:
        """Return the sampling variance of a sum of totals."""
        return abs(self.covariance(combination, combination))  # it can round to just below 0

    def correlation(self, first: Combination, second: Combination) -> Term:
        """Return the correlation of two sums of totals, or 0 if either does not vary."""
        variances = self.variance(first) * self.variance(second)
        correlation = (self.covariance(first, second) / variances.sqrt()).clip(-1, 1)
        correlation = self.if_in_frame(where(variances > 0, correlation))
        return either(correlation.is_known(), correlation, 0)

    def effective_clusters(self, denominator: str, size: Term) -> Term:
        """Return Kish's effective number of clusters, (Σn)² / Σn², for a denominator of Σn."""
        return size.squared() / self.sums[squares_name(denominator)]

    def degrees_of_freedom(self, effective_clusters: Term) -> Term:
        """Return one fewer than the effective clusters, less the share that the strata use up.

        It is at least 1, and null if there is only one cluster.
        """
        share_left = smallest(self.sums[CLUSTER_DEGREES] / (self.count - 1), 1)
        degrees = largest((effective_clusters - 1) * share_left, 1)
        return where((self.count > 1) & effective_clusters.is_known(), degrees)

    def if_in_frame(self, value: Term) -> Term:
        """Return the value. In a frame without the sums it is null, and is never computed."""
        if not self.may_be_absent:
            return value
        # If the selector matches nothing, Polars drops the value before it plans the query.
        is_clustered = cs.by_name(CLUSTER_DEGREES, require_all=False).is_not_null()
        computed = pl.when(is_clustered).then(native.to_expr(value, "clustered"))
        return opaque(pl.coalesce(computed, pl.lit(None, pl.Float64)))


def residual(share: Share, hits: Iterable[str], misses: Iterable[str]) -> Combination:
    """Return x - f·n for a share f = x / n. The share's error is that of this sum, over n."""
    return {**dict.fromkeys(hits, share.complement), **dict.fromkeys(misses, 0 - share.rate)}


@dataclass(frozen=True, eq=False, kw_only=True)
class Clustered(Counted):
    """A proportion of clustered rows. Its hits and misses add up to the effective sample size.

    That size has been multiplied by (z / t)², as by Korn and Graubard (1998), for an interval of
    95%. `at_level` gives it for another level.
    """

    clusters: ClusterSums
    degrees_of_freedom: Term

    def at_level(self, confidence: float) -> Counted:
        """Return the binomial sample whose interval at this level is this evidence's."""
        hits = self.hits
        misses = self.misses
        if confidence != USUAL_LEVEL:
            design_effect = self._extra_width(confidence).squared()
            hits = hits / design_effect
            misses = misses / design_effect
        return Counted(share=self.share, hits=hits, misses=misses, identity=self.identity)

    def where_counted(self, value: Term, otherwise: Term) -> Term:
        # Formulas for a plain table of counts would drop the covariance of the two rates.
        return either(self.clusters.are_given, otherwise, value)

    def log_variances(self) -> LogVariances:
        # Below one effective hit or miss, a normal interval for the logarithm can span many powers
        # of ten. An infinite variance makes the ratios take MOVER-R on Wilson's limits instead.
        too_few = self.clusters.are_given & (smallest(self.hits, self.misses) < 1)
        return LogVariances._make(
            either(too_few, math.inf, variance) for variance in super().log_variances()
        )

    def quantile(self, confidence: float) -> Term:
        if confidence == USUAL_LEVEL:
            return super().quantile(confidence)
        return super().quantile(confidence) * self._extra_width(confidence)

    def _extra_width(self, confidence: float) -> Term:
        """Return t / z at a level over t / z at 95%, or 1 in a row that was not clustered."""
        at_level = functools.partial(t_over_z, degrees_of_freedom=self.degrees_of_freedom)
        ratio = self.clusters.if_in_frame(at_level(confidence) / at_level(USUAL_LEVEL))
        return either(ratio.is_known(), ratio, 1)
