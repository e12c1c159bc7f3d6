"""Pooling, comparing tests across studies, and the size of a study. None has a peer in Python."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import polars_prevalence as pp
from benchmarks import synthetic
from benchmarks.workloads.contest import Contestants, given, workload


@workload("Pooling, 12 rows a review", ["sensitivity"], rows=lambda rows: rows // 1000 * 12)
def pool(rows: int, _: Path) -> Contestants:
    return {"pp.pool": given(lambda: synthetic.reviews(rows), lambda s: pp.pool(s, by="review"))}


def _head_to_head(rows: int) -> pl.DataFrame:
    """Twelve studies a review, each with rows for two tests whose logits differ by -0.5 and 0.3."""
    generator = np.random.default_rng(0)
    studies = rows // 2
    of_study = generator.normal([[1.7], [2.4]], 0.6, (2, studies))
    logits = np.hstack([of_study, of_study + np.array([[-0.5], [0.3]])])
    people = np.tile(generator.integers([[20], [50]], [[150], [400]], (2, studies)), 2)
    tp, tn = generator.binomial(people, 1 / (1 + np.exp(-logits)))
    study = np.tile(np.arange(studies), 2)
    labels = {"review": study // 12, "study": study, "test": np.repeat(["A", "B"], studies)}
    return pl.DataFrame({**labels, "tp": tp, "fn": people[0] - tp, "tn": tn, "fp": people[1] - tn})


def _rows_of_head_to_head(rows: int) -> int:
    """Up to 1,000 reviews: the time grows in proportion."""
    return 24 * min(max(rows // 1000, 1), 1000)


@workload("Comparing two tests, 24 rows a review", ["sensitivity"], rows=_rows_of_head_to_head)
def pool_comparison(rows: int, _: Path) -> Contestants:
    def compare(studies: pl.DataFrame) -> pl.DataFrame:
        return pp.pool(studies, by="review", covariate="test", study="study")

    return {"pp.pool, with the likelihood-ratio tests": given(lambda: _head_to_head(rows), compare)}


@workload("A sample size, for a test of 0.9 and 0.95 at 5%", [], rows=lambda _: 1)
def sample_size(_: int, __: Path) -> Contestants:
    def size(bars: Any) -> None:
        pp.sample_size(0.9, 0.95, at_least=bars, prevalence=0.05)

    every = ({"sensitivity": 0.8}, {"ppv": 0.4}, {"ppv": 0.47, "npv": 0.993})
    return {
        "pp.sample_size, " + ", ".join(f"{name} ≥ {bar}" for name, bar in bars.items()): given(
            functools.partial(dict, bars), size
        )
        for bars in every
    }
