"""Synthetic rows in clusters, and the ratios and differences of two models on the same rows."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, ndtr

import polars_prevalence as pp
from benchmarks.coverage.counting import held, of_tests
from polars_prevalence._rows.cluster_evidence import stratum_sizes
from polars_prevalence._rows.label_rule import Labels
from polars_prevalence._rows.rows import Rows
from polars_prevalence._rows.sampling import STRATUM_SIZE, CheckedSampling

_SAMPLES = 200
_MEAN_CLUSTER_SIZE = 12
_POPULATION_ROWS = 100_000


class _Cell(NamedTuple):
    """How the rows of one cell of the design are drawn."""

    clusters: int
    correlation: float  # of the scores of two rows of one cluster and class
    unequal: bool = False  # sizes are then log-normal: the largest tenth hold 40% of the rows
    weighted: bool = False  # half of the clusters are then easier, and weigh three times as much
    stratified: bool = False  # those halves are then strata, of a fixed number of clusters

    def __str__(self) -> str:
        words = [f"{self.clusters} {'unequal' if self.unequal else 'equal'} clusters"]
        words.append(f"correlation {self.correlation}")
        if self.weighted:
            words.append("strata and weights" if self.stratified else "weights")
        return ", ".join(words)


def _draw(random: Any, cell: _Cell, samples: int, mean_size: int) -> pl.DataFrame:
    """Return the rows of many samples, with two models' probabilities `p` and `q`."""
    count = samples * cell.clusters
    sizes = np.full(count, mean_size)
    if cell.unequal:
        sizes = np.ceil(mean_size * random.lognormal(-0.5, 1, count)).astype(int)
    is_easy = np.arange(count) % 2 if cell.stratified else random.integers(0, 2, count)
    cluster = np.repeat(np.arange(count), sizes)
    is_easy = is_easy[cluster] * int(cell.weighted)

    def noise() -> Any:
        shared = random.normal(size=count)[cluster]
        own = random.normal(size=len(cluster))
        return cell.correlation**0.5 * shared + (1 - cell.correlation) ** 0.5 * own

    y = ndtr(noise()) < 0.3
    first = (2 + 0.5 * is_easy) * (y - 0.5) + noise()
    second = 0.8 * first + 0.6 * noise()
    return pl.DataFrame(
        {
            "sample": cluster // cell.clusters,
            "id": cluster,
            "stratum": 2 * (cluster // cell.clusters) + is_easy * int(cell.stratified),
            "w": 1.0 + 2 * is_easy,
            "y": y,
            "p": expit(2 * first - 0.8),
            "q": expit(2 * second - 0.8),
        }
    )


def _population(random: Any, *, weighted: bool) -> pl.DataFrame:
    """Return so many independent rows that their estimates can stand for the true values."""
    return _draw(random, _Cell(_POPULATION_ROWS, 0, weighted=weighted), 1, 1)


_DESIGN = CheckedSampling(
    weight=pl.col("w"),
    squared_weight=pl.col("w") ** 2,
    cluster=pl.col("id"),
    stratum=pl.col("stratum"),
    stratum_size=pl.col(STRATUM_SIZE),
)


def _with_sizes(rows: pl.DataFrame) -> pl.DataFrame:
    sizes = stratum_sizes(rows.lazy(), replace(_DESIGN, stratum_size=None))
    return rows.join(sizes.collect(), on="stratum", maintain_order="left")


Intervals = Callable[[pp.Ranking, pp.Ranking], Mapping[tuple[str, str], pl.Expr]]
"""From two models' rankings to some intervals, by their metric and method."""


def _coverage(
    cells: Sequence[_Cell], intervals: Intervals, replicates: int, *, clustered: bool = True
) -> pl.DataFrame:
    """Return the coverage of each interval in each cell, beside the cell's number of `clusters`."""
    random = np.random.default_rng(20)
    # `pp.ranking` takes no strata, and `pp.evaluate` gives no ratios. So this joins their parts.
    truth = Labels(pl.col("y"), pl.col("y"))
    sampled = Rows(truth, _DESIGN if clustered else CheckedSampling(), strict=True)
    seen = intervals(*[pp.Ranking(sampled, score) for score in "pq"])
    known = intervals(*[pp.ranking("y", score, weight="w") for score in "pq"])
    names = {key: " ".join(key) for key in seen}
    mean_size = _MEAN_CLUSTER_SIZE if clustered else 1

    estimates = {f"true {names[key]}": expr.struct.field("estimate") for key, expr in known.items()}
    truths = {}
    for weighted in sorted({cell.weighted for cell in cells}):
        truths[weighted] = _population(random, weighted=weighted).select(**estimates)
    of_cells = pl.concat(
        truths[cell.weighted].with_columns(
            number=number, cell=pl.lit(str(cell)), clusters=cell.clusters
        )
        for number, cell in enumerate(cells)
    )
    rows = pl.concat(
        _with_sizes(_draw(random, cell, replicates, mean_size)).with_columns(number=number)
        for number, cell in enumerate(cells)
    )
    draws = rows.group_by("number", "sample").agg(**{names[key]: seen[key] for key in seen})
    draws = draws.join(of_cells, on="number")
    parts = [held(draws, pl.col(name), pl.col(f"true {name}"), *key) for key, name in names.items()]
    return pl.concat(parts).join(of_cells.select("cell", "clusters"), on="cell")


_CLUSTERS = (8, 20, 60, 200)

# Rankings are slow to simulate. So each number of clusters has only two of the twelve kinds of cell
# that counts have: the hardest kind, and one other.
_RANKING_SAMPLES = 160
_RANKING_CELLS = [
    _Cell(8, 0.1, weighted=True),
    _Cell(20, 0.5),
    _Cell(60, 0.1, unequal=True),
    _Cell(200, 0.5),
    *[_Cell(clusters, 0.5, unequal=True, weighted=True, stratified=True) for clusters in _CLUSTERS],
]


def counts(replicates: int = 2 * _SAMPLES) -> pl.DataFrame:
    """Metrics of one test, on clustered rows."""
    random = np.random.default_rng(19)
    true_cells = {}
    for weighted in (False, True):
        test = pp.labels("y", pl.col("p") >= 0.5, weight="w")
        true_cells[weighted] = _population(random, weighted=weighted).select(test.cells())

    weightings = [(False, False), (True, False), (True, True)]
    grid = itertools.product(_CLUSTERS, (0.1, 0.5), (False, True), weightings)
    parts = []
    for clusters, correlation, unequal, weighting in grid:
        cell = _Cell(clusters, correlation, unequal, *weighting)
        rows = _draw(random, cell, replicates, _MEAN_CLUSTER_SIZE)
        tables = pp.sweep(
            rows,
            "y",
            "p",
            thresholds=[0.5],
            by="sample",
            weight="w",
            cluster="id",
            strata="stratum",
        )
        tables = tables.join(true_cells[cell.weighted], how="cross", suffix="_true")
        parts.append(tables.with_columns(cell=pl.lit(str(cell)), clusters=clusters))
    draws = pl.concat(parts)

    seen = pp.counts(weighted=True)
    true = pp.counts(tp="tp_true", fp="fp_true", fn="fn_true", tn="tn_true")
    metrics = ["sensitivity", "specificity", "ppv", "lr_positive", "lr_negative", "mcc"]
    cells = of_tests(draws, seen, true, metrics)
    return cells.join(draws.select("cell", "clusters").unique(), on="cell")


def rankings(replicates: int = _RANKING_SAMPLES) -> pl.DataFrame:
    """Metrics of one ranking, on clustered rows."""

    def intervals(first: pp.Ranking, _second: pp.Ranking) -> dict[tuple[str, str], pl.Expr]:
        return {
            ("roc_auc", "Obuchowski"): first.interval("roc_auc"),
            ("average_precision", "mover"): first.interval("average_precision"),
            ("brier", "gamma"): first.interval("brier"),
        }

    return _coverage(_RANKING_CELLS, intervals, replicates)


def comparisons(replicates: int = _RANKING_SAMPLES) -> pl.DataFrame:
    """Two models on the same clustered rows."""

    def intervals(first: pp.Ranking, second: pp.Ranking) -> dict[tuple[str, str], pl.Expr]:
        tests = pp.compare(first.cut(0.5), second.cut(0.5))
        ranked = pp.compare(first, second)
        return {
            ("sensitivity", "paired difference"): tests.difference("sensitivity"),
            ("roc_auc", "paired difference"): ranked.difference("roc_auc"),
            ("brier", "paired difference"): ranked.difference("brier"),
            ("lr_positive", "paired ratio"): tests.ratio("lr_positive"),
        }

    return _coverage(_RANKING_CELLS, intervals, replicates)


def ratios_and_losses(replicates: int = 10 * _SAMPLES) -> pl.DataFrame:
    """Ratios of proportions and differences of losses, on 60 to 1,000 independent rows."""

    def intervals(first: pp.Ranking, second: pp.Ranking) -> dict[tuple[str, str], pl.Expr]:
        tests = pp.compare(first.cut(0.5), second.cut(0.5))
        in_odd_rows = pl.when(pl.col("id") % 2 == 1).then("y")
        in_even_rows = pl.when(pl.col("id") % 2 == 0).then("y")
        halves = pp.compare(
            pp.ranking(in_odd_rows, "p").cut(0.5), pp.ranking(in_even_rows, "q").cut(0.5)
        )
        found = {}
        for metric in ("sensitivity", "apparent_prevalence", "ppv"):
            found[metric, "paired ratio"] = tests.ratio(metric)
            found[metric, "separate ratio"] = halves.ratio(metric)
        for metric in ("brier", "log_loss"):
            ranked = pp.compare(first, second)
            found[metric, "paired difference"] = ranked.difference(metric)
            found[f"{metric} at 5%", "paired difference"] = ranked.at(0.05).difference(metric)
        return found

    cells = _coverage(
        [_Cell(rows, 0) for rows in (60, 200, 1000)], intervals, replicates, clustered=False
    )
    return cells.with_columns(cell=pl.format("{} rows", "clusters")).drop("clusters")
