"""Choose a workbook's sheet, and turn its cells into a table."""

from __future__ import annotations

import datetime
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import polars as pl

from polars_prevalence._errors import MissingExtraError, PrevalenceError, listing, require
from polars_prevalence._files.read.columns.header import column_names, is_among, rows_to_search
from polars_prevalence._files.read.formats.sheets import (
    TOO_LARGE,
    Book,
    PercentCell,
    Sheet,
    as_text,
)
from polars_prevalence._files.read.formats.unreadable import refuse_other_zip
from polars_prevalence._files.read.notes import Notes
from polars_prevalence._files.read.options import MAX_WORKBOOK_BYTES, ReadOptions
from polars_prevalence._files.read.raw_table import RawTable, are_whole
from polars_prevalence._tables.naming import temporary_prefix


def open_workbook(path: Path, options: ReadOptions, notes: Notes) -> RawTable:
    """Read the rows under the header of a workbook's sheet into memory."""
    get_column_letter = require("openpyxl.utils", "excel").get_column_letter
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            book = _open_book(file)
            sheet = book.read_sheet(_choose_sheet(book, options, notes), None)
        except (PrevalenceError, MissingExtraError):
            raise
        except Exception as error:  # the parsers raise every kind of error for a damaged file
            reason = str(error).partition("\n")[0]
            raise PrevalenceError(f"it is not a whole workbook ({reason}): save it again") from None
    header_row = sheet.find_header(options).index + 1
    if book.formats_unseen:
        notes.add("percent formats, errors and merged or hidden cells go unseen: save it as .xlsx")
    if options.header_row is None and header_row > 1:
        notes.add(f"header in row {header_row}", override="header_row=")
    merged = sheet.fill_merged_cells(header_row)
    if merged:
        notes.add(f"merged cells, whose value is given to each of their rows: {merged:,}")

    names, repeated_headers = _name_columns(sheet, header_row)
    first_data = bisect_right(sheet.row_numbers, header_row)
    data_rows = sheet.row_numbers[first_data:]
    hidden_rows = [row for row in data_rows if row in sheet.hidden_rows]
    hidden_columns = [name for number, name in names.items() if number in sheet.hidden_columns]
    named = [*options.all_named, *filter(None, options.columns.values())]
    if options.reads_hidden:
        shown = "" if options.expected else ". An output that has them does not hide them"
        for what, hidden in (("rows", hidden_rows), ("columns", hidden_columns)):
            if hidden:
                notes.add(f"hidden {what} are read like the others: {listing(hidden, 10)}{shown}")
    elif unwanted := [name for name in hidden_columns if not is_among(name, named)]:
        notes.add(f"left out the hidden columns {listing(unwanted, 10)}", override="show=")
        names = {number: name for number, name in names.items() if name not in unwanted}

    prefix = temporary_prefix(names.values())
    row_column = f"{prefix}row"
    columns = [pl.Series(row_column, data_rows, pl.UInt32)]
    shown_columns = {}
    for number, name in names.items():
        values = sheet.columns.pop(number)[first_data:]  # popped, to free the memory as we go
        columns.append(_stored_values(values).alias(name))
        types = _types_of(values)
        if not (types <= {int, float} or types == {str}):  # which are read as they are stored
            shown_columns[name] = f"{prefix}shown_{name}"
            columns.append(pl.Series(shown_columns[name], map(_shown_text, values), pl.String))
    return RawTable(
        frame=pl.LazyFrame(columns),
        row_column=row_column,
        in_memory=True,
        repeated_headers=repeated_headers,
        shown_columns=shown_columns,
        formats_unseen=book.formats_unseen,
        hidden_rows=hidden_rows,
        column_letters={name: get_column_letter(number) for number, name in names.items()},
    )


def _open_book(file: IO[bytes]) -> Book:
    """Open a workbook with openpyxl or, if that refuses it, with calamine."""
    from polars_prevalence._files.read.formats import xlsx  # it imports openpyxl, an extra

    if zipfile.is_zipfile(file):
        archive = zipfile.ZipFile(file)
        refuse_other_zip(archive)
        unpacked_bytes = sum(part.file_size for part in archive.infolist())
        if unpacked_bytes > MAX_WORKBOOK_BYTES:
            raise PrevalenceError(
                f"it unpacks to over the limit of {MAX_WORKBOOK_BYTES >> 30} GB: {TOO_LARGE}"
            )
    try:
        return xlsx.open_xlsx(file)
    except Exception:
        return _open_other_book(file)


def _choose_sheet(book: Book, options: ReadOptions, notes: Notes) -> str:
    """The sheet that was asked for, or else the one visible sheet whose header has known names."""
    names = list(book.is_visible)
    if isinstance(options.sheet, str) and options.sheet in names:
        return options.sheet
    if options.sheet is not None:
        number = str(options.sheet)  # a flag gives it as text
        if number.isdecimal() and 1 <= int(number) <= len(names):
            return names[int(number) - 1]
        raise PrevalenceError(f"there is no sheet {number!r} among {listing(names)}")
    if len(names) == 1:
        return names[0]

    known_names = {}
    for name in names:
        if book.is_visible[name]:
            with suppress(PrevalenceError):  # an empty sheet has no header
                first_rows = book.read_sheet(name, rows_to_search(options))
                known_names[name] = first_rows.find_header(options).known_names
    # Two known names make a likely table. If no sheet has two, the best that there are will do.
    enough = min(2, max(known_names.values(), default=0))
    likely = [name for name, count in known_names.items() if count >= enough]
    if len(likely) > 1:
        raise PrevalenceError(
            f"the sheets {listing(likely)} could each be the table: choose with `sheet=`"
        )
    chosen = likely[0] if likely else max(names, key=book.is_visible.__getitem__)
    notes.add(f"sheet {chosen!r} of {len(names)}", override="sheet=")
    return chosen


def _name_columns(sheet: Sheet, header_row: int) -> tuple[dict[int, str], set[str]]:
    """Name, by their numbers, the columns with a value in or under the header.

    Also return the names that stood in the header more than once.
    """
    start = bisect_left(sheet.row_numbers, header_row)
    header_is_empty = header_row not in sheet.row_numbers[start : start + 1]
    header = {}
    for number, values in sorted(sheet.columns.items()):
        if any(value is not None for value in values[start:]):
            header[number] = None if header_is_empty else as_text(values[start])
    # Empty columns in between count too, so that `column_3` is the table's third.
    span = range(min(sheet.columns), max(sheet.columns) + 1)
    names, repeated_headers = column_names([header.get(number) or "" for number in span])
    return {number: names[number - span.start] for number in header}, repeated_headers


def _types_of(values: list[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def _stored_values(cells: list[Any]) -> pl.Series:
    """A column's values in the one type that holds them all, or else as text."""
    values = cells
    if PercentCell in _types_of(cells):
        values = [cell.stored if isinstance(cell, PercentCell) else cell for cell in cells]
    types = _types_of(values)
    if types and types <= {int, float}:
        numbers = pl.Series(values, dtype=pl.Float64)
        return numbers.cast(pl.Int64) if pl.select(are_whole(pl.lit(numbers))).item() else numbers
    if types and types <= {datetime.date, datetime.datetime}:
        moments = pl.Series(values, dtype=pl.Datetime("ms"))
        all_at_midnight = (moments == moments.dt.truncate("1d")).all()
        return moments.dt.date() if all_at_midnight else moments
    if len(types) == 1:
        return pl.Series(values)
    return pl.Series(map(as_text, values), dtype=pl.String)


def _shown_text(cell: Any) -> str | None:
    """A cell as text that reads back as the number that the sheet shows."""
    if isinstance(cell, PercentCell):
        return cell.shown
    if isinstance(cell, float) and not cell.is_integer():
        return f"{cell:.17e}"  # with an exponent, 8.125 cannot be taken for eight thousand
    return as_text(cell)


def _open_other_book(file: IO[bytes]) -> Book:
    """Open an .xls, .xlsb or .ods workbook through calamine, which gives its values alone."""
    calamine = require("python_calamine", "excel")
    file.seek(0)
    workbook = calamine.load_workbook(file)

    def read_sheet(name: str, most_rows: int | None) -> Sheet:
        rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False, nrows=most_rows)
        sheet = Sheet()
        for number, values in enumerate(rows, 1):
            sheet.add_row(
                number, {column: value for column, value in enumerate(values, 1) if value != ""}
            )
        return sheet

    is_visible = {
        sheet.name: sheet.visible == calamine.SheetVisibleEnum.Visible
        for sheet in workbook.sheets_metadata
    }
    return Book(is_visible, read_sheet, formats_unseen=True)
