"""The groups that `by=` makes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias
from unicodedata import normalize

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


def check_spellings(table: pl.DataFrame, names: Iterable[str]) -> None:
    """Refuse one key in two spellings, in the named columns of groups or ids.

    Two keys are one if they differ only in what a reader overlooks: spare spaces, invisible
    characters, or Unicode form, such as "é" and "e" with a combining accent.

    Keys that differ in letter case, in where words are divided, or in a final "." or ".0" draw a
    warning. They are often one too, but "aB" and "Ab", or "1 23" and "12 3", may well be two.
    """
    key = pl.col("key")
    visible = key.str.normalize("NFKC").str.replace_all(r"[\s\p{Cc}\p{Cf}]", "")
    simplified = visible.str.to_lowercase().str.replace(r"\.0?$", "")
    for name in names:
        keys = table[name]
        if not is_text(keys.dtype):
            continue
        distinct = keys.alias("key").unique().cast(pl.String).to_frame()
        similar = distinct.filter(simplified.is_duplicated()).sort("key")
        if similar.is_empty():
            continue
        _refuse_two_spellings(similar, name)
        finding = f"{listing(similar['key'], 6)} are separate groups of {name!r}"
        remedy = "if they are the same, spell them the same way"
        for_readers = f"{finding}, although they are spelt almost alike"
        warn(Note(f"{finding}: {remedy}", for_readers=for_readers))


def _refuse_two_spellings(distinct: pl.DataFrame, name: str) -> None:
    """Raise if two values in the column ``key`` read the same."""
    as_read = (
        pl.col("key")
        .str.replace_all(r"\p{Cf}", "")
        .str.normalize("NFKC")
        .str.replace_all(r"[\s\p{Cc}]+", " ")
        .str.strip_chars()
        .str.replace_all(r"(\p{L}) (\d)", "${1}${2}")  # "Smith 2010" is "Smith2010"
    )
    spellings = distinct.group_by(as_read.alias("as_read"), maintain_order=True).agg("key")["key"]
    repeated = spellings.filter(spellings.list.len() > 1)
    if repeated.is_empty():
        return
    first, second = repeated[0][:2]
    # Two Unicode forms of a text print alike, unless their characters are escaped.
    show = ascii if normalize("NFKC", first) == normalize("NFKC", second) else repr
    others = f". {len(repeated):,} values have several spellings" if len(repeated) > 1 else ""
    raise PrevalenceError(
        f"{show(first)} and {show(second)} in {name!r} differ only in spaces, invisible characters "
        "or Unicode form. If they are the same, spell them the same way; if not, rename one"
        f"{others}"
    )
