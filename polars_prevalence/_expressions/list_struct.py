"""A calculation of several steps on a group's rows, as one expression.

An aggregation must be a single expression, so that it works in `agg` and `over`. So each group's
rows are gathered into a struct of lists, and each step adds fields to that struct.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import polars as pl

from polars_prevalence._graph.terms import Term, opaque

Fields: TypeAlias = Mapping[str, pl.Expr]
"""Fields of the struct, by name."""


def list_items(field: str) -> pl.Expr:
    """Return the items of one of the struct's lists, as a column."""
    return pl.field(field).explode(empty_as_null=False)


def summarise(steps: Sequence[Fields], summary: pl.Expr) -> pl.Expr:
    """Build the struct step by step, and return a summary of it.

    The first step reads the caller's frame. Later steps, and the summary, read earlier fields.
    """
    first, *later = steps
    struct = pl.struct([expr.alias(name) for name, expr in first.items()])
    for step in (*later, {"summary": summary}):
        struct = struct.struct.with_fields(**step)
    return struct.struct.field("summary")


def summarise_as_terms(steps: Sequence[Fields], summaries: Fields) -> dict[str, Term]:
    """Like `summarise`, but return several numbers as terms. The struct is built only once."""
    together = pl.struct([expr.cast(pl.Float64).alias(name) for name, expr in summaries.items()])
    shared = opaque(summarise(steps, together))
    return {name: opaque(functools.partial(_take_field, name), shared) for name in summaries}


def _take_field(name: str, struct: pl.Expr) -> pl.Expr:
    return struct.struct.field(name)
