"""One table of counts, at each kind of prevalence; and two tables combined."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import binom

import polars_prevalence as pp
from benchmarks.coverage.counting import DRAWS, GRID, PREVALENCE, label, of_tests, studies
from polars_prevalence._metrics.declaration import Metric
from polars_prevalence._metrics.parsing import parse_metric
from polars_prevalence._metrics.registry import METRICS

_PARAMETERS = {"beta": 2, "target": 0.9, "threshold": 0.1, "apparent": 0.3, "fp": 5, "fn": 100}


def _request(entry: Metric) -> str:
    """The metric as `interval` takes it, such as ``fbeta(2)``."""
    if not entry.required:
        return entry.name
    return f"{entry.name}({', '.join(str(_PARAMETERS[name]) for name in entry.required)})"


REQUESTS = [_request(entry) for entry in METRICS.values() if entry.range]

MAIN_METRICS = ["ppv", "npv", "f1", "mcc", "expected_fp", "expected_fn"]
TRUE_TEST = pp.rates("a", "b")


def _every_table() -> pl.DataFrame:
    """Every table that each design can give (down to a chance of 1e-9), with its chance."""
    parts = []
    for a, b, (cases, controls) in GRID:
        tp, tn = (axis.ravel() for axis in np.mgrid[: cases + 1, : controls + 1])
        chance = binom.pmf(tp, cases, a) * binom.pmf(tn, controls, b)
        tables = {"tp": tp, "fp": controls - tn, "fn": cases - tp, "tn": tn, "chance": chance}
        design = {"cell": label(a, b, (cases, controls)), "a": a, "b": b}
        parts.append(pl.DataFrame(tables | design).filter(pl.col("chance") > 1e-9))
    return pl.concat(parts)


def given() -> pl.DataFrame:
    """Every metric's default interval at a given prevalence, by enumeration."""
    requests = (r for r in REQUESTS if r not in ("chi_square", "prevalence"))
    return of_tests(_every_table(), pp.counts().at(PREVALENCE), TRUE_TEST.at(PREVALENCE), requests)


def exact() -> pl.DataFrame:
    """The `exact` intervals of the metrics that regulators ask for, by enumeration."""
    rates = ["sensitivity", "specificity", "lr_positive", "lr_negative", "dor", "phi_e", "phi_n"]
    seen = pp.counts().at(PREVALENCE)
    return of_tests(_every_table(), seen, TRUE_TEST.at(PREVALENCE), [*rates, "ppv", "npv"], "exact")


def sampled(replicates: int = DRAWS) -> pl.DataFrame:
    """Cross-sectional studies, in which the number of cases is random too."""
    random = np.random.default_rng(0)
    cells = ["tp", "fp", "fn", "tn"]
    parts = []
    for a, b, (cases, controls) in GRID:
        expected = np.array([a * cases, (1 - b) * controls, (1 - a) * cases, b * controls])
        tables = random.multinomial(cases + controls, expected / expected.sum(), replicates)
        parts.append(
            pl.DataFrame(tables, schema=cells)
            .group_by(cells)
            .len("chance")
            .with_columns(
                *(pl.lit(n).alias(f"true_{c}") for c, n in zip(cells, expected, strict=True)),
                cell=pl.lit(label(a, b, (cases, controls))),
            )
        )
    requests = (r for r in REQUESTS if not hasattr(pp.Rates, parse_metric(r).name))
    true = pp.counts(tp="true_tp", fp="true_fp", fn="true_fn", tn="true_tn")
    return of_tests(pl.concat(parts), pp.counts(), true, requests)


def at_prevalences(
    seed: int,
    observe: Callable[[Any, float, float, float], dict[str, Any]],
    replicates: int,
    prevalences: Sequence[float] = (0.02, 0.1, 0.3),
) -> pl.DataFrame:
    """Simulate the grid's studies, and what `observe` finds at each prevalence."""
    random = np.random.default_rng(seed)
    return pl.concat(
        pl.DataFrame(
            {
                "cell": f"{label(a, b, n)}, at {100 * p:g}%",
                "p": p,
                **studies(random, a, b, n, replicates),
                **observe(random, a, b, p),
            }
        )
        for (a, b, n), p in itertools.product(GRID, prevalences)
    )


def uncertain(replicates: int = DRAWS) -> pl.DataFrame:
    """The prevalence comes with the Wilson limits of a separate sample of 500."""
    draws = at_prevalences(
        3, lambda random, _a, _b, p: {"found": random.binomial(500, p, replicates)}, replicates
    )
    sample = pp.counts(tp="found", fn=500 - pl.col("found")).interval("sensitivity")
    draws = draws.with_columns(sample.struct.unnest())
    return of_tests(
        draws,
        pp.counts().at("estimate", limits=("lower", "upper")),
        TRUE_TEST.at("p"),
        MAIN_METRICS,
    )


def combined(replicates: int = DRAWS) -> pl.DataFrame:
    """Two tests with the same rates, from separate studies, in series and in parallel."""
    random = np.random.default_rng(4)
    draws = pl.concat(
        pl.DataFrame(
            {
                "cell": label(*design),
                **studies(random, *design, replicates),
                **studies(random, *design, replicates, "2"),
            }
        )
        for design in GRID
    )
    second = pp.counts(tp="tp2", fp="fp2", fn="fn2", tn="tn2")
    parts = []
    metrics = ["sensitivity", "specificity", "lr_positive", "lr_negative", "ppv", "npv", "f1"]
    for join, dependence in itertools.product((pp.serial, pp.parallel), (0, 0.3, 0.9)):
        seen, true = (
            join(*pair, dependence=dependence).at(PREVALENCE)
            for pair in ((pp.counts(), second), (TRUE_TEST, TRUE_TEST))
        )
        how = f"{join.__name__}, dependence {dependence}: "
        parts.append(of_tests(draws, seen, true, metrics).with_columns(cell=how + pl.col("cell")))
    return pl.concat(parts)
