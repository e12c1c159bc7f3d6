"""Any table in, a lazy plan inside, and the caller's kind of frame out."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias, cast, overload

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, InvalidValueError
from polars_prevalence._graph.polars_errors import failed_check_message


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Table: TypeAlias = pl.DataFrame | pl.LazyFrame | ArrowStream

# Below this, starting the streaming engine costs more than it saves.
_STREAM_FROM_ROWS = 20_000


def is_table(value: object) -> bool:
    if isinstance(value, pl.Series) or type(value).__name__ in ("Series", "ChunkedArray"):
        return False
    return isinstance(value, pl.LazyFrame) or hasattr(value, "__arrow_c_stream__")


def to_polars(table: Table) -> pl.DataFrame | pl.LazyFrame:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table
    if type(table).__module__.partition(".")[0] == "pandas" and hasattr(table, "columns"):
        frame: Any = table
        named = any(name is not None and name not in frame.columns for name in frame.index.names)
        return pl.DataFrame(frame.reset_index() if named else frame)
    if is_table(table):
        return pl.DataFrame(table)
    raise ArgumentTypeError(
        "expected a Polars or pandas frame, a PyArrow table or an Arrow C stream, "
        f"got {type(table).__name__}. For a file, use pp.scan(path)"
    )


def collect(
    plan: pl.LazyFrame,
    *,
    in_memory: bool = False,
    simplify: bool = True,
    locate: Callable[[], str | None] = lambda: None,
) -> pl.DataFrame:
    """Run a plan, restating a failed check without the wrapping that Polars adds."""
    flags = pl.QueryOptFlags(simplify_expression=simplify)
    try:
        return plan.collect(engine="in-memory" if in_memory else "streaming", optimizations=flags)
    except pl.exceptions.InvalidOperationError as error:
        complaint = failed_check_message(error)
        if complaint is None:
            raise
        raise InvalidValueError(locate() or complaint) from None


def is_small(rows: int) -> bool:
    return rows < _STREAM_FROM_ROWS


_P = ParamSpec("_P")


class FrameFunction(Protocol[_P]):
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
    """Let a function on LazyFrames take any table first, and collect unless that was lazy."""
    first = build.__code__.co_varnames[0]

    @functools.wraps(build)
    def run(*arguments: Any, **keywords: Any) -> pl.DataFrame | pl.LazyFrame:
        if not arguments and first not in keywords:
            raise ArgumentTypeError(f"{build.__name__}() needs a frame as its first argument")
        frame = to_polars(arguments[0] if arguments else keywords.pop(first))
        plan = build(frame.lazy(), *arguments[1:], **keywords)
        if isinstance(frame, pl.LazyFrame):
            return plan
        # Windows over groups take three times as long on the streaming engine.
        return collect(plan, in_memory=is_small(frame.height) or keywords.get("by") is not None)

    return cast("FrameFunction[_P]", run)


def naming_column(
    frame: pl.DataFrame,
    names: Sequence[str] = ("test", "name", "test_name", "device", "model", "assay", "label"),
) -> str | None:
    """The column most likely to name the tests."""
    texts = [series for series in frame if is_text(series.dtype)]
    for usual in names:
        for series in texts:
            if series.name.casefold() == usual:
                return series.name
    return max(texts[:3], key=pl.Series.n_unique).name if texts else None


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def as_list(value: object) -> list[Any]:
    """None, one thing or several, as a list."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [] if value is None else [value]
