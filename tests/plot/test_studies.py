"""The charts of a review: `forest` and `sroc`."""

import math

import numpy as np
import polars as pl
import pytest
import vl_convert
from scipy import stats
from scipy.special import logit

import polars_prevalence as pp
from tests.studies.simulation import head_to_head, simulated, tables


def renders(chart):
    return "<svg" in vl_convert.vegalite_to_svg(chart.to_json())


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
        assert renders(chart)


def test_a_forest_plot_keeps_each_study_under_its_own_test():
    studies = simulated(4).with_columns(study=pl.Series([*"pqrs"]), test=pl.Series([*"BABA"]))
    lines = pp.plot.forest(studies, by="test", label=[], model="fixed").data
    assert [text[:14] for text in lines["text"]] == [
        *("B", "p", "r", "Pooled (2 stud"),
        *("A", "q", "s", "Pooled (2 stud"),
    ]
    assert pp.plot.forest(studies).data["line"].to_list() == [0, 1, 2, 3, 4, 5]


def test_a_forest_plot_groups_by_level_and_shows_what_pool_gives():
    studies = head_to_head(3).reverse()
    studies = pl.concat([studies, studies.head(1).with_columns(test=None)])
    options = {"covariate": "test", "study": "study", "quantile": "normal", "confidence": 0.8}
    with pytest.warns(pp.PrevalenceWarning, match="left out 1 row"):
        chart, pooled = pp.plot.forest(studies, **options), pp.pool(studies, **options)
    assert [text[:14] for text in chart.data["text"]] == [
        *("A", "s2", "s1", "s0", "Pooled (3 stud", "A new setting"),
        *("B", "s2", "s1", "s0", "Pooled (3 stud", "A new setting"),
        *("(missing)", "s2"),
    ]
    assert chart.data.filter(kind="pool")["specificity_lower"].equals(pooled["specificity_lower"])
    own = pp.score(studies.tail(1), "sensitivity", confidence=0.8)
    assert chart.data["sensitivity_lower"][-1] == own["sensitivity_lower"].item()
    assert "80% limits" in chart.title.subtitle[0]


def test_a_forest_plot_of_a_trend_has_a_summary_for_each_value():
    studies = simulated(3).with_columns(year=pl.Series([1998, 2004, 2011]))
    chart = pp.plot.forest(studies, covariate="year", at=[2001, 2006], label=pl.col("year") % 100)
    texts = [text.partition(" (")[0] for text in chart.data["text"]]
    assert texts == [
        *("98, year 1998", "4, year 2004", "11, year 2011"),
        *("At year 2001", "A new setting", "At year 2006", "A new setting"),
    ]
    assert renders(pp.plot.sroc(studies, covariate="year", curve=True))


def test_a_pooled_row_says_how_many_studies_it_rests_on():
    studies = pl.concat([simulated(9), tables((0, 0, 3, 40)), simulated(1)])
    with pytest.warns(pp.PrevalenceWarning, match="left out 1 row"):
        lines = pp.plot.forest(studies.with_columns(g=pl.int_range(11) // 10), by="g").data
    texts = lines.filter(kind="pool")["text"].to_list()
    assert texts == ["Pooled (9 of 10 studies)", "Pooled (1 study)"]


def test_control_characters_in_names_become_spaces():
    studies = simulated(3).with_columns(study=pl.lit("Lee\x0b2009"), test=pl.lit("CT\x01scan"))
    forest = pp.plot.forest(studies, by="test")
    assert [text[:8] for text in forest.data["text"][:2]] == ["CT scan", "Lee 2009"]
    assert pp.plot.sroc(studies, by="test").layer[2].data["group"].item() == "CT scan"


def test_a_study_without_false_positives_does_not_stretch_the_curve():
    studies = pl.concat([simulated(8), tables((40, 10, 0, 200))])
    curve = pp.plot.sroc(studies, curve=True).layer[1].data.filter(region="Summary curve")
    assert curve["fpr"].min() == pytest.approx(0.5 / 200)


def test_the_normal_quantile_gives_the_chi_square_region():
    studies = simulated(9)
    row = pp.pool(studies).row(0, named=True)
    paths = pp.plot.sroc(studies, quantile="normal", confidence=0.9).layer[1].data
    highest = paths.filter(region="90% confidence region")["sensitivity"].max()
    reach = (logit(highest) - logit(row["sensitivity"])) / row["logit_sensitivity_se"]
    assert reach == pytest.approx(math.sqrt(stats.chi2.ppf(0.9, 2)), rel=1e-3)


@pytest.mark.parametrize("quantile", ["t", "normal"])
def test_the_charts_agree_with_the_prediction_intervals(quantile):
    studies = simulated(9)
    row = pp.pool(studies, quantile=quantile).row(0, named=True)
    line = pp.plot.forest(studies, quantile=quantile).data.row(-1, named=True)
    assert (line["text"], line["sensitivity"]) == ("A new setting", None)
    for name in ("sensitivity_lower", "specificity_upper"):
        assert line[name] == row[name.replace("_", "_prediction_")]

    paths = pp.plot.sroc(studies, quantile=quantile).layer[1].data
    highest = paths.filter(region="95% prediction region")["sensitivity"].max()
    region, interval = logit([highest, row["sensitivity_prediction_upper"]]) - logit(
        row["sensitivity"]
    )
    for_two_rates = math.sqrt(2 * stats.f.ppf(0.95, 2, 7)) / stats.t.ppf(0.975, 7)
    assert region / interval == pytest.approx(for_two_rates, rel=1e-3)


def test_the_summary_curve_is_rutter_and_gatsonis_s_over_the_observed_range():
    studies = simulated(9)
    row = pp.pool(studies).row(0, named=True)
    curve = pp.plot.sroc(studies, curve=True).layer[1].data.filter(region="Summary curve")
    observed = studies["fp"] / (studies["fp"] + studies["tn"])
    assert (curve["fpr"].min(), curve["fpr"].max()) == pytest.approx(
        (observed.min(), observed.max())
    )
    # In the hierarchical model's terms: logit TPR = Λ·exp(-β/2) + exp(-β)·logit FPR.
    beta = math.log(row["tau_specificity"] / row["tau_sensitivity"])
    accuracy = math.exp(beta / 2) * logit(row["sensitivity"])
    accuracy += math.exp(-beta / 2) * logit(row["specificity"])
    expected = accuracy * math.exp(-beta / 2) + math.exp(-beta) * logit(curve["fpr"].to_numpy())
    assert logit(curve["sensitivity"].to_numpy()) == pytest.approx(expected)
    assert "Summary curve" not in pp.plot.sroc(studies).layer[1].data["region"]
    without = pp.plot.sroc(studies, curve=True, model="fixed")
    assert "no curve" in " ".join(without.title.subtitle)


@pytest.mark.parametrize("grouping", ["by", "covariate"])
def test_a_line_joins_the_rows_of_each_study(grouping):
    studies = head_to_head(4).head(7)
    chart = pp.plot.sroc(studies, study="study", **{grouping: "test"})
    joined = chart.layer[3].data.group_by("pair", maintain_order=True).agg("sensitivity")
    expected = (studies["tp"] / (studies["tp"] + studies["fn"])).to_numpy()[
        [[0, 4], [1, 5], [2, 6]]
    ]
    assert np.array(joined["sensitivity"].to_list()) == pytest.approx(expected)
    assert renders(chart)
