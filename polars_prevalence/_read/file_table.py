"""One file, taken through the steps of reading: text, rows, a plan for the columns, numbers."""

from __future__ import annotations

import csv
import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import polars as pl
import polars.selectors as cs

from polars_prevalence._errors import PrevalenceError, listing, log, prefixed
from polars_prevalence._read.columns.cell_queries import CellQueries
from polars_prevalence._read.columns.column_plan import ColumnPlanner, Use
from polars_prevalence._read.columns.header import find_roles, is_unit, match_name
from polars_prevalence._read.columns.numbers import Numbers
from polars_prevalence._read.columns.totals import find_totals
from polars_prevalence._read.formats.delimited import open_delimited
from polars_prevalence._read.formats.text import unzipped
from polars_prevalence._read.formats.typed import open_ipc, open_json, open_parquet
from polars_prevalence._read.formats.workbook import open_workbook
from polars_prevalence._read.options import ReadOptions
from polars_prevalence._read.raw_table import HEAD_ROWS, ROW, SHOWN, Note, RawTable
from polars_prevalence._storage.formats import EXTENSIONS, detect_format, extension
from polars_prevalence._storage.inputs import File
from polars_prevalence._storage.temporary import TEMPORARY_PATH
from polars_prevalence._tables.roles import CELLS_OF, COUNTS, RATES

_DAMAGED = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, csv.Error)
_ROUNDING = 0.0101  # a rate may be printed as a whole percentage, and cut short


@contextmanager
def naming_file(file: File) -> Iterator[None]:
    """Say which file an error is about."""
    with prefixed(file.name):
        try:
            yield
        except PrevalenceError:
            raise
        except (*_DAMAGED, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            reason = TEMPORARY_PATH.sub("it", str(error).partition("\n")[0])[:200]
            raise PrevalenceError(
                f"it is damaged or cut short ({reason}): save or copy it again"
            ) from None


def _open(file: File, options: ReadOptions, note: Note) -> RawTable:
    path = unzipped(file.path)
    named = EXTENSIONS.get(extension(file.path))
    kind = options.format or detect_format(path, named)
    if not options.format and named not in (None, kind):
        note(f"format {kind}, whatever its name says (`format=`)")
    if kind in ("parquet", "ipc"):
        return (open_parquet if kind == "parquet" else open_ipc)(path)
    opener = {"excel": open_workbook, "jsonl": open_json, "csv": open_delimited}[kind]
    return opener(path, options, note)


class FileTable:
    """One file, with the columns that will be used turned into numbers."""

    def __init__(self, file: File, options: ReadOptions) -> None:
        self.file, self._options, self._noted = file, options, set[str]()
        with naming_file(file):
            rows = _open(file, options, self.note)
            self.from_path = {k: v for k, v in file.partition.items() if k not in rows.schema}
            keys = [
                pl.lit(value, pl.Int64 if isinstance(value, int) else None).alias(key)
                for key, value in self.from_path.items()
            ]
            self.rows = rows.changed(lambda frame: frame.with_columns(keys))
            self._read()

    def note(self, message: str) -> None:
        if not self._options.overridable:
            message = re.sub(r" \(`(?!percent).*`\)$", "", message)
        if message not in self._noted:
            self._noted.add(message)
            log.warning("%s: %s", self.file.name, message)

    def _read(self) -> None:
        rows, options = self.rows, self._options
        found = find_roles(rows.names, options, self.note).values()
        used = [*found, *(match_name(n, rows.names) for n in options.numbers)]
        has_text, tidied = any(map(rows.is_text, used)), rows.laid_out and not options.keep_rows
        if has_text and not rows.laid_out and rows.head.height < HEAD_ROWS:
            self.rows = replace(rows, frame=rows.head.lazy(), small=True)
        units = self._take_units(used) if tidied else {}
        survey = CellQueries(self.rows)
        self.plan = plan = ColumnPlanner(survey, units, options, self.note).plan
        numbers = Numbers(survey, plan, options.decimal, self.note)
        if tidied and any(role in plan.columns for role in ("tp", "sensitivity")):
            total = find_totals(self.rows, used, numbers, self.note)
            self.rows = self.rows.without(total) if total else self.rows
        frame = numbers.converted(self.rows, self.file.name)
        self.frame = frame.drop(ROW, cs.starts_with(SHOWN)).with_columns(**plan.derived)
        self.counts_quickly = self.rows.small or not (has_text or rows.laid_out)
        if all(map(plan.found.get, COUNTS)) and any(map(plan.found.get, RATES)):
            self._note_contradictions(numbers)

    def _take_units(self, used: list[str]) -> dict[str, str]:
        """The row under the header, if it gives the units of the used columns."""
        for row in self.rows.filled(self.rows.head.head(100)).head(1).to_dicts():
            cells = {name: str(row[name]).strip() for name in used if row[name] is not None}
            # A dash is also how a missing value is written, so dashes alone need a bare row.
            others = (row[n] for n in self.rows.names if n not in (*used, *self.from_path))
            bare = not any(str(cell or "").strip(" -") for cell in others)
            units = [cell for cell in cells.values() if cell.strip("-")]
            if all(map(is_unit, units)) and (units or (bare and cells)):
                self.note(f"left out the units in row {row[ROW]} (`keep_rows=True`)")
                self.rows = self.rows.without(row[ROW])
                return cells
        return {}

    def _note_contradictions(self, numbers: Numbers) -> None:
        """Counts in the wrong columns show as a conflict with the printed rates."""
        found = self.plan.found

        def conflicts(batch: pl.DataFrame) -> pl.DataFrame:
            counts, differs = numbers.counts(batch), pl.lit(False)
            for rate in filter(found.get, RATES):
                hits, misses = (counts[found[cell]] for cell in CELLS_OF[rate])
                printed = numbers.read(batch, Use(name=found[rate], kind="rate"))["value"]
                share = hits / (hits + misses)
                gaps = ((printed / whole - share).abs().fill_nan(None) for whole in (1, 100))
                differs |= pl.min_horizontal(gaps) > _ROUNDING
            return batch.select(pl.col(ROW).filter(differs)) if batch.height else batch[[ROW]]

        frame = self.rows.frame if self.rows.laid_out else self.rows.frame.head(HEAD_ROWS)
        if rows := self.rows.each_batch(conflicts, frame).head(1000).collect()[ROW].to_list():
            self.note(
                f"the counts contradict the printed rates in row {listing(rows, 12)}. "
                "The counts are used: check which is in which column"
            )

    @cached_property
    def height(self) -> int:
        return int(self.frame.select(pl.len()).collect().item())

    def place(self, index: int) -> str:
        """Where a row of `frame` stands in the file."""
        numbers = self.rows.each_batch(lambda batch: batch[[ROW]])
        return self.rows.place(
            numbers.slice(index, 1).collect().item() if self.rows.laid_out else index + 1
        )
