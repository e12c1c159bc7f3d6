"""Rewrite the generated blocks of the manual: `python -m docs.build [--simulate [NAME ...]]`.

A page marks each block with `<!-- generated: NAME -->` and `<!-- end -->`. With no option, only the
quick blocks are written. `--simulate` alone reruns every simulation too, and with names only
those. `benchmarks/coverage/published.py` lists the names.
"""

from __future__ import annotations

import argparse
import inspect
import re
import subprocess
import sys
import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

import polars_prevalence as pp
from benchmarks.coverage import published
from polars_prevalence._expressions.metric_methods import MetricMethods
from polars_prevalence._limits.methods import methods_for
from polars_prevalence._metrics.declaration import Metric
from polars_prevalence._metrics.registry import METRICS

ROOT = Path(__file__).parent.parent
COVERAGE = ROOT / "benchmarks" / "coverage" / "README.md"
PAGES = [
    ROOT / "README.md",
    *sorted((ROOT / "docs").glob("*.md")),
    ROOT / "benchmarks" / "README.md",
    COVERAGE,
]
RESULTS = ROOT / "benchmarks" / "results.csv"
STUB = ROOT / "polars_prevalence" / "_expressions" / "metric_methods.pyi"
_BLOCK = re.compile(r"<!-- generated: (?P<name>.+?) -->\n(?P<text>.*?)<!-- end -->", re.DOTALL)
NOT_A_PEER = "^(pp|polars-prevalence|limit:)"
_LAZY_CHAIN = "Eight metrics in a lazy chain, at default settings"
_PARQUET = "Parquet to Parquet (zstd)"
_MAIN_JOBS = [
    ("Eight metrics from rates", "pp.score"),
    (_LAZY_CHAIN, "pp.score"),
    (_LAZY_CHAIN, "pp, separate expressions"),
    ("Eight metrics in an eager chain, at default settings", "pp metrics"),
    ("Eight metrics, one call on ten rows", "pp.score"),
    ("Wilson limits", "pp.score"),
    (_PARQUET, "polars-prevalence score"),
    ("S3 to S3 (SeaweedFS, zstd)", "polars-prevalence score"),
    ("Four counts from labels", "pp.labels"),
    ("Counts in 1,000 groups, from Parquet", "pp.labels"),
    ("AUC", "pp.ranking"),
    ("The AUC of a tally, from Parquet", "pp.tally"),
    ("A full sweep", "pp.sweep"),
    ("The cheapest three tests, under two bars", "pp.best_algorithms"),
]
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


def namespace_stub() -> str:
    """Write the types and summaries of the namespace's metrics, for editors and type checkers."""
    lines = [
        "# Written by `python -m docs.build`, from the table of metrics.\n",
        "from typing import Literal\n",
        "import polars as pl\n",
        "from polars_prevalence._graph.inputs import Input\n",
        "class MetricMethods:",
        "    _receiver: pl.Expr",
    ]
    for name, method in vars(MetricMethods).items():
        if not name.startswith("_"):
            signature = inspect.signature(method)
            # An annotation is text here, which a signature would print in quotes.
            unquoted = re.sub(r"""(: |-> )(['"])(.+?)\2""", r"\1\3", str(signature))
            summary = method.__doc__.partition("\n")[0]
            lines += [f"    def {name}{unquoted}:", f'        """{summary}"""']
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(STUB)]
    return subprocess.check_output(command, input="\n".join(lines), encoding="utf-8")


def results() -> pl.DataFrame:
    """The saved benchmark run. `ratio` is a contestant's time over that of our first line."""
    seconds = pl.col("seconds")
    return pl.read_csv(RESULTS).with_columns(
        ratio=seconds / seconds.first().over("workload", "rows")
    )


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def performance() -> str:
    """Write a table for each workload of the saved run."""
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
                time = _duration(seconds)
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
    numpy = _figure(panel, "NumPy, closed forms")
    duckdb = _figure(panel, "DuckDB")
    by_hand = _figure(_LAZY_CHAIN, "Polars by hand")
    native = _figure(panel, "pp.score, native")
    auc = _figure("AUC", "scikit-learn")
    largest = max(results().filter(workload=_PARQUET)["rows"])
    memory = _figure(_PARQUET, "polars-prevalence score", largest, "megabytes")
    return textwrap.fill(
        "With the `fast` extra, at default settings and with every check on, `score` computes "
        f"eight metrics over 10 million rows {numpy:.0f} times as fast as NumPy and {duckdb:.1f} "
        f"times as fast as DuckDB. In a lazy chain it is {by_hand:.1f} times as fast as Polars by "
        f"hand. Without the extra, it takes {native:.1f} times as long. The AUC is {auc:.0f} times "
        f"as fast as scikit-learn's. Scoring {largest // 10**6} million rows of Parquet takes "
        f"{memory} MB. See [speed](docs/speed.md), which also has the jobs that we lose.",
        100,
    )


def speed_summary() -> str:
    """Write one line for each of the main jobs: our time, and the ratio to the quickest peer's."""
    lines = ["| Job | Rows | Our call | Time | Quickest peer | Its time ÷ ours |", "|---" * 6 + "|"]
    for job, ours in _MAIN_JOBS:
        race = results().filter(workload=job, rows=_usual_size(job))
        seconds, rows = race.filter(contestant=ours).select("seconds", "rows").row(0)
        peers = race.filter(~pl.col("contestant").str.contains(NOT_A_PEER))
        peer, theirs = peers.sort("seconds").select("contestant", "seconds").row(0)
        cells = [job, f"{rows:,}", ours, _duration(seconds), peer, f"**{theirs / seconds:.3g}**"]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _usual_size(job: str) -> int:
    return int(max(results().filter(pl.col("rows") <= 10**7, workload=job)["rows"]))


def coverage_summary() -> str:
    """Write one line for each table of coverage: the ranges of its designs and methods."""
    lines = ["| Intervals of | Mean coverage | Worst setting | Width |", "|---" * 4 + "|"]
    tables = blocks(COVERAGE)
    for name in published.DESIGNS:
        rows = [line.split(" | ") for line in tables[name].splitlines()[2:]]
        means, worst = ([float(row[n].partition("%")[0]) for row in rows] for n in (2, 4))
        widths = [float(row[5]) for row in rows]
        cells = [
            name.removeprefix("coverage of ").capitalize(),
            " to ".join(f"{mean:.1f}%" for mean in sorted({min(means), max(means)})),
            f"{min(worst):.1f}%",
            " to ".join(f"{width:.2f}" for width in sorted({min(widths), max(widths)})),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


WRITERS: dict[str, Callable[[], str]] = {
    "metrics": metrics,
    "performance": performance,
    "headline": headline,
    "speed summary": speed_summary,
    "coverage summary": coverage_summary,
}
"""The blocks that are quick to write. The tests check that the pages hold them as they are now."""


def blocks(page: Path) -> dict[str, str]:
    """Return the text of each generated block of a page, by its name."""
    return {block["name"]: block["text"] for block in _BLOCK.finditer(page.read_text("utf-8"))}


def refreshed(page: Path, writers: Mapping[str, Callable[[], str]]) -> str:
    """Return the page's text, with each block that has one of these writers written anew."""

    def rewrite(block: re.Match[str]) -> str:
        name = block["name"]
        if name not in writers:
            return block[0]
        return f"<!-- generated: {name} -->\n{writers[name]()}\n<!-- end -->"

    return _BLOCK.sub(rewrite, page.read_text("utf-8"))


def save(name: str, text: str) -> None:
    """Put a block's text in the page that has it. If none does, print it, so that it is kept."""
    pages = [page for page in PAGES if name in blocks(page)]
    if not pages:
        print(f"No page has the block {name!r}:\n\n{text}\n")
    for page in pages:
        page.write_text(refreshed(page, {name: lambda: text}), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m docs.build")
    parser.add_argument("--simulate", nargs="*", metavar="NAME", help=published.NAMES_HELP)
    parser.add_argument("--processes", type=int, default=2, help="simulations to run at once")
    options = parser.parse_args()
    if options.simulate is not None:
        for name, table in published.simulate(options.simulate, options.processes):
            save(name, table)
    STUB.write_text(namespace_stub(), encoding="utf-8")
    for name, write in WRITERS.items():
        save(name, write())


if __name__ == "__main__":
    main()
