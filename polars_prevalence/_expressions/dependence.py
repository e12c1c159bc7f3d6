"""`dependence`: how far two tests err together, from rows that had both."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from math import inf

import polars as pl

from polars_prevalence._expressions.labels import labels
from polars_prevalence._graph.inputs import Input
from polars_prevalence._graph.native import to_struct
from polars_prevalence._graph.terms import Term
from polars_prevalence._limits.intervals import interval
from polars_prevalence._limits.requests import limit_names
from polars_prevalence._metrics.declaration import Metric, Shape
from polars_prevalence._metrics.state import Formulas, Needs
from polars_prevalence._rows.aggregations import aggregated, named_struct, of_aggregations
from polars_prevalence._rows.label_rule import Indeterminate, Label, Labels
from polars_prevalence._rows.rows import PredictedRows


def _agreement(pair: Formulas) -> Term:
    """With one test as the truth of the other: the share of its chance misses that it avoids."""
    cells = pair._cells
    return 1 - pair._state.fnr * cells.total / cells.predicted_negative


_AGREEMENT = Metric(
    "dependence", _agreement, Needs.PREVALENCE, (-inf, 1), shape=Shape(None, frozenset(), ())
)


def dependence(
    truth: Input,
    first: Input,
    second: Input,
    *,
    positive: Label | Collection[Label] | None = None,
    negative: Label | Collection[Label] | None = None,
    indeterminate: Indeterminate | None = None,
    weight: Input | None = None,
    frequency: bool = False,
    cluster: Input | None = None,
    confidence: float = 0.95,
    strict: bool = True,
) -> pl.Expr:
    """How far two tests err on the same people: a struct of ``cases`` and ``controls``.

    Each has a ``_lower`` and an ``_upper`` limit. `serial`, `parallel`, `algorithm` and
    `best_algorithms` take the struct's value as their `dependence`.

    Within a class, with positive rates r₁ ≤ r₂ and a share r₁₂ positive on both, it is
    ``(r₁₂ - r₁r₂) / (r₁ - r₁r₂)``. It is 0 if they agree no more than by chance, and null if either
    gives all the class one result. The parameters are those of `labels`.

    Examples
    --------
    >>> rows = pl.DataFrame(
    ...     {"y": [1, 1, 1, 1], "a": [1, 1, 0, 0], "b": [1, 0, 1, 0], "n": [70, 10, 10, 10]}
    ... )
    >>> found = rows.select(pp.dependence("y", "a", "b", weight="n", frequency=True)).item()
    >>> found["cases"], found["cases_lower"], found["cases_upper"], found["controls"]
    (0.375..., 0.1..., 0.6..., None)
    """
    (rows, one), (_, other) = (
        labels(
            truth,
            predicted,
            positive=positive,
            negative=negative,
            indeterminate=indeterminate,
            weight=weight,
            frequency=frequency,
            cluster=cluster,
            strict=strict,
        )._counted_from[0]
        for predicted in (first, second)
    )
    is_case, *calls = rows.with_calls(one, other, checked=False)
    refusal = rows.refusal([one, other])
    # Each interval is a struct of its own, since Polars plans one wide struct slowly.
    agreements: dict[str, pl.Expr] = {}
    fields: dict[str, pl.Expr] = {}
    for name, is_member in (("cases", is_case), ("controls", ~is_case)):
        # The dependence is the greater agreement, which is that with the rarer positives as truth.
        names = (name, *limit_names(name))
        found = []
        for as_truth, called in (calls, calls[::-1]):
            in_class = pl.when(is_member).then(as_truth)
            pair = PredictedRows(
                replace(rows, labels=Labels(in_class, in_class)),
                Labels(called, called, refusal=refusal),
            )
            limits = interval(pair.test(), _AGREEMENT, {}, confidence, None)
            key = str(len(agreements))
            agreements[key] = to_struct(dict(zip(names, limits, strict=True)), key)
            found.append(aggregated(key).struct)
        is_defined = pl.all_horizontal(each.field(name).is_not_null() for each in found)
        for field in names:
            values = [each.field(field) for each in found]
            greater = pl.max_horizontal(*values, 0.0)
            fields[field] = pl.when(is_defined, values[0].is_not_null()).then(greater)
    return of_aggregations([agreements], named_struct(fields)).alias("dependence")
