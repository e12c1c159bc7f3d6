"""Find the mistakes in a command's options, before any file is read."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import click

from polars_prevalence._errors import OptionError, PrevalenceError
from polars_prevalence._graph.checks import PROBABILITY, TARGET
from polars_prevalence._graph.inputs import read, read_confidence
from polars_prevalence._limits.requests import read_requests
from polars_prevalence._tables.frames import as_list

_OPTIONS_THAT_NAME_METRICS = ("metrics", "maximize", "minimize", "at_least", "at_most")


def check_shared_options(options: Mapping[str, Any]) -> None:
    """Check whichever of the shared options the command has."""
    prints_result = "output" in options and options["output"] in (None, "-")
    if prints_result and sys.stdout is None:
        raise PrevalenceError("standard output is closed: give -o FILE")
    try:
        _check_prevalence(options.get("prevalence"))
        for name in _OPTIONS_THAT_NAME_METRICS:
            # A command with `--score` may be asked for metrics of a ranking, and checks its own.
            is_checked_later = name == "metrics" and "score" in options
            if options.get(name) and not is_checked_later:
                read_requests(options[name])
        if options.get("confidence") is not None:
            read_confidence(options["confidence"])
        if options.get("target") is not None:
            read(options["target"], "--target", TARGET)
    except PrevalenceError as error:
        # An OptionError gives exit status 2, which means a mistake in the options.
        raise OptionError(str(error)) from None


def _check_prevalence(prevalence: float | list[float] | str | None) -> None:
    if isinstance(prevalence, str):  # a column, which only the data can confirm
        return
    for value in as_list(prevalence):
        if value > 1:
            hint = f": for {value:g} percent, write {value:g}%" if value <= 100 else ""
            raise click.UsageError(f"--prevalence must be between 0 and 1, got {value:g}{hint}")
        read(value, "--prevalence", PROBABILITY)


def numeric_prevalences(prevalence: float | list[float] | str | None) -> list[float]:
    """The numbers that ``--prevalence`` gave, for a command that cannot take a column there."""
    if isinstance(prevalence, str):
        raise click.UsageError(
            f"--prevalence must be a number such as 0.01 or 1%, got {prevalence!r}"
        )
    return as_list(prevalence)
