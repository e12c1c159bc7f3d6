"""`scan`: a LazyFrame from files as people save them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.read.file_table import FileTable
from polars_prevalence._files.read.joined_files import open_files
from polars_prevalence._files.read.options import Format, ReadOptions, checked_columns
from polars_prevalence._files.storage.inputs import Inputs, find_files
from polars_prevalence._files.storage.storage_options import StorageOptions, StorageSettings
from polars_prevalence._graph.polars_ops import column, divide_exactly
from polars_prevalence._tables.frames import as_list
from polars_prevalence._tables.header_words import stated_unit
from polars_prevalence._tables.roles import PARSED, Role, Roles
from polars_prevalence._tables.stacking import stack


def scan(
    path: Inputs,
    *,
    columns: Mapping[str, str | pl.Expr | None] | None = None,
    percent: bool | Sequence[str] | None = None,
    numbers: str | pl.Expr | Sequence[str | pl.Expr] = (),
    format: Format | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header_row: int | None = None,
    keep_rows: bool = False,
    strict: bool = True,
    storage_options: StorageOptions | None = None,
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
        A file, a folder (hive partitions become columns), a Delta table, a glob, ``"-"`` for
        standard input, or a list of those. Each may be an ``s3://``, ``gs://`` or ``az://``
        address, with the ``cloud`` extra.
    columns
        From role to column. Besides the roles of `score`, there are ``sensitivity_limits`` and
        ``specificity_limits``, for a column with both limits in each cell.
    percent
        True if bare rates and limits are percentages, a list of the roles that are, or False if
        none is. By default, those whose header says so.
    numbers
        Further columns to read as numbers: names, or a selector.
    format, sheet, encoding, separator, decimal, header_row
        Overrides for what is detected. Sheets and rows are counted from 1.
    keep_rows
        Keep a row of units, rows of totals and footnotes as data.
    strict
        A cell that cannot be read raises. With False it is logged, and its row is invalid.
    storage_options
        For addresses: Polars' own keys, such as ``aws_region`` and ``aws_endpoint_url``. What is
        not given comes from the environment. They never appear in our metadata, notes or errors.

    Notes
    -----
    A folder's ``.json`` files are read only if it has no other data. A column whose type differs
    between files becomes text, unless one type can hold every value.

    If two columns could have one role, the one with the role's exact name is taken, and otherwise
    that is an error. A header that stands twice over different cells gets ``_1`` and ``_2``.
    ``Total Positive`` counts the cases, unless the table's own figures contradict that.

    A row that looks like a total but does not add up is kept, with a note. So is a test that has a
    name and no values. In a file of over 4 MB, an unreadable cell may raise only when the rows are
    used. Any temporary copy of a file is deleted when Python exits.

    Examples
    --------
    >>> tests = pp.scan("data/diagnostic_tests.csv")
    >>> tests.pipe(pp.score, ["ppv"], prevalence=0.01).collect().columns[-2:]
    ['prevalence', 'ppv']
    """
    options = ReadOptions(
        columns=checked_columns(columns),
        percent=percent,
        numbers=as_list(numbers),
        format=format,
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        header_row=header_row,
        keep_rows=keep_rows,
        strict=strict,
    )
    files = find_files(path, StorageSettings(storage_options))
    return stack_for_scoring(open_files(files, lambda file: FileTable(file, options)))


def stack_for_scoring(tables: Sequence[FileTable]) -> pl.LazyFrame:
    """Stack the files' tables so that `score` finds each role, whatever each file calls it."""
    names_and_units: defaultdict[str, set[tuple[str | None, bool]]] = defaultdict(set)
    for table in tables:
        for role, name in table.plan.columns.items():
            in_percent = role in table.plan.percent
            names_and_units[role].add((name, in_percent))
    inconsistent_roles = {role for role, found in names_and_units.items() if len(found) > 1}
    return stack([_with_parsed_columns(table, inconsistent_roles) for table in tables])


def _with_parsed_columns(table: FileTable, inconsistent_roles: set[str]) -> pl.LazyFrame:
    """Add a column `<role>_parsed` for each role that `score` would otherwise miss or misread.

    That is a role in percent, one under an unusual name, and one of `inconsistent_roles`, whose
    name or unit differs from file to file.
    """
    schema = table.frame.collect_schema()
    added = []
    for role, name in table.plan.columns.items():
        if name is None or not schema[name].is_numeric():
            continue
        if role in table.plan.percent:
            fraction = divide_exactly(column(name).cast(pl.Float64), 100)
            added.append(fraction.alias(role + PARSED))
        elif role in inconsistent_roles or stated_unit(name) or not _is_found(schema, role, name):
            added.append(column(name).alias(role + PARSED))
    return table.frame.with_columns(added)


def _is_found(schema: pl.Schema, role: str, name: str) -> bool:
    """Whether `score` would take this column for this role without being told."""
    try:
        return Roles(schema)[Role(role)] == name
    except PrevalenceError:  # several columns could have the role
        return False
