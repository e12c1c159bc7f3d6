"""The fused back end: terms as one compiled loop, which Polars calls on each batch of rows."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from polars_prevalence._errors import require
from polars_prevalence._graph import native
from polars_prevalence._graph.caching import cached_by_terms
from polars_prevalence._graph.staging import unstaged
from polars_prevalence._graph.terms import Term, from_column, substitute
from polars_prevalence._graph.vector_code import write_program


def to_expr(term: Term, name: str) -> pl.Expr:
    """The term as one expression with this name."""
    return _expression({name: term}, False).alias(name)


def to_struct(fields: Mapping[str, Term], name: str) -> pl.Expr:
    """The terms as the fields of one struct expression, all computed by one loop."""
    return _expression(fields, True).alias(name)


def with_terms(frame: pl.LazyFrame, outputs: Mapping[str, Term], prefix: str) -> pl.LazyFrame:
    """Add the terms to the frame as columns, with a temporary one that is named by the prefix."""
    packed = pl.col(prefix)
    columns = [packed.struct[position].alias(name) for position, name in enumerate(outputs)]
    return frame.with_columns(to_struct(outputs, prefix)).with_columns(columns)


@cached_by_terms
def _expression(outputs: Mapping[str, Term], as_struct: bool) -> pl.Expr:
    """An expression that computes the loop's inputs natively, and calls the loop on them."""
    function = _BatchFunction(outputs, as_struct)
    inputs = [
        native.to_expr(term, "input") if term.arguments else unstaged(term)
        for term in function.program.inputs
    ]
    return pl.map_batches(inputs, function, function.dtype, is_elementwise=True)


class _BatchFunction:
    """What Polars calls on each batch. It gives a struct of the outputs, or else the only one.

    It must not keep the expression that calls it. That would be a reference cycle through Polars'
    Rust code, which Python's garbage collector cannot see, so nothing in it would ever be freed.
    """

    def __init__(self, outputs: Mapping[str, Term], as_struct: bool) -> None:
        self._outputs = dict(outputs)
        self._as_struct = as_struct
        self.program = write_program(list(outputs.values()))
        self._schema = dict(zip(outputs, self.program.dtypes, strict=True))
        self.dtype = pl.Struct(self._schema) if as_struct else self.program.dtypes[0]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the terms and not the kernel: each process compiles for its own processor."""
        return _BatchFunction, (self._outputs, self._as_struct)

    @functools.cached_property
    def _kernel(self) -> Any:
        """The compiled loop. It is compiled for the first batch, and not when the plan is built."""
        require("llvmlite.binding", "fast")
        from polars_prevalence._graph.kernel import Kernel

        return Kernel(self.program)

    def __call__(self, inputs: Sequence[pl.Series], **_: object) -> pl.Series:
        inputs = _broadcast(inputs)
        arrays = None
        if all(series.dtype.is_numeric() or series.dtype == pl.Null for series in inputs):
            arrays = self._kernel(inputs, inputs[0].len())
        if arrays is None:
            results = self._compute_natively(inputs)
        else:
            results = [
                _to_series(name, values, dtype)
                for (name, dtype), values in zip(self._schema.items(), arrays, strict=True)
            ]
        return pl.DataFrame(results).to_struct() if self._as_struct else results[0]

    def _compute_natively(self, inputs: Sequence[pl.Series]) -> list[pl.Series]:
        """Compute a batch that the loop cannot, usually to raise the right error for it.

        The loop only notes that some value is invalid. The native back end says which, and why.
        """
        frame = pl.DataFrame({f"input{number}": series for number, series in enumerate(inputs)})
        columns = dict(zip(self.program.inputs, map(from_column, frame.columns), strict=True))
        terms = {name: substitute(term, columns) for name, term in self._outputs.items()}
        results = frame.with_columns(native.to_struct(terms, "results"))["results"]
        return results.struct.unnest().get_columns()


def _broadcast(inputs: Sequence[pl.Series]) -> Sequence[pl.Series]:
    """Repeat each input of one row, such as a literal or an aggregate, to the others' length."""
    lengths = {series.len() for series in inputs}
    if len(lengths) == 1:
        return inputs
    rows = max(lengths - {1})
    return [series.new_from_index(0, rows) if series.len() == 1 else series for series in inputs]


def _to_series(name: str, values: Any, dtype: pl.DataType) -> pl.Series:
    """One of the kernel's Arrow arrays as a Series. An Enum comes as its labels' positions."""
    series = pl.Series(name, values)
    if isinstance(dtype, pl.Enum):
        return dtype.categories.cast(dtype).gather(series).alias(name)
    return series
