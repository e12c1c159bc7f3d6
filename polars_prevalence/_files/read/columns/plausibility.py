"""Check what a table means: that its counts give its rates, and that some row can be scored."""

from __future__ import annotations

import polars as pl

from polars_prevalence._errors import listing
from polars_prevalence._files.read.columns import cells
from polars_prevalence._files.read.columns.cell_queries import TEXT, CellQueries, NeedsEachFileError
from polars_prevalence._files.read.columns.cell_reader import CellReader
from polars_prevalence._files.read.columns.column_plan import ColumnPlan, Reading
from polars_prevalence._files.read.columns.file_headers import SIZE_NAMES
from polars_prevalence._files.read.columns.find_roles import (
    ERROR_RATE_OF,
    SIZE_OF,
    gives_all_counts,
)
from polars_prevalence._files.read.columns.units import FRACTION, looks_like_percent, percent_option
from polars_prevalence._files.read.notes import Notes, column_override
from polars_prevalence._files.read.options import ReadOptions
from polars_prevalence._files.read.raw_table import RawTable
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.header_words import normalized_header
from polars_prevalence._tables.roles import CELLS_OF, COUNTS, RATES, SIZES, Role

_ROUNDING = 0.0101  # a rate may be printed as a whole percentage, and cut short

_RATE_ROLES = (*RATES, *ERROR_RATE_OF.values())
_MOST_COLUMNS_TRIED = 30


def note_contradictions(reader: CellReader) -> None:
    """Note the rows whose counts do not give their printed rates, in a table that has both."""
    rows, plan = reader.queries.rows, reader.plan
    printed_rates = [rate for rate in RATES if rate in plan.found]
    if not printed_rates or not gives_all_counts(plan.found):
        return

    def contradicting_rows(batch: pl.DataFrame) -> pl.DataFrame:
        row_numbers = batch.select(rows.row_column)
        if batch.is_empty():
            return row_numbers
        counts = reader.read_counts(batch)
        contradicts = pl.lit(False)
        for rate in printed_rates:
            from_counts = _rate_from_counts(rate, counts, plan.found)
            printed = reader.read(batch, Reading(name=plan.found[rate], kind="rate"))["value"]
            contradicts |= _disagree(printed, from_counts)
        return row_numbers.filter(contradicts)

    compared = [*(count.name for count in plan.count_readings), *map(plan.found.get, printed_rates)]
    narrow = rows.frame.select(
        rows.row_column, *(column(rows.source(str(name))) for name in dict.fromkeys(compared))
    )
    found = rows.collect(rows.map_batches(contradicting_rows, narrow))
    if found.height and rows.is_joined:
        raise NeedsEachFileError
    if found.height:
        reader.notes.add(
            f"the counts contradict the printed rates in row {listing(found.to_series(), 12)}. "
            "The counts are used: check which is in which column"
        )


def without_misread_totals(
    rows: RawTable, roles: dict[str, str], options: ReadOptions, notes: Notes
) -> dict[str, str]:
    """Check columns such as "Total Positive" against the others, and say how they are taken.

    They may count the people with the condition, or those who tested positive. They keep their
    roles unless the other columns show the latter.
    """
    guessed = {
        size: roles[size]
        for size, names in SIZE_NAMES.items()
        if size not in options.columns and normalized_header(roles.get(size, "")) in names
    }
    if not guessed:
        return roles
    if rows.is_joined:
        raise NeedsEachFileError
    numbers = []
    for role, name in roles.items():
        text = cells.tidy(column(rows.source(name)).cast(pl.String))
        if role in RATES:
            numbers.append(cells.rate(text, FRACTION).struct.field("value").alias(name))
        elif role in (*COUNTS, *SIZES):
            numbers.append(cells.number(text, None, allow_percent=False).alias(name))
    values = rows.collect(rows.frame.select(numbers))

    if any(
        _totals_count_test_results(rate, values, roles)
        for rate in RATES
        if SIZE_OF[rate] in guessed
    ):
        notes.add(
            f"{listing(guessed.values())} are not used: the other columns show that they do not "
            "count the people with and without the condition",
            override=f"columns={guessed}",
        )
        return {role: name for role, name in roles.items() if role not in guessed}
    for size, name in guessed.items():
        people = "with" if size is Role.CASES else "without"
        message = f"{name!r} is taken as the people {people} the condition"
        notes.add(message, override=column_override(size))
    return roles


def _totals_count_test_results(rate: Role, numbers: pl.DataFrame, roles: dict[str, str]) -> bool:
    """Whether a column such as "Total Positive" counts positive results, and not the cases.

    If the rate is printed, the sign is that dividing by the total fails to give it in most rows.
    Otherwise the sign is that the total always equals tp + fp (for the specificity, tn + fn).
    """
    if rate in roles:
        from_counts = _rate_from_counts(rate, numbers, roles)
        share_wrong = pl.select(_disagree(numbers[roles[rate]], from_counts).mean()).item()
        if share_wrong is not None:
            return bool(share_wrong > 0.5)
    same_result = (Role.TP, Role.FP) if rate is Role.SENSITIVITY else (Role.TN, Role.FN)
    if not all(cell in roles for cell in same_result):
        return False
    right, wrong = (numbers[roles[cell]] for cell in same_result)
    is_sum = (right + wrong == numbers[roles[SIZE_OF[rate]]]).drop_nulls()
    return is_sum.len() > 0 and is_sum.all()


def _disagree(printed: pl.Series, from_counts: pl.Series) -> pl.Expr:
    """Whether a printed rate differs by more than rounding, as a fraction and as a percentage."""
    gap_as_fraction = (printed - from_counts).abs().fill_nan(None)
    gap_as_percent = (printed / 100 - from_counts).abs().fill_nan(None)
    return pl.min_horizontal(gap_as_fraction, gap_as_percent) > _ROUNDING


def _rate_from_counts(rate: Role, counts: pl.DataFrame, roles: dict[str, str]) -> pl.Series:
    """A rate from any two of its three counts: tp, fn and the cases, for the sensitivity."""
    hits, misses = (roles.get(cell) for cell in CELLS_OF[rate])
    if hits and misses:
        return counts[hits] / (counts[hits] + counts[misses])
    size = counts[roles[SIZE_OF[rate]]]
    return counts[hits] / size if hits else 1 - counts[str(misses)] / size


def percent_advice(queries: CellQueries, plan: ColumnPlan) -> str | None:
    """Say which columns are read as fractions but look like percentages, and what they need.

    Such values are invalid, so `strict=False` alone would give null for every row.
    """
    as_fractions = {r.name for r in plan.readings if r.unit == FRACTION and not r.is_fallback}
    shares = {
        plan.found[role]: role for role in (*_RATE_ROLES, Role.PREVALENCE) if role in plan.found
    }
    names = [name for name in shares if name in as_fractions and looks_like_percent(queries, name)]
    if not names:
        return None
    options = [percent_option(shares[name]) for name in names]
    if len(set(options)) > 1:
        options = ["`percent=['sensitivity', 'specificity', 'prevalence']`"]
    return f"the numbers in {listing(names)} look like percentages, which need {options[0]}"


def note_if_no_row_is_complete(reader: CellReader) -> None:
    """Note a table of tests in which no row has all its counts or both its rates."""
    queries, plan, notes, rows = reader.queries, reader.plan, reader.notes, reader.queries.rows
    rate_columns = [plan.found[role] for role in _RATE_ROLES if role in plan.found]
    enough = []
    if len(reader.count_columns) >= 3:  # tp, fp and fn give some metrics
        enough.append(reader.count_columns)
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
    is_number = cells.rate(TEXT, FRACTION).struct.field("value").is_not_null()
    unused = [name for name in rows.own_names if name not in plan.found.values()]
    numeric = [name for name in unused[:_MOST_COLUMNS_TRIED] if queries.any(name, is_number)]
    if numeric:
        message += f". There are numbers in {listing(numeric, 8)}, which might serve"
    notes.add(message, override=column_override(Role.SENSITIVITY) if numeric else "")


def _has_value(rows: RawTable, name: str) -> pl.Expr:
    """Whether a cell has a number. For text, it is enough that it has a digit."""
    cell = column(rows.source(name))
    if rows.is_text(name):
        return cell.cast(pl.String).str.contains(r"\d").fill_null(False)
    if rows.schema[name].is_float():
        return cell.is_not_nan().fill_null(False)
    return cell.is_not_null()
