"""The fit of beta priors, against SciPy's distribution and scalar optimisers, and mpmath."""

import mpmath
import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit
from scipy.stats import betabinom, norm

from polars_prevalence._numerics import beta_binomial
from polars_prevalence._numerics.beta_binomial import DROP, Samples, Tally, fit_priors


def samples(*groups):
    """From the hits and misses of each group, with an entry for each row."""
    lengths = np.array([len(hits) for hits, _ in groups])
    hits, misses = (np.concatenate(part).astype(float) for part in zip(*groups, strict=True))
    ones = np.ones(len(hits))
    return Samples(*(Tally(lengths, values, ones) for values in (hits, misses, hits + misses)))


def lightest_supported_prior(hits, misses):
    def best_mean(log_weight):
        def loss(logit):
            alpha, beta = np.exp(log_weight) * expit([logit, -logit])
            return -betabinom.logpmf(hits, hits + misses, alpha, beta).sum()

        return minimize_scalar(loss, bounds=(-12, 12), method="bounded")

    peak = minimize_scalar(lambda at: best_mean(at).fun, bounds=(-4, 18), method="bounded")
    log_weight = brentq(lambda at: best_mean(at).fun - peak.fun - DROP, -4.6, peak.x, xtol=1e-5)
    logit = best_mean(log_weight).x
    return np.exp(log_weight) * expit([logit, -logit])


def simulated(seed):
    random = np.random.default_rng(seed)
    rows = random.choice([3, 8, 40, 300])
    sizes = random.integers(10, random.choice([40, 3000]), rows)
    rates = expit(random.normal(random.choice([-1, 2, 3]), random.choice([0, 0.3, 1.5]), rows))
    hits = random.binomial(sizes, rates)
    return hits, sizes - hits


def test_the_drop_is_that_of_a_one_sided_limit():
    assert round(norm.ppf(0.95) ** 2 / 2, 3) == DROP


def test_the_fit_is_that_of_another_optimiser():
    groups = [simulated(seed) for seed in range(10)]
    found = np.transpose(fit_priors(samples(*groups)))
    expected = [lightest_supported_prior(*group) for group in groups]
    np.testing.assert_allclose(found, expected, rtol=3e-3)


def test_a_group_is_fitted_alike_in_any_company(monkeypatch):
    groups = [simulated(seed) for seed in range(30)]
    together = fit_priors(samples(*groups))
    monkeypatch.setattr(beta_binomial, "_ENTRIES_PER_BLOCK", 200)
    np.testing.assert_allclose(fit_priors(samples(*groups)), together, rtol=2e-3)


def test_swapping_hits_and_misses_swaps_the_shapes():
    hits, misses = simulated(1)
    alpha, beta = fit_priors(samples((hits, misses), (misses, hits)))
    np.testing.assert_allclose(alpha, beta[::-1], rtol=1e-6)


@pytest.mark.parametrize("shape", [1e-3, 0.7, 9999.0, 10001.0, 1e8, 1e14])
@pytest.mark.parametrize("value", [0, 0.25, 30, 1e7])
def test_rising_factorials_keep_their_digits(shape, value):
    tally = Tally(np.array([1]), np.array([float(value)]), np.array([1.0]))
    with mpmath.workdps(50):
        end = mpmath.mpf(shape) + value
        log_rising = float(mpmath.loggamma(end) - mpmath.loggamma(shape))
        slope = float(mpmath.digamma(end) - mpmath.digamma(shape))
    assert tally.log_rising(np.array([shape])) == pytest.approx(log_rising, rel=1e-10)
    assert tally.slope_and_curvature(np.array([shape]))[0] == pytest.approx(slope, rel=1e-8, abs=0)


@pytest.mark.parametrize(
    "group",
    [
        ([9], [1]),
        ([30, 80, 20], [0, 0, 0]),
        ([0, 0], [5, 9]),
        ([30, 0, 20, 0], [0, 30, 0, 20]),
        ([1, 0, 1, 1], [0, 1, 0, 0]),
    ],
    ids=["one row", "no miss", "no hit", "all or nothing", "one person a row"],
)
def test_a_group_that_supports_no_prior_gets_none_and_harms_no_other(group):
    alpha, beta = fit_priors(samples(group, simulated(0)))
    assert np.isnan([alpha[0], beta[0]]).all()
    assert np.isfinite([alpha[1], beta[1]]).all()


@pytest.mark.parametrize("size", [1e3, 1e6, 1e9])
def test_huge_studies_recover_the_true_prior(size):
    random = np.random.default_rng(0)
    hits = random.binomial(int(size), random.beta(45, 5, 3000))
    found = fit_priors(samples((hits, size - hits)))
    np.testing.assert_allclose(np.ravel(found), [45, 5], rtol=0.1)
