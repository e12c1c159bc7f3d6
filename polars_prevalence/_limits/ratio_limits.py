"""Confidence limits for the likelihood ratios and the odds ratio, by each method."""

from __future__ import annotations

from math import inf

from polars_prevalence._evidence.combined import Combined
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Counted, Estimated, Evidence, Moves, Published
from polars_prevalence._evidence.mover import Interval, bounds, either_limits, mover
from polars_prevalence._evidence.proportions import Limits
from polars_prevalence._graph.terms import Term, either, largest, smallest
from polars_prevalence._limits.ratios import ODDS, ODDS_AGAINST, Ratio


def quotient(top: Interval, bottom: Interval, correlation: Term | None = None) -> Limits:
    """Return the limits of top / bottom by MOVER-R (Donner and Zou, 2012). Either may be zero."""
    return (
        _lower_limit_of_quotient(top, bottom, correlation),
        1 / _lower_limit_of_quotient(bottom, top, correlation),
    )


def _lower_limit_of_quotient(top: Interval, bottom: Interval, correlation: Term | None) -> Term:
    """Return the R at which MOVER's lower limit of top - R·bottom is 0.

    With estimates f and g, top's lower limit l, bottom's upper limit u and correlation r, R is the
    smaller root of u(2g - u)·R² - 2B·R + C = 0, where B = fg - r(f - l)(u - g) and C = l(2f - l).
    It is computed as C / (B + √discriminant), which holds at f = 0 and at g = 0.
    """
    drop = top.estimate - top.lower
    rise = bottom.upper - bottom.estimate
    constant_term = top.lower * (top.estimate + top.estimate - top.lower)
    middle_term = top.estimate * bottom.estimate
    discriminant = constant_term * rise.squared() + (drop * bottom.estimate).squared()
    if correlation is not None:
        covariance = correlation * drop * rise
        discriminant = abs(discriminant + covariance * (covariance - 2 * middle_term))
        middle_term = middle_term - covariance
    root = constant_term / (middle_term + discriminant.sqrt())
    # Where the root is undefined, as for an infinite estimate, the quotient of the limits remains.
    return largest(root, top.lower / bottom.upper)


def _by_quotient(
    ratio: Ratio, test: Test, confidence: float, correlation: Term | None = None
) -> Limits:
    """Return MOVER-R's limits, from the intervals of the ratio's numerator and denominator."""
    top = ratio.numerator.interval(test.sensitivity_evidence, confidence)
    bottom = ratio.denominator.interval(test.specificity_evidence, confidence)
    return quotient(top, bottom, correlation)


def log_variance(ratio: Ratio, test: Test) -> Term:
    """Return the variance of the ratio's logarithm, by the delta method."""
    assert isinstance(test.sensitivity_evidence, Estimated)
    assert isinstance(test.specificity_evidence, Estimated)
    of_top = ratio.numerator.log_variance(test.sensitivity_evidence)
    of_bottom = ratio.denominator.log_variance(test.specificity_evidence)
    if test.correlation is None:
        return of_top + of_bottom
    # Both rates push each ratio the same way, so their covariance is added.
    return of_top + of_bottom + 2 * test.correlation * (of_top * of_bottom).sqrt()


def by_log(ratio: Ratio, test: Test, confidence: float) -> Limits:
    """Return exp(ln ratio ± quantile · standard error), the interval of Katz and others (1978).

    Where a zero cell makes the variance 0 or infinite, return MOVER-R's limits instead.
    """
    sensitivity, specificity = test.rate_evidence
    assert isinstance(sensitivity, Estimated)
    centre = ratio.metric.formula(test)
    variance = log_variance(ratio, test)
    if ratio.corrects_empty_cells and sensitivity.counts and specificity.counts:
        odds_ratio, its_variance = _corrected_odds_ratio(sensitivity.counts, specificity.counts)
        centre = sensitivity.where_counted(odds_ratio, centre)
        variance = sensitivity.where_counted(its_variance, variance)
    factor = (variance.sqrt() * sensitivity.quantile(confidence)).exp()
    has_variance = (variance > 0) & (variance < inf)
    return either_limits(
        has_variance, (centre / factor, centre * factor), _by_quotient(ratio, test, confidence)
    )


def _corrected_odds_ratio(cases: Counted, controls: Counted) -> tuple[Term, Term]:
    """Return the odds ratio, and Woolf's variance of its logarithm, Σ 1/cell.

    If a cell is empty, 0.5 is first added to all four: the Haldane-Anscombe correction.
    """
    cells = (cases.hits, cases.misses, controls.hits, controls.misses)
    correction = either(smallest(*cells) <= 0, 0.5, 0)
    tp, fn, tn, fp = (cell + correction for cell in cells)
    return tp / fn * (tn / fp), 1 / tp + 1 / fn + 1 / tn + 1 / fp


def by_bounds(ratio: Ratio, test: Test, confidence: float) -> Limits:
    """Return the ratio with both rates at their lower limits, and with both at their upper ones."""

    def formula(moves: Moves) -> Term:
        return ratio.metric.formula(test.moved(moves))

    return bounds(formula, test.rate_evidence, confidence)


def by_mover(ratio: Ratio, test: Test, confidence: float) -> Limits:
    """Return MOVER's limits for the ratio's logarithm, mapped back.

    Where the ratio can reach 0 or infinity there is no logarithm. Published limits then take
    `by_bounds`, and other evidence takes MOVER-R.
    """
    if isinstance(test.sensitivity_evidence, Combined):
        # The limits of a combined rate are too lopsided for the log scale. One part of each ratio
        # falls as its rate rises, so the parts' correlation is the opposite of the rates'.
        correlation = None if test.correlation is None else 0 - test.correlation
        return _by_quotient(ratio, test, confidence, correlation)

    def logarithm(moves: Moves) -> Term:
        return ratio.metric.formula(test.moved(moves)).log()

    evidence = test.rate_evidence
    log_lower, log_upper = mover(logarithm({}), logarithm, evidence, confidence, test.correlations)
    least, greatest = by_bounds(ratio, test, confidence)
    if all(isinstance(piece, Published) for piece in evidence):
        fallback = least, greatest
    else:
        fallback = _by_quotient(ratio, test, confidence)
    has_logarithm = (least > 0) & (greatest < inf)
    return either_limits(has_logarithm, (log_lower.exp(), log_upper.exp()), fallback)


def posterior_odds_by_quotient(
    ratio: Ratio, likelihood: Interval, prevalence: Evidence, confidence: float
) -> Limits:
    """Return MOVER-R's limits for prior odds × likelihood ratio, when both are uncertain.

    The product is written as a quotient. The two results use mirror images of it, so that swapping
    the classes swaps the limits of PPV and NPV exactly.
    """
    if ratio.of_negative_result:
        return quotient(likelihood, ODDS_AGAINST.interval(prevalence, confidence))
    inverse = Interval(1 / likelihood.estimate, 1 / likelihood.upper, 1 / likelihood.lower)
    return quotient(ODDS.interval(prevalence, confidence), inverse)


def posterior_odds_by_bounds(
    _ratio: Ratio, likelihood: Interval, prevalence: Evidence, confidence: float
) -> Limits:
    """Return prior odds × likelihood ratio, with both at their lower limits and at their upper."""
    prior = ODDS.interval(prevalence, confidence)
    return prior.lower * likelihood.lower, prior.upper * likelihood.upper
