"""The errors, warnings and notes that every layer shares.

A message names an option as Python spells it, in backticks: `strict=False`, or `sheet=` for the
option alone. The command line respells those as its flags.
"""

from __future__ import annotations

import importlib
import logging
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

log = logging.getLogger("polars_prevalence")


class PrevalenceError(ValueError):
    """A mistake in the input or the call. The message names the cause and the remedy."""

    def __str__(self) -> str:
        """Return the message without the expression that Polars appends when it passes it on."""
        return super().__str__().partition("\n\nThis error occurred in")[0]


class InvalidValueError(PrevalenceError, pl.exceptions.InvalidOperationError):
    """A value outside its range.

    It is also Polars' ``InvalidOperationError``, which is what an expression raises, so one
    ``except`` clause covers expressions and frame functions.
    """


class OptionError(PrevalenceError):
    """An argument that is wrong whatever the data, such as two options that exclude each other."""


class ArgumentTypeError(OptionError, TypeError):
    """An argument of the wrong type. It is also a ``TypeError``."""


class UnavailableError(PrevalenceError, AttributeError):
    """A metric that needs something the test lacks: a prevalence, counts or true negatives."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message says how to install it."""


class PrevalenceWarning(UserWarning):
    """Something the caller should know about a result."""


def warn(message: str) -> None:
    """Warn, pointing at the first line outside this package and Polars."""
    libraries = tuple(os.path.dirname(path) + os.sep for path in (__file__, pl.__file__))  # noqa: PTH120
    frame = sys._getframe()
    level = 1
    while frame.f_back and frame.f_code.co_filename.startswith(libraries):
        frame = frame.f_back
        level += 1
    warnings.warn(message, PrevalenceWarning, stacklevel=level)


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say in one line how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise MissingExtraError(
            f"this needs {module.partition('.')[0]}, from the {extra!r} extra: "
            f"run pip install '.[{extra}]' in a clone of polars_prevalence"
        ) from None


def rows_text(number: int) -> str:
    """Write a number of rows for a message: "1 row", "1,200 rows"."""
    return f"{number:,} row{'' if number == 1 else 's'}"


def listing(names: Iterable[object], most: int = 20) -> str:
    """List names for a message, in quotes. Those after the first `most` are only counted."""
    names = names if isinstance(names, pl.Series) else list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


@contextmanager
def prefixed(name: str) -> Iterator[None]:
    """Put an input's name before the message of our errors in the block, unless it is empty."""
    try:
        yield
    except PrevalenceError as error:
        if not name or str(error).startswith(f"{name}: "):
            raise
        raise type(error)(f"{name}: {error}") from None


@contextmanager
def kept_notes() -> Iterator[list[str]]:
    """Give a list that receives a copy of each note that is logged during the block."""

    def keep(record: logging.LogRecord) -> bool:
        notes.append(record.getMessage())
        return True

    notes: list[str] = []
    log.addFilter(keep)
    try:
        yield notes
    finally:
        log.removeFilter(keep)


def percent_text(share: float) -> str:
    """Write a share as a percentage: 0.015 becomes "1.5%"."""
    return f"{100 * share:.6g}%"
