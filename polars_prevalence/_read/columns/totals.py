"""Tell a table's rows of totals from its data."""

from __future__ import annotations

import math
import re
from enum import Enum, auto

import polars as pl

from polars_prevalence._graph.polars_ops import column
from polars_prevalence._read.columns import cells
from polars_prevalence._read.columns.cell_reader import CellReader
from polars_prevalence._read.notes import Notes
from polars_prevalence._read.raw_table import RawTable, is_filled

_TOTAL_WORDS = r"(?:(?:grand|sub)[ -]?)?totals?|sum|summe|gesamt|insgesamt|totaal|totale"
_SUMMARY_WORDS = rf"{_TOTAL_WORDS}|overall|pooled|all|all tests|all studies|mean|average"
# "Total", "Subtotal:" or "Subtotal (95% CI)".
_TOTAL_LABEL = rf"(?i)^\W*(?:{_TOTAL_WORDS})\W*(?:\(.*\))?$"
# Those, and also "Site A Total", as a spreadsheet labels its subtotals.
_HAS_TOTAL_WORD = rf"(?i)\b(?:{_TOTAL_WORDS})\b"
# Those, and also such labels as "Overall" and "All studies (n = 12)".
_SUMMARY_LABEL = re.compile(rf"(?i)^\W*(?:{_SUMMARY_WORDS})\W*(?:\(.*\))?$")

_ROWS_SEARCHED = 10  # from the end, since footnotes may stand below the totals


class _Verdict(Enum):
    TOTALS = auto()
    DOUBTFUL = auto()
    TEST = auto()


def find_subtotals(rows: RawTable, used: list[str], reader: CellReader) -> list[int]:
    """The numbers of the rows that say "total" and are the sum of the rows since the last such.

    A large file is written by a program, and is not searched for them.
    """
    labels = _labels(rows, used) if rows.in_memory and reader.has_counts else []
    says_total = [label.str.contains(_HAS_TOTAL_WORD) for label in labels]
    if not any(said.any() for said in says_total):
        return []
    candidates = pl.select(pl.any_horizontal(says_total).arg_true()).to_series()
    counts = reader.read_counts(rows.foot).fill_null(0)
    running_sums = counts.select(pl.all().cum_sum())

    subtotals = []
    group_start = 0
    sums_before_group = [0.0] * counts.width
    for index in candidates:
        # Two like rows in a row are no sum, unless the second is plainly labelled as one.
        is_plain = any("subtotal" in (label[index] or "").casefold() for label in labels)
        if index - group_start < (1 if is_plain else 2) or not any(counts.row(index)):
            continue
        columns = zip(
            counts.row(index), running_sums.row(index - 1), sums_before_group, strict=True
        )
        if all(math.isclose(count, so_far - before) for count, so_far, before in columns):
            subtotals.append(rows.foot[index, rows.row_column])
            group_start = index + 1
            sums_before_group = list(running_sums.row(index))
    return subtotals


def find_totals_row(rows: RawTable, used: list[str], reader: CellReader, notes: Notes) -> list[int]:
    """The number of the row of totals under some tests, in a list that is empty if there is none.

    A doubtful row stays, and is noted.
    """
    foot = rows.foot
    labels = _labels(rows, used)
    row_numbers = foot[rows.row_column]
    totals = []
    doubtful_rows = set()
    index = _last_row_of_data(foot, labels, used)
    if index is not None:
        verdict = _judge(rows, foot, index, labels, reader)
        if verdict is _Verdict.TOTALS:
            totals.append(row_numbers[index])
        elif verdict is _Verdict.DOUBTFUL:
            doubtful_rows.add(row_numbers[index])

    for label in labels[:2]:  # a subtotal may stand anywhere
        doubtful_rows.update(row_numbers.filter(label.str.contains(_TOTAL_LABEL)).head(1))
    for row in sorted(doubtful_rows.difference(totals)):
        notes.add(f"row {row} looks like a total, but is scored as a test")
    return totals


def find_totals_of_predictions(rows: RawTable, notes: Notes) -> list[int]:
    """The number of the row of totals under some predictions, in a list as above.

    It is the last row, and its first text is a label such as "Total" that no row near it has. Its
    other cells are empty, or one is the sum of its column. A row with only the label is noted.
    """
    foot = rows.foot
    if foot.height < 2:
        return []
    label = _label_column(_labels(rows, used=[]), foot.height - 1)
    if label is None or not _SUMMARY_LABEL.match(label[-1]) or (label == label[-1]).sum() > 1:
        return []

    row = foot[-1, rows.row_column]
    filled = [name for name in rows.own_names if is_filled(foot[-1, name])]
    numbers = [
        cells.plain_number(column(name).cast(pl.String).str.strip_chars()) for name in filled
    ]
    printed = foot.tail(1).select(numbers).row(0)
    above = rows.frame.filter(pl.col(rows.row_column) < row)
    sums = above.select(number.sum() for number in numbers).collect(engine="streaming").row(0)
    has_a_sum = any(
        value and math.isclose(value, total, rel_tol=1e-3)  # it may be printed rounded
        for value, total in zip(printed, sums, strict=True)
    )
    if has_a_sum or len(filled) == 1:
        return [row]
    notes.add(f"row {row} looks like a total, but is read as data")
    return []


def _labels(rows: RawTable, used: list[str]) -> list[pl.Series]:
    """The foot's columns of text that are not used, where a row's label would be."""
    return [
        rows.foot[name].alias("label")
        for name in rows.own_names
        if rows.schema[name] == pl.String and name not in used
    ]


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
