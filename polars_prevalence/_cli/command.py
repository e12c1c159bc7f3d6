"""`@command`: what happens around the work of every command."""

from __future__ import annotations

import copy
import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

import click

from polars_prevalence._errors import OptionError, PrevalenceError, listing
from polars_prevalence._graph.backends import Config
from polars_prevalence._graph.checks import PROBABILITY, TARGET
from polars_prevalence._graph.inputs import read, read_confidence
from polars_prevalence._tables.frames import as_list

_OPTIONS_THAT_NAME_METRICS = ("metrics", "maximize", "minimize", "at_least", "at_most")


class _Command(click.Command):
    """Refuses two values for an option that takes one, where Click silently keeps the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:  # which is set during a shell's tab completion
            self._refuse_second_values(ctx, args)
        return super().parse_args(ctx, args)

    def _refuse_second_values(self, context: click.Context, arguments: list[str]) -> None:
        """Parse the arguments as if every option could be repeated, and count each one's values."""
        parameters = [copy.copy(parameter) for parameter in self.params]
        single_valued = [
            parameter
            for parameter in parameters
            if isinstance(parameter, click.Option) and not parameter.multiple
        ]
        for option in single_valued:
            option.multiple = True
        parser = click.Command(self.name, params=parameters).make_parser(context)
        given, _, _ = parser.parse_args(list(arguments))
        for option in single_valued:
            values = given.get(str(option.name), [])
            if len(set(values)) > 1:
                message = f"{option.opts[-1]} takes one value, but got {listing(values)}"
                if option.secondary_opts:
                    message = f"give {option.opts[-1]} or {option.secondary_opts[-1]}, not both"
                raise click.UsageError(message, context)


def command(work: Callable[..., None]) -> click.Command:
    """Make a function, decorated with its options, into a command.

    The options that commands share are checked first. The function then runs on the back end that
    ``--backend`` names, and with `process.run_guarded`, which prints its notes and errors.
    """

    @functools.wraps(work)
    def run(**options: Any) -> None:
        from polars_prevalence._cli.process import run_guarded

        def check_and_work() -> None:
            with Config(backend=options.pop("backend", None)):
                _check_shared_options(options)
                work(**options)

        run_guarded(check_and_work)

    return click.command(cls=_Command)(run)


def _check_shared_options(options: Mapping[str, Any]) -> None:
    """Find the mistakes in whichever shared options the command has, before any file is read."""
    from polars_prevalence._limits.requests import read_requests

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
