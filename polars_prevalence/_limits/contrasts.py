"""Limits for the difference, or the ratio, of two tests' metrics."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._graph.terms import (
    UNKNOWN,
    Term,
    defined,
    either,
    largest,
    smallest,
    total,
    where,
)
from polars_prevalence._limits import ratios
from polars_prevalence._limits.diagnostic_test import Test
from polars_prevalence._limits.evidence import Counted, Moves, by_sample
from polars_prevalence._limits.intervals import interval
from polars_prevalence._limits.methods import MetricOfTest
from polars_prevalence._limits.mover import Interval, bounded_interval, mover
from polars_prevalence._limits.p_values import mcnemar_p_value, normal_p_value
from polars_prevalence._limits.proportions import normal_quantile
from polars_prevalence._metrics.registry import METRICS, Ratio


class Contrast(NamedTuple):
    estimate: Term
    lower: Term
    upper: Term
    p_value: Term

    @classmethod
    def of(cls, interval: Interval, p_value: Term = UNKNOWN) -> Contrast:
        return cls(*interval, where(interval.lower.is_known(), defined(p_value)))


class Pairs(NamedTuple):
    """The people of one class, by which of two tests got them right."""

    both: Term
    first: Term
    second: Term
    neither: Term

    @property
    def correlation(self) -> Term:
        """Newcombe's φ, which is lowered for continuity where it is positive."""
        a, b, c, d = self
        cross = a * d - b * c
        cross = either(cross > 0, largest(cross - total(self) * 0.5, 0), cross)
        margins = (a + b) * (c + d) * ((a + c) * (b + d))
        return either(margins > 0, cross / margins.sqrt(), 0)


class Pairing(NamedTuple):
    cases: Pairs
    controls: Pairs
    exact: bool  # whether the cells are counts, and not effective ones


_TESTED = {"sensitivity": "cases", "fnr": "cases", "specificity": "controls", "fpr": "controls"}


def difference(
    first: MetricOfTest, second: MetricOfTest, pairing: Pairing | None, confidence: float
) -> Contrast:
    """By `mover` over the evidence of both. For a paired rate, that is Newcombe's interval."""
    entry, tests = first.entry, (first.test, second.test)
    if entry.range is None:
        raise PrevalenceError(f"{entry.name} is not a number, so it has no difference")
    estimate = defined(first.value(first.test) - second.value(second.test))
    moving = by_sample([*first.evidence, *second.evidence])

    def formula(moves: Moves) -> Term:
        alike = {same: share for evidence, share in moves.items() for same in moving[evidence]}
        return first.formula(alike) - second.formula(alike)

    correlations = {**first.test.correlations, **second.test.correlations}
    p_value = UNKNOWN
    if pairing:
        for x, y, pairs in zip(*(test.evidence[:2] for test in tests), pairing[:2], strict=True):
            correlations[x, y] = pairs.correlation
        if pairing.exact and entry.name in _TESTED:
            pairs = getattr(pairing, _TESTED[entry.name])
            p_value = mcnemar_p_value(pairs.first, pairs.second)
    limits = (
        mover(estimate, formula, list(moving), confidence, correlations)
        if moving
        else (estimate, estimate)
    )
    span, known = (
        entry.range[1] - entry.range[0],
        (e.known for same in moving.values() for e in same),
    )
    return Contrast.of(bounded_interval(estimate, limits, (-span, span), *known), p_value)


def ratio(
    name: Ratio, first: Test, second: Test, pairing: Pairing | None, confidence: float
) -> Contrast:
    """The normal interval for the logarithm. Without a variance, MOVER-R on the two intervals."""
    x, y = (METRICS[name].formula(test) for test in (first, second))
    known = [e.known for test in (first, second) for e in test.evidence[:2]]
    centre, variance = x / y, UNKNOWN
    if pairing:
        centre, variance = _paired(name, pairing)
    elif all(isinstance(test.sensitivity_evidence, Counted) for test in (first, second)):
        variance = total(ratios.log_variance(name, test) for test in (first, second))
    error = where((variance > 0) & (variance < inf), variance.sqrt())
    factor = (error * normal_quantile(confidence)).exp()
    limits = centre / factor, centre * factor
    if not pairing:
        low, high = ratios.quotient(
            *(interval(test, METRICS[name], {}, confidence, None) for test in (first, second))
        )
        limits = either(error.is_known(), limits[0], low), either(error.is_known(), limits[1], high)
    return Contrast.of(
        bounded_interval(defined(x / y), limits, (0, inf), *known),
        normal_p_value(centre.log() / error),
    )


def _paired(name: Ratio, pairing: Pairing) -> tuple[Term, Term]:
    """The ratio and the variance of its logarithm, with 0.5 added where a class would give none."""
    # Each class by which tests gave the result that the ratio is about: both, first, second.
    sides = [
        (p.both, p.first, p.second) if is_right else (p.neither, p.second, p.first)
        for p, is_right in (
            (pairing.cases, name == "lr_positive"),
            (pairing.controls, name == "lr_negative"),
        )
    ]
    margins = [both + alone for both, *others in sides for alone in others]
    discordant = (first + second for _, first, second in sides)
    half = either(smallest(*margins, *discordant) <= 0, 0.5, 0)
    (a, b, c), (d, e, f) = ([cell + half for cell in side] for side in sides)
    centre = (a + b) / (a + c) * ((d + f) / (d + e))
    return centre, (b + c) / ((a + b) * (a + c)) + (e + f) / ((d + e) * (d + f))
