"""The figures of particular algorithms, each in its cheapest order."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polars_prevalence._catalogues.search.formulas import Formulas
from polars_prevalence._catalogues.search.goal import COST, COSTS, PER_CASE, rounded
from polars_prevalence._catalogues.search.rules import Family
from polars_prevalence._numerics.arrays import Floats, Indices
from polars_prevalence._numerics.term_arrays import ArrayProgram


class Figures(NamedTuple):
    """Some algorithms of one family, as they are run."""

    rules: Any  # an array of their names
    tests: Indices  # a row for each of first, second and third
    values: dict[str, Floats]  # by column


@dataclass(frozen=True, eq=False)
class Setting:
    """One group of tests at one prevalence: what one search runs on."""

    formulas: Formulas
    columns: Mapping[str, Floats]  # a value for each test
    alone: Mapping[str, Floats]  # the figures of each test by itself, as `score` gives them
    numbers: Mapping[str, np.float64]  # the dependence, and the prevalence with any limits
    ids: Sequence[str]  # the columns in which the tests of one algorithm must all differ

    @property
    def test_count(self) -> int:
        return len(self.columns["row"])

    def compute(
        self, program: ArrayProgram, slots: Indices, column: Callable[[str], Floats]
    ) -> dict[str, Floats]:
        """Run a program. `slots` has a row for each slot, of positions in the columns."""

        def read(name: str) -> Any:
            slot, has_slot, rest = name.partition(": ")
            return column(rest).take(slots[int(slot)]) if has_slot else self.numbers[name]

        return program(read, slots.shape[1])

    @staticmethod
    def allowed_orders(family: Family, slots: Indices, column: Callable[[str], Floats]) -> Floats:
        """Return a row for each order, which is 1 where each test may stand in its place."""
        return np.array(
            [
                order.is_allowed(lambda slot, name: column(name)[slots[slot]])
                for order in family.orders
            ]
        )

    def figures(self, family: Family, tests: Indices, *, all_columns: bool) -> Figures:
        """Compute all the result's columns for some algorithms, or only those that rank them.

        `tests` has a column for each algorithm, with the position of the test in each slot.
        """
        goal = self.formulas.goal
        rules = np.full(tests.shape[1], family.rule, dtype=object)
        if family.size == 1:
            return Figures(rules, tests, {name: x[tests[0]] for name, x in self.alone.items()})
        column = self.columns.__getitem__
        program = self.formulas.shown(family) if all_columns else self.formulas.judged(family)
        values = self.compute(program, tests, column)
        for figure in goal.costs:
            values |= {name: np.full(tests.shape[1], np.nan) for name in goal.columns_of(figure)}
        if not (self.formulas.has_costs or self.formulas.has_positions):
            return Figures(rules, tests, values)

        costs = np.zeros((len(family.orders), tests.shape[1]))
        if self.formulas.has_costs:
            costs = np.array(
                list(self.compute(self.formulas.costs(family), tests, column).values())
            )
        if self.formulas.has_positions:
            costs[self.allowed_orders(family, tests, column) == 0] = np.inf
        cheapest = rounded(costs).argmin(axis=0)
        if self.formulas.has_costs:
            values[COST] = costs[cheapest, np.arange(len(cheapest))]
        if PER_CASE in goal.costs:
            with np.errstate(all="ignore"):
                values[PER_CASE] = values[COST] / (
                    self.numbers["prevalence"] * values["sensitivity"]
                )
        rules = np.array([order.rule for order in family.orders], dtype=object)[cheapest]
        slots = np.array([order.slots for order in family.orders])[cheapest]
        tests = np.take_along_axis(tests, slots.T, axis=0)
        has_cost_bar = any(bar.figure in COSTS for bar in goal.bars)
        if self.formulas.has_costs and goal.confidence and (all_columns or has_cost_bar):
            for rule in set(rules):
                program = self.formulas.cost_limits(rule)
                for name, limits in self.compute(program, tests[:, rules == rule], column).items():
                    values[name][rules == rule] = limits
        return Figures(rules, tests, values)
