"""Which column of a table of tests plays which role, such as sensitivity or true positives.

`definitions` lists the roles, `headers` has the names that each usually goes by, `finding`
picks a table's column for a role, and `percent` says which roles are given as percentages.
"""

from polars_prevalence._tables.roles.definitions import (
    CELLS_OF,
    COUNTS,
    ERRORS,
    LEVELS,
    LIMIT_OF,
    LIMITS,
    PARSED,
    POOLED,
    PREVALENCE_AND_LIMITS,
    PRIOR_OF,
    PRIORS,
    RATES,
    SIZES,
    TAUS,
    VARIANCE_OF,
    Ends,
    Role,
)
from polars_prevalence._tables.roles.finding import Columns, Roles, find_roles, read_columns
from polars_prevalence._tables.roles.headers import all_names, usual_names
from polars_prevalence._tables.roles.percent import (
    ALL_RATES,
    SHARES_NOT_PEOPLE,
    ExactRoles,
    Percent,
    Unlisted,
    percent_roles,
)

__all__ = [
    "ALL_RATES",
    "CELLS_OF",
    "COUNTS",
    "ERRORS",
    "LEVELS",
    "LIMITS",
    "LIMIT_OF",
    "PARSED",
    "POOLED",
    "PREVALENCE_AND_LIMITS",
    "PRIORS",
    "PRIOR_OF",
    "RATES",
    "SHARES_NOT_PEOPLE",
    "SIZES",
    "TAUS",
    "VARIANCE_OF",
    "Columns",
    "Ends",
    "ExactRoles",
    "Percent",
    "Role",
    "Roles",
    "Unlisted",
    "all_names",
    "find_roles",
    "percent_roles",
    "read_columns",
    "usual_names",
]
