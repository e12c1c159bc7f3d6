"""Read `prevalence=`: one value for each row, or several scenarios to cross the rows with.

A *scenario* is one prevalence, perhaps with labels such as a region. A `Term` is a formula over a
table's columns, which becomes a Polars expression or compiled code later (see `_graph/terms.py`).

A number, a list of numbers and a computed expression are fractions. `percent=` applies only to a
column: one of the table, or one of a frame of scenarios.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias, cast

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, PrevalenceError, listing
from polars_prevalence._evidence.catalogue import Catalogue
from polars_prevalence._evidence.proportions import Limits
from polars_prevalence._evidence.role_reader import RoleReader
from polars_prevalence._graph.checks import PROBABILITY
from polars_prevalence._graph.inputs import Input, is_number, read
from polars_prevalence._graph.terms import Term
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._tables.columns import Column, resolve_column, selects_columns
from polars_prevalence._tables.frames import Table, as_list, is_table, to_polars
from polars_prevalence._tables.header_words import stated_unit
from polars_prevalence._tables.naming import ColumnNames
from polars_prevalence._tables.roles import LIMITS, Role, Roles

Prevalence: TypeAlias = "Input | Iterable[float] | Table | None"

THRESHOLD_WORDS = ("phi_e", "phi_n")
"""Words that `prevalence=` takes: where each test's PPV curve, or its NPV curve, bends most."""


def checked_prevalence(
    prevalence: Prevalence, *, strict: bool = True
) -> Column | float | list[float] | pl.LazyFrame | None:
    """Return the argument `prevalence=` in one of its five forms, with any numbers checked."""
    if prevalence is None or isinstance(prevalence, str | pl.Expr):
        return prevalence
    if is_table(prevalence):
        return to_polars(cast(Table, prevalence)).lazy()
    numbers = as_list(prevalence)
    if not numbers or not all(map(is_number, numbers)):
        raise ArgumentTypeError(
            "`prevalence=` must be a number, a list of one or more numbers, a column or an "
            f"expression, got {prevalence!r}. To name the scenarios, give a frame with a "
            "'prevalence' column"
        )
    for number in numbers:
        read(number, "prevalence", PROBABILITY, strict=strict)  # raises before any row is read
    fractions = [float(number) for number in numbers]
    return fractions[0] if is_number(prevalence) else fractions


def scenario_columns(
    names: Collection[str], *, wants_limits: bool, may_state_unit: bool = False
) -> dict[Role, str]:
    """Find the prevalence among the columns of a frame of scenarios, and any wanted limits."""
    roles = Roles(names)
    name = roles[Role.PREVALENCE]
    if name is None:
        raise PrevalenceError(
            f"the scenarios need a 'prevalence' column, and have {listing(names)}"
        )
    if stated_unit(name) and not may_state_unit:
        raise PrevalenceError(
            f"the scenarios' column {name!r} states a unit: give fractions, such as 0.01 for 1 "
            "percent, in a column named 'prevalence'"
        )
    return {Role.PREVALENCE: name} | (limit_columns(roles) if wants_limits else {})


def limit_columns(roles: Roles) -> dict[Role, str]:
    """Return the columns of the prevalence's two confidence limits, or neither."""
    limits = {role: name for role in LIMITS[Role.PREVALENCE] if (name := roles[role])}
    if len(limits) == 1:
        raise PrevalenceError(
            f"{listing(limits.values())} is one limit of {roles[Role.PREVALENCE]!r}, but no column "
            "is the other: add that one, or rename this"
        )
    return limits


class TargetPrevalence(NamedTuple):
    """The prevalence at which the tests will be used."""

    term: Term | None  # the checked prevalence; None to use that of each row's own counts
    limits: Limits | None = None
    needs_column: bool = False  # whether the result gets a new column that shows it
    scenarios: pl.LazyFrame | None = None  # to cross the tests with
    scenario_labels: Sequence[str] = ()  # the scenarios' other columns, as the result names them


def read_prevalence(
    prevalence: Prevalence, catalogue: Catalogue, names: ColumnNames, prefix: str
) -> TargetPrevalence:
    """Return what the argument `prevalence=` of `score` stands for.

    `names` holds the result's column names so far. A column of the scenarios is added to it, under
    another name if its own is taken. `prefix` starts the name of a temporary column.
    """
    reader = catalogue.reader
    given = checked_prevalence(prevalence, strict=reader.strict)
    if given is None:
        return _from_table(catalogue)
    if isinstance(given, str):
        return _from_name(given, catalogue)
    if isinstance(given, pl.Expr):
        return _from_expression(given, catalogue)
    if isinstance(given, pl.LazyFrame):
        return _from_scenarios(given, reader, names, prefix)
    if isinstance(given, list):
        fractions = pl.LazyFrame({"prevalence": given})
        return _from_scenarios(fractions, replace(reader, percent=frozenset()), names, prefix)
    return _from_fraction(given, reader)


def _from_table(catalogue: Catalogue) -> TargetPrevalence:
    """Use the table's prevalence column if it has one, and else the counts' own prevalence."""
    reader = catalogue.reader
    name = reader.column_of(Role.PREVALENCE)
    if name is None:
        return TargetPrevalence(None)
    if not catalogue.has_true_negatives:
        raise PrevalenceError(
            f"without true negatives, the counts cannot be moved to the prevalence in {name!r}. "
            "Give tn, or use their own with `columns={'prevalence': None}`"
        )
    # An expression in `columns=` lives in a temporary column, which the result does not keep.
    from_expression = name in reader.roles.computed
    return _from_column(name, reader)._replace(needs_column=from_expression)


def _from_name(name: str, catalogue: Catalogue) -> TargetPrevalence:
    """Use the column of this name, or else the prevalence threshold of this name."""
    reader = catalogue.reader
    if name in reader.schema:
        given = {**reader.roles.given, Role.PREVALENCE: name}
        roles = Roles(reader.schema, given, reader.roles.computed, reader.roles.headers)
        return _from_column(name, replace(reader, roles=roles))
    if name in THRESHOLD_WORDS:
        (threshold,) = catalogue.for_each_row(lambda test: (METRICS[name].term(test),))
        return TargetPrevalence(threshold, needs_column=True)
    raise PrevalenceError(
        f"prevalence: there is no column {name!r} among {listing(reader.own_schema)}. "
        "Give a number such as 0.01, a column, 'phi_e' or 'phi_n'"
    )


def _from_expression(expr: pl.Expr, catalogue: Catalogue) -> TargetPrevalence:
    """Use an expression.

    One that only picks a column, such as ``pl.col("p")`` or ``cs.ends_with("p")``, is treated like
    that column's name, so the column's confidence limits are used too. ``pl.col("p") / 2`` is not.
    """
    if expr.meta.is_column():
        name = expr.meta.output_name()
    else:
        name, _ = resolve_column(catalogue.reader.own_schema, "prevalence", expr)
    if selects_columns(expr):
        return _from_name(name, catalogue)._replace(needs_column=True)
    return _from_fraction(expr, catalogue.reader)


def _from_fraction(fraction: float | pl.Expr, reader: RoleReader) -> TargetPrevalence:
    """Use a number or a computed expression."""
    term = read(fraction, "prevalence", PROBABILITY, strict=reader.strict)
    return TargetPrevalence(term, needs_column=True)


def _from_column(name: str, reader: RoleReader, subject: str = "") -> TargetPrevalence:
    """Use a column, with its limits if it has any. `subject` is what an error calls it."""
    reader = reader.with_unit_of_prevalence(name)
    term = reader.read(Role.PREVALENCE, name, PROBABILITY, subject=subject)
    return TargetPrevalence(term, reader.limits(Role.PREVALENCE, PROBABILITY))


def _from_scenarios(
    scenarios: pl.LazyFrame, reader: RoleReader, names: ColumnNames, prefix: str
) -> TargetPrevalence:
    """Use a frame of scenarios. Its columns are renamed so that none clashes with the tests'."""
    schema = scenarios.collect_schema()
    found = scenario_columns(schema, wants_limits=reader.wants_limits, may_state_unit=True)
    prevalence_column = found.pop(Role.PREVALENCE)
    reader = reader.with_unit_of_prevalence(prevalence_column)
    new_names = {
        name: names.claim(name, "scenario") for name in schema if name != prevalence_column
    }
    limits: dict[str, str | None] = dict.fromkeys(LIMITS[Role.PREVALENCE])
    limits |= {role: new_names[name] for role, name in found.items()}

    temporary = f"{prefix}prevalence"
    scenarios = scenarios.rename({**new_names, prevalence_column: temporary})
    schema = scenarios.collect_schema()
    scenario_reader = replace(reader, schema=schema, roles=Roles(schema, limits))
    target = _from_column(temporary, scenario_reader, "prevalence of a scenario")
    return target._replace(
        needs_column=True, scenarios=scenarios, scenario_labels=list(new_names.values())
    )
