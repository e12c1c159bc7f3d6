"""The live prevalence and precision, and the average precision, for three kinds of score."""

from __future__ import annotations

import functools
import itertools
import warnings
from typing import Any

import numpy as np
import polars as pl
from scipy import stats
from scipy.special import expit

import polars_prevalence as pp
from benchmarks.coverage.counting import held, interval_in_columns

_GAP = 2.5
_VALIDATION = 1000
_LIVE = 20_000
_DRAWS = 100
_PREVALENCES = (0.002, 0.01, 0.1)
# The noise around each class's centre, and how many times too steep the probabilities are.
_KINDS = {
    "Calibrated": (stats.norm, 1),
    "Overconfident": (stats.norm, 2.5),
    "Heavy tails": (stats.t(3), 1),
}
_CUT = 2.5  # on the scale of the noise


def _rows(random: Any, kind: str, y: Any) -> pl.DataFrame:
    noise, steepness = _KINDS[kind]
    x = noise.rvs(size=len(y), random_state=random) + _GAP * y
    return pl.DataFrame({"y": y, "x": x, "s": expit(steepness * _GAP * (x - _GAP / 2))})


def _by_em(scores: Any) -> float:
    """Saerens's iteration on the probabilities, from a balanced training set."""
    p = 0.5
    for _ in range(60):
        p = float(np.mean(p * scores / (p * scores + (1 - p) * (1 - scores))))
    return p


@functools.cache
def _monitored(replicates: int) -> pl.DataFrame:
    random = np.random.default_rng(10)
    parts = []
    for kind, _ in itertools.product(_KINDS, range(replicates)):
        noise = _KINDS[kind][0]
        validation = _rows(random, kind, np.arange(2 * _VALIDATION) < _VALIDATION)
        live = pl.concat(
            _rows(random, kind, random.random(_LIVE) < p).with_columns(p=p) for p in _PREVALENCES
        )
        with warnings.catch_warnings(action="ignore"):
            found = pp.estimate_prevalence(
                validation, live, truth="y", score="x", by="p", threshold=_CUT
            )
        share_flagged = (pl.col("s") >= 0.5).mean()
        a = validation.filter(y=True).select(share_flagged).item()
        fpr = validation.filter(y=False).select(share_flagged).item()
        scores = [part["s"].to_numpy() for part in live.partition_by("p")]
        parts.append(
            found.with_columns(
                kind=pl.lit(kind),
                true_precision=pp.rates(noise.sf(_CUT - _GAP), noise.cdf(_CUT)).at("p").ppv(),
                adjusted=np.clip([(np.mean(s >= 0.5) - fpr) / (a - fpr) for s in scores], 0, 1),
                em=np.array([_by_em(s) for s in scores]),
            )
        )
    return pl.concat(parts).with_columns(
        cell=pl.format("{} at {}%", pl.col("kind").str.to_lowercase(), pl.col("p") * 100)
    )


def live(replicates: int = _DRAWS) -> pl.DataFrame:
    return pl.concat(
        held(_monitored(replicates), interval_in_columns(name), pl.col(truth), name, method)
        for name, truth, method in (
            ("prevalence", "p", "profile likelihood"),
            ("precision", "true_precision", "mover"),
        )
    )


def average_precision(replicates: int = _DRAWS) -> pl.DataFrame:
    """Of a balanced test set at each prevalence, and of a set drawn at that prevalence."""
    random = np.random.default_rng(11)
    recall = (np.arange(20_000) + 0.5) / 20_000
    parts = []
    for kind, p in itertools.product(_KINDS, _PREVALENCES):
        noise = _KINDS[kind][0]
        fpr = noise.sf(noise.isf(recall) + _GAP)
        true = pl.lit(np.mean(p * recall / (p * recall + (1 - p) * fpr)))
        for how, size, given in (("given", 2 * _VALIDATION, p), ("own", int(40 / p) + 2000, None)):
            y = (
                np.arange(size * replicates) % 2 == 0
                if given
                else random.random(size * replicates) < p
            )
            rows = _rows(random, kind, y).with_columns(draw=pl.int_range(pl.len()) // size)
            interval = pp.ranking("y", "x").average_precision_interval(given)
            draws = rows.group_by("draw").agg(
                found=interval, cell=pl.lit(f"{kind.lower()} at {p:.1%}")
            )
            parts.append(
                held(draws, pl.col("found"), true, "average_precision", f"mover, {how} prevalence")
            )
    return pl.concat(parts)


def error_table() -> str:
    errors = {
        name: 100 * (pl.col(name) - pl.col("p")).abs().mean()
        for name in ("prevalence", "adjusted", "em")
    }
    table = (
        _monitored(_DRAWS)
        .group_by("kind", "p", maintain_order=True)
        .agg(**errors, alarms=(pl.col("fit_p_value") < 0.05).mean())
    )
    lines = [
        "| Scores | Prevalence | Ours | Adjusted count | EM | `fit_p_value` under 0.05 |",
        "|---|---|---|---|---|---|",
    ]
    for kind, p, *found, alarms in table.rows():
        figures = (f"**{error:.2f}**" if error == min(found) else f"{error:.2f}" for error in found)
        lines.append(f"| {kind} | {p:.1%} | {' | '.join(figures)} | {alarms:.0%} |")
    return "\n".join(lines)
