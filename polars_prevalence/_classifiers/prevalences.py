"""A prevalence as the aggregations over rows of predictions take it: one value for each group.

`_catalogues/scenarios.py` reads the argument, as it does for `score`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from polars_prevalence._catalogues.scenarios import (
    Prevalence,
    checked_prevalence,
    limit_columns,
    scenario_columns,
)
from polars_prevalence._errors import PrevalenceError, warn
from polars_prevalence._graph.checks import LIMIT, PROBABILITY, Domain
from polars_prevalence._graph.inputs import Input, is_number, read
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._graph.terms import defined
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import as_list, collect
from polars_prevalence._tables.header_words import stated_unit
from polars_prevalence._tables.roles import Role, Roles

PREVALENCE = "prevalence"
"""The name that a column of prevalences has among our own columns."""


class Scenario(NamedTuple):
    """One prevalence at which to evaluate, in two forms. None stands for the rows' own."""

    for_score: Prevalence = None  # as `score` takes it, with any limits and labels
    value: Input | None = None  # as an aggregation takes it: one value for each group
    columns: Sequence[str] = ()  # of the table of scenarios that it comes from, if any

    def limits(self, row_columns: Sequence[str]) -> tuple[Input, Input] | None:
        """Return any limits of the prevalence, as `at` takes them in an aggregation.

        `row_columns` are the rows' own columns of the prevalence and its limits.
        """
        if isinstance(self.for_score, pl.DataFrame):
            _, *values = _values_of(self.for_score, wants_limits=True).row(0)
            limits = [pl.lit(value, pl.Float64) for value in values]
        else:
            limits = [pl.col(name).first() for name in row_columns if name != PREVALENCE]
        return (limits[0], limits[1]) if limits else None

    @property
    def constants(self) -> list[pl.Expr]:
        """The columns that describe it in a result, unless the rows have them."""
        if isinstance(self.for_score, pl.DataFrame):
            return [pl.lit(series).first() for series in self.for_score]
        if is_number(self.for_score):
            return [pl.lit(self.for_score, pl.Float64).alias(PREVALENCE)]
        return []


def read_scenarios(prevalence: Prevalence) -> list[Scenario]:
    """Return a scenario for each number or each row of a table, or one for a whole column."""
    given = checked_prevalence(prevalence)
    if isinstance(given, str | pl.Expr):
        return [Scenario(PREVALENCE, pl.col(PREVALENCE).first())]
    if not isinstance(given, pl.LazyFrame):
        return [Scenario(number, number) for number in as_list(given)] or [Scenario()]
    table = collect(given)
    values = _values_of(table, wants_limits=False).to_series()
    if values.is_empty():
        raise PrevalenceError("the table of scenarios has no rows: give at least one")
    return [
        Scenario(table.slice(row, 1), pl.lit(value, pl.Float64), table.columns)
        for row, value in enumerate(values)
    ]


def _values_of(scenarios: pl.DataFrame, *, wants_limits: bool) -> pl.DataFrame:
    """Return the checked prevalence of each scenario, and then any wanted limits."""
    found = scenario_columns(scenarios.columns, wants_limits=wants_limits)
    checked = [_checked(name, role, PROBABILITY, strict=True) for role, name in found.items()]
    return collect(scenarios.lazy().select(checked))


def read_prevalence_column(prevalence: Column, *, strict: bool) -> pl.Expr:
    """Return a column of prevalences as floats, checked to lie between 0 and 1."""
    return _checked(prevalence, PREVALENCE, PROBABILITY, strict)


def read_limit_columns(names: Sequence[str], prevalence: Column, *, strict: bool) -> list[pl.Expr]:
    """Return any confidence limits of a column of prevalences, checked and named by their role."""
    columns = find_limit_columns(names, prevalence)
    return [_checked(name, role, LIMIT, strict) for role, name in columns.items()]


def find_limit_columns(names: Sequence[str], prevalence: Column | None) -> dict[Role, str]:
    """Find the limits that `score` would use with a column of prevalences, by their role."""
    if not isinstance(prevalence, str):
        return {}
    return limit_columns(Roles(names, {Role.PREVALENCE: prevalence}))


def refuse_stated_unit(prevalence: Column, *limits: str) -> None:
    """Raise if a column of prevalences, or a limit of it, has a unit in its name.

    A value of 0.5 there may mean 0.5% or 50%. A computed expression is always a fraction.
    """
    if isinstance(prevalence, pl.Expr):
        if not prevalence.meta.is_column():
            return
        prevalence = prevalence.meta.output_name()
    for name in (prevalence, *limits):
        if unit := stated_unit(name):
            raise PrevalenceError(
                f"the column {name!r} states a unit, but a prevalence must be a fraction: use "
                f"pl.col({name!r}) / {10**unit}, or a column of fractions whose name has no unit"
            )


def _checked(value: Column, role: str, domain: Domain, strict: bool) -> pl.Expr:
    return to_expr(defined(read(value, role, domain, strict=strict)), role).alias(str(role))


def only_value(prevalence: pl.Expr) -> pl.Expr:
    """Aggregate a group's prevalences to their one value. It raises if they differ."""
    rule = "prevalence must be the same in every row of a group: add its column to `by=`"
    return pl.coalesce(fail_where(prevalence.n_unique() > 1, rule), prevalence.first())


def warn_of_unused_prevalence(group_names: Iterable[str]) -> None:
    """Warn if the result shows a column of prevalences that it was not computed at."""
    for name in Roles(list(group_names)).usual(Role.PREVALENCE):
        warn(
            f"{name!r} only names the groups, and the result is at the rows' own prevalence: "
            f"to use that column, give `prevalence={name!r}`"
        )
