"""The evidence about a rate that was pooled from several studies."""

from __future__ import annotations

from dataclasses import dataclass, replace

from polars_prevalence._graph.terms import Term, defined, either
from polars_prevalence._limits.diagnostic_test import Test
from polars_prevalence._limits.evidence import Counted, Estimated, Share
from polars_prevalence._limits.proportions import Limits, lower_limit_of_all_successes
from polars_prevalence._limits.student import t_quantile


@dataclass(frozen=True, eq=False, kw_only=True)
class Pooled(Estimated):
    error: Term  # of the logit; missing where no study had an error, or none had a hit
    studies: Term
    people: Term

    def quantile(self, confidence: float) -> Term:
        # The normal quantile covers far too seldom with few studies.
        return t_quantile(confidence, self.studies - 1)

    def log_variances(self) -> tuple[Term, Term]:
        return (self.share.complement * self.error).squared(), (
            self.share.rate * self.error
        ).squared()

    def _shifted(self, logits: Term) -> tuple[Share, Share]:
        """The share with its logit lowered, and raised."""
        factor, (rate, complement) = logits.exp(), self.share
        pairs = (rate, complement * factor), (rate * factor, complement)
        low, high = (Share(1 / (1 + y / x), 1 / (1 + x / y)) for x, y in pairs)
        return low, high

    def ends(self, confidence: float) -> tuple[Share, Share]:
        rate, alike = self.share.rate, lower_limit_of_all_successes(self.people, confidence)
        unfitted = Share.of(rate * alike), Share.of(self.share.complement * alike).flipped
        fitted = self._shifted(self.quantile(confidence) * self.error)
        low, high = (
            Share(*(either(self.error.is_known(), *pair) for pair in zip(*shares, strict=True)))
            for shares in zip(fitted, unfitted, strict=True)
        )
        return low, high

    def prediction(self, tau: Term, confidence: float) -> Limits:
        """Where the rate of a new study may lie. It needs three studies."""
        spread = (tau.squared() + self.error.squared()).sqrt()
        low, high = self._shifted(t_quantile(confidence, self.studies - 2) * spread)
        return defined(low.rate), defined(high.rate)

    @property
    def known(self) -> Term:
        return self.error.is_known() | (self.share.rate * self.share.complement <= 0)


def from_pool(a: Pooled, b: Pooled, covariance: Term, *, strict: bool) -> Test:
    correlation = (covariance / (a.error * b.error)).clip(-1, 1)
    return Test.of(a, b, correlation=either(correlation.is_known(), correlation, 0), strict=strict)


def from_one_study(a: Pooled, b: Pooled, *, strict: bool) -> Test:
    """A pool of one study has that study's own limits, but not its prevalence."""
    sides = [Counted.of(e.share.rate * e.people, e.share.complement * e.people) for e in (a, b)]
    x, y = (replace(side, share=e.share) for side, e in zip(sides, (a, b), strict=True))
    return Test.of(x, y, strict=strict)
