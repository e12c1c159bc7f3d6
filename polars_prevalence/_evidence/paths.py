"""Paths through a testing algorithm, and the chance of a path, or of all that end alike.

Within one class, with the chance d (the dependence) one uniform number drives all of a person's
runs: an event happens on those whose chance r is above it. Otherwise the runs are independent. So,
with Y for the runs on which it happened and N for the rest, a path has the chance

    (1 - d) · Π_Y r · Π_N (1 - r)  +  d · max(0, min_Y r - max_N r).

A repeat of a test copies its first run with some chance, and otherwise is a run like any other.
"""

from __future__ import annotations

import functools
import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from polars_prevalence._evidence.evidence import Evidence, Share
from polars_prevalence._evidence.mover import part_way
from polars_prevalence._graph.terms import ONE, Term, constant, largest, smallest, total

_ZERO = constant(0)


class Step(NamedTuple):
    """One run of a test, and whether an event happened on it, such as a positive result."""

    test: int  # its position among the algorithm's tests
    happened: bool


Path: TypeAlias = tuple[Step, ...]
"""The runs that one person has, in order. A test that stands twice is run twice."""


class Dependence(NamedTuple):
    """How the runs of one class go together. None stands for 0, and leaves formulas short."""

    between: Term | None = None
    of_repeats: Term | None = None

    def mixed(self, apart: Term, together: Term) -> Term:
        """Return a chance, from those under independent runs and under one uniform number."""
        assert self.between is not None
        return (1 - self.between) * apart + self.between * together

    def of_run(self, share: Share, first_run: bool | None) -> Share:
        """Return the chance of the event on an independent run, given the test's first, if any."""
        if first_run is None or self.of_repeats is None:
            return share
        same, other = share if first_run else share.flipped
        copied = Share(
            self.of_repeats + (1 - self.of_repeats) * same, (1 - self.of_repeats) * other
        )
        return copied if first_run else copied.flipped


def path_chance(
    path: Path, shares: Sequence[Share], dependence: Dependence, gap: Sequence[Share] | None = None
) -> Term:
    """Return the chance of a path within one class. `shares` has each test's chance of the event.

    Any `gap` takes their place in the runs that one uniform number drives.
    """
    if not path:
        return ONE
    first_runs: dict[int, bool] = {}
    factors = []
    for test, happened in path:
        share = dependence.of_run(shares[test], first_runs.get(test))
        factors.append(share.rate if happened else share.complement)
        first_runs.setdefault(test, happened)
    apart = functools.reduce(operator.mul, factors)
    if dependence.between is None:
        return apart
    return dependence.mixed(apart, _chance_together(path, gap or shares))


def _chance_together(path: Path, shares: Sequence[Share]) -> Term:
    """Return max(0, min_Y r - max_N r)."""
    happened = [shares[step.test] for step in path if step.happened]
    did_not = [shares[step.test].flipped for step in path if not step.happened]
    if not (happened and did_not):
        return functools.reduce(_least, happened or did_not).rate
    yes, no = functools.reduce(_least, happened), functools.reduce(_least, did_not)
    # In this form it keeps its digits near 0 and near 1.
    return largest(yes.rate * no.rate - yes.complement * no.complement, 0)


def _least(one: Share, other: Share) -> Share:
    return Share(smallest(one.rate, other.rate), largest(one.complement, other.complement))


class GapLimit(NamedTuple):
    """A confidence limit of the gap between dependent tests' rates, min_Y r - max_N r.

    Dependent runs disagree as often as their rates differ. That has a corner where the gap is 0,
    which MOVER steps over when it moves one rate to its limit. So a quantity that counts
    disagreements also takes MOVER's limit with the gap held at its own.
    """

    confidence: float
    is_upper: bool

    def path_chance(
        self, path: Path, rates: Sequence[Evidence], shares: Sequence[Share], dependence: Dependence
    ) -> Term:
        """Return `path_chance` of the shares, but with the gap between the rates at this limit."""
        if dependence.between is None or len({step.happened for step in path}) < 2:
            return path_chance(path, shares, dependence)
        # The rates on both sides of the gap move at once, so each moves 1/√2 of the way.
        at_limit = list(shares)
        for test, happened in path:
            lower, upper = rates[test].ends(self.confidence)
            end = upper if happened == self.is_upper else lower
            at_limit[test] = part_way(rates[test].share, end, 2**-0.5)
        return path_chance(path, shares, dependence, at_limit)


def mirrored(paths: Iterable[Path]) -> tuple[Path, ...]:
    """Return the same paths in terms of the opposite event."""
    return tuple(tuple(Step(step.test, not step.happened) for step in path) for path in paths)


def runs_of(path: Path) -> dict[tuple[int, int], bool]:
    """Return what happened on each run. A run is a test, and how often it was run before."""
    runs = {}
    earlier: Counter[int] = Counter()
    for test, happened in path:
        runs[test, earlier[test]] = happened
        earlier[test] += 1
    return runs


def run_masks(paths: Sequence[Path]) -> list[tuple[int, int]]:
    """Return, as sets of bits, each path's runs on which the event happened, and its others."""
    bit_of: dict[tuple[int, int], int] = {}
    masks = []
    for path in paths:
        by_result = [0, 0]
        for run, happened in runs_of(path).items():
            by_result[happened] |= 1 << bit_of.setdefault(run, len(bit_of))
        masks.append((by_result[True], by_result[False]))
    return masks


class _Branch(NamedTuple):
    """A run, and where each result leads: to a branch before it, or to 0 (failure) or 1."""

    test: int
    first_run: bool | None  # the result of that test's first run, if this is a repeat
    if_happened: int
    otherwise: int


@dataclass(frozen=True)
class Rule:
    """When an event happens for a whole algorithm, given the runs on which it happened.

    The event may be a positive result, or a right one. Everyone takes exactly one of the paths.
    """

    happens_on: tuple[Path, ...]
    fails_on: tuple[Path, ...]

    @classmethod
    @functools.lru_cache(maxsize=16)
    def all_of(cls, tests: int) -> Rule:
        """Make the rule by which the event must happen on each of so many tests."""
        throughout = tuple(Step(test, True) for test in range(tests))
        failures = tuple((*throughout[:test], Step(test, False)) for test in range(tests))
        return cls((throughout,), failures)

    @functools.cached_property
    def opposite(self) -> Rule:
        """The rule for the opposite event. If all must be positive, any one may be negative."""
        return Rule(mirrored(self.fails_on), mirrored(self.happens_on))

    @functools.cached_property
    def needs_all(self) -> bool:
        """Whether the event must happen on every run."""
        return len(self.happens_on) == 1 and all(step.happened for step in self.happens_on[0])

    @functools.cached_property
    def needs_any(self) -> bool:
        """Whether it is enough that the event happens on one run."""
        return len(self.fails_on) == 1 and not any(step.happened for step in self.fails_on[0])

    @functools.cached_property
    def is_monotone(self) -> bool:
        """Whether the event's happening on one more run can never turn a success into a failure."""
        masks = run_masks([*self.happens_on, *self.fails_on])
        successes, failures = masks[: len(self.happens_on)], masks[len(self.happens_on) :]
        return all(needed & failed for needed, _ in successes for _, failed in failures)

    @functools.cached_property
    def cut_sets(self) -> list[tuple[int, ...]]:
        """The smallest sets of tests on which to fail, for the whole algorithm to fail."""
        failed = {
            frozenset(step.test for step in path if not step.happened) for path in self.fails_on
        }
        minimal = [tests for tests in failed if not any(other < tests for other in failed)]
        return sorted(tuple(sorted(tests)) for tests in minimal)

    @functools.cached_property
    def branches(self) -> list[_Branch]:
        """The decision tree, with branches that go on alike merged. They are numbered from 2.

        A vote of 12 tests has 1,716 paths, but only 42 branches.
        """
        number_of: dict[_Branch, int] = {}
        successes = set(self.happens_on)

        def add(paths: Sequence[Path], depth: int) -> int:
            if len(paths[0]) == depth:
                return int(paths[0] in successes)
            test = paths[0][depth].test
            earlier = (step.happened for step in paths[0][:depth] if step.test == test)
            yes, no = ([path for path in paths if path[depth].happened is x] for x in (True, False))
            branch = _Branch(test, next(earlier, None), add(yes, depth + 1), add(no, depth + 1))
            return number_of.setdefault(branch, len(number_of) + 2)

        add([*self.happens_on, *self.fails_on], 0)
        return list(number_of)

    def chance(self, shares: Sequence[Share], dependence: Dependence) -> Share:
        """Return the summed `path_chance` of the successes, and that of the failures."""
        if dependence.of_repeats is None and (self.needs_all or self.needs_any):
            (path,) = self.happens_on if self.needs_all else self.fails_on
            runs = [shares[test] if self.needs_all else shares[test].flipped for test, _ in path]
            apart, together = (x if self.needs_all else x.flipped for x in _on_every_run(runs))
        else:
            apart, together = self._by_branches(shares, dependence)
        if dependence.between is None:
            return apart
        if not self.is_monotone:
            sides = (self.happens_on, self.fails_on)
            together = Share._make(
                total(_chance_together(x, shares) for x in side) for side in sides
            )
        return Share._make(map(dependence.mixed, apart, together))

    def _by_branches(self, shares: Sequence[Share], dependence: Dependence) -> tuple[Share, Share]:
        """Return the chance of success with runs apart and, if it `is_monotone`, together."""
        ends = [Share(_ZERO, ONE), Share(ONE, _ZERO)]
        apart, together = ends.copy(), ends.copy()
        for test, first_run, yes, no in self.branches:
            run = dependence.of_run(shares[test], first_run)
            apart.append(
                Share._make(_weighted(run, *x) for x in zip(apart[yes], apart[no], strict=True))
            )
            if dependence.between is not None:
                # Success needs the uniform number below this run's rate and what follows needs, or
                # below what follows a failure needs.
                by_run = shares[test] if yes == 1 else _least(shares[test], together[yes])
                together.append(
                    _least(by_run.flipped, together[no].flipped).flipped if no else by_run
                )
        return apart[-1], together[-1]


def _weighted(run: Share, if_happened: Term, otherwise: Term) -> Term:
    parts = [x * y for x, y in zip(run, (if_happened, otherwise), strict=True) if y is not _ZERO]
    return total(parts) if parts else _ZERO


def _on_every_run(runs: Sequence[Share]) -> tuple[Share, Share]:
    """Return the chance of an event on all of some runs: if independent, and if together.

    It goes by halves, so that moving one of k runs changes only log k terms.
    """
    if len(runs) == 1:
        return runs[0], runs[0]
    middle = len(runs) // 2
    (one, one_least), (other, other_least) = map(_on_every_run, (runs[:middle], runs[middle:]))
    both = Share(one.rate * other.rate, one.complement + one.rate * other.complement)
    return both, _least(one_least, other_least)
