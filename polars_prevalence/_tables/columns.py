"""The arguments of a frame function that stand for columns: names, expressions and selectors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, OptionError, PrevalenceError, listing
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.frames import as_list

Column: TypeAlias = str | pl.Expr
"""A column's name, or an expression. A selector is an expression too."""


def require_columns(schema: pl.Schema, role: str, inputs: Iterable[object]) -> None:
    """Raise if an input names, or reads, a column that the frame lacks. Numbers are skipped."""
    for value in inputs:
        if isinstance(value, str) and value not in schema:
            raise PrevalenceError(f"{role}: there is no column {value!r} among {listing(schema)}")
        if isinstance(value, pl.Expr):
            _output_names(schema, role, value)


def resolve_columns(
    schema: pl.Schema, role: str, given: Column | Sequence[Column] | None
) -> dict[str, pl.Expr]:
    """Return an expression for each column that an argument stands for, under the column's name."""
    found: dict[str, pl.Expr] = {}
    for value in as_list(given):
        for name, expr in _expand(schema, role, value).items():
            if name in found:
                raise OptionError(f"`{role}=` names a column twice: {name!r}")
            found[name] = expr
    return found


def resolve_column(schema: pl.Schema, role: str, given: Column) -> tuple[str, pl.Expr]:
    """Return the name and the expression of an argument that must stand for one column."""
    found = _expand(schema, role, given)
    if len(found) > 1:
        raise PrevalenceError(
            f"{role} must be one column, got {listing(found)}: make one call for each"
        )
    return found.popitem()


def _expand(schema: pl.Schema, role: str, value: object) -> dict[str, pl.Expr]:
    """Turn one name, expression or selector into an expression for each of its columns."""
    if isinstance(value, str):
        require_columns(schema, role, [value])
        return {value: column(value)}
    if not isinstance(value, pl.Expr):
        raise ArgumentTypeError(f"{role} must be a column name or an expression, got {value!r}")
    names = _output_names(schema, role, value)
    if value.meta.is_column_selection():
        return {name: column(name) for name in names}
    if not value.meta.has_multiple_outputs():
        return {names[0]: value}
    return {name: pl.struct(value).struct[place] for place, name in enumerate(names)}


def _output_names(schema: pl.Schema, role: str, expr: pl.Expr) -> list[str]:
    """Return the names of the columns that an expression gives, without reading any rows."""
    try:
        names = pl.LazyFrame(schema=schema).select(expr).collect_schema().names()
    except pl.exceptions.ColumnNotFoundError:
        missing = [name for name in expr.meta.root_names() if name not in schema]
        require_columns(schema, role, missing)
        names = []  # it is a selector that names a missing column
    if not names:
        raise PrevalenceError(f"{role}: {expr} matches no column among {listing(schema)}")
    return names
