"""`evaluate` and `estimate_prevalence` on files: each is reduced on its own."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from polars_prevalence._classifiers.estimate_prevalence import Monitor
from polars_prevalence._classifiers.evaluate import Evaluation
from polars_prevalence._classifiers.predictions import Predictions
from polars_prevalence._errors import OptionError
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._jobs.cluster import for_each_file
from polars_prevalence._jobs.scored import restating
from polars_prevalence._read.columns.header import match_name
from polars_prevalence._read.file_table import FileTable, naming_file
from polars_prevalence._read.options import ReadOptions
from polars_prevalence._storage.inputs import File
from polars_prevalence._tables.frames import as_list


def evaluate_files(
    files: Sequence[File], evaluation: Evaluation, reading: ReadOptions, scheduler: Any
) -> pl.DataFrame:
    of = evaluation.predictions
    if scheduler and of.score:
        raise OptionError(
            "`scheduler=` works with `predicted=`: ranking needs all rows in one place"
        )
    return evaluation.finish(_reduced(files, of, reading, scheduler))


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
    parts = _reduced(validation, labelled, reading, None)
    monitor = Monitor.of(labelled, parts, by=by, threshold=threshold, confidence=confidence)
    reading = replace(reading, expected=[*labelled.score, *by], numbers=labelled.score)
    task = functools.partial(_reduce, monitor.reduce, reading)
    return monitor.finish(for_each_file(task, live, scheduler))


def _reduced(
    files: Sequence[File], of: Predictions, reading: ReadOptions, scheduler: Any
) -> dict[str, pl.DataFrame]:
    reading = replace(
        reading, expected=of.columns, numbers=[*of.score, *as_list(of.sampling.weight)]
    )
    parts = for_each_file(functools.partial(_reduce, of.reduce, reading), files, scheduler)
    return {file.name: part for file, part in zip(files, parts, strict=True)}


def _reduce(
    reduce: Callable[[pl.LazyFrame], pl.DataFrame], reading: ReadOptions, file: File
) -> pl.DataFrame:
    """The wanted columns come under the names that they were asked for by."""
    with naming_file(file), restating():
        frame = FileTable(file, reading).frame
        names, wanted = frame.collect_schema().names(), dict.fromkeys(reading.expected)
        return reduce(frame.select(column(match_name(n, names)).alias(n) for n in wanted))
