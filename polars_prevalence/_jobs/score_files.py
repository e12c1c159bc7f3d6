"""`score_files`: from files of tests to a file, or a folder, of scores."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, TypeAlias

import polars as pl

from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._catalogues.score_request import ScoreRequest
from polars_prevalence._errors import ArgumentTypeError, OptionError, PrevalenceError, listing
from polars_prevalence._files.read.options import ReadOptions
from polars_prevalence._files.read.scan import scan
from polars_prevalence._files.storage.addresses import Address, Location, locate
from polars_prevalence._files.storage.inputs import (
    Inputs,
    PathLike,
    find_files,
    input_names,
    real_path,
)
from polars_prevalence._files.storage.storage_options import StorageOptions, StorageSettings
from polars_prevalence._files.storage.temporary import temporary_scope
from polars_prevalence._files.write.workbook import check_rows
from polars_prevalence._files.write.writing import (
    WriteOptions,
    check_output,
    output_format,
    write,
    write_csv,
)
from polars_prevalence._graph.backends import Backend, read_backend
from polars_prevalence._jobs.folder_output import score_to_folder
from polars_prevalence._jobs.job import Job
from polars_prevalence._jobs.scenario_files import read_scenarios
from polars_prevalence._jobs.scored import ScoredFiles
from polars_prevalence._jobs.summary import Summary
from polars_prevalence._limits.methods import Method
from polars_prevalence._limits.requests import Metrics
from polars_prevalence._tables.frames import as_list, is_table, to_polars
from polars_prevalence._tables.groups import By

Progress: TypeAlias = Callable[
    [str, Callable[[], int | None]], AbstractContextManager[Callable[[int], None]]
]
"""A function that shows progress: see the parameter `progress` of `score_files`."""
Sink: TypeAlias = IO[bytes] | Callable[[pl.DataFrame], None]
"""An output that is not a path: an open file, or a function that takes each batch of rows."""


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
    shrink: bool = False,
    shrink_by: By = None,
    backend: Backend | None = None,
    scheduler: Any = None,
    storage_options: StorageOptions | None = None,
    compression: str = WriteOptions.compression,
    escape_formulas: bool | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Summary:
    """Score files into a file or a folder, streaming: what ``polars-prevalence score`` does.

    The output appears whole or not at all, and a run that fails leaves any earlier one as it was.

    Parameters
    ----------
    inputs
        As the path of `scan`.
    output
        A file, whose extension gives the format; or a folder (no extension), which gets one Parquet
        file for each input file, in the same partitions. Either may be an ``s3://``, ``gs://`` or
        ``az://`` address. An open binary file gets CSV, and a function is called with each batch
        of rows.
    metrics, prevalence, confidence, method
        As in `score`.
    scenarios
        A file with a ``prevalence`` column, to cross with the tests. Of the keywords of `scan`,
        only `percent` applies to it.
    shrink, shrink_by
        Add the priors of `pp.shrink`, with `shrink_by` as its `by`. Giving that implies `shrink`.
        One fit covers all the files, which are therefore read twice.
    backend
        As in `Config`, for this job and its workers.
    scheduler
        A Dask scheduler's address, a Dask client, or ``"local"`` to start a cluster on this
        machine. The workers need this package, and the same paths to the input and the output.
    storage_options
        As in `scan`, for the inputs, the scenarios and the output. It is sent to the workers.
    compression
        The Parquet codec, by default ``"zstd"``.
    escape_formulas
        In CSV, put an apostrophe before text that a spreadsheet would run as a formula. By default,
        that is done if the output is a path.
    progress
        Called with a unit and a function that finds the total. It gives a context manager, whose
        value is called with each advance.
    **reading
        The keywords of `scan`, such as `columns`, `percent` and `strict`.

    Returns
    -------
    A `Summary`: the number of rows written, and of faults in the input that gave nulls.
    """
    _check_argument_types(output, scenarios, progress, reading)
    backend = read_backend(backend)
    if scenarios and prevalence is not None:
        raise OptionError("give `prevalence=` or `scenarios=`, not both")
    read_options = ReadOptions(**reading)
    request = ScoreRequest(
        metrics=_reusable(metrics),
        prevalence=_reusable(prevalence),
        percent=read_options.percent,
        confidence=confidence,
        method=method,
    )
    settings = StorageSettings(storage_options)
    target = locate(output, settings) if isinstance(output, str | os.PathLike) else output
    folder = target if isinstance(target, Location) and _is_folder(target, str(output)) else None
    if scheduler is not None and folder is None:
        raise OptionError(
            "`scheduler=` writes one file for each input: give a folder as the output"
        )

    names = input_names(inputs)
    files = find_files(names, settings)
    scenario_files = find_files(scenarios, settings) if scenarios else []
    if scenario_files:
        fractions = read_scenarios(scenario_files, read_options)
        request = replace(request, prevalence=fractions, percent=False)
    group_columns = as_list(shrink_by)
    job = Job(
        request=request,
        reading=read_options,
        backend=backend,
        shrink=shrink or len(group_columns) > 0,
        shrink_by=group_columns,
    )
    write_options = WriteOptions(
        compression=compression, escape_formulas=escape_formulas, settings=job.settings
    )
    progress = progress or _no_progress

    if isinstance(target, Location):
        _refuse_output_inside(target, [locate(name, settings) for name in names])
        check_output(target, [*files, *scenario_files], folder=folder is not None)
        if folder is None:
            output_format(target)
    if job.shrink:
        job = job.with_fitted_priors(files)
    if folder is not None:
        with progress("files", lambda: len(files)) as advance:
            return score_to_folder(
                job, files, folder, write_options, scheduler, done=lambda: advance(1)
            )
    scored = ScoredFiles(job, files)
    with progress("rows", scored.height_if_known) as advance, scored.locating_errors():
        scored.on_rows = advance
        _write_one_output(scored, target, write_options)
    return scored.summary


def _check_argument_types(
    output: object, scenarios: object, progress: object, reading: Mapping[str, object]
) -> None:
    """Refuse arguments of the wrong type, and keywords that `scan` does not have."""
    if not (isinstance(output, str | os.PathLike) or callable(output) or hasattr(output, "write")):
        raise ArgumentTypeError(
            f"the output is a path, an open binary file or a function, got {type(output).__name__}"
        )
    if output == "":
        raise OptionError("the output is an empty name: give the path of a file or a folder")
    if is_table(scenarios):
        raise ArgumentTypeError("`scenarios=` names a file: give a table as `prevalence=`")
    if progress is not None and not callable(progress):
        raise ArgumentTypeError(f"`progress=` is a function or None, got {progress!r}")
    keywords_of_scan = list(inspect.signature(scan).parameters)[1:]
    for name in reading:
        if name not in keywords_of_scan:
            raise ArgumentTypeError(
                f"score_files() got an unexpected keyword argument {name!r}. "
                f"Besides its own, it takes those of pp.scan: {listing(keywords_of_scan)}"
            )


def _reusable(argument: Any) -> Any:
    """An argument in a form that can be read once for each file, and sent to a worker.

    A table becomes a DataFrame, and a generator or any other collection becomes a list.
    """
    if is_table(argument):
        return to_polars(argument).lazy().collect()
    if isinstance(argument, Iterable) and not isinstance(argument, str):
        return list(argument)
    return argument


@contextmanager
def _no_progress(unit: str, find_total: object) -> Iterator[Callable[[int], None]]:
    """The `progress` that shows nothing."""
    yield lambda amount: None


def _is_folder(output: Location, as_given: str) -> bool:
    """Whether the output ends in a slash, has no extension, or is a folder already."""
    return as_given.endswith(("/", os.sep)) or not Path(output.name).suffix or output.is_dir()


def _refuse_output_inside(output: Location, inputs: Iterable[Location]) -> None:
    """Refuse an output in an input folder, where a second run would take it for an input."""
    for source in inputs:
        if isinstance(source, Path) and isinstance(output, Path):
            is_inside = source.is_dir() and real_path(source) in real_path(output).parents
        elif isinstance(source, Address) and isinstance(output, Address):
            is_inside = source.holds(output)
        else:
            is_inside = False
        if is_inside:
            raise PrevalenceError(f"{output} is inside the input folder: choose a place outside it")


def _write_one_output(scored: ScoredFiles, output: Location | Sink, options: WriteOptions) -> None:
    """Compute the scores into one file, one open file or one function."""
    if isinstance(output, Location):
        if output_format(output) == "excel":
            check_rows(scored.height())
        write(scored.frame, output, options)
    elif callable(output):
        # An empty batch comes first, so the function learns the columns even if there are no rows.
        output(scored.frame.clear().collect())
        scored.frame.sink_batches(output, engine="streaming")
    else:
        write_csv(scored.frame, output, options)
