"""One table of counts, at each kind of prevalence; and two tables combined."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import binom

import polars_prevalence as pp
from benchmarks.coverage.counting import DRAWS, GRID, PREVALENCE, held, label, of_tests, studies
from polars_prevalence._metrics.parsing import parse_metric
from polars_prevalence._metrics.registry import METRICS, Metric

_PARAMETERS = {"beta": 2, "target": 0.9, "threshold": 0.1, "apparent": 0.3, "fp": 5, "fn": 100}


def _request(entry: Metric) -> str:
    """The metric as `interval` takes it, such as ``fbeta(2)``."""
    if not entry.required:
        return entry.name
    return f"{entry.name}({', '.join(str(_PARAMETERS[name]) for name in entry.required)})"


REQUESTS = [_request(entry) for entry in METRICS.values() if entry.range]

_MAIN = ["ppv", "npv", "f1", "mcc", "expected_fp", "expected_fn"]
_TRUE = pp.rates("a", "b")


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
    return of_tests(_every_table(), pp.counts().at(PREVALENCE), _TRUE.at(PREVALENCE), requests)


def exact() -> pl.DataFrame:
    """The `exact` intervals of the metrics that regulators ask for, by enumeration."""
    rates = ["sensitivity", "specificity", "lr_positive", "lr_negative", "dor", "phi_e", "phi_n"]
    seen = pp.counts().at(PREVALENCE)
    return of_tests(_every_table(), seen, _TRUE.at(PREVALENCE), [*rates, "ppv", "npv"], "exact")


def sampled(replicates: int = DRAWS) -> pl.DataFrame:
    """Cross-sectional studies, in which the number of cases is random too."""
    random, parts, cells = np.random.default_rng(0), [], ["tp", "fp", "fn", "tn"]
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


def _at_prevalences(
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
    draws = _at_prevalences(
        3, lambda random, _a, _b, p: {"found": random.binomial(500, p, replicates)}, replicates
    )
    sample = pp.counts(tp="found", fn=500 - pl.col("found")).interval("sensitivity")
    draws = draws.with_columns(sample.struct.unnest())
    return of_tests(
        draws, pp.counts().at("estimate", limits=("lower", "upper")), _TRUE.at("p"), _MAIN
    )


def surveyed(replicates: int = DRAWS) -> pl.DataFrame:
    """The test itself is used on 1,000 people."""
    return _surveys(1000, (0.02, 0.1, 0.3), replicates)


def surveyed_rare(replicates: int = DRAWS) -> pl.DataFrame:
    """The test itself is used on 3,000 people, of whom few have the condition."""
    return _surveys(3000, (0.002, 0.005, 0.01), replicates)


def _surveys(tested: int, prevalences: Sequence[float], replicates: int) -> pl.DataFrame:
    def observe(random: Any, a: float, b: float, p: float) -> dict[str, Any]:
        return {"found": random.binomial(tested, a * p + (1 - b) * (1 - p), replicates)}

    draws = _at_prevalences(1, observe, replicates, prevalences)
    seen = pp.counts().at_survey(positives="found", tested=tested)
    # Where the prevalence is estimated as 0, the MCC is undefined.
    metrics = ["prevalence", *(name for name in _MAIN if name != "mcc")]
    interval = pp.counts().true_prevalence_interval(positives="found", tested=tested)
    return pl.concat(
        [
            of_tests(draws, seen, _TRUE.at("p"), metrics),
            held(draws, interval, pl.col("p"), "true_prevalence_interval", "Lang-Reiczigel"),
        ]
    )


def standardised(replicates: int = DRAWS) -> pl.DataFrame:
    """1,200 people in equal samples from strata whose sizes differ tenfold, and risks fivefold."""
    random = np.random.default_rng(13)
    tests = ((0.8, 0.95), (0.9, 0.99), (0.95, 0.998))
    parts = []
    for (a, b), strata, p, riskiest in itertools.product(
        tests, (3, 20), (0.01, 0.1), ("largest", "smallest")
    ):
        population = np.geomspace(1, 10, strata)
        risk = np.geomspace(1, 5, strata) if riskiest == "largest" else np.geomspace(5, 1, strata)
        prevalences = p * risk / np.average(risk, weights=population)
        tested = 1200 // strata
        apparent = a * prevalences + (1 - b) * (1 - prevalences)
        survey = {
            "found": random.binomial(tested, apparent, (replicates, strata)),
            "population": np.tile(population, (replicates, 1)),
            "tested": tested,
            "p": p,
            "cell": f"{a}, {b}, at {p:.0%}; {strata} strata, the {riskiest} at most risk",
        }
        draws = pl.DataFrame(studies(random, a, b, (200, 800), replicates) | survey)
        parts.append(draws.with_row_index("draw").explode("found", "population"))
    test = pp.counts(tp=pl.first("tp"), fp=pl.first("fp"), fn=pl.first("fn"), tn=pl.first("tn"))
    seen = test.at_survey(positives="found", tested="tested", population="population")
    draws = pl.concat(parts).group_by("cell", "draw", "p").agg(found=seen.interval("prevalence"))
    return held(draws, pl.col("found"), pl.col("p"), "prevalence", "mover")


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
    second, parts = pp.counts(tp="tp2", fp="fp2", fn="fn2", tn="tn2"), []
    metrics = ["sensitivity", "specificity", "lr_positive", "lr_negative", "ppv", "npv", "f1"]
    for join, dependence in itertools.product((pp.serial, pp.parallel), (0, 0.3, 0.9)):
        seen, true = (
            join(*pair, dependence=dependence).at(PREVALENCE)
            for pair in ((pp.counts(), second), (_TRUE, _TRUE))
        )
        how = f"{join.__name__}, dependence {dependence}: "
        parts.append(of_tests(draws, seen, true, metrics).with_columns(cell=how + pl.col("cell")))
    return pl.concat(parts)
