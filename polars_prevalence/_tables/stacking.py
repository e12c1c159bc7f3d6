"""Stack frames whose columns or types differ, without changing a value."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl
import polars.selectors as cs

from polars_prevalence._errors import PrevalenceError, listing
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._graph.polars_ops import column


def stack(frames: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """Frames one under another, with null where one lacks a column. No value is changed to fit."""
    if len(frames) == 1:
        return frames[0]
    schemas, types = [frame.collect_schema() for frame in frames], dict[str, set[pl.DataType]]()
    for schema in schemas:
        for name, dtype in schema.items():
            types.setdefault(name, set()).add(dtype)
    frames = [
        frame.with_columns(
            _widened(name, types[name] - {pl.Null()}) for name in schema if len(types[name]) > 1
        )
        for frame, schema in zip(frames, schemas, strict=True)
    ]
    return pl.concat(frames, how="diagonal_relaxed", parallel=False)


def _widened(name: str, types: set[pl.DataType]) -> pl.Expr:
    """A column in a type that holds every value of these types."""
    value, kinds = column(name), {dtype.base_type() for dtype in types}
    if len(types) == 1 or all(t.is_float() for t in types) or all(t.is_nested() for t in types):
        return value
    if all(dtype.is_integer() for dtype in types):
        return value.cast(pl.Int128 if kinds & {pl.UInt64, pl.Int128} else pl.Int64)
    if all(dtype.is_integer() or dtype.is_float() for dtype in types):
        changed = pl.dtype_of(value).matches(cs.integer()) & (value.cast(pl.Float64).abs() >= 2**53)
        rule = (
            f"column {name!r} has floats in one input, and integers too long for those in another"
        )
        return pl.coalesce(fail_where(changed, f"{rule}: give it one type"), value.cast(pl.Float64))
    if any(dtype.is_nested() or dtype in (pl.Binary, pl.Duration) for dtype in types):
        raise PrevalenceError(
            f"column {name!r} has the types {listing(sorted(map(str, types)))} "
            "in different inputs: give it one"
        )
    return value.cast(pl.String)
