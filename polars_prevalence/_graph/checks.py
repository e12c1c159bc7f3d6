"""Checks: terms that pass a value on in the rows where it is valid.

In any other row, a strict check raises and a lenient one (`strict=False`) gives null. A missing
value is valid.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from polars_prevalence._graph.terms import CHECKS, Op, Term, either, every, walk, where


class Domain(NamedTuple):
    """The values that an input may take, both ends included."""

    low: float
    high: float
    rule: str  # completes the message "sensitivity must be ..."
    percent_hint: str = ""  # the remedy to offer for a value that looks like a percentage


_TINY = math.ulp(0.0)  # the smallest float above 0
_HUGE = sys.float_info.max
_DIVIDE = "divide by 100"
_SAY_PERCENT = "divide by 100, or, if the whole column is, score with `percent=True`"

RATE = Domain(0.0, 1.0, "between 0 and 1", _SAY_PERCENT)
PROBABILITY = Domain(0.0, 1.0, "between 0 and 1", _DIVIDE)
# A value to aim for or to divide by, for which 0 and 1 make no sense.
TARGET = Domain(_TINY, math.nextafter(1.0, 0.0), "strictly between 0 and 1", _DIVIDE)
# A published confidence limit. Symmetric intervals get printed with ends such as 100.6%, so a
# little over 1 is allowed. Far past 1, the unit is wrong.
LIMIT = Domain(0.0, 1.25, "between 0 and 1 (up to 1.25 is clipped to 1)", _SAY_PERCENT)
COUNT = Domain(0.0, _HUGE, "finite and not negative")
POSITIVE = Domain(_TINY, _HUGE, "finite and above 0")
FINITE = Domain(-_HUGE, _HUGE, "finite")
ANY = Domain(-math.inf, math.inf, "a number")


class Range(NamedTuple):
    """The detail of an `in_range` check."""

    subject: str  # what the message calls the value, such as "sensitivity (column 'Se')"
    domain: Domain
    strict: bool


class Refusal(NamedTuple):
    """The detail of a `refuse` check."""

    message: tuple[str, ...]  # the rule, and then the text before each number that is shown
    strict: bool


def in_range(value: Term, subject: str, domain: Domain, *, strict: bool) -> Term:
    """The value, checked to lie in the domain.

    If the domain starts at 0, -0.0 becomes 0.0, because 1 / -0.0 would be minus infinity.
    """
    return Term(Op.IN_RANGE, value, detail=Range(subject, domain, strict))


def refuse(value: Term, bad: Term, *message: str | Term, strict: bool) -> Term:
    """The value, checked by a condition: a row is invalid if `bad` is true there.

    The message is the rule, and then text and terms in turn, as in `"x is too large", ", got ", x`.
    Each term is shown as its number in the invalid row.
    """
    texts = tuple(part for part in message if isinstance(part, str))
    numbers = [part for part in message if isinstance(part, Term)]
    return Term(Op.REFUSE, value, bad, *numbers, detail=Refusal(texts, strict))


def between(
    value: Term, low: Term, high: Term, rule: str, *, strict: bool, tolerance: float = 0.0
) -> Term:
    """The value, checked to lie between two limits that may differ from row to row."""
    bad = (value < low - tolerance) | (value > high + tolerance)
    return refuse(value, bad, rule, ", here ", low, " to ", high, ", got ", value, strict=strict)


def fails(check: Term) -> Term:
    """Whether a row fails a check. It is never null."""
    if check.op is Op.IN_RANGE:
        return Term(Op.OUTSIDE, check.arguments[0], detail=check.detail.domain)
    bad = check.arguments[1]
    return either(bad, 1, 0) > 0  # turns null into false


def checks_in(terms: Iterable[Term]) -> list[Term]:
    """Every check that the terms depend on."""
    return [term for term in walk(terms) if term.op in CHECKS]


def is_valid(terms: Iterable[Term]) -> Term | None:
    """Whether a row passes every lenient check that the terms depend on; None if there is none."""
    parts = walk(terms)
    failures = [fails(part) for part in parts if part.op in CHECKS and not part.detail.strict]
    # `null_if_any_invalid` can leave a term depending on an input only through its failure.
    failures += [part for part in parts if part.op is Op.OUTSIDE]
    if not failures:
        return None
    return every(~failure for failure in dict.fromkeys(failures))


def null_if_any_invalid(terms: Sequence[Term]) -> list[Term]:
    """The terms, all made null in any row where one of them fails a lenient check.

    One invalid value casts doubt on the rest of its row.
    """
    valid = is_valid(terms)
    if valid is None:
        return list(terms)
    return [where(valid, term) for term in terms]
