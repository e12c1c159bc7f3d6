"""The native back end: terms as plain Polars expressions.

`staging` splits the terms into stages that store each shared value. Those values are a struct's
fields when the result must be one expression, and temporary columns when there is a frame.
"""

from __future__ import annotations

from collections.abc import Mapping

import polars as pl

from polars_prevalence._graph.caching import cached_by_terms
from polars_prevalence._graph.polars_ops import FUNCTIONS_OF_SEVERAL
from polars_prevalence._graph.staging import split_into_stages, unstaged
from polars_prevalence._graph.terms import Op, Term, opaque, walk


def to_expr(term: Term, name: str) -> pl.Expr:
    """The term as one expression with this name, valid in every Polars context."""
    temporaries, results = split_into_stages({"result": term}, pl.field, "value", in_struct=True)
    if not temporaries:
        return results["result"].alias(name)
    inputs, *later_stages = temporaries
    values = pl.struct(*_aliased(inputs), *_guard_for_empty_windows(term))
    for stage in (*later_stages, results):
        values = values.struct.with_fields(_aliased(stage))
    return values.struct.field("result").alias(name)


def _guard_for_empty_windows(term: Term) -> list[pl.Expr]:
    """A throwaway field, without which the term raises in a `rolling` of an empty frame.

    In overlapping windows, a function of two fields makes Polars evaluate `with_fields` window by
    window. With no windows, the result then loses its type. This field makes the same switch
    happen while the struct is first built, where Polars does keep the type.
    """
    parts = walk([term])
    if not any(part.op in FUNCTIONS_OF_SEVERAL for part in parts):
        return []
    for part in parts:
        if part.op is Op.COLUMN:
            cheap = pl.struct(x=unstaged(part).is_null())
            switched = cheap.struct.with_fields(pl.coalesce(pl.field("x"), pl.field("x")))
            return [switched.is_null().alias("result")]
    return []


def to_struct(fields: Mapping[str, Term], name: str) -> pl.Expr:
    """The terms as the fields of one struct expression."""

    def pack(*values: pl.Expr) -> pl.Expr:
        return pl.struct([value.alias(field) for field, value in zip(fields, values, strict=True)])

    return to_expr(opaque(pack, *fields.values()), name)


def with_terms(frame: pl.LazyFrame, outputs: Mapping[str, Term], prefix: str) -> pl.LazyFrame:
    """Add the terms to the frame as columns, with temporary ones that start with the prefix."""
    for stage in _stages_of_columns(outputs, prefix):
        frame = frame.with_columns(stage)
    return frame


@cached_by_terms
def _stages_of_columns(outputs: Mapping[str, Term], prefix: str) -> list[list[pl.Expr]]:
    """The argument of each `with_columns` call that `with_terms` makes."""
    temporaries, results = split_into_stages(outputs, pl.col, prefix, in_struct=False)
    return [_aliased(stage) for stage in (*temporaries, results)]


def _aliased(exprs: Mapping[str, pl.Expr]) -> list[pl.Expr]:
    return [expr.alias(name) for name, expr in exprs.items()]
