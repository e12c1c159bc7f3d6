"""Jobs that read or write files."""

from __future__ import annotations

import functools
import shutil
from collections.abc import Callable
from pathlib import Path

import polars as pl

import polars_prevalence as pp
from benchmarks import formulas, synthetic
from benchmarks.formulas import PANEL
from benchmarks.workloads.contest import (
    LIMIT,
    Contestants,
    Timed,
    duck,
    on_both,
    workload,
)


def _into(out: Path, write: Callable[[], object]) -> Timed:
    """Every contestant starts without the last one's file."""

    def run() -> Path:
        out.unlink(missing_ok=True)
        write()
        return out

    return run


@workload("Parquet to Parquet (zstd)", PANEL, streams=True)
def parquet(rows: int, folder: Path) -> Contestants:
    path = synthetic.saved(synthetic.rates, rows, folder, ".parquet")
    out = folder / "out.parquet"
    copies = [pl.nth(number % 3).alias(f"copy_{number}") for number in range(len(PANEL))]

    def no_formula() -> None:
        out.unlink(missing_ok=True)
        pl.scan_parquet(path).with_columns(copies).sink_parquet(out, compression_level=1)

    def command(*options: str) -> Timed:
        from polars_prevalence._cli.main import cli

        line = ["score", str(path), "-m", ",".join(PANEL), "-o", str(out), *options]
        return _into(out, lambda: cli.main(line, standalone_mode=False))

    def duckdb(options: str) -> Timed:
        select = f"SELECT *, {formulas.sql()} FROM '{path}'"
        return _into(out, duck(lambda: f"COPY ({select}) TO '{out}' (COMPRESSION zstd{options})"))

    return {
        "polars-prevalence score": command,
        "polars-prevalence score --backend native": lambda: command("--backend", "native"),
        "DuckDB": lambda: duckdb(""),
        "DuckDB, zstd level 1": lambda: duckdb(", COMPRESSION_LEVEL 1"),
        f"{LIMIT}no formula": lambda: no_formula,
    }


@workload("The default panel with limits, streamed from Parquet", ["ppv"], streams=True)
def streamed_limits(rows: int, folder: Path) -> Contestants:
    path = synthetic.saved(synthetic.counts, rows, folder, ".parquet")
    return on_both(
        "pp.score",
        lambda: (
            pp.score(pl.scan_parquet(path), prevalence=0.01, confidence=0.95)
            .max()
            .collect(engine="streaming")
        ),
    )


@workload("A clean CSV, scored", PANEL)
def csv(rows: int, folder: Path) -> Contestants:
    path = synthetic.saved(synthetic.rates, rows, folder, ".csv")
    return {
        "pp.scan": lambda: lambda: pp.score(pp.scan(path), PANEL).collect(engine="streaming"),
        f"{LIMIT}scan_csv": lambda: (
            lambda: pp.score(pl.scan_csv(path), PANEL).collect(engine="streaming")
        ),
    }


def _scoring(source: Path, out: Path) -> Timed:
    return _into(out, lambda: pp.score_files(source, out, ["ppv"], prevalence=0.01))


def _named(rows: int) -> pl.DataFrame:
    return synthetic.counts(rows).with_columns(name=pl.format("Müller {}", pl.int_range(rows)))


@workload("CSV to Parquet, by encoding", ["ppv"])
def encodings(rows: int, folder: Path) -> Contestants:
    paths = {name: folder / f"{name}-{rows}.csv" for name in ("utf-8", "cp1252", "utf-16")}
    for encoding, path in paths.items():
        if not path.exists():
            path.write_text(_named(rows).write_csv(), encoding)
    return {
        f"pp.score_files, {name}": functools.partial(_scoring, path, folder / "out.parquet")
        for name, path in paths.items()
    }


@workload("A workbook of ten columns to Parquet", ["ppv"], rows=lambda rows: rows // 100)
def workbook(rows: int, folder: Path) -> Contestants:
    if not (path := folder / f"{rows}.xlsx").exists():
        more = {f"note {n}": pl.col("name") if n % 2 else pl.col("tp") / 7 for n in range(5)}
        _named(rows).with_columns(**more).write_excel(path)
    return {"pp.score_files": lambda: _scoring(path, folder / "out.parquet")}


@workload(
    "CSV files of ten rows each, to one Parquet", ["ppv"], rows=lambda rows: max(rows // 500, 20)
)
def small_files(rows: int, folder: Path) -> Contestants:
    if not (source := folder / f"small-{rows}").exists():
        source.mkdir()
        for number, part in enumerate(_named(rows).iter_slices(10)):
            part.write_csv(source / f"{number}.csv")
    return {"pp.score_files": lambda: _scoring(source, folder / "out.parquet")}


_UPDATE = """() => {
    const control = document.getElementById("prevalence");
    control.value = (1 + 20 * Math.random()).toFixed(2);
    control.dispatchEvent(new Event("input", { bubbles: true }));
    return new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
}"""


@workload("The report: from a keystroke to the screen", [], rows=lambda rows: min(rows, 5000))
def report(rows: int, folder: Path) -> Contestants:
    def chromium() -> Timed:
        from playwright.sync_api import sync_playwright

        pp.report(_named(rows), path := folder / "report.html")
        browser = (
            sync_playwright().start().chromium.launch(executable_path=shutil.which("chromium"))
        )
        page = browser.new_page()
        page.goto(path.as_uri())
        for checkbox in page.locator("#tests input").all()[:6]:  # a full shortlist
            checkbox.check()
        return lambda: page.evaluate(_UPDATE)

    return {"pp.report, in Chromium": chromium}
