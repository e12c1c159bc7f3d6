"""Writing a loop over rows in LLVM's assembly language (IR), one vector of rows at a time.

A method of `LoopBuilder` appends instructions, and returns the name of the register that holds the
result. Inside the loop every number is a Float64, and a missing one is NaN.
"""

from __future__ import annotations

import itertools
import math
import struct
from typing import NamedTuple, TypeAlias, TypeVar

import polars as pl

LANES = 8
"""The rows in a vector, which fill one byte of a bitmap. LLVM splits it to suit the processor."""

# LLVM's types for a vector of Float64 and a vector of single bits.
FLOATS = f"<{LANES} x double>"
MASK = f"<{LANES} x i1>"

Mask: TypeAlias = str
"""A register or a literal that has one bit for each row of the vector."""

ALL_ROWS: Mask = "splat (i1 true)"
NO_ROWS: Mask = "zeroinitializer"


class Number(NamedTuple):
    """A vector of Float64. An Enum is held as the position of its label."""

    register: str  # or a literal
    dtype: pl.DataType = pl.Float64()  # the type that it will have as a column


class Truth(NamedTuple):
    """A vector of Booleans. A row that is in neither mask is null."""

    true: Mask
    false: Mask


_Value = TypeVar("_Value", Number, Truth)


def literal(value: float) -> Number:
    """A number that is written into the code, and is the same in every row."""
    return Number(f"splat (double 0x{struct.pack('>d', value).hex()})")


NAN = literal(math.nan)

_FUNCTION = """\
{declarations}
define i8 @run(ptr %addresses, ptr %numbers, i64 %vectors) nounwind {{
start:
{before_loop}
br label %test
test:
%vector = phi i64 [0, %start], [%next, %end]
%failed = phi i8 [0, %start], [%failed.so.far, %end]
%more = icmp slt i64 %vector, %vectors
br i1 %more, label %body, label %done
body:
{body}
br label %end
end:
%failed.here = bitcast {mask} {failed} to i8
%failed.so.far = or i8 %failed, %failed.here
%next = add i64 %vector, 1
br label %test
done:
fence seq_cst ; Makes the stores that bypass the cache visible to other threads.
ret i8 %failed
}}
"""


class LoopBuilder:
    """The text of one loop, as it is being written. `program.Program` says how it is called."""

    def __init__(self) -> None:
        self.numbers: list[float] = []  # the table of numbers that the loop must be given
        self._declarations: dict[str, None] = {}  # a set that keeps its order
        self._before_loop: list[str] = []
        self._body: list[str] = []
        self._failed = NO_ROWS  # the rows of the vector that fail a strict check
        self._place: tuple[str, str, Mask] | None = None  # see `_place_in_runs`
        self._serial_numbers = itertools.count()
        self._address_positions = itertools.count()

    def text(self) -> str:
        """The finished function."""
        return _FUNCTION.format(
            declarations="\n".join(self._declarations),
            before_loop="\n".join(self._before_loop),
            body="\n".join(self._body),
            mask=MASK,
            failed=self._failed,
        )

    def emit(self, instruction: str, *, before_loop: bool = False) -> str:
        """Append an instruction, and return the new register that holds its result."""
        register = f"%v{next(self._serial_numbers)}"
        lines = self._before_loop if before_loop else self._body
        lines.append(f"{register} = {instruction}")
        return register

    # Reading and writing memory

    def _table_entry(self, table: str, position: int, llvm_type: str) -> str:
        """Read an entry of `addresses` or `numbers`, once, before the loop."""
        address = self.emit(f"getelementptr i64, ptr %{table}, i64 {position}", before_loop=True)
        return self.emit(f"load {llvm_type}, ptr {address}", before_loop=True)

    def _next_buffer(self, vector_type: str) -> str:
        """Take the next buffer of `addresses`, and give the address of the current vector in it."""
        start = self._table_entry("addresses", next(self._address_positions), "ptr")
        return self.emit(f"getelementptr {vector_type}, ptr {start}, i64 %vector")

    def number(self, value: float) -> Number:
        """A constant. It is read from the table, so that one compiled loop serves any value.

        0, 1, NaN and the infinities are written into the code, which lets LLVM simplify it.
        """
        if value in (0, 1) or not math.isfinite(value):
            return literal(value)
        scalar = self._table_entry("numbers", len(self.numbers), "double")
        self.numbers.append(value)
        return Number(self._in_every_row("double", scalar, before_loop=True))

    def _in_every_row(self, llvm_type: str, scalar: str, *, before_loop: bool = False) -> str:
        """Put a scalar in the first row of a vector, and copy that row to the others."""
        vector = f"<{LANES} x {llvm_type}>"
        insert = f"insertelement {vector} poison, {llvm_type} {scalar}, i32 0"
        first = self.emit(insert, before_loop=before_loop)
        copy = f"shufflevector {vector} {first}, {vector} poison, <{LANES} x i32> zeroinitializer"
        return self.emit(copy, before_loop=before_loop)

    def load_input(self) -> Number:
        """Read the next input column, which may hold Int64 or Float64."""
        address = self._next_buffer(FLOATS)
        flag = self._table_entry("addresses", next(self._address_positions), "i64")
        is_integer = self.emit(f"icmp ne i64 {flag}, 0", before_loop=True)
        loaded = f"input{next(self._serial_numbers)}"
        if_integer = f"{loaded}.integer"
        if_float = f"{loaded}.float"

        self._body += [f"br i1 {is_integer}, label %{if_integer}, label %{if_float}"]
        self._body += [f"{if_integer}:"]
        integers = self.emit(f"load <{LANES} x i64>, ptr {address}, align 1")
        converted = self.emit(f"sitofp <{LANES} x i64> {integers} to {FLOATS}")
        self._body += [f"br label %{loaded}", f"{if_float}:"]
        floats = self.emit(f"load {FLOATS}, ptr {address}, align 1")
        self._body += [f"br label %{loaded}", f"{loaded}:"]
        # A phi takes the value of whichever branch ran.
        phi = f"phi {FLOATS} [{converted}, %{if_integer}], [{floats}, %{if_float}]"
        return Number(self.emit(phi))

    def load_repeated_input(self) -> Number:
        """Read the next input, of Float64, in which each value stands for a run of rows.

        A run is at least a vector long, so a vector meets at most two of them.
        """
        start = self._table_entry("addresses", next(self._address_positions), "ptr")
        run, _, in_this_run = self._place_in_runs()
        following_run = self.emit(f"add i64 {run}, 1")
        values = []
        for index in (run, following_run):
            address = self.emit(f"getelementptr double, ptr {start}, i64 {index}")
            scalar = self.emit(f"load double, ptr {address}")
            values.append(Number(self._in_every_row("double", scalar)))
        return self.select(in_this_run, values[0], values[1])

    def load_cycled_input(self) -> Number:
        """Read the next input, of Float64, which starts again with each run of rows."""
        start = self._table_entry("addresses", next(self._address_positions), "ptr")
        _, offset, _ = self._place_in_runs()
        address = self.emit(f"getelementptr double, ptr {start}, i64 {offset}")
        return Number(self.emit(f"load {FLOATS}, ptr {address}, align 1"))

    def _place_in_runs(self) -> tuple[str, str, Mask]:
        """The run that the vector starts in, its offset there, and which rows are in that run.

        The length of a run is the next entry of `addresses`. It is the same for every input.
        """
        position = next(self._address_positions)
        if self._place is None:
            length = self._table_entry("addresses", position, "i64")
            row = self.emit(f"mul i64 %vector, {LANES}")
            run = self.emit(f"udiv i64 {row}, {length}")
            offset = self.emit(f"urem i64 {row}, {length}")
            rows_left = self._in_every_row("i64", self.emit(f"sub i64 {length}, {offset}"))
            lanes = ", ".join(f"i64 {lane}" for lane in range(LANES))
            in_this_run = self.emit(f"icmp sgt <{LANES} x i64> {rows_left}, <{lanes}>")
            self._place = (run, offset, in_this_run)
        return self._place

    def store_output(self, value: Number | Truth) -> pl.DataType:
        """Write the next output column and its validity bitmap, and return the column's type."""
        if isinstance(value, Truth):
            self._store_mask(value.true)
            self._store_mask(self.combine("or", value.true, value.false))
            return pl.Boolean()
        known = self.compare("ord", value, value)
        if value.dtype == pl.Float64:
            # "nontemporal" sends whole cache lines straight to memory, without reading them first.
            self._store(FLOATS, value.register, "align 64, !nontemporal !{i32 1}")
        else:
            codes_type = f"<{LANES} x i8>"
            positions = self.select(known, value, literal(0))
            codes = self.emit(f"fptosi {FLOATS} {positions.register} to {codes_type}")
            self._store(codes_type, codes)
        self._store_mask(known)
        return value.dtype

    def _store(self, vector_type: str, register: str, options: str = "align 1") -> None:
        address = self._next_buffer(vector_type)
        self._body.append(f"store {vector_type} {register}, ptr {address}, {options}")

    def _store_mask(self, mask: Mask) -> None:
        self._store("i8", self.emit(f"bitcast {MASK} {mask} to i8"))

    # Computing

    def arithmetic(self, instruction: str, x: Number, y: Number) -> Number:
        """Apply "fadd", "fsub", "fmul" or "fdiv"."""
        return Number(self.emit(f"{instruction} {FLOATS} {x.register}, {y.register}"))

    def call(self, function: str, *values: Number) -> Number:
        """Apply one of LLVM's built-in functions, such as "sqrt"."""
        name = f"@llvm.{function}.v{LANES}f64"
        parameters = ", ".join([FLOATS] * len(values))
        self._declarations[f"declare {FLOATS} {name}({parameters})"] = None
        arguments = ", ".join(f"{FLOATS} {value.register}" for value in values)
        return Number(self.emit(f"call {FLOATS} {name}({arguments})"))

    def compare(self, comparison: str, x: Number, y: Number) -> Mask:
        """The rows where a comparison holds.

        "olt", "ole", "oeq", "oge" and "ogt" are <, <=, ==, >= and >, and are false beside a NaN.
        "ord" says that neither value is NaN, and "uno" that at least one is.
        """
        return self.emit(f"fcmp {comparison} {FLOATS} {x.register}, {y.register}")

    def combine(self, instruction: str, x: Mask, y: Mask) -> Mask:
        """Apply "and", "or" or "xor" to two masks."""
        return self.emit(f"{instruction} {MASK} {x}, {y}")

    def select(self, mask: Mask, chosen: _Value, otherwise: _Value | None = None) -> _Value:
        """`chosen` in the rows of the mask, and elsewhere `otherwise`, which by default is null."""

        def pick(vector_type: str, x: str, y: str) -> str:
            return self.emit(f"select {MASK} {mask}, {vector_type} {x}, {vector_type} {y}")

        if isinstance(chosen, Truth):
            other = otherwise or Truth(NO_ROWS, NO_ROWS)
            return Truth(pick(MASK, chosen.true, other.true), pick(MASK, chosen.false, other.false))
        return Number(pick(FLOATS, chosen.register, (otherwise or NAN).register), chosen.dtype)

    def clip(self, x: Number, low: Number, high: Number) -> Number:
        """x, moved to the nearer bound if it lies outside them. NaN stays NaN."""
        at_least_low = self.select(self.compare("olt", x, low), low, x)
        return self.select(self.compare("ogt", at_least_low, high), high, at_least_low)

    def note_failure(self, bad: Mask) -> None:
        """Make the loop report a failed check if the mask has any row."""
        self._failed = self.combine("or", self._failed, bad)
