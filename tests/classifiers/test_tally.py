"""`tally`: counts on a fixed grid, which add up and stand for their rows."""

import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster
from polars.testing import assert_frame_equal
from sklearn import metrics

import polars_prevalence as pp
from tests.classifiers.binormal import scored
from tests.files.storage.servers import DASK_ON_LOOPBACK

ROWS = scored(50_000, 0.2, 1).with_columns(saturated=pl.col("p") ** 1e-6)
AS_TALLY = {"weight": "rows", "frequency": True}


@pytest.mark.parametrize("score", ["x", "p", "saturated"])
def test_the_auc_hardly_moves(score):
    counts = pp.tally(ROWS.lazy(), "y", score)
    assert counts.columns == ["y", score, "rows"]
    assert counts.height < 12_000
    found = counts.select(pp.ranking("y", score, **AS_TALLY).metrics(confidence=0.95)).item()
    assert found["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(ROWS["y"], ROWS[score]), abs=1e-5
    )
    exact = ROWS.select(pp.ranking("y", score).metrics(confidence=0.95)).item()
    assert found == pytest.approx(exact, abs=1e-3)


def test_tallies_add_up():
    days = [pp.tally(day, "y", "p", by="g") for day in ROWS.partition_by("w")]
    week = pl.concat(days).group_by("g", "y", "p").sum().sort("g", "y", "p")
    assert_frame_equal(week, pp.tally(ROWS, "y", "p", by="g"))


@pytest.mark.parametrize("lower_is_positive", [False, True])
@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_counts_are_exact_on_the_grid(dtype, lower_is_positive):
    rows = ROWS.select("y", p=pl.when(pl.col("g") == 0).then(pl.col("p").round(2)).otherwise("p"))
    rows = rows.cast({"p": dtype})
    options = {"lower_is_positive": lower_is_positive}
    counts = pp.tally(rows, "y", "p", **options)
    own = counts["p"].unique().sort().gather_every(101)
    cuts = {"thresholds": [0.005, 0.29, 0.5, 0.57, 0.9, *own], **options}
    assert_frame_equal(
        pp.sweep(counts, "y", "p", **AS_TALLY, **cuts),
        pp.sweep(rows, "y", "p", **cuts),
        check_dtypes=False,
    )


def test_odd_scores_keep_their_order():
    scores = [
        -np.inf,
        -1e300,
        -1.001,
        -1e-300,
        -0.0,
        1e-300,
        0.5,
        0.75,
        1 - 1e-15,
        1.0,
        701.0,
        np.inf,
    ]
    counts = pp.tally(pl.DataFrame({"y": True, "s": [*scores, np.nan, None]}), "y", "s")
    assert counts["rows"].to_list() == [1] * len(scores) + [2]
    assert (counts["s"].head(-1) <= pl.Series(scores)).all()
    whole = pl.DataFrame({"y": [0, 1], "s": [700, 701]})
    assert pp.tally(whole, "y", "s")["s"].to_list() == [700, 701]


@pytest.mark.parametrize("crowded", [1e6 + pl.col("x") / 4, 0.5 + pl.col("x") / 4000])
def test_a_grid_that_is_too_coarse_is_refused(crowded):
    rows = ROWS.with_columns(s=crowded)
    with pytest.raises(pp.PrevalenceError, match="more than 8 `bits=`"):
        pp.tally(rows, "y", "s")
    one_group = pl.concat([ROWS.with_columns(s="x", by=0), rows.head(500).with_columns(by=1)])
    with pytest.raises(pp.PrevalenceError, match="`bits=`"):
        pp.tally(one_group, "y", "s", by="by")
    auc = pp.tally(rows, "y", "s", bits=32).select(pp.ranking("y", "s", **AS_TALLY).roc_auc())
    assert auc.item() == pytest.approx(metrics.roc_auc_score(rows["y"], rows["s"]), abs=1e-5)


def test_many_small_groups_are_not_refused():
    assert (
        pp.tally(ROWS, "y", "p", by=(pl.int_range(pl.len()) // 20).alias("part"))["rows"].sum()
        == 50_000
    )


def test_missing_truths_are_kept_for_their_check():
    is_checked = (pl.col("p") > 0.5) | (pl.col("w") == 1)
    counts = pp.tally(ROWS.with_columns(pl.when(is_checked).then("y")), "y", "p")
    with pytest.raises(pp.PrevalenceError, match="missing by result"):
        pp.evaluate(counts, "y", score="p", threshold=0.5, **AS_TALLY)


def test_the_command_on_a_cluster(command):
    rows = ROWS.head(3000).with_columns(
        y=pl.when("y").then(pl.lit("fraud")).otherwise(pl.lit("ok"))
    )
    rows.head(2000).write_csv("a.csv")
    rows.tail(1000).write_parquet("b.parquet")
    line = ["tally", "a.csv", "b.parquet", "--truth", "y", "--positive", "fraud", "--score", "p"]
    with LocalCluster(n_workers=1, threads_per_worker=1, **DASK_ON_LOOPBACK) as cluster:
        command(*line, "-o", "t.parquet", "--scheduler", cluster.scheduler_address)
    assert_frame_equal(pl.read_parquet("t.parquet"), pp.tally(rows, "y", "p", positive="fraud"))
    line = ["--truth", "y", "--score", "p", "--weight", "rows", "--frequency", "--threshold", 0.9]
    found = command("evaluate", "t.parquet", *line).frame
    assert found["tp"].item() == rows.filter(pl.col("p") >= 0.9, y="fraud").height


@pytest.mark.parametrize("lower_is_positive", [False, True])
@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_thresholds_that_people_type_are_on_the_grid(dtype, lower_is_positive):
    typed = [
        *(np.arange(-9999, 10_000, 7) / 100),
        *np.arange(100.0, 10_001, 33),
        *(np.r_[1:100, 99_900:100_000] / 100_000),
    ]
    between = np.random.default_rng(0).choice(typed, 5000) * 1.0001
    rows = pl.DataFrame({"s": [*typed, *between]}).cast(dtype).with_columns(y=True)
    options = {"lower_is_positive": lower_is_positive}
    cuts = {"thresholds": sorted(set(typed)), **options}
    counts = pp.tally(rows, "y", "s", **options)
    found = pp.sweep(counts, "y", "s", **AS_TALLY, **cuts)["tp"]
    assert found.to_list() == pp.sweep(rows, "y", "s", **cuts)["tp"].to_list()


def test_a_tally_is_not_taken_for_its_rows(command):
    counts = pp.tally(ROWS.head(500), "y", "p", by="g")
    for call in (
        lambda: pp.evaluate(counts, "y", score="p", threshold=0.5),
        lambda: pp.sweep(counts, "y", "p"),
        lambda: pp.calibration(counts, "y", "p"),
        lambda: pp.tally(counts, "y", "p"),
        lambda: pp.estimate_prevalence(counts, ROWS, truth="y", score="p"),
    ):
        with pytest.raises(pp.PrevalenceError, match="looks like a tally"):
            call()
    counts.write_csv("t.csv")
    line = ["evaluate", "t.csv", "--truth", "y", "--score", "p"]
    assert "--weight" in command(*line, status=1).stderr


def test_the_note_counts_the_rows_behind_a_tally(caplog):
    rows = pl.DataFrame({"y": [1, 1, 0, 0] * 50, "s": [0.9, None, 0.2, None] * 50})
    pp.evaluate(pp.tally(rows, "y", "s"), "y", score="s", threshold=0.5, **AS_TALLY)
    assert "left out 100 rows with a missing score" in caplog.text
