"""Pooled reviews, and two tests on the same people."""

from __future__ import annotations

import functools
import itertools
from typing import Final, TypeAlias

import numpy as np
import polars as pl
from scipy.special import expit, logit
from scipy.stats import multivariate_normal, norm

import polars_prevalence as pp
from benchmarks.coverage.counting import DRAWS, PREVALENCE, SIZES, held, label

_REVIEWS = 200
_RANKINGS = 300
_DIFFERENCES = ("sensitivity", "specificity", "ppv", "npv", "f1")
_RATIOS: Final = ("lr_positive", "lr_negative")
_Rates: TypeAlias = tuple[float, float]  # a sensitivity and a specificity


@functools.cache
def _reviews() -> pl.DataFrame:
    """Pools of studies of 20 to 150 cases and 50 to 400 controls, and a new study's rates."""
    random = np.random.default_rng(7)
    parts = []
    for k, (a, b), tau in itertools.product((3, 5, 10, 20), ((0.8, 0.9), (0.9, 0.97)), (0.3, 0.8)):
        covariance = tau**2 * np.array([[1, -0.4], [-0.4, 1]])
        logits = random.multivariate_normal(logit([a, b]), covariance, _REVIEWS * (k + 1))
        of_new_studies, of_studies = np.split(expit(logits).T, [_REVIEWS], axis=1)
        cases, controls = random.integers([[20], [50]], [[150], [400]], (2, _REVIEWS * k))
        tp, tn = random.binomial([cases, controls], of_studies)
        studies = pl.DataFrame({"tp": tp, "fn": cases - tp, "tn": tn, "fp": controls - tn})
        studies = studies.with_columns(review=pl.int_range(pl.len()) // k)
        parts.append(
            pp.pool(studies, by="review").with_columns(
                a=a,
                b=b,
                cell=pl.lit(f"{k} studies; {a}, {b}, τ {tau}"),
                new_sensitivity=of_new_studies[0],
                new_specificity=of_new_studies[1],
            )
        )
    return pl.concat(parts)


def limits_of(name: str, estimate: str | None = None) -> pl.Expr:
    """A table's columns `name`, `name`_lower and `name`_upper, as an interval's struct."""
    return pl.struct(estimate=estimate or name, lower=f"{name}_lower", upper=f"{name}_upper")


def pooled() -> pl.DataFrame:
    """The metrics of a pooled test, under the default model."""
    methods = {
        "sensitivity": "logit",
        "specificity": "logit",
        "ppv": "log",
        "npv": "log",
        "dor": "log",
        "f1": "mover",
        "youden": "mover",
    }
    scored = pp.score(_reviews(), methods, prevalence=PREVALENCE, confidence=0.95)
    true = pp.rates("a", "b").at(PREVALENCE)
    return pl.concat(
        held(scored, limits_of(name), getattr(true, name)(), name, f"t, {method}")
        for name, method in methods.items()
    )


def predicted() -> pl.DataFrame:
    """The prediction interval, against the rates of a new study."""
    reviews = _reviews().filter(pl.col("studies") >= 5)
    parts = []
    for rate in ("sensitivity", "specificity"):
        # The width is judged against the spread of the new studies' rates.
        interval = limits_of(f"{rate}_prediction", estimate=f"new_{rate}")
        parts.append(held(reviews, interval, pl.col(f"new_{rate}"), rate, "t, prediction"))
    return pl.concat(parts)


def _paired_results(
    random: np.random.Generator,
    sizes: tuple[int, int],
    first: _Rates,
    second: _Rates,
    correlation: float,
) -> pl.DataFrame:
    """Draw studies of two tests that cut correlated normal scores.

    A row has the truth `y`, the two results `x` and `z`, and the number `n` of such people.
    """
    scores = multivariate_normal([0, 0], [[1, correlation], [correlation, 1]])
    parts = []
    for y, size, first_right, second_right in zip((True, False), sizes, first, second, strict=True):
        both_right = scores.cdf(norm.ppf([first_right, second_right]))
        neither_right = 1 - first_right - second_right + both_right
        chances = [both_right, first_right - both_right, second_right - both_right, neither_right]
        columns = {
            "draw": np.arange(4 * DRAWS) // 4,
            "y": y,
            "x": np.tile([y, y, not y, not y], DRAWS),
            "z": np.tile([y, not y, y, not y], DRAWS),
            # Rounding can leave a chance of 0 just below it.
            "n": random.multinomial(size, np.abs(chances), DRAWS).ravel(),
        }
        parts.append(pl.DataFrame(columns))
    cell = f"{label(*first, sizes)} against {second[0]}, {second[1]}; correlation {correlation}"
    return pl.concat(parts).with_columns(
        a=first[0],
        b=first[1],
        a2=second[0],
        b2=second[1],
        cell=pl.lit(cell),
        correlation=float(correlation),
    )


def differences() -> pl.DataFrame:
    """Differences and ratios of two tests, on the same people and in separate studies."""
    random = np.random.default_rng(8)
    pairs = (((0.8, 0.9), (0.7, 0.9)), ((0.95, 0.99), (0.9, 0.95)), ((0.9, 0.8), (0.9, 0.8)))
    rows = pl.concat(
        _paired_results(random, sizes, first, second, correlation)
        for sizes, (first, second), correlation in itertools.product(SIZES, pairs, (0, 0.7, 0.99))
    )
    # With a truth under another name, `compare` takes the second test to be from another study.
    independent = rows.filter(correlation=0).with_columns(y2="y")
    return pl.concat([*_contrasts(rows, "y", "paired"), *_contrasts(independent, "y2", "separate")])


def _contrasts(rows: pl.DataFrame, second_truth: str, kind: str) -> list[pl.DataFrame]:
    """The coverage of each metric's difference, or of its ratio, between the tests `x` and `z`."""
    first = pp.labels("y", "x", weight="n", frequency=True)
    second = pp.labels(second_truth, "z", weight="n", frequency=True)
    both = pp.compare(first, second).at(PREVALENCE)
    asked = {name: both.difference(name) for name in _DIFFERENCES}
    asked |= {name: both.ratio(name) for name in _RATIOS}
    draws = rows.group_by("cell", "draw", "a", "b", "a2", "b2").agg(**asked)

    found = []
    for name in asked:
        of_first = getattr(pp.rates("a", "b").at(PREVALENCE), name)()
        of_second = getattr(pp.rates("a2", "b2").at(PREVALENCE), name)()
        true = of_first / of_second if name in _RATIOS else of_first - of_second
        method = f"{kind} ratio" if name in _RATIOS else f"{kind} difference"
        # Where neither test made an error, a ratio of two infinities has no value to cover.
        defined = draws.filter(pl.col(name).struct.field("estimate").is_not_null())
        found.append(held(defined, pl.col(name), true, name, method))
    return found


def auc_differences() -> pl.DataFrame:
    """The difference in AUC between two correlated normal scores of the same people."""
    random = np.random.default_rng(9)
    parts = []
    for (cases, controls), gaps, correlation in itertools.product(
        SIZES, ((1.5, 1), (2.5, 2.5)), (0.3, 0.8)
    ):
        people = cases + controls
        y = np.tile(np.arange(people) < cases, _RANKINGS)
        noise = random.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], len(y))
        x, z = (noise + np.outer(y, gaps)).T
        rows = pl.DataFrame({"draw": np.arange(len(y)) // people, "y": y, "x": x, "z": z})
        apart = f"{gaps[0]} and {gaps[1]} deviations apart"
        draws = rows.group_by("draw").agg(
            gap=pp.compare(pp.ranking("y", "x"), pp.ranking("y", "z")).difference("roc_auc"),
            cell=pl.lit(f"{cases}/{controls}, {apart}; correlation {correlation}"),
        )
        of_x, of_z = norm.cdf(np.array(gaps) / 2**0.5)
        parts.append(held(draws, pl.col("gap"), pl.lit(of_x - of_z), "roc_auc", "paired t"))
    return pl.concat(parts)
