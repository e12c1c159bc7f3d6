"""The argument `percent=`: which roles hold percentages, not fractions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from polars_prevalence._errors import ArgumentTypeError, OptionError
from polars_prevalence._tables.frames import as_list
from polars_prevalence._tables.roles.definitions import LIMIT_OF, LIMITS, RATES_AND_LIMITS, Role

Percent: TypeAlias = bool | Iterable[str] | None
"""True if the two rates and their limits are percentages, or the roles that are.

None is as False, but a prevalence whose header states a unit is then refused.

It is about the columns of tables. A number or a computed expression is always a fraction.
"""

SHARES_NOT_PEOPLE = (
    "the cells are headed as percentages, which say nothing of a study's size, so limits are null"
)


class ExactRoles(frozenset[str]):
    """A value for `percent=` that is final: just these roles are percentages.

    No limit is added to go with its rate, and a unit in a header is not looked at. The file reader
    gives one, because it has already settled the unit of every column.
    """


class Unlisted(frozenset[str]):
    """Roles in percent that leave the prevalence's unit open."""


ALL_RATES = Unlisted(RATES_AND_LIMITS)
"""What `percent=True` stands for."""


def percent_roles(percent: Percent) -> frozenset[str]:
    """Return the roles that hold percentages. A quantity's limits are in its unit too."""
    if isinstance(percent, ExactRoles | Unlisted):
        return percent
    if percent is False:
        return frozenset()
    if percent is None or percent is True:
        return ALL_RATES if percent else Unlisted()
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
    return Unlisted(roles) if roles and Role.PREVALENCE not in roles else frozenset(roles)
