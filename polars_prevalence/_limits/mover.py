"""Limits for a formula of several uncertain shares, from its values at their limits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import polars as pl

from polars_prevalence._graph.backends import Backend, to_struct
from polars_prevalence._graph.terms import (
    Operand,
    Term,
    choose,
    constant,
    either,
    every,
    largest,
    smallest,
    tag,
    total,
    where,
)
from polars_prevalence._limits.evidence import Correlations, Evidence, Moves, Share
from polars_prevalence._limits.proportions import Limits

Formula: TypeAlias = Callable[[Moves], Term]


class Interval(NamedTuple):
    estimate: Term
    lower: Term
    upper: Term

    def to_expr(self, metric: str, backend: Backend | None = None) -> pl.Expr:
        """The struct that every interval comes in."""
        return to_struct(self._asdict(), f"{metric}_interval", backend)


def bounded_interval(
    estimate: Term, limits: Limits, ends: tuple[float, float], *known: Term
) -> Interval:
    """Put limits inside the range and around the estimate. An undefined limit becomes the end."""
    present = every([estimate.is_known(), *known])
    lower = smallest(largest(limits[0], ends[0]), estimate)
    upper = largest(smallest(limits[1], ends[1]), estimate)
    return Interval(estimate, where(present, lower), where(present, upper))


def relevant(formula: Formula, evidence: Iterable[Evidence]) -> list[Evidence]:
    """The uncertain evidence that the formula depends on."""
    probe = Share(*(tag("probe", constant(number)) for number in (0, 1)))
    return [e for e in evidence if e.sources and formula({e: probe}) is not formula({})]


def bounds(formula: Formula, evidence: Sequence[Evidence], confidence: float) -> Limits:
    """The formula with everything at its lower limit, and with everything at its upper limit."""
    down, up = (formula({e: e.ends(confidence)[end] for e in evidence}) for end in (0, 1))
    return choose(down <= up, down, up), choose(down <= up, up, down)


def mover(
    centre: Term,
    formula: Formula,
    evidence: Sequence[Evidence],
    confidence: float,
    correlations: Correlations,
) -> Limits:
    """Move each share to its limits in turn, and add the drops and the rises in quadrature.

    Where the formula is undefined at a limit, nothing is ruled out.
    """
    moved = {e: [formula({e: end}) for end in e.ends(confidence)] for e in evidence}

    def reach(steps: Mapping[Evidence, Term]) -> Term:
        squares = [step.squared() for step in steps.values()]
        for (x, y), correlation in correlations.items():
            if x in moved and y in moved:
                alike = (moved[x][1] - moved[x][0]) * (moved[y][1] - moved[y][0]) >= 0
                squares.append(either(alike, 2, -2) * correlation * steps[x] * steps[y])
        return (abs(total(squares)) if correlations else total(squares)).sqrt()

    lower = centre - reach({e: centre - smallest(centre, *pair) for e, pair in moved.items()})
    upper = centre + reach({e: largest(centre, *pair) - centre for e, pair in moved.items()})
    sure = every(value.is_known() for pair in moved.values() for value in pair)
    return where(sure, lower), where(sure, upper)


def corner(
    evidence: Iterable[Evidence], ends: Iterable[int], step: Operand, confidence: float
) -> Moves:
    """Each share moved part of the way to an end. For k shares, 1/√k is as far as one in full."""
    return {
        e: Share(
            *(x + (y - x) * step for x, y in zip(e.share, e.ends(confidence)[end], strict=True))
        )
        for e, end in zip(evidence, ends, strict=False)
    }


def widened(limits: Limits, *values: Term) -> Limits:
    """Limits that hold the values too. An undefined limit stays undefined."""
    lower, upper = limits
    return where(lower.is_known(), smallest(lower, *values)), where(
        upper.is_known(), largest(upper, *values)
    )
