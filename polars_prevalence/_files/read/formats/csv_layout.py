"""Detect a CSV file's separator and header, and rewrite the file if Polars cannot split it.

Polars misreads stray quotes, surplus cells and CR line ends. A file without those is *regular*.
The standard library's `csv` reads any other, and writes a regular copy.
"""

from __future__ import annotations

import codecs
import csv
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.read.columns.header import find_header
from polars_prevalence._files.read.formats.text import line_blocks
from polars_prevalence._files.read.options import MAX_LINE_BYTES, ReadOptions
from polars_prevalence._files.storage.temporary import temporary_folder

_USUAL_SEPARATORS = ",;\t|"
# Excel's way to declare the separator: a first line such as `sep=;`, or `"sep=;",,` once resaved.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)

_CTRL_Z = "\x1a"  # old DOS programs end a file with it
_ALL_BYTES = bytes(range(256))
_QUOTED_CELL = r'"(?:[^"]|"")*"'  # such as "a ""b"", c"


class Layout(NamedTuple):
    """How a text file is laid out."""

    separator: str
    padded: bool  # whether a space follows each separator
    header: list[str]  # the header's cells
    header_row: int  # counted from 1
    header_lines: range  # counted from 0; several, if a cell holds a line break
    has_row_names: bool  # R writes them as a first column, with no cell in the header


def split_rows(lines: Iterable[str], separator: str, **dialect: Any) -> Any:
    """The standard library's CSV reader, with room for cells as long as our longest line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    return csv.reader(lines, delimiter=separator, **dialect)


def detect_layout(lines: list[str], options: ReadOptions) -> Layout:
    """Try each separator on a file's first lines, and keep the one that gives the best header."""
    candidates = _USUAL_SEPARATORS
    declared = _SEPARATOR_LINE.fullmatch(lines[0])
    if declared:
        candidates = declared[1]
        lines = ["\n", *lines[1:]]  # blank, so that the other lines keep their numbers
    text = "".join(lines)
    present = [mark for mark in candidates if mark in text]
    # In a table of one column, a mark that the lines have is a part of its cells.
    absent = [mark for mark in candidates if mark not in text][:1]
    trials = [_try_separator(lines, mark, options) for mark in options.separator or present]
    if not options.separator and not any(merit[0] > 1 for merit, *_ in trials):
        trials += [_try_separator(lines, mark, options) for mark in absent]
        trials.sort(key=lambda trial: candidates.index(trial[1]))  # the first of equals wins
    _, separator, rows, index = max(trials, key=lambda trial: trial[0])

    padded = len(rows[index]) > 1 and all(cell[0] == " " for cell in rows[index][1:] if cell)
    reader = split_rows(lines, separator, skipinitialspace=padded)
    start = max((reader.line_num for _ in itertools.islice(reader, index)), default=0)
    header = next(reader, None) or [""]
    has_row_names = _has_row_names(header, rows[index + 1 :], lines[start:])
    header = ["", *header] if has_row_names else header
    header_lines = range(start, reader.line_num)
    return Layout(separator, padded, header, index + 1, header_lines, has_row_names)


def _try_separator(
    lines: list[str], separator: str, options: ReadOptions
) -> tuple[tuple[int, ...], str, list[list[str]], int]:
    """Split the lines at one separator. Give its merit, itself, the rows and the header's index.

    What counts most is how many known names the header has. Then come whether it has several
    cells, how many rows are as wide as it is, and its width.
    """
    rows = list(split_rows(lines, separator))
    header = find_header(rows, options)
    width = len(rows[header.index])
    rows_as_wide = sum(len(row) == width for row in rows[header.index :])
    return (header.known_names, width > 1, rows_as_wide, width), separator, rows, header.index


def _has_row_names(header: list[str], rows_below: list[list[str]], lines: list[str]) -> bool:
    """Whether R wrote the file: every line starts with a quote, and the header is a cell short."""
    rows = [row for row in rows_below if row]
    return (
        {len(row) for row in rows} == {len(header) + 1}
        and all(row[-1] for row in rows)  # or the extra cell is only a trailing separator
        and all(line.startswith('"') for line in lines if line.strip())
    )


def is_regular(
    path: Path, titles: bytes, header: bytes, layout: Layout, *, count_cells: bool = True
) -> bool:
    """Whether Polars can skip the titles, and split the header and the rows as `csv` would.

    Counting cells takes most of the time. Polars does so itself, but only if it reads every column.
    """
    if layout.padded or layout.has_row_names or titles.endswith(b"\r") or header[-1:] != b"\n":
        return False
    regular = bool(header.strip()) and _is_regular(header.removeprefix(codecs.BOM_UTF8), layout)
    # Every block is read, since that also checks the limit on a row's length.
    for block in line_blocks(path, len(titles) + len(header)):
        if regular and (count_cells or b'"' in block or b"\r" in block or b"\x1a" in block):
            regular = _is_regular(block, layout)
    return regular


def _is_regular(block: bytes, layout: Layout) -> bool:
    """Whether a block of whole lines is regular."""
    if _CTRL_Z.encode() in block:
        return False
    # Only quotes, separators and line ends decide how rows are split, so the rest is deleted.
    separator = layout.separator.encode()
    skeleton = block.translate(None, _ALL_BYTES.translate(None, b'"\r\n' + separator))
    if b'"' in skeleton:
        if not _quotes_enclose_whole_cells(block, layout.separator):
            return False
        between_quotes = skeleton.replace(b'""', b"").split(b'"')
        skeleton = b"".join(between_quotes[::2])  # every second piece is inside a cell
    has_surplus_cells = separator * len(layout.header) in skeleton
    has_lone_cr = b"\r" in skeleton and b"\r" in skeleton.replace(b"\r\n", b"")
    return not (has_surplus_cells or has_lone_cr)


def _quotes_enclose_whole_cells(block: bytes, separator: str) -> bool:
    """Whether each cell is properly quoted or has no quote at all. ``5" disk`` is neither."""
    separator = pl.escape_regex(separator)
    cell = rf'(?:{_QUOTED_CELL}|[^"\r\n{separator}]*)'
    cell_end = rf"(?:{separator}|\r?\n)"
    # Polars' regular expressions take linear time, whatever the text.
    text = pl.Series([block.decode(errors="ignore")])
    return bool(text.str.contains(rf"\A(?:{cell}{cell_end})*{cell}\z").item())


def write_regular_copy(path: Path, layout: Layout) -> Path:
    """Copy the rows under the header to a regular file, whose own header is 0, 1, 2 and so on.

    If the quotes make no sense as quoting, they are tried as ordinary characters.
    """
    copy = temporary_folder() / "input"
    for quotes_are_text in (False, True):
        try:
            _copy_rows(path, copy, layout, quotes_are_text=quotes_are_text)
        except csv.Error:
            continue
        return copy
    raise PrevalenceError(
        f"a quoted cell is not closed, or is longer than the limit of {MAX_LINE_BYTES >> 20} MB: "
        'the file is cut short, or a quote inside a cell is not doubled ("")'
    )


def _copy_rows(path: Path, copy: Path, layout: Layout, *, quotes_are_text: bool) -> None:
    """Write the copy, or raise `csv.Error` if the file cannot be split in this way."""
    with (
        path.open(encoding="utf-8-sig", newline="") as source,
        copy.open("w", encoding="utf-8", newline="") as target,
    ):
        lines = itertools.islice(source, layout.header_lines.stop, None)
        rows = split_rows(
            (line.removesuffix(_CTRL_Z) for line in lines),
            layout.separator,
            strict=True,
            skipinitialspace=layout.padded,
            quoting=csv.QUOTE_NONE if quotes_are_text else csv.QUOTE_MINIMAL,
        )
        writer = csv.writer(target, delimiter=layout.separator)
        writer.writerow(range(len(layout.header)))
        width = len(layout.header)
        for number, row in enumerate(rows, layout.header_row + 1):
            if quotes_are_text:
                if row and len(row) != width:
                    raise csv.Error("a quote hides a separator or a line end")
                row = [
                    c[1:-1].replace('""', '"') if re.fullmatch(_QUOTED_CELL, c) else c for c in row
                ]
            if len(row) > width and "".join(row[width:]).strip():
                raise PrevalenceError(
                    f"row {number} of the file has {len(row)} cells and the header has {width}: "
                    f"quote cells that contain {layout.separator!r}, or give `separator=` or "
                    "`header_row=`"
                )
            writer.writerow(row[:width])


def refuse_cut_short(path: Path, layout: Layout) -> None:
    """Raise if the last line lacks both its line end and some cells, while the one before is whole.

    A last line of one cell, or with a quote, may well be a footnote, so it is let through.
    """
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 65536, 0))
        tail = file.read().removesuffix(_CTRL_Z.encode())
    last_two = tail.splitlines(keepends=True)[-2:]
    last_line = last_two[-1]
    if last_line.endswith((b"\n", b"\r")) or b'"' in last_line:
        return
    cells = last_line.count(layout.separator.encode()) + 1
    cells_before = len(next(split_rows([last_two[0].decode(errors="ignore")], layout.separator)))
    if 1 < cells < len(layout.header) <= cells_before:
        raise PrevalenceError(
            f"the last row stops after {cells} of {len(layout.header)} cells, so the file "
            "looks cut short: save it again, or end that row with a line break"
        )
