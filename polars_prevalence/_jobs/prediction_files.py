"""`evaluate` and `estimate_prevalence` on files. Each file is reduced on its own."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from polars_prevalence._classifiers.evaluation import Evaluation
from polars_prevalence._classifiers.monitor import Monitor, warn_of_pooled_validation
from polars_prevalence._classifiers.predictions import Predictions
from polars_prevalence._classifiers.prevalences import find_limit_columns
from polars_prevalence._errors import OptionError, PrevalenceError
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
    predictions = evaluation.inputs
    task = functools.partial(_reduce_labelled_file, predictions, _reading_of(predictions, reading))
    parts = for_each_file(task, files, scheduler)
    _require_rows(files, [part.height for part in parts])
    return evaluation.finish(_by_name(files, parts))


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
    found: set[str] = set()
    reduce_validation = functools.partial(
        _reduce_validation_file, labelled, _reading_of(labelled, reading), by, found
    )
    parts = for_each_file(reduce_validation, validation, None)
    _require_rows(validation, [part.height for part in parts])
    if not labelled.by:
        warn_of_pooled_validation(by, found)
    monitor = Monitor.from_validation(
        labelled, _by_name(validation, parts), by=by, threshold=threshold, confidence=confidence
    )
    reading = replace(reading, expected=[*labelled.models, *by], numbers=labelled.models)
    task = functools.partial(_reduce_live_file, monitor, reading)
    counts = for_each_file(task, live, scheduler)
    _require_rows(live, [int(part["all_rows"].sum()) for part in counts])
    return monitor.finish(counts)


def _reading_of(predictions: Predictions, reading: ReadOptions) -> ReadOptions:
    """Return the options for reading files of labelled rows."""
    return replace(reading, expected=predictions.columns, numbers=predictions.numeric_columns)


def _by_name(files: Sequence[File], parts: Sequence[pl.DataFrame]) -> dict[str, pl.DataFrame]:
    return {file.name: part for file, part in zip(files, parts, strict=True)}


def _require_rows(files: Sequence[File], sizes: Sequence[int]) -> None:
    """Raise if every file is empty."""
    if any(sizes):
        return
    if len(files) == 1:
        raise PrevalenceError(f"{files[0].name}: there are no rows under the header")
    raise PrevalenceError(f"none of the {len(files)} files from {files[0].name} on has any rows")


def _reduce_validation_file(
    labelled: Predictions, reading: ReadOptions, by: Sequence[str], found: set[str], file: File
) -> pl.DataFrame:
    """Reduce a file of the validation set, and add to `found` any of `by` that it has."""
    with naming_file(file), restating():
        frame = FileTable(file, reading).frame
        for name in by:
            with contextlib.suppress(PrevalenceError):
                match_name(name, frame.collect_schema().names())
                found.add(name)
        return labelled.reduce(_select_as_asked(frame, reading.expected))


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
