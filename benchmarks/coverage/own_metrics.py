"""Metrics written as a user would: five of the built-in ones, and three that rise and fall."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np
import polars as pl

import polars_prevalence as pp


def ppv(test: Any) -> Any:
    return test.tp / (test.tp + test.fp)


def f1(test: Any) -> Any:
    return 2 * test.tp / (2 * test.tp + test.fp + test.fn)


def mcc(test: Any) -> Any:
    tp, fp, fn, tn = test.tp, test.fp, test.fn, test.tn
    return (tp * tn - fp * fn) / ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) ** 0.5


def phi_e(test: Any) -> Any:
    root = (1 - test.specificity) ** 0.5
    return root / (test.sensitivity**0.5 + root)


def dor(test: Any) -> Any:
    return test.sensitivity * test.specificity / ((1 - test.sensitivity) * (1 - test.specificity))


def imbalance(test: Any) -> Any:
    return abs(test.sensitivity - test.specificity)


def near_target(test: Any) -> Any:
    return (test.sensitivity - 0.8) ** 2 + (test.specificity - 0.95) ** 2


def per_right_call(test: Any) -> Any:
    return 1 / (test.sensitivity + test.specificity - 1.31)


REWRITTEN: dict[Callable[[Any], Any], tuple[float, float]] = {
    ppv: (0, 1),
    f1: (0, 1),
    mcc: (-1, 1),
    phi_e: (0, 1),
    dor: (0, inf),
}
TURNING: dict[Callable[[Any], Any], tuple[float, float]] = {
    imbalance: (0, 1),
    near_target: (0, 2),
    per_right_call: (-inf, inf),
}


class Truth:
    """A population's own figures, as plain numbers for the same functions."""

    def __init__(self, a: float, b: float, p: float) -> None:
        self.sensitivity, self.specificity = a, b
        self.tp, self.fn, self.fp, self.tn = a * p, (1 - a) * p, (1 - b) * (1 - p), b * (1 - p)


def coverage(replicates: int = 4000) -> pl.DataFrame:
    """Return each metric's coverage and median width in each design, beside the built-in's."""
    random = np.random.default_rng(29)
    functions = REWRITTEN | TURNING
    studies = []
    for people, a, b in itertools.product((150, 1500), (0.5, 0.8, 0.95), (0.8, 0.95)):
        truth = Truth(a, b, 0.3)
        cells = random.multinomial(people, [truth.tp, truth.fp, truth.fn, truth.tn], replicates)
        study = pl.DataFrame(cells, ["tp", "fp", "fn", "tn"], orient="row")
        studies.append(study.with_columns(people=people, a=a, b=b))
    table = pl.concat(studies)
    figures = []
    for prevalence in (None, 0.01):
        own = [pp.metric(range=span)(function) for function, span in functions.items()]
        ours = pp.score(table, own, prevalence=prevalence, confidence=0.95)
        names = [function.__name__ for function in REWRITTEN]
        built_in = pp.score(table, names, prevalence=prevalence, confidence=0.95)
        for function, design in itertools.product(
            functions, ours.select("people", "a", "b").unique().rows()
        ):
            name = function.__name__
            people, a, b = design
            lower, upper = pl.col(f"{name}_lower"), pl.col(f"{name}_upper")
            value = function(Truth(a, b, prevalence or 0.3))
            width = (upper - lower).median()
            rows = ours.filter(people=people, a=a, b=b)
            covered, median = rows.select(
                ((lower <= value) & (value <= upper)).mean(), width=width
            ).row(0)
            theirs = None
            if function in REWRITTEN:
                theirs = built_in.filter(people=people, a=a, b=b).select(width).item()
            figures.append((name, covered, median, theirs))
    return pl.DataFrame(figures, ["metric", "coverage", "width", "built_in"], orient="row")


def table() -> str:
    lines = [
        "| Metric | Mean coverage | Worst design | Median width | Over the built-in's |",
        "|---" * 5 + "|",
    ]
    figures = (
        coverage()
        .group_by("metric", maintain_order=True)
        .agg(
            pl.mean("coverage"),
            worst=pl.min("coverage"),
            width=pl.median("width"),
            ratio=(pl.col("width") / pl.col("built_in")).fill_nan(None).median(),
        )
    )
    for name, mean, worst, width, ratio in figures.rows():
        against = "" if ratio is None else f"{ratio:.2f}"
        lines.append(f"| `{name}` | {mean:.1%} | {worst:.1%} | {width:.3g} | {against} |")
    return "\n".join(lines)
