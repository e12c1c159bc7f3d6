"""How each interval method computes the limits of a metric. `methods.py` lists the methods.

Each `by_...` function takes the question, which is one metric of one test, and a confidence level.
Its limits may be undefined or out of range: `intervals.py` tidies them afterwards.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from math import inf
from typing import TypeAlias

from polars_prevalence._evidence.evidence import Evidence
from polars_prevalence._evidence.mover import (
    Interval,
    bounds,
    either_limits,
    mover,
    part_way,
    relevant,
    widened,
)
from polars_prevalence._evidence.proportions import BinomialInterval, Limits, exact, wilson
from polars_prevalence._graph.terms import (
    Term,
    constant,
    either,
    every,
    smallest,
    substitute,
    where,
)
from polars_prevalence._limits import ratio_limits
from polars_prevalence._limits.metric_of_test import MetricOfTest
from polars_prevalence._limits.ratios import Ratio
from polars_prevalence._limits.surveys import limits_around_clipped
from polars_prevalence._metrics.registry import METRICS

_PosteriorOdds: TypeAlias = Callable[[Ratio, Interval, Evidence, float], Limits]
"""Gives limits for the odds after a result, from a likelihood ratio's and the prevalence's."""


def by_binomial(interval: BinomialInterval, question: MetricOfTest, confidence: float) -> Limits:
    """Return a binomial interval for a proportion, or map it to a rising function of one."""
    proportion = question.proportion.at_level(confidence)
    lower, upper = interval(proportion.hits, proportion.misses, confidence)
    function = question.entry.of_proportion
    if function is None:
        return lower, upper
    return function(lower), function(upper)


def by_log(question: MetricOfTest, confidence: float) -> Limits:
    """Return the normal interval for the logarithm of the metric's ratio, mapped to the metric.

    For PPV and NPV, that is the logit interval of Mercaldo, Lau and Zhou (2007).
    """
    assert question.ratio is not None
    limits = ratio_limits.by_log(question.ratio, question.test, confidence)
    return _from_ratio(question, limits, confidence, ratio_limits.posterior_odds_by_quotient)


def by_bounds(question: MetricOfTest, confidence: float) -> Limits:
    """Return the metric with all its evidence at the worse limit, and at the better one."""
    if question.ratio is None:
        rates = relevant(question.formula, question.test.rate_evidence)
        return bounds(question.formula, rates, confidence)
    limits = ratio_limits.by_bounds(question.ratio, question.test, confidence)
    return _from_ratio(question, limits, confidence, ratio_limits.posterior_odds_by_bounds)


def by_mover(question: MetricOfTest, confidence: float) -> Limits:
    """Return MOVER's limits for any metric, mended where moving one rate at a time fails."""
    test = question.test
    estimate = question.value(test)
    if not question.evidence:
        return estimate, estimate
    if question.ratio is not None:
        limits = ratio_limits.by_mover(question.ratio, test, confidence)
        return _from_ratio(question, limits, confidence, ratio_limits.posterior_odds_by_quotient)
    if question.is_proportion:  # MOVER of a single proportion is that proportion's own interval
        return by_binomial(wilson, question, confidence)

    limits = mover(
        estimate,
        question.formula,
        question.evidence,
        confidence,
        test.correlations,
        question.turning,
    )
    limits = _allow_for_infinite_estimate(question, limits, confidence)
    limits = _allow_for_products(question, limits, confidence)
    limits = _allow_for_survey(question, limits, confidence)
    limits = _allow_for_sign_change(question, limits, confidence)
    return allow_for_poles(question, limits, confidence)


def by_exact(question: MetricOfTest, confidence: float) -> Limits:
    """Return `by_mover`'s limits, with Clopper and Pearson's in place of each Wilson limit.

    The Wilson limits lie deep inside those terms, as in the parts of a combined test. So the terms
    are built as usual, and each Wilson limit is then replaced wherever it occurs.
    """
    if question.is_proportion:
        return by_binomial(exact, question, confidence)
    replacements: dict[Term, Term] = {}
    for sample in question.binomials:
        ends = zip(sample.ends(confidence), sample.ends_by(exact, confidence), strict=True)
        for wilson_end, exact_end in ends:
            replacements.update(zip(wilson_end, exact_end, strict=True))
    lower, upper = by_mover(question, confidence)
    return substitute(lower, replacements), substitute(upper, replacements)


def _from_ratio(
    question: MetricOfTest, limits: Limits, confidence: float, posterior_odds: _PosteriorOdds
) -> Limits:
    """Map the limits of a ratio to those of a metric that is a monotone function of it.

    If the prevalence is uncertain too, `posterior_odds` first combines its limits with the ratio's.
    """
    ratio = question.ratio
    test = question.test
    assert ratio is not None
    if question.entry is ratio.metric:
        return limits
    if question.has_uncertain_prevalence:
        assert test.prevalence_source is not None
        likelihood = Interval(ratio.metric.formula(test), *limits)
        limits = posterior_odds(ratio, likelihood, test.prevalence_source.evidence, confidence)
        # At even prior odds, the posterior odds are the likelihood ratio, so they can stand for it.
        test = test.at(constant(0.5))
    at_lower, at_upper = (question.value(ratio.test_with_value(end, test)) for end in limits)
    if question.entry.rises_with:
        return at_lower, at_upper
    return at_upper, at_lower


def _allow_for_infinite_estimate(
    question: MetricOfTest, limits: Limits, confidence: float
) -> Limits:
    """Where the estimate is infinite, make the lower limit the least value that one move gives.

    MOVER has none there, because every drop from infinity is infinite.
    """
    _, greatest = question.range
    if greatest != inf:
        return limits
    values = [
        question.formula({piece: end})
        for piece in question.evidence
        for end in piece.ends(confidence)
    ]
    least = where(every(value.is_known() for value in values), smallest(*values))
    lower, upper = limits
    return either(question.value(question.test) >= inf, least, lower), upper


def _allow_for_products(question: MetricOfTest, limits: Limits, confidence: float) -> Limits:
    """Widen the limits of a product by moving its k factors at once, each 1/√k of the way.

    Moving one factor at a time cannot change a product of two zeros. A prevalence from outside the
    study multiplies the rates, so such limits are always widened. Those of a metric that
    `multiplies_rates` are widened only where they have no width. A caller's own metric may be any
    product, so its limits are always widened.
    """
    outside_prevalence = question.has_uncertain_prevalence and not question.at_own_prevalence
    always = outside_prevalence or question.entry.shape is not None
    always |= not question.test.has_cells_of_its_rates
    factors = len(question.evidence)
    if factors < 2 or not (always or question.entry.multiplies_rates):
        return limits
    wider = widened(limits, *_values_at_corners(question, factors**-0.5, confidence))
    if always:
        return wider
    return _replaced_if_no_width(limits, wider)


def _allow_for_survey(question: MetricOfTest, limits: Limits, confidence: float) -> Limits:
    """Widen limits that are too narrow because a survey's prevalence was clipped to 0 or 1."""
    if not question.at_survey_prevalence:
        return limits
    least, greatest = question.range
    # A metric whose range starts at 1 divides by the prevalence, so it has no value below 0.
    if least <= 0:
        limits = widened(limits, *limits_around_clipped(question, confidence))
    lower, upper = limits
    clipped = lower.clip(least, greatest), upper.clip(least, greatest)
    widest = widened(limits, *_values_at_corners(question, 1, confidence))
    return _replaced_if_no_width(clipped, widest)


def _allow_for_sign_change(question: MetricOfTest, limits: Limits, confidence: float) -> Limits:
    """For the square of a signed metric, lower the limit to 0 if that metric's interval holds 0.

    The square is least between two moves, so no move need find that value.
    """
    if question.entry.square_of is None:
        return limits
    signed = MetricOfTest(METRICS[question.entry.square_of], question.test)
    signed_lower, signed_upper = by_mover(signed, confidence)
    lower, upper = limits
    return either((signed_lower <= 0) & (signed_upper >= 0), 0, lower), upper


def allow_for_poles(question: MetricOfTest, limits: Limits, confidence: float) -> Limits:
    """Remove the limits of a caller's own metric where one of its divisors may be 0."""
    shape = question.entry.shape
    for divisor in shape.divisors if shape else ():
        assert shape is not None
        entry = question.entry._replace(
            method=divisor, range=(-inf, inf), shape=shape._replace(divisors=())
        )
        lower, upper = by_mover(MetricOfTest(entry, question.test), confidence)
        limits = either_limits((lower > 0) | (upper < 0), limits, (constant(-inf), constant(inf)))
    return limits


def _values_at_corners(question: MetricOfTest, fraction: float, confidence: float) -> list[Term]:
    """Evaluate the metric with all evidence moved part of the way to a limit, in all 2^k ways."""
    choices = []
    for piece in question.evidence:
        choices.append([part_way(piece.share, end, fraction) for end in piece.ends(confidence)])
    return [
        question.formula(dict(zip(question.evidence, corner, strict=True)))
        for corner in itertools.product(*choices)
    ]


def _replaced_if_no_width(limits: Limits, replacement: Limits) -> Limits:
    """Return the limits, or the replacement in rows where the two limits meet."""
    lower, upper = limits
    return either_limits(upper <= lower, replacement, limits)
