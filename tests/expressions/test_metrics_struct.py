"""`test.metrics`: several metrics as one struct, with the names and values that `score` gives."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.synthetic import ROWS

pytestmark = pytest.mark.usefixtures("backend")
STUDIES = pl.DataFrame({"tp": [90, 27, None], "fp": [5, 0, 1], "fn": [10, 3, 1], "tn": [95, 80, 1]})


def fields(frame, struct):
    return frame.select(struct).unnest("metrics")


def test_the_values_are_those_of_the_formulas():
    found = fields(STUDIES, pp.counts().at(0.1).metrics(["ppv", "fbeta(2)", "informative"]))
    assert found.columns == ["ppv", "fbeta_2", "informative"]
    # Of 1,000 people, 90 are true positives, 10 false negatives and 45 false positives.
    assert found.row(0) == (pytest.approx(90 / 135), pytest.approx(450 / 535), True)
    assert found.row(2) == (None, None, None)


@pytest.mark.parametrize(
    "asked",
    [
        {},
        {"confidence": 0.9},
        {"metrics": "all"},
        {"metrics": ["npv", "verdict(ppv, at_least=0.5)", "expected(1000)", "npv"]},
        {"metrics": ["sensitivity", "fpr"], "confidence": 0.95, "method": "jeffreys"},
    ],
    ids=str,
)
def test_the_fields_are_the_columns_of_score(asked):
    studies = STUDIES.drop_nulls()
    scored = pp.score(studies, **asked).drop(*studies.columns, "study_prevalence", strict=False)
    assert_frame_equal(fields(studies, pp.counts().metrics(**asked)), scored, rel_tol=1e-12)


def test_the_default_panel_leaves_out_what_the_test_cannot_give():
    rates = pl.select(sensitivity=0.9, specificity=0.8)
    names = fields(rates, pp.rates().metrics()).columns
    assert "phi_e" in names
    assert "ppv" not in names
    with pytest.raises(pp.PrevalenceError, match="prevalence"):
        pp.rates().metrics(["ppv"])


def test_a_method_applies_where_it_suits_a_panel():
    with pytest.warns(pp.PrevalenceWarning, match="does not suit .*mcc"):
        pp.counts().metrics(confidence=0.95, method="wilson")
    with pytest.raises(pp.PrevalenceError, match="wilson"):
        pp.counts().metrics("mcc", confidence=0.95, method="wilson")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"metrics": ["pvv"]}, "ppv"),
        ({"metrics": []}, "empty"),
        ({"metrics": 5}, "a metric is a name"),
        ({"metrics": [pl.col("tp")]}, "beside it"),
        ({"confidence": 95}, "give 0.95"),
        ({"method": "wilson"}, "confidence"),
        ({"metrics": ["verdict(ppv, at_least=0.5)", "verdict(ppv, at_least=0.6)"]}, "twice"),
    ],
)
def test_mistakes(asked, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.counts().metrics(**asked)


def test_an_invalid_value_raises_or_gives_null():
    rates = pl.DataFrame({"sensitivity": [0.9, 95], "specificity": 0.8})
    with pytest.raises(pl.exceptions.InvalidOperationError, match="got 95"):
        rates.select(pp.rates().metrics())
    lenient = fields(rates, pp.rates(strict=False).metrics(["youden", "specificity"]))
    assert lenient.rows() == [pytest.approx((0.7, 0.8)), (None, None)]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_it_works_in_every_context(engine):
    test = pp.labels("y", "guess").at(0.1)
    struct = test.metrics(["ppv", "regime"])
    apart = [test.ppv(), test.regime()]
    rows = ROWS.lazy()
    for together, separately in [
        (rows.select(struct).unnest("metrics"), rows.select(apart)),
        (rows.select(struct.struct.unnest()), rows.select(apart)),
        (rows.group_by("g").agg(struct).unnest("metrics"), rows.group_by("g").agg(apart)),
        (rows.select(struct.over("g")).unnest("metrics"), rows.select(x.over("g") for x in apart)),
    ]:
        assert_frame_equal(
            together.collect(engine=engine), separately.collect(), check_row_order=False
        )


def test_numbers_alone_give_one_row():
    found = pl.select(pp.rates(0.9, 0.8).metrics(["youden", "lr_positive"])).item()
    assert found == pytest.approx({"youden": 0.7, "lr_positive": 4.5})
