"""The precision among unlabelled rows, from their estimated prevalence."""

from __future__ import annotations

from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import (
    Counted,
    Evidence,
    Exact,
    Moves,
    PrevalenceWithLimits,
    Share,
)
from polars_prevalence._evidence.mover import Interval, bounded_interval, mover
from polars_prevalence._evidence.proportions import Limits
from polars_prevalence._graph.terms import Term, defined, either, largest, smallest, where
from polars_prevalence._metrics.registry import METRICS


def live_precision(
    *,
    prevalence: PrevalenceWithLimits,
    flagged: Counted,
    sensitivity: Counted,
    false_positive_rate: Counted,
    confidence: float,
) -> Interval:
    """Estimate the share of the flagged live rows that are positive, with limits.

    With p the prevalence and q the share of live rows that are flagged, there are two estimates:

    - from the true alarms, ``p * sensitivity / q``, which is the surer at a low precision;
    - from the false alarms, ``1 - (1 - p) * false_positive_rate / q``, the surer at a high one.

    The result is their mean, weighted by the inverse square of their intervals' widths.
    """
    from_true = _share_of_flagged(prevalence, sensitivity, flagged, confidence, of_positives=True)
    false = _share_of_flagged(
        prevalence, false_positive_rate, flagged, confidence, of_positives=False
    )
    from_false = Interval(1 - false.estimate, 1 - false.upper, 1 - false.lower)

    true_spread = (from_true.upper - from_true.lower).squared()
    false_spread = (from_false.upper - from_false.lower).squared()
    weighted_sum = from_true.estimate * false_spread + from_false.estimate * true_spread
    mean = weighted_sum / (true_spread + false_spread)
    estimate = defined(where(flagged.hits > 0, mean.clip(0, 1)))

    lower, upper = _overlap_or_span(from_true, from_false)
    # With few rows, neither limit may be surer than the limits of the prevalence allow.
    lowest, highest = _ppv_at_prevalence_limits(
        prevalence, sensitivity, false_positive_rate, confidence
    )
    return bounded_interval(estimate, (smallest(lower, lowest), largest(upper, highest)), (0, 1))


def _share_of_flagged(
    prevalence: Evidence,
    flag_rate: Evidence,
    flagged: Evidence,
    confidence: float,
    *,
    of_positives: bool,
) -> Interval:
    """Return one class's share of the flagged rows, given the rate at which it is flagged."""

    def formula(moves: Moves) -> Term:
        def share(evidence: Evidence) -> Share:
            return moves.get(evidence, evidence.share)

        class_share = share(prevalence) if of_positives else share(prevalence).flipped
        return class_share.rate * share(flag_rate).rate / share(flagged).rate

    estimate = formula({})
    lower, upper = mover(estimate, formula, [prevalence, flag_rate, flagged], confidence, {})
    return Interval(estimate, lower, upper)


def _overlap_or_span(first: Interval, second: Interval) -> Limits:
    """Return what both intervals allow between 0 and 1. If that is nothing, span them both."""
    lower = largest(first.lower, second.lower, 0)
    upper = smallest(first.upper, second.upper, 1)
    overlaps = lower < upper
    return (
        either(overlaps, lower, smallest(first.lower, second.lower)),
        either(overlaps, upper, largest(first.upper, second.upper)),
    )


def _ppv_at_prevalence_limits(
    prevalence: PrevalenceWithLimits,
    sensitivity: Evidence,
    false_positive_rate: Evidence,
    confidence: float,
) -> Limits:
    """Return the best PPV at the prevalence's lower limit, and the worst PPV at its upper limit."""

    def ppv(true_rate: Share, false_rate: Share, at: Term) -> Term:
        test = Test.of(Exact(share=true_rate), Exact(share=false_rate.flipped), strict=True)
        return METRICS["ppv"].formula(test.at(at))

    low_sensitivity, high_sensitivity = sensitivity.ends(confidence)
    low_false_rate, high_false_rate = false_positive_rate.ends(confidence)
    at_lower = ppv(high_sensitivity, low_false_rate, prevalence.lower)
    at_upper = ppv(low_sensitivity, high_false_rate, prevalence.upper)
    return either(prevalence.lower > 0, at_lower, 0), either(prevalence.upper < 1, at_upper, 1)
