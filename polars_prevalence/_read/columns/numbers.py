"""Step four: turn the used columns into numbers, and report every cell that cannot be."""

from __future__ import annotations

import math
import threading

import polars as pl

from polars_prevalence._errors import InvalidValueError, prefixed
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._read.columns import cells
from polars_prevalence._read.columns.cell_queries import TEXT, CellQueries
from polars_prevalence._read.columns.column_plan import ColumnPlan, Use
from polars_prevalence._read.raw_table import ROW, Note, RawTable, in_stream, whole_if_possible
from polars_prevalence._tables.frames import is_text
from polars_prevalence._tables.roles import RATES

_PARTS = ("value", "lower", "upper", "hits", "size")
_EXAMPLES = {
    "count": "a count such as 27 or 8,000",
    "rate": "a rate such as 0.95, 95%, 27/30 or 96.7% (91.8-99.1)",
    "number": "a number",
    "limits": "limits such as 85.5-95.5",
}


class Numbers:
    def __init__(
        self, survey: CellQueries, plan: ColumnPlan, decimal: str | None, note: Note
    ) -> None:
        self._survey, self._rows, self._plan = survey, survey.rows, plan
        self._decimal, self._note = decimal, note
        self._lock = threading.Lock()
        self._marks: dict[str, str | None] = {}
        self._reported: set[tuple[str, ...]] = set()
        # The marks that a long column's head shows, so that its bare numbers need no pattern.
        self._quick = {use.name: {decimal} - {None} for use in plan.uses}
        short = self._rows.small and self._rows.head.height < 1000
        for use in () if decimal or short else plan.uses:
            self._quick[use.name] |= survey.marks_shown([use.name], share=use.is_share, late=False)
        if not decimal and any("," in marks for marks in self._quick.values()):
            note("decimal commas (`decimal=`)")

    def _mark(self, use: Use) -> str | None:
        """The decimal mark, which takes a pass over a large file. The counts share theirs."""
        if self._decimal or use.is_share:
            return self._decimal
        counts, uses = use.kind == "count", self._plan.uses
        names = [other.name for other in self._plan.counts] if counts else [use.name]
        with self._lock:
            if use.name not in self._marks:
                printed = [self._plan.found.get(rate) for rate in RATES]
                mark = self._survey.decimal_mark(
                    names,
                    counts=counts,
                    shares=[*filter(None, printed), *(u.name for u in uses if u.is_share)],
                    numbers=[u.name for u in uses if not u.is_share],
                )
                self._marks |= dict.fromkeys(names, mark)
        return self._marks[use.name]

    def _bare_type(self, use: Use) -> pl.DataType:
        """Until a column has shown its decimal mark, only its whole numbers are beyond doubt."""
        known = use.is_share or self._quick[use.name] in ({"."}, {","})
        return pl.Float64() if known else pl.Int64()

    def _bare(self, text: pl.Series, use: Use) -> pl.Series:
        """The cells that need no grammar."""
        text = text.cast(pl.String)
        if use.kind == "limits":
            text = text.clear(text.len())
        elif self._quick.get(use.name) == {","}:
            text = text.str.replace_many([".", ","], ["." if use.is_share else "?", "."])
        return text.cast(self._bare_type(use), strict=False).cast(pl.Float64)

    def read(self, batch: pl.DataFrame, use: Use) -> pl.DataFrame:
        """Each cell's `value`. If any needed the grammar, also its other parts, and `bad`."""
        text = batch[self._rows.source(use.name)].alias("")  # Polars takes ^a$ for a pattern
        if not is_text(text.dtype):
            return text.cast(pl.Float64, strict=False).to_frame("value")
        bare = self._bare(text, use)
        if bare.null_count() == text.null_count():
            return (bare.fill_nan(None) if math.isnan(bare.sum()) else bare).to_frame("value")
        frame = pl.DataFrame({"bare": bare, "cell": text.cast(pl.String)})
        frame = frame.with_columns(pl.when(pl.col("bare").is_null()).then("cell"))
        parsed = self._parse(frame["cell"].drop_nulls().unique(), use)
        return frame.join(parsed, on="cell", how="left", maintain_order="left").with_columns(
            value=pl.coalesce("bare", "value").fill_nan(None)
        )

    def _parse(self, distinct: pl.Series, use: Use) -> pl.DataFrame:
        frame = distinct.to_frame("cell").lazy().with_columns(text=cells.tidy(pl.col("cell")))
        frame = frame.with_columns(parts=use.parts(self._mark(use))).unnest("parts")
        found, value = frame.collect(engine="in-memory"), pl.col("value")
        detected = {"footnote marks are ignored": cells.has_footnote(pl.col("cell"))}
        if not self._decimal:
            detected["decimal commas (`decimal=`)"] = cells.shows_decimal(
                TEXT, ",", share=use.is_share
            )
        if not use.is_share:
            grouped = value.ne_missing(cells.plain_number(TEXT)) & TEXT.str.contains("[0-9]$")
            detected[f"thousands separators in {use.name!r} (`decimal=`)"] = grouped
        for message, condition in detected.items():
            if found.select((condition & value.is_not_null()).any()).item():
                self._note(message)
        parts = (part if part in found else pl.lit(None, pl.Float64).alias(part) for part in _PARTS)
        return found.select("cell", *parts, bad=value.is_null() & ~cells.is_missing(TEXT))

    def counts(self, batch: pl.DataFrame) -> pl.DataFrame:
        """The count columns alone, with null for what cannot be read."""
        counts = {use.name: self.read(batch, use)["value"] for use in self._plan.counts}
        return pl.DataFrame(counts)

    def converted(self, rows: RawTable, name: str) -> pl.LazyFrame:
        """The rows with numbers in the used columns."""
        uses = [use for use in self._plan.uses if rows.is_text(use.name)]
        if not (uses or rows.laid_out):
            return rows.frame

        def convert(batch: pl.DataFrame) -> pl.DataFrame:
            frame = batch
            for use in uses:
                own = batch
                if use.optional and use.target != use.name:
                    counts = (column(str(c.target)).cast(pl.Float64) for c in self._plan.counts)
                    lacking = pl.any_horizontal(count.fill_nan(None).is_null() for count in counts)
                    own = frame.select(pl.when(lacking).then(column(rows.source(use.name))))
                with prefixed(name):
                    frame = frame.with_columns(self._columns(self.read(own, use), use, batch[ROW]))
            return frame

        def confirmed(batch: pl.DataFrame) -> pl.DataFrame:
            """Wherever Polars could not parse a cell, the batch is read again as text."""
            batch = batch.with_columns(batch[name].cast(pl.Float64) for name in types)
            if not any(batch[name].null_count() or math.isnan(batch[name].sum()) for name in types):
                return batch
            assert rows.rescan is not None
            again = rows.rescan({}, range(batch[ROW][0], batch[ROW][-1] + 1))
            return convert(rows.filled(again.collect(engine="in-memory")))

        types = {use.name: self._bare_type(use) for use in uses}
        if rows.rescan and uses and all(map(self._starts_bare, uses)):
            return in_stream(rows.rescan(types, None), confirmed)
        return rows.each_batch(convert)

    def _starts_bare(self, use: Use) -> bool:
        plain = use.target == use.name and not use.extras and self._quick[use.name] != {","}
        return plain and not self._bare(self._rows.head[use.name].alias(""), use).null_count()

    def _columns(self, found: pl.DataFrame, use: Use, rows: pl.Series) -> list[pl.Series]:
        value, extras = found["value"], dict.fromkeys(use.extras, pl.lit(None, pl.Float64))
        if "bad" in found:
            self._report(found.with_columns(rows), use)
            extras = {part: pl.col(part) for part in _PARTS}
            extras["misses"] = pl.col("size") - pl.col("hits")
            if use.target != use.name:  # the text is kept, and this marks the row as invalid
                value = value.set(found["bad"].fill_null(False), -math.inf)
        if self._rows.small and use.kind == "count" and use.target == use.name:
            value = whole_if_possible(value)
        columns = [
            found.with_columns(part=extras[part])["part"].alias(name)
            for part, name in use.extras.items()
        ]
        return [*columns, value.alias(use.target)] if use.target else columns

    def _report(self, found: pl.DataFrame, use: Use) -> None:
        for row, cell in found.filter("bad").select(ROW, "cell").head(1).rows():
            if use.lenient and not self._is_new(use.name, "bad"):
                break
            problem = f"{self._rows.cell(row, use.name, cell)} is not {_EXAMPLES[use.kind]}"
            if cell.startswith("=") and self._rows.letters:
                problem += ": the formula has no result until a spreadsheet opens and saves it"
            elif use.kind == "rate" and "/" in cell and "(" in cell:
                problem += ", or its two figures disagree (a bare 90 for 90% needs `percent=True`)"
            if not use.lenient:
                raise InvalidValueError(
                    f"{problem}. Correct it, or go on without it with `strict=False`"
                )
            self._note(f"{problem}; such cells are not used")
        for part, extra in (("lower", "lower"), ("size", "hits")):
            if use.kind == "rate" and use.target == use.name and extra not in use.extras:
                for row, cell in found.drop_nulls(part).select(ROW, "cell").head(1).rows():
                    if self._is_new(use.name, part):
                        self._note(f"{self._rows.cell(row, use.name, cell)}: only its rate is used")

    def _is_new(self, *finding: str) -> bool:
        new = finding not in self._reported
        self._reported.add(finding)
        return new
