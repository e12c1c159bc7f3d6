"""The ``monitor`` command: `estimate_prevalence`, on files of scores."""

from __future__ import annotations

from typing import Any

import click

from polars_prevalence._cli import options as shared
from polars_prevalence._cli.command import command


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
@click.option("--score", required=True, metavar="COL", help="The scores, in both.")
@shared.by("A column of the live rows to group by, such as the day.")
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

    labelled = Predictions(
        truth=options["truth"],
        score=[options["score"]],
        positive=options["positive"],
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
        threshold=options["threshold"],
        confidence=options["confidence"],
        scheduler=scheduler,
    )
    deliver(estimates)
