"""The argument `percent=`: which roles hold percentages, not fractions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, OptionError, percent_text, warn
from polars_prevalence._graph.inputs import is_number
from polars_prevalence._tables.frames import as_list
from polars_prevalence._tables.roles.definitions import LIMIT_OF, LIMITS, RATES_AND_LIMITS, Role
from polars_prevalence._tables.roles.finding import Roles

Percent: TypeAlias = bool | Iterable[str]
"""True if the two rates and their limits are percentages, or the roles that are."""

SHARES_NOT_PEOPLE = (
    "the cells are headed as percentages, which say nothing of a study's size, so limits are null"
)


class ExactRoles(frozenset[str]):
    """A value for `percent=` that is final: just these roles are percentages.

    No limit is added to go with its rate, and a unit in a header is not looked at. The file reader
    gives one, because it has already settled the unit of every column.
    """


def percent_roles(percent: Percent | None) -> frozenset[str]:
    """Return the roles that hold percentages. A quantity's limits are in its unit too."""
    if isinstance(percent, ExactRoles):
        return percent
    if percent is None or percent is False:
        return frozenset()
    if percent is True:
        return frozenset(RATES_AND_LIMITS)
    if not isinstance(percent, Iterable):
        raise ArgumentTypeError(
            f"`percent=` must be True, False or a list of roles, got {percent!r}"
        )
    allowed = (*LIMITS, *LIMIT_OF)
    roles: set[str] = set()
    for role in as_list(percent):
        if not isinstance(role, str):
            raise ArgumentTypeError(f"`percent=` lists roles, such as 'sensitivity', got {role!r}")
        if role not in allowed:
            raise OptionError(f"{role!r} cannot be a percentage: use {', '.join(allowed)}")
        roles.add(role)
        roles.update(LIMITS.get(Role(role), ()))
    return frozenset(roles)


def warn_of_ambiguous_prevalence(
    prevalence: object, percent: Percent | None, *, read_as_percent: bool
) -> None:
    """Warn if a prevalence in the call would mean something else to another of our functions.

    With `percent=["prevalence"]`, `score` reads `prevalence=0.5` as 0.5%, and `score_files` reads
    it as 50%. `read_as_percent` says which the caller does. A number above 1 needs no warning,
    because as a fraction it is refused.
    """
    if Role.PREVALENCE not in percent_roles(percent):
        return
    ambiguous = [value for value in _numbers_in(prevalence) if 0 < value <= 1]
    if not ambiguous:
        return
    value = float(ambiguous[0])
    as_percent = percent_text(value / 100)
    as_fraction = percent_text(value)
    if read_as_percent:
        reading = f"{as_percent}, not {as_fraction}, because `percent=` names the prevalence"
    else:
        reading = f"{as_fraction}, not {as_percent}, because here `percent=` is only for the table"
    warn(
        f"the prevalence {value:g} is read as {reading}. For one meaning in every function, "
        "give a fraction and leave 'prevalence' out of `percent=`"
    )


def _numbers_in(prevalence: object) -> list[Any]:
    """Return the numbers in a prevalence that is a number, a list or a DataFrame of scenarios."""
    if isinstance(prevalence, pl.DataFrame):
        name = Roles(prevalence.columns)[Role.PREVALENCE]
        prevalence = None if name is None else prevalence[name]
    return [value for value in as_list(prevalence) if is_number(value)]
