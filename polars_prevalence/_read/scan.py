"""`scan`: a LazyFrame from files as people save them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._graph.polars_ops import column, divide_exactly
from polars_prevalence._read.file_table import FileTable
from polars_prevalence._read.options import ReadOptions
from polars_prevalence._storage.inputs import Inputs, find_files
from polars_prevalence._tables.header_words import stated_unit
from polars_prevalence._tables.roles import PARSED, Role, Roles
from polars_prevalence._tables.stacking import stack


def _with_fractions(table: FileTable, forced: set[str]) -> pl.LazyFrame:
    """The frame, with `<role>_parsed` wherever `score` would not find a role's fractions."""
    names, added = table.frame.collect_schema(), []
    for role, name in table.plan.columns.items():
        if name is None or not names[name].is_numeric():
            continue
        value = column(name)
        if role in table.plan.percent:
            value = divide_exactly(value.cast(pl.Float64), 100)
        elif role not in forced and _found(names, role) == name and not stated_unit(name):
            continue
        added.append(value.alias(role + PARSED))
    return table.frame.with_columns(added)


def _found(names: pl.Schema, role: str) -> str | None:
    try:
        return Roles(names)[Role(role)]
    except PrevalenceError:
        return None


def resolved(tables: Sequence[FileTable]) -> pl.LazyFrame:
    """The tables as one frame in which `score` finds each role, whatever each file calls it."""
    sources: dict[str, set[tuple[str | None, bool]]] = {}
    for table in tables:
        for role, name in table.plan.columns.items():
            sources.setdefault(role, set()).add((name, role in table.plan.percent))
    differing = {role for role, found in sources.items() if len(found) > 1}
    return stack([_with_fractions(table, differing) for table in tables])


def scan(
    path: Inputs,
    *,
    columns: Mapping[str, str | None] | None = None,
    percent: bool | Sequence[str] | None = None,
    numbers: Sequence[str] = (),
    format: Literal["parquet", "ipc", "csv", "jsonl", "excel"] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header_row: int | None = None,
    keep_rows: bool = False,
    strict: bool = True,
) -> pl.LazyFrame:
    """Read tables of tests as people save them, ready for `score`.

    Counts, rates, limits and the prevalence become numbers; every other column stays as it is,
    which in a text file means text. Where a column is in percent, or has a name that `score` would
    not find, its fractions are appended as ``<role>_parsed``, which `score` prefers. So give
    `columns` and `percent` here, and not again to `score`. What is detected is logged to the
    ``polars_prevalence`` logger, which writes to standard error unless you set up logging.

    Parameters
    ----------
    path
        A file, a folder (hive partitions become columns), a glob, ``"-"`` for standard input, or a
        list of those.
    columns
        From role to column. Besides the roles of `score`, there are ``sensitivity_limits`` and
        ``specificity_limits``, for a column with both limits in each cell.
    percent
        True if bare rates and limits are percentages, a list of the roles that are, or False if
        none is. By default, those whose header says so.
    numbers
        Further columns to read as numbers.
    format, sheet, encoding, separator, decimal, header_row
        Overrides for what is detected. Sheets and rows are counted from 1.
    keep_rows
        Keep a units row and a totals row as data.
    strict
        A cell that cannot be read raises. With False it is logged, and its row is invalid.

    Examples
    --------
    >>> tests = pp.scan("data/diagnostic_tests.csv")
    >>> tests.pipe(pp.score, ["ppv"], prevalence=0.01).collect().columns[-2:]
    ['prevalence', 'ppv']
    """
    options = ReadOptions(
        columns=columns or {},
        percent=percent,
        numbers=numbers,
        format=format,
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        header_row=header_row,
        keep_rows=keep_rows,
        strict=strict,
    )
    return resolved([FileTable(file, options) for file in find_files(path)])
