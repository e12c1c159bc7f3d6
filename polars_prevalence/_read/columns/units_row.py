"""Recognise a row under the header that gives each column's unit."""

from __future__ import annotations

import re
from typing import NamedTuple

from polars_prevalence._read.raw_table import RawTable

_UNIT_WORDS = (
    r"(?:in )?(?:%|‰|percent|pct)",
    r"per [\d,]+",  # per 100,000
    r"n|no\.?|#|counts?|numbers?",
    r"fraction|proportion|ratio|rate|0 ?[-–] ?1",
    r"cases|people|persons|patients|samples|tests|units?|text",
    r"9[059] ?% ?ci",  # 95% ci
)
_UNIT = re.compile(
    rf"[(\[]? ?(?:{'|'.join(_UNIT_WORDS)}) ?[)\]]?"  # one of those words, perhaps in brackets
    r"|[(\[][^\d]*[)\]]"  # any words in brackets, such as [mg/l]
)


class UnitsRow(NamedTuple):
    row: int  # its number in the file
    units: dict[str, str]  # its text in each used column


def find_units_row(rows: RawTable, used: list[str]) -> UnitsRow | None:
    """The first row that is not blank, if it has nothing but units in the used columns.

    The rule under a Markdown table's header, such as ``|:--|--:|``, counts as such a row.
    """
    first_rows = rows.drop_blank_rows(rows.head.head(100))
    if first_rows.is_empty():
        return None
    row = first_rows.row(0, named=True)
    cells = {name: str(row[name]).strip() for name in used if row[name] is not None}
    words = [cell for cell in cells.values() if cell.strip("-:")]
    if words:
        gives_units = all(_UNIT.fullmatch(word.casefold()) for word in words)
    else:
        # A dash may mean "no unit" or a missing value. A test with no values would have a name.
        others = [row[name] for name in rows.own_names if name not in used]
        has_name = any(str(cell or "").strip(" -:") for cell in others)
        gives_units = bool(cells) and not has_name
    return UnitsRow(row[rows.row_column], cells) if gives_units else None
