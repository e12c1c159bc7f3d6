"""`FileTable`: one file, taken through every step of reading."""

from __future__ import annotations

import csv
import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import polars as pl

from polars_prevalence._errors import PrevalenceError, listing, prefixed
from polars_prevalence._files.read.columns import header, other_rows, plausibility, totals
from polars_prevalence._files.read.columns.cell_queries import CellQueries, NeedsEachFileError
from polars_prevalence._files.read.columns.cell_reader import CellReader
from polars_prevalence._files.read.columns.conversion import convert_columns
from polars_prevalence._files.read.columns.find_roles import find_roles, has_priors
from polars_prevalence._files.read.columns.planner import plan_columns
from polars_prevalence._files.read.formats import typed
from polars_prevalence._files.read.formats.delimited import open_delimited
from polars_prevalence._files.read.formats.text import unzipped
from polars_prevalence._files.read.formats.unreadable import refuse_unreadable_format
from polars_prevalence._files.read.formats.workbook import open_workbook
from polars_prevalence._files.read.notes import Notes
from polars_prevalence._files.read.options import LimitUse, ReadOptions
from polars_prevalence._files.read.raw_table import RawTable
from polars_prevalence._files.storage.addresses import naming_addresses
from polars_prevalence._files.storage.formats import EXTENSIONS, detect_format, extension
from polars_prevalence._files.storage.inputs import File
from polars_prevalence._files.storage.temporary import TEMPORARY_PATH
from polars_prevalence._tables.roles import COUNTS, SIZES, Role

_PARSERS_ERRORS = (csv.Error, pl.exceptions.PolarsError, pl.exceptions.PanicException)
_UNPACKERS_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile)


@contextmanager
def naming_file(file: File) -> Iterator[None]:
    """Put the file's name before any error, and restate a parser's error as a damaged file."""
    with prefixed(file.name):
        try:
            with naming_addresses(member.path for member in file.members or [file]):
                yield
        except PrevalenceError:  # some of ours are also Polars errors
            raise
        except _PARSERS_ERRORS + _UNPACKERS_ERRORS as error:
            first_line = str(error).partition("\n")[0]
            reason = TEMPORARY_PATH.sub("it", first_line)[:200]
            raise PrevalenceError(
                f"it is damaged or cut short ({reason}): save or copy it again"
            ) from None


class FileTable:
    """One file, with the columns that will be used turned into numbers.

    Attributes
    ----------
    from_path
        The columns that come from `key=value` folders in the path, and their values.
    rows
        The rows as the file has them, without units, totals or footnotes.
    plan
        Which column has which role, and how it is read.
    frame
        The rows with numbers in the used columns. A large file is not read until this is collected.
    bounds
        What its scores such as ``>40`` say. It is complete once `frame` has been collected.
    counts_quickly
        Whether `height` can be known without reading a large file through.
    """

    def __init__(self, file: File, options: ReadOptions) -> None:
        self.file = file
        self._options = options
        self._notes = Notes(file.name, overridable=options.overridable)
        with naming_file(file):
            rows = _open(file, options, self._notes)
            own_columns = file.footer.schema if file.members and file.footer else rows.schema
            self.from_path = {
                key: value for key, value in file.partition.items() if key not in own_columns
            }
            # A scan of several files has added these already. A literal integer would be Int32.
            constants = [
                pl.lit(value, pl.Int64 if isinstance(value, int) else None).alias(key)
                for key, value in self.from_path.items()
                if key not in rows.schema
            ]
            if constants:
                rows = rows.changed(
                    lambda frame: frame.with_columns(constants), path_columns=self.from_path
                )
            self.rows = header.with_named_columns(rows, options)
            self._read_columns()

    def _read_columns(self) -> None:
        """Find the used columns, leave out the rows that are not data, and convert the cells."""
        options = self._options
        notes = self._notes
        if options.limits is LimitUse.UNUSED and has_priors(self.rows.names, options):
            options = replace(options, limits=LimitUse.NEEDED)
        may_drop_rows = self.rows.laid_out and not options.keep_rows
        may_continue_header = may_drop_rows and not options.expected
        new_names = other_rows.names_from_second_row(self.rows) if may_continue_header else {}
        if new_names:
            self.rows = self.rows.renamed(new_names)
            message = f"the row under the header names {listing(new_names.values())}"
            notes.add(message, override="keep_rows=True")
        roles = find_roles(self.rows.names, options, notes)
        roles = plausibility.without_misread_totals(self.rows, roles, options, notes)
        number_columns = header.find_number_columns(self.rows, options)
        used = [*roles.values(), *number_columns]
        # Counts of the wrong type are left for scoring to refuse: we compute nothing from them.
        self.rows = self.rows.showing_as_text([roles[role] for role in roles if role not in COUNTS])
        if self.rows.parsed is not None and self.rows.parsed_names != set(used):
            self.rows = replace(self.rows, parsed=None)

        if not self.rows.laid_out and any(map(self.rows.is_text, used)):
            if self.rows.is_joined:
                raise NeedsEachFileError
            if not self.file.is_delta_table:
                self.rows = self.rows.kept_if_small(self.file.size())

        units: dict[str, str] = {}
        if may_drop_rows:
            units_row, units = other_rows.find_units_row(self.rows, used, new_names.values())
            self._leave_out(units_row, "the units")
            with_values = [*used, *header.find_expected_columns(self.rows, options.expected)]
            self._leave_out(other_rows.find_footnotes(self.rows, with_values), "the notes")
            labels = header.find_expected_columns(self.rows, options.labels)
            self._leave_out(other_rows.find_legends(self.rows, labels), "the legend")
        counts = [name for role, name in roles.items() if role in (*COUNTS, *SIZES)]
        flag = totals.may_be_total(self.rows, used) if may_drop_rows and roles else None
        queries = CellQueries(self.rows, [*counts, *number_columns], used, flag)
        self.rows = queries.rows
        self.plan = plan_columns(queries, roles, number_columns, units, options, notes)
        reader = CellReader(queries, self.plan, options.decimal, notes)
        if may_drop_rows and options.expected:  # among scenarios, a total is data
            self._leave_out(totals.find_totals_of_predictions(self.rows, notes), "the totals")
        elif may_drop_rows and self.plan.columns.keys() & {Role.TP, Role.SENSITIVITY}:
            self._leave_out(totals.find_totals(reader, used), "the totals")
        if may_drop_rows and not options.reads_hidden:  # after the totals, which count them
            self._leave_out(self.rows.hidden_rows, "what the sheet hides")
        queries.rows = self.rows
        self.bounds = reader.bounds

        converted = convert_columns(reader, self.file.name)
        self.frame = converted.drop(self.rows.temporary_columns)
        if self.plan.derived:
            self.frame = self.frame.with_columns(**self.plan.derived)
        self.counts_quickly = self.rows.in_memory or not self.rows.laid_out
        if not (self.file.footer and self.file.footer.record):  # else it was checked as our input
            plausibility.note_contradictions(reader)
        plausibility.note_if_no_row_is_complete(reader)
        if not options.strict and (advice := plausibility.percent_advice(queries, self.plan)):
            notes.add(advice, for_readers="")

    def _leave_out(self, row_numbers: list[int], what: str) -> None:
        """Remove some rows that are not data from `rows`, and say so."""
        if row_numbers:
            message = f"left out {what} in row {listing(row_numbers, 12)}"
            self._notes.add(message, override="keep_rows=True")
            self.rows = self.rows.without_rows(row_numbers)

    @cached_property
    def height(self) -> int:
        """The number of rows in `frame`."""
        if self.rows.laid_out and self.rows.head is self.rows.foot:  # it has every row
            return self.rows.head.height
        return int(self.rows.quickest.select(pl.len()).collect().item())

    def place(self, index: int) -> str:
        """Say, for a message, where the row of `frame` with this index stands in the file."""
        if not self.rows.laid_out:
            return self.rows.describe_row(index + 1)
        row_numbers = self.rows.frame.select(self.rows.row_column)
        return self.rows.describe_row(row_numbers.slice(index, 1).collect().item())


def _open(file: File, options: ReadOptions, notes: Notes) -> RawTable:
    """Detect a file's format, and read its rows with that format's reader."""
    file_format = options.format
    if file.is_delta_table:
        return typed.open_delta(file.path)
    if file_format in (None, "parquet") and file.footer is not None:
        return typed.open_parquet(file)
    path = unzipped(file.local_path())
    if file_format != "csv":  # any text may be asked for as CSV
        refuse_unreadable_format(path)
    if file_format is None:
        format_by_name = EXTENSIONS.get(extension(file.relative))
        file_format = detect_format(path, format_by_name)
        if file_format == "csv" and typed.is_json_under_comments(path):
            file_format = "jsonl"
        if format_by_name not in (None, file_format):
            notes.add(f"format {file_format}, whatever its name says", override="format=")
    if file_format == "parquet":
        return typed.open_parquet(file._replace(path=path))
    if file_format == "ipc":
        return typed.open_ipc(path)
    if file_format == "jsonl":
        return typed.open_json(path, options, notes)
    if file_format == "excel":
        return open_workbook(path, options, notes)
    return open_delimited(path, options, notes)
