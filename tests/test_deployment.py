"""Calibration, costs, the live prevalence and scikit-learn's searches, on synthetic scores."""

import math
import pickle
import warnings

import numpy as np
import polars as pl
import pytest
import vl_convert
from polars.testing import assert_frame_equal
from scipy import optimize, stats
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from statsmodels.stats.proportion import proportion_confint

import polars_prevalence as pp
from polars_prevalence._numerics import mixture


def scored(rows, prevalence, seed, shift=0.0):
    random = np.random.default_rng(seed)
    y = random.random(rows) < prevalence
    x = random.normal(2.5 * y + shift)
    return pl.DataFrame(
        {
            "y": y,
            "x": x,
            "p": expit(2.5 * (x - 1.25)),
            "w": random.integers(1, 4, rows),
            "g": random.integers(0, 2, rows),
        }
    )


VALIDATION = scored(3000, 0.4, 0)
Y, P, W = (VALIDATION[name].to_numpy() for name in "ypw")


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


@pytest.mark.parametrize("weight", [None, "w"])
def test_average_precision_interval(weight):
    ranked = pp.ranking("y", "x", weight=weight)
    for rows in (
        VALIDATION,
        VALIDATION.with_columns(x=pl.col("y").cast(int)),
        VALIDATION.with_columns(pl.col("x").round()),
    ):
        for p in (None, 0.01):
            found = (
                rows.group_by("g")
                .agg(ranked.average_precision(p), ranked.average_precision_interval(p))
                .unnest("average_precision_interval")
            )
            assert found["estimate"].to_list() == pytest.approx(
                found["average_precision"].to_list()
            )
            assert found.select(
                (
                    (pl.col("lower") < pl.col("estimate")) & (pl.col("estimate") <= pl.col("upper"))
                ).all(ignore_nulls=False)
            ).item()
    assert set(
        VALIDATION.filter(y=False).select(ranked.average_precision_interval()).item().values()
    ) == {None}


def test_the_cheapest_threshold(command):
    best = pp.best_threshold(
        pp.sweep(VALIDATION, "y", "x"), minimize="expected_cost(5, 100)", prevalence=0.01
    )
    fpr, recall, cuts = metrics.roc_curve(Y, VALIDATION["x"])
    costs = 5 * 0.99 * fpr + 100 * 0.01 * (1 - recall)
    assert best.select("threshold", "expected_cost_5_100").row(0) == pytest.approx(
        (cuts[costs.argmin()], costs.min())
    )
    VALIDATION.write_parquet("t.parquet")
    found = command(
        "evaluate",
        "t.parquet",
        "--truth",
        "y",
        "--score",
        "x",
        "-p",
        "1%",
        "--minimize",
        "expected_cost(5,100)",
    ).frame
    assert_frame_equal(found[best.columns], best)
    with pytest.raises(pp.PrevalenceError, match="give one of"):
        pp.best_threshold(best, "f1", minimize="fpr")


@pytest.mark.parametrize("live", [[9000, 300, 120, 90], [9900, 95, 5, 0], [20, 10, 0, 30]])
def test_the_profile_likelihood_by_a_plain_optimiser(live):
    seen = np.array([[10, 20, 30, 40], [190, 8, 2, 0], live], float)

    def deviance(p):
        def at(logits):
            f1, f0 = softmax(logits[:4]), softmax(logits[4:])
            expected = np.array([f1, f0, p * f1 + (1 - p) * f0]) * seen.sum(1, keepdims=True)
            return 2 * stats.entropy(seen.ravel(), expected.ravel()) * seen.sum()

        return optimize.minimize(at, np.log(seen[:2].ravel() + 0.1), method="BFGS").fun

    p, lower, upper, p_value = (x.item() for x in mixture.fit(seen[0], seen[1], seen[2:], 2))
    best = deviance(p)
    assert best <= min(deviance(max(p - 0.002, 0)), deviance(p + 0.002)) + 1e-4
    assert [deviance(end) - best for end in (lower, upper) if 0 < end < 1] == pytest.approx(
        [4] * ((lower > 0) + (upper < 1)), abs=0.01
    )
    assert p_value == pytest.approx(stats.chi2.sf(best, 2), rel=0.01)


def estimated(live, validation=VALIDATION, **options):
    return pp.estimate_prevalence(validation, live, truth="y", score="x", **options)


def test_the_live_prevalence_and_precision():
    live = pl.concat(
        scored(40_000, p, 5).with_columns(day=day) for day, p in enumerate((0.01, 0.1, 0))
    )
    live = live.vstack(live.head(1).with_columns(day=3, x=None))
    with pytest.warns(pp.PrevalenceWarning, match="left out 1 row") as warned:
        found = estimated(live.drop("y").lazy(), by="day", threshold=2.5)
    assert len(warned) == 1
    truth = live.group_by("day").agg(
        p=pl.col("y").mean(), right=pl.col("y").filter(pl.col("x") >= 2.5).mean()
    )
    held = (
        found.join(truth, on="day")
        .sort("day")
        .select(
            pl.col("p").is_between("prevalence_lower", "prevalence_upper")
            & pl.col("right").is_between("precision_lower", "precision_upper")
        )
    )
    assert held.to_series().to_list() == [True, True, True, None]
    assert found["rows"].to_list() == [40_000] * 3 + [0]
    assert found["prevalence_upper"][0] < 0.02
    scores = pp.score(
        pl.select(tp=900, fn=100, fp=50, tn=9950), "ppv", prevalence=found, confidence=0.95
    )
    assert scores["ppv_lower"][2] == 0 < scores["ppv_lower"][1]


def test_another_shift_draws_a_warning():
    with pytest.warns(pp.PrevalenceWarning, match="no mix of the validation classes"):
        assert estimated(scored(40_000, 0.01, 6, shift=0.7))["fit_p_value"].item() < 1e-4


@pytest.mark.parametrize(
    "coarse",
    [
        pl.col("x") > 1.25,
        pl.col("x") > 3.9,
        pl.col("x").round(),
        pl.col("x").clip(None, 1.5),
        pl.col("x").clip(3.6),
    ],
)
def test_tied_and_few_scores(coarse):
    validation, live = (
        rows.with_columns(coarse.cast(float)) for rows in (VALIDATION, scored(40_000, 0.2, 7))
    )
    row = estimated(live, validation).row(0, named=True)
    assert 0.1 < row["prevalence_lower"] < 0.2 < row["prevalence_upper"] < 0.3


def test_tied_scores_keep_their_bins_in_any_float_type():
    known = pl.DataFrame({"y": [1] * 100 + [0] * 100, "x": [0.1] * 10 + [0.6] * 100 + [0.1] * 90})
    live = pl.DataFrame({"x": [0.6] * 180 + [0.1] * 820})
    narrow = known.cast({"x": pl.Float32})
    found = pp.estimate_prevalence(narrow, live, truth="y", score="x")
    assert found["prevalence"].item() == pytest.approx(0.1)
    with pytest.warns(pp.PrevalenceWarning, match="no mix"):  # as from a model that is dead
        pp.estimate_prevalence(known, live.with_columns(x=0.1), truth="y", score="x")
    with pytest.warns(pp.PrevalenceWarning, match="left out 1 row of the live"):
        pp.estimate_prevalence(known, live.vstack(live.clear(1)), truth="y", score="x")


def test_little_evidence_rules_little_out():
    def ends(validation, live):
        found = pp.estimate_prevalence(validation, live, truth="y", score="x", threshold=2.2)
        return found.select("^prevalence_.*$", "^precision_.*$").row(0)

    assert ends(VALIDATION, pl.DataFrame({"x": [2.3, 0, 0]})) == (0, 1, 0, 1)
    useless = VALIDATION.with_columns(pl.col("x").shuffle(1))
    with pytest.warns(pp.PrevalenceWarning, match="do not tell the classes apart"):
        assert ends(useless, scored(20_000, 0.3, 5)) == (0, 1, 0, 1)


def test_a_perfect_model_is_not_biased_down():
    random = np.random.default_rng(3)
    known = pl.DataFrame({"y": np.arange(2000) < 1000}).with_columns(
        x=pl.col("y") * 9 + random.normal(size=2000)
    )
    days = np.arange(60).repeat(20_000)
    live = pl.DataFrame({"day": days, "x": random.normal(9 * (random.random(len(days)) < 0.002))})
    found = pp.estimate_prevalence(known, live, truth="y", score="x", by="day")
    assert found["prevalence"].mean() == pytest.approx(0.002, rel=0.08)


def test_a_validation_set_that_says_nothing():
    for validation, message in (
        (VALIDATION.filter("y"), "no negative row"),
        (VALIDATION.with_columns(x=1), "are equal"),
    ):
        with pytest.raises(pp.PrevalenceError, match=message):
            estimated(VALIDATION, validation)
    useless = estimated(VALIDATION, VALIDATION.with_columns(pl.col("x").reverse()))
    assert useless.select("prevalence_lower", "prevalence_upper").row(0) == (0, 1)


X = VALIDATION["x", "w"].to_numpy()


@pytest.mark.parametrize(("labels", "positive"), [(Y, None), (np.where(Y, "fraud", "ok"), "fraud")])
def test_the_scorer_tunes_a_threshold(labels, positive):
    scoring = pp.scorer("expected_cost(5, 100)", prevalence=0.01, positive=positive)
    tuned = TunedThresholdClassifierCV(
        LogisticRegression(), scoring=scoring, thresholds=25, cv=2
    ).fit(X, labels)
    missed, alarms = (np.mean(tuned.predict(X[y == Y]) != labels[y == Y]) for y in (True, False))
    assert scoring(tuned, X, labels) == pytest.approx(-(5 * 0.99 * alarms + 100 * 0.01 * missed))
    assert (
        scoring(tuned, X, labels) > scoring(LogisticRegression().fit(X, labels), X, labels) + 0.05
    )


def test_the_scorer_in_a_grid_search():
    ours = {
        name: pickle.loads(pickle.dumps(pp.scorer(name)))
        for name in ("ppv", "roc_auc", "average_precision", "brier", "log_loss")
    }
    theirs = ["precision", "roc_auc", "average_precision", "neg_brier_score", "neg_log_loss"]
    with warnings.catch_warnings(action="ignore"):  # scikit-learn's, of the undefined precision
        found, expected = (
            GridSearchCV(
                LogisticRegression(),
                {"C": [1e-9, 1]},
                scoring=scoring,
                refit=False,
                cv=2,
                error_score="raise",
            )
            .fit(X, Y)
            .cv_results_
            for scoring in (ours, theirs)
        )
    for name, other in zip(ours, theirs, strict=True):
        assert found[f"mean_test_{name}"] == pytest.approx(expected[f"mean_test_{other}"])
    assert pp.scorer("fdr")(LogisticRegression(C=1e-9).fit(X, Y), X, Y) == -1
    with pytest.raises(pp.PrevalenceError, match="which test is better"):
        pp.scorer("prevalence")


@pytest.mark.parametrize("names", [["ok", "fraud"], ["ok", "fraud", "refund"]])
def test_scorers_that_share_a_search_keep_their_own_positive_class(names):
    x = np.random.default_rng(0).normal(size=(300, 2))
    y = np.array(names)[np.digitize(x.sum(1), [0, 1][: len(names) - 1])]
    scoring = {"auc": "roc_auc_ovr", "ap": pp.scorer("average_precision", positive="Fraud")}
    scoring["brier"] = pp.scorer("brier", positive="fraud")
    folds = [(np.arange(200), np.arange(200, 300))]
    search = GridSearchCV(LogisticRegression(), {}, scoring=scoring, refit=False, cv=folds)
    found, model = search.fit(x, y).cv_results_, LogisticRegression().fit(x[:200], y[:200])
    fraud, ranks = y[200:] == "fraud", model.decision_function(x[200:])
    assert found["mean_test_ap"] == pytest.approx(
        metrics.average_precision_score(fraud, ranks[:, 0] if names[2:] else -ranks)
    )
    assert -found["mean_test_brier"] == pytest.approx(
        metrics.brier_score_loss(fraud, model.predict_proba(x[200:])[:, 0])
    )
