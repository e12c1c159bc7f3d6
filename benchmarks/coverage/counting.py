"""What every design shares: the grid, and the count of intervals that hold the truth."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import polars as pl

import polars_prevalence as pp
from polars_prevalence._limits.methods import Method, methods_for
from polars_prevalence._limits.ratios import RATIOS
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
    """Return each `cell`'s `coverage`, its intervals' mean `width`, and its estimates' `spread`.

    Draws may have a `chance`. A null interval is a miss, and an infinite one has no part in the
    mean width. The spread is the width of the middle 95% of the estimates, if the interval has any.
    A ratio has no bound, so its widths are on the log scale, or a few would decide their mean.
    """
    # The draws come in a chunk for each cell, and Polars would run every operation on each chunk.
    found = draws.rechunk().with_columns(interval=interval, truth=truth)
    found = found.select(
        "cell",
        "truth",
        pl.col("interval").struct.unnest(),
        chance=pl.col("chance") if "chance" in draws else pl.lit(1.0),
    )
    if "estimate" not in found:
        found = found.with_columns(estimate=pl.lit(None, pl.Float64))

    lower, upper, chance = map(pl.col, ("lower", "upper", "chance"))
    found = found.with_columns(
        holds=(lower <= pl.col("truth") + 1e-12) & (pl.col("truth") - 1e-12 <= upper)
    )
    if metric in RATIOS:
        found = found.with_columns(pl.col("estimate", "lower", "upper").log())
    has_width = (upper - lower).is_finite()
    return (
        found.sort("estimate")
        .group_by("cell")
        .agg(
            coverage=chance.filter(pl.col("holds")).sum() / chance.sum(),
            width=(chance * (upper - lower)).filter(has_width).sum()
            / chance.filter(has_width).sum(),
            spread=_quantile_of_estimates(0.975) - _quantile_of_estimates(0.025),
        )
        .with_columns(metric=pl.lit(metric), method=pl.lit(method))
    )


def interval_in_columns(name: str) -> pl.Expr:
    """Return the interval that a frame holds as `name`, `name_lower` and `name_upper`."""
    return pl.struct(estimate=name, lower=f"{name}_lower", upper=f"{name}_upper")


def _quantile_of_estimates(level: float) -> pl.Expr:
    """Return a quantile of sorted estimates, each of which has a chance."""
    chance = pl.col("chance") * pl.col("estimate").is_not_null()
    return pl.col("estimate").filter(chance.cum_sum() >= level * chance.sum()).first()


def mean_widths(cells: pl.DataFrame) -> pl.DataFrame:
    """Return each metric's mean `width` and mean `spread` over the cells, and their `ratio`.

    Cells in which either is infinite or unknown are left out.
    """
    return (
        cells.filter(pl.col("width").is_finite(), pl.col("spread").is_finite())
        .group_by("metric", "method")
        .agg(pl.mean("width"), pl.mean("spread"))
        .filter(pl.col("spread") > 0)
        .with_columns(ratio=pl.col("width") / pl.col("spread"))
    )


def of_tests(
    draws: pl.DataFrame,
    seen: pp.Rates,
    true: pp.Rates,
    requests: Iterable[str],
    method: Method | None = None,
) -> pl.DataFrame:
    """Judge each metric's interval for the test that was seen, against the true test."""
    parts = []
    for request in requests:
        entry, parameters = parse_metric(request).resolve()
        truth = getattr(true, entry.name)(**parameters)
        name = method or methods_for(entry, seen._state)[0]
        parts.append(held(draws, seen.interval(request, method=method), truth, request, name))
    return pl.concat(parts)


def studies(
    random: Any, a: float, b: float, sizes: tuple[int, int], replicates: int, suffix: str = ""
) -> dict[str, Any]:
    """The columns of simulated studies, with the true rates."""
    tp = random.binomial(sizes[0], a, replicates)
    tn = random.binomial(sizes[1], b, replicates)
    columns = {"tp": tp, "fn": sizes[0] - tp, "tn": tn, "fp": sizes[1] - tn, "a": a, "b": b}
    return {name + suffix: values for name, values in columns.items()}
