"""Samples from a large population, with sampling weights."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import norm

import polars_prevalence as pp
from benchmarks.coverage.counting import held, of_tests

_SEPARATION = 2.5
_SAMPLES = 400
_METRICS = ["sensitivity", "specificity", "lr_positive", "ppv", "npv", "f1", "mcc"]


def _coverage(keep: Callable[[Any, Any], Any], seed: int, replicates: int) -> pl.DataFrame:
    """Normal scores. `keep` gives each row's chance of being kept, from its label and score."""
    random = np.random.default_rng(seed)
    parts = []
    for size, p in itertools.product((5_000, 20_000), (0.01, 0.05)):
        samples = []
        for sample in range(replicates):
            y = random.random(size) < p
            score = random.normal(_SEPARATION * y)
            chance = keep(y, score + random.normal(0, 0.5, size))
            kept = random.random(size) < chance
            samples.append(
                pl.DataFrame(
                    {"sample": sample, "y": y[kept], "s": score[kept], "w": 1 / chance[kept]}
                )
            )
        rows = pl.concat(samples)
        ranked = pp.ranking("y", "s", weight="w")
        where = f"{size:,} people at {p:.0%}"
        for cut in (0.5, 1.5, 2.5):
            counts = ranked.cut(cut)
            draws = rows.group_by("sample").agg(
                *counts.cells(), *counts.evidence(), cell=pl.lit(f"{where}, cut at {cut}")
            )
            true = pp.rates(norm.sf(cut - _SEPARATION), norm.cdf(cut)).at(p)
            parts.append(of_tests(draws, pp.counts(weighted=True), true, _METRICS))
        draws = rows.group_by("sample").agg(auc=ranked.roc_auc_interval(), cell=pl.lit(where))
        parts.append(
            held(draws, pl.col("auc"), pl.lit(norm.cdf(_SEPARATION / 2**0.5)), "roc_auc", "logit")
        )
    return pl.concat(parts)


def down_sampled(replicates: int = _SAMPLES) -> pl.DataFrame:
    """Every positive is kept, and one negative in 50."""
    return _coverage(lambda y, _: np.where(y, 1, 1 / 50), 5, replicates)


def by_risk_band(replicates: int = _SAMPLES) -> pl.DataFrame:
    """A rough risk score decides: all of the top band, 1 in 5 of the next, 1 in 25 of the rest."""
    return _coverage(
        lambda _, risk: np.select([risk > 2, risk > 1], [1, 1 / 5], 1 / 25), 6, replicates
    )
