"""The native back end: terms as plain Polars expressions.

`staging` splits the terms into stages that store each shared value. Those values are a struct's
fields when the result must be one expression, and temporary columns when there is a frame.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import polars as pl

from polars_prevalence._graph.caching import cached_by_terms
from polars_prevalence._graph.polars_ops import uses_function_of_several
from polars_prevalence._graph.staging import Stages, reads_frame, split_into_stages, unstaged
from polars_prevalence._graph.terms import Op, Term, is_aggregation, walk

# The temporary fields. No metric's name starts with an underscore.
_PREFIX = "_value"
_GUARD = "_guard"


def to_expr(term: Term, name: str) -> pl.Expr:
    """The term as one expression with this name, valid in every Polars context."""
    stages = split_into_stages({"result": term}, pl.field, _PREFIX, in_struct=True)
    if not stages.temporaries:
        return stages.results["result"].alias(name)
    return _run_in_struct(stages, [term]).struct.field("result").alias(name)


def to_struct(fields: Mapping[str, Term], name: str) -> pl.Expr:
    """The terms as the fields of one struct expression.

    The results are fields beside the temporaries, so that where a lazy query reads only one of
    them, Polars can see which stages it needs.
    """
    stages = split_into_stages(fields, pl.field, _PREFIX, in_struct=True)
    if not stages.temporaries:
        return pl.struct(_aliased(stages.results)).alias(name)
    temporaries = {_GUARD}.union(*stages.temporaries)
    values = _run_in_struct(stages, fields.values())
    return values.struct.drop(sorted(temporaries), strict=False).alias(name)


def _run_in_struct(stages: Stages, outputs: Iterable[Term]) -> pl.Expr:
    """A struct whose fields are the temporaries, and then the results."""
    inputs, *later_stages = stages.temporaries
    parts = walk(outputs)
    first = pl.struct(*_aliased(inputs), *_guard_for_empty_windows(parts))

    def run(values: pl.Expr) -> pl.Expr:
        for stage in (*later_stages, stages.results):
            values = values.struct.with_fields(_aliased(stage))
        return values

    if all(map(is_aggregation, filter(reads_frame, parts))) and any(map(is_aggregation, parts)):
        # `with_fields` would make a streaming `group_by` collect its rows, unless it is in a list.
        return pl.concat_list(first).list.eval(run(pl.element())).list.first()
    return run(first)


def _guard_for_empty_windows(parts: list[Term]) -> list[pl.Expr]:
    """A throwaway field, without which the outputs raise in a `rolling` of an empty frame.

    In overlapping windows, a function of two fields makes Polars evaluate `with_fields` window by
    window. With no windows, the result then loses its type. This field makes the same switch
    happen while the struct is first built, where Polars does keep the type.
    """
    if not any(map(uses_function_of_several, parts)):
        return []
    for part in parts:
        if part.op is Op.COLUMN:
            cheap = pl.struct(x=unstaged(part).is_null())
            switched = cheap.struct.with_fields(pl.coalesce(pl.field("x"), pl.field("x")))
            return [switched.is_null().alias(_GUARD)]
    return []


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
