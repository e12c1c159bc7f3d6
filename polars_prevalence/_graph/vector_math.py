"""`exp` and `log` as vector instructions. LLVM's own would call the C library once for each row.

Both take out a power of 2, and sum a short series for what is left. They are within about one unit
in the last place of the true value, and exact at exp(0) and log(1).
"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from decimal import Context, Decimal

from polars_prevalence._graph.loop_builder import FLOATS, LANES, NAN, LoopBuilder, Number, literal

_INTEGERS = f"<{LANES} x i64>"

# A Float64 is a sign bit, an exponent plus this bias, and then this many bits of fraction.
_EXPONENT_BIAS = 1023
_FRACTION_BITS = 52
# A whole number from 0 to 2^52, added to this, stands in the fraction bits of the sum.
_WHOLE_NUMBER_SHIFT = 2.0**_FRACTION_BITS

# ln 2 in two parts. The first has few enough bits that its product with any exponent is exact.
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_FORTY_DIGITS = Context(prec=40)
_LN2_LOW = float(_FORTY_DIGITS.subtract(_FORTY_DIGITS.ln(2), Decimal.from_float(_LN2_HIGH)))


def exp(loop: LoopBuilder, x: Number) -> Number:
    """e^x = 2^k · e^r, where k is the whole number nearest x / ln 2, so that |r| ≤ ln 2 / 2."""
    x = loop.clip(x, literal(-750), literal(710))  # beyond these, the result is 0 or infinity
    k = loop.call("rint", loop.arithmetic("fmul", x, literal(1 / math.log(2))))
    r = loop.call("fmuladd", k, literal(-_LN2_HIGH), x)
    r = loop.call("fmuladd", k, literal(-_LN2_LOW), r)

    # e^r = 1 + r + r² (1/2! + r/3! + ... + r¹¹/13!). The next term is below 1e-17.
    series = _polynomial(loop, r, [1 / math.factorial(n) for n in range(2, 14)])
    less_one = loop.call("fmuladd", loop.arithmetic("fmul", r, r), series, r)
    result = loop.arithmetic("fadd", literal(1), less_one)

    # 2^k itself may be too large or too small for a float, so it is applied in two halves.
    half = loop.call("floor", loop.arithmetic("fmul", k, literal(0.5)))
    for power in (half, loop.arithmetic("fsub", k, half)):
        result = loop.arithmetic("fmul", result, _power_of_two(loop, power))
    return result


def log(loop: LoopBuilder, x: Number) -> Number:
    """ln x = k ln 2 + ln(1 + f), where x = 2^k (1 + f) and 1 + f is between √½ and √2."""
    k, mantissa = _split(loop, x)
    f = loop.arithmetic("fsub", mantissa, literal(1))

    # With s = f / (2 + f), ln(1 + f) = 2 artanh s = 2s + s·t, where t = 2s²/3 + 2s⁴/5 + ...
    # Since 2s = f - s·f, that is f - s (f - t), in which the main term f has no rounding error.
    s = loop.arithmetic("fdiv", f, loop.arithmetic("fadd", f, literal(2)))
    s_squared = loop.arithmetic("fmul", s, s)
    series = _polynomial(loop, s_squared, [2 / n for n in range(3, 23, 2)])
    t_less_f = loop.arithmetic("fsub", loop.arithmetic("fmul", s_squared, series), f)

    # Add the parts from the smallest to the largest.
    result = loop.call("fmuladd", s, t_less_f, loop.arithmetic("fmul", k, literal(_LN2_LOW)))
    result = loop.arithmetic("fadd", result, f)
    result = loop.call("fmuladd", k, literal(_LN2_HIGH), result)

    result = loop.select(loop.compare("oeq", x, literal(math.inf)), x, result)
    result = loop.select(loop.compare("oeq", x, literal(0)), literal(-math.inf), result)
    return loop.select(loop.compare("oge", x, literal(0)), result, NAN)


def _polynomial(loop: LoopBuilder, x: Number, coefficients: Sequence[float]) -> Number:
    """c₀ + c₁x + c₂x² + ..., by Horner's rule."""
    result = literal(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = loop.call("fmuladd", result, x, literal(coefficient))
    return result


def _power_of_two(loop: LoopBuilder, k: Number) -> Number:
    """2^k for a whole k from -1022 to 1023, made by writing k into a float's exponent bits."""
    in_fraction = loop.arithmetic("fadd", k, literal(_WHOLE_NUMBER_SHIFT + _EXPONENT_BIAS))
    return _on_bits(loop, "shl", in_fraction, _FRACTION_BITS)


def _split(loop: LoopBuilder, x: Number) -> tuple[Number, Number]:
    """For a positive and finite x, the whole k and the m between √½ and √2 with x = 2^k · m."""
    # The very smallest floats have no exponent of their own, so they are scaled up first.
    is_subnormal = loop.compare("olt", x, literal(sys.float_info.min))
    x = loop.select(is_subnormal, loop.arithmetic("fmul", x, literal(2.0**54)), x)
    bias = loop.select(is_subnormal, literal(_EXPONENT_BIAS + 54), literal(_EXPONENT_BIAS))

    # Read the exponent bits as a number, and replace them by those of 1 to get m from 1 to 2.
    exponent_bits = _on_bits(loop, "lshr", x, _FRACTION_BITS)
    shifted = _on_bits(loop, "or", exponent_bits, _bits_of_power_of_two(_FRACTION_BITS))
    biased_exponent = loop.arithmetic("fsub", shifted, literal(_WHOLE_NUMBER_SHIFT))
    k = loop.arithmetic("fsub", biased_exponent, bias)
    fraction_bits = _on_bits(loop, "and", x, 2**_FRACTION_BITS - 1)
    m = _on_bits(loop, "or", fraction_bits, _bits_of_power_of_two(0))

    is_large = loop.compare("ogt", m, literal(math.sqrt(2)))
    k = loop.select(is_large, loop.arithmetic("fadd", k, literal(1)), k)
    m = loop.select(is_large, loop.arithmetic("fmul", m, literal(0.5)), m)
    return k, m


def _bits_of_power_of_two(k: int) -> int:
    return (k + _EXPONENT_BIAS) << _FRACTION_BITS


def _on_bits(loop: LoopBuilder, instruction: str, x: Number, operand: int) -> Number:
    """Apply an integer instruction, such as a shift, to the bits of a float."""
    bits = loop.emit(f"bitcast {FLOATS} {x.register} to {_INTEGERS}")
    changed = loop.emit(f"{instruction} {_INTEGERS} {bits}, splat (i64 {operand})")
    return Number(loop.emit(f"bitcast {_INTEGERS} {changed} to {FLOATS}"))
