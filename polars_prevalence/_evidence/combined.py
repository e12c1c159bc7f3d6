"""The evidence about a rate of several tests that are taken as one, by any rule."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._evidence.evidence import (
    Evidence,
    Moves,
    Samples,
    Share,
    ShareLimits,
    by_sample,
    for_whole_samples,
)
from polars_prevalence._evidence.mover import mover, part_way, widened
from polars_prevalence._evidence.paths import Dependence, GapLimit, Path, Rule
from polars_prevalence._evidence.proportions import Limits, normal_quantile
from polars_prevalence._graph.terms import (
    ONE,
    Operand,
    Term,
    either,
    every,
    largest,
    smallest,
    total,
)

_MOST_CUT_SETS = 6  # as many as four tests can have
_MOST_TESTS = 100
_MOST_TESTS_TIMES_BRANCHES = 1000
_MOST_TESTS_TIMES_PATHS = 300


def refuse_if_too_large(rule: Rule, tests: int, *, is_by_paths: bool) -> None:
    """Raise if limits would take minutes. They move each test, and follow every branch or path."""
    size, most, what = len(rule.branches), _MOST_TESTS_TIMES_BRANCHES, "distinct branches"
    if is_by_paths:
        size = len(rule.happens_on) + len(rule.fails_on)
        most, what = _MOST_TESTS_TIMES_PATHS, "paths"
    elif rule.needs_all or rule.needs_any:
        size, most, what = 1, _MOST_TESTS, "rule"
    if tests * size > most:
        raise PrevalenceError(
            f"these limits are too much work: {tests} tests times {size:,} {what} is over "
            f"{most:,}. Ask for the estimate alone, or use fewer tests"
        )


class _Factors(NamedTuple):
    """The samples whose rates, or error rates, are multiplied together within a combination."""

    samples: Samples
    dependence: Term | None
    tests: int  # the number that were joined in one call

    def step(self, at_full_dependence: float) -> Operand:
        """Return how far to move each of the k samples: 1/√k of the way, if independent."""
        independent: float = len(self.samples) ** -0.5
        if self.dependence is None:
            return independent
        return independent + largest(self.dependence, 0) * (at_full_dependence - independent)


@dataclass(frozen=True, eq=False, kw_only=True)
class Combined(Evidence):
    """The chance that several tests together are right about one class, from each test's chance.

    It is the summed chance of the paths that end in the right result. If all must be right, as for
    the sensitivity of tests in series, that is the product of their rates. If one is enough, the
    error rate is the product of their error rates.
    """

    parts: tuple[Evidence, ...]
    rule: Rule  # its event is a right result
    dependence: Dependence
    _ends: dict[float, ShareLimits] = field(default_factory=dict, init=False)  # by confidence

    @classmethod
    def of(cls, parts: Sequence[Evidence], rule: Rule, dependence: Dependence) -> Evidence:
        """Combine the evidence about the same rate of several tests."""
        if rule == Rule.all_of(1):
            return parts[0]
        combined = cls(share=parts[0].share, parts=tuple(parts), rule=rule, dependence=dependence)
        return replace(combined, share=combined._joined([part.share for part in parts]))

    def continues(self, other: Combined) -> bool:
        """Return whether both need all their tests to be right, or both need only one."""
        if self.rule.needs_all:
            return other.rule.needs_all
        return self.rule.needs_any and other.rule.needs_any

    def _joined(self, shares: Sequence[Share]) -> Share:
        """Return the combined rate, given the rates of the parts."""
        right, wrong = self.rule.chance(shares, self.dependence)
        if self.dependence == Dependence() and (self.rule.needs_all or self.rule.needs_any):
            return Share(right, wrong)
        return Share(right.clip(0, 1), wrong.clip(0, 1))  # a sum can round to just outside

    @cached_property
    def sources(self) -> Sequence[Evidence]:
        return list(dict.fromkeys(source for part in self.parts for source in part.sources))

    @cached_property
    def in_new_setting(self) -> Evidence:
        parts = tuple(part.in_new_setting for part in self.parts)
        return self if parts == self.parts else replace(self, parts=parts)

    @cached_property
    def _samples(self) -> Samples:
        return by_sample(self.sources)

    def _samples_of(self, tests: Sequence[int]) -> Samples:
        """Return the samples behind some of the parts."""
        sources = {source for test in tests for source in self.parts[test].sources}
        samples = self._samples.items()
        return {first: pieces for first, pieces in samples if not sources.isdisjoint(pieces)}

    @property
    def known(self) -> Term:
        return every([self.share.rate.is_known(), *(source.known for source in self.sources)])

    @cached_property
    def _is_monotone(self) -> bool:
        """Whether the combined rate rises with the rate of every test."""
        inner = (part._is_monotone for part in self.parts if isinstance(part, Combined))
        return self.rule.is_monotone and all(inner)

    def _product_side(self, share: Share) -> Share:
        """Turn a share so that its `rate` is the side that multiplies. Twice turns it back.

        That is the rate if all tests must be right, and otherwise the error rate.
        """
        return share if self.rule.needs_all else share.flipped

    def _product(self, moves: Moves) -> Term:
        """Return the product (the rate, or the error rate) with some samples at other values."""
        return self._product_side(moved_share(self, for_whole_samples(moves, self._samples))).rate

    def ends(self, confidence: float) -> ShareLimits:
        """Return MOVER's limits over the samples, widened to contain the joint moves."""
        if confidence not in self._ends:
            is_by_paths = self.dependence.between is not None and not self._is_monotone
            refuse_if_too_large(self.rule, len(self._samples), is_by_paths=is_by_paths)
            self._ends[confidence] = self._widened_mover(confidence)
        return self._ends[confidence]

    def _widened_mover(self, confidence: float) -> ShareLimits:
        estimate, complement = self._product_side(self.share)
        if self._is_monotone:
            lower, upper = self._monotone_mover(confidence)
        else:
            limits = mover(estimate, self._product, list(self._samples), confidence, {})
            lower, upper = widened(limits, *self._with_gaps_closed(confidence))
        joint_values = [self._product(moves) for moves in self.joint_moves(confidence)]
        joint_values += self._with_shared_errors(confidence, past_the_limits=True)
        lower = smallest(lower, *joint_values)
        upper = largest(upper, *joint_values)

        def with_product(product: Term) -> Share:
            share = Share(product.clip(0, 1), (complement - (product - estimate)).clip(0, 1))
            return self._product_side(share)

        if self.rule.needs_all:
            return ShareLimits(with_product(lower), with_product(upper))
        return ShareLimits(with_product(upper), with_product(lower))

    def _with_gaps_closed(self, confidence: float) -> Iterator[Term]:
        """Yield the product at the lower limit of each side, if dependent tests disagree least."""
        dependence = self.dependence
        if dependence.between is None:
            return
        closed = GapLimit(confidence, is_upper=False)

        def chance(paths: Sequence[Path], moves: Moves) -> Term:
            of_pieces = for_whole_samples(moves, self._samples)
            shares = [moved_share(part, of_pieces) for part in self.parts]
            return total(closed.path_chance(path, self.parts, shares, dependence) for path in paths)

        right, wrong = (
            mover(chance(paths, {}), partial(chance, paths), list(self._samples), confidence, {})[0]
            for paths in (self.rule.happens_on, self.rule.fails_on)
        )
        yield self._product_side(Share.of(right)).rate
        yield self._product_side(Share.of(wrong).flipped).rate

    def _monotone_mover(self, confidence: float) -> Limits:
        """Return MOVER's limits of the product, where each sample is known to push it one way."""
        # For each sample, the limit that lowers the product and the limit that raises it.
        lowering: dict[Evidence, Share] = {}
        raising: dict[Evidence, Share] = {}
        for sample in self._samples:
            ends = sample.ends(confidence)
            lowering[sample] = ends.lower if self.rule.needs_all else ends.upper
            raising[sample] = ends.upper if self.rule.needs_all else ends.lower
        estimate = self._product({})
        lower = estimate - self._distance(lowering)
        upper = estimate + self._distance(raising)
        # The drops can add up to more than the product has. Stop where every factor is at a limit.
        return largest(lower, self._product(lowering)), upper

    def _distance(self, moves: Moves) -> Term:
        """Return √(Σ change²), over the changes in the product when each move is made alone."""
        estimate = self._product({})
        changes = [self._product({sample: share}) - estimate for sample, share in moves.items()]
        return total(change.squared() for change in changes).sqrt()

    def joint_moves(self, confidence: float) -> Iterator[Moves]:
        """Yield moves of all the factors of each product at once: for the worse, and the better.

        MOVER moves one factor at a time, which cannot change a product of two zeros. Moving k
        factors 1/√k of the way to their limits is about as likely as moving one all the way.

        Under full dependence one test decides, so each must move all the way. For the better it
        must go further, because the test that strays most is the one to decide: the more tests,
        the further. The steps of 1.2 and 1.5 were set by simulation.
        """
        yield from self._joint_moves_for_the_worse(confidence)
        for factors in self._products():
            step = factors.step(1.2 if factors.tests <= 2 else 1.5)
            yield {sample: _fewer_errors(sample, step, confidence) for sample in factors.samples}

    def _joint_moves_for_the_worse(self, confidence: float) -> Iterator[Moves]:
        for factors in self._products():
            yield _more_errors(factors.samples, factors.step(1), confidence)
        if self._has_many_cut_sets:
            yield self._steepest_move(confidence)

    @property
    def _has_many_cut_sets(self) -> bool:
        """Whether it has too many ways to err for each to get moves of its own, as a vote has."""
        return sum(len(tests) > 1 for tests in self.rule.cut_sets) > _MOST_CUT_SETS

    def _steepest_move(self, confidence: float) -> Moves:
        """Move each sample for the worse, in proportion to its effect when all have moved a little.

        The squares of the fractions add up to 1. So if one product of k errors outweighs the
        others, each of its factors moves 1/√k of the way.
        """
        start = _more_errors(self._samples, len(self._samples) ** -0.5, confidence)
        moved = self._product(start)
        effects = {x: abs(moved - self._product({**start, x: x.share})) for x in self._samples}
        size = total(effect.squared() for effect in effects.values()).sqrt()
        return {
            sample: part_way(sample.share, sample.ends(confidence).lower, largest(effect / size, 0))
            for sample, effect in effects.items()
        }

    def _with_shared_errors(self, confidence: float, *, past_the_limits: bool) -> Iterator[Term]:
        """Yield the product at its worst, for each set of k ≥ 3 dependent tests that must all err.

        Even at a small dependence, their shared errors far outnumber their independent ones. Those
        are as many as the best test's, and the best of k estimates is partly the luckiest. So the
        two kinds of error move apart: the independent ones 1/√k of the way to the limits, and the
        shared ones as far as Bonferroni's limits for k tests.
        """
        if self.dependence.between is None:
            return
        independent = replace(self, dependence=self.dependence._replace(between=None))
        fully_dependent = replace(self, dependence=self.dependence._replace(between=ONE))
        sets = [(len(tests), tests) for tests in self.rule.cut_sets]
        if self._has_many_cut_sets:  # the worst of them decides, so they can all move at once
            sets = [(max(sets)[0], tuple(range(len(self.parts))))]
        for size, tests in sets:
            samples = self._samples_of(tests)
            size = min(size, len(samples))
            if size < 3:
                continue
            step = 1.0
            if past_the_limits:
                level_of_each = 1 - (1 - confidence) / size
                step = normal_quantile(level_of_each) / normal_quantile(confidence)
            apart = independent._product(_more_errors(samples, len(samples) ** -0.5, confidence))
            shared = fully_dependent._product(_more_errors(samples, step, confidence))
            yield self.dependence.mixed(apart, shared)

    def ceiling_of_lower_limit(self, confidence: float) -> Share:
        """Return a value that the lower limit never exceeds, for a monotone rule.

        It is the least that the rate falls to in any one move. Unlike the limit itself, it rises
        with each test's estimate and lower limit, so a search can bound it for many tests at once.
        """
        assert self._is_monotone
        alone = [{sample: sample.ends(confidence).lower} for sample in self._samples]
        moves = [*alone, *self._joint_moves_for_the_worse(confidence)]
        products = [self._product(each) for each in moves]
        products += self._with_shared_errors(confidence, past_the_limits=False)
        worst = smallest(*products) if self.rule.needs_all else largest(*products)
        return self._product_side(Share.of(worst))

    def _products(self, outer: Combined | None = None) -> Iterator[_Factors]:
        """Yield the factors of this combination, and of each product that begins inside it."""
        if outer is None or not self.continues(outer):
            yield _Factors(self._samples, self.dependence.between, len(self.parts))
        for tests in () if self._has_many_cut_sets else self.rule.cut_sets:
            if 1 < len(tests) < len(self.parts):
                yield _Factors(self._samples_of(tests), self.dependence.between, len(tests))
        for part in self.parts:
            if isinstance(part, Combined):
                yield from part._products(self)

    def correlation_with(self, sensitivity: Evidence) -> Term | None:
        """Return the correlation that the combined rates inherit from their tests' own rates.

        By the delta method it is Σ r·u·v / √(Σ u² · Σ v²), where r is the correlation within one
        test, and u and v are the `_influences` of that test on the two combined rates.
        """
        if not isinstance(sensitivity, Combined):
            return None
        first_of_sample = {
            piece: first for first, pieces in sensitivity._samples.items() for piece in pieces
        }
        links = {}
        for sample in self._samples:
            for other, correlation in sample.correlated_with.items():
                links[sample, first_of_sample[other]] = correlation
        if not links:
            return None
        own = self._influences()
        theirs = sensitivity._influences()
        covariance = total(r * own[sample] * theirs[other] for (sample, other), r in links.items())
        own_variance = total(influence.squared() for influence in own.values())
        their_variance = total(influence.squared() for influence in theirs.values())
        correlation = (covariance / (own_variance * their_variance).sqrt()).clip(-1, 1)
        return either(correlation.is_known(), correlation, 0)

    def _influences(self) -> dict[Evidence, Term]:
        """Return how far the combined rate rises as each sample crosses its own interval."""
        influences = {}
        for sample in self._samples:
            ends = sample.ends(0.95)  # only the ratios of the influences matter, so any level does
            change = self._product({sample: ends.upper}) - self._product({sample: ends.lower})
            influences[sample] = change if self.rule.needs_all else 0 - change
        return influences


def moved_share(evidence: Evidence, moves: Moves) -> Share:
    """Return a rate, combined or not, with some of its sources at other values."""
    if not isinstance(evidence, Combined):
        return moves.get(evidence, evidence.share)
    if moves.keys().isdisjoint(evidence.sources):
        return evidence.share
    return evidence._joined([moved_share(part, moves) for part in evidence.parts])


def _more_errors(samples: Samples, fraction: Operand, confidence: float) -> Moves:
    """Move each sample's rate a fraction of the way down to its limit."""
    return {
        sample: part_way(sample.share, sample.ends(confidence).lower, fraction)
        for sample in samples
    }


def _fewer_errors(evidence: Evidence, fraction: Operand, confidence: float) -> Share:
    """Move an error rate a fraction of the way down to its limit.

    It is interpolated on the log scale, because error rates are near zero.
    """
    error_rate = evidence.share.complement
    limit = evidence.ends(confidence).upper.complement
    moved = error_rate * ((limit / error_rate).log() * fraction).exp()
    return Share.of(largest(moved, 0)).flipped  # an error rate of 0 gives NaN, and stays 0
