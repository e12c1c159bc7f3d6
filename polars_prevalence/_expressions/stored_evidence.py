"""Kept until `compare` calls `Origin.guarded` itself."""

import polars as pl

from polars_prevalence._expressions.origin import Origin


def refuse_clustered_table(limits: pl.Expr, origin: Origin) -> pl.Expr:
    return origin.guarded(limits)
