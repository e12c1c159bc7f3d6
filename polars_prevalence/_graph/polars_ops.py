"""How the native back end writes each operation as a Polars expression."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Iterable

import polars as pl
import polars.selectors as cs

from polars_prevalence._graph.checks import Domain, Range, Refusal, fails
from polars_prevalence._graph.polars_errors import fail_showing, fail_where, hides_its_type
from polars_prevalence._graph.terms import Op, Term, opaque, where
from polars_prevalence._graph.type_checks import NUMERIC_RULE, require_type


def column(name: str) -> pl.Expr:
    """The column with exactly this name, even one that Polars would take for a pattern."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return pl.col(f"^{pl.escape_regex(name)}$")
    return pl.col(name)


def optional_column(name: str) -> pl.Expr:
    """The column with this name, or null if the frame has none."""
    return pl.coalesce(cs.by_name(name, require_all=False), pl.lit(None))


def divide_exactly(numerator: pl.Expr, denominator: pl.Expr | float) -> pl.Expr:
    """Divide row by row, even if the denominator is a scalar.

    Polars divides by a scalar through its reciprocal, which makes 49 / 49 miss 1. Adding a column
    of zeros to the denominator prevents that. It takes two more passes, so a formula that need not
    be exact multiplies by `1 / x` instead.
    """
    zeros = numerator.is_null().cast(pl.Float64)  # 1 only where the result is null anyway
    return numerator / (zeros + denominator)


def _to_float(subject: str | None, value: pl.Expr) -> pl.Expr:
    """Cast a number to Float64, and raise for any other type, unless `subject` is None.

    A plain cast would also turn dates and Booleans into floats.
    """
    if subject is None:
        return value.cast(pl.Float64)
    if hides_its_type(value):
        is_numeric = value.floor().is_not_null()  # Polars itself refuses this for other types
    else:
        is_numeric = require_type(value, cs.numeric(), subject, NUMERIC_RULE)
    return pl.when(is_numeric).then(value.cast(pl.Float64, strict=False))


def _label(names: tuple[str, ...], *conditions: pl.Expr) -> pl.Expr:
    """The first name whose condition is true, as an Enum."""
    dtype = pl.Enum(names)
    result = pl.lit(None, dtype)
    for name, condition in reversed(list(zip(names, conditions, strict=True))):
        result = pl.when(condition).then(pl.lit(name, dtype)).otherwise(result)
    return result


def _outside(domain: Domain, value: pl.Expr) -> pl.Expr:
    """Whether the value lies outside the domain. NaN counts as missing, and so as inside."""
    return ~value.is_between(domain.low, domain.high) & value.is_not_nan()


def _message_parts(check: Range | Refusal, *arguments: pl.Expr) -> tuple[str, list[pl.Expr]]:
    """A failed check's rule, and the expressions that give the rest of its message."""
    if isinstance(check, Refusal):
        rule, *texts = check.message
        _value, _bad, *numbers = arguments
        particulars = []
        for text, number in zip(texts, numbers, strict=True):
            particulars += [pl.lit(text), number.round_sig_figs(12)]
        return rule, particulars
    value = arguments[0]
    particulars = [pl.lit(", got "), value]
    if check.domain.percent_hint:
        hint = pl.lit(f". If that is a percentage, {check.domain.percent_hint}")
        is_like_percentage = value.is_between(1, 125, closed="right")
        particulars.append(pl.when(is_like_percentage).then(hint).otherwise(pl.lit("")))
    return f"{check.subject} must be {check.domain.rule}", particulars


def _message(check: Range | Refusal, *arguments: pl.Expr) -> pl.Expr:
    """The text that a check would raise in each row."""
    rule, particulars = _message_parts(check, *arguments)
    return pl.concat_str(pl.lit(rule), *particulars, ignore_nulls=True)


def _refuse(check: Range | Refusal, value: pl.Expr, bad: pl.Expr, *numbers: pl.Expr) -> pl.Expr:
    """The value. Where `bad` is true, a strict check raises and a lenient one gives null."""
    if not check.strict:
        return pl.when(bad).then(None).otherwise(value)
    return pl.when(bad).then(_failure(check, value, bad, *numbers)).otherwise(value)


def _failure(check: Range | Refusal, value: pl.Expr, bad: pl.Expr, *numbers: pl.Expr) -> pl.Expr:
    """An expression that raises the check's message where `bad` is true, and is otherwise null."""
    rule, particulars = _message_parts(check, value, bad, *numbers)
    if isinstance(check, Refusal):
        return fail_where(bad, rule, *particulars)
    return fail_showing(bad, rule, *particulars)


def _in_range(check: Range, value: pl.Expr) -> pl.Expr:
    """The value, checked against its domain.

    Most domains start at 0. For those, one cheap comparison looks for anything unusual, and Polars
    runs the full check only on a batch that has some.
    """
    bad = _outside(check.domain, value)
    if check.domain.low != 0:
        return _refuse(check, value, bad)
    # `bad` must stand only once: Polars would hoist a repeat out, and run it on every batch.
    # `abs` turns -0.0 into 0.0.
    if check.strict:
        fully_checked = pl.when(_failure(check, value, bad).is_null()).then(value.abs())
    else:
        fully_checked = pl.when(~bad).then(value.abs())
    return pl.when(_is_unusual(value, check.domain.high)).then(fully_checked).otherwise(value)


def _is_unusual(value: pl.Expr, high: float) -> pl.Expr:
    """Whether the value is negative, -0.0, NaN or above `high`, in one comparison.

    Read as unsigned integers, the bits of all those floats are larger than the bits of `high`.
    """
    (bits_of_high,) = struct.unpack("Q", struct.pack("d", high))
    return value.reinterpret(dtype=pl.UInt64) > pl.lit(bits_of_high, pl.UInt64)


def _full_length(value: pl.Expr) -> pl.Expr:
    """The same values, with a constant column written out in full on Polars 1.

    There, some comparisons with a constant column give one row and not all.
    """
    return value.to_physical() if pl.__version__.startswith("1.") else value


# Each function takes the term's detail, and then the expressions of its arguments.
LOWERINGS: dict[Op, Callable[..., pl.Expr]] = {
    Op.CONSTANT: lambda number: pl.lit(float.fromhex(number), pl.Float64),
    Op.COLUMN: column,
    Op.OPAQUE: lambda function, *arguments: function(*arguments),
    Op.FLOAT: _to_float,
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
    Op.SMALLEST: lambda _, *values: pl.min_horizontal(map(_full_length, values)),
    Op.LARGEST: lambda _, *values: pl.max_horizontal(map(_full_length, values)),
    Op.LESS: lambda _, x, y: x < _full_length(y),
    Op.AT_MOST: lambda _, x, y: x <= _full_length(y),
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

REPEATS_ARGUMENTS = frozenset({Op.OPAQUE, Op.OUTSIDE, Op.DEFINED, Op.IN_RANGE, Op.REFUSE})
"""The operations whose expression may repeat an argument, which is therefore computed first."""


def uses_function_of_several(term: Term) -> bool:
    """Whether the term's own expression may pass several columns to one Polars function."""
    if term.op is Op.IN_RANGE:
        return bool(term.detail.strict and term.detail.domain.percent_hint)
    return term.op in (Op.OPAQUE, Op.SMALLEST, Op.LARGEST, Op.REFUSE) and len(term.arguments) > 1


def first_failure_message(checks: Iterable[Term]) -> Term:
    """For each row, the message of the first check that it fails, or null. It does not raise."""
    messages = []
    for check in checks:
        message = opaque(functools.partial(_message, check.detail), *check.arguments)
        messages.append(where(fails(check), message))
    return opaque(pl.coalesce, *messages)
