"""How often a threshold that was chosen to meet a floor truly meets it."""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy.stats import norm

import polars_prevalence as pp
from benchmarks.coverage.counting import PREVALENCE


def threshold_rules(groups: int = 1000, rows: int = 2000) -> dict[str, tuple[float, float, float]]:
    """For "most recall with precision of 0.5 or more at 5%", on balanced binormal test sets.

    For each rule: the share of groups given a threshold, the share of those whose true precision is
    under the floor, and their mean true recall.
    """
    separation = 2.5
    generator = np.random.default_rng(2)
    y = np.tile(np.arange(rows) % 2, groups)
    scores = generator.normal(separation * y)
    frame = pl.DataFrame({"group": np.repeat(np.arange(groups), rows), "y": y, "score": scores})
    curve = pp.sweep(frame, "y", "score", by="group")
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
