"""`sweep`, against scikit-learn and against `Ranking.cut`."""

import math

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics

import polars_prevalence as pp
from tests.synthetic import ROWS

CELLS = ["tp", "fp", "fn", "tn"]


@pytest.mark.parametrize("weight", [None, "w"])
def test_sweep_matches_scikit_learn(weight):
    grouped = pp.sweep(ROWS, "y", "s", by="g", weight=weight)
    assert grouped.columns == [
        "g",
        "threshold",
        *CELLS,
        *(f"{c}_variance" for c in CELLS if weight),
    ]
    assert grouped["g"].is_sorted()
    assert_frame_equal(pp.sweep(ROWS.lazy(), "y", "s", by="g", weight=weight).collect(), grouped)
    for (group,), rows in ROWS.group_by("g"):
        w = rows["w"].to_numpy() if weight else None
        y, s = rows["y"].to_numpy(), rows["s"].to_numpy()
        cuts = np.unique(s[w > 0] if weight else s)[::-1]
        tables = [metrics.confusion_matrix(y, s >= cut, sample_weight=w).ravel() for cut in cuts]
        tn, fp, fn, tp = np.transpose(tables)
        alone = pp.sweep(rows.lazy(), "y", "s", weight=weight).collect(engine="streaming")
        for ours in (
            grouped.filter(g=group).drop("g"),
            alone,
            pp.sweep(rows.to_arrow(), "y", "s", weight=weight),
        ):
            assert (
                pytest.approx(np.array([cuts, tp, fp, fn, tn]), abs=1e-9)
                == ours[:, :5].to_numpy().T
            )
            assert ours.row(-1)[3:5] == (0, 0)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.parametrize(
    "cuts",
    [
        [1],
        [math.inf],
        [-math.inf, 0, math.inf],
        [0, 99, -99, 1 / 3, 0],
        list(np.linspace(-2, 2, 8)),
    ],
)
def test_sweep_at_given_thresholds_is_cut(weight, by, cuts):
    rows = ROWS.with_columns(pl.col("g").replace(3, None))
    found = pp.sweep(rows, "y", "s", by=by, weight=weight, thresholds=cuts)
    assert found["threshold"].unique(maintain_order=True).to_list() == sorted(
        set(cuts), reverse=True
    )
    for cut in cuts:
        counts = pp.ranking("y", "s", weight=weight).cut(cut)
        cells = counts.cells() + (counts.evidence() if weight else [])
        expected = (
            rows.group_by(by).agg(cells).sort(by, nulls_last=True) if by else rows.select(cells)
        )
        assert_frame_equal(found.filter(threshold=cut).drop("threshold"), expected)


def test_sweep_leaves_out_missing_rows_and_checks_the_rest():
    rows = pl.DataFrame({"y": [1, 1, None, 0], "s": [math.nan, 0.0, 0.4, -0.0]})
    assert pp.sweep(rows, "y", "s").rows() == [(0, 1, 1, 0, 0)]
    assert pp.sweep(rows.clear(), "y", "s").is_empty()
    for keywords, message in (
        ({"truth": "g"}, "has the label"),
        ({"weight": -pl.col("w")}, "not negative"),
        ({"score": "absent"}, "no column 'absent'"),
        ({"thresholds": []}, "one or more numbers"),
        ({"by": pl.col("g").alias("tp")}, "rename"),
    ):
        with pytest.raises(pp.PrevalenceError, match=message):
            pp.sweep(ROWS, **{"truth": "y", "score": "s"} | keywords)


def test_the_roc_curve_is_monotone_and_chance_is_the_diagonal():
    generator = np.random.default_rng(1)
    noise = pl.DataFrame({"y": generator.random(50_000) < 0.3, "s": generator.random(50_000)})
    curve = pp.score(pp.sweep(noise, "y", "s"), ["fpr", "sensitivity"])
    assert curve["fpr"].is_sorted()
    assert curve["sensitivity"].is_sorted()
    assert (curve["sensitivity"] - curve["fpr"]).abs().max() < 0.02


@pytest.mark.parametrize(
    "options",
    [{}, {"by": "g"}, {"thresholds": [0, 1]}, {"lower_is_positive": True, "cluster": "g"}],
)
def test_several_models_are_each_swept_as_if_alone(options):
    rows = ROWS.with_columns(a=-pl.col("s").cast(pl.Float32))
    by = [options["by"]] if "by" in options else []
    for score in (["s", "a"], cs.by_name("s", "a")):
        found = pp.sweep(rows, "y", score, **options)
        assert found.columns[: len(by) + 2] == [*by, "model", "threshold"]
        runs = found.select(pl.struct(*by, "model").rle().struct.field("value")).to_series()
        assert runs.struct["model"].to_list() == ["s", "a"] * (rows["g"].n_unique() if by else 1)
        for model in ("s", "a"):
            alone = pp.sweep(rows, "y", model, **options)
            assert_frame_equal(found.filter(model=model).drop("model"), alone)


def test_each_model_has_the_best_threshold_that_evaluate_finds():
    rows = ROWS.with_columns(a=pl.col("s") + pl.col("w"))
    best = pp.best_threshold(pp.sweep(rows, "y", ["s", "a"]), "f1", by="model")
    shown = ["model", "threshold", *CELLS]
    assert_frame_equal(best.select(shown), pp.evaluate(rows, "y", score=["s", "a"]).select(shown))
    assert pp.sweep(rows, "y", ["s"]).columns[0] == "model"
    for mistake, message in (
        ({"score": []}, "is empty"),
        ({"score": ["s", "s"]}, "twice"),
        ({"score": ["s"], "by": pl.col("g").alias("model")}, "rename"),
    ):
        with pytest.raises(pp.PrevalenceError, match=message):
            pp.sweep(rows, "y", **mistake)
