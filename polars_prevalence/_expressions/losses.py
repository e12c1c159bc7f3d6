"""The Brier score and the log loss, and their confidence intervals.

Each is the mean of a loss that every row has. At a prevalence p, it is p times the mean loss of the
positives, plus 1 - p times that of the negatives.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from polars_prevalence._expressions.class_lists import (
    class_lists,
    split_by_class,
)
from polars_prevalence._expressions.group_prevalence import GroupPrevalence
from polars_prevalence._expressions.list_struct import summarise_as_terms
from polars_prevalence._expressions.rows import Rows, as_term
from polars_prevalence._graph.terms import (
    ONE,
    Operand,
    Term,
    choose,
    defined,
    either,
    largest,
    opaque,
    smallest,
)
from polars_prevalence._limits.diagnostic_test import from_cells
from polars_prevalence._limits.evidence import Counted, Evidence, Moves, Share, ShareLimits
from polars_prevalence._limits.mover import Interval, bounded_interval, mover
from polars_prevalence._limits.proportions import normal_quantile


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
    positives, negatives = _evidence_by_class(loss, rows, probability)
    if prevalence is None:
        share_positive: Evidence = _own_prevalence(positives, negatives)
    else:  # the evidence that any test would have at this prevalence
        share_positive = prevalence.apply_to(from_cells([ONE] * 4, strict=True)).evidence[-1]
    sources = [share_positive, positives, negatives]

    def formula(moves: Moves) -> Term:
        return _mix(*[moves.get(source, source.share).rate for source in sources])

    estimate = formula({})
    lower, upper = mover(estimate, formula, sources, confidence, {})
    known = share_positive.known & positives.known & negatives.known
    # One infinite loss shows that the population's mean is infinite too.
    is_infinite = estimate >= math.inf
    limits = (either(is_infinite, math.inf, lower), upper)
    return bounded_interval(estimate, limits, (0, loss.greatest), known | is_infinite)


def _mix(prevalence: Term, positive_mean: Term, negative_mean: Term) -> Term:
    """Weight the two classes' mean losses. A class with no share may have any mean, or none."""
    from_positives = choose(prevalence > 0, prevalence * positive_mean, 0)
    from_negatives = choose(prevalence < 1, (1 - prevalence) * negative_mean, 0)
    return defined(from_positives + from_negatives)


class _ClassLosses(NamedTuple):
    """The loss, and any weight, of each row of one class."""

    losses: pl.Expr
    weight: pl.Expr | None
    size: pl.Expr

    def sum_and_size(self) -> tuple[Term, Term]:
        weighted = self.losses if self.weight is None else self.losses * self.weight
        return as_term(weighted.sum()), as_term(self.size)


def _losses_by_class(loss: Loss, rows: Rows, probability: pl.Expr) -> list[_ClassLosses]:
    """Return the losses of the positives, and those of the negatives."""
    found = []
    functions = (loss.of_positive, loss.of_negative)
    for members, loss_of in zip(split_by_class(rows, probability), functions, strict=True):
        [probabilities] = members.scores
        size = probabilities.len() if members.weight is None else members.weight.sum()
        found.append(_ClassLosses(loss_of(probabilities), members.weight, size))
    return found


@dataclass(frozen=True, eq=False, kw_only=True)
class _MeanLoss(Evidence):
    """The evidence about one class's mean loss. Its `share` holds that mean.

    Losses are skewed: a few confident mistakes make up much of the sum, and a small sample often
    has none. So each limit is a quantile of a gamma distribution, and first adds half a row to the
    sample. That row has a loss of 0 for the lower limit, and a large loss for the upper.
    """

    variance: Term  # of the mean
    size: Term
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


def _gamma_quantile(mean: Term, variance: Term, z: float) -> Term:
    """Return the quantile, at the normal deviate z, of the gamma with this mean and variance.

    It is Wilson and Hilferty's approximation: the cube root of a gamma variable is nearly normal.
    """
    root_variance = variance / mean.squared() / 9
    root = largest(1 - root_variance + root_variance.sqrt() * z, 0)
    return mean * root * root.squared()


def _evidence_by_class(loss: Loss, rows: Rows, probability: pl.Expr) -> list[_MeanLoss]:
    """Return the evidence about the positives' mean loss, and that about the negatives'."""
    found = []
    losses_by_class = _losses_by_class(loss, rows, probability)
    for class_list, members in zip(class_lists(rows), losses_by_class, strict=True):
        losses = class_list.scores  # this list holds the rows' losses in place of their scores
        summaries = {
            "mean": class_list.mean(losses),
            "variance": class_list.variance_of_mean(losses),
            "size": class_list.size,
            "effective_size": class_list.effective_size,
            "largest": losses.max(),
        }
        terms = summarise_as_terms([class_list.fields(members.losses, members.weight)], summaries)
        evidence = _MeanLoss(
            share=Share.of(terms["mean"]),
            variance=terms["variance"],
            size=terms["size"],
            effective_size=terms["effective_size"],
            large_loss=largest(terms["largest"], loss.of_a_bad_mistake),
            greatest=loss.greatest,
        )
        found.append(evidence)
    return found


def _own_prevalence(positives: _MeanLoss, negatives: _MeanLoss) -> Counted:
    """Return the rows' prevalence p, as a share of a sample that gives it the right variance.

    The linearised variance is (p (1 - p))² (1/m + 1/n), for classes of effective sizes m and n.
    Without sampling weights, that makes the sample's size the number of rows.
    """
    everyone = positives.size + negatives.size
    share = Share(positives.size / everyone, negatives.size / everyone)
    reciprocals = 1 / positives.effective_size + 1 / negatives.effective_size
    size = 1 / (share.rate * share.complement * reciprocals)
    return Counted(share=share, hits=share.rate * size, misses=share.complement * size)
