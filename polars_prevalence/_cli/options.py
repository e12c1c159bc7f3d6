"""The options that several commands share, as decorators. `values` reads their text."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, get_args

import click

from polars_prevalence._cli import values
from polars_prevalence._graph.backends import Backend
from polars_prevalence._limits.methods import METHODS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*decorators: Decorator) -> Decorator:
    """One decorator that adds several options, in this order."""

    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


inputs = click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")


def prevalence(help: str) -> Decorator:
    """``--prevalence``, with the command's own help."""
    return click.option(
        "-p", "--prevalence", multiple=True, metavar="P", callback=values.prevalence, help=help
    )


def confidence(default: str | None = None) -> Decorator:
    """``--confidence``. Without a default, the command gives limits only when it is asked to."""
    if default is None:
        help = "Add confidence limits at this level, such as 0.95."
    else:
        help = f"The level of the limits (default {default})."
    return click.option(
        "--confidence", metavar="LEVEL", default=default, callback=values.number, help=help
    )


def by(help: str) -> Decorator:
    """``--by``, with the command's own help."""
    return click.option("--by", multiple=True, metavar="COL", help=help)


def threshold(help: str) -> Decorator:
    """``--threshold``, with the command's own help."""
    return click.option(
        "--threshold", multiple=True, metavar="T", callback=values.threshold, help=help
    )


truth = _together(
    click.option("--truth", required=True, metavar="COL", help="The true labels."),
    click.option(
        "--positive", metavar="LABEL", help="The positive label, unless they are true/false or 0/1."
    ),
)
output = click.option("-o", "--output", metavar="FILE", help="A file, as for score.")
metrics = click.option(
    "-m",
    "--metrics",
    multiple=True,
    metavar="A,B",
    callback=values.names,
    help="Such as 'ppv,fbeta(2),verdict(ppv,at_least=0.8)', or all: see the metrics command.",
)
method = click.option(
    "--method",
    metavar="M",
    type=click.Choice(list(METHODS)),
    help=f"For the limits: {', '.join(METHODS)}.",
)
backend = click.option(
    "--backend",
    type=click.Choice(get_args(Backend)),
    help="fused compiles the metrics into one loop; auto (the default) does for large inputs.",
)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS|local", help="Run one task a file on a Dask cluster."
)
writing = _together(
    click.option(
        "--compression",
        default="zstd",
        metavar="CODEC",
        help="For Parquet: zstd (the default), lz4, snappy, gzip, brotli or uncompressed.",
    ),
    click.option(
        "--escape-formulas",
        is_flag=True,
        help="In CSV, put ' before text that a spreadsheet would run.",
    ),
)
scoring = _together(metrics, confidence(), method, backend, scheduler, writing)

columns = click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="ROLE=NAME",
    callback=values.pairs,
    help="The column for a role: tp, fp, fn, tn, cases, controls, sensitivity, specificity, "
    "prevalence, or a rate with _lower, _upper or _limits.",
)
strict = click.option(
    "--strict/--no-strict",
    default=True,
    help="Stop at an invalid value (the default), or carry on and count them.",
)

# For a table of tests: which column is which, and which are in percent.
catalogue = _together(
    columns,
    click.option(
        "--percent/--no-percent",
        default=None,
        help="Bare rates and limits are (not) percentages. By default, the header says.",
    ),
    click.option(
        "--percent-in",
        multiple=True,
        metavar="ROLES",
        callback=values.names,
        help="These roles are percentages.",
    ),
)

shrinking = _together(
    click.option(
        "--shrink",
        is_flag=True,
        help="Pull each test's rates towards the others', to allow for the luck of the best.",
    ),
    click.option(
        "--shrink-by",
        multiple=True,
        metavar="COL",
        help="Shrink within the groups of this column. It may repeat.",
    ),
)

# Every command that reads files has these.
reading = _together(
    click.option(
        "--format", metavar="FORMAT", help="Of the input: parquet, ipc, csv, jsonl or excel."
    ),
    click.option("--sheet", metavar="NAME|N", help="The workbook's sheet."),
    click.option("--encoding", metavar="NAME", help="Such as utf-8, utf-16 or cp1252."),
    click.option("--separator", metavar="CHAR|tab", help="Between cells."),
    click.option(
        "--decimal", metavar=".|,", help="The decimal mark, which settles numbers such as 8.000."
    ),
    click.option("--header-row", type=int, metavar="N", help="The header's row, from 1."),
    click.option("--keep-rows", is_flag=True, help="Keep a units row and a totals row as data."),
    click.option(
        "--storage-option",
        "storage_options",
        multiple=True,
        metavar="KEY=VALUE",
        callback=values.secret_pairs,
        help="For s3://, gs:// and az:// inputs and outputs, such as aws_region=eu-west-1.",
    ),
)
