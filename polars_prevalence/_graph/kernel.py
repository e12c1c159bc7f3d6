"""A kernel: a compiled loop, and the buffers that it runs on.

The loop sees whole vectors of contiguous 64-bit values and nothing else. Polars turns nulls into
NaN and joins chunks, a block of rows at a time, and the last rows are padded to a whole vector
here. So no frame can lead the loop outside a buffer.
"""

from __future__ import annotations

import ctypes
import functools
import math
import threading
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np
import polars as pl
import pyarrow as pa

from polars_prevalence._graph.loop_builder import LANES
from polars_prevalence._graph.vector_code import Program

_BLOCK_ROWS = 1 << 19  # what one thread takes at a time
_ALIGNMENT = 64  # bytes
_LOOP_TYPE = ctypes.CFUNCTYPE(ctypes.c_uint8, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
_COMPILER_LOCK = threading.Lock()


@functools.lru_cache(maxsize=128)
def _compiled(text: str) -> Any:
    """Compile a loop for this processor, as a function that releases the GIL while it runs."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), jit=True
    )
    module = llvm.parse_assembly(text)
    module.verify()
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    function: Any = _LOOP_TYPE(engine.get_function_address("run"))
    function.engine = engine  # The engine owns the machine code, so it must live as long.
    return function


def _contiguous(series: pl.Series) -> Any:
    """The values as a NumPy array of Int64 or Float64, with NaN for null. It avoids a copy."""
    if series.has_nulls() or type(series.dtype) not in (pl.Float64, pl.Int64):
        series = series.alias("").cast(pl.Float64).fill_null(math.nan)
    return np.ascontiguousarray(series.to_numpy())


def _all_on_threads(work: Callable[[int], bool], items: range) -> bool:
    """Call `work` on each item, on as many threads as Polars has. True if every call gave True.

    The calling thread works too, so the job finishes even if no other thread can start.
    """
    remaining = iter(items)
    results: list[bool] = []
    helpers = []

    def take_items() -> None:
        for item in remaining:
            results.append(work(item))

    with suppress(RuntimeError):  # the interpreter is shutting down
        for _ in range(min(pl.thread_pool_size(), len(items)) - 1):
            helper = threading.Thread(target=take_items)
            helper.start()
            helpers.append(helper)
    try:
        take_items()
    finally:
        for helper in helpers:
            helper.join()
    # A result is missing if the work raised on a helper thread.
    return len(results) == len(items) and all(results)


def _arrow_type(dtype: pl.DataType) -> Any:
    """The type in which the loop stores an output. An Enum is stored as its labels' positions."""
    if isinstance(dtype, pl.Enum):
        return pa.uint32()
    return pa.bool_() if dtype == pl.Boolean else pa.float64()


class _Output(NamedTuple):
    """The memory of one output column."""

    values: Any  # an Arrow buffer
    validity: Any  # an Arrow buffer with a bit for each row, which is 0 for null
    bytes_per_vector: int


def _allocate(arrow_type: Any, vectors: int, position: int) -> _Output:
    """Memory for this many vectors of the output at this position among the outputs."""
    bytes_per_vector = arrow_type.bit_width * LANES // 8
    size = math.ceil(vectors * bytes_per_vector / _ALIGNMENT) * _ALIGNMENT
    # Large buffers all start alike within a page, and would compete for the same cache sets.
    stagger = 128 * position
    memory = pa.allocate_buffer(stagger + size + vectors)
    return _Output(memory.slice(stagger, size), memory.slice(stagger + size), bytes_per_vector)


class Kernel:
    """A program, compiled and ready to run on columns."""

    def __init__(self, program: Program) -> None:
        with _COMPILER_LOCK:
            self._loop = _compiled(program.text)
        self._numbers = array("d", program.numbers)
        self._arrow_types = [_arrow_type(dtype) for dtype in program.dtypes]

    def __call__(self, inputs: Sequence[pl.Series], rows: int) -> list[Any] | None:
        """Compute an Arrow array for each output, or return None if a row fails a strict check."""
        vectors = math.ceil(rows / LANES)
        outputs = [
            _allocate(arrow_type, vectors, position)
            for position, arrow_type in enumerate(self._arrow_types)
        ]

        def run_block_from(start: int) -> bool:
            size = min(_BLOCK_ROWS, rows - start)
            block = [series.slice(start, size) for series in inputs]
            return self._run_block(block, outputs, start, size)

        if rows <= _BLOCK_ROWS:
            valid = self._run_block(inputs, outputs, 0, rows)
        else:
            valid = _all_on_threads(run_block_from, range(0, rows, _BLOCK_ROWS))
        if not valid:
            return None
        return [
            pa.Array.from_buffers(arrow_type, rows, [output.validity, output.values])
            for arrow_type, output in zip(self._arrow_types, outputs, strict=True)
        ]

    def _run_block(
        self, block: Sequence[pl.Series], outputs: list[_Output], start: int, rows: int
    ) -> bool:
        """Fill the outputs from row `start` on. True if every row passes the strict checks."""
        columns = [_contiguous(series) for series in block]
        if any(len(values) != rows for values in columns):
            raise pl.exceptions.ShapeError("a metric's inputs must all have the same length")
        first_vector = start // LANES
        whole_vectors, rows_left = divmod(rows, LANES)
        valid = self._run_loop(columns, outputs, first_vector, whole_vectors)
        if rows_left:
            # Pad the last rows by repeating them, so that the padding is as valid as they are.
            padded = [np.resize(values[-rows_left:], LANES) for values in columns]
            valid &= self._run_loop(padded, outputs, first_vector + whole_vectors, 1)
        return valid

    def _run_loop(
        self, columns: list[Any], outputs: list[_Output], first_vector: int, vectors: int
    ) -> bool:
        """Call the loop with the table of addresses that `Program` describes."""
        addresses = array("Q")
        for values in columns:
            addresses.append(values.ctypes.data)
            addresses.append(1 if values.dtype.kind == "i" else 0)
        for output in outputs:
            addresses.append(output.values.address + first_vector * output.bytes_per_vector)
            addresses.append(output.validity.address + first_vector)
        failed = self._loop(addresses.buffer_info()[0], self._numbers.buffer_info()[0], vectors)
        return not failed
