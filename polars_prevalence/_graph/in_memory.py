"""The fused back end on DataFrames: calling the loop directly, and not from inside a Polars query.

So Ctrl-C reaches it as it does any Python code, and it can loop over a cross join that is never
built. Each function returns None where the loop cannot give the result, as for an invalid value.
The caller then runs a query, which gives the result or the error.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import polars as pl

from polars_prevalence._graph.caching import cached_by_terms
from polars_prevalence._graph.kernel import Kernel
from polars_prevalence._graph.loop_builder import LANES
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._graph.program import Program, write_program
from polars_prevalence._graph.terms import Op, Term, from_column, walk


def reads_only_columns(terms: Iterable[Term]) -> bool:
    """Whether the terms suit this module: they read columns, and need no Polars expression."""
    operations = {term.op for term in walk(terms)}
    return Op.COLUMN in operations and Op.OPAQUE not in operations


def with_terms(frame: pl.DataFrame, outputs: Mapping[str, Term]) -> pl.DataFrame | None:
    """The frame with the terms as further columns."""
    if not outputs:
        return frame
    program, kernel = _compile(outputs, None)
    names = [term.detail for term in program.inputs]
    if not names or not set(names) <= set(frame.columns):
        return None
    result = kernel([frame.get_column(name) for name in names])
    return None if result is None else frame.hstack(_to_columns(result, program))


def crossed_with_terms(
    left: pl.DataFrame, right: pl.DataFrame, outputs: Mapping[str, Term], wanted: Collection[str]
) -> pl.DataFrame | None:
    """The cross join of two frames, in the left one's order, with the terms as further columns.

    It has only the frames' `wanted` columns, in no set order.
    """
    if left.is_empty() or right.height < LANES:
        return None
    columns = {series.name: series for series in (*left, *right)}
    # The loop copies a column more quickly than a join does.
    copied = {
        name: from_column(name)
        for name, series in columns.items()
        if name in wanted and _passes_through_unchanged(series)
    }
    program, kernel = _compile({**copied, **outputs}, tuple(right.columns))
    names = [term.detail for term in program.inputs]
    is_right = [name in right.columns for name in names]
    if not set(names) <= set(columns) or all(is_right) or not any(is_right):
        return None
    result = kernel.run_crossed([columns[name] for name in names], is_right)
    if result is None:
        return None
    computed = pl.DataFrame(_to_columns(result, program))

    others = [column(name) for name in columns if name in wanted and name not in copied]
    if not others:
        return computed
    joined = left.lazy().join(right.lazy(), how="cross", maintain_order="left_right")
    return computed.hstack(joined.select(others).collect(engine="streaming"))


def _passes_through_unchanged(series: pl.Series) -> bool:
    """Whether the loop can copy the column. It holds only Float64, and turns NaN into null."""
    return series.dtype == pl.Float64 and not series.is_nan().any()


@cached_by_terms
def _compile(
    outputs: Mapping[str, Term], right_columns: tuple[str, ...] | None
) -> tuple[Program, Kernel]:
    """Write and compile the loop: over a cross join, if given the columns of its right side."""
    cycled = None if right_columns is None else set(map(from_column, right_columns))
    program = write_program(list(outputs.values()), cycled)
    return program, Kernel(program, list(outputs))


def _to_columns(result: Any, program: Program) -> list[pl.Series]:
    """The fields of a kernel's struct, with each Enum made from its labels' positions."""
    fields = pl.Series(result).struct.unnest()
    return [
        series.cat.to(dtype) if isinstance(dtype, pl.Enum) else series
        for series, dtype in zip(fields, program.dtypes, strict=True)
    ]
