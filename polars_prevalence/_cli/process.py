"""Run a command so that however it ends, it leaves no traceback and no temporary file."""

from __future__ import annotations

import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

import click
import polars as pl

from polars_prevalence._cli.display import NotePrinter, say
from polars_prevalence._errors import (
    MissingExtraError,
    OptionError,
    PrevalenceError,
    PrevalenceWarning,
    log,
)
from polars_prevalence._files.storage.request_errors import StorageError, explain, is_request_error
from polars_prevalence._files.storage.temporary import remove_temporary
from polars_prevalence._graph.polars_errors import is_broken_pipe, without_query_plan

_STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
# These get one line. Any other error is a bug of ours, and keeps its traceback.
_EXPECTED_ERRORS = (PrevalenceError, MissingExtraError, OSError, pl.exceptions.PolarsError)
_SHOW_CURSOR = b"\x1b[?25h"  # the progress bar hides it


def run_guarded(work: Callable[[], None]) -> None:
    """Run a command's work, printing its notes, and exit with a message if it fails.

    The work runs in a thread, because Python handles no signal while it waits for Polars.
    """
    failures: list[BaseException] = []

    def work_and_keep_failure() -> None:
        try:
            work()
            if sys.stdout:
                sys.stdout.flush()
        except BaseException as error:
            failures.append(error)

    with _exiting_on_signals(), _printing_notes():
        thread = threading.Thread(target=work_and_keep_failure, daemon=True)
        thread.start()
        while thread.is_alive():
            thread.join(0.1)
    if failures:
        _exit_with_message(failures[0])


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Within the block, Ctrl-C and its like remove the temporary files and end the process."""
    previous_handlers = {}
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # one that nohup ignores stays ignored
            previous_handlers[number] = signal.signal(number, _exit_interrupted)
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)


@contextmanager
def _printing_notes() -> Iterator[None]:
    """Within the block, warnings and this package's log messages are printed as notes."""
    for name in ("distributed.client", "distributed.batched"):
        logging.getLogger(name).disabled = True  # they log tracebacks for what we explain in a line
    printer = NotePrinter()
    log.addHandler(printer)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", PrevalenceWarning)
            warnings.showwarning = printer.show_warning
            yield
    finally:
        log.removeHandler(printer)


def _exit_at_once(status: int) -> NoReturn:
    """Remove the temporary files and exit, without waiting for a query that is still running."""
    remove_temporary()
    os._exit(status)


def _exit_interrupted(signal_number: int, frame: FrameType | None) -> NoReturn:
    """Handle a signal: say so, and exit with the status that shells give it."""
    standard_error = 2  # written to directly, since the interrupted code may hold sys.stderr's lock
    if os.isatty(standard_error):
        os.write(standard_error, _SHOW_CURSOR + b"\n")
    os.write(standard_error, b"interrupted\n")
    _exit_at_once(128 + signal_number)


def _exit_with_message(error: BaseException) -> NoReturn:
    """Print an expected error as one line. The status is 2 for a mistaken option, and else 1."""
    if is_request_error(error):  # from a lazy frame, collected by code that knows no address
        error = StorageError(f"object storage: {explain(error)}")
    if isinstance(error, click.ClickException) or not isinstance(error, _EXPECTED_ERRORS):
        raise error
    if not isinstance(error, PrevalenceError) and is_broken_pipe(error):
        _exit_at_once(0)  # the reader, such as `head`, has all that it wants
    if isinstance(error, OSError) and error.strerror and error.filename:
        message = f"{error.filename}: {error.strerror}"
    else:
        message = without_query_plan(error)
    say(f"error: {message}")
    sys.exit(2 if isinstance(error, OptionError) else 1)
