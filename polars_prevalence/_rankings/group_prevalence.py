"""The prevalence at which a ranking is judged: one value for each group of rows."""

from __future__ import annotations

from typing import NamedTuple

import polars as pl

from polars_prevalence._evidence.diagnostic_test import Test, from_cells, read_prevalence
from polars_prevalence._evidence.evidence import Evidence
from polars_prevalence._graph.inputs import Input
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._graph.terms import ONE, Term, defined, opaque


class GroupPrevalence(NamedTuple):
    """A prevalence and any limits, as checked expressions with one value for each group."""

    value: pl.Expr
    limits: tuple[pl.Expr, pl.Expr] | None = None

    def apply_to(self, test: Test) -> Test:
        """Return the test at this prevalence."""
        if self.limits is None:
            return test.at(opaque(self.value))
        lower, upper = self.limits
        return test.at(opaque(self.value), (opaque(lower), opaque(upper)))

    @property
    def evidence(self) -> Evidence:
        """What is known of the prevalence, which is the same for any test at it."""
        return self.apply_to(from_cells([ONE] * 4, strict=True)).evidence[-1]

    def as_fields(self) -> dict[str, pl.Expr]:
        """Return fields that carry the prevalence into a struct, where columns cannot be read."""
        fields = {"prevalence": self.value}
        if self.limits is not None:
            fields["prevalence_lower"], fields["prevalence_upper"] = self.limits
        return fields

    def from_fields(self) -> GroupPrevalence:
        """Return the same prevalence, as it is read inside a struct that has `as_fields`."""
        if self.limits is None:
            return GroupPrevalence(pl.field("prevalence"))
        limits = (pl.field("prevalence_lower"), pl.field("prevalence_upper"))
        return GroupPrevalence(pl.field("prevalence"), limits)


def read_group_prevalence(
    prevalence: Input, limits: tuple[Input, Input] | None, *, strict: bool
) -> GroupPrevalence:
    """Check a prevalence and any limits. A column must be constant within each group."""
    checked, checked_limits = read_prevalence(prevalence, limits, strict=strict)
    value = _one_per_group(checked, "prevalence")
    if checked_limits is None:
        return GroupPrevalence(value)
    lower = _one_per_group(checked_limits[0], "prevalence_lower")
    upper = _one_per_group(checked_limits[1], "prevalence_upper")
    return GroupPrevalence(value, (lower, upper))


def _one_per_group(term: Term, role: str) -> pl.Expr:
    """Return the group's value of an input. It raises if the group has more than one."""
    values = to_expr(defined(term), role)
    failure = fail_where(values.n_unique() > 1, f"{role} must be the same in every row of a group")
    return pl.coalesce(failure, values.first())
