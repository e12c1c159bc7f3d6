"""The ``score`` command: `score_files`."""

from __future__ import annotations

import os
import sys
from typing import Any

import click
import polars as pl

from polars_prevalence._cli import options as shared
from polars_prevalence._cli.command import command
from polars_prevalence._errors import rows_text

# Batches of this size fit the processor's cache. The library leaves this global setting to its
# caller, but a command has the process to itself.
_BATCH_ROWS = 65_536


def limit_storage_buffers() -> None:
    """Have Polars hold less in memory for object storage, unless the user has set these.

    By default it reads ahead, and queues for upload, some hundreds of megabytes each.
    """
    os.environ.setdefault("POLARS_ROW_GROUP_PREFETCH_SIZE", str(4 * pl.thread_pool_size()))
    os.environ.setdefault("POLARS_UPLOAD_CHUNK_SIZE", str(16 << 20))


@command
@shared.inputs
@click.option(
    "-o",
    "--output",
    metavar="PATH",
    help="A .parquet, .arrow, .csv, .tsv, .jsonl or .xlsx file, or a folder, which gets one "
    "Parquet file for each input. Without it, a terminal is shown a table and a pipe is sent CSV.",
)
@shared.prevalence(
    "Where the tests will be used: numbers such as 0.001,1%, a column, phi_e or phi_n. "
    "By default, the prevalence column, or else the share of cases in each row's counts."
)
@click.option(
    "--scenarios",
    metavar="FILE",
    help="A table with a prevalence column. Each test is scored at each of its rows.",
)
@shared.scoring
@shared.catalogue
@shared.shrinking
@shared.strict
@shared.reading
def score(*, inputs: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Append metrics to a table of tests: counts, or sensitivity and specificity.

    INPUT is a Parquet, Arrow, CSV, JSON Lines or Excel file, a folder, a glob, or - for standard
    input. It and the output may be s3://, gs:// or az:// addresses.
    """
    from polars_prevalence._cli.display import Preview, progress_bar, say
    from polars_prevalence._cli.files import merge_percent_options
    from polars_prevalence._jobs.score_files import score_files

    options = merge_percent_options(options)
    output_path = None if output == "-" else output
    if any("://" in name for name in (*inputs, output_path or "")):
        limit_storage_buffers()
    with pl.Config(streaming_chunk_size=_BATCH_ROWS):
        if output_path is not None:
            summary = score_files(inputs, output_path, progress=progress_bar, **options)
        elif sys.stdout.isatty():
            preview = Preview()
            summary = score_files(inputs, preview.add, progress=progress_bar, **options)
            preview.show(summary)
        else:
            summary = score_files(inputs, sys.stdout.buffer, **options)
    for note in summary.notes(options["strict"]):
        say(f"note: {note}")
    if output_path is not None and sys.stderr.isatty():
        say(f"wrote {rows_text(summary.rows)} to {output_path}")
