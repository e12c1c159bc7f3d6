"""Splitting a graph into stages of Polars expressions, so that each value is computed once.

Eager Polars never merges repeated sub-expressions, and lazy Polars merges only some. So a value
that is used twice is stored under a temporary name, in a stage before those that use it. For
`tp / (tp + fp)`, where `tp = a * p`, one stage stores `a * p` and the next divides.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import polars as pl

from polars_prevalence._graph.polars_ops import LOWERINGS, REPEATS_ARGUMENTS, divide_exactly
from polars_prevalence._graph.terms import SOURCES, Op, Term, walk

# Polars' optimiser works out a formula of constants alone. So such a formula is repeated wherever
# it is used, and not stored, unless it has more operations than this.
_LARGEST_REPEATED_CONSTANT = 24


class Stages(NamedTuple):
    """Expressions by name. Each may refer to the names that earlier stages have stored."""

    temporaries: list[dict[str, pl.Expr]]  # one dictionary for each stage
    results: dict[str, pl.Expr]  # the last stage


def reads_frame(term: Term) -> bool:
    """Whether the term is a column or a caller's expression, or the cast of one to Float64."""
    return term.op is Op.FLOAT or (term.op in SOURCES and not term.arguments)


def unstaged(term: Term) -> pl.Expr:
    """The term as one nested expression, in which a value that is used twice is repeated."""
    return LOWERINGS[term.op](term.detail, *map(unstaged, term.arguments))


def split_into_stages(
    outputs: Mapping[str, Term], refer_to: Callable[[str], pl.Expr], prefix: str, *, in_struct: bool
) -> Stages:
    """Write the outputs as stages of expressions.

    The temporaries' names start with `prefix`, and `refer_to` reads one back: it is `pl.col` if
    they will be a frame's columns, and `pl.field` if they will be a struct's fields. In a struct,
    the first stage holds everything that reads the frame, and the later stages read only fields.
    """
    frame_readers = set(filter(reads_frame, walk(outputs.values())))
    terms = walk(outputs.values(), leaves=frame_readers)
    inexact = _divisions_that_may_be_by_a_scalar(terms)
    uses = _count_uses(terms, outputs.values(), inexact)
    stage_of = _assign_stages(terms, uses, in_struct=in_struct)
    slot_of = _assign_slots(terms, outputs.values(), stage_of)

    stage_count = max(stage_of.values(), default=-1) + 1
    temporaries: list[dict[str, pl.Expr]] = [{} for _ in range(stage_count)]
    exprs: dict[Term, pl.Expr] = {}
    for term in terms:
        if term in frame_readers:
            expr = unstaged(term)
        else:
            arguments = [exprs[argument] for argument in term.arguments]
            if term in inexact:
                expr = divide_exactly(*arguments)
            else:
                expr = LOWERINGS[term.op](term.detail, *arguments)
        if term in stage_of:
            name = f"{prefix}{slot_of[term]}"
            temporaries[stage_of[term]][name] = expr
            expr = refer_to(name)
        exprs[term] = expr
    return Stages(temporaries, {name: exprs[term] for name, term in outputs.items()})


def _divisions_that_may_be_by_a_scalar(terms: list[Term]) -> set[Term]:
    """The divisions that need `divide_exactly`.

    Any input may turn out to be a scalar, such as a constant column. If the numerator reads an
    input that the denominator does not, it could then be a full column over a scalar.
    """
    inputs_of: dict[Term, frozenset[Term]] = {}
    divisions = set()
    for term in terms:
        if reads_frame(term):
            inputs_of[term] = frozenset([term])
            continue
        inputs_of[term] = frozenset().union(*[inputs_of[argument] for argument in term.arguments])
        if term.op is Op.DIVIDE:
            numerator, denominator = term.arguments
            if not inputs_of[numerator] <= inputs_of[denominator]:
                divisions.add(term)
    return divisions


def _count_uses(terms: list[Term], outputs: Iterable[Term], inexact: set[Term]) -> Counter[Term]:
    """How often each term's expression would be written out. Only "more than once" matters."""
    uses = Counter(outputs)
    for term in terms:
        for argument in term.arguments:
            uses[argument] += 2 if term.op in REPEATS_ARGUMENTS else 1
    for division in inexact:
        uses[division.arguments[0]] += 1  # `divide_exactly` repeats the numerator
    return uses


def _assign_stages(terms: list[Term], uses: Counter[Term], *, in_struct: bool) -> dict[Term, int]:
    """Choose the terms to store, and give each the earliest stage that can compute it."""
    stage_of: dict[Term, int] = {}
    usable_from: dict[Term, int] = {}  # the first stage that can use the term
    size: dict[Term, int] = {}  # the operations in its expression; a stored term counts as one
    for term in terms:
        if reads_frame(term):
            usable_from[term] = 0
            size[term] = 1
            is_stored = in_struct or (uses[term] > 1 and term.op is not Op.COLUMN)
        else:
            usable_from[term] = max([usable_from[x] for x in term.arguments], default=0)
            size[term] = sum([size[x] for x in term.arguments])
            if term.op is not Op.TAG:  # a tag adds nothing to the expression
                size[term] += 1
            largest_repeated = 1 if term.varies else _LARGEST_REPEATED_CONSTANT
            is_stored = uses[term] > 1 and size[term] > largest_repeated
        if is_stored:
            stage_of[term] = usable_from[term]
            usable_from[term] += 1
            size[term] = 1
    return stage_of


def _assign_slots(
    terms: list[Term], outputs: Iterable[Term], stage_of: dict[Term, int]
) -> dict[Term, int]:
    """Give each stored term a slot: the number in its temporary name.

    A slot is used again once no later stage reads it, because Polars plans a wide struct slowly.
    """
    after_every_stage = len(terms)
    last_read = dict.fromkeys(outputs, after_every_stage)
    for term in reversed(terms):
        # A term that is not stored is computed inside the expressions that use it.
        computed_in = stage_of.get(term, last_read[term])
        for argument in term.arguments:
            last_read[argument] = max(last_read.get(argument, 0), computed_in)

    slot_of: dict[Term, int] = {}
    occupied: list[tuple[int, int]] = []  # a heap of (the stage that last reads a slot, the slot)
    for term in sorted(stage_of, key=lambda term: stage_of[term]):
        # A slot is not free in the stage that last reads it: Polars would give the expressions
        # that read the old value the type of the new one.
        if occupied and occupied[0][0] < stage_of[term]:
            _, slot = heapq.heappop(occupied)
        else:
            slot = len(occupied)
        slot_of[term] = slot
        heapq.heappush(occupied, (last_read[term], slot))
    return slot_of
