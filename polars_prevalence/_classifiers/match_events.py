"""`match_events`: counts for detection, where there are no true negatives."""

from __future__ import annotations

import math
from datetime import timedelta
from typing import overload

import polars as pl

from polars_prevalence._errors import InvalidValueError, PrevalenceError
from polars_prevalence._graph.inputs import is_number
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.columns import require_columns
from polars_prevalence._tables.frames import ArrowStream, Table, as_list, collect, to_polars
from polars_prevalence._tables.groups import By, Groups

_PER_MICROSECOND = {"ns": (1000, 1), "us": (1, 1), "ms": (1, 1000)}


@overload
def match_events(
    truth: pl.LazyFrame, predicted: Table, *, on: str, tolerance: float | timedelta, by: By = ...
) -> pl.LazyFrame: ...
@overload
def match_events(
    truth: Table, predicted: pl.LazyFrame, *, on: str, tolerance: float | timedelta, by: By = ...
) -> pl.LazyFrame: ...
@overload
def match_events(
    truth: pl.DataFrame | ArrowStream,
    predicted: pl.DataFrame | ArrowStream,
    *,
    on: str,
    tolerance: float | timedelta,
    by: By = ...,
) -> pl.DataFrame: ...
def match_events(
    truth: Table, predicted: Table, *, on: str, tolerance: float | timedelta, by: By = None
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
        The column of positions in both tables: numbers, dates or datetimes, in any order.
    tolerance
        A number, or a timedelta for dates and datetimes.

    Examples
    --------
    >>> truth = pl.DataFrame({"position": [100_000, 900_000]})
    >>> calls = pl.DataFrame({"position": [120_000, 400_000]})
    >>> pp.match_events(truth, calls, on="position", tolerance=50_000).to_dicts()
    [{'tp': 1, 'fp': 1, 'fn': 1}]
    """
    tables = [to_polars(table) for table in (truth, predicted)]
    frames = [table.lazy() for table in tables]
    for role, frame in zip(("truth", "predicted"), frames, strict=True):
        require_columns(frame.collect_schema(), role, [on, *as_list(by)])
    groups = Groups(frames[0], by, ("tp", "fp", "fn"))
    as_number, reach = _scale(on, [frame.collect_schema()[on] for frame in frames], tolerance)
    # Until they are counted, tp holds the position and fp says which table it came from.
    position, is_true = pl.col("tp"), pl.col("fp")
    sides = [
        frame.select(*groups.exprs, tp=as_number, fp=pl.lit(side))
        for frame, side in zip(frames, (True, False), strict=True)
    ]

    def near(side: pl.Expr) -> pl.Expr:
        others = pl.when(side).then(position)
        gap = pl.min_horizontal(position - others.forward_fill(), others.backward_fill() - position)
        return (gap <= reach).fill_null(False)

    matched = pl.when(is_true).then(near(~is_true)).otherwise(near(is_true))
    events = pl.concat(sides, how="vertical_relaxed").drop_nulls("tp").sort("tp")
    hit = pl.col("fn")
    cells = {"tp": ~is_true & hit, "fp": ~is_true & ~hit, "fn": is_true & ~hit}
    sums = (cell.sum().cast(pl.Int64).alias(name) for name, cell in cells.items())
    plan = groups.named(groups.aggregate(events.with_columns(fn=groups.within(matched)), *sums))
    lazy = any(isinstance(table, pl.LazyFrame) for table in tables)
    return plan if lazy else collect(plan, in_memory=True)


def _scale(
    on: str, dtypes: list[pl.DataType], tolerance: float | timedelta
) -> tuple[pl.Expr, float]:
    """The positions as numbers whose differences are exact, and the tolerance in their unit."""
    position = column(on)
    dtypes = [dtype for dtype in dtypes if dtype != pl.Null]
    if all(dtype.is_numeric() for dtype in dtypes) and is_number(tolerance):
        reach: float = tolerance  # type: ignore[assignment]
        if not 0 <= reach < math.inf:
            raise InvalidValueError(f"tolerance must be finite and not negative, got {tolerance}")
        if all(dtype.is_integer() for dtype in dtypes):
            return position.cast(pl.Int128), math.floor(reach)
        return position.cast(pl.Float64).fill_nan(None), float(reach)
    if all(isinstance(d, pl.Date | pl.Datetime) for d in dtypes) and isinstance(
        tolerance, timedelta
    ):
        if tolerance < timedelta(0):
            raise InvalidValueError(f"tolerance must not be negative, got {tolerance}")
        if len({getattr(dtype, "time_zone", None) is None for dtype in dtypes}) > 1:
            raise PrevalenceError(
                f"only one table's {on!r} has a time zone: give both one, or neither"
            )
        units = {getattr(dtype, "time_unit", "ms") for dtype in dtypes} | {"ms"}
        unit = next(unit for unit in _PER_MICROSECOND if unit in units)
        times, over = _PER_MICROSECOND[unit]
        ticks = tolerance // timedelta(microseconds=1) * times // over
        return position.cast(pl.Datetime(unit)).cast(pl.Int64).cast(pl.Int128), ticks  # type: ignore[arg-type]
    raise PrevalenceError(
        f"{on!r} has type {' and '.join(map(str, dtypes))} and the tolerance is {tolerance!r}: "
        "use numbers with a number, or dates and datetimes with a timedelta"
    )
