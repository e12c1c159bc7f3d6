"""Column arguments, split so that each stands for one column and has a name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.columns import Column, resolve_column, resolve_columns


def one_column(schema: pl.Schema, role: str, given: Column) -> Column:
    """Check an argument that must stand for one column, and return it as a name if it is one."""
    name, expr = resolve_column(schema, role, given)
    return _name_or_aliased(name, expr)


def each_column(
    schema: pl.Schema, role: str, given: Column | Sequence[Column] | None
) -> list[Column]:
    """Expand lists and selectors into one name, or one named expression, for each column."""
    columns = resolve_columns(schema, role, given)
    return [_name_or_aliased(name, expr) for name, expr in columns.items()]


def may_be_several(given: object) -> bool:
    """Return whether an argument is a list or a selector, even one that holds a single column."""
    if isinstance(given, pl.Expr):
        return given.meta.has_multiple_outputs()
    return isinstance(given, Iterable) and not (
        isinstance(given, str) or hasattr(given, "__array__")
    )


def _name_or_aliased(name: str, expr: pl.Expr) -> Column:
    return name if expr.meta.eq(column(name)) else expr.alias(name)


def name_of(value: Column) -> str:
    """Return the name that a column has in messages and in the result."""
    return value if isinstance(value, str) else value.meta.output_name()


def group_keys(by: Sequence[Column]) -> list[str]:
    """Return the names that the `by` columns have in a frame of only our own columns."""
    return [f"group{number}" for number in range(len(by))]


def direction_advice(*, lower_is_positive: bool) -> str:
    """Say what to do if the scores run the other way than the caller said."""
    if lower_is_positive:
        return "if higher scores mean positive, leave out `lower_is_positive=True`"
    return "if lower scores mean positive, give `lower_is_positive=True`"


def refuse_unread_tally(schema: pl.Schema, truth: object, weight: object = None) -> None:
    """Raise if a table has a tally's columns, and each of its lines would count as one row."""
    names = schema.names()
    if weight is not None or not isinstance(truth, str) or "rows" not in names[2:]:
        return
    if names[names.index("rows") - 2] == truth:
        raise PrevalenceError(
            "this looks like a tally, whose lines each stand for several rows. To evaluate, sweep "
            "or calibrate it, give `weight='rows'` and `frequency=True`. To merge tallies, stack "
            "them. If 'rows' is no count of rows, rename it"
        )
