"""`metric`: a formula of the caller's own, which then serves wherever a metric's name does.

The function is called once, on stand-ins, which gives its formula as a term. What the built-in
metrics declare of themselves is found by computing that term along lines through all possible
tests.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, overload

import polars as pl

from polars_prevalence._errors import (
    ArgumentTypeError,
    OptionError,
    PrevalenceError,
    UnavailableError,
)
from polars_prevalence._graph.backends import to_expr
from polars_prevalence._graph.inputs import is_number
from polars_prevalence._graph.terms import ONE, Op, Term, constant, from_column, substitute, walk
from polars_prevalence._metrics.declaration import METHODS_OF_RANKINGS, Best, Metric, Shape
from polars_prevalence._metrics.state import CELLS, Formulas, Needs

_AXES = ("sensitivity", "specificity", "prevalence")
_INPUTS = {name: from_column(name) for name in (*_AXES, *CELLS)}
_TAKEN_NAMES = (*METHODS_OF_RANKINGS, "testing_cost", "cost_per_case")


class Quantity:
    """A rate or a cell of the test that a `metric` is given, or arithmetic on those.

    It takes ``+ - * / **`` with numbers and with other quantities, and ``abs``.
    """

    def __init__(self, term: Term) -> None:
        self._term = term

    def sqrt(self) -> Quantity:
        """The square root."""
        return Quantity(self._term.sqrt())

    def log(self) -> Quantity:
        """The natural logarithm."""
        return Quantity(self._term.log())

    def exp(self) -> Quantity:
        """The exponential."""
        return Quantity(self._term.exp())

    def __add__(self, other: Quantity | float) -> Quantity:
        return Quantity(self._term + _term_of(other))

    def __sub__(self, other: Quantity | float) -> Quantity:
        return Quantity(self._term - _term_of(other))

    def __rsub__(self, other: float) -> Quantity:
        return Quantity(_term_of(other) - self._term)

    def __mul__(self, other: Quantity | float) -> Quantity:
        return Quantity(self._term * _term_of(other))

    def __truediv__(self, other: Quantity | float) -> Quantity:
        return Quantity(self._term / _term_of(other))

    def __rtruediv__(self, other: float) -> Quantity:
        return Quantity(_term_of(other) / self._term)

    def __pow__(self, power: Quantity | float) -> Quantity:
        if isinstance(power, Quantity) or not is_number(power) or 2 * power % 1 != 0:
            return (self.log() * power).exp()
        if power < 0:
            return 1 / self**-power
        if power % 1:
            return self.sqrt() ** (2 * power)
        # Multiplying is exact, and serves a negative number too.
        even = Quantity(ONE) if power < 2 else Quantity(self._term.squared()) ** (power // 2)
        return even * self if power % 2 else even

    def __rpow__(self, base: float) -> Quantity:
        return Quantity(_term_of(base)) ** self

    def __neg__(self) -> Quantity:
        return 0 - self

    def __abs__(self) -> Quantity:
        return Quantity(abs(self._term))

    __radd__ = __add__
    __rmul__ = __mul__

    def _refuse_condition(self, *_: object) -> NoReturn:
        raise ArgumentTypeError(
            "a metric is one formula for every row, so it cannot use `if`, a comparison, min or "
            "max. The greater of a and b is (a + b + abs(a - b)) / 2"
        )

    __bool__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _refuse_condition

    def __float__(self) -> NoReturn:
        raise ArgumentTypeError(
            "a metric's quantities are not numbers yet: write x.sqrt(), x.log() or x.exp() in "
            "place of the functions of `math`"
        )


def _term_of(value: object) -> Term:
    if isinstance(value, Quantity):
        return value._term
    if not is_number(value):
        raise ArgumentTypeError(
            f"a metric is made of its test's quantities and of numbers, got {value!r}"
        )
    return constant(value)


@dataclass(frozen=True, eq=False)
class Quantities:
    """What a `metric` is given: a test's rates, and its four cells as shares of the people."""

    sensitivity: Quantity
    specificity: Quantity
    prevalence: Quantity
    tp: Quantity
    fp: Quantity
    fn: Quantity
    tn: Quantity

    if not TYPE_CHECKING:  # so that a type checker finds the mistake too

        def __getattr__(self, name: str) -> NoReturn:
            raise UnavailableError(
                f"a metric's test has no {name}: write it with {', '.join(_INPUTS)}, as the PPV is "
                "test.tp / (test.tp + test.fp)"
            )


@dataclass(frozen=True, eq=False, repr=False)
class OwnMetric:
    """A metric of your own. Make one with `pp.metric`.

    Call it on a test for an expression, or inside another metric to build on it.
    """

    _entry: Metric
    _formula: Term

    def __repr__(self) -> str:
        return self._entry.name

    @overload
    def __call__(self, test: Quantities) -> Quantity: ...
    @overload
    def __call__(self, test: Formulas) -> pl.Expr: ...
    def __call__(self, test: Quantities | Formulas) -> Quantity | pl.Expr:
        if isinstance(test, Quantities):
            return Quantity(self._formula)
        if not isinstance(test, Formulas):
            raise ArgumentTypeError(f"{self!r} takes a test, such as pp.counts(), got {test!r}")
        (term,) = test._for_each_row(lambda state: (self._entry.term(state),))
        return to_expr(term, self._entry.name)


_Function = Callable[[Quantities], Quantity]


@overload
def metric(function: _Function, /) -> OwnMetric: ...
@overload
def metric(
    *, range: tuple[float, float] = ..., best: Best = ...
) -> Callable[[_Function], OwnMetric]: ...
def metric(
    function: _Function | None = None,
    /,
    *,
    range: tuple[float, float] = (-math.inf, math.inf),
    best: Best = None,
) -> OwnMetric | Callable[[_Function], OwnMetric]:
    """Make a metric of your own, with limits, verdicts, searches and a compiled loop.

    The function takes a test with `sensitivity`, `specificity` and `prevalence`, and `tp`, `fp`,
    `fn` and `tn` as shares of the people. It is called once, here. The result goes wherever a
    metric's name does, but for `Comparison.ratio`. Its column has the function's name, which a
    ``"verdict(...)"`` in the same list may use. Nothing is registered.

    Its limits are MOVER's, widened to hold its value with all the evidence moved at once. If it
    both rises and falls with a rate or the prevalence, they also allow for an extreme in between,
    and a search tries every algorithm. That is found by computing it at 2,000 values of each, so a
    spike narrower than 0.003 can be missed.

    Parameters
    ----------
    range
        Its least and greatest value, which bound its limits and any bar on it.
    best
        ``"high"`` or ``"low"``: which is better, for `scorer` and for comparing models. By default,
        the way that it moves as both rates rise, if there is just one.

    Examples
    --------
    >>> @pp.metric(range=(1, float("inf")), best="low")
    ... def alerts_per_case(test):
    ...     return (test.tp + test.fp) / test.tp
    >>> screening = pp.counts(tp=90, fn=10, fp=5, tn=95).at(0.01)
    >>> pl.select(screening.interval(alerts_per_case)).item()
    {'estimate': 6.5, 'lower': 3.3..., 'upper': 13.3...}
    """
    if best not in (None, "high", "low"):
        raise OptionError(f"`best=` must be 'high' or 'low', got {best!r}")
    is_pair = isinstance(range, tuple | list) and len(range) == 2 and all(map(is_number, range))
    if not (is_pair and range[0] < range[1]):
        raise OptionError(f"`range=` must be the least value and the greatest, got {range!r}")

    def declare(function: _Function) -> OwnMetric:
        return _declare(function, (float(range[0]), float(range[1])), best)

    return declare if function is None else declare(function)


def _declare(function: _Function, declared_range: tuple[float, float], best: Best) -> OwnMetric:
    name = getattr(function, "__name__", "")
    if not callable(function) or not name.isidentifier():
        raise ArgumentTypeError(f"a metric is a function with a name: use def, got {function!r}")
    if name in _TAKEN_NAMES:
        raise OptionError(f"{name} names a figure of another kind: give your metric another name")
    formula = _term_of(function(Quantities(**{key: Quantity(x) for key, x in _INPUTS.items()})))
    read = {key for key, term in _INPUTS.items() if term in walk([formula])}
    if not read:
        raise PrevalenceError(f"{name} reads nothing of its test, so it is the same for all")

    shape, is_free_of_scale = _shape_of(formula, name, declared_range)
    needs = Needs.NOTHING
    if read - {"sensitivity", "specificity"}:
        needs |= Needs.PREVALENCE
    if read & {"specificity", "prevalence", "tn"} or not is_free_of_scale:
        needs |= Needs.TRUE_NEGATIVES
    method = functools.partial(_of_test, formula, is_free_of_scale)
    entry = Metric(name, method, needs, declared_range, best=best or shape.best, shape=shape)
    return OwnMetric(entry, formula)


def _of_test(formula: Term, is_free_of_scale: bool, test: Formulas) -> Term:
    """Put a test in the place of the stand-ins."""
    state = test._state
    sensitivity, specificity, prevalence = (_INPUTS[name] for name in _AXES)
    given = {sensitivity: state.sensitivity, specificity: state.specificity}
    given |= {1 - sensitivity: state.fnr, 1 - specificity: state.fpr}  # these lose no digits
    if state.cells is not None:
        people = ONE if is_free_of_scale else state.cells.total
        given[prevalence] = state.cells.cases / state.cells.total
        given |= {_INPUTS[name]: getattr(state.cells, name) / people for name in CELLS}
    return substitute(formula, given)


def _shape_of(formula: Term, name: str, declared_range: tuple[float, float]) -> tuple[Shape, bool]:
    """Return how a formula rises and falls, and whether counts serve it as well as shares do."""
    import numpy as np

    from polars_prevalence._numerics.term_arrays import ArrayProgram

    divisors = [term.arguments[1] for term in walk([formula]) if term.op is Op.DIVIDE]
    program = ArrayProgram({"value": formula} | {str(i): x for i, x in enumerate(divisors)})
    rises, falls, turns, poles = set(), set(), set(), set()
    is_free_of_scale = True
    for axis, inputs in _lines():
        shape = inputs["tp"].shape
        found = program(inputs.__getitem__, shape)
        value = found.pop("value")
        poles |= {divisors[int(i)] for i, x in found.items() if (x < 0).any() and (x > 0).any()}
        low, high = declared_range
        outside = value[
            (value < low - 1e-6 * (1 + abs(low))) | (value > high + 1e-6 * (1 + abs(high)))
        ]
        if outside.size:
            raise OptionError(f"{name} can be {outside[0]:.6g}, which is outside its `range=`")
        with np.errstate(all="ignore"):
            steps = np.diff(value)
            rounding = 1e-10 * np.fmin(abs(value[..., 1:]), abs(value[..., :-1]))
        goes_up, goes_down = (steps > rounding).any(axis=-1), (steps < -rounding).any(axis=-1)
        rises |= {axis} if goes_up.any() else set()
        falls |= {axis} if goes_down.any() else set()
        turns |= {axis} if (goes_up & goes_down).any() else set()
        doubled = inputs | {cell: 2 * inputs[cell] for cell in CELLS}
        as_counts = program(doubled.__getitem__, shape)["value"]
        is_free_of_scale &= np.allclose(value, as_counts, rtol=1e-12, atol=0, equal_nan=True)

    rates = set(_AXES[:2])
    best: Best = None
    if bool(rises & rates) != bool(falls & rates):
        best = "high" if rises & rates else "low"
    crossing = tuple(functools.partial(_of_test, term, is_free_of_scale) for term in poles)
    return Shape(best, frozenset(turns), crossing), is_free_of_scale


def _lines() -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield arrays of tests whose last dimension runs along a rate, or along the prevalence."""
    import numpy as np

    along = 1 / (1 + np.exp(-np.linspace(-12, 12, 2000)))
    across = np.array([1e-4, 0.011, 0.13, 0.37, 0.61, 0.83, 0.94, 0.991, 0.9999])
    for axis in _AXES:
        others = [name for name in _AXES if name != axis]
        grids = np.meshgrid(across, across, along, indexing="ij")
        inputs = dict(zip([*others, axis], grids, strict=True))
        a, b, p = (inputs[name] for name in _AXES)
        cells = (a * p, (1 - b) * (1 - p), (1 - a) * p, b * (1 - p))
        yield axis, inputs | dict(zip(CELLS, cells, strict=True))
