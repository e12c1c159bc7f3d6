"""Checks: terms that pass a value on where it is valid, and raise or give null elsewhere."""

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
    rule: str
    percent_hint: str = ""


_TINY, _HUGE = math.ulp(0.0), sys.float_info.max
_DIVIDE = "divide by 100"
_SAY_PERCENT = "divide by 100, or score with `percent=True`"

RATE = Domain(0.0, 1.0, "between 0 and 1", _SAY_PERCENT)
PROBABILITY = Domain(0.0, 1.0, "between 0 and 1", _DIVIDE)
TARGET = Domain(_TINY, math.nextafter(1.0, 0.0), "strictly between 0 and 1", _DIVIDE)
# Symmetric intervals get printed with ends such as 100.6%. Far past 1, the unit is wrong.
LIMIT = Domain(0.0, 1.25, "between 0 and 1 (up to 1.25 is clipped to 1)", _SAY_PERCENT)
COUNT = Domain(0.0, _HUGE, "finite and not negative")
POSITIVE = Domain(_TINY, _HUGE, "finite and above 0")
FINITE = Domain(-_HUGE, _HUGE, "finite")
ANY = Domain(-math.inf, math.inf, "a number")


class Range(NamedTuple):
    subject: str
    domain: Domain
    strict: bool


class Refusal(NamedTuple):
    message: tuple[str, ...]  # the rule, and the text before each value that it shows
    strict: bool


def in_range(value: Term, subject: str, domain: Domain, *, strict: bool) -> Term:
    """The value, checked. Where the domain starts at 0, -0.0 becomes 0.0: 1 / -0.0 is -inf."""
    return Term(Op.IN_RANGE, value, detail=Range(subject, domain, strict))


def refuse(value: Term, bad: Term, *message: str | Term, strict: bool) -> Term:
    """The value, unless `bad` is true. The message is a rule, then text and numbers in turn."""
    words = tuple(part for part in message if isinstance(part, str))
    shown = (part for part in message if isinstance(part, Term))
    return Term(Op.REFUSE, value, bad, *shown, detail=Refusal(words, strict))


def between(
    value: Term, low: Term, high: Term, rule: str, *, strict: bool, tolerance: float = 0.0
) -> Term:
    """The value, checked against limits that depend on the row."""
    bad = (value < low - tolerance) | (value > high + tolerance)
    return refuse(value, bad, rule, ", here ", low, " to ", high, ", got ", value, strict=strict)


def fails(check: Term) -> Term:
    """Whether a row fails a check. It is never null."""
    if check.op is Op.IN_RANGE:
        return Term(Op.OUTSIDE, check.arguments[0], detail=check.detail.domain)
    return either(check.arguments[1], 1, 0) > 0


def checks_in(terms: Iterable[Term]) -> list[Term]:
    return [term for term in walk(terms) if term.op in CHECKS]


def is_valid(terms: Iterable[Term]) -> Term | None:
    """Whether a row passes the lenient checks under the terms; None if there is no such check."""
    under = list(walk(terms))
    failures = [fails(term) for term in under if term.op in CHECKS and not term.detail.strict]
    failures += [term for term in under if term.op is Op.OUTSIDE]  # of an input that only voids
    passes = [~failure for failure in dict.fromkeys(failures)]
    return every(passes) if passes else None


def null_if_any_invalid(terms: Sequence[Term]) -> list[Term]:
    """One invalid value discredits its whole row: with lenient checks, null all the terms there."""
    valid = is_valid(terms)
    return [term if valid is None else where(valid, term) for term in terms]
