"""Terms: formulas held as a graph, so that they can be inspected, changed and computed.

A term is an operation (`Op`) on other terms. `from_column("a") * 2` computes nothing: it gives a
term. Equal sub-formulas are one object, so a back end computes each only once. Each back end has a
table that "lowers", or translates, every operation: `polars_ops` into Polars expressions, and
`vector_code` into one compiled loop.

Inside a formula, a missing or undefined value may be NaN or null, and no operation tells the two
apart. Comparisons give null for both, and `defined` turns NaN into null on the way out.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from enum import Enum, auto
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import polars as pl

Operand: TypeAlias = "Term | float"


class Op(Enum):
    """What a term does with its arguments. Some operations need a `detail` besides."""

    CONSTANT = auto()  # The detail is the number in hexadecimal, so that one NaN equals another.
    COLUMN = auto()  # The detail is the column's name.
    OPAQUE = auto()  # The detail is a function of Polars expressions: see `opaque`.
    # A column or opaque term, cast to Float64. The detail is what to call it in the error if it is
    # not numeric, or None if it is known to be numeric.
    FLOAT = auto()

    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    SQUARE = auto()
    SQRT = auto()
    LOG = auto()
    EXP = auto()
    CEIL = auto()
    ABS = auto()
    CLIP = auto()
    SMALLEST = auto()
    LARGEST = auto()

    LESS = auto()
    AT_MOST = auto()
    IS_KNOWN = auto()
    OUTSIDE = auto()  # Whether a value lies outside a `Domain`, which is the detail.
    AND = auto()
    OR = auto()
    NOT = auto()

    DEFINED = auto()
    WHERE = auto()
    EITHER = auto()
    LABEL = auto()  # The detail is the names of the labels.

    TAG = auto()  # The detail is any label: see `tag`.
    IN_RANGE = auto()  # The detail is a `checks.Range`.
    REFUSE = auto()  # The detail is a `checks.Refusal`.

    # Terms are hashed often, and Enum's own hash is slow because it is written in Python.
    __hash__ = object.__hash__


SOURCES = frozenset({Op.COLUMN, Op.OPAQUE})
"""The operations through which data enters a formula."""

CHECKS = frozenset({Op.IN_RANGE, Op.REFUSE})
"""The operations that validate a value."""

# Every term that is in use, by its operation, detail and arguments.
_EXISTING: WeakValueDictionary[tuple[Any, ...], Term] = WeakValueDictionary()
_EXISTING_LOCK = threading.RLock()


class Term:
    """An operation on other terms. Building the same one twice gives the same object.

    Arithmetic, `<`, `<=`, `>`, `>=`, `&`, `|` and `~` build terms, as they build expressions in
    Polars. `==` does not: it says whether two terms are the same formula.
    """

    __slots__ = ("__weakref__", "arguments", "detail", "op", "varies")
    op: Op
    arguments: tuple[Term, ...]
    detail: Any
    varies: bool  # False for a formula of constants alone, which is the same in every row

    def __new__(cls, op: Op, *operands: Operand, detail: Hashable = None) -> Term:
        arguments = tuple([x if isinstance(x, Term) else constant(x) for x in operands])
        argument_ids = list(map(id, arguments))
        if op is Op.ADD or op is Op.MULTIPLY:
            argument_ids.sort()  # so that a + b and b + a are one term
        key = (op, detail, *argument_ids)
        with _EXISTING_LOCK:
            term = _EXISTING.get(key)
            if term is None:
                term = object.__new__(cls)
                term.op = op
                term.arguments = arguments
                term.detail = detail
                term.varies = any(x.varies for x in arguments) if arguments else op in SOURCES
                _EXISTING[key] = term
        return term

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Unpickle through `__new__`, so that equal terms are one object in that process too."""
        return (self.op, *self.arguments), {"detail": self.detail}

    def __getstate__(self) -> None:
        """Pickle nothing more, since `__new__` sets every attribute."""

    def __bool__(self) -> bool:
        raise TypeError("a term has no truth value: use choose() or where()")

    def __add__(self, other: Operand) -> Term:
        return Term(Op.ADD, self, other)

    def __sub__(self, other: Operand) -> Term:
        return Term(Op.SUBTRACT, self, other)

    def __rsub__(self, other: float) -> Term:
        return Term(Op.SUBTRACT, other, self)

    def __mul__(self, other: Operand) -> Term:
        if self is ONE and isinstance(other, Term):
            return other
        return self if other is ONE else Term(Op.MULTIPLY, self, other)

    def __truediv__(self, other: Operand) -> Term:
        return self if other is ONE else Term(Op.DIVIDE, self, other)

    def __rtruediv__(self, other: float) -> Term:
        return Term(Op.DIVIDE, other, self)

    __radd__ = __add__
    __rmul__ = __mul__

    def __lt__(self, other: Operand) -> Term:
        return Term(Op.LESS, defined(self), defined(other))

    def __le__(self, other: Operand) -> Term:
        return Term(Op.AT_MOST, defined(self), defined(other))

    def __gt__(self, other: Operand) -> Term:
        return Term(Op.LESS, defined(other), defined(self))

    def __ge__(self, other: Operand) -> Term:
        return Term(Op.AT_MOST, defined(other), defined(self))

    def __and__(self, other: Term) -> Term:
        return Term(Op.AND, self, other)

    def __or__(self, other: Term) -> Term:
        return Term(Op.OR, self, other)

    def __invert__(self) -> Term:
        return Term(Op.NOT, self)

    def __abs__(self) -> Term:
        return Term(Op.ABS, self)

    def squared(self) -> Term:
        return Term(Op.SQUARE, self)

    def sqrt(self) -> Term:
        return Term(Op.SQRT, self)

    def log(self) -> Term:
        return Term(Op.LOG, self)

    def exp(self) -> Term:
        return Term(Op.EXP, self)

    def ceil(self) -> Term:
        return Term(Op.CEIL, self)

    def clip(self, low: float, high: float) -> Term:
        return Term(Op.CLIP, self, low, high)

    def is_known(self) -> Term:
        """True where there is a value, and false elsewhere."""
        return Term(Op.IS_KNOWN, self)


@functools.lru_cache(maxsize=256)
def constant(value: float) -> Term:
    """A number as a term. Adding 0.0 turns -0.0 into 0.0."""
    return Term(Op.CONSTANT, detail=(float(value) + 0.0).hex())


ONE = constant(1)
UNKNOWN = constant(float("nan"))


def from_column(name: str) -> Term:
    """A column as it is, with no cast and no check. For a user's column, use `inputs.read`."""
    return Term(Op.COLUMN, detail=name)


class _Expression:
    """A function of no arguments that returns an expression.

    Two of them are equal if their expressions are, so that equal expressions become one term.
    """

    def __init__(self, expr: pl.Expr) -> None:
        self._expr = expr

    def __call__(self) -> pl.Expr:
        return self._expr

    def __hash__(self) -> int:
        return hash(self._expr.meta)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._expr.meta.eq(other._expr)


def opaque(function: pl.Expr | Callable[..., pl.Expr], *arguments: Term) -> Term:
    """A term that only Polars can compute, for what no `Op` does.

    `function` is an expression, or a function from the arguments' expressions to an expression.
    Its result must be Float64 if a formula is to do arithmetic on it. The fused back end computes
    an opaque term natively, and passes the result to its loop as an input.
    """
    detail = _Expression(function) if isinstance(function, pl.Expr) else function
    return Term(Op.OPAQUE, *arguments, detail=detail)


class _Aggregation(_Expression):
    """An expression that has one value for each group of rows."""


def aggregation(expr: pl.Expr) -> Term:
    """An `opaque` term for a sum or the like, cast to Float64. Its formulas stream in `agg`."""
    return Term(Op.OPAQUE, detail=_Aggregation(expr.cast(pl.Float64)))


def is_aggregation(term: Term) -> bool:
    """Whether the term was made by `aggregation`."""
    return isinstance(term.detail, _Aggregation)


def tag(label: Hashable, value: Term) -> Term:
    """The same value as a distinct term.

    A sensitivity of 0.9 and a specificity of 0.9 would otherwise be one term, and `substitute`
    could not replace one without the other.
    """
    return Term(Op.TAG, value, detail=label)


def defined(value: Operand) -> Term:
    """The value, with null in place of NaN."""
    if not isinstance(value, Term):
        return constant(value)
    return value if value.op is Op.DEFINED else Term(Op.DEFINED, value)


def where(condition: Term, value: Operand) -> Term:
    """The value where the condition is true, and null elsewhere."""
    return Term(Op.WHERE, condition, value)


def either(condition: Term, yes: Operand, no: Operand) -> Term:
    """`yes` where the condition is true; `no` where it is false or null."""
    return Term(Op.EITHER, condition, yes, no)


def choose(condition: Term, yes: Operand, no: Operand) -> Term:
    """`yes` where the condition is true, `no` where it is false, and null where it is null."""
    return either(condition, yes, where(~condition, no))


def smallest(*values: Operand) -> Term:
    """The least of the values that are defined."""
    return Term(Op.SMALLEST, *values)


def largest(*values: Operand) -> Term:
    """The greatest of the values that are defined."""
    return Term(Op.LARGEST, *values)


def total(values: Iterable[Term]) -> Term:
    """The sum of one or more terms."""
    first, *rest = values
    return sum(rest, first)


def every(conditions: Iterable[Term]) -> Term:
    """Whether all of one or more conditions are true."""
    first, *rest = conditions
    return first & every(rest) if rest else first


def label(**conditions: Term) -> Term:
    """The name of the first keyword whose condition is true, as an Enum; null if none is true."""
    return Term(Op.LABEL, *conditions.values(), detail=tuple(conditions))


def walk(roots: Iterable[Term], leaves: Container[Term] = ()) -> list[Term]:
    """List the roots and every term that they depend on, once, each after its arguments.

    A term in `leaves` is listed, but the walk does not go on to its arguments.
    """
    seen: dict[Term, None] = {}  # a set that keeps its order

    def visit(term: Term) -> None:
        if term not in leaves:
            for argument in term.arguments:
                if argument not in seen:
                    visit(argument)
        seen[term] = None

    for root in roots:
        visit(root)
    return list(seen)


def substitute(root: Term, replacements: Mapping[Term, Term]) -> Term:
    """The same formula with some terms replaced."""
    rebuilt = dict(replacements)
    for term in walk([root], leaves=replacements):
        if term not in rebuilt:
            arguments = [rebuilt[argument] for argument in term.arguments]
            rebuilt[term] = Term(term.op, *arguments, detail=term.detail)
    return rebuilt[root]
