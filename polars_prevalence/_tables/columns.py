"""The arguments of a frame function that stand for columns: names, expressions and selectors.

Each function takes the frame's schema, so it reads no rows, and a `role`: the name of the
argument, with which its error messages begin.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, OptionError, PrevalenceError, listing
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.frames import as_list
from polars_prevalence._tables.query_errors import MissingColumnError, as_prevalence_errors

Column: TypeAlias = str | pl.Expr
"""A column's name, or an expression. A selector is an expression too."""


def require_columns(schema: pl.Schema, role: str, inputs: Iterable[object]) -> None:
    """Raise if an input names, or reads, a column that the frame lacks. Numbers are skipped."""
    for value in inputs:
        if isinstance(value, str | pl.Expr):
            _column_names(schema, role, value)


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


def selects_columns(given: Column) -> bool:
    """Return whether an argument only picks columns of the frame, without computing or renaming."""
    return isinstance(given, str) or given.meta.is_column_selection()


def output_names(schema: pl.Schema, role: str, expr: pl.Expr) -> list[str]:
    """Return the names of the columns that an expression gives. A selector may give none."""
    try:
        with as_prevalence_errors(role, may_read_files=False):
            return pl.LazyFrame(schema=schema).select(expr).collect_schema().names()
    except MissingColumnError:
        for name in expr.meta.root_names():
            if name not in schema:
                raise _no_such_column(schema, role, name) from None
        raise  # The missing name is inside a selector, and Polars' own message quotes it.


def _expand(schema: pl.Schema, role: str, value: object) -> dict[str, pl.Expr]:
    """Turn one name, expression or selector into an expression for each of its columns."""
    if not isinstance(value, str | pl.Expr):
        raise ArgumentTypeError(f"{role} must be a column name or an expression, got {value!r}")
    names = _column_names(schema, role, value)
    if isinstance(value, str) or selects_columns(value):
        return {name: column(name) for name in names}
    if len(names) == 1 and not value.meta.has_multiple_outputs():
        return {names[0]: value}
    # Polars cannot split an expression with several outputs, but a struct of them can be indexed.
    # The fields get numbers first, because Polars would take a field named "*" for a pattern.
    numbers = [str(number) for number in range(len(names))]
    outputs = pl.struct(value).struct.rename_fields(numbers)
    return {name: outputs.struct[number].alias(name) for number, name in enumerate(names)}


def _column_names(schema: pl.Schema, role: str, value: Column) -> list[str]:
    """Return the names of the columns that an argument gives, and raise if there are none."""
    if isinstance(value, str):
        if value not in schema:
            raise _no_such_column(schema, role, value)
        return [value]
    names = output_names(schema, role, value)
    if not names:
        raise PrevalenceError(f"{role}: {value} matches no column among {listing(schema)}")
    return names


def _no_such_column(schema: pl.Schema, role: str, name: str) -> MissingColumnError:
    return MissingColumnError(f"{role}: there is no column {name!r} among {listing(schema)}")
