"""The errors of two means, the positives' and the negatives', under any sampling design.

To first order, the error of every summary of a ranking is made of those two and, for some, that of
the prevalence.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from polars_prevalence._evidence.clusters import ClusterSums, Combination, residual
from polars_prevalence._evidence.evidence import Counted, Share
from polars_prevalence._evidence.proportions import t_over_z
from polars_prevalence._graph.terms import ONE, Term, either, largest, where
from polars_prevalence._metrics.state import ROUNDING
from polars_prevalence._rankings.class_lists import ClassList
from polars_prevalence._rows.cluster_sums import over_clusters
from polars_prevalence._rows.list_struct import Fields, ListFrame, list_items, summarise_as_terms

Source: TypeAlias = Literal["cases", "controls", "prevalence"]
"""The mean over the positives, the mean over the negatives, or the share that is positive."""

CLASSES: tuple[Source, Source] = ("cases", "controls")
_DENOMINATORS = {"cases": ["cases"], "controls": ["controls"], "prevalence": CLASSES}


class ClassMeans(NamedTuple):
    """The size of each class, the variance of its mean, and any sums over clusters."""

    of_classes: Mapping[str, Term]
    clusters: ClusterSums | None = None

    def size(self, source: Source) -> Term:
        """Return the number of rows that a source rests on, or the sum of their weights."""
        if source == "prevalence":
            return self.size("cases") + self.size("controls")
        return self.of_classes[f"{source}_size"]

    def rows(self, source: Source) -> Term:
        """Return the number of rows that a source rests on, or Kish's under sampling weights."""
        if source == "prevalence":
            return self.rows("cases") + self.rows("controls")
        return self.of_classes[f"{source}_rows"]

    @property
    def prevalence(self) -> Share:
        """The share of the rows that is positive."""
        return Counted.of(self.size("cases"), self.size("controls")).share

    def independent_variance(self, source: Source) -> Term:
        """Return a source's sampling variance, if the rows are independent.

        That of the prevalence p is (p (1 - p))² (1/m + 1/n), for classes of m and n `rows`.
        """
        if source != "prevalence":
            return self.of_classes[f"{source}_variance"]
        rate, complement = self.prevalence
        return (rate * complement).squared() * (1 / self.rows("cases") + 1 / self.rows("controls"))

    def clustered_variance(self, source: Source) -> Term:
        """Return a source's sampling variance. A class's is unknown if it is in one cluster."""
        assert self.clusters is not None
        variance = self.clusters.variance(self.error(source))
        if source == "prevalence":
            return variance
        # As in Obuchowski (1997), K / (K - 1) is of the clusters that have this class.
        everyone = self.clusters.count
        own = self.of_classes[f"{source}_clusters"]
        return where(own > 1, variance * (everyone - 1) / everyone * own / (own - 1))

    def effective_clusters(self, source: Source) -> Term:
        """Return Kish's effective number of the clusters that a source rests on."""
        assert self.clusters is not None
        return self.clusters.effective_clusters(source, self.size(source))

    def correlations(self, sources: Sequence[Source]) -> dict[tuple[Source, Source], Term]:
        """Return the correlation of each two of these sources. Independent rows have none."""
        if self.clusters is None:
            return {}
        return {
            (first, second): self.clusters.correlation(self.error(first), self.error(second))
            for first, second in itertools.combinations(sources, 2)
        }

    def shrinkage(self, source: Source, confidence: float) -> Term:
        """Return what to divide a source's sample size by: its design effect, times (t / z)²."""
        if self.clusters is None:
            return ONE
        degrees = self.clusters.degrees_of_freedom(self.effective_clusters(source))
        return self.design_effect(source) * t_over_z(confidence, degrees).squared()

    def design_effect(self, source: Source) -> Term:
        """Return a source's clustered variance over that of independent rows, but no less than 1.

        Where no row deviates, nothing shows that a cluster's rows differ, and each counts once.
        """
        independent = self.independent_variance(source)
        variance = self.clustered_variance(source)
        ratio = either(
            independent > ROUNDING**2,
            variance / independent,
            self.rows(source) / self.effective_clusters(source),
        )
        return where(variance.is_known(), largest(ratio, 1))

    def error(self, source: Source) -> Combination:
        """Return the sum of the clusters' totals whose error is, to first order, the source's."""
        if source != "prevalence":
            return {f"{source}_deviation": 1 / self.size(source)}
        parts = residual(self.prevalence, ["cases"], ["controls"])
        return {name: (1 / self.size(source)) * part for name, part in parts.items()}


def summarise_classes(
    steps: Sequence[Fields],
    summaries: Fields,
    classes: tuple[ClassList, ClassList],
    values: tuple[pl.Expr, pl.Expr],
) -> tuple[dict[str, Term], ClassMeans]:
    """Return some summaries, and the errors of the means of a value that each class's rows have."""
    positives, negatives = classes
    sampling = positives.sampling
    own: dict[str, pl.Expr] = {}
    of_classes = {}
    for name, members, value in zip(CLASSES, classes, values, strict=True):
        own[f"{name}_values"] = value.implode()
        of_classes[f"{name}_size"] = members.size
        of_classes[f"{name}_rows"] = members.effective_size
        of_classes[f"{name}_variance"] = members.variance_of_mean(list_items(f"{name}_values"))
        if sampling.is_clustered:
            of_classes[f"{name}_clusters"] = members.cluster_count
    if not sampling.is_clustered:
        terms = summarise_as_terms([*steps, own], {**summaries, **of_classes})
        return terms, ClassMeans(terms)

    # One table of all the rows: first the positives, and then the negatives.
    is_case = positives.scores.is_not_null().append(negatives.scores.is_null())
    deviations = [
        list_items(name) - members.mean(list_items(name))
        for name, members in zip(own, classes, strict=True)
    ]
    columns = {"is_case": is_case, "deviation": deviations[0].append(deviations[1])}
    for part in sampling.columns:
        columns[part] = positives.column(part).append(negatives.column(part))
    rows = ListFrame([*steps, own]).select(columns)

    contributions: dict[str, pl.Expr] = {}
    for name, is_member in zip(
        CLASSES, (list_items("is_case"), ~list_items("is_case")), strict=True
    ):
        contributions[name] = is_member
        contributions[f"{name}_deviation"] = pl.when(is_member).then(list_items("deviation"))
    terms = over_clusters(sampling, rows, contributions, _DENOMINATORS, {**summaries, **of_classes})
    return terms, ClassMeans(terms, ClusterSums(terms))
