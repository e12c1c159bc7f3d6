"""Recognise a row under the header that gives each column's unit, or that continues the header."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from polars_prevalence._files.read.columns.header import column_names, placeholder_name
from polars_prevalence._files.read.raw_table import RawTable
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.header_words import bare_end, normalized_header, says_interval

_UNIT_WORDS = (
    r"(?:in )?(?:%|‰|percent|pct)",
    r"per [\d,]+",  # per 100,000
    r"n|no\.?|#|counts?|numbers?",
    r"fraction|proportion|ratio|rate|0 ?[-–] ?1",
    r"cases|people|persons|patients|samples|tests|units?|text",
    r"(?:(?:point )?estimate|est\.?|value)(?:,? ?\(?%\)?)?|n ?/ ?n",
    r"9[059] ?% ?ci",  # 95% ci
)
_UNIT = re.compile(
    rf"[(\[]? ?(?:{'|'.join(_UNIT_WORDS)}) ?[)\]]?"  # one of those words, perhaps in brackets
    r"|[(\[][^\d]*[)\]]"  # any words in brackets, such as [mg/l]
)
_CURRENCY = re.compile(r"[(\[]?(?:[$€£¥]|USD|EUR|GBP|CHF)[)\]]?")


class UnitsRow(NamedTuple):
    row: int  # its number in the file
    units: dict[str, str]  # its text in each used column


def find_units_row(
    rows: RawTable, used: list[str], named_by_row: Collection[str]
) -> UnitsRow | None:
    """The first row that is not blank, if it has nothing but units in the `used` number columns.

    The rule under a Markdown table's header, such as ``|:--|--:|``, counts as such a row.
    `named_by_row` are the columns that took their names from this row, so it has no unit for them.
    """
    row_number, cells = _first_row(rows)
    units = {name: cells[name] for name in used if name in cells and name not in named_by_row}
    if named_by_row and not _without_dashes(list(units.values())):
        gives_units = True  # the row is nothing but the rest of the header
    elif used:
        gives_units = _gives_units_of_numbers(list(units.values()), list(cells.values()))
    else:
        gives_units = _gives_units_of_labels(cells, rows)
    return UnitsRow(row_number, units) if gives_units else None


def names_from_second_row(rows: RawTable) -> dict[str, str]:
    """New names for the columns with an empty header, if the row below heads limits among them.

    Journals merge "Sensitivity" over several columns, and put "Estimate" and "95% CI" below it.
    Only the first of those columns has a header. The others are named here from the second row.
    """
    unnamed = [
        name for number, name in enumerate(rows.own_names, 1) if name == placeholder_name(number)
    ]
    if not unnamed:
        return {}
    _, cells = _first_row(rows)
    headers = {name: cells[name] for name in unnamed if cells.get(name)}
    if not any(_is_header_of_limits(header) for header in headers.values()):
        return {}
    other_cells = [cell for cell in cells.values() if not _is_header_of_limits(cell)]
    if any(re.search(r"\d", cell) for cell in other_cells):
        # This row is data, in which a cell such as "low" may be a study's risk of bias.
        return {}
    distinct_names, _ = column_names([*rows.names, *headers.values()])
    return dict(zip(headers, distinct_names[len(rows.names) :], strict=True))


def _is_header_of_limits(cell: str) -> bool:
    """Whether a cell says "95% CI" or "Lower limit", say, and nothing else."""
    return bare_end(cell) is not None or (says_interval(cell) and not normalized_header(cell))


def _first_row(rows: RawTable) -> tuple[int, dict[str, str]]:
    """The number of the first row that is not blank, and the text of its cells by column."""
    if rows.head.is_empty():
        return 0, {}
    row = rows.head.row(0, named=True)
    cells = {name: str(row[name]).strip() for name in rows.own_names if row[name] is not None}
    return row[rows.row_column], cells


def _gives_units_of_numbers(used_cells: list[str], all_cells: list[str]) -> bool:
    """Judge a row by its cells in the used columns or, if those have no words, by all of them."""
    words = _without_dashes(used_cells)
    if words:
        return all(_UNIT.fullmatch(word.casefold()) for word in words)
    # A dash may mean "no unit" or a missing value. A test with no values would have a name.
    others = [cell for cell in _without_dashes(all_cells) if not _CURRENCY.fullmatch(cell)]
    return not others and any(all_cells)


def _gives_units_of_labels(cells: dict[str, str], rows: RawTable) -> bool:
    """Judge the first row of a table of labels, where "no" is data and even a dash may be.

    It must have a dash in a column whose labels are not + and -, and any word must be in brackets.
    """
    words = _without_dashes(list(cells.values()))
    if not all(word[0] in "([" and _UNIT.fullmatch(word.casefold()) for word in words):
        return False
    dashed = [name for name, cell in cells.items() if cell and cell not in words]
    for name in dashed:
        is_sign = column(name).cast(pl.String).str.strip_chars().is_in(["+", "-"])
        if cells[name] == "-" and rows.collect(rows.frame.select(is_sign.sum())).item() > 1:
            return False
    return bool(dashed)


def _without_dashes(cells: list[str]) -> list[str]:
    """The cells that hold more than dashes and the colons of a Markdown rule."""
    return [cell for cell in cells if cell.strip(" -:")]
