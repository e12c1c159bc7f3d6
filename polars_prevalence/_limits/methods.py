"""The table of interval methods: which questions each suits, and the limits that it gives."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, Literal, NamedTuple, TypeAlias

from polars_prevalence._errors import OptionError, PrevalenceError
from polars_prevalence._graph.terms import Term, constant, either, every, largest, smallest, where
from polars_prevalence._limits import ratios
from polars_prevalence._limits.diagnostic_test import Test
from polars_prevalence._limits.evidence import Estimated, Evidence, Moves
from polars_prevalence._limits.mover import bounds, corner, mover, relevant, widened
from polars_prevalence._limits.proportions import Limits, agresti_coull, exact, jeffreys, wilson
from polars_prevalence._metrics.registry import METRICS, Metric, Ratio
from polars_prevalence._metrics.state import Needs

Method: TypeAlias = Literal[
    "wilson", "exact", "jeffreys", "agresti_coull", "log", "bounds", "mover"
]


@dataclass(frozen=True)
class MetricOfTest:
    """A metric of a test."""

    entry: Metric
    test: Test
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def value(self, test: Test) -> Term:
        return self.entry.formula(test, **self.parameters)

    def formula(self, moves: Moves) -> Term:
        return self.value(self.test.moved(moves))

    @cached_property
    def evidence(self) -> list[Evidence]:
        return relevant(self.formula, self.test.evidence)

    @property
    def of_rates(self) -> bool:
        return Needs.PREVALENCE not in self.entry.needs

    @property
    def sampled(self) -> bool:
        """Whether the metric is taken at the counts' own prevalence."""
        return not self.of_rates and Needs.COUNTS in self.test.has

    @property
    def surveyed(self) -> bool:
        return (
            not self.of_rates
            and self.test.prevalence_source is not None
            and self.test.prevalence_source.surveyed
        )

    @property
    def ratio(self) -> Ratio | None:
        """The ratio through which alone the metric depends on the test."""
        return (
            None
            if self.sampled or self.surveyed
            else self.entry.rises_with or self.entry.falls_with
        )


def _binomial(
    interval: Callable[[Term, Term, float], Limits], question: MetricOfTest, confidence: float
) -> Limits:
    entry, study = question.entry, question.test.counts
    assert entry.share is not None
    assert study is not None
    counted = study.share(*entry.share)
    lower, upper = interval(counted.hits, counted.misses, confidence)
    return (entry.of_share(lower), entry.of_share(upper)) if entry.of_share else (lower, upper)


def _through_ratio(
    method: Callable[[Ratio, Test, float], Limits], question: MetricOfTest, confidence: float
) -> Limits:
    ratio, test = question.ratio, question.test
    assert ratio is not None
    limits = method(ratio, test, confidence)
    if question.entry.name == ratio:
        return limits
    if test.prevalence_source and test.prevalence_source.evidence in question.evidence:
        limits = ratios.with_prevalence(
            ratio, test, limits, confidence, extreme=method is ratios.by_bounds
        )
        test = test.at(constant(0.5))  # where the odds after a result are the ratio
    low, high = (question.value(ratios.having(ratio, limit, test)) for limit in limits)
    return (low, high) if question.entry.rises_with else (high, low)


def _bounds(question: MetricOfTest, confidence: float) -> Limits:
    if question.ratio:
        return _through_ratio(ratios.by_bounds, question, confidence)
    return bounds(question.formula, question.evidence, confidence)


def _mover(question: MetricOfTest, confidence: float) -> Limits:
    test, evidence, centre = question.test, question.evidence, question.value(question.test)
    if not evidence:
        return centre, centre
    if question.ratio:
        return _through_ratio(ratios.by_mover, question, confidence)
    if _is_proportion(question):  # it is one share, so there is nothing else to move
        return _binomial(wilson, question, confidence)
    limits = mover(centre, question.formula, evidence, confidence, test.correlations)
    assert question.entry.range is not None
    if question.entry.range[1] == inf:  # from an infinite estimate, every drop is infinite
        moved = [question.formula({e: end}) for e in evidence for end in e.ends(confidence)]
        least = where(every(value.is_known() for value in moved), smallest(*moved))
        limits = either(centre >= inf, least, limits[0]), limits[1]
    # Moves of one share at a time see nothing in a product of two zeros.
    outside = (
        not question.sampled
        and test.prevalence_source
        and test.prevalence_source.evidence in evidence
    )
    if len(evidence) > 1 and (outside or question.entry.product):
        wider = widened(limits, *_corners(question, len(evidence) ** -0.5, confidence))
        limits = wider if outside else _where_flat(limits, wider)
    if question.surveyed:
        # Below a prevalence of 0, the metrics that start at 1 pass through a pole.
        if question.entry.range[0] <= 0:
            limits = widened(limits, *_unclipped(question, confidence))
        inside = limits[0].clip(*question.entry.range), limits[1].clip(*question.entry.range)
        limits = _where_flat(inside, widened(limits, *_corners(question, 1, confidence)))
    if question.entry.name == "chi_square":  # no move need land on the 0 between its two sides
        low, high = _mover(MetricOfTest(METRICS["mcc"], test), confidence)
        limits = either((low <= 0) & (high >= 0), 0, limits[0]), limits[1]
    return limits


def _corners(question: MetricOfTest, step: float, confidence: float) -> list[Term]:
    ends = itertools.product((0, 1), repeat=len(question.evidence))
    return [question.formula(corner(question.evidence, end, step, confidence)) for end in ends]


def _where_flat(limits: Limits, wider: Limits) -> Limits:
    flat = limits[1] <= limits[0]
    return either(flat, wider[0], limits[0]), either(flat, wider[1], limits[1])


def _unclipped(question: MetricOfTest, confidence: float) -> Limits:
    """Clipping a survey's prevalence first would hide the moves that only pass 0 together."""

    def formula(moves: Moves) -> Term:
        return question.value(question.test.moved(moves, clipped=False))

    return mover(formula({}), formula, question.evidence, confidence, question.test.correlations)


def survey_agrees(test: Test, confidence: float) -> Term:
    """False where the prevalence's interval lies wholly outside 0 to 1."""
    lower, upper = _unclipped(MetricOfTest(METRICS["prevalence"], test), confidence)
    return is_possible(lower, upper)


def is_possible(lower: Term, upper: Term) -> Term:
    return (smallest(upper, 1) > 0) & (largest(lower, 0) < 1)


def _is_proportion(question: MetricOfTest) -> bool:
    counted = question.test.counts is not None and (question.of_rates or question.sampled)
    return counted and question.entry.share is not None


def _has_variance(question: MetricOfTest) -> bool:
    return bool(question.ratio) and all(
        isinstance(e, Estimated) for e in question.test.evidence[:2]
    )


def _is_monotone(question: MetricOfTest) -> bool:
    return bool(question.ratio or (question.of_rates and question.entry.share))


class Rule(NamedTuple):
    suits: Callable[[MetricOfTest], bool]
    limits: Callable[[MetricOfTest, float], Limits]
    default: bool = True  # whether it may be chosen unasked: the first that suits is


METHODS: dict[str, Rule] = {
    "wilson": Rule(_is_proportion, functools.partial(_binomial, wilson)),
    "exact": Rule(_is_proportion, functools.partial(_binomial, exact)),
    "jeffreys": Rule(_is_proportion, functools.partial(_binomial, jeffreys)),
    "agresti_coull": Rule(_is_proportion, functools.partial(_binomial, agresti_coull)),
    "log": Rule(_has_variance, functools.partial(_through_ratio, ratios.by_log)),
    "bounds": Rule(_is_monotone, _bounds, default=False),
    "mover": Rule(lambda _: True, _mover),
}


def methods_for(entry: Metric, test: Test) -> list[str]:
    """The methods that suit a metric, the default first."""
    if entry.range is None:
        return []
    suitable = [name for name, rule in METHODS.items() if rule.suits(MetricOfTest(entry, test))]
    default = next(name for name in suitable if METHODS[name].default)
    return [default, *(name for name in suitable if name != default)]


def choose_method(entry: Metric, test: Test, method: str | None) -> str:
    suitable, question = methods_for(entry, test), MetricOfTest(entry, test)
    if not suitable:
        raise PrevalenceError(f"{entry.name} is not a number, so it has no interval")
    if method is not None and method not in suitable:
        place = (
            "the counts' own"
            if question.sampled
            else "a survey's"
            if question.surveyed
            else "a given"
        )
        raise OptionError(
            f"`method={method!r}` does not suit {entry.name}"
            + ("" if question.of_rates else f" at {place} prevalence")
            + ("" if test.counts else " without one table of counts")
            + f": use {', '.join(suitable)}"
        )
    return method or suitable[0]
