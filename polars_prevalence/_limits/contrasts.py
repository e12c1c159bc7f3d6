"""Limits and p-values for the difference, or the ratio, of two tests' metrics."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._evidence.audits import AuditedTest
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import (
    Correlations,
    Evidence,
    Moves,
    by_sample,
    for_whole_samples,
)
from polars_prevalence._evidence.mover import Interval, bounded_interval, either_limits, mover
from polars_prevalence._evidence.proportions import normal_quantile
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
from polars_prevalence._limits.intervals import interval
from polars_prevalence._limits.metric_limits import allow_for_poles
from polars_prevalence._limits.metric_of_test import MetricOfTest
from polars_prevalence._limits.p_values import mcnemar_p_value, normal_p_value
from polars_prevalence._limits.ratio_limits import log_variance, quotient
from polars_prevalence._limits.ratios import COMPLEMENT, RATE, RATIOS, Ratio
from polars_prevalence._metrics.declaration import Metric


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


class ClusteredPairing(NamedTuple):
    """What takes the place of the pairs' counts, when the people are in clusters or strata."""

    correlations: Correlations  # between the pieces of the two tests' evidence
    sensitivity_p_value: Term
    specificity_p_value: Term


class Pairing(NamedTuple):
    """How two tests agreed on the same people."""

    cases: Pairs
    controls: Pairs
    exact: bool  # whether the cells are real counts, and not scaled to an effective sample size
    clustered: ClusteredPairing | None = None

    def correlations(self, first: Test, second: Test) -> Correlations:
        """Return the correlations between the two tests' errors."""
        if self.clustered is not None:
            return self.clustered.correlations
        return {
            (first.sensitivity_evidence, second.sensitivity_evidence): self.cases.correlation,
            (first.specificity_evidence, second.specificity_evidence): self.controls.correlation,
        }

    def p_value(self, entry: Metric) -> Term:
        """Return the p-value of "the two are equal" for one of the four rates, and else null."""
        cells = set(entry.proportion or ())
        if cells not in ({"tp", "fn"}, {"tn", "fp"}):
            return UNKNOWN
        if self.clustered is not None:
            if "tp" in cells:
                return self.clustered.sensitivity_p_value
            return self.clustered.specificity_p_value
        pairs = self.cases if "tp" in cells else self.controls
        return mcnemar_p_value(pairs.first, pairs.second) if self.exact else UNKNOWN


def _correlations(first: Test, second: Test, pairing: Pairing | None) -> Correlations:
    """Return the correlations within each test's evidence, and any between the two tests'."""
    between = {} if pairing is None else pairing.correlations(first, second)
    return {**first.correlations, **second.correlations, **between}


def difference(
    first: MetricOfTest, second: MetricOfTest, pairing: Pairing | None, confidence: float
) -> Contrast:
    """Return first - second, with MOVER's limits over the evidence of both tests.

    For a rate, those are Newcombe's (1998) limits. A paired rate also gets a p-value.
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

    correlations = _correlations(first.test, second.test, pairing)
    p_value = UNKNOWN if pairing is None else pairing.p_value(entry)

    limits = estimate, estimate
    if samples:
        turning = [*first.turning, *second.turning]
        limits = mover(estimate, formula, list(samples), confidence, correlations, turning)
        for question in (first, second):
            limits = allow_for_poles(question, limits, confidence)
    least, greatest = entry.range
    span = greatest - least
    known = [piece.known for pieces in samples.values() for piece in pieces]
    return Contrast.of(bounded_interval(estimate, limits, (-span, span), *known), p_value)


def likelihood_ratio(entry: Metric) -> Ratio | None:
    """Return the likelihood ratio that a metric is, if it is one."""
    for candidate in RATIOS.values():
        # The other ratio in that table is the odds ratio, which divides odds and not shares.
        if candidate.metric is entry and candidate.numerator in (RATE, COMPLEMENT):
            return candidate
    return None


def ratio(
    first: MetricOfTest, second: MetricOfTest, pairing: Pairing | None, confidence: float
) -> Contrast:
    """Return first / second, for a proportion or a likelihood ratio.

    The limits are MOVER-R's (Donner and Zou, 2012), from the two tests' own intervals and the
    correlation of their errors. A paired rate has the p-value of its difference.
    """
    if _shares_audit(first.test, second.test):
        return Contrast.of(_ratio_in_one_audit(first, second, confidence))
    entry = first.entry
    is_clustered = pairing is not None and pairing.clustered is not None
    compared = likelihood_ratio(entry)
    if compared is not None and not is_clustered:
        return _ratio_of_likelihood_ratios(compared, first.test, second.test, pairing, confidence)
    top = interval(first.test, entry, first.parameters, confidence, None)
    bottom = interval(second.test, entry, second.parameters, confidence, None)
    limits = quotient(top, bottom, _correlation_of_estimates(first, second, pairing))
    known = [top.lower.is_known(), bottom.lower.is_known()]
    bounded = bounded_interval(defined(top.estimate / bottom.estimate), limits, (0, inf), *known)
    return Contrast.of(bounded, UNKNOWN if pairing is None else pairing.p_value(entry))


def _shares_audit(first: Test, second: Test) -> bool:
    """Return whether two tests rest on the very same audit."""
    if not (isinstance(first, AuditedTest) and isinstance(second, AuditedTest)):
        return False
    return set(first.table.evidence) == set(second.table.evidence)


def _ratio_in_one_audit(first: MetricOfTest, second: MetricOfTest, confidence: float) -> Interval:
    """Return first / second, with MOVER's limits for its logarithm over the shared evidence.

    Where the ratio reaches 0 or infinity, they are MOVER-R's from the two tests' own intervals.
    """

    def ratio(moves: Moves) -> Term:
        return first.formula(moves) / second.formula(moves)

    def logarithm(moves: Moves) -> Term:
        return ratio(moves).log()

    evidence = list(dict.fromkeys([*first.evidence, *second.evidence]))
    log_lower, log_upper = mover(logarithm({}), logarithm, evidence, confidence, {})
    top, bottom = (
        interval(each.test, each.entry, each.parameters, confidence, None)
        for each in (first, second)
    )
    has_logarithm = log_upper - log_lower < inf
    limits = either_limits(has_logarithm, (log_lower.exp(), log_upper.exp()), quotient(top, bottom))
    known = [piece.known for piece in evidence]
    return bounded_interval(defined(ratio({})), limits, (0, inf), *known)


def _correlation_of_estimates(
    first: MetricOfTest, second: MetricOfTest, pairing: Pairing | None
) -> Term | None:
    """Return the correlation of two metrics' errors by the delta method, or None if there is none.

    It is Σ rᵢⱼ uᵢ vⱼ / √(Σ rᵢⱼ uᵢ uⱼ · Σ rᵢⱼ vᵢ vⱼ), where r is the correlation of two samples'
    errors, and u and v are how far each metric moves as a sample crosses its own interval.
    """
    samples = by_sample([*first.evidence, *second.evidence])
    share_evidence = len(samples) < len(first.evidence) + len(second.evidence)
    if not samples or (pairing is None and not share_evidence):
        return None
    correlations = _correlations(first.test, second.test, pairing)

    def changes(question: MetricOfTest) -> dict[Evidence, Term]:
        found = {}
        for sample in samples:
            lower, upper = sample.ends(0.95)  # only the changes' ratios matter, so any level does
            at_lower = question.formula(for_whole_samples({sample: lower}, samples))
            at_upper = question.formula(for_whole_samples({sample: upper}, samples))
            found[sample] = at_upper - at_lower
        return found

    def covariance(u: dict[Evidence, Term], v: dict[Evidence, Term]) -> Term:
        parts = [u[sample] * v[sample] for sample in samples]
        for (one, other), r in correlations.items():
            if one in samples and other in samples:
                parts.append(r * (u[one] * v[other] + u[other] * v[one]))
        return total(parts)

    of_first = changes(first)
    of_second = changes(second)
    variances = covariance(of_first, of_first) * covariance(of_second, of_second)
    correlation = (covariance(of_first, of_second) / variances.sqrt()).clip(-1, 1)
    return either(correlation.is_known(), correlation, 0)


def _ratio_of_likelihood_ratios(
    compared: Ratio, first: Test, second: Test, pairing: Pairing | None, confidence: float
) -> Contrast:
    """Return one test's likelihood ratio over the other's.

    The limits and the p-value take its logarithm as normal. Where separate studies give that no
    variance, the limits are MOVER-R's from the two tests' own intervals, and the p-value is null.
    """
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
