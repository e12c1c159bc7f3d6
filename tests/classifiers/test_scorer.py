import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV

import polars_prevalence as pp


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
