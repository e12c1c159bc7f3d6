"""Limits for the likelihood ratios and the odds ratio, and for what depends on one of them."""

from __future__ import annotations

from collections.abc import Callable
from math import inf

from polars_prevalence._graph.terms import ONE, Term, either, largest, smallest
from polars_prevalence._limits.combined import Combined
from polars_prevalence._limits.diagnostic_test import Test
from polars_prevalence._limits.evidence import Counted, Estimated, Evidence, Published, Share
from polars_prevalence._limits.mover import Formula, Interval, bounds, mover
from polars_prevalence._limits.proportions import Limits
from polars_prevalence._metrics.registry import METRICS, Ratio


def quotient(top: Interval, bottom: Interval) -> Limits:
    """MOVER-R (Donner and Zou), which takes a zero on either side. Failing that, the bounds."""

    def lower(top: Interval, bottom: Interval) -> Term:
        (f, low, _), (g, _, high) = top, bottom
        kept, drop, rise = low * (f + f - low), (f - low) * g, high - g
        return largest(kept / (f * g + (kept * rise.squared() + drop.squared()).sqrt()), low / high)

    return lower(top, bottom), 1 / lower(bottom, top)


def _spread(
    evidence: Evidence, confidence: float, of: Callable[[Share], Term], *, rising: bool
) -> Interval:
    ends = evidence.ends(confidence)
    return Interval(*map(of, (evidence.share, *(ends if rising else reversed(ends)))))


def _odds(evidence: Evidence, confidence: float, *, against: bool = False) -> Interval:
    def odds(share: Share) -> Term:
        return share[against] / share[not against]

    return _spread(evidence, confidence, odds, rising=not against)


def _from_shares(ratio: Ratio, test: Test, confidence: float) -> Limits:
    a, b = test.sensitivity_evidence, test.specificity_evidence
    if ratio == "dor":
        return quotient(_odds(a, confidence), _odds(b, confidence, against=True))
    positive = ratio == "lr_positive"
    return quotient(
        _spread(a, confidence, lambda share: share[not positive], rising=positive),
        _spread(b, confidence, lambda share: share[positive], rising=not positive),
    )


def log_variance(ratio: Ratio, test: Test) -> Term:
    a, b = test.sensitivity_evidence, test.specificity_evidence
    assert isinstance(a, Estimated)
    assert isinstance(b, Estimated)
    if ratio == "dor":  # the variance of a logit
        x, y = (e.log_variances()[0] / e.share.complement.squared() for e in (a, b))
    else:
        x, y = a.log_variances()[ratio == "lr_negative"], b.log_variances()[ratio == "lr_positive"]
    return x + y if test.correlation is None else x + y + 2 * test.correlation * (x * y).sqrt()


def by_log(ratio: Ratio, test: Test, confidence: float) -> Limits:
    """The normal interval for the ratio's logarithm, wherever that has a variance."""
    a, b = test.sensitivity_evidence, test.specificity_evidence
    assert isinstance(a, Estimated)
    centre, variance = METRICS[ratio].formula(test), log_variance(ratio, test)
    if ratio == "dor" and isinstance(a, Counted) and isinstance(b, Counted):
        cells = (a.hits, a.misses, b.hits, b.misses)
        tp, fn, tn, fp = (cell + either(smallest(*cells) <= 0, 0.5, 0) for cell in cells)
        centre, variance = tp / fn * (tn / fp), 1 / tp + 1 / fn + 1 / tn + 1 / fp
    factor = (variance.sqrt() * a.quantile(confidence)).exp()
    usable, (low, high) = (variance > 0) & (variance < inf), _from_shares(ratio, test, confidence)
    return either(usable, centre / factor, low), either(usable, centre * factor, high)


def _rates_moved(ratio: Ratio, test: Test) -> Formula:
    return lambda moves: METRICS[ratio].formula(test.moved(moves))


def by_bounds(ratio: Ratio, test: Test, confidence: float) -> Limits:
    return bounds(_rates_moved(ratio, test), test.evidence[:2], confidence)


def by_mover(ratio: Ratio, test: Test, confidence: float) -> Limits:
    """On the log scale, unless the ratio reaches 0 or infinity."""
    if isinstance(
        test.sensitivity_evidence, Combined
    ):  # its limits are too lopsided for the log scale
        return _from_shares(ratio, test, confidence)
    formula, evidence = _rates_moved(ratio, test), test.evidence[:2]
    low, high = by_bounds(ratio, test, confidence)
    finite = (low > 0) & (high < inf)
    if not all(isinstance(e, Published) for e in evidence):
        low, high = _from_shares(ratio, test, confidence)
    lower, upper = mover(
        formula({}).log(),
        lambda moves: formula(moves).log(),
        evidence,
        confidence,
        test.correlations,
    )
    return either(finite, lower.exp(), low), either(finite, upper.exp(), high)


def with_prevalence(
    ratio: Ratio, test: Test, limits: Limits, confidence: float, *, extreme: bool
) -> Limits:
    """Limits for the odds of the condition after a result, when the prevalence has limits too."""
    assert test.prevalence_source is not None
    likelihood, prior = (
        Interval(METRICS[ratio].formula(test), *limits),
        test.prevalence_source.evidence,
    )
    odds = _odds(prior, confidence)
    if extreme:
        return odds.lower * likelihood.lower, odds.upper * likelihood.upper
    if ratio == "lr_negative":
        return quotient(likelihood, _odds(prior, confidence, against=True))
    return quotient(odds, Interval(1 / likelihood.estimate, 1 / limits[1], 1 / limits[0]))


def having(ratio: Ratio, value: Term, test: Test) -> Test:
    """A test with this value of a likelihood ratio, for a formula that depends on nothing else."""
    if ratio == "lr_positive":
        return test.moved(
            {
                test.sensitivity_evidence: Share.of(ONE),
                test.specificity_evidence: Share.of(1 / value).flipped,
            }
        )
    return test.moved(
        {
            test.sensitivity_evidence: Share.of(value).flipped,
            test.specificity_evidence: Share.of(ONE),
        }
    )
