"""Searching a catalogue for the best algorithms, against a cross join in DuckDB.

The rows of these workloads are tests: 500 of them give 870 million ordered algorithms.
"""

from __future__ import annotations

import functools
import random
from pathlib import Path
from typing import Any

import polars as pl

import polars_prevalence as pp
from benchmarks.coverage.algorithms import priced
from benchmarks.coverage.dependence import vote
from benchmarks.coverage.shrinkage import catalogues
from benchmarks.workloads.contest import CELLS, Contestants, duck, given, workload

_PREVALENCE = 0.01
_DEPENDENCE = 0.1
_TOP = 10
_MOST_ORDERS = 6  # of one algorithm, which the result lists once

# Each chance within a class: if the tests are independent, and if one number drives them all.
_Chance = tuple[str, str]
_A = ("{a}", "{a}")
_NOT_A = ("1 - {a}", "1 - {a}")
_BOTH = ("{a} * {b}", "least({a}, {b})")
_NOT_BOTH = ("1 - {a} * {b}", "1 - least({a}, {b})")
_EITHER = ("{a} + (1 - {a}) * {b}", "greatest({a}, {b})")
_NEITHER = ("(1 - {a}) * (1 - {b})", "1 - greatest({a}, {b})")
_ALL = ("1", "1")
# For each rule: the chances of a positive result, of running B and of running C; and the same
# text for every order of one algorithm.
_SET_OF_THREE = "list_sort([a, b, c])"
_RULES: dict[str, tuple[_Chance, list[_Chance], str]] = {
    "A": (_A, [], "'one' || a"),
    "A and B": (_BOTH, [_A], "'and' || list_sort([a, b])::text"),
    "A or B": (_EITHER, [_NOT_A], "'or' || list_sort([a, b])::text"),
    "A and B and C": (
        ("{a} * {b} * {c}", "least({a}, {b}, {c})"),
        [_A, _BOTH],
        f"'and' || {_SET_OF_THREE}::text",
    ),
    "A or B or C": (
        ("1 - (1 - {a}) * (1 - {b}) * (1 - {c})", "greatest({a}, {b}, {c})"),
        [_NOT_A, _NEITHER],
        f"'or' || {_SET_OF_THREE}::text",
    ),
    "A and (B or C)": (
        ("{a} * ({b} + (1 - {b}) * {c})", "least({a}, greatest({b}, {c}))"),
        [_A, ("{a} * (1 - {b})", "greatest({a} - {b}, 0)")],
        "a || 'and' || list_sort([b, c])::text",
    ),
    "A or (B and C)": (
        ("{a} + (1 - {a}) * {b} * {c}", "greatest({a}, least({b}, {c}))"),
        [_NOT_A, ("(1 - {a}) * {b}", "greatest({b} - {a}, 0)")],
        "a || 'or' || list_sort([b, c])::text",
    ),
    "(A or B) and C": (
        ("({a} + (1 - {a}) * {b}) * {c}", "least(greatest({a}, {b}), {c})"),
        [_NOT_A, _EITHER],
        "c || 'and' || list_sort([a, b])::text",
    ),
    "(A and B) or C": (
        ("{a} * {b} + (1 - {a} * {b}) * {c}", "greatest(least({a}, {b}), {c})"),
        [_A, _NOT_BOTH],
        "c || 'or' || list_sort([a, b])::text",
    ),
    "two of three": (
        (
            "{a} * {b} + ({a} + {b} - 2 * {a} * {b}) * {c}",
            "greatest(least({a}, {b}), least(greatest({a}, {b}), {c}))",
        ),
        [_ALL, ("{a} + {b} - 2 * {a} * {b}", "abs({a} - {b})")],
        f"'two' || {_SET_OF_THREE}::text",
    ),
}


def _tests(tests: int) -> pl.DataFrame:
    """A synthetic catalogue. It is shrunk, so no perfect rate makes the search easy.

    That is done beforehand, so that every contestant gets the same rates and none fits a prior.
    """
    return pp.shrink(priced(catalogues("spread", tests, 1, "mixed")).select(*CELLS, "price"))


def _rates(tests: int) -> pl.DataFrame:
    scored = pp.score(_tests(tests), ["sensitivity", "fpr"])
    return scored.select("sensitivity", "fpr", "price").with_row_index("id")


def _within_class(chance: _Chance, rate: str) -> str:
    independent, together = (
        text.format(a=f"a.{rate}", b=f"b.{rate}", c=f"c.{rate}") for text in chance
    )
    if independent == together:
        return f"({independent})"
    return f"({1 - _DEPENDENCE}::double * ({independent}) + {_DEPENDENCE}::double * ({together}))"


def _in_population(chance: _Chance) -> str:
    cases, controls = (_within_class(chance, rate) for rate in ("sensitivity", "fpr"))
    return f"({_PREVALENCE}::double * {cases} + {1 - _PREVALENCE}::double * {controls})"


def _query(order: str, at_least: dict[str, float]) -> str:
    """Take the best of each rule's cross join, and then list each algorithm once."""
    bars = " AND ".join(f"{metric} >= {bar}::double" for metric, bar in at_least.items())
    parts = []
    for positive, reaching, identity in _RULES.values():
        letters = "abc"[: len(reaching) + 1]
        later_costs = [
            f"{letter}.price * {_in_population(chance)}"
            for letter, chance in zip(letters[1:], reaching, strict=True)
        ]
        different = [f"{x}.id <> {y}.id" for x in letters for y in letters if x < y] or ["true"]
        sensitivity = _within_class(positive, "sensitivity")
        every_order = f"""
            SELECT {", ".join(f"{letter}.id AS {letter}" for letter in letters)},
                {sensitivity} AS sensitivity,
                {_PREVALENCE}::double * {sensitivity} / {_in_population(positive)} AS ppv,
                {" + ".join(["a.price", *later_costs])} AS testing_cost
            FROM {", ".join(f"tests {letter}" for letter in letters)}
            WHERE {" AND ".join(different)}"""
        best = f"FROM ({every_order}) WHERE {bars} ORDER BY {order} LIMIT {_TOP * _MOST_ORDERS}"
        parts.append(
            f"SELECT {identity} AS algorithm, sensitivity, ppv, testing_cost FROM ({best})"
        )
    return f"""
        SELECT max(sensitivity) AS sensitivity, max(ppv) AS ppv, min(testing_cost) AS testing_cost
        FROM ({" UNION ALL ".join(parts)})
        GROUP BY algorithm ORDER BY {order.replace("sensitivity", "1").replace("testing_cost", "3")}
        LIMIT {_TOP}"""


def _ours(tests: int, **arguments: Any) -> Contestants:
    def search(table: pl.DataFrame, confidence: float | None = None) -> pl.DataFrame:
        return pp.best_algorithms(
            table,
            prevalence=_PREVALENCE,
            dependence=_DEPENDENCE,
            cost="price",
            confidence=confidence,
            top=_TOP,
            **arguments,
        )

    def with_limits(table: pl.DataFrame) -> None:
        search(table, confidence=0.95)  # the bars are harder to meet, so its answer is another

    return {
        "pp.best_algorithms": given(lambda: _tests(tests), search),
        "pp.best_algorithms, with limits": given(lambda: _tests(tests), with_limits),
    }


def _against_duckdb(tests: int, order: str, **arguments: Any) -> Contestants:
    query = functools.partial(_query, order, arguments["at_least"])
    return {
        **_ours(tests, max_tests=3, **arguments),
        "DuckDB, a cross join": lambda: duck(query, tests=_rates(tests)),
    }


def _or_few(tests: int, rows: int) -> int:
    return tests if rows >= 1_000_000 else 40


_COMPARED = ["sensitivity", "ppv", "testing_cost"]
_TWO_BARS = {"ppv": 0.8, "sensitivity": 0.85}


@workload(
    "The cheapest three tests, under two bars", _COMPARED, rows=functools.partial(_or_few, 500)
)
def cheapest_algorithm(tests: int, _: Path) -> Contestants:
    return _against_duckdb(tests, "testing_cost", minimize="testing_cost", at_least=_TWO_BARS)


# Algorithms that tie in sensitivity may differ in the other figures.
@workload(
    "The most sensitive three tests, under a PPV bar",
    ["sensitivity"],
    rows=functools.partial(_or_few, 500),
)
def most_sensitive_algorithm(tests: int, _: Path) -> Contestants:
    return _against_duckdb(tests, "sensitivity DESC", maximize="sensitivity", at_least={"ppv": 0.8})


@workload("The cheapest two tests, under two bars", [], rows=functools.partial(_or_few, 5000))
def cheapest_pair(tests: int, _: Path) -> Contestants:
    return _ours(tests, max_tests=2, minimize="testing_cost", at_least=_TWO_BARS)


@workload("The interval of an algorithm's PPV", [], rows=lambda rows: 1 if rows > 10_000 else 0)
def algorithm_interval(is_full_size: int, _: Path) -> Contestants:
    def interval(test: pp.Rates) -> None:
        pl.select(test.at(0.01).interval("ppv"))

    def studies(tests: int) -> dict[str, pp.Rates]:
        misses = 10 + random.random()  # so that no run finds the formulas of the last
        return {f"t{i}": pp.counts(tp=90 + i, fn=misses, fp=3, tn=200) for i in range(tests)}

    def of_vote(tests: int) -> None:
        interval(pp.algorithm(vote(tests), studies(tests), dependence=0.1))

    def of_series(tests: int) -> None:
        interval(pp.serial(*studies(tests).values(), dependence=0.1))

    sizes = ((4, 8, 12), (25, 50, 100)) if is_full_size else ((4,), (3,))
    return {
        f"{name} of {tests} tests": given(functools.partial(int, tests), run)
        for name, run, each in zip(("A vote", "A series"), (of_vote, of_series), sizes, strict=True)
        for tests in each
    }
