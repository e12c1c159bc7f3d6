"""`evaluate` and `estimate_prevalence` on files. Each file is reduced on its own."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from polars_prevalence._classifiers.evaluation import Evaluation
from polars_prevalence._classifiers.monitor import Monitor
from polars_prevalence._classifiers.predictions import Predictions
from polars_prevalence._classifiers.prevalences import find_limit_columns
from polars_prevalence._errors import OptionError
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._jobs.cluster import for_each_file
from polars_prevalence._jobs.scored import restating
from polars_prevalence._read.columns.header import match_name
from polars_prevalence._read.file_table import FileTable, naming_file
from polars_prevalence._read.options import ReadOptions
from polars_prevalence._storage.inputs import File


def evaluate_files(
    files: Sequence[File], evaluation: Evaluation, reading: ReadOptions, scheduler: Any
) -> pl.DataFrame:
    """Run an evaluation on the rows of all the files, here or on a Dask cluster."""
    if scheduler and evaluation.predictions.score:
        raise OptionError(
            "`scheduler=` works with `predicted=`: ranking needs all rows in one place"
        )
    return evaluation.finish(_reduce_labelled_files(files, evaluation.inputs, reading, scheduler))


def monitor_files(
    live: Sequence[File],
    validation: Sequence[File],
    labelled: Predictions,
    reading: ReadOptions,
    *,
    by: Sequence[str],
    threshold: float | None,
    confidence: float,
    scheduler: Any,
) -> pl.DataFrame:
    """Estimate the prevalence in the live files. Only those are read on a Dask cluster."""
    parts = _reduce_labelled_files(validation, labelled, reading, scheduler=None)
    monitor = Monitor.from_validation(
        labelled, parts, by=by, threshold=threshold, confidence=confidence
    )
    reading = replace(reading, expected=[*labelled.models, *by], numbers=labelled.models)
    task = functools.partial(_reduce_live_file, monitor, reading)
    return monitor.finish(for_each_file(task, live, scheduler))


def _reduce_labelled_files(
    files: Sequence[File], predictions: Predictions, reading: ReadOptions, scheduler: Any
) -> dict[str, pl.DataFrame]:
    """Return the reduced rows of each file, under the file's name."""
    reading = replace(reading, expected=predictions.columns, numbers=predictions.numeric_columns)
    task = functools.partial(_reduce_labelled_file, predictions, reading)
    parts = for_each_file(task, files, scheduler)
    return {file.name: part for file, part in zip(files, parts, strict=True)}


def _reduce_labelled_file(
    predictions: Predictions, reading: ReadOptions, file: File
) -> pl.DataFrame:
    with naming_file(file), restating():
        frame = FileTable(file, reading).frame
        if isinstance(predictions.prevalence_column, str):
            # Only the header says whether the prevalence has limits, to be read as numbers too.
            names = frame.collect_schema().names()
            prevalence = match_name(predictions.prevalence_column, names)
            limits = find_limit_columns(names, prevalence).values()
            if limits:
                expected = [*reading.expected, *limits]
                reading = replace(reading, expected=expected, numbers=[*reading.numbers, *limits])
                frame = FileTable(file, reading).frame
        return predictions.reduce(_select_as_asked(frame, reading.expected))


def _reduce_live_file(monitor: Monitor, reading: ReadOptions, file: File) -> pl.DataFrame:
    with naming_file(file), restating():
        return monitor.reduce(_select_as_asked(FileTable(file, reading).frame, reading.expected))


def _select_as_asked(frame: pl.LazyFrame, wanted: Sequence[str]) -> pl.LazyFrame:
    """Select columns under the names that the caller typed, which a header may spell otherwise."""
    names = frame.collect_schema().names()
    distinct = dict.fromkeys(wanted)
    return frame.select(column(match_name(name, names)).alias(name) for name in distinct)
