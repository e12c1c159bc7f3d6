"""How often the intervals hold the true value: `python -m benchmarks.coverage`."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from benchmarks.coverage import audits, classifiers, losses, studies, tables, weights
from benchmarks.coverage.counting import mean_widths

DESIGNS: dict[str, Callable[..., pl.DataFrame]] = {
    "Given prevalence": tables.given,
    "Given prevalence, exact": tables.exact,
    "Sampled prevalence": tables.sampled,
    "Uncertain prevalence": tables.uncertain,
    "Survey": tables.surveyed,
    "Survey of a rare condition": tables.surveyed_rare,
    "Standardised survey": tables.standardised,
    "Audit": audits.plain,
    "Audit by strata": audits.stratified,
    "Two audited tests": audits.paired,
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
"""Each gives what `counting.held` does, for every `metric`, `method` and `cell` of a design.

Most take a number of `replicates`, so that the tests can use fewer.
"""


def coverage_table() -> str:
    """Return the published table, with a line for each design and method."""
    lines = [
        "| Design | Method | Mean | Lowest mean of a metric | Worst cell "
        "| Width over spread | Widest metric: width, spread |",
        "|---|---|---|---|---|---|---|",
    ]
    for design, simulate in DESIGNS.items():
        for cells in simulate().sort("method").partition_by("method"):
            figures = [
                design,
                cells["method"][0],
                *_coverage_figures(cells),
                *_width_figures(cells),
            ]
            lines.append(f"| {' | '.join(figures)} |")
    return "\n".join(lines)


def _coverage_figures(cells: pl.DataFrame) -> list[str]:
    """Return one method's mean coverage, that of its worst metric, and that of its worst cell."""
    means = cells.group_by("metric").agg(pl.mean("coverage"))
    lowest = means.sort("coverage", "metric").row(0, named=True)
    worst = cells.sort("coverage", "metric", "cell").row(0, named=True)
    return [
        f"{cells.select(pl.mean('coverage')).item():.1%}",
        f"{lowest['coverage']:.1%} (`{lowest['metric']}`)",
        f"{worst['coverage']:.1%} (`{worst['metric']}`; {worst['cell']})",
    ]


def _width_figures(cells: pl.DataFrame) -> list[str]:
    """Return one method's width over spread, averaged over metrics, and its widest metric's."""
    widths = mean_widths(cells)
    if widths.is_empty():
        return ["", ""]
    widest = widths.sort("ratio", "metric").row(-1, named=True)
    return [
        f"{widths.select(pl.mean('ratio')).item():.2f}",
        f"`{widest['metric']}`: {widest['width']:.3g}, {widest['spread']:.3g}",
    ]
