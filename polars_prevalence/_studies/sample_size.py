"""`sample_size`: how large a study must be to pass."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_prevalence._errors import OptionError, PrevalenceError
from polars_prevalence._expressions.constructors import counts, rates
from polars_prevalence._graph.checks import POSITIVE, PROBABILITY, TARGET
from polars_prevalence._graph.inputs import read_number
from polars_prevalence._graph.native import to_expr, with_terms
from polars_prevalence._graph.terms import Term, every
from polars_prevalence._limits import intervals
from polars_prevalence._metrics.parsing import parse_metric
from polars_prevalence._metrics.state import ROUNDING
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.roles import RATES

_Counts: TypeAlias = NDArray[np.int64]
_BARS = ("sensitivity", "specificity", "ppv", "npv")
_MOST_PEOPLE = 2_000_000


def sample_size(
    sensitivity: float,
    specificity: float,
    *,
    at_least: Mapping[str, float],
    prevalence: float | None = None,
    power: float = 0.8,
    confidence: float = 0.95,
    controls_per_case: float = 1,
) -> pl.DataFrame:
    """The smallest study from which on `verdict` passes every bar often enough.

    The result is one row of ``cases``, ``controls`` and ``power``. The chance of a pass comes from
    enumerating the study's tables. It rises in a sawtooth, so a smaller study can reach it by luck
    of its size; every larger one reaches it too.

    Parameters
    ----------
    sensitivity, specificity
        What you expect of the test.
    at_least
        Bars on ``sensitivity``, ``specificity``, ``ppv`` or ``npv``, as in ``{"ppv": 0.5}``.
    prevalence
        Where the test will be used, for a bar on a predictive value.
    power
        The chance that all the bars are passed.
    controls_per_case
        The controls are rounded up.

    Examples
    --------
    >>> pp.sample_size(0.9, 0.95, at_least={"sensitivity": 0.8}).row(0)
    (1..., 1..., 0.8...)
    """
    if not (isinstance(at_least, Mapping) and at_least):
        raise OptionError("`at_least=` needs a bar, such as {'sensitivity': 0.8}")
    sensitivity = read_number(sensitivity, "sensitivity", PROBABILITY)
    specificity = read_number(specificity, "specificity", PROBABILITY)
    prevalence = None if prevalence is None else read_number(prevalence, "prevalence")
    power = read_number(power, "power", TARGET)
    controls_per_case = read_number(controls_per_case, "controls_per_case", POSITIVE)
    expected, seen = (
        test._state if prevalence is None else test.at(prevalence)._state
        for test in (rates(sensitivity, specificity), counts())
    )
    passes, moved = [], set[int]()
    for name, bar in at_least.items():
        (entry, _), bar = parse_metric(name).resolve(), read_number(bar, f"the bar on {name}")
        if entry.name not in _BARS:
            raise OptionError(f"a study is sized for a bar on {', '.join(_BARS)}, got {name!r}")
        if entry.name not in RATES and prevalence is None:
            raise OptionError(f"a bar on {name} needs `prevalence=`")
        hoped = pl.select(to_expr(entry.term(expected), name)).item()
        passes.append(
            intervals.compare_with_bars(
                seen, entry, intervals.interval(seen, entry, {}, confidence, None), bar, None
            )[0]
        )
        if hoped is None or hoped <= bar + ROUNDING:
            raise PrevalenceError(
                f"the expected {name} is {hoped}, which does not clear {bar}, so no study is "
                "likely to pass: lower the bar, or expect a better test"
            )
        moved |= {_BARS.index(entry.name)} if entry.name in RATES else {0, 1}
    errors = [
        1 - rate if side in moved else 0 for side, rate in enumerate((sensitivity, specificity))
    ]
    design = _Design(errors, controls_per_case, every(passes))
    cases = np.array([design.smallest(power)])
    return pl.DataFrame(
        {"cases": cases, "controls": design.sizes(cases)[1], "power": design.power(cases)}
    )


@dataclass(frozen=True)
class _Design:
    errors: Sequence[float]  # the chance of one among cases and among controls; 0 if no bar minds
    controls_per_case: float
    passes: Term

    def sizes(self, cases: _Counts) -> list[_Counts]:
        return [cases, np.ceil(cases * self.controls_per_case * (1 - 1e-12)).astype(np.int64)]

    def smallest(self, power: float) -> int:
        """Find a size that is safely past the sawtooth, and then walk down to the last dip."""
        most = math.ceil(_MOST_PEOPLE / (1 + self.controls_per_case))
        low, high = 0, 128
        while not self._is_safe(np.array([high]), power).item():
            if high >= most:
                raise PrevalenceError(
                    f"it would take over {_MOST_PEOPLE:,} people: the test barely clears the bar"
                )
            low, high = high, min(4 * high, most)
        while high - low > 200:
            cases = np.linspace(low, high, 16).astype(np.int64)
            unsafe = max(np.flatnonzero(~self._is_safe(cases[1:-1], power)) + 1, default=0)
            low, high = cases[unsafe : unsafe + 2]
        step = 256
        while high > 0:
            cases = np.arange(max(high - step, 0), high) + 1
            if (short := cases[self.power(cases) < power]).size:
                return int(short[-1]) + 1
            high, step = high - step, 512
        return 1

    def _is_safe(self, cases: _Counts, power: float) -> NDArray[np.bool_]:
        """A tooth is no deeper than the chance of the count at which the verdict turns."""
        missed, sides = 1 - self.power(cases), zip(self.sizes(cases), self.errors, strict=True)
        tooth = sum(_chances(n, error)[1].max(1) for n, error in sides if error)
        return np.asarray(np.minimum(missed + tooth, 8 * missed) <= 1 - power)

    def power(self, cases: _Counts) -> NDArray[np.float64]:
        """For each count of one kind of error, bisect for the most of the other that passes."""
        sizes = self.sizes(cases)
        sides = [_chances(n, error) for n, error in zip(sizes, self.errors, strict=True)]
        narrow, wide = sorted((0, 1), key=lambda side: sides[side][0].shape[1])
        (listed, chance), (searched, weights) = sides[narrow], sides[wide]
        low, high = np.zeros_like(listed), np.full_like(listed, searched.shape[1])
        while (low < high).any():  # `low` is how many of the wide side's counts pass
            middle = np.minimum((low + high) // 2, searched.shape[1] - 1)
            errors = {narrow: listed, wide: np.take_along_axis(searched, middle, 1)}
            passed = self._passed(sizes, errors[0], errors[1])
            low, high = np.where(passed, middle + 1, low), np.where(passed, high, middle)
        below = np.pad(weights.cumsum(1), ((0, 0), (1, 0)))
        return np.asarray((chance * np.take_along_axis(below, low, 1)).sum(1).clip(0, 1))

    def _passed(self, sizes: list[_Counts], fn: _Counts, fp: _Counts) -> NDArray[np.bool_]:
        cells = {"tp": sizes[0][:, None] - fn, "fp": fp, "fn": fn, "tn": sizes[1][:, None] - fp}
        tables = pl.LazyFrame({cell: values.ravel() for cell, values in cells.items()})
        judged = with_terms(tables, {"pass": self.passes}, "_").select(
            pl.col("pass").fill_null(False)
        )
        return collect(judged, in_memory=True).to_series().to_numpy().reshape(fn.shape)


def _chances(people: _Counts, error: float) -> tuple[_Counts, NDArray[np.float64]]:
    """For each size, a row of the likely counts of errors, and a row of their chances."""
    if error == 0:
        return np.zeros((len(people), 1), np.int64), np.ones((len(people), 1))
    n, reach = people[:, None], math.ceil(6.5 * math.sqrt(people.max() * error * (1 - error)) + 6)
    k = np.maximum((n * error).astype(np.int64) - reach, 0) + np.arange(2 * reach + 1)
    with np.errstate(divide="ignore"):
        steps = np.log(np.maximum(n - k, 0) / (k + 1) * (error / (1 - error)))
    logs = np.pad(steps[:, :-1].cumsum(1), ((0, 0), (1, 0)))
    weights = np.exp(logs - logs.max(1, keepdims=True))
    return np.minimum(k, n), weights / weights.sum(1, keepdims=True)
