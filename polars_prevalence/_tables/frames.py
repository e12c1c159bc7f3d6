"""Take any kind of table, run a lazy query on it, and give back the caller's kind of frame."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias, cast, overload

import polars as pl

from polars_prevalence._errors import ArgumentTypeError
from polars_prevalence._tables.query_errors import as_prevalence_errors


class ArrowStream(Protocol):
    """Any object with Arrow's C stream interface, such as a PyArrow table or a pandas frame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Table: TypeAlias = pl.DataFrame | pl.LazyFrame | ArrowStream

# Below this, starting the streaming engine costs more than it saves.
_STREAM_FROM_ROWS = 20_000


def is_table(value: object) -> bool:
    """Return whether a value is a frame. A single column is not, though it has Arrow's stream."""
    if isinstance(value, pl.Series) or type(value).__name__ in ("Series", "ChunkedArray"):
        return False
    return isinstance(value, pl.LazyFrame) or hasattr(value, "__arrow_c_stream__")


def to_polars(table: Table) -> pl.DataFrame | pl.LazyFrame:
    """Return a Polars frame as it is, and any other table as a DataFrame."""
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table
    library = type(table).__module__.partition(".")[0]
    if library == "pandas" and hasattr(table, "columns"):
        return _from_pandas(table)
    if is_table(table):
        return pl.DataFrame(table)
    raise ArgumentTypeError(
        "expected a Polars or pandas frame, a PyArrow table or an Arrow C stream, "
        f"got {type(table).__name__}. For a file, use pp.scan(path)"
    )


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Convert a pandas frame. An index that has a name of its own becomes a column."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    return pl.DataFrame(frame)


def collect(plan: pl.LazyFrame, *, in_memory: bool = False, simplify: bool = True) -> pl.DataFrame:
    """Run a query. An invalid value, or a mistake in an expression, raises a `PrevalenceError`.

    It runs on the streaming engine unless `in_memory` is set. `simplify` is Polars' optimisation
    `simplify_expression`.
    """
    flags = pl.QueryOptFlags(simplify_expression=simplify)
    with as_prevalence_errors():
        return plan.collect(engine="in-memory" if in_memory else "streaming", optimizations=flags)


def is_small(rows: int) -> bool:
    """Return whether a frame of this many rows runs faster in memory than in a stream."""
    return rows < _STREAM_FROM_ROWS


_P = ParamSpec("_P")


class FrameFunction(Protocol[_P]):
    """The type of a function that gives a LazyFrame for a LazyFrame, and else a DataFrame."""

    @overload
    def __call__(
        self, frame: pl.LazyFrame, *arguments: _P.args, **keywords: _P.kwargs
    ) -> pl.LazyFrame: ...
    @overload
    def __call__(
        self, frame: pl.DataFrame | ArrowStream, *arguments: _P.args, **keywords: _P.kwargs
    ) -> pl.DataFrame: ...


def frame_function(
    build: Callable[Concatenate[pl.LazyFrame, _P], pl.LazyFrame],
) -> FrameFunction[_P]:
    """Decorate a function from LazyFrame to LazyFrame, so that it takes any kind of table.

    The result is collected, unless the caller gave a LazyFrame.
    """
    frame_parameter = build.__code__.co_varnames[0]

    @functools.wraps(build)
    def run(*arguments: Any, **keywords: Any) -> pl.DataFrame | pl.LazyFrame:
        if arguments:
            frame = to_polars(arguments[0])
        elif frame_parameter in keywords:
            frame = to_polars(keywords.pop(frame_parameter))
        else:
            raise ArgumentTypeError(f"{build.__name__}() needs a frame as its first argument")
        with as_prevalence_errors(may_read_files=isinstance(frame, pl.LazyFrame)):
            plan = build(frame.lazy(), *arguments[1:], **keywords)
            if isinstance(frame, pl.LazyFrame):
                return plan
            # Windows over groups take three times as long on the streaming engine.
            is_grouped = keywords.get("by") is not None
            return collect(plan, in_memory=is_small(frame.height) or is_grouped)

    return cast("FrameFunction[_P]", run)


def naming_column(
    frame: pl.DataFrame,
    names: Sequence[str] = ("test", "name", "test_name", "device", "model", "assay", "label"),
) -> str | None:
    """Return the text column that is most likely to name the rows, or None if there is no text.

    That is the first of `names` that the frame has, in any letter case. Failing that, it is
    whichever of the first three text columns has the most distinct values.
    """
    text_columns = [series for series in frame if is_text(series.dtype)]
    if not text_columns:
        return None
    for name in names:
        for series in text_columns:
            if series.name.casefold() == name:
                return series.name
    return max(text_columns[:3], key=pl.Series.n_unique).name


def is_text(dtype: pl.DataType) -> bool:
    """Return whether a column of this type holds text."""
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def as_list(value: object) -> list[Any]:
    """Return None as an empty list, one thing as a list of it, and several things as a list."""
    if value is None:
        return []
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [value]
