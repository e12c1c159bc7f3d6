"""`evaluate`, against the expressions and functions that it puts together."""

import warnings

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.synthetic import ROWS

pytestmark = pytest.mark.usefixtures("backend")
TWO = ROWS.with_columns(s2=pl.col("s") + pl.col("w") - 1).with_columns(other=pl.col("s2") >= 0.5)


def test_evaluate_gives_each_model_its_difference_from_the_first(command):
    found = pp.evaluate(TWO, "y", score=["s", "s2"], by="g", threshold=0.5, prevalence=0.1)
    assert found.select("g", "model").rows() == [
        (g, model) for g in range(4) for model in ("s", "s2")
    ]
    assert found.filter(model="s")["roc_auc_difference"].is_null().all()
    new, old = pp.ranking("y", "s2"), pp.ranking("y", "s")
    expected = TWO.filter(g=3).select(
        pp.compare(new, old).difference("roc_auc"),
        pp.compare(new.cut(0.5), old.cut(0.5)).at(0.1).difference("ppv"),
    )
    for name in expected.columns:
        assert found.select(f"^{name}.*$").row(-1) == pytest.approx(
            tuple(expected[name].item().values())
        )
    labelled = pp.evaluate(TWO, "y", predicted=["guess", "other"], by="g", prevalence=0.1)
    assert_frame_equal(labelled.drop("model"), found.select(labelled.columns).drop("model"))
    TWO.write_parquet("t.parquet")
    command(
        "evaluate",
        "t.parquet",
        "--truth",
        "y",
        "--score",
        "s",
        "--score",
        "s2",
        "--by",
        "g",
        "--threshold",
        "0.5",
        "-p",
        "10%",
        "-o",
        "o.parquet",
    )
    assert_frame_equal(pl.read_parquet("o.parquet"), found)


PLACES = {0: 0.01, 1: 0.05, 2: 0.2, 3: 0.5}
LOCATED = TWO.with_columns(local=pl.col("g").replace_strict(PLACES))
KINDS = [
    {"predicted": ["guess", "other"]},
    {"score": ["s", "s2"], "threshold": 0.5, "weight": "w"},
    {"score": "s", "minimize": "expected_cost(5, 100)"},
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_column_of_prevalences_is_each_groups_own_number(kind):
    options = {"by": "g", "metrics": "ppv", **kind}
    found = pp.evaluate(LOCATED, "y", prevalence="local", **options)
    for group in (0, 2):
        expected = pp.evaluate(TWO.filter(g=group), "y", prevalence=PLACES[group], **options)
        assert_frame_equal(found.filter(g=group), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_scenarios_are_their_numbers_with_labels(kind):
    scenarios = pl.DataFrame({"place": ["clinic", "street"], "Prevalence": [0.2, 0.01]})
    found = pp.evaluate(TWO, "y", prevalence=scenarios.lazy(), metrics="ppv", **kind)
    expected = pp.evaluate(TWO, "y", prevalence=[0.2, 0.01], metrics="ppv", **kind)
    assert_frame_equal(found.drop("place"), expected)
    assert set(found.select("place", "prevalence").rows()) == set(scenarios.rows())


def test_a_prevalence_that_is_shown_is_used_or_draws_a_warning():
    rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1], "prevalence": 0.01})
    options = {"score": "s", "threshold": 0.5, "by": "prevalence"}
    with pytest.warns(pp.PrevalenceWarning, match="give `prevalence='prevalence'`"):
        assert pp.evaluate(rows, "y", **options)["ppv"].item() == 0.5
    with warnings.catch_warnings(action="error"):
        for prevalence in ("prevalence", pl.col("prevalence")):
            found = pp.evaluate(rows, "y", prevalence=prevalence, **options)
            assert found.select("^prevalence.*$", "ppv").row(0) == pytest.approx((0.01, 0.01))
    doubled = pp.evaluate(rows, "y", score="s", threshold=0.5, prevalence=pl.col("prevalence") * 2)
    assert doubled["ppv"].item() == pytest.approx(0.02)


def test_the_limits_of_a_prevalence_widen_those_of_the_metrics_as_in_score():
    uncertain = {"local": 0.1, "local_lower": 0.05, "local_upper": 0.2}
    rows = TWO.with_columns(**uncertain)
    options = {"metrics": "ppv", "confidence": 0.95}
    counts = TWO.select(pp.labels("y", "guess").cells()).with_columns(**uncertain)
    expected = pp.score(counts, prevalence="local", **options).select("^ppv.*$")
    scenario = pl.select(prevalence=0.1, prevalence_lower=0.05, prevalence_upper=0.2)
    for prevalence in ("local", scenario):
        found = pp.evaluate(rows, "y", predicted="guess", prevalence=prevalence, **options)
        assert_frame_equal(found.select("^ppv.*$"), expected)


def test_the_limits_of_a_prevalence_reach_rankings_and_differences():
    rows = ROWS.with_columns(pl.col("s").clip(0.01, 0.99))
    rows = rows.with_columns(local=0.01, local_lower=0.002, local_upper=0.05, t=pl.col("s") ** 2)
    options = {"threshold": 0.5, "metrics": ["ppv", "brier"], "confidence": 0.95}
    found = pp.evaluate(rows, "y", score=["s", "t"], prevalence="local", **options)
    t, s = (pp.ranking("y", name).at(0.01, limits=(0.002, 0.05)) for name in "ts")
    calls = pp.compare(*(pp.ranking("y", name).cut(0.5) for name in "ts"))
    for name, interval in {
        "average_precision": t.interval("average_precision"),
        "brier": t.interval("brier"),
        "brier_difference": pp.compare(t, s).difference("brier"),
        "ppv_difference": calls.at(0.01, limits=(0.002, 0.05)).difference("ppv"),
    }.items():
        expected = rows.select(interval).item()
        limits = found.select(f"{name}_lower", f"{name}_upper").row(1)
        assert limits == pytest.approx((expected["lower"], expected["upper"])), name


@pytest.mark.parametrize("confidence", [None, 0.9])
def test_a_chosen_threshold_has_the_limits_of_best_threshold(confidence):
    found = pp.evaluate(ROWS, "y", score="s", prevalence=0.001, metrics="f1", confidence=confidence)
    curve = pp.sweep(ROWS, "y", "s")
    best = pp.best_threshold(curve, "f1", prevalence=0.001, confidence=confidence or 0.95)
    assert_frame_equal(found.select("^f1.*$"), best.select("^f1.*$"))


def test_delong_is_for_the_auc_alone():
    options = {"score": ["s", "s2"], "threshold": 0.5, "confidence": 0.9, "metrics": "ppv"}
    found = pp.evaluate(TWO, "y", method="delong", **options)
    s2, s = pp.ranking("y", "s2"), pp.ranking("y", "s")
    asked = {"confidence": 0.9, "method": "delong"}
    auc, difference = TWO.select(
        s2.interval("roc_auc", **asked), pp.compare(s2, s).difference("roc_auc", **asked)
    ).row(0)
    assert found.select("^roc_auc.*$").row(1) == pytest.approx(
        (*auc.values(), *difference.values())
    )
    assert_frame_equal(
        found.drop("^roc_auc.*$"), pp.evaluate(TWO, "y", **options).drop("^roc_auc.*$")
    )


@pytest.mark.parametrize(
    ("prevalence", "message"),
    [
        ("local", "the same in every row of a group"),
        ("w", r"prevalence \(column 'w'\) must be between 0 and 1"),
        (pl.DataFrame({"place": ["a"]}), "need a 'prevalence' column"),
        (pl.DataFrame({"prevalence": [0.1]}).clear(), "has no rows"),
        (pl.DataFrame({"prevalence": [5.0]}), "between 0 and 1"),
        (["local"], "must be a number"),
    ],
)
def test_prevalences_that_are_refused(prevalence, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.evaluate(LOCATED, "y", predicted="guess", prevalence=prevalence)


def test_a_selector_gives_a_model_for_each_column():
    options = {"threshold": 0.5, "metrics": "ppv"}
    for selector, names in ((cs.starts_with("s"), ["s", "s2"]), (cs.ends_with("2"), ["s2"])):
        assert_frame_equal(
            pp.evaluate(TWO, "y", score=selector, **options),
            pp.evaluate(TWO, "y", score=names, **options),
        )


def test_expressions_of_one_column_do_not_overwrite_each_other():
    score = pl.col("s")
    options = {"threshold": 0.5, "metrics": "ppv"}
    found = pp.evaluate(TWO, score > 1, score=score * 2, by=score > 0, **options)
    stored = TWO.select(y=score > 1, doubled=score * 2, s=score > 0)
    assert_frame_equal(found, pp.evaluate(stored, "y", score="doubled", by="s", **options))


def test_a_column_of_prevalences_with_a_unit_or_half_an_interval():
    rows = TWO.with_columns(pl.lit(0.5).alias("local (%)"), half=0.1, half_lower=0.05)
    for given in ("local (%)", pl.col("local (%)")):
        with pytest.raises(pp.PrevalenceError, match=r"states a unit.* / 100"):
            pp.evaluate(rows, "y", predicted="guess", prevalence=given)
        with pytest.raises(pp.PrevalenceError, match=r"states a unit.* / 100"):
            pp.calibration(rows, "y", "s", prevalence=given)
    divided = pl.col("local (%)") / 100
    assert pp.evaluate(rows, "y", predicted="guess", prevalence=divided)["prevalence"][0] == 0.005
    pp.calibration(rows, "y", pl.col("s").clip(0, 1), prevalence=divided)
    with pytest.raises(pp.PrevalenceError, match="'half_lower' is one limit of 'half'"):
        pp.evaluate(rows, "y", predicted="guess", prevalence="half")


def test_no_usable_row_gives_no_threshold():
    found = pp.evaluate(TWO.clear(3), "y", score="s", metrics="ppv")
    assert found.select("roc_auc", "threshold", "ppv").rows() == [(None, None, None)]


@pytest.mark.parametrize("threshold", [[0.5, 5], {"ten": 5, "s": 0.5}])
def test_a_threshold_for_each_model(threshold):
    rows = ROWS.with_columns(ten=pl.col("s") * 10)
    found = pp.evaluate(rows, "y", score=["s", "ten"], threshold=threshold)
    assert found["threshold"].to_list() == [0.5, 5]
    assert found["tp"].to_list() == [(ROWS["y"] & (ROWS["s"] >= 0.5)).sum()] * 2
    assert found["sensitivity_difference"][1] == 0


@pytest.mark.parametrize("threshold", [[1, 2, 3], [], {"s": 1}, {"s": 1, "x": 2}, [1, None]])
def test_thresholds_that_do_not_fit_the_models(threshold):
    with pytest.raises(pp.OptionError, match="threshold"):
        pp.evaluate(ROWS, "y", score=["s", "w"], threshold=threshold)


def test_losses_and_their_paired_differences():
    from sklearn.metrics import brier_score_loss, log_loss

    rows = ROWS.select("y", a=1 / (1 + (-pl.col("s")).exp()), b=1 / (1 + (1 - pl.col("s")).exp()))
    asked = {"metrics": ["brier", "ppv", "log_loss"], "confidence": 0.95}
    found = pp.evaluate(rows, "y", score=["a", "b"], **asked).row(1, named=True)
    for name, loss in (("brier", brier_score_loss), ("log_loss", log_loss)):
        assert found[name] == pytest.approx(loss(rows["y"], rows["b"]))
        difference = found[name] - loss(rows["y"], rows["a"])
        assert found[f"{name}_difference"] == pytest.approx(difference)
        assert found[f"{name}_difference_lower"] < difference < found[f"{name}_difference_upper"]
    with pytest.raises(pp.OptionError, match="brier needs `score=`"):
        pp.evaluate(ROWS, "y", predicted="guess", metrics="brier")


@pytest.mark.parametrize(
    ("indeterminate", "cells"),
    [
        ("exclude", (2, 1, 0, 1)),
        ("negative", (2, 1, 1, 3)),
        ("positive", (3, 3, 0, 1)),
        ("wrong", (2, 3, 1, 1)),
    ],
)
def test_indeterminate_results(indeterminate, cells):
    rows = pl.DataFrame(
        {
            "y": ["+", "+", "+", "-", "-", "-", "-", "lost"],
            "z": ["+", "+", "?", "?", "void", "+", "-", "+"],
        }
    )
    options = {"predicted": "z", "positive": "+", "negative": "-"}
    found = pp.evaluate(rows, "y", indeterminate=indeterminate, **options)
    assert found["tp", "fp", "fn", "tn"].row(0) == cells
    assert found["indeterminate", "indeterminate_truth"].row(0) == (3, 1)
    with pytest.raises(pp.PrevalenceError, match="`indeterminate=`"):
        pp.evaluate(rows, "y", **options)


@pytest.mark.parametrize(
    ("truth", "predicted", "options"),
    [
        ([2, 1, 2], [1, 0, 1], {"positive": 2}),
        ([3, 7, 3], [5, 7, 5], {"positive": 3}),
        ([1, 2, 3], [0, 1, 0], {"positive": 3}),
        ([2, 5, 2], [1, 0, 1], {"positive": 2, "negative": 5, "indeterminate": "exclude"}),
        ([*"aba"], [*"xyx"], {"positive": "a", "negative": "b", "indeterminate": "negative"}),
    ],
)
def test_two_codings_of_a_label_are_refused(truth, predicted, options):
    with pytest.raises(pp.PrevalenceError, match="write all the labels alike"):
        pp.evaluate(pl.DataFrame({"y": truth, "z": predicted}), "y", predicted="z", **options)


@pytest.mark.parametrize("predicted", [[1, 1, 1], [1.0, 1.0, 1.0], [False, False, False]])
def test_a_model_may_call_nothing_positive(predicted):
    rows = pl.DataFrame({"y": [2, 1, 2], "z": predicted})
    assert pp.evaluate(rows, "y", predicted="z", positive=2)["tp", "fn"].row(0) == (0, 2)


@pytest.mark.parametrize("model", [{"predicted": "z"}, {"score": "s"}])
def test_no_rows(model):
    rows = pl.DataFrame(schema={"y": pl.String, "z": pl.String, "s": pl.Float64})
    assert pp.evaluate(rows, "y", **model)["sensitivity"].to_list() == [None]


def test_a_misspelt_negative_label_draws_a_warning():
    rows = pl.DataFrame({"y": ["pos", "pos", "neg"], "call": ["pos", "not found", "not found"]})
    options = {"positive": "pos", "indeterminate": "exclude", "metrics": "sensitivity"}
    with pytest.warns(pp.PrevalenceWarning, match="no label in 'call' is negative.*'not found'"):
        pp.evaluate(rows, "y", predicted="call", negative="neg", **options)
    found = pp.evaluate(rows, "y", predicted="call", negative=["neg", "not found"], **options)
    assert found["sensitivity"].item() == 0.5


def test_the_note_counts_each_row_that_is_left_out_under_one_reason(caplog):
    rows = pl.DataFrame(
        {
            "y": ["pos", "neg", "not done", None, "neg", "neg"],
            "s": [0.9, 0.1, None, 0.5, None, None],
        }
    )
    pp.evaluate(rows, "y", score="s", threshold=0.5, positive="pos", negative="neg")
    assert (
        "left out 4 rows: 1 row with an indeterminate truth; 1 row with a missing truth; "
        "2 rows with a missing score"
    ) in caplog.text


OWN_CUTS = pl.DataFrame(
    {
        "site": [*"aaabbbb"],
        "y": [1, 1, 0, 1, 0, 0, 1],
        "s": [5, 2, 3, 6, 6, 1, 9],
        "cut": [3, 3, 3, 7, 5, 5, None],
    }
)


@pytest.mark.parametrize("cut", ["cut", pl.col("cut") + 0])
def test_each_row_may_have_its_own_threshold(cut, caplog):
    def found(**options):
        result = pp.evaluate(OWN_CUTS, "y", score="s", threshold=cut, **options)
        return result.select("threshold", "tp", "fp", "fn", "tn").rows()

    assert found() == [(None, 1, 2, 2, 1)]
    assert "left out 1 row with a missing threshold" in caplog.text
    assert found(by="site") == [(3, 1, 1, 1, 0), (None, 0, 1, 1, 1)]
    assert found(lower_is_positive=True) == [(None, 2, 2, 1, 1)]
    options = {"cluster": "site", "metrics": "sensitivity", "confidence": 0.9}
    limits = pp.evaluate(OWN_CUTS, "y", score="s", threshold=cut, **options)
    test = pp.ranking("y", "s", cluster="site").cut(cut)
    expected = OWN_CUTS.select(test.interval("sensitivity", confidence=0.9)).item()
    assert limits.select("^sensitivity.*$").row(0) == pytest.approx(tuple(expected.values()))


def test_a_column_of_thresholds_for_one_model_of_several():
    rows = OWN_CUTS.with_columns(t="s")
    for threshold in (["cut", 6], {"t": 6, "s": pl.col("cut")}):
        found = pp.evaluate(rows, "y", score=["s", "t"], threshold=threshold)
        assert found["threshold", "tp", "fp"].rows() == [(None, 1, 2), (6, 2, 1)]
    audited = pp.evaluate(rows, "y", score="s", threshold="cut", by="site", audit=True)
    assert audited["threshold", "rows"].rows() == [(3, 3), (None, 3)]
    for mistake, message in (
        ("absent", "threshold: there is no column 'absent'"),
        ("site", r"threshold \(column 'site'\) has type"),
        (pl.col("cut", "t"), "threshold must be one column"),
    ):
        with pytest.raises(pp.PrevalenceError, match=message):
            pp.evaluate(rows, "y", score="s", threshold=mistake)


@pytest.mark.parametrize("shown", [["ppv"], []])
@pytest.mark.parametrize(("bar", "expected"), [(0.2, "pass"), (0.21, "uncertain"), (0.9, "fail")])
def test_a_verdict_at_a_chosen_threshold_goes_by_the_limits_shown(shown, bar, expected):
    random = np.random.default_rng(0)
    y = random.random(600) < 0.3
    rows = pl.DataFrame({"y": y, "s": random.normal(2 * y)})
    rule = {"maximize": "sensitivity", "at_least": {"ppv": 0.2}, "confidence": 0.95}
    metrics = [*shown, f"verdict(ppv, at_least={bar})"]
    found = pp.evaluate(rows, "y", score="s", prevalence=0.02, metrics=metrics, **rule)
    assert found["ppv_lower", "ppv_verdict"].row(0) == (0.2, expected)
