"""`method="exact"` for metrics that are not one proportion."""

import math

import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint

import polars_prevalence as pp

pytestmark = pytest.mark.usefixtures("backend")
STUDY = pp.counts(tp=45, fn=5, fp=12, tn=188)
SENSITIVITY = proportion_confint(45, 50, method="beta")
SPECIFICITY = proportion_confint(188, 200, method="beta")


def exact_ends(test, metric):
    found = pl.select(test.interval(metric, method="exact")).item()
    return found["lower"], found["upper"]


def test_a_sum_of_rates_adds_their_clopper_pearson_distances_in_quadrature():
    drop = math.hypot(0.9 - SENSITIVITY[0], 0.94 - SPECIFICITY[0])
    rise = math.hypot(SENSITIVITY[1] - 0.9, SPECIFICITY[1] - 0.94)
    assert exact_ends(STUDY, "youden") == pytest.approx((0.84 - drop, 0.84 + rise))


def test_a_ratio_adds_them_on_the_log_scale_and_a_predictive_value_follows():
    drop = math.hypot(math.log(0.9 / SENSITIVITY[0]), math.log((1 - SPECIFICITY[0]) / 0.06))
    rise = math.hypot(math.log(SENSITIVITY[1] / 0.9), math.log(0.06 / (1 - SPECIFICITY[1])))
    ratios = (15 * math.exp(-drop), 15 * math.exp(rise))
    assert exact_ends(STUDY, "lr_positive") == pytest.approx(ratios)
    assert exact_ends(STUDY.at(0.1), "ppv") == pytest.approx([r / (r + 9) for r in ratios])


def test_without_an_error_the_limit_is_still_clopper_pearsons():
    perfect = pp.counts(tp=1e14, fn=0, fp=0, tn=80)
    fpr = 1 - 0.025 ** (1 / 80)
    assert exact_ends(perfect, "lr_positive") == pytest.approx((1 / fpr, math.inf))


def test_it_reaches_the_studies_inside_a_combination_and_a_survey():
    always_positive = pp.counts(tp=1e14, fn=0, fp=1e14, tn=0)
    assert exact_ends(pp.serial(STUDY, always_positive, dependence=0), "recall") == pytest.approx(
        SENSITIVITY
    )
    survey = pp.counts(tp=1e14, fn=0, fp=0, tn=1e14).at_survey(positives=45, tested=50)
    assert exact_ends(survey, "prevalence") == pytest.approx(SENSITIVITY)
