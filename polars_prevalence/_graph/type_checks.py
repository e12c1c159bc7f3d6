"""Checking an expression's type from inside the expression, where no schema is at hand."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl
import polars.selectors as cs

from polars_prevalence._graph.polars_errors import fail_where, hides_its_type

NUMERIC_RULE = (
    "it must be numeric. Cast it first, or read the file with pp.scan and name it in `numbers=`"
)


def require_type(value: pl.Expr, dtypes: cs.Selector, subject: str, rule: str) -> pl.Expr:
    """An expression that is true if `value` has one of `dtypes` (or Null), and otherwise raises.

    The message is "<subject> has type <its type>: <rule>".
    """
    dtype = pl.dtype_of(value)
    wrong = ~dtype.matches(dtypes | cs.by_dtype(pl.Null))
    particulars = (pl.lit(" "), dtype.display(), pl.lit(f": {rule}"))
    return fail_where(wrong, f"{subject} has type", *particulars).is_null()


def with_known_type(value: pl.Expr, read: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """Apply `read`, a function that calls `pl.dtype_of` on its argument, to any expression.

    Polars cannot give the type of a struct's field or a pivot's element. Such a value is wrapped
    in a list of one item, because inside `list.eval` the item's type is known.
    """
    if hides_its_type(value):
        return pl.concat_list(value).list.eval(read(pl.element())).list.first()
    return read(value)
