"""Tell a table's rows of totals from its data."""

from __future__ import annotations

import functools
import math
import re

import numpy as np
import polars as pl
import polars.selectors as cs

from polars_prevalence._errors import listing
from polars_prevalence._files.read.columns import cells
from polars_prevalence._files.read.columns.cell_reader import CellReader
from polars_prevalence._files.read.notes import Notes
from polars_prevalence._files.read.raw_table import RawTable, is_filled
from polars_prevalence._graph.polars_ops import column

# No test is called this, whereas "Total" is also a class of antibodies.
_SUBTOTAL_WORDS = "sub[ -]?totals?|overall|pooled|all tests|all studies"
_TOTAL_WORDS = rf"{_SUBTOTAL_WORDS}|(?:grand[ -]?)?total[se]?|sum|summe|(?:ins)?gesamt|totaal"
_SUMMARY_WORDS = rf"{_TOTAL_WORDS}|all|combined|summary|mean|average"
# A label that is nothing but such words, as in "Total", "Subtotal:" or "Overall (95% CI)".
_WHOLE_LABEL = r"(?i)^\W*(?:{})\W*(?:\(.*\))?$"
_SUMMARY_LABEL = _WHOLE_LABEL.format(_SUMMARY_WORDS)
# Those, and also "Site A Total". Unicode's \b is ten times as slow.
_HAS_SUMMARY_WORD = rf"(?i-u)\b(?:{_SUMMARY_WORDS})\b"


def may_be_total(rows: RawTable, used: list[str]) -> pl.Expr:
    """Whether a row has a word such as "total" in a label, or lacks a label that tests have."""
    return _may_be_total(*_label_columns(rows, used))


@functools.lru_cache(maxsize=8)  # a folder may have thousands of files with one header
def _may_be_total(labels: tuple[str, ...], usual: tuple[str, ...]) -> pl.Expr:
    has_word = [column(name).str.contains(_HAS_SUMMARY_WORD) for name in labels]
    return pl.any_horizontal(False, *has_word, *map(_is_blank, usual))


def _is_blank(name: str) -> pl.Expr:
    return column(name).is_null() | (column(name) == "") | (column(name) == " ")


def _label_columns(rows: RawTable, used: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The columns of text that are not used, and those of them that most of the first rows fill."""
    labels = [n for n in rows.own_names if rows.schema[n] == pl.String and n not in used]
    usual = [name for name in labels if rows.head[name].null_count() <= rows.head.height / 2]
    return tuple(labels), tuple(usual)


def find_totals(reader: CellReader, used: list[str]) -> list[int]:
    """The numbers of the totals and subtotals in a table of tests. Doubtful rows are noted."""
    rows = reader.queries.rows
    if not (reader.queries.is_flagged or _last_may_be_sum(rows, reader.count_columns)):
        return []
    sums: dict[int, str | None] = {}
    if reader.count_columns:
        sums = _find_sums(rows, used, reader)
        if rows.hidden_rows:  # a spreadsheet's SUBTOTAL leaves them out
            sums |= _find_sums(rows.without_rows(rows.hidden_rows), used, reader)
    totals = {row for row, label in sums.items() if label is not None}
    doubtful = set(sums)

    labels, _ = _label_columns(rows, used)
    for row in rows.foot[1:].reverse().iter_rows(named=True):  # up to the last that has values
        if _has_unique_summary_label(rows, row, labels):
            has_counts = any(re.search(r"\d", str(row[name])) for name in reader.count_columns)
            (doubtful if has_counts else totals).add(row[rows.row_column])
            break
        if any(row[name] is not None for name in used):
            break
    says_total = [column(n).str.contains(_WHOLE_LABEL.format(_TOTAL_WORDS)) for n in labels[:2]]
    labelled = rows.without_rows(list(totals)).frame.filter(pl.any_horizontal(False, *says_total))
    doubtful.update(rows.collect(labelled.select(rows.row_column).head(12)).to_series())
    if doubtful - totals:
        reader.notes.add(
            f"row {listing(sorted(doubtful - totals), 12)} looks like a total, but is read as a "
            "test. If it is a total, delete it or correct its counts"
        )
    return sorted(totals)


def _last_may_be_sum(rows: RawTable, counts: list[str]) -> bool:
    """False if the rows just above the last already exceed it. That spares most files a pass."""
    for name in counts:
        texts = [str(cell) for cell in rows.foot[name].to_list()]
        above = sum(int(text) for text in texts[:-1] if text.isdecimal())
        if len(texts) < 3 or (texts[-1].isdecimal() and int(texts[-1]) < above):
            return False
    return bool(counts)


def _find_sums(rows: RawTable, used: list[str], reader: CellReader) -> dict[int, str | None]:
    """The rows that may be totals and do add up, each with the label that says so.

    That label is empty where one is lacking, and None for a last row with an ordinary one. A total
    sums the rows that share a label with it, a run of rows above or below it, or all the tests.
    """
    labels, usual = _label_columns(rows, used)
    telling_label = pl.coalesce(
        *(pl.when(column(name).str.contains(_SUMMARY_LABEL)).then(column(name)) for name in labels),
        *(pl.when(_is_blank(name)).then(pl.lit("")) for name in usual),
        *(pl.when(column(n).str.contains(_HAS_SUMMARY_WORD)).then(column(n)) for n in labels),
        pl.lit(None, pl.String),
    )
    keys = {f"key {name}": column(name) for name in labels}

    def tabulate(batch: pl.DataFrame) -> pl.DataFrame:
        counts = reader.read_counts(batch).select(pl.all().name.prefix("count "))
        table = batch.select(row=rows.row_column, label=telling_label, **keys).hstack(counts)
        return table.with_columns(count=1.0)  # so that the last of any sums is their number of rows

    are_integers = all(map(reader.queries.is_integer, reader.count_columns))
    table = rows.map_batches(tabulate, rows.quickest if are_integers else rows.frame)
    counts = cs.starts_with("count")
    is_last = pl.col("row") == rows.foot[-1, rows.row_column]
    running = table.with_columns(counts.fill_null(0).cum_sum().name.prefix("sum "))
    found = rows.collect(running.filter(pl.col("label").is_not_null() | is_last))
    printed = found.select(counts).to_numpy()[:, :-1]
    own = found.select(counts.fill_null(0)).to_numpy()
    through = found.select(cs.starts_with("sum ")).to_numpy()
    before = through - own
    whole = through[-1]
    texts = found["label"].to_list()
    totals: set[int] = set()
    proven_labels = {text for text in set(texts) if re.search(f"(?i){_SUBTOTAL_WORDS}", text or "")}

    is_summary = found["label"].str.contains(_SUMMARY_LABEL).fill_null(False).to_numpy()
    has_enough_counts = is_summary | (np.isfinite(printed).sum(axis=1) >= 3)
    is_telling = has_enough_counts & own[:, :-1].any(axis=1)

    def agree(index: int | slice, sums: np.ndarray) -> np.ndarray:
        gaps = np.abs(printed[index] - sums[..., :-1]) > 1e-9 * printed[index]  # false for NaN
        return np.asarray(is_telling[index] & ~gaps.any(axis=-1) & (sums[..., -1] >= 1))

    def is_total(index: int, *options: np.ndarray) -> bool:
        # A sum must be more than chance: of two rows or more, unless the label leaves no doubt.
        fewest_rows = 1 if texts[index] in proven_labels else 2
        if any(sums[-1] >= fewest_rows and agree(index, sums) for sums in options):
            totals.add(index)
            proven_labels.add(texts[index])
        return index in totals

    indices = range(found.height)
    groups = []
    for key in keys:
        if found.drop_nulls("label")[key].is_null().all():
            continue
        alike = table.filter(column(key).is_in(found[key].implode())).group_by(column(key))
        sums = rows.collect(alike.agg(counts.sum()))
        joined = found.select(column(key)).join(sums, column(key), "left", maintain_order="left")
        groups.append(joined.select(counts).to_numpy() - own)
    runs = before - np.roll(through, 1, axis=0), np.roll(before, -1, axis=0) - through
    options = (*groups, *runs, before, whole - through, whole - own)
    if not any(agree(slice(None), sums).any() for sums in options):
        return {}  # which spares the loops below a large file with many blank labels
    for _ in range(2):  # the second round finds the subtotals of one row, by their proven label
        start, end = np.zeros_like(whole), whole
        for index in indices:
            if is_total(index, before[index] - start, *(one[index] for one in (runs[0], *groups))):
                start = through[index]
        for index in reversed(indices):
            if texts[index] and is_total(index, end - through[index], runs[1][index]):
                end = before[index]
    unlabelled = {index for index in indices if texts[index] == ""}
    if len(unlabelled & totals) < len(unlabelled) / 2:  # they are tests, and some add up by chance
        totals -= unlabelled
    tests = whole - own[list(totals)].sum(axis=0)
    for index in reversed(indices):
        if is_summary[index]:
            proven_labels.add(texts[index])
        if index not in totals and is_total(index, tests - own[index]):
            break
    return {found[index, "row"]: texts[index] for index in totals}


def find_totals_of_predictions(rows: RawTable, notes: Notes) -> list[int]:
    """The number of the row of totals under some predictions, in a list that may be empty.

    It is the last row, and its first text is a label such as "Total" that no other row has. Its
    other cells are empty, or one is the sum of its column. A row with only the label is noted.
    """
    foot = rows.foot
    labels, _ = _label_columns(rows, used=[])
    if foot.height < 2 or not _has_unique_summary_label(rows, foot.row(-1, named=True), labels):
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
    notes.add(f"row {row} looks like a total, but is read as data. If it is a total, delete it")
    return []


def _has_unique_summary_label(rows: RawTable, row: dict[str, str], labels: tuple[str, ...]) -> bool:
    """Whether a row's first label is like "Total" and stands once. An antibody class recurs."""
    name = next((name for name in labels if is_filled(row[name])), None)
    if name is None or not re.match(_SUMMARY_LABEL, str(row[name])):
        return False
    return bool(rows.collect(rows.frame.select((column(name) == row[name]).sum())).item() == 1)
