"""Limits at a prevalence that was estimated by using the test itself in a survey."""

from __future__ import annotations

import functools

from polars_prevalence._evidence.diagnostic_test import PrevalenceSource, Test
from polars_prevalence._evidence.evidence import Counted, Exact, Moves, Share
from polars_prevalence._evidence.mover import either_limits, mover
from polars_prevalence._evidence.proportions import Limits, normal_quantile
from polars_prevalence._graph.checks import PROBABILITY
from polars_prevalence._graph.inputs import Input
from polars_prevalence._graph.terms import Term, either, largest, smallest, where
from polars_prevalence._limits.metric_of_test import MetricOfTest
from polars_prevalence._metrics.registry import METRICS


def prevalence_of_exact_survey(test: Test, apparent: Input | Term) -> MetricOfTest:
    """Return the prevalence behind a share of positive results that has no error of its own."""
    share = Share.of(test.read(apparent, "apparent prevalence", PROBABILITY))
    source = PrevalenceSource(Exact(share=share), surveyed=True)
    return MetricOfTest(METRICS["prevalence"], test.with_prevalence_source(source))


def unclipped_limits(question: MetricOfTest, confidence: float) -> Limits:
    """Return MOVER's limits, without clipping the survey's prevalence to the range 0 to 1.

    From a negative estimate, several moves may pass 0 together although none does alone. Clipping
    each one first would hide that.
    """
    formula = functools.partial(_unclipped, question)
    return mover(formula({}), formula, question.evidence, confidence, question.test.correlations)


def _unclipped(question: MetricOfTest, moves: Moves) -> Term:
    """Return the metric after some moves, at a prevalence that may lie outside 0 to 1."""
    return question.value(question.test.moved(moves, clipped=False))


def limits_around_clipped(question: MetricOfTest, confidence: float) -> Limits:
    """Return `unclipped_limits`, widened where the prevalence's estimate had to be clipped."""
    limits = unclipped_limits(question, confidence)
    return _widen_past_clipping(_unclipped(question, {}), question.formula({}), limits)


def _widen_past_clipping(centre: Term, clipped: Term, limits: Limits) -> Limits:
    """Widen limits whose `centre` is impossible, such as a negative prevalence.

    `clipped` is the nearest possible value. Where it equals the centre, the limits do not change.

    A likelihood interval holds the values whose deviance is within z² of the least that is
    possible. Take the deviance as z²·((x - centre) / distance)², where the distance is from the
    centre to its limit. On the side of `clipped`, the limit then lies √(distance² + gap²) from the
    centre, where the gap is from the centre to `clipped`. Without this, a survey with fewer
    positives than the false positives alone would give a prevalence ever closer to exactly 0.
    """
    lower, upper = limits
    gap = clipped - centre
    lowered = centre - ((centre - lower).squared() + gap.squared()).sqrt()
    raised = centre + ((upper - centre).squared() + gap.squared()).sqrt()
    return either(gap < 0, lowered, lower), either(gap > 0, raised, upper)


def survey_agrees(test: Test, confidence: float) -> Term:
    """Return whether any prevalence could give the survey's result, with the test's rates."""
    lower, upper = unclipped_limits(MetricOfTest(METRICS["prevalence"], test), confidence)
    return is_possible(lower, upper)


def is_possible(lower: Term, upper: Term) -> Term:
    """Return whether an interval overlaps 0 to 1. An undefined limit rules nothing out."""
    return (smallest(upper, 1) > 0) & (largest(lower, 0) < 1)


def lang_reiczigel(cases: Counted, controls: Counted, survey: Counted, confidence: float) -> Limits:
    """Return Lang and Reiczigel's (2014) limits for a Rogan-Gladen prevalence.

    They allow for the error of all three samples: the `cases` and the `controls` of the study that
    validated the test, and the `survey`. Where their centre lies outside 0 to 1, they are widened
    as in `_widen_past_clipping`, unless all of the interval does.
    """
    z = normal_quantile(confidence)
    cases = cases.at_level(confidence)
    controls = controls.at_level(confidence)

    # Adjust each proportion. The survey gains z²/2 hits and misses, and each class one of each.
    survey_size = survey.hits + survey.misses + z * z
    apparent = (survey.hits + z * z / 2) / survey_size
    case_count = cases.hits + cases.misses + 2
    sensitivity = (cases.hits + 1) / case_count
    control_count = controls.hits + controls.misses + 2
    specificity = (controls.hits + 1) / control_count

    # Rogan and Gladen's estimate from the adjusted proportions. It needs an informative test.
    youden = sensitivity + specificity - 1
    youden = where(youden > 0, youden)
    prevalence = (apparent + specificity - 1) / youden

    # Its standard error by the delta method, from the three binomial variances.
    sensitivity_variance = sensitivity * (1 - sensitivity) / case_count
    specificity_variance = specificity * (1 - specificity) / control_count
    variance = (
        apparent * (1 - apparent) / survey_size
        + prevalence * prevalence * sensitivity_variance
        + (1 - prevalence) * (1 - prevalence) * specificity_variance
    )
    half_width = variance.sqrt() * z / youden

    # The authors shift the centre, because the estimate's distribution is skewed.
    skew = prevalence * sensitivity_variance - (1 - prevalence) * specificity_variance
    centre = prevalence + skew * (2 * z * z)
    limits = centre - half_width, centre + half_width
    widened = _widen_past_clipping(centre, centre.clip(0, 1), limits)
    return either_limits(is_possible(*limits), widened, limits)
