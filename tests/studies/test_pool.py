"""`pool` without a covariate: its fit, its limits, and the groups that it cannot fit."""

import math
import warnings

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import optimize, stats
from scipy.special import expit, logit

import polars_prevalence as pp
from polars_prevalence._numerics import newton
from tests.studies.simulation import covariance_of, laplace, simulated, tables

RATES = ["sensitivity", "specificity"]
TWO_STUDIES = tables((178, 2, 9, 117), (161, 0, 25, 91))


def test_all_28_reviews_match_lme4(reference):
    pooled = pp.pool(reference("data/pooling_studies"), by="review")
    pairs = pooled.join(reference("expected/lme4_pooling"), on="review", suffix="_r")
    assert pairs.height == 28
    for row in pairs.iter_rows(named=True):
        assert row["fit"] == (
            "separated" if row["separated"] else "boundary" if row["singular"] else "ok"
        )
        for rate in ("sensitivity", "specificity"):
            if row[rate] < 1:
                assert logit(row[rate]) == pytest.approx(row[f"logit_{rate}"], abs=1e-4)
                assert row[f"tau_{rate}"] == pytest.approx(row[f"tau_{rate}_r"], abs=1e-4)
        if not row["separated"]:
            for name in ("logit_sensitivity_se", "logit_specificity_se"):
                assert row[name] == pytest.approx(row[f"{name}_r"], rel=1e-3)
            for name in (
                "logit_covariance",
                "log_likelihood",
                *["correlation"] * (row["fit"] == "ok"),
            ):
                assert row[name] == pytest.approx(row[f"{name}_r"], abs=1e-4)


@pytest.mark.parametrize(("model", "parameters"), [("bivariate", 5), ("univariate", 4)])
def test_a_plain_optimiser_finds_the_same_peak(model, parameters):
    studies = simulated(7, seed=3)

    def loss(theta):
        return -sum(laplace([row], theta[:2], covariance_of(*theta[2:])) for row in studies.rows())

    best = optimize.minimize(loss, np.array([1.0, 1, -0.5, -0.5, 0][:parameters]), method="BFGS")
    row = pp.pool(studies, model=model).row(0, named=True)
    found = [
        logit(row["sensitivity"]),
        logit(row["specificity"]),
        row["tau_sensitivity"],
        row["tau_specificity"],
        row["log_likelihood"],
    ]
    assert found == pytest.approx([*best.x[:2], *np.exp(best.x[2:4]), -best.fun], abs=2e-4)
    if model == "bivariate":
        assert row["correlation"] == pytest.approx(math.tanh(best.x[4]), abs=2e-4)
    else:
        assert (row["correlation"], row["logit_covariance"]) == (None, pytest.approx(0, abs=1e-8))


def test_many_studies_recover_their_parameters():
    row = pp.pool(simulated(4000)).row(0, named=True)
    found = [
        logit(row["sensitivity"]),
        logit(row["specificity"]),
        row["tau_sensitivity"],
        row["tau_specificity"],
        row["correlation"],
    ]
    assert found == pytest.approx([1.5, 2, 0.7, 0.6, -0.5], abs=0.05)


@pytest.mark.usefixtures("backend")
def test_a_pool_is_evidence_with_its_covariance():
    pooled = pp.pool(simulated(9), confidence=0.8)
    row = pooled.row(0, named=True)
    mean = logit([row["sensitivity"], row["specificity"]])
    s1, s2, shared = (
        row[f"logit_{name}"] for name in ("sensitivity_se", "specificity_se", "covariance")
    )
    assert [row["sensitivity_lower"], row["sensitivity_upper"]] == pytest.approx(
        expit(stats.t.interval(0.8, 8, mean[0], s1))
    )
    predicted = expit(stats.t.interval(0.8, 7, mean[1], math.hypot(s2, row["tau_specificity"])))
    usual = pp.pool(simulated(9), confidence=0.8, quantile="normal")
    assert usual.select("^specificity_prediction.*$").row(0) == pytest.approx(predicted)
    assert row["specificity_prediction_lower"] < predicted[0]

    # By simulation from the fit: with few errors to move, each limit is a t quantile of the spread.
    shrunk = pooled.with_columns(pl.col("^logit.*se$") / 50, pl.col("logit_covariance") / 2500)
    a, b = expit(
        np.random.default_rng(1).multivariate_normal(
            mean, np.array([[s1 * s1, shared], [shared, s2 * s2]]) / 2500, 200_000
        )
    ).T
    draws = pl.DataFrame({"sensitivity": a, "specificity": b})
    names = ["lr_positive", "lr_negative", "dor", "ppv", "youden", "mcc", "fdr"]
    with warnings.catch_warnings(action="error"):
        scored = pp.score(shrunk, names, prevalence=0.05, confidence=0.9)
    for name in names:
        spread = pp.score(draws, name, prevalence=0.05)[name].std()
        width = (scored[f"{name}_upper"] - scored[f"{name}_lower"]).item()
        assert width == pytest.approx(2 * stats.t.ppf(0.95, 8) * spread, rel=0.01)


def test_unusual_groups_never_stop_the_others(monkeypatch):
    groups = {
        "clean": tables((27, 3, 0, 80), (20, 9, 0, 40), (50, 2, 0, 30)),
        "empty": tables((None, 1, 1, 1)),
        "one": tables((27, 3, 1, 79)),
        "perfect": tables((9, 0, 0, 10), (11, 0, 0, 10)),
        "same": tables(*[(40, 10, 5, 95)] * 3),
        "usual": simulated(12),
        "wild": tables((99, 1, 5, 95), (1, 99, 9, 91), (100, 0, 2, 98), (0, 100, 20, 80)),
    }
    studies = pl.concat(
        [rows.cast(pl.Int64).with_columns(g=pl.lit(name)) for name, rows in groups.items()]
    )
    with pytest.warns(pp.PrevalenceWarning, match="left out 1 row without four counts"):
        pooled = pp.pool(studies.sample(fraction=1, shuffle=True, seed=0), by="g")
    assert pooled["fit"].to_list() == [
        "separated",
        "failed",
        "one_study",
        "separated",
        "boundary",
        "ok",
        "large_tau",
    ]
    assert_frame_equal(pooled.filter(g="usual").drop("g"), pp.pool(groups["usual"]))
    assert pooled.select("specificity", "specificity_lower").row(0) == (
        1,
        pytest.approx(0.025 ** (1 / 150)),
    )
    options = {"metrics": ["ppv", "dor", "mcc"], "prevalence": 0.05, "confidence": 0.9}
    scored = pp.score(pooled, **options)
    assert scored["ppv_lower"].is_null().to_list() == [False, True, *[False] * 5]
    alone = pp.score(groups["one"], **options)[:, -9:]
    assert_frame_equal(scored.filter(g="one")[alone.columns], alone)
    assert pp.pool(studies.clear(), by="g").schema == pooled.schema
    monkeypatch.setattr(newton, "_MOST_STEPS", 1)
    assert pp.pool(groups["wild"]).select("fit", "sensitivity", "sensitivity_lower").row(0) == (
        "failed",
        None,
        None,
    )


def test_pools_stack_with_other_tests():
    others = [
        tables((27, 3, 1, 79)),
        pl.select(
            sensitivity=0.9,
            specificity=0.8,
            sensitivity_lower=0.8,
            sensitivity_upper=0.95,
            specificity_lower=0.7,
            specificity_upper=0.9,
        ),
    ]
    parts = [pp.pool(simulated(5)), *others]
    scored = [
        pp.score(t, "ppv", prevalence=0.1, confidence=0.95)["ppv", "ppv_lower", "ppv_upper"]
        for t in (pl.concat(parts, how="diagonal"), *parts)
    ]
    assert_frame_equal(scored[0], pl.concat(scored[1:]))


@pytest.mark.parametrize(
    ("studies", "message"),
    [
        (tables((2.5, 1, 1, 1)), r"tp \(column 'tp'\) must be a whole number .* got 2.5"),
        (tables((-1, 1, 1, 1)), "not negative"),
        (pl.select(sens=0.9, spec=0.9), "pooling needs each study's tp"),
        (tables((2, 1, 1, 1)).with_columns(tp_variance=4), "weights or shares"),
    ],
)
def test_mistakes(studies, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.pool(studies)


def test_studies_of_one_class_do_not_narrow_the_other():
    studies = simulated(3).select("tp", "fp", "fn", "tn")
    with pytest.warns(pp.PrevalenceWarning, match="left out 3 rows"):
        padded = pp.pool(pl.concat([studies, studies.with_columns(pl.col("fp", "tn") * 0)]))
    assert padded.equals(pp.pool(studies))


def test_without_strict_an_invalid_count_leaves_its_study_out():
    studies = simulated(4).cast(pl.Float64)
    invalid = tables((2.5, 1, 1, 1), (-1.0, 1, 1, 1), (math.inf, 1, 1, 1), (1e30, 1, 1, 1))
    with pytest.warns(pp.PrevalenceWarning, match="left out 4 rows"):
        pooled = pp.pool(pl.concat([invalid.cast(pl.Float64), studies]), strict=False)
    assert_frame_equal(pooled, pp.pool(studies))


def test_counts_and_groups_may_be_expressions():
    studies = simulated(6).with_columns(g=pl.int_range(6))
    given = studies.with_columns(cases=pl.col("tp") + pl.col("fn")).drop("fn")
    pooled = pp.pool(given, by=pl.col("g") % 2, columns={"fn": pl.col("cases") - pl.col("tp")})
    assert_frame_equal(pooled, pp.pool(studies.with_columns(pl.col("g") % 2), by="g"))


def test_two_studies_draw_a_warning_that_names_the_fixed_model():
    with pytest.warns(pp.PrevalenceWarning, match="in 'CT' .*`model=\"fixed\"`"):
        pp.pool(TWO_STUDIES.with_columns(test=pl.lit("CT")), by="test")


def test_the_fixed_model_is_one_binomial_for_each_rate():
    # The two specificities, 117 of 126 and 91 of 116, are further apart than chance allows.
    with pytest.warns(pp.PrevalenceWarning, match="differ by more than chance"):
        row = pp.pool(TWO_STUDIES, model="fixed").row(0, named=True)
    limits = expit(stats.norm.interval(0.95, math.log(339 / 2), math.sqrt(1 / 339 + 1 / 2)))
    found = [row["sensitivity"], row["sensitivity_lower"], row["sensitivity_upper"]]
    assert found == pytest.approx([339 / 341, *limits])
    assert row["log_likelihood"] == pytest.approx(
        stats.binom.logpmf([178, 161], [180, 161], 339 / 341).sum()
        + stats.binom.logpmf([117, 91], [126, 116], 208 / 242).sum()
    )
    assert (row["fit"], row["quantile"]) == ("ok", "normal")
    assert row["tau_sensitivity"] is row["sensitivity_prediction_lower"] is None


@pytest.mark.usefixtures("backend")
def test_score_and_pooled_follow_the_recorded_quantile():
    studies = simulated(5)
    by_t = pp.pool(studies)
    by_normal = pp.pool(studies, quantile="normal")
    row = by_normal.row(0, named=True)
    limits = stats.norm.interval(0.95, logit(row["sensitivity"]), row["logit_sensitivity_se"])
    assert [row["sensitivity_lower"], row["sensitivity_upper"]] == pytest.approx(expit(limits))
    assert row["sensitivity_prediction_lower"] > by_t["sensitivity_prediction_lower"].item()

    both = pl.concat([by_t, by_normal])
    scored = pp.score(both, ["fnr", "dor"], confidence=0.95)
    assert_frame_equal(scored.select(x=1 - pl.col("fnr_upper")), both.select(x="sensitivity_lower"))
    widths = (scored["dor_upper"] / scored["dor_lower"]).log()
    assert widths[0] / widths[1] == pytest.approx(stats.t.ppf(0.975, 4) / stats.norm.ppf(0.975))
    lower = both.select(pp.pooled().interval("dor").struct.field("lower")).to_series()
    assert lower.to_list() == pytest.approx(scored["dor_lower"].to_list())


def test_a_table_without_the_recorded_quantile_takes_t():
    """Release 0.2.0 stored such tables. They may also be stacked with ones that have it."""
    pooled = pp.pool(simulated(5))
    stored = pooled.drop("quantile", "degrees_of_freedom")
    expected = pp.score(pooled, "dor", confidence=0.95)["dor_lower"].item()
    for table in (stored, pl.concat([stored, pooled], how="diagonal")):
        assert pp.score(table, "dor", confidence=0.95)["dor_lower"][0] == expected
        assert table.select(pp.pooled().interval("dor"))[0, 0]["lower"] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("people", [10**5, 10**8, 10**9])
def test_a_huge_study_counts_as_one_whose_rates_are_known(people, seed):
    """Beyond some tens of thousands of people, a study's size hardly changes the fit."""

    def with_study_of(size):
        huge = tables((size // 10 * 8, size // 10 * 2, size // 20, size // 20 * 19))
        return pp.pool(pl.concat([simulated(4, seed), huge])).row(0, named=True)

    small, found = with_study_of(50_000), with_study_of(people)
    assert found["fit"] == small["fit"] != "failed"
    for name in (*RATES, "logit_sensitivity_se", "logit_specificity_se"):
        assert found[name] == pytest.approx(small[name], rel=5e-3)


def test_huge_studies_give_the_normal_theory_of_their_logits():
    """With exact logits, maximum likelihood gives their mean and its usual standard error."""
    logits = np.random.default_rng(5).normal([1.5, 2], 0.5, (6, 2))
    tp, tn = np.round(expit(logits) * 1e9).astype(np.int64).T
    row = pp.pool(tables(*zip(tp, 10**9 - tp, 10**9 - tn, tn, strict=True))).row(0, named=True)
    assert logit([row[rate] for rate in RATES]) == pytest.approx(logits.mean(0), abs=1e-6)
    errors = [row[f"logit_{rate}_se"] for rate in RATES]
    assert errors == pytest.approx(logits.std(0) / math.sqrt(6), rel=1e-5)


@pytest.mark.parametrize("name", ["quantile", "confidence"])
@pytest.mark.parametrize("value", ["high", 3])
def test_a_stored_group_may_have_the_name_of_a_recorded_choice(name, value):
    studies = simulated(4).with_columns(pl.lit(value).alias(name))
    pooled = pp.pool(studies).with_columns(pl.lit(value).alias(name))  # as 0.3.0 could store it
    found, expected = (pp.score(t, "dor", confidence=0.95) for t in (pooled, pp.pool(studies)))
    assert found["dor_lower"].item() == expected["dor_lower"].item()
    assert pp.score(pooled.lazy(), "sensitivity", confidence=0.95).collect().height == 1
    with pytest.raises(pp.PrevalenceError, match="rename the one in `by=`"):
        pp.pool(studies, by=name)
