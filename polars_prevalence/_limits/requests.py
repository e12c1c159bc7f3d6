"""A request for several metrics, as `score` and `Rates.metrics` take it: parsed and checked."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, OptionError, PrevalenceError, warn
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._graph.inputs import read_confidence
from polars_prevalence._graph.terms import UNKNOWN, Term, every, where
from polars_prevalence._limits import intervals, verdicts
from polars_prevalence._limits.methods import METHODS, choose_method, methods_for
from polars_prevalence._metrics.declaration import Metric
from polars_prevalence._metrics.own_metric import OwnMetric
from polars_prevalence._metrics.parsing import MetricCall, NamedMetric, parse_metric
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._metrics.state import CELLS

_Item: TypeAlias = NamedMetric | pl.Expr
Metrics: TypeAlias = "_Item | Iterable[_Item | MetricRequest | Iterable[pl.Expr]] | None"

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

USUAL_CONFIDENCE = 0.95
"""The level of a verdict when none is given, and of a table's own limits when it cannot be seen."""


class MetricRequest(NamedTuple):
    """One metric that was asked for, or a verdict on one."""

    column: str  # the usual name of its result, such as "fbeta_2" or "ppv_verdict"
    entry: Metric
    parameters: dict[str, Any]
    bars: dict[str, float | str] | None = None  # a verdict's `at_least` and `at_most`
    optional: bool = False  # part of a panel, so left out if the table cannot support it
    any_method: bool = False  # keeps its default method, unannounced, if `method=` does not suit

    @property
    def is_verdict(self) -> bool:
        """Whether the result is pass, uncertain or fail, and not the metric's value."""
        return self.bars is not None

    @property
    def columns_read(self) -> list[str]:
        """The columns that its parameters and bars name, as in "true_prevalence(seen)"."""
        arguments = self.parameters | (self.bars or {})
        # The first parameter of `headroom` names a metric, not a column.
        return [
            value for key, value in arguments.items() if isinstance(value, str) and key != "metric"
        ]

    def read_bars(self, *, strict: bool) -> list[verdicts.Bar]:
        """Check a verdict's bars."""
        at_least, at_most = map((self.bars or {}).get, ("at_least", "at_most"))
        name, possible = self.entry.name, self.entry.range
        return verdicts.read_bars(name, possible, at_least, at_most, strict=strict)

    def terms(self, test: Test, confidence: float | None, method: str | None) -> tuple[Term, ...]:
        """Return the terms of the result: `(value,)`, `(value, lower, upper)` or `(verdict,)`.

        There are limits if a confidence is given and the metric is a number.
        """
        if self.bars is not None:
            level = confidence or USUAL_CONFIDENCE
            used = test.in_new_setting  # a test that passes must do so where it will be used
            interval = intervals.interval(used, self.entry, self.parameters, level, method)
            return (verdicts.verdict(interval, self.read_bars(strict=test.strict)),)
        if confidence is None or self.entry.range is None:
            return (self.entry.term(test, **self.parameters),)
        return intervals.interval(test, self.entry, self.parameters, confidence, method)


def limit_names(name: str) -> tuple[str, str]:
    """Return the names of the lower and upper limits of a result."""
    return f"{name}_lower", f"{name}_upper"


def result_names(name: str) -> tuple[str, ...]:
    """Return the names of all that `Panel.terms` can give for a result, in order."""
    return name, *limit_names(name), *limit_names(f"{name}_prediction")


def read_requests(metrics: Metrics) -> list[MetricRequest | pl.Expr]:
    """Return the argument `metrics=` as a flat list, with each name parsed."""
    if metrics is None:
        return [MetricRequest(name, METRICS[name], {}, optional=True) for name in DEFAULT_PANEL]
    found: list[MetricRequest | pl.Expr] = []
    if isinstance(metrics, str) or not isinstance(metrics, Iterable):
        metrics = [metrics]
    metrics = list(metrics)
    own = {repr(item): parse_metric(item) for item in metrics if isinstance(item, OwnMetric)}
    for item in metrics:
        if isinstance(item, str):
            found += _expand(parse_metric(item), own) if own else _parse(item)
        elif callable(item):
            call = parse_metric(item)
            found.append(MetricRequest(call.column, *call.resolve()))
        elif isinstance(item, pl.Expr | MetricRequest):
            found.append(item)
        elif isinstance(item, Iterable):
            found += read_requests(item)
        else:
            raise ArgumentTypeError(f"a metric is a name or an expression, got {item!r}")
    if not found:
        raise OptionError("the list of metrics is empty: leave it out for the default panel")
    return found


def check_names(requests: Iterable[MetricRequest]) -> None:
    """Raise if two different metrics would have one column."""
    entries: dict[str, Metric] = {}
    for request in requests:
        if entries.setdefault(request.column, request.entry) != request.entry:
            raise OptionError(f"two metrics are named {request.column}: rename your own")


def numeric_metric(metric: NamedMetric) -> MetricRequest:
    """Parse the name of a metric that must be one number, such as one to maximise."""
    item, *others = read_requests(metric)
    if others or not isinstance(item, MetricRequest) or item.bars or not item.entry.range:
        raise OptionError(f"{metric!r} is not one number: name a metric such as ppv or f1")
    return item._replace(any_method=True)


@functools.lru_cache(maxsize=256)
def _parse(text: str) -> tuple[MetricRequest, ...]:
    """Return the requests that a text such as "fbeta(2)" or "all" stands for."""
    return tuple(_expand(parse_metric(text), {}))


def _expand(call: MetricCall, own: Mapping[str, MetricCall]) -> Iterator[MetricRequest]:
    """Yield the requests of one call. "all", "expected" and "verdict" are not single metrics.

    A verdict may name one of the caller's `own` metrics that stand in the same list.
    """
    if call.name == "all" and not call.arguments:
        for name, entry in METRICS.items():
            if not entry.required:  # it needs no parameter
                yield MetricRequest(name, entry, {}, optional=True)
    elif call.name == "expected":
        for cell in CELLS:
            yield from _expand(call._replace(name=f"expected_{cell}"), own)
    elif call.name == "verdict":
        yield _verdict_request(call, own)
    else:
        entry, parameters = call.resolve()
        yield MetricRequest(call.column, entry, parameters)


def _verdict_request(call: MetricCall, own: Mapping[str, MetricCall]) -> MetricRequest:
    """Parse "verdict(ppv, at_least=0.8)": the first argument is a metric, and the rest are bars."""
    usage = "a verdict needs a metric and a bar: verdict(ppv, at_least=0.8)"
    if not call.arguments:
        raise OptionError(usage)
    keyword, metric_text = call.arguments[0]
    if keyword not in (None, "metric"):
        raise OptionError(usage)
    metric = own.get(metric_text) or parse_metric(metric_text)
    bars = call._replace(arguments=call.arguments[1:]).bind(["at_least", "at_most"])
    entry, parameters = metric.resolve()
    return MetricRequest(f"{metric.column}_verdict", entry, parameters, bars)


@dataclass(frozen=True, kw_only=True)
class PanelRequest:
    """The metrics that were asked for, and how to find their confidence limits."""

    metrics: Metrics = None
    confidence: float | None = None
    method: str | None = None

    def __post_init__(self) -> None:
        """Raise for a mistake that can be seen without the data."""
        if self.confidence is not None:
            object.__setattr__(self, "confidence", read_confidence(self.confidence))
        if self.method is not None:
            complaint = f"`method=` must be one of {', '.join(METHODS)}, got {self.method!r}"
            if not isinstance(self.method, str):
                raise ArgumentTypeError(complaint)
            if self.method not in METHODS:
                raise OptionError(complaint)
        if not self.wants_limits and self.method is not None:
            raise OptionError(f"`method={self.method!r}` is for limits: give `confidence=0.95` too")

    @cached_property
    def items(self) -> list[MetricRequest | pl.Expr]:
        """Each metric and expression that was asked for, in order."""
        return read_requests(self.metrics)

    @property
    def named(self) -> list[MetricRequest]:
        """The items that were given by name, and not as expressions."""
        return [item for item in self.items if isinstance(item, MetricRequest)]

    @property
    def wants_limits(self) -> bool:
        """Whether confidence limits are needed, to be shown or for a verdict."""
        return any(item.is_verdict for item in self.named) or self.confidence is not None


class Panel:
    """Gives the terms of a request's items, and keeps track of repeats and of interval methods."""

    def __init__(self, request: PanelRequest, main_test: Callable[[], Test]) -> None:
        """`main_test` gives the test of a table's last kind of row."""
        self._request = request
        self._main_test = main_test
        self.given: dict[str, MetricRequest] = {}  # the items in the result, by usual name
        self._method_suits_any = False
        self._unsuited: dict[str, Test] = {}  # the test of each item that `method=` does not suit

    def is_repeated(self, item: MetricRequest) -> bool:
        """Return whether the item has been given. Raise if a different one has its name."""
        earlier = self.given.get(item.column)
        if earlier is None:
            return False
        check_names([earlier, item])
        if earlier.bars != item.bars or earlier.parameters != item.parameters:
            raise PrevalenceError(
                f"{item.column} was asked for twice: give the second as an expression"
            )
        return True

    def terms(self, item: MetricRequest, test: Test, *, is_main: bool = True) -> tuple[Term, ...]:
        """Return an item's terms. `is_main` is false for a table's fallback kinds of row.

        In a table of pooled tests, the confidence limits are followed by prediction limits.
        """
        confidence = self._request.confidence
        method = self._method_for(item, test, is_main=is_main)
        terms = item.terms(test, confidence, method)
        if len(terms) == 1 or not self._main_test().is_average:
            return terms
        if not test.is_average:
            return *terms, UNKNOWN, UNKNOWN
        _, lower, upper = item.terms(test.in_new_setting, confidence, method)
        shows_settings = every(rate.shows_settings for rate in test.rate_evidence)
        return *terms, where(shows_settings, lower), where(shows_settings, upper)

    def note_given(self, item: MetricRequest) -> None:
        """Record that the item is in the result."""
        self.given[item.column] = item

    def _method_for(self, item: MetricRequest, test: Test, *, is_main: bool) -> str | None:
        """Return the interval method for an item, or None for its default, and note if it suits.

        A panel mixes metrics, and a table may mix kinds of row, so there `method=` applies only
        where it suits. A metric that the caller named keeps it regardless, and so raises an error.
        """
        method = self._request.method
        if method is None or item.entry.range is None:
            return method
        # This raises for a metric that the test cannot give, which then goes unmentioned.
        item.entry.term(test, **item.parameters)
        suits = method in methods_for(item.entry, test)
        if is_main and suits:
            self._method_suits_any = True
        elif is_main and not item.any_method:
            self._unsuited[item.column] = test
        may_use_default = item.optional or item.any_method or not is_main
        if may_use_default and not suits:
            return None
        return method

    def warn_of_unsuited_method(self) -> None:
        """Warn of the metrics that kept their default method, or raise if they all did."""
        if not self._unsuited:
            return
        method = self._request.method
        if not self._method_suits_any:
            name, test = next(iter(self._unsuited.items()))
            choose_method(self.given[name].entry, test, method)  # raises, and lists those that suit
        names = ", ".join(self._unsuited)
        warn(f"`method={method!r}` does not suit {names}: they use their defaults")
