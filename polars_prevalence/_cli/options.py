"""The options that the commands share, and how their text is read."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any, get_args

import click

from polars_prevalence._graph.backends import Backend
from polars_prevalence._limits.methods import Method
from polars_prevalence._metrics.parsing import Percentage, parse_number, split_commas

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def number(_: object, __: object, text: str | None) -> float | None:
    value = None if text is None else parse_number(text)
    if text is not None and value is None:
        raise click.BadParameter(f"{text!r} is not a number such as 0.95 or 95%")
    return value


def threshold(_: object, __: object, texts: tuple[str, ...]) -> float | None:
    if len(texts) > 1:
        raise click.BadParameter("give one, for all the models; or evaluate --predicted for each")
    value = number(None, None, next(iter(texts), None))
    return Percentage(value) if value and "%" in texts[0] else value


def _names(_: object, __: object, texts: Iterable[str]) -> list[str] | None:
    return [name for text in texts for name in split_commas(text)] or None


def _pairs(_: object, parameter: click.Parameter, texts: Iterable[str]) -> dict[str, str | None]:
    pairs: dict[str, str | None] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals or key.strip() in pairs:
            raise click.BadParameter(f"write {parameter.metavar}, once for each, not {text!r}")
        pairs[key.strip()] = value or None
    return pairs


def bars(context: object, parameter: click.Parameter, texts: Iterable[str]) -> dict[str, Any]:
    pairs = _pairs(context, parameter, texts)
    return {name: number(None, None, text or "") for name, text in pairs.items()}


def _prevalence(_: object, __: object, texts: tuple[str, ...]) -> float | list[float] | str | None:
    """Numbers separated by commas, or one name."""
    parts = [part for text in texts for part in text.split(",")]
    values = [parse_number(part) for part in parts]
    if len(texts) == 1 and all(value is None for value in values):
        return texts[0]
    numbers = [value for value in values if value is not None]
    if len(numbers) < len(parts):
        raise click.BadParameter("give numbers such as 0.001,1%, or one column, phi_e or phi_n")
    for before, part in (pair for text in texts for pair in itertools.pairwise(text.split(","))):
        # 0,5% would otherwise be the two prevalences 0 and 5%.
        if before.strip().isdecimal() and part.rstrip("% ").isdecimal() and part != "1":
            raise click.BadParameter(
                f"write {before}.{part} with a decimal point; for two values, {before}.0,{part}"
            )
    return numbers[0] if len(numbers) == 1 else numbers or None


inputs = click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")


def prevalence(help: str) -> Decorator:
    return click.option(
        "-p", "--prevalence", multiple=True, metavar="P", callback=_prevalence, help=help
    )


def confidence(default: str | None = None) -> Decorator:
    return click.option(
        "--confidence",
        metavar="LEVEL",
        default=default,
        callback=number,
        help=f"The level of the limits (default {default})."
        if default
        else "Add confidence limits at this level, such as 0.95.",
    )


def by(help: str) -> Decorator:
    return click.option("--by", multiple=True, metavar="COL", help=help)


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
    callback=_names,
    help="Such as 'ppv,fbeta(2),verdict(ppv,at_least=0.8)', or all: see the metrics command.",
)
method = click.option(
    "--method",
    metavar="M",
    type=click.Choice(get_args(Method)),
    help="For the limits: wilson, exact, jeffreys, agresti_coull, log, bounds or mover.",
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
    callback=_pairs,
    help="The column for a role: tp, fp, fn, tn, cases, controls, sensitivity, specificity, "
    "prevalence, or a rate with _lower, _upper or _limits.",
)
strict = click.option(
    "--strict/--no-strict",
    default=True,
    help="Stop at an invalid value (the default), or carry on and count them.",
)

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
        callback=_names,
        help="These roles are percentages.",
    ),
)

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
)
