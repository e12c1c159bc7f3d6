"""The kinds of evidence about a proportion, such as a sensitivity, behind one interface.

Evidence is an estimate together with a way to get its confidence limits. A metric's interval comes
from evaluating the metric's formula again with each piece of evidence at its limits, so a new kind
of evidence needs no change to any metric.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

from polars_prevalence._evidence.proportions import (
    USUAL_LEVEL,
    BinomialInterval,
    Limits,
    at_another_level,
    normal_quantile,
    wilson,
)
from polars_prevalence._graph.terms import (
    SOURCES,
    UNKNOWN,
    Op,
    Term,
    constant,
    either,
    smallest,
    walk,
)
from polars_prevalence._metrics.state import ROUNDING


class Share(NamedTuple):
    """A proportion and its complement. Both are held, because 1 - x loses digits near 1."""

    rate: Term
    complement: Term

    @classmethod
    def of(cls, rate: Term) -> Share:
        """Make a share whose complement is 1 - rate."""
        return cls(rate, 1 - rate)

    @property
    def flipped(self) -> Share:
        """The share of the opposite event."""
        return Share(self.complement, self.rate)


def either_share(condition: Term, yes: Share, no: Share) -> Share:
    """Return the share `yes` in the rows where the condition is true, and `no` in the rest."""
    return Share(
        either(condition, yes.rate, no.rate), either(condition, yes.complement, no.complement)
    )


class ShareLimits(NamedTuple):
    """A share at its lower confidence limit, and at its upper one."""

    lower: Share
    upper: Share


class LogVariances(NamedTuple):
    """The sampling variances of ln(rate) and of ln(1 - rate)."""

    of_rate: Term
    of_complement: Term


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence(ABC):
    """An estimate of a proportion, and the means to put confidence limits on it."""

    share: Share
    identity: Hashable = None
    """Equal for evidence that comes from one sample, and so has one and the same error."""
    correlated_with: Mapping[Evidence, Term] = field(default_factory=dict)
    """On a specificity: the correlation of its error with that of the same test's sensitivity."""

    @abstractmethod
    def ends(self, confidence: float) -> ShareLimits:
        """Return the share at its lower limit, and at its upper limit."""

    @property
    def known(self) -> Term:
        """Whether a row has limits."""
        return self.share.rate.is_known()

    @property
    def sources(self) -> Sequence[Evidence]:
        """The uncertain evidence that this is made of: itself, unless it is exact or combined."""
        return [self]

    @property
    def in_new_setting(self) -> Evidence:
        """The evidence about the rate in one new setting, if this is an average over settings."""
        return self

    @property
    def shows_settings(self) -> Term:
        """Whether a row's evidence can show how settings differ, which one study cannot."""
        return self.share.rate.is_known()

    @property
    def counts(self) -> Counted | None:
        """The hits and misses behind the share, if any row rests on a binomial sample."""
        return None

    @property
    def binomials(self) -> Sequence[Counted]:
        """The binomial samples whose Wilson limits give this one's limits, in every row."""
        return []

    def where_counted(self, value: Term, otherwise: Term) -> Term:
        """Return `value` in the rows that rest on `counts`, and `otherwise` in the rest."""
        return otherwise if self.counts is None else value

    def correlation_with(self, sensitivity: Evidence) -> Term | None:
        """Return the correlation of this error with a sensitivity's, or None if independent."""
        return self.correlated_with.get(sensitivity)


Moves: TypeAlias = Mapping[Evidence, Share]
"""Values to put in place of some estimates. Evidence that is not a key keeps its estimate."""
Correlations: TypeAlias = Mapping[tuple[Evidence, Evidence], Term]
"""The correlation between the errors of each pair of estimates that are not independent."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Exact(Evidence):
    """A proportion that is given, not estimated, so that both its limits equal it."""

    def ends(self, confidence: float) -> ShareLimits:
        return ShareLimits(self.share, self.share)

    @property
    def sources(self) -> Sequence[Evidence]:
        return []


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimated(Evidence):
    """Evidence with a standard error, which the delta method needs."""

    @abstractmethod
    def log_variances(self) -> LogVariances:
        """Return the variances of the logarithms of the rate and of its complement."""

    def quantile(self, confidence: float) -> Term:
        """Return the number of standard errors from the estimate to a limit."""
        return constant(normal_quantile(confidence))


@dataclass(frozen=True, eq=False, kw_only=True)
class Counted(Estimated):
    """A proportion of a binomial sample, with Wilson's limits.

    Under sampling weights, the hits and misses add up to the effective sample size.
    """

    hits: Term
    misses: Term

    @classmethod
    def of(cls, hits: Term, misses: Term, identity: Hashable = None) -> Counted:
        """Make the evidence about hits / (hits + misses)."""
        size = hits + misses
        share = Share(hits / size, misses / size)
        return cls(share=share, hits=hits, misses=misses, identity=identity)

    def ends(self, confidence: float) -> ShareLimits:
        return self.ends_by(wilson, confidence)

    def at_level(self, confidence: float) -> Counted:
        """Return the sample to use at this level. An effective sample size can depend on it."""
        return self

    def ends_by(self, interval: BinomialInterval, confidence: float) -> ShareLimits:
        """Return the share at the limits of any binomial interval."""
        sample = self.at_level(confidence)
        rate_lower, rate_upper = interval(sample.hits, sample.misses, confidence)
        complement_lower, complement_upper = interval(sample.misses, sample.hits, confidence)
        return ShareLimits(Share(rate_lower, complement_upper), Share(rate_upper, complement_lower))

    @property
    def known(self) -> Term:
        return self.hits + self.misses > 0

    @property
    def counts(self) -> Counted:
        return self

    @property
    def binomials(self) -> Sequence[Counted]:
        return [self]

    def log_variances(self) -> LogVariances:
        # By the delta method, var ln(rate) = 1/hits - 1/n. This form of it does not cancel.
        return LogVariances(self.share.complement / self.hits, self.share.rate / self.misses)


@dataclass(frozen=True, eq=False, kw_only=True)
class Published(Evidence):
    """A proportion with the limits that its source printed, which may be missing."""

    lower: Term
    upper: Term
    level: Term | float | None = USUAL_LEVEL
    """The confidence level of the limits. With None, they are taken to be at any that is asked."""
    prediction: Limits | None = None
    """The limits of the rate in a new setting, in the rows whose source gives them."""

    @cached_property
    def in_new_setting(self) -> Evidence:
        if self.prediction is None:
            return self
        pairs = zip(self.prediction, (self.lower, self.upper), strict=True)
        lower, upper = (either(self.shows_settings, new, own) for new, own in pairs)
        return replace(self, lower=lower, upper=upper, prediction=None)

    @property
    def shows_settings(self) -> Term:
        return (self.prediction[0] if self.prediction else UNKNOWN).is_known()

    def ends(self, confidence: float) -> ShareLimits:
        # Symmetric intervals get printed with upper limits such as 100.6%.
        printed = self.lower, smallest(self.upper, 1)
        if self.level is None or (isinstance(self.level, float) and self.level == confidence):
            return ShareLimits(*map(Share.of, printed))
        lower, upper = at_another_level(self.share, printed, self.level, confidence)
        return ShareLimits(Share.of(lower), Share.of(upper))

    @property
    def consistent(self) -> Term:
        """Whether the rate lies within its own limits."""
        rate = self.share.rate
        return (self.lower <= rate + ROUNDING) & (rate - ROUNDING <= self.upper)

    @property
    def certain(self) -> Term:
        """Whether the limits claim certainty, as in "100% (100% to 100%)". No study shows that."""
        return (self.lower >= 1) | (self.upper <= 0)

    @property
    def known(self) -> Term:
        return self.consistent & ~self.certain


@dataclass(frozen=True, eq=False, kw_only=True)
class PrevalenceWithLimits(Published):
    """A prevalence with limits that the caller gave. Unlike a study's, they may be 0 to 0."""

    level: Term | float | None = None

    @property
    def certain(self) -> Term:
        return self.lower > 1  # false in every row


Samples: TypeAlias = dict[Evidence, list[Evidence]]
"""For each sample, its first piece of evidence and then all its pieces, that one included."""


def by_sample(evidence: Iterable[Evidence]) -> Samples:
    """Group evidence by the sample that it comes from."""
    groups: dict[Hashable, list[Evidence]] = {}
    for piece in evidence:
        groups.setdefault(piece.identity or piece, []).append(piece)
    return {group[0]: group for group in groups.values()}


def for_whole_samples(moves: Moves, samples: Samples) -> Moves:
    """Extend the move of each sample's first piece of evidence to all its pieces.

    A test that is used twice appears as two pieces with one error, so they must move together.
    """
    return {piece: share for first, share in moves.items() for piece in samples[first]}


def identify(*terms: Term, otherwise: Hashable = None) -> Hashable:
    """Return the `identity` of evidence that is computed from these terms.

    Evidence from the same columns is from the same sample. Equal literals may well be from two
    studies, so they get `otherwise`, or else an identity that nothing shares.
    """
    if not any(term.varies for term in terms):
        return otherwise or os.urandom(16)
    return tuple(part for part in walk(terms) if part.op in SOURCES or part.op is Op.CONSTANT)
