"""Notes for a table that can be read, but whose rows would all be scored as null."""

from __future__ import annotations

import polars as pl

from polars_prevalence._errors import listing
from polars_prevalence._files.read.columns import cells
from polars_prevalence._files.read.columns.cell_queries import TEXT, CellQueries
from polars_prevalence._files.read.columns.column_plan import ColumnPlan
from polars_prevalence._files.read.columns.file_headers import RATE_NAMES
from polars_prevalence._files.read.columns.find_roles import ERROR_RATE_OF
from polars_prevalence._files.read.columns.units import FRACTION, looks_like_percent, percent_option
from polars_prevalence._files.read.notes import Notes, column_override
from polars_prevalence._files.read.raw_table import RawTable
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.header_words import normalized_header
from polars_prevalence._tables.roles import RATES, Role, all_names

_RATE_ROLES = (*RATES, *ERROR_RATE_OF.values())
_MOST_COLUMNS_TRIED = 30
_DIGIT = r"\d"


def percent_advice(queries: CellQueries, plan: ColumnPlan) -> str | None:
    """Say which columns are read as fractions but look like percentages, and what they need.

    Such values are invalid, so `strict=False` alone would give null for every row.
    """
    as_fractions = {
        reading.name
        for reading in plan.readings
        if reading.unit == FRACTION and not reading.is_fallback
    }
    names = []
    options = []
    for role in (*_RATE_ROLES, Role.PREVALENCE):
        name = plan.found.get(role)
        if name in as_fractions and looks_like_percent(queries, name):
            names.append(name)
            options.append(percent_option(role))
    if not names:
        return None
    if len(set(options)) > 1:
        options = ["`percent=['sensitivity', 'specificity', 'prevalence']`"]
    return f"the numbers in {listing(names)} look like percentages, which need {options[0]}"


def note_if_no_row_is_complete(queries: CellQueries, plan: ColumnPlan, notes: Notes) -> None:
    """Note a table of tests in which no row has all its counts or both its rates."""
    rows = queries.rows
    count_columns = [reading.name for reading in plan.count_readings]
    rate_columns = [plan.found[role] for role in _RATE_ROLES if role in plan.found]
    enough = []
    if len(count_columns) >= 3:  # tp, fp and fn give some metrics
        enough.append(count_columns)
    if len(rate_columns) == 2:
        enough.append(rate_columns)
    if not enough:
        return  # scoring will say which column is missing

    if all(queries.is_integer(name) and queries.is_complete(name) for name in enough[0]):
        return
    is_complete = pl.any_horizontal(
        pl.all_horizontal(_has_value(rows, name) for name in names) for names in enough
    )
    # The first row nearly always settles it, which spares a pass over a large file.
    for frame in (rows.frame.head(1), rows.frame):
        if rows.collect(frame.select(is_complete.any())).item():
            return
    if rows.head.is_empty():
        notes.add("it has a header, but no rows")
        return

    wanted = ", or in all of ".join(listing(names) for names in enough)
    message = f"no row can be scored, because none has a value in all of {wanted}"
    substitutes = _substitutes_by_name(queries, plan)
    if substitutes:
        message += f". {listing(substitutes.values())} might serve"
        notes.add(message, override=f"columns={substitutes}")
        return
    numeric = _unused_columns_with_numbers(queries, plan)
    if numeric:
        message += f". There are numbers in {listing(numeric, 8)}, which might serve"
    notes.add(message, override=column_override(Role.SENSITIVITY) if numeric else "")


def _has_value(rows: RawTable, name: str) -> pl.Expr:
    """Whether a cell has a number. For text, it is enough that it has a digit."""
    cell = column(rows.source(name))
    if rows.is_text(name):
        return cell.cast(pl.String).str.contains(_DIGIT).fill_null(False)
    if rows.schema[name].is_float():
        return cell.is_not_nan().fill_null(False)
    return cell.is_not_null()


def _substitutes_by_name(queries: CellQueries, plan: ColumnPlan) -> dict[Role, str]:
    """For each rate, an unused column that has numbers and is named like it, such as "PPA"."""
    substitutes = {}
    for rate in RATES:
        known = RATE_NAMES[rate] | all_names(rate)
        for name in _unused_columns(queries, plan):
            if normalized_header(name) in known and _has_numbers(queries, name):
                substitutes[rate] = name
                break
    return substitutes


def _unused_columns_with_numbers(queries: CellQueries, plan: ColumnPlan) -> list[str]:
    unused = _unused_columns(queries, plan)[:_MOST_COLUMNS_TRIED]
    return [name for name in unused if _has_numbers(queries, name)]


def _unused_columns(queries: CellQueries, plan: ColumnPlan) -> list[str]:
    return [name for name in queries.rows.own_names if name not in plan.found.values()]


def _has_numbers(queries: CellQueries, name: str) -> bool:
    """Whether any of a column's cells can be read as a rate or a count."""
    is_number = cells.rate(TEXT, FRACTION).struct.field("value").is_not_null()
    return queries.any(name, is_number)
