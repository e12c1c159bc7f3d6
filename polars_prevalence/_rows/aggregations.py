"""A formula of several aggregations, which computes each of them once and still streams.

The aggregations are the fields of a struct, in a list of one item. A bare `struct.with_fields`
would make a streaming `group_by` collect its rows.

The list also hides them from Polars' search for common sub-expressions, which any struct's field
turns on, even in an eager query. That would compute the branches of a `when` that no row takes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import polars as pl


def aggregated(name: str) -> pl.Expr:
    """Return a value of the previous step of `of_aggregations`."""
    return pl.element().struct.field(name)


def named_struct(fields: Mapping[str, pl.Expr]) -> pl.Expr:
    """Return a struct of these fields, whatever their names."""
    return pl.struct(each.alias(name) for name, each in fields.items())


def of_aggregations(steps: Sequence[Mapping[str, pl.Expr]], result: pl.Expr) -> pl.Expr:
    """Return a result of some steps. The first aggregates rows, and the rest use `aggregated`."""
    first, *later = map(named_struct, steps)
    values = pl.concat_list(first)
    for step in (*later, result):
        values = values.list.eval(step)
    return values.list.first()
