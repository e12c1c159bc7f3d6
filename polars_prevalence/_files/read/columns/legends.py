"""Recognise a row that explains a file's labels, such as ``0 no; 1 yes``."""

from __future__ import annotations

import re
from collections.abc import Collection

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.read.raw_table import RawTable, is_filled
from polars_prevalence._graph.polars_ops import column

_WORD = re.compile(r"[^\W_]+|(?<!\w)[+-](?!\w)")
_DEFINITION = re.compile(r"[\w+-] ?[=:] ?[\w+-]")  # 1 = yes


def find_legends(rows: RawTable, labels: Collection[str]) -> list[int]:
    """The numbers of the first and the last row, where they explain the `labels` columns.

    It raises for a row that has a legend in one of those columns and a label in another.
    """
    legends = []
    for end in (rows.head.head(1), rows.foot.tail(1)):
        for row in end.iter_rows(named=True):
            number = row[rows.row_column]
            filled = [name for name in labels if is_filled(row[name])]
            explained = [name for name in filled if _is_legend(rows, name, row[name])]
            if explained and explained != filled:
                cell = rows.describe_cell(number, explained[0], row[explained[0]])
                raise PrevalenceError(
                    f"{cell} looks like a legend: delete that row or, if it is data, "
                    "give `keep_rows=True`"
                )
            if explained and number not in legends:
                legends.append(number)
    return legends


def _is_legend(rows: RawTable, name: str, cell: object) -> bool:
    """Whether a cell stands once in its column, and names two of its labels or defines one."""
    if not isinstance(cell, str):
        return False
    words = set(_WORD.findall(cell.casefold()))
    if len(words) < 2:
        return False
    text = column(name).str.strip_chars().str.to_lowercase()
    query = rows.frame.select(
        times=(column(name) == cell).sum(), named=text.filter(text.is_in(words)).n_unique()
    )
    times, named = rows.collect(query).row(0)
    return bool(times == 1 and named >= (1 if _DEFINITION.search(cell) else 2))
