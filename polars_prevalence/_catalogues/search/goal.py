"""What a search is asked for, and how that ranks algorithms.

A *figure* is a metric, or one of the `COSTS`. The `Goal` of a search consists of *criteria*. One
is the *objective*: the figure to minimise or maximise. The others are *bars*: a floor (`at_least`)
or a ceiling (`at_most`) on a figure.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from polars_prevalence._errors import ArgumentTypeError, OptionError
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._graph.inputs import read_confidence, read_number
from polars_prevalence._graph.terms import Term
from polars_prevalence._limits.requests import (
    MetricRequest,
    check_names,
    numeric_metric,
    result_names,
)
from polars_prevalence._limits.verdicts import Bar, Bars, named_bars, read_bar
from polars_prevalence._metrics.parsing import NamedMetric
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._metrics.state import Needs
from polars_prevalence._numerics.arrays import Floats
from polars_prevalence._numerics.term_arrays import ArrayProgram

COST = "testing_cost"
PER_CASE = "cost_per_case"
COSTS = (COST, PER_CASE)
_ALWAYS_SHOWN = ("sensitivity", "specificity", "ppv", "npv")
_DROPPED_BITS = 12  # of a float's 52, which leaves about twelve significant digits


def rounded(values: Floats) -> Floats:
    """Round to about twelve significant digits, so that values that differ only by rounding tie."""
    bits = values.view(np.int64) + (1 << (_DROPPED_BITS - 1))
    return (bits & -(1 << _DROPPED_BITS)).view(np.float64)


class Objective(NamedTuple):
    """The figure to maximise or minimise: a metric's column, or `COST`."""

    figure: str
    wants_high: bool


Criterion: TypeAlias = Objective | Bar


def loss(criterion: Criterion, values: Floats) -> Floats:
    """Return a figure's values, with their sign turned if need be, so that less is better."""
    return -values if criterion.wants_high else values


def shortfall(bar: Bar, losses: Floats) -> Floats:
    """Return by how much each loss misses a bar, as a share of the bar. It is 0 if met.

    The losses must have been through `rounded`.
    """
    allowed, scale = _allowed_loss_and_scale(bar)
    with np.errstate(invalid="ignore"):
        return np.where(losses <= allowed, 0, (losses - allowed) / scale)


@functools.lru_cache(maxsize=32)
def _allowed_loss_and_scale(bar: Bar) -> tuple[Floats, float]:
    size = abs(number_of(bar.value))
    worst_loss = loss(bar, np.array([number_of(bar.worst_allowed)]))
    # Round that as the losses were, or a loss that was rounded up could pass it.
    return rounded(worst_loss), size if 0 < size < math.inf else 1


def number_of(constant: Term) -> float:
    """Return the value of a term that reads no column, as each bar of a search is."""
    return float(ArrayProgram({"value": constant})(lambda _: math.nan, 1)["value"][0])


@dataclass(frozen=True)
class Goal:
    """The checked objective and bars, and the metrics that the result shows."""

    objective: Objective
    bars: list[Bar]
    metrics: dict[str, MetricRequest]  # by column
    confidence: float | None
    predicts: bool = False  # whether metrics also get prediction limits, as pooled tests need

    @property
    def criteria(self) -> list[Criterion]:
        return [self.objective, *self.bars]

    @property
    def judges_cost(self) -> bool:
        return any(criterion.figure in COSTS for criterion in self.criteria)

    @property
    def costs(self) -> tuple[str, ...]:
        """The figures of cost in the result."""
        return COSTS if any(each.figure == PER_CASE for each in self.criteria) else (COST,)

    @property
    def judges_limits(self) -> bool:
        return bool(self.bars) and self.confidence is not None

    def judged_column(self, criterion: Criterion) -> str:
        """Return the name of the value by which a criterion judges an algorithm."""
        if isinstance(criterion, Objective):
            return criterion.figure
        if self.judges_predictions(criterion):
            criterion = criterion._replace(figure=f"{criterion.figure}_prediction")
        return criterion.column(by_limit=self.judges_limits)

    def judges_predictions(self, criterion: Criterion) -> bool:
        """Return whether a criterion must hold in a new setting, as a verdict on a metric must."""
        return self.predicts and isinstance(criterion, Bar) and criterion.figure not in COSTS

    def columns_of(self, figure: str) -> list[str]:
        """Return the names of a figure's estimate and, if they are wanted, of its limits."""
        if self.confidence is None:
            return [figure]
        names = list(result_names(figure))
        return names if self.predicts and figure not in COSTS else names[:3]

    def terms_of(self, figure: str, test: Test) -> dict[str, Term]:
        """Return the terms of a metric's columns."""
        metric = self.metrics[figure]
        terms = list(metric.terms(test, self.confidence, None))
        if self.predicts:
            terms += metric.terms(test.in_new_setting, self.confidence, None)[1:]
        return dict(zip(self.columns_of(figure), terms, strict=True))

    @property
    def columns(self) -> list[str]:
        """The result's columns of figures."""
        figures = dict.fromkeys([*_ALWAYS_SHOWN, *self.costs, *self.metrics])
        return [name for figure in figures for name in self.columns_of(figure)]


def read_goal(
    minimize: NamedMetric | None,
    maximize: NamedMetric | None,
    at_least: Bars | None,
    at_most: Bars | None,
    confidence: float | None,
) -> Goal:
    """Check these arguments of `best_algorithms`."""
    if (minimize is None) == (maximize is None):
        raise OptionError("give one of `minimize=` and `maximize=`")
    if confidence is not None:
        confidence = read_confidence(confidence)
    metrics = {name: numeric_metric(name) for name in _ALWAYS_SHOWN}

    def read_figure(text: NamedMetric | None) -> tuple[str, tuple[float, float] | None]:
        """Return a figure's column and its range, and add a metric to those that are shown."""
        if not (isinstance(text, str) or callable(text)):
            raise ArgumentTypeError(f"name a metric, such as 'ppv' or {COST!r}, got {text!r}")
        if isinstance(text, str) and text.strip() in COSTS:
            return text.strip(), (0, math.inf)
        if isinstance(text, str) and _means_cost(text):
            raise OptionError(
                f"there is no metric {text!r}: write {COST!r} or {PER_CASE!r}, and name the "
                "column of costs with `cost=`"
            )
        request = _metric_of_algorithms(text)
        check_names([metrics.setdefault(request.column, request), request])
        return request.column, request.entry.range

    figure, _ = read_figure(maximize if minimize is None else minimize)
    objective = Objective(figure, wants_high=minimize is None)
    bars = []
    for option, text, value in named_bars(at_least, at_most):
        figure, possible = read_figure(text)
        number = read_number(value, f"{option} for {figure}")
        bars.append(read_bar(option, figure, possible, number))
    return Goal(objective, bars, metrics, confidence)


def _means_cost(text: str) -> bool:
    """Return whether a text is a guess at the name of `COST`, such as "price", and no metric."""
    name = text.partition("(")[0].strip().lower()
    return name not in METRICS and ("cost" in name or "price" in name)


def _metric_of_algorithms(text: NamedMetric) -> MetricRequest:
    """Parse a metric's name, and raise if an algorithm cannot have that metric.

    An algorithm combines several rows. So it has no counts of its own, as chi-square needs, and it
    cannot take a parameter from a column, as in "fbeta(weight)".
    """
    request = numeric_metric(text)
    if Needs.COUNTS in request.entry.needs:
        raise OptionError(f"{text} needs one study's own counts, which an algorithm does not have")
    if request.columns_read:
        raise OptionError(f"the parameters of {text} must be numbers, the same for every algorithm")
    return request
