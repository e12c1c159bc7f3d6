"""Rows of labels and scores."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import polars_prevalence as pp
from benchmarks import synthetic
from benchmarks.workloads.contest import (
    CELLS,
    LIMIT,
    Contestants,
    Timed,
    arrays,
    duck,
    given,
    workload,
)


@workload("Four counts from labels", CELLS)
def counts(rows: int, _: Path) -> Contestants:
    frame = synthetic.predictions(rows)

    def rapidstats() -> Timed:
        from rapidstats.metrics import confusion_matrix

        return lambda: [
            [getattr(found, cell)]
            for found in [confusion_matrix(frame["y"], frame["guess"])]
            for cell in CELLS
        ]

    def scikit_learn() -> Timed:
        from sklearn.metrics import confusion_matrix

        y, guess = arrays(frame["y", "guess"])
        return lambda: confusion_matrix(y, guess).T.reshape(4, 1)[::-1]

    return {
        "pp.labels": lambda: lambda: frame.select(pp.labels("y", "guess").cells()),
        "rapidstats": rapidstats,
        "scikit-learn": scikit_learn,
    }


def _cells(y: pl.Expr, guess: pl.Expr) -> list[pl.Expr]:
    cells = (y & guess, ~y & guess, y & ~guess, ~y & ~guess)
    return [cell.sum().alias(name) for name, cell in zip(CELLS, cells, strict=True)]


@workload("Counts in 1,000 groups, from Parquet", CELLS, streams=True)
def grouped_counts(rows: int, folder: Path) -> Contestants:
    path = synthetic.saved(synthetic.predictions, rows, folder, ".parquet")
    query = (
        "SELECT count_if(y AND guess)::BIGINT tp, count_if(NOT y AND guess)::BIGINT fp, "
        "count_if(y AND NOT guess)::BIGINT fn, count_if(NOT y AND NOT guess)::BIGINT tn "
        f"FROM '{path}' GROUP BY \"group\""
    )

    def grouped(exprs: Any) -> Timed:
        return lambda: (
            pl.scan_parquet(path).group_by("group").agg(exprs).collect(engine="streaming")
        )

    return {
        "pp.labels": lambda: grouped(pp.labels("y", "guess").cells()),
        "Polars by hand, lazy": lambda: grouped(_cells(pl.col("y"), pl.col("guess"))),
        "DuckDB": lambda: duck(lambda: query),
    }


@workload("Counts in 1,000 groups of a DataFrame, from 0/1 labels", CELLS)
def eager_grouped_counts(rows: int, _: Path) -> Contestants:
    frame = synthetic.predictions(rows).cast({"y": pl.Int64, "guess": pl.Int64})

    def grouped(exprs: list[pl.Expr]) -> pl.DataFrame:
        return frame.group_by("group").agg(exprs)

    return {
        "pp.labels": given(pp.labels("y", "guess").cells, grouped),
        "pp.evaluate": lambda: lambda: pp.evaluate(frame, "y", predicted="guess", by="group"),
        "Polars by hand": given(lambda: _cells(pl.col("y") == 1, pl.col("guess") == 1), grouped),
    }


def _rolled_up(rows: int, *, is_lazy: bool) -> Contestants:
    random = np.random.default_rng(0)
    table = pl.DataFrame({cell: random.integers(0, 100, rows) for cell in CELLS})
    table = table.with_columns(group=random.integers(0, 1000, rows))
    groups = (table.lazy() if is_lazy else table).group_by
    summed = pp.from_columns(table).sum()
    tp, fp, fn, tn = map(pl.col, CELLS)

    def ours() -> pl.DataFrame:
        return groups("group").agg(summed.ppv(), summed.npv()).lazy().collect()

    def by_hand() -> pl.DataFrame:
        sums = groups("group").agg(pl.col(CELLS).sum())
        return sums.select(ppv=tp / (tp + fp), npv=tn / (tn + fn)).lazy().collect()

    return {"pp.from_columns": lambda: ours, "Polars by hand": lambda: by_hand}


@workload("Stored counts rolled up in 1,000 groups, lazily", ["ppv", "npv"])
def roll_up(rows: int, _: Path) -> Contestants:
    return _rolled_up(rows, is_lazy=True)


@workload("Stored counts rolled up in 1,000 groups, eagerly", ["ppv", "npv"])
def eager_roll_up(rows: int, _: Path) -> Contestants:
    return _rolled_up(rows, is_lazy=False)


def _polars_ds_auc() -> pl.Expr:
    import polars_ds

    expr: pl.Expr = polars_ds.query_roc_auc("y", "score").alias("roc_auc")
    return expr


@workload("AUC", ["roc_auc"])
def auc(rows: int, _: Path) -> Contestants:
    frame = synthetic.predictions(rows)

    def rapidstats() -> Timed:
        from rapidstats.metrics import roc_auc

        return lambda: [[roc_auc(frame["y"], frame["score"])]]

    def scikit_learn() -> Timed:
        from sklearn.metrics import roc_auc_score

        y, score = arrays(frame["y", "score"])
        return lambda: [[roc_auc_score(y, score)]]

    return {
        "pp.ranking": given(pp.ranking("y", "score").roc_auc, frame.select),
        "rapidstats": rapidstats,
        "polars-ds": given(_polars_ds_auc, frame.select),
        "scikit-learn": scikit_learn,
    }


def _auc_of_tally(rows: pl.LazyFrame) -> pl.DataFrame:
    ranking = pp.ranking("y", "score", weight="rows", frequency=True)
    return pp.tally(rows, "y", "score").select(ranking.roc_auc())


@workload("The AUC of a tally, from Parquet", [], streams=True)
def tally(rows: int, folder: Path) -> Contestants:
    path = synthetic.saved(synthetic.predictions, rows, folder, ".parquet")
    exact = pl.scan_parquet(path).select(pp.ranking("y", "score").roc_auc())

    def query(key: str) -> Timed:
        counts = f"SELECT {key} AS k, count_if(y) p, count_if(NOT y) n FROM '{path}' GROUP BY k"
        ranked = f"SELECT p, n, sum(n) OVER (ORDER BY k) AS up_to FROM ({counts})"
        return duck(lambda: f"SELECT sum(p * (up_to - n / 2)) / sum(p) / sum(n) FROM ({ranked})")

    # As a tally keeps eight bits of each score, so this keeps 256 steps of each power of two.
    step = "pow(2, floor(log2(abs(score))) - 8)"
    contestants: Contestants = {
        "pp.tally": lambda: lambda: _auc_of_tally(pl.scan_parquet(path)),
        "DuckDB, eight bits": lambda: query(f"floor(score / {step}) * {step}"),
        f"{LIMIT}DuckDB, even bins that suit these scores": lambda: query("floor(score * 256)"),
    }
    if rows <= 10**7:  # these hold their rows
        contestants["pp.ranking, exact"] = lambda: exact.collect
        contestants["DuckDB, exact"] = lambda: query("score")
    return contestants


@workload("AUC in 1,000 groups", ["roc_auc"])
def grouped_auc(rows: int, _: Path) -> Contestants:
    frame = synthetic.predictions(rows)
    return {
        "pp.ranking": given(
            pp.ranking("y", "score").roc_auc, lambda auc: frame.group_by("group").agg(auc)
        ),
        "polars-ds": given(_polars_ds_auc, lambda auc: frame.group_by("group").agg(auc)),
    }


@workload("A paired difference of two AUCs", [])
def paired_auc(rows: int, _: Path) -> Contestants:
    frame = synthetic.predictions(rows).with_columns(
        other=pl.col("score") + synthetic.predictions(rows, 1)["score"]
    )
    first = pp.ranking("y", "score")
    second = pp.ranking("y", "other")

    def compute(expr: pl.Expr) -> None:
        frame.select(expr)

    return {
        "pp.compare": given(lambda: pp.compare(first, second).difference("roc_auc"), compute),
        f"{LIMIT}one AUC": given(first.roc_auc, compute),
    }


@workload("A reliability table", ["observed", "predicted"])
def reliability(rows: int, _: Path) -> Contestants:
    frame = synthetic.predictions(rows).select("y", p=1 / (1 + (2 - 1.5 * pl.col("score")).exp()))

    def scikit_learn() -> Timed:
        from sklearn.calibration import calibration_curve

        y, p = arrays(frame)
        return lambda: calibration_curve(y, p, n_bins=10)

    return {
        "pp.calibration": lambda: lambda: pp.calibration(frame, "y", "p"),
        "scikit-learn": scikit_learn,
    }


@workload("The live prevalence on 365 days, from Parquet", ["rows"], streams=True)
def live_prevalence(rows: int, folder: Path) -> Contestants:
    live = pl.scan_parquet(synthetic.saved(synthetic.live, rows, folder, ".parquet"))
    counted = live.group_by("day").agg(rows=pl.col("score").count())
    return {
        "pp.estimate_prevalence": given(
            lambda: synthetic.predictions(5000),
            lambda known: pp.estimate_prevalence(known, live, truth="y", score="score", by="day"),
        ),
        f"{LIMIT}a grouped count": lambda: lambda: counted.collect(engine="streaming"),
    }


@workload("A full sweep", ["tn", "fp", "fn", "tp", "threshold"])
def sweep(rows: int, _: Path) -> Contestants:
    frame = synthetic.predictions(rows)

    def scikit_learn() -> Timed:
        from sklearn.metrics import confusion_matrix_at_thresholds

        y, score = arrays(frame["y", "score"])
        return lambda: confusion_matrix_at_thresholds(y, score)

    return {"pp.sweep": lambda: lambda: pp.sweep(frame, "y", "score"), "scikit-learn": scikit_learn}


@workload("A sweep at 100 thresholds, from Parquet", CELLS, streams=True)
def binned_sweep(rows: int, folder: Path) -> Contestants:
    path = synthetic.saved(synthetic.predictions, rows, folder, ".parquet")
    cuts = np.linspace(-3, 4, 100)

    def numpy() -> list[Any]:
        y, score = arrays(pl.read_parquet(path, columns=["y", "score"]))
        below = [np.searchsorted(np.sort(score[member]), [*cuts, np.inf]) for member in (y, ~y)]
        return [*(side[-1] - side[:-1] for side in below), *(side[:-1] for side in below)]

    return {
        "pp.sweep": lambda: (
            lambda: pp.sweep(pl.scan_parquet(path), "y", "score", thresholds=cuts).collect(
                engine="streaming"
            )
        ),
        "NumPy, in memory": lambda: numpy,
    }


@workload("Counts and their covariances, for users of 20 rows", [*CELLS, "tp_tp_covariance"])
def clustered_counts(rows: int, _: Path) -> Contestants:
    users = np.random.default_rng(1).integers(0, max(rows // 20, 2), rows)
    frame = synthetic.predictions(rows).select("y", "guess", user=users)
    y = pl.col("y")
    guess = pl.col("guess")
    cells = dict(zip(CELLS, (y & guess, ~y & guess, y & ~guess, ~y & ~guess), strict=True))
    by_user = frame.lazy().group_by("user").agg(**{name: cells[name].sum() for name in CELLS})
    covariances = {
        f"{first}_{second}_covariance": pl.len() * pl.cov(first, second)
        for first, second in itertools.combinations_with_replacement(CELLS, 2)
    }
    by_hand = by_user.select(pl.sum(*CELLS), **covariances)

    def ours() -> pl.DataFrame:
        return pp.evaluate(frame, "y", predicted="guess", cluster="user", confidence=0.95)

    return {"pp.evaluate": lambda: ours, "Polars by hand, lazy": lambda: by_hand.collect}


@workload("The interval of an audit's sensitivity", [])
def audit(rows: int, _: Path) -> Contestants:
    is_checked = pl.col("guess") | (pl.int_range(pl.len()) % 10 == 0)
    frame = synthetic.predictions(rows).select("guess", y=pl.when(is_checked).then("y"))

    complete = frame.fill_null(False)
    return {
        "pp.audit": given(lambda: pp.audit("y", "guess").interval("sensitivity"), frame.select),
        f"{LIMIT}pp.labels, with every truth": given(
            lambda: pp.labels("y", "guess").interval("sensitivity"), complete.select
        ),
    }
