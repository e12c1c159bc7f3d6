"""The figures of particular algorithms, each in its cheapest order."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polars_prevalence._catalogues.search.formulas import Formulas
from polars_prevalence._catalogues.search.goal import COST, rounded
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
        for name in goal.columns_of(COST):
            values[name] = np.full(tests.shape[1], np.nan)
        if not self.formulas.has_costs:
            return Figures(rules, tests, values)

        costs = np.array(list(self.compute(self.formulas.costs(family), tests, column).values()))
        cheapest = rounded(costs).argmin(axis=0)
        values[COST] = costs[cheapest, np.arange(len(cheapest))]
        rules = np.array([order.rule for order in family.orders], dtype=object)[cheapest]
        slots = np.array([order.slots for order in family.orders])[cheapest]
        tests = np.take_along_axis(tests, slots.T, axis=0)
        has_cost_bar = any(bar.figure == COST for bar in goal.bars)
        if goal.confidence is not None and (all_columns or has_cost_bar):
            for rule in set(rules):
                program = self.formulas.cost_limits(rule)
                for name, limits in self.compute(program, tests[:, rules == rule], column).items():
                    values[name][rules == rule] = limits
        return Figures(rules, tests, values)
