"""The table of ratios: how each likelihood ratio, and the odds ratio, is made from the two rates.

A metric that depends on a test only through one of them (`rises_with` or `falls_with`) gets its
limits from that ratio's, which `ratio_limits.py` computes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from polars_prevalence._graph.terms import ONE, Term, constant
from polars_prevalence._limits.diagnostic_test import Test
from polars_prevalence._limits.evidence import Estimated, Evidence, Share
from polars_prevalence._limits.mover import Interval
from polars_prevalence._metrics.registry import METRICS, Metric, RatioName


class Part(NamedTuple):
    """The numerator or the denominator of a ratio: a monotone function of one rate."""

    of: Callable[[Share], Term]
    rises: bool  # whether it rises with the rate
    log_variance: Callable[[Estimated], Term]  # the variance of its logarithm

    def interval(self, evidence: Evidence, confidence: float) -> Interval:
        """Return the function's value at the rate's estimate and at its limits."""
        estimate = self.of(evidence.share)
        ends = evidence.ends(confidence)
        if self.rises:
            return Interval(estimate, self.of(ends.lower), self.of(ends.upper))
        return Interval(estimate, self.of(ends.upper), self.of(ends.lower))


def _logit_variance(evidence: Estimated) -> Term:
    """Return the variance of the rate's logit, by the delta method."""
    of_rate, of_complement = evidence.log_variances()
    # The logit is ln(rate) - ln(1 - rate), whose two errors are opposite, so standard errors add.
    return (of_rate.sqrt() + of_complement.sqrt()).squared()


RATE = Part(
    of=lambda share: share.rate,
    rises=True,
    log_variance=lambda evidence: evidence.log_variances().of_rate,
)
COMPLEMENT = Part(
    of=lambda share: share.complement,
    rises=False,
    log_variance=lambda evidence: evidence.log_variances().of_complement,
)
ODDS = Part(
    of=lambda share: share.rate / share.complement, rises=True, log_variance=_logit_variance
)
ODDS_AGAINST = Part(
    of=lambda share: share.complement / share.rate, rises=False, log_variance=_logit_variance
)


class Ratio(NamedTuple):
    """A function of the sensitivity, divided by a function of the specificity."""

    name: RatioName
    numerator: Part
    denominator: Part
    example_rates: Callable[[Term], tuple[Share, Share]]
    """Given a value of the ratio, a sensitivity and a specificity that have it."""
    of_negative_result: bool = False  # whether it multiplies the odds after a negative result
    corrects_empty_cells: bool = False  # whether its `log` limits add 0.5 to a table with a zero

    @property
    def metric(self) -> Metric:
        return METRICS[self.name]

    def example_test(self, value: Term, test: Test) -> Test:
        """Return the test with its rates replaced by some that give the ratio this value.

        The rates may lie outside 0 to 1. That does no harm to a formula of the ratio alone.
        """
        sensitivity, specificity = self.example_rates(value)
        return test.moved(
            {test.sensitivity_evidence: sensitivity, test.specificity_evidence: specificity}
        )


def _rates_with_lr_positive(value: Term) -> tuple[Share, Share]:
    """Return a sensitivity of 1, and a specificity of 1 - 1/value."""
    return Share.of(ONE), Share.of(1 / value).flipped


def _rates_with_lr_negative(value: Term) -> tuple[Share, Share]:
    """Return a sensitivity of 1 - value, and a specificity of 1."""
    return Share.of(value).flipped, Share.of(ONE)


def _rates_with_odds_ratio(value: Term) -> tuple[Share, Share]:
    """Return a sensitivity whose odds are the value, and a specificity of one half."""
    return Share(1 / (1 + 1 / value), 1 / (1 + value)), Share.of(constant(0.5))


RATIOS: dict[RatioName, Ratio] = {
    ratio.name: ratio
    for ratio in (
        Ratio("lr_positive", RATE, COMPLEMENT, _rates_with_lr_positive),
        Ratio("lr_negative", COMPLEMENT, RATE, _rates_with_lr_negative, of_negative_result=True),
        Ratio("dor", ODDS, ODDS_AGAINST, _rates_with_odds_ratio, corrects_empty_cells=True),
    )
}
