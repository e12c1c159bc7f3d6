"""The groups that `by=` makes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import polars as pl

from polars_prevalence._errors import Note, PrevalenceError, listing, warn
from polars_prevalence._tables.columns import resolve_columns
from polars_prevalence._tables.frames import is_text
from polars_prevalence._tables.naming import temporary_prefix

By: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr] | None
"""The columns to group by: names, expressions or selectors."""


class Groups:
    """The grouping columns of one call, which may be none.

    They go by temporary names until the end, because Polars takes some names for patterns, and
    because an expression in `by` may have the name of a column that is still needed. Add them to
    the frame with `frame.with_columns(groups.exprs)`, and finish with `groups.named(result)`.

    `reserved` are the result's other columns, whose names no grouping column may have.

    Attributes
    ----------
    names
        What the grouping columns are called in the result.
    keys
        Their temporary names.
    exprs
        The expressions that make them, under their temporary names.
    """

    def __init__(self, frame: pl.LazyFrame, by: By, reserved: Iterable[str] = ()) -> None:
        schema = frame.collect_schema()
        columns = resolve_columns(schema, "by", by)
        for name in reserved:
            if name in columns:
                raise PrevalenceError(
                    f"the result has its own {name!r} column: rename the one in `by=`"
                )
        prefix = temporary_prefix(schema)
        self.names = list(columns)
        self.keys = [f"{prefix}key{number}" for number in range(len(columns))]
        self.exprs = [
            expr.alias(key) for expr, key in zip(columns.values(), self.keys, strict=True)
        ]

    @property
    def label(self) -> pl.Expr:
        """A group's keys joined into one text, such as "north, 2024". It is null without keys."""
        if not self.keys:
            return pl.lit(None, pl.String)
        texts = [pl.col(key).cast(pl.String).fill_null("(missing)") for key in self.keys]
        return pl.concat_str(texts, separator=", ")

    def within(self, expr: pl.Expr) -> pl.Expr:
        """Return the expression as a window over each group, or over the whole frame."""
        return expr.over(self.keys) if self.keys else expr

    def aggregate(self, frame: pl.LazyFrame, *exprs: pl.Expr) -> pl.LazyFrame:
        """Aggregate a frame to one row a group, sorted by the keys; without keys, to one row."""
        if not self.keys:
            return frame.select(exprs)
        return frame.group_by(self.keys).agg(exprs).sort(self.keys, nulls_last=True)

    def named(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Rename the grouping columns from their temporary names to their own."""
        return frame.rename(dict(zip(self.keys, self.names, strict=True)))


def check_spellings(result: pl.DataFrame, names: Iterable[str]) -> None:
    """Warn of groups whose keys differ only in spaces, letter case, or a final "." or ".0".

    Those are seldom meant as two groups. Nor are keys that differ in invisible characters, or two
    Unicode forms of one text, such as "é" and "e" with a combining accent. `names` are the result's
    grouping columns.
    """
    text = pl.col("key").str.normalize("NFKC").str.replace_all(r"[\s\p{Cc}\p{Cf}]", "")
    simplified = text.str.to_lowercase().str.replace(r"\.0?$", "")
    for name in names:
        keys = result[name]
        if not is_text(keys.dtype):
            continue
        distinct = keys.alias("key").unique().cast(pl.String).to_frame()
        similar = distinct.filter(simplified.is_duplicated())["key"].sort()
        if similar.is_empty():
            continue
        remedy = "if they are the same, spell them the same way"
        if similar.str.normalize("NFKC").is_duplicated().any():
            remedy += ". Some look the same, but are in different Unicode forms"
        finding = f"{listing(similar, 6)} are separate groups of {name!r}"
        for_readers = f"{finding}, although they are spelt almost alike"
        warn(Note(f"{finding}: {remedy}", for_readers=for_readers))
