"""Coverage of algorithms, and of the best found: `python -m benchmarks.coverage.algorithms`.

The winners come from the simulated catalogues of `shrinkage`, searched at 1% prevalence.
"""

from __future__ import annotations

import itertools
import logging
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from scipy.special import logit

import polars_prevalence as pp
from benchmarks.coverage import shrinkage
from benchmarks.coverage.counting import GRID, PREVALENCE, held, label, studies

TREES: dict[str, Any] = {
    "three in series": "A and B and C",
    "A and (B or C)": "A and (B or C)",
    "two of three": "two of three",
    "with a repeat": {
        "A-": "negative",
        "A+ B+ C+": "positive",
        "A+ B+ C-": "inconclusive",
        "A+ B- A+": "inconclusive",
        "A+ B- A-": "negative",
    },
}
_CELLS = ("tp", "fp", "fn", "tn")
_COSTS = {"A": 1, "B": 4, "C": 20}
_METRICS = ("sensitivity", "specificity", "ppv", "npv", "testing_cost", "inconclusive_rate")


def trees(
    replicates: int = 500,
    names: Iterable[str] = TREES,
    dependences: Iterable[float] = (0, 0.1, 0.9),
    every: int = 1,
) -> pl.DataFrame:
    """Three tests with the same rates, from separate studies, in each of `TREES`.

    It takes the whole grid, or one cell in `every` so many.
    """
    random = np.random.default_rng(5)
    parts = []
    for design in GRID[::every]:
        columns: dict[str, Any] = {"design": label(*design)}
        for letter in _COSTS:
            columns |= studies(random, *design, replicates, letter)
        parts.append(pl.DataFrame(columns))
    draws = pl.concat(parts).join(pl.DataFrame({"d": map(float, dependences)}), how="cross")

    seen = {letter: pp.counts(**{cell: cell + letter for cell in _CELLS}) for letter in _COSTS}
    true = dict.fromkeys(_COSTS, pp.rates("aA", "bA"))
    cells = []
    for name in names:
        estimated, actual = (
            pp.algorithm(
                TREES[name], tests, costs=_COSTS, dependence="d", inconclusive="negative"
            ).at(PREVALENCE)
            for tests in (seen, true)
        )
        named = draws.with_columns(cell=pl.format(f"{name}, dependence {{}}: {{}}", "d", "design"))
        for metric in _METRICS:
            if metric != "inconclusive_rate" or name == "with a repeat":
                truth = getattr(actual, metric)()
                cells.append(held(named, estimated.interval(metric), truth, metric, "mover"))
    return pl.concat(cells)


def priced(tests: pl.DataFrame) -> pl.DataFrame:
    """Add a synthetic `price` to simulated tests. It is about 5, and higher for better tests."""
    rates = tests.select("true_sensitivity", "true_specificity").to_numpy()
    quality = logit(rates).sum(axis=1)
    noise = np.random.default_rng(3).normal(0, 0.5, tests.height)
    return tests.with_columns(price=5 * np.exp(0.4 * (quality - quality.mean()) + noise))


_DEPENDENCE = 0.1
GOALS: dict[str, dict[str, Any]] = {
    "Highest PPV": {"maximize": "ppv"},
    "Most sensitive": {"maximize": "sensitivity", "at_least": {"ppv": 0.3}},
    "Cheapest": {"minimize": "testing_cost", "at_least": {"ppv": 0.5, "sensitivity": 0.7}},
}


def _winners(table: pl.DataFrame, goal: str) -> pl.DataFrame:
    """Return each catalogue's best algorithm, if it has one, with its true sensitivity and PPV."""
    best = pp.best_algorithms(
        table,
        prevalence=shrinkage.PREVALENCE,
        dependence=_DEPENDENCE,
        cost="price" if goal == "Cheapest" else None,
        max_tests=3,
        confidence=0.95,
        top=1,
        label="test",
        by="catalogue",
        **GOALS[goal],
    ).drop_nulls("rank")
    tests = {}
    for letter, place in zip("ABC", ("first", "second", "third"), strict=True):
        rates = pl.col("true_sensitivity", "true_specificity").name.suffix(letter)
        truths = table.select("catalogue", pl.col("test").cast(pl.String).alias(place), rates)
        best = best.join(truths, on=["catalogue", place], how="left")
        tests[letter] = pp.rates(f"true_sensitivity{letter}", f"true_specificity{letter}")
    parts = []
    for (rule,), rows in best.group_by("rule"):
        true = pp.algorithm(rule, tests, dependence=_DEPENDENCE).at(shrinkage.PREVALENCE)
        parts.append(rows.with_columns(true_ppv=true.ppv(), true_sensitivity=true.sensitivity()))
    return pl.concat(parts)


def winners(
    goals: Iterable[str] = GOALS,
    spreads: Iterable[str] = shrinkage.SPREADS,
    sizes: Iterable[int] = shrinkage.TESTS,
    draws: int = 200,
) -> pl.DataFrame:
    """Return how often the winner's lower limits hold in each design, without `shrink` and with."""
    results = []
    for goal, spread, size in itertools.product(goals, spreads, sizes):
        table = priced(shrinkage.catalogues(spread, size, draws))
        for is_shrunk in (False, True):
            with warnings.catch_warnings(action="ignore", category=pp.PrevalenceWarning):
                best = _winners(pp.shrink(table, by="catalogue") if is_shrunk else table, goal)
            results.append(
                best.select(
                    goal=pl.lit(goal),
                    spread=pl.lit(spread),
                    tests=size,
                    shrunk=is_shrunk,
                    winners=pl.len(),
                    ppv_holds=(pl.col("ppv_lower") <= pl.col("true_ppv")).mean(),
                    sensitivity_holds=(
                        pl.col("sensitivity_lower") <= pl.col("true_sensitivity")
                    ).mean(),
                    ppv_width=(pl.col("ppv_upper") - pl.col("ppv_lower")).mean(),
                    sensitivity_width=(
                        pl.col("sensitivity_upper") - pl.col("sensitivity_lower")
                    ).mean(),
                )
            )
    return pl.concat(results)


def winners_table(cells: pl.DataFrame) -> str:
    """Return the table of docs/algorithms.md. Each figure is without `shrink`, and then with it."""
    lines = [
        "| Search | Lower limit of | Mean coverage | Lowest coverage | Mean width |",
        "|---|---|---|---|---|",
    ]
    for (goal,), rows in cells.group_by("goal", maintain_order=True):
        for metric, words in (("ppv", "PPV"), ("sensitivity", "Sensitivity")):
            holds = pl.col(f"{metric}_holds")
            figures = [
                (holds.mean(), ".1%"),
                (holds.min(), ".1%"),
                (pl.mean(f"{metric}_width"), ".2f"),
            ]
            texts = []
            for figure, form in figures:
                before, after = rows.group_by("shrunk").agg(figure).sort("shrunk").to_series(1)
                texts.append(f"{before:{form}} → {after:{form}}")
            lines.append(f"| {goal} | {words} | {' | '.join(texts)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    logging.disable()  # each search notes that the rates are shrunk
    print(winners_table(winners()))
