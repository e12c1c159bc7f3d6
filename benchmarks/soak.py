"""A long run of the fused back end, whose memory must stay flat once its caches are full."""

from __future__ import annotations

import gc
import itertools
import json
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
import psutil

import polars_prevalence as pp
from benchmarks import synthetic
from benchmarks.formulas import PANEL

_ROWS = 20_000
_MOST_GROWTH = 25  # megabytes; one array kept for each expression would be 300


def _expressions() -> Iterator[pl.Expr]:
    """Expressions that share a kernel. In turn, each has its own number or its own array."""
    generator = np.random.default_rng(0)
    while True:
        yield pp.rates().at(generator.random()).ppv()
        yield pp.rates().at(generator.random(_ROWS)).ppv()


def _kernels() -> Iterator[pl.Expr]:
    """Expressions that each need a kernel of their own."""
    for names in itertools.permutations(PANEL, 4):
        yield pp.rates().at("prevalence").metrics(names)


def _run(what: str, exprs: Iterable[pl.Expr], count: int) -> Iterator[dict[str, Any]]:
    """Report the time and memory after a quarter of the expressions, and after them all."""
    frame = synthetic.rates(_ROWS)
    start = time.perf_counter()
    sizes = []
    for done, expr in enumerate(itertools.islice(exprs, count), start=1):
        frame.select(expr)
        if done in (count // 4, count):
            gc.collect()
            sizes.append(round(psutil.Process().memory_info().rss / 2**20))
            yield {
                "workload": f"Soak: distinct {what}",
                "rows": 0,
                "contestant": f"pp, after {done:,}",
                "seconds": time.perf_counter() - start,
                "megabytes": sizes[-1],
            }
    if sizes[-1] - sizes[0] > _MOST_GROWTH:
        sys.exit(f"with distinct {what}, memory grew from {sizes[0]} to {sizes[-1]} MB")


if __name__ == "__main__":
    kernels = 4 if "--tiny" in sys.argv else 1000
    pp.Config(backend="fused")
    for result in (
        *_run("expressions", _expressions(), 5 * kernels),
        *_run("kernels", _kernels(), kernels),
    ):
        print(json.dumps(result))
