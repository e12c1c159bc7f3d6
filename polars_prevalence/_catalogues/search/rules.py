"""The rules of the search, gathered into families that give everyone the same result.

For example, "A and (B or C)" and "(B or C) and A" are one family: they call the same people
positive, and differ only in cost. The search ranks each family once, and gives its cheapest order.

A family has a *slot* for each of its tests: 0 for the A of its first rule, 1 for B and 2 for C.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from polars_prevalence._expressions.algorithm_paths import RULES, Paths, read_paths
from polars_prevalence._graph.terms import Term
from polars_prevalence._numerics.arrays import Floats

MOST_TESTS = 3
MAY_BE_FIRST = "may be first"
MAY_BE_LATER = "may be later"
"""The columns that are 1 for a test that may stand in that place, and 0 for one that may not."""

_Flags = TypeVar("_Flags", Term, Floats)


@functools.cache
def paths_of(rule: str) -> Paths:
    return read_paths(rule, ["A", "B", "C"])


class Order(NamedTuple):
    """One way to run a family's tests."""

    rule: str
    slots: tuple[int, ...]  # which of the family's tests is the rule's A, its B and its C

    def is_allowed(self, may_stand: Callable[[int, str], _Flags]) -> _Flags:
        """Return 1 where every test may stand in its place, given such a column of any slot."""
        first, *later = self.slots
        flags: list[Any] = [
            may_stand(first, MAY_BE_FIRST),
            *(may_stand(slot, MAY_BE_LATER) for slot in later),
        ]
        product: _Flags = functools.reduce(operator.mul, flags)
        return product

    def results(self) -> list[str]:
        """Return the outcome of every combination of results of the family's tests."""
        outcomes = []
        for results in itertools.product((False, True), repeat=len(self.slots)):
            for path, outcome in paths_of(self.rule).outcomes.items():
                if all(results[self.slots[step.test]] == step.happened for step in path):
                    outcomes.append(str(outcome))
        return outcomes


@dataclass(frozen=True, eq=False)
class Family:
    """Orders that differ only in their cost, such as "A and (B or C)" and "(B or C) and A"."""

    number: int  # its position among the families
    orders: Sequence[Order]  # the first is the family's own rule, with its tests as they stand

    @property
    def rule(self) -> str:
        return self.orders[0].rule

    @property
    def size(self) -> int:
        """The number of tests."""
        return len(self.orders[0].slots)

    @functools.cached_property
    def first_interchangeable(self) -> int:
        """The slot from which on the tests can be swapped without changing any result."""
        swaps = sum(order.rule == self.rule for order in self.orders)
        return 0 if swaps == math.factorial(self.size) else 1

    def ordered_algorithms(self, tests: int) -> int:
        """Count the ways to give each of the family's rules its tests, out of so many."""
        rules = {order.rule for order in self.orders}
        return len(rules) * math.perm(tests, self.size)


@functools.cache
def families(max_tests: int) -> list[Family]:
    """Return the families of up to so many tests, in the order of `RULES`."""
    orders = [
        Order(rule, slots)
        for rule in RULES
        for slots in itertools.permutations(range(len(paths_of(rule).names)))
        if len(slots) <= max_tests
    ]
    results = {order: order.results() for order in orders}
    found: list[Family] = []
    rules_taken: set[str] = set()
    for first in orders:
        if first.rule not in rules_taken:
            alike = [order for order in orders if results[order] == results[first]]
            found.append(Family(len(found), alike))
            rules_taken.update(order.rule for order in alike)
    return found


def count_algorithms(tests: int, max_tests: int) -> int:
    """Count the ordered algorithms that so many tests give."""
    return sum(family.ordered_algorithms(tests) for family in families(max_tests))
