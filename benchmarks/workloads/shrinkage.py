"""Shrinking a catalogue. It has no peer in Python, so it is timed beside scoring with limits."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import polars_prevalence as pp
from benchmarks.coverage.shrinkage import catalogues
from benchmarks.workloads.contest import CELLS, Contestants, Timed, given, workload

_TESTS_PER_GROUP = 100


def _counts(rows: int) -> pl.DataFrame:
    """One catalogue, whose studies have 20 to 500 cases."""
    return catalogues("spread", rows, 1, "mixed").select(CELLS)


def _in_groups(rows: int, groups: int) -> pl.DataFrame:
    """The same, with the groups' rows interleaved, which is the slowest order."""
    return _counts(rows).with_columns(group=np.arange(rows) % groups)


def _by_group(rows: int, groups: int) -> Callable[[], Timed]:
    return given(lambda: _in_groups(rows, groups), functools.partial(pp.shrink, by="group"))


@workload("Shrinking one catalogue", [])
def shrink(rows: int, _: Path) -> Contestants:
    def score(tests: pl.DataFrame) -> pl.DataFrame:
        return pp.score(tests, prevalence=0.01, confidence=0.95)

    groups = min(rows // _TESTS_PER_GROUP, 1000)
    return {
        "pp.shrink": given(lambda: _counts(rows), pp.shrink),
        "pp.score, the default panel with limits": given(lambda: _counts(rows), score),
        f"pp.shrink, {groups:,} groups": _by_group(rows, groups),
    }


@workload("Shrinking by group, 100 tests a group", [], rows=lambda rows: rows // 10)
def shrink_by(rows: int, _: Path) -> Contestants:
    return {"pp.shrink": _by_group(rows, rows // _TESTS_PER_GROUP)}
