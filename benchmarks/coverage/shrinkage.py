"""Catalogues of tests, ranked with and without `shrink`: `python -m benchmarks.coverage.shrinkage`.

Each simulated catalogue is scored at 1% prevalence. Its winner is the test with the highest lower
limit of PPV, which is how the charts and the report rank.
"""

from __future__ import annotations

import functools
import itertools
import logging
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, logit

import polars_prevalence as pp

PREVALENCE = 0.01
DRAWS = 1000
TESTS = (5, 20, 200)
STUDIES = ("100/300", "30/80", "mixed")
"""The cases and controls of each test's study. Mixed studies have 20 to 500 cases."""

_TYPICAL = logit([[0.9], [0.98]])  # the sensitivity and the specificity
_STUDIES_POOLED = 5


def _equal(_random: np.random.Generator, rows: int) -> Any:
    return np.zeros((2, rows))


def _with_duds(share: float, random: np.random.Generator, rows: int) -> Any:
    is_dud = random.random(rows) < share
    return random.normal(np.where(is_dud, -2.5, 0), 0.25, (2, rows))


def _traded_off(random: np.random.Generator, rows: int) -> Any:
    threshold = random.normal(0, 0.7, rows)
    return random.normal([threshold, -threshold], 0.25)


SPREADS: dict[str, Callable[[np.random.Generator, int], Any]] = {
    "equal": _equal,
    "close": lambda random, rows: random.normal(0, 0.25, (2, rows)),
    "spread": lambda random, rows: random.normal(0, 0.8, (2, rows)),
    "heavy-tailed": lambda random, rows: 0.4 * random.standard_t(3, (2, rows)),
    "3% duds": functools.partial(_with_duds, 0.03),
    "15% duds": functools.partial(_with_duds, 0.15),
    "traded off": _traded_off,
}
"""How far the logits of the tests' true rates lie from those of the typical test."""


def catalogues(
    spread: str, tests: int, draws: int, studies: str = "100/300", seed: int = 0
) -> pl.DataFrame:
    """Simulate `draws` catalogues of so many tests, with one study of each test.

    The columns are `catalogue`, `test`, the four counts, `true_sensitivity` and `true_specificity`.
    `spread` is a key of `SPREADS`, and `studies` is one of `STUDIES`.
    """
    random = np.random.default_rng([seed, tests])
    rows = tests * draws
    rates = expit(_TYPICAL + SPREADS[spread](random, rows))
    if studies == "mixed":
        cases = np.exp(random.uniform(np.log(20), np.log(500), rows)).astype(int)
        people = np.array([cases, 3 * cases])
    else:
        people = np.array([[int(size)] for size in studies.split("/")])
    hits = random.binomial(people, rates)
    misses = people - hits
    catalogue, test = np.divmod(np.arange(rows), tests)
    return pl.DataFrame(
        {
            "catalogue": catalogue,
            "test": test,
            "tp": hits[0],
            "fn": misses[0],
            "fp": misses[1],
            "tn": hits[1],
            "true_sensitivity": rates[0],
            "true_specificity": rates[1],
        }
    )


def as_published(counts: pl.DataFrame) -> pl.DataFrame:
    """Replace the counts by rates with exact limits, printed to a tenth of a per cent."""
    scored = pp.score(counts, ["sensitivity", "specificity"], confidence=0.95, method="exact")
    return scored.drop("tp", "fn", "fp", "tn").with_columns(pl.col("^s.*$").round(3))


def as_weighted(counts: pl.DataFrame) -> pl.DataFrame:
    """Keep 1 in 5 of the true negatives, each with a weight of 5."""
    kept = pl.Series(np.random.default_rng(1).binomial(counts["tn"].to_numpy(), 0.2))
    return counts.with_columns(
        tn=5 * kept, tp_variance="tp", fn_variance="fn", fp_variance="fp", tn_variance=25 * kept
    )


def as_pooled(counts: pl.DataFrame) -> pl.DataFrame:
    """Replace each study by the pool of five such, whose logits vary by 0.4 about the truth."""
    random = np.random.default_rng(2)
    studies = counts.join(pl.DataFrame({"study": range(_STUDIES_POOLED)}), how="cross")
    for rate, hit, miss in (("true_sensitivity", "tp", "fn"), ("true_specificity", "tn", "fp")):
        people = (studies[hit] + studies[miss]).to_numpy()
        hits = random.binomial(people, expit(random.normal(logit(studies[rate].to_numpy()), 0.4)))
        studies = studies.with_columns(pl.Series(hit, hits), pl.Series(miss, people - hits))
    return pp.pool(studies, by=["catalogue", "test", "true_sensitivity", "true_specificity"])


def judged(table: pl.DataFrame) -> pl.DataFrame:
    """Return one row of results for simulated catalogues as they are, and one after `shrink`."""
    with warnings.catch_warnings(action="ignore", category=pp.PrevalenceWarning):
        versions = {False: table, True: pp.shrink(table, by="catalogue")}
    true = pl.col("true_ppv")
    lower = pl.col("ppv_lower")
    upper = pl.col("ppv_upper")
    width = (upper - lower).mean()
    results = []
    for is_shrunk, version in versions.items():
        true_ppv = pp.rates("true_sensitivity", "true_specificity").at(PREVALENCE).ppv()
        metrics: list[str | pl.Expr] = ["ppv", true_ppv.alias("true_ppv")]
        scored = pp.score(version, metrics, prevalence=PREVALENCE, confidence=0.95)
        winners = scored.sort(lower, "ppv", nulls_last=False).group_by("catalogue").last()
        of_all = scored.select(
            shrunk=is_shrunk,
            coverage=true.is_between(lower, upper).fill_null(False).mean(),
            width=width,
            error=(pl.col("ppv") - true).abs().mean(),
        )
        of_winners = winners.select(
            winner_holds=(lower <= true).fill_null(False).mean(),
            winner_excess=(pl.col("ppv") - true).mean(),
        )
        results.append(of_all.hstack(of_winners))
    return pl.concat(results)


def results(
    evidence: Callable[[pl.DataFrame], pl.DataFrame] = pl.DataFrame.clone,
    spreads: Iterable[str] = SPREADS,
    tests: Iterable[int] = TESTS,
    studies: Iterable[str] = STUDIES,
    draws: int = DRAWS,
) -> pl.DataFrame:
    """Judge each design. `evidence` turns a table of counts into the table that is ranked."""
    return pl.concat(
        judged(evidence(catalogues(spread, size, draws, study))).with_columns(
            spread=pl.lit(spread), tests=size, studies=pl.lit(study)
        )
        for spread, size, study in itertools.product(spreads, tests, studies)
    )


def _line(title: str, cells: pl.DataFrame) -> str:
    """Write one row of the table."""
    figures = [
        (pl.min("coverage"), "{:.1%}"),
        (pl.min("winner_holds"), "{:.1%}"),
        (pl.mean("width"), "{:.2f}"),
        (pl.mean("error"), "{:.3f}"),
        (pl.max("winner_excess"), "{:+.2f}"),
    ]
    return before_and_after(title, cells, figures)


def before_and_after(
    title: str, cells: pl.DataFrame, figures: Iterable[tuple[pl.Expr, str]]
) -> str:
    """Write a table's row, with each figure in its format: without `shrink`, and then with it."""
    texts = []
    for figure, form in figures:
        before, after = cells.group_by("shrunk").agg(figure).sort("shrunk").to_series(1)
        texts.append(f"{form.format(before)} → {form.format(after)}")
    return f"| {title} | {' | '.join(texts)} |"


def shrinkage_table() -> str:
    """Return the table."""
    lines = [
        "| Catalogues | All rows: lowest coverage | Winner's lower limit: lowest coverage "
        "| Mean width | Mean error | Winner's PPV: most too high by |",
        "|---|---|---|---|---|---|",
    ]
    for spread in SPREADS:
        lines.append(_line(spread.capitalize(), results(spreads=[spread])))
    others = {
        "Published limits": results(as_published, studies=["100/300"]),
        "Weighted counts": results(as_weighted, studies=["100/300"]),
        "Pooled": results(as_pooled, tests=[20], studies=["30/80"], draws=200),
    }
    lines += [_line(title, cells) for title, cells in others.items()]
    return "\n".join(lines)


if __name__ == "__main__":
    logging.disable()  # each call of `score` notes that the rates are shrunk
    print(shrinkage_table())
