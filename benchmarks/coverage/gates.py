"""What a release gate rests on: fixed rates, differences of average precision, and segments."""

from __future__ import annotations

import itertools

import numpy as np
import polars as pl
from scipy.stats import norm

import polars_prevalence as pp

_GAPS = (2.0, 1.6)  # between the classes' scores under the two models, in standard deviations


def _studies(cases: int, controls: int, replicates: int, *, users: int = 0) -> pl.DataFrame:
    """Return synthetic studies of two models, `x` and `z`, whose errors have a correlation of 0.7.

    With `users`, a third of the variance of each score is shared within each of that many.
    """
    random = np.random.default_rng([29, cases, controls, users])
    people = cases + controls
    y = np.tile(np.arange(people) < cases, replicates)
    study = np.arange(len(y)) // people
    covariance = [[1, 0.7], [0.7, 1]]
    noise = random.multivariate_normal([0, 0], covariance, len(y))
    user = random.integers(0, max(users, 1), len(y))
    if users:
        shared = random.multivariate_normal([0, 0], covariance, (replicates, users, 2))
        noise = (2 / 3) ** 0.5 * noise + 3**-0.5 * shared[study, user, y.astype(int)]
    x, z = (noise + np.outer(y, _GAPS)).T
    return pl.DataFrame({"study": study, "user": user, "y": y, "x": x, "z": z})


def _true_average_precision(gap: float, prevalence: float) -> float:
    recall = (np.arange(100_000) + 0.5) / 100_000
    found, alarms = prevalence * recall, (1 - prevalence) * norm.sf(gap + norm.isf(recall))
    return float(np.mean(found / (found + alarms)))


def coverage(cases: int, controls: int, replicates: int = 1000, users: int = 0) -> pl.DataFrame:
    """Return the coverage, the mean width and the estimates' spread of each figure."""
    x, z = (pp.ranking("y", model, cluster="user" if users else None) for model in "xz")
    gap = _GAPS[0]
    figures = {}
    for fpr in (0.01, 0.1):
        recall = norm.sf(norm.isf(fpr) - gap)
        figures[f"sensitivity at_fpr({fpr})"] = x.at_fpr(fpr).interval("sensitivity"), recall
    figures["specificity at_sensitivity(0.9)"] = (
        x.at_sensitivity(0.9).interval("specificity"),
        norm.cdf(gap + norm.isf(0.9)),
    )
    for prevalence in (None, 0.01):
        first, second = (
            _true_average_precision(each, prevalence or cases / (cases + controls))
            for each in _GAPS
        )
        both = pp.compare(x, z) if prevalence is None else pp.compare(x, z).at(prevalence)
        name = "average_precision difference" + (f" at {prevalence}" if prevalence else "")
        figures[name] = both.difference("average_precision"), first - second
    rows = _studies(cases, controls, replicates, users=users)
    lines = []
    for name, (interval, truth) in figures.items():
        lower, upper, estimate = map(pl.col, ("lower", "upper", "estimate"))
        found = rows.group_by("study").agg(interval.alias("found")).unnest("found")
        lines.append(
            found.select(
                figure=pl.lit(name),
                coverage=((lower <= truth) & (upper >= truth)).fill_null(False).mean(),
                width=(upper - lower).mean(),
                spread=estimate.quantile(0.975) - estimate.quantile(0.025),
            )
        )
    return pl.concat(lines)


def coverage_table() -> str:
    lines = ["| Figure | Mean coverage | Worst design | Width over spread |", "|---" * 4 + "|"]
    designs = [coverage(*sizes) for sizes in itertools.product((30, 200), (200, 2000))]
    designs.append(coverage(200, 1000, 500, users=40))
    figures = (
        pl.concat(designs)
        .group_by("figure", maintain_order=True)
        .agg(
            pl.mean("coverage"),
            worst=pl.min("coverage"),
            ratio=(pl.col("width") / pl.col("spread")).mean(),
        )
    )
    for name, mean, worst, ratio in figures.rows():
        lines.append(f"| {name} | {mean:.1%} | {worst:.1%} | {ratio:.2f} |")
    return "\n".join(lines)


def false_failures(runs: int, *, simultaneous: bool, segments: int = 200) -> list[int]:
    """Return in how many segments one of two equal models fails a margin of 0, in each run."""
    random = np.random.default_rng(30)
    patterns = pl.DataFrame(
        itertools.product([True, False], repeat=3), ["y", "old", "new"], orient="row"
    )
    tables = pl.select(segment=pl.int_range(segments)).join(
        patterns, how="cross", maintain_order="left_right"
    )
    chances = 0.3 * np.array([0.7, 0.1, 0.1, 0.1]), 0.7 * np.array([0.02, 0.04, 0.04, 0.9])
    failures = []
    for _ in range(runs):
        counts = random.multinomial(random.integers(50, 3000, segments), np.concatenate(chances))
        result = pp.evaluate(
            tables.with_columns(rows=counts.ravel()),
            "y",
            predicted=["old", "new"],
            weight="rows",
            frequency=True,
            by="segment",
            metrics="recall",
            margin={"recall": 0},
            simultaneous=simultaneous,
        )
        failures.append(result.filter(recall_difference_verdict="fail").height)
    return failures


def segment_table() -> str:
    lines = [
        "| `simultaneous` | Runs with a false `fail` | Such segments in a run |",
        "|---" * 3 + "|",
    ]
    for simultaneous in (False, True):
        failures = np.array(false_failures(300 if simultaneous else 50, simultaneous=simultaneous))
        lines.append(f"| {simultaneous} | {np.mean(failures > 0):.1%} | {failures.mean():.2f} |")
    return "\n".join(lines)
