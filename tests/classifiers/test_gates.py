"""Fixed rates, verdicts on differences, margins and simultaneous limits."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import polars_prevalence as pp
from benchmarks.coverage import gates
from tests.classifiers.binormal import VALIDATION

ROWS = VALIDATION.with_columns(
    worse=pl.col("x") + np.random.default_rng(1).normal(0, 1.5, 3000), tied=pl.col("x").round(1)
)


@pytest.mark.parametrize("score", ["x", "tied"])
@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"weight": "w", "frequency": True}])
def test_fixed_rates_are_points_of_the_roc_curve(score, design):
    weights = ROWS["w"] if design else None
    fpr, tpr, _ = metrics.roc_curve(
        ROWS["y"], ROWS[score], sample_weight=weights, drop_intermediate=False
    )
    rows = ROWS.with_columns(turned=-pl.col(score))
    for ranking in (
        pp.ranking("y", score, **design),
        pp.ranking("y", "turned", lower_is_positive=True, **design),
    ):
        for rate in (0, 0.05):
            point = np.flatnonzero(fpr <= rate)[-1]
            found = rows.select(ranking.at_fpr(rate).metrics(["fpr", "recall"])).item()
            assert found == pytest.approx({"fpr": fpr[point], "recall": tpr[point]})
        for rate in (0.9, 1):
            point = np.flatnonzero(tpr >= rate - 1e-12)[0]
            found = rows.select(
                ranking.at(0.01).at_sensitivity(rate).metrics(["fpr", "ppv"])
            ).item()
            ppv = tpr[point] / (tpr[point] + 99 * fpr[point])
            assert found == pytest.approx({"fpr": fpr[point], "ppv": ppv})


def test_a_fixed_rate_in_groups_and_without_a_class():
    interval = pp.ranking("y", "x").at_fpr(0.05).interval("recall")
    rows = pl.concat([ROWS, ROWS.filter("y").with_columns(pl.col("g") * 0 + 2)])
    found = dict(rows.lazy().group_by("g").agg(interval).collect().rows())
    assert found[0] == pytest.approx(rows.filter(g=0).select(interval).item())
    assert found[2] == {"estimate": None, "lower": None, "upper": None}


@pytest.mark.parametrize(("sizes", "users"), [((30, 500), 0), ((100, 300), 30)])
def test_the_limits_cover(sizes, users):
    found = gates.coverage(*sizes, 200, users)
    assert found["coverage"].min() >= 0.92
    assert (found["width"] / found["spread"]).median() < 2


@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"cluster": pl.int_range(3000) // 5}])
def test_the_difference_of_average_precisions(design):
    first, second = (pp.ranking("y", score, **design) for score in ("x", "worse"))
    weights = ROWS["w"] if "weight" in design else None
    one, two = (
        metrics.average_precision_score(ROWS["y"], ROWS[s], sample_weight=weights)
        for s in ("x", "worse")
    )
    found = ROWS.select(pp.compare(first, second).difference("average_precision")).item()
    assert 0 < found["lower"] < found["estimate"] == pytest.approx(one - two)
    same = ROWS.select(pp.compare(first, first).difference("average_precision")).item()
    assert same["lower"] <= 0 <= same["upper"] < (found["upper"] - found["lower"]) / 3


@pytest.mark.parametrize("metric", ["recall", "roc_auc", "average_precision"])
def test_a_margin_is_the_verdict_on_the_difference(metric):
    new, old = (pp.ranking("y", score) for score in ("worse", "x"))
    both = pp.compare(new.cut(1), old.cut(1)) if metric == "recall" else pp.compare(new, old)
    found = ROWS.select(both.difference(metric)).item()
    margins = {
        "fail": -found["upper"] - 1e-6,
        "uncertain": -found["estimate"],
        "pass": -found["lower"],
    }
    for verdict, margin in margins.items():
        assert ROWS.select(both.verdict(metric, at_least=-margin)).item() == verdict
        table = pp.evaluate(ROWS, "y", score=["x", "worse"], threshold=1, margin={metric: margin})
        assert table[f"{metric}_difference_verdict"].to_list() == [None, verdict]


def test_a_margin_on_an_error_is_a_ceiling():
    margin = {"fpr": 0.01}
    for models, verdict in ((["x", "worse"], "fail"), (["worse", "x"], "pass")):
        table = pp.evaluate(ROWS, "y", score=models, threshold=1, margin=margin)
        assert table["fpr_difference_verdict"][1] == verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "x", "threshold": 1, "margin": {"recall": 0.1}}, "compares models"),
        ({"margin": {"recall": 0.1}}, "needs a `threshold=`"),
        ({"threshold": 1, "margin": {"recall": 5}}, "divide by 100"),
        ({"threshold": 1, "margin": {"recall": -0.1}}, "between 0 and 1"),
        ({"threshold": 1, "margin": {"prevalence": 0.1}}, "which is better"),
        ({"threshold": 1, "margin": 0.1}, "`margin=` must map"),
    ],
)
def test_margins_that_are_refused(options, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.evaluate(ROWS, "y", **{"score": ["x", "worse"], **options})


def test_simultaneous_limits_share_the_error_among_the_groups():
    options = {"score": ["x", "tied"], "threshold": 1, "by": "w"}
    together = pp.evaluate(ROWS, "y", **options, simultaneous=True)
    apart = pp.evaluate(ROWS, "y", **options, confidence=1 - 0.05 / 3)
    for name in ("ppv_lower", "roc_auc_upper", "sensitivity_difference_lower"):
        assert together[name].to_list() == pytest.approx(apart[name].to_list())
    name = "sensitivity_difference_p_value"
    assert together[name].to_list() == pytest.approx((3 * apart[name]).clip(0, 1).to_list())


def test_equal_models_pass_in_many_segments():
    assert min(gates.false_failures(2, simultaneous=False)) > 0
    assert sum(gates.false_failures(20, simultaneous=True)) <= 1


def test_the_command_exits_3_unless_all_pass(command):
    ROWS.write_parquet("rows.parquet")
    line = ["evaluate", "rows.parquet", "--truth", "y", "--score", "x", "--score", "worse"]
    line += ["--threshold", 1, "--by", "g", "-p", "1%,5%", "--simultaneous", "--margin"]
    assert command(*line, "recall=50%").frame.height == 8
    failed = command(*line, "recall=0.01", "-o", "gate.csv", status=3)
    assert "--margin is not shown to be met in 4 rows" in failed.stderr
    assert (
        pl.read_csv("gate.csv")["recall_difference_verdict"].drop_nulls().to_list() == ["fail"] * 4
    )
