"""What the charts with prevalence on the horizontal axis share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import altair as alt
import numpy as np
import polars as pl

from polars_prevalence._catalogues.named_tests import NamedTests
from polars_prevalence._tables.frames import collect
from polars_prevalence.plot import _style as style


class CurveLayout(NamedTuple):
    """The tests to draw a curve for, and the prevalences to draw it at."""

    tests: NamedTests
    thresholds: pl.DataFrame  # each test's label, and φe: the prevalence where its PPV bends most
    prevalences: list[float]
    subtitle: str  # such as a single test's name, or "The first 6 of 21 tests"
    log: bool  # whether the axis is logarithmic

    @property
    def labels(self) -> list[str]:
        return self.thresholds["test"].to_list()

    @property
    def is_one_test(self) -> bool:
        return self.thresholds.height == 1

    @property
    def axis(self) -> alt.X:
        return style.prevalence_axis(self.log, self.prevalences[0])

    def on_axis(self, marks: pl.DataFrame) -> pl.DataFrame:
        """Keep the marks whose prevalence the axis reaches. A log axis does not reach 0."""
        return marks.filter(pl.col("prevalence") >= (self.prevalences[0] if self.log else 0))

    def colours(self, metrics: Sequence[str]) -> alt.Color:
        """Colour the curves by test or, if there is only one test, by metric."""
        if self.is_one_test:
            return style.colours("metric", metrics)
        return style.colours("test", self.labels)


def lay_out_curves(tests: NamedTests, most_tests: int, *, log: bool) -> CurveLayout:
    """Take the first tests of a table, and choose prevalences that show where their curves bend."""
    tests, note = tests.first(most_tests)
    thresholds = collect(tests.score(["phi_e"], 0.5))  # any prevalence will do: φe has none
    # `name` is null if the table names no test. The label in `test` is then only "Row 1".
    if thresholds.height == 1 and thresholds["name"].item():
        note = thresholds["test"].item()
    if tests.is_shrunk:
        note = f"{tests.shrunk_note} {note}".strip()
    lowest = _start_of_log_axis(thresholds["phi_e"]) if log else 1e-4
    return CurveLayout(tests, thresholds.select("test", "phi_e"), _prevalences(lowest), note, log)


def _start_of_log_axis(thresholds: pl.Series) -> float:
    """Return a power of ten that is a decade below every threshold, kept from 1e-9 to 1e-4."""
    smallest = min(thresholds.filter(thresholds > 0), default=1.0)
    exponent = math.floor(math.log10(smallest)) - 1
    return 10.0 ** max(min(exponent, -4), -9)


def _prevalences(lowest: float) -> list[float]:
    """Return rising prevalences that are dense near 0 and near 1, where the curves bend."""
    near_zero = np.geomspace(lowest, 0.5, 70)
    near_one = 1 - near_zero[::2]
    middle = np.linspace(0.02, 0.98, 49)
    return [float(p) for p in np.unique(np.concatenate([near_zero, near_one, middle]))]
