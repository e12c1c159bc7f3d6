"""Score files into a folder result: one Parquet file, called a part, for each input file."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.storage.addresses import Address, Location
from polars_prevalence._files.storage.folder_results import staged_address
from polars_prevalence._files.storage.formats import is_named_parquet
from polars_prevalence._files.storage.inputs import File
from polars_prevalence._files.write.commits import replacing_folder
from polars_prevalence._files.write.targets import atomically, check_folder
from polars_prevalence._files.write.writing import (
    WriteOptions,
    write_in_place,
    write_parquet_object,
)
from polars_prevalence._jobs.cluster import for_each_file
from polars_prevalence._jobs.job import Job
from polars_prevalence._jobs.scored import FileColumns, ScoredFiles, names_to_avoid
from polars_prevalence._jobs.summary import Summary


class _WrittenPart(NamedTuple):
    """What is known about a part once it has been written."""

    summary: Summary
    columns: FileColumns


def score_to_folder(
    job: Job,
    files: Sequence[File],
    output: Location,
    options: WriteOptions,
    scheduler: Any,
    done: Callable[[], None],
) -> Summary:
    """Write a part for each file, in the same partitions. `done` is called after each."""
    parts = {_part_path(file) for file in files}
    if len(parts) < len(files):
        raise PrevalenceError(
            "two inputs have the same name: give their common folder as the input"
        )
    if isinstance(output, Address):
        with replacing_folder(output, parts) as run:
            options = replace(options, run=run, parts=len(parts))
            return _score_parts(job, files, output, options, scheduler, done)
    check_folder(output, parts)
    with atomically(output, parts) as built:
        for part in parts:
            (built / part).parent.mkdir(parents=True, exist_ok=True)
        return _score_parts(job, files, built, options, scheduler, done)


def _score_parts(
    job: Job,
    files: Sequence[File],
    folder: Location,
    options: WriteOptions,
    scheduler: Any,
    done: Callable[[], None],
) -> Summary:
    """Score each file into its part of a folder that is ready for them, and add up the counts."""
    task = functools.partial(_score_part, job, options, folder)
    written = for_each_file(task, files, scheduler, done)
    # A result may have got different names in different parts. That is rare, and to know it
    # beforehand every file would have to be opened here, so the parts are then written again.
    avoided = names_to_avoid({part.columns for part in written})
    if avoided:
        task = functools.partial(_score_part, job.avoiding(avoided), options, folder)
        written = for_each_file(task, files, scheduler)
    total = Summary()
    for part in written:
        total += part.summary
    return total


def _part_path(file: File) -> Path:
    """Where in the folder a file's part goes: ``a.csv`` gives ``a.csv.parquet``."""
    if is_named_parquet(file.relative):
        return file.relative
    return file.relative.with_name(file.relative.name + ".parquet")


def _score_part(job: Job, options: WriteOptions, folder: Location, file: File) -> _WrittenPart:
    """Score one file into its part. It is safe to run twice, since a part appears only whole."""
    scored = ScoredFiles(job, [file])
    part = _part_path(file)
    options = replace(options, part=part.as_posix())
    partition_columns = list(scored.tables[0].from_path)  # the part's path holds these
    frame = scored.frame.drop(partition_columns)
    with scored.locating_errors():
        if isinstance(folder, Address):
            staged = staged_address(folder, str(options.run), part.as_posix())
            write_parquet_object(frame, staged, options)
        else:
            # Beside the folder, so that a worker which dies leaves nothing in it.
            built = folder.parent / f"{uuid.uuid4().hex}.parquet"
            write_in_place(frame, built, options)
            built.replace(folder / part)
    return _WrittenPart(scored.summary, scored.first_file_columns)
