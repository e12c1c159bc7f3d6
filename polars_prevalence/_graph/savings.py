"""When `auto` compiles: once the time that a loop would have saved exceeds the time to compile."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable

import polars as pl

from polars_prevalence._graph.terms import Op, Term, walk

# All in seconds, on one thread. Polars makes a pass over the rows for each term, and the loop saves
# most of that.
_SAVED_PER_TERM_AND_ROW = 0.45e-9
_TO_IMPORT_THE_COMPILER = 0.2
_TO_COMPILE = 0.02
_TO_COMPILE_PER_TERM = 0.3e-3

_MOST_FORMULAS = 256
_SAVED: dict[tuple[Op, ...], float] = {}


def formula_of(terms: Iterable[Term]) -> tuple[Op, ...]:
    """What a loop is known by: its operations, since columns and numbers are not compiled in."""
    return tuple(term.op for term in walk(terms))


def repays_compiling(formula: tuple[Op, ...], rows: int) -> bool:
    """Add this many rows to a formula's total, and say whether it is time to compile."""
    # Threads shorten the native run, though less than in proportion, because memory limits it.
    saving = _SAVED_PER_TERM_AND_ROW * rows * len(formula) / math.sqrt(pl.thread_pool_size())
    if len(_SAVED) > _MOST_FORMULAS:
        _SAVED.clear()
    total = _SAVED[formula] = _SAVED.get(formula, 0.0) + saving

    cost = _TO_COMPILE + _TO_COMPILE_PER_TERM * len(formula)
    if "polars_prevalence._graph.kernel" not in sys.modules:
        cost += _TO_IMPORT_THE_COMPILER
    return total > cost
