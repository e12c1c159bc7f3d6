"""Synthetic studies for the tests of pooling, and an independent likelihood to check fits by."""

import numpy as np
import polars as pl
from scipy import optimize, stats
from scipy.special import expit

CELLS = ["tp", "fn", "fp", "tn"]
# The τs are 0.7 and 0.6, and the correlation is -0.5.
BETWEEN_STUDIES = [[0.49, -0.21], [-0.21, 0.36]]


def tables(*rows):
    """A frame of studies, each given as (tp, fn, fp, tn)."""
    return pl.DataFrame(rows, CELLS, orient="row")


def counted(logits, random, people=(40, 200)):
    """A study for each pair of logits."""
    n = random.integers(*people, (2, len(logits)))
    tp, tn = random.binomial(n, expit(logits).T)
    return pl.DataFrame({"tp": tp, "fn": n[0] - tp, "fp": n[1] - tn, "tn": tn})


def simulated(studies, seed=0, people=(40, 200)):
    """Studies of one test, whose logits are 1.5 and 2 on average."""
    random = np.random.default_rng(seed)
    return counted(random.multivariate_normal([1.5, 2], BETWEEN_STUDIES, studies), random, people)


def head_to_head(studies, seed=0, effects=((0, 0), (-0.6, 0.4)), people=(40, 200)):
    """Studies that each have a row for tests A, B, ..., whose logits differ by these effects."""
    random = np.random.default_rng(seed)
    logits = random.multivariate_normal([1.5, 2], BETWEEN_STUDIES, studies)
    return pl.concat(
        counted(logits + effect, random, people).with_columns(
            study=pl.format("s{}", pl.int_range(studies)), test=pl.lit(test)
        )
        for test, effect in zip("ABCD", effects, strict=False)
    )


def laplace(rows, logits, covariance):
    """One study's Laplace log likelihood, on the random effects themselves, with SciPy's densities.

    `rows` are its tables as (tp, fn, fp, tn), and `logits` their fixed parts.
    """
    rows = np.array(rows)
    hits = rows[:, [0, 3]]
    people = hits + rows[:, [1, 2]]
    precision = np.linalg.inv(covariance)
    mode = optimize.root(
        lambda u: (hits - people * expit(logits + u)).sum(0) - precision @ u, [0, 0], tol=1e-12
    ).x
    rates = expit(logits + mode)
    curvature = np.diag((people * rates * (1 - rates)).sum(0)) + precision
    binomial = stats.binom.logpmf(hits, people, rates).sum()
    return binomial - mode @ precision @ mode / 2 - np.linalg.slogdet(covariance @ curvature)[1] / 2


def covariance_of(log_tau_sensitivity, log_tau_specificity, fisher_z=0):
    """The covariance of the random effects, from parameters without bounds."""
    taus = np.exp([log_tau_sensitivity, log_tau_specificity])
    correlation = np.tanh(fisher_z)
    return np.outer(taus, taus) * [[1, correlation], [correlation, 1]]
