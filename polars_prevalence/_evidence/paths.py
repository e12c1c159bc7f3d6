"""Paths through a testing algorithm, and the one formula for the chance of a path."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from polars_prevalence._evidence.evidence import Evidence, Share
from polars_prevalence._evidence.mover import part_way
from polars_prevalence._graph.terms import ONE, Term, largest, smallest


class Step(NamedTuple):
    """One run of a test, and whether an event happened on it, such as a positive result."""

    test: int  # its position among the algorithm's tests
    happened: bool


Path: TypeAlias = tuple[Step, ...]
"""The runs that one person has, in order. A test that stands twice is run twice."""


def path_chance(path: Path, shares: Sequence[Share], dependence: Term | None) -> Term:
    """Return the chance of a path within one class. `shares` has each test's chance of the event.

    With chance d, the dependence, one uniform number drives all of a person's runs: the event
    happens on those whose chance r is above it. Otherwise the runs are independent. So, with Y for
    the runs on which it happened and N for the rest, the path has the chance

        (1 - d) · Π_Y r · Π_N (1 - r)  +  d · max(0, min_Y r - max_N r).
    """
    if not path:
        return ONE
    factors = [
        shares[step.test].rate if step.happened else shares[step.test].complement for step in path
    ]
    independent = functools.reduce(operator.mul, factors)
    if dependence is None:
        return independent
    happened = [shares[step.test] for step in path if step.happened]
    did_not = [shares[step.test].flipped for step in path if not step.happened]
    if happened and did_not:
        yes = _least_share(happened)
        no = _least_share(did_not)
        # This is min_Y r - max_N r, in a form that keeps its digits near 0 and near 1.
        together = largest(yes.rate * no.rate - yes.complement * no.complement, 0)
    else:
        together = _least_share(happened or did_not).rate
    return (1 - dependence) * independent + dependence * together


class GapLimit(NamedTuple):
    """A confidence limit of the gap between dependent tests' rates, min_Y r - max_N r.

    Dependent runs disagree as often as their rates differ. That has a corner where the gap is 0,
    which MOVER steps over when it moves one rate to its limit. So a quantity that counts
    disagreements also takes MOVER's limit with the gap held at its own.
    """

    confidence: float
    is_upper: bool

    def path_chance(
        self, path: Path, rates: Sequence[Evidence], shares: Sequence[Share], dependence: Term
    ) -> Term:
        """Return `path_chance` of the shares, but with the gap between the rates at this limit."""
        if len({step.happened for step in path}) < 2:
            return path_chance(path, shares, dependence)
        # The rates on both sides of the gap move at once, so each moves 1/√2 of the way.
        at_limit = list(shares)
        for test, happened in path:
            lower, upper = rates[test].ends(self.confidence)
            end = upper if happened == self.is_upper else lower
            at_limit[test] = part_way(rates[test].share, end, 2**-0.5)
        independent = path_chance(path, shares, None)
        return (1 - dependence) * independent + dependence * path_chance(path, at_limit, ONE)


def _least_share(shares: Sequence[Share]) -> Share:
    """Return the least of one or more shares."""
    if len(shares) == 1:
        return shares[0]
    rates, complements = zip(*shares, strict=True)
    return Share(smallest(*rates), largest(*complements))


def mirrored(paths: Iterable[Path]) -> tuple[Path, ...]:
    """Return the same paths in terms of the opposite event."""
    return tuple(tuple(Step(step.test, not step.happened) for step in path) for path in paths)


def runs_of(path: Path) -> dict[tuple[int, int], bool]:
    """Return what happened on each run. A run is a test, and how often it was run before."""
    runs = {}
    for position, step in enumerate(path):
        earlier = sum(other.test == step.test for other in path[:position])
        runs[step.test, earlier] = step.happened
    return runs


class Rule(NamedTuple):
    """When an event happens for a whole algorithm, given the runs on which it happened.

    The event may be a positive result, or a right one. Everyone takes exactly one of the paths.
    """

    happens_on: tuple[Path, ...]
    fails_on: tuple[Path, ...]

    @classmethod
    def all_of(cls, tests: int) -> Rule:
        """Make the rule by which the event must happen on each of so many tests."""
        throughout = tuple(Step(test, True) for test in range(tests))
        failures = tuple((*throughout[:test], Step(test, False)) for test in range(tests))
        return cls((throughout,), failures)

    @property
    def opposite(self) -> Rule:
        """The rule for the opposite event. If all must be positive, any one may be negative."""
        return Rule(mirrored(self.fails_on), mirrored(self.happens_on))

    @property
    def needs_all(self) -> bool:
        """Whether the event must happen on every run."""
        return len(self.happens_on) == 1 and all(step.happened for step in self.happens_on[0])

    @property
    def needs_any(self) -> bool:
        """Whether it is enough that the event happens on one run."""
        return len(self.fails_on) == 1 and not any(step.happened for step in self.fails_on[0])

    @property
    def is_monotone(self) -> bool:
        """Whether the event's happening on one more run can never turn a success into a failure."""
        failures = [runs_of(path) for path in self.fails_on]
        for path in self.happens_on:
            needed = [run for run, happened in runs_of(path).items() if happened]
            for failure in failures:
                if not any(failure.get(run) is False for run in needed):
                    return False
        return True

    @property
    def cut_sets(self) -> list[tuple[int, ...]]:
        """The smallest sets of tests on which to fail, for the whole algorithm to fail."""
        failed = [{step.test for step in path if not step.happened} for path in self.fails_on]
        minimal = [tests for tests in failed if not any(other < tests for other in failed)]
        return sorted({tuple(sorted(tests)) for tests in minimal})
