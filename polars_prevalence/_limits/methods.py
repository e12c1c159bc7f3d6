"""The table of interval methods: which questions each suits, and the limits that it gives.

A method is one row of `METHODS`, and its name in `Method`. No other code knows a method by name.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from polars_prevalence._errors import ArgumentTypeError, OptionError, PrevalenceError
from polars_prevalence._evidence import proportions
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Estimated
from polars_prevalence._evidence.proportions import BinomialInterval, Limits
from polars_prevalence._graph.terms import Term
from polars_prevalence._limits import metric_limits
from polars_prevalence._limits.metric_of_test import MetricOfTest
from polars_prevalence._metrics.declaration import Metric

Method: TypeAlias = Literal[
    "wilson", "exact", "jeffreys", "agresti_coull", "log", "bounds", "mover"
]


def _all_evidence_is_known(question: MetricOfTest) -> list[Term]:
    if question.is_proportion:
        return [question.proportion.known]
    return [piece.known for piece in question.evidence]


class IntervalMethod(NamedTuple):
    """One row of the table."""

    suits: Callable[[MetricOfTest], bool]
    """Whether the method can be used for this metric of this test."""
    limits: Callable[[MetricOfTest, float], Limits]
    """The limits at a confidence. They may be undefined, or lie outside the metric's range."""
    conditions: Callable[[MetricOfTest], list[Term]] = _all_evidence_is_known
    """What must be true of a row for it to have limits."""
    may_be_default: bool = True
    """A metric's default is the first method that suits it and may be one."""
    needs_no_bounding: bool = False
    """Whether a plain proportion's limits are in range and in order as they are computed."""
    title: str | None = None
    """What a report calls the method's limits of one counted rate, if not by the method's name.

    A method that builds on each rate's Wilson limits gives just those for one rate.
    """
    caution: str | None = None
    """For a report: how the method's limits of PPV and NPV are wider than they need be."""


def _binomial(
    interval: BinomialInterval, *, needs_no_bounding: bool = False, title: str | None = None
) -> IntervalMethod:
    """Make the row of an interval for a binomial proportion."""
    return IntervalMethod(
        suits=lambda question: question.is_proportion,
        limits=functools.partial(metric_limits.by_binomial, interval),
        needs_no_bounding=needs_no_bounding,
        title=title,
    )


def _rests_on_counts(question: MetricOfTest) -> bool:
    """Return whether the metric is a proportion, or both rates come from binomial samples."""
    sources = [source for rate in question.test.rate_evidence for source in rate.sources]
    return question.is_proportion or all(source.binomials for source in sources)


def _has_log_variance(question: MetricOfTest) -> bool:
    """Return whether the metric is a function of a ratio, and both rates have standard errors."""
    has_errors = all(isinstance(piece, Estimated) for piece in question.test.rate_evidence)
    return question.ratio is not None and has_errors


def _is_monotone(question: MetricOfTest) -> bool:
    """Return whether the metric is a function of a ratio, or is one of the four rates."""
    is_rate = question.entry.proportion is not None and not question.needs_prevalence
    return question.ratio is not None or is_rate


METHODS: dict[str, IntervalMethod] = {
    "wilson": _binomial(proportions.wilson, needs_no_bounding=True, title="Wilson"),
    "exact": IntervalMethod(
        _rests_on_counts,
        metric_limits.by_exact,
        may_be_default=False,
        title="exact (Clopper-Pearson)",
    ),
    "jeffreys": _binomial(proportions.jeffreys),
    "agresti_coull": _binomial(proportions.agresti_coull),
    "log": IntervalMethod(_has_log_variance, metric_limits.by_log),
    "bounds": IntervalMethod(
        _is_monotone,
        metric_limits.by_bounds,
        may_be_default=False,
        title="Wilson",
        caution="they take both at their worst, and both at their best",
    ),
    "mover": IntervalMethod(lambda _question: True, metric_limits.by_mover, title="Wilson"),
}


def methods_for(entry: Metric, test: Test) -> list[str]:
    """Return the names of the methods that suit a metric of a test, the default first."""
    if entry.range is None:
        return []
    question = MetricOfTest(entry, test)
    suitable = [name for name, method in METHODS.items() if method.suits(question)]
    default = next(name for name in suitable if METHODS[name].may_be_default)
    suitable.remove(default)
    return [default, *suitable]


def choose_method(entry: Metric, test: Test, method: str | None) -> str:
    """Return the method that was asked for, or the default. One that does not suit is an error."""
    suitable = methods_for(entry, test)
    if not suitable:
        raise PrevalenceError(f"{entry.name} is not a number, so it has no interval")
    if method is None:
        return suitable[0]
    if not isinstance(method, str):
        raise ArgumentTypeError(f"`method=` must be a name such as {suitable[0]!r}, got {method!r}")
    if method not in suitable:
        raise OptionError(
            f"`method={method!r}` does not suit {_describe(MetricOfTest(entry, test))}: "
            f"use {', '.join(suitable)}"
        )
    return method


def _describe(question: MetricOfTest) -> str:
    """Name the metric for a message, with the circumstances that decide its methods."""
    words = question.entry.name
    if question.at_own_prevalence:
        words += " at the counts' own prevalence"
    elif question.at_survey_prevalence:
        words += " at a survey's prevalence"
    elif question.needs_prevalence:
        words += " at a given prevalence"
    if question.test.counts is None:
        words += " without one table of counts"
    return words
