"""Limits and p-values for the difference, or the ratio, of two tests' metrics."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._graph.terms import (
    UNKNOWN,
    Term,
    defined,
    either,
    largest,
    smallest,
    total,
    where,
)
from polars_prevalence._limits.diagnostic_test import Test
from polars_prevalence._limits.evidence import Moves, by_sample, for_whole_samples
from polars_prevalence._limits.intervals import interval
from polars_prevalence._limits.metric_of_test import MetricOfTest
from polars_prevalence._limits.mover import Interval, bounded_interval, either_limits, mover
from polars_prevalence._limits.p_values import mcnemar_p_value, normal_p_value
from polars_prevalence._limits.proportions import normal_quantile
from polars_prevalence._limits.ratio_limits import log_variance, quotient
from polars_prevalence._limits.ratios import RATIOS, Ratio
from polars_prevalence._metrics.registry import Metric, RatioName


class Contrast(NamedTuple):
    """A difference or a ratio, with its limits and the p-value of "the two are equal"."""

    estimate: Term
    lower: Term
    upper: Term
    p_value: Term

    @classmethod
    def of(cls, interval: Interval, p_value: Term = UNKNOWN) -> Contrast:
        """Add a p-value to an interval. It is null wherever the limits are."""
        return cls(*interval, where(interval.lower.is_known(), defined(p_value)))


class Pairs(NamedTuple):
    """The people of one class, counted by which of two tests got them right."""

    both: Term
    first: Term  # the first test only
    second: Term  # the second test only
    neither: Term

    @property
    def correlation(self) -> Term:
        """The φ coefficient of the two results, as in Newcombe's (1998) paired interval."""
        both, first, second, neither = self
        cross_product = both * neither - first * second
        # Newcombe's continuity correction lowers a positive value by n/2, but not below 0.
        corrected = largest(cross_product - total(self) * 0.5, 0)
        cross_product = either(cross_product > 0, corrected, cross_product)
        margins = (both + first) * (second + neither) * ((both + second) * (first + neither))
        return either(margins > 0, cross_product / margins.sqrt(), 0)

    @property
    def by_error(self) -> Pairs:
        """The same people, counted by which of the tests got them wrong."""
        return Pairs(both=self.neither, first=self.second, second=self.first, neither=self.both)


class Pairing(NamedTuple):
    """How two tests agreed on the same people."""

    cases: Pairs
    controls: Pairs
    exact: bool  # whether the cells are real counts, and not scaled to an effective sample size

    def class_of(self, entry: Metric) -> Pairs | None:
        """Return the class that a metric is a proportion of, or None if it involves both."""
        cells = set(entry.proportion or ())
        if cells == {"tp", "fn"}:
            return self.cases
        if cells == {"tn", "fp"}:
            return self.controls
        return None


def difference(
    first: MetricOfTest, second: MetricOfTest, pairing: Pairing | None, confidence: float
) -> Contrast:
    """Return first - second, with MOVER's limits over the evidence of both tests.

    For a rate, those are Newcombe's (1998) limits. A paired rate also gets McNemar's p-value.
    """
    entry = first.entry
    if entry.range is None:
        raise PrevalenceError(f"{entry.name} is not a number, so it has no difference")
    estimate = defined(first.value(first.test) - second.value(second.test))
    # Evidence that the tests share, such as a prevalence, moves in both at once.
    samples = by_sample([*first.evidence, *second.evidence])

    def formula(moves: Moves) -> Term:
        moves = for_whole_samples(moves, samples)
        return first.formula(moves) - second.formula(moves)

    correlations = {**first.test.correlations, **second.test.correlations}
    p_value = UNKNOWN
    if pairing is not None:
        sensitivities = first.test.sensitivity_evidence, second.test.sensitivity_evidence
        specificities = first.test.specificity_evidence, second.test.specificity_evidence
        correlations[sensitivities] = pairing.cases.correlation
        correlations[specificities] = pairing.controls.correlation
        pairs = pairing.class_of(entry)
        if pairing.exact and pairs is not None:
            p_value = mcnemar_p_value(pairs.first, pairs.second)

    limits = estimate, estimate
    if samples:
        limits = mover(estimate, formula, list(samples), confidence, correlations)
    least, greatest = entry.range
    span = greatest - least
    known = [piece.known for pieces in samples.values() for piece in pieces]
    return Contrast.of(bounded_interval(estimate, limits, (-span, span), *known), p_value)


def ratio(
    name: RatioName, first: Test, second: Test, pairing: Pairing | None, confidence: float
) -> Contrast:
    """Return one test's likelihood ratio over the other's.

    The limits and the p-value take its logarithm as normal. Where separate studies give that no
    variance, the limits are MOVER-R's from the two tests' own intervals, and the p-value is null.
    """
    compared = RATIOS[name]
    estimate = compared.metric.formula(first) / compared.metric.formula(second)
    if pairing is None:
        centre = estimate
        variance = _separate_log_variance(compared, first, second)
    else:
        centre, variance = _paired_ratio(compared, pairing)
    standard_error = where((variance > 0) & (variance < inf), variance.sqrt())
    factor = (standard_error * normal_quantile(confidence)).exp()
    limits = centre / factor, centre * factor
    if pairing is None:
        top = interval(first, compared.metric, {}, confidence, None)
        bottom = interval(second, compared.metric, {}, confidence, None)
        limits = either_limits(standard_error.is_known(), limits, quotient(top, bottom))
    known = [piece.known for piece in (*first.rate_evidence, *second.rate_evidence)]
    return Contrast.of(
        bounded_interval(defined(estimate), limits, (0, inf), *known),
        normal_p_value(centre.log() / standard_error),
    )


def _separate_log_variance(compared: Ratio, first: Test, second: Test) -> Term:
    """Return the variance of ln(first / second), in the rows where both rest on counts."""
    variances = []
    for test in (first, second):
        evidence = test.sensitivity_evidence
        if evidence.counts is None:
            return UNKNOWN
        variances.append(evidence.where_counted(log_variance(compared, test), UNKNOWN))
    return total(variances)


def _paired_ratio(compared: Ratio, pairing: Pairing) -> tuple[Term, Term]:
    """Return the ratio of two paired likelihood ratios, and the variance of its logarithm."""
    # Count each class by which tests gave the result that the likelihood ratio is about.
    if compared.of_negative_result:
        classes = [pairing.cases.by_error, pairing.controls]
    else:
        classes = [pairing.cases, pairing.controls.by_error]

    # Add 0.5 to the cells if a test never gave that result in a class, or the tests never differed.
    margins = [pairs.both + alone for pairs in classes for alone in (pairs.first, pairs.second)]
    disagreements = [pairs.first + pairs.second for pairs in classes]
    correction = either(smallest(*margins, *disagreements) <= 0, 0.5, 0)
    cases, controls = (Pairs._make(cell + correction for cell in pairs) for pairs in classes)

    among_cases = (cases.both + cases.first) / (cases.both + cases.second)
    among_controls = (controls.both + controls.second) / (controls.both + controls.first)
    variance = _paired_log_variance(cases) + _paired_log_variance(controls)
    return among_cases * among_controls, variance


def _paired_log_variance(pairs: Pairs) -> Term:
    """Return the delta method's variance of the log ratio of two paired proportions."""
    disagreements = pairs.first + pairs.second
    return disagreements / ((pairs.both + pairs.first) * (pairs.both + pairs.second))
