"""Read the columns of a table of tests as checked Float64 terms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from polars_prevalence._errors import InvalidValueError, PrevalenceError
from polars_prevalence._evidence.proportions import USUAL_LEVEL, Limits
from polars_prevalence._graph.checks import TARGET, Domain, in_range, refuse
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._graph.terms import UNKNOWN, Op, Term, either, from_column, opaque, where
from polars_prevalence._graph.type_checks import NUMERIC_RULE
from polars_prevalence._tables.header_words import stated_level, stated_unit
from polars_prevalence._tables.roles import (
    ALL_RATES,
    LEVELS,
    LIMITS,
    PARSED,
    PREVALENCE_AND_LIMITS,
    VARIANCE_OF,
    Columns,
    ExactRoles,
    Percent,
    Role,
    Roles,
    Unlisted,
    find_roles,
    percent_roles,
)


@dataclass(frozen=True, kw_only=True)
class RoleReader:
    """A table's columns, and the options by which their values are read.

    Several methods take `rows`: a condition for the rows that use the column, or None for all
    rows. The other rows read as null, so whatever they hold cannot cause an error.
    """

    schema: pl.Schema
    roles: Roles
    percent: frozenset[str]  # the roles that hold percentages
    strict: bool  # whether an invalid value raises, or gives null
    wants_limits: bool  # if not, the columns that only intervals need are not looked for
    in_place: bool = False
    """Whether the terms go on the caller's own frame, which has no column of `Roles.computed`."""
    refused: tuple[Term, str] | None = None
    """A condition for rows that are invalid whatever they hold, and the reason."""
    _columns: dict[Role, str | None] = field(default_factory=dict, init=False)

    @property
    def own_schema(self) -> pl.Schema:
        """The caller's columns, without those computed from the expressions in `columns=`."""
        computed = self.roles.computed
        return pl.Schema(
            {name: dtype for name, dtype in self.schema.items() if name not in computed}
        )

    def column_of(self, role: Role) -> str | None:
        """Return the name of a role's column, or None. Each role is looked up once."""
        if role not in self._columns:
            self._columns[role] = self.roles[role]
        return self._columns[role]

    def expr(self, name: str) -> pl.Expr:
        """Return the expression that gives one of the schema's columns."""
        if self.in_place and name in self.roles.computed:
            return self.roles.computed[name]
        return column(name)

    def read(
        self, role: Role, name: str, domain: Domain, rows: Term | None = None, subject: str = ""
    ) -> Term:
        """Return a column, checked to lie in the domain. A percentage becomes a fraction.

        `subject` is what an error calls the column: by default, its role and its name.
        """
        subject = subject or self.roles.describe(role, name)
        value = self.as_float(role, name, rows, subject)
        # A variance is never read without its cell, whose check then covers it.
        if self.refused and role not in VARIANCE_OF:
            value = refuse(value, *self.refused, strict=self.strict)
        if role in self.percent:
            in_percent = Domain(0, 100 * domain.high, "a percentage between 0 and 100")
            return in_range(value, subject, in_percent, strict=self.strict) / 100
        return in_range(value, subject, domain, strict=self.strict)

    def as_float(self, role: Role, name: str, rows: Term | None = None, subject: str = "") -> Term:
        """Return a column as Float64. Its type is checked, but not its range."""
        dtype = self.schema[name]
        if dtype.is_numeric() or dtype == pl.Null:
            is_computed_here = self.in_place and name in self.roles.computed
            value = opaque(self.expr(name)) if is_computed_here else from_column(name)
            if dtype != pl.Float64:
                value = Term(Op.FLOAT, value)
            return value if rows is None else where(rows, value)
        complaint = f"{subject or self.roles.describe(role, name)} has type {dtype}: {NUMERIC_RULE}"
        if rows is None:
            raise InvalidValueError(complaint)
        # A column of text is a mistake only if a row that needs it has something in it.
        is_filled = opaque(self.expr(name).is_not_null().cast(pl.Float64)) > 0
        return refuse(UNKNOWN, rows & is_filled, complaint, strict=self.strict)

    def limits(self, quantity: Role, domain: Domain, rows: Term | None = None) -> Limits | None:
        """Return the table's limits of a rate or the prevalence, if wanted, or else None.

        One limit without the other is an error, unless only some rows would use it.
        """
        if not self.wants_limits:
            return None
        if rows is None:
            found = self.all_or_none(LIMITS[quantity], f"one limit of {quantity}", "the other")
        else:
            found = self.roles.all_of(LIMITS[quantity])
        if found is None:
            return None
        lower, upper = (self.read(role, name, domain, rows) for role, name in found.items())
        return lower, upper

    def level_of_limits(self, rate: Role) -> Term | float:
        """Return the confidence level of a rate's published limits.

        A column may give it for each row. Otherwise it is what a header says, or else 95%.
        """
        if not self.wants_limits:
            return USUAL_LEVEL
        headers = [
            self.roles.headers.get(name, name) for name in map(self.column_of, LIMITS[rate]) if name
        ]
        stated = next(filter(None, map(stated_level, headers)), USUAL_LEVEL)
        name = self.column_of(LEVELS[rate])
        if name is None and self.prediction_limits(rate):  # what is left of a result of `pool`
            name = self.column_of(Role.CONFIDENCE)
        if name is None or (name != LEVELS[rate] and not self.schema[name].is_numeric()):
            return stated
        levels = self.read(LEVELS[rate], name, TARGET)
        return either(levels.is_known(), levels, stated)

    def prediction_limits(self, rate: Role) -> Limits | None:
        """Return a rate's prediction limits, if the table has those of `pool` without its model."""
        names = [f"{rate}_prediction_{end}" for end in ("lower", "upper")]
        if self.column_of(Role.LOGIT_COVARIANCE) or not all(name in self.schema for name in names):
            return None
        lower, upper = (opaque(column(name).cast(pl.Float64, strict=False)) for name in names)
        return lower, upper

    def with_unit_of_prevalence(self, name: str) -> RoleReader:
        """Return the reader for this column of prevalences. Raise if its unit is in doubt."""
        unit = stated_unit(name)
        if not (unit and isinstance(self.percent, Unlisted)):
            return self
        if unit == 2 and self.percent is ALL_RATES:  # the header and `percent=True` agree
            return replace(self, percent=self.percent.union(PREVALENCE_AND_LIMITS))
        remedy = "list it, as in `percent=['prevalence']`" if unit == 2 else "divide them first"
        raise PrevalenceError(
            f"the header {name!r} states a unit. If the values are in that unit, {remedy}. If they "
            "are fractions, so that 0.5 is one half, give `percent=False` or rename the column"
        )

    def all_or_none(self, roles: Sequence[Role], part: str, rest: str) -> dict[Role, str] | None:
        """Return the columns of roles that go together, or None if the table has none of them.

        If it has only some, the error reads: "'x' is `part`, but no column is `rest`".
        """
        found = {}
        absent = []
        for role in roles:
            name = self.column_of(role)
            if name is None:
                absent.append(role)
            else:
                found[role] = name
        if found and absent:
            present = next(iter(found.values()))
            raise PrevalenceError(
                f"{present!r} is {part}, but no column is {rest}: name it "
                f"with `columns={{{absent[0]!r}: 'NAME'}}`"
            )
        return found or None

    def has_unapplied_unit(self, role: Role, name: str) -> bool:
        """Return whether a header states a unit, such as %, that nothing has converted."""
        is_settled = isinstance(self.percent, ExactRoles) or role in self.percent
        return not is_settled and stated_unit(name) > 0


def open_table(
    frame: pl.LazyFrame,
    columns: Columns,
    percent: Percent,
    *,
    strict: bool,
    wants_limits: bool,
    headers: Mapping[str, str] | None = None,
) -> tuple[pl.LazyFrame, RoleReader]:
    """Return the frame with any columns that `columns` computes, and the reader of that frame."""
    source, roles = find_roles(frame, columns, headers)
    in_percent = percent_roles(percent)
    for role in () if isinstance(in_percent, ExactRoles) else sorted(in_percent):
        if role + PARSED in roles.names and role not in roles.given:
            raise PrevalenceError(
                f"pp.scan has read the {role} already, into {role + PARSED!r}: give `percent=` to "
                "it if need be, and not here"
            )
    reader = RoleReader(
        schema=source.collect_schema(),
        roles=roles,
        percent=in_percent,
        strict=strict,
        wants_limits=wants_limits,
    )
    return source, reader
