"""Bars, which are floors and ceilings on a figure, and the verdict of an interval against them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, cast

from polars_prevalence._errors import ArgumentTypeError, OptionError
from polars_prevalence._evidence.mover import Interval
from polars_prevalence._graph.checks import Domain, refuse
from polars_prevalence._graph.inputs import Input, is_number, read
from polars_prevalence._graph.terms import Term, every, label, largest, smallest
from polars_prevalence._metrics.state import ROUNDING

BarOption: TypeAlias = Literal["at_least", "at_most"]
Bars: TypeAlias = Mapping[Any, float]
"""From each metric's name, or from a metric of the caller's own, to a number."""


class Bar(NamedTuple):
    """A floor or a ceiling on a figure, such as a metric or the cost of testing."""

    figure: str
    wants_high: bool  # true of a floor
    value: Term

    def column(self, *, by_limit: bool) -> str:
        """Return the name of what is judged: the estimate, or its less favourable limit."""
        if not by_limit:
            return self.figure
        return f"{self.figure}_lower" if self.wants_high else f"{self.figure}_upper"

    @property
    def worst_allowed(self) -> Term:
        """The bar less a tiny margin, so that a value that equals it meets it despite rounding."""
        size = smallest(abs(self.value), 1e15)  # the cap keeps the margin of an infinite bar finite
        margin = largest(size * 1e-12, ROUNDING)
        return self.value - margin if self.wants_high else self.value + margin

    def is_met(self, value: Term) -> Term:
        """Return whether a value meets the bar. It is null if either is missing."""
        return value >= self.worst_allowed if self.wants_high else value <= self.worst_allowed


def named_bars(
    at_least: Bars | None, at_most: Bars | None, keyword: str = ""
) -> Iterator[tuple[BarOption, Any, Any]]:
    """Yield the option, the name and the value of each bar, as yet unchecked, in two mappings."""
    options: dict[BarOption, object] = {"at_least": at_least, "at_most": at_most}
    for option, given in options.items():
        if not isinstance(given, Mapping | None):
            raise ArgumentTypeError(
                f"`{keyword or option}=` must map metrics to numbers, as in {{'ppv': 0.5}}, "
                f"got {given!r}"
            )
        for name, value in (given or {}).items():
            yield option, name, value


def read_bar(
    option: BarOption,
    figure: str,
    possible: tuple[float, float] | None,
    value: Input,
    *,
    role: str | None = None,
    strict: bool = True,
) -> Bar:
    """Check a bar on the figure with this name and range. `role` is its name in an error."""
    role = role or f"{option} for {figure}"
    checked = read(value, role, _domain(figure, possible), strict=strict)
    return Bar(figure, option == "at_least", checked)


def _domain(name: str, metric_range: tuple[float, float] | None) -> Domain:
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
) -> list[Bar]:
    """Check the bars of a verdict on the metric with this name and range."""
    options: dict[BarOption, Input | None] = {"at_least": at_least, "at_most": at_most}
    given = {option: value for option, value in options.items() if value is not None}
    if not given:
        raise OptionError(f"a verdict needs a bar: verdict({name!r}, at_least=0.8)")
    if is_number(at_least) and is_number(at_most) and cast(float, at_least) > cast(float, at_most):
        raise OptionError(f"no {name} is at least {at_least} and at most {at_most}")
    bars = [
        read_bar(option, name, metric_range, value, role=option, strict=strict)
        for option, value in given.items()
    ]
    if len(bars) == 1 or not any(bar.value.varies for bar in bars):
        return bars
    floor, ceiling = (bar.value for bar in bars)
    message = (f"no {name} can meet both bars", ": at least ", floor, " and at most ", ceiling)
    return [
        bar._replace(value=refuse(bar.value, floor > ceiling, *message, strict=strict))
        for bar in bars
    ]


def passes(interval: Interval, bars: Sequence[Bar]) -> Term:
    """Return whether the whole interval meets the bars. It is null without limits."""
    return every([bar.is_met(interval.lower if bar.wants_high else interval.upper) for bar in bars])


def verdict(interval: Interval, bars: Sequence[Bar]) -> Term:
    """Label an interval `pass` if all of it meets the bars, `fail` if none does, or `uncertain`."""
    partly = every(
        [bar.is_met(interval.upper if bar.wants_high else interval.lower) for bar in bars]
    )
    return label(**{"pass": passes(interval, bars), "uncertain": partly, "fail": ~partly})
