"""Audits: synthetic rows that all have a prediction, and of which some have a truth."""

from __future__ import annotations

import itertools
import operator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.stats import multivariate_normal, norm

import polars_prevalence as pp
from benchmarks.coverage.counting import DRAWS, PREVALENCE, held, of_tests
from polars_prevalence._evidence.audits import AuditCounts, from_audit, from_paired_audit
from polars_prevalence._evidence.strata import sums_over_strata
from polars_prevalence._graph import native
from polars_prevalence._graph.terms import from_column
from polars_prevalence._limits import contrasts
from polars_prevalence._limits.metric_of_test import MetricOfTest
from polars_prevalence._metrics.registry import METRICS

_OWN = ["prevalence", "sensitivity", "specificity", "ppv", "npv", "f1", "mcc", "accuracy"]
_GIVEN = ["ppv", "npv", "f1", "phi_e", "phi_n"]


class _Audit(NamedTuple):
    """The rows, and the chance that a predicted positive, or a predicted negative, is checked."""

    rows: int
    prevalence: float
    checked_positives: float
    checked_negatives: float


_AUDITS = {
    "all alerts and 1 in 10 of 2,000 at 10%": _Audit(2_000, 0.1, 1, 0.1),
    "all alerts and 1 in 3 of 500 at 20%": _Audit(500, 0.2, 1, 1 / 3),
    "all alerts and 1 in 50 of 100,000 at 1%": _Audit(100_000, 0.01, 1, 0.02),
    "1 alert in 5 and 1 in 25 of 20,000 at 5%": _Audit(20_000, 0.05, 0.2, 0.04),
    "300 of 20,000 at 70%": _Audit(20_000, 0.7, 0.015, 0.015),
    "100 of 5,000 at 30%": _Audit(5_000, 0.3, 0.02, 0.02),
}
_TESTS = list(itertools.product((0.7, 0.8, 0.92), (0.7, 0.9, 0.98)))


def _draw(random: Any, rows: int, chances: Any, checked: Any, replicates: int) -> dict[str, Any]:
    """Simulate the counts of each group and stratum, with a line for each draw and stratum.

    `chances` has a row's chance of each stratum, group and truth (a case, then a control).
    `checked` has its chance of being checked, by stratum and group.
    """
    cells = random.multinomial(rows, chances.ravel() / chances.sum(), replicates)
    cells = cells.reshape(replicates, *chances.shape)
    found = random.binomial(cells, np.asarray(checked)[..., np.newaxis])
    strata, groups, _ = chances.shape
    columns = {"draw": np.repeat(np.arange(replicates), strata)}
    for group in range(groups):
        columns[f"rows{group}"] = cells[:, :, group].sum(axis=2).ravel().astype(float)
        columns[f"cases{group}"] = found[:, :, group, 0].ravel().astype(float)
        columns[f"controls{group}"] = found[:, :, group, 1].ravel().astype(float)
    return columns


def _counts(group: int) -> AuditCounts:
    return AuditCounts._make(from_column(f"{name}{group}") for name in AuditCounts._fields)


def _chances(sensitivity: float, specificity: float, prevalence: Any) -> Any:
    """Return tp, fp, fn and tn as shares, in a 2×2 table for each prevalence."""
    truths = np.stack([prevalence, 1 - prevalence], axis=-1)[:, np.newaxis]
    return truths * np.array([[sensitivity, 1 - specificity], [1 - sensitivity, specificity]])


def _coverage(draws: pl.DataFrame) -> pl.DataFrame:
    """Judge audits of two groups against the true rates `a` and `b` and prevalence `p`."""
    seen = pp.Population(from_audit(_counts(0), _counts(1), strict=True))
    true = pp.rates("a", "b")
    given = of_tests(draws, seen.at(PREVALENCE), true.at(PREVALENCE), _GIVEN)
    own = of_tests(draws, seen, true.at("p"), _OWN)
    return pl.concat([own, given.with_columns(method=pl.lit("mover, given prevalence"))])


def plain(replicates: int = DRAWS) -> pl.DataFrame:
    """The chance of being checked depends on the prediction alone."""
    random = np.random.default_rng(20)
    parts = []
    for (name, design), (a, b) in itertools.product(_AUDITS.items(), _TESTS):
        chances = _chances(a, b, np.array([design.prevalence]))
        checked = [[design.checked_positives, design.checked_negatives]]
        counts = _draw(random, design.rows, chances, checked, replicates)
        truth = {"a": a, "b": b, "p": design.prevalence, "cell": f"{a}, {b}, {name}"}
        parts.append(pl.DataFrame(counts | truth))
    return _coverage(pl.concat(parts))


def stratified(replicates: int = DRAWS) -> pl.DataFrame:
    """20,000 rows in equal strata whose prevalences rise from 2% to 30%.

    Half of the alerts are checked. Of the rest, 1 in 50 to 1 in 5 are, by stratum.
    """
    random = np.random.default_rng(21)
    parts = []
    for strata, most_checked, (a, b) in itertools.product((2, 5, 20), ("high", "low"), _TESTS[::2]):
        prevalences = np.geomspace(0.02, 0.3, strata)
        of_negatives = np.geomspace(0.02, 0.2, strata)
        if most_checked == "low":
            of_negatives = of_negatives[::-1]
        checked = np.stack([np.full(strata, 0.5), of_negatives], axis=-1)
        counts = _draw(random, 20_000, _chances(a, b, prevalences), checked, replicates)
        cell = f"{a}, {b}, {strata} strata, most checked at {most_checked} risk"
        parts.append(pl.DataFrame(counts | {"a": a, "b": b, "p": prevalences.mean(), "cell": cell}))
    merged = []
    for group in range(2):
        rows, cases, controls = _counts(group)
        totals = AuditCounts.from_sums(sums_over_strata(cases, controls, rows))
        merged += [
            native.to_expr(term, f"{name}{group}") for name, term in totals._asdict().items()
        ]
    return _coverage(pl.concat(parts).group_by("cell", "draw", "a", "b", "p").agg(merged))


def _joint_calls(first: float, second: float, correlation: float) -> list[float]:
    """Return the chance that both tests call a row positive, the first, the second, or neither."""
    scores = multivariate_normal([0, 0], [[1, correlation], [correlation, 1]])
    both = scores.cdf(norm.ppf([first, second]))
    return [both, first - both, second - both, 1 - first - second + both]


def paired(replicates: int = DRAWS) -> pl.DataFrame:
    """Two tests that cut correlated normal scores. An alert is a positive from either."""
    random = np.random.default_rng(22)
    pairs = (((0.8, 0.9), (0.7, 0.9)), ((0.92, 0.98), (0.85, 0.9)), ((0.9, 0.8), (0.9, 0.8)))
    parts = []
    for (name, design), pair, alike in itertools.product(_AUDITS.items(), pairs, (0.3, 0.8)):
        (a, b), (a2, b2) = pair
        cases = design.prevalence * np.array(_joint_calls(a, a2, alike))
        controls = (1 - design.prevalence) * np.array(_joint_calls(1 - b, 1 - b2, alike))
        chances = np.stack([cases, controls], axis=-1)[np.newaxis]
        checked = [[*[design.checked_positives] * 3, design.checked_negatives]]
        counts = _draw(random, design.rows, chances, checked, replicates)
        cell = f"{a}, {b} against {a2}, {b2}; correlation {alike}; {name}"
        truth = {"a": a, "b": b, "a2": a2, "b2": b2, "p": design.prevalence, "cell": cell}
        parts.append(pl.DataFrame(counts | truth))
    # An audit that checked no row of some pair of predictions has no estimate to judge.
    draws = pl.concat(parts).filter(
        (pl.col(f"cases{group}") + pl.col(f"controls{group}") > 0) | (pl.col(f"rows{group}") == 0)
        for group in range(4)
    )

    tests = from_paired_audit(*map(_counts, range(4)), strict=True)
    truths = [pp.rates("a", "b").at("p"), pp.rates("a2", "b2").at("p")]
    found = []
    for name in ("sensitivity", "specificity", "ppv", "f1"):
        first, second = (MetricOfTest(METRICS[name], test) for test in tests)
        asked: dict[str, tuple[Any, Any]] = {
            "difference": (contrasts.difference(first, second, None, 0.95), operator.sub),
            "ratio": (contrasts.ratio(first, second, None, 0.95), operator.truediv),
        }
        for kind, (limits, contrast) in asked.items():
            true = contrast(*(getattr(test, name)() for test in truths))
            interval = native.to_struct(limits._asdict(), name)
            found.append(held(draws, interval, true, name, f"paired {kind}"))
    return pl.concat(found)


def _with_gaps(
    groups: int, size: int, cluster_size: int, checked: tuple[float, float]
) -> pl.DataFrame:
    """Return groups of rows. `checked` has the chance of a truth without, and with, an alert.

    The rows of a cluster are all alike, and are checked together.
    """
    random = np.random.default_rng(23)
    clusters = groups * size // cluster_size
    truth = random.random(clusters) < 0.3
    score = random.normal(2.0 * truth)
    is_checked = random.random(clusters) < np.where(score > 1, checked[1], checked[0])
    rows = pl.DataFrame({"y": truth, "s": score, "is_checked": is_checked}).with_row_index("id")
    rows = rows[np.repeat(np.arange(clusters), cluster_size)]
    return rows.with_columns(y=pl.when("is_checked").then("y"), g=pl.int_range(pl.len()) // size)


def _groups_refused(rows: pl.DataFrame, cluster: str | None) -> int:
    """Count the groups that a sweep refuses. One refusal stops it, so it is run on halves."""
    try:
        pp.sweep(rows, "y", "s", by="g", cluster=cluster)
    except pp.PrevalenceError:
        first, last = rows["g"][0], rows["g"][-1]
        if first == last:
            return 1
        halves = rows.with_columns(half=pl.col("g") > (first + last) // 2).partition_by("half")
        return sum(_groups_refused(half, cluster) for half in halves)
    return 0


def refusal_table() -> str:
    """How often truths that are missing at random, or by the score, are refused."""
    lines = [
        "| Checked: alerts, the rest | Rows a group | Rows a cluster | Groups | Refused |",
        "|---" * 5 + "|",
    ]
    designs = [
        (10_000, 100, 1, (0.5, 0.5)),
        (500, 1_000, 1, (0.9, 0.9)),
        (1_000, 400, 10, (0.7, 0.7)),
        (20, 100, 1, (0.1, 1.0)),
        (20, 100, 1, (0.5, 1.0)),
        (20, 1_000, 1, (0.8, 1.0)),
    ]
    for groups, size, cluster_size, checked in designs:
        rows = _with_gaps(groups, size, cluster_size, checked)
        refused = _groups_refused(rows, "id" if cluster_size > 1 else None)
        shares = f"{checked[1]:.0%}, {checked[0]:.0%}"
        lines.append(f"| {shares} | {size:,} | {cluster_size} | {groups:,} | {refused} |")
    return "\n".join(lines)
