"""The ``monitor`` command: `estimate_prevalence`, on files of scores."""

from __future__ import annotations

from typing import Any

import click

from polars_prevalence._cli import options as shared
from polars_prevalence._cli.command import command
from polars_prevalence._cli.commands.evaluate import lower_is_positive, negative, undetected


@command
@click.argument("inputs", nargs=-1, required=True, metavar="LIVE...")
@click.option(
    "--validation",
    required=True,
    multiple=True,
    metavar="FILE",
    help="Rows with labels and scores.",
)
@shared.truth
@negative
@click.option("--score", required=True, metavar="COL", help="The scores, in both.")
@lower_is_positive
@undetected
@shared.by("A column of the live rows to group by, such as the day.")
@click.option(
    "--match",
    multiple=True,
    metavar="COL",
    help="A --by column for which each group has its own validation rows. It may repeat. "
    "By default, each that the validation set has.",
)
@click.option("--no-match", is_flag=True, help="Let all the validation rows serve every group.")
@shared.threshold("Add the precision of calling scores of at least T positive.")
@shared.output
@shared.confidence("0.95")
@shared.scheduler
@shared.writing
@shared.strict
@shared.reading
def monitor(
    *, inputs: tuple[str, ...], validation: tuple[str, ...], scheduler: str | None, **options: Any
) -> None:
    """Estimate the prevalence among rows that have scores but no labels."""
    from polars_prevalence._classifiers.predictions import Predictions
    from polars_prevalence._cli.files import CommandFiles
    from polars_prevalence._jobs.prediction_files import monitor_files

    if options["match"] and options["no_match"]:
        raise click.UsageError("give --match or --no-match, not both")
    labelled = Predictions(
        truth=options["truth"],
        score=[options["score"]],
        positive=options["positive"],
        negative=options["negative"],
        lower_is_positive=options["lower_is_positive"],
        strict=options["strict"],
    )
    files = CommandFiles(options)
    live_files = files.find(inputs)
    validation_files = files.find(validation)
    deliver = files.table_output()
    estimates = monitor_files(
        live_files,
        validation_files,
        labelled,
        files.reading,
        by=options["by"],
        match=options["match"] or (() if options["no_match"] else None),
        threshold=options["threshold"],
        confidence=options["confidence"],
        scheduler=scheduler,
    )
    deliver(estimates)
