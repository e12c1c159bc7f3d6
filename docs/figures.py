"""Draw the manual's figures: `python -m docs.figures`."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import Any

import altair as alt
import polars as pl
from playwright.sync_api import sync_playwright

import polars_prevalence as pp
from benchmarks import synthetic
from data.make_breast_cancer_counts import measurements
from docs.build import NOT_A_PEER, ROOT, results
from polars_prevalence.plot import _style as style


def speed() -> Any:
    """Each peer's time over ours, at 10 million rows."""
    peers = results().filter(
        pl.col("rows") == 10**7,
        pl.col("megabytes").is_not_null(),  # first calls have no peer
        ~pl.col("contestant").str.contains(NOT_A_PEER),
    )
    data = peers.select(
        "ratio",
        line=pl.col("workload") + ": " + pl.col("contestant"),
        faster=pl.when(pl.col("ratio") >= 1)
        .then(pl.lit("We are faster"))
        .otherwise(pl.lit("We are slower")),
    )
    base = alt.Chart(data).encode(
        y=alt.Y("line:N", sort=None, title=None, axis=alt.Axis(labelLimit=400)),
        x=alt.X(
            "ratio:Q",
            title="Their time ÷ ours (log scale)",
            scale=alt.Scale(type="log"),
            axis=alt.Axis(values=[0.1, 1, 10, 100]),
        ),
    )
    scale = alt.Scale(
        domain=["We are faster", "We are slower"], range=[style.BLUE, style.VERMILION]
    )
    colour = alt.Color("faster:N", scale=scale, legend=style.legend(direction="horizontal"))
    return (
        base.mark_bar()
        .encode(x2=alt.datum(1), color=colour)
        .properties(title="At 10 million rows, with the fast extra", width=340, height=alt.Step(16))
    )


def three_test_algorithm() -> pp.Algorithm:
    """Return a synthetic algorithm: a screen, two confirmations, and a repeat if they disagree."""
    paths = {
        "Screen-": "negative",
        "Screen+ Second+ Third+": "positive",
        "Screen+ Second+ Third-": "inconclusive",
        "Screen+ Second- Screen+": "inconclusive",
        "Screen+ Second- Screen-": "negative",
    }
    tests = {
        "Screen": pp.rates(0.995, 0.98),
        "Second": pp.rates(0.99, 0.99),
        "Third": pp.rates(0.99, 0.995),
    }
    return pp.algorithm(paths, tests, dependence=0.1, inconclusive="negative")


def charts() -> dict[str, Any]:
    tests = pp.scan(ROOT / "data" / "diagnostic_tests.csv").collect()
    pap = tests.filter(test="Pap smear")
    three = tests.filter(
        pl.col("test").is_in(["Screening mammography", "HPV DNA test", "Rapid influenza test"])
    )
    measurement = pl.col("measurement")
    rows = measurements().filter(
        measurement.is_in(["worst perimeter", "mean radius", "mean texture"])
    )
    curve = pp.sweep(rows, "malignant", "value", by=measurement)
    studies = pp.scan(ROOT / "data" / "synthetic_review.csv")
    log_odds = 1.5 * pl.col("score") - 1.97  # the true ones, for these rows
    guesses = synthetic.predictions(5000).select(
        "y", calibrated=1 / (1 + (-log_odds).exp()), overconfident=1 / (1 + (-2 * log_odds).exp())
    )
    return {
        "forest": pp.plot.forest(studies, label="study", by="test"),
        "sroc": pp.plot.sroc(studies, by="test", curve=True),
        "calibration": pp.plot.calibration(
            guesses.unpivot(index="y", variable_name="model"), "y", "value", by="model"
        ),
        "predictive_values": pp.plot.predictive_values(three, metric="ppv", log=True),
        "one_test": pp.plot.predictive_values(pap),
        "people": pp.plot.people(tests.head(1), prevalence=0.01),
        "intervals": pp.plot.intervals(tests, prevalence=0.01),
        "roc_space": pp.plot.roc_space(pp.scan(ROOT / "data" / "breast_cancer_counts.csv")),
        "headroom": pp.plot.headroom(pap),
        "ratios": pp.plot.ratios(tests),
        "roc_curve": pp.plot.roc_curve(curve),
        "pr_curve": pp.plot.pr_curve(
            curve.filter(measurement="mean radius"), prevalence=[0.01, 0.1, 0.5]
        ),
        "flow": pp.plot.flow(three_test_algorithm(), 0.01),
        "speed": speed(),
    }


def report_screen(path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        tests = pp.scan(ROOT / "data" / "diagnostic_tests.csv")
        pp.report(tests, written := Path(folder, "r.html"), prevalence=0.02, target=0.5)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 680})
        page.goto(written.as_uri())
        page.screenshot(path=path)


if __name__ == "__main__":
    report_screen(ROOT / "docs" / "figures" / "report.png")
    for name, chart in charts().items():
        chart.save(ROOT / "docs" / "figures" / f"{name}.png", scale_factor=1.25)
