"""A method of the expression namespace for every metric, made from the table of metrics.

Type checkers read `metric_methods.pyi` instead, which `python -m docs.build` writes from this.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any

import polars as pl

from polars_prevalence._errors import ArgumentTypeError
from polars_prevalence._expressions.rates import rates
from polars_prevalence._graph.inputs import as_expr
from polars_prevalence._metrics.declaration import SYNONYMS, Metric
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._metrics.state import Needs


class MetricMethods:
    """The metrics of the test whose sensitivity is the receiver."""

    _receiver: pl.Expr

    def _keep_name(self, metric: pl.Expr) -> pl.Expr:
        """Return the metric, arranged so that `.name.keep()` gives it the receiver's name.

        Polars keeps the name of the first column that an expression reads. So the receiver goes
        first in a struct, from which only the metric is taken.
        """
        name = metric.meta.output_name()
        receiver = as_expr(self._receiver, "sensitivity").alias("receiver")
        return pl.struct(receiver, metric).struct.field(name).alias(name)


def _method(name: str, entry: Metric) -> Callable[..., pl.Expr]:
    """Make the method that takes the specificity, any prevalence, and the metric's parameters."""
    inputs = ["specificity", "prevalence"] if Needs.PREVALENCE in entry.needs else ["specificity"]
    parameters = [
        Parameter("self", Parameter.POSITIONAL_OR_KEYWORD),
        *[Parameter(role, Parameter.POSITIONAL_OR_KEYWORD, annotation="Input") for role in inputs],
        *entry.parameters,
        Parameter("strict", Parameter.KEYWORD_ONLY, default=True, annotation="bool"),
    ]
    signature = inspect.Signature(parameters, return_annotation="pl.Expr")

    def method(self: MetricMethods, *arguments: Any, **keywords: Any) -> pl.Expr:
        try:
            given = signature.bind(self, *arguments, **keywords).arguments
        except TypeError as error:
            raise ArgumentTypeError(f"{name}(): {error}") from None
        del given["self"]
        test = rates(self._receiver, given.pop("specificity"), strict=given.pop("strict", True))
        if "prevalence" in given:
            test = test.at(given.pop("prevalence"))
        return self._keep_name(getattr(test, name)(**given))

    method.__name__ = name
    method.__qualname__ = f"prevalence.{name}"
    method.__doc__ = (inspect.getdoc(entry.method) or "").partition("\n\nExamples\n")[0]
    method.__signature__ = signature  # type: ignore[attr-defined]
    return method


for _name in (*METRICS, *SYNONYMS):
    _entry = METRICS[SYNONYMS.get(_name, _name)]
    if Needs.COUNTS not in _entry.needs:
        setattr(MetricMethods, _name, _method(_name, _entry))
