"""The manual's simulated tables, by the names of their generated blocks."""

from __future__ import annotations

import functools
import logging
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import TypeAlias

import polars as pl

from benchmarks import billion
from benchmarks.coverage import (
    algorithms,
    aucs,
    audits,
    classifiers,
    clusters,
    dependence,
    gates,
    judges,
    losses,
    own_metrics,
    reviews,
    shrinkage,
    studies,
    subgroups,
    surveys,
    tables,
    thresholds,
    weights,
)
from benchmarks.coverage.counting import mean_widths

Design: TypeAlias = Callable[..., pl.DataFrame]
"""A simulation. It gives what `counting.held` does, for each `metric`, `method` and `cell`.

Most take a number of `replicates`, so that the tests can use fewer.
"""

DESIGNS: dict[str, dict[str, Design]] = {
    "coverage of counts": {
        "Given prevalence": tables.given,
        "Given prevalence, exact": tables.exact,
        "Sampled prevalence": tables.sampled,
        "Uncertain prevalence": tables.uncertain,
    },
    "coverage of surveys": {
        "Survey": surveys.common,
        "Survey of a rare condition": surveys.rare,
        "Standardised survey": surveys.standardised,
    },
    "coverage of comparisons": {
        "Two tests": studies.differences,
        "Two rankings": studies.auc_differences,
        "Ratios and losses": clusters.ratios_and_losses,
        "Combined tests": tables.combined,
    },
    "coverage of rankings": {
        "Average precision": classifiers.average_precision,
        "Brier score and log loss": losses.losses,
        "Unlabelled rows": classifiers.live,
    },
    "coverage of reviews": {"Pooled": studies.pooled, "A new study": studies.predicted},
    "coverage of weights": {
        "Negatives kept 1 in 50": weights.down_sampled,
        "Sampled by risk band": weights.by_risk_band,
    },
    "coverage of clusters": {
        "Counts": clusters.counts,
        "Rankings": clusters.rankings,
        "Two models": clusters.comparisons,
    },
    "coverage of subgroups": {
        "Counts of subgroups": subgroups.counts,
        "Rankings of subgroups": subgroups.rankings,
    },
    "coverage of audits": {
        "Audit": audits.plain,
        "Audit by strata": audits.stratified,
        "Two audited tests": audits.paired,
    },
    "coverage of algorithms": {"Three tests": algorithms.trees},
}
"""The designs of each table that `coverage_table` writes."""

_MANY_CLUSTERS = 20


def coverage_table(designs: Mapping[str, Design]) -> str:
    """Return a Markdown table with a line for each design and method."""
    lines = [
        "| Design | Method | Mean coverage | Lowest mean of a metric | Worst cell "
        "| Width over spread | Widest metric: width, spread |",
        "|---|---|---|---|---|---|---|",
    ]
    for design, run in designs.items():
        for title, part in _parts(design, run()).items():
            for cells in part.sort("method").partition_by("method"):
                figures = [*_coverage_figures(cells), *_width_figures(cells)]
                lines.append(f"| {title} | {cells['method'][0]} | {' | '.join(figures)} |")
    return "\n".join(lines)


def _parts(design: str, cells: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Divide a design with `clusters` in two, because few clusters give far wider intervals."""
    if "clusters" not in cells:
        return {design: cells}
    has_many = pl.col("clusters") >= _MANY_CLUSTERS
    return {
        f"{design}, under {_MANY_CLUSTERS} clusters": cells.filter(~has_many),
        f"{design}, {_MANY_CLUSTERS} or more": cells.filter(has_many),
    }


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


TABLES: dict[str, Callable[[], str]] = {
    **{name: functools.partial(coverage_table, designs) for name, designs in DESIGNS.items()},
    "auc with few cases": aucs.limit_table,
    "equal aucs": aucs.p_value_table,
    "own metrics": own_metrics.table,
    "fixed rates": gates.coverage_table,
    "segments": gates.segment_table,
    "tally error": billion.error_table,
    "dependence": dependence.table,
    "missing truths": audits.refusal_table,
    "judges": judges.judge_table,
    "threshold rules": thresholds.threshold_table,
    "chosen thresholds": thresholds.chosen_limits_table,
    "prevalence error": classifiers.error_table,
    "shrinkage": shrinkage.shrinkage_table,
    "algorithm winners": lambda: algorithms.winners_table(algorithms.winners()),
    "pooling models": reviews.model_table,
    "pooled predictions": reviews.prediction_table,
    "pooled comparisons": reviews.comparison_table,
    "pooling warning": reviews.warning_table,
}
"""The function that writes each table, as Markdown."""

NAMES_HELP = f"by default, all of: {', '.join(map(repr, TABLES))}"


def simulate(names: Sequence[str], processes: int = 1) -> Iterator[tuple[str, str]]:
    """Yield each named table with its name, as soon as it is ready. No names means all."""
    for name in names:
        if name not in TABLES:
            sys.exit(f"no table is named {name!r}: use {', '.join(map(repr, TABLES))}")
    # Polars' threads do not survive a fork.
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        name_of = {pool.submit(_write, name): name for name in names or TABLES}
        for finished in as_completed(name_of):
            yield name_of[finished], finished.result()


def _write(name: str) -> str:
    """Write one table, and say what it cost."""
    logging.disable()  # `score` notes each time that rates are shrunk
    start = time.process_time()
    table = TABLES[name]()
    print(f"{name}: {time.process_time() - start:.0f} s of CPU", file=sys.stderr)
    return table
