"""The groups that `by=` makes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import polars as pl

from polars_prevalence._errors import PrevalenceError, listing, warn
from polars_prevalence._tables.columns import resolve_columns
from polars_prevalence._tables.frames import is_text
from polars_prevalence._tables.naming import temporary_prefix

By: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr] | None


class Groups:
    """The keys go by temporary names until the end, since Polars takes some names for patterns."""

    def __init__(self, frame: pl.LazyFrame, by: By, reserved: Iterable[str] = ()) -> None:
        schema = frame.collect_schema()
        columns = resolve_columns(schema, "by", by)
        self.names = list(columns)
        for name in set(reserved).intersection(self.names):
            raise PrevalenceError(
                f"the result has its own {name!r} column: rename the one in `by=`"
            )
        prefix = temporary_prefix(schema)
        self.keys = [f"{prefix}key{number}" for number in range(len(columns))]
        self.exprs = [
            expr.alias(key) for expr, key in zip(columns.values(), self.keys, strict=True)
        ]

    @property
    def label(self) -> pl.Expr:
        """The keys as one text; null without keys."""
        keys = [pl.col(key).cast(pl.String).fill_null("(missing)") for key in self.keys]
        return pl.concat_str(keys, separator=", ") if keys else pl.lit(None, pl.String)

    def within(self, expr: pl.Expr) -> pl.Expr:
        return expr.over(self.keys) if self.keys else expr

    def aggregate(self, frame: pl.LazyFrame, *exprs: pl.Expr) -> pl.LazyFrame:
        """Of a frame that has the keys: one row for each group, sorted; or one row in all."""
        if not self.keys:
            return frame.select(exprs)
        return frame.group_by(self.keys).agg(exprs).sort(self.keys, nulls_last=True)

    def named(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """The frame with its keys under their own names."""
        return frame.rename(dict(zip(self.keys, self.names, strict=True)))


def warn_of_similar_keys(result: pl.DataFrame, names: Iterable[str]) -> None:
    """Keys that differ only in spaces, case or a final .0 are seldom meant as two groups."""
    plain = pl.col("key").str.strip_chars().str.to_lowercase().str.strip_suffix(".0")
    for name in names:
        if is_text((keys := result[name]).dtype):
            distinct = keys.alias("key").unique().cast(pl.String).sort().to_frame()
            if twins := distinct.filter(plain.is_duplicated())["key"].to_list():
                warn(
                    f"{listing(twins, 6)} are separate groups of {name!r}: "
                    "write alike those that are one"
                )
