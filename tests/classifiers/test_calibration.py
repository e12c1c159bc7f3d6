"""`calibration`, against scikit-learn and statsmodels."""

import math

import numpy as np
import polars as pl
import pytest
import vl_convert
from polars.testing import assert_frame_equal
from sklearn import metrics
from sklearn.calibration import calibration_curve
from statsmodels.stats.proportion import proportion_confint

import polars_prevalence as pp
from tests.classifiers.binormal import VALIDATION, P, W, Y


def equivalent(weights, prevalence):
    if prevalence is None:
        return weights
    return weights * np.where(
        Y, prevalence / weights[Y].sum(), (1 - prevalence) / weights[~Y].sum()
    )


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("prevalence", [None, 0.01])
def test_calibration_is_scikit_learns_with_the_equivalent_weights(weight, prevalence):
    weights, ranked = (
        equivalent(W if weight else np.ones(len(Y)), prevalence),
        pp.ranking("y", "p", weight=weight),
    )
    theirs = [
        loss(Y, P, sample_weight=weights) for loss in (metrics.brier_score_loss, metrics.log_loss)
    ]
    losses = ranked.brier(prevalence), ranked.log_loss(prevalence)
    assert VALIDATION.select(losses).row(0) == pytest.approx(theirs)
    assert VALIDATION.group_by(pl.col("g") * 0).agg(losses).row(0)[1:] == pytest.approx(theirs)
    table, place = (
        pp.calibration(VALIDATION, "y", "p", prevalence=prevalence, weight=weight),
        np.digitize(P, np.linspace(0, 1, 11)[1:-1]),
    )
    for name, values in (("observed", Y), ("predicted", P)):
        assert table[name].to_numpy() == pytest.approx(
            np.bincount(place, weights * values) / np.bincount(place, weights)
        )
    assert table.select(
        pl.col("observed").is_between("observed_lower", "observed_upper", closed="none").all()
    ).item()


def test_the_reliability_table():
    rows = pl.concat([VALIDATION, VALIDATION.with_columns(pl.col("p").round(1))])
    table = pp.calibration(rows.lazy(), "y", "p").collect()
    assert (
        pytest.approx(np.array(calibration_curve(rows["y"], rows["p"], n_bins=10)))
        == table["observed", "predicted"].to_numpy().T
    )
    limits = proportion_confint(table["observed"] * table["rows"], table["rows"], method="wilson")
    assert pytest.approx(np.array(limits)) == table["observed_lower", "observed_upper"].to_numpy().T
    grouped = pp.calibration(rows, "y", "p", by="g", bins=[0.5], prevalence=0.1)
    assert_frame_equal(
        grouped.filter(g=1).drop("g"),
        pp.calibration(rows.filter(g=1), "y", "p", bins=2, prevalence=0.1),
    )
    for chart in (
        pp.plot.calibration(grouped, log=True),
        pp.plot.calibration(rows, "y", "p", bins=5),
    ):
        assert "<svg" in vl_convert.vegalite_to_svg(chart.to_json())


def test_a_score_is_no_probability():
    with pytest.raises(
        pp.InvalidValueError, match=r"probability \(column 'x'\) must be between 0 and 1"
    ):
        pp.calibration(VALIDATION, "y", "x")
    for loss in (pp.ranking("y", "x").brier(), pp.ranking("y", "x").log_loss(0.1)):
        with pytest.raises(pl.exceptions.InvalidOperationError, match="must be between 0 and 1"):
            VALIDATION.select(loss)
    wrong = pl.DataFrame({"y": [1, 0], "p": [0.0, 0.5]})
    assert [wrong.select(pp.ranking("y", "p").log_loss(p)).item() for p in (0.1, 0)] == [
        math.inf,
        math.log(2),
    ]


def test_the_level_of_the_limits():
    table = pp.calibration(VALIDATION, "y", "p", confidence=0.8)
    positives = table["observed"] * table["rows"]
    limits = proportion_confint(positives, table["rows"], alpha=0.2, method="wilson")
    assert pytest.approx(np.array(limits)) == table["observed_lower", "observed_upper"].to_numpy().T


@pytest.mark.parametrize("invalid", [{"y": 2}, {"p": 1.5}, {"w": -1}])
def test_invalid_rows_raise_or_are_left_out(invalid):
    clean = VALIDATION.cast({"y": pl.Int64, "w": pl.Int64})
    rows = pl.concat([clean, clean.head(1).with_columns(**invalid)], how="vertical_relaxed")
    with pytest.raises(pp.InvalidValueError):
        pp.calibration(rows, "y", "p", weight="w")
    assert_frame_equal(
        pp.calibration(rows, "y", "p", weight="w", strict=False),
        pp.calibration(clean, "y", "p", weight="w"),
    )


def test_a_column_of_prevalences_is_used_or_draws_a_warning():
    rows = VALIDATION.with_columns(prevalence=pl.col("g").replace_strict({0: 0.01, 1: 0.2}))
    with pytest.warns(pp.PrevalenceWarning, match="only names the groups"):
        pp.calibration(rows, "y", "p", by="prevalence")
    found = pp.calibration(rows, "y", "p", by="prevalence", prevalence="prevalence")
    assert_frame_equal(
        found.filter(prevalence=0.2).drop("prevalence"),
        pp.calibration(rows.filter(g=1), "y", "p", prevalence=0.2),
    )
    with pytest.raises(pp.PrevalenceError, match="the same in every row of a group"):
        pp.calibration(rows, "y", "p", prevalence="prevalence")
