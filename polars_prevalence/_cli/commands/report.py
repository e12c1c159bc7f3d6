"""The ``report`` command: `report`, on files of tests."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from polars_prevalence._cli import options as shared
from polars_prevalence._cli import values
from polars_prevalence._cli.command import command, numeric_prevalences
from polars_prevalence._cli.commands.pool import model_options, studies_and_model
from polars_prevalence._errors import Note, OptionError, kept_notes, log
from polars_prevalence._metrics.parsing import split_commas

if TYPE_CHECKING:
    import polars as pl

    from polars_prevalence._files.read.options import ReadOptions
    from polars_prevalence._files.storage.inputs import File

# These options go to `report` as they are. Where one is not given, its default there applies.
_PAGE_OPTIONS = ("target", "confidence", "method", "title", "strict", "shrink")


@command
@shared.inputs
@click.option("-o", "--output", required=True, metavar="FILE.html", help="The page to write.")
@click.option(
    "--label", multiple=True, metavar="COL", help="A column that names the rows. It may repeat."
)
@click.option(
    "--show",
    multiple=True,
    metavar="COL",
    help="Another column to publish; it may repeat, and '' is none. By default, all but those that "
    "a workbook hides.",
)
@shared.by("The rows are studies: pool them by this column first.")
@model_options
@shared.shrinking
@shared.prevalence("The prevalence that the page opens at (default 1%).")
@click.option(
    "--target",
    "--target-ppv",
    metavar="PPV",
    callback=values.number,
    help="The PPV that a test must reach to pass (default 80%).",
)
@shared.confidence("0.95")
@click.option(
    "--method",
    type=shared.Choices("_report.contents:page_methods"),
    help="The interval method for PPV and NPV.",
)
@click.option("--title", metavar="TEXT", help="The page's heading.")
@shared.catalogue
@shared.strict
@shared.reading
def report(*, inputs: tuple[str, ...], **options: Any) -> None:
    """Write one interactive HTML page that ranks, judges and compares tests."""
    from polars_prevalence._cli.display import say
    from polars_prevalence._cli.files import CommandFiles
    from polars_prevalence._report.report import report as write_report

    page_options = {name: options[name] for name in _PAGE_OPTIONS if options[name] is not None}
    prevalences = numeric_prevalences(options["prevalence"])
    if len(prevalences) > 1:
        raise click.UsageError("give one --prevalence: the page has a control for the others")
    if prevalences:
        page_options["prevalence"] = prevalences[0]
    output = options["output"]
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise OptionError(f"{output}: the report is a web page, so end its name with .html")

    files = CommandFiles(options)
    test_files = files.find(inputs)
    reading = replace(files.reading, reads_hidden=False)
    with files.file_output() as path:
        with kept_notes() as notes:
            tests, model = _tests_and_model(test_files, reading, options)
        column_names = tests.collect_schema().names()
        write_report(
            tests,
            path,
            label=_match_columns(options["label"], column_names, "label"),
            show=_shown_columns(options["show"], column_names, test_files),
            by=_match_columns(options["by"], column_names, "by"),
            shrink_by=_match_columns(options["shrink_by"], column_names, "shrink_by"),
            notes=_notes_for_readers(notes, test_files),
            **model,
            **page_options,
        )
    if sys.stderr.isatty():
        say(f"wrote {output}")


def _tests_and_model(
    files: Sequence[File], reading: ReadOptions, options: Mapping[str, Any]
) -> tuple[pl.LazyFrame, dict[str, Any]]:
    """Read the files. Return their rows, and the options for pooling as arguments of `report`."""
    from polars_prevalence._catalogues.score_request import ScoreRequest
    from polars_prevalence._jobs.scored import checked_tests

    are_studies = options["by"] or options["covariate"] is not None
    if are_studies or options["at"] or options["levels"]:
        return studies_and_model(files, reading, options)
    # A trial reads every value that the page needs, so that an error can give its file and row.
    trial = ScoreRequest(metrics=["ppv", "npv"], prevalence=0.5, confidence=0.95)
    # Nothing is pooled, so `report` refuses any of these that is not at its default.
    model = {name: options[name] for name in ("study", "variances", "model", "quantile")}
    return checked_tests(files, reading, trial), model


def _shown_columns(
    texts: Sequence[str], column_names: list[str], files: Sequence[File]
) -> list[str] | None:
    """The columns that ``--show`` names, or None for all that were read."""
    if texts:
        return _match_columns([text for text in texts if text], column_names, "show")
    if any(file.relative.suffix.lower() in (".xls", ".xlsb", ".ods") for file in files):
        log.warning("this format does not tell which columns are hidden: choose some with `show=`")
        return []
    return None


def _match_columns(texts: Sequence[str], column_names: list[str], option: str) -> list[str]:
    """The columns that a repeated option names. Each text is one name, or several with commas."""
    from polars_prevalence._files.read.columns.header import match_name

    names: list[str] = []
    for text in texts:
        names += [text] if text in column_names else split_commas(text)
    return [match_name(name, column_names, option) for name in names]


def _notes_for_readers(notes: Sequence[Note], files: Sequence[File]) -> list[str]:
    """The notes to print on the page, without the author's folders or advice about options."""
    names = {file.name: file.relative.name for file in files}
    return [note.sentence(names.get(note.file, "")) for note in notes if note.for_readers]
