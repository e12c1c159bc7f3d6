"""The kinds of evidence about a share, behind one interface.

An interval asks the evidence for its two ends, and works the formula out again there.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from polars_prevalence._graph.terms import (
    SOURCES,
    Op,
    Term,
    constant,
    smallest,
    walk,
)
from polars_prevalence._limits.proportions import normal_quantile, wilson
from polars_prevalence._metrics.state import ROUNDING


class Share(NamedTuple):
    """A share and its complement. Both are held, because 1 - x loses digits."""

    rate: Term
    complement: Term

    @classmethod
    def of(cls, rate: Term) -> Share:
        return cls(rate, 1 - rate)

    @property
    def flipped(self) -> Share:
        return Share(self.complement, self.rate)


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence(ABC):
    share: Share
    identity: Hashable = None
    """Equal for evidence that comes from one sample, and so moves as one."""

    @abstractmethod
    def ends(self, confidence: float) -> tuple[Share, Share]:
        """The share at its lower limit, and at its upper limit."""

    @property
    def known(self) -> Term:
        """Whether a row has limits."""
        return self.share.rate.is_known()

    @property
    def sources(self) -> Sequence[Evidence]:
        """The uncertain evidence that this is made of."""
        return [self]


Moves: TypeAlias = Mapping[Evidence, Share]
Correlations: TypeAlias = Mapping[tuple[Evidence, Evidence], Term]


@dataclass(frozen=True, eq=False, kw_only=True)
class Exact(Evidence):
    def ends(self, confidence: float) -> tuple[Share, Share]:
        return self.share, self.share

    @property
    def sources(self) -> Sequence[Evidence]:
        return []


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimated(Evidence):
    """Evidence with a standard error, for the delta method."""

    @abstractmethod
    def log_variances(self) -> tuple[Term, Term]:
        """Of the logarithms of the share and of its complement."""

    def quantile(self, confidence: float) -> Term:
        return constant(normal_quantile(confidence))


@dataclass(frozen=True, eq=False, kw_only=True)
class Counted(Estimated):
    """A share of a sample. Under sampling weights, the counts are the effective ones."""

    hits: Term
    misses: Term

    @classmethod
    def of(cls, hits: Term, misses: Term, identity: Hashable = None) -> Counted:
        share = Share(hits / (hits + misses), misses / (hits + misses))
        return cls(share=share, hits=hits, misses=misses, identity=identity)

    def ends(self, confidence: float) -> tuple[Share, Share]:
        low, high = wilson(self.hits, self.misses, confidence)
        other_low, other_high = wilson(self.misses, self.hits, confidence)
        return Share(low, other_high), Share(high, other_low)

    @property
    def known(self) -> Term:
        return self.hits + self.misses > 0

    def log_variances(self) -> tuple[Term, Term]:
        # 1/hits - 1/n, without the cancellation.
        return self.share.complement / self.hits, self.share.rate / self.misses


@dataclass(frozen=True, eq=False, kw_only=True)
class Published(Evidence):
    """A share with the limits that its source printed, which may be missing."""

    lower: Term
    upper: Term
    likely: bool = True  # whether any row is expected to rest on it, so that a warning is due

    def ends(self, confidence: float) -> tuple[Share, Share]:
        return Share.of(self.lower), Share.of(smallest(self.upper, 1))

    @property
    def consistent(self) -> Term:
        rate = self.share.rate
        return (self.lower <= rate + ROUNDING) & (rate - ROUNDING <= self.upper)

    @property
    def certain(self) -> Term:
        """Sources print 100% (100% to 100%), which no study can show."""
        return (self.lower >= 1) | (self.upper <= 0)

    @property
    def known(self) -> Term:
        return self.consistent & ~self.certain


@dataclass(frozen=True, eq=False, kw_only=True)
class PrevalenceWithLimits(Published):
    """A prevalence with limits. Unlike a study, whoever gives it may be certain."""

    @property
    def certain(self) -> Term:
        return self.lower > 1  # never


def by_sample(evidence: Iterable[Evidence]) -> dict[Evidence, list[Evidence]]:
    """The first evidence from each sample, and all that moves with it."""
    samples: dict[Hashable, list[Evidence]] = {}
    for one in evidence:
        samples.setdefault(one.identity or one, []).append(one)
    return {same[0]: same for same in samples.values()}


def identify(*terms: Term, otherwise: Hashable = None) -> Hashable:
    """The same columns are the same sample. Literals say nothing, so each call is a new one."""
    if not any(term.varies for term in terms):
        return otherwise or os.urandom(16)
    return tuple(part for part in walk(terms) if part.op in SOURCES or part.op is Op.CONSTANT)
