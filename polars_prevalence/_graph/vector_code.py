"""How the fused back end writes each operation as vector instructions.

The compiler is not allowed to reorder arithmetic, so the bits are those of the native back end,
except after `exp` and `log`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import polars as pl

from polars_prevalence._graph import vector_math
from polars_prevalence._graph.checks import Domain, Range, Refusal
from polars_prevalence._graph.loop_builder import ALL_ROWS, NAN, LoopBuilder, Number, Truth, literal
from polars_prevalence._graph.terms import Op


def _extreme(loop: LoopBuilder, function: str, values: Sequence[Number]) -> Number:
    """The least ("minnum") or greatest ("maxnum") of the values. Both functions skip NaN."""
    result = values[0]
    for value in values[1:]:
        result = loop.call(function, result, value)
    return result


def _comparison(loop: LoopBuilder, true_if: str, false_if: str, x: Number, y: Number) -> Truth:
    """True where one comparison holds, false where the other does, and null where neither does."""
    return Truth(loop.compare(true_if, x, y), loop.compare(false_if, x, y))


def _and(loop: LoopBuilder, _: None, x: Truth, y: Truth) -> Truth:
    return Truth(loop.combine("and", x.true, y.true), loop.combine("or", x.false, y.false))


def _or(loop: LoopBuilder, _: None, x: Truth, y: Truth) -> Truth:
    return Truth(loop.combine("or", x.true, y.true), loop.combine("and", x.false, y.false))


def _outside(loop: LoopBuilder, domain: Domain, x: Number) -> Truth:
    below = loop.compare("olt", x, loop.number(domain.low))
    above = loop.compare("ogt", x, loop.number(domain.high))
    outside = loop.combine("or", below, above)
    return Truth(outside, loop.combine("xor", outside, ALL_ROWS))


def _label(loop: LoopBuilder, names: tuple[str, ...], *conditions: Truth) -> Number:
    """The position of the first condition that is true, to be stored as an Enum of the names."""
    result = NAN
    for position, condition in reversed(list(enumerate(conditions))):
        result = loop.select(condition.true, literal(position), result)
    return Number(result.register, pl.Enum(names))


def _refuse(loop: LoopBuilder, check: Range | Refusal, x: Number, bad: Truth, *_: Number) -> Number:
    """The value. Where `bad` is true, a lenient check gives null and a strict one is noted."""
    if not check.strict:
        return loop.select(bad.true, NAN, x)
    loop.note_failure(bad.true)
    return x


def _in_range(loop: LoopBuilder, check: Range, x: Number) -> Number:
    bad = _outside(loop, check.domain, x)
    if check.domain.low == 0:
        x = loop.arithmetic("fadd", x, literal(0))  # turns -0.0 into 0.0
    return _refuse(loop, check, x, bad)


# Each function takes the loop, the term's detail, and then the values of its arguments. Columns and
# opaque terms are not here, because they are the loop's inputs.
LOWERINGS: dict[Op, Callable[..., Number | Truth]] = {
    Op.CONSTANT: lambda loop, number: loop.number(float.fromhex(number)),
    Op.FLOAT: lambda loop, _, x: x,
    Op.ADD: lambda loop, _, x, y: loop.arithmetic("fadd", x, y),
    Op.SUBTRACT: lambda loop, _, x, y: loop.arithmetic("fsub", x, y),
    Op.MULTIPLY: lambda loop, _, x, y: loop.arithmetic("fmul", x, y),
    Op.DIVIDE: lambda loop, _, x, y: loop.arithmetic("fdiv", x, y),
    Op.SQUARE: lambda loop, _, x: loop.arithmetic("fmul", x, x),
    Op.SQRT: lambda loop, _, x: loop.call("sqrt", x),
    Op.LOG: lambda loop, _, x: vector_math.log(loop, x),
    Op.EXP: lambda loop, _, x: vector_math.exp(loop, x),
    Op.CEIL: lambda loop, _, x: loop.call("ceil", x),
    Op.ABS: lambda loop, _, x: loop.call("fabs", x),
    Op.CLIP: lambda loop, _, x, low, high: loop.clip(x, low, high),
    Op.SMALLEST: lambda loop, _, *values: _extreme(loop, "minnum", values),
    Op.LARGEST: lambda loop, _, *values: _extreme(loop, "maxnum", values),
    Op.LESS: lambda loop, _, x, y: _comparison(loop, "olt", "oge", x, y),
    Op.AT_MOST: lambda loop, _, x, y: _comparison(loop, "ole", "ogt", x, y),
    Op.IS_KNOWN: lambda loop, _, x: _comparison(loop, "ord", "uno", x, x),
    Op.OUTSIDE: _outside,
    Op.AND: _and,
    Op.OR: _or,
    Op.NOT: lambda loop, _, x: Truth(true=x.false, false=x.true),
    Op.DEFINED: lambda loop, _, x: x,
    Op.WHERE: lambda loop, _, condition, x: loop.select(condition.true, x),
    Op.EITHER: lambda loop, _, condition, yes, no: loop.select(condition.true, yes, no),
    Op.LABEL: _label,
    Op.TAG: lambda loop, _, x: x,
    Op.IN_RANGE: _in_range,
    Op.REFUSE: _refuse,
}
