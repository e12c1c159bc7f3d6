"""`evaluate(audit=True)`, and the warning that suggests it."""

import numpy as np
import polars as pl
import pytest

import polars_prevalence as pp

# All 200 alerts were checked, and 180 of the 1,800 other rows.
ALERTS = pl.DataFrame(
    {
        "y": [1] * 80 + [0] * 120 + [1] * 2 + [0] * 178 + [None] * 1620,
        "alert": [1] * 200 + [0] * 1800,
    }
)


def _lab():
    """Synthetic results of two assays. The second site sends more negatives to be checked."""
    random = np.random.default_rng(1)
    ill = random.random(3000) < 0.2
    site = random.integers(0, 2, 3000)

    def result():
        signal = random.normal(2.5 * ill)
        return np.select([signal > 1.5, signal > 1.2], ["pos", "grey"], "neg")

    first = result()
    is_checked = random.random(3000) < np.where(first == "neg", 0.1 + 0.3 * site, 0.9)
    truth = np.where(is_checked, np.where(ill, "pos", "neg"), "not done")
    return pl.DataFrame({"y": truth, "a": first, "b": result(), "site": site})


LAB = _lab()
NAMED = {"positive": "pos", "negative": "neg"}


def test_the_corrected_rates_are_begg_and_greeness():
    found = pp.evaluate(ALERTS, "y", predicted="alert", audit=True).row(0, named=True)
    assert (found["rows"], found["checked"]) == (2000, 380)
    assert found["prevalence"] == pytest.approx(100 / 2000)
    assert found["sensitivity"] == pytest.approx(80 / 100)
    assert found["specificity"] == pytest.approx(1780 / 1900)
    assert "tp" not in found


@pytest.mark.parametrize("indeterminate", ["exclude", "positive", "wrong"])
def test_it_is_the_expression(indeterminate):
    options = {**NAMED, "indeterminate": indeterminate, "strata": "site"}
    found = pp.evaluate(
        LAB, "y", predicted="a", audit=True, metrics="recall", confidence=0.9, **options
    )
    expected = LAB.select(pp.audit("y", "a", **options).interval("recall", confidence=0.9)).item()
    assert found.select("^recall.*$").row(0) == pytest.approx(tuple(expected.values()))
    grey = (LAB["a"] == "grey").sum()
    assert found["indeterminate"].item() == grey
    assert found["rows"].item() == (3000 - grey if indeterminate == "exclude" else 3000)


def test_differences_by_group_at_a_prevalence_with_limits():
    options = {**NAMED, "indeterminate": "exclude"}
    place = pl.select(
        place=pl.lit("x"), prevalence=0.01, prevalence_lower=0.005, prevalence_upper=0.02
    )
    found = pp.evaluate(
        LAB,
        "y",
        predicted=["a", "b"],
        by="site",
        audit=True,
        metrics="ppv",
        prevalence=place,
        confidence=0.95,
        **options,
    ).row(1, named=True)
    a, b = (pp.audit("y", model, **options).at(0.01, limits=(0.005, 0.02)) for model in "ab")
    rows = LAB.filter(site=0)
    limits, difference = rows.select(b.interval("ppv"), pp.compare(b, a).difference("ppv")).row(0)
    assert (found["place"], found["prevalence"]) == ("x", 0.01)
    assert found["ppv_lower"] == pytest.approx(limits["lower"])
    assert found["ppv_difference_upper"] == pytest.approx(difference["upper"])


def test_scores_and_frequencies_give_the_same():
    options = {"audit": True, "metrics": "recall", "confidence": 0.95}
    expected = pp.evaluate(ALERTS, "y", predicted="alert", **options).row(0)
    scored = pp.evaluate(ALERTS, "y", score="alert", threshold=0.5, **options)
    assert scored.drop("threshold").row(0) == pytest.approx(expected)
    tally = ALERTS.group_by("y", "alert").len()
    tallied = pp.evaluate(tally, "y", predicted="alert", weight="len", frequency=True, **options)
    assert tallied.row(0) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predicted": "alert", "weight": "alert"}, "no sampling weights or clusters"),
        ({"predicted": "alert", "cluster": "alert"}, "no sampling weights or clusters"),
        ({"score": "alert"}, "give `threshold=`"),
        ({"score": "alert", "threshold": 1, "metrics": "brier"}, "an audit has no brier"),
    ],
)
def test_what_an_audit_cannot_do(options, message):
    with pytest.raises(pp.OptionError, match=message):
        pp.evaluate(ALERTS, "y", audit=True, **options)


@pytest.mark.parametrize("model", [{"predicted": "alert"}, {"score": "alert"}])
def test_truths_that_are_missing_by_prediction_draw_a_warning(model):
    with pytest.warns(pp.PrevalenceWarning, match="1,620 rows.* 100% .* 10% .*`audit=True`"):
        pp.evaluate(ALERTS, "y", **model)


@pytest.mark.filterwarnings("error")
def test_truths_that_are_missing_at_random_or_weighted_for_do_not():
    shuffled = ALERTS.with_columns(pl.col("y").shuffle(0))
    assert (
        pp.evaluate(shuffled, "y", predicted="alert")
        .select(pl.sum_horizontal("tp", "fp", "fn", "tn"))
        .item()
        == 380
    )
    weight = pl.when(pl.col("alert") == 1).then(1).otherwise(10)
    assert pp.evaluate(ALERTS, "y", predicted="alert", weight=weight)["sensitivity"].item() == 0.8
