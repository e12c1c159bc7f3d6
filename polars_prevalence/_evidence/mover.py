"""Limits for a formula of several uncertain proportions, from its values at their limits.

The main method is MOVER, the method of variance estimates recovery (Zou and Donner, 2008).
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import polars as pl

from polars_prevalence._evidence.evidence import Correlations, Evidence, Moves, Share
from polars_prevalence._evidence.proportions import Limits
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

_STEPS = 8

Formula: TypeAlias = Callable[[Moves], Term]
"""A quantity as a function of its evidence. With no moves, ``formula({})``, it is the estimate."""


class Interval(NamedTuple):
    """An estimate and its confidence limits."""

    estimate: Term
    lower: Term
    upper: Term

    def to_expr(self, metric: str, backend: Backend | None = None) -> pl.Expr:
        """Return the three as a struct expression named ``<metric>_interval``."""
        return to_struct(self._asdict(), f"{metric}_interval", backend)


def bounded_interval(
    estimate: Term, limits: Limits, metric_range: tuple[float, float], *conditions: Term
) -> Interval:
    """Make an interval whose limits lie within the metric's range and contain the estimate.

    An undefined limit rules nothing out, so it becomes the end of the range. Both limits are null
    in a row that has no estimate, or where one of the conditions is not true.
    """
    lower, upper = limits
    least, greatest = metric_range
    lower = smallest(largest(lower, least), estimate)
    upper = largest(smallest(upper, greatest), estimate)
    has_limits = every([estimate.is_known(), *conditions])
    return Interval(estimate, where(has_limits, lower), where(has_limits, upper))


def relevant(formula: Formula, evidence: Iterable[Evidence]) -> list[Evidence]:
    """Return the evidence that is uncertain and that the formula depends on."""
    # Move each piece to a dummy value. Equal terms are one object, so a formula that does not
    # read that piece returns the very same term as before.
    probe = Share(tag("probe", constant(0)), tag("probe", constant(1)))
    estimate = formula({})
    return [
        piece for piece in evidence if piece.sources and formula({piece: probe}) is not estimate
    ]


def bounds(formula: Formula, evidence: Sequence[Evidence], confidence: float) -> Limits:
    """Evaluate a monotone formula with all evidence at its lower limit, then at its upper one."""
    at_lower = formula({piece: piece.ends(confidence).lower for piece in evidence})
    at_upper = formula({piece: piece.ends(confidence).upper for piece in evidence})
    rising = at_lower <= at_upper
    return choose(rising, at_lower, at_upper), choose(rising, at_upper, at_lower)


class _Moved(NamedTuple):
    """A formula's value with one piece of evidence at its lower limit, and at its upper one."""

    at_lower: Term
    at_upper: Term

    @property
    def change(self) -> Term:
        """The change from one limit to the other: positive if the formula rises with the piece."""
        return self.at_upper - self.at_lower


def mover(
    estimate: Term,
    formula: Formula,
    evidence: Sequence[Evidence],
    confidence: float,
    correlations: Correlations,
    turning: Container[Evidence] = (),
) -> Limits:
    """Return the MOVER limits: estimate - √(Σ drop²) and estimate + √(Σ rise²).

    Each piece of evidence is moved to its two limits while the rest stay at their estimates. Its
    drop and its rise are the furthest that this takes the formula down and up. If the formula is
    undefined at one of those points, so are both limits.

    With the pieces in `turning` it may rise and then fall, so the values between count too.
    """
    moved = {}
    for piece in evidence:
        lower, upper = piece.ends(confidence)
        moved[piece] = _Moved(formula({piece: lower}), formula({piece: upper}))
    reached: dict[Evidence, list[Term]] = {piece: [estimate, *moved[piece]] for piece in evidence}
    turns = [piece for piece in evidence if piece in turning]
    for piece in turns:  # to reach a peak in several pieces, all their intervals must hold it
        reached[piece] += _extremes_between(formula, piece, 1 - (1 - confidence) / len(turns))
    drops = {piece: estimate - smallest(*values) for piece, values in reached.items()}
    rises = {piece: largest(*values) - estimate for piece, values in reached.items()}
    all_defined = every(value.is_known() for values in moved.values() for value in values)
    return (
        where(all_defined, estimate - _joint_distance(drops, moved, correlations)),
        where(all_defined, estimate + _joint_distance(rises, moved, correlations)),
    )


def _extremes_between(formula: Formula, piece: Evidence, confidence: float) -> list[Term]:
    """Return values that reach past each peak and trough of a formula between a piece's limits.

    It is computed in even steps. Where it turns, it may go as far again as the larger step beside.
    """
    lower, upper = piece.ends(confidence)
    # A point just inside each limit shows a turn in the first or the last step.
    fractions = [0, 1e-6, *[step / _STEPS for step in range(1, _STEPS)], 1 - 1e-6, 1]
    values = [formula({piece: part_way(lower, upper, fraction)}) for fraction in fractions]
    extremes = []
    for before, here, after in zip(values, values[1:], values[2:], strict=False):
        rise, fall = here - before, here - after
        beyond = either(abs(rise) > abs(fall), rise, fall)
        extremes.append(where(rise * fall >= 0, here + beyond))
    return extremes


def _joint_distance(
    distances: Mapping[Evidence, Term], moved: Mapping[Evidence, _Moved], correlations: Correlations
) -> Term:
    """Add distances as standard errors add: √(Σ dᵢ² ± 2 Σ rᵢⱼ dᵢ dⱼ)."""
    parts = [distance.squared() for distance in distances.values()]
    if not correlations:
        return total(parts).sqrt()
    for (first, second), correlation in correlations.items():
        if first in moved and second in moved:
            # Errors that go together add up if both push the formula one way, and else cancel.
            same_direction = moved[first].change * moved[second].change >= 0
            factor = either(same_direction, 2, -2)
            parts.append(factor * correlation * distances[first] * distances[second])
    return abs(total(parts)).sqrt()  # rounding can leave the sum just below 0


def part_way(start: Share, end: Share, fraction: Operand) -> Share:
    """Return the share that lies a fraction of the way from one share to another."""
    return Share(
        start.rate + (end.rate - start.rate) * fraction,
        start.complement + (end.complement - start.complement) * fraction,
    )


def widened(limits: Limits, *values: Term) -> Limits:
    """Widen limits until they contain the values. An undefined limit stays undefined."""
    lower, upper = limits
    return (
        where(lower.is_known(), smallest(lower, *values)),
        where(upper.is_known(), largest(upper, *values)),
    )


def either_limits(condition: Term, yes: Limits, no: Limits) -> Limits:
    """Return the limits `yes` in the rows where the condition is true, and `no` in the rest."""
    return either(condition, yes[0], no[0]), either(condition, yes[1], no[1])
