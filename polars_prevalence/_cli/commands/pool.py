"""The ``pool`` command: `pool`, and then `score`. ``report --by`` shares its options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click
import polars as pl

from polars_prevalence._cli import options as shared
from polars_prevalence._cli.command import command, numeric_prevalences
from polars_prevalence._errors import Note, OptionError, PrevalenceError, log
from polars_prevalence._graph.inputs import MISSING_KEY
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._metrics.parsing import parse_number, split_commas

if TYPE_CHECKING:
    from polars_prevalence._files.read.options import ReadOptions
    from polars_prevalence._files.storage.inputs import File

model_options = shared.together(
    click.option(
        "--covariate",
        metavar="COL",
        help="Compare the levels of this column, such as the test, or fit a trend in its numbers. "
        "'prevalence' is each study's own, if there is no such column.",
    ),
    click.option(
        "--levels",
        is_flag=True,
        help="Read the covariate's numbers as codes for levels, and not as a trend.",
    ),
    click.option(
        "--study",
        metavar="COL",
        help="The column that names the studies, to compare tests within head-to-head studies.",
    ),
    click.option(
        "--at",
        multiple=True,
        metavar="A,B",
        help="The covariate's values to report (default: its quartiles), or the reference level.",
    ),
    click.option(
        "--variances",
        type=shared.Choices("_studies.options:Variances"),
        default=shared.declared_default("_studies.options:PoolOptions.variances"),
        help="Whether the levels share one variance between studies (the default), or not.",
    ),
    click.option(
        "--model",
        type=shared.Choices("_numerics.bivariate:Model"),
        default=shared.declared_default("_studies.options:PoolOptions.model"),
        help="Simpler models for few studies: univariate has no correlation between the rates, and "
        "fixed assumes that studies do not differ.",
    ),
    click.option(
        "--quantile",
        type=shared.Choices("_studies.options:Quantile"),
        default=shared.declared_default("_studies.options:PoolOptions.quantile"),
        help="normal gives the limits and p-values that published reviews print, which are too "
        "sure with few studies. The default is Student's t.",
    ),
)
# A cell such as 2009, -0.5, "1,5", 3.6E+01 or "12 %".
_LIKE_A_NUMBER = r"^\s*[-+−]?[\d.,]*\d([eE][-+]?\d+)?\s*%?\s*$"


@command
@shared.inputs
@shared.by("A column that says which studies belong together, such as the test.")
@model_options
@shared.prevalence("Where the tests will be used, such as 0.001,1%.")
@shared.metrics
@shared.output
@shared.confidence("0.95")
@shared.writing
@shared.columns
@shared.strict
@shared.reading
def pool(*, inputs: tuple[str, ...], **options: Any) -> None:
    """Meta-analysis: pool the counts of several studies, compare tests, and score the result."""
    from polars_prevalence._catalogues.score import score
    from polars_prevalence._cli.files import CommandFiles
    from polars_prevalence._files.read.columns.header import match_name
    from polars_prevalence._studies.pool import pool as pool_studies

    prevalence = numeric_prevalences(options["prevalence"]) or None
    confidence = options["confidence"]
    files = CommandFiles(options)
    study_files = files.find(inputs)
    deliver = files.table_output()

    studies, model = studies_and_model(study_files, files.reading, options)
    column_names = studies.collect_schema().names()
    by = [match_name(name, column_names, "--by") for name in options["by"]]
    pooled = pool_studies(studies, by=by, confidence=confidence, strict=options["strict"], **model)
    deliver(score(pooled, options["metrics"], prevalence=prevalence, confidence=confidence))


def studies_and_model(
    files: Sequence[File], reading: ReadOptions, options: Mapping[str, Any]
) -> tuple[pl.LazyFrame, dict[str, Any]]:
    """Read files of studies. Return them, and the `model_options` as arguments of `pool`."""
    from polars_prevalence._files.read.columns.header import match_name

    model = {name: options[name] for name in ("variances", "model", "quantile")}
    if options["covariate"] is not None:
        studies, covariate = _with_covariate(files, reading, options)
        # Each study's own prevalence is no column of the file, and is a number.
        values = pl.LazyFrame({"own": 0.5}) if covariate is None else studies.select(covariate)
        model["covariate"] = "prevalence" if covariate is None else covariate
        model["at"] = _at(options["at"], values)
    elif options["at"] or options["levels"]:
        raise OptionError("--at and --levels are about a covariate: name it with --covariate")
    else:
        studies = _checked(files, reading)
    if options["study"] is not None:
        model["study"] = match_name(options["study"], studies.collect_schema().names(), "--study")
    return studies, model


def _checked(
    files: Sequence[File], reading: ReadOptions, prevalence: str | float = 0.5
) -> pl.LazyFrame:
    """Read the studies. Scoring their rates finds an invalid count, and gives its file and row."""
    from polars_prevalence._catalogues.score_request import ScoreRequest
    from polars_prevalence._jobs.scored import checked_tests

    trial = ScoreRequest(metrics=["sensitivity", "specificity"], prevalence=prevalence)
    return checked_tests(files, reading, trial)


def _with_covariate(
    files: Sequence[File], reading: ReadOptions, options: Mapping[str, Any]
) -> tuple[pl.LazyFrame, pl.Expr | None]:
    """Read the studies, and return them with the covariate, or None for their own prevalence.

    A text file has no types, so this takes a first look at the column and then reads it for good.
    """
    from polars_prevalence._files.read.columns.header import match_name
    from polars_prevalence._tables.roles import Role, Roles

    log.disabled = True  # the second reading gives the same notes
    try:
        first_look = _checked(files, reading)
    finally:
        log.disabled = False
    schema = first_look.collect_schema()
    try:
        name = match_name(options["covariate"], schema.names(), "--covariate")
    except PrevalenceError:
        if options["covariate"] != "prevalence":
            raise
        return _checked(files, reading), None

    if options["levels"]:
        return _checked(files, reading), column(name).cast(pl.String)
    if name in Roles(schema).usual(Role.PREVALENCE):  # it may be in percent
        studies = _checked(files, reading, prevalence=name)
        fractions = Roles(studies.collect_schema())[Role.PREVALENCE]
        return studies, column(fractions or name).alias("prevalence")
    if schema[name] == pl.String and _mostly_numbers(first_look, name):
        detected = f"{name!r} is read as numbers, for a trend; if they are codes, give --levels"
        log.warning(Note(detected, for_readers=""))
        reading = replace(reading, numbers=[name])
    return _checked(files, reading), column(name)


def _mostly_numbers(studies: pl.LazyFrame, name: str) -> bool:
    """Say whether most filled cells of a column are numbers. A stray word is then a mistake."""
    cells = column(name).filter(~column(name).str.contains(MISSING_KEY))
    share = studies.select(cells.str.contains(_LIKE_A_NUMBER).mean()).collect().item()
    return share is not None and share > 0.5


def _at(texts: Sequence[str], covariate: pl.LazyFrame) -> list[Any] | None:
    """Read ``--at`` as numbers or as levels, to suit the covariate."""
    if not texts:
        return None
    if covariate.collect_schema().dtypes()[0].is_numeric():
        parts = [part for text in texts for part in text.split(",")]
        return [part if parse_number(part) is None else parse_number(part) for part in parts]
    values = covariate.unique().collect().to_series()
    levels = dict(zip(values.cast(pl.String), values, strict=True))
    names: list[str] = []
    for text in texts:
        names += [text] if text in levels else split_commas(text)
    return [levels.get(name, name) for name in names]
