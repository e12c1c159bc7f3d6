"""The ``pool`` command: `pool`, and then `score`."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_prevalence._cli import options as shared
from polars_prevalence._cli.command import command


@command
@shared.inputs
@shared.by("A column that says which studies belong together, such as the test.")
@shared.prevalence("Where the tests will be used, such as 0.001,1%.")
@shared.metrics
@shared.output
@shared.confidence("0.95")
@shared.writing
@shared.columns
@shared.strict
@shared.reading
def pool(*, inputs: tuple[str, ...], **options: Any) -> None:
    """Pool studies' counts with the bivariate binomial model, and score the result."""
    from polars_prevalence._catalogues.requests import ScoreRequest
    from polars_prevalence._catalogues.score import score
    from polars_prevalence._cli.checks import numeric_prevalences
    from polars_prevalence._cli.files import CommandFiles
    from polars_prevalence._jobs.scored import checked_tests
    from polars_prevalence._read.columns.header import match_name
    from polars_prevalence._studies.pool import pool as pool_studies
    from polars_prevalence._tables.roles import RATES

    prevalence = numeric_prevalences(options["prevalence"]) or None
    confidence = options["confidence"]
    files = CommandFiles(options)
    study_files = files.find(inputs)
    deliver = files.table_output()

    # Scoring the two rates reads every count, so an invalid one is reported with its file and row.
    trial = ScoreRequest(metrics=RATES, prevalence=0.5)
    studies = checked_tests(study_files, files.reading, trial)
    column_names = studies.collect_schema().names()
    by = [match_name(name, column_names, "--by") for name in options["by"]]
    if not options["strict"]:
        studies = _with_invalid_counts_null(studies)

    pooled = pool_studies(studies, by=by, confidence=confidence)
    deliver(score(pooled, options["metrics"], prevalence=prevalence, confidence=confidence))


def _with_invalid_counts_null(studies: pl.LazyFrame) -> pl.LazyFrame:
    """Make negative and infinite counts null, so that pooling leaves their studies out."""
    from polars_prevalence._graph.polars_ops import column
    from polars_prevalence._tables.roles import COUNTS, Roles

    count_columns = Roles(studies.collect_schema()).all_of(COUNTS) or {}
    counts = [column(name) for name in count_columns.values()]
    return studies.with_columns(
        pl.when(count.is_finite() & (count >= 0)).then(count) for count in counts
    )
