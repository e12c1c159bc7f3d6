"""Read `prevalence=`: one value for each row, or several scenarios to cross the rows with.

A *scenario* is one prevalence, perhaps with labels such as a region. A `Term` is a formula over a
table's columns, which becomes a Polars expression or compiled code later (see `_graph/terms.py`).
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias, cast

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, PrevalenceError, listing, warn
from polars_prevalence._evidence.catalogue import Catalogue
from polars_prevalence._evidence.proportions import Limits
from polars_prevalence._evidence.role_reader import RoleReader, from_percent
from polars_prevalence._graph.checks import ANY, PROBABILITY
from polars_prevalence._graph.inputs import Input, describe, is_number, read
from polars_prevalence._graph.terms import Term
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._tables.columns import resolve_column, selects_columns
from polars_prevalence._tables.frames import Table, is_table, to_polars
from polars_prevalence._tables.naming import ColumnNames
from polars_prevalence._tables.roles import LIMITS, Role, Roles, warn_of_ambiguous_prevalence

Prevalence: TypeAlias = "Input | Iterable[float] | Table | None"

THRESHOLD_WORDS = ("phi_e", "phi_n")
"""Words that `prevalence=` takes: where each test's PPV curve, or its NPV curve, bends most."""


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
    if prevalence is None:
        return _from_table(catalogue)
    if isinstance(prevalence, str):
        return _from_name(prevalence, catalogue)
    if isinstance(prevalence, pl.Expr):
        return _from_expression(prevalence, catalogue)
    if is_number(prevalence):
        term = _checked(cast(float, prevalence), reader)
        warn_of_ambiguous_prevalence(prevalence, reader.percent, read_as_percent=True)
        return TargetPrevalence(term, needs_column=True)
    if is_table(prevalence):
        return _from_scenarios(to_polars(cast(Table, prevalence)).lazy(), reader, names, prefix)
    if isinstance(prevalence, Iterable):
        scenarios = _as_scenarios(list[Any](prevalence), reader)
        return _from_scenarios(scenarios, reader, names, prefix)
    raise ArgumentTypeError(
        f"prevalence must be a number, column, expression, list or frame, got {prevalence!r}"
    )


def warn_of_unit(name: str) -> None:
    """Warn that a prevalence column's header states a unit which is not applied."""
    warn(
        f"{name!r} is read as a fraction, whatever its header says: for percentages, give "
        "`percent=['prevalence']`"
    )


def _from_table(catalogue: Catalogue) -> TargetPrevalence:
    """Use the table's prevalence column if it has one, and else the counts' own prevalence."""
    reader = catalogue.reader
    name = reader.column_of(Role.PREVALENCE)
    if name is None:
        return TargetPrevalence(None)
    if not catalogue.has_true_negatives:
        warn(f"without true negatives the column {name!r} cannot be used, and is ignored")
        return TargetPrevalence(None)
    # An expression in `columns=` lives in a temporary column, which the result does not keep.
    from_expression = name in reader.roles.computed
    return _from_column(name, reader)._replace(needs_column=from_expression)


def _from_name(name: str, catalogue: Catalogue) -> TargetPrevalence:
    """Use the column of this name, or else the prevalence threshold of this name."""
    reader = catalogue.reader
    if name in reader.schema:
        given = {**reader.roles.given, Role.PREVALENCE: name}
        roles = Roles(reader.schema, given, reader.roles.computed)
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
    return TargetPrevalence(_checked(expr, catalogue.reader), needs_column=True)


def _from_column(name: str, reader: RoleReader, subject: str = "") -> TargetPrevalence:
    """Use a column, with its limits if it has any. `subject` is what an error calls it."""
    if reader.has_unapplied_unit(Role.PREVALENCE, name):
        warn_of_unit(name)
    term = reader.read(Role.PREVALENCE, name, PROBABILITY, subject=subject)
    return TargetPrevalence(term, reader.limits(Role.PREVALENCE, PROBABILITY))


def _from_scenarios(
    scenarios: pl.LazyFrame, reader: RoleReader, names: ColumnNames, prefix: str
) -> TargetPrevalence:
    """Use a frame of scenarios. Its columns are renamed so that none clashes with the tests'."""
    schema = scenarios.collect_schema()
    roles = Roles(schema)
    prevalence_column = roles[Role.PREVALENCE]
    if prevalence_column is None:
        raise PrevalenceError(
            f"the scenarios need a 'prevalence' column, and have {listing(schema)}"
        )
    if reader.has_unapplied_unit(Role.PREVALENCE, prevalence_column):
        warn_of_unit(prevalence_column)
    new_names = {
        name: names.claim(name, "scenario") for name in schema if name != prevalence_column
    }
    limit_columns: dict[str, str | None] = {}
    for role in LIMITS[Role.PREVALENCE]:
        name = roles[role]
        limit_columns[role] = None if name is None else new_names[name]

    temporary = f"{prefix}prevalence"
    scenarios = scenarios.rename({**new_names, prevalence_column: temporary})
    schema = scenarios.collect_schema()
    scenario_reader = replace(reader, schema=schema, roles=Roles(schema, limit_columns))
    target = _from_column(temporary, scenario_reader, "prevalence of a scenario")
    return target._replace(
        needs_column=True, scenarios=scenarios, scenario_labels=list(new_names.values())
    )


def _as_scenarios(values: list[float], reader: RoleReader) -> pl.LazyFrame:
    """Check a list of prevalences, and return it as a frame of scenarios."""
    if not values or not all(map(is_number, values)):
        raise PrevalenceError(
            f"a list of prevalences must hold one or more numbers, got {values!r}. "
            "To name the scenarios, give a frame with a 'prevalence' column"
        )
    for value in values:
        _checked(value, reader)  # an invalid number raises here, before any row is read
    warn_of_ambiguous_prevalence(values, reader.percent, read_as_percent=True)
    return pl.LazyFrame({"prevalence": [float(value) for value in values]})


def _checked(value: Input, reader: RoleReader) -> Term:
    """Return a number or an expression as a checked fraction."""
    if Role.PREVALENCE in reader.percent:
        percentage = read(value, "prevalence", ANY)
        subject = describe("prevalence", value)
        return from_percent(percentage, subject, PROBABILITY, strict=reader.strict)
    return read(value, "prevalence", PROBABILITY, strict=reader.strict)
