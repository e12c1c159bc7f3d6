"""The figures of algorithms, and bounds on them, as programs over the candidates' columns.

No formula stands here. Each program is built by handing stand-ins for the tests to the same code
that `pp.algorithm` uses. A bound is that same formula, at a corner of the tests' ranges.

The input ``"1: fpr"`` is the column `fpr` of the test in slot 1. For a box of tests, it is
``"1: least fpr"`` or ``"1: greatest fpr"``. An input without a slot is one number.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Concatenate, ParamSpec, TypeVar

from polars_prevalence._catalogues.search.goal import COST, COSTS, PER_CASE, Criterion, Goal
from polars_prevalence._catalogues.search.rules import Family, Order, paths_of
from polars_prevalence._evidence.combined import Combined
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Evidence, Moves, Share, ShareLimits
from polars_prevalence._evidence.paths import Dependence, Path
from polars_prevalence._graph.terms import UNKNOWN, Term, from_column, largest, smallest, where
from polars_prevalence._limits.algorithms import Tree, mean_of
from polars_prevalence._numerics.term_arrays import ArrayProgram

RATES = (("sensitivity", "fnr"), ("specificity", "fpr"))
"""The columns of each rate, and of its complement."""

DEPENDENCES = ("dependence of the cases", "dependence of the controls")

_PREVALENCE = from_column("prevalence")
_P = ParamSpec("_P")
_T = TypeVar("_T")


NEW_SETTING = " in a new setting"
"""It ends the name of a column that describes a test's predictions, and not its average."""


def limit_column(rate: str, end: str, confidence: float, setting: str = "") -> str:
    """Name the column of a rate, or a complement, when the rate is at its lower or upper limit."""
    return f"{rate} at {end} {confidence}{setting}"


@dataclass(frozen=True, eq=False, kw_only=True)
class _Tabulated(Evidence):
    """A rate whose limits were computed beforehand, whatever its evidence. They may be missing."""

    limits: Callable[[float], ShareLimits]
    confidence: float | None
    predicted: Evidence | None

    @property
    def in_new_setting(self) -> Evidence:
        return self.predicted or self

    def ends(self, confidence: float) -> ShareLimits:
        return self.limits(confidence)

    @property
    def known(self) -> Term:
        assert self.confidence is not None
        return self.ends(self.confidence).lower.rate.is_known()


def _kept(
    build: Callable[Concatenate[Formulas, _P], _T],
) -> Callable[Concatenate[Formulas, _P], _T]:
    """Keep what a method builds, which serves every group and scenario of the search."""

    @functools.wraps(build)
    def kept(self: Formulas, /, *arguments: _P.args, **keywords: _P.kwargs) -> _T:
        key = (build, arguments, *keywords.items())
        if key not in self.built:
            self.built[key] = build(self, *arguments, **keywords)
        return self.built[key]  # type: ignore[return-value]

    return kept


@dataclass(frozen=True, eq=False, kw_only=True)
class Formulas:
    """The programs of one search. Each is built when it is first needed."""

    goal: Goal
    is_dependent: tuple[bool, ...]  # among the cases, and among the controls
    has_positions: bool
    has_costs: bool
    has_correlations: bool  # between the two rates of one test, as in a result of `pool`
    has_prevalence_limits: bool
    built: dict[Hashable, object] = field(default_factory=dict)

    @_kept
    def judged(self, family: Family) -> ArrayProgram:
        """The metrics by which a family's algorithms are ranked: the criteria, and Youden's J."""
        test = self._population(family.rule)
        terms = {"youden": test.youden, "sensitivity": test.sensitivity}
        for criterion in self.goal.criteria:
            if criterion.figure not in COSTS:
                name = self.goal.judged_column(criterion)
                if name == criterion.figure:
                    terms[name] = self._estimate(name, test)
                else:
                    terms[name] = self.goal.terms_of(criterion.figure, test)[name]
        return ArrayProgram(terms)

    @_kept
    def shown(self, family: Family) -> ArrayProgram:
        """Every metric of the result, with its limits if they are wanted."""
        test = self._population(family.rule)
        terms: dict[str, Term] = {}
        for figure in self.goal.metrics:
            terms |= self.goal.terms_of(figure, test)
        return ArrayProgram(terms)

    def _estimate(self, figure: str, test: Test) -> Term:
        return self.goal.metrics[figure].terms(test, None, None)[0]

    @_kept
    def costs(self, family: Family) -> ArrayProgram:
        """The cost of each of a family's orders."""
        costs = {}
        for order in family.orders:
            tree = self._tree(order.rule, [self._test(slot) for slot in order.slots])
            spending = tree.spending([from_column(f"{slot}: cost") for slot in order.slots])
            chance_of = functools.partial(tree.chance_at, _PREVALENCE, moves={})
            costs[str(order)] = mean_of(spending, chance_of)
        return ArrayProgram(costs)

    @_kept
    def cost_limits(self, rule: str) -> ArrayProgram:
        """The limits of the cost, for tests that stand in the order in which the rule runs them."""
        assert self.goal.confidence is not None
        tree = self._tree_of_slots(rule)
        spending = tree.spending([from_column(f"{slot}: cost") for slot in range(len(tree.tests))])
        terms: dict[str, Term] = {}
        for figure in self.goal.costs:
            _, *limits = tree.interval(
                spending,
                self._population(rule),
                self.goal.confidence,
                inf,
                per_case=figure == PER_CASE,
            )
            terms.update(zip(self.goal.columns_of(figure)[1:], limits, strict=True))
        return ArrayProgram(terms)

    @_kept
    def bounds(self, family: Family) -> list[tuple[Criterion, ArrayProgram]]:
        """For each criterion, the best value that an algorithm in a box could have: NaN if unknown.

        An interval holds its estimate, so a bound on the estimate is one on the limit too. Where
        there is a closer bound on the limit, it follows them, because it takes longer.
        """
        bounds = []
        # The cost is a sum over paths and orders, so it takes the longest of the estimates.
        for criterion in sorted(
            self.goal.criteria, key=lambda criterion: criterion.figure in COSTS
        ):
            if criterion.figure in COSTS:
                cost = self._cost_bound(family, high=criterion.wants_high)
                if criterion.figure == PER_CASE:
                    cost /= (
                        _PREVALENCE
                        * self._corner(family, best=not criterion.wants_high).sensitivity
                    )
                bounds.append((criterion, cost))
            else:
                bounds.append((criterion, self._estimate_bound(family, criterion)))
        bounds += [
            (criterion, self._limit_bound(family, criterion)) for criterion in self.goal.bars
        ]
        return [
            (criterion, ArrayProgram({"bound": term}))
            for criterion, term in bounds
            if term is not UNKNOWN
        ]

    @_kept
    def tie_bounds(self, family: Family) -> ArrayProgram:
        """The least cost and the highest Youden's J that an algorithm in a box could have."""
        terms = {"youden": self._corner(family, best=True).youden}
        if self.has_costs:
            terms[COST] = self._cost_bound(family, high=False)
        return ArrayProgram(terms)

    def _wants_better_test(self, criterion: Criterion) -> bool | None:
        """Return True if higher rates can only help a criterion, False if only harm, or None."""
        if criterion.figure in COSTS:
            return None
        entry = self.goal.metrics[criterion.figure].entry
        best = (entry.shape or entry).best  # what a caller says of their metric proves nothing
        return None if best is None else (best == "high") == criterion.wants_high

    def _estimate_bound(self, family: Family, criterion: Criterion) -> Term:
        """Return the metric with every test at its best, or its worst: each rule is monotone."""
        wants_better_test = self._wants_better_test(criterion)
        if wants_better_test is None:
            return UNKNOWN
        corner = self._corner(family, best=wants_better_test)
        return self._estimate(criterion.figure, corner)

    def _limit_bound(self, family: Family, criterion: Criterion) -> Term:
        """Return a value that the less favourable limit of a metric cannot beat.

        MOVER's limit is at least as far out as the metric goes when one piece of evidence moves to
        its own limit. That does not hold if errors are correlated, since they can then cancel.
        """
        confidence = self.goal.confidence
        if confidence is None or self.has_correlations or not self._wants_better_test(criterion):
            return UNKNOWN
        corner = self._corner(family, best=True).in_new_setting
        moves: list[Moves] = []
        for rate in corner.rate_evidence:
            assert isinstance(rate, Combined)
            moves.append({rate: rate.ceiling_of_lower_limit(confidence)})
        if self.has_prevalence_limits:
            prevalence = corner.evidence[-1]
            moves += [{prevalence: end} for end in prevalence.ends(confidence)]
        values = [self._estimate(criterion.figure, corner.moved(move)) for move in moves]
        return smallest(*values) if criterion.wants_high else largest(*values)

    def _cost_bound(self, family: Family, *, high: bool) -> Term:
        """Return the least that the cheapest order could cost, or the most."""
        costs = [self._order_cost_bound(order, high=high) for order in family.orders]
        if not self.has_positions:
            return smallest(*costs)
        # Only those orders count in which a box may have a test for each place.
        allowed = [
            order.is_allowed(lambda slot, place: from_column(f"{slot}: greatest {place}"))
            for order in family.orders
        ]
        costs = [
            where(is_allowed > 0, cost) for is_allowed, cost in zip(allowed, costs, strict=True)
        ]
        return largest(*costs) if high else smallest(*costs)

    def _order_cost_bound(self, order: Order, *, high: bool) -> Term:
        """Return the cost with each test's price, and the chance of each path, at an extreme."""
        tree = self._tree(order.rule, [self._test(slot) for slot in order.slots])

        def chance_of(path: Path) -> Term:
            tests = list(tree.tests)
            for step in path:
                often_positive = step.happened == high
                slot = order.slots[step.test]
                tests[step.test] = self._test(slot, (often_positive, not often_positive))
            return replace(tree, tests=tests).chance_at(_PREVALENCE, path, {})

        extreme = "greatest" if high else "least"
        costs = [from_column(f"{slot}: {extreme} cost") for slot in order.slots]
        return mean_of(tree.spending(costs), chance_of)

    @_kept
    def _corner(self, family: Family, *, best: bool) -> Test:
        """Return the algorithm whose tests have the best rates in their boxes, or the worst."""
        tests = [self._test(slot, (best, best)) for slot in range(family.size)]
        return self._at_prevalence(self._tree(family.rule, tests).as_test())

    @_kept
    def _population(self, rule: str) -> Test:
        return self._at_prevalence(self._tree_of_slots(rule).as_test())

    def _at_prevalence(self, test: Test) -> Test:
        if not self.has_prevalence_limits:
            return test.at(_PREVALENCE)
        limits = from_column("prevalence_lower"), from_column("prevalence_upper")
        return test.at(_PREVALENCE, limits)

    def _tree_of_slots(self, rule: str) -> Tree:
        return self._tree(rule, [self._test(slot) for slot in range(len(paths_of(rule).names))])

    def _tree(self, rule: str, tests: Sequence[Test]) -> Tree:
        cases, controls = (
            Dependence(from_column(name) if is_dependent else None)
            for name, is_dependent in zip(DEPENDENCES, self.is_dependent, strict=True)
        )
        return Tree(paths_of(rule).outcomes, tests, (cases, controls))

    @_kept
    def _test(self, slot: int, highest: tuple[bool, bool] | None = None) -> Test:
        """Return the test in a slot; or, for a box, one with each rate at its highest or lowest."""
        predicted: Sequence[Evidence | None] = (None, None)
        if self.goal.predicts:
            predicted = self._rates(slot, highest, NEW_SETTING, predicted)
        return Test.of(*self._rates(slot, highest, "", predicted), strict=True)

    def _rates(
        self,
        slot: int,
        highest: tuple[bool, bool] | None,
        setting: str,
        predicted: Sequence[Evidence | None],
    ) -> tuple[Evidence, Evidence]:
        """Return the evidence about the two rates of `_test`, on average or in a new setting."""
        each_rate = zip(RATES, highest or (None, None), predicted, strict=True)
        sensitivity, specificity = (
            self._rate(slot, columns, is_highest, setting, prediction)
            for columns, is_highest, prediction in each_rate
        )
        if self.has_correlations and highest is None:
            correlation = from_column(f"{slot}: correlation{setting}")
            specificity = replace(specificity, correlated_with={sensitivity: correlation})
        return sensitivity, specificity

    def _rate(
        self,
        slot: int,
        columns: tuple[str, str],
        is_highest: bool | None,
        setting: str,
        predicted: Evidence | None,
    ) -> Evidence:
        """Return the evidence about one of `_rates`."""
        extremes = {None: ("", ""), True: ("greatest ", "least "), False: ("least ", "greatest ")}

        def share(rate: str, complement: str) -> Share:
            of_rate, of_complement = extremes[is_highest]
            return Share(
                from_column(f"{slot}: {of_rate}{rate}"),
                from_column(f"{slot}: {of_complement}{complement}"),
            )

        def limits(confidence: float) -> ShareLimits:
            lower, upper = (
                share(*(limit_column(name, end, confidence, setting) for name in columns))
                for end in ShareLimits._fields
            )
            return ShareLimits(lower, upper)

        return _Tabulated(
            share=share(*columns),
            limits=limits,
            confidence=self.goal.confidence,
            predicted=predicted,
        )
