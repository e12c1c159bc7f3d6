import math
import warnings

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import optimize, stats
from scipy.special import expit, logit

import polars_prevalence as pp
from polars_prevalence._numerics import bivariate

CELLS = ["tp", "fn", "fp", "tn"]


def simulated(studies, seed=0, people=(40, 200)):
    random = np.random.default_rng(seed)
    rates = expit(random.multivariate_normal([1.5, 2], [[0.49, -0.21], [-0.21, 0.36]], studies)).T
    n = random.integers(*people, (2, studies))
    tp, tn = random.binomial(n, rates)
    return pl.DataFrame({"tp": tp, "fn": n[0] - tp, "fp": n[1] - tn, "tn": tn})


def tables(*rows):
    return pl.DataFrame(rows, CELLS, orient="row")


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


def test_a_plain_optimiser_finds_the_same_peak():
    studies = simulated(7, seed=3)

    def laplace(theta):
        """On the logits themselves, with SciPy's densities."""
        s1, s2, rho = math.exp(theta[2]), math.exp(theta[3]), math.tanh(theta[4])
        spread = np.array([[s1 * s1, rho * s1 * s2], [rho * s1 * s2, s2 * s2]])
        precision, total = np.linalg.inv(spread), 0
        for tp, fn, fp, tn in studies.rows():
            y, n = np.array([tp, tn]), np.array([tp + fn, tn + fp])
            mode = optimize.fsolve(
                lambda u, y=y, n=n: y - n * expit(u) - precision @ (u - theta[:2]),
                theta[:2],
                xtol=1e-12,
            )
            p, gap = expit(mode), mode - theta[:2]
            curvature = np.diag(n * p * (1 - p)) + precision
            total += stats.binom.logpmf(y, n, p).sum() - gap @ precision @ gap / 2
            total -= np.linalg.slogdet(spread @ curvature)[1] / 2
        return -total

    best = optimize.minimize(laplace, np.array([1.0, 1, -0.5, -0.5, 0]), method="BFGS")
    row = pp.pool(studies).row(0, named=True)
    found = [
        logit(row["sensitivity"]),
        logit(row["specificity"]),
        row["tau_sensitivity"],
        row["tau_specificity"],
        row["correlation"],
        row["log_likelihood"],
    ]
    assert found == pytest.approx(
        [*best.x[:2], *np.exp(best.x[2:4]), math.tanh(best.x[4]), -best.fun], abs=2e-4
    )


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
    assert [
        row["specificity_prediction_lower"],
        row["specificity_prediction_upper"],
    ] == pytest.approx(predicted)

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
    assert_frame_equal(scored.filter(g="one")[:, -9:], pp.score(groups["one"], **options)[:, -9:])
    assert pp.pool(studies.clear(), by="g").schema == pooled.schema
    monkeypatch.setattr(bivariate, "_MOST_STEPS", 1)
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
        pp.score(t, "ppv", prevalence=0.1, confidence=0.95)[:, -3:]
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
    studies = simulated(2).select("tp", "fp", "fn", "tn")
    with pytest.warns(pp.PrevalenceWarning, match="left out 2 rows"):
        padded = pp.pool(pl.concat([studies, studies.with_columns(pl.col("fp", "tn") * 0)]))
    assert padded.equals(pp.pool(studies))
