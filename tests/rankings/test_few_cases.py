"""The AUC's limits and p-values keep their level when one class is small."""

import numpy as np
import polars as pl
import pytest

import polars_prevalence as pp
from benchmarks.coverage import aucs


@pytest.mark.parametrize(("cases", "auc"), [(30, 0.86), (50, 0.92)])
def test_the_lower_limit_is_seldom_too_high(cases, auc):
    found = aucs.limits(cases, auc, 1000)
    assert found["default too high"] <= 0.05 < found["delong too high"]
    assert found["default width"] < 1.3 * found["delong width"]


def test_equal_models_with_two_cases_seldom_differ():
    found = aucs.false_alarms(2, (0.05, 0.001), 1000)
    assert found["default 0.05"] <= 0.05
    assert found["default 0.001"] <= 0.001
    assert found["delong 0.001"] > 0.01


@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"cluster": "id"}])
def test_two_cases_that_agree_prove_little(design):
    scores = np.linspace(0, 1, 200)
    rows = pl.DataFrame(
        {"y": [1, 1] + [0] * 200, "s": [0.9, 0.91, *scores], "t": [0.6, 0.63, *scores]}
    ).with_columns(id=pl.int_range(202) % 40, w=1 + pl.int_range(202) % 3)
    both = pp.compare(*(pp.ranking("y", name, **design) for name in "st"))
    assert rows.select(both.difference("roc_auc")).item()["p_value"] > 0.01


def test_a_small_perfect_study_does_not_beat_a_large_good_one():
    y = np.arange(2000) % 2
    rows = pl.DataFrame({"y": y, "s": np.random.default_rng(0).normal(2.3 * y)})
    small = pp.ranking(pl.when(pl.int_range(pl.len()) < 20).then("y"), pl.col("y") * 1.0)
    found = rows.select(pp.compare(small, pp.ranking("y", "s")).difference("roc_auc")).item()
    assert found["lower"] < 0 < found["estimate"]
    assert found["p_value"] > 0.05


def test_a_verdict_takes_the_method():
    y = np.arange(60) % 2
    rows = pl.DataFrame({"y": y, "s": np.random.default_rng(0).normal(1.5 * y)})
    ranking = pp.ranking("y", "s")
    bar = rows.select(ranking.interval("roc_auc", method="delong")).item()["lower"]
    assert rows.select(ranking.verdict("roc_auc", at_least=bar, method="delong")).item() == "pass"
    assert rows.select(ranking.verdict("roc_auc", at_least=bar)).item() == "uncertain"
