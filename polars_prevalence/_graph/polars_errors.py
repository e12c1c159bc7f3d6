"""How a Polars expression raises, and how its message is found again in Polars' error."""

from __future__ import annotations

import re
from collections.abc import Callable

import polars as pl
import polars.selectors as cs

NUMERIC_RULE = "it must be numeric. Cast it first, or read the file with pp.scan"

_MARK = "polars_prevalence: "
_COMPLAINT = re.compile(rf'values: \["{_MARK}(.*?)"(?:, "{_MARK}|, … |\])', re.DOTALL)
# Display settings can hide the values. Polars then still quotes the expression, which has the rule.
_RULE = re.compile(rf'conversion from `str` to `f64` failed.*?"{_MARK}(.*?)"[.,)]', re.DOTALL)


def fail_where(bad: pl.Expr, rule: str, *particulars: pl.Expr) -> pl.Expr:
    """Null where all is well; elsewhere it raises the rule, followed by the particulars.

    Polars has no assertion, but a strict cast of text to a number raises and quotes the text. The
    cast must stay outside the `then`, or it raises on valid data in `agg` and `over`.
    """
    text = pl.concat_str(pl.lit(_MARK + rule), *particulars, ignore_nulls=True)
    return pl.when(bad).then(text).cast(pl.Float64)


def failed_check_message(error: Exception) -> str | None:
    """The message of `fail_where` inside a Polars error, if that is what raised it."""
    found = _COMPLAINT.search(str(error)) or _RULE.search(str(error))
    return found[1] if found else None


def hides_its_type(value: pl.Expr) -> bool:
    """Polars cannot give the type of a struct's field, or of a pivot's element."""
    return not value.meta.is_column() and bool(re.search(r"\bfield\(|\belement\(\)", str(value)))


def with_known_type(value: pl.Expr, read: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """`read` of the value, where that asks for the value's type. In a list, it always has one."""
    if hides_its_type(value):
        return pl.concat_list(value).list.eval(read(pl.element())).list.first()
    return read(value)


def require_type(value: pl.Expr, dtypes: cs.Selector, subject: str, rule: str) -> pl.Expr:
    """True; raises if the expression's type is not one of `dtypes` (or Null)."""
    dtype = pl.dtype_of(value)
    wrong = ~dtype.matches(dtypes | cs.by_dtype(pl.Null))
    return fail_where(
        wrong, f"{subject} has type", pl.lit(" "), dtype.display(), pl.lit(f": {rule}")
    ).is_null()
