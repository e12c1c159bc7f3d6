"""Read CSV and its relatives as text, with a parsed copy of a large file of plain numbers."""

from __future__ import annotations

import itertools
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.read import raw_table
from polars_prevalence._files.read.columns.find_roles import find_roles
from polars_prevalence._files.read.columns.header import column_names, match_name, rows_to_search
from polars_prevalence._files.read.formats.csv_layout import (
    Layout,
    detect_layout,
    is_regular,
    refuse_cut_short,
    split_rows,
    write_regular_copy,
)
from polars_prevalence._files.read.formats.text import BLOCK_BYTES, as_utf8
from polars_prevalence._files.read.notes import Notes
from polars_prevalence._files.read.options import MAX_LINE_BYTES, ReadOptions
from polars_prevalence._files.read.raw_table import RawTable, are_digits
from polars_prevalence._files.storage.temporary import remove_temporary, temporary_folder
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.naming import temporary_prefix

_MARGIN_OF_SPACE = 20  # a parsed copy is only for speed, so it must not come near to filling a disk


def open_delimited(path: Path, options: ReadOptions, notes: Notes) -> RawTable:
    """Detect a text file's encoding, separator and header, and scan the rows under that header."""
    path = as_utf8(path, options.encoding, notes)
    with path.open(encoding="utf-8", newline="") as text:
        all_lines = iter(lambda: text.readline(MAX_LINE_BYTES), "")
        lines = list(itertools.islice(all_lines, rows_to_search(options))) or [""]
    layout = detect_layout([lines[0].removeprefix("\ufeff"), *lines[1:]], options)
    names, repeated_headers = column_names(layout.header)

    if options.separator is None and len(names) > 1 and layout.separator != ",":
        notes.add(f"separator {layout.separator!r}", override="separator=")
    if options.header_row is None and layout.header_row > 1:
        notes.add(f"header in row {layout.header_row}", override="header_row=")
    if layout.has_row_names:
        notes.add(
            f"the first column has no header, as R writes row names, and is called {names[0]!r}"
        )

    refuse_cut_short(path, layout)
    table = _without_empty_last_columns(
        _scan_rows(path, lines, layout, names, options), layout.header
    )
    has_commas = layout.separator == ","
    return replace(table, repeated_headers=repeated_headers, implies_decimal_point=has_commas)


def _without_empty_last_columns(table: RawTable, header: list[str]) -> RawTable:
    """Drop the columns that trailing separators make: those at the end with no header or value."""
    named = max((number for number, cell in enumerate(header, 1) if cell.strip()), default=1)
    unnamed = table.names[named:][::-1]
    if not unnamed:
        return table
    has_text = [(column(name).str.strip_chars() != "").any() for name in unnamed]
    is_used = table.frame.select(has_text).collect().row(0, named=True)
    empty = list(itertools.takewhile(lambda name: not is_used[name], unnamed))
    return table.changed(lambda frame: frame.drop(empty))


def _scan_rows(
    path: Path, lines: list[str], layout: Layout, names: list[str], options: ReadOptions
) -> RawTable:
    """The rows under the header, numbered. A file that is not regular is first rewritten."""
    titles = "".join(lines[: layout.header_lines.start]).encode()
    header = "".join(lines[layout.header_lines.start : layout.header_lines.stop]).encode()
    size = path.stat().st_size
    row_column = f"{temporary_prefix(names)}row"

    def scan(types: Mapping[str, pl.DataType]) -> pl.LazyFrame:
        return pl.scan_csv(
            path.read_bytes() if size < BLOCK_BYTES else path,  # which spares Polars a slow start
            separator=layout.separator,
            skip_lines=titles.count(b"\n"),
            schema={name: types.get(name, pl.String()) for name in names},
            new_columns=names,
            truncate_ragged_lines=False,
            glob=False,
        )

    parsed = None
    is_worth_parsing = size > raw_table.SMALL_BYTES and not options.undetected
    types = _likely_types(lines, layout, names, options) if is_worth_parsing else {}
    if types and is_regular(path, titles, header, layout, count_cells=False):
        parsed = _parsed_copy(scan(types), size)
    if parsed is None and not is_regular(path, titles, header, layout):
        path, titles = write_regular_copy(path, layout), b""
    table = RawTable(frame=scan({}), row_column=row_column, parsed=parsed)
    numbered = table.changed(lambda frame: frame.with_row_index(row_column, layout.header_row + 1))
    return numbered.kept_if_small(size)


def _likely_types(
    lines: list[str], layout: Layout, names: list[str], options: ReadOptions
) -> dict[str, pl.DataType]:
    """The types to try for the columns that will be used: none, unless all start with numbers."""
    rows = split_rows(lines[layout.header_lines.stop :], layout.separator)
    first_cells = dict(zip(names, itertools.zip_longest(*rows, fillvalue=""), strict=False))
    try:
        used = [*find_roles(names, options, Notes(None)).values()]
        used += [match_name(name, names) for name in options.numbers if isinstance(name, str)]
        for name in used:
            list(map(float, filter(None, first_cells[name])))
    except (PrevalenceError, ValueError, KeyError):
        return {}
    return {name: pl.Int64() if are_digits(first_cells[name]) else pl.Float64() for name in used}


def _parsed_copy(rows: pl.LazyFrame, file_bytes: int) -> pl.LazyFrame | None:
    """Parse a file once, into a temporary Arrow file. None if any cell does not fit its type."""
    if file_bytes * _MARGIN_OF_SPACE > shutil.disk_usage(tempfile.gettempdir()).free:
        return None
    copy = temporary_folder() / "rows.arrow"
    try:
        rows.sink_ipc(copy)
    except (pl.exceptions.PolarsError, OSError):
        remove_temporary([copy.parent])
        return None
    return pl.scan_ipc(copy, glob=False, hive_partitioning=False)
