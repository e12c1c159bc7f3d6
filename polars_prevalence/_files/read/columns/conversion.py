"""Carry out a `ColumnPlan`: put numbers in the used columns, and report each unreadable cell."""

from __future__ import annotations

import math
import re

import polars as pl

from polars_prevalence._errors import InvalidValueError, PrevalenceError, prefixed
from polars_prevalence._files.read.columns import cells
from polars_prevalence._files.read.columns.cell_reader import CellReader
from polars_prevalence._files.read.columns.column_plan import Reading
from polars_prevalence._files.read.columns.plausibility import percent_advice
from polars_prevalence._files.read.raw_table import RawTable, are_whole
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.header_words import normalized_header
from polars_prevalence._tables.roles import COUNTS, RATES, all_names

_WHAT_WAS_EXPECTED = {
    "count": "a count such as 27 or 8,000",
    "rate": "a rate such as 0.95, 95%, 27/30 or 96.7% (91.8-99.1)",
    "number": "a number",
    "score": "a score such as 0.9, 31.5 or >40",
    "limits": "limits such as 85.5-95.5",
}
# 2024-09-10, 9/10/2024, 10-Sep or Sep-10
_DATE = re.compile(r"\d+([-/])\d\d?\1\d+|\d\d?-[A-Za-z]{3}$|[A-Za-z]{3}-\d\d$")


def convert_columns(reader: CellReader, file_name: str) -> pl.LazyFrame:
    """The rows with numbers in the planned columns. Counts that are all whole are integers.

    A table in memory is converted at once. A large one is converted as it is streamed, so an
    unreadable cell raises only when the result is collected.
    """
    rows, plan = reader.queries.rows, reader.plan
    readings = [reading for reading in plan.readings if rows.is_text(reading.name)]
    casts = {
        reading.name: cast
        for reading in readings
        if reading.is_in_place
        and not reading.extra_targets
        and (cast := reader.as_cast(reading)) is not None
    }
    frame = rows.frame
    if rows.parsed is not None:
        if rows.parsed_names == set(casts) and len(casts) == len(readings):
            frame = rows.parsed
        else:
            casts = {}  # Polars' parser takes cells that a cast does not, such as " 7"
    coded = [reading for reading in plan.readings if reading.kind == "score" and reading.undetected]
    for reading in coded:
        frame = frame.with_columns(_with_undetected_blanks(rows, reading))
    if casts:
        frame = frame.with_columns(
            (cast if reader.queries.is_integer(name) else cast.fill_nan(None)).alias(name)
            for name, cast in casts.items()
        )
    by_grammar = [reading for reading in readings if reading.name not in casts]
    if by_grammar:
        frame = rows.map_batches(_Converter(by_grammar, reader, file_name).convert, frame)
    for reading in coded:  # the grammar has replaced the words, which leaves codes such as -1
        scores = column(reading.name)
        for word, score in reading.undetected.items():
            code = cells.plain_number(pl.lit(word.strip())).cast(
                frame.collect_schema()[reading.name]
            )
            scores = pl.when(scores == code).then(score).otherwise(scores)
        frame = frame.with_columns(scores.alias(reading.name))

    counts_in_place = [one.name for one in readings if one.kind == "count" and one.is_in_place]
    maybe_whole = [name for name in counts_in_place if not reader.queries.is_integer(name)]
    if not maybe_whole:
        return frame
    counts = rows.map_batches(reader.read_counts)
    is_whole = rows.collect(counts.select(are_whole(column(name)) for name in maybe_whole))
    return frame.cast({name: pl.Int64 for name in maybe_whole if is_whole[0, name]})


def _with_undetected_blanks(rows: RawTable, reading: Reading) -> pl.Expr:
    """Scores in which a blank or NaN that means "undetected" is replaced, before it turns null."""
    scores = column(rows.source(reading.name))
    dtype = rows.schema[rows.source(reading.name)]
    if not dtype.is_float():
        dtype = pl.String() if rows.is_text(reading.name) else pl.Float64()
    text = scores.cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")
    replaced = scores.cast(dtype)
    for word, score in reading.undetected.items():
        if not word.strip() and rows.laid_out and len(rows.own_names) == 1:
            raise PrevalenceError("a blank score looks like a blank line: add a column of ids")
        if (blank := word.strip().lower()) in ("", "nan"):
            replaced = pl.when(text == blank).then(pl.lit(score).cast(dtype)).otherwise(replaced)
    return replaced.alias(rows.source(reading.name))


class _Converter:
    """Converts the columns that a cast cannot."""

    def __init__(self, readings: list[Reading], reader: CellReader, file_name: str) -> None:
        self._readings = readings
        self._rows = reader.queries.rows
        self._reader = reader
        self._file_name = file_name
        self._already_noted: set[tuple[str, str]] = set()

    def convert(self, batch: pl.DataFrame) -> pl.DataFrame:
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
        counts = [
            column(str(count.target)).cast(pl.Float64) for count in self._reader.plan.count_readings
        ]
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
        return [*columns, values.alias(reading.target)]

    def _report_unreadable(self, parsed: pl.DataFrame, reading: Reading) -> None:
        """Raise for a column's first unreadable cell or, if the reading is lenient, note it."""
        unreadable = parsed.filter("unreadable")
        if unreadable.is_empty() or (reading.lenient and not self._is_new(reading.name, "cell")):
            return
        row, text = unreadable.select("row", "cell").row(0)
        cell = self._rows.describe_cell(row, reading.name, text)
        problem = f"{cell} is not {_WHAT_WAS_EXPECTED[reading.kind]}"
        problem += self._likely_cause(text, reading)
        remedy = ""
        if reading.kind == "score" and text[:1].isalpha() and text.strip() != reading.name:
            # Leaving out the results that found nothing would flatter the test.
            remedy = f". If it means that nothing was found, give `undetected={text.strip()!r}`"
        if reading.lenient:
            self._reader.notes.add(f"{problem}; such cells are not used{remedy}")
        elif remedy:
            raise InvalidValueError(f"{problem}{remedy}. Otherwise correct or clear it")
        else:
            message = f"{problem}. Correct it, or go on without it with `strict=False`"
            advice = percent_advice(self._reader.queries, self._reader.plan)
            raise InvalidValueError(f"{message}. Either way, {advice}" if advice else message)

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
            lost = parsed.clear() if part in reading.extra_targets else parsed.drop_nulls(part)
            if lost.height and self._is_new(reading.name, part):
                row, text = lost.select("row", "cell").row(0)
                cell = self._rows.describe_cell(row, reading.name, text)
                self._reader.notes.add(f"{cell}: only its rate is used")

    def _is_new(self, name: str, finding: str) -> bool:
        """Record a finding about a column, and say whether it is new. Each batch may repeat it."""
        is_new = (name, finding) not in self._already_noted
        self._already_noted.add((name, finding))
        return is_new
