"""`best_algorithms`: the best ways to combine up to three tests of a catalogue."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import TypeAlias

import numpy as np
import polars as pl

from polars_prevalence._catalogues.named_tests import Naming
from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._catalogues.search.branch_and_bound import Found, Search
from polars_prevalence._catalogues.search.candidates import (
    SHOWS_SETTINGS,
    TEST_COLUMNS,
    Candidates,
    Problem,
    TableOptions,
)
from polars_prevalence._catalogues.search.goal import Goal, number_of, read_goal
from polars_prevalence._catalogues.search.rules import MOST_TESTS, count_algorithms, families
from polars_prevalence._errors import ArgumentTypeError, OptionError, PrevalenceError, warn
from polars_prevalence._expressions.combinations import by_class
from polars_prevalence._graph.checks import PROBABILITY
from polars_prevalence._graph.inputs import Input, check_flags, read_number
from polars_prevalence._limits.requests import limit_names
from polars_prevalence._limits.verdicts import Bars
from polars_prevalence._metrics.parsing import NamedMetric
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import Table, collect, to_polars
from polars_prevalence._tables.groups import By
from polars_prevalence._tables.query_errors import as_prevalence_errors
from polars_prevalence._tables.roles import Columns, Percent

MOST_ALGORITHMS = 10_000_000_000
"""The most ordered algorithms of one group: those of 1,127 tests in threes, or 70,710 in pairs."""

_MOST_WARNINGS = 5
"""How many failed searches get a warning of their own. One more warning counts the rest."""

Progress: TypeAlias = Callable[
    [str, Callable[[], int | None]], contextlib.AbstractContextManager[Callable[[int], None]]
]
"""Opens a progress bar, given a title and a function for the total. It yields `advance(steps)`."""


def best_algorithms(
    tests: Table,
    *,
    prevalence: Prevalence,
    dependence: float | Mapping[str, float],
    minimize: NamedMetric | None = None,
    maximize: NamedMetric | None = None,
    at_least: Bars | None = None,
    at_most: Bars | None = None,
    cost: Input | None = None,
    max_tests: int = 2,
    distinct: Column | Sequence[Column] | None = None,
    position: Column | None = None,
    shrink: bool = True,
    confidence: float | None = None,
    top: int = 10,
    label: Naming = None,
    by: By = None,
    columns: Columns = None,
    percent: Percent = None,
    strict: bool = True,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """Find the best ways to combine up to three different tests of a table.

    You name one figure to minimise or maximise, such as the cost, and set bars (floors or ceilings)
    on others, such as the PPV. The search is exact: it gives what trying every algorithm would.

    The rules are ``A``, ``A and B``, ``A or B``, ``A and B and C``, ``A or B or C``,
    ``A and (B or C)``, ``A or (B and C)``, ``(A or B) and C``, ``(A and B) or C`` and
    ``two of three``. A, B and C are run in that order, and testing stops once the result is
    decided. Orders that differ only in cost, such as X confirmed by Y and Y confirmed by X, count
    as one algorithm. It is listed once, in its cheapest order.

    Rows that lack a rate or a cost are left out, with a warning. So are rows without counts or
    usable limits, if others of their group are shrunk. A group that gives more than ten billion
    ordered algorithms is refused: the most tests are 1,127 for ``max_tests=3``, and 70,710 for 2.

    Parameters
    ----------
    tests
        A table of tests, as for `score`. A LazyFrame is collected.
    prevalence
        A number, a list or a table of scenarios, as in `score`. A column must have one value in
        each group.
    dependence
        How far the tests err on the same people: 0 if their errors are independent, and 1 if they
        coincide as often as their rates allow. It has no default, because 0 flatters every
        combination. Give one for each class, as in ``{"cases": 0.6, "controls": 0.1}``.
    minimize, maximize
        The figure to rank by: a metric such as ``"sensitivity"``, one of your own,
        ``"testing_cost"`` or ``"cost_per_case"``. Give exactly one of the two.
    at_least, at_most
        Floors and ceilings on any such figures, as in ``{"ppv": 0.99}``.
    cost
        The cost of one run of each test: a column name, an expression or a number. With 1,
        ``testing_cost`` is the number of kits used for each person.
    max_tests
        The most tests in one algorithm: 1, 2 or 3.
    distinct
        A column, such as the maker, whose value no two tests of an algorithm may share, or several.
        Spaces, letter case and Unicode form are ignored, and a missing value is shared with none.
    position
        A column that says where each test may stand: ``"first"`` only, as a screen; ``"later"``
        only, as a confirmation; or, if blank, anywhere.
    shrink
        Pull each test's rates towards those of the others in its `by` group, as the function
        `shrink` does. A search favours the tests whose studies happened to go well, so without
        this its winners look better than they are. Bare rates and a group of one test are searched
        as they are. A table that has priors keeps them, whether this is true or false.
    confidence
        Add limits, and apply floors to the lower limit and ceilings to the upper. Rows without
        limits cannot then meet one, and are left out. What is minimised or maximised is still
        the estimate. In a result of `pool`, the metrics also get ``_prediction_lower`` and
        ``_prediction_upper``, for a new setting. Their bars apply to those, as a verdict does.
    top
        How many algorithms to return from each search.
    label
        The column, or the columns, that name the tests. Rows with one name are taken for one
        test, and are never combined. Names are compared as in `distinct`.
    by
        The columns whose groups are searched separately, such as the condition tested for.
    columns, percent
        As in `score`.
    strict
        If false, a row with an invalid value is left out with a warning, and is no error.
    progress
        As in `score_files`. It counts algorithms.

    Returns
    -------
    polars.DataFrame
        Up to `top` rows for each group and scenario. They have the ``rank``, the ``rule``, the
        names of its tests A, B and C as ``first``, ``second`` and ``third``, ``sensitivity``,
        ``specificity``, ``ppv``, ``npv``, ``testing_cost`` for each person tested, and any other
        metric that you named. Ties go to the lower cost, then to fewer tests, then to the higher
        Youden's J, and then by the order of the rules and of the rows. If no algorithm meets the
        bars, there is one row of nulls, and a warning says how near the best came.

    Examples
    --------
    >>> kits = pl.DataFrame(
    ...     {
    ...         "kit": ["strip", "cassette", "lab"],
    ...         "sensitivity": [0.99, 0.97, 0.995],
    ...         "specificity": [0.97, 0.995, 0.999],
    ...         "price": [1.0, 3.0, 25.0],
    ...     }
    ... )
    >>> best = pp.best_algorithms(
    ...     kits,
    ...     prevalence=0.02,
    ...     dependence=0.1,
    ...     minimize="testing_cost",
    ...     at_least={"ppv": 0.95, "sensitivity": 0.95},
    ...     cost="price",
    ... )
    >>> best.select("rule", "first", "second", "ppv", "testing_cost").row(0)
    ('A and B', 'strip', 'cassette', 0.968..., 1.147...)
    """
    goal = read_goal(minimize, maximize, at_least, at_most, confidence)
    if goal.judges_cost and cost is None:
        raise OptionError(f"{goal.costs[-1]} needs each test's cost: name its column with `cost=`")
    dependences = read_dependences(dependence)
    max_tests = _read_count(max_tests, "max_tests")
    if max_tests > MOST_TESTS:
        raise OptionError(f"`max_tests=` must be 1, 2 or 3, got {max_tests}")
    top = _read_count(top, "top")
    check_flags(shrink=shrink)
    if not (progress is None or callable(progress)):
        raise ArgumentTypeError(f"`progress=` must be a function, got {progress!r}")
    options = TableOptions(
        prevalence=prevalence,
        cost=cost,
        distinct=distinct,
        position=position,
        label=label,
        by=by,
        columns=columns,
        percent=percent,
        shrink=shrink,
        strict=strict,
    )
    frame = to_polars(tests)
    with as_prevalence_errors(may_read_files=isinstance(frame, pl.LazyFrame)):
        candidates = Candidates(collect(frame.lazy()), goal, options)
        problems = _checked_problems(candidates, dependences, max_tests)

    total = sum(count_algorithms(problem.setting.test_count, max_tests) for problem in problems)
    with progress("algorithms", lambda: total) if progress else contextlib.nullcontext() as advance:
        counter = _ProgressCounter(advance)
        found = [_search(problem, max_tests, top, counter) for problem in problems]
    return _result(problems, found, candidates.goal)


def read_dependences(given: float | Mapping[str, float]) -> list[float]:
    """Check the dependence of a search, and return that of the cases and that of the controls."""
    return [read_number(value, role, PROBABILITY) for role, value in by_class(given, "dependence")]


def _read_count(value: object, option: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise ArgumentTypeError(f"`{option}=` must be a whole number, got {value!r}")
    if int(value) < 1:
        raise OptionError(f"`{option}=` must be at least 1, got {value}")
    return int(value)


def _checked_problems(
    candidates: Candidates, dependence: Sequence[float], max_tests: int
) -> list[Problem]:
    """Return what each search is given: one for each group and scenario. Refuse a huge group."""
    tests = max(candidates.group_sizes)  # `Candidates` has refused a table with no usable row
    algorithms = count_algorithms(tests, max_tests)
    if algorithms > MOST_ALGORITHMS:
        fewer = "give `max_tests=2`, " if max_tests == MOST_TESTS else ""
        raise PrevalenceError(
            f"{tests:,} tests give {algorithms:,} algorithms, and the most that are searched is "
            f"{MOST_ALGORITHMS:,}: {fewer}filter the table, or split it with `by=`"
        )
    problems = list(candidates.problems(dependence))
    if not problems:
        raise PrevalenceError("the table of scenarios has no rows, so there is no prevalence")
    return problems


class _ProgressCounter:
    """Passes the search's progress on to a progress bar, which takes only whole numbers.

    The search skips many algorithms at once, and only estimates how many. Rounding the running
    total, and not each step, lets the bar end exactly at its total.
    """

    def __init__(self, advance: Callable[[int], None] | None) -> None:
        self._advance = advance
        self._done = 0.0

    def __call__(self, algorithms: float) -> None:
        before = round(self._done)
        self._done += algorithms
        if self._advance is not None:
            self._advance(round(self._done) - before)


def _search(problem: Problem, max_tests: int, top: int, counter: _ProgressCounter) -> list[Found]:
    """Return the best algorithms of one group in one scenario, by every rule of up to `max_tests`.

    If none meets the floors and ceilings, it returns the one that comes nearest.
    """
    if problem.setting.test_count == 0:
        return []
    return Search(problem.setting, top, counter).run(families(max_tests))


def _result(problems: Sequence[Problem], found: Sequence[list[Found]], goal: Goal) -> pl.DataFrame:
    """Stack the tables of all the problems, and warn of those in which nothing qualifies."""
    tables = []
    failures = []
    for problem, best in zip(problems, found, strict=True):
        table = _table(problem, best, goal)
        if not (best and best[0].qualifies):
            failures.append(_why_nothing_qualifies(problem, table, goal))
            table = table.clear(1)  # one row of nulls, in place of the nearest miss
        tables.append(problem.identity.join(table, how="cross", maintain_order="right"))
    for failure in failures[:_MOST_WARNINGS]:
        warn(failure)
    if len(failures) > _MOST_WARNINGS:
        others = len(failures) - _MOST_WARNINGS
        warn(f"no algorithm qualifies in {others:,} more of the searches, whose rank is null")
    return pl.concat(tables)


def _table(problem: Problem, best: Sequence[Found], goal: Goal) -> pl.DataFrame:
    """Return a row for each algorithm, in the order of rank.

    The search kept only what it ranked by. The other columns are computed here, for all the
    algorithms of one family of rules at once.
    """
    schema: dict[str, type[pl.DataType]] = {"rank": pl.Int64}
    schema |= dict.fromkeys(["rule", *TEST_COLUMNS], pl.String)
    schema |= dict.fromkeys(goal.columns, pl.Float64)
    parts = [pl.DataFrame(schema=schema)]
    for family in dict.fromkeys(found.family for found in best):
        ranks = [rank for rank, found in enumerate(best, 1) if found.family is family]
        chosen_tests = np.column_stack([found.tests for found in best if found.family is family])
        figures = problem.setting.figures(family, chosen_tests, all_columns=True)
        part: dict[str, object] = {"rank": ranks, "rule": figures.rules.tolist()}
        part |= dict.fromkeys(TEST_COLUMNS)  # a rule of fewer than three tests leaves some null
        for name, tests in zip(TEST_COLUMNS, figures.tests, strict=False):
            part[name] = [problem.labels[test] for test in tests]
        part |= {name: figures.values[name] for name in goal.columns}
        if goal.predicts:
            # As in `score`, tests that rest on one study each say nothing of how settings differ.
            is_predicted = (problem.setting.columns[SHOWS_SETTINGS][chosen_tests] == 1).any(axis=0)
            for figure in goal.metrics:
                for name in limit_names(f"{figure}_prediction"):
                    part[name] = np.where(is_predicted, figures.values[name], np.nan)
        parts.append(pl.DataFrame(part, schema=schema, nan_to_null=True))
    return pl.concat(parts).sort("rank")


def _why_nothing_qualifies(problem: Problem, nearest: pl.DataFrame, goal: Goal) -> str:
    """Say which search found nothing, and how near its best algorithm came."""
    which = ", ".join(
        f"{name} {value!r}" for name, value in problem.identity.row(0, named=True).items()
    )
    start = f"no algorithm qualifies for {which}"
    if problem.setting.test_count == 0:
        return f"{start}: all its tests were left out"
    if nearest.is_empty():
        figures = " and ".join(dict.fromkeys(map(goal.judged_column, goal.criteria)))
        if problem.setting.formulas.has_positions:
            figures += ", with its tests where `position=` allows them"
        return f"{start}: none has a value of {figures}"
    row = nearest.row(0, named=True)
    tests = ", ".join(repr(row[place]) for place in TEST_COLUMNS if row[place] is not None)
    values = []
    for bar in goal.bars:
        name = goal.judged_column(bar)
        if row[name] is None:  # none of its tests has prediction limits
            name = bar.column(by_limit=True)
        values.append(f"{name} {row[name]:.6g} (the bar is {number_of(bar.value):g})")
    return f"{start}. The nearest is {row['rule']!r} of {tests}, with {', '.join(values)}"
