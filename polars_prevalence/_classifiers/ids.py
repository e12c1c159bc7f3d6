"""Ids, such as a patient's, that span several columns or differ in type between tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import polars as pl

from polars_prevalence._classifiers.arguments import name_of
from polars_prevalence._errors import PrevalenceError, listing, prefixed
from polars_prevalence._graph.inputs import as_expr
from polars_prevalence._rows.rows import is_missing_id
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import is_text


def one_id(columns: Sequence[Column]) -> Column | None:
    """Return the id that some columns make together. It is missing where any of them is."""
    if len(columns) <= 1:
        return columns[0] if columns else None
    parts = {name_of(part): as_expr(part, "id").alias(name_of(part)) for part in columns}
    is_missing = pl.any_horizontal(map(is_missing_id, parts.values()))
    return pl.when(~is_missing).then(pl.struct(parts.values())).alias(", ".join(parts))


def id_as_text(ids: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Return ids as text. A whole number has no decimals, whatever its type."""
    if not (dtype.is_float() or dtype.is_decimal()):
        return ids.cast(pl.String)
    if dtype.is_float():
        ids = ids.fill_nan(None)
    whole = pl.when(ids == ids.floor()).then(ids.cast(pl.Int128, strict=False))
    return pl.coalesce(whole.cast(pl.String), ids.cast(pl.String))


def with_ids_of_one_type(
    parts: Mapping[str, pl.DataFrame], stored_as: str, name: str
) -> Mapping[str, pl.DataFrame]:
    """Make a column of ids text in all the parts, if it is text in some and numbers in others.

    It raises if a text such as "007" may or may not be another part's 7. `name` is the caller's
    name for the column.
    """
    columns = {part_name: part[stored_as] for part_name, part in parts.items()}
    numeric = [ids for ids in columns.values() if ids.dtype.is_numeric() and ids.count()]
    text = {part_name: ids for part_name, ids in columns.items() if is_text(ids.dtype)}
    if not (numeric and text):
        return parts

    numbers = pl.concat([ids.unique().cast(pl.Float64) for ids in numeric])
    for part_name, ids in text.items():
        with prefixed(part_name):
            _refuse_other_spellings(ids, numbers, name)
    return {
        part_name: part.with_columns(id_as_text(pl.col(stored_as), part.schema[stored_as]))
        for part_name, part in parts.items()
    }


def _refuse_other_spellings(ids: pl.Series, numbers: pl.Series, name: str) -> None:
    """Raise if any text stands for one of the numbers, but is not how that number is written."""
    text = pl.col("id")
    number = text.str.strip_chars().cast(pl.Float64, strict=False)
    # Long ids are not exact as floats, so plain digits are taken at their word.
    is_plain = text.str.contains(r"^(0|-?[1-9]\d*)$") | (text == id_as_text(number, pl.Float64()))
    distinct = ids.unique().cast(pl.String).to_frame("id")
    doubtful = distinct.filter(number.is_in(numbers.implode()), ~is_plain)["id"].sort()
    if not doubtful.is_empty():
        raise PrevalenceError(
            f"{name!r} is text here, such as {listing(doubtful, 3)}, but numbers in another input, "
            "so it is unclear which ids are the same: write them alike in every input"
        )
