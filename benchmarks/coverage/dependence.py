"""Tests that err together: the estimate of their dependence, and algorithms that rest on it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np
import polars as pl

import polars_prevalence as pp
from benchmarks.coverage.algorithms import TREES

_PAIRS = pl.DataFrame({"a": [1, 1, 0, 0], "b": [1, 0, 1, 0]})


def vote(tests: int) -> dict[str, str]:
    """Return the paths of a majority vote of the tests t0, t1 and so on, which stops early."""

    def paths(results: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        text = " ".join(f"t{number}{result}" for number, result in enumerate(results))
        if results.count("+") > tests // 2:
            yield text, "positive"
        elif results.count("-") >= tests - tests // 2:
            yield text, "negative"
        else:
            yield from itertools.chain(paths((*results, "+")), paths((*results, "-")))

    return dict(paths(()))


def _joint(first: float, second: float, dependence: float) -> list[float]:
    both = (1 - dependence) * first * second + dependence * min(first, second)
    return [both, first - both, second - both, 1 - first - second + both]


def _held(found: pl.DataFrame, name: str, truth: float) -> tuple[float, float, float]:
    """Return the coverage, the mean width and the estimates' spread, where there are limits."""
    estimate, lower, upper = (pl.col(name + end) for end in ("", "_lower", "_upper"))
    return found.select(
        coverage=((lower <= truth + 1e-12) & (upper >= truth - 1e-12)).mean(),
        width=(upper - lower).mean(),
        spread=estimate.quantile(0.975) - estimate.quantile(0.025),
    ).row(0)


def estimates(replicates: int = 1000, *, clusters: int = 0) -> pl.DataFrame:
    """Return how the limits of `pp.dependence` do, for each pair of rates, dependence and size.

    With clusters, each has a dependence of its own, which is half or 1.5 times the average.
    """
    random = np.random.default_rng(30)
    designs = list(
        itertools.product(
            [(0.9, 0.9), (0.7, 0.9), (0.05, 0.05), (0.02, 0.1)], (0, 0.1, 0.55), (200, 2000)
        )
    )
    parts = []
    for design, (rates, dependence, people) in enumerate(designs):
        units = max(clusters, 1)
        chances = np.array(
            [_joint(*rates, dependence * x) for x in ((0.5, 1.5) if clusters else (1, 1))]
        )
        kinds = random.integers(0, 2, replicates * units)
        counts = random.multinomial(people // units, chances[kinds].clip(0))
        unit = np.arange(counts.size) // 4
        cells = pl.concat([_PAIRS] * len(counts), rechunk=True)
        parts.append(
            cells.with_columns(
                design=design, study=unit // units, unit=unit, n=counts.ravel(), y=True
            )
        )
    estimate = pp.dependence(
        "y", "a", "b", weight="n", frequency=True, cluster="unit" if clusters else None
    )
    found = pl.concat(parts).group_by("design", "study").agg(estimate).unnest("dependence")
    figures = [
        _held(found.filter(design=x), "cases", truth) for x, (_, truth, _) in enumerate(designs)
    ]
    return pl.DataFrame(figures, ["coverage", "width", "spread"], orient="row")


def algorithms(kind: str, replicates: int = 1000) -> pl.DataFrame:
    """Return how the limits do for a "vote" of seven tests, or a tree that is to "exclude"."""
    random = np.random.default_rng(31)
    names = [f"t{number}" for number in range(7)] if kind == "vote" else list("ABC")
    metrics = ["sensitivity", "specificity", "ppv", "npv"]
    if kind == "exclude":
        metrics += ["expected_tp", "cost_per_case"]

    def figures(tests: dict[str, pp.Rates], confidence: float | None) -> pl.Expr:
        algorithm = pp.algorithm(
            vote(7) if kind == "vote" else TREES["with a repeat"],
            tests,
            costs=dict.fromkeys(names, 1),
            dependence={"cases": "d", "controls": pl.col("d") / 5},
            repeat_dependence=0.8,
            inconclusive="exclude",
        )
        return algorithm.at(0.05).metrics(metrics, confidence=confidence)

    designs = pl.DataFrame(
        itertools.product((0.8, 0.97), (0.9, 0.995), (0.0, 0.5)), ["a", "b", "d"], orient="row"
    )
    truths = designs.select(figures(dict.fromkeys(names, pp.rates("a", "b")), None)).unnest(
        "metrics"
    )
    rows = designs.with_row_index("design").join(
        pl.select(draw=pl.int_range(replicates)), how="cross"
    )
    seen: dict[str, pp.Rates] = {}
    for name in names:
        tp, tn = (random.binomial(size, rows[rate]) for size, rate in ((100, "a"), (300, "b")))
        cells = {"tp": tp, "fn": 100 - tp, "tn": tn, "fp": 300 - tn}
        rows = rows.with_columns(pl.Series(cell + name, counts) for cell, counts in cells.items())
        seen[name] = pp.counts(tp=f"tp{name}", fn=f"fn{name}", tn=f"tn{name}", fp=f"fp{name}")
    found = rows.select("design", figures(seen, 0.95)).unnest("metrics")
    lines = [
        _held(found.filter(design=design), name, truths[name][design])
        for design, name in itertools.product(range(designs.height), metrics)
    ]
    return pl.DataFrame(lines, ["coverage", "width", "spread"], orient="row")


def table() -> str:
    designs = {
        "`pp.dependence`": estimates(),
        "`pp.dependence`, 20 clusters": estimates(400, clusters=20),
        "A vote of seven tests": algorithms("vote"),
        'A tree with a repeat, and `"exclude"`': algorithms("exclude"),
    }
    lines = ["| Design | Mean coverage | Worst cell | Median width over spread |", "|---" * 4 + "|"]
    for name, cells in designs.items():
        ratio = (pl.col("width") / pl.col("spread")).median()
        mean, worst, width = cells.select(
            pl.mean("coverage"), worst=pl.min("coverage"), ratio=ratio
        ).row(0)
        lines.append(f"| {name} | {mean:.1%} | {worst:.1%} | {width:.2f} |")
    return "\n".join(lines)
