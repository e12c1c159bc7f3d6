"""Verdicts: whether a confidence interval shows that a metric meets a bar."""

from __future__ import annotations

from typing import NamedTuple, cast

from polars_prevalence._errors import OptionError
from polars_prevalence._evidence.mover import Interval
from polars_prevalence._graph.checks import Domain, refuse
from polars_prevalence._graph.inputs import Input, is_number, read
from polars_prevalence._graph.terms import Term, every, label, smallest


class Bars(NamedTuple):
    """The least and the greatest acceptable value of a metric. One of them may be None."""

    at_least: Term | None
    at_most: Term | None


def bar_domain(name: str, metric_range: tuple[float, float] | None) -> Domain:
    """Return the values that a bar may take: those of the metric itself.

    A bar outside them is a mistake, usually a percentage.
    """
    if metric_range is None:
        raise OptionError(f"{name} is not a number, so it cannot have a bar")
    low, high = metric_range
    hint = "divide by 100" if high == 1 else ""
    return Domain(low, high, f"between {low:g} and {high:g}, like {name}", hint)


def read_bars(
    name: str,
    metric_range: tuple[float, float] | None,
    at_least: Input | None,
    at_most: Input | None,
    *,
    strict: bool,
) -> Bars:
    """Check the caller's bars for the metric with this name and range."""
    domain = bar_domain(name, metric_range)
    if at_least is None and at_most is None:
        raise OptionError(f"a verdict needs a bar: verdict({name!r}, at_least=0.8)")
    if is_number(at_least) and is_number(at_most) and cast(float, at_least) > cast(float, at_most):
        raise OptionError(f"no {name} is at least {at_least} and at most {at_most}")
    floor = None if at_least is None else read(at_least, "at_least", domain, strict=strict)
    ceiling = None if at_most is None else read(at_most, "at_most", domain, strict=strict)
    if floor is None or ceiling is None or not (floor.varies or ceiling.varies):
        return Bars(floor, ceiling)
    message = (f"no {name} can meet both bars", ": at least ", floor, " and at most ", ceiling)
    return Bars._make(
        refuse(bar, floor > ceiling, *message, strict=strict) for bar in (floor, ceiling)
    )


def passes(interval: Interval, bars: Bars) -> Term:
    """Return whether the whole interval meets the bars. It is null without limits."""
    return _meets(bars, against_floor=interval.lower, against_ceiling=interval.upper)


def verdict(interval: Interval, bars: Bars) -> Term:
    """Label an interval `pass` if all of it meets the bars, `fail` if none does, or `uncertain`."""
    partly = _meets(bars, against_floor=interval.upper, against_ceiling=interval.lower)
    return label(**{"pass": passes(interval, bars), "uncertain": partly, "fail": ~partly})


def _meets(bars: Bars, *, against_floor: Term, against_ceiling: Term) -> Term:
    """Return whether one value reaches `at_least` and another stays within `at_most`."""
    conditions = []
    if bars.at_least is not None:
        conditions.append(against_floor >= bars.at_least - _rounding_allowance(bars.at_least))
    if bars.at_most is not None:
        conditions.append(against_ceiling <= bars.at_most + _rounding_allowance(bars.at_most))
    return every(conditions)


def _rounding_allowance(bar: Term) -> Term:
    """Return a tiny margin, so that a limit that equals its bar meets it despite rounding."""
    return smallest(abs(bar), 1e15) * 1e-12  # the cap keeps it finite for an infinite bar
