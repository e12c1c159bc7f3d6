import json
from pathlib import Path

import altair as alt
import numpy as np
import polars as pl
import pytest
import vl_convert
from scipy import integrate

import polars_prevalence as pp
from tests.synthetic import ROWS

CATALOGUE = pl.read_csv(Path(__file__).parents[2] / "data" / "diagnostic_tests.csv")
COUNTS = pl.DataFrame(
    {
        "a.b [c]": ["x", "x", None],
        "tp": [27, 0, 9],
        "fp": [0, 3, 9],
        "fn": [3, 0, 1],
        "tn": [80, 7, 9],
    }
)
BARE = pl.DataFrame({"sens": [0.9], "spec": [0.95]})
CHARTS = {
    "predictive_values": lambda frame: pp.plot.predictive_values(frame),
    "ppv_on_a_log_axis": lambda frame: pp.plot.predictive_values(frame, metric="ppv", log=True),
    "headroom": lambda frame: pp.plot.headroom(frame),
    "ratios": lambda frame: pp.plot.ratios(frame),
    "roc_space": lambda frame: pp.plot.roc_space(frame),
    "intervals": lambda frame: pp.plot.intervals(frame, prevalence=0.01),
    "infinite_intervals": lambda frame: pp.plot.intervals(frame, "lr_positive"),
    "people": lambda frame: pp.plot.people(frame, prevalence=0.01),
}


def drawn(chart):
    """The chart as SVG text. Altair's row limit is on, and the spec must be valid JSON."""
    assert isinstance(chart, alt.TopLevelMixin)
    return vl_convert.vegalite_to_svg(json.dumps(chart.to_dict(), allow_nan=False))


def data(chart, layer):
    own = chart.layer[layer].data
    return chart.data if own is alt.Undefined else own


@pytest.mark.parametrize("name", CHARTS)
def test_every_chart_draws_from_every_kind_of_table(name):
    for frame in (CATALOGUE, COUNTS.lazy(), BARE.to_pandas()):
        assert "role-mark" in drawn(CHARTS[name](frame))
    with pytest.raises(pp.PrevalenceError, match="no rows"):
        CHARTS[name](BARE.clear())


@pytest.mark.parametrize("name", CHARTS)
def test_large_input_is_thinned_and_the_chart_says_so(name):
    share = np.linspace(0.01, 0.99, 50_000)
    chart = CHARTS[name](pl.DataFrame({"sens": share, "spec": 1 - share**3}))
    assert "50,000" in " ".join(chart.title.subtitle)
    assert "50,000" in drawn(chart)


def test_curves_and_marks_have_the_right_values():
    chart = pp.plot.predictive_values(BARE, metric="ppv")
    p, ppv = data(chart, 1).select("prevalence", "value").to_numpy().T
    assert ppv == pytest.approx(0.9 * p / (0.9 * p + 0.05 * (1 - p)))
    assert data(chart, 2).select("symbol", "prevalence").row(0) == ("φe", pytest.approx(0.19074357))
    assert data(chart, 0)["lower"].is_null().all()
    assert data(pp.plot.predictive_values(COUNTS.head(1)), 0)["lower"].is_not_null().all()


def test_people_add_up():
    captions = data(pp.plot.people(BARE, prevalence=0.013), 1)["text"].to_list()
    assert captions == ["12 found", "49 false alarms", "1 missed", "938 rightly cleared"]


def test_ranking_is_by_the_lower_limit_and_limits_of_no_width_come_last():
    frame = pl.DataFrame(
        {
            "test": ["small", "large", "flat"],
            "sens": 0.9,
            "spec": [1.0, 0.99, 1],
            "spec_lower": [0.9, 0.98, 1],
            "spec_upper": 1.0,
        }
    )
    assert data(pp.plot.intervals(frame, "specificity"), 0)["test"].to_list() == [
        "large",
        "small",
        "flat",
    ]
    assert data(pp.plot.intervals(frame, "fpr", highest=False, top=1), 0)["test"].to_list() == [
        "large"
    ]


def test_sweeps():
    curve = pp.sweep(ROWS, "y", "s", by="g")
    roc = data(pp.plot.roc_curve(curve), 1).filter(curve="2")
    area = ROWS.filter(g=2).select(pp.ranking("y", "s").roc_auc()).item()
    assert integrate.trapezoid(roc["sensitivity"], roc["fpr"]) == pytest.approx(area)
    chart = pp.plot.pr_curve(curve, prevalence=[0.01, 0.5])
    ends = chart.data.group_by("at", "curve", maintain_order=True).last()
    assert ends["precision"].to_list() == pytest.approx([0.01, 0.5] * 4)
    assert "Prevalence" in drawn(chart)


def test_a_thinned_curve_keeps_its_area():
    generator = np.random.default_rng(0)
    y = generator.random(200_000) < 0.5
    rows = pl.DataFrame({"y": y, "s": generator.normal(2 * y)})
    curve = pp.sweep(rows, "y", "s")
    chart = pp.plot.pr_curve(curve, prevalence=0.001)
    assert "Thinned from 200,000" in drawn(chart)
    area = (chart.data["recall"].diff() * chart.data["precision"]).sum()
    assert area == pytest.approx(
        rows.select(pp.ranking("y", "s").average_precision(0.001)).item(), rel=0.02
    )
    assert "Thinned" in drawn(pp.plot.roc_curve(curve))


def test_charts_read_units_as_score_does():
    shares = pl.DataFrame({"TP (%)": [9], "FP (%)": [1], "FN (%)": [1], "TN (%)": [89]})
    with pytest.warns(pp.PrevalenceWarning, match="headed as percentages"):
        assert pp.plot.intervals(shares, prevalence=0.1).data["lower"].item() is None
    test, percent = pl.DataFrame({"sens": [0.9], "spec": [0.95]}), ["prevalence"]
    chart = pp.plot.intervals(test, prevalence=0.01, percent=percent)
    assert "at 1% prevalence" in chart.title.text
    assert chart.data["value"].item() == pytest.approx(2 / 13)
    assert pp.plot.predictive_values(test, percent=percent).layer[0].data["prevalence"].max() > 0.99


def test_the_best_on_a_metric_that_should_be_low():
    tests = pl.DataFrame({"test": ["poor", "good"], "sens": 0.9, "spec": [0.6, 0.99]})
    assert pp.plot.intervals(tests, "fdr", prevalence=0.1, top=1).data["test"].item() == "good"


def test_the_reliability_diagram_needs_both_columns_and_states_its_level():
    rows = ROWS.with_columns(p=1 / (1 + (-pl.col("s")).exp()))
    with pytest.raises(pp.OptionError, match="both truth and probability"):
        pp.plot.calibration(rows, "y")
    assert "90% limits" in " ".join(
        pp.plot.calibration(rows, "y", "p", confidence=0.9).title.subtitle
    )
