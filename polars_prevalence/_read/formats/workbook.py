"""The rows of a workbook's sheet, with what the sheet shows where that is not what it stores."""

from __future__ import annotations

import datetime
import warnings
from bisect import bisect_left, bisect_right
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from polars_prevalence._errors import MissingExtraError, PrevalenceError, listing
from polars_prevalence._read.columns.header import column_names, searched_rows
from polars_prevalence._read.formats.sheets import Book, PercentCell, Sheet, as_text, open_book
from polars_prevalence._read.options import ReadOptions
from polars_prevalence._read.raw_table import ROW, SHOWN, Note, RawTable, whole_if_possible


def _chosen(book: Book, options: ReadOptions, note: Note) -> str:
    names = list(book.visible)
    if options.sheet is not None:
        given = str(options.sheet)
        if given in names and isinstance(options.sheet, str):
            return given
        if given.isdecimal() and 1 <= int(given) <= len(names):
            return names[int(given) - 1]
        raise PrevalenceError(f"there is no sheet {given!r} among {listing(names)}")
    if len(names) == 1:
        return names[0]
    known = {}
    for name in filter(book.visible.get, names):
        with suppress(PrevalenceError):
            known[name] = book.read(name, searched_rows(options)).header(options).known
    likely = [name for name, count in known.items() if count >= min(2, max(known.values()))]
    if len(likely) > 1:
        raise PrevalenceError(
            f"the sheets {listing(likely)} could each be the table: choose with `sheet=`"
        )
    chosen = (likely or names)[0]
    note(f"sheet {chosen!r} of {len(names)} (`sheet=`)")
    return chosen


def _typed(values: list[Any]) -> pl.Series:
    """In the one type that holds every value, or else as text."""
    values = [value.stored if isinstance(value, PercentCell) else value for value in values]
    kinds = set(map(type, values)) - {type(None)}
    if kinds and kinds <= {int, float}:
        return whole_if_possible(pl.Series(values, dtype=pl.Float64))
    if kinds and kinds <= {datetime.date, datetime.datetime}:
        moments = pl.Series(values, dtype=pl.Datetime("ms"))
        return moments.dt.date() if (moments == moments.dt.truncate("1d")).all() else moments
    return (
        pl.Series(values) if len(kinds) == 1 else pl.Series(map(as_text, values), dtype=pl.String)
    )


def _shown(value: Any) -> str | None:
    """The exponent says that a number's point is no thousands separator."""
    if isinstance(value, float) and not value.is_integer():
        return f"{value:.17e}"
    return value.shown if isinstance(value, PercentCell) else as_text(value)


def _load(path: Path, options: ReadOptions, note: Note) -> tuple[Sheet, bool]:
    """The chosen sheet, and whether its formats could not be seen."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            book = open_book(file)
            return book.read(_chosen(book, options, note), None), book.formats_unseen
        except (PrevalenceError, MissingExtraError):
            raise
        except Exception as error:  # the parsers raise every kind
            reason = str(error).partition("\n")[0]
            raise PrevalenceError(f"it is not a whole workbook ({reason}): save it again") from None


def open_workbook(path: Path, options: ReadOptions, note: Note) -> RawTable:
    sheet, unseen = _load(path, options, note)
    from openpyxl.utils import get_column_letter

    header_row = sheet.header(options).row + 1
    if unseen:
        note("percent formats, errors and merged or hidden cells go unseen: save it as .xlsx")
    if options.header_row is None and header_row > 1:
        note(f"header in row {header_row} (`header_row=`)")
    if merged := sheet.fill_merged(header_row):
        note(f"merged cells, whose value is given to each of their rows: {merged:,}")
    at, below = bisect_left(sheet.rows, header_row), bisect_right(sheet.rows, header_row)
    places = [n for n in sorted(sheet.columns) if any(v is not None for v in sheet.columns[n][at:])]
    cells = {n: as_text(sheet.columns[n][at]) if at < below else "" for n in places}
    span = range(min(sheet.columns), max(sheet.columns) + 1)
    every, repeated = column_names([cells.get(n) or "" for n in span])
    names = {n: every[n - span.start] for n in places}
    for kind, hidden in (
        ("rows", [row for row in sheet.rows[below:] if row in sheet.hidden_rows]),
        ("columns", [name for n, name in names.items() if n in sheet.hidden_columns]),
    ):
        if hidden:
            note(f"hidden {kind} are read like the others: {listing(hidden, 10)}")
    columns = [pl.Series(ROW, sheet.rows[below:], pl.UInt32)]
    for place, name in names.items():
        values = sheet.columns.pop(place)[below:]
        columns.append(_typed(values).alias(name))
        kinds = set(map(type, values)) - {type(None)}
        if not (kinds <= {int, float} or kinds == {str}):
            columns.append(pl.Series(SHOWN + name, map(_shown, values), pl.String))
    return RawTable(
        frame=pl.LazyFrame(columns),
        small=True,
        repeated=repeated,
        formats_unseen=unseen,
        letters={name: get_column_letter(n) for n, name in names.items()},
    )
