"""Limits at a prevalence that a survey estimated with the test itself."""

import polars as pl
import pytest
from scipy.optimize import brentq, minimize
from scipy.special import expit
from scipy.stats import binom

import polars_prevalence as pp


def value(expr):
    return pl.select(expr).item()


def test_true_prevalence_interval_at_its_edges():
    study = pp.counts(tp=90, fn=10, fp=5, tn=95)
    none = value(study.true_prevalence_interval(positives=0, tested=50))
    assert none["estimate"] == none["lower"] == 0 <= none["upper"]
    assert set(value(study.true_prevalence_interval(positives=0, tested=0)).values()) == {None}
    with pytest.raises(ValueError, match=r"positives must be within .* got 60"):
        study.true_prevalence_interval(positives=60, tested=50)


def test_true_prevalence_interval_is_agresti_coull_when_the_test_is_known_to_be_perfect():
    perfect = pp.counts(tp=1e14, fn=0, fp=0, tn=1e14)
    found = value(perfect.true_prevalence_interval(positives=30, tested=200))
    survey = pp.counts(tp=30, fn=170, fp=1, tn=1).interval("sensitivity", method="agresti_coull")
    assert found == pytest.approx(value(survey))


pytestmark = pytest.mark.usefixtures("backend")


def c(tp, fn, fp, tn):
    return pp.counts(tp=tp, fn=fn, fp=fp, tn=tn)


def ends(expr, frame=None):
    found = (pl.select(expr) if frame is None else frame.select(expr)).item()
    return found["lower"], found["upper"]


def test_a_survey_that_contradicts_the_study_has_no_limits():
    study, survey = c(27, 3, 5, 75), {"positives": 12, "tested": 1500}
    for interval in (
        study.true_prevalence_interval(**survey),
        study.at_survey(**survey).interval("prevalence"),
        study.at_survey(**survey).interval("npv"),
        study.interval("true_prevalence", apparent=0.008),
    ):
        assert ends(interval) == (None, None)
    assert ends(study.at_survey(**survey).interval("sensitivity")) == ends(
        study.interval("sensitivity")
    )
    assert ends(study.at_survey(positives=60, tested=1500).interval("prevalence"))[1] > 0.01


def test_a_survey_from_published_limits_is_one_from_their_counts():
    study = c(90, 10, 5, 95)
    a, b = (ends(study.interval(rate)) for rate in ("sensitivity", "specificity"))
    published = pp.rates(0.9, 0.95, sensitivity_limits=a, specificity_limits=b)
    found = [
        ends(t.at_survey(positives=200, tested=1000).interval("ppv")) for t in (study, published)
    ]
    assert found[0] == pytest.approx(found[1])
    assert pl.select(
        study.at_survey(positives=200, tested=1000).prevalence()
    ).item() == pytest.approx(0.15 / 0.85)


def test_a_perfect_sensitivity_keeps_its_verdict_in_a_survey():
    tests = (c(30 - fn, fn, 3, 77).at_survey(positives=50, tested=3330) for fn in (1, 0))
    assert [pl.select(test.verdict("npv", at_least=0.99)).item() for test in tests] == ["pass"] * 2


def profile_upper_limit(tp, fn, fp, tn, positives, tested):
    """The prevalence at which the three binomials' profile deviance has risen by z²."""

    def least_deviance(prevalence):
        def deviance(logits):
            sensitivity, fpr = expit(logits)
            apparent = prevalence * sensitivity + (1 - prevalence) * fpr
            chances = [sensitivity, fpr, apparent]
            return -2 * binom.logpmf([tp, fp, positives], [tp + fn, fp + tn, tested], chances).sum()

        return minimize(deviance, [2, -4], method="Nelder-Mead").fun

    at_zero = least_deviance(0)  # the least, as the survey has fewer positives than the FPR gives
    return brentq(lambda p: least_deviance(p) - at_zero - 3.841458820694124, 0, 0.1, xtol=1e-6)


@pytest.mark.parametrize(("positives", "tested"), [(10, 1000), (9, 1000), (30, 3000), (18, 1000)])
def test_near_zero_the_upper_limit_is_close_to_the_profile_likelihoods(positives, tested):
    study = c(90, 10, 10, 490)
    survey = {"positives": positives, "tested": tested}
    theirs = profile_upper_limit(90, 10, 10, 490, positives, tested)
    _, by_mover = ends(study.at_survey(**survey).interval("prevalence"))
    _, by_lang_reiczigel = ends(study.true_prevalence_interval(**survey))
    least = theirs if (positives, tested) == (10, 1000) else 0.9 * theirs
    assert least <= by_mover <= 1.15 * theirs
    assert theirs <= by_lang_reiczigel <= 1.7 * theirs


def test_swapping_the_classes_mirrors_a_survey_near_zero():
    _, upper = ends(c(90, 10, 10, 490).at_survey(positives=10, tested=1000).interval("prevalence"))
    swapped = c(490, 10, 10, 90).at_survey(positives=990, tested=1000)
    assert ends(swapped.interval("prevalence")) == pytest.approx((1 - upper, 1))


STRATA = pl.DataFrame({"found": [1000, 3000], "tested": [10_000, 5000], "people": [9e6, 1e6]})


def standardised(study):
    return study.at_survey(positives="found", tested="tested", population="people")


def test_a_standardised_prevalence_weighs_the_strata_by_population():
    assert STRATA.select(standardised(c(90, 10, 5, 95)).prevalence()).item() == pytest.approx(
        (0.9 * 0.1 + 0.1 * 0.6 - 0.05) / 0.85
    )
    lower, upper = ends(standardised(c(1e14, 0, 0, 1e14)).interval("prevalence"), STRATA)
    variance = 0.9**2 * 0.1 * 0.9 / 10_000 + 0.1**2 * 0.6 * 0.4 / 5000
    assert upper - lower == pytest.approx(2 * 1.96 * variance**0.5, rel=0.005)


def test_one_stratum_is_a_plain_survey():
    study = c(90, 10, 5, 95)
    grouped = STRATA.group_by("people").agg(standardised(study).interval("ppv")).sort("people")
    plain = study.at_survey(positives=3000, tested=5000).interval("ppv")
    assert grouped["ppv_interval"][0] == pytest.approx(value(plain))


@pytest.mark.parametrize(
    ("stratum", "has_result"), [((0, 0, 5.0), False), ((1, 9, None), False), ((0, 0, 0.0), True)]
)
def test_every_stratum_with_people_needs_a_sample(stratum, has_result):
    strata = pl.concat([STRATA, pl.DataFrame([stratum], STRATA.schema, orient="row")])
    interval = standardised(c(90, 10, 5, 95)).interval("prevalence")
    assert ends(interval, strata) == (ends(interval, STRATA) if has_result else (None, None))


def test_a_test_that_differs_between_the_strata_is_refused():
    """Correcting the whole population with each stratum's rates in turn would be wrong."""
    strata = STRATA.with_columns(tp=pl.Series([90, 60]), fn=10, fp=5, tn=95, survey=1)
    prevalence = standardised(pp.counts()).prevalence()
    for query in (strata.select, strata.group_by("survey").agg):
        with pytest.raises(pl.exceptions.InvalidOperationError, match="same in every stratum"):
            query(prevalence)
    lenient = standardised(pp.counts(strict=False)).interval("prevalence")
    assert [set(row.values()) for row in strata.select(lenient).to_series()] == [{None}] * 2

    expected = (0.9 * 0.1 + 0.1 * 0.6 - 0.05) / 0.85
    same = strata.with_columns(tp=90).select(prevalence)
    assert same["prevalence"].to_list() == pytest.approx([expected] * 2)
    first = standardised(pp.counts(tp=pl.first("tp"), fn=10, fp=5, tn=95)).prevalence()
    assert strata.group_by("survey").agg(first)["prevalence"].item() == pytest.approx(expected)
