"""`best_threshold`, against a search by brute force and scikit-learn's ROC curve."""

import math
import warnings

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import norm
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

import polars_prevalence as pp
from benchmarks.coverage import thresholds
from tests.catalogues.test_best_algorithms_evidence import reviews
from tests.classifiers.binormal import VALIDATION, Y
from tests.synthetic import ROWS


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


@pytest.mark.parametrize("confidence", [None, 0.9])
def test_best_threshold_by_brute_force(confidence):
    curve = pp.sweep(ROWS, "y", "s", by="g")
    rules = {"at_least": {"ppv": 0.3}, "at_most": {"fpr": 0.4}, "confidence": confidence}
    best = pp.best_threshold(curve, "recall", prevalence=[0.2, 0.3], by="g", **rules)
    assert best.select("g", "prevalence").rows() == [(g, p) for g in range(4) for p in (0.2, 0.3)]
    floor, ceiling = ("ppv_lower", "fpr_upper") if confidence else ("ppv", "fpr")
    for row in best.iter_rows(named=True):
        scored = pp.score(
            curve.filter(g=row["g"]),
            ["recall", "ppv", "fpr"],
            prevalence=row["prevalence"],
            confidence=confidence,
        )
        allowed = [r for r in scored.iter_rows(named=True) if r[floor] >= 0.3 and r[ceiling] <= 0.4]
        if allowed:
            expected = max(allowed, key=lambda r: (r["recall"], r["threshold"]))
            for name, value in expected.items():
                if name.endswith("_lower"):
                    assert row[name] <= value
                elif name.endswith("_upper"):
                    assert row[name] >= value
                else:
                    assert row[name] == value
            assert row[floor] >= 0.3
            assert row[ceiling] <= 0.4
        else:
            assert row["threshold"] is None
    assert best["threshold"].is_not_null().any()


def test_best_threshold_ties_and_nothing_qualifying():
    curve = pp.sweep(pl.DataFrame({"y": [1, 0, 1, 0], "s": [4, 3, 2, 1]}), "y", "s")
    assert pp.best_threshold(curve.reverse(), "youden")["threshold"].to_list() == [4]
    impossible = {"recall": 1, "ppv": 0.9}
    assert set(pp.best_threshold(curve.lazy(), "f1", at_least=impossible).collect().row(0)) == {
        None
    }
    with pytest.raises(ValueError, match="at_least for ppv must be between 0 and 1"):
        pp.best_threshold(curve, "f1", at_least={"ppv": 50})
    with pytest.raises(ValueError, match="not one number"):
        pp.best_threshold(curve, "regime")


def test_a_grouped_sweep_needs_by():
    curve = pp.sweep(ROWS, "y", "s", by="g")
    with pytest.raises(pp.PrevalenceError, match=r"as in `by=\['g'\]`, or give `by=\[\]`"):
        pp.best_threshold(curve, "f1")
    best = pp.best_threshold(curve, "f1", by=[])
    assert best["f1"].to_list() == [pp.score(curve, "f1")["f1"].max()]
    one_group = curve.filter(g=best["g"].item())
    with warnings.catch_warnings(action="error"):
        assert_frame_equal(pp.best_threshold(one_group, "f1"), best)


@pytest.mark.parametrize("by", [[], ["g"]])
@pytest.mark.parametrize("thresholds", [None, [0, 1, math.inf]])
def test_stacked_sweeps_are_not_merged(by, thresholds):
    curves = {
        model: pp.sweep(VALIDATION, "y", model, by=by, thresholds=thresholds) for model in "xp"
    }
    stacked = pl.concat(curve.with_columns(model=pl.lit(name)) for name, curve in curves.items())
    with pytest.raises(pp.PrevalenceError, match=r"several curves.*`by=`"):
        pp.best_threshold(stacked, "f1", by=by or None)
    with pytest.raises(pl.exceptions.InvalidOperationError, match="several curves"):
        pp.best_threshold(stacked.lazy(), "f1", by=by or None).select("threshold").collect()
    best = pp.best_threshold(stacked, "f1", by=[*by, "model"])
    for model, curve in curves.items():
        alone = pp.best_threshold(curve, "f1", by=by or None)
        assert_frame_equal(best.filter(model=model).drop("model"), alone)


def test_a_repeated_threshold_is_refused_without_counts_too():
    rates = pl.DataFrame({"threshold": [1, 2, 1], "sensitivity": [0.9, 0.8, 0.7]})
    rates = rates.with_columns(specificity=0.9)
    with pytest.raises(pp.PrevalenceError, match="a threshold repeats"):
        pp.best_threshold(rates, "youden")
    assert pp.best_threshold(rates.head(2), "youden")["threshold"].item() == 1


@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"lower_is_positive": True}])
def test_one_curve_is_accepted_in_any_order_and_in_every_scenario(options):
    curve = pp.sweep(ROWS, "y", "s", **options)
    scenarios = pl.DataFrame({"site": ["a", "b"], "prevalence": [0.1, 0.1]})
    best = pp.best_threshold(curve, "f1", prevalence=scenarios)
    assert best["site"].to_list() == ["a", "b"]
    shuffled = curve.sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(pp.best_threshold(shuffled, "f1", prevalence=scenarios), best)
    scored = pp.score(curve, "ppv", prevalence=[0.1, 0.2]).drop("ppv")
    each = pp.best_threshold(scored, "f1", by="prevalence")
    assert each["threshold"][0] == best["threshold"][0]
    assert pp.best_threshold(curve.clear(), "f1").is_empty()


@pytest.mark.parametrize("weight", [None, 2])
def test_calling_nothing_positive_can_be_best(weight):
    rows = pl.DataFrame({"y": [0, 1, 0, 1], "s": [0.9, 0.8, 0.7, 0.1]})
    curve = pp.sweep(rows, "y", "s", weight=weight)

    def best(curve=curve, **rule):
        return pp.best_threshold(curve, "net_benefit(0.5)", prevalence=0.01, **rule).row(
            0, named=True
        )

    found = best()
    assert (found["threshold"], found["net_benefit_0.5"], found["fp"], found["fn"]) == (
        math.inf,
        0,
        0,
        2 * (weight or 1),
    )
    assert best(at_least={"recall": 0.5})["threshold"] == 0.8
    assert best(at_most={"fpr": 0})["threshold"] is None  # no threshold qualifies
    assert (
        best(pp.sweep(rows.with_columns(s=pl.col("s").replace(0.9, math.inf)), "y", "s"))[
            "threshold"
        ]
        == 0.8
    )
    tied = pp.sweep(pl.DataFrame({"y": [1, 0], "s": [2, 1]}), "y", "s")
    assert pp.best_threshold(tied, "specificity")["threshold"].item() == 2


def test_the_method_applies_to_the_floor():
    rule = {"at_least": {"ppv": 0.32}, "prevalence": 0.2, "confidence": 0.95}
    by_log, by_bounds = (
        pp.evaluate(ROWS, "y", score="s", metrics="ppv", maximize="recall", method=m, **rule)
        for m in ("log", "bounds")
    )
    assert by_bounds["ppv_lower"].item() >= 0.32
    assert by_bounds["threshold"].item() > by_log["threshold"].item()


def test_a_floor_on_the_lower_limit_is_missed_far_less_often():
    plain, cautious = (missed for _, missed, _ in thresholds.threshold_rules(200).values())
    assert plain > 0.4
    assert cautious < 0.1


def test_the_limits_at_a_chosen_threshold_allow_for_the_choice():
    found = thresholds.chosen_limits(500, ["youden"], [(100, 100)], [0.5, 1.5])
    assert found["missed_if_fixed"].max() > 0.1
    assert found["missed"].max() <= 0.05
    assert found["widening"].max() <= 1.5


def test_the_widened_limits_are_wilsons_and_stop_at_a_bar_that_was_passed():
    rule = {"at_least": {"specificity": 0.7, "recall": 0.1}, "confidence": 0.95}
    row = pp.best_threshold(pp.sweep(VALIDATION, "y", "x"), "recall", **rule).row(0, named=True)
    alpha = 2 * norm.sf(1.4 * norm.isf(0.025))
    expected = proportion_confint(row["tp"], row["tp"] + row["fn"], alpha, "wilson")
    assert (row["recall_lower"], row["recall_upper"]) == pytest.approx(expected)
    assert row["specificity_lower"] == 0.7


@pytest.mark.parametrize("confidence", [None, 0.95, 1 - 1e-12])
def test_two_bars_may_have_one_value(confidence):
    curve = pp.sweep(VALIDATION, "y", "x", by="g")
    bars = {"recall": 0.2, "specificity": 0.2}
    best = pp.best_threshold(curve, "youden", at_least=bars, confidence=confidence, by="g")
    assert best["threshold"].null_count() == 0


@pytest.mark.filterwarnings("ignore::polars_prevalence.PrevalenceWarning")
def test_the_bars_on_pooled_thresholds_agree_with_verdicts():
    table = pp.pool(reviews(), by="test").rename({"test": "threshold"})
    usual = {"prevalence": 0.1, "confidence": 0.95}
    chosen = set()
    for bar in (0.1, 0.3, 0.4, 0.5, 0.6, 0.99):
        scored = pp.score(table, ["npv", f"verdict(ppv, at_least={bar})"], **usual)
        passing = scored.filter(ppv_verdict="pass").sort("npv", descending=True)["threshold"]
        best = pp.best_threshold(table, "npv", at_least={"ppv": bar}, **usual)
        assert best["threshold"].item() == passing.first()
        chosen.add(passing.first())
    assert len(chosen) > 2
