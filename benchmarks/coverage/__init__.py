"""How often the intervals hold the true value: `python -m benchmarks.coverage`."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from benchmarks.coverage import classifiers, losses, studies, tables, weights

DESIGNS: dict[str, Callable[..., pl.DataFrame]] = {
    "Given prevalence": tables.given,
    "Sampled prevalence": tables.sampled,
    "Uncertain prevalence": tables.uncertain,
    "Survey": tables.surveyed,
    "Combined tests": tables.combined,
    "Negatives kept 1 in 50": weights.down_sampled,
    "Sampled by risk band": weights.by_risk_band,
    "Pooled": studies.pooled,
    "A new study": studies.predicted,
    "Two tests": studies.differences,
    "Two rankings": studies.auc_differences,
    "Unlabelled rows": classifiers.live,
    "Average precision": classifiers.average_precision,
    "Brier score and log loss": losses.losses,
}
"""Each gives the `coverage` of a `metric` and its `method` in each `cell` of a design.

The slowest take a number of `replicates`, so that the tests can use fewer.
"""


def coverage_table() -> str:
    lines = [
        "| Design | Method | Mean | Lowest mean of a metric | Worst cell |",
        "|---|---|---|---|---|",
    ]
    for design, cells in DESIGNS.items():
        found = cells().with_columns(mean=pl.col("coverage").mean().over("metric", "method"))
        for (method,), rows in found.sort("method", "coverage", "metric", "cell").group_by(
            "method", maintain_order=True
        ):
            worst, lowest = rows.row(0, named=True), rows.sort("mean", "metric").row(0, named=True)
            lines.append(
                f"| {design} | {method} | {rows.select(pl.mean('coverage')).item():.1%} "
                f"| {lowest['mean']:.1%} (`{lowest['metric']}`) "
                f"| {worst['coverage']:.1%} (`{worst['metric']}`; {worst['cell']}) |"
            )
    return "\n".join(lines)
