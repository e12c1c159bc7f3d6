"""The ``tally`` command: `tally`, on files of scores."""

from __future__ import annotations

from typing import Any

import click

from polars_prevalence._cli import options as shared
from polars_prevalence._cli.command import command
from polars_prevalence._cli.commands.evaluate import lower_is_positive, negative, undetected


@command
@shared.inputs
@shared.truth
@negative
@click.option(
    "--score", required=True, metavar="COL", help="The scores, higher for more likely positive."
)
@lower_is_positive
@undetected
@shared.by("A column to group by.")
@click.option("--bits", type=int, default=8, help="How many bits of each score to keep (8).")
@shared.output
@shared.scheduler
@shared.writing
@shared.strict
@shared.reading
def tally(*, inputs: tuple[str, ...], scheduler: str | None, bits: int, **options: Any) -> None:
    """Count rows by truth and rounded score, for evaluate --weight rows --frequency."""
    from polars_prevalence._classifiers.predictions import Predictions
    from polars_prevalence._classifiers.tally import Tally
    from polars_prevalence._cli.files import CommandFiles, fields_of
    from polars_prevalence._jobs.prediction_files import tally_files

    job = Tally(
        Predictions(**fields_of(Predictions, options | {"score": [options["score"]]})), bits
    )
    files = CommandFiles(options)
    prediction_files = files.find(inputs)
    deliver = files.table_output()
    deliver(tally_files(prediction_files, job, files.reading, scheduler))
