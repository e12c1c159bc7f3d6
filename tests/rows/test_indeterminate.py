"""`negative=`, `indeterminate=` and `lower_is_positive=`."""

import polars as pl
import pytest
from sklearn import metrics

import polars_prevalence as pp
from polars_prevalence._rows.label_rule import LabelRule, is_indeterminate
from tests.synthetic import ROWS

RAISES = pl.exceptions.InvalidOperationError
NAMED = {"positive": "pos", "negative": ["neg", "trace"]}
ASSAY = pl.DataFrame(
    [
        ("pos", "POS "),
        ("pos", "neg"),
        ("neg", "pos"),
        ("Trace", "trace"),
        ("pos", "equivocal"),
        ("neg", "equivocal"),
        ("neg", "invalid"),
        ("not done", "pos"),
        ("pos", "NA"),
        (None, "neg"),
    ],
    ["y", "z"],
    orient="row",
)


def cells(frame, **keywords):
    return frame.select(pl.col("y").prevalence.labels("z", **keywords).cells()).row(0)


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("exclude", (1, 1, 1, 1)),
        ("negative", (1, 1, 2, 3)),
        ("positive", (2, 3, 1, 1)),
        ("wrong", (1, 3, 2, 1)),
    ],
)
def test_each_way_to_count_an_indeterminate_prediction(policy, expected):
    for dtype in (pl.String, pl.Categorical):
        assert cells(ASSAY.cast(dtype), **NAMED, indeterminate=policy) == expected
    codes = {"pos": 1, "neg": 0, "trace": 0, "na": None}
    text = pl.all().str.strip_chars().str.to_lowercase()
    numbers = ASSAY.select(pl.when(text.is_not_null()).then(text.replace_strict(codes, default=9)))
    assert cells(numbers, negative=0, indeterminate=policy) == expected


def test_an_indeterminate_prediction_is_invalid_by_default():
    with pytest.raises(RAISES, match=r"has the label 'equivocal'.*indeterminate="):
        cells(ASSAY, **NAMED)
    assert cells(ASSAY, **NAMED, strict=False) == (1, 1, 1, 1)


def test_labels_that_never_match_are_refused():
    rows = pl.DataFrame({"y": ["fraud", "fine"], "z": ["block", "allow"]})
    with pytest.raises(RAISES, match="has the label 'block'"):
        cells(rows, positive="fraud", negative="fine")


def test_indeterminate_labels_can_be_counted():
    rule = LabelRule(**NAMED)
    flags = {
        "y": is_indeterminate("y", "truth", rule),
        "z": is_indeterminate("z", "predicted", rule),
    }
    assert ASSAY.select(**flags).sum().row(0) == (1, 3)


def test_boolean_predictions_and_classes_that_differ_only_in_case():
    rows = pl.DataFrame({"y": ["A", "a", "a", "b"], "z": [True, True, False, True]})
    for frame in (rows, rows.cast(pl.String)):
        assert cells(frame, positive="A", negative="a") == (1, 1, 0, 1)
    numbers = rows.with_columns(y=pl.Series([2, 3, 3, 4]))
    assert cells(numbers, positive=2, negative=3, indeterminate="wrong") == (1, 1, 0, 1)


@pytest.mark.parametrize(("label", "message"), [("0.7", "probabilities"), ("#REF!", "mend")])
def test_a_fault_is_not_indeterminate(label, message):
    with pytest.raises(RAISES, match=message):
        cells(pl.DataFrame({"y": ["pos"], "z": [label]}), **NAMED, indeterminate="negative")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"negative": "neg"}, "name the positive label"),
        ({"negative": []}, "is empty"),
        ({"negative": [None]}, "negative must be text"),
        ({"positive": "a", "negative": ["b", "a "]}, "both positive and negative"),
        ({"indeterminate": "wrong"}, "name the negative ones"),
        ({"negative": 0, "indeterminate": "drop"}, "must be exclude"),
    ],
)
def test_a_rule_that_makes_no_sense(keywords, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.labels("y", "z", **keywords)


def test_a_ranking_leaves_out_an_indeterminate_truth():
    rows = pl.DataFrame({"y": ["pos", "neg", "not done"], "s": [2, 1, 3]})
    assert rows.select(pp.ranking("y", "s", **NAMED).roc_auc()).item() == 1


def test_lower_is_positive():
    ranking = pl.col("y").prevalence.ranking("s", lower_is_positive=True)
    y = ROWS["y"].to_numpy()
    s = ROWS["s"].to_numpy()
    rare = ranking.at(0.1)
    found = ROWS.select(rare.roc_auc(), ranking.average_precision(), rare.cut(s[0]).sensitivity())
    expected = (
        metrics.roc_auc_score(y, -s),
        metrics.average_precision_score(y, -s),
        metrics.recall_score(y, s <= s[0]),
    )
    assert found.row(0) == pytest.approx(expected)
    with pytest.raises(pp.PrevalenceError, match="no Brier score"):
        rare.brier()
