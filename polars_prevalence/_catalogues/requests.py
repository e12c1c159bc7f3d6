"""What `score` was asked for."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._errors import ArgumentTypeError, OptionError
from polars_prevalence._graph.inputs import read_confidence
from polars_prevalence._graph.terms import Term
from polars_prevalence._limits import intervals
from polars_prevalence._limits.diagnostic_test import Test
from polars_prevalence._limits.methods import METHODS
from polars_prevalence._metrics.parsing import MetricCall, parse_metric
from polars_prevalence._metrics.registry import METRICS, Metric
from polars_prevalence._metrics.state import CELLS
from polars_prevalence._tables.roles import Columns, Percent

Metrics: TypeAlias = (
    "str | pl.Expr | Iterable[str | pl.Expr | MetricRequest | Iterable[pl.Expr]] | None"
)

DEFAULT_PANEL = (
    "sensitivity",
    "specificity",
    "ppv",
    "npv",
    "phi_e",
    "phi_n",
    "regime",
    "f1",
    "mcc",
    "f1_ratio",
    "fowlkes_mallows_ratio",
    "mcc_ratio",
)


class MetricRequest(NamedTuple):
    column: str
    entry: Metric
    parameters: dict[str, Any]
    bars: dict[str, float | str] | None = None  # at_least and at_most, for a verdict
    optional: bool = False  # part of a panel, and dropped if the table cannot support it
    any_method: bool = False  # whether it quietly keeps its default where the method does not suit

    def terms(self, test: Test, confidence: float | None, method: str | None) -> tuple[Term, ...]:
        """The value, and its limits if there is a confidence and it is a number."""
        if self.bars is None and (confidence is None or self.entry.range is None):
            return (self.entry.term(test, **self.parameters),)
        limits = intervals.interval(test, self.entry, self.parameters, confidence or 0.95, method)
        if self.bars is None:
            return limits
        at_least, at_most = self.bars.get("at_least"), self.bars.get("at_most")
        return (
            intervals.verdict(
                *intervals.compare_with_bars(test, self.entry, limits, at_least, at_most)
            ),
        )


def _requests(call: MetricCall) -> Iterator[MetricRequest]:
    if call.name == "all" and not call.arguments:
        for name, entry in METRICS.items():
            if not entry.required:
                yield MetricRequest(name, entry, {}, optional=True)
    elif call.name == "expected":
        for cell in CELLS:
            yield from _requests(call._replace(name=f"expected_{cell}"))
    elif call.name == "verdict":
        if not call.arguments or call.arguments[0][0] not in (None, "metric"):
            raise OptionError("a verdict needs a metric and a bar: verdict(ppv, at_least=0.8)")
        judged = parse_metric(call.arguments[0][1])
        bars = call._replace(arguments=call.arguments[1:]).bind(["at_least", "at_most"])
        yield MetricRequest(f"{judged.column}_verdict", *judged.resolve(), bars)
    else:
        yield MetricRequest(call.column, *call.resolve())


@functools.lru_cache(maxsize=256)
def _named(text: str) -> tuple[MetricRequest, ...]:
    return tuple(_requests(parse_metric(text)))


def read_requests(metrics: Metrics) -> list[MetricRequest | pl.Expr]:
    if metrics is None:
        return [MetricRequest(name, METRICS[name], {}, optional=True) for name in DEFAULT_PANEL]
    found: list[MetricRequest | pl.Expr] = []
    for item in [metrics] if isinstance(metrics, str | pl.Expr) else metrics:
        if isinstance(item, str):
            found += _named(item)
        elif isinstance(item, pl.Expr | MetricRequest):
            found.append(item)
        elif isinstance(item, Iterable):
            found += read_requests(item)
        else:
            raise ArgumentTypeError(f"a metric is a name or an expression, got {item!r}")
    if not found:
        raise OptionError("the list of metrics is empty: leave it out for the default panel")
    return found


def numeric_metric(metric: str) -> MetricRequest:
    item, *others = read_requests(metric)
    if others or not isinstance(item, MetricRequest) or item.bars or not item.entry.range:
        raise OptionError(f"{metric!r} is not one number: name a metric such as ppv or f1")
    return item._replace(any_method=True)


@dataclass(frozen=True, kw_only=True)
class ScoreRequest:
    """See `score` for what each one means."""

    metrics: Metrics = None
    prevalence: Prevalence = None
    columns: Columns = None
    percent: Percent = False
    confidence: float | None = None
    method: str | None = None
    strict: bool = True
    counts_from_rates: bool = False  # a reader took the counts from rates such as 27/30
    reserved: frozenset[str] = frozenset()  # names, in lower case, that other inputs have taken

    def __post_init__(self) -> None:
        if self.confidence is not None:
            object.__setattr__(self, "confidence", read_confidence(self.confidence))
        if self.method is not None and self.method not in METHODS:
            raise OptionError(f"`method=` must be one of {', '.join(METHODS)}, got {self.method!r}")
        if not self.wants_limits and self.method is not None:
            raise OptionError(f"`method={self.method!r}` is for limits: give `confidence=0.95` too")

    @cached_property
    def items(self) -> list[MetricRequest | pl.Expr]:
        return read_requests(self.metrics)

    @property
    def named(self) -> list[MetricRequest]:
        return [item for item in self.items if isinstance(item, MetricRequest)]

    @property
    def wants_limits(self) -> bool:
        return any(item.bars is not None for item in self.named) or self.confidence is not None
