"""The `prevalence=` argument of the functions that take rows of predictions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import polars as pl

from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._errors import ArgumentTypeError, PrevalenceError, listing, warn
from polars_prevalence._graph.checks import LIMIT, PROBABILITY, Domain
from polars_prevalence._graph.inputs import Input, is_number, read
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._graph.terms import defined
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import as_list, collect, is_table, to_polars
from polars_prevalence._tables.header_words import stated_unit
from polars_prevalence._tables.roles import LIMITS, Role, Roles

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
            name = Roles(self.columns)[Role.PREVALENCE]
            assert name is not None
            found = read_limit_columns(self.columns, name, strict=True)
            values = collect(self.for_score.lazy().select(found)).get_columns()
            limits = [pl.lit(value.item(), pl.Float64) for value in values]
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
    if isinstance(prevalence, str | pl.Expr):
        return [Scenario(PREVALENCE, pl.col(PREVALENCE).first())]
    given: Any = prevalence
    if is_table(given):
        return _scenarios_of_table(collect(to_polars(given).lazy()))
    numbers = as_list(given)
    if not all(is_number(number) for number in numbers):
        raise ArgumentTypeError(
            "`prevalence=` must be a number, a list of numbers, a column, an expression or a "
            f"frame of scenarios, got {prevalence!r}"
        )
    return [Scenario(number, number) for number in numbers] or [Scenario()]


def _scenarios_of_table(table: pl.DataFrame) -> list[Scenario]:
    name = Roles(table.columns)[Role.PREVALENCE]
    if name is None:
        raise PrevalenceError(
            f"the scenarios need a 'prevalence' column, and have {listing(table.columns)}"
        )
    if table.is_empty():
        raise PrevalenceError("the table of scenarios has no rows: give at least one")
    values = collect(table.lazy().select(read_prevalence_column(name, strict=True))).to_series()
    return [
        Scenario(table.slice(row, 1), pl.lit(value, pl.Float64), table.columns)
        for row, value in enumerate(values)
    ]


def read_prevalence_column(prevalence: Column, *, strict: bool) -> pl.Expr:
    """Return a column of prevalences as floats, checked to lie between 0 and 1."""
    return _checked(prevalence, PREVALENCE, PROBABILITY, strict)


def read_limit_columns(names: Sequence[str], prevalence: Column, *, strict: bool) -> list[pl.Expr]:
    """Return any confidence limits of a column of prevalences, checked and named by their role."""
    columns = find_limit_columns(names, prevalence)
    return [_checked(name, role, LIMIT, strict) for role, name in columns.items()]


def find_limit_columns(names: Sequence[str], prevalence: Column | None) -> dict[str, str]:
    """Find the limits that `score` would use with a column of prevalences, by their role."""
    if not isinstance(prevalence, str):
        return {}
    roles = Roles(names, {Role.PREVALENCE: prevalence})
    found = {str(role): roles[role] for role in LIMITS[Role.PREVALENCE]}
    limits = {role: name for role, name in found.items() if name is not None}
    if len(limits) == 1:
        raise PrevalenceError(
            f"{listing(limits.values())} is one limit of {prevalence!r}, but no column is the "
            "other: add that one, or rename this"
        )
    return limits


def _checked(value: Column, role: str, domain: Domain, strict: bool) -> pl.Expr:
    return to_expr(defined(read(value, role, domain, strict=strict)), role).alias(role)


def only_value(prevalence: pl.Expr) -> pl.Expr:
    """Aggregate a group's prevalences to their one value. It raises if they differ."""
    rule = "prevalence must be the same in every row of a group: add its column to `by=`"
    return pl.coalesce(fail_where(prevalence.n_unique() > 1, rule), prevalence.first())


def warn_of_stated_unit(prevalence: Prevalence) -> None:
    """Warn if the name of a column of prevalences states a unit, such as percent."""
    if isinstance(prevalence, str) and stated_unit(prevalence) > 0:
        warn(
            f"bare numbers in {prevalence!r} are read as fractions, whatever its name says: "
            "1 percent must be 0.01"
        )


def warn_of_unused_prevalence(group_names: Iterable[str]) -> None:
    """Warn if the result shows a column of prevalences that it was not computed at."""
    for name in Roles(list(group_names)).usual(Role.PREVALENCE):
        warn(
            f"{name!r} only names the groups, and the result is at the rows' own prevalence: "
            f"to use that column, give `prevalence={name!r}`"
        )
