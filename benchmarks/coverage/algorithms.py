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
from benchmarks.coverage.counting import DRAWS, GRID, PREVALENCE, held, label, studies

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
_COSTS = {"A": 1, "B": 4, "C": 20}
_METRICS = ("sensitivity", "specificity", "ppv", "npv", "testing_cost", "inconclusive_rate")


def trees(
    replicates: int = DRAWS,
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

    seen = {
        letter: pp.counts(tp=f"tp{letter}", fn=f"fn{letter}", fp=f"fp{letter}", tn=f"tn{letter}")
        for letter in _COSTS
    }
    true = dict.fromkeys(_COSTS, pp.rates("aA", "bA"))
    cells = []
    for name in names:
        estimated, actual = (
            pp.algorithm(
                TREES[name],
                tests,
                costs=_COSTS,
                dependence="d",
                repeat_dependence="d",
                inconclusive="negative",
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
_JUDGED = {"Highest PPV": "ppv", "Most sensitive": "sensitivity", "Cheapest": "ppv"}
"""The metric that each search flatters most: the one that it maximises, or its hardest bar."""

_STUDIES = ("100/300", "mixed")


def _winners(table: pl.DataFrame, goal: str, *, shrink: bool) -> pl.DataFrame:
    """Return each catalogue's best algorithm, if it has one, with its true sensitivity and PPV."""
    best = pp.best_algorithms(
        table,
        prevalence=shrinkage.PREVALENCE,
        dependence=_DEPENDENCE,
        cost="price" if goal == "Cheapest" else None,
        max_tests=3,
        shrink=shrink,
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


def _catalogues(spreads: Iterable[str], sizes: Iterable[int], draws: int) -> pl.DataFrame:
    """Stack `draws` catalogues of each design, each with a number of its own."""
    parts: list[pl.DataFrame] = []
    for spread, size, (seed, study) in itertools.product(spreads, sizes, enumerate(_STUDIES)):
        tests = priced(shrinkage.catalogues(spread, size, draws, study, seed))
        parts.append(
            tests.with_columns(
                catalogue=pl.col("catalogue") + len(parts) * draws,
                spread=pl.lit(spread),
                tests=size,
                studies=pl.lit(study),
            )
        )
    return pl.concat(parts)


def winners(
    goals: Iterable[str] = GOALS,
    spreads: Iterable[str] = shrinkage.SPREADS,
    sizes: Iterable[int] = shrinkage.TESTS,
    draws: int = 30,
) -> pl.DataFrame:
    """Return a row for each search's winner, with `shrink=False` and by default.

    `holds` says whether the lower limit of the metric in `_JUDGED` is at or below the truth.
    """
    table = _catalogues(spreads, sizes, draws)
    designs = table.select("catalogue", "spread", "tests", "studies").unique()
    results = []
    with warnings.catch_warnings(action="ignore", category=pp.PrevalenceWarning):
        for goal, is_shrunk in itertools.product(goals, (False, True)):
            metric = _JUDGED[goal]
            judged = _winners(table, goal, shrink=is_shrunk).select(
                "catalogue",
                goal=pl.lit(goal),
                shrunk=is_shrunk,
                holds=pl.col(f"{metric}_lower") <= pl.col(f"true_{metric}"),
                ppv_width=pl.col("ppv_upper") - pl.col("ppv_lower"),
            )
            results.append(judged.join(designs, on="catalogue"))
    return pl.concat(results)


def winners_table(found: pl.DataFrame) -> str:
    """Return the table of winners. Each figure is without `shrink`, and then with it."""
    holds = pl.col("holds")
    most = max(shrinkage.TESTS)
    figures = {goal: (holds.filter(goal=goal).mean(), "{:.0%}") for goal in GOALS}
    hardest = holds.filter(goal="Most sensitive", tests=most)
    figures[f"Most sensitive, of {most} tests"] = (hardest.mean(), "{:.0%}")
    figures["Mean width of the PPV's interval"] = (pl.mean("ppv_width"), "{:.2f}")
    lines = [f"| True rates | {' | '.join(figures)} |", "|---" * (len(figures) + 1) + "|"]
    for spread in shrinkage.SPREADS:
        of_spread = found.filter(spread=spread)
        lines.append(shrinkage.before_and_after(spread.capitalize(), of_spread, figures.values()))
    return "\n".join(lines)


if __name__ == "__main__":
    logging.disable()  # each search notes that the rates are shrunk
    print(winners_table(winners()))
