"""Subgroups of a synthetic stratified sample, whose strata differ greatly in difficulty.

The design fixes how many clusters each stratum gives, but not how many of those are in a subgroup.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

import polars_prevalence as pp
from benchmarks.coverage.counting import held, interval_in_columns

_ROWS_OF_A_CLUSTER = 10
_POPULATION_ROWS = 600_000
_SHARE_OF_MINORITY = 0.3
_IDS_OF_A_CELL = 10**9


def _draw(random: Any, samples: int, clusters: int, strata: int, size: int) -> pl.DataFrame:
    """Return the rows of many samples, with two models' probabilities `p` and `q`."""
    count = samples * clusters
    cluster = np.repeat(np.arange(count), size)
    is_easy = cluster % 2  # so half of the strata are easy

    def noise() -> Any:
        shared = random.normal(size=count)[cluster]
        return 0.1**0.5 * shared + 0.9**0.5 * random.normal(size=len(cluster))

    y = random.random(len(cluster)) < 0.5
    first = (0.5 + 3.5 * is_easy) * (y - 0.5) + noise()
    second = 2 * (y - 0.5) + noise()
    return pl.DataFrame(
        {
            "sample": cluster // clusters,
            "id": cluster,
            "stratum": cluster // clusters * strata + cluster % strata,
            "is_minority": (random.random(count) < _SHARE_OF_MINORITY)[cluster],
            "y": y,
            "p": expit(2 * first),
            "q": expit(2 * second),
        }
    )


def _coverage(
    methods: Mapping[str, str], options: Mapping[str, Any], replicates: int
) -> pl.DataFrame:
    """Return the coverage of some columns of `evaluate`, in the last model's rows."""
    random = np.random.default_rng(21)
    population = _draw(random, 1, _POPULATION_ROWS, 2, 1)
    truth = pp.evaluate(population, "y", **options).row(-1, named=True)

    parts = []
    for number, (clusters, strata) in enumerate(itertools.product((24, 60, 120), (2, 6))):
        rows = _draw(random, replicates, clusters, strata, _ROWS_OF_A_CLUSTER)
        # All the cells are evaluated in one query, because planning it takes seconds.
        ids = pl.col("id", "stratum") + number * _IDS_OF_A_CELL
        parts.append(rows.with_columns(ids, all_clusters=clusters, strata=strata))
    by = ["all_clusters", "strata", "is_minority", "sample"]
    found = pp.evaluate(
        pl.concat(parts), "y", by=by, cluster="id", strata="stratum", confidence=0.95, **options
    )
    share = pl.when("is_minority").then(_SHARE_OF_MINORITY).otherwise(1 - _SHARE_OF_MINORITY)
    in_subgroup = (share * pl.col("all_clusters")).round().cast(pl.Int64)
    cell = pl.format("about {} of {} clusters, {} strata", in_subgroup, "all_clusters", "strata")
    draws = found.unique(by, keep="last").with_columns(cell=cell, clusters=in_subgroup)

    cells = pl.concat(
        held(draws, interval_in_columns(metric), pl.lit(truth[metric]), metric, method)
        for metric, method in methods.items()
    )
    return cells.join(draws.select("cell", "clusters").unique(), on="cell")


def counts(replicates: int = 1000) -> pl.DataFrame:
    """Metrics of one test."""
    methods = {"sensitivity": "wilson", "ppv": "wilson", "lr_positive": "log", "mcc": "mover"}
    options = {"predicted": pl.col("p") >= 0.5, "metrics": list(methods)}
    return _coverage(methods, options, replicates)


def rankings(replicates: int = 200) -> pl.DataFrame:
    """Metrics of one ranking, and its differences from another."""
    methods = {"roc_auc": "Obuchowski", "average_precision": "mover", "brier": "gamma"}
    for metric in ("sensitivity", "roc_auc", "brier"):
        methods[f"{metric}_difference"] = "paired difference"
    options = {"score": ["q", "p"], "threshold": 0.5, "metrics": ["sensitivity", "brier"]}
    return _coverage(methods, options, replicates)
