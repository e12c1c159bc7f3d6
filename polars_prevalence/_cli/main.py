"""The ``polars-prevalence`` program: its list of commands, and its entry point."""

from __future__ import annotations

import io
import os
import sys
from pathlib import Path

import click

from polars_prevalence._cli.commands.algorithms import algorithms
from polars_prevalence._cli.commands.evaluate import evaluate
from polars_prevalence._cli.commands.metrics import metrics
from polars_prevalence._cli.commands.monitor import monitor
from polars_prevalence._cli.commands.pool import pool
from polars_prevalence._cli.commands.report import report
from polars_prevalence._cli.commands.score import score
from polars_prevalence._cli.commands.tally import tally
from polars_prevalence._version import __version__

COMMANDS = [
    algorithms,
    evaluate,
    metrics,
    monitor,
    pool,
    report,
    score,
    tally,
]


@click.group(
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="polars-prevalence")
def cli() -> None:
    """What a test or classifier is worth at the prevalence where it will be used."""


def main() -> None:
    """Run the command that this process was started with."""
    if sys.stderr is None:  # it was closed, so notes and errors are discarded
        sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that has only ASCII shows other characters as escapes.
        sys.stdout.reconfigure(errors="backslashreplace")
    cli.main(sys.argv[1:], prog_name="polars-prevalence", windows_expand_args=False)
