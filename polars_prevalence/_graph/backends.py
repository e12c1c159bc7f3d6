"""Choosing the back end, and turning terms into Polars expressions with it.

The native back end builds plain Polars expressions. The fused one compiles the terms into one loop,
which Polars calls on each batch of rows.
"""

from __future__ import annotations

import functools
import importlib.util
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias, get_args

import polars as pl

from polars_prevalence._errors import OptionError, require
from polars_prevalence._graph import native
from polars_prevalence._graph.savings import formula_of, repays_compiling
from polars_prevalence._graph.terms import SOURCES, Op, Term, is_aggregation, walk

Backend: TypeAlias = Literal["auto", "native", "fused"]
Guard: TypeAlias = Callable[[pl.Expr], pl.Expr]
"""Puts an expression behind some checks of the frame."""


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
        into one loop, and needs the ``fast`` extra. ``"auto"``, the default, fuses `score`,
        `metrics` and file jobs if it can, once the rows repay compiling. Other expressions stay
        native. Only ``"native"`` gives a plan that runs where this package is not installed.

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


_FEWEST_ROWS_TO_FUSE = 10_000
# Polars takes seconds to plan more terms than this in one expression, but not as a frame's columns.
_LARGEST_EXPRESSION = 2000


def backend_for(terms: Iterable[Term], rows: int, backend: Backend | None = None) -> Backend:
    """Choose "native" or "fused" for terms that are about to be computed on this many rows."""
    backend = read_backend(backend)
    if backend != "auto":
        return backend
    if rows >= _FEWEST_ROWS_TO_FUSE and repays_compiling(formula_of(terms), rows):
        # The extra may be missing or broken, or the process may be denied executable memory.
        with suppress(ImportError, OSError, OptionError):
            return read_backend("fused")
    return "native"


@functools.cache
def _has_compiler() -> bool:
    return importlib.util.find_spec("llvmlite") is not None


def _how(terms: Collection[Term], backend: Backend | None) -> Backend:
    """How to build some terms: natively, as a loop, or with "auto" as a loop that waits.

    Without a back end it is the one in force, where `auto` keeps all but huge formulas native.
    """
    chosen = backend or _backend_in_force()
    if chosen == "native":
        return chosen
    if chosen == "fused" and any(term.varies for term in terms):
        return chosen
    parts = walk(terms)
    sources = [term for term in parts if term.op in SOURCES and not term.arguments]
    if any(map(is_aggregation, sources)):  # there are few rows, and the loop would stop streaming
        return "native"
    has_rows = any(term.op is Op.COLUMN for term in sources)
    is_worth_a_loop = backend == "auto" and has_rows and _has_compiler()
    return "auto" if is_worth_a_loop or len(parts) > _LARGEST_EXPRESSION else "native"


def to_expr(term: Term, name: str) -> pl.Expr:
    """The term as an expression with this name, on the back end that is set."""
    how = _how([term], None)
    if how == "native":
        return native.to_expr(term, name)
    from polars_prevalence._graph import fused

    return fused.to_expr(term, name, waits=how == "auto")


def to_struct(
    fields: Mapping[str, Term],
    name: str,
    backend: Backend | None = None,
    guard: Guard | None = None,
) -> pl.Expr:
    """Several terms as one struct expression, which computes what they share only once.

    Give "auto" only for a query's one such call. Many calls a batch would contend for the GIL.
    """
    how = _how(fields.values(), backend)
    if how == "native":
        struct = native.to_struct(fields, name)
        return struct if guard is None else guard(struct)
    from polars_prevalence._graph import fused

    return fused.to_struct(fields, name, waits=how == "auto", guard=guard)


def with_terms(
    frame: pl.LazyFrame, outputs: Mapping[str, Term], prefix: str, backend: Backend | None = None
) -> pl.LazyFrame:
    """Add the terms to the frame as columns, on a back end as in `to_struct`.

    It may also add temporary columns, whose names start with the prefix. The caller drops them.
    """
    how = _how(outputs.values(), backend)
    if how == "native":
        return native.with_terms(frame, outputs, prefix)
    from polars_prevalence._graph import fused

    return fused.with_terms(frame, outputs, prefix, waits=how == "auto")
