"""How the two likelihood ratios and the diagnostic odds ratio are made from a test's rates.

Many metrics depend on the rates only through one such ratio. At a prevalence p, for example,

    PPV = p·LR+ / (p·LR+ + 1 - p)

So the PPV's confidence limits are that formula at the two limits of LR+. A metric declares its
ratio with `rises_with` or `falls_with`, and its interval then takes two steps:

1. `ratio_limits.py` computes the ratio's limits. Each ratio is a function of the sensitivity
   divided by a function of the specificity, and a `FunctionOfRate` describes each of the two.
2. The metric is evaluated at each limit. Its formula reads a test and not a ratio, so
   `Ratio.test_with_value` makes up a test whose ratio equals the limit.

`RATIOS`, at the end, holds what both steps need to know of each ratio.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Estimated, Evidence, Share
from polars_prevalence._evidence.mover import Interval
from polars_prevalence._graph.terms import ONE, Term, constant
from polars_prevalence._metrics.declaration import Metric, RatioName
from polars_prevalence._metrics.registry import METRICS


class FunctionOfRate(NamedTuple):
    """A function of one rate that only rises or only falls, such as 1 - rate."""

    value: Callable[[Share], Term]
    rises_with_rate: bool
    log_variance: Callable[[Estimated], Term]
    """The sampling variance of the function's logarithm, given the evidence about the rate."""

    def interval(self, evidence: Evidence, confidence: float) -> Interval:
        """Return the function's confidence interval, which is its value at the rate's limits."""
        estimate = self.value(evidence.share)
        ends = evidence.ends(confidence)
        if self.rises_with_rate:
            return Interval(estimate, self.value(ends.lower), self.value(ends.upper))
        return Interval(estimate, self.value(ends.upper), self.value(ends.lower))


def _logit_variance(evidence: Estimated) -> Term:
    """Return the variance of the rate's logit, which is its log odds, by the delta method."""
    of_rate, of_complement = evidence.log_variances()
    # The logit is ln(rate) - ln(1 - rate), whose two errors are opposite, so standard errors add.
    return (of_rate.sqrt() + of_complement.sqrt()).squared()


RATE = FunctionOfRate(
    value=lambda share: share.rate,
    rises_with_rate=True,
    log_variance=lambda evidence: evidence.log_variances().of_rate,
)
COMPLEMENT = FunctionOfRate(
    value=lambda share: share.complement,
    rises_with_rate=False,
    log_variance=lambda evidence: evidence.log_variances().of_complement,
)
ODDS = FunctionOfRate(
    value=lambda share: share.rate / share.complement,
    rises_with_rate=True,
    log_variance=_logit_variance,
)
ODDS_AGAINST = FunctionOfRate(
    value=lambda share: share.complement / share.rate,
    rises_with_rate=False,
    log_variance=_logit_variance,
)


class Ratio(NamedTuple):
    """A function of the sensitivity, divided by a function of the specificity."""

    name: RatioName
    numerator: FunctionOfRate
    denominator: FunctionOfRate
    rates_with_value: Callable[[Term], tuple[Share, Share]]
    """Given a value of the ratio, return any sensitivity and specificity that give it."""
    of_negative_result: bool = False
    """Whether it turns the odds before the test into the odds after a negative result."""
    corrects_empty_cells: bool = False
    """Whether the `log` method adds 0.5 to every cell of a table that has a zero."""

    @property
    def metric(self) -> Metric:
        """The ratio's own entry among the metrics, which has its formula."""
        return METRICS[self.name]

    def test_with_value(self, value: Term, test: Test) -> Test:
        """Return the test at the same prevalence, with made-up rates whose ratio is this value.

        Many pairs of rates have one ratio, and a metric that depends on the ratio alone is the same
        for all of them. So any pair will do, even one that lies outside 0 to 1.
        """
        sensitivity, specificity = self.rates_with_value(value)
        return test.moved(
            {test.sensitivity_evidence: sensitivity, test.specificity_evidence: specificity}
        )


def _rates_with_lr_positive(value: Term) -> tuple[Share, Share]:
    """Return a sensitivity of 1 and a false positive rate of 1 / value."""
    false_positive_rate = Share.of(1 / value)
    return Share.of(ONE), false_positive_rate.flipped


def _rates_with_lr_negative(value: Term) -> tuple[Share, Share]:
    """Return a false negative rate of the value itself, and a specificity of 1."""
    false_negative_rate = Share.of(value)
    return false_negative_rate.flipped, Share.of(ONE)


def _rates_with_odds_ratio(value: Term) -> tuple[Share, Share]:
    """Return a sensitivity whose odds are the value, and a specificity whose odds are 1."""
    sensitivity = Share(rate=1 / (1 + 1 / value), complement=1 / (1 + value))
    return sensitivity, Share.of(constant(0.5))


_LR_POSITIVE = Ratio(  # sensitivity / (1 - specificity)
    name="lr_positive",
    numerator=RATE,
    denominator=COMPLEMENT,
    rates_with_value=_rates_with_lr_positive,
)
_LR_NEGATIVE = Ratio(  # (1 - sensitivity) / specificity
    name="lr_negative",
    numerator=COMPLEMENT,
    denominator=RATE,
    rates_with_value=_rates_with_lr_negative,
    of_negative_result=True,
)
_ODDS_RATIO = Ratio(  # a case's odds of a positive result, over a control's
    name="dor",
    numerator=ODDS,
    denominator=ODDS_AGAINST,
    rates_with_value=_rates_with_odds_ratio,
    corrects_empty_cells=True,
)

RATIOS: dict[RatioName, Ratio] = {
    ratio.name: ratio for ratio in (_LR_POSITIVE, _LR_NEGATIVE, _ODDS_RATIO)
}
