"""The evidence in a row of `pool`'s result: rates that were pooled from several studies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import (
    Counted,
    Estimated,
    Evidence,
    LogVariances,
    Share,
    ShareLimits,
    either_share,
    identify,
)
from polars_prevalence._evidence.proportions import (
    lower_limit_of_all_successes,
    normal_quantile,
)
from polars_prevalence._evidence.quantiles import t_quantile
from polars_prevalence._graph.checks import COUNT, FINITE, Domain
from polars_prevalence._graph.terms import (
    UNKNOWN,
    Term,
    constant,
    either,
    largest,
    opaque,
    where,
)
from polars_prevalence._tables.roles import ERRORS, SIZES, TAUS, Role


@dataclass(frozen=True, eq=False, kw_only=True)
class Pooled(Estimated):
    """A pooled sensitivity or specificity. Each row is of one of four kinds.

    - Fitted: the limits are logit(rate) ± t · error, or with the normal quantile in place of t.
    - One study, with no standard error: the limits are those of that study's own counts.
    - Separated: every study had a rate of 1 (or every one 0), so there is no standard error. The
      limit is the exact one for all their people together.
    - Failed: there is no rate, and there are no limits.
    """

    error: Term  # the standard error of the rate's logit
    studies: Term
    people: Term  # the cases of all the studies for a sensitivity, the controls for a specificity
    takes_normal: Term  # 1 if the limits take the normal quantile, and not Student's t
    degrees_of_freedom: Term
    predicted: Pooled | None = None  # the rate in a new setting

    @property
    def in_new_setting(self) -> Evidence:
        return self.predicted or self

    @property
    def shows_settings(self) -> Term:
        return (self.studies > 1) & self.in_new_setting.known

    @cached_property
    def is_counted(self) -> Term:
        """Whether the row rests on one study's counts, and not on a model."""
        return (self.studies <= 1) & ~self.error.is_known()

    @cached_property
    def counts(self) -> Counted:
        """The hits and misses that the row would have, if it were one study."""
        hits = self.share.rate * self.people
        misses = self.share.complement * self.people
        return Counted(share=self.share, hits=hits, misses=misses)

    def where_counted(self, value: Term, otherwise: Term) -> Term:
        return either(self.is_counted, value, otherwise)

    @property
    def known(self) -> Term:
        separated = self.share.rate * self.share.complement <= 0
        return self.where_counted(self.counts.known, self.error.is_known() | separated)

    def quantile(self, confidence: float) -> Term:
        t = t_quantile(confidence, self.degrees_of_freedom)
        fitted = either(self.takes_normal > 0, normal_quantile(confidence), t)
        return self.where_counted(self.counts.quantile(confidence), fitted)

    def log_variances(self) -> LogVariances:
        # The delta method: against the logit, ln(rate) has slope 1 - rate, and ln(1 - rate) -rate.
        of_rate = (self.share.complement * self.error).squared()
        of_complement = (self.share.rate * self.error).squared()
        counted = self.counts.log_variances()
        return LogVariances(
            self.where_counted(counted.of_rate, of_rate),
            self.where_counted(counted.of_complement, of_complement),
        )

    def ends(self, confidence: float) -> ShareLimits:
        fitted = self._logit_plus_or_minus(self.quantile(confidence) * self.error)
        of_several = _either_ends(self.error.is_known(), fitted, self._separated_ends(confidence))
        return _either_ends(self.is_counted, self.counts.ends(confidence), of_several)

    def predicted_with(self, tau: Term) -> Pooled:
        """Return the evidence about a new study's rate. τ is the deviation of the studies' logits.

        The usual prediction interval is logit(rate) ± t · √(τ² + error²), where t has one degree
        of freedom fewer than the row (Higgins, Thompson and Spiegelhalter, 2009). A row that takes
        the normal quantile gets that. It covers too seldom, because τ is an estimate. So for k
        studies any other row adds √(k/2) · error² under the root, which was set by simulation.

        A separated rate shows no τ, so it gets the limit of one study of the average size.
        """
        freedom = self.degrees_of_freedom
        is_usual = self.takes_normal > 0
        doubt_of_tau = either(is_usual, 0, ((freedom + 1) / 2).sqrt())
        variance = tau.squared() + self.error.squared() * (1 + doubt_of_tau)
        freedom = either(is_usual, freedom - 1, largest(freedom - 1, 1))
        return replace(
            self,
            error=where(freedom >= 1, variance.sqrt()),
            people=self.people / self.studies,
            takes_normal=constant(0),
            degrees_of_freedom=freedom,
        )

    def _logit_plus_or_minus(self, distance: Term) -> ShareLimits:
        """Return the share with its logit lowered by a distance, and raised by it."""
        odds_factor = distance.exp()
        rate, complement = self.share
        return ShareLimits(
            _from_odds(rate, complement * odds_factor), _from_odds(rate * odds_factor, complement)
        )

    def _separated_ends(self, confidence: float) -> ShareLimits:
        """Return the limits (L, 1) for a rate of 1, and (0, 1 - L) for a rate of 0."""
        limit = lower_limit_of_all_successes(self.people, confidence)
        return ShareLimits(
            Share.of(self.share.rate * limit), Share.of(self.share.complement * limit).flipped
        )


def _from_odds(in_favour: Term, against: Term) -> Share:
    """Return the share with these odds, in a form that holds if either side is infinite."""
    return Share(1 / (1 + against / in_favour), 1 / (1 + in_favour / against))


def _either_ends(condition: Term, yes: ShareLimits, no: ShareLimits) -> ShareLimits:
    """Return `yes` in the rows where the condition is true, and `no` in the rest."""
    return ShareLimits(*(either_share(condition, *ends) for ends in zip(yes, no, strict=True)))


OPTIONAL = (Role.QUANTILE, Role.DEGREES_OF_FREEDOM, *TAUS, Role.CORRELATION)
"""What a result of `pool` may lack. A table of format 2 has neither of the first two."""


def read_pooled(
    shares: Sequence[Share],
    number: Callable[[Role, Domain], Term],
    quantile: pl.Expr | None,
    *,
    strict: bool,
) -> Test:
    """Read the test in a row of `pool`'s result, whose two rates are `shares`.

    `number` reads a role's column. This is the one place that brings an old table up to date: one
    that records no quantile takes Student's t, on one degree of freedom fewer than its studies.
    """
    studies = number(Role.STUDIES, COUNT)
    freedom = number(Role.DEGREES_OF_FREEDOM, COUNT)
    takes_normal = UNKNOWN
    if quantile is not None:
        takes_normal = opaque((quantile.cast(pl.String) == "normal").cast(pl.Float64))
    sensitivity, specificity = [
        Pooled(
            share=share,
            error=number(error, COUNT),
            studies=studies,
            people=number(size, COUNT),
            takes_normal=takes_normal,
            degrees_of_freedom=either(freedom.is_known(), freedom, studies - 1),
        )
        for share, error, size in zip(shares, ERRORS, SIZES, strict=True)
    ]
    covariance = number(Role.LOGIT_COVARIANCE, FINITE)
    taus = [number(tau, COUNT) for tau in TAUS]
    between_studies = number(Role.CORRELATION, FINITE) * taus[0] * taus[1]
    predicted = _correlated(
        sensitivity.predicted_with(taus[0]),
        specificity.predicted_with(taus[1]),
        covariance + either(between_studies.is_known(), between_studies, 0),
    )
    fitted = _correlated(
        replace(sensitivity, predicted=predicted[0]),
        replace(specificity, predicted=predicted[1]),
        covariance,
    )
    return Test.of(*fitted, strict=strict)


def _correlated(
    sensitivity: Pooled, specificity: Pooled, covariance: Term
) -> tuple[Pooled, Pooled]:
    """Return the two rates as those of one sample, with this covariance of their logits."""
    correlation = (covariance / (sensitivity.error * specificity.error)).clip(-1, 1)
    # There is no covariance unless both rates were fitted, and they are then independent.
    correlation = either(correlation.is_known(), correlation, 0)
    sensitivity = replace(sensitivity, identity=identify(sensitivity.share.rate, sensitivity.error))
    specificity = replace(
        specificity,
        identity=identify(specificity.share.rate, specificity.error),
        correlated_with={sensitivity: correlation},
    )
    return sensitivity, specificity
