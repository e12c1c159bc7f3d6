"""A kernel: a compiled loop, and the buffers that it runs on.

The loop sees whole vectors of contiguous 64-bit values and nothing else. Polars turns nulls into
NaN and joins chunks, a block of rows at a time, and the last rows are padded to a whole vector
here. So no frame can lead the loop outside a buffer.

Everything here but the loop holds the GIL, and runs for every batch of a stream. It is kept short.
"""

from __future__ import annotations

import ctypes
import functools
import math
import struct
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import llvmlite.binding as llvm
import numpy as np
import polars as pl
import pyarrow as pa

from polars_prevalence._graph.loop_builder import LANES
from polars_prevalence._graph.program import Program

_BLOCK_ROWS = 1 << 19  # what one thread takes at a time
# The indices that fill a vector with an array's last 1 to 7 rows. Padding that repeats those rows
# is as valid as they are.
_LAST_ROWS_REPEATED = {rows: np.arange(LANES) % rows - rows for rows in range(1, LANES)}
_LOOP_TYPE = ctypes.CFUNCTYPE(ctypes.c_uint8, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int64)
_NAN = pl.Series([math.nan])
_COMPILER_LOCK = threading.Lock()

_Buffers: TypeAlias = tuple[Any, Any]
"""An output's two Arrow buffers: its validity bitmap, in which 0 means null, and its values."""


@functools.lru_cache(maxsize=128)
def _compiled(text: str) -> Any:
    """Compile a loop for this processor, as a function that releases the GIL while it runs."""
    llvm.check_jit_execution()  # raises OSError where calling the loop would crash the process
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
    """The values as a NumPy array of Int64 or Float64, with NaN for null; None if not numeric.

    They are copied only if they have nulls, another type or several chunks.

    Nothing here may run a Polars query, as `fill_null` does. This runs on helper threads, and a
    query would wait for Polars' own threads, all of which may be waiting for those helpers.
    """
    dtype = series.dtype
    if type(dtype) not in (pl.Float64, pl.Int64) or series.has_nulls():
        if not dtype.is_numeric() and dtype != pl.Null:
            return None
        series = _with_nan_for_null(series.cast(pl.Float64))
    return series.to_numpy()


def _with_nan_for_null(series: pl.Series) -> pl.Series:
    """Fill the nulls by way of Arrow's validity bitmap. `to_numpy` would take six times as long."""
    if not series.has_nulls():
        return series
    array = series.to_arrow()
    bitmap, _ = array.buffers()
    is_valid = pa.Array.from_buffers(pa.bool_(), len(array), [None, bitmap], offset=array.offset)
    return pl.Series(array).zip_with(pl.Series(is_valid), _NAN)


def _addresses(columns: list[Any]) -> list[int]:
    """The inputs' part of the table of addresses that `Program` describes."""
    addresses: list[int] = []
    for values in columns:
        # `py_buffer` refuses an array that is not contiguous.
        addresses += (pa.py_buffer(values).address, values.dtype.kind == "i")
    return addresses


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
        list(remaining)  # After Ctrl-C, this leaves the helpers nothing more to take.
        for helper in helpers:
            helper.join()
    # A result is missing if the work raised on a helper thread.
    return len(results) == len(items) and all(results)


def _arrow_type(dtype: pl.DataType) -> Any:
    """The type in which the loop stores an output. An Enum is stored as its labels' positions."""
    if isinstance(dtype, pl.Enum):
        return pa.uint8()
    return pa.bool_() if dtype == pl.Boolean else pa.float64()


class Kernel:
    """A program, compiled and ready to run on columns.

    Its result is a struct with the given field names. Without names, it is the only output.
    """

    def __init__(self, program: Program, names: Sequence[str] | None) -> None:
        with _COMPILER_LOCK:
            self._loop = _compiled(program.text)
        self._numbers = struct.pack(f"{len(program.numbers)}d", *program.numbers)
        self._pack_addresses = struct.Struct("QQ" * len(program.inputs + program.dtypes)).pack
        self._types = [_arrow_type(dtype) for dtype in program.dtypes]
        self._bytes_per_vector = [arrow_type.bit_width * LANES // 8 for arrow_type in self._types]
        self._struct_type = pa.struct(zip(names, self._types, strict=True)) if names else None

    def __call__(self, inputs: Sequence[pl.Series]) -> Any:
        """The result as an Arrow array; None if an input is not numeric or a strict check fails."""
        rows = inputs[0].len()
        outputs = self._allocate(math.ceil(rows / LANES))
        if rows <= _BLOCK_ROWS:
            valid = self._run_block(inputs, outputs, 0, rows)
        else:
            valid = self._run_blocks_on_threads(inputs, outputs, rows)
        return self._to_arrow(outputs, rows) if valid else None

    def run_crossed(self, inputs: Sequence[pl.Series], is_right: Sequence[bool]) -> Any:
        """As a call, for a program over a cross join. The inputs are the columns of its two sides.

        Each side must have an input, the left must have a row, and the right a vector of them.
        """
        left_rows = inputs[is_right.index(False)].len()
        right_rows = inputs[is_right.index(True)].len()
        columns = []
        for series, right in zip(inputs, is_right, strict=True):
            values = _contiguous(series)
            if values is None:
                return None
            if len(values) != (right_rows if right else left_rows) or right_rows < LANES:
                raise pl.exceptions.ShapeError("the inputs do not make a cross join")
            # The padding repeats rows of the join, so it is as valid as they are.
            padding = values[:LANES] if right else values[-1:]
            columns.append(np.concatenate([values, padding], dtype=np.float64))
        outputs = self._allocate(math.ceil(left_rows * right_rows / LANES))
        # A block starts where both a run and a vector do.
        runs_per_block = math.ceil(_BLOCK_ROWS / right_rows / LANES) * LANES

        def run_block_from(first_run: int) -> bool:
            addresses: list[int] = []
            for values, right in zip(columns, is_right, strict=True):
                first_value = 0 if right else first_run
                addresses += (pa.py_buffer(values[first_value:]).address, right_rows)
            runs = min(runs_per_block, left_rows - first_run)
            vectors = math.ceil(runs * right_rows / LANES)
            return self._run_loop(addresses, outputs, first_run * right_rows // LANES, vectors)

        valid = _all_on_threads(run_block_from, range(0, left_rows, runs_per_block))
        return self._to_arrow(outputs, left_rows * right_rows) if valid else None

    def _to_arrow(self, outputs: list[_Buffers], rows: int) -> Any:
        arrays = [
            pa.Array.from_buffers(arrow_type, rows, buffers)
            for arrow_type, buffers in zip(self._types, outputs, strict=True)
        ]
        if self._struct_type is None:
            return arrays[0]
        return pa.Array.from_buffers(self._struct_type, rows, [None], children=arrays)

    def _allocate(self, vectors: int) -> list[_Buffers]:
        """Memory for this many vectors of each output."""
        outputs = []
        for position, bytes_per_vector in enumerate(self._bytes_per_vector):
            # Large buffers all start alike within a page, and would compete for the same cache
            # sets. So each starts a little later than the last. Arrow aligns them to 64 bytes.
            values_start = 128 * position
            values_end = values_start + vectors * bytes_per_vector
            memory = pa.allocate_buffer(values_end + vectors)
            outputs.append((memory.slice(values_end), memory.slice(values_start)))
        return outputs

    def _run_blocks_on_threads(
        self, inputs: Sequence[pl.Series], outputs: list[_Buffers], rows: int
    ) -> bool:
        def run_block_from(start: int) -> bool:
            size = min(_BLOCK_ROWS, rows - start)
            block = [series.slice(start, size) for series in inputs]
            return self._run_block(block, outputs, start, size)

        return _all_on_threads(run_block_from, range(0, rows, _BLOCK_ROWS))

    def _run_block(
        self, block: Sequence[pl.Series], outputs: list[_Buffers], start: int, rows: int
    ) -> bool:
        """Fill the outputs from row `start` on. True if the inputs are numeric and valid."""
        columns = []
        for series in block:
            values = _contiguous(series)
            if values is None:
                return False
            if len(values) != rows:
                raise pl.exceptions.ShapeError("a metric's inputs must all have the same length")
            columns.append(values)
        first_vector = start // LANES
        whole_vectors, rows_left = divmod(rows, LANES)
        valid = self._run_loop(_addresses(columns), outputs, first_vector, whole_vectors)
        if rows_left:
            padded = [values[_LAST_ROWS_REPEATED[rows_left]] for values in columns]
            valid &= self._run_loop(_addresses(padded), outputs, first_vector + whole_vectors, 1)
        return valid

    def _run_loop(
        self, addresses: list[int], outputs: list[_Buffers], first_vector: int, vectors: int
    ) -> bool:
        """Add the outputs to the inputs' addresses, and call the loop. True if no check fails."""
        for (validity, values), size in zip(outputs, self._bytes_per_vector, strict=True):
            addresses += (values.address + first_vector * size, validity.address + first_vector)
        failed = self._loop(self._pack_addresses(*addresses), self._numbers, vectors)
        return not failed
