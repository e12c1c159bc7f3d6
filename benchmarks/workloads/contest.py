"""What the workloads are made of: contestants, and the table that lists the workloads.

A workload is one job, which several contestants do on the same rows. Ours is listed first. A
contestant is a function that prepares its input, untimed, in the form that its library prefers, and
returns the function to time. It imports its own library, so that no process loads another's.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import polars as pl

import polars_prevalence as pp

Timed: TypeAlias = Callable[[], Any]
Contestants: TypeAlias = dict[str, Callable[[], Timed]]
CELLS = ["tp", "fp", "fn", "tn"]
LIMIT = "limit: "
"""The start of the name of a contestant that does less work than we do, or is compiled by hand."""


class Workload(NamedTuple):
    """One job of the benchmark. `workload` describes the fields."""

    title: str
    contestants: Callable[[int, Path], Contestants]
    compared: list[str]
    streams: bool
    rows: Callable[[int], int]


WORKLOADS: dict[str, Workload] = {}


def workload(
    title: str, compared: list[str], *, streams: bool = False, rows: Callable[[int], int] = int
) -> Callable[[Callable[[int, Path], Contestants]], None]:
    """Register a function that gives the contestants for a number of rows and a scratch folder.

    Parameters
    ----------
    title
        The heading of the workload's table in the manual.
    compared
        The columns of the result on which all contestants must agree.
    streams
        Whether the job streams, and so also runs at a size that does not fit in memory.
    rows
        Turns the size that the run asks for into this workload's own. A slow job takes fewer rows.
    """

    def register(contestants: Callable[[int, Path], Contestants]) -> None:
        WORKLOADS[contestants.__name__] = Workload(title, contestants, compared, streams, rows)

    return register


def given(prepare: Callable[[], Any], run: Callable[[Any], Any]) -> Callable[[], Timed]:
    """Make a contestant that times `run` on what `prepare` returns."""

    def contestant() -> Timed:
        prepared = prepare()
        return lambda: run(prepared)

    return contestant


def arrays(frame: pl.DataFrame) -> list[Any]:
    """Copy each column to a NumPy array."""
    return [series.to_numpy().copy() for series in frame]


def duck(query: Callable[[], str], **tables: pl.DataFrame) -> Timed:
    """Load the tables into DuckDB, and return a function that runs the query and gives Arrow."""
    import duckdb

    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    for name, frame in tables.items():
        connection.from_arrow(frame.to_arrow()).create(name)
    text = query()

    def run() -> Any:
        result = connection.sql(text)
        # A query that writes a file has no result.
        return None if result is None else result.to_arrow_table()

    return run


def on(backend: Any, prepare: Callable[[], Timed]) -> Callable[[], Timed]:
    """Make one of our contestants prepare and run on the given back end."""

    def contestant() -> Timed:
        with pp.Config(backend=backend):
            timed = prepare()

        def run() -> Any:
            with pp.Config(backend=backend):
                return timed()

        return run

    return contestant


def on_both(name: str, run: Timed) -> Contestants:
    """Enter one of our calls twice: at default settings, and on the native back end."""
    return {name: lambda: run, f"{name}, native": on("native", lambda: run)}
