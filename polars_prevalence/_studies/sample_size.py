"""`sample_size`: how large a study must be to pass."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from polars_prevalence._errors import OptionError, PrevalenceError
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._expressions.counts import counts
from polars_prevalence._expressions.rates import rates
from polars_prevalence._graph.checks import POSITIVE, PROBABILITY, TARGET
from polars_prevalence._graph.inputs import read_number
from polars_prevalence._graph.native import to_expr, with_terms
from polars_prevalence._graph.terms import Term, every
from polars_prevalence._limits import intervals, verdicts
from polars_prevalence._metrics.declaration import Metric
from polars_prevalence._metrics.parsing import parse_metric
from polars_prevalence._metrics.state import ROUNDING
from polars_prevalence._numerics.arrays import Booleans, Integers
from polars_prevalence._numerics.power import PlannedStudy
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.naming import temporary_prefix

# The metrics that may have a bar, and the classes of people whose results each depends on.
_CLASSES_BEHIND = {
    "sensitivity": {"cases"},
    "specificity": {"controls"},
    "ppv": {"cases", "controls"},
    "npv": {"cases", "controls"},
}
_NEED_A_PREVALENCE = ("ppv", "npv")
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
    """The sample size that a study needs to show, with a given power, that a test meets a bar.

    A study passes if the lower confidence limit of every metric reaches its bar, as in `verdict`.
    The result is one row of ``cases``, ``controls`` and ``power``. The power is exact: it comes
    from enumerating the tables that the study could give. It does not rise steadily with the size,
    so a smaller study may happen to reach it; every larger one reaches it too.

    With a prevalence there is also ``cohort``: how many people must be tested at that prevalence,
    on average, to find the cases and the controls that the bars rest on.

    Parameters
    ----------
    sensitivity, specificity
        What you expect of the test.
    at_least
        Bars on ``sensitivity``, ``specificity``, ``ppv`` or ``npv``, as in ``{"ppv": 0.5}``.
    prevalence
        Where the test will be used, for a bar on a predictive value and for ``cohort``.
    power
        The chance that all the bars are passed.
    confidence
        The level of the confidence intervals that the study will report.
    controls_per_case
        How many controls the study will have for each case. Their number is rounded up.

    Examples
    --------
    >>> pp.sample_size(0.9, 0.95, at_least={"sensitivity": 0.8}).row(0)
    (112, 112, 0.8...)
    >>> pp.sample_size(0.9, 0.95, at_least={"sensitivity": 0.8}, prevalence=0.05)["cohort"].item()
    2240
    """
    if not (isinstance(at_least, Mapping) and at_least):
        raise OptionError("`at_least=` needs a bar, such as {'sensitivity': 0.8}")
    sensitivity = read_number(sensitivity, "sensitivity", PROBABILITY)
    specificity = read_number(specificity, "specificity", PROBABILITY)
    power = read_number(power, "power", TARGET)
    controls_per_case = read_number(controls_per_case, "controls_per_case", POSITIVE)
    expected: Test = rates(sensitivity, specificity)._state
    observed: Test = counts()._state
    if prevalence is not None:
        prevalence = read_number(prevalence, "prevalence")
        expected = rates(sensitivity, specificity).at(prevalence)._state
        observed = counts().at(prevalence)._state

    conditions = []
    classes: set[str] = set()
    for name, given_bar in at_least.items():
        metric = _metric_with_a_bar(name, prevalence)
        bar = read_number(given_bar, f"the bar on {name}")
        bars = verdicts.read_bars(metric.name, metric.range, bar, None, strict=True)
        _require_clearing(metric, expected, bar)
        interval = intervals.interval(observed, metric, {}, confidence, None)
        conditions.append(verdicts.passes(interval, bars))
        classes |= _CLASSES_BEHIND[metric.name]

    study = PlannedStudy(
        false_negative_rate=1 - sensitivity if "cases" in classes else 0,
        false_positive_rate=1 - specificity if "controls" in classes else 0,
        controls_per_case=controls_per_case,
        passes=functools.partial(_tables_that_pass, every(conditions)),
    )
    cases = np.array([_fewest_cases(study, power)])
    result = pl.DataFrame(
        {"cases": cases, "controls": study.controls(cases), "power": study.power(cases)}
    )
    if prevalence is None:
        return result
    return result.with_columns(cohort=_cohort(classes, prevalence))


def _metric_with_a_bar(name: str, prevalence: float | None) -> Metric:
    """Return the metric of this name, if a study can be sized for it."""
    metric, _ = parse_metric(name).resolve()
    if metric.name not in _CLASSES_BEHIND:
        allowed = ", ".join(_CLASSES_BEHIND)
        raise OptionError(f"a study is sized for a bar on {allowed}, got {name!r}")
    if metric.name in _NEED_A_PREVALENCE and prevalence is None:
        raise OptionError(f"a bar on {name} needs `prevalence=`")
    return metric


def _require_clearing(metric: Metric, expected: Test, bar: float) -> None:
    """Raise unless the test is expected to be better than the bar."""
    value = pl.select(to_expr(metric.term(expected), metric.name)).item()
    if value is None or value <= bar + ROUNDING:
        raise PrevalenceError(
            f"the expected {metric.name} is {value}, which does not clear {bar}, so no study is "
            "likely to pass: lower the bar, or expect a better test"
        )


def _tables_that_pass(
    passes: Term, tp: Integers, fp: Integers, fn: Integers, tn: Integers
) -> Booleans:
    """Evaluate the condition for a pass on arrays of counts."""
    cells = {"tp": tp.ravel(), "fp": fp.ravel(), "fn": fn.ravel(), "tn": tn.ravel()}
    judged = with_terms(pl.LazyFrame(cells), {"pass": passes}, temporary_prefix(cells))
    passed = collect(judged.select(pl.col("pass").fill_null(False)), in_memory=True)
    return passed.to_series().to_numpy().reshape(tp.shape)


def _fewest_cases(study: PlannedStudy, power: float) -> int:
    """Return the cases that the study needs, or raise if it would be too large."""
    most_cases = math.floor(_MOST_PEOPLE / (1 + study.controls_per_case))
    cases = study.fewest_cases(power, most_cases)
    if cases is not None:
        return cases
    cause = "the test barely clears the bar"
    if not 0.01 < study.controls_per_case < 100:
        cause += f", or `controls_per_case={study.controls_per_case:g}` is too far from 1"
    raise PrevalenceError(f"it would take over {_MOST_PEOPLE:,} people: {cause}")


def _cohort(classes: Collection[str], prevalence: float) -> pl.Expr:
    """Return how many people hold enough of these classes, on average; null if no number does."""
    shares = {"cases": prevalence, "controls": 1 - prevalence}
    people = pl.max_horizontal(pl.col(name) / shares[name] for name in classes)
    # Without the factor, rounding error could add a person. Infinity is cast to null.
    return (people * (1 - 1e-12)).ceil().cast(pl.Int64, strict=False)
