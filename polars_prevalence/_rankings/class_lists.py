"""The scores of the positives and of the negatives, gathered into lists in one struct.

`list_struct.py` describes the struct. Once a class's list is sorted, a binary search tells how much
of the class is above any score. That is cheaper than sorting all the rows, and it handles ties
exactly.
"""

from __future__ import annotations

from typing import NamedTuple

import polars as pl

from polars_prevalence._rows.list_struct import Fields, ListFrame, as_boolean, list_items
from polars_prevalence._rows.rows import Rows
from polars_prevalence._rows.sampling import CheckedSampling


class ClassRows(NamedTuple):
    """The rows of one class, as expressions on the caller's frame."""

    scores: list[pl.Expr]  # one for each model
    design: dict[str, pl.Expr]  # as in `CheckedSampling.columns`


def split_by_class(rows: Rows, *scores: pl.Expr) -> tuple[ClassRows, ClassRows]:
    """Return the positive and the negative rows that have every score, and a weight above 0."""

    def keep(is_member: pl.Expr) -> ClassRows:
        kept = pl.all_horizontal(is_member, *[score.is_not_null() for score in scores])
        if rows.sampling.weight is not None:
            kept &= rows.sampling.weight > 0
        design = {
            name: pl.when(kept).then(column).filter(kept)  # `when` repeats a literal
            for name, column in rows.sampling.columns.items()
        }
        return ClassRows([score.filter(kept) for score in scores], design)

    truth = as_boolean(rows.truth)
    return keep(truth), keep(~truth)


class ClassList(NamedTuple):
    """One class inside the struct: a list of its scores and one for each column of the design.

    The methods give expressions that are valid only in a step of `summarise`. An argument named
    `values` has one value for each row of the class, in the order of the list.
    """

    name: str  # of the field that holds the scores
    sampling: CheckedSampling

    @property
    def is_weighted(self) -> bool:
        return self.sampling.weight is not None

    def field(self, column: str) -> str:
        """Name the field that holds one of `CheckedSampling.columns`."""
        return f"{self.name}_{column}"

    @property
    def scores(self) -> pl.Expr:
        return list_items(self.name)

    @property
    def weights(self) -> pl.Expr:
        return self.column("weight")

    def column(self, name: str) -> pl.Expr:
        """Return the class's weights, clusters or strata: one of `CheckedSampling.columns`."""
        return list_items(self.field(name))

    def fields(self, scores: pl.Expr, design: Fields) -> dict[str, pl.Expr]:
        """Return the fields that hold this class, in the order of its rows."""
        fields = {self.field(name): column.implode() for name, column in design.items()}
        return {self.name: scores.implode(), **fields}

    @property
    def cluster_count(self) -> pl.Expr:
        """The number of clusters that have this class. Without clusters, each row is one."""
        if self.sampling.cluster is None:
            return self.effective_size
        return self.column("cluster").n_unique()

    @property
    def size(self) -> pl.Expr:
        """The number of rows, or the sum of their weights."""
        if self.is_weighted:
            return pl.field(self.field("weight")).list.sum()
        return pl.field(self.name).list.len().cast(pl.Float64)

    @property
    def effective_size(self) -> pl.Expr:
        """The effective sample size. Under sampling weights it is Kish's, (Σw)² / Σw²."""
        if self.sampling.has_sampling_weights:
            return self.size**2 / self.sum(self.weights)
        return self.size

    def weighted(self, values: pl.Expr) -> pl.Expr:
        """Multiply each value by its row's weight, if there are weights."""
        return values * self.weights if self.is_weighted else values

    def sum(self, values: pl.Expr) -> pl.Expr:
        """Return the weighted sum of the values."""
        return self.weighted(values).sum()

    def mean(self, values: pl.Expr) -> pl.Expr:
        """Return the weighted mean of the values."""
        return self.sum(values) / self.size

    def variance_of_mean(self, values: pl.Expr) -> pl.Expr:
        """Return the sampling variance of `mean`, or null unless the effective size is above 1.

        It is s² / n. Under sampling weights it is the linearised Σw²(x - mean)² / (Σw)², times
        n / (n - 1) for the effective size n.
        """
        squared_deviations = (values - self.mean(values)) ** 2
        if self.sampling.has_sampling_weights:
            squared_deviations = squared_deviations * self.weights
        n = self.effective_size
        return pl.when(n > 1).then(self.sum(squared_deviations) / self.size**2 * n / (n - 1))

    def size_at_least(self, thresholds: pl.Expr, *, with_ties: bool = True) -> pl.Expr:
        """For each threshold, return how much of this sorted class scores at least that.

        Without the ties, it is how much scores more.
        """
        position = self.scores.search_sorted(thresholds, "left" if with_ties else "right")
        if not self.is_weighted:
            return self.size - position
        weight_from_here_on = self.weights.cum_sum(reverse=True).append(pl.lit(0.0))
        return weight_from_here_on.gather(position)


def class_lists(rows: Rows, suffix: str = "") -> tuple[ClassList, ClassList]:
    """Return the positives and the negatives. A suffix keeps a second model's fields apart."""
    positives = ClassList(f"positives{suffix}", rows.sampling)
    negatives = ClassList(f"negatives{suffix}", rows.sampling)
    return positives, negatives


def sorted_classes(rows: Rows, score: pl.Expr, others: Fields | None = None) -> list[Fields]:
    """Return the steps that gather any other fields, and both classes from the lowest score up."""
    gather = dict(others or {})
    sorting: list[Fields] = []
    for class_list, members in zip(class_lists(rows), split_by_class(rows, score), strict=True):
        (scores,) = members.scores
        if not rows.sampling.is_clustered:  # there is at most one column to sort beside the scores
            weights = {name: column.sort_by(scores) for name, column in members.design.items()}
            gather |= class_list.fields(scores.sort(), weights)
            continue
        fields = class_list.fields(scores, members.design)
        gather |= fields
        sorting += ListFrame([], list(fields)).sort([class_list.name]).steps
    return [gather, *sorting]
