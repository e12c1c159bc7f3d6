"""Choosing the back end, and turning terms into Polars expressions with it.

The native back end builds plain Polars expressions. The fused one compiles the terms into one loop,
which Polars calls on each batch of rows.
"""

from __future__ import annotations

import math
import sys
import threading
import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Protocol, Self, TypeAlias, get_args

import polars as pl

from polars_prevalence._errors import OptionError, require
from polars_prevalence._graph import native
from polars_prevalence._graph.terms import Op, Term, walk

Backend: TypeAlias = Literal["auto", "native", "fused"]


@dataclass(eq=False)
class _Setting:
    """One choice of back end: by a call of `Config`, or by entering a `with` block."""

    backend: Backend
    config: weakref.ref[Config]  # the object that made it
    is_block: bool = False

    @property
    def is_permanent(self) -> bool:
        """Whether nothing can end it: it is no block, and its object is gone."""
        return not self.is_block and self.config() is None


_SETTINGS: list[_Setting] = []  # oldest first; the last is the one in force
_SETTINGS_LOCK = threading.RLock()


class Config:
    """Choose the back end: for the process, or for a ``with`` block, as `pl.Config` does.

    Both back ends give the same results and the same errors. An expression or a LazyFrame keeps the
    one that it was built under. A block sets it for every thread and task of the process. If blocks
    overlap, the one entered last applies, and leaving them all restores the earlier setting.

    Parameters
    ----------
    backend
        ``"native"`` builds plain Polars expressions. ``"fused"`` compiles all the metrics of a call
        into one loop, and needs the ``fast`` extra. ``"auto"``, the default, fuses DataFrames and
        file jobs if it can and the rows repay compiling; expressions and LazyFrames stay native.
        Native plans run on Polars' in-memory and streaming engines, but not on its GPU engine.

    Examples
    --------
    >>> tests = pl.DataFrame({"sensitivity": [0.90], "specificity": [0.95]})
    >>> with pp.Config(backend="fused"):
    ...     pp.score(tests, "ppv", prevalence=0.01)["ppv"].item()
    0.153846...
    """

    def __init__(self, *, backend: Backend | None = None) -> None:
        self._backend = read_backend(backend)
        with _SETTINGS_LOCK:
            # Keep the list short: a permanent setting hides the one before it for good.
            if len(_SETTINGS) > 1 and _SETTINGS[-1].is_permanent and _SETTINGS[-2].is_permanent:
                del _SETTINGS[-2]
            _SETTINGS.append(_Setting(self._backend, weakref.ref(self)))

    def __enter__(self) -> Self:
        with _SETTINGS_LOCK:
            # The block takes the place of the setting that the call made.
            _SETTINGS[:] = [x for x in _SETTINGS if x.is_block or x.config() is not self]
            _SETTINGS.append(_Setting(self._backend, weakref.ref(self), is_block=True))
        return self

    def __exit__(self, *_: object) -> None:
        with _SETTINGS_LOCK:
            own = [i for i, x in enumerate(_SETTINGS) if x.is_block and x.config() is self]
            if own:
                # Calls made inside the block end with it. Other blocks stay until they are left.
                start = own[-1]
                _SETTINGS[start:] = [x for x in _SETTINGS[start + 1 :] if x.is_block]


def _backend_in_force() -> Backend:
    with _SETTINGS_LOCK:
        return _SETTINGS[-1].backend if _SETTINGS else "auto"


def read_backend(backend: Backend | None) -> Backend:
    """Check a back end's name, and that it can run here. None means the one that is set."""
    if backend is None:
        return _backend_in_force()
    if backend not in get_args(Backend):
        raise OptionError(f"`backend=` must be auto, native or fused, got {backend!r}")
    if backend == "fused":
        llvm = require("llvmlite.binding", "fast")
        try:
            llvm.check_jit_execution()
        except OSError:
            raise OptionError(
                "the fused back end needs executable memory, which this process is denied, as "
                "under systemd's MemoryDenyWriteExecute or SELinux: use `backend='native'`"
            ) from None
    return backend


class _Savings:
    """A running total, for each formula, of the time that a compiled loop would have saved.

    `auto` compiles once the time saved over all calls exceeds the time to compile.
    """

    # All in seconds, on one thread. Polars makes a pass over the rows for each term, and the loop
    # saves most of that.
    _SAVED_PER_TERM_AND_ROW = 0.45e-9
    _TO_IMPORT_THE_COMPILER = 0.2
    _TO_COMPILE = 0.02
    _TO_COMPILE_PER_TERM = 0.3e-3

    _MOST_FORMULAS = 256

    def __init__(self) -> None:
        # A formula is known by its operations alone, since columns and numbers are not compiled in.
        self._totals: dict[tuple[Op, ...], float] = {}

    def repay_compiling(self, terms: Iterable[Term], rows: int) -> bool:
        """Add a call on this many rows to the total, and say whether it is time to compile."""
        formula = tuple(term.op for term in walk(terms))
        # Threads shorten the native run, though less than in proportion, because memory limits it.
        speedup = math.sqrt(pl.thread_pool_size())
        saving = self._SAVED_PER_TERM_AND_ROW * rows * len(formula) / speedup
        if len(self._totals) > self._MOST_FORMULAS:
            self._totals.clear()
        total = self._totals.get(formula, 0.0) + saving
        self._totals[formula] = total

        cost = self._TO_COMPILE + self._TO_COMPILE_PER_TERM * len(formula)
        if "polars_prevalence._graph.kernel" not in sys.modules:
            cost += self._TO_IMPORT_THE_COMPILER
        return total > cost


_SAVINGS = _Savings()
_FEWEST_ROWS_TO_FUSE = 10_000


def backend_for(terms: Iterable[Term], rows: int, backend: Backend | None = None) -> Backend:
    """Choose "native" or "fused" for terms that are about to be computed on this many rows."""
    backend = read_backend(backend)
    if backend != "auto":
        return backend
    if rows >= _FEWEST_ROWS_TO_FUSE and _SAVINGS.repay_compiling(terms, rows):
        # The extra may be missing or broken, or the process may be denied executable memory.
        with suppress(ImportError, OSError, OptionError):
            return read_backend("fused")
    return "native"


class _BackendModule(Protocol):
    """The functions that the modules `native` and `fused` both have."""

    def to_expr(self, term: Term, name: str) -> pl.Expr: ...
    def to_struct(self, fields: Mapping[str, Term], name: str) -> pl.Expr: ...
    def with_terms(
        self, frame: pl.LazyFrame, outputs: Mapping[str, Term], prefix: str
    ) -> pl.LazyFrame: ...


def _module_for(terms: Iterable[Term], backend: Backend | None = None) -> _BackendModule:
    """`fused` if it was asked for, and otherwise `native`.

    Constants alone have no rows to loop over, so they are always native.
    """
    if (backend or _backend_in_force()) != "fused" or not any(term.varies for term in terms):
        return native
    from polars_prevalence._graph import fused

    return fused


def to_expr(term: Term, name: str) -> pl.Expr:
    """The term as an expression with this name, on the back end that is set."""
    return _module_for([term]).to_expr(term, name)


def to_struct(fields: Mapping[str, Term], name: str, backend: Backend | None = None) -> pl.Expr:
    """Several terms as one struct expression, which computes what they share only once."""
    return _module_for(fields.values(), backend).to_struct(fields, name)


def with_terms(
    frame: pl.LazyFrame, outputs: Mapping[str, Term], prefix: str, backend: Backend | None = None
) -> pl.LazyFrame:
    """Add the terms to the frame as columns.

    It may also add temporary columns, whose names start with the prefix. The caller drops them.
    """
    return _module_for(outputs.values(), backend).with_terms(frame, outputs, prefix)
