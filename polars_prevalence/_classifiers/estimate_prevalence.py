"""`estimate_prevalence`: the prevalence among rows that have scores but no labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_prevalence._classifiers.predictions import TRUTH, Predictions
from polars_prevalence._errors import PrevalenceError, rows_text, warn
from polars_prevalence._expressions.label_rule import Label
from polars_prevalence._expressions.rows import like_scores, read_score
from polars_prevalence._graph.inputs import read_confidence
from polars_prevalence._graph.native import with_terms
from polars_prevalence._graph.terms import (
    Term,
    constant,
    defined,
    either,
    from_column,
    largest,
    smallest,
    where,
)
from polars_prevalence._limits.diagnostic_test import Test
from polars_prevalence._limits.evidence import (
    Counted,
    Evidence,
    Exact,
    Moves,
    PrevalenceWithLimits,
    Share,
)
from polars_prevalence._limits.mover import Interval, bounded_interval, mover
from polars_prevalence._limits.proportions import normal_quantile
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._numerics import mixture
from polars_prevalence._tables.columns import require_columns
from polars_prevalence._tables.frames import Table, as_list, collect, to_polars
from polars_prevalence._tables.groups import By, Groups, warn_of_similar_keys
from polars_prevalence._tables.stacking import stack

_RESULT = ("rows", "prevalence", "prevalence_lower", "prevalence_upper", "fit_p_value")
_PRECISION = ("precision", "precision_lower", "precision_upper")
_BINS, _ALARM, _ALL = 5, 0.01, "\0all"


def estimate_prevalence(
    validation: Table,
    live: Table,
    *,
    truth: str,
    score: str,
    by: By = None,
    positive: Label | None = None,
    threshold: float | None = None,
    confidence: float = 0.95,
) -> pl.DataFrame:
    """The prevalence among unlabelled rows, from their scores and a labelled validation set.

    It assumes that each class's scores are distributed as in the validation set, and that only
    their mix has changed. The scores need no calibration. The limits allow for the size of the
    validation set too. Only counts are taken of the live rows, so any number of them streams; the
    result is a DataFrame, sorted by group, which `score` takes as scenarios.

    A row has the `by` columns, ``rows``, ``prevalence`` with its ``_lower`` and ``_upper`` limits,
    and ``fit_p_value``. That is small, and there is a warning, when the scores have shifted in some
    other way: do not trust that row. Scores of only two values seldom show it, and give null.

    Parameters
    ----------
    truth
        The validation set's column of labels, read as in `labels`.
    score
        The column of scores, in both tables.
    by
        Groups of the live rows, such as days.
    threshold
        Adds the live ``precision``, with limits, of calling scores of at least this positive.

    Examples
    --------
    >>> validation = pl.DataFrame({"y": [1] * 100 + [0] * 100, "s": [1] * 95 + [0] * 105})
    >>> live = pl.DataFrame({"s": [1] * 95 + [0] * 905})
    >>> pp.estimate_prevalence(validation, live, truth="y", score="s")["prevalence"].item()
    0.1
    """
    labelled = Predictions(truth=truth, score=[score], positive=positive)
    rows = labelled.reduce(to_polars(validation).lazy())
    monitor = Monitor.of(labelled, {"": rows}, by=by, threshold=threshold, confidence=confidence)
    return monitor.finish([monitor.reduce(to_polars(live).lazy())])


@dataclass(frozen=True, kw_only=True)
class Monitor:
    """What a validation set says. Each part of the live rows is reduced on its own."""

    score: str
    by: By
    confidence: float
    cuts: Sequence[float]  # between the bins, rising
    threshold: float | None
    reached: Sequence[Sequence[int]]  # for each class: its size, then how many reach each cut

    @classmethod
    def of(
        cls,
        labelled: Predictions,
        parts: Mapping[str, pl.DataFrame],
        *,
        by: By,
        threshold: float | None,
        confidence: float,
    ) -> Monitor:
        (score,) = labelled.score
        rows, value = labelled.together(parts, threshold), pl.col(labelled.scores_of(score))
        rows = rows.filter(pl.col(TRUTH).is_not_null(), value.is_not_null())
        classes = [rows.filter(pl.col(TRUTH) == label) for label in (True, False)]
        for side, name in zip(classes, ("positive", "negative"), strict=True):
            if side.is_empty():
                raise PrevalenceError(
                    f"the validation set has no {name} row with a score, and needs both classes"
                )
        cuts = _cuts(classes[0].select(value).to_series(), rows.select(value).to_series())
        called = [] if threshold is None else [labelled.calls_of(score).predicted.loose]
        counts = [pl.len(), *(mask.sum() for mask in (*(value >= cut for cut in cuts), *called))]
        reached = [
            side.select(count.alias(str(n)) for n, count in enumerate(counts)).row(0)
            for side in classes
        ]
        return cls(
            score=score,
            by=by,
            confidence=read_confidence(confidence),
            cuts=cuts,
            threshold=threshold,
            reached=reached,
        )

    def reduce(self, live: pl.LazyFrame) -> pl.DataFrame:
        require_columns(live.collect_schema(), "the live rows", [self.score])
        groups = Groups(live, self.by, (*_RESULT, *_PRECISION))
        cuts = pl.Series([*self.cuts, *as_list(self.threshold)], dtype=pl.Float64)
        cuts = pl.select(
            like_scores(pl.lit(cuts), pl.lit(None, live.collect_schema()[self.score]))
        ).to_series()
        value = pl.col("score")
        counts = (
            n.cast(pl.Int64).alias(f"\0{i}")
            for i, n in enumerate([value.count(), *((value >= cut).sum() for cut in cuts)])
        )
        rows = live.select(*groups.exprs, score=read_score(self.score))
        return collect(
            groups.named(groups.aggregate(rows, *counts, pl.len().cast(pl.Int64).alias(_ALL)))
        )

    def finish(self, parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
        names = [f"\0{n}" for n in range(len(self.reached[0]))]
        stacked = stack([part.lazy() for part in parts])
        groups = Groups(stacked, parts[0].columns[: -len(names) - 1])
        table = collect(groups.aggregate(stacked.with_columns(groups.exprs), pl.sum(*names, _ALL)))
        if unscored := (table[_ALL] - table[names[0]]).sum():
            warn(
                f"left out {rows_text(int(unscored))} of the live ones, for a missing score: "
                "the result is of the others"
            )
        positives, negatives, live = (
            -np.diff(np.array(counts, float)[..., : len(self.cuts) + 1], append=0)
            for counts in (*self.reached, table[names].to_numpy())
        )
        if not mixture.tells_apart(positives, negatives):
            warn(
                "the validation scores do not tell the classes apart, so any prevalence is possible"
            )
        fitted = mixture.fit(positives, negatives, live, normal_quantile(self.confidence))
        found = (
            pl.Series(name, values).fill_nan(None)
            for name, values in zip(_RESULT[1:], fitted, strict=True)
        )
        table = table.with_columns(*found, rows=names[0])
        # The more groups there are, the smaller a p-value must be to mean anything.
        if shifted := (table["fit_p_value"] < _ALARM / max(table.height, 1)).sum():
            warn(
                f"in {rows_text(int(shifted))} of the result, the live scores are no mix of the "
                "validation classes (see fit_p_value), so the prevalence there is not to be trusted"
            )
        terms = {}
        if self.threshold is not None:
            precision = self._precision(rows=from_column(names[0]), flagged=from_column(names[-1]))
            terms = dict(zip(_PRECISION, precision, strict=True))
        result = with_terms(table.lazy().with_columns(pl.col(names).cast(pl.Float64)), terms, "\1")
        named = collect(groups.named(result.select(*groups.keys, *_RESULT, *terms)), in_memory=True)
        warn_of_similar_keys(named, groups.names)
        return named

    def _precision(self, rows: Term, flagged: Term) -> Interval:
        """The flagged rows less the false ones, or the true ones among them: both say it.

        The first is the surer at a high precision and the second at a low one, so they are weighed
        by their widths.
        """
        share, lower, upper = map(from_column, _RESULT[1:4])
        p, q = (
            PrevalenceWithLimits(share=Share.of(share), lower=lower, upper=upper),
            Counted.of(flagged, rows - flagged),
        )
        a, fpr = (Counted.of(constant(n[-1]), constant(n[0] - n[-1])) for n in self.reached)

        def among_flagged(side: int, rate: Evidence) -> Interval:
            def formula(moves: Moves) -> Term:
                x, y, z = (moves.get(e, e.share) for e in (p, rate, q))
                return x[side] * y.rate / z.rate

            return Interval(
                formula({}), *mover(formula({}), formula, [p, rate, q], self.confidence, {})
            )

        true, false = among_flagged(0, a), among_flagged(1, fpr)
        rest = Interval(1 - false.estimate, 1 - false.upper, 1 - false.lower)
        x, y = ((found.upper - found.lower).squared() for found in (true, rest))
        estimate = defined(
            where(flagged > 0, ((true.estimate * y + rest.estimate * x) / (x + y)).clip(0, 1))
        )
        low, high = largest(true.lower, rest.lower, 0), smallest(true.upper, rest.upper, 1)
        agree = low < high
        limits = (
            either(agree, low, smallest(true.lower, rest.lower)),
            either(agree, high, largest(true.upper, rest.upper)),
        )
        # With a few rows, neither limit may be surer than that of the prevalence allows.
        (a_low, a_high), (fpr_low, fpr_high) = (e.ends(self.confidence) for e in (a, fpr))
        least, most = (
            METRICS["ppv"].formula(
                Test.of(Exact(share=x), Exact(share=y.flipped), strict=True).at(at)
            )
            for x, y, at in ((a_high, fpr_low, lower), (a_low, fpr_high, upper))
        )
        limits = (
            smallest(limits[0], either(lower > 0, least, 0)),
            largest(limits[1], either(upper < 1, most, 1)),
        )
        return bounded_interval(estimate, limits, (0, 1))


def _cuts(positives: pl.Series, everyone: pl.Series) -> list[float]:
    """Quantiles of the positives, such that every bin holds a row. A tied one gets its own bin."""
    values = everyone.unique().sort()
    if values.len() < 2:
        raise PrevalenceError(
            "all the validation scores are equal, so they say nothing of the class"
        )
    quantiles = positives.sort().gather([n * positives.len() // _BINS for n in range(1, _BINS)])
    places = values.search_sorted(quantiles, "left").to_list()
    places += [place + 1 for place in places if place == 0 or places.count(place) > 1]
    cuts = []
    for place in range(values.len()) if values.len() <= _BINS + 1 else sorted(set(places)):
        if 0 < place < values.len():
            # Between two values, so that a tied score keeps its bin as Float32 and as Float64.
            middle = values[place - 1] / 2 + values[place] / 2
            cuts.append(middle if middle > values[place - 1] else values[place])
    return cuts
