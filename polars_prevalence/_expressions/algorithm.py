"""`algorithm`: make one test from a decision tree of tests."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, OptionError, UnavailableError, listing
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.mover import Interval
from polars_prevalence._evidence.paths import Dependence
from polars_prevalence._expressions.algorithm_paths import Paths, read_paths
from polars_prevalence._expressions.combinations import (
    DependenceInput,
    assuming_independence,
    part_of,
    read_dependence,
    warn_of_brackets,
)
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.rates import Population, Rates
from polars_prevalence._graph.backends import to_expr
from polars_prevalence._graph.checks import COUNT
from polars_prevalence._graph.inputs import Input, read, read_confidence
from polars_prevalence._graph.terms import Term
from polars_prevalence._limits import verdicts
from polars_prevalence._limits.algorithms import Tally, Tree
from polars_prevalence._limits.methods import Method
from polars_prevalence._limits.requests import PanelRequest, limit_names, result_names
from polars_prevalence._metrics.parsing import NamedMetric, parse_metric
from polars_prevalence._metrics.registry import MetricName

_OF_ALGORITHMS = ("inconclusive_rate", "runs", "testing_cost", "cost_per_case")


class _Quantity(NamedTuple):
    """Something that an algorithm uses or gives, for each person who enters it."""

    name: str  # of the result
    tally: Tally
    most: float  # the least is 0
    per_case: bool = False  # whether it is for each case that is found, and not for each person


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Algorithm(Rates):
    """A decision tree of tests, taken as one test. Make one with `pp.algorithm`."""

    _paths: Paths
    _tree: Tree
    _costs: Sequence[Term] | None

    def at(
        self, prevalence: Input, *, limits: tuple[Input, Input] | None = None
    ) -> AlgorithmAtPrevalence:
        """The same algorithm in a population with this prevalence, as in `Rates.at`."""
        return self._in(super().at(prevalence, limits=limits))

    def at_survey(self, *, positives: Input, tested: Input, **more: Any) -> AlgorithmAtPrevalence:
        """The same algorithm at the prevalence behind a survey, as in `Rates.at_survey`."""
        return self._in(super().at_survey(positives=positives, tested=tested, **more))

    def _in(self, population: Population) -> AlgorithmAtPrevalence:
        return AlgorithmAtPrevalence(
            _state=population._state,
            _counted_from=population._counted_from,
            _origin=population._origin,
            _paths=self._paths,
            _tree=self._tree,
            _costs=self._costs,
        )

    def inconclusive_rate(self) -> pl.Expr:
        """The share of people whose result is inconclusive. It needs a prevalence.

        Examples
        --------
        >>> paths = {"a-": "negative", "a+ b-": "inconclusive", "a+ b+": "positive"}
        >>> tests = {"a": pp.rates(0.9, 0.95), "b": pp.rates(0.8, 0.99)}
        >>> screening = pp.algorithm(paths, tests, inconclusive="negative").at(0.01)
        >>> pl.select(screening.inconclusive_rate()).item()
        0.0508...
        """
        return self._per_person(self._quantity("inconclusive_rate"))

    def runs(self, name: str) -> pl.Expr:
        """How often the test of this name is run for each person, on average: the kits used.

        The result is named ``runs_<name>``. It needs a prevalence.
        """
        return self._per_person(self._quantity("runs", name))

    def testing_cost(self) -> pl.Expr:
        """The cost of all the runs for each person, on average. It needs a prevalence."""
        return self._per_person(self._quantity("testing_cost"))

    def cost_per_case(self) -> pl.Expr:
        """The cost of all the runs for each case that is found. It needs a prevalence."""
        return self._per_person(self._quantity("cost_per_case"))

    def metrics(
        self,
        metrics: NamedMetric | Iterable[NamedMetric] | None = None,
        *,
        confidence: float | None = None,
        method: Method | None = None,
    ) -> pl.Expr:
        """As `Rates.metrics`, and also for the figures above, by names such as "runs(a)"."""
        if not isinstance(metrics, Iterable):
            return super().metrics(metrics, confidence=confidence, method=method)
        texts = [metrics] if isinstance(metrics, str) else list(metrics)
        quantities = [
            self._asked_for(text, {}) if isinstance(text, str) else None for text in texts
        ]
        if not any(quantities):
            return super().metrics(texts, confidence=confidence, method=method)

        others = [text for text, own in zip(texts, quantities, strict=True) if own is None]
        request = PanelRequest(metrics=others or None, confidence=confidence, method=method)
        terms = self._metric_fields(request) if others else {}
        columns = []  # in the order in which they were asked for
        for text, quantity in zip(texts, quantities, strict=True):
            if quantity is None:
                columns += [item.column for item in PanelRequest(metrics=text).named]
            else:
                columns.append(quantity.name)
                terms |= self._fields(quantity, confidence, method)
        names = [name for column in columns for name in result_names(column)]
        fields = {name: terms[name] for name in names if name in terms}
        return self._as_struct(fields, request)

    def _fields(
        self, quantity: _Quantity, confidence: float | None, method: Method | None
    ) -> dict[str, Term]:
        """Return a quantity, and its limits if a confidence is given, as `metrics` names them."""
        if confidence is None:
            return {quantity.name: self._estimate(quantity)}
        names = (quantity.name, *limit_names(quantity.name))
        return dict(zip(names, self._limits(quantity, confidence, method), strict=True))

    def interval(
        self,
        metric: MetricName | NamedMetric,
        *,
        confidence: float = 0.95,
        method: Method | None = None,
        **parameters: Input,
    ) -> pl.Expr:
        """As `Rates.interval`, and also for the figures above, by names such as "runs(a)"."""
        quantity = self._asked_for(metric, parameters)
        if quantity is None:
            return super().interval(metric, confidence=confidence, method=method, **parameters)
        limits = self._limits(quantity, confidence, method)
        return self._origin.guarded(limits.to_expr(quantity.name))

    def verdict(
        self,
        metric: MetricName | NamedMetric,
        *,
        at_least: Input | None = None,
        at_most: Input | None = None,
        confidence: float = 0.95,
        method: Method | None = None,
        **parameters: Input,
    ) -> pl.Expr:
        """As `Rates.verdict`, and also for the figures above, by names such as "runs(a)"."""
        quantity = self._asked_for(metric, parameters)
        if quantity is None:
            return super().verdict(
                metric,
                at_least=at_least,
                at_most=at_most,
                confidence=confidence,
                method=method,
                **parameters,
            )
        limits = self._limits(quantity, confidence, method)
        strict = self._state.strict
        possible = (0, quantity.most)
        bars = verdicts.read_bars(quantity.name, possible, at_least, at_most, strict=strict)
        verdict = to_expr(verdicts.verdict(limits, bars), f"{quantity.name}_verdict")
        return self._origin.guarded(verdict)

    def _asked_for(self, metric: NamedMetric, parameters: Mapping[str, Input]) -> _Quantity | None:
        """Return the quantity that a text such as "runs(a)" names, or None for any other metric."""
        call = parse_metric(metric)
        if call.own or call.name not in _OF_ALGORITHMS:
            return None
        if call.name != "runs":
            call.bind([], **parameters)  # raises if there are any
            return self._quantity(call.name)
        name = call.bind(["name"], **parameters).get("name")
        if call.arguments:
            _, name = call.arguments[0]  # as it was typed, since a name may look like a number
        return self._quantity("runs", name)

    def _quantity(self, kind: str, name: object = None) -> _Quantity:
        """Return one of `_OF_ALGORITHMS`. `name` is the test whose runs are counted."""
        tree = self._tree
        if self._state.cells is None:
            raise UnavailableError(
                f"{kind} depends on the prevalence, so give one: algorithm.at(0.01).{kind}(...)"
            )
        if kind == "inconclusive_rate":
            return _Quantity(kind, tree.inconclusive_results(), 1)
        if kind != "runs":
            if self._costs is None:
                raise UnavailableError(
                    f"{kind} needs the cost of each test: give `costs=` to pp.algorithm"
                )
            return _Quantity(kind, tree.spending(self._costs), math.inf, kind == "cost_per_case")
        names = self._paths.names
        if not isinstance(name, str) or name not in names:
            raise OptionError(f"runs needs the name of a test, {listing(names)}, got {name!r}")
        test = names.index(name)
        most = max(sum(step.test == test for step in path) for path in tree.outcomes)
        return _Quantity(f"runs_{name}", tree.runs(test), most)

    @cached_property
    def _everyone(self) -> Test:
        """The algorithm among all who enter it, even if its metrics leave some out."""
        source = self._state.prevalence_source
        if self._state.has_cells_of_its_rates or source is None:
            return self._state
        return self._tree.as_test("negative").with_prevalence_source(source)

    def _estimate(self, quantity: _Quantity) -> Term:
        return self._tree.per_person(quantity.tally, self._everyone, {}, per_case=quantity.per_case)

    def _per_person(self, quantity: _Quantity) -> pl.Expr:
        return to_expr(self._estimate(quantity), quantity.name)

    def _limits(self, quantity: _Quantity, confidence: float, method: Method | None) -> Interval:
        if method not in (None, "mover"):
            raise OptionError(f"`method={method!r}` does not suit {quantity.name}: use mover")
        level = read_confidence(confidence)
        return self._tree.interval(
            quantity.tally, self._everyone, level, quantity.most, per_case=quantity.per_case
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AlgorithmAtPrevalence(Algorithm, Population):
    """An algorithm at a known prevalence. Make one with `.at`."""


def algorithm(
    paths: Mapping[str, str] | str,
    tests: Mapping[str, Rates],
    *,
    costs: Mapping[str, Input] | None = None,
    dependence: DependenceInput | None = None,
    repeat_dependence: DependenceInput | None = None,
    inconclusive: Literal["negative", "positive", "exclude"] | None = None,
) -> Algorithm:
    """One test from a decision tree of tests, which may have repeats and inconclusive results.

    It has every metric, interval and verdict. After `at`, it also has `inconclusive_rate`, `runs`,
    `testing_cost` and `cost_per_case`.

    Limits are refused at once if they would take minutes. For the metrics of a rule that one more
    positive cannot turn negative, the tests times the distinct branches may be 1,000, as in a vote
    of 13. For other rules under dependence, and for those four figures, the tests times the paths
    may be 300.

    Parameters
    ----------
    paths
        From each sequence of results, in the order in which the tests are run, to its outcome:
        ``"positive"``, ``"negative"`` or ``"inconclusive"``. Every sequence must match exactly one
        path. A name twice on one path is a second run. Or the name of a rule of
        `best_algorithms`, such as ``"A and (B or C)"``, whose tests are named A, B and C.
    tests
        The test for each name, from `rates`, `counts` or any other source.
    costs
        The cost of one run, for each name: a number, a column name or an expression.
    dependence
        From 0, for results that are independent within each class, to 1, for results that agree as
        often as their rates allow. It is as in `serial`, so it may have a value for each class.
        An estimate takes it as 0 by default, but an interval or a verdict needs it.
    repeat_dependence
        The chance that a second run of a test just copies its first, which is often near 1.
        Otherwise it is a run like any other, so `dependence` applies to it as well. An
        estimate takes it as `dependence` by default. With a repeat, limits and verdicts need it.
    inconclusive
        What the metrics count an inconclusive result as. It is needed if any path has one. With
        ``"exclude"`` they are of those who get a result, but the expected counts and cost, and the
        number needed to screen, are still of all who enter.

    Examples
    --------
    >>> tests = {"a": pp.rates(0.90, 0.95), "b": pp.rates(0.85, 0.97), "c": pp.rates(0.80, 0.99)}
    >>> paths = {
    ...     "a-": "negative",
    ...     "a+ b+": "positive",
    ...     "a+ b- c+": "positive",
    ...     "a+ b- c-": "negative",
    ... }
    >>> screening = pp.algorithm(paths, tests, costs={"a": 1, "b": 5, "c": 20}).at(0.01)
    >>> pl.select(screening.sensitivity(), screening.runs("b"), screening.testing_cost()).row(0)
    (0.873, 0.0585..., 2.279...)
    """
    if not isinstance(tests, Mapping) or not all(isinstance(name, str) for name in tests):
        raise ArgumentTypeError(
            f"tests must map names to tests, as in {{'a': pp.rates(0.9, 0.95)}}, got {tests!r}"
        )
    checked_paths = read_paths(paths, list(tests))
    _check_outcomes(checked_paths, inconclusive)
    used = {name: tests[name] for name in checked_paths.names}
    states = [part_of(test, f"the test {name!r}") for name, test in used.items()]
    strict = all(state.strict for state in states)
    between = repeats = read_dependence(dependence, "dependence", strict=strict)
    if repeat_dependence is not None:
        repeats = read_dependence(repeat_dependence, "repeat_dependence", strict=strict)
    tests_run = [({step.test for step in path}, len(path)) for path in checked_paths.outcomes]
    has_repeat = any(len(different) < runs for different, runs in tests_run)
    cases, controls = map(Dependence, between, repeats if has_repeat else (None, None))
    tree = Tree(checked_paths.outcomes, states, (cases, controls))
    if any(value is not None for value in between):
        warn_of_brackets(states)
    test = tree.as_test(inconclusive)
    checked_costs = _read_costs(costs, list(tests), list(used), strict=test.strict)

    shown = {
        "paths": paths if isinstance(paths, str) else dict(paths),
        "tests": {name: part._origin for name, part in used.items()},
        "costs": None if costs is None else {name: costs[name] for name in used},
        "dependence": dependence,
        "repeat_dependence": repeat_dependence,
        "inconclusive": inconclusive,
    }
    origin = Origin("algorithm", shown)
    if has_repeat and repeat_dependence is None:
        origin = replace(
            origin,
            lacks="limits for an algorithm with a repeat depend on how often that copies the first "
            "run: give it `repeat_dependence=`, from 0 for a fresh result to 1 for the same one",
        )
    if dependence is None and any(len(different) > 1 for different, _ in tests_run):
        origin = assuming_independence(list(used.values()), origin)
    return Algorithm(
        _state=test,
        _counted_from=tuple(rows for part in used.values() for rows in part._counted_from),
        _origin=origin,
        _paths=checked_paths,
        _tree=tree,
        _costs=checked_costs,
    )


def _check_outcomes(paths: Paths, inconclusive: object) -> None:
    """Raise unless every outcome counts as positive or negative, and there are some of each."""
    outcomes: set[object] = set(paths.outcomes.values())
    if inconclusive is None and "inconclusive" in outcomes:
        raise OptionError(
            "a path is inconclusive, so say what the metrics count it as: "
            "give `inconclusive='negative'`, `inconclusive='positive'` or `inconclusive='exclude'`"
        )
    if not (inconclusive is None or inconclusive in ("negative", "positive", "exclude")):
        raise OptionError(
            f"`inconclusive=` must be 'negative', 'positive' or 'exclude', got {inconclusive!r}"
        )
    if "inconclusive" in outcomes:
        outcomes.add(inconclusive)
    for outcome in ("positive", "negative"):
        if outcome not in outcomes:
            raise OptionError(f"no path counts as {outcome}, so the algorithm tells nobody apart")


def _read_costs(
    costs: Mapping[str, Input] | None, known: Sequence[str], used: Sequence[str], *, strict: bool
) -> list[Term] | None:
    """Check that each test that is run has a cost, and return those costs."""
    if costs is None:
        return None
    if not isinstance(costs, Mapping):
        raise ArgumentTypeError(f"costs must map names to costs, as in {{'a': 2.5}}, got {costs!r}")
    unknown = [name for name in costs if name not in known]
    if unknown:
        raise OptionError(f"`costs=` has {listing(unknown)}, but the tests are {listing(known)}")
    missing = [name for name in used if name not in costs]
    if missing:
        raise OptionError(f"`costs=` lacks {listing(missing)}: give 0 for a test that is free")
    return [read(costs[name], f"the cost of {name!r}", COUNT, strict=strict) for name in used]
