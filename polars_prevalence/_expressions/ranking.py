"""From rows of labels and scores to the summaries of a ranking."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import polars as pl

from polars_prevalence._expressions.class_lists import (
    SortedClass,
    classes,
    fields_of,
    items,
    members,
    packed,
    summarise,
)
from polars_prevalence._expressions.counts import Counts
from polars_prevalence._expressions.label_rule import Label, Labels
from polars_prevalence._expressions.labels import counts_from_rows
from polars_prevalence._expressions.rows import (
    PredictedRows,
    Rows,
    reaches_threshold,
    read_probability,
    read_rows,
    read_score,
)
from polars_prevalence._expressions.sampling import Sampling
from polars_prevalence._graph.checks import PROBABILITY
from polars_prevalence._graph.inputs import Input, as_expr, read, read_confidence
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._graph.terms import (
    Term,
    choose,
    defined,
    either,
    largest,
    opaque,
    smallest,
    total,
)
from polars_prevalence._limits.diagnostic_test import Test, from_cells
from polars_prevalence._limits.evidence import Moves
from polars_prevalence._limits.mover import Interval, bounded_interval
from polars_prevalence._limits.proportions import (
    lower_limit_of_all_successes,
    normal_quantile,
    wilson,
)
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._metrics.state import ROUNDING

_Loss: TypeAlias = Callable[[pl.Expr], pl.Expr]


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Rows of true labels and scores, where higher means more likely positive.

    Make one with `pp.ranking`.
    """

    _rows: Rows
    _scores: Input

    @cached_property
    def _score(self) -> pl.Expr:
        return read_score(self._scores)

    @property
    def _classes(self) -> tuple[SortedClass, SortedClass]:
        return classes(self._rows)

    def _summarise(
        self, summary: pl.Expr, *stages: Mapping[str, pl.Expr], **scalars: pl.Expr
    ) -> pl.Expr:
        lists = {}
        for side, (scores, *weights) in members(self._rows, self._score):
            lists[side.name] = scores.sort().implode()
            lists |= {f"{side.name}_weight": w.sort_by(scores).implode() for w in weights}
        return summarise(lists | scalars, *stages, summary=summary)

    @property
    def _auc(self) -> pl.Expr:
        positive, negative = self._classes
        # One search for each positive, as they are usually the fewer.
        lost = positive.sum(negative.outranking(positive))
        pairs = 2 * positive.size * negative.size
        return (pairs - lost) / pairs

    def roc_auc(self) -> pl.Expr:
        """The area under the ROC curve: the chance that a positive outranks a negative.

        Ties count half. It does not depend on the prevalence, and is null without both classes.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
        >>> rows.select(pp.ranking("y", "s").roc_auc()).item()
        0.75
        """
        return _share(self._summarise(self._auc), "roc_auc")

    def roc_auc_interval(self, confidence: float = 0.95) -> pl.Expr:
        """`roc_auc` with DeLong's limits: a struct of `estimate`, `lower` and `upper`.

        The limits need two rows of each class. Where DeLong's variance is 0, as at an AUC of 1,
        they rest on the k independent pairs that the smaller class gives: at 1, the lower limit is
        ``(α/2)^(1/k)``.
        """
        return self._auc_interval(read_confidence(confidence))[0].to_expr("roc_auc", "native")

    def _auc_interval(self, confidence: float) -> tuple[Interval, Term]:
        """The interval, and the variance."""
        positive, negative = self._classes
        lost, won = positive.placements(negative), negative.placements(positive)
        sampling = positive.variance_of_mean(lost) + negative.variance_of_mean(won)
        unseen = positive.unseen_variance(negative, 1 - won) + negative.unseen_variance(
            positive, lost
        )
        pairs = pl.min_horizontal(side.effective_size for side in self._classes)
        auc, variance, k = fields_of(
            self._summarise(packed(self._auc.clip(0, 1), sampling + unseen, pairs)), 3
        )
        half, alike = (
            variance.sqrt() * normal_quantile(confidence),
            lower_limit_of_all_successes(k, confidence),
        )
        flat = half < ROUNDING  # sums of weights are rounded
        # A flawed ranking gets no higher a lower limit than a perfect one would.
        lower = either(flat, auc * alike, smallest(auc - half, alike))
        limits = lower, either(flat, 1 - (1 - auc) * alike, largest(auc + half, 1 - alike))
        return bounded_interval(defined(auc), limits, (0, 1), half.is_known()), variance

    def average_precision(self, prevalence: Input | None = None) -> pl.Expr:
        """The precision at each distinct score, weighted by the rise in recall there.

        Parameters
        ----------
        prevalence
            Where precision is taken: by default, the rows' own. A column must be constant within
            each group.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
        >>> ranking = pp.ranking("y", "s")
        >>> rows.select(ranking.average_precision(), rare=ranking.average_precision(0.01)).row(0)
        (0.8333..., 0.5099...)
        """
        positive, negative = self._classes
        precision = self._precision(
            prevalence,
            positive.beyond(positive.scores, "left"),
            negative.beyond(positive.scores, "left"),
        )
        mean = positive.sum(precision) / positive.size
        return _share(self._summarise(mean, **self._place(prevalence)), "average_precision")

    def _place(self, prevalence: Input | None) -> dict[str, pl.Expr]:
        """The group's one prevalence, if it has one."""
        if prevalence is None:
            return {}
        p = to_expr(
            defined(read(prevalence, "prevalence", PROBABILITY, strict=self._rows.strict)),
            "prevalence",
        )
        varies = "prevalence must be the same in every row of a group"
        return {"prevalence": pl.coalesce(fail_where(p.n_unique() > 1, varies), p.first())}

    def average_precision_interval(
        self, prevalence: Input | None = None, confidence: float = 0.95
    ) -> pl.Expr:
        """`average_precision` with its limits: a struct of `estimate`, `lower` and `upper`.

        It is `mover` over three sources of error: the whole curve of false positive rates at its
        Wilson limits, the sample of positives, and the prevalence if it is the rows' own. At a low
        prevalence the estimate rests on the few highest negatives, and is too high on average.
        """
        confidence, (positive, _) = read_confidence(confidence), self._classes
        found = {
            cell: side.beyond(positive.scores, "left").implode()
            for cell, side in zip(("tp", "fp"), self._classes, strict=True)
        }
        tp, fp = items("tp"), items("fp")

        def at_end(evidence: int, end: int, test: Test) -> Moves:
            return {test.evidence[evidence]: test.evidence[evidence].ends(confidence)[end]}

        def mean(values: pl.Expr) -> pl.Expr:
            return positive.sum(values) / positive.size

        # A positive counts by its own precision, and by raising that of all below it.
        curve = items("precision")
        gain = curve * (1 - curve) / tp
        influence = (
            curve + (gain * items("positive_weight") if positive.weighted else gain).cum_sum()
        )
        moved = [
            mean(self._precision(prevalence, tp, fp, functools.partial(at_end, evidence, end)))
            for evidence in (1, 2)  # of the controls, and of the prevalence
            for end in (0, 1)
        ]
        summary = packed(
            mean(curve).clip(0, 1),
            positive.variance_of_mean(influence),
            positive.effective_size,
            *moved,
        )
        stages = (found, {"precision": self._precision(prevalence, tp, fp).implode()})
        estimate, variance, size, *others = fields_of(
            self._summarise(summary, *stages, **self._place(prevalence)), 7
        )
        worth = either(variance > ROUNDING**2, estimate * (1 - estimate) / variance, size)
        low, high = wilson(estimate * worth, (1 - estimate) * worth, confidence)
        drop, rise = (
            total((x - estimate).squared() for x in ends).sqrt()
            for ends in ([low, *others[::2]], [high, *others[1::2]])
        )
        interval = bounded_interval(
            defined(estimate),
            (estimate - drop, estimate + rise),
            (0, 1),
            variance.is_known(),
            others[0].is_known(),
        )
        return interval.to_expr("average_precision", "native")

    def _precision(
        self,
        prevalence: Input | None,
        tp: pl.Expr,
        fp: pl.Expr,
        moves: Callable[[Test], Moves] | None = None,
    ) -> pl.Expr:
        """At each positive's score, from what reaches it. It is NaN where it is undefined."""
        positive, negative = self._classes
        cells = [opaque(cell) for cell in (tp, fp, positive.size - tp, negative.size - fp)]
        weights = [opaque(side.size / side.effective_size) for side in self._classes] * 2
        variances = (
            [cell * w for cell, w in zip(cells, weights, strict=True)] if self._rows.sampled else []
        )
        test = from_cells(cells, variances, strict=True)
        if prevalence is not None:
            test = test.at(opaque(pl.field("prevalence")))
        if moves:
            test = test.moved(moves(test))
        return to_expr(METRICS["ppv"].term(test), "ppv").fill_null(math.nan)

    def brier(self, prevalence: Input | None = None) -> pl.Expr:
        """The mean squared error of the scores as probabilities, which must be from 0 to 1.

        With a `prevalence` the rows are reweighted to it, and the probabilities are taken as they
        are: move them first with `shift_prior`, if they were trained at another.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 0], "s": [0.9, 0.4]})
        >>> rows.select(pp.ranking("y", "s").brier(0.01)).item()
        0.1585...
        """
        return self._mean_loss(lambda p: (1 - p) ** 2, lambda p: p**2, prevalence, "brier")

    def log_loss(self, prevalence: Input | None = None) -> pl.Expr:
        """The mean of -ln(the probability given to what happened), reweighted as in `brier`.

        Nothing is clipped, so a certainty that was wrong gives ``inf``.
        """
        return self._mean_loss(lambda p: -p.log(), lambda p: -(-p).log1p(), prevalence, "log_loss")

    def _mean_loss(
        self, of_positive: _Loss, of_negative: _Loss, prevalence: Input | None, name: str
    ) -> pl.Expr:
        probability = read_probability(self._scores, strict=self._rows.strict)
        sums = []
        for (_, (p, *weights)), loss in zip(
            members(self._rows, probability), (of_positive, of_negative), strict=True
        ):
            weight = weights[0] if weights else pl.lit(1)
            sums += [(loss(p) * weight).sum(), weights[0].sum() if weights else p.len()]
        x, cases, y, controls = (opaque(value.cast(pl.Float64)) for value in sums)
        if prevalence is None:
            return to_expr(defined((x + y) / (cases + controls)), name)
        at = opaque(self._place(prevalence)["prevalence"])
        return to_expr(
            defined(
                choose(at > 0, at * (x / cases), 0) + choose(at < 1, (1 - at) * (y / controls), 0)
            ),
            name,
        )

    def cut(self, threshold: Input) -> Counts:
        """The counts when a score of at least `threshold` is called positive.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
        >>> rows.select(pp.ranking("y", "s").cut(0.4).at(0.01).ppv()).item()
        0.019801...
        """
        called = reaches_threshold(self._scores, threshold)
        return counts_from_rows(PredictedRows(self._rows, Labels(called, called)))


def _share(value: pl.Expr, name: str) -> pl.Expr:
    """Null for NaN. Sums of weights can round a hair outside [0, 1]."""
    return to_expr(defined(opaque(value).clip(0, 1)), name)


def ranking(
    truth: Input,
    score: Input,
    *,
    positive: Label | None = None,
    weight: Input | None = None,
    frequency: bool = False,
    strict: bool = True,
) -> Ranking:
    """Rows of true labels and scores, as aggregations. A higher score means more likely positive.

    Rows with a missing label, score or weight, or a weight of 0, are left out. The other parameters
    are those of `labels`.
    """
    return Ranking(
        read_rows(truth, positive, Sampling(weight=weight, frequency=frequency), strict=strict),
        as_expr(score, "score"),
    )
