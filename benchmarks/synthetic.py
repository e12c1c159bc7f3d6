"""Synthetic rows, from fixed seeds."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

_PART = 2_000_000


def rates(rows: int, seed: int = 0) -> pl.DataFrame:
    uniform = np.random.default_rng(seed).uniform
    return pl.DataFrame(
        {
            "sensitivity": uniform(0.55, 0.999, rows),
            "specificity": uniform(0.55, 0.999, rows),
            "prevalence": uniform(0.001, 0.5, rows),
        }
    )


def counts(rows: int, seed: int = 0, most: int = 200) -> pl.DataFrame:
    integers = np.random.default_rng(seed).integers
    hits = (most // 4, most)
    misses = (1, most // 5)
    spans = {"tp": hits, "fp": misses, "fn": misses, "tn": hits}
    return pl.DataFrame({cell: integers(*span, rows) for cell, span in spans.items()})


def predictions(rows: int, seed: int = 0) -> pl.DataFrame:
    """Three in ten are positive, scores are all distinct, and there are up to 1,000 groups."""
    generator = np.random.default_rng(seed)
    y = generator.random(rows) < 0.3
    score = generator.normal(1.5 * y)
    group = generator.integers(0, max(min(rows // 100, 1000), 1), rows)
    return pl.DataFrame({"group": group, "y": y, "score": score, "guess": score > 0.75})


def live(rows: int, seed: int = 0) -> pl.DataFrame:
    """A year of scores without labels, one in a hundred of them from a positive."""
    generator = np.random.default_rng(seed)
    score = generator.normal(1.5 * (generator.random(rows) < 0.01))
    return pl.DataFrame({"day": generator.integers(0, 365, rows), "score": score})


def reviews(rows: int, seed: int = 0) -> pl.DataFrame:
    """Twelve studies a review, whose logits vary around those of 0.85 and 0.92."""
    generator = np.random.default_rng(seed)
    people = generator.integers([[20], [50]], [[150], [400]], (2, rows))
    logits = generator.normal([[1.7], [2.4]], 0.6, (2, rows))
    hits = generator.binomial(people, 1 / (1 + np.exp(-logits)))
    cells = dict(zip(("tp", "tn", "fn", "fp"), (*hits, *(people - hits)), strict=True))
    return pl.DataFrame({"review": np.arange(rows) // 12, **cells})


def saved(make: Callable[[int, int], pl.DataFrame], rows: int, folder: Path, suffix: str) -> Path:
    """The rows as one file, written in parts and only once."""
    path = folder / f"{make.__name__}-{rows}{suffix}"
    if not path.exists():
        parts = [folder / f"part-{start}.arrow" for start in range(0, rows, _PART)]
        for seed, part in enumerate(parts):
            make(min(_PART, rows - seed * _PART), seed).write_ipc(part)
        whole = pl.scan_ipc(parts)
        if suffix == ".parquet":
            whole.sink_parquet(path)
        else:
            whole.sink_csv(path, float_precision=4)
        for part in parts:
            part.unlink()
    return path
