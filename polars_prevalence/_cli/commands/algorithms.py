"""The ``algorithms`` command: `best_algorithms`, on files of tests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click
import polars as pl

from polars_prevalence._cli import options as shared
from polars_prevalence._cli import values
from polars_prevalence._cli.command import command
from polars_prevalence._errors import OptionError, PrevalenceError
from polars_prevalence._metrics.parsing import parse_number

if TYPE_CHECKING:
    from polars_prevalence._files.read.options import ReadOptions
    from polars_prevalence._files.storage.inputs import File


def _dependence(context: click.Context, option: click.Parameter, text: str) -> object:
    """One number, or one for each class from a text such as ``cases=0.6,controls=0.1``."""
    if "=" not in text:
        return values.number(context, option, text)
    return values.metric_bounds(context, option, text.split(","))


# The objective and the bars go by names of their own. Under the usual ones they would be checked
# as metrics of a test, which testing_cost is not.
@command
@shared.inputs
@shared.prevalence("Where the tests will be used: numbers such as 0.001,1%, or a column.")
@click.option(
    "--scenarios", metavar="FILE", help="Or a table with a prevalence column: one search a row."
)
@click.option(
    "--dependence",
    required=True,
    metavar="D",
    callback=_dependence,
    help="From 0, if the tests err independently, to 1; or one for each class, as in "
    "cases=0.6,controls=0.1. Try several: 0 flatters every combination.",
)
@click.option(
    "--minimize", "lowest", metavar="METRIC", help="Such as testing_cost or cost_per_case."
)
@click.option("--maximize", "highest", metavar="METRIC", help="Or such as sensitivity.")
@click.option(
    "--at-least",
    "floors",
    multiple=True,
    metavar="METRIC=X",
    callback=values.metric_bounds,
    help="A floor, such as ppv=99%. It may repeat.",
)
@click.option(
    "--at-most",
    "ceilings",
    multiple=True,
    metavar="METRIC=X",
    callback=values.metric_bounds,
    help="A ceiling, such as testing_cost=2. It may repeat.",
)
@click.option("--cost", metavar="COL|N", help="The cost of one run. With 1, it counts kits.")
@click.option(
    "--max-tests",
    type=click.IntRange(1, 3),
    default=2,
    metavar="N",
    help="The most tests in an algorithm: 1, 2 (the default) or 3.",
)
@click.option(
    "--distinct",
    multiple=True,
    metavar="COL",
    help="No two tests of an algorithm share this, such as the maker. It may repeat.",
)
@click.option(
    "--position",
    metavar="COL",
    help="Where each test may stand: first, later, or blank for either.",
)
@click.option(
    "--top",
    type=click.IntRange(1),
    default=10,
    metavar="N",
    help="How many algorithms to give (default 10).",
)
@click.option(
    "--label", multiple=True, metavar="COL", help="A column that names the tests. It may repeat."
)
@shared.by("Search each group of this column separately. It may repeat.")
@shared.confidence()
@click.option(
    "--shrink/--no-shrink",
    default=True,
    help="Pull each test's rates towards the others', to allow for the luck of the best. That is "
    "the default for a table with counts or limits.",
)
@click.option(
    "--shrink-by",
    multiple=True,
    metavar="COL",
    help="Shrink within the groups of this column, in place of those of --by. It may repeat.",
)
@shared.strict
@shared.output
@shared.writing
@shared.catalogue
@shared.reading
def algorithms(*, inputs: tuple[str, ...], **options: Any) -> None:
    """Find the best ways to combine up to three tests of a table, out of all that there are.

    With --confidence, floors apply to the lower limit, and ceilings to the upper.
    """
    from polars_prevalence._catalogues.best_algorithms import best_algorithms
    from polars_prevalence._catalogues.shrink import shrink
    from polars_prevalence._cli.display import progress_bar
    from polars_prevalence._cli.files import CommandFiles
    from polars_prevalence._files.read.columns.header import match_name
    from polars_prevalence._jobs.scenario_files import read_scenarios

    goal = _checked_goal(options)
    prevalence = options["prevalence"]
    if (prevalence is None) == (options["scenarios"] is None):
        raise OptionError("give one of --prevalence and --scenarios")
    if options["shrink_by"] and not options["shrink"]:
        raise OptionError("give only one of --shrink-by and --no-shrink")
    files = CommandFiles(options)
    test_files = files.find(inputs)
    if options["scenarios"] is not None:
        prevalence = read_scenarios(files.find([options["scenarios"]]), files.reading)
    deliver = files.table_output()

    cost = options["cost"]
    is_column = cost is not None and parse_number(cost) is None
    reading = replace(files.reading, numbers=[cost]) if is_column else files.reading
    tests = _read_tests(test_files, reading, options)
    column_names = tests.collect_schema().names()

    def column_for(option: str, text: str | None) -> Any:
        return None if text is None else match_name(text, column_names, f"--{option}")

    if cost is not None:
        cost = column_for("cost", cost) if is_column else parse_number(cost)
    if options["shrink_by"]:
        groups = [column_for("shrink-by", text) for text in options["shrink_by"]]
        tests = shrink(tests, by=groups, strict=options["strict"]).lazy()
    best = best_algorithms(
        tests,
        # The reader has made a column of prevalences into fractions, under its usual name.
        prevalence=None if isinstance(prevalence, str) else prevalence,
        dependence=options["dependence"],
        cost=cost,
        max_tests=options["max_tests"],
        distinct=[column_for("distinct", text) for text in options["distinct"]],
        position=column_for("position", options["position"]),
        shrink=options["shrink"],
        top=options["top"],
        label=[column_for("label", text) for text in options["label"]],
        by=[column_for("by", text) for text in options["by"]],
        strict=options["strict"],
        progress=progress_bar,
        **goal,
    )
    deliver(best)


def _checked_goal(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the objective and the bars as arguments. Mistakes are found before a file is read."""
    from polars_prevalence._catalogues.best_algorithms import read_dependences
    from polars_prevalence._catalogues.search.goal import read_goal

    goal = {
        "minimize": options["lowest"],
        "maximize": options["highest"],
        "at_least": options["floors"],
        "at_most": options["ceilings"],
        "confidence": options["confidence"],
    }
    try:
        read_goal(**goal)
        read_dependences(options["dependence"])
    except PrevalenceError as error:
        raise OptionError(str(error)) from None
    return goal


def _read_tests(
    files: Sequence[File], reading: ReadOptions, options: Mapping[str, Any]
) -> pl.LazyFrame:
    """Read all that the search will, so that an invalid value is reported with its file and row."""
    from polars_prevalence._catalogues.score_request import ScoreRequest
    from polars_prevalence._jobs.scored import checked_tests

    prevalence = options["prevalence"]
    needs_evidence = options["confidence"] or options["shrink_by"]
    trial = ScoreRequest(
        metrics=["ppv", "npv"],
        prevalence=prevalence if isinstance(prevalence, str) else 0.5,
        confidence=0.95 if needs_evidence else None,
        strict=reading.strict,
    )
    return checked_tests(files, reading, trial)
