"""The fused back end: terms as one compiled loop, which Polars calls on each batch of rows."""

from __future__ import annotations

import atexit
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_prevalence._errors import require
from polars_prevalence._graph import native
from polars_prevalence._graph.caching import cached_by_terms
from polars_prevalence._graph.program import write_program
from polars_prevalence._graph.shutdown import wait_for_batches
from polars_prevalence._graph.staging import unstaged
from polars_prevalence._graph.terms import Op, Term, from_column, substitute

if TYPE_CHECKING:
    from polars_prevalence._graph.kernel import Kernel

atexit.register(wait_for_batches)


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
    if function.takes_struct:
        inputs = [pl.struct(expr.alias(f"input{number}") for number, expr in enumerate(inputs))]
    result = pl.map_batches(
        [*inputs, _might_raise()], function, function.dtype, is_elementwise=True
    )

    enums = {
        name: dtype
        for name, dtype in zip(outputs, function.program.dtypes, strict=True)
        if isinstance(dtype, pl.Enum)
    }
    if not enums:
        return result
    if as_struct:
        labelled = [pl.field(name).cat.to(dtype) for name, dtype in enums.items()]
        return result.struct.with_fields(labelled)
    (dtype,) = enums.values()
    return result.cat.to(dtype)


def _might_raise() -> pl.Expr:
    """A 0 that keeps an expression behind the filters and joins that come before it.

    Polars assumes that a Python function cannot raise, and may run it on rows that are about to be
    dropped. It knows that a strict cast can, and only afterwards removes the unused branch.
    """
    zero = pl.lit("0").str.to_lowercase().cast(pl.Int8)
    return pl.when(True).then(pl.lit(0, pl.Int8)).otherwise(zero)


class _BatchFunction:
    """What Polars calls on each batch. It gives a struct of the outputs, or else the only one.

    It gives an Enum as its labels' positions. Polars builds the result's type anew for each call,
    and for an Enum that is slow, and turns Ctrl-C into a Rust panic.

    It must not keep the expression that calls it. That would be a reference cycle through Polars'
    Rust code, which Python's garbage collector cannot see, so nothing in it would ever be freed.
    """

    def __init__(self, outputs: Mapping[str, Term], as_struct: bool) -> None:
        self._outputs = dict(outputs)
        self._as_struct = as_struct
        self.program = write_program(list(outputs.values()))
        # A caller's expression may be one value for each group. Polars would then call this once
        # for each group, unless the inputs come as one struct. Plain columns are quicker apart.
        self.takes_struct = any(term.op is Op.OPAQUE for term in self.program.inputs)
        dtypes = [pl.UInt8() if isinstance(x, pl.Enum) else x for x in self.program.dtypes]
        self.dtype = pl.Struct(dict(zip(outputs, dtypes, strict=True))) if as_struct else dtypes[0]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the terms and not the kernel: each process compiles for its own processor."""
        return _BatchFunction, (self._outputs, self._as_struct)

    @functools.cached_property
    def _kernel(self) -> Kernel | None:
        """The loop, compiled when the first batch comes; None if this process may not run it."""
        require("llvmlite.binding", "fast")
        from polars_prevalence._graph.kernel import Kernel

        try:
            return Kernel(self.program, list(self._outputs) if self._as_struct else None)
        except OSError:  # A cluster's worker may be denied executable memory where we were not.
            return None

    def __call__(self, arguments: Sequence[pl.Series], **_: object) -> pl.Series:
        inputs = arguments[:-1]  # The last is from `_might_raise`.
        if self.takes_struct:
            inputs = inputs[0].struct.unnest().get_columns()
        kernel = self._kernel
        result = None if kernel is None else kernel(inputs)
        if result is None:
            return self._compute_natively(inputs)
        return pl.Series("", result)

    def _compute_natively(self, inputs: Sequence[pl.Series]) -> pl.Series:
        """Compute a batch that the loop cannot, usually to raise the right error for it.

        The loop only notes that some value is invalid. The native back end says which, and why.
        """
        frame = pl.DataFrame({f"input{number}": series for number, series in enumerate(inputs)})
        columns = dict(zip(self.program.inputs, map(from_column, frame.columns), strict=True))
        terms = {name: substitute(term, columns) for name, term in self._outputs.items()}
        results = frame.with_columns(native.to_struct(terms, "results").to_physical())["results"]
        return results if self._as_struct else results.struct[0]
