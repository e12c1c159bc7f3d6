"""The AUC of few cases: how often its lower limit is too high, and equal models seem to differ."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.stats import norm

import polars_prevalence as pp
from polars_prevalence._rankings.roc_auc import AucMethod

_CONTROLS = 200
_STUDIES = 2000
_METHODS: dict[str, AucMethod] = {"default": None, "delong": "delong"}


def _studies(cases: int, auc: float, replicates: int) -> pl.DataFrame:
    """Return synthetic studies of two equally good models, `x` and `z`, with normal scores."""
    random = np.random.default_rng([22, cases, round(100 * auc)])
    people = cases + _CONTROLS
    y = np.tile(np.arange(people) < cases, replicates)
    noise = random.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], len(y))
    x, z = noise.T + 2**0.5 * norm.ppf(auc) * y
    return pl.DataFrame({"study": np.arange(len(y)) // people, "y": y, "x": x, "z": z})


def limits(cases: int, auc: float, replicates: int = _STUDIES) -> dict[str, float]:
    """Return how often each method's limits are `too high` and `too low`, and their `width`."""
    ranking = pp.ranking("y", "x")
    intervals = {name: ranking.roc_auc_interval(method=method) for name, method in _METHODS.items()}
    figures = {}
    for name in _METHODS:
        lower, upper = (pl.col(name).struct.field(end) for end in ("lower", "upper"))
        figures[f"{name} too high"] = (lower > auc).mean()
        figures[f"{name} too low"] = (upper < auc).mean()
        figures[f"{name} width"] = (upper - lower).mean()
    found = _studies(cases, auc, replicates).group_by("study").agg(**intervals)
    return found.select(**figures).row(0, named=True)


def false_alarms(
    cases: int, levels: Sequence[float], replicates: int = _STUDIES
) -> dict[str, float]:
    """Return how often each method's p-value for two equal models is under each level."""
    both = pp.compare(pp.ranking("y", "x"), pp.ranking("y", "z"))
    tests = {name: both.difference("roc_auc", method=method) for name, method in _METHODS.items()}
    shares = {
        f"{name} {level}": (pl.col(name).struct.field("p_value") < level).sum() / replicates
        for name, level in itertools.product(_METHODS, levels)
    }
    found = _studies(cases, 0.8, replicates).group_by("study").agg(**tests)
    return found.select(**shares).row(0, named=True)


def limit_table() -> str:
    lines = [
        "| Cases | True AUC | Too high | Too low | Width | `delong`: too high | Too low | Width |",
        "|---" * 8 + "|",
    ]
    for cases, auc in itertools.product((10, 30, 50, 100), (0.7, 0.86, 0.92, 0.98)):
        figures = [
            f"{value:.3f}" if name.endswith("width") else f"{value:.1%}"
            for name, value in limits(cases, auc).items()
        ]
        lines.append(f"| {cases} | {auc} | {' | '.join(figures)} |")
    return "\n".join(lines)


def p_value_table() -> str:
    lines = ["| Cases | p < 0.05 | p < 0.001 | `delong`: p < 0.05 | p < 0.001 |", "|---" * 5 + "|"]
    for cases in (2, 3, 5, 10, 30):
        shares = [f"{share:.2%}" for share in false_alarms(cases, (0.05, 0.001)).values()]
        lines.append(f"| {cases} | {' | '.join(shares)} |")
    return "\n".join(lines)
