"""Limits at a prevalence that a survey estimated with the test itself."""

import polars as pl
import pytest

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
