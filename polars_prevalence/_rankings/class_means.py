"""How clusters and strata change the errors of two means: the positives' and the negatives'.

To first order, the error of every summary of a ranking is made of those two and, for some, that of
the prevalence.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from polars_prevalence._evidence.clusters import ClusterSums, Combination, residual
from polars_prevalence._evidence.evidence import Share
from polars_prevalence._evidence.proportions import t_over_z
from polars_prevalence._graph.terms import Term, either, largest, where
from polars_prevalence._metrics.state import ROUNDING
from polars_prevalence._rankings.class_lists import ClassList
from polars_prevalence._rows.cluster_sums import over_clusters
from polars_prevalence._rows.list_struct import Fields, list_items, summarise_as_terms

Source: TypeAlias = Literal["cases", "controls", "prevalence"]
"""The mean over the positives, the mean over the negatives, or the share that is positive."""

_CLASSES: tuple[Source, Source] = ("cases", "controls")
_DENOMINATORS = {"cases": ["cases"], "controls": ["controls"], "prevalence": _CLASSES}


class ClusteredClasses(NamedTuple):
    """The sums over the clusters of each class's size, and of its deviations from its mean."""

    clusters: ClusterSums
    of_classes: Mapping[str, Term]

    def variance(self, source: Source) -> Term:
        """Return a source's sampling variance. A class's is unknown if it is in one cluster."""
        variance = self.clusters.variance(self._error(source))
        if source == "prevalence":
            return variance
        # As in Obuchowski (1997), K / (K - 1) is of the clusters that have this class.
        everyone = self.clusters.count
        own = self.of_classes[f"{source}_clusters"]
        return where(own > 1, variance * (everyone - 1) / everyone * own / (own - 1))

    def covariance(self, first: Source, second: Source) -> Term:
        """Return the sampling covariance of two sources."""
        return self.clusters.covariance(self._error(first), self._error(second))

    def correlations(self, sources: Sequence[Source]) -> dict[tuple[Source, Source], Term]:
        """Return the correlation of the errors of each two of these sources."""
        return {
            (first, second): self.clusters.correlation(self._error(first), self._error(second))
            for first, second in itertools.combinations(sources, 2)
        }

    def effective_clusters(self, source: Source) -> Term:
        """Return Kish's effective number of the clusters that a source rests on."""
        return self.clusters.effective_clusters(source, self._size(source))

    def shrinkage(self, source: Source, confidence: float) -> Term:
        """Return what to divide a source's sample size by: its design effect, times (t / z)²."""
        degrees = self.clusters.degrees_of_freedom(self.effective_clusters(source))
        return self.design_effect(source) * t_over_z(confidence, degrees).squared()

    def design_effect(self, source: Source) -> Term:
        """Return a source's variance over that of independent rows, but no less than 1.

        Where no row deviates, nothing shows that a cluster's rows differ, and each counts once.
        """
        independent, rows = self._if_independent(source)
        variance = self.variance(source)
        ratio = either(
            independent > ROUNDING**2,
            variance / independent,
            rows / self.effective_clusters(source),
        )
        return where(variance.is_known(), largest(ratio, 1))

    def _if_independent(self, source: Source) -> tuple[Term, Term]:
        """Return a source's variance, and its effective size, if the rows were independent."""
        if source != "prevalence":
            return self.of_classes[f"{source}_variance"], self.of_classes[f"{source}_rows"]
        rate, complement = self._prevalence
        cases, controls = (self.of_classes[f"{name}_rows"] for name in _CLASSES)
        return (rate * complement).squared() * (1 / cases + 1 / controls), cases + controls

    @property
    def _prevalence(self) -> Share:
        everyone = self._size("prevalence")
        return Share(self._size("cases") / everyone, self._size("controls") / everyone)

    def _size(self, source: Source) -> Term:
        if source == "prevalence":
            return self._size("cases") + self._size("controls")
        return self.of_classes[f"{source}_size"]

    def _error(self, source: Source) -> Combination:
        """Return the sum of totals whose error is, to first order, that of the source."""
        if source != "prevalence":
            return {f"{source}_deviation": 1 / self._size(source)}
        parts = residual(self._prevalence, ["cases"], ["controls"])
        return {name: (1 / self._size(source)) * part for name, part in parts.items()}


def summarise_with_clusters(
    steps: Sequence[Fields],
    summaries: Fields,
    classes: tuple[ClassList, ClassList],
    values: tuple[pl.Expr, pl.Expr],
) -> tuple[dict[str, Term], ClusteredClasses | None]:
    """Return some summaries and, if the rows are clustered, the errors of the values' two means."""
    positives, negatives = classes
    sampling = positives.sampling
    if not sampling.is_clustered:
        return summarise_as_terms(steps, summaries), None

    own: dict[str, pl.Expr] = {}
    of_classes = {}
    for name, members, value in zip(_CLASSES, classes, values, strict=True):
        own[f"{name}_values"] = value.implode()
        of_classes[f"{name}_size"] = members.size
        of_classes[f"{name}_rows"] = members.effective_size
        of_classes[f"{name}_variance"] = members.variance_of_mean(list_items(f"{name}_values"))
        of_classes[f"{name}_clusters"] = members.cluster_count

    # One list of all the rows: first the positives, and then the negatives.
    stacked = {
        name: positives.column(name).append(negatives.column(name)) for name in sampling.columns
    }
    totals: dict[str, pl.Expr] = {}
    for name, members in zip(_CLASSES, classes, strict=True):
        value = list_items(f"{name}_values")
        totals[name] = _padded(members.weighted(_ones(members)), members, classes)
        deviation = members.weighted(value - members.mean(value))
        totals[f"{name}_deviation"] = _padded(deviation, members, classes)
    stack = {f"all_{name}": column.implode() for name, column in (stacked | totals).items()}

    design = {name: list_items(f"all_{name}") for name in stacked}
    summed = {name: list_items(f"all_{name}") for name in totals}
    sums = over_clusters(sampling, design, summed, _DENOMINATORS)
    terms = summarise_as_terms(
        [*steps, own, stack, *sums.steps], {**summaries, **of_classes, **sums.summaries}
    )
    return {name: terms[name] for name in summaries}, ClusteredClasses(ClusterSums(terms), terms)


def _ones(members: ClassList) -> pl.Expr:
    return members.scores.is_not_null().cast(pl.Float64)


def _padded(values: pl.Expr, members: ClassList, classes: tuple[ClassList, ClassList]) -> pl.Expr:
    """Extend one class's values to all the rows, with 0 for the other class."""
    positives, negatives = classes
    if members is positives:
        return values.append(_ones(negatives) * 0)
    return (_ones(positives) * 0).append(values)
