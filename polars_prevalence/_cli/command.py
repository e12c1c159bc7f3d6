"""`@command`: what happens around the work of every command."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any

import click

from polars_prevalence._errors import listing
from polars_prevalence._graph.backends import Config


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
        from polars_prevalence._cli.checks import check_shared_options
        from polars_prevalence._cli.process import run_guarded

        def check_and_work() -> None:
            with Config(backend=options.pop("backend", None)):
                check_shared_options(options)
                work(**options)

        run_guarded(check_and_work)

    return click.command(cls=_Command)(run)
