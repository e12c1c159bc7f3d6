"""`pool` with a covariate: against lme4, a plain optimiser and simulated effects, and its edges."""

import math
import warnings
from datetime import date

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy import optimize, stats
from scipy.special import expit, logit
from statsmodels.multivariate.manova import MANOVA

import polars_prevalence as pp
from tests.studies.simulation import (
    BETWEEN_STUDIES,
    CELLS,
    counted,
    covariance_of,
    head_to_head,
    laplace,
    simulated,
    tables,
)

RATES = ["sensitivity", "specificity"]
P_VALUES = ["p_value", "p_value_sensitivity", "p_value_specificity"]
RANDOM = {"row": {}, "study": {"study": "study"}, "separate": {"variances": "separate"}}
ANALYSES = [
    ("catheter_prevalence", "row"),
    ("smoking_type", "row"),
    ("smoking_type", "separate"),
    *(
        (dataset, random)
        for dataset in ("schuetz_direct", "catheter_type", "arthritis", "coeliac_children_test")
        for random in RANDOM
    ),
]


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="error"):
        return pp.pool(*arguments, **options)


@pytest.mark.filterwarnings("ignore::polars_prevalence.PrevalenceWarning")
@pytest.mark.parametrize(("dataset", "random"), ANALYSES)
def test_every_analysis_matches_lme4(reference, dataset, random):
    def expected(name):
        found = reference(f"expected/lme4_covariate_{name}")
        return found.filter(dataset=dataset, random=random, covariate_on="both")

    studies = reference("data/covariate_studies").filter(dataset=dataset)
    is_trend = dataset == "catheter_prevalence"
    covariate = {"covariate": "x", "at": [0.05, 0.3]} if is_trend else {"covariate": "level"}
    pooled = pp.pool(studies, **covariate, **RANDOM[random], quantile="normal")

    terms = expected("coefficients")["term"].to_list()
    coefficients = expected("coefficients")["estimate"].to_numpy()
    entries = {(a, b): value for *_, a, b, value in expected("covariance").rows()}
    covariance = np.array([[entries[a, b] for b in terms] for a in terms])

    def weights(rate, row):
        if is_trend:
            own = {rate: 1, f"{rate}:x": row["x"]}
            return np.array([own.get(term, 0) for term in terms])
        return np.array([term == f"{rate}:{row['level']}" for term in terms], dtype=float)

    first = pooled.row(0, named=True)
    for row in pooled.iter_rows(named=True):
        assert row["log_likelihood"] == pytest.approx(
            expected("fits")["log_likelihood"][0], abs=1e-4
        )
        assert row["fit"] in ("ok", "boundary")
        taus = expected("taus")
        taus = (taus.filter(level=row["level"]) if random == "separate" else taus).row(
            0, named=True
        )
        if row["fit"] == "ok":
            assert row["correlation"] == pytest.approx(taus["correlation"], abs=1e-3)
        for rate in RATES:
            x = weights(rate, row)
            assert row[rate] == pytest.approx(expit(x @ coefficients), abs=1e-5)
            assert row[f"logit_{rate}_se"] == pytest.approx((x @ covariance @ x) ** 0.5, rel=5e-3)
            assert row[f"tau_{rate}"] == pytest.approx(taus[f"tau_{rate}"], abs=1e-3)
            if row != first:
                gradient = (1 - row[rate]) * x - (1 - first[rate]) * weights(rate, first)
                margin = math.log(row[f"relative_{rate}_upper"] / row[f"relative_{rate}"])
                error = (gradient @ covariance @ gradient) ** 0.5
                assert margin == pytest.approx(stats.norm.ppf(0.975) * error, rel=5e-3)
        shared = weights("sensitivity", row) @ covariance @ weights("specificity", row)
        assert row["logit_covariance"] == pytest.approx(shared, abs=2e-4)
    assert (pooled["fit"] == "boundary").any() == expected("fits")["singular"][0]

    tests = reference("expected/lme4_covariate_tests").filter(
        dataset=dataset, full=f"{random} both"
    )
    for name, test in zip(P_VALUES, ["overall", *RATES], strict=True):
        chi_square, freedom = tests.filter(test=test).select("chi_square", "df").row(0)
        assert stats.chi2.isf(first[name], freedom) == pytest.approx(chi_square, abs=2e-4)
        assert first[name.replace("p_value", "chi_square")] == pytest.approx(chi_square, abs=2e-4)


def test_the_list_of_analyses_is_complete(reference):
    analyses = reference("expected/lme4_covariate_fits").select("dataset", "random")
    assert set(analyses.rows()) == set(ANALYSES)


def test_a_plain_optimiser_finds_the_same_peak_and_likelihood_ratio():
    studies = head_to_head(5, seed=2).head(9)  # the last study has only the first test
    parts = studies.partition_by("study")

    def loss(theta, effect_on):
        effect = theta[5:] * effect_on
        return -sum(
            laplace(
                part.select(CELLS).rows(),
                theta[:2] + np.outer(part["test"] == "B", effect),
                covariance_of(*theta[2:5]),
            )
            for part in parts
        )

    start = np.array([1.5, 2, -0.5, -0.5, 0, 0, 0])
    full, reduced = (optimize.minimize(loss, start, (on,), "BFGS") for on in ([1, 1], [1, 0]))
    pooled = quietly(studies, covariate="test", study="study")
    expected = np.array([full.x[:2], full.x[:2] + full.x[5:]])
    assert logit(pooled[RATES].to_numpy()) == pytest.approx(expected, abs=2e-4)
    assert pooled["log_likelihood"][0] == pytest.approx(-full.fun, abs=1e-6)
    chi_square = 2 * (reduced.fun - full.fun)
    assert pooled["chi_square_specificity"][0] == pytest.approx(chi_square, rel=1e-4)
    sizes = pooled.select("studies", "degrees_of_freedom", "head_to_head")
    assert sizes.rows() == [(5, 4, None), (4, 4, 4)]


@pytest.mark.parametrize(
    ("options", "of_relative_rate", "of_rate"),
    [({}, 7, 7), ({"variances": "separate"}, 3, 3)],
)
def test_the_degrees_of_freedom_of_five_and_four_studies(options, of_relative_rate, of_rate):
    studies = head_to_head(5).head(9)
    by_t, by_normal = (
        pp.pool(studies, covariate="test", quantile=quantile, **options).row(1, named=True)
        for quantile in ("t", "normal")
    )
    for name, scale, freedom in [
        ("relative_specificity", math.log, of_relative_rate),
        ("specificity", logit, of_rate),
    ]:
        wide, narrow = (scale(row[name]) - scale(row[f"{name}_lower"]) for row in (by_t, by_normal))
        assert wide / narrow == pytest.approx(stats.t.ppf(0.975, freedom) / stats.norm.ppf(0.975))


def test_the_fixed_model_is_logistic_regression():
    studies = simulated(6).with_columns(year=pl.Series([1990, 1995, 1996, 2004, 2010, 2021]))
    with pytest.warns(pp.PrevalenceWarning, match="differ by more than chance"):
        pooled = pp.pool(studies, covariate="year", at=[2000, 2020], model="fixed")
    fit = sm.GLM(
        studies["tp", "fn"].to_numpy(),
        sm.add_constant(studies["year"].to_numpy()),
        sm.families.Binomial(),
    ).fit()
    expected = fit.get_prediction([[1, 2000], [1, 2020]])
    found = pooled["sensitivity", "sensitivity_lower", "sensitivity_upper"].to_numpy()
    assert found == pytest.approx(np.c_[expected.predicted_mean, expected.conf_int()])
    p_value = stats.chi2.sf(fit.null_deviance - fit.deviance, 1)
    assert pooled["p_value_sensitivity"][0] == pytest.approx(p_value, rel=1e-5)


def test_many_studies_recover_the_effects_of_three_tests():
    effects = np.array([(0, 0), (-0.6, 0.4), (0.5, -1)])
    pooled = quietly(head_to_head(600, effects=effects), covariate="test", study="study")
    logits = logit(pooled[RATES].to_numpy())
    assert logits - logits[0] == pytest.approx(effects, abs=0.04)
    found = pooled.select("tau_sensitivity", "tau_specificity", "correlation").row(2)
    assert found == pytest.approx((0.7, 0.6, -0.5), abs=0.07)
    relative = pooled["relative_sensitivity"].to_list()
    assert relative == pytest.approx((pooled["sensitivity"] / pooled["sensitivity"][0]).to_list())
    assert pooled["relative_sensitivity_lower"].is_null().to_list() == [True, False, False]


def test_a_trend_in_each_study_s_own_prevalence_is_recovered():
    random = np.random.default_rng(1)
    cases = random.integers(50, 450, 800)
    people = np.array([cases, 500 - cases])
    logits = random.multivariate_normal([1.5, 2], BETWEEN_STUDIES, 800)
    tp, tn = random.binomial(people, expit(logits + np.outer(cases / 500, [0, -2])).T)
    studies = pl.DataFrame({"tp": tp, "fn": cases - tp, "fp": people[1] - tn, "tn": tn})
    pooled = quietly(studies, covariate="prevalence")
    quartiles = np.quantile(cases / 500, [0.25, 0.5, 0.75])
    assert pooled["prevalence"].to_list() == pytest.approx(quartiles)
    assert logit(pooled["specificity"].to_numpy()) == pytest.approx(2 - 2 * quartiles, abs=0.08)
    assert pooled["p_value_specificity"][0] < 1e-10 < 0.01 < pooled["p_value_sensitivity"][0]
    assert pooled["degrees_of_freedom"][0] == 798
    # A column of that name is used as it is.
    given = quietly(studies.with_columns(prevalence=cases / 1000), covariate="prevalence")
    assert given["prevalence"].to_list() == pytest.approx(quartiles / 2)


def test_separate_variances_pool_each_level_as_if_apart():
    studies = pl.concat([head_to_head(6).head(6), head_to_head(9, seed=1).tail(9)])
    apart = pp.pool(studies, by="test")
    together = quietly(studies, covariate="test", study="study", variances="separate")
    columns = [name for name in apart.columns if name != "log_likelihood"]
    assert_frame_equal(together[columns], apart[columns], abs_tol=1e-6)
    assert together["log_likelihood"][0] == pytest.approx(apart["log_likelihood"].sum())


def test_groups_with_any_number_of_levels_are_fitted_as_if_alone():
    groups = [
        head_to_head(5, seed, [(0, 0), (1, 0), (0, 1)][:levels]).with_columns(g=seed)
        for seed, levels in enumerate([3, 2, 3, 2])
    ]
    options = {"by": "g", "covariate": "test", "study": "study"}
    shuffled = pl.concat(groups).sample(fraction=1, shuffle=True, seed=0)
    alone = pl.concat(pp.pool(group, **options) for group in groups)
    assert_frame_equal(pp.pool(shuffled, **options), alone, abs_tol=1e-6)
    assert pp.pool(shuffled.clear(), **options).schema == alone.schema


@pytest.mark.parametrize(
    ("covariate", "at", "order"),
    [
        (pl.col("test"), None, ["A", "B"]),
        (pl.col("test"), "B", ["B", "A"]),
        (pl.col("test").cast(pl.Enum(["C", "B", "A"])), None, ["B", "A"]),
        (pl.col("test").cast(pl.Categorical), None, ["A", "B"]),
        (pl.col("test") == "A", None, [False, True]),
        (pl.col("test") == "A", True, [True, False]),
    ],
)
def test_the_first_level_is_the_reference(covariate, at, order):
    pooled = pp.pool(head_to_head(4).reverse(), covariate=covariate, at=at, study=pl.col("study"))
    assert pooled["test"].to_list() == order
    assert pooled["relative_specificity"][0] == 1


def test_the_unit_of_a_numeric_covariate_does_not_matter():
    studies = simulated(8).with_columns(x=pl.int_range(8))
    usual = pp.pool(studies, covariate="x")
    shifted = pp.pool(studies, covariate=pl.col("x") * 1e6 + 1e12)
    assert_frame_equal(shifted.drop("x"), usual.drop("x"), abs_tol=1e-6)
    with pytest.warns(pp.PrevalenceWarning, match="extrapolated"):
        pp.pool(studies, covariate="x", at=[3, 9])


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("covariate", ["test", "x"])
@pytest.mark.parametrize("options", [{}, {"quantile": "normal"}, {"model": "fixed"}])
def test_each_row_is_a_test_that_scores_with_its_own_limits(covariate, options):
    studies = head_to_head(5).head(6).with_columns(x=pl.int_range(6))  # B has one study
    pooled = pp.pool(studies, covariate=covariate, **options)
    scored = pp.score(pooled, "fpr", confidence=0.95)
    expected = pooled["specificity_lower"].to_list()
    assert (1 - scored["fpr_upper"]).to_list() == pytest.approx(expected)
    lower = pooled.select(pp.pooled().interval("specificity").struct.field("lower")).to_series()
    assert lower.to_list() == pytest.approx(expected)


def test_a_level_with_one_study_takes_tau_from_the_others():
    studies = head_to_head(8).head(9)
    own = pp.pool(studies.tail(1)).row(0, named=True)
    row = pp.pool(studies, covariate="test").row(1, named=True)
    assert (row["fit"], row["degrees_of_freedom"]) == ("one_study", 7)
    assert row["sensitivity_lower"] < own["sensitivity_lower"]
    assert row["relative_sensitivity_lower"] < row["relative_sensitivity"]

    row = pp.pool(studies, covariate="test", variances="separate").row(1, named=True)
    assert (row["fit"], row["relative_sensitivity_lower"]) == ("one_study", None)
    assert row["sensitivity_lower"] == own["sensitivity_lower"]


def test_one_study_of_each_level_is_compared_only_by_the_fixed_model():
    studies = head_to_head(1)
    pooled = pp.pool(studies, covariate="test")
    assert pooled.select("fit", "p_value", "relative_sensitivity_lower").row(1) == (
        "one_study",
        None,
        None,
    )
    g_test = stats.chi2_contingency(studies["tp", "fn"], correction=False, lambda_="log-likelihood")
    fixed = pp.pool(studies, covariate="test", model="fixed")
    assert fixed["p_value_sensitivity"][0] == pytest.approx(g_test.pvalue)


@pytest.mark.parametrize("clean", ["A", "B"])
@pytest.mark.parametrize("study", [None, "study"])
def test_a_level_with_no_false_positive(clean, study):
    studies = head_to_head(6).with_columns(
        fp=pl.when(pl.col("test") == clean).then(0).otherwise("fp")
    )
    pooled = pp.pool(studies, covariate="test", study=study)
    row = pooled.row(by_predicate=pl.col("test") == clean, named=True)
    assert (row["fit"], row["specificity"]) == ("separated", 1)
    assert row["specificity_lower"] == pytest.approx(0.025 ** (1 / row["controls"]))
    assert row["logit_sensitivity_se"] > 0
    assert pooled.filter(pl.col("test") != clean)["fit"].item() in ("ok", "boundary")
    assert row["p_value_specificity"] < 1e-4
    ratio = pooled.select("^relative_specificity.*$").row(1)
    assert ratio[1] < ratio[0] < ratio[2]
    assert not ratio[1] <= 1 <= ratio[2]


def test_a_rate_without_any_error_is_left_out_of_the_tests():
    pooled = pp.pool(head_to_head(6).with_columns(fp=0), covariate="test")
    overall, of_sensitivity, of_specificity = pooled.select(P_VALUES).row(0)
    assert (overall, of_specificity) == (pytest.approx(of_sensitivity), None)


@pytest.mark.parametrize("covariate", ["test", "x"])
def test_a_constant_or_missing_covariate_never_stops_other_groups(covariate):
    usual = head_to_head(4).with_columns(x=pl.int_range(8) * 0.5)
    groups = {
        "constant": usual.with_columns(test=pl.lit("A"), x=3.0),
        "missing": usual.with_columns(test=pl.lit(" "), x=math.nan),
        "usual": usual,
    }
    studies = pl.concat(rows.with_columns(g=pl.lit(name)) for name, rows in groups.items())
    with pytest.warns(pp.PrevalenceWarning) as caught:
        pooled = pp.pool(studies, by="g", covariate=covariate)
    assert [str(warning.message) for warning in caught] == [
        f"left out 8 rows without a value of the covariate '{covariate}'",
        f"the covariate '{covariate}' has only one value in 'constant', "
        "so there is nothing to compare",
    ]
    plain = pp.pool(usual)
    assert_frame_equal(pooled.filter(g="constant")[plain.columns], plain)
    assert pooled.filter(g="constant")["p_value"].item() is None
    assert pooled.filter(g="missing").select("studies", "fit").rows() == [(0, "failed")]
    assert_frame_equal(pooled.filter(g="usual").drop("g"), pp.pool(usual, covariate=covariate))


def test_a_trend_without_a_finite_slope_fails():
    studies = tables((40, 5, 0, 90), (30, 9, 0, 70), (50, 4, 0, 99), (44, 8, 6, 80))
    pooled = pp.pool(studies.with_columns(x=pl.int_range(4)), covariate="x")
    assert pooled.select("fit", "specificity_lower", "p_value").unique().rows() == [
        ("failed", None, None)
    ]


def test_two_studies_show_a_trend_only_under_the_fixed_model():
    studies = tables((40, 10, 5, 95), (30, 10, 9, 81)).with_columns(x=pl.int_range(2))
    assert pp.pool(studies, covariate="x", at=0).select("fit", *RATES).row(0) == (
        "failed",
        None,
        None,
    )
    fixed = pp.pool(studies, covariate="x", at=[0, 1], model="fixed")
    assert fixed["sensitivity"].to_list() == pytest.approx([0.8, 0.75])


def test_doubtful_study_names_draw_warnings():
    studies = head_to_head(4)
    with pytest.warns(pp.PrevalenceWarning, match="several rows for one test or level: 's0'"):
        pp.pool(pl.concat([studies, studies.head(1)]), covariate="test", study="study")
    misspelled = studies.with_columns(studies["study"].clone().scatter(0, "S0 "))
    with pytest.warns(pp.PrevalenceWarning, match="'S0 ', 's0' are separate"):
        pp.pool(misspelled, covariate="test", study="study")
    unnamed = studies.with_columns(study=pl.lit(""))
    with pytest.warns(pp.PrevalenceWarning, match="names no study for 8 rows"):
        pooled = pp.pool(unnamed, covariate="test", study="study")
    assert_frame_equal(pooled, pp.pool(studies, covariate="test"))


@pytest.mark.parametrize(
    "options", [{"by": "test"}, {"covariate": "test"}, {"covariate": "test", "study": "study"}]
)
@pytest.mark.parametrize("function", [pp.pool, pp.plot.forest, pp.plot.sroc])
def test_one_name_in_two_spellings_is_refused(function, options):
    studies = head_to_head(4)
    name = list(options.values())[-1]
    first = studies[name][0]
    misspelled = studies.with_columns(studies[name].clone().scatter(0, f"{first} "))
    with pytest.raises(pp.PrevalenceError, match=f"'{first}' and '{first} ' in '{name}' differ"):
        function(misspelled, **options)


def exact_studies(logits, people=10**7):
    """Studies so large that their logits are known."""
    tp, tn = np.round(expit(logits) * people).astype(np.int64).T
    return pl.DataFrame({"tp": tp, "fn": people - tp, "fp": people - tn, "tn": tn})


@pytest.mark.parametrize("levels", ["AAABBB", "AAAABBBCCC", "AABBBBBB"])
def test_separate_studies_of_known_logits_give_the_exact_tests_of_normal_theory(levels):
    logits = np.random.default_rng(3).multivariate_normal([1.5, 2], BETWEEN_STUDIES, len(levels))
    tests = pl.Series("test", list(levels))
    found = quietly(exact_studies(logits).with_columns(tests), covariate="test")
    manova = MANOVA(logits, sm.add_constant(tests.to_dummies()[:, 1:].to_numpy().astype(float)))
    effects = np.eye(tests.n_unique())[1:]
    both = manova.mv_test([("test", effects)])["test"]["stat"].loc["Wilks' lambda", "Pr > F"]
    each = stats.f_oneway(*(logits[(tests == test).to_numpy()] for test in tests.unique())).pvalue
    assert found.select(P_VALUES).row(0) == pytest.approx((both, *each), rel=2e-3)


def test_head_to_head_studies_of_known_logits_give_the_paired_t_test():
    random = np.random.default_rng(4)
    # Near a rate of a half, each study's difference has the same weight.
    first = random.normal(0, 0.03, (7, 2))
    second = first + random.normal(0.01, 0.02, (7, 2))
    studies = exact_studies(np.vstack([first, second])).with_columns(
        test=pl.Series(list("A" * 7 + "B" * 7)), study=pl.int_range(14) % 7
    )
    row = quietly(studies, covariate="test", study="study").row(1, named=True)
    for place, rate in enumerate(RATES):
        paired = stats.ttest_rel(np.log(expit(second[:, place])), np.log(expit(first[:, place])))
        limits = np.log([row[f"relative_{rate}_lower"], row[f"relative_{rate}_upper"]])
        assert limits == pytest.approx(paired.confidence_interval(), abs=2e-4)
        assert row[f"p_value_{rate}"] == pytest.approx(paired.pvalue, rel=0.02)


def test_one_huge_head_to_head_study_does_not_settle_the_comparison():
    huge = exact_studies(np.array([[1.5, 2], [1.6, 2.1]])).with_columns(
        study=pl.lit("huge"), test=pl.Series(["A", "B"])
    )
    apart = head_to_head(10, effects=((0, 0), (0, 0)))[[0, 1, 2, 3, 4, 15, 16, 17, 18, 19]]
    row = quietly(pl.concat([apart, huge]), covariate="test", study="study").row(1, named=True)
    assert row["head_to_head"] == 1
    assert row["chi_square"] > 1000
    assert row["p_value"] > 0.05
    assert row["relative_sensitivity_lower"] < 1 < row["relative_sensitivity_upper"]


def test_head_to_head_counts_the_studies_shared_with_the_reference():
    studies = head_to_head(5, effects=[(0, 0)] * 3)[[0, 1, 2, 6, 7, 8, 9, 12, 13, 14]]
    for options, expected in [
        ({"study": "study"}, [None, 2, 1]),
        ({"study": "study", "at": "C"}, [None, 1, 3]),
        ({}, [None, 0, 0]),
    ]:
        assert pp.pool(studies, covariate="test", **options)["head_to_head"].to_list() == expected


def test_a_prevalence_to_report_is_a_fraction():
    with pytest.raises(pp.InvalidValueError, match=r"for 5%, give 0\.05"):
        pp.pool(simulated(6), covariate="prevalence", at=[5, 20])


def test_sroc_tells_the_values_of_a_numeric_covariate_apart():
    pytest.importorskip("altair")
    studies = simulated(8).with_columns(age=pl.int_range(8) * 10, site=pl.int_range(8) % 2)
    chart = pp.plot.sroc(studies, covariate="age", at=[20, 50])
    assert chart.layer[2].data["group"].to_list() == ["age 20", "age 50"]
    grouped = pp.plot.sroc(studies, by="site", covariate="age", at=[20, 50])
    assert "a diamond for each value" in " ".join(grouped.title.subtitle)


def test_a_huge_study_of_two_of_three_tests_fixes_their_difference():
    effects = np.array([(0, 0), (-0.6, 0.4), (0.5, -1)])
    others = head_to_head(5, effects=effects)

    def with_study_of(size):
        huge = counted(effects[1:] + 1.8, np.random.default_rng(0), (size, size + 1))
        huge = huge.with_columns(study=pl.lit("huge"), test=pl.Series(["B", "C"]))
        return pp.pool(pl.concat([others, huge]), covariate="test", study="study")

    large, huge = with_study_of(10**6), with_study_of(10**8)
    columns = ["fit", *RATES, "logit_sensitivity_se", "logit_specificity_se"]
    assert "failed" not in huge["fit"].to_list()
    assert_frame_equal(huge[columns], large[columns], rel_tol=3e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariate": "absent"}, "covariate: there is no column 'absent'"),
        ({"study": "absent"}, "study: there is no column 'absent'"),
        ({"covariate": ["test", "x"]}, "must be a column name or an expression"),
        ({"covariate": pl.col("test", "x")}, "must be one column"),
        ({"covariate": "day"}, "has type Date"),
        ({"covariate": "test", "by": "test"}, "in both `by=` and `covariate=`"),
        ({"covariate": pl.col("x").alias("p_value")}, "the result has its own 'p_value'"),
        ({"covariate": pl.col("x").cast(pl.String)}, "over 50 levels"),
        ({"covariate": "test", "at": ["C"]}, "levels of 'test', which are 'A', 'B', got 'C'"),
        ({"covariate": "test", "at": 0.5}, "must name levels"),
        ({"covariate": "x", "at": "A"}, "finite numbers"),
        ({"covariate": "x", "at": []}, "finite numbers"),
        ({"covariate": "x", "variances": "separate"}, "needs levels"),
        ({"at": [1]}, "name its column with `covariate=`"),
        ({"variances": "separate"}, "name its column with `covariate=`"),
        ({"variances": "equal"}, "shared, separate"),
        ({"model": "hsroc"}, "bivariate, univariate, fixed"),
        ({"quantile": 1.96}, "t, normal"),
        ({"strict": "no"}, "True or False"),
    ],
)
def test_mistakes(options, message):
    studies = head_to_head(30).with_columns(x=pl.int_range(60), day=date(2020, 1, 1))
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.pool(studies, **options)
