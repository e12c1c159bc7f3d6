"""`one_vs_rest`, against scikit-learn's confusion matrices."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics

import polars_prevalence as pp
from tests.synthetic import ROWS

pytestmark = pytest.mark.usefixtures("backend")
CLASSES = ROWS.select(
    "g",
    "w",
    y=pl.col("s").round().clip(-1, 1),
    z=(pl.col("s") + pl.col("w") - 1).round().clip(-1, 2),
)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("priors", [None, {-1: 0.9, 0: 0.07, 1: 0.03}])
def test_one_vs_rest_matches_scikit_learn(weight, priors):
    found = pp.one_vs_rest(CLASSES, "y", "z", by="g", weight=weight, priors=priors)
    for (group,), rows in CLASSES.group_by("g"):
        y, z = rows["y"].to_numpy(), rows["z"].to_numpy()
        w = rows["w"].to_numpy() if weight else np.ones(len(y))
        if priors:
            w = w * np.array([priors[label] * w.sum() / w[y == label].sum() for label in y])
        theirs = metrics.multilabel_confusion_matrix(y, z, sample_weight=w).reshape(-1, 4)
        assert found.filter(g=group).select("tn", "fp", "fn", "tp").to_numpy() == pytest.approx(
            theirs
        )


def test_one_vs_rest_labels_and_priors():
    rows = pl.DataFrame(
        {"y": pl.Series(["a", "b", None], dtype=pl.Categorical), "z": ["a", "c", "a"]}
    )
    assert pp.one_vs_rest(rows, "y", "z").rows() == [
        ("a", 1, 0, 0, 1),
        ("b", 0, 0, 1, 1),
        ("c", 0, 1, 0, 1),
    ]
    for priors, message in (
        ({"a": 0.5, "b": 0.4}, "sum to 1"),
        ({"a": 1}, "no share for the class b"),
        ({"a": 0.5, "b": 0.4, "c": 0.1}, "no true rows"),
        ({"a": 1.5, "b": -0.5}, "between 0 and 1"),
        ({1: 1}, "class labels"),
    ):
        with pytest.raises(pp.PrevalenceError, match=message):
            pp.one_vs_rest(rows, "y", "z", priors=priors)
    with pytest.raises(pp.PrevalenceError, match="cast them"):
        pp.one_vs_rest(rows.with_columns(z=1), "y", "z")


def test_lists_are_not_classes():
    with pytest.raises(pp.PrevalenceError, match="a class is one label"):
        pp.one_vs_rest(pl.DataFrame({"y": [["a", "b"]], "z": [["b", "a"]]}), "y", "z")


def test_an_invalid_weight_raises_or_is_left_out():
    rows = CLASSES.vstack(CLASSES.head(1).with_columns(w=-1.0))
    with pytest.raises(pp.InvalidValueError, match="not negative"):
        pp.one_vs_rest(rows, "y", "z", weight="w")
    assert_frame_equal(
        pp.one_vs_rest(rows, "y", "z", weight="w", strict=False),
        pp.one_vs_rest(CLASSES, "y", "z", weight="w"),
    )
