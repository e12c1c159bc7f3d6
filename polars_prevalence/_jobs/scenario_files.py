"""Read the files of `scenarios=`: tables with a prevalence in each row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from polars_prevalence._errors import InvalidValueError, PrevalenceError, listing
from polars_prevalence._files.read.file_table import FileTable, naming_file
from polars_prevalence._files.read.options import ReadOptions
from polars_prevalence._files.storage.inputs import File
from polars_prevalence._graph.checks import PROBABILITY, in_range
from polars_prevalence._graph.inputs import describe, read_float
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.polars_ops import first_failure_message
from polars_prevalence._jobs.scored import restating
from polars_prevalence._tables.roles import PREVALENCE_AND_LIMITS, Role, percent_roles
from polars_prevalence._tables.stacking import stack


def read_scenarios(files: Sequence[File], options: ReadOptions) -> pl.DataFrame:
    """The rows of these files, with the prevalence and its limits as checked fractions.

    The `options` are those for the files of tests. Only `percent` applies to scenarios too.
    """
    percent = options.percent
    if percent:
        percent = sorted(percent_roles(percent).intersection(PREVALENCE_AND_LIMITS)) or None
    unused: dict[str, str | None] = {
        role: None for role in Role if role not in PREVALENCE_AND_LIMITS
    }
    reading = ReadOptions(columns=unused, percent=percent, overridable=False)
    with _saying_that_options_do_not_apply():
        frames = [_read_one(FileTable(file, reading)) for file in files]
        return stack(frames).collect()


def _read_one(table: FileTable) -> pl.LazyFrame:
    """The scenarios of one file."""
    with naming_file(table.file), restating():
        frame = table.frame.collect()
        if not table.plan.columns.get(Role.PREVALENCE):
            raise PrevalenceError(
                f"scenarios need a 'prevalence' column, and it has {listing(frame.columns)}"
            )
        for role in PREVALENCE_AND_LIMITS:
            name = table.plan.columns.get(role)
            if name:
                frame = _with_checked_fraction(frame, table, role, name)
    return frame.lazy().drop(table.plan.helpers)


def _with_checked_fraction(
    frame: pl.DataFrame, table: FileTable, role: str, name: str
) -> pl.DataFrame:
    """The frame with a role's column as a fraction, named after the role. Raises outside 0 to 1.

    `name` is the column that has the role's numbers, which the reader may have added.
    """
    name_in_file = table.plan.found.get(role, name)
    fraction = read_float(name, role)
    if role in table.plan.percent:
        fraction = fraction / 100
    check = in_range(fraction, describe(role, name_in_file), PROBABILITY, strict=True)
    messages = frame.select(to_expr(first_failure_message([check]), "message")).to_series()
    invalid_rows = messages.is_not_null().arg_true()
    if not invalid_rows.is_empty():
        first = invalid_rows[0]
        raise InvalidValueError(f"{table.place(first)}: {messages[first]}")
    return frame.with_columns(to_expr(fraction, name_in_file)).rename({name_in_file: role})


@contextmanager
def _saying_that_options_do_not_apply() -> Iterator[None]:
    """Correct an error that advises an option, since that would reach only the files of tests."""
    try:
        yield
    except PrevalenceError as error:
        if error.options - {"percent"}:
            error.args = (f"{error}. But no such option applies to scenarios: change the file",)
        raise
