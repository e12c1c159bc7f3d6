"""The rows of CSV and its relatives.

Polars splits them. It misreads stray quotes, surplus cells and CR line ends, so a file that has
those is first saved again by the standard library's `csv`.
"""

from __future__ import annotations

import codecs
import csv
import itertools
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._read.columns.header import column_names, find_header, searched_rows
from polars_prevalence._read.formats.text import BLOCK_BYTES, as_utf8, line_blocks
from polars_prevalence._read.options import MAX_LINE_BYTES, ReadOptions
from polars_prevalence._read.raw_table import HEAD_ROWS, ROW, Note, RawTable
from polars_prevalence._storage.temporary import temporary_folder

_SEPARATORS = ",;\t|"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
SMALL_BYTES = 4 << 20


class _Layout(NamedTuple):
    separator: str
    padded: bool  # whether a space follows each separator
    header: list[str]
    header_row: int  # from 1
    header_lines: range  # from 0: a cell may hold line breaks
    row_names: bool  # R writes a first column that has no header


def _split(lines: Iterable[str], separator: str, **dialect: Any) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    return csv.reader(lines, delimiter=separator, **dialect)


def _layout(lines: list[str], options: ReadOptions) -> _Layout:
    """By the separator that gives the best header."""
    if declared := _DECLARED.fullmatch(lines[0]):
        lines = ["\n", *lines[1:]]
    trials = []
    for separator in options.separator or (declared[1] if declared else _SEPARATORS):
        rows = list(_split(lines, separator))
        header = find_header(rows, options)
        width = len(rows[header.row])
        regular = sum(len(row) == width for row in rows[header.row :])
        trials.append(((header.known, width > 1, regular, width), separator, rows, header.row))
    _, separator, rows, row = max(trials, key=lambda trial: trial[0])
    padded = len(rows[row]) > 1 and all(cell.startswith(" ") for cell in rows[row][1:] if cell)
    reader = _split(lines, separator, skipinitialspace=padded)
    ends = [0, *(reader.line_num for _ in itertools.islice(reader, row + 1))]
    span = range(*ends[-2:])
    cells = next(_split(lines[span.start :], separator, skipinitialspace=padded)) or [""]
    below = [other for other in rows[row + 1 :] if other]
    row_names = (
        {len(other) for other in below} == {len(cells) + 1}
        and all(other[-1] for other in below)
        and all(line.startswith('"') for line in lines[span.start :] if line.strip())
    )
    return _Layout(separator, padded, [""] * row_names + cells, row + 1, span, row_names)


def _even_rows(block: bytes, layout: _Layout) -> int:
    """A quick count of a large block's rows, if they have no quotes and none looks too wide."""
    if len(block) < BLOCK_BYTES or b'"' in block:
        return 0
    codes = np.frombuffer(block, np.uint8)
    cells, ends = codes == ord(layout.separator), codes == ord("\n")
    lines = int(np.count_nonzero(ends))
    if b"\r" in block and np.count_nonzero(ends := codes == ord("\r")) != lines:
        return 0
    even = np.count_nonzero(cells) == lines * (len(layout.header) - 1)
    return lines if even and not (cells[:-1] & ends[1:]).any() else 0


def _regular_rows(block: bytes, layout: _Layout) -> int | None:
    """How many rows end in a block, or None if Polars cannot take them as they are."""
    if b"\x1a" in block:
        return None
    if rows := _even_rows(block, layout):
        return rows
    separator, mark = layout.separator.encode(), pl.escape_regex(layout.separator)
    marks = block.translate(None, bytes(set(range(256)) - set(b'"\r\n' + separator)))
    if b'"' in marks:
        cell = rf'(?:"(?:[^"]|"")*"|[^"\r\n{mark}]*)'
        text = pl.Series([block.decode(errors="ignore")])
        if not text.str.contains(rf"\A(?:{cell}(?:{mark}|\r?\n))*{cell}\z")[0]:
            return None
        marks = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    odd = separator * len(layout.header) in marks or b"\r" in marks.replace(b"\r\n", b"")
    return None if odd else marks.count(b"\n")


def _fitted(rows: Iterable[list[str]], layout: _Layout, quoting: int) -> Iterator[list[str]]:
    width = len(layout.header)
    yield list(map(str, range(width)))
    for number, row in enumerate(rows, layout.header_row + 1):
        if quoting == csv.QUOTE_NONE:
            if len(row) not in (0, width):
                raise csv.Error
            row = [
                c[1:-1].replace('""', '"') if re.fullmatch('"([^"]|"")*"', c) else c for c in row
            ]
        if len(row) > width and "".join(row[width:]).strip():
            raise PrevalenceError(
                f"row {number} of the file has {len(row)} cells and the header has {width}: quote "
                f"cells that contain {layout.separator!r}, or give `separator=` or `header_row=`"
            )
        yield row[:width]


def _saved_again(path: Path, layout: _Layout) -> Path:
    """If the quotes make no sense, but none hides a separator or a line end, they are text."""
    copy = temporary_folder() / "input"
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
        with (
            path.open(encoding="utf-8-sig", newline="") as text,
            copy.open("w", encoding="utf-8", newline="") as out,
            suppress(csv.Error),
        ):
            lines = itertools.islice(text, layout.header_lines.stop, None)
            rows = _split(
                (line.removesuffix("\x1a") for line in lines),
                layout.separator,
                strict=True,
                skipinitialspace=layout.padded,
                quoting=quoting,
            )
            csv.writer(out, delimiter=layout.separator).writerows(_fitted(rows, layout, quoting))
            return copy
    raise PrevalenceError(
        f"a quoted cell is not closed, or is longer than the limit of {MAX_LINE_BYTES >> 20} MB: "
        'the file is cut short, or a quote inside a cell is not doubled ("")'
    )


def _refuse_cut_short(path: Path, layout: _Layout) -> None:
    """A last line that is unfinished and short, after a whole one, was cut off."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 65536, 0))
        tail = file.read().removesuffix(b"\x1a").splitlines(keepends=True)[-2:]
    sizes = [len(next(_split([line.decode(errors="ignore")], layout.separator))) for line in tail]
    unfinished = not tail[-1].endswith((b"\n", b"\r")) and b'"' not in tail[-1]
    if unfinished and 1 < sizes[-1] < len(layout.header) <= sizes[0]:
        raise PrevalenceError(
            f"the last row stops after {sizes[-1]} of {len(layout.header)} cells, so the file "
            "looks cut short: save it again, or end that row with a line break"
        )


def _scan(path: Path, lines: list[str], layout: _Layout, names: list[str]) -> RawTable:
    def scan(
        source: Path | bytes, row: int, skipped: int = 0, types: Mapping[str, pl.DataType] = {}
    ) -> pl.LazyFrame:
        frame = pl.scan_csv(
            source,
            separator=layout.separator,
            skip_lines=skipped,
            infer_schema=False,
            schema_overrides=[types.get(name, pl.String()) for name in names] if types else None,
            ignore_errors=bool(types),
            truncate_ragged_lines=False,
            row_index_name=ROW,
            row_index_offset=row,
            glob=False,
        )
        return frame.select(ROW, *(pl.nth(n).alias(name) for n, name in enumerate(names, 1)))

    def rescan(types: Mapping[str, pl.DataType], rows: range | None) -> pl.LazyFrame:
        if rows is None:
            return scan(path, first, above.count(b"\n"), types)
        since = max(bisect_right(numbers, rows.start) - 1, 0)
        until = min(bisect_right(numbers, rows.stop), len(numbers) - 1)
        with path.open("rb") as file:
            file.seek(offsets[since])
            text = file.read(offsets[until] - offsets[since])
        part = scan(header + text, numbers[since], 0, types)
        return part.filter(pl.col(ROW).is_between(rows.start, rows.stop, closed="left"))

    start, stop, first = layout.header_lines.start, layout.header_lines.stop, layout.header_row + 1
    above, header = "".join(lines[:start]).encode(), "".join(lines[start:stop]).encode()
    usual = not (layout.padded or layout.row_names or above.endswith(b"\r"))
    regular = (
        usual and header.strip() and _regular_rows(header.removeprefix(codecs.BOM_UTF8), layout)
    )
    numbers, offsets, bracketed = [first], [len(above + header)], False  # where each block starts
    for block in line_blocks(path, offsets[0]):
        bracketed = bracketed or any(bracket in block for bracket in b"([/%")
        if regular := regular and (count := _regular_rows(block, layout)) is not None:
            numbers.append(numbers[-1] + (count or 0))
            offsets.append(offsets[-1] + len(block))
    frame = rescan({}, None) if regular else scan(_saved_again(path, layout), first)
    if path.stat().st_size <= SMALL_BYTES:
        return RawTable(frame=frame.collect(engine="in-memory").lazy(), small=True)
    if not regular:
        return RawTable(frame=frame, foot=frame.tail(HEAD_ROWS), bracketed=bracketed)
    foot = rescan({}, range(numbers[-3:][0], numbers[-1] + 1))
    return RawTable(frame=frame, foot=foot, rescan=rescan, bracketed=bracketed)


def open_delimited(path: Path, options: ReadOptions, note: Note) -> RawTable:
    path = as_utf8(path, options.encoding, note)
    with path.open(encoding="utf-8", newline="") as text:
        every = iter(lambda: text.readline(MAX_LINE_BYTES), "")
        lines = list(itertools.islice(every, searched_rows(options))) or [""]
    layout = _layout([lines[0].removeprefix("\ufeff"), *lines[1:]], options)
    names, repeated = column_names(layout.header)
    if options.separator is None and len(names) > 1 and layout.separator != ",":
        note(f"separator {layout.separator!r} (`separator=`)")
    if options.header_row is None and layout.header_row > 1:
        note(f"header in row {layout.header_row} (`header_row=`)")
    if layout.row_names:
        note(f"the first column has no header, as R writes row names, and is called {names[0]!r}")
    _refuse_cut_short(path, layout)
    rows = _scan(path, lines, layout, names)
    trailing = itertools.takewhile(lambda n: not layout.header[n].strip(), range(len(names))[:0:-1])
    if spare := [names[n] for n in trailing]:
        used = rows.frame.select((pl.col(spare).str.strip_chars() != "").any()).collect().row(0)
        rows = rows.changed(lambda frame: frame.drop(spare[: (*used, True).index(True)]))
    return replace(rows, repeated=repeated, decimal_hint="." if layout.separator == "," else None)
