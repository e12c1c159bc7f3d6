"""Carry out a `ColumnPlan`: put numbers in the used columns, and report each unreadable cell."""

from __future__ import annotations

import math
import re

import polars as pl

from polars_prevalence._errors import InvalidValueError, prefixed
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._read.columns.cell_reader import CellReader
from polars_prevalence._read.columns.column_plan import ColumnPlan, Reading
from polars_prevalence._read.columns.empty_results import percent_advice
from polars_prevalence._read.notes import Notes
from polars_prevalence._read.raw_table import RawTable, Rescan, map_in_stream, whole_if_possible
from polars_prevalence._tables.header_words import normalized_header
from polars_prevalence._tables.roles import COUNTS, RATES, all_names

_WHAT_WAS_EXPECTED = {
    "count": "a count such as 27 or 8,000",
    "rate": "a rate such as 0.95, 95%, 27/30 or 96.7% (91.8-99.1)",
    "number": "a number",
    "limits": "limits such as 85.5-95.5",
}
# 2024-09-10, 9/10/2024, 10-Sep or Sep-10
_DATE = re.compile(r"\d+([-/])\d\d?\1\d+|\d\d?-[A-Za-z]{3}$|[A-Za-z]{3}-\d\d$")


def convert_columns(
    rows: RawTable, plan: ColumnPlan, reader: CellReader, notes: Notes, file_name: str
) -> pl.LazyFrame:
    """The rows that are not blank, with numbers in the planned columns.

    A table in memory is converted at once. A large one is converted as it is streamed, so an
    unreadable cell raises only when the result is collected.
    """
    return _Converter(rows, plan, reader, notes, file_name).frame()


class _Converter:
    def __init__(
        self, rows: RawTable, plan: ColumnPlan, reader: CellReader, notes: Notes, file_name: str
    ) -> None:
        self._rows = rows
        self._plan = plan
        self._reader = reader
        self._notes = notes
        self._file_name = file_name
        self._readings = [reading for reading in plan.readings if rows.is_text(reading.name)]
        self._already_noted: set[tuple[str, str]] = set()

    def frame(self) -> pl.LazyFrame:
        """The converted rows, by the quickest way that is safe."""
        if not (self._readings or self._rows.laid_out):
            return self._rows.frame
        if self._rows.rescan is not None and self._looks_clean():
            return self._parsed_by_polars(self._rows.rescan)
        return self._rows.map_batches(self._convert_batch)

    def _looks_clean(self) -> bool:
        """Whether every column to convert starts with plain numbers, which simply replace it."""
        return bool(self._readings) and all(
            reading.is_in_place and not reading.extra_targets and self._reader.head_is_bare(reading)
            for reading in self._readings
        )

    def _parsed_by_polars(self, rescan: Rescan) -> pl.LazyFrame:
        """Let Polars' CSV parser read the numbers, and redo from text any batch where it failed."""
        types = {reading.name: self._reader.bare_type(reading) for reading in self._readings}

        def check_or_redo(batch: pl.DataFrame) -> pl.DataFrame:
            numbers = [batch[name].cast(pl.Float64) for name in types]
            if not any(series.has_nulls() or math.isnan(series.sum()) for series in numbers):
                return batch.with_columns(numbers)
            row_numbers = batch[self._rows.row_column]
            as_text = rescan({}, range(row_numbers[0], row_numbers[-1] + 1))
            filled_rows = self._rows.drop_blank_rows(as_text.collect(engine="in-memory"))
            return self._convert_batch(filled_rows)

        return map_in_stream(rescan(types, None), check_or_redo)

    def _convert_batch(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Convert each column of a batch of text. The plan has the counts before the rates."""
        converted = batch
        for reading in self._readings:
            text = batch
            if reading.is_fallback and not reading.is_in_place:
                text = self._only_where_counts_lack(converted, reading)
            with prefixed(self._file_name):
                parsed = self._reader.read(text, reading)
                if "unreadable" in parsed:
                    numbered = parsed.with_columns(row=batch[self._rows.row_column])
                    self._report_unreadable(numbered, reading)
                    self._note_unused_parts(numbered, reading)
            converted = converted.with_columns(self._new_columns(parsed, reading))
        return converted

    def _only_where_counts_lack(self, converted: pl.DataFrame, reading: Reading) -> pl.DataFrame:
        """A column's text, with null in the rows that have all their counts and do not use it."""
        counts = [column(str(count.target)).cast(pl.Float64) for count in self._plan.count_readings]
        lacks_count = pl.any_horizontal(count.fill_nan(None).is_null() for count in counts)
        return converted.select(pl.when(lacks_count).then(column(self._rows.source(reading.name))))

    def _new_columns(self, parsed: pl.DataFrame, reading: Reading) -> list[pl.Series]:
        """The columns that a reading makes from the result of `CellReader.read`."""
        all_bare = "unreadable" not in parsed
        columns = []
        for part, name in reading.extra_targets.items():
            if all_bare:
                values = pl.repeat(None, parsed.height, dtype=pl.Float64, eager=True)
            elif part == "misses":
                values = parsed["size"] - parsed["hits"]
            else:
                values = parsed[part]
            columns.append(values.alias(name))
        if reading.target is None:
            return columns

        values = parsed["value"]
        if not reading.is_in_place and not all_bare:
            # No role allows minus infinity, so scoring counts the row as invalid, not as missing.
            values = values.set(parsed["unreadable"].fill_null(False), -math.inf)
        if reading.is_in_place and reading.kind == "count" and self._rows.in_memory:
            values = whole_if_possible(values)  # a stream must fix its types before it sees a row
        return [*columns, values.alias(reading.target)]

    def _report_unreadable(self, parsed: pl.DataFrame, reading: Reading) -> None:
        """Raise for a column's first unreadable cell or, if the reading is lenient, note it."""
        unreadable = parsed.filter("unreadable")
        if unreadable.is_empty():
            return
        if reading.lenient and not self._is_first_time(reading.name, "unreadable"):
            return
        row, text = unreadable.select("row", "cell").row(0)
        cell = self._rows.describe_cell(row, reading.name, text)
        problem = f"{cell} is not {_WHAT_WAS_EXPECTED[reading.kind]}"
        problem += self._likely_cause(text, reading)
        if not reading.lenient:
            message = f"{problem}. Correct it, or go on without it with `strict=False`"
            advice = percent_advice(self._reader.queries, self._plan)
            raise InvalidValueError(f"{message}. Either way, {advice}" if advice else message)
        self._notes.add(f"{problem}; such cells are not used")

    def _likely_cause(self, text: str, reading: Reading) -> str:
        """The end of the message about an unreadable cell: what may have gone wrong, if known."""
        if text.startswith("=") and self._rows.column_letters:
            return ": the formula has no result until a spreadsheet opens and saves it"
        if text.strip() == reading.name:
            return ": this row repeats the header, as if a second table began here"
        if any(normalized_header(text) in all_names(role) for role in (*COUNTS, *RATES)):
            return ": the table may be transposed, but each test must be a row"
        if reading.kind == "rate" and _DATE.match(text):
            return ": a spreadsheet may have turned a ratio such as 9/10 into a date"
        if reading.kind == "rate" and "/" in text and "(" in text:
            return ", or its two figures disagree (a bare 90 for 90% needs `percent=True`)"
        return ""

    def _note_unused_parts(self, parsed: pl.DataFrame, reading: Reading) -> None:
        """Note the first cell whose limits or ratio are lost when its rate replaces its text."""
        if reading.kind != "rate" or not reading.is_in_place:
            return
        for part in ("lower", "hits"):
            if part in reading.extra_targets:
                continue
            with_part = parsed.drop_nulls(part)
            if with_part.height and self._is_first_time(reading.name, part):
                row, text = with_part.select("row", "cell").row(0)
                cell = self._rows.describe_cell(row, reading.name, text)
                self._notes.add(f"{cell}: only its rate is used")

    def _is_first_time(self, name: str, finding: str) -> bool:
        """Record a finding about a column, and say whether it is new. Each batch may repeat it."""
        is_new = (name, finding) not in self._already_noted
        self._already_noted.add((name, finding))
        return is_new
