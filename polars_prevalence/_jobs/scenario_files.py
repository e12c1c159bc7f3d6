"""Read the files of `scenarios=`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from polars_prevalence._errors import InvalidValueError, PrevalenceError, listing
from polars_prevalence._graph.checks import PROBABILITY, in_range
from polars_prevalence._graph.inputs import describe, read_float
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.polars_ops import first_failure_message
from polars_prevalence._jobs.scored import restating
from polars_prevalence._read.file_table import FileTable, naming_file
from polars_prevalence._read.options import ReadOptions
from polars_prevalence._storage.inputs import File
from polars_prevalence._tables.roles import LIMITS, Role, percent_roles
from polars_prevalence._tables.stacking import stack


@contextmanager
def _without_options() -> Iterator[None]:
    """The usual remedy is an option, which would reach only the tests' files."""
    try:
        yield
    except PrevalenceError as error:
        if re.search(r"`(?!percent)\w+=", str(error)):
            error.args = (f"{error}. But no such option applies to scenarios: change the file",)
        raise


@_without_options()
def read_scenarios(files: Sequence[File], options: ReadOptions) -> pl.DataFrame:
    """Scenarios with their prevalences as checked fractions. Only `percent` applies here."""
    own = (Role.PREVALENCE, *LIMITS[Role.PREVALENCE])
    percent = options.percent and (sorted(percent_roles(options.percent) & {*own}) or None)
    others: dict[str, str | None] = {role: None for role in Role if role not in own}
    frames = []
    for file in files:
        table = FileTable(file, ReadOptions(columns=others, percent=percent, overridable=False))
        with naming_file(file), restating():
            frame = table.frame.collect()
            found = {role: name for role in own if (name := table.plan.columns.get(role))}
            if Role.PREVALENCE not in found:
                raise PrevalenceError(
                    f"scenarios need a 'prevalence' column, and it has {listing(frame.columns)}"
                )
            for role, name in found.items():
                value, shown = read_float(name, role), table.plan.found.get(role, name)
                if role in table.plan.percent:
                    value = value / 100
                check = in_range(value, describe(role, shown), PROBABILITY, strict=True)
                complaints = frame.select(to_expr(first_failure_message([check]), "")).to_series()
                for index in complaints.is_not_null().arg_true().head(1):
                    raise InvalidValueError(f"{table.place(index)}: {complaints[index]}")
                frame = frame.with_columns(to_expr(value, shown)).rename({shown: role})
        frames.append(frame.lazy().drop(table.plan.helpers))
    return stack(frames).collect()
