"""The lazy scores of some files, with errors that name the file and the row."""

from __future__ import annotations

import itertools
import threading
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import polars as pl

from polars_prevalence._catalogues.plan import ScorePlan
from polars_prevalence._catalogues.planning import STUDY_PREVALENCE
from polars_prevalence._catalogues.score_request import ScoreRequest
from polars_prevalence._errors import (
    InvalidValueError,
    PrevalenceError,
    RenamedColumnWarning,
    listing,
    log,
)
from polars_prevalence._files.read.file_table import FileTable, naming_file
from polars_prevalence._files.read.joined_files import open_files
from polars_prevalence._files.read.options import ReadOptions
from polars_prevalence._files.read.scan import stack_for_scoring
from polars_prevalence._files.storage.addresses import naming_addresses
from polars_prevalence._files.storage.inputs import File
from polars_prevalence._graph.backends import backend_for
from polars_prevalence._graph.polars_errors import failed_check_message, wrapped_error_message
from polars_prevalence._jobs.job import Job
from polars_prevalence._jobs.summary import Summary
from polars_prevalence._tables.naming import temporary_prefix
from polars_prevalence._tables.roles import Role
from polars_prevalence._tables.stacking import stack

# The kinds of fault that are counted. Each names a field of the `Summary`, and the attribute of a
# `ScorePlan` that finds it in a row. The value is the zero to use if a plan cannot have that fault.
_FAULTS = {"invalid": False, "outside_limits": 0.0, "no_width": 0.0}
# Each query takes memory, so with more than this many it is better to reorder the files.
_MOST_QUERIES = 16
_BYTES_PER_TEXT_ROW = 60  # a row is seldom longer


class ResultColumn(NamedTuple):
    """Where one result is, in the scores of one file."""

    usual_name: str
    name: str
    in_percent: bool  # which it can be only if it is one of the file's own columns


class FileColumns(NamedTuple):
    """The columns in the scores of one file."""

    results: tuple[ResultColumn, ...]
    others: frozenset[str]  # the names of the rest, in lower case

    @classmethod
    def of(cls, table: FileTable, plan: ScorePlan) -> FileColumns:
        """The columns that this plan gives for this file."""
        results = []
        for usual_name, name in plan.results.items():
            is_files_own = name not in plan.terms
            in_percent = is_files_own and usual_name in table.plan.percent
            results.append(ResultColumn(usual_name, name, in_percent))
        others = table.frame.collect_schema().keys() - plan.results.values()
        return cls(tuple(results), frozenset(name.casefold() for name in others))


def names_to_avoid(files: Collection[FileColumns]) -> frozenset[str]:
    """The names, in lower case, that no result may take if each is to mean one thing in all files.

    `score` calls its result ``ppv``, or ``ppv_scored`` if the table has a ``ppv`` already. Where
    only some files have one, the column ``ppv`` would hold our result in some rows and theirs in
    others. The set is empty if the results have such names already.
    """
    if len(files) < 2:
        return frozenset()
    results = {result for file in files for result in file.results}
    avoided = {name for file in files for name in file.others}
    seen_usual_names = set()
    for result in results:
        if result.usual_name in seen_usual_names:  # two files differ in its name or its unit
            avoided.add(result.usual_name.casefold())
        seen_usual_names.add(result.usual_name)
    if any(result.name.casefold() in avoided for result in results):
        return frozenset(avoided)
    return frozenset()


class ScoredFiles:
    """The scores of some files as one LazyFrame, which counts its rows as it is computed.

    Run `frame` once, inside `locating_errors`, and then read `summary`. Files with the same
    *layout* (columns, types, roles and units) share one plan.
    """

    def __init__(self, job: Job, files: Sequence[File]) -> None:
        self.tables = open_files(files, job.open)
        self.on_rows: Callable[[int], None] = lambda rows: None
        """Called with the number of rows in each batch, to show progress."""
        self._job = job
        self._files = files
        self._counts = Summary()
        self._counts_lock = threading.Lock()

        self._layouts = [_layout(table) for table in self.tables]
        first_with_layout: dict[str, FileTable] = {}
        for layout, table in zip(self._layouts, self.tables, strict=True):
            first_with_layout.setdefault(layout, table)
        self._plans = _plan_each_layout(job, first_with_layout)
        if job.prevalence is None and any(
            STUDY_PREVALENCE in plan.results for plan in self._plans.values()
        ):
            _refuse_missing_prevalences(self.tables)
        self._prefix = _prefix_for_all(list(self._plans.values()))
        self._fault_columns = {fault: f"{self._prefix}{fault}" for fault in _FAULTS}

        with_faults = self._score_in_order()
        schema = with_faults.drop(self._fault_columns.values()).collect_schema()
        # Counting inside the stream is nearly free. A second sink would stall the writer.
        self.frame = with_faults.map_batches(
            self._count_batch, schema=schema, streamable=True, projection_pushdown=False
        )

    def _plan_of(self, file_index: int) -> ScorePlan:
        return self._plans[self._layouts[file_index]]

    def _score_in_order(self) -> pl.LazyFrame:
        """The scores of all the files, in the files' order, with the columns of faults.

        Neighbouring files with one layout are scored by one query. Where layouts alternate so
        often that this needs too many queries, each layout gets one, and the rows are sorted back.
        """
        runs = itertools.groupby(range(len(self.tables)), key=lambda index: self._layouts[index])
        neighbours = [list(indices) for _, indices in runs]
        if len(neighbours) <= max(_MOST_QUERIES, len(self._plans)):
            return stack([self._score_together(group) for group in neighbours])

        by_layout: dict[str, list[int]] = {}
        for index, layout in enumerate(self._layouts):
            by_layout.setdefault(layout, []).append(index)
        index_column = f"{self._prefix}file"
        frames = [self._score_together(group, index_column) for group in by_layout.values()]
        return stack(frames).sort(index_column, maintain_order=True).drop(index_column)

    def _score_together(self, indices: list[int], index_column: str | None = None) -> pl.LazyFrame:
        """Score files of one layout in one query, adding a column for each kind of fault.

        With an `index_column`, that column says which file each row came from.
        """
        plan = self._plan_of(indices[0])
        frames = [self.tables[index].frame for index in indices]
        if index_column is not None:
            frames = [
                frame.with_columns(pl.lit(index).alias(index_column))
                for index, frame in zip(indices, frames, strict=True)
            ]
            plan = replace(plan, order=[*plan.order, index_column])
        source = stack(frames)
        if all(self.tables[index].rows.in_memory for index in indices):
            # Streaming thousands of small frames costs far more than joining them first.
            source = source.collect(engine="in-memory").rechunk().lazy()
        plan = replace(plan, source=source)

        fault_terms = {}
        impossible_faults = []
        for fault, name in self._fault_columns.items():
            term = getattr(plan, fault)
            if term is None:
                impossible_faults.append(pl.lit(_FAULTS[fault]).alias(name))
            else:
                fault_terms[name] = term
        backend = backend_for(plan.terms.values(), self._rows_per_plan, self._job.backend)
        reading_helpers = self.tables[indices[0]].plan.helpers
        return plan.lazy(fault_terms, backend).drop(reading_helpers).with_columns(impossible_faults)

    def _count_batch(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Add a batch to the counts, and give it back without the columns of faults."""
        invalid, outside_limits, no_width = (
            int(batch[name].sum()) for name in self._fault_columns.values()
        )
        with self._counts_lock:
            self._counts += Summary(batch.height, invalid, outside_limits, no_width)
        self.on_rows(batch.height)
        return batch.drop(self._fault_columns.values())

    @property
    def summary(self) -> Summary:
        """The counts so far. A fault is counted once, however many rows its test has."""
        rows_per_test = max(self._job.rows_per_test, 1)
        plan = self._plan_of(0)
        return Summary(
            rows=self._counts.rows,
            invalid=self._counts.invalid // rows_per_test,
            outside_limits=self._counts.outside_limits // rows_per_test,
            no_width=self._counts.no_width // rows_per_test,
            scenario_columns=plan.scenario_columns,
            result_columns=list(plan.results.values()),
        )

    @property
    def first_file_columns(self) -> FileColumns:
        """The columns in the scores of the first file."""
        return FileColumns.of(self.tables[0], self._plan_of(0))

    @cached_property
    def _rows_per_plan(self) -> int:
        """A rough number of rows that each plan computes, for choosing the back end."""
        rows = self.height_if_known()
        if not rows:
            size = sum(table.file.size() for table in self.tables)
            rows = self._job.rows_per_test * size // _BYTES_PER_TEXT_ROW
        return rows // len(self._plans)

    def height(self) -> int:
        """The number of rows that `frame` has, found without scoring them."""
        with self._naming_addresses():
            return self._job.rows_per_test * sum(table.height for table in self.tables)

    def height_if_known(self) -> int | None:
        """`height`, or None if finding it would mean reading a file through."""
        if all(table.counts_quickly for table in self.tables):
            return self.height()
        return None

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """If running `frame` fails in the block, say which file and row is at fault."""
        try:
            with restating(), self._naming_addresses():
                yield
        except _FailedCheckError:
            self._raise_for_first_invalid_row()
            raise
        except PrevalenceError:  # the reader's errors name their file and row already
            raise
        except pl.exceptions.PolarsError:
            self._raise_for_first_invalid_row()
            raise

    def _naming_addresses(self) -> AbstractContextManager[None]:
        """If object storage fails in the block, say which of the files was being read."""
        return naming_addresses(file.path for file in self._files)

    def _raise_for_first_invalid_row(self) -> None:
        """Read the files a second time, one by one, and raise at an invalid row or a bad file."""
        tables = (
            (index, self._job.open(file) if joined.file.members else joined)
            for index, joined in enumerate(self.tables)
            for file in joined.file.members or [joined.file]
        )
        for index, table in tables:
            with naming_file(table.file), restating():
                found = replace(self._plan_of(index), source=table.frame).first_invalid()
            if found is not None:
                row_index, message = found
                raise InvalidValueError(
                    f"{table.file.name}: {table.place(row_index)}: {message}. "
                    "With `strict=False` such rows get nulls"
                ) from None


def _layout(table: FileTable) -> str:
    """A key that is equal for files which can share a plan."""
    detected = table.plan
    schema = table.frame.collect_schema()
    return repr((schema, detected.columns, sorted(detected.percent), detected.helpers))


def _plan_each_layout(job: Job, examples: dict[str, FileTable]) -> dict[str, ScorePlan]:
    """A plan for each layout, from an example of it. A result has one name in all of them."""
    if len(examples) > 1:
        with warnings.catch_warnings(action="ignore"):  # the final plans give the same warnings
            columns = {FileColumns.of(table, job.plan(table)) for table in examples.values()}
        avoided = names_to_avoid(columns)
        if avoided:
            job = job.avoiding(avoided)
    return {layout: job.plan(table) for layout, table in examples.items()}


def _prefix_for_all(plans: Sequence[ScorePlan]) -> str:
    """A prefix for temporary columns that no plan reads, writes or uses for its own."""
    names = []
    for plan in plans:
        names += [*plan.source.collect_schema(), *plan.order, plan.prefix]
    return temporary_prefix(names)


def _refuse_missing_prevalences(tables: Sequence[FileTable]) -> None:
    """Raise if only some files have a prevalence, so that one column would mix two meanings."""
    lacking = [table.file.name for table in tables if not table.plan.columns.get(Role.PREVALENCE)]
    if 0 < len(lacking) < len(tables):
        raise PrevalenceError(
            f"unlike the other inputs, {listing(lacking, 5)}: no prevalence column. Add one, give "
            "`prevalence=` for all, or use each study's own with `columns={'prevalence': None}`"
        )


def checked_tests(
    files: Sequence[File], reading: ReadOptions, request: ScoreRequest
) -> pl.LazyFrame:
    """Read files of tests as `scan` does, after checking every value that the request uses.

    The request is run and its scores are discarded. An invalid value is thus reported with its file
    and row, which a function that is later given the frame could not do.
    """
    # The scores are discarded, so it does not matter that some had to be renamed.
    with warnings.catch_warnings(action="ignore", category=RenamedColumnWarning):
        scored = ScoredFiles(Job(request=request, reading=reading), files)
    with scored.locating_errors():
        scored.frame.sink_batches(lambda batch: None, engine="streaming")
    require_rows(files, [scored.summary.rows])
    for note in scored.summary.notes(reading.strict):
        log.warning(note)
    return stack_for_scoring(scored.tables)


def require_rows(files: Sequence[File], sizes: Sequence[int]) -> None:
    """Raise if every file is empty."""
    if any(sizes):
        return
    if len(files) == 1:
        raise PrevalenceError(f"{files[0].name}: there are no rows under the header")
    raise PrevalenceError(f"none of the {len(files)} files from {files[0].name} on has any rows")


class _FailedCheckError(InvalidValueError):
    """An invalid value whose row is not yet known."""


@contextmanager
def restating() -> Iterator[None]:
    """Raise this package's own error where Polars has wrapped it in one of its errors."""
    try:
        yield
    except PrevalenceError:
        raise
    except pl.exceptions.PolarsError as error:
        failed_check = failed_check_message(error)
        if failed_check:
            raise _FailedCheckError(failed_check) from None
        wrapped = wrapped_error_message(error)
        if wrapped:
            raise PrevalenceError(wrapped) from None
        raise
