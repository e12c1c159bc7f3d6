"""Each operation as a Polars expression."""

from __future__ import annotations

import functools
import itertools
import struct
from collections.abc import Callable, Iterable
from typing import Any

import polars as pl
import polars.selectors as cs

from polars_prevalence._graph.checks import Domain, Range, Refusal, fails
from polars_prevalence._graph.polars_errors import (
    NUMERIC_RULE,
    fail_where,
    hides_its_type,
    require_type,
)
from polars_prevalence._graph.terms import Op, Term, opaque, where


def column(name: str) -> pl.Expr:
    """The column with exactly this name, even one that Polars would take for a pattern."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return pl.col(f"^{pl.escape_regex(name)}$")
    return pl.col(name)


def divide_exactly(numerator: pl.Expr, denominator: pl.Expr | float) -> pl.Expr:
    """Polars divides by a scalar through its reciprocal, which makes 49 / 49 miss 1.

    This takes two more passes, so a formula that need not be exact multiplies by `1 / x` instead.
    """
    return numerator / (numerator.is_null().cast(pl.Float64) + denominator)


def _float(subject: str | None, value: pl.Expr) -> pl.Expr:
    """Cast numbers only: Polars would also turn dates and Booleans into floats."""
    if subject is None:
        return value.cast(pl.Float64)
    if hides_its_type(value):
        numeric = value.floor().is_not_null()  # Polars itself refuses this for other types
    else:
        numeric = require_type(value, cs.numeric(), subject, NUMERIC_RULE)
    return pl.when(numeric).then(value.cast(pl.Float64, strict=False))


def _label(names: tuple[str, ...], *conditions: pl.Expr) -> pl.Expr:
    dtype = pl.Enum(names)
    result = pl.lit(None, dtype)
    for name, condition in reversed(list(zip(names, conditions, strict=True))):
        result = pl.when(condition).then(pl.lit(name, dtype)).otherwise(result)
    return result


def _outside(domain: Domain, value: pl.Expr) -> pl.Expr:
    return ~value.is_between(domain.low, domain.high) & value.is_not_nan()


def _wording(check: Range | Refusal, value: pl.Expr, *others: pl.Expr) -> list[Any]:
    """The rule, and then the particulars."""
    if isinstance(check, Refusal):
        numbers = (number.round_sig_figs(12) for number in others[1:])
        pairs = zip(map(pl.lit, check.message[1:]), numbers, strict=True)
        return [check.message[0], *itertools.chain(*pairs)]
    parts = [f"{check.subject} must be {check.domain.rule}", pl.lit(", got "), value]
    if check.domain.percent_hint:
        hint = pl.lit(f". If that is a percentage, {check.domain.percent_hint}")
        parts.append(pl.when(value.is_between(1, 125, closed="right")).then(hint))
    return parts


def _complaint(check: Range | Refusal, *arguments: pl.Expr) -> pl.Expr:
    rule, *particulars = _wording(check, *arguments)
    return pl.concat_str(pl.lit(rule), *particulars, ignore_nulls=True)


def _refuse(check: Range | Refusal, value: pl.Expr, bad: pl.Expr, *shown: pl.Expr) -> pl.Expr:
    refusal = fail_where(bad, *_wording(check, value, bad, *shown)) if check.strict else None
    return pl.when(bad).then(refusal).otherwise(value)


def _in_range(check: Range, value: pl.Expr) -> pl.Expr:
    bad = _outside(check.domain, value)
    if check.domain.low != 0:
        return _refuse(check, value, bad)
    # `bad` must stand only once: a repeat would be hoisted out and run on every batch.
    if check.strict:
        slow = pl.coalesce(fail_where(bad, *_wording(check, value)), value.abs())
    else:
        slow = pl.when(~bad).then(value.abs())
    return pl.when(_unusual(value, check.domain.high)).then(slow).otherwise(value)


def _unusual(value: pl.Expr, high: float) -> pl.Expr:
    """NaN, -0.0 or outside 0 to `high`, in one comparison: as unsigned, those bits are larger."""
    (bits,) = struct.unpack("Q", struct.pack("d", high))
    return value.reinterpret(dtype=pl.UInt64) > pl.lit(bits, pl.UInt64)


def _at_length(value: pl.Expr) -> pl.Expr:
    """Polars 1 gives one row, not all, for some comparisons with a constant column."""
    return value.to_physical() if pl.__version__.startswith("1.") else value


# Each takes the term's detail, and then its arguments.
LOWERINGS: dict[Op, Callable[..., pl.Expr]] = {
    Op.CONSTANT: lambda number: pl.lit(float.fromhex(number), pl.Float64),
    Op.COLUMN: column,
    Op.OPAQUE: lambda function, *arguments: function(*arguments),
    Op.FLOAT: _float,
    Op.ADD: lambda _, x, y: x + y,
    Op.SUBTRACT: lambda _, x, y: x - y,
    Op.MULTIPLY: lambda _, x, y: x * y,
    Op.DIVIDE: lambda _, x, y: x / y,
    Op.SQUARE: lambda _, x: x.pow(2),
    Op.SQRT: lambda _, x: x.sqrt(),
    Op.LOG: lambda _, x: x.log(),
    Op.EXP: lambda _, x: x.exp(),
    Op.CEIL: lambda _, x: x.ceil(),
    Op.ABS: lambda _, x: x.abs(),
    Op.CLIP: lambda _, x, low, high: x.clip(low, high),
    Op.SMALLEST: lambda _, *values: pl.min_horizontal(map(_at_length, values)),
    Op.LARGEST: lambda _, *values: pl.max_horizontal(map(_at_length, values)),
    Op.LESS: lambda _, x, y: x < _at_length(y),
    Op.AT_MOST: lambda _, x, y: x <= _at_length(y),
    Op.IS_KNOWN: lambda _, x: x.is_not_nan().fill_null(False),
    Op.OUTSIDE: lambda domain, x: _outside(domain, x).fill_null(False),
    Op.AND: lambda _, x, y: x & y,
    Op.OR: lambda _, x, y: x | y,
    Op.NOT: lambda _, x: ~x,
    Op.DEFINED: lambda _, x: pl.when(x.is_not_nan()).then(x),
    Op.WHERE: lambda _, condition, x: pl.when(condition).then(x),
    Op.EITHER: lambda _, condition, yes, no: pl.when(condition).then(yes).otherwise(no),
    Op.LABEL: _label,
    Op.TAG: lambda _, x: x,
    Op.IN_RANGE: _in_range,
    Op.REFUSE: _refuse,
}

REUSING = frozenset({Op.OPAQUE, Op.OUTSIDE, Op.DEFINED, Op.IN_RANGE, Op.REFUSE})
"""The operations that may mention an argument more than once, so that it must be computed first."""


def first_failure_message(checks: Iterable[Term]) -> Term:
    """The text of the first of these checks that a row fails, or null. It does not raise."""
    texts = (
        where(fails(check), opaque(functools.partial(_complaint, check.detail), *check.arguments))
        for check in checks
    )
    return opaque(pl.coalesce, *texts)
