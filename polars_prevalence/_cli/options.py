"""The options that several commands share, as decorators. `values` reads their text."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from functools import cached_property
from typing import Any, get_args

import click

from polars_prevalence._cli import values

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _declared(name: str) -> Any:
    """What the package declares under a name such as ``_limits.methods:Method``."""
    return pkgutil.resolve_name(f"polars_prevalence.{name}")


class Choices(click.Choice[str]):
    """The choices that the package declares: a ``Literal``, a tuple, or a function that lists them.

    Their module is imported only once they are needed, which keeps ``--help`` quick.
    """

    def __init__(self, name: str) -> None:
        self._declared_name = name
        self.case_sensitive = True

    @cached_property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        declared = _declared(self._declared_name)
        return get_args(declared) or tuple(declared() if callable(declared) else declared)


def declared_default(name: str) -> Callable[[], Any]:
    """The default that the package declares by this name, which is looked up as `Choices` are."""
    return lambda: _declared(name)


def together(*decorators: Decorator) -> Decorator:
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
        help = "Add confidence intervals at this level, such as 0.95."
    else:
        help = f"The level of the confidence intervals (default {default})."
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


truth = together(
    click.option("--truth", required=True, metavar="COL", help="The true labels."),
    click.option(
        "--positive",
        multiple=True,
        metavar="LABEL",
        callback=lambda context, option, labels: list(labels) or None,
        help="The positive label, unless they are true/false or 0/1. It may repeat.",
    ),
)
output = click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="A .parquet, .arrow, .csv, .tsv, .jsonl or .xlsx file. "
    "Without it, a terminal is shown a table and a pipe is sent CSV.",
)
metrics = click.option(
    "-m",
    "--metrics",
    multiple=True,
    metavar="A,B",
    callback=values.names,
    help="The metrics to compute, such as 'ppv,fbeta(2),verdict(ppv,at_least=0.8)', or all. "
    "The metrics command lists them.",
)
method = click.option(
    "--method", type=Choices("_limits.methods:Method"), help="The method for confidence intervals."
)
backend = click.option(
    "--backend",
    type=Choices("_graph.backends:Backend"),
    help="fused compiles the metrics into one loop; auto (the default) does for large inputs.",
)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS|local", help="Use a Dask cluster, with one task for each file."
)
writing = together(
    click.option(
        "--compression",
        type=Choices("_files.write.writing:COMPRESSIONS"),
        default=declared_default("_files.write.writing:WriteOptions.compression"),
        help="The codec for Parquet (default zstd).",
    ),
    click.option(
        "--escape-formulas/--no-escape-formulas",
        default=None,
        help="In CSV, put ' before text that a spreadsheet would run. By default, that is done in "
        "a file and not in a pipe.",
    ),
)
scoring = together(metrics, confidence(), method, backend, scheduler, writing)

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
    help="Stop at an invalid value (the default), or carry on and count such rows.",
)

# For a table of tests: which column is which, and which are in percent.
catalogue = together(
    columns,
    click.option(
        "--percent/--no-percent",
        default=None,
        help="Whether rates and limits without a % sign are percentages. "
        "By default, their header decides.",
    ),
    click.option(
        "--percent-in",
        multiple=True,
        metavar="ROLES",
        callback=values.names,
        help="The roles whose columns are percentages, such as prevalence.",
    ),
)

shrinking = together(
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
reading = together(
    click.option(
        "--format", type=Choices("_files.read.options:FORMATS"), help="The input's format."
    ),
    click.option("--sheet", metavar="NAME|N", help="The workbook's sheet, by name or number."),
    click.option(
        "--encoding", metavar="NAME", help="The text encoding, such as utf-8, utf-16 or cp1252."
    ),
    click.option("--separator", metavar="CHAR|tab", help="The character between cells."),
    click.option(
        "--decimal", metavar=".|,", help="The decimal mark, which settles numbers such as 8.000."
    ),
    click.option("--header-row", type=int, metavar="N", help="The header's row, counted from 1."),
    click.option(
        "--keep-rows", is_flag=True, help="Keep rows of units, totals and footnotes as data."
    ),
    click.option(
        "--storage-option",
        "storage_options",
        multiple=True,
        metavar="KEY=VALUE",
        callback=values.secret_pairs,
        help="A setting for s3://, gs:// and az:// addresses, such as aws_region=eu-west-1.",
    ),
)
