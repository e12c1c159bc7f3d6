"""The check that the tests differ by the same amount in every study, which `study=` assumes."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.coverage import reviews
from polars_prevalence._numerics.within_studies import constant_effect_p_value
from polars_prevalence._studies.design import HITS_AND_PEOPLE, lay_out
from polars_prevalence._studies.estimates import FittedDesign
from polars_prevalence._studies.options import PoolOptions
from polars_prevalence._studies.study_table import read_studies
from tests.studies.simulation import head_to_head


def p_value(studies):
    options = PoolOptions(covariate="test", study="study")
    table = read_studies(studies.lazy(), None, None, options, reserved=())
    (design,) = lay_out(table, options).fittable_parts()
    return constant_effect_p_value(design.reviews(HITS_AND_PEOPLE), FittedDesign(design).fit).item()


def pearson_test(studies, *rates):
    """The fit of a logistic regression with an intercept for each study, by statsmodels."""
    sm = pytest.importorskip("statsmodels.api")
    design = np.hstack([studies["study"].to_dummies(), studies["test"].to_dummies()[:, 1:]])
    fits = [
        sm.GLM(studies[cells].to_numpy(), design.astype(float), sm.families.Binomial()).fit()
        for cells in rates
    ]
    return stats.chi2.sf(sum(fit.pearson_chi2 for fit in fits), sum(fit.df_resid for fit in fits))


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_pearson_s_test_in_large_studies(seed):
    effects = [(0, 0), (-0.6, 0.4), (0.3, -0.5)]
    # Some studies lack a test, and the first has only one.
    studies = head_to_head(6, seed, effects, people=(5000, 9000))[1:].filter(
        ~pl.int_range(pl.len()).is_in([5, 13])
    )
    expected = pearson_test(studies, ["tp", "fn"], ["tn", "fp"])
    assert p_value(studies) == pytest.approx(expected, abs=0.005)


def test_a_rate_without_errors_is_left_out():
    studies = head_to_head(6, people=(5000, 9000)).with_columns(fp=0)
    assert p_value(studies) == pytest.approx(pearson_test(studies, ["tp", "fn"]), abs=0.005)


def test_one_paired_study_leaves_nothing_to_test():
    assert np.isnan(p_value(head_to_head(5)[[0, 1, 2, 5, 8, 9]]))


def test_reviews_that_draw_no_warning_are_covered():
    false_warnings, _ = reviews.of_warning("Head to head, with `study`", 10, 20)
    assert false_warnings < 0.09
    warned, coverage = reviews.of_warning("The difference varies, with `study`", 10, 20)
    assert warned > 0.35
    assert coverage > 0.9
