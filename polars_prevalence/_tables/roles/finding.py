"""Find the column for each role: from the caller's `columns=`, or else by its header."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import TypeAlias

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, OptionError, PrevalenceError, listing
from polars_prevalence._graph.inputs import describe
from polars_prevalence._tables.columns import Column, resolve_column, selects_columns
from polars_prevalence._tables.header_words import normalized_header, says_interval
from polars_prevalence._tables.naming import temporary_prefix
from polars_prevalence._tables.roles.definitions import (
    COUNTS,
    LIMIT_OF,
    PARSED,
    RATES,
    VARIANCE_OF,
    Role,
)
from polars_prevalence._tables.roles.headers import all_names, limit_names, usual_names

Columns: TypeAlias = Mapping[str, Column | None] | None
"""From role to a column's name or an expression. None says that the role has no column."""


def read_columns(columns: Columns) -> dict[str, Column | None]:
    """Return the argument `columns=` as a dict, having checked that each key is a role."""
    try:
        given = dict(columns or {})
    except (TypeError, ValueError):
        raise ArgumentTypeError(
            "`columns=` must be a dict from role to column, such as {'sensitivity': 'Se'}, "
            f"got {columns!r}"
        ) from None
    for role in given:
        if role not in list(Role):
            raise OptionError(f"{role!r} is not a role: use {', '.join(Role)}")
    return given


def find_roles(
    frame: pl.LazyFrame, columns: Columns, headers: Mapping[str, str] | None = None
) -> tuple[pl.LazyFrame, Roles]:
    """Return the frame and its roles, where `columns` may hold expressions as well as names.

    An expression that computes something is added to the frame as a temporary column. Those
    columns are the keys of `Roles.computed`, and the caller leaves them out of its result.
    """
    schema = frame.collect_schema()
    named: dict[str, str | None] = {}
    computed: dict[str, pl.Expr] = {}
    for role, value in read_columns(columns).items():
        if value is None:
            named[role] = None
            continue
        name, expr = resolve_column(schema, role, value)
        if not selects_columns(value):
            name = f"{temporary_prefix(schema)}given_{role}"
            computed[name] = expr
        named[role] = name
    if computed:
        frame = frame.with_columns(**computed)
    return frame, Roles([*schema, *computed], named, computed, headers)


class Roles:
    """The column of each role in one table: `roles[Role.TP]` is a column's name, or None.

    A role is looked up only when it is asked for, so that ambiguous columns which nothing uses
    cannot cause an error.

    Parameters
    ----------
    names
        The table's columns.
    given
        The columns that the caller chose, by name. For expressions, use `find_roles`.
    computed
        The expression behind each temporary column that `find_roles` added.
    headers
        For a column that the file reader added, the file's own header, which messages use.
    """

    def __init__(
        self,
        names: Collection[str],
        given: Columns = None,
        computed: Mapping[str, pl.Expr] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.names = names
        self.computed = computed or {}
        self.headers = headers or {}
        self.given: dict[str, str | None] = {}
        for role, name in read_columns(given).items():
            if name is not None and not isinstance(name, str):
                raise ArgumentTypeError(f"{role} must be a column's name here, got {name!r}")
            if name is not None and name not in names:
                raise PrevalenceError(f"{role}: there is no column {name!r} among {listing(names)}")
            self.given[role] = name

    def __getitem__(self, role: Role) -> str | None:
        """Return the role's column, or None. Raise if several columns are equally likely."""
        if role in self.given:
            return self.given[role]
        candidates = self.usual(role)
        if role in candidates or role + PARSED in self.names:
            # The numbers that `scan` parsed come first, then the column spelt just like the role.
            for name in (role + PARSED, str(role)):
                if name in self.names and name not in self.given.values():
                    return name
        if len(candidates) > 1:  # "Sens (95% CI)" beside "Sens" holds the limits, not the rate
            candidates = [name for name in candidates if not says_interval(name)] or candidates
        spelt_like_role = [name for name in candidates if name.strip().casefold() == role]
        if len(spelt_like_role) == 1:
            return spelt_like_role[0]
        if len(candidates) > 1:
            raise PrevalenceError(
                f"{listing(candidates)} could each be {role}: choose with "
                f"`columns={{{role!r}: {candidates[0]!r}}}`"
            )
        return candidates[0] if candidates else None

    def usual(self, role: Role) -> list[str]:
        """Return the columns whose headers suggest the role, less those given for any role."""
        unclaimed = [name for name in self.names if name not in self.given.values()]
        expected = self._expected_names(role)
        found = [name for name in unclaimed if normalized_header(name) in expected]
        # Where the usual names have been ruled out, so have the rarer ones.
        if found or not expected >= usual_names(role):
            return found
        rarer = all_names(role)
        return [name for name in unclaimed if normalized_header(name) in rarer]

    def _expected_names(self, role: Role) -> frozenset[str]:
        """Return the role's usual names, adapted to the columns that the caller chose.

        A limit or a variance may be named after the column that it belongs to: if the sensitivity
        is in "Se", its lower limit may be in "Se lower".
        """
        if role in LIMIT_OF:
            quantity, end = LIMIT_OF[role]
            chosen = self.given.get(quantity)
            if chosen:
                named_after = limit_names([normalized_header(chosen)], end)
                # A table may hold several prevalences, each with limits of its own. So the limits
                # of "prevalence" are not those of a chosen column such as "rural".
                is_usual = normalized_header(chosen.removesuffix(PARSED)) in usual_names(quantity)
                if quantity is Role.PREVALENCE and not is_usual:
                    return named_after
                return named_after | usual_names(role)
        if role in VARIANCE_OF:
            chosen = self.given.get(VARIANCE_OF[role])
            if chosen:
                named_after = frozenset([normalized_header(chosen) + "variance"])
                # If the caller swaps two cells, each takes its own variance with it.
                if normalized_header(chosen) in COUNTS:
                    return named_after
                return named_after | usual_names(role)
        return usual_names(role)

    def all_of(self, roles: Iterable[Role]) -> dict[Role, str] | None:
        """Return the column of each of these roles, or None unless every one has a column."""
        looked_up = {role: self[role] for role in roles}
        found = {role: name for role, name in looked_up.items() if name is not None}
        return found if len(found) == len(looked_up) else None

    def describe(self, role: Role, name: str) -> str:
        """Return a role and its column for a message, in terms of the caller's own columns."""
        return describe(role, self.computed.get(name, self.headers.get(name, name)))

    def missing_error(self) -> PrevalenceError:
        """Return the error for a table that has neither both rates nor the counts."""
        found = {role for role in (*COUNTS, *RATES) if self[role]}
        has_only_counts = bool(found) and found.isdisjoint(RATES)
        wanted = COUNTS if has_only_counts else RATES
        missing = [role for role in wanted if role not in found]
        own_columns = [name for name in self.names if name not in self.computed]
        return PrevalenceError(
            f"no column for {' or '.join(missing)} among {listing(own_columns)}. A table needs "
            "sensitivity and specificity, or tp, fp, fn and tn: name yours with "
            f"`columns={{{missing[0]!r}: 'NAME'}}`"
        )
