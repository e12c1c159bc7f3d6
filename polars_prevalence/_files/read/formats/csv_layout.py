"""Detect a CSV file's separator and header, and rewrite the file if Polars cannot split it.

Polars misreads stray quotes, surplus cells and CR line ends. A file without those is *regular*.
The standard library's `csv` reads any other, and writes a regular copy.
"""

from __future__ import annotations

import codecs
import csv
import itertools
import re
from collections.abc import Iterable, Iterator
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


class _Trial(NamedTuple):
    """The first lines, as one candidate separator splits them."""

    separator: str
    rows: list[list[str]]
    header_index: int
    merit: tuple[int, bool, int, int]  # the greatest wins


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
    if not options.separator and not any(trial.merit[0] > 1 for trial in trials):
        trials += [_try_separator(lines, mark, options) for mark in absent]
        trials.sort(key=lambda trial: candidates.index(trial.separator))  # the first of equals wins
    best = max(trials, key=lambda trial: trial.merit)

    padded = _is_padded(best.rows[best.header_index])
    header_lines = _lines_of_row(lines, best.header_index, best.separator, padded=padded)
    from_header = lines[header_lines.start :]
    header = next(split_rows(from_header, best.separator, skipinitialspace=padded)) or [""]
    has_row_names = _has_row_names(header, best.rows[best.header_index + 1 :], from_header)
    return Layout(
        separator=best.separator,
        padded=padded,
        header=["", *header] if has_row_names else header,
        header_row=best.header_index + 1,
        header_lines=header_lines,
        has_row_names=has_row_names,
    )


def _try_separator(lines: list[str], separator: str, options: ReadOptions) -> _Trial:
    """Split the lines at one separator, and rate the result.

    What counts most is how many known names the header has. Then come whether it has several
    cells, how many rows are as wide as it is, and its width.
    """
    rows = list(split_rows(lines, separator))
    header = find_header(rows, options)
    width = len(rows[header.index])
    rows_as_wide = sum(len(row) == width for row in rows[header.index :])
    merit = (header.known_names, width > 1, rows_as_wide, width)
    return _Trial(separator, rows, header.index, merit)


def _is_padded(header: list[str]) -> bool:
    """Whether a space follows every separator of the header, as in ``tp, fp, fn``."""
    return len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)


def _lines_of_row(lines: list[str], index: int, separator: str, *, padded: bool) -> range:
    """The lines that the row with this index is written on."""
    reader = split_rows(lines, separator, skipinitialspace=padded)
    row_lines = range(0)
    for _ in range(index + 1):
        if next(reader, None) is None:
            break
        row_lines = range(row_lines.stop, reader.line_num)
    return row_lines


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
        if quotes_are_text:
            rows = _unquote_whole_cells(rows, len(layout.header))
        writer = csv.writer(target, delimiter=layout.separator)
        writer.writerow(range(len(layout.header)))
        writer.writerows(_without_surplus_cells(rows, layout))


def _unquote_whole_cells(rows: Iterable[list[str]], width: int) -> Iterator[list[str]]:
    """In rows that were split without regard to quotes, unquote the cells that are well quoted."""
    for row in rows:
        if row and len(row) != width:
            raise csv.Error("a quote hides a separator or a line end")
        yield [
            cell[1:-1].replace('""', '"') if re.fullmatch(_QUOTED_CELL, cell) else cell
            for cell in row
        ]


def _without_surplus_cells(rows: Iterable[list[str]], layout: Layout) -> Iterator[list[str]]:
    """Cut each row to the header's width. It is an error if that would lose any text."""
    width = len(layout.header)
    for number, row in enumerate(rows, layout.header_row + 1):
        if len(row) > width and "".join(row[width:]).strip():
            raise PrevalenceError(
                f"row {number} of the file has {len(row)} cells and the header has {width}: quote "
                f"cells that contain {layout.separator!r}, or give `separator=` or `header_row=`"
            )
        yield row[:width]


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
    cells_before = _count_cells(last_two[0], layout.separator)
    cells = _count_cells(last_line, layout.separator)
    if 1 < cells < len(layout.header) <= cells_before:
        raise PrevalenceError(
            f"the last row stops after {cells} of {len(layout.header)} cells, so the file "
            "looks cut short: save it again, or end that row with a line break"
        )


def _count_cells(line: bytes, separator: str) -> int:
    return len(next(split_rows([line.decode(errors="ignore")], separator)))
