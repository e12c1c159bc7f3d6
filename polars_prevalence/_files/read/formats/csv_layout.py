"""Detect a CSV file's separator and header from its first lines."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from polars_prevalence._files.read.columns.header import find_header
from polars_prevalence._files.read.options import MAX_LINE_BYTES, ReadOptions

_USUAL_SEPARATORS = ",;\t|"
# Excel's way to declare the separator: a first line such as `sep=;`, or `"sep=;",,` once resaved.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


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
