"""`pp.labels`: which labels are positive, negative or missing, and how rows are counted."""

import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics

import polars_prevalence as pp
from tests.synthetic import ROWS

RAISES = pl.exceptions.InvalidOperationError


def cells(truth, predicted, **keywords):
    return (
        pl.DataFrame({"y": truth, "z": predicted})
        .select(pp.labels("y", "z", **keywords).cells())
        .row(0)[:4]
    )


@pytest.mark.parametrize("weight", [None, "w"])
def test_scikit_learn_in_every_context(weight):
    ranking = pl.col("y").prevalence.ranking("s", weight=weight)
    counts = pl.col("y").prevalence.labels("guess", weight=weight)
    exprs = [*counts.cells()[:4], counts.mcc(), ranking.cut(0.5).f1(), ranking.roc_auc()]
    exprs += [ranking.average_precision(), ranking.average_precision(0.02).alias("rare")]
    grouped = ROWS.group_by("g").agg(exprs).sort("g")
    for engine in ("in-memory", "streaming"):
        assert_frame_equal(
            ROWS.lazy().group_by("g").agg(exprs).sort("g").collect(engine=engine), grouped
        )
    windows = ROWS.select("g", *(expr.over("g") for expr in exprs))
    assert_frame_equal(windows.unique("g").sort("g"), grouped)
    for group, *ours in grouped.rows():
        rows = ROWS.filter(g=group)
        assert rows.select(exprs).row(0) == pytest.approx(ours)
        assert rows.lazy().select(exprs).collect(engine="streaming").row(0) == pytest.approx(ours)
        y, s, guess = (rows[name].to_numpy() for name in ("y", "s", "guess"))
        w = rows["w"].to_numpy() if weight else np.ones(len(y))
        tn, fp, fn, tp = metrics.confusion_matrix(y, guess, sample_weight=w).ravel()
        rare = w * np.where(y, 0.02 / w[y].sum(), 0.98 / w[~y].sum())
        theirs = [tp, fp, fn, tn, metrics.matthews_corrcoef(y, guess, sample_weight=w)]
        theirs += [
            metrics.f1_score(y, guess, sample_weight=w),
            metrics.roc_auc_score(y, s, sample_weight=w),
        ]
        theirs += [metrics.average_precision_score(y, s, sample_weight=each) for each in (w, rare)]
        assert ours == pytest.approx(theirs, rel=1e-12)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["well", "sick", "other"])])
def test_text_labels_need_the_positive_one(dtype):
    truth = pl.Series(["sick"] * 4 + ["well"] * 4 + ["other", None], dtype=dtype)
    predicted = pl.Series(["sick"] * 3 + ["well"] * 6 + ["sick"], dtype=dtype)
    named = {"positive": "sick", "negative": ["well", "other"]}
    assert cells(truth, predicted, **named) == (3, 0, 1, 5)
    assert cells(truth, predicted == "sick", **named) == (3, 0, 1, 5)
    assert cells(truth, predicted, positive=["sick", "other"]) == (3, 0, 2, 4)
    for keywords in ({}, {"positive": 1}):
        with pytest.raises(RAISES, match="positive="):
            cells(truth, predicted, **keywords)


@pytest.mark.parametrize("dtype", [pl.Boolean, pl.Int8, pl.UInt64, pl.Float32, pl.Decimal(3, 2)])
def test_binary_labels(dtype):
    truth, predicted = (pl.Series(labels).cast(dtype) for labels in ([1, 1, 0, None], [1, 0, 0, 1]))
    assert cells(truth, predicted) == (1, 0, 1, 1)
    assert cells(truth, predicted, positive=0) == (1, 1, 0, 1)


@pytest.mark.parametrize("other", [-1, 2, 256, 0.5])
def test_other_numbers_need_the_positive_one(other):
    labels = pl.Series([1, other, other], strict=False)
    with pytest.raises(RAISES, match=rf"has the label '{other}'.*positive="):
        cells(labels, [1, 0, 0])
    assert cells(labels, labels, positive=other) == (2, 0, 0, 1)
    assert cells(labels, labels, strict=False) == (1, 0, 0, 0)
    with pytest.raises(RAISES, match="cannot hold `positive='1'`"):
        cells(labels, labels, positive="1")


MISCODED = [
    (["pos", "neg", "pos"], ["Positive", "Negative", "Negative"], "pos", "'Negative', 'Positive'"),
    (["pos", "neg", "NEG "], ["Positive", "neg", "NA"], "pos", "'neg', 'positive'|'NA', "),
    (["pos", "neg", "neg"], ["1", "0", "0"], "pos", "'0', '1'"),
    (["pos", "pos", None], ["1", "1", "1"], "pos", "'1'"),
    ([4, 2, 4], [1, 0, 1], 4, "'0', '1'"),
    ([4.0, 2.0, math.nan], [math.nan, 0.0, 1.0], 4, "'0"),
    ([3, 2, 2], [0, 0, 0], 3, "'0'"),
]


@pytest.mark.parametrize(("truth", "predicted", "positive", "shown"), MISCODED)
def test_predictions_that_are_coded_otherwise_are_refused(truth, predicted, positive, shown):
    rows = pl.DataFrame({"y": truth, "z": predicted, "g": 1, "id": [1, 2, 3]})
    message = (
        rf"(?i)'z' has the labels ({shown}).*, but the positive one is {positive!r}: write all"
    )
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.evaluate(rows, "y", predicted="z", positive=positive)
    counts = pp.labels("y", "z", positive=positive)
    always = pp.labels("y", pl.lit(True), positive=positive)
    for expr in (
        counts.sensitivity(),
        counts.specificity(),
        counts.npv(),
        pp.labels("y", "z", positive=positive, cluster="id").interval("ppv"),
        pp.audit("y", "z", positive=positive).sensitivity(),
        pp.audit("y", "z", positive=positive, strata="g").sensitivity(),
        pp.compare(always, counts).difference("sensitivity"),
    ):
        with pytest.raises(RAISES, match=message):
            rows.select(expr)
    grouped = rows.lazy().group_by("g").agg(counts.cells())
    for engine in ("in-memory", "streaming"):
        with pytest.raises(RAISES, match=message):
            grouped.collect(engine=engine)


@pytest.mark.parametrize(
    ("pos", "neg", "called"),
    [
        ("pos", "neg", "neg"),
        ("pos", "neg", " NEG"),
        ("pos", "neg", "False"),
        ("pos", "neg", False),
        ("A", "a", "a"),
        ("1", "0", "0"),
        (2, 0, 0),
        (2, 1, "false"),
        (1, 0, 0),
    ],
)
def test_a_group_may_call_nothing_positive(pos, neg, called):
    rows = pl.DataFrame({"g": [1, 1, 1, 2, 3], "y": [pos, neg, neg, pos, None]})
    rows = rows.with_columns(z=pl.lit(called))
    counts = pp.labels("y", "z", positive=pos).cells()
    expected = [(1, 0, 0, 1, 2), (2, 0, 0, 1, 0), (3, 0, 0, 0, 0)]
    assert rows.group_by("g").agg(counts).sort("g").rows() == expected
    assert rows.lazy().group_by("g").agg(counts).sort("g").collect().rows() == expected
    for frame, row in ((rows, (0, 0, 2, 2)), (rows.filter(g=2), (0, 0, 1, 0))):
        assert frame.select(counts).row(0) == row
        assert pp.evaluate(frame, "y", predicted="z", positive=pos).row(0)[:4] == row


def test_classes_of_their_own_can_be_named():
    truth, predicted = ["cat", "dog"], ["bird", "dog"]
    with pytest.raises(RAISES, match="name every negative label in `negative=`"):
        cells(truth, predicted, positive="cat")
    assert cells(truth, predicted, positive="cat", negative=["dog", "bird"]) == (0, 0, 1, 1)


@pytest.mark.parametrize(
    ("positive", "labels"),
    [("pos", ["pos", "NEG", "Not done", "neg"]), (1, [1, 0, 2, 0]), (2, [2.0, 1.0, 9.0, math.nan])],
)
def test_a_third_label_is_not_taken_as_negative(positive, labels):
    rows = pl.DataFrame({"y": labels, "two": labels[:2] * 2, "s": 0.5, "g": 1})
    named = {"positive": positive}
    for route in (
        lambda: rows.select(pp.labels("y", "two", **named).specificity()),
        lambda: rows.lazy().group_by("g").agg(pp.labels("two", "y", **named).cells()).collect(),
        lambda: rows.select(pp.ranking("y", "s", **named).roc_auc()),
        lambda: rows.select(pp.audit("y", "two", **named).ppv()),
        lambda: pp.evaluate(rows, "y", score="s", **named),
        lambda: pp.evaluate(rows, "two", predicted="y", **named),
        lambda: pp.sweep(rows, "y", "s", **named),
        lambda: pp.calibration(rows, "y", "s", **named),
    ):
        with pytest.raises((RAISES, pp.PrevalenceError), match=r"'y' has the labels.*`negative=`"):
            route()
    several = {"positive": [positive, labels[2]]}
    assert cells(labels[:3], labels[:3], **several) == (2, 0, 0, 1)
    assert pp.evaluate(rows[:3], "y", predicted="two", **several).row(0)[:4] == (2, 0, 0, 1)


def test_each_column_may_have_its_own_negative_label():
    assert cells([1, -1, -1], [0, 0, 0], positive=1) == (0, 0, 1, 2)
    assert cells(["ill", "well"], ["ill", "clear"], positive="ill") == (1, 0, 0, 1)


def test_a_boolean_prediction_may_be_text_beside_numbers():
    rows = pl.DataFrame({"y": [2, 4, 4], "z": ["false", "TRUE", "false"]})
    assert cells(rows["y"], rows["z"], positive=4) == (1, 0, 1, 1)
    assert pp.evaluate(rows, "y", predicted="z", positive=4).row(0)[:4] == (1, 0, 1, 1)


@pytest.mark.parametrize(
    "keywords", [{}, {"negative": "neg"}, {"negative": "neg", "indeterminate": "wrong"}]
)
def test_a_label_may_be_a_literal(keywords):
    rows = pl.DataFrame({"y": ["pos", "neg", "pos"], "g": 1})
    for label, expected in (("pos", (2, 1, 0, 0)), ("neg", (0, 0, 2, 1))):
        counts = pp.labels("y", pl.lit(label), positive="pos", **keywords).cells()
        assert rows.select(counts).row(0) == expected
        assert rows.group_by("g").agg(counts).row(0) == (1, *expected)
        assert rows.lazy().group_by("g").agg(counts).collect().row(0) == (1, *expected)
    only_cases = pp.labels(pl.lit("pos"), "y", positive="pos", **keywords).cells()
    assert rows.select(only_cases).row(0) == (2, 0, 1, 0)
    assert rows.select(pp.labels(pl.lit("1"), pl.col("y") == "pos").cells()).row(0) == (2, 0, 1, 0)


def test_missing_labels_and_weights_are_left_out():
    truth, predicted = [1.0, math.nan, 1, 1], [1.0, 1, math.nan, 0]
    assert cells(truth, predicted) == cells(truth, predicted, positive=1) == (1, 0, 1, 0)
    assert cells([1, 1, 1], [1, 1, 0], weight=pl.Series([2.5, math.nan, None])) == (2.5, 0, 0, 0)
    for expr in (
        pp.labels("y", "guess", weight=-pl.col("w")).f1(),
        pp.ranking("y", "s", weight=-pl.col("w")).roc_auc(),
    ):
        with pytest.raises(RAISES, match=r"weight \(column 'w'\) must be finite and not negative"):
            ROWS.select(expr)


def test_intervals_follow_counting():
    counts = pp.labels("y", "guess")
    direct = ROWS.group_by("g").agg(counts.at(0.01).interval("ppv")).sort("g")
    staged = (
        ROWS.group_by("g").agg(counts.cells()).select("g", pp.counts().at(0.01).interval("ppv"))
    )
    assert_frame_equal(direct, staged.sort("g"))


def test_it_prints_its_inputs():
    counts = pp.labels("y", "guess", positive="sick", weight="n", frequency=True)
    assert repr(counts) == (
        "<Counts: labels(truth='y', predicted='guess', positive='sick', weight='n', "
        "frequency=True)>"
    )


@pytest.mark.parametrize(
    "mistake",
    [
        {"predicted": [1, 0]},
        {"positive": [["a"], "b"]},
        {"weight": {"a": 1}},
        {"weight": "w", "frequency": pl.col("n")},
        {"strict": "false"},
    ],
)
def test_an_argument_of_the_wrong_type(mistake):
    with pytest.raises(pp.PrevalenceError, match=list(mistake)[-1]) as caught:
        pp.labels(**{"truth": "y", "predicted": "guess", **mistake})
    assert isinstance(caught.value, TypeError)
