"""Limits under sampling weights and frequency weights."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import norm
from statsmodels.stats.proportion import proportion_confint

import polars_prevalence as pp
from tests.synthetic import ROWS

pytestmark = pytest.mark.usefixtures("backend")


def c(tp, fn, fp, tn):
    return pp.counts(tp=tp, fn=fn, fp=fp, tn=tn)


def ends(expr, frame=None):
    found = (pl.select(expr) if frame is None else frame.select(expr)).item()
    return found["lower"], found["upper"]


SAMPLED = pl.DataFrame(
    {"y": [1] * 200 + [0] * 101, "s": [0.9] * 201 + [0.1] * 100, "w": [1] * 200 + [50] * 101}
)


def test_sampling_weights_are_not_counts(command):
    curve, rule = (
        pp.sweep(SAMPLED, "y", "s", weight="w"),
        {"at_least": {"precision": 0.7}, "confidence": 0.95},
    )
    assert pp.best_threshold(curve, "recall", **rule)["threshold"].item() is None
    counts = pp.ranking("y", "s", weight="w").cut(0.9)
    # 250 of weight, whose share of 0.8 has the linearised variance of 6.2 rows.
    size = 0.8 * 0.2 * 250**2 / (0.2**2 * 200 + 0.8**2 * 2500)
    expected = pytest.approx(proportion_confint(0.8 * size, size, method="wilson"))
    assert ends(counts.interval("ppv"), SAMPLED) == expected
    assert ends(pp.counts(weighted=True).interval("ppv"), curve.head(1)) == expected
    SAMPLED.with_columns(call=pl.col("s") > 0.5).write_csv("t.csv")
    common = ["evaluate", "t.csv", "--truth", "y", "--weight", "w", "--confidence", "0.95"]
    for table in (
        pp.score(SAMPLED.select(*counts.cells(), *counts.evidence()), "ppv", confidence=0.95),
        pp.score(
            pp.one_vs_rest(SAMPLED, "y", (pl.col("s") > 0.5).cast(int), weight="w").tail(1),
            "ppv",
            confidence=0.95,
        ),
        command(*common, "--score", "s", "--threshold", "0.9").frame,
        command(*common, "--predicted", "call").frame,
    ):
        assert table.select("ppv_lower", "ppv_upper").row(0) == expected
    with pytest.raises(ValueError, match="no column is another's"):
        pp.score(curve.drop("tn_variance"), confidence=0.95)


def test_a_heavy_row_that_was_not_seen_still_counts():
    assert (
        ends(
            pp.ranking("y", "s", weight="w").cut(0.9).interval("ppv"),
            SAMPLED.filter(pl.int_range(301) != 200),
        )[0]
        < 0.6
    )


def test_weights_that_are_constant_in_a_class_leave_the_rates_limits():
    weight = pl.when("y").then(0.5).otherwise(50)
    for cut in (0.5, 99):
        plain, weighted = (pp.ranking("y", "s", weight=w) for w in (None, weight))
        for name in ("sensitivity", "fpr"):
            assert ends(weighted.cut(cut).interval(name), ROWS) == pytest.approx(
                ends(plain.cut(cut).interval(name), ROWS)
            )
    assert ends(weighted.roc_auc_interval(), ROWS) == pytest.approx(
        ends(plain.roc_auc_interval(), ROWS)
    )


def weighted_table(**cells):
    """Rows from each cell's number of rows and their weight."""
    labels = {"tp": (1, 1), "fp": (0, 1), "fn": (1, 0), "tn": (0, 0)}
    rows = [(*labels[cell], weight) for cell, (n, weight) in cells.items() for _ in range(n)]
    return pl.DataFrame(rows, ["y", "z", "w"], orient="row")


@pytest.mark.parametrize("false_positives", [(0, 50), (20, 1), (20, 40)])
def test_the_npv_allows_for_a_heavy_missed_case(false_positives):
    rows = weighted_table(tp=(90, 1), fn=(5, 1), fp=false_positives, tn=(400, 50))
    lower, _ = ends(pp.labels("y", "z", weight="w").interval("npv"), rows)
    assert lower < 20_000 / (20_000 + 5 + 3 * 50)


def test_the_auc_allows_for_heavy_cases_that_sampling_by_risk_missed():
    random = np.random.default_rng(3)
    people = 200 * 20_000
    y = random.random(people) < 0.05
    score = random.normal(2.5 * y)
    risk = random.normal(score, 0.5)
    weight = np.select([risk > 2, risk > 1], [1, 5], 25)
    rows = pl.DataFrame({"sample": np.arange(people) // 20_000, "y": y, "s": score, "w": weight})
    rows = rows.filter(random.random(people) < 1 / weight)
    found = rows.group_by("sample").agg(pp.ranking("y", "s", weight="w").roc_auc_interval())
    lower = found["roc_auc_interval"].struct.field("lower")
    assert (lower > norm.cdf(2.5 / 2**0.5)).mean() <= 0.05


def test_frequency_weights_are_repeated_rows():
    rows = ROWS.with_columns(n=(pl.col("w") / 0.7).round().cast(int))
    repeated = rows[np.repeat(range(rows.height), rows["n"])]
    weighted, plain = pp.ranking("y", "s", weight="n", frequency=True), pp.ranking("y", "s")
    for interval in (lambda r: r.roc_auc_interval(), lambda r: r.cut(0.5).interval("mcc")):
        assert ends(interval(weighted), rows) == pytest.approx(ends(interval(plain), repeated))
    for prevalence in (None, 0.01):
        found = ends(weighted.average_precision_interval(prevalence), rows)
        assert found == pytest.approx(ends(plain.average_precision_interval(prevalence), repeated))
    assert_frame_equal(
        pp.sweep(rows, "y", "s", weight="n", frequency=True),
        pp.sweep(repeated, "y", "s"),
        check_dtypes=False,
    )
    found = pp.evaluate(rows, "y", predicted="guess", weight="n", frequency=True, confidence=0.9)
    assert_frame_equal(
        found, pp.evaluate(repeated, "y", predicted="guess", confidence=0.9), check_dtypes=False
    )


def test_heavy_rows_that_made_no_error_could_have():
    rows = [("a", "a")] * 90 + [("a", "b"), ("b", "a")] * 10 + [("b", "b")] * 90 + [("c", "c")] * 20
    frame = pl.DataFrame(rows, ["y", "z"], orient="row")
    tables = pp.one_vs_rest(frame, "y", "z", priors={"a": 0.02, "b": 0.02, "c": 0.96})
    assert (
        pp.score(tables, "ppv", confidence=0.95)["ppv_lower"][0] < 0.5
    )  # one error in c gives 0.26


def test_variances_follow_their_cells():
    table = pp.sweep(SAMPLED, "y", "s", weight="w").head(1)
    swapped = {"tp": "tn", "fp": "fn", "fn": "fp", "tn": "tp"}
    found = pp.score(table, "sensitivity", columns=swapped, confidence=0.95)
    assert found.row(0)[-2:] == pytest.approx(proportion_confint(100, 101, method="wilson"))


@pytest.mark.parametrize("missed", [2, 0])
def test_precision_is_a_plain_proportion_if_every_alert_was_reviewed(missed):
    kinds = [(1, 1, 1), (0, 1, 1), (1, 0, 1000), (0, 0, 1000)]
    rows = pl.DataFrame(np.repeat(kinds, [160, 40, missed, 998], axis=0), ["y", "z", "w"])
    found = ends(pp.labels("y", "z", weight="w").interval("ppv"), rows)
    assert found == pytest.approx(proportion_confint(160, 200, method="wilson"))
