"""Scores of which the lower are positive give the mirror image of their negatives."""

import math

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.classifiers.binormal import VALIDATION, scored
from tests.synthetic import ROWS

CT = ROWS.with_columns(ct=-pl.col("s"))
LOWER = {"lower_is_positive": True}


def mirrored(table):
    return table.with_columns(-pl.col("threshold"))


def test_a_threshold_is_a_ceiling_on_the_scores_own_scale():
    rows = pl.DataFrame(
        {"y": [1, 1, 0, 0], "ct": pl.Series([20, 35.1, 35.1, 40], dtype=pl.Float32)}
    )
    cuts = pp.sweep(rows, "y", "ct", thresholds=[35.1, 19, 40], **LOWER)
    assert cuts.rows() == [(19, 0, 0, 2, 2, True), (35.1, 2, 1, 0, 1, True), (40, 2, 2, 0, 0, True)]
    found = pp.evaluate(rows, "y", score="ct", threshold=35.1, **LOWER)
    assert found["roc_auc", "threshold", "tp", "fp"].row(0) == (0.875, 35.1, 2, 1)


@pytest.mark.parametrize("options", [{}, {"by": "g", "weight": "w"}, {"cluster": "g"}])
def test_a_sweep_and_evaluate(options):
    curve = pp.sweep(CT, "y", "ct", **LOWER, **options).drop("lower_is_positive")
    assert_frame_equal(curve, mirrored(pp.sweep(CT, "y", "s", **options)))
    found = pp.evaluate(CT, "y", score="ct", **LOWER, **options)
    assert_frame_equal(found, mirrored(pp.evaluate(CT, "y", score="s", **options)))


def test_ties_go_to_the_threshold_that_calls_fewest():
    rows = pl.DataFrame({"y": [1, 1, 0, 0], "ct": [20, 25, 30, 40]})
    curve = pp.sweep(rows, "y", "ct", **LOWER)
    assert pp.best_threshold(curve, "recall")["threshold"].item() == 25


def test_calling_nothing_positive_is_minus_infinity():
    rows = pl.DataFrame({"y": [0, 1, 0, 0], "ct": [20, 25, 30, 40]})
    best = pp.best_threshold(pp.sweep(rows, "y", "ct", **LOWER), minimize="expected_cost(100, 1)")
    assert best["threshold", "tp", "fp", "fn", "tn"].row(0) == (-math.inf, 0, 0, 1, 3)


def test_the_live_prevalence(caplog):
    live = scored(5000, 0.1, 5)
    expected = pp.estimate_prevalence(VALIDATION, live, truth="y", score="x", threshold=2)
    options = {"truth": "y", "score": -pl.col("x"), "threshold": -2}
    assert_frame_equal(pp.estimate_prevalence(VALIDATION, live, **options, **LOWER), expected)
    assert "lower_is_positive" not in caplog.text
    pp.estimate_prevalence(VALIDATION, live, **options)
    assert "give `lower_is_positive=True`" in caplog.text


def test_scores_that_run_the_other_way_get_a_note(caplog):
    pp.evaluate(CT, "y", score="ct", **LOWER)
    assert "below 0.5" not in caplog.text
    pp.evaluate(CT, "y", score="ct")
    assert "give `lower_is_positive=True`" in caplog.text
    pp.evaluate(CT, "y", score="s", **LOWER)
    assert "leave out `lower_is_positive=True`" in caplog.text
    with pytest.raises(pp.OptionError, match="needs `score=`"):
        pp.evaluate(CT, "y", predicted="guess", **LOWER)


def test_an_outlier_detector_scores_outliers_lower():
    from sklearn.covariance import EllipticEnvelope
    from sklearn.dummy import DummyClassifier

    features = [[0.1], [-0.2], [0.3], [0.0], [-0.1], [9.0]]
    is_outlier = [0, 0, 0, 0, 0, 1]
    detector = EllipticEnvelope(random_state=0).fit(features)
    assert pp.scorer("roc_auc", **LOWER)(detector, features, is_outlier) == 1
    with pytest.raises(pp.OptionError, match="has classes"):
        pp.scorer("roc_auc", **LOWER)(
            DummyClassifier().fit(features, is_outlier), features, is_outlier
        )
    with pytest.raises(pp.OptionError, match="only for roc_auc"):
        pp.scorer("ppv", **LOWER)
