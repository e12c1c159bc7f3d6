"""What every design shares: the grid, and the count of intervals that hold the truth."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import polars as pl

import polars_prevalence as pp
from polars_prevalence._limits.methods import methods_for
from polars_prevalence._metrics.parsing import parse_metric

SENSITIVITIES = (0.7, 0.8, 0.9, 0.95, 0.99)
SPECIFICITIES = (0.8, 0.9, 0.95, 0.99, 0.998)
SIZES = ((30, 80), (100, 300), (200, 800))
GRID = list(itertools.product(SENSITIVITIES, SPECIFICITIES, SIZES))
PREVALENCE = 0.05
DRAWS = 2000


def label(a: float, b: float, sizes: tuple[int, int]) -> str:
    return f"{a}, {b}, {sizes[0]}/{sizes[1]}"


def held(
    draws: pl.DataFrame, interval: pl.Expr, truth: pl.Expr, metric: str, method: str
) -> pl.DataFrame:
    """The coverage in each `cell`. Draws may have a `chance`. A null interval is a miss."""
    lower, upper = (pl.col("interval").struct.field(end) for end in ("lower", "upper"))
    hit = ((lower <= pl.col("truth") + 1e-12) & (pl.col("truth") - 1e-12 <= upper)).fill_null(False)
    chance = pl.col("chance") if "chance" in draws else pl.lit(1) + 0 * hit
    return (
        draws.with_columns(interval=interval, truth=truth)
        .group_by("cell")
        .agg(coverage=(chance * hit).sum() / chance.sum())
        .with_columns(metric=pl.lit(metric), method=pl.lit(method))
    )


def of_tests(
    draws: pl.DataFrame, seen: pp.Rates, true: pp.Rates, requests: Iterable[str]
) -> pl.DataFrame:
    """Each metric's default interval for the test that was seen, against the true test."""
    parts = []
    for request in requests:
        entry, parameters = parse_metric(request).resolve()
        truth, method = getattr(true, entry.name)(**parameters), methods_for(entry, seen._state)[0]
        parts.append(held(draws, seen.interval(request), truth, request, method))
    return pl.concat(parts)


def studies(
    random: Any, a: float, b: float, sizes: tuple[int, int], suffix: str = ""
) -> dict[str, Any]:
    """The columns of simulated studies, with the true rates."""
    tp, tn = random.binomial(sizes[0], a, DRAWS), random.binomial(sizes[1], b, DRAWS)
    columns = {"tp": tp, "fn": sizes[0] - tp, "tn": tn, "fp": sizes[1] - tn, "a": a, "b": b}
    return {name + suffix: values for name, values in columns.items()}
