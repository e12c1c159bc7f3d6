"""The area under the ROC curve, and its confidence interval.

The notation is that of DeLong, DeLong and Clarke-Pearson (1988). There are m positives with scores
X, and n negatives with scores Y. ψ(X, Y) is 1 if X > Y, ½ if they tie, and otherwise 0.

    AUC    = Σ Σ ψ(X, Y) / (m n)
    V10(X) = the mean of ψ(X, Y) over the negatives
    V01(Y) = the mean of ψ(X, Y) over the positives
    S      = S10 / m + S01 / n

S is the variance of the AUC, and S10 and S01 are the sample variances of V10 and V01. For clustered
rows, the deviations of V10 and V01 are first summed within each cluster, and their covariance is
added (Obuchowski, 1997).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from polars_prevalence._evidence.mover import Interval, bounded_interval
from polars_prevalence._evidence.proportions import (
    Limits,
    lower_limit_of_all_successes,
    normal_quantile,
)
from polars_prevalence._evidence.quantiles import t_quantile
from polars_prevalence._graph.terms import Term, defined, either, largest, opaque, smallest
from polars_prevalence._metrics.state import ROUNDING
from polars_prevalence._rankings.class_lists import (
    ClassList,
    class_lists,
    sorted_classes,
)
from polars_prevalence._rankings.class_means import summarise_classes
from polars_prevalence._rows.list_struct import Fields, summarise
from polars_prevalence._rows.rows import Rows

AucMethod: TypeAlias = Literal["delong"] | None
"""DeLong's normal limits and test, or None for the default, which allows for a small class."""


class AucEstimate(NamedTuple):
    """An AUC, or a difference of two, with what its interval needs."""

    estimate: Term
    variance: Term
    independent_pairs: Term
    degrees_of_freedom: Term  # of the variance
    unseen_variance: Term | None = None
    """Under sampling weights, what to allow besides for a heavy row that the sample missed."""
    is_clustered: bool = False

    def is_normal(self, method: AucMethod) -> bool:
        """Return whether the variance is taken as exact. That of clustered rows never is."""
        return method == "delong" and not self.is_clustered

    def half_width(self, confidence: float, method: AucMethod) -> Term:
        """Return the standard error times Student's t or, if it `is_normal`, times z."""
        if self.is_normal(method):
            return self.variance.sqrt() * normal_quantile(confidence)
        return self.variance.sqrt() * t_quantile(confidence, self.degrees_of_freedom)


def roc_auc(rows: Rows, score: pl.Expr) -> Term:
    """Return the AUC of the scores."""
    rows = rows.as_independent
    auc = summarise(sorted_classes(rows, score), _auc(*class_lists(rows)))
    return defined(opaque(auc).clip(0, 1))  # sums of weights can round to just outside [0, 1]


def roc_auc_with_variance(rows: Rows, score: pl.Expr) -> AucEstimate:
    """Return the AUC with DeLong's variance, or Obuchowski's."""
    positives, negatives = class_lists(rows)
    one_minus_v10 = placements(positives, among=negatives)
    v01 = placements(negatives, among=positives)
    unseen_variance = None
    if rows.sampling.has_sampling_weights:
        missed_positive = _variance_from_a_missed_row(positives, negatives, overlap=1 - v01)
        missed_negative = _variance_from_a_missed_row(negatives, positives, overlap=one_minus_v10)
        unseen_variance = missed_positive + missed_negative
    return from_placements(
        sorted_classes(rows, score),
        _auc(positives, negatives).clip(0, 1),
        (positives, negatives),
        (one_minus_v10, v01),
        unseen_variance,
    )


def from_placements(
    steps: Sequence[Fields],
    estimate: pl.Expr,
    classes: tuple[ClassList, ClassList],
    class_placements: tuple[pl.Expr, pl.Expr],
    unseen_variance: pl.Expr | None = None,
) -> AucEstimate:
    """Return an estimate with the variance that follows from each class's `placements`."""
    summaries = {"estimate": estimate}
    if unseen_variance is not None:
        summaries["unseen"] = unseen_variance
    found, means = summarise_classes(steps, summaries, classes, class_placements)
    delong = means.independent_variance("cases") + means.independent_variance("controls")
    # How many pairs of a positive and a negative can be made with no row used twice.
    pairs = smallest(means.rows("cases"), means.rows("controls"))
    if means.clusters is None:
        degrees = largest(pairs - 1, 1)
        return AucEstimate(found["estimate"], delong, pairs, degrees, found.get("unseen"))

    # The positives' placements are 1 - V10, so their covariance with V01 is subtracted.
    variances = means.clustered_variance("cases") + means.clustered_variance("controls")
    covariance = means.clusters.covariance(means.error("cases"), means.error("controls"))
    variance = abs(variances - 2 * covariance)
    clusters = smallest(means.effective_clusters("cases"), means.effective_clusters("controls"))
    effective_pairs = pairs * smallest(delong / variance, 1)
    pairs = either(variance > ROUNDING**2, largest(effective_pairs, clusters), clusters)
    degrees = means.clusters.degrees_of_freedom(clusters)
    return AucEstimate(
        found["estimate"], variance, pairs, degrees, found.get("unseen"), is_clustered=True
    )


def roc_auc_interval(auc: AucEstimate, confidence: float, method: AucMethod = None) -> Interval:
    """Return the AUC with limits on the logit scale, or with DeLong's, which are AUC ± z √S."""
    estimate = auc.estimate
    half_width = auc.half_width(confidence, method)

    # The lower limit of a perfect ranking, which has won each of its independent pairs.
    limit_if_perfect = lower_limit_of_all_successes(auc.independent_pairs, confidence)

    lower, upper = estimate - half_width, estimate + half_width
    if method is None:
        logit_lower, logit_upper = _logit_limits(estimate, half_width)
        # With unequal clusters, the logit's shorter side fails too often, so it is not shortened.
        lower = smallest(lower, logit_lower) if auc.is_clustered else logit_lower
        upper = largest(upper, logit_upper) if auc.is_clustered else logit_upper

    # With no variance, scale the shares of pairs won and lost as a perfect ranking's share is.
    no_variance = half_width < ROUNDING
    lower = either(no_variance, estimate * limit_if_perfect, lower)
    upper = either(no_variance, 1 - (1 - estimate) * limit_if_perfect, upper)

    if auc.unseen_variance is not None:
        lower, upper = _with_unseen_rows(estimate, (lower, upper), auc.unseen_variance, confidence)

    if method is None:
        # A flawed ranking gets no higher a lower limit than a perfect one. The upper mirrors it.
        lower = smallest(lower, limit_if_perfect)
        upper = largest(upper, 1 - limit_if_perfect)
    return bounded_interval(defined(estimate), (lower, upper), (0, 1), half_width.is_known())


def _logit_limits(estimate: Term, half_width: Term) -> Limits:
    """Return the limits logit(AUC) ± half_width / (AUC (1 - AUC)), as AUCs.

    A sample that lacks the few hard cases has both a high AUC and a low variance, so symmetric
    limits are too high. These reach further towards 0.5.
    """
    odds_against = (1 - estimate) / estimate
    factor = (half_width / (estimate * (1 - estimate))).exp()
    return 1 / (1 + odds_against * factor), 1 / (1 + odds_against / factor)


def _with_unseen_rows(estimate: Term, limits: Limits, variance: Term, confidence: float) -> Limits:
    """Move out the limit towards 0.5, for heavy rows that the sample missed.

    One such row would move the AUC by c, and add about c² to its variance. As in Wilson's interval,
    the limit is judged by the variance that holds there. So its distance d from the estimate solves
    d² = d₀² + z² c d, where d₀ is the distance without those rows.
    """
    half_shift = variance.sqrt() * (2 * estimate - 1) * (normal_quantile(confidence) ** 2 / 2)

    def distance(limit: Term, shift: Term) -> Term:
        outwards = largest(shift, 0)
        return outwards + ((limit - estimate).squared() + outwards.squared()).sqrt()

    lower, upper = limits
    return estimate - distance(lower, half_shift), estimate + distance(upper, 0 - half_shift)


def placements(own: ClassList, *, among: ClassList) -> pl.Expr:
    """For each row of one class, return the share of the other class that outranks it.

    Ties count half. For the positives this is 1 - V10, and for the negatives it is V01.
    """
    return _twice_the_size_above(own.scores, among) / (2 * among.size)


def _auc(positives: ClassList, negatives: ClassList) -> pl.Expr:
    """Return the share of all pairs of a positive and a negative that the positive wins."""
    # The positives are looked up among the negatives, because they are usually the fewer.
    twice_the_pairs_lost = positives.sum(_twice_the_size_above(positives.scores, negatives))
    twice_the_pairs = 2 * positives.size * negatives.size
    return (twice_the_pairs - twice_the_pairs_lost) / twice_the_pairs


def _twice_the_size_above(scores: pl.Expr, among: ClassList) -> pl.Expr:
    """For each score, count a class's rows above it twice, and those that tie with it once."""
    return among.size_at_least(scores) + among.size_at_least(scores, with_ties=False)


def _variance_from_a_missed_row(own: ClassList, other: ClassList, *, overlap: pl.Expr) -> pl.Expr:
    """Return the variance to add for one heavy row of a class that the sample may have missed.

    When rows are sampled by risk, the few positives with low scores are kept as seldom as the
    negatives around them. They weigh a lot, and often none is in the sample, so DeLong's variance
    cannot show them. How much heavier they would be is estimated from the other class.

    `overlap` has, for each row of the other class, the share of its pairs that are in the wrong
    order. It is large for the rows that score like this class.
    """
    typical_weight = other.mean(other.weights)
    weight_in_the_overlap = other.sum(other.weights * overlap) / other.sum(overlap)
    times_heavier = (typical_weight / weight_in_the_overlap).fill_nan(1)
    extra_share_of_class = (times_heavier - 1).clip(lower_bound=0) / own.effective_size
    # A row in the midst of the other class loses about half of its pairs.
    return (extra_share_of_class / 2) ** 2
