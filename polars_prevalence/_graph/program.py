"""Writing a graph of terms as one loop over its rows.

The code holds nothing from a user: columns are known by their positions, and numbers are read from
a table when the loop runs.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import NamedTuple

import polars as pl

from polars_prevalence._graph.loop_builder import LoopBuilder, Number, Truth
from polars_prevalence._graph.terms import SOURCES, Term, walk
from polars_prevalence._graph.vector_code import LOWERINGS


class Program(NamedTuple):
    """The source of a loop, and what is needed to call it.

    The loop is the function `i8 run(ptr addresses, ptr numbers, i64 vectors)`. It computes that
    many vectors of rows, and returns 0 unless a row fails a strict check.

    `addresses` is a table of 64-bit entries. It has two for each input: the address of its values,
    and whether they are Int64 and not Float64. Then it has two for each output: the address of its
    values, which must be aligned to 64 bytes, and the address of its validity bitmap.

    In a loop over a cross join, each row of the left side has a run of rows, at least a vector
    long. Every input is Float64, and its second entry is the length of a run. The loop reads one
    value past the end of a left input, and up to a vector past the end of a right one.
    """

    text: str  # in LLVM's assembly language
    inputs: tuple[Term, ...]  # the columns and opaque terms that Polars must supply
    numbers: tuple[float, ...]
    dtypes: tuple[pl.DataType, ...]  # of the outputs


def write_program(outputs: Sequence[Term], cycled: Container[Term] | None = None) -> Program:
    """Write one loop that computes all the outputs.

    With `cycled`, the rows are those of a cross join, and these inputs are of its right side.
    """
    sources = {term for term in walk(outputs) if term.op in SOURCES}
    # A source that is only an argument of an opaque term is not an input: Polars computes those.
    inputs = [term for term in walk(outputs, leaves=sources) if term in sources]
    loop = LoopBuilder()
    values: dict[Term, Number | Truth] = {}
    for term in inputs:
        if cycled is None:
            values[term] = loop.load_input()
        elif term in cycled:
            values[term] = loop.load_cycled_input()
        else:
            values[term] = loop.load_repeated_input()
    dtypes = []
    for output in outputs:
        for term in walk([output], leaves=values):
            if term not in values:
                arguments = [values[argument] for argument in term.arguments]
                values[term] = LOWERINGS[term.op](loop, term.detail, *arguments)
        # Storing each output as soon as it is known frees its registers.
        dtypes.append(loop.store_output(values[output]))
    return Program(loop.text(), tuple(inputs), tuple(loop.numbers), tuple(dtypes))
