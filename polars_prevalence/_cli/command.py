"""`@command`: what happens around the work of every command."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import click

from polars_prevalence._graph.backends import Config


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

    return click.command()(run)
