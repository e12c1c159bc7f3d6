"""Rewrite the generated parts of the manual: `python -m docs.build [--simulate]`.

A page marks each part with `<!-- generated: NAME -->` and `<!-- end -->`. `--simulate` also reruns
the coverage tables.
"""

from __future__ import annotations

import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

import polars_prevalence as pp
from polars_prevalence._expressions.namespace import PrevalenceNamespace
from polars_prevalence._frame_namespace import FUNCTIONS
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


def _markdown(thing: object, *, examples: bool = True) -> str:
    """A NumPy docstring as Markdown."""
    text, *rest = re.split(r"\n(\w+)\n-{4,}\n", (inspect.getdoc(thing) or "").replace("``", "`"))
    parts = [text.strip()]
    for heading, body in zip(rest[::2], rest[1::2], strict=True):
        if heading == "Parameters":
            items = re.findall(r"^(\S.*)\n((?: .*\n?)+)", body, re.MULTILINE)
            parts.append(
                "\n".join(f"- `{name}`: {' '.join(about.split())}" for name, about in items)
            )
        elif heading == "Returns":
            parts.append(f"Returns: {body.strip()}")
        elif examples:
            parts.append(f"```python\n{body.strip()}\n```")
    return "\n\n".join(parts)


def _signature(function: Callable[..., Any]) -> str:
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def _facts(entry: Metric) -> str:
    study = pp.counts(tp=90, fn=10, fp=5, tn=95)
    test = study.at(0.01) if hasattr(pp.Population, entry.name) else study
    parameters = {name: _EXAMPLE_PARAMETERS[name] for name in entry.required}
    value = pl.select(getattr(test, entry.name)(**parameters)).item()
    given = "".join(f" with {name} = {number}" for name, number in parameters.items())
    if entry.range is None:
        return f"Example: `{value}`."
    low, high = entry.range
    method = methods_for(entry, test._state)[0]
    return f"Range: {low:.4g} to {high:.4g}. Example{given}: {value:.4g}, with `{method}` limits."


def metrics() -> str:
    parts, left = [], dict(METRICS)
    for heading, kind in (
        ("Of any test", pp.Rates),
        ("At a prevalence", pp.Population),
        ("Of a study's counts", pp.Counts),
    ):
        entries = [left.pop(name) for name in list(left) if hasattr(kind, name)]
        parts += [f"## {heading}", " · ".join(f"[{e.name}](#{e.name})" for e in entries)]
        for entry in entries:
            call = f"`{entry.name}{_signature(entry.method)}`: " if entry.parameters else ""
            parts += [
                f"### {entry.name}",
                call + _markdown(entry.method, examples=False),
                _facts(entry),
            ]
    return "\n\n".join(parts)


def functions() -> str:
    def members(prefix: str, owner: object, names: str) -> Iterator[str]:
        for name in names.split():
            function = getattr(owner, name)
            call = textwrap.fill(
                f"{prefix}{name}{_signature(function)}", 96, subsequent_indent="    "
            )
            yield f"### {prefix}{name}\n\n```text\n{call}\n```\n\n{_markdown(function)}"

    namespace = [
        f"- `{name}{_signature(method)}`: {_markdown(method)}"
        for name, method in vars(PrevalenceNamespace).items()
        if name[0] != "_"
    ]
    return "\n\n".join(
        [
            "## Tests",
            *members("pp.", pp, "rates counts serial parallel"),
            *members(
                "test.",
                pp.Counts,
                "at at_survey interval verdict expected cells evidence true_prevalence_interval",
            ),
            "## Rows of predictions",
            *members("pp.", pp, "labels ranking shift_prior"),
            *members(
                "ranking.",
                pp.Ranking,
                "roc_auc roc_auc_interval average_precision average_precision_interval brier "
                "log_loss cut at interval verdict",
            ),
            "## Studies",
            *members("pp.", pp, "pool pooled summary_of_findings sample_size compare"),
            *members("comparison.", pp.Comparison, "at difference ratio"),
            "## Classifiers in use",
            *members("pp.", pp, "estimate_prevalence calibration scorer"),
            "## The namespaces",
            "In `pl.Expr.prevalence`, the expression is the first input of the `pp.` form.",
            "\n".join(namespace),
            f"`df.prevalence` and `lf.prevalence` have {', '.join(f'`{n}`' for n in FUNCTIONS)}. "
            "The frame is the first argument of the `pp.` form.",
            "## Frames",
            *members(
                "pp.",
                pp,
                "score evaluate sweep best_threshold undominated one_vs_rest match_events",
            ),
            "## Files",
            *members("pp.", pp, "scan score_files report"),
            "## Settings",
            *members("pp.", pp, "Config"),
            "## Charts",
            _markdown(pp.plot),
            *members("pp.plot.", pp.plot, " ".join(pp.plot.__all__)),
        ]
    )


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


def headline() -> str:
    def figure(workload: str, contestant: str, rows: int = 10**7, name: str = "ratio") -> Any:
        return results().filter(workload=workload, contestant=contestant, rows=rows)[name].item()

    panel, parquet = "Eight metrics from rates", "Parquet to Parquet (zstd)"
    numpy = figure(panel, "NumPy, the paper's formulas")
    largest = max(results().filter(workload=parquet)["rows"])
    memory = figure(parquet, "polars-prevalence score", largest, "megabytes")
    duckdb, auc = figure(panel, "DuckDB"), figure("AUC", "scikit-learn")
    by_hand, native = figure(panel, "Polars by hand, lazy"), figure(panel, "pp.score, native")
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
    f.__name__: f for f in (metrics, functions, performance, headline)
}


def refreshed(page: Path, writers: Mapping[str, Callable[[], str]]) -> str:
    def part(found: re.Match[str]) -> str:
        return f"{found[1]}{writers[found[2]]()}\n{found[3]}" if found[2] in writers else found[0]

    return _PART.sub(part, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    if "--simulate" in sys.argv:
        from benchmarks import coverage
        from benchmarks.coverage import classifiers, thresholds

        WRITERS |= {
            "coverage": coverage.coverage_table,
            "prevalence error": classifiers.error_table,
            "threshold rules": thresholds.threshold_table,
        }
    for path in PAGES:
        path.write_text(refreshed(path, WRITERS), encoding="utf-8")
