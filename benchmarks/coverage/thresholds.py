"""Chosen thresholds: how often they truly meet their floor, and how often their limits hold."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import norm

import polars_prevalence as pp
from benchmarks.coverage.counting import PREVALENCE


def _curves(groups: int, cases: int, controls: int, separation: float) -> pl.DataFrame:
    """Sweep synthetic test sets, whose normal scores lie `separation` deviations apart."""
    rows = cases + controls
    is_case = np.arange(rows) * cases % rows >= controls  # they are spread evenly
    y = np.tile(is_case, groups).astype(int)
    scores = np.random.default_rng(2).normal(separation * y)
    frame = pl.DataFrame({"group": np.repeat(np.arange(groups), rows), "y": y, "score": scores})
    return pp.sweep(frame, "y", "score", by="group")


def threshold_rules(groups: int = 1000, rows: int = 2000) -> dict[str, tuple[float, float, float]]:
    """For "most recall with precision of 0.5 or more at 5%", on balanced binormal test sets.

    For each rule: the share of groups given a threshold, the share of those whose true precision is
    under the floor, and their mean true recall.
    """
    separation = 2.5
    curve = _curves(groups, rows // 2, rows // 2, separation)
    results = {}
    for rule, confidence in (("estimate", None), ("lower 95% limit", 0.95)):
        best = pp.best_threshold(
            curve,
            "recall",
            at_least={"ppv": 0.5},
            prevalence=PREVALENCE,
            confidence=confidence,
            by="group",
        )
        cuts = best["threshold"].drop_nulls().to_numpy()
        recall = norm.sf(cuts - separation)
        fpr = norm.sf(cuts)
        missed = recall * PREVALENCE < fpr * (1 - PREVALENCE)
        results[rule] = (len(cuts) / groups, float(missed.mean()), float(recall.mean()))
    return results


def threshold_table() -> str:
    lines = [
        "| Floor applied to | Groups with a threshold | Truly under the floor | Mean true recall |",
        "|---|---|---|---|",
    ]
    lines += [
        f"| {rule} | {a:.0%} | {b:.1%} | {c:.0%} |" for rule, (a, b, c) in threshold_rules().items()
    ]
    return "\n".join(lines)


OBJECTIVES: dict[str, dict[str, Any]] = {
    "youden": {"maximize": "youden"},
    "f1": {"maximize": "f1", "prevalence": PREVALENCE},
    "mcc": {"maximize": "mcc"},
    "expected_cost(1, 20)": {"minimize": "expected_cost(1, 20)", "prevalence": PREVALENCE},
}
"""Each is at the simulated prevalence, or else at that of the test set."""

_RATES = ("sensitivity", "specificity")
_SIZES = ((30, 30), (100, 100), (50, 500), (500, 500))


def chosen_limits(
    groups: int = 1000,
    objectives: Iterable[str] = OBJECTIVES,
    sizes: Iterable[tuple[int, int]] = _SIZES,
    separations: Iterable[float] = (0.5, 1.5, 2.5),
) -> pl.DataFrame:
    """Return how often the limits at the best threshold miss the truth there, in each design.

    `missed` is for the limits of `best_threshold`, and `missed_if_fixed` for those that `score`
    gives the same counts. `widening` is the ratio of their mean widths.
    """
    results = []
    for (cases, controls), separation in itertools.product(sizes, separations):
        curve = _curves(groups, cases, controls, separation)
        for objective in objectives:
            rule = OBJECTIVES[objective]
            figures = [objective, *_RATES]
            # A floor of 0 only adds a rate to the result.
            floors = dict.fromkeys(_RATES, 0.0)
            best = pp.best_threshold(curve, at_least=floors, confidence=0.95, by="group", **rule)
            prevalence = rule.get("prevalence")
            fixed = pp.score(best[curve.columns], figures, prevalence=prevalence, confidence=0.95)
            cuts = best["threshold"].to_numpy()
            rates = pl.DataFrame({"sens": norm.sf(cuts - separation), "spec": norm.cdf(cuts)})
            truths = pp.score(rates, figures, prevalence=prevalence or cases / (cases + controls))
            for truth in truths[:, -len(figures) :]:
                lower, upper = pl.col(f"{truth.name}_lower"), pl.col(f"{truth.name}_upper")
                missed = (~pl.lit(truth).is_between(lower, upper)).mean()
                width = (upper - lower).mean()
                results.append(
                    {
                        "objective": objective,
                        "is_rate": truth.name in _RATES,
                        "design": f"{cases}/{controls}, {separation}",
                        "missed": best.select(missed).item(),
                        "missed_if_fixed": fixed.select(missed).item(),
                        "widening": best.select(width).item() / fixed.select(width).item(),
                    }
                )
    return pl.DataFrame(results)


def chosen_limits_table() -> str:
    """Return the worst design of each objective: with a fixed threshold's limits, and with ours."""
    lines = [
        "| Objective | Its limits miss | Wider by | A rate's limits miss | Wider by |",
        "|---|---|---|---|---|",
    ]
    for cells in chosen_limits().partition_by("objective"):
        worst = cells.group_by("is_rate").agg(pl.max("missed_if_fixed", "missed", "widening"))
        figures = " | ".join(
            f"{before:.1%} → {after:.1%} | {widening - 1:.0%}"
            for _, before, after, widening in worst.sort("is_rate").rows()
        )
        lines.append(f"| `{cells['objective'][0]}` | {figures} |")
    return "\n".join(lines)
