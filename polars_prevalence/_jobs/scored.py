"""The lazy scores of some files, with errors that name the file and the row."""

from __future__ import annotations

import itertools
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import polars as pl

from polars_prevalence._catalogues.requests import ScoreRequest
from polars_prevalence._errors import InvalidValueError, PrevalenceError, listing, log
from polars_prevalence._graph.backends import backend_for
from polars_prevalence._graph.polars_errors import failed_check_message
from polars_prevalence._jobs.job import Job, Names
from polars_prevalence._jobs.summary import Summary
from polars_prevalence._read.file_table import FileTable, naming_file
from polars_prevalence._read.options import ReadOptions
from polars_prevalence._read.scan import resolved
from polars_prevalence._storage.inputs import File
from polars_prevalence._tables.roles import PARSED, Role
from polars_prevalence._tables.stacking import stack

_FLAGS = ("invalid", "outside_limits", "no_width")
_FILE, _MOST_RUNS = "polars_prevalence: file", 16
_FLAG_COLUMNS = [f"polars_prevalence: {name}" for name in _FLAGS]


def _kind(table: FileTable) -> str:
    """What files must share to share a plan."""
    found = table.plan
    return repr((table.frame.collect_schema(), found.columns, sorted(found.percent), found.helpers))


class Scored:
    """The lazy scores of some files, and a tally that fills as they are computed."""

    def __init__(self, job: Job, files: Sequence[File]) -> None:
        self._tally, self._lock = Summary(), threading.Lock()
        self.progress: Callable[[int], None] = lambda _: None
        self.tables = [job.open(file) for file in files]
        self._kinds = list(map(_kind, self.tables))
        examples = dict(reversed(list(zip(self._kinds, self.tables, strict=True))))
        lacking = [t.file.name for t in self.tables if not t.plan.columns.get(Role.PREVALENCE)]
        if job.prevalence is None and 0 < len(lacking) < len(files):
            log.warning(
                "unlike the other inputs, %s: no prevalence column, so the counts' own is used",
                listing(lacking, 5),
            )
        if len(examples) > 1:
            with warnings.catch_warnings(action="ignore"):
                job = job.naming_alike({Names.of(t, job.plan(t)) for t in examples.values()})
        self._job, self._plans = job, {kind: job.plan(table) for kind, table in examples.items()}
        self.names = Names.of(self.tables[0], self._plans[self._kinds[0]])
        flagged = self._in_order()
        schema = flagged.drop(_FLAG_COLUMNS).collect_schema()
        # Counting inside the stream is nearly free. A second sink would stall the writer.
        self.frame = flagged.map_batches(
            self._count, schema=schema, streamable=True, projection_pushdown=False
        )

    def _in_order(self) -> pl.LazyFrame:
        """Like files are scored as one. A query for each of many would exhaust the memory."""
        numbers, kind = list(range(len(self.tables))), self._kinds.__getitem__
        shuffled = len(list(itertools.groupby(self._kinds))) > max(_MOST_RUNS, len(self._plans))
        if shuffled:
            numbers.sort(key=list(map(self._kinds.index, self._kinds)).__getitem__)
        runs = [self._flagged(list(run), shuffled) for _, run in itertools.groupby(numbers, kind)]
        return stack(runs).sort(_FILE, maintain_order=True).drop(_FILE) if shuffled else stack(runs)

    def _flagged(self, numbers: list[int], numbered: bool) -> pl.LazyFrame:
        tables, plan = [self.tables[n] for n in numbers], self._plans[self._kinds[numbers[0]]]
        frames = [table.frame for table in tables]
        if numbered:
            frames = [
                f.with_columns(pl.lit(n).alias(_FILE)) for n, f in zip(numbers, frames, strict=True)
            ]
        plan = replace(plan, source=stack(frames), order=[*plan.order, *[_FILE] * numbered])
        flags = dict(zip(_FLAG_COLUMNS, (getattr(plan, name) for name in _FLAGS), strict=True))
        backend = backend_for(plan.terms.values(), self._expected_rows, self._job.backend)
        frame = plan.lazy({name: term for name, term in flags.items() if term is not None}, backend)
        return frame.drop(tables[0].plan.helpers).with_columns(
            pl.lit(False).alias(name) for name, term in flags.items() if term is None
        )

    def _count(self, batch: pl.DataFrame) -> pl.DataFrame:
        invalid, outside, no_width = (int(batch[name].sum()) for name in _FLAG_COLUMNS)
        with self._lock:
            self._tally += Summary(batch.height, invalid, outside, no_width)
        self.progress(batch.height)
        return batch.drop(_FLAG_COLUMNS)

    @property
    def summary(self) -> Summary:
        copies, plan = max(self._job.copies, 1), self._plans[self._kinds[0]]
        return Summary(
            self._tally.rows,
            self._tally.invalid // copies,
            self._tally.outside_limits // copies,
            self._tally.no_width // copies,
            plan.scenario_columns,
            list(plan.results.values()),
        )

    @cached_property
    def _expected_rows(self) -> int:
        """For each plan. A row of text is seldom longer than this."""
        size = sum(table.file.path.stat().st_size for table in self.tables)
        return (self.known_height() or self._job.copies * size // 60) // len(self._plans)

    def height(self) -> int:
        """The rows that there will be, without scoring them."""
        return self._job.copies * sum(table.height for table in self.tables)

    def known_height(self) -> int | None:
        """The same, if the files say so without being read through."""
        return self.height() if all(table.counts_quickly for table in self.tables) else None

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Restate a failure with its file and row. Finding them takes a second pass."""
        try:
            with restating():
                yield
        except (InvalidValueError, pl.exceptions.PolarsError) as error:
            if isinstance(error, PrevalenceError) and not isinstance(error, _FailedCheck):
                raise
            for table, kind in zip(self.tables, self._kinds, strict=True):
                with naming_file(table.file), restating():
                    found = replace(self._plans[kind], source=table.frame).first_invalid()
                if found:
                    complaint = found[1].replace(PARSED + "'", "'")
                    raise InvalidValueError(
                        f"{table.file.name}: {table.place(found[0])}: {complaint}. "
                        "With `strict=False` such rows get nulls"
                    ) from None
            raise


def checked_tests(
    files: Sequence[File], reading: ReadOptions, request: ScoreRequest
) -> pl.LazyFrame:
    """As `scan`, after a trial of the request, which names an invalid value by file and row."""
    scored = Scored(Job(request=request, reading=reading), files)
    with scored.explaining():
        scored.frame.sink_batches(lambda _: None, engine="streaming")
    for note in scored.summary.notes(reading.strict):
        log.warning("%s", note)
    return resolved(scored.tables)


class _FailedCheck(InvalidValueError):
    """An invalid value whose row is not yet known."""


@contextmanager
def restating() -> Iterator[None]:
    """Take this package's errors back out of the ones that Polars wraps them in."""
    try:
        yield
    except PrevalenceError:
        raise
    except pl.exceptions.PolarsError as error:
        if complaint := failed_check_message(error):
            raise _FailedCheck(complaint) from None
        if wrapped := re.search(r"exception: (?:InvalidValue|Prevalence)Error: (.*)", str(error)):
            raise PrevalenceError(wrapped[1]) from None
        raise
