"""Tell a totals row at the foot of a table from a test."""

from __future__ import annotations

import math
import re

import polars as pl

from polars_prevalence._read.columns.numbers import Numbers
from polars_prevalence._read.raw_table import ROW, Note, RawTable

_WORD = r"(?:(?:grand|sub)[ -]?)?totals?|sum|summe|gesamt|insgesamt|totaal|totale"
_LABEL = (
    rf"(?i)^\W*(?:{_WORD}|overall|pooled|all|all tests|all studies|mean|average)\W*(?:\(.*\))?$"
)
_PLAIN_TOTAL = rf"(?i)^\W*(?:{_WORD})\W*$"
_NOTE_ROWS = 10  # that may stand below the total


def find_totals(rows: RawTable, used: list[str], numbers: Numbers, note: Note) -> int | None:
    """The number of the totals row. A doubtful row is left as a test, and mentioned."""
    names = [name for name in rows.names if rows.schema[name] == pl.String and name not in used]
    if not (names or numbers.counts(pl.DataFrame(schema=rows.schema)).width):
        return None
    foot = rows.filled((rows.frame if rows.foot is None else rows.foot).collect())
    labels, total, doubtful = [foot[name].alias("") for name in names], None, []
    for index in reversed(range(foot.height)[1:][-_NOTE_ROWS:]):
        label = next((s for s in labels if (s[index] or "").strip()), None)
        named = label is not None and bool(re.match(_LABEL, label[index]))
        if named or any(foot[index, name] is not None for name in used):
            counts = [n for n in numbers.counts(foot[index]) if n[0] is not None]
            adds_up = bool(counts) and _adds_up(rows, foot[: index + 1], counts, numbers)
            alone = named and (label == label[index]).sum() == 1  # type: ignore[index]
            unnamed_sum = adds_up and index > 1 and len(counts) >= 3 and any(n[0] for n in counts)
            if (
                (named and adds_up)
                or (alone and not counts)
                or (unnamed_sum and label is None and labels)
            ):
                total = foot[index, ROW]
                note(f"left out the totals in row {total} (`keep_rows=True`)")
            elif unnamed_sum or alone:
                doubtful.append(foot[index, ROW])
            break
    for label in labels[:2]:
        doubtful.extend(foot[ROW].filter(label.str.contains(_PLAIN_TOTAL)).head(1))
    for row in sorted(set(doubtful) - {total}):
        note(f"row {row} looks like a total, but is scored as a test")
    return total


def _adds_up(rows: RawTable, foot: pl.DataFrame, counts: list[pl.Series], numbers: Numbers) -> bool:
    """Whether the foot's last row, which has these counts, is the sum of all the rows above it."""
    sums = numbers.counts(foot[:-1]).sum()
    if not rows.small and all(n[0] >= sums[0, n.name] for n in counts):
        above = rows.frame.filter(pl.col(ROW) < foot[-1, ROW])
        sums = rows.each_batch(lambda batch: numbers.counts(batch).sum(), above).sum().collect()
    return all(math.isclose(n[0], sums[0, n.name]) for n in counts)
