"""Give each test a label that no other has, such as "Xpert (sputum)" and "Xpert (urine)"."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

CONTROL_CHARACTER = r"[\x00-\x1f]"
"""In a label these become spaces, because some of them crash the program that saves charts."""

_NOT_WORDS = re.compile(r"(?i)[\d.,]*|true|false")


def distinct_labels(
    names: Sequence[str | None], row_numbers: Sequence[int], details: Mapping[str, pl.Series]
) -> list[str]:
    """Return a label for each test.

    A name that one test has is its label, and a test without a name is "Row 7". Tests that share a
    name get their values of a few of the `details` columns in brackets, and their row numbers if
    those do not tell them apart.
    """
    texts = {header: _as_texts(series) for header, series in details.items()}
    worded = [header for header, values in texts.items() if _has_words(values)]
    positions_of: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        if name:
            positions_of.setdefault(name, []).append(position)

    labels = [name or f"Row {number}" for name, number in zip(names, row_numbers, strict=True)]
    for shared_name, positions in positions_of.items():
        headers = _distinguishing_columns(positions, texts, worded)
        notes = [_notes(position, headers, texts, worded) for position in positions]
        occurrences = Counter(notes)
        for position, note in zip(positions, notes, strict=True):
            parts = list(note)
            if occurrences[note] > 1:
                parts.append(f"row {row_numbers[position]}")
            if parts:
                labels[position] = f"{shared_name} ({', '.join(parts)})"
    return labels


def _as_texts(series: pl.Series) -> list[str]:
    """Return a column's values as trimmed text, which is empty for a null."""
    texts = series.cast(pl.String).str.replace_all(CONTROL_CHARACTER, " ")
    return [(value or "").strip() for value in texts]


def _has_words(values: Sequence[str]) -> bool:
    """Return whether any value is more than a number or a Boolean."""
    return not all(_NOT_WORDS.fullmatch(value) for value in values)


def _distinguishing_columns(
    positions: Sequence[int], texts: Mapping[str, list[str]], worded: Sequence[str]
) -> list[str]:
    """Choose columns that tell the rows at these positions apart, preferring those with words.

    Each step adds the column that tells the most rows apart, until no column tells any more.
    """
    chosen: list[str] = []

    def distinct_rows_with(candidate: str) -> int:
        columns = [texts[header] for header in (*chosen, candidate)]
        rows = {tuple(values[position] for values in columns) for position in positions}
        return len(rows)

    distinct_rows = 1
    for candidates in (worded, list(texts)):
        while candidates and distinct_rows < len(positions):
            best = max(candidates, key=distinct_rows_with)
            if distinct_rows_with(best) == distinct_rows:
                break
            distinct_rows = distinct_rows_with(best)
            chosen.append(best)
    return chosen


def _notes(
    position: int, headers: Sequence[str], texts: Mapping[str, list[str]], worded: Sequence[str]
) -> tuple[str, ...]:
    """Return one row's values in these columns. A number gets its header, as in "year 2021"."""
    notes = []
    for header in headers:
        value = texts[header][position]
        if value:
            note = value if header in worded else f"{header} {value}"
            notes.append(re.sub(CONTROL_CHARACTER, " ", note))
    return tuple(notes)
