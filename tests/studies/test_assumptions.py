"""The test of heterogeneity, and the warnings of the fixed model and of too few studies."""

import warnings

import numpy as np
import polars as pl
import pytest
from scipy import stats

import polars_prevalence as pp
from polars_prevalence._numerics.heterogeneity import heterogeneity_p_value
from polars_prevalence._studies.design import HITS_AND_PEOPLE, lay_out
from polars_prevalence._studies.estimates import FittedDesign
from polars_prevalence._studies.options import PoolOptions
from polars_prevalence._studies.study_table import read_studies
from tests.studies.simulation import head_to_head, simulated, tables


def p_value(studies, **options):
    options = PoolOptions(**(options or {"covariate": "test", "study": "study"}))
    table = read_studies(studies.lazy(), None, None, options, reserved=())
    (design,) = lay_out(table, options).fittable_parts()
    return heterogeneity_p_value(design.reviews(HITS_AND_PEOPLE), FittedDesign(design).fit).item()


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


def test_real_head_to_head_reviews(reference):
    studies = reference("data/covariate_studies").rename({"level": "test"})
    arthritis = studies.filter(dataset="arthritis")
    assert pearson_test(arthritis, ["tp", "fn"], ["tn", "fp"]) < 1e-15
    # The studies disagree on which test is the more sensitive, and only the Handbook's limits tell.
    by_t, by_normal = (
        pp.pool(arthritis, covariate="test", study="study", quantile=quantile).row(1, named=True)
        for quantile in ("t", "normal")
    )
    assert by_t["relative_sensitivity_lower"] < 1 < by_normal["relative_sensitivity_lower"]
    assert by_t["p_value_sensitivity"] > 0.05 > by_normal["p_value_sensitivity"]
    # These studies are small, so the two tests agree only roughly.
    imaging = studies.filter(dataset="schuetz_direct")
    expected = pearson_test(imaging, ["tp", "fn"], ["tn", "fp"])
    assert max(expected, 0.05) < p_value(imaging) < 2 * expected


@pytest.mark.parametrize("covariate", [None, "test"])
@pytest.mark.parametrize("study", [None, "study"])
def test_for_the_fixed_model_it_is_pearson_s_test(covariate, study):
    studies = head_to_head(3, people=(8, 20)).sample(fraction=1, shuffle=True, seed=0)
    parts = studies.partition_by(covariate) if covariate else [studies]
    tests = [
        stats.chi2_contingency(part[cells], correction=False)
        for part in parts
        for cells in (["tp", "fn"], ["tn", "fp"])
    ]
    expected = stats.chi2.sf(sum(test.statistic for test in tests), sum(test.dof for test in tests))
    found = p_value(studies, model="fixed", covariate=covariate, study=study)
    assert found == pytest.approx(expected, rel=1e-6)


def test_the_fixed_model_names_the_groups_whose_studies_differ():
    alike = tables((90, 10, 5, 95), (88, 12, 7, 93))
    unlike = tables((90, 10, 5, 95), (60, 40, 7, 93))
    with warnings.catch_warnings(action="error"):
        pp.pool(alike, model="fixed")
    groups = {"alike": alike, "one": alike.head(1), "unlike": unlike}
    studies = pl.concat(rows.with_columns(g=pl.lit(name)) for name, rows in groups.items())
    with pytest.warns(pp.PrevalenceWarning, match="the studies in 'unlike' differ by more than"):
        pp.pool(studies, by="g", model="fixed")


@pytest.mark.parametrize(
    ("quantile", "outcome"), [("t", "say little"), ("normal", "may be far too narrow")]
)
def test_the_warning_of_two_studies_suits_the_quantile(quantile, outcome):
    with pytest.warns(pp.PrevalenceWarning, match=f"too few studies.*the limits {outcome}"):
        pp.pool(simulated(2), quantile=quantile)
