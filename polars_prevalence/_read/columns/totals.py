"""Tell a row of totals at the foot of a table from a test."""

from __future__ import annotations

import math
import re
from enum import Enum, auto

import polars as pl

from polars_prevalence._read.columns.cell_reader import CellReader
from polars_prevalence._read.notes import Notes
from polars_prevalence._read.raw_table import RawTable

_TOTAL_WORDS = r"(?:(?:grand|sub)[ -]?)?totals?|sum|summe|gesamt|insgesamt|totaal|totale"
_SUMMARY_WORDS = rf"{_TOTAL_WORDS}|overall|pooled|all|all tests|all studies|mean|average"
# "Total" or "Subtotal:", and nothing else.
_TOTAL_LABEL = rf"(?i)^\W*(?:{_TOTAL_WORDS})\W*$"
# Those, and also such labels as "Overall" and "All studies (n = 12)".
_SUMMARY_LABEL = re.compile(rf"(?i)^\W*(?:{_SUMMARY_WORDS})\W*(?:\(.*\))?$")

_ROWS_SEARCHED = 10  # from the end, since footnotes may stand below the totals


class _Verdict(Enum):
    TOTALS = auto()
    DOUBTFUL = auto()
    TEST = auto()


def find_totals_row(
    rows: RawTable, used: list[str], reader: CellReader, notes: Notes
) -> int | None:
    """The number of the row of totals, if there is one. A doubtful row stays, and is noted."""
    label_columns = [
        name for name in rows.names if rows.schema[name] == pl.String and name not in used
    ]
    has_counts = reader.read_counts(pl.DataFrame(schema=rows.schema)).width > 0
    if not (label_columns or has_counts):
        return None
    last_rows = rows.frame if rows.last_rows is None else rows.last_rows
    foot = rows.drop_blank_rows(last_rows.collect())
    labels = [foot[name].alias("label") for name in label_columns]
    row_numbers = foot[rows.row_column]

    totals_row = None
    doubtful_rows = set()
    index = _last_row_of_data(foot, labels, used)
    if index is not None:
        verdict = _judge(rows, foot, index, labels, reader)
        if verdict is _Verdict.TOTALS:
            totals_row = row_numbers[index]
            notes.add(f"left out the totals in row {totals_row}", override="keep_rows=True")
        elif verdict is _Verdict.DOUBTFUL:
            doubtful_rows.add(row_numbers[index])

    for label in labels[:2]:  # a subtotal may stand anywhere
        doubtful_rows.update(row_numbers.filter(label.str.contains(_TOTAL_LABEL)).head(1))
    for row in sorted(doubtful_rows - {totals_row}):
        notes.add(f"row {row} looks like a total, but is scored as a test")
    return totals_row


def _label_column(labels: list[pl.Series], index: int) -> pl.Series | None:
    """The first of the text columns that is not empty in this row."""
    for label in labels:
        if (label[index] or "").strip():
            return label
    return None


def _last_row_of_data(foot: pl.DataFrame, labels: list[pl.Series], used: list[str]) -> int | None:
    """The index of the last row with a value or a label such as "Total". The first is never one."""
    earliest = max(foot.height - _ROWS_SEARCHED, 1)
    for index in reversed(range(earliest, foot.height)):
        label = _label_column(labels, index)
        if label is not None and _SUMMARY_LABEL.match(label[index]):
            return index
        if any(foot[index, name] is not None for name in used):
            return index
    return None


def _judge(
    rows: RawTable, foot: pl.DataFrame, index: int, labels: list[pl.Series], reader: CellReader
) -> _Verdict:
    """Judge a row by its label, and by whether its counts are the sums of those above it."""
    label = _label_column(labels, index)
    has_summary_label = False
    has_unique_summary_label = False  # an antibody class called "Total" would be there repeatedly
    if label is not None and _SUMMARY_LABEL.match(label[index]):
        has_summary_label = True
        has_unique_summary_label = (label == label[index]).sum() == 1

    counts = {
        series.name: series.item()
        for series in reader.read_counts(foot[index])
        if series.item() is not None
    }
    if not counts:
        return _Verdict.TOTALS if has_unique_summary_label else _Verdict.TEST

    adds_up = _adds_up(rows, foot[: index + 1], counts, reader)
    if adds_up and has_summary_label:
        return _Verdict.TOTALS
    # Without such a label, a sum must be more than chance: of two rows or more, in three counts.
    if adds_up and index > 1 and len(counts) >= 3 and any(counts.values()):
        lacks_the_label_of_a_test = label is None and len(labels) > 0
        return _Verdict.TOTALS if lacks_the_label_of_a_test else _Verdict.DOUBTFUL
    return _Verdict.DOUBTFUL if has_unique_summary_label else _Verdict.TEST


def _adds_up(
    rows: RawTable, foot: pl.DataFrame, counts: dict[str, float], reader: CellReader
) -> bool:
    """Whether the last row of `foot`, which has these counts, is the sum of all rows above it."""
    sums = reader.read_counts(foot[:-1]).sum()
    # A large file is summed whole only if its last rows alone do not already exceed the counts.
    if not rows.in_memory and all(count >= sums[0, name] for name, count in counts.items()):
        above = rows.frame.filter(pl.col(rows.row_column) < foot[-1, rows.row_column])
        batch_sums = rows.map_batches(lambda batch: reader.read_counts(batch).sum(), above)
        sums = batch_sums.sum().collect()
    return all(math.isclose(count, sums[0, name]) for name, count in counts.items())
