import math

import numpy as np
import polars as pl
import pytest
import vl_convert
from scipy import stats
from scipy.special import expit, logit

import polars_prevalence as pp


def simulated(studies, seed=0, people=(40, 200)):
    random = np.random.default_rng(seed)
    rates = expit(random.multivariate_normal([1.5, 2], [[0.49, -0.21], [-0.21, 0.36]], studies)).T
    n = random.integers(*people, (2, studies))
    tp, tn = random.binomial(n, rates)
    return pl.DataFrame({"tp": tp, "fn": n[0] - tp, "fp": n[1] - tn, "tn": tn})


def test_the_charts_of_a_review():
    studies = simulated(700).with_columns(
        study=pl.format("s{}", 700 - pl.int_range(700)), g=pl.int_range(700) // 697
    )
    lines = pp.plot.forest(studies, by="g").data
    assert lines.filter(kind="study")["text"].to_list() == studies["study"].to_list()
    assert lines.filter(kind="pool")["sensitivity"].to_list() == pytest.approx(
        pp.pool(studies, by="g")["sensitivity"].to_list()
    )
    few = studies.head(9)
    row, region = (
        pp.pool(few).row(0, named=True),
        pp.plot.sroc(few).layer[1].data.filter(region="95% confidence region"),
    )
    reach = (logit(region["sensitivity"].max()) - logit(row["sensitivity"])) / row[
        "logit_sensitivity_se"
    ]
    assert reach == pytest.approx(math.sqrt(2 * stats.f.ppf(0.95, 2, 7)), rel=1e-3)
    for chart in (pp.plot.forest(few), pp.plot.sroc(studies, by="g"), pp.plot.sroc(few.head(1))):
        assert "<svg" in vl_convert.vegalite_to_svg(chart.to_json())


def test_a_forest_plot_keeps_each_study_under_its_own_test():
    studies = simulated(4).with_columns(study=pl.Series([*"pqrs"]), g=pl.Series([*"BABA"]))
    lines = pp.plot.forest(studies, by="g").data
    assert [text[:14] for text in lines["text"]] == [
        *("B", "p", "r", "Pooled (2 of 2"),
        *("A", "q", "s", "Pooled (2 of 2"),
    ]
    assert pp.plot.forest(studies).data["line"].to_list() == [0, 1, 2, 3, 4]
