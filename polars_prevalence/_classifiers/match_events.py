"""`match_events`: counts for detection, where there are no true negatives."""

from __future__ import annotations

import math
from datetime import timedelta
from typing import NamedTuple, overload

import polars as pl

from polars_prevalence._classifiers.arguments import each_column
from polars_prevalence._errors import InvalidValueError, PrevalenceError
from polars_prevalence._graph.inputs import is_number
from polars_prevalence._tables.columns import Column, require_columns, resolve_column
from polars_prevalence._tables.frames import ArrowStream, Table, collect, to_polars
from polars_prevalence._tables.groups import By, Groups

_POSITION = pl.col("position")
_IS_TRUE = pl.col("is_true")  # whether an event is a true one, and not a predicted one


@overload
def match_events(
    truth: pl.LazyFrame, predicted: Table, *, on: Column, tolerance: float | timedelta, by: By = ...
) -> pl.LazyFrame: ...
@overload
def match_events(
    truth: Table, predicted: pl.LazyFrame, *, on: Column, tolerance: float | timedelta, by: By = ...
) -> pl.LazyFrame: ...
@overload
def match_events(
    truth: pl.DataFrame | ArrowStream,
    predicted: pl.DataFrame | ArrowStream,
    *,
    on: Column,
    tolerance: float | timedelta,
    by: By = ...,
) -> pl.DataFrame: ...
def match_events(
    truth: Table, predicted: Table, *, on: Column, tolerance: float | timedelta, by: By = None
) -> pl.DataFrame | pl.LazyFrame:
    """Count the predicted positions that lie near a true one.

    A prediction is a true positive if a true position in its group is within the tolerance
    (inclusive), and otherwise a false positive. A true position with no prediction that near is a
    false negative. Matching is not one-to-one, and missing positions are left out.

    The result has the `by` columns, ``tp``, ``fp`` and ``fn``, sorted by group. It is lazy if
    either table is.

    Parameters
    ----------
    on
        The positions in both tables, by name or as an expression: numbers, dates or datetimes, in
        any order.
    tolerance
        A number, or a timedelta for dates and datetimes.

    Examples
    --------
    >>> truth = pl.DataFrame({"position": [100_000, 900_000]})
    >>> calls = pl.DataFrame({"position": [120_000, 400_000]})
    >>> pp.match_events(truth, calls, on="position", tolerance=50_000).to_dicts()
    [{'tp': 1, 'fp': 1, 'fn': 1}]
    """
    true_table = to_polars(truth)
    predicted_table = to_polars(predicted)
    true_events = true_table.lazy()
    predicted_events = predicted_table.lazy()
    name, position = resolve_column(true_events.collect_schema(), "truth", on)
    keys = each_column(true_events.collect_schema(), "by", by)
    require_columns(predicted_events.collect_schema(), "predicted", [position, *keys])
    groups = Groups(true_events, keys, ("tp", "fp", "fn"))

    true_events = true_events.select(*groups.exprs, position=position, is_true=True)
    predicted_events = predicted_events.select(*groups.exprs, position=position, is_true=False)
    sides = [true_events, predicted_events]
    scale = _common_scale(name, [side.collect_schema()["position"] for side in sides], tolerance)
    sides = [side.with_columns(position=scale.position) for side in sides]
    events = pl.concat(sides, how="vertical_relaxed").drop_nulls("position").sort("position")

    is_matched = (
        pl.when(_IS_TRUE)
        .then(_is_near(~_IS_TRUE, scale.tolerance))
        .otherwise(_is_near(_IS_TRUE, scale.tolerance))
    )
    events = events.with_columns(is_matched=groups.within(is_matched))
    matched = pl.col("is_matched")
    cells = {"tp": ~_IS_TRUE & matched, "fp": ~_IS_TRUE & ~matched, "fn": _IS_TRUE & ~matched}
    counts = [member.sum().cast(pl.Int64).alias(cell) for cell, member in cells.items()]
    plan = groups.named(groups.aggregate(events, *counts))
    if isinstance(true_table, pl.LazyFrame) or isinstance(predicted_table, pl.LazyFrame):
        return plan
    return collect(plan, in_memory=True)


def _is_near(is_target: pl.Expr, tolerance: float) -> pl.Expr:
    """Whether each of some sorted events has a target within the tolerance, before or after it."""
    targets = pl.when(is_target).then(_POSITION)
    since_previous = _POSITION - targets.forward_fill()
    until_next = targets.backward_fill() - _POSITION
    return (pl.min_horizontal(since_previous, until_next) <= tolerance).fill_null(False)


class _Scale(NamedTuple):
    """Positions whose differences cannot overflow, and the tolerance in their unit."""

    position: pl.Expr
    tolerance: float


def _common_scale(name: str, dtypes: list[pl.DataType], tolerance: float | timedelta) -> _Scale:
    """Put both tables' positions and the tolerance on one scale, or raise if their kinds differ."""
    dtypes = [dtype for dtype in dtypes if dtype != pl.Null]
    if isinstance(tolerance, timedelta):
        if all(isinstance(dtype, pl.Date | pl.Datetime) for dtype in dtypes):
            return _time_scale(name, dtypes, tolerance)
    elif is_number(tolerance) and all(dtype.is_numeric() for dtype in dtypes):
        return _number_scale(dtypes, tolerance)
    raise PrevalenceError(
        f"{name!r} has type {' and '.join(map(str, dtypes))} and the tolerance is {tolerance!r}: "
        "use numbers with a number, or dates and datetimes with a timedelta"
    )


def _number_scale(dtypes: list[pl.DataType], tolerance: float) -> _Scale:
    if not 0 <= tolerance < math.inf:
        raise InvalidValueError(f"tolerance must be finite and not negative, got {tolerance}")
    if all(dtype.is_integer() for dtype in dtypes):
        return _Scale(_POSITION.cast(pl.Int128), math.floor(tolerance))
    return _Scale(_POSITION.cast(pl.Float64).fill_nan(None), float(tolerance))


def _time_scale(name: str, dtypes: list[pl.DataType], tolerance: timedelta) -> _Scale:
    """Count time in the finest unit that either table has."""
    if tolerance < timedelta(0):
        raise InvalidValueError(f"tolerance must not be negative, got {tolerance}")
    datetimes = [dtype for dtype in dtypes if isinstance(dtype, pl.Datetime)]
    zoned = [dtype for dtype in datetimes if dtype.time_zone is not None]
    if 0 < len(zoned) < len(dtypes):
        raise PrevalenceError(
            f"only one table's {name!r} has a time zone: give both one, or neither"
        )
    units = {dtype.time_unit for dtype in datetimes}
    microseconds = tolerance // timedelta(microseconds=1)
    if "ns" in units:
        common = pl.Datetime("ns")
        ticks = microseconds * 1000
    elif "us" in units:
        common = pl.Datetime("us")
        ticks = microseconds
    else:
        common = pl.Datetime("ms")
        ticks = microseconds // 1000
    return _Scale(_POSITION.cast(common).cast(pl.Int64).cast(pl.Int128), ticks)
