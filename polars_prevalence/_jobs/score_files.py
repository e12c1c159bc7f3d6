"""`score_files`: from files of tests to a file, or a folder, of scores."""

from __future__ import annotations

import functools
import operator
import os
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, TypeAlias

import polars as pl

from polars_prevalence._catalogues.requests import Metrics, ScoreRequest
from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._errors import OptionError, PrevalenceError
from polars_prevalence._graph.backends import Backend, read_backend
from polars_prevalence._jobs.cluster import for_each_file
from polars_prevalence._jobs.job import Job, Names
from polars_prevalence._jobs.scenario_files import read_scenarios
from polars_prevalence._jobs.scored import Scored
from polars_prevalence._jobs.summary import Summary
from polars_prevalence._limits.methods import Method
from polars_prevalence._read.options import ReadOptions
from polars_prevalence._storage.formats import EXTENSIONS, extension
from polars_prevalence._storage.inputs import (
    File,
    Inputs,
    PathLike,
    find_files,
    real,
    refuse_address,
)
from polars_prevalence._storage.temporary import temporary_scope
from polars_prevalence._tables.frames import as_list, is_table, to_polars
from polars_prevalence._write.targets import atomically, check_folder, check_target
from polars_prevalence._write.workbook import check_rows
from polars_prevalence._write.writing import (
    WriteOptions,
    output_format,
    write,
    write_csv,
    write_in_place,
)

Progress: TypeAlias = Callable[
    [str, Callable[[], int | None]], AbstractContextManager[Callable[[int], None]]
]
"""Given a unit and a way to find the total, a context whose value is called with each advance."""
Sink: TypeAlias = IO[bytes] | Callable[[pl.DataFrame], None]


def _to_one(scored: Scored, output: PathLike | Sink, options: WriteOptions) -> Summary:
    with scored.explaining():
        if isinstance(output, str | os.PathLike):
            if output_format(Path(output)) == "excel":
                check_rows(scored.height())
            write(scored.frame, Path(output), options)
        elif callable(output):
            output(scored.frame.clear().collect())
            scored.frame.sink_batches(output, engine="streaming")
        else:
            write_csv(scored.frame, output, options)
    return scored.summary


def _part_name(file: File) -> Path:
    parquet = (
        EXTENSIONS.get(extension(file.relative)) == "parquet" and file.relative.suffix != ".gz"
    )
    return file.relative if parquet else file.relative.with_name(file.relative.name + ".parquet")


def _score_part(job: Job, options: WriteOptions, folder: Path, file: File) -> tuple[Summary, Names]:
    """Safe to run twice: the part is built outside the folder and then moved into place."""
    scored, part = Scored(job, [file]), _part_name(file)
    built = folder.parent / f"{uuid.uuid4().hex}.parquet"
    with scored.explaining():
        frame = scored.frame.drop(list(scored.tables[0].from_path))
        write_in_place(frame, built, replace(options, part=part.as_posix()))
    built.replace(folder / part)
    return scored.summary, scored.names


def _to_folder(
    job: Job,
    files: Sequence[File],
    output: Path,
    options: WriteOptions,
    scheduler: Any,
    done: Callable[[], None],
) -> Summary:
    """One Parquet file for each input file, in the same partitions."""
    parts = set(map(_part_name, files))
    if len(parts) < len(files):
        raise PrevalenceError(
            "two inputs have the same name: give their common folder as the input"
        )
    check_folder(output, parts)
    with atomically(output, parts) as built:
        for part in parts:
            (built / part).parent.mkdir(parents=True, exist_ok=True)
        task = functools.partial(_score_part, job, options, built)
        results = for_each_file(task, files, scheduler, done)
        # Inputs seldom clash, and only opening them all would tell, so they are then done again.
        if (alike := job.naming_alike({names for _, names in results})) is not job:
            task = functools.partial(_score_part, alike, options, built)
            results = for_each_file(task, files, scheduler)
    return functools.reduce(operator.iadd, (summary for summary, _ in results), Summary())


def _is_folder(output: PathLike) -> bool:
    path = Path(output)
    return path.is_dir() or os.fspath(output).endswith(("/", os.sep)) or not path.suffix


def _check_output(inputs: Inputs, files: Sequence[File], output: PathLike) -> bool:
    """Whether the output is a folder. Raises if it cannot be written."""
    refuse_address(output, f"end a chain with .sink_parquet({output!r})")
    folder = _is_folder(output)
    for source in map(Path, as_list(inputs)):
        if source.is_dir() and real(source) in real(Path(output)).parents:
            raise PrevalenceError(f"{output} is inside the input folder: choose a place outside it")
    check_target(Path(output), files, folder=folder)
    if not folder:
        output_format(Path(output))
    return folder


@temporary_scope()
def score_files(
    inputs: Inputs,
    output: PathLike | Sink,
    metrics: Metrics = None,
    *,
    prevalence: Prevalence = None,
    scenarios: Inputs | None = None,
    confidence: float | None = None,
    method: Method | None = None,
    backend: Backend | None = None,
    scheduler: Any = None,
    compression: str = "zstd",
    escape_formulas: bool = False,
    progress: Progress | None = None,
    **reading: Any,
) -> Summary:
    """Score files into a file or a folder, streaming: what ``polars-prevalence score`` does.

    The output appears whole or not at all.

    Parameters
    ----------
    inputs
        As the path of `scan`.
    output
        A file, whose extension gives the format; or a folder (no extension), which gets one Parquet
        file for each input file, in the same partitions. An open binary file gets CSV, and a
        function is called with each batch of rows.
    metrics, prevalence, confidence, method
        As in `score`. But `percent` is about the files: a number given here is always a fraction.
    scenarios
        A file with a ``prevalence`` column, to cross with the tests.
    backend
        As in `Config`, for this job and its workers.
    scheduler
        A Dask scheduler's address, a Dask client, or ``"local"`` to start a cluster on this
        machine. The workers need this package, and the same paths to the input and the output.
    compression
        The Parquet codec.
    escape_formulas
        In CSV, put an apostrophe before text that a spreadsheet would run as a formula.
    progress
        Called with a unit and a function that finds the total. It gives a context manager, whose
        value is called with each advance.
    **reading
        The keywords of `scan`, such as `columns`, `percent` and `strict`.

    Returns
    -------
    The numbers of `rows` written, of `invalid` rows, and of published rates `outside_limits`.
    """
    backend = read_backend(backend)
    if scenarios and prevalence is not None:
        raise OptionError("give `prevalence=` or `scenarios=`, not both")
    if is_table(prevalence):
        prevalence = to_polars(prevalence).lazy().collect()  # type: ignore[arg-type]
    elif isinstance(prevalence, Iterable) and not isinstance(prevalence, str):
        prevalence = list[Any](prevalence)
    if isinstance(metrics, Iterable) and not isinstance(metrics, str):
        metrics = list(metrics)
    request = ScoreRequest(
        metrics=metrics, prevalence=prevalence, confidence=confidence, method=method
    )
    options = ReadOptions(**reading)
    path = output if isinstance(output, str | os.PathLike) else None
    if scheduler is not None and not (path and _is_folder(path)):
        raise OptionError(
            "`scheduler=` writes one file for each input: give a folder as the output"
        )

    inputs = as_list(inputs)
    files, scenario_files = find_files(inputs), find_files(scenarios) if scenarios else []
    if scenario_files:
        request = replace(request, prevalence=read_scenarios(scenario_files, options))
    job = Job(request=request, reading=options, backend=backend)
    writing = WriteOptions(
        compression=compression, escape_formulas=escape_formulas, settings=job.settings
    )
    progress = progress or (lambda *_: nullcontext(lambda _: None))
    if path and _check_output(inputs, [*files, *scenario_files], path):
        with progress("files", lambda: len(files)) as advance:
            return _to_folder(job, files, Path(path), writing, scheduler, lambda: advance(1))
    scored = Scored(job, files)
    with progress("rows", scored.known_height) as scored.progress:
        return _to_one(scored, output, writing)
