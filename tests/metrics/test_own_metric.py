"""A metric of the caller's own goes wherever a name does, and gets honest limits."""

import itertools
import math
import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import polars_prevalence as pp
from benchmarks.coverage import own_metrics
from tests.classifiers.binormal import VALIDATION, Y

TABLES = pl.DataFrame(
    {"tp": [90, 27, 0, 5], "fp": [5, 0, 3, 40], "fn": [10, 3, 9, 0], "tn": [95, 80, 7, 2]}
)


@pp.metric(range=(1, math.inf), best="low")
def alerts_per_case(test):
    return (test.tp + test.fp) / test.tp


@pp.metric
def near_target(test):
    return (test.sensitivity - 0.8) ** 2 + (test.specificity - 0.95) ** 2


@pytest.mark.parametrize("prevalence", [None, 0.01])
def test_rewritten_metrics_have_the_built_in_values(backend, prevalence):
    own = [pp.metric(function) for function in own_metrics.REWRITTEN]
    names = [function.__name__ for function in own_metrics.REWRITTEN]
    assert_frame_equal(
        pp.score(TABLES, own, prevalence=prevalence),
        pp.score(TABLES, names, prevalence=prevalence),
        rel_tol=1e-12,
    )


def test_the_limits_cover_whether_or_not_the_metric_turns():
    found = own_metrics.coverage(500)
    assert found.group_by("metric").agg(pl.mean("coverage"))["coverage"].min() >= 0.94
    assert found["coverage"].min() >= 0.92
    assert (found["width"] / found["built_in"]).fill_nan(None).median() < 1.15


def test_every_operation(backend):
    @pp.metric
    def everything(test):
        a, b = test.sensitivity, test.specificity
        first = (-a) ** 3 + a**-1.5 + a**b + 2**a + a**0.3 + a**0 + np.float64(2) * np.sqrt(b)
        return first + (1 / a).log() - abs(a - b).exp() + test.fp + alerts_per_case(test)

    a, b, fp = 0.9, 0.95, 0.025
    expected = -(a**3) + a**-1.5 + a**b + 2**a + a**0.3 + 1 + 2 * b**0.5
    expected += -math.log(a) - math.exp(b - a) + fp + 95 / 90
    assert TABLES.select(everything(pp.counts()))[0, 0] == pytest.approx(expected, rel=1e-12)


def test_what_it_needs_is_seen_from_what_it_reads():
    @pp.metric
    def false_alarms(test):
        return test.fp

    assert pl.select(near_target(pp.rates(0.9, 0.95))).item() == pytest.approx(0.01)
    assert TABLES.select(alerts_per_case(pp.counts(tn=None)))[0, 0] == 95 / 90
    with pytest.raises(pp.UnavailableError, match="needs true negatives"):
        false_alarms(pp.counts(tn=None))
    with pytest.raises(pp.UnavailableError, match=r"alerts_per_case\(test.at\(0.01\)\)"):
        pp.rates().interval(alerts_per_case)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda test: test.tp if test.fp else 0, "cannot use `if`"),
        (lambda test: max(test.tp, test.fp), "cannot use `if`"),
        (lambda test: test.tp == 0, "cannot use `if`"),
        (lambda test: math.sqrt(test.tp), r"x.sqrt\(\)"),
        (lambda test: test.tp * pl.col("cost"), "quantities and of numbers"),
        (lambda test: 2 * test.ppv(), "has no ppv: write it with sensitivity"),
        (lambda test: None, "quantities and of numbers"),
        (lambda test: 1, "reads nothing"),
        (lambda test: 100 * test.tp, "outside its `range=`"),
    ],
)
def test_mistakes_are_named(formula, message):
    formula.__name__ = "mine"
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.metric(range=(0, 1))(formula)


def test_nothing_is_registered_and_no_name_hides_another():
    @pp.metric
    def sensitivity(test):
        return 1 - test.sensitivity

    rates = pl.DataFrame({"sensitivity": [0.75], "specificity": [0.9]})
    with pytest.warns(pp.PrevalenceWarning, match="sensitivity_scored"):
        assert pp.score(rates, sensitivity)["sensitivity_scored"].item() == 0.25
    with pytest.raises(pp.PrevalenceError, match="two metrics are named"):
        pp.score(TABLES, ["sensitivity", sensitivity])
    with pytest.raises(pp.UnavailableError, match="no metric"):
        pp.score(TABLES, "alerts_per_case")
    with pytest.raises(pp.PrevalenceError, match=r"put @pp\.metric"):
        pp.score(TABLES, own_metrics.ppv)


def test_it_goes_wherever_a_name_does(tmp_path):
    own = pickle.loads(pickle.dumps(alerts_per_case))
    rows = VALIDATION.with_columns(a=pl.col("p") >= 0.5, b=pl.col("p") >= 0.9)
    a, b = (pp.labels("y", name).at(0.01) for name in "ab")
    first, second = (1 / rows.select(test.ppv()).item() for test in (a, b))
    assert rows.select(a.metrics([own])).item() == pytest.approx({"alerts_per_case": first})
    assert rows.select(b.verdict(own, at_most=first)).item() == "pass"
    difference = rows.select(pp.compare(b, a).difference(own)).item()
    assert difference["estimate"] == pytest.approx(second - first)
    both = pp.evaluate(
        rows, "y", predicted=["a", "b"], metrics=own, prevalence=0.01, margin={own: 0}
    )
    assert both["alerts_per_case_difference_upper"][1] == pytest.approx(difference["upper"])
    assert both["alerts_per_case_difference_verdict"].to_list() == [None, "pass"]

    curve = pp.sweep(rows, "y", "p")
    by_own = pp.best_threshold(curve, "recall", at_most={own: 2}, prevalence=0.01)
    by_name = pp.best_threshold(curve, "recall", at_least={"ppv": 0.5}, prevalence=0.01)
    assert by_own["threshold"].item() == by_name["threshold"].item()

    X = VALIDATION["x", "w"].to_numpy()
    model = LogisticRegression().fit(X, Y)
    assert pp.scorer(own)(model, X, Y) == pytest.approx(-1 / pp.scorer("ppv")(model, X, Y))

    TABLES.write_parquet(tmp_path / "in.parquet")
    pp.score_files(tmp_path / "in.parquet", tmp_path / "out.parquet", own)
    assert pl.read_parquet(tmp_path / "out.parquet")["alerts_per_case"][0] == 95 / 90


@pytest.mark.parametrize("declared", [None, "high", "low"])
@pytest.mark.parametrize("function", [own_metrics.near_target, own_metrics.mcc])
def test_the_search_is_exact_whatever_the_metric_claims(function, declared):
    random = np.random.default_rng(0)
    rates = random.uniform(0.6, 0.999, (2, 70))
    tests = pl.DataFrame({"sensitivity": rates[0], "specificity": rates[1]})
    pairs = list(itertools.combinations(rates.T, 2))
    every = [*rates.T]
    every += [(x[0] * y[0], 1 - (1 - x[1]) * (1 - y[1])) for x, y in pairs]
    every += [(1 - (1 - x[0]) * (1 - y[0]), x[1] * y[1]) for x, y in pairs]
    values = sorted(function(own_metrics.Truth(a, b, 0.1)) for a, b in every)

    @pp.metric(best=declared)
    def mine(test):
        return function(test)

    for option, expected in (("minimize", values[:10]), ("maximize", values[:-11:-1])):
        found = pp.best_algorithms(tests, prevalence=0.1, dependence=0, **{option: mine})
        assert found["mine"].to_list() == pytest.approx(expected, rel=1e-9)


def test_a_verdict_may_name_it_in_the_same_list():
    @pp.metric
    def found(test):
        return test.sensitivity

    table = pl.DataFrame({"tp": [90, 9], "fn": [10, 1], "fp": 5, "tn": 95})
    scored = pp.score(table, [found, "verdict(found, at_least=0.8)"])
    assert scored["found_verdict"].to_list() == ["pass", "uncertain"]


def test_a_threshold_is_not_chosen_by_a_namesake_or_the_wrong_way():
    @pp.metric
    def recall(test):
        return test.fp

    rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
    with pytest.raises(pp.OptionError, match="two metrics are named recall"):
        pp.evaluate(rows, "y", score="s", metrics=[recall], at_least={"recall": 0.9})
    curve = pp.sweep(rows, "y", "s")
    for cost in (recall, "expected_cost(5, 100)"):
        with pytest.raises(pp.OptionError, match="`minimize=`"):
            pp.best_threshold(curve, cost)
    assert pp.best_threshold(curve, "fpr", at_most={"fpr": 0.5})["fp"].item() == 1
