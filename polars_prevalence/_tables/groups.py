"""The groups that `by=` makes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import polars as pl

from polars_prevalence._errors import OptionError, PrevalenceError, listing, warn
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.frames import as_list, is_text, require_columns
from polars_prevalence._tables.naming import temporary_prefix

By: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr] | None


class Groups:
    """The keys go by temporary names until the end, since Polars takes some names for patterns."""

    def __init__(self, frame: pl.LazyFrame, by: By, reserved: Iterable[str] = ()) -> None:
        schema, given = frame.collect_schema(), as_list(by)
        require_columns(schema, "by", given)
        exprs = [column(key) if isinstance(key, str) else key for key in given]
        self.names = [key if isinstance(key, str) else key.meta.output_name() for key in given]
        for name in set(reserved).intersection(self.names):
            raise PrevalenceError(
                f"the result has its own {name!r} column: rename the one in `by=`"
            )
        if len(set(self.names)) < len(self.names):
            raise OptionError(f"`by=` names a column twice: {listing(self.names)}")
        self.keys = [f"{temporary_prefix(schema)}key{number}" for number in range(len(given))]
        self.exprs = [expr.alias(key) for expr, key in zip(exprs, self.keys, strict=True)]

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
