"""Read CSV and its relatives, with every cell as text."""

from __future__ import annotations

import codecs
import itertools
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from polars_prevalence._graph.polars_ops import column
from polars_prevalence._read.columns.header import column_names, rows_to_search
from polars_prevalence._read.formats.csv_layout import Layout, detect_layout
from polars_prevalence._read.formats.csv_repair import (
    count_regular_rows,
    refuse_cut_short,
    write_regular_copy,
)
from polars_prevalence._read.formats.text import as_utf8, line_blocks
from polars_prevalence._read.notes import Notes
from polars_prevalence._read.options import MAX_LINE_BYTES, ReadOptions
from polars_prevalence._read.raw_table import HEAD_ROWS, RawTable
from polars_prevalence._tables.naming import temporary_prefix

SMALL_BYTES = 4 << 20
"""A file up to this size is read into memory. A larger one is streamed."""


def open_delimited(path: Path, options: ReadOptions, notes: Notes) -> RawTable:
    """Detect a text file's encoding, separator and header, and scan the rows under that header."""
    path = as_utf8(path, options.encoding, notes)
    lines = _first_lines(path, rows_to_search(options))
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
    table = _TextFile(path, lines, layout, names).table()
    return replace(
        _without_empty_last_columns(table, layout.header),
        repeated_headers=repeated_headers,
        implies_decimal_point=layout.separator == ",",
    )


def _first_lines(path: Path, count: int) -> list[str]:
    """Up to `count` lines, with their line ends. A file with no text has one empty line."""
    with path.open(encoding="utf-8", newline="") as text:
        lines = iter(lambda: text.readline(MAX_LINE_BYTES), "")
        return list(itertools.islice(lines, count)) or [""]


def _without_empty_last_columns(table: RawTable, header: list[str]) -> RawTable:
    """Drop the columns that trailing separators make: those at the end with no header or value."""
    unnamed = []  # from the last column backwards; the first column always stays
    for name, cell in zip(reversed(table.names[1:]), reversed(header[1:]), strict=True):
        if cell.strip():
            break
        unnamed.append(name)
    if not unnamed:
        return table
    has_text = [(column(name).str.strip_chars() != "").any() for name in unnamed]
    is_used = table.frame.select(has_text).collect().row(0, named=True)
    empty = list(itertools.takewhile(lambda name: not is_used[name], unnamed))
    return table.changed(lambda frame: frame.drop(empty))


class _TextFile:
    """A UTF-8 file of known layout, which can be scanned whole or from a given row.

    One pass over the file checks that it is regular (see `csv_repair`). That pass also records
    where each block starts, so that a few rows can later be read again without the rest.
    """

    def __init__(self, path: Path, lines: list[str], layout: Layout, names: list[str]) -> None:
        self._path = path
        self._layout = layout
        self._names = names
        self._row_column = f"{temporary_prefix(names)}row"
        self._first_row = layout.header_row + 1
        header_lines = layout.header_lines
        self._titles = "".join(lines[: header_lines.start]).encode()
        self._header = "".join(lines[header_lines.start : header_lines.stop]).encode()

        # The number of each block's first row, and of its first byte. The end of the file is last.
        self._block_rows = [self._first_row]
        self._block_offsets = [len(self._titles) + len(self._header)]
        self._is_regular = self._header_is_regular()
        self._has_symbols = False
        for block in line_blocks(path, self._block_offsets[0]):
            self._inspect(block)

    def _header_is_regular(self) -> bool:
        """Whether Polars can skip the titles and split the header as `detect_layout` did."""
        if self._layout.padded or self._layout.has_row_names or self._titles.endswith(b"\r"):
            return False
        if not self._header.strip():
            return False
        return bool(count_regular_rows(self._header.removeprefix(codecs.BOM_UTF8), self._layout))

    def _inspect(self, block: bytes) -> None:
        """Record whether the next block has symbols, whether it is regular, and where it ends."""
        if not self._has_symbols:
            self._has_symbols = any(symbol in block for symbol in b"([/%")
        if not self._is_regular:
            return
        rows = count_regular_rows(block, self._layout)
        if rows is None:
            self._is_regular = False
        else:
            self._block_rows.append(self._block_rows[-1] + rows)
            self._block_offsets.append(self._block_offsets[-1] + len(block))

    def table(self) -> RawTable:
        """The rows under the header: in memory if the file is small, and otherwise as a scan."""
        if self._is_regular:
            frame = self.rescan({}, None)
        else:
            copy = write_regular_copy(self._path, self._layout)
            frame = self._scan(copy, types={}, first_row=self._first_row)

        if self._path.stat().st_size <= SMALL_BYTES:
            frame = frame.collect(engine="in-memory").lazy()
            return RawTable(frame=frame, row_column=self._row_column, in_memory=True)

        table = RawTable(
            frame=frame, row_column=self._row_column, may_have_symbols=self._has_symbols
        )
        if not self._is_regular:
            return replace(table, last_rows=frame.tail(HEAD_ROWS))
        last_two_blocks = self._block_rows[-3:]
        last_rows = self.rescan({}, range(last_two_blocks[0], last_two_blocks[-1] + 1))
        return replace(table, last_rows=last_rows, rescan=self.rescan)

    def rescan(self, types: Mapping[str, pl.DataType], rows: range | None) -> pl.LazyFrame:
        """Scan a regular file, or only the blocks that hold some of its rows. See `Rescan`."""
        if rows is None:
            title_lines = self._titles.count(b"\n")
            return self._scan(self._path, types, self._first_row, skip_lines=title_lines)

        first_block = max(bisect_right(self._block_rows, rows.start) - 1, 0)
        end_block = min(bisect_right(self._block_rows, rows.stop), len(self._block_rows) - 1)
        start = self._block_offsets[first_block]
        with self._path.open("rb") as file:
            file.seek(start)
            blocks = file.read(self._block_offsets[end_block] - start)
        frame = self._scan(self._header + blocks, types, self._block_rows[first_block])
        is_wanted = pl.col(self._row_column).is_between(rows.start, rows.stop, closed="left")
        return frame.filter(is_wanted)

    def _scan(
        self,
        source: Path | bytes,
        types: Mapping[str, pl.DataType],
        first_row: int,
        *,
        skip_lines: int = 0,
    ) -> pl.LazyFrame:
        """Scan regular CSV under our column names, numbering its rows from `first_row`."""
        dtypes = [types.get(name, pl.String()) for name in self._names]
        frame = pl.scan_csv(
            source,
            separator=self._layout.separator,
            skip_lines=skip_lines,
            infer_schema=False,
            schema_overrides=dtypes if types else None,
            ignore_errors=bool(types),
            truncate_ragged_lines=False,
            row_index_name=self._row_column,
            row_index_offset=first_row,
            glob=False,
        )
        renamed = [pl.nth(position).alias(name) for position, name in enumerate(self._names, 1)]
        return frame.select(self._row_column, *renamed)
