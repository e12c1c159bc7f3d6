"""The prevalence that `score` was given, as a term, and the rows that it adds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from polars_prevalence._catalogues.catalogue import Catalogue, from_percent
from polars_prevalence._errors import ArgumentTypeError, PrevalenceError, listing, warn
from polars_prevalence._graph.checks import ANY, PROBABILITY
from polars_prevalence._graph.inputs import Input, describe, is_number, read
from polars_prevalence._graph.terms import Term
from polars_prevalence._limits.proportions import Limits
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._tables.frames import Table, is_table, to_polars
from polars_prevalence._tables.naming import ColumnNames
from polars_prevalence._tables.roles import LIMITS, Role, Roles

Prevalence: TypeAlias = "Input | Iterable[float] | Table | None"


class TargetPrevalence(NamedTuple):
    """Where the tests will be used."""

    term: Term | None  # None: the counts' own prevalence
    limits: Limits | None = None
    written: bool = False  # whether the result needs a column to say what it was
    scenarios: pl.LazyFrame | None = None  # to cross the tests with
    carried: Sequence[str] = ()  # their columns in the result, but for the prevalence


def _given(value: Input, catalogue: Catalogue) -> Term:
    if "prevalence" in catalogue.percent:
        subject = describe("prevalence", value)
        return from_percent(read(value, "prevalence", ANY), subject, PROBABILITY, catalogue.strict)
    return read(value, "prevalence", PROBABILITY, strict=catalogue.strict)


def read_prevalence(
    prevalence: Prevalence, catalogue: Catalogue, names: ColumnNames, temporary: str
) -> TargetPrevalence:
    if prevalence is None:
        name = catalogue.roles[Role.PREVALENCE]
        if name is None:
            return TargetPrevalence(None)
        if not catalogue.has_true_negatives:
            warn(f"without true negatives the column {name!r} cannot be used, and is ignored")
            return TargetPrevalence(None)
        return _of_column(name, catalogue)
    if isinstance(prevalence, str):
        return _named(prevalence, catalogue)
    if isinstance(prevalence, pl.Expr) and prevalence.meta.is_column():
        return _named(prevalence.meta.output_name(), catalogue)._replace(written=True)
    if isinstance(prevalence, pl.Expr) or is_number(prevalence):
        return TargetPrevalence(_given(prevalence, catalogue), written=True)  # type: ignore[arg-type]
    if is_table(prevalence):
        scenarios = to_polars(prevalence).lazy()  # type: ignore[arg-type]
    elif isinstance(prevalence, Iterable):
        scenarios = _listed(list[Any](prevalence), catalogue)
    else:
        raise ArgumentTypeError(
            f"prevalence must be a number, column, expression, list or frame, got {prevalence!r}"
        )
    schema = scenarios.collect_schema()
    roles = Roles(schema)
    name = roles[Role.PREVALENCE]
    if name is None:
        raise PrevalenceError(
            f"the scenarios need a 'prevalence' column, and have {listing(schema)}"
        )
    renamed = {other: names.claim(other, "scenario") for other in schema if other != name}
    given: dict[str, str | None] = {
        role: renamed.get(roles[role] or "") for role in LIMITS[Role.PREVALENCE]
    }
    scenarios = scenarios.rename({**renamed, name: temporary})
    table = catalogue.beside(scenarios.collect_schema(), given)
    place = _of_column(temporary, table, "prevalence of a scenario")
    return place._replace(written=True, scenarios=scenarios, carried=list(renamed.values()))


def warn_of_unit(name: str) -> None:
    warn(
        f"{name!r} is read as a fraction, whatever its header says: for percentages, give "
        "`percent=['prevalence']`"
    )


def _of_column(name: str, table: Catalogue, shown: str = "") -> TargetPrevalence:
    if table.hides_unit(Role.PREVALENCE, name):
        warn_of_unit(name)
    term = table.read(Role.PREVALENCE, name, PROBABILITY, shown=shown)
    return TargetPrevalence(term, table.limits(Role.PREVALENCE, PROBABILITY))


def _named(name: str, catalogue: Catalogue) -> TargetPrevalence:
    if name in catalogue.schema:
        given = {**catalogue.roles.given, Role.PREVALENCE: name}
        return _of_column(name, catalogue.beside(catalogue.schema, given))
    if name in ("phi_e", "phi_n"):
        (threshold,) = catalogue.each(lambda test: (METRICS[name].term(test),))
        return TargetPrevalence(threshold, written=True)
    raise PrevalenceError(
        f"prevalence: there is no column {name!r} among {listing(catalogue.schema)}. "
        "Give a number such as 0.01, a column, 'phi_e' or 'phi_n'"
    )


def _listed(values: list[float], catalogue: Catalogue) -> pl.LazyFrame:
    if not values or not all(map(is_number, values)):
        raise PrevalenceError(
            f"a list of prevalences must hold one or more numbers, got {values!r}"
        )
    for value in values:
        _given(value, catalogue)  # literals raise at once
    return pl.LazyFrame({"prevalence": [float(value) for value in values]})
