"""The Brier score and the log loss, and their confidence intervals.

Each is the mean of a loss that every row has. At a prevalence p, it is p times the mean loss of the
positives, plus 1 - p times that of the negatives.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from polars_prevalence._evidence.evidence import Counted, Evidence, Moves, Share, ShareLimits
from polars_prevalence._evidence.mover import Interval, bounded_interval, mover
from polars_prevalence._evidence.proportions import Limits, effective_size, normal_quantile
from polars_prevalence._graph.terms import (
    Operand,
    Term,
    aggregation,
    choose,
    defined,
    either,
    every,
    largest,
    opaque,
    smallest,
)
from polars_prevalence._rankings.class_lists import (
    class_lists,
    split_by_class,
)
from polars_prevalence._rankings.class_means import CLASSES, ClassMeans, Source, summarise_classes
from polars_prevalence._rankings.group_prevalence import GroupPrevalence
from polars_prevalence._rows.list_struct import Fields
from polars_prevalence._rows.rows import Rows


class Loss(NamedTuple):
    """A row's loss, as a function of the probability that it was given of being positive."""

    of_positive: Callable[[pl.Expr], pl.Expr]
    of_negative: Callable[[pl.Expr], pl.Expr]
    greatest: float
    of_a_bad_mistake: float
    """The upper limit allows for an unseen row with this loss, or with the largest seen."""


LOSSES = {
    "brier": Loss(
        of_positive=lambda p: (1 - p) ** 2,
        of_negative=lambda p: p**2,
        greatest=1.0,
        of_a_bad_mistake=1.0,
    ),
    "log_loss": Loss(
        of_positive=lambda p: -p.log(),
        of_negative=lambda p: -(-p).log1p(),
        greatest=math.inf,
        of_a_bad_mistake=-math.log(0.01),  # what happened was given a chance of 1%
    ),
}

_UNSEEN_ROWS = 0.5  # as in Jeffreys's interval for a proportion


def mean_loss(
    loss: Loss, rows: Rows, probability: pl.Expr, prevalence: GroupPrevalence | None
) -> Term:
    """Return the mean loss at a prevalence, or at the rows' own if that is None."""
    positives, negatives = _losses_by_class(loss, rows, probability)
    positive_sum, positive_size = positives.sum_and_size()
    negative_sum, negative_size = negatives.sum_and_size()
    if prevalence is None:
        return defined((positive_sum + negative_sum) / (positive_size + negative_size))
    return _mix(
        opaque(prevalence.value), positive_sum / positive_size, negative_sum / negative_size
    )


def mean_loss_interval(
    loss: Loss,
    rows: Rows,
    probability: pl.Expr,
    prevalence: GroupPrevalence | None,
    confidence: float,
) -> Interval:
    """Return the mean loss with limits by MOVER over the two classes' means and the prevalence."""
    estimate, (lower, upper), known = _by_mover(loss, rows, [probability], prevalence, confidence)
    # One infinite loss shows that the population's mean is infinite too.
    is_infinite = estimate >= math.inf
    limits = (either(is_infinite, math.inf, lower), upper)
    return bounded_interval(estimate, limits, (0, loss.greatest), known | is_infinite)


def paired_loss_difference(
    loss: Loss,
    rows: Rows,
    probabilities: Sequence[pl.Expr],
    prevalence: GroupPrevalence | None,
    confidence: float,
) -> Interval:
    """Return the first of two models' mean loss less the second's, on the rows that both have."""
    estimate, limits, known = _by_mover(loss, rows, probabilities, prevalence, confidence)
    return bounded_interval(estimate, limits, (-loss.greatest, loss.greatest), known)


def _by_mover(
    loss: Loss,
    rows: Rows,
    probabilities: Sequence[pl.Expr],
    prevalence: GroupPrevalence | None,
    confidence: float,
) -> tuple[Term, Limits, Term]:
    """Return a mean loss or a difference of two, its limits, and whether those are known."""
    of_classes, means = _evidence_by_class(loss, rows, probabilities, confidence)
    if prevalence is None:
        # Without sampling weights or clusters, this size is the number of rows.
        share = means.prevalence
        size = effective_size(share, means.independent_variance("prevalence"))
        size = size / means.shrinkage("prevalence", confidence)
        of_prevalence: Evidence = Counted(
            share=share, hits=share.rate * size, misses=share.complement * size
        )
    else:
        of_prevalence = prevalence.evidence
    sources: dict[Source, Evidence] = {"prevalence": of_prevalence, **of_classes}

    sampled = list(sources if prevalence is None else of_classes)
    correlations = {
        (sources[first], sources[second]): correlation
        for (first, second), correlation in means.correlations(sampled).items()
    }
    evidence = list(sources.values())

    def formula(moves: Moves) -> Term:
        return _mix(*[moves.get(piece, piece.share).rate for piece in evidence])

    estimate = formula({})
    limits = mover(estimate, formula, evidence, confidence, correlations)
    return estimate, limits, every(piece.known for piece in evidence)


def _mix(prevalence: Term, positive_mean: Term, negative_mean: Term) -> Term:
    """Weight the two classes' mean losses. A class with no share may have any mean, or none."""
    from_positives = choose(prevalence > 0, prevalence * positive_mean, 0)
    from_negatives = choose(prevalence < 1, (1 - prevalence) * negative_mean, 0)
    return defined(from_positives + from_negatives)


class _ClassLosses(NamedTuple):
    """The loss of each row of one class, and the rows' weights, clusters and strata."""

    losses: pl.Expr
    design: Fields
    size: pl.Expr

    def sum_and_size(self) -> tuple[Term, Term]:
        weighted = self.losses * self.design["weight"] if "weight" in self.design else self.losses
        return aggregation(weighted.sum()), aggregation(self.size)


def _losses_by_class(loss: Loss, rows: Rows, *probabilities: pl.Expr) -> list[_ClassLosses]:
    """Return the losses of the positives, and those of the negatives.

    For two models, a row's loss is the first's less the second's.
    """
    found = []
    functions = (loss.of_positive, loss.of_negative)
    for members, loss_of in zip(split_by_class(rows, *probabilities), functions, strict=True):
        first, *others = members.scores
        losses = loss_of(first) - loss_of(*others) if others else loss_of(first)
        size = members.design["weight"].sum() if "weight" in members.design else first.len()
        found.append(_ClassLosses(losses, members.design, size))
    return found


@dataclass(frozen=True, eq=False, kw_only=True)
class _MeanLoss(Evidence):
    """The evidence about one class's mean loss. Its `share` holds that mean.

    Losses are skewed: a few confident mistakes make up much of the sum, and a small sample often
    has none. So each limit is a quantile of a gamma distribution, and first adds half a row to the
    sample. That row has a loss of 0 for the lower limit, and a large loss for the upper.
    """

    variance: Term  # of the mean
    effective_size: Term
    large_loss: Term
    greatest: float

    @property
    def known(self) -> Term:
        return self.variance.is_known()

    def ends(self, confidence: float) -> ShareLimits:
        z = normal_quantile(confidence)
        lower = _gamma_quantile(*self._with_unseen_row(0), -z)
        upper = _gamma_quantile(*self._with_unseen_row(self.large_loss), z)
        return ShareLimits(Share.of(lower), Share.of(smallest(upper, self.greatest)))

    def _with_unseen_row(self, its_loss: Operand) -> tuple[Term, Term]:
        """Return the mean, and the variance of the mean, once the unseen row is added."""
        n = self.effective_size
        new_n = n + _UNSEEN_ROWS
        deviation = its_loss - self.share.rate
        new_mean = self.share.rate + deviation * _UNSEEN_ROWS / new_n
        sum_of_squares = self.variance * n * (n - 1)
        new_sum_of_squares = sum_of_squares + deviation.squared() * _UNSEEN_ROWS * n / new_n
        return new_mean, new_sum_of_squares / (new_n * (new_n - 1))


class _MeanDifference(_MeanLoss):
    """The evidence about one class's mean difference between two models' losses.

    It can have either sign, so its limits are normal ones. Each first adds half a row with a large
    difference in its own direction.
    """

    def ends(self, confidence: float) -> ShareLimits:
        z = normal_quantile(confidence)
        low_mean, low_variance = self._with_unseen_row(0 - self.large_loss)
        high_mean, high_variance = self._with_unseen_row(self.large_loss)
        lower = low_mean - low_variance.sqrt() * z
        upper = high_mean + high_variance.sqrt() * z
        return ShareLimits(Share.of(lower), Share.of(upper))


def _gamma_quantile(mean: Term, variance: Term, z: float) -> Term:
    """Return the quantile, at the normal deviate z, of the gamma with this mean and variance.

    It is Wilson and Hilferty's approximation: the cube root of a gamma variable is nearly normal.
    """
    root_variance = variance / mean.squared() / 9
    root = largest(1 - root_variance + root_variance.sqrt() * z, 0)
    return mean * root * root.squared()


def _evidence_by_class(
    loss: Loss, rows: Rows, probabilities: Sequence[pl.Expr], confidence: float
) -> tuple[dict[Source, _MeanLoss], ClassMeans]:
    """Return the evidence about each class's mean loss, and the errors that it comes from."""
    classes = class_lists(rows)
    positives, negatives = classes
    fields: dict[str, pl.Expr] = {}
    summaries: dict[str, pl.Expr] = {}
    for name, members, of_rows in zip(
        CLASSES, classes, _losses_by_class(loss, rows, *probabilities), strict=True
    ):
        fields |= members.fields(of_rows.losses, of_rows.design)
        losses = members.scores  # this list holds the rows' losses in place of their scores
        summaries[f"{name}_mean"] = members.mean(losses)
        summaries[f"{name}_largest"] = losses.abs().max()
    values = (positives.scores, negatives.scores)
    terms, means = summarise_classes([fields], summaries, classes, values)

    evidence = {}
    for name in CLASSES:
        kind = _MeanLoss
        large_loss = largest(terms[f"{name}_largest"], loss.of_a_bad_mistake)
        if len(probabilities) > 1:
            # Two models that are alike differ little even in their mistakes.
            kind = _MeanDifference
            seen = largest(terms["cases_largest"], terms["controls_largest"])
            large_loss = either(seen > 0, seen, loss.of_a_bad_mistake)
        size = means.rows(name)
        if means.clusters is not None:
            size = largest(size / means.design_effect(name), 2)
        evidence[name] = kind(
            share=Share.of(terms[f"{name}_mean"]),
            variance=means.independent_variance(name) * means.shrinkage(name, confidence),
            effective_size=size,
            large_loss=large_loss,
            greatest=loss.greatest,
        )
    return evidence, means
