"""`evaluate(audit=True)`, and the refusal that suggests it."""

import warnings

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
    audits = [pp.audit("y", model, strata=pl.struct("a", "b"), **options) for model in "ab"]
    a, b = (audit.at(0.01, limits=(0.005, 0.02)) for audit in audits)
    rows = LAB.filter(site=0)
    limits, difference = rows.select(b.interval("ppv"), pp.compare(b, a).difference("ppv")).row(0)
    assert (found["place"], found["prevalence"]) == ("x", 0.01)
    assert found["ppv_lower"] == pytest.approx(limits["lower"])
    assert found["ppv_difference_upper"] == pytest.approx(difference["upper"])


def _checked_by_any_model():
    """Synthetic rows. All that any of three models flags were checked, and 1 in 10 of the rest."""
    random = np.random.default_rng(2)
    y = random.random(4000) < 0.1
    scores = {"s": random.normal(2.0 * y), "t": random.normal(1.5 * y), "u": random.normal(1.0 * y)}
    rows = pl.DataFrame({"y": y, **scores, "is_sampled": random.random(4000) < 0.1})
    rows = rows.with_columns(a=pl.col("s") >= 1, b=pl.col("t") >= 1, c=pl.col("u") >= 1)
    return rows.with_columns(y=pl.when(pl.any_horizontal("a", "b", "c", "is_sampled")).then("y"))


@pytest.mark.parametrize(
    "models", [{"predicted": ["a", "b", "c"]}, {"score": ["s", "t", "u"], "threshold": 1}]
)
def test_checks_may_depend_on_every_model(models):
    rows = _checked_by_any_model()
    found = pp.evaluate(rows, "y", audit=True, metrics=["recall", "prevalence"], **models)
    cases = rows.group_by("a", "b", "c").agg(cases=pl.len() * pl.mean("y"))
    all_cases = cases["cases"].sum()
    recalls = np.array([cases.filter(model)["cases"].sum() / all_cases for model in "abc"])
    assert found["recall"].to_list() == pytest.approx(recalls)
    assert found["recall_difference"][1:].to_list() == pytest.approx(recalls[1:] - recalls[0])
    assert found["prevalence"].to_list() == pytest.approx([all_cases / 4000] * 3)


def test_a_stratum_without_a_checked_row_is_named():
    rows = ALERTS.with_columns(site=pl.when(pl.int_range(pl.len()) == 1999).then(2).otherwise(1))
    message = "no truth for the 1 row where 'site' is 2 and 'alert' is negative, so"
    with pytest.warns(pp.PrevalenceWarning, match=message):
        found = pp.evaluate(rows, "y", predicted="alert", audit=True, strata="site")
    assert found["sensitivity"].item() is None


def test_checks_that_depend_on_the_score_need_its_band_as_a_stratum():
    rows = _checked_by_any_model().with_columns(
        y=pl.when(pl.col("a") | pl.col("is_sampled")).then(pl.col("t") > 0)
    )
    options = {"score": "s", "threshold": 2, "audit": True, "metrics": "recall"}
    with pytest.raises(pp.PrevalenceError, match="Give the band of the score"):
        pp.evaluate(rows, "y", **options)
    with warnings.catch_warnings(action="error"):
        pp.evaluate(rows, "y", strata="a", **options)


@pytest.mark.filterwarnings("error")
def test_groups_that_are_checked_at_different_rates_pass():
    # Within a site, checking does not depend on the alert. Over both sites it does.
    site = {"y": [1, 0] * 200, "alert": [1, 1, 1, 1, 1, 1, 0, 0] * 50, "site": 1}
    other = {"y": [1, 0] * 20 + [None] * 360, "alert": [1, 0, 0, 0] * 100, "site": 2}
    rows = pl.concat([pl.DataFrame(site), pl.DataFrame(other)])
    assert pp.evaluate(rows, "y", predicted="alert", by="site")["tp"].to_list() == [150, 10]
    with pytest.raises(pp.PrevalenceError, match=r"77.5% .* 32.5%"):
        pp.evaluate(rows, "y", predicted="alert")


def test_limits_at_another_level_say_so():
    options = {"predicted": "alert", "audit": True, "metrics": ["sensitivity", "specificity"]}
    assert "sensitivity_limits_level" not in pp.evaluate(ALERTS, "y", confidence=0.95, **options)
    found = pp.evaluate(ALERTS, "y", confidence=0.8, **options)
    again = pp.score(found, "fnr", confidence=0.8)
    assert again["fnr_upper"].item() == pytest.approx(1 - found["sensitivity_lower"].item())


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
def test_truths_that_are_missing_by_prediction_are_refused(model):
    with pytest.raises(pp.PrevalenceError, match=r"100% .* 10% .*`audit=True`"):
        pp.evaluate(ALERTS, "y", **model)


@pytest.mark.filterwarnings("error")
def test_truths_that_are_missing_at_random_or_weighted_for_pass():
    shuffled = ALERTS.with_columns(pl.col("y").shuffle(0))
    assert (
        pp.evaluate(shuffled, "y", predicted="alert")
        .select(pl.sum_horizontal("tp", "fp", "fn", "tn"))
        .item()
        == 380
    )
    weight = pl.when(pl.col("alert") == 1).then(1).otherwise(10)
    assert pp.evaluate(ALERTS, "y", predicted="alert", weight=weight)["sensitivity"].item() == 0.8
