"""`evaluate`, `tally` and `estimate_prevalence` on files. Each file is reduced on its own."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from polars_prevalence._classifiers.arguments import name_of, refuse_unread_tally
from polars_prevalence._classifiers.evaluation import Evaluation
from polars_prevalence._classifiers.monitor import Monitor, matched_columns
from polars_prevalence._classifiers.predictions import Predictions
from polars_prevalence._classifiers.prevalences import find_limit_columns
from polars_prevalence._classifiers.tally import Tally
from polars_prevalence._errors import OptionError, PrevalenceError
from polars_prevalence._files.read.columns.cell_reader import ScoreBound
from polars_prevalence._files.read.columns.header import is_among, match_name
from polars_prevalence._files.read.file_table import FileTable, naming_file
from polars_prevalence._files.read.options import ReadOptions
from polars_prevalence._files.storage.inputs import File
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._jobs.cluster import for_each_file
from polars_prevalence._jobs.scored import require_rows, restating
from polars_prevalence._rankings.losses import LOSSES
from polars_prevalence._tables.frames import as_list, collect
from polars_prevalence._tables.header_words import stated_unit


def evaluate_files(
    files: Sequence[File], evaluation: Evaluation, reading: ReadOptions, scheduler: Any
) -> pl.DataFrame:
    """Run an evaluation on the rows of all the files, here or on a Dask cluster."""
    if scheduler and evaluation.predictions.score:
        raise OptionError(
            "with `score=`, all the rows are ranked in one place: leave out `scheduler=`, or run "
            "tally with it, and evaluate that with `weight=` rows and `frequency=True`"
        )
    predictions = evaluation.inputs
    task = functools.partial(_reduce_labelled_file, predictions, _reading_of(predictions, reading))
    parts, bounds = zip(*for_each_file(task, files, scheduler), strict=True)
    require_rows(files, [part.height for part in parts])
    result = evaluation.finish(_by_name(files, parts))
    for bound in sorted(set().union(*bounds)):
        # With several models, the `model` column has each one's name as the user typed it.
        for model in predictions.models:
            if not is_among(bound.column, [model]):
                continue
            if model in predictions.row_thresholds:
                for part in parts:
                    of_rows = part[predictions.threshold_column(model)]
                    _refuse_thresholds_beyond(bound, of_rows.drop_nulls().unique().sort())
                continue
            of_model = pl.col("model") == model if len(predictions.models) > 1 else pl.lit(True)
            scores = [part[predictions.model_column(model)] for part in parts]
            if (
                evaluation.threshold is None
                and bound.is_upper == predictions.lower_is_positive
                and not any((part == bound.value).any() for part in scores)
            ):
                # To call only the scores of >40 positive, 40 itself will do, since none equals it.
                threshold = pl.col("threshold")
                is_just_past = threshold.is_close(bound.value, rel_tol=1e-15, abs_tol=1e-300)
                at_bound = pl.when(of_model & is_just_past).then(bound.value).otherwise(threshold)
                result = result.with_columns(threshold=at_bound)
            _refuse_thresholds_beyond(bound, result.filter(of_model)["threshold"].drop_nulls())
        if losses := [name for name in LOSSES if name in result.columns]:
            raise PrevalenceError(
                f"{losses[0]} needs exact scores, but {bound.column!r} has some that are only "
                "bounded: leave it out of `metrics=`"
            )
    return result


def _refuse_thresholds_beyond(bound: ScoreBound, thresholds: Iterable[float]) -> None:
    """Raise for a threshold of which a score such as ``>40`` could be on either side."""
    for threshold in thresholds:
        if threshold < bound.value if bound.is_upper else threshold > bound.value:
            sign, side = ("<", "least") if bound.is_upper else (">", "most")
            raise PrevalenceError(
                f"{bound.column!r} has scores of {sign}{bound.value:g}, which may be on either "
                f"side of {threshold!r}: give a `threshold=` of at {side} {bound.value:g}"
            )


def tally_files(
    files: Sequence[File], tally: Tally, reading: ReadOptions, scheduler: Any
) -> pl.DataFrame:
    """Tally the rows of all the files, here or on a Dask cluster: one task for each file."""
    task = functools.partial(_tally_file, tally, _reading_of(tally.predictions, reading))
    parts = for_each_file(task, files, scheduler)
    require_rows(files, [part.height for part in parts])
    return tally.finish(_by_name(files, parts))


def _tally_file(tally: Tally, reading: ReadOptions, file: File) -> pl.DataFrame:
    with naming_file(file), restating():
        table = FileTable(file, reading)
        counts = tally.reduce(_labelled_rows(table, tally.predictions, reading))
        for bound in table.bounds:
            raise PrevalenceError(
                f"a tally needs exact scores, but {bound.column!r} has some that are only bounded: "
                "evaluate the rows themselves"
            )
        return counts


def monitor_files(
    live: Sequence[File],
    validation: Sequence[File],
    labelled: Predictions,
    reading: ReadOptions,
    *,
    by: Sequence[str],
    match: Sequence[str] | None,
    threshold: float | None,
    confidence: float,
    scheduler: Any,
) -> pl.DataFrame:
    """Estimate the prevalence in the live files. Only those are read on a Dask cluster."""
    found = []
    if by and match is None:
        with naming_file(validation[0]), restating():
            header = FileTable(validation[0], _reading_of(labelled, reading)).rows.names
        found = [name for name in by if any(is_among(own, [name]) for own in header)]
    labelled = replace(labelled, by=matched_columns(by, match, found))
    reduce_validation = functools.partial(
        _reduce_validation_file, labelled, _reading_of(labelled, reading), threshold
    )
    parts = for_each_file(reduce_validation, validation, None)
    require_rows(validation, [part.height for part in parts])
    monitor = Monitor.from_validation(
        labelled, _by_name(validation, parts), by=by, threshold=threshold, confidence=confidence
    )
    reading = replace(
        reading, expected=[*labelled.models, *by], numbers=labelled.models, scores=labelled.models
    )
    task = functools.partial(_reduce_live_file, monitor, reading)
    counts = for_each_file(task, live, scheduler)
    require_rows(live, [int(part["all_rows"].sum()) for part in counts])
    return monitor.finish(counts)


def _reading_of(predictions: Predictions, reading: ReadOptions) -> ReadOptions:
    """Return the options for reading files of labelled rows."""
    return replace(
        reading,
        expected=predictions.columns,
        numbers=predictions.numeric_columns,
        labels=[name_of(labels) for labels in (predictions.truth, *predictions.predicted)],
        scores=predictions.models if predictions.score else (),
    )


def _by_name(files: Sequence[File], parts: Sequence[pl.DataFrame]) -> dict[str, pl.DataFrame]:
    return {file.name: part for file, part in zip(files, parts, strict=True)}


def _reduce_validation_file(
    labelled: Predictions,
    reading: ReadOptions,
    threshold: float | None,
    file: File,
) -> pl.DataFrame:
    with naming_file(file), restating():
        table = FileTable(file, reading)
        part = labelled.reduce(_labelled_rows(table, labelled, reading))
        for bound in table.bounds:
            _refuse_thresholds_beyond(bound, as_list(threshold))
        return part


def _reduce_labelled_file(
    predictions: Predictions, reading: ReadOptions, file: File
) -> tuple[pl.DataFrame, set[ScoreBound]]:
    with naming_file(file), restating():
        table = FileTable(file, reading)
        if isinstance(predictions.prevalence_column, str):
            # Only the header says whether the prevalence has limits, to be read as numbers too.
            names = table.frame.collect_schema().names()
            prevalence = match_name(predictions.prevalence_column, names)
            limits = find_limit_columns(names, prevalence).values()
            if limits:
                expected = [*reading.expected, *limits]
                reading = replace(reading, expected=expected, numbers=[*reading.numbers, *limits])
                table = FileTable(file, reading)
            for name in (prevalence, *limits):
                _refuse_bare_numbers_under_unit(table, name)
        return predictions.reduce(_labelled_rows(table, predictions, reading)), table.bounds


def _refuse_bare_numbers_under_unit(table: FileTable, name: str) -> None:
    """Raise if a column of prevalences has a unit in its header, and a number with no % sign."""
    if not stated_unit(name):
        return
    text = column(name).cast(pl.String)
    is_bare = text.str.contains("[1-9]") & ~text.str.contains("%")
    if collect(table.rows.frame.select(is_bare.any())).item():
        raise PrevalenceError(
            f"{name!r} states a unit, so its bare numbers may or may not be fractions: write 1 "
            "percent as 1% in each cell, or as 0.01 under a header with no unit"
        )


def _reduce_live_file(monitor: Monitor, reading: ReadOptions, file: File) -> pl.DataFrame:
    with naming_file(file), restating():
        table = FileTable(file, reading)
        counts = monitor.reduce(_select_as_asked(table.frame, reading))
        for bound in table.bounds:
            _refuse_thresholds_beyond(bound, as_list(monitor.threshold))
        return counts


def _labelled_rows(
    table: FileTable, predictions: Predictions, reading: ReadOptions
) -> pl.LazyFrame:
    """Return the columns that the predictions need, after a look at the others."""
    schema = table.frame.collect_schema()
    refuse_unread_tally(schema, predictions.truth, predictions.sampling.weight)
    return _select_as_asked(table.frame, reading)


def _select_as_asked(frame: pl.LazyFrame, reading: ReadOptions) -> pl.LazyFrame:
    """Select columns under the names that the caller typed, which a header may spell otherwise."""
    names = frame.collect_schema().names()
    distinct = dict.fromkeys(reading.expected)
    return frame.select(column(match_name(name, names)).alias(name) for name in distinct)
