"""The errors, warnings and notes that every layer shares.

A message names an option as Python spells it, in backticks: `strict=False`, or `sheet=` for the
option alone. The command line respells those as its flags.
"""

from __future__ import annotations

import importlib
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

log = logging.getLogger("polars_prevalence")

OPTION = re.compile(r"`(?P<name>[a-z_]+)=(?P<value>[^`]*)`")
"""The markup of an option in a message. It is all of a message's text that code may rely on."""


class PrevalenceError(ValueError):
    """A mistake in the input or the call. The message names the cause and the remedy."""

    def __str__(self) -> str:
        """Return the message without the expression that Polars appends when it passes it on."""
        return super().__str__().partition("\n\nThis error occurred in")[0]

    @property
    def options(self) -> set[str]:
        """The names of the options that the message speaks of."""
        return {option["name"] for option in OPTION.finditer(str(self))}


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


class RenamedColumnWarning(PrevalenceWarning):
    """A new column could not have its usual name, because the table has one of that name."""


class Note(str):
    """The text of a warning or a log message, whose parts a report can tell apart.

    A report's readers see neither the table's columns nor our options, so they get no advice.

    Parameters
    ----------
    finding
        What was found.
    advice
        What the analyst can do about it. It follows as a sentence of its own.
    for_readers
        The finding in other words, if the readers need them. If it is empty, they are told nothing.
    file
        The name of the file that it is about, which comes first.
    """

    for_readers: str
    file: str

    def __new__(
        cls, finding: str, *, advice: str = "", for_readers: str | None = None, file: str = ""
    ) -> Note:
        text = f"{finding}. {advice}" if advice else finding
        note = super().__new__(cls, f"{file}: {text}" if file else text)
        note.for_readers = finding if for_readers is None else for_readers
        note.file = file
        return note

    def sentence(self, file_name: str = "") -> str:
        """Return the words for the readers as a sentence, after any name for the file."""
        words = self.for_readers.removesuffix(".")
        return f"{file_name}: {words}." if file_name else f"{words[:1].upper()}{words[1:]}."


def as_note(message: object) -> Note:
    """Return a note as it is, and any other message as a note that is all finding."""
    return message if isinstance(message, Note) else Note(str(message))


def warn(message: str, category: type[PrevalenceWarning] = PrevalenceWarning) -> None:
    """Warn, pointing at the first line outside this package and Polars."""
    libraries = tuple(os.path.dirname(path) + os.sep for path in (__file__, pl.__file__))  # noqa: PTH120
    frame = sys._getframe()
    level = 1
    while frame.f_back and frame.f_code.co_filename.startswith(libraries):
        frame = frame.f_back
        level += 1
    warnings.warn(category(message), stacklevel=level)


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
def kept_notes() -> Iterator[list[Note]]:
    """Give a list that receives a copy of each note that is logged during the block."""

    def keep(record: logging.LogRecord) -> bool:
        notes.append(as_note(record.getMessage() if record.args else record.msg))
        return True

    notes: list[Note] = []
    log.addFilter(keep)
    try:
        yield notes
    finally:
        log.removeFilter(keep)


def percent_text(share: float) -> str:
    """Write a share as a percentage: 0.015 becomes "1.5%"."""
    return f"{100 * share:.6g}%"
