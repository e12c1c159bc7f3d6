"""Inputs: a column name, an expression or a number becomes a checked Float64 term."""

from __future__ import annotations

import functools
import math
import numbers
from decimal import Decimal
from typing import Any, Protocol, TypeAlias, cast

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, InvalidValueError, PrevalenceError, listing
from polars_prevalence._graph import native
from polars_prevalence._graph.checks import ANY, Domain, in_range
from polars_prevalence._graph.polars_ops import column, first_failure_message
from polars_prevalence._graph.terms import Op, Term, constant, from_column, opaque, tag


class Array(Protocol):
    def __array__(self) -> Any: ...
    def __len__(self) -> int: ...


Input: TypeAlias = str | pl.Expr | float | Array
"""A column name, an expression, a number, or values: a Series of Polars or pandas, or an array."""


def describe(role: str, value: object) -> str:
    """The role and where its values come from, for a message."""
    names = [value] if isinstance(value, str) else []
    if isinstance(value, pl.Expr):
        names = list(dict.fromkeys(value.meta.root_names()))
    return f"{role} (column {', '.join(map(repr, names))})" if names else role


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool)


def as_expr(value: object, role: str) -> pl.Expr:
    """An input as an expression, unchecked."""
    if isinstance(value, str):
        return column(value)
    if is_number(value):
        return pl.lit(value)
    if hasattr(value, "__array__") and len(getattr(value, "shape", "1")) == 1:
        return pl.lit(pl.Series(cast(Any, value)))
    if not isinstance(value, pl.Expr):
        raise ArgumentTypeError(
            f"{role} must be a column name, an expression or a number, got {value!r}"
        )
    if not value.meta.has_multiple_outputs():
        return value
    # What a selector matches is known only in a plan. If that is one column, Polars drops the call.
    alone = pl.dtype_of(pl.concat_arr(value.is_null())).arr.width() == 1
    only = pl.coalesce(value)
    checked = pl.struct(value).map_batches(
        functools.partial(_only_field, role), pl.dtype_of(only), is_elementwise=True
    )
    return pl.when(alone).then(only).otherwise(checked)


def _only_field(role: str, struct: pl.Series) -> pl.Series:
    if len(names := struct.struct.fields) > 1:
        raise PrevalenceError(
            f"{role} must be one column, got {listing(names)}: make one call for each"
        )
    return struct.struct[0]


def raise_if_literal_fails(check: Term) -> Term:
    """The check. If it is strict and of literals alone, it raises here and now."""
    if check.detail.strict and not check.varies:
        complaint = pl.select(native.to_expr(first_failure_message([check]), "complaint")).item()
        if complaint:
            raise InvalidValueError(complaint)
    return check


def read(value: Input | Term, role: str, domain: Domain, *, strict: bool = True) -> Term:
    """An input as a checked Float64 term. A term is taken as checked already."""
    if isinstance(value, Term):
        return value
    if not is_number(value):
        return in_range(read_float(value, role), describe(role, value), domain, strict=strict)
    number = float(value)  # type: ignore[arg-type]
    if domain.low <= number <= domain.high:
        return tag(role, constant(number))
    return raise_if_literal_fails(in_range(constant(number), role, domain, strict=strict))


def read_float(value: Input, role: str) -> Term:
    """A column or an expression as a Float64 term, whatever its values."""
    expr = as_expr(value, role)
    source = from_column(expr.meta.output_name()) if expr.meta.is_column() else opaque(expr)
    return Term(Op.FLOAT, source, detail=describe(role, value))


def read_number(value: object, role: str, domain: Domain = ANY) -> float:
    """An argument that cannot be a column, and cannot be missing."""
    if not is_number(value) or math.isnan(number := float(cast(float, value))):
        raise ArgumentTypeError(f"{role} must be a number, got {value!r}")
    read(number, role, domain)
    return number


def read_confidence(confidence: float) -> float:
    if not is_number(confidence):
        raise ArgumentTypeError(f"confidence must be a number such as 0.95, got {confidence!r}")
    if not 0 < confidence < 1:
        raise InvalidValueError(
            f"confidence must be strictly between 0 and 1, got {confidence}: for 95%, give 0.95"
        )
    return float(confidence)
