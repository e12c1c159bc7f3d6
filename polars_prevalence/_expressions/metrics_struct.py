"""Several metrics of one test as one struct expression, for `Rates.metrics`."""

from __future__ import annotations

from collections.abc import Mapping

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, UnavailableError
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.stored_evidence import refuse_clustered_table
from polars_prevalence._graph.backends import to_struct
from polars_prevalence._graph.terms import Term
from polars_prevalence._limits.requests import Metrics, Panel, PanelRequest, limit_names


def metrics_struct(
    test: Test, origin: Origin, metrics: Metrics, confidence: float | None, method: str | None
) -> pl.Expr:
    """Return a struct named ``metrics``, with the fields that `score` would give as columns."""
    request = PanelRequest(metrics=metrics, confidence=confidence, method=method)
    return as_struct(metric_fields(test, request), origin, has_limits=request.wants_limits)


def as_struct(fields: Mapping[str, Term], origin: Origin, *, has_limits: bool) -> pl.Expr:
    """Return the struct named ``metrics`` that has these fields."""
    struct = to_struct(fields, "metrics")
    return refuse_clustered_table(struct, origin) if has_limits else struct


def metric_fields(test: Test, request: PanelRequest) -> dict[str, Term]:
    """Return the term of each metric and limit that was asked for, by its name."""
    panel = Panel(request)
    fields: dict[str, Term] = {}
    for item in request.items:
        if isinstance(item, pl.Expr):
            raise ArgumentTypeError(
                "`metrics` takes names such as 'ppv': put an expression beside it in the select"
            )
        if panel.is_repeated(item):
            continue
        try:
            terms = panel.terms(item, test)
        except UnavailableError:
            if item.optional:
                continue
            raise
        panel.note_given(item)
        fields.update(zip((item.column, *limit_names(item.column)), terms, strict=False))
    panel.warn_of_unsuited_method()
    return fields
