"""The test at the threshold that gives one class a chosen error rate, in the rows themselves.

That threshold is an estimate. The one that truly gives the rate f lies between two order statistics
of the class: those at the limits of a binomial count of n trials with the chance f. The other
class's rate is taken at both, and those limits are combined with its own as standard errors are.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Counted, Evidence, Share, ShareLimits
from polars_prevalence._evidence.proportions import Limits, normal_quantile
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.terms import Term, opaque
from polars_prevalence._rankings.class_lists import ClassRows, split_by_class
from polars_prevalence._rows.rows import Rows


@dataclass(frozen=True, eq=False, kw_only=True)
class _AtEstimatedThreshold(Evidence):
    """A counted rate that also has the error of its threshold."""

    counted: Evidence
    at_limits_of_threshold: Callable[[float], Limits]

    def ends(self, confidence: float) -> ShareLimits:
        rate = self.share.rate
        own = self.counted.ends(confidence)
        drop, rise = (
            ((end.rate - rate).squared() + (moved - rate).squared()).sqrt()
            for end, moved in zip(own, self.at_limits_of_threshold(confidence), strict=True)
        )
        return ShareLimits(Share.of((rate - drop).clip(0, 1)), Share.of((rate + rise).clip(0, 1)))

    @property
    def known(self) -> Term:
        return self.counted.known


class FixedRate(NamedTuple):
    """Ranked rows, and the share of one class that may be misclassified."""

    rows: Rows
    score: pl.Expr
    error_rate: float
    is_of_cases: bool  # whether that is the false negative rate, and not the false positive rate

    @property
    def _turned(self) -> pl.Expr:
        """The scores, turned so that the class with the fixed rate errs where they are high."""
        return -self.score if self.is_of_cases else self.score

    @property
    def _classes(self) -> tuple[ClassRows, ClassRows]:
        """The class with the fixed rate, and the other."""
        cases, controls = split_by_class(self.rows.as_independent, self._turned)
        return (cases, controls) if self.is_of_cases else (controls, cases)

    def _cut(self, error_rate: pl.Expr | float) -> pl.Expr:
        """Return the lowest of the class's turned scores that no more than this share is above."""
        ((scores,), design), _ = self._classes
        ordered = scores.sort(descending=True)
        running, size = scores.cum_count(), scores.len()
        if "weight" in design:
            running = design["weight"].sort_by(scores, descending=True).cum_sum()
            size = design["weight"].sum()
        return ordered.filter(running > (error_rate + 1e-12) * size).first()

    @property
    def calls(self) -> pl.Expr:
        """Whether each row is called positive. It is null without a row of the fixed class."""
        is_above = self._turned > self._cut(self.error_rate)
        return ~is_above if self.is_of_cases else is_above

    def allowing_for_threshold(self, counted: Test) -> Test:
        """Return the test that was counted from `calls`, with the error of the threshold too."""
        other, fixed = counted.rate_evidence[:: -1 if self.is_of_cases else 1]
        assert isinstance(fixed, Counted)
        assert counted.prevalence_source is not None
        wider = _AtEstimatedThreshold(
            share=other.share,
            counted=other,
            at_limits_of_threshold=lambda confidence: self._other_rate_within(fixed, confidence),
        )
        rates = (fixed, wider) if self.is_of_cases else (wider, fixed)
        test = Test.of(*rates, strict=counted.strict)
        return test.with_prevalence_source(counted.prevalence_source)

    def _other_rate_within(self, fixed: Counted, confidence: float) -> Limits:
        """Return the other class's rate at the strictest and the loosest likely threshold."""
        ((own_scores,), own_design), ((scores,), design) = self._classes
        size = own_design["weight"].sum() if own_design else own_scores.len().cast(pl.Float64)
        if self.rows.sampling.has_sampling_weights or self.rows.sampling.is_clustered:
            effective = fixed.at_level(confidence)
            size = to_expr(effective.hits + effective.misses, "size")

        # The binomial's quantiles by Cornish and Fisher, with the skew only where it widens them.
        rate, z = self.error_rate, normal_quantile(confidence)
        spread = z * (size * rate * (1 - rate)).sqrt()
        skew = (z**2 - 1) * (1 - 2 * rate) / 6
        fewest = (size * rate - spread + min(skew, 0) + 0.5).floor()
        most = (size * rate + spread + max(skew, 0) + 0.5).floor()

        def share_above(errors: pl.Expr) -> Term:
            is_above = (scores > self._cut(errors / size)).fill_null(True).cast(pl.Float64)
            share = is_above.mean()
            if design:
                share = (is_above * design["weight"]).sum() / design["weight"].sum()
            # With too few rows to expect an error, nothing shows how strict it may have to be.
            return opaque(pl.when(errors >= 0).then(share).otherwise(0.0))

        return share_above(fewest - 1), share_above(most)
