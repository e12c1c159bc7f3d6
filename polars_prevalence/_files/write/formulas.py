"""Keep text as text in a CSV file that a spreadsheet opens."""

from __future__ import annotations

import polars as pl

from polars_prevalence._errors import log
from polars_prevalence._tables.frames import is_text

# The report's export has the same two rules, in `download.js`.
_LIKE_A_FORMULA = r"^(?:\s*[=+\-@]|[\t\r])"
# Labels such as + and +/-, and numbers such as -2.5, which a spreadsheet does not run.
_HARMLESS = r"^ *(?:[+\-/]+|[+-](?:[0-9][0-9.,]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)? ?%?) *$"


def with_formulas_escaped(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Put an apostrophe before each cell and header that a spreadsheet would run, and say so."""
    is_noted = False

    def escaped(cells: pl.Series) -> pl.Series:
        nonlocal is_noted
        texts = cells.alias("text").cast(pl.String)  # Polars would take some names for patterns
        would_run = texts.str.contains(_LIKE_A_FORMULA)
        if would_run.any():
            would_run &= ~texts.str.contains(_HARMLESS)
        if not would_run.any():
            return texts.alias(cells.name)
        if not is_noted:
            is_noted = True
            log.warning(
                "text that a spreadsheet would run, such as %r, is written after an apostrophe "
                "(`escape_formulas=False`)",
                texts.filter(would_run)[0][:40],
            )
        return ("'" + texts).zip_with(would_run.fill_null(False), texts).alias(cells.name)

    def escape_batch(batch: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame(
            escaped(series) if is_text(series.dtype) else series for series in batch
        )

    schema = frame.collect_schema()
    if any(map(is_text, schema.dtypes())):
        as_text = {name: pl.String if is_text(dtype) else dtype for name, dtype in schema.items()}
        frame = frame.map_batches(escape_batch, schema=as_text, streamable=True)
    names = pl.Series(schema.names(), dtype=pl.String)
    return frame.rename(dict(zip(names, escaped(names), strict=True)))
