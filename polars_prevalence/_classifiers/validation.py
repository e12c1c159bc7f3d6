"""A validation set, summarised as the counts of each class in a few bins of the score."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from polars_prevalence._classifiers.predictions import TRUTH
from polars_prevalence._errors import PrevalenceError

_BINS = 5


class ClassCounts(NamedTuple):
    """The counts of one class of the validation set."""

    rows: int
    reaching: Sequence[int]  # how many rows reach each edge
    flagged: int  # how many reach the threshold; 0 without one

    @property
    def in_bins(self) -> NDArray[np.float64]:
        """How many rows lie in each bin."""
        return counts_in_bins([self.rows, *self.reaching])


class Validation(NamedTuple):
    """The bins, and the counts in them, of the validation rows that serve some live rows."""

    edges: Sequence[float]  # between the bins, rising
    positives: ClassCounts
    negatives: ClassCounts

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Validation:
        """Summarise rows that each have a truth, a `score` and whether that is `flagged`."""
        positives = rows.filter(pl.col(TRUTH))
        negatives = rows.filter(~pl.col(TRUTH))
        for name, members in (("positive", positives), ("negative", negatives)):
            if members.is_empty():
                raise PrevalenceError(
                    f"the validation set has no {name} row with a score, and needs both classes"
                )
        edges = _choose_edges(positives["score"], rows["score"])
        return cls(edges, _count_class(positives, edges), _count_class(negatives, edges))


def _count_class(members: pl.DataFrame, edges: Sequence[float]) -> ClassCounts:
    reaching = [int((members["score"] >= edge).sum()) for edge in edges]
    return ClassCounts(members.height, reaching, int(members["flagged"].sum()))


def counts_in_bins(reaching: ArrayLike) -> NDArray[np.float64]:
    """Turn the counts at or above the start of each bin into the counts within each bin."""
    return -np.diff(np.asarray(reaching, dtype=np.float64), append=0)


def _choose_edges(positive_scores: pl.Series, all_scores: pl.Series) -> list[float]:
    """Choose edges near the quantiles of the positives, such that every bin holds a row."""
    distinct = all_scores.unique().sort()
    if distinct.len() < 2:
        raise PrevalenceError(
            "all the validation scores are equal, so they say nothing of the class"
        )
    edges = []
    for start in _bin_starts(positive_scores, distinct):
        below = distinct[start - 1]
        above = distinct[start]
        # Midway between two scores, a tied score keeps its bin both as Float32 and as Float64.
        middle = below / 2 + above / 2
        edges.append(middle if middle > below else above)
    return edges


def _bin_starts(positive_scores: pl.Series, distinct: pl.Series) -> list[int]:
    """Return the index among the distinct scores at which each bin starts, but for the first."""
    if distinct.len() <= _BINS + 1:
        return list(range(1, distinct.len()))
    ranks = [step * positive_scores.len() // _BINS for step in range(1, _BINS)]
    quantiles = positive_scores.sort().gather(ranks)
    places: list[int] = distinct.search_sorted(quantiles, "left").to_list()
    starts = set(places)
    for place in places:
        # A quantile that repeats, or is the lowest score, is a large tie, and gets its own bin.
        if place == 0 or places.count(place) > 1:
            starts.add(place + 1)
    return sorted(start for start in starts if 0 < start < distinct.len())
