"""Compare a table's counts with its printed rates, which reveals counts in the wrong columns."""

from __future__ import annotations

import polars as pl

from polars_prevalence._errors import listing
from polars_prevalence._read.columns.cell_reader import CellReader
from polars_prevalence._read.columns.column_plan import ColumnPlan, Reading
from polars_prevalence._read.notes import Notes
from polars_prevalence._read.raw_table import HEAD_ROWS, RawTable
from polars_prevalence._tables.roles import CELLS_OF, COUNTS, RATES

_ROUNDING = 0.0101  # a rate may be printed as a whole percentage, and cut short
_MOST_ROWS_COUNTED = 1000


def note_contradictions(rows: RawTable, plan: ColumnPlan, reader: CellReader, notes: Notes) -> None:
    """Note the rows whose counts do not give their printed rates, in a table that has both.

    Of a typed file, which may be huge and was written by a program, only the head is compared.
    """
    printed_rates = [rate for rate in RATES if rate in plan.found]
    if not printed_rates or not all(cell in plan.found for cell in COUNTS):
        return

    def contradicting_rows(batch: pl.DataFrame) -> pl.DataFrame:
        row_numbers = batch.select(rows.row_column)
        if batch.is_empty():
            return row_numbers
        counts = reader.read_counts(batch)
        contradicts = pl.lit(False)
        for rate in printed_rates:
            hits, misses = (counts[plan.found[cell]] for cell in CELLS_OF[rate])
            from_counts = hits / (hits + misses)
            printed = reader.read(batch, Reading(name=plan.found[rate], kind="rate"))["value"]
            # The rate's unit may never have been settled, so it may agree in either.
            gap_as_fraction = (printed - from_counts).abs().fill_nan(None)
            gap_as_percent = (printed / 100 - from_counts).abs().fill_nan(None)
            contradicts |= pl.min_horizontal(gap_as_fraction, gap_as_percent) > _ROUNDING
        return row_numbers.filter(contradicts)

    compared = rows.frame if rows.laid_out else rows.frame.head(HEAD_ROWS)
    found = rows.map_batches(contradicting_rows, compared).head(_MOST_ROWS_COUNTED).collect()
    if found.height:
        notes.add(
            f"the counts contradict the printed rates in row {listing(found.to_series(), 12)}. "
            "The counts are used: check which is in which column"
        )
