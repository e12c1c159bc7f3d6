"""What all these functions share: columns by name or expression, and one kind of error."""

import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.classifiers.binormal import VALIDATION

ROWS = VALIDATION.head(400).with_columns(call=pl.col("p") > 0.5, local=0.1)
CURVE = pp.sweep(ROWS, "y", "x", by="g")
COMMON = {"truth": "y", "by": "g", "weight": "w"}

# For each function: its other arguments, and those that are columns.
CALLS = {
    "sweep": ({"frame": ROWS}, {**COMMON, "score": "x"}),
    "best_threshold": ({"curve": CURVE, "maximize": "f1"}, {"by": "g"}),
    "calibration": ({"frame": ROWS}, {**COMMON, "probability": "p", "prevalence": "local"}),
    "one_vs_rest": ({"frame": ROWS}, {**COMMON, "predicted": "call"}),
    "evaluate": (
        {"frame": ROWS, "metrics": "ppv"},
        {**COMMON, "score": "x", "prevalence": "local"},
    ),
    "estimate_prevalence": (
        {"validation": ROWS, "live": ROWS, "threshold": 1},
        {"truth": "y", "score": "x", "by": "g"},
    ),
    "match_events": (
        {"truth": ROWS.head(50), "predicted": ROWS.tail(50), "tolerance": 0.1},
        {"on": "x", "by": "g"},
    ),
}


def call(function, **changes):
    others, columns = CALLS[function]
    return getattr(pp, function)(**others | columns | changes)


def computed(name):
    """An expression that gives the column's values, but is not the bare column."""
    return pl.coalesce(name, name)


@pytest.mark.parametrize("function", CALLS)
@pytest.mark.parametrize("spelling", [pl.col, computed, cs.by_name])
def test_a_column_is_a_name_an_expression_or_a_selector(function, spelling):
    columns = {argument: spelling(name) for argument, name in CALLS[function][1].items()}
    found = call(function, **columns)
    assert_frame_equal(found.drop("model", strict=False), call(function))


@pytest.mark.parametrize("function", CALLS)
def test_a_missing_column_or_a_wrong_type(function):
    for argument in CALLS[function][1]:
        for absent in ("absent", pl.col("absent"), pl.col("absent") + 1):
            with pytest.raises(pp.PrevalenceError, match="no column 'absent'"):
                call(function, **{argument: absent})
        with pytest.raises(pp.PrevalenceError) as caught:
            call(function, **{argument: object()})
        assert isinstance(caught.value, TypeError)


@pytest.mark.parametrize(
    ("function", "mistake"),
    [
        ("best_threshold", {"at_least": 0.5}),
        ("best_threshold", {"at_most": {"fpr": None}}),
        ("evaluate", {"at_least": ["ppv"]}),
        ("evaluate", {"score": 5}),
        ("calibration", {"confidence": "95%"}),
        ("estimate_prevalence", {"threshold": "high"}),
        ("one_vs_rest", {"priors": [0.5, 0.5]}),
        ("one_vs_rest", {"priors": {True: "half", False: 0.5}}),
    ],
)
def test_an_option_of_the_wrong_type(function, mistake):
    with pytest.raises(pp.PrevalenceError) as caught:
        call(function, **mistake)
    assert isinstance(caught.value, TypeError)


@pytest.mark.parametrize("mistake", [{"metric": ["ppv"]}, {"positive": ["a"]}, {"prevalence": "p"}])
def test_an_option_of_a_scorer_of_the_wrong_type(mistake):
    with pytest.raises(pp.PrevalenceError) as caught:
        pp.scorer(**{"metric": "ppv"} | mistake)
    assert isinstance(caught.value, TypeError)
