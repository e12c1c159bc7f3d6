"""Rewrite the generated parts of the manual: `python -m docs.build [--simulate]`.

A page marks each part with `<!-- generated: NAME -->` and `<!-- end -->`. `--simulate` also reruns
the coverage tables.
"""

from __future__ import annotations

import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

import polars_prevalence as pp
from polars_prevalence._limits.methods import methods_for
from polars_prevalence._metrics.registry import METRICS, Metric

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RESULTS = ROOT / "benchmarks" / "results.csv"
_PART = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
_EXAMPLE_PARAMETERS = {
    "beta": 2,
    "target": 0.9,
    "apparent": 0.1,
    "threshold": 0.1,
    "fp": 5,
    "fn": 100,
}


def _description(definition: Metric) -> str:
    """Return a metric's docstring as Markdown, without its examples."""
    text = inspect.getdoc(definition.method) or ""
    return text.partition("\nExamples\n")[0].strip().replace("``", "`")


def _call(definition: Metric) -> str:
    """Write how a metric with parameters is called, such as ``fbeta(beta)``."""
    parameters = [p.replace(annotation=p.empty) for p in definition.parameters]
    return f"{definition.name}{inspect.Signature(parameters)}"


def _facts(definition: Metric) -> str:
    """Give a metric's range, its value for the example study, and its default interval method."""
    study = pp.counts(tp=90, fn=10, fp=5, tn=95)
    test = study.at(0.01) if hasattr(pp.Population, definition.name) else study
    parameters = {name: _EXAMPLE_PARAMETERS[name] for name in definition.required}
    value = pl.select(getattr(test, definition.name)(**parameters)).item()
    if definition.range is None:
        return f"Example: `{value}`."
    low, high = definition.range
    given = "".join(f" with {name} = {number}" for name, number in parameters.items())
    method = methods_for(definition, test._state)[0]
    return (
        f"Range: {low:.4g} to {high:.4g}. Example{given}: {value:.4g}. "
        f"Default interval method: `{method}`."
    )


def metrics() -> str:
    """Write the reference of the metrics, each under the first class that has it."""
    sections = {
        "Of any test": pp.Rates,
        "At a prevalence": pp.Population,
        "Of a study's counts": pp.Counts,
    }
    unlisted = dict(METRICS)
    parts = []
    for heading, owner in sections.items():
        names = [name for name in unlisted if hasattr(owner, name)]
        parts.append(f"## {heading}")
        parts.append(" · ".join(f"[{name}](#{name})" for name in names))
        for name in names:
            definition = unlisted.pop(name)
            call = f"`{_call(definition)}`: " if definition.parameters else ""
            parts += [f"### {name}", call + _description(definition), _facts(definition)]
    return "\n\n".join(parts)


def results() -> pl.DataFrame:
    """The saved benchmark run. `ratio` is a contestant's time over that of our first line."""
    seconds = pl.col("seconds")
    return pl.read_csv(RESULTS).with_columns(
        ratio=seconds / seconds.first().over("workload", "rows")
    )


def performance() -> str:
    parts = []
    for (title,), rows in results().group_by("workload", maintain_order=True):
        sizes = rows["rows"].unique(maintain_order=True).to_list()
        lines = [
            f"| {title} | " + " | ".join(f"{n:,} rows" if n > 1 else "Time" for n in sizes) + " |",
            "|---" * (len(sizes) + 1) + "|",
        ]
        for (name,), own in rows.group_by("contestant", maintain_order=True):
            cells = []
            for seconds, ratio, megabytes in own["seconds", "ratio", "megabytes"].rows():
                time = f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
                cells.append(f"{time}, **{ratio:.2f}×**, {megabytes:,} MB" if megabytes else time)
            lines.append(f"| {name} | {' | '.join(cells)} |")
        parts.append("\n".join(lines))
    return "\n\n".join(parts)


def _figure(workload: str, contestant: str, rows: int = 10**7, column: str = "ratio") -> Any:
    """Look up one figure of the saved benchmark run."""
    return results().filter(workload=workload, contestant=contestant, rows=rows)[column].item()


def headline() -> str:
    """Write the README's paragraph on speed."""
    panel = "Eight metrics from rates"
    numpy = _figure(panel, "NumPy, the paper's formulas")
    duckdb = _figure(panel, "DuckDB")
    by_hand = _figure(panel, "Polars by hand, lazy")
    native = _figure(panel, "pp.score, native")
    auc = _figure("AUC", "scikit-learn")
    parquet = "Parquet to Parquet (zstd)"
    largest = max(results().filter(workload=parquet)["rows"])
    memory = _figure(parquet, "polars-prevalence score", largest, "megabytes")
    return textwrap.fill(
        "With all those checks on, the fused back end scores eight metrics over 10 million rows "
        f"{numpy:.0f} times as fast as the paper's formulas in NumPy, {duckdb:.1f} times as fast "
        f"as DuckDB and {by_hand:.1f} times as fast as Polars by hand. Without the `fast` extra, "
        f"that takes {native:.1f} times as long. AUC runs {auc:.0f} times as fast as scikit-learn. "
        f"Scoring {largest // 10**6} million rows of Parquet takes {memory} MB. "
        "See [performance](docs/performance.md).",
        100,
    )


WRITERS: dict[str, Callable[[], str]] = {
    "metrics": metrics,
    "performance": performance,
    "headline": headline,
}
"""The parts that are quick to write. The tests check that the pages hold them as they are now."""


def simulation_writers() -> dict[str, Callable[[], str]]:
    """Return the writers of the parts that take minutes, because they simulate."""
    from benchmarks import coverage
    from benchmarks.coverage import classifiers, reviews, shrinkage, thresholds

    return {
        "coverage": coverage.coverage_table,
        "prevalence error": classifiers.error_table,
        "threshold rules": thresholds.threshold_table,
        "shrinkage": shrinkage.shrinkage_table,
        "pooling models": reviews.model_table,
        "pooled comparisons": reviews.comparison_table,
    }


def refreshed(page: Path, writers: Mapping[str, Callable[[], str]]) -> str:
    """Return the page's text, with each part that has one of these writers written anew."""

    def rewrite(part: re.Match[str]) -> str:
        opening, name, closing = part.groups()
        if name not in writers:
            return part[0]
        return f"{opening}{writers[name]()}\n{closing}"

    return _PART.sub(rewrite, page.read_text(encoding="utf-8"))


def main() -> None:
    writers = dict(WRITERS)
    if "--simulate" in sys.argv:
        writers |= simulation_writers()
    for page in PAGES:
        page.write_text(refreshed(page, writers), encoding="utf-8")


if __name__ == "__main__":
    main()
