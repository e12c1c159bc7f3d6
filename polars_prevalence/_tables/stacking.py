"""Stack frames whose columns or types differ, without changing a value."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl
import polars.selectors as cs

from polars_prevalence._errors import PrevalenceError, listing
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._graph.polars_ops import column

# From here up, Float64 cannot hold every integer.
_LONG_INTEGER = 2**53


def stack(frames: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """Put frames one under another, with null where one lacks a column.

    A column whose type differs between the frames gets a type that holds all its values.
    """
    if len(frames) == 1:
        return frames[0]
    schemas = [frame.collect_schema() for frame in frames]
    types_of: dict[str, set[pl.DataType]] = {}
    for schema in schemas:
        for name, dtype in schema.items():
            types_of.setdefault(name, set()).add(dtype)
    widened = []
    for frame, schema in zip(frames, schemas, strict=True):
        differing = [name for name in schema if len(types_of[name]) > 1]
        casts = [_widened(name, types_of[name] - {pl.Null()}) for name in differing]
        widened.append(frame.with_columns(casts) if casts else frame)
    return pl.concat(widened, how="diagonal_relaxed", parallel=False)


def _widened(name: str, types: set[pl.DataType]) -> pl.Expr:
    """Return a column in a type that holds every value of these types: text, if no other does."""
    value = column(name)
    all_floats = all(dtype.is_float() for dtype in types)
    all_nested = all(dtype.is_nested() for dtype in types)
    if len(types) == 1 or all_floats or all_nested:
        return value  # `pl.concat` widens these itself
    if all(dtype.is_integer() for dtype in types):
        exceeds_int64 = any(dtype in (pl.UInt64, pl.Int128) for dtype in types)
        return value.cast(pl.Int128 if exceeds_int64 else pl.Int64)
    if all(dtype.is_integer() or dtype.is_float() for dtype in types):
        return _as_exact_floats(name)
    if any(dtype.is_nested() or dtype in (pl.Binary, pl.Duration) for dtype in types):
        raise PrevalenceError(
            f"column {name!r} has the types {listing(sorted(map(str, types)))} "
            "in different inputs: give it one"
        )
    return value.cast(pl.String)


def _as_exact_floats(name: str) -> pl.Expr:
    """Return a column as Float64. It raises on an integer that is too long to be one exactly."""
    value = column(name)
    as_float = value.cast(pl.Float64)
    is_integer = pl.dtype_of(value).matches(cs.integer())
    would_change = is_integer & (as_float.abs() >= _LONG_INTEGER)
    complaint = (
        f"column {name!r} has floats in one input, and integers too long for those in another: "
        "give it one type"
    )
    return pl.coalesce(fail_where(would_change, complaint), as_float)
