"""Inputs: a column name, an expression or a number becomes a checked Float64 term."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Sized
from decimal import Decimal
from typing import Any, Protocol, TypeAlias, cast

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, InvalidValueError, PrevalenceError, listing
from polars_prevalence._graph import native
from polars_prevalence._graph.checks import ANY, Domain, in_range
from polars_prevalence._graph.polars_ops import column, first_failure_message
from polars_prevalence._graph.terms import Op, Term, constant, from_column, opaque, tag

MISSING_KEY = r"^\s*(?:|\.|NA|N/A|n/a|#N/A|<NA>|NaN|nan|NULL|null|\\N)\s*$"
"""Text that means no group or no id. Its case counts, since "Na" and "Nan" are names."""


class Array(Protocol):
    """A Series of Polars or pandas, or a NumPy array."""

    def __array__(self) -> Any: ...
    def __len__(self) -> int: ...


Input: TypeAlias = str | pl.Expr | float | Array
"""A column name, an expression, a number, or values: a Series of Polars or pandas, or an array."""


def describe(role: str, value: object) -> str:
    """What a message calls an input, such as "sensitivity (column 'Se')"."""
    columns = []
    if isinstance(value, str):
        columns = [value]
    elif isinstance(value, pl.Expr):
        columns = list(dict.fromkeys(value.meta.root_names()))
    if not columns:
        return role
    return f"{role} (column {', '.join(map(repr, columns))})"


def is_number(value: object) -> bool:
    """Whether the value is one real number. A Boolean does not count."""
    return isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool)


def _is_one_dimensional_array(value: object) -> bool:
    if not hasattr(value, "__array__"):
        return False
    return not hasattr(value, "shape") or len(value.shape) == 1


def as_expr(value: object, role: str) -> pl.Expr:
    """An input as an expression of one column. Its type and its values are not checked."""
    if isinstance(value, str):
        return column(value)
    if is_number(value):
        return pl.lit(value)
    if _is_one_dimensional_array(value):
        return pl.lit(pl.Series(cast(Any, value)))
    if not isinstance(value, pl.Expr):
        raise ArgumentTypeError(
            f"{role} must be a column name, an expression or a number, got {value!r}"
        )
    if value.meta.has_multiple_outputs():
        return _only_match(value, role)
    return value


def _only_match(selector: pl.Expr, role: str) -> pl.Expr:
    """The one column that a selector matches. The expression raises if it matches several.

    What a selector matches is known only once there is a frame. If that is one column, the
    condition below is a constant, and Polars drops the Python call from the plan.
    """
    matches_one = pl.dtype_of(pl.concat_arr(selector.is_null())).arr.width() == 1
    match = pl.coalesce(selector)
    refusal = pl.struct(selector).map_batches(
        functools.partial(_only_field, role), pl.dtype_of(match), is_elementwise=True
    )
    return pl.when(matches_one).then(match).otherwise(refusal)


def _only_field(role: str, struct: pl.Series) -> pl.Series:
    names = struct.struct.fields
    if len(names) > 1:
        raise PrevalenceError(
            f"{role} must be one column, got {listing(names)}: make one call for each"
        )
    return struct.struct[0]


def raise_if_literal_fails(check: Term) -> Term:
    """Return the check, after running it at once if it is strict and needs no data.

    So `pp.rates(90, 0.9)` raises on the line that has the mistake, and not in a later `collect`.
    """
    if check.detail.strict and not check.varies:
        message = pl.select(native.to_expr(first_failure_message([check]), "message")).item()
        if message:
            raise InvalidValueError(message)
    return check


def read(value: Input | Term, role: str, domain: Domain, *, strict: bool = True) -> Term:
    """An input as a Float64 term, checked to lie in the domain.

    `role` names it in a message, as in "sensitivity". A term is taken as checked already.
    """
    if isinstance(value, Term):
        return value
    if not is_number(value):
        return in_range(read_float(value, role), describe(role, value), domain, strict=strict)
    number = float(value)  # type: ignore[arg-type]
    if domain.low <= number <= domain.high:
        return tag(role, constant(number))
    return raise_if_literal_fails(in_range(constant(number), role, domain, strict=strict))


def read_float(value: Input, role: str) -> Term:
    """An input as a Float64 term. It must have a numeric type, but may have any values."""
    expr = as_expr(value, role)
    source = from_column(expr.meta.output_name()) if expr.meta.is_column() else opaque(expr)
    return Term(Op.FLOAT, source, detail=describe(role, value))


def read_number(value: object, role: str, domain: Domain = ANY) -> float:
    """An argument that must be a plain number in the domain: not a column, None or NaN."""
    number = float(cast(float, value)) if is_number(value) else math.nan
    if math.isnan(number):
        raise ArgumentTypeError(f"{role} must be a number, got {value!r}")
    read(number, role, domain)  # raises if it is outside the domain
    return number


def read_confidence(confidence: float) -> float:
    """A confidence level, checked to be a number strictly between 0 and 1."""
    if not is_number(confidence):
        raise ArgumentTypeError(f"confidence must be a number such as 0.95, got {confidence!r}")
    if not 0 < confidence < 1:
        raise InvalidValueError(
            f"confidence must be strictly between 0 and 1, got {confidence}: for 95%, give 0.95"
        )
    return float(confidence)


def check_flags(**flags: object) -> None:
    """Refuse a column, or text such as "false", where True or False is meant."""
    for name, value in flags.items():
        if isinstance(value, pl.Expr | Sized):
            raise ArgumentTypeError(f"`{name}=` must be True or False, got {value!r}")
