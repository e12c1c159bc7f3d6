"""The fused back end: terms as one compiled loop, which Polars calls on each batch of rows."""

from __future__ import annotations

import atexit
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import polars as pl

from polars_prevalence._errors import require
from polars_prevalence._graph import native
from polars_prevalence._graph.caching import cached_by_terms
from polars_prevalence._graph.program import write_program
from polars_prevalence._graph.savings import formula_of, repays_compiling
from polars_prevalence._graph.shutdown import wait_for_batches
from polars_prevalence._graph.staging import unstaged
from polars_prevalence._graph.terms import Op, Term, from_column, substitute

if TYPE_CHECKING:
    from polars_prevalence._graph.backends import Guard
    from polars_prevalence._graph.kernel import Kernel

atexit.register(wait_for_batches)

_PLANNING = 10_000  # to plan a native batch takes as long as to compute this many rows
_Values = TypeVar("_Values", pl.Expr, pl.Series)


def to_expr(term: Term, name: str, *, waits: bool = False) -> pl.Expr:
    """The term as one expression with this name."""
    call = _call({name: term}, _Form(is_struct=False, waits=waits))
    return _labelled(call.expression(), call.function.program.dtypes[0]).alias(name)


def to_struct(
    fields: Mapping[str, Term], name: str, *, waits: bool = False, guard: Guard | None = None
) -> pl.Expr:
    """The terms as the fields of one struct expression, all computed by one loop.

    If it `waits`, batches are computed natively until they have repaid compiling.
    """
    # Nothing may wrap the call, or `struct.unnest` would make it again for each field.
    call = _call(fields, _Form(is_struct=True, has_labels=True, waits=waits))
    return call.expression(guard).alias(name)


def with_terms(
    frame: pl.LazyFrame, outputs: Mapping[str, Term], prefix: str, *, waits: bool
) -> pl.LazyFrame:
    """Add the terms to the frame as columns, with a temporary one that is named by the prefix."""
    call = _call(outputs, _Form(is_struct=True, waits=waits))
    dtypes = call.function.program.dtypes
    columns = [
        _labelled(pl.col(prefix).struct[position], dtype).alias(name)
        for position, (name, dtype) in enumerate(zip(outputs, dtypes, strict=True))
    ]
    return frame.with_columns(call.expression().alias(prefix)).with_columns(columns)


class _Form(NamedTuple):
    """How a batch function gives its results."""

    is_struct: bool  # or else it gives the only output
    has_labels: bool = False  # or else an Enum is its labels' positions, which is quicker
    waits: bool = False


def _labelled(values: _Values, dtype: pl.DataType) -> _Values:
    """The loop's output in its own type."""
    return values.cat.to(dtype) if isinstance(dtype, pl.Enum) else values


class _Call(NamedTuple):
    """A batch function, and its inputs, which are computed natively."""

    function: _BatchFunction
    inputs: Sequence[pl.Expr]

    def expression(self, guard: Guard | None = None) -> pl.Expr:
        last = _might_raise() if guard is None else guard(_might_raise())
        function = self.function
        return pl.map_batches([*self.inputs, last], function, function.dtype, is_elementwise=True)


@cached_by_terms
def _call(outputs: Mapping[str, Term], form: _Form) -> _Call:
    function = _BatchFunction(outputs, form)
    inputs = [
        native.to_expr(term, "input") if term.arguments else unstaged(term)
        for term in function.program.inputs
    ]
    if function.takes_struct:
        inputs = [pl.struct(expr.alias(f"input{number}") for number, expr in enumerate(inputs))]
    return _Call(function, inputs)


def _might_raise() -> pl.Expr:
    """A 0 that keeps an expression behind the filters and joins that come before it.

    Polars assumes that a Python function cannot raise, and may run it on rows that are about to be
    dropped. It knows that a strict cast can, and only afterwards removes the unused branch.
    """
    zero = pl.lit("0").str.to_lowercase().cast(pl.Int8)
    return pl.when(True).then(pl.lit(0, pl.Int8)).otherwise(zero)


class _BatchFunction:
    """What Polars calls on each batch.

    It must not keep the expression that calls it. That would be a reference cycle through Polars'
    Rust code, which Python's garbage collector cannot see, so nothing in it would ever be freed.
    """

    def __init__(self, outputs: Mapping[str, Term], form: _Form) -> None:
        self._outputs = dict(outputs)
        self._form = form
        self._formula = formula_of(outputs.values())
        self._is_repaid = not form.waits
        self.program = write_program(list(outputs.values()))
        # A caller's expression may be one value for each group. Polars would then call this once
        # for each group, unless the inputs come as one struct. Plain columns are quicker apart.
        self.takes_struct = any(term.op is Op.OPAQUE for term in self.program.inputs)
        dtypes = self.program.dtypes
        self._adds_labels = form.has_labels and any(isinstance(x, pl.Enum) for x in dtypes)
        if not form.has_labels:
            dtypes = tuple(pl.UInt8() if isinstance(x, pl.Enum) else x for x in dtypes)
        self.dtype = (
            pl.Struct(dict(zip(outputs, dtypes, strict=True))) if form.is_struct else dtypes[0]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the terms and not the kernel: each process compiles for its own processor."""
        return _BatchFunction, (self._outputs, self._form)

    @functools.cached_property
    def _kernel(self) -> Kernel | None:
        """The loop, compiled when it is first needed; None if this process cannot run it."""
        if not self._form.waits:
            require("llvmlite.binding", "fast")
        try:
            from polars_prevalence._graph.kernel import Kernel

            return Kernel(self.program, list(self._outputs) if self._form.is_struct else None)
        except (ImportError, OSError):  # A cluster's worker may lack what we have.
            return None

    def __call__(self, arguments: Sequence[pl.Series], **_: object) -> pl.Series:
        inputs = arguments[:-1]  # The last is from `_might_raise`.
        if self.takes_struct:
            inputs = inputs[0].struct.unnest().get_columns()
        if not inputs:  # a formula of constants
            return self._compute_natively(arguments)
        if not self._is_repaid:
            self._is_repaid = repays_compiling(self._formula, max(inputs[0].len(), _PLANNING))
        kernel = self._kernel if self._is_repaid else None
        result = None if kernel is None else kernel(inputs)
        if result is None:
            return self._compute_natively(inputs)
        if not self._adds_labels:
            return pl.Series("", result)
        fields = pl.Series("", result).struct.unnest()
        return pl.DataFrame(map(_labelled, fields, self.program.dtypes)).to_struct()

    @functools.cached_property
    def _native_terms(self) -> dict[str, Term]:
        """The outputs, as terms of the columns that `_compute_natively` makes of the inputs."""
        columns = {term: from_column(f"input{i}") for i, term in enumerate(self.program.inputs)}
        outputs = enumerate(self._outputs.values())
        return {f"output{i}": substitute(term, columns) for i, term in outputs}

    def _compute_natively(self, inputs: Sequence[pl.Series]) -> pl.Series:
        """Compute a batch without the loop: before it is compiled, or to raise the right error.

        The loop only notes that some value is invalid. The native back end says which, and why.
        """
        frame = pl.DataFrame({f"input{number}": series for number, series in enumerate(inputs)})
        results = pl.col(list(self._native_terms))
        query = native.with_terms(frame.lazy(), self._native_terms, "value")
        query = query.select(results if self._form.has_labels else results.to_physical())
        computed = query.collect(engine="in-memory", optimizations=pl.QueryOptFlags.none())
        computed.columns = list(self._outputs)
        return computed.to_struct() if self._form.is_struct else computed.to_series()
