"""The tests that a table's rows describe: by counts, by rates, or each row by what it has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import polars as pl

from polars_prevalence._errors import InvalidValueError, PrevalenceError, UnavailableError, warn
from polars_prevalence._graph.checks import COUNT, FINITE, LIMIT, RATE, Domain, in_range, refuse
from polars_prevalence._graph.inputs import describe, raise_if_literal_fails
from polars_prevalence._graph.polars_errors import NUMERIC_RULE
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._graph.terms import (
    UNKNOWN,
    Op,
    Term,
    either,
    every,
    from_column,
    opaque,
    where,
)
from polars_prevalence._limits.count_table import VARIANCES
from polars_prevalence._limits.diagnostic_test import NO_LIMITS, Test, from_cells, from_rates
from polars_prevalence._limits.evidence import Published
from polars_prevalence._limits.pooled import Pooled, from_one_study, from_pool
from polars_prevalence._limits.proportions import Limits
from polars_prevalence._metrics.state import Needs
from polars_prevalence._tables.header_words import stated_unit
from polars_prevalence._tables.roles import (
    COUNTS,
    ERRORS,
    LIMIT_OF,
    LIMITS,
    POOLED,
    RATES,
    SHARES_NOT_PEOPLE,
    SIZES,
    VARIANCE_OF,
    Columns,
    ExactRoles,
    Role,
    Roles,
)


def from_percent(value: Term, subject: str, domain: Domain, strict: bool) -> Term:
    scaled = Domain(0, 100 * domain.high, "a percentage between 0 and 100")
    return raise_if_literal_fails(in_range(value, subject, scaled, strict=strict)) / 100


class Variant(NamedTuple):
    """One reading of the table, for the rows where it applies."""

    test: Test
    rows: Term | None  # None: every row that an earlier variant did not take


class Catalogue:
    def __init__(
        self,
        schema: pl.Schema,
        roles: Roles,
        percent: frozenset[str],
        *,
        strict: bool,
        limits: bool,
    ) -> None:
        self.schema, self.roles, self.percent = schema, roles, percent
        self.strict, self._wants_limits = strict, limits

    def beside(self, schema: pl.Schema, columns: Columns) -> Catalogue:
        """Another table, or other roles, read by the same rules."""
        roles = Roles(schema, columns)
        return Catalogue(schema, roles, self.percent, strict=self.strict, limits=self._wants_limits)

    def hides_unit(self, role: Role, name: str) -> bool:
        """Whether a header states a unit that neither a reader nor the caller has dealt with."""
        settled = isinstance(self.percent, ExactRoles) or role in self.percent
        return not settled and stated_unit(name) > 0

    def _raw(self, role: Role, name: str, rows: Term | None = None, shown: str = "") -> Term:
        """A column as floats. If `rows` is given, only those can make it fail."""
        dtype, source = self.schema[name], from_column(name)
        if dtype.is_numeric() or dtype == pl.Null:
            value = source if dtype == pl.Float64 else Term(Op.FLOAT, source)
            return value if rows is None else where(rows, value)
        complaint = f"{shown or describe(role, name)} has type {dtype}: {NUMERIC_RULE}"
        if rows is None:
            raise InvalidValueError(complaint)
        present = opaque(column(name).is_not_null().cast(pl.Float64))
        return refuse(UNKNOWN, rows & (present > 0), complaint, strict=self.strict)

    def read(
        self, role: Role, name: str, domain: Domain, rows: Term | None = None, shown: str = ""
    ) -> Term:
        value, subject = self._raw(role, name, rows, shown), shown or describe(role, name)
        if role in self.percent:
            return from_percent(value, subject, domain, self.strict)
        return in_range(value, subject, domain, strict=self.strict)

    def limits(self, of: Role, domain: Domain, rows: Term | None = None) -> Limits | None:
        if not self._wants_limits:
            return None
        found = self._whole(LIMITS[of], f"one limit of {of}", "the other", required=rows is None)
        if found is None:
            return None
        lower, upper = (self.read(role, name, domain, rows) for role, name in found.items())
        return lower, upper

    def _whole(
        self, roles: Sequence[Role], what: str, rest: str, *, required: bool
    ) -> dict[Role, str] | None:
        """The columns of roles that go together. Some without the others is a mistake."""
        found = self.roles.all_of(roles)
        present = [name for role in roles if (name := self.roles[role])]
        if present and not found and required:
            absent = next(role for role in roles if self.roles[role] is None)
            raise PrevalenceError(
                f"{present[0]!r} is {what}, but no column is {rest}: name it "
                f"with `columns={{{absent!r}: 'NAME'}}`"
            )
        return found

    def _by_rates(self, names: dict[Role, str], rows: Term | None) -> list[Variant]:
        """For the given rows, or all: as published or, in a result of `pool`, as pooled."""
        a, b = (self.read(role, name, RATE, rows) for role, name in names.items())
        a_limits, b_limits = (self.limits(rate, LIMIT, rows) or NO_LIMITS for rate in RATES)
        printed = from_rates(a, b, a_limits, b_limits, strict=self.strict, likely=not self._pooled)
        if not self._pooled:
            return [Variant(printed, None)]
        read = {
            role: self.read(role, name, FINITE if role is Role.LOGIT_COVARIANCE else COUNT, rows)
            for role, name in self._pooled.items()
        }
        studies = read[Role.STUDIES]
        x, y = (
            Pooled(share=of.share, error=read[error], studies=studies, people=read[size])
            for of, error, size in zip(printed.evidence, ERRORS, SIZES, strict=True)
        )
        return [
            Variant(printed, ~studies.is_known()),
            Variant(from_one_study(x, y, strict=self.strict), studies <= 1),
            Variant(from_pool(x, y, read[Role.LOGIT_COVARIANCE], strict=self.strict), None),
        ]

    @cached_property
    def _pooled(self) -> dict[Role, str] | None:
        if not (self._wants_limits and self.roles[Role.LOGIT_COVARIANCE]):
            return None
        return self._whole(POOLED, "part of a pooled result", "the rest", required=True)

    def _by_counts(self, names: dict[Role, str]) -> Test:
        cells = [self.read(role, name, COUNT) for role, name in names.items()]
        roles = [Role(VARIANCES[cell]) for cell in names] if self._wants_limits else []
        found = self._whole(roles, "the variance of a weighted cell", "another's", required=True)
        variances = [self.read(role, name, COUNT) for role, name in (found or {}).items()]
        if roles and any(map(self.hides_unit, names, names.values())):
            warn(SHARES_NOT_PEOPLE)
            variances = [UNKNOWN] * len(cells)
        return from_cells(cells, variances, strict=self.strict)

    @cached_property
    def variants(self) -> list[Variant]:
        cells, rates = self.roles.all_of(COUNTS), self.roles.all_of(RATES)
        if cells and rates:
            uncounted = ~every(self._raw(role, name).is_known() for role, name in cells.items())
            a, b = (self._raw(role, name, uncounted).is_known() for role, name in rates.items())
            rated = (
                Variant(test, a | b if rows is None else (a | b) & rows)
                for test, rows in self._by_rates(rates, uncounted)
            )
            return [*rated, Variant(self._by_counts(cells), None)]
        if rates:
            return self._by_rates(rates, None)
        cells = cells or self.roles.all_of(COUNTS[:3])
        if cells:
            return [Variant(self._by_counts(cells), None)]
        raise self.roles.missing_error()

    @property
    def principal(self) -> Test:
        """The test of most rows, which decides what may be asked."""
        return self.variants[-1].test

    @property
    def has_counts(self) -> bool:
        return Needs.COUNTS in self.principal.has

    @property
    def has_true_negatives(self) -> bool:
        return Needs.TRUE_NEGATIVES in self.principal.has

    @property
    def published(self) -> list[Published]:
        """The rates that come with limits."""
        evidence = self.variants[0].test.evidence
        return [e for e in evidence if isinstance(e, Published) and e.lower is not NO_LIMITS[0]]

    @property
    def has_evidence(self) -> bool:
        return self.has_counts or bool(self.published or self._pooled)

    def columns_used(self) -> dict[Role, str]:
        """The column of each role that scoring with limits could read."""
        used = [*COUNTS, *VARIANCE_OF, *LIMITS, *LIMIT_OF, *(self._pooled or ())]
        return {role: name for role in used if (name := self.roles[role])}

    def each(self, compute: Callable[[Test], tuple[Term, ...]]) -> tuple[Term, ...]:
        """Terms for every row, from whichever variant the row uses."""
        *others, (main, _) = self.variants
        result = compute(main)
        for test, rows in reversed(others):
            assert rows is not None
            try:
                result = tuple(
                    either(rows, *pair) for pair in zip(compute(test), result, strict=True)
                )
            except UnavailableError:
                result = tuple(where(~rows, term) for term in result)
        return result
