"""Tell a table's rows of totals from its data."""

from __future__ import annotations

import functools
import math
import re
from collections import defaultdict
from enum import Enum, auto
from typing import Any, NamedTuple

import polars as pl

from polars_prevalence._files.read.columns import cells
from polars_prevalence._files.read.columns.cell_reader import CellReader
from polars_prevalence._files.read.notes import Notes
from polars_prevalence._files.read.raw_table import RawTable, is_filled
from polars_prevalence._graph.polars_ops import column

_TOTAL_WORDS = r"(?:(?:grand|sub)[ -]?)?totals?|sum|summe|gesamt|insgesamt|totaal|totale"
_SUMMARY_WORDS = rf"{_TOTAL_WORDS}|overall|pooled|all|all tests|all studies|mean|average"
# "Total", "Subtotal:" or "Subtotal (95% CI)".
_TOTAL_LABEL = rf"(?i)^\W*(?:{_TOTAL_WORDS})\W*(?:\(.*\))?$"
# Those, and also "Site A Total", as a spreadsheet labels its subtotals.
_HAS_TOTAL_WORD = rf"(?i)(?-u:\b)(?:{_TOTAL_WORDS})(?-u:\b)"  # Unicode's \b is ten times as slow
# Those, and also such labels as "Overall" and "All studies (n = 12)".
_SUMMARY_LABEL = re.compile(rf"(?i)^\W*(?:{_SUMMARY_WORDS})\W*(?:\(.*\))?$")

_ROWS_SEARCHED = 10  # from the end, since footnotes may stand below the totals


class _Label(NamedTuple):
    column: str
    text: str


class _Verdict(Enum):
    TOTALS = auto()
    DOUBTFUL = auto()
    TEST = auto()


def has_total_word(rows: RawTable, used: list[str]) -> pl.Expr:
    """Whether a row has a word such as "total" in a column of labels."""
    return _has_total_word(tuple(_label_names(rows, used)))


@functools.lru_cache(maxsize=8)  # a folder may have thousands of files with one header
def _has_total_word(labels: tuple[str, ...]) -> pl.Expr:
    return pl.any_horizontal(
        False, *(column(name).str.contains(_HAS_TOTAL_WORD) for name in labels)
    )


def find_subtotals(rows: RawTable, used: list[str], reader: CellReader) -> list[int]:
    """The numbers of the rows that say "total" and are the sum of the rows since the last such."""
    says_total = has_total_word(rows, used)
    says_subtotal = pl.any_horizontal(
        column(name).str.contains("(?i)subtotal") for name in _label_names(rows, used)
    )

    def counts_and_labels(batch: pl.DataFrame) -> pl.DataFrame:
        counts = reader.read_counts(batch).fill_null(0).to_struct("counts")
        row = pl.col(rows.row_column)
        return batch.select(counts, row=row, says_total=says_total, says_subtotal=says_subtotal)

    sums = pl.struct(pl.col("counts").struct.unnest().cum_sum())
    numbered = rows.map_batches(counts_and_labels).with_row_index().with_columns(sums=sums)
    subtotals = []
    group_start = 0
    sums_before_group: dict[str, float] = defaultdict(float)
    for row in rows.collect(numbered.filter("says_total")).iter_rows(named=True):
        # Two like rows in a row are no sum, unless the second is plainly labelled as one.
        fewest_rows = 1 if row["says_subtotal"] else 2
        if row["index"] - group_start < fewest_rows or not any(row["counts"].values()):
            continue
        if all(
            math.isclose(count, row["sums"][name] - count - sums_before_group[name])
            for name, count in row["counts"].items()
        ):
            subtotals.append(row["row"])
            group_start = row["index"] + 1
            sums_before_group = row["sums"]
    return subtotals


def find_totals_row(rows: RawTable, used: list[str], reader: CellReader, notes: Notes) -> list[int]:
    """The number of the row of totals under some tests, in a list that is empty if there is none.

    A doubtful row stays, and is noted.
    """
    labels = _label_names(rows, used)
    totals = []
    doubtful_rows = set()
    index = _last_row_of_data(rows.foot, labels, used)
    if index is not None:
        verdict = _judge(rows, index, labels, reader)
        if verdict is _Verdict.TOTALS:
            totals.append(rows.foot[index, rows.row_column])
        elif verdict is _Verdict.DOUBTFUL:
            doubtful_rows.add(rows.foot[index, rows.row_column])

    for name in labels[:2] if reader.queries.is_flagged else ():  # a subtotal may stand anywhere
        first = rows.frame.filter(column(name).str.contains(_TOTAL_LABEL)).head(1)
        doubtful_rows.update(rows.collect(first)[rows.row_column])
    for row in sorted(doubtful_rows.difference(totals)):
        notes.add(f"row {row} looks like a total, but is scored as a test")
    return totals


def find_totals_of_predictions(rows: RawTable, notes: Notes) -> list[int]:
    """The number of the row of totals under some predictions, in a list as above.

    It is the last row, and its first text is a label such as "Total" that no other row has. Its
    other cells are empty, or one is the sum of its column. A row with only the label is noted.
    """
    foot = rows.foot
    if foot.height < 2:
        return []
    label = _label_of(foot.row(-1, named=True), _label_names(rows, used=[]))
    if label is None or not _is_unique_summary(rows, label):
        return []

    row = foot[-1, rows.row_column]
    filled = [name for name in rows.own_names if is_filled(foot[-1, name])]
    numbers = [
        cells.plain_number(column(name).cast(pl.String).str.strip_chars()) for name in filled
    ]
    printed = foot.tail(1).select(numbers).row(0)
    above = rows.frame.filter(pl.col(rows.row_column) < row)
    sums = rows.collect(above.select(number.sum() for number in numbers)).row(0)
    has_a_sum = any(
        value and math.isclose(value, total, rel_tol=1e-3)  # it may be printed rounded
        for value, total in zip(printed, sums, strict=True)
    )
    if has_a_sum or len(filled) == 1:
        return [row]
    notes.add(f"row {row} looks like a total, but is read as data")
    return []


def _label_names(rows: RawTable, used: list[str]) -> list[str]:
    """The columns of text that are not used, where a row's label would be."""
    return [name for name in rows.own_names if rows.schema[name] == pl.String and name not in used]


def _label_of(row: dict[str, Any], labels: list[str]) -> _Label | None:
    """A row's first text in these columns."""
    return next((_Label(name, row[name]) for name in labels if is_filled(row[name])), None)


def _is_unique_summary(rows: RawTable, label: _Label) -> bool:
    """Whether a label such as "Total" stands once. An antibody class of that name would recur."""
    if not _SUMMARY_LABEL.match(label.text):
        return False
    return bool(
        rows.collect(rows.frame.select((column(label.column) == label.text).sum())).item() == 1
    )


def _last_row_of_data(foot: pl.DataFrame, labels: list[str], used: list[str]) -> int | None:
    """The index of the last row with a value or a label such as "Total". The first is never one."""
    earliest = max(foot.height - _ROWS_SEARCHED, 1)
    for index in reversed(range(earliest, foot.height)):
        row = foot.row(index, named=True)
        label = _label_of(row, labels)
        if (label and _SUMMARY_LABEL.match(label.text)) or any(
            row[name] is not None for name in used
        ):
            return index
    return None


def _judge(rows: RawTable, index: int, labels: list[str], reader: CellReader) -> _Verdict:
    """Judge a row of the foot by its label, and by whether it is the sum of the rows above."""
    label = _label_of(rows.foot.row(index, named=True), labels)
    has_summary_label = bool(label and _SUMMARY_LABEL.match(label.text))
    has_unique_summary_label = label is not None and _is_unique_summary(rows, label)
    if not has_summary_label and _is_below_row_above(rows.foot, index, reader):
        return _Verdict.TEST
    foot_counts = reader.read_counts(rows.foot[: index + 1])
    last = foot_counts.row(index, named=True) if foot_counts.width else {}
    counts = {name: count for name, count in last.items() if count is not None}
    if not counts:
        return _Verdict.TOTALS if has_unique_summary_label else _Verdict.TEST

    # The whole file is summed only if its last rows alone do not already exceed the counts.
    adds_up = all(
        foot_counts[name][:index].sum() <= count * 1.001 for name, count in counts.items()
    )
    if adds_up:
        above = rows.frame.filter(pl.col(rows.row_column) < rows.foot[index, rows.row_column])
        sums = rows.collect(rows.map_batches(reader.read_counts, above).sum())
        adds_up = all(math.isclose(count, sums[0, name]) for name, count in counts.items())
    if adds_up and has_summary_label:
        return _Verdict.TOTALS
    # Without such a label, a sum must be more than chance: of two rows or more, in three counts.
    if adds_up and index > 1 and len(counts) >= 3 and any(counts.values()):
        lacks_the_label_of_a_test = label is None and len(labels) > 0
        return _Verdict.TOTALS if lacks_the_label_of_a_test else _Verdict.DOUBTFUL
    return _Verdict.DOUBTFUL if has_unique_summary_label else _Verdict.TEST


def _is_below_row_above(foot: pl.DataFrame, index: int, reader: CellReader) -> bool:
    """Whether a count is plainly less than that above it. This quickly rules out most last rows."""
    above, row = foot.slice(index - 1, 2).rows(named=True)
    pairs = [(str(row[name]), str(above[name])) for name in reader.count_columns]
    return any(
        one.isdecimal() and other.isdecimal() and int(one) < int(other) for one, other in pairs
    )
