"""`scorer`, inside scikit-learn's searches and beside its own scorers."""

import pickle
import warnings

import numpy as np
import pytest
import sklearn
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_validate

import polars_prevalence as pp
from tests.classifiers.binormal import VALIDATION, W, Y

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


DISEASE = np.where(Y, "disease", "healthy")
FOLD = [(np.arange(2000), np.arange(2000, 3000))]


@pytest.mark.parametrize("order", [("ours", "theirs"), ("theirs", "ours")])
@pytest.mark.parametrize(
    ("metric", "function", "method", "sign"),
    [
        ("average_precision", metrics.average_precision_score, "decision_function", 1),
        ("brier", metrics.brier_score_loss, "predict_proba", -1),
    ],
)
def test_a_scorer_beside_one_of_scikit_learns_with_a_positive_label(
    order, metric, function, method, sign
):
    theirs = metrics.make_scorer(
        function, response_method=method, greater_is_better=sign > 0, pos_label="disease"
    )
    scorers = {"ours": pp.scorer(metric, positive="disease"), "theirs": theirs}
    scoring = {name: scorers[name] for name in order}
    found = cross_validate(LogisticRegression(), X, DISEASE, scoring=scoring, cv=FOLD)
    model = LogisticRegression().fit(X[:2000], DISEASE[:2000])
    expected = sign * function(Y[2000:], model.predict_proba(X[2000:])[:, 0])
    assert [found["test_ours"][0], found["test_theirs"][0]] == pytest.approx([expected] * 2)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "brier", "log_loss"])
def test_a_ranking_metric_cannot_tune_a_threshold(metric):
    tuner = TunedThresholdClassifierCV(LogisticRegression(), scoring=pp.scorer(metric))
    with pytest.raises(pp.PrevalenceError, match="the same at every threshold"):
        tuner.fit(X, Y)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("ours", "theirs"), [("roc_auc", "roc_auc"), ("ppv", "precision")])
def test_estimators_that_validate_themselves(ours, theirs):
    found, expected = (
        LogisticRegressionCV(Cs=2, cv=2, scoring=scoring).fit(X, Y).scores_[True]
        for scoring in (pp.scorer(ours), theirs)
    )
    assert found == pytest.approx(expected)
    found, expected = (
        RidgeClassifierCV(cv=5, scoring=scoring).fit(X, Y).best_score_
        for scoring in (pp.scorer(ours), theirs)
    )
    assert found == pytest.approx(expected)
    with pytest.raises(pp.PrevalenceError, match="Give it `cv=5`"):
        RidgeClassifierCV(scoring=pp.scorer(ours)).fit(X, Y)


def test_a_fold_of_one_class_is_scored_by_the_models_classes():
    model = LogisticRegression().fit(X, DISEASE)
    expected = np.mean((1 - model.predict_proba(X[Y])[:, 0]) ** 2)
    assert pp.scorer("brier", positive="disease")(model, X[Y], DISEASE[Y]) == pytest.approx(
        -expected
    )


def test_sample_weights_are_routed_to_a_ranking_scorer():
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=False)
        scoring = pp.scorer("roc_auc").set_score_request(sample_weight=True)
        found = cross_validate(model, X, Y, scoring=scoring, cv=FOLD, params={"sample_weight": W})
    scores = LogisticRegression().fit(X[:2000], Y[:2000]).decision_function(X[2000:])
    expected = metrics.roc_auc_score(Y[2000:], scores, sample_weight=W[2000:])
    assert found["test_score"][0] == pytest.approx(expected)
