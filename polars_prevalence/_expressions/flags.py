"""The check of arguments that are True or False."""

from __future__ import annotations

from collections.abc import Sized

import polars as pl

from polars_prevalence._errors import ArgumentTypeError


def check_flags(**flags: object) -> None:
    """Refuse a column, or text such as "false", where True or False is meant."""
    for name, value in flags.items():
        if isinstance(value, pl.Expr | Sized):
            raise ArgumentTypeError(f"`{name}=` must be True or False, got {value!r}")
