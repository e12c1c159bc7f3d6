"""The work of `estimate_prevalence`, which the function and the `monitor` command share.

The scores are cut into a few bins. The validation positives, the validation negatives and the live
rows are counted in them, and `_numerics/mixture.py` fits the prevalence to those counts.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from polars_prevalence._classifiers.arguments import group_keys, name_of
from polars_prevalence._classifiers.combined_rows import combine
from polars_prevalence._classifiers.live_precision import live_precision
from polars_prevalence._classifiers.predictions import TRUTH, Predictions
from polars_prevalence._classifiers.sweep import round_like_scores
from polars_prevalence._errors import PrevalenceError, rows_text, warn
from polars_prevalence._expressions.rows import read_score
from polars_prevalence._graph.inputs import read_confidence
from polars_prevalence._graph.native import with_terms
from polars_prevalence._graph.terms import constant, from_column
from polars_prevalence._limits.evidence import Counted, PrevalenceWithLimits, Share
from polars_prevalence._limits.proportions import normal_quantile
from polars_prevalence._numerics import mixture
from polars_prevalence._tables.columns import Column, require_columns
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.groups import Groups, warn_of_similar_keys
from polars_prevalence._tables.naming import temporary_prefix
from polars_prevalence._tables.stacking import stack

_FITTED = ("prevalence", "prevalence_lower", "prevalence_upper", "fit_p_value")
_PRECISION = ("precision", "precision_lower", "precision_upper")
_BINS = 5
_FALSE_ALARM_RATE = 0.01  # of the warning that the model does not fit, over all the groups


class ClassCounts(NamedTuple):
    """The counts of one class of the validation set."""

    rows: int
    reaching: Sequence[int]  # how many rows reach each edge
    flagged: int  # how many reach the threshold; 0 without one

    @property
    def in_bins(self) -> NDArray[np.float64]:
        """How many rows lie in each bin."""
        return _counts_in_bins([self.rows, *self.reaching])

    @property
    def flagged_share(self) -> Counted:
        """The share of the rows that reach the threshold."""
        return Counted.of(constant(self.flagged), constant(self.rows - self.flagged))


@dataclass(frozen=True, eq=False, kw_only=True)
class Monitor:
    """A summary of a validation set, ready to estimate the prevalence among live rows.

    To run it, count each part of the live rows with `reduce`, and give the counts to `finish`.
    """

    score: Column
    by: Sequence[Column]
    confidence: float
    threshold: float | None
    edges: Sequence[float]  # between the bins, rising
    positives: ClassCounts
    negatives: ClassCounts

    @classmethod
    def from_validation(
        cls,
        labelled: Predictions,
        parts: Mapping[str, pl.DataFrame],
        *,
        by: Sequence[Column],
        threshold: float | None,
        confidence: float,
    ) -> Monitor:
        """Choose the bins, and count each class in them, from the reduced validation parts."""
        (model,) = labelled.models
        combined = combine(labelled, parts, threshold)
        flagged = pl.lit(False) if threshold is None else combined.is_called_positive(model)
        rows = combined.frame.select(TRUTH, score=combined.score(model), flagged=flagged)
        rows = rows.drop_nulls([TRUTH, "score"])
        positives = rows.filter(pl.col(TRUTH))
        negatives = rows.filter(~pl.col(TRUTH))
        for name, members in (("positive", positives), ("negative", negatives)):
            if members.is_empty():
                raise PrevalenceError(
                    f"the validation set has no {name} row with a score, and needs both classes"
                )
        edges = _choose_edges(positives["score"], rows["score"])
        return cls(
            score=labelled.score[0],
            by=by,
            confidence=read_confidence(confidence),
            threshold=threshold,
            edges=edges,
            positives=_count_class(positives, edges),
            negatives=_count_class(negatives, edges),
        )

    @property
    def _reaching_columns(self) -> list[str]:
        """The columns that count the live rows which reach each edge."""
        return [f"reaching{number}" for number in range(len(self.edges))]

    def reduce(self, live: pl.LazyFrame) -> pl.DataFrame:
        """Count some live rows by group: all, those with a score, and those reaching each edge."""
        require_columns(live.collect_schema(), "the live rows", [self.score])
        groups = Groups(live, self.by, ("rows", *_FITTED, *_PRECISION))
        cuts = dict(zip(self._reaching_columns, self.edges, strict=True))
        if self.threshold is not None:
            cuts["flagged"] = self.threshold
        rounded = round_like_scores(list(cuts.values()), live, self.score)

        score = pl.col("score")
        counts = {"all_rows": pl.len(), "rows": score.count()}
        for name, cut in zip(cuts, rounded, strict=True):
            counts[name] = (score >= cut).sum()
        rows = live.select(*groups.exprs, score=read_score(self.score))
        aggregations = [count.cast(pl.Int64).alias(name) for name, count in counts.items()]
        table = collect(groups.aggregate(rows, *aggregations))
        return table.rename(dict(zip(groups.keys, group_keys(self.by), strict=True)))

    def finish(self, parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
        """Add up the counts of the parts, and return the estimate for each group."""
        keys = group_keys(self.by)
        stacked = stack([part.lazy() for part in parts])
        groups = Groups(stacked, keys)
        counts = [name for name in parts[0].columns if name not in keys]
        table = collect(groups.aggregate(stacked.with_columns(groups.exprs), pl.sum(*counts)))
        unscored = int((table["all_rows"] - table["rows"]).sum())
        if unscored:
            warn(
                f"left out {rows_text(unscored)} of the live ones, for a missing score: "
                "the result is of the others"
            )

        table = self._with_prevalence(table)
        shown = [*groups.keys, "rows", *_FITTED]
        if self.threshold is not None:
            table = self._with_precision(table)
            shown += _PRECISION
        names = [name_of(key) for key in self.by]
        result = table.select(shown).rename(dict(zip(groups.keys, names, strict=True)))
        warn_of_similar_keys(result, names)
        return result

    def _with_prevalence(self, table: pl.DataFrame) -> pl.DataFrame:
        """Fit each group's prevalence to its counts, and warn where it cannot be trusted."""
        positives = self.positives.in_bins
        negatives = self.negatives.in_bins
        live = _counts_in_bins(table.select("rows", *self._reaching_columns).to_numpy())
        if not mixture.tells_apart(positives, negatives):
            warn(
                "the validation scores do not tell the classes apart, so any prevalence is possible"
            )
        fitted = mixture.fit(positives, negatives, live, normal_quantile(self.confidence))
        table = table.with_columns(
            pl.Series(name, values).fill_nan(None)
            for name, values in zip(_FITTED, fitted, strict=True)
        )
        # Bonferroni's correction: the more groups there are, the smaller a p-value must be.
        misfits = int((table["fit_p_value"] < _FALSE_ALARM_RATE / max(table.height, 1)).sum())
        if misfits:
            warn(
                f"in {rows_text(misfits)} of the result, the live scores are no mix of the "
                "validation classes (see fit_p_value), so the prevalence there is not to be trusted"
            )
        return table

    def _with_precision(self, table: pl.DataFrame) -> pl.DataFrame:
        """Add the precision among each group's flagged rows, with its limits."""
        flagged = from_column("flagged")
        precision = live_precision(
            prevalence=PrevalenceWithLimits(
                share=Share.of(from_column("prevalence")),
                lower=from_column("prevalence_lower"),
                upper=from_column("prevalence_upper"),
            ),
            flagged=Counted.of(flagged, from_column("unflagged")),
            sensitivity=self.positives.flagged_share,
            false_positive_rate=self.negatives.flagged_share,
            confidence=self.confidence,
        )
        floats = table.lazy().with_columns(
            pl.col("flagged").cast(pl.Float64),
            unflagged=(pl.col("rows") - pl.col("flagged")).cast(pl.Float64),
        )
        terms = dict(zip(_PRECISION, precision, strict=True))
        return collect(with_terms(floats, terms, temporary_prefix(table.columns)), in_memory=True)


def _count_class(members: pl.DataFrame, edges: Sequence[float]) -> ClassCounts:
    reaching = [int((members["score"] >= edge).sum()) for edge in edges]
    return ClassCounts(members.height, reaching, int(members["flagged"].sum()))


def _counts_in_bins(reaching: ArrayLike) -> NDArray[np.float64]:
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
