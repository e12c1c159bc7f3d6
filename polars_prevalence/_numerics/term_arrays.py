"""Compute terms on NumPy arrays.

The search computes one formula thousands of times, on small batches. Polars would take longer to
plan each call than to run it, and compiling would take longer than the whole search.

A missing value is NaN. A condition is 0 for false, ½ for unknown and 1 for true, so that "and" is
the least of two, "or" the greatest, and "not" the complement.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from polars_prevalence._graph.terms import Op, Term, walk
from polars_prevalence._numerics.arrays import Floats


def _compared(comparison: np.ufunc, x: Floats, y: Floats) -> Floats:
    return np.where(np.isnan(x) | np.isnan(y), 0.5, comparison(x, y))


_FUNCTIONS: dict[Op, Callable[..., Any]] = {
    Op.ADD: np.add,
    Op.SUBTRACT: np.subtract,
    Op.MULTIPLY: np.multiply,
    Op.DIVIDE: np.divide,
    Op.SQUARE: np.square,
    Op.SQRT: np.sqrt,
    Op.LOG: np.log,
    Op.EXP: np.exp,
    Op.CEIL: np.ceil,
    Op.ABS: np.abs,
    Op.CLIP: lambda x, low, high: x.clip(low, high),
    Op.SMALLEST: lambda *values: functools.reduce(np.fmin, values),
    Op.LARGEST: lambda *values: functools.reduce(np.fmax, values),
    Op.LESS: functools.partial(_compared, np.less),
    Op.AT_MOST: functools.partial(_compared, np.less_equal),
    Op.IS_KNOWN: lambda x: 1.0 - np.isnan(x),
    Op.AND: np.minimum,
    Op.OR: np.maximum,
    Op.NOT: lambda condition: 1 - condition,
    Op.DEFINED: lambda x: x,
    Op.WHERE: lambda condition, x: np.where(condition == 1, x, np.nan),
    Op.EITHER: lambda condition, yes, no: np.where(condition == 1, yes, no),
    Op.TAG: lambda x: x,
}


class ArrayProgram:
    """Numeric terms, ready to be computed. Their inputs must have been checked already."""

    def __init__(self, outputs: Mapping[str, Term]) -> None:
        terms = walk(outputs.values())
        place = {term: position for position, term in enumerate(terms)}
        self._outputs = {name: place[term] for name, term in outputs.items()}
        self._columns = {place[term]: term.detail for term in terms if term.op is Op.COLUMN}
        self._constants: list[Any] = [
            np.float64.fromhex(term.detail) if term.op is Op.CONSTANT else None for term in terms
        ]
        # Each array is let go after its last use, so that the rest stay in the processor's cache.
        last_use = {place[argument]: term for term in terms for argument in term.arguments}
        for position in self._outputs.values():
            last_use.pop(position, None)
        self._steps = []
        for term in terms:
            if term.arguments:
                arguments = [place[argument] for argument in term.arguments]
                finished = [position for position in arguments if last_use.get(position) is term]
                self._steps.append((place[term], _FUNCTIONS[term.op], arguments, finished))

    def __call__(
        self, column: Callable[[str], Any], rows: int | tuple[int, ...]
    ) -> dict[str, Floats]:
        """Compute the outputs. `column` gives each input by name: an array, or a NumPy number."""
        values = self._constants.copy()
        for position, name in self._columns.items():
            values[position] = column(name)
        with np.errstate(all="ignore"):
            for position, function, arguments, finished in self._steps:
                values[position] = function(*[values[argument] for argument in arguments])
                for argument in finished:
                    values[argument] = None
        return {
            name: np.broadcast_to(values[position], rows)
            for name, position in self._outputs.items()
        }
