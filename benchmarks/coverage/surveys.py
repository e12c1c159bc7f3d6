"""Synthetic surveys that use an imperfect test to estimate a prevalence."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

import polars_prevalence as pp
from benchmarks.coverage.counting import DRAWS, held, of_tests, studies
from benchmarks.coverage.tables import MAIN_METRICS, TRUE_TEST, at_prevalences

_OF_PREVALENCE = "mover, the prevalence"  # it has a line of its own in the table


def common(replicates: int = DRAWS) -> pl.DataFrame:
    """The test itself is used on 1,000 people."""
    return _surveys(1000, (0.02, 0.1, 0.3), replicates)


def rare(replicates: int = DRAWS) -> pl.DataFrame:
    """The test itself is used on 3,000 people, of whom few have the condition."""
    return _surveys(3000, (0.002, 0.005, 0.01), replicates)


def _surveys(tested: int, prevalences: Sequence[float], replicates: int) -> pl.DataFrame:
    def observe(random: Any, a: float, b: float, p: float) -> dict[str, Any]:
        return {"found": random.binomial(tested, a * p + (1 - b) * (1 - p), replicates)}

    draws = at_prevalences(1, observe, replicates, prevalences)
    seen = pp.counts().at_survey(positives="found", tested=tested)
    # Where the prevalence is estimated as 0, the MCC is undefined.
    metrics = [name for name in MAIN_METRICS if name != "mcc"]
    interval = pp.counts().true_prevalence_interval(positives="found", tested=tested)
    return pl.concat(
        [
            of_tests(draws, seen, TRUE_TEST.at("p"), metrics),
            held(draws, seen.interval("prevalence"), pl.col("p"), "prevalence", _OF_PREVALENCE),
            held(draws, interval, pl.col("p"), "prevalence", "Lang-Reiczigel"),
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
    return held(draws, pl.col("found"), pl.col("p"), "prevalence", _OF_PREVALENCE)
