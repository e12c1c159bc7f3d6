"""Sums within runs of equal ids, which group sorted rows inside a single expression."""

from __future__ import annotations

import polars as pl


def ends_run(ids: pl.Expr) -> pl.Expr:
    """Return whether each of some sorted ids is the last of its kind."""
    return ids.ne_missing(ids.shift(-1))


def sums_of_runs(values: pl.Expr, is_last: pl.Expr) -> pl.Expr:
    """Return the sum of the values in each run, given which rows end one."""
    running = values.cum_sum().filter(is_last)
    return running - running.shift(1, fill_value=0.0)
