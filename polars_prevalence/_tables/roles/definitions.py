"""The roles that a column of a table of tests can play, and the groups that they form."""

from __future__ import annotations

from enum import StrEnum, auto
from typing import NamedTuple


class Role(StrEnum):
    """What a column of a table of tests can stand for. Each role is also a lower-case string."""

    TP = auto()
    FP = auto()
    FN = auto()
    TN = auto()
    SENSITIVITY = auto()
    SENSITIVITY_LOWER = auto()
    SENSITIVITY_UPPER = auto()
    SPECIFICITY = auto()
    SPECIFICITY_LOWER = auto()
    SPECIFICITY_UPPER = auto()
    SENSITIVITY_LIMITS_LEVEL = auto()
    SPECIFICITY_LIMITS_LEVEL = auto()
    PREVALENCE = auto()
    PREVALENCE_LOWER = auto()
    PREVALENCE_UPPER = auto()
    TP_VARIANCE = auto()
    FP_VARIANCE = auto()
    FN_VARIANCE = auto()
    TN_VARIANCE = auto()
    TP_PRIOR = auto()
    FP_PRIOR = auto()
    FN_PRIOR = auto()
    TN_PRIOR = auto()
    CASES = auto()
    CONTROLS = auto()
    STUDIES = auto()
    LOGIT_SENSITIVITY_SE = auto()
    LOGIT_SPECIFICITY_SE = auto()
    LOGIT_COVARIANCE = auto()
    TAU_SENSITIVITY = auto()
    TAU_SPECIFICITY = auto()
    CORRELATION = auto()
    CONFIDENCE = auto()
    QUANTILE = auto()
    DEGREES_OF_FREEDOM = auto()

    __repr__ = str.__repr__  # Messages show 'tp', as the caller would type it.


class Ends(NamedTuple):
    """The roles of the two confidence limits of one quantity."""

    lower: Role
    upper: Role


COUNTS = (Role.TP, Role.FP, Role.FN, Role.TN)
RATES = (Role.SENSITIVITY, Role.SPECIFICITY)

VARIANCE_OF = {Role(f"{cell}_variance"): cell for cell in COUNTS}
"""From the role of a weighted cell's variance to the role of that cell."""

PRIOR_OF = {cell: Role(f"{cell}_prior") for cell in COUNTS}
"""From a cell to the role of the prior count that `shrink` fits for it."""

PRIORS = tuple(PRIOR_OF.values())

ERRORS = (Role.LOGIT_SENSITIVITY_SE, Role.LOGIT_SPECIFICITY_SE)
"""The standard errors of the pooled rates, in the order of `RATES`."""

SIZES = (Role.CASES, Role.CONTROLS)
"""The numbers of people that the rates are shares of, in the order of `RATES`."""

CELLS_OF = {Role.SENSITIVITY: (Role.TP, Role.FN), Role.SPECIFICITY: (Role.TN, Role.FP)}
"""From a rate to the cells of its right results and of its wrong results."""

TAUS = (Role.TAU_SENSITIVITY, Role.TAU_SPECIFICITY)
"""The standard deviations of the studies' logits, in the order of `RATES`."""

POOLED = (
    *ERRORS,
    Role.LOGIT_COVARIANCE,
    Role.STUDIES,
    *SIZES,
    Role.DEGREES_OF_FREEDOM,
    *TAUS,
    Role.CORRELATION,
)
"""The numbers in a result of `pool` that describe its model, and the intervals of its rates."""

LIMITS = {
    Role.SENSITIVITY: Ends(Role.SENSITIVITY_LOWER, Role.SENSITIVITY_UPPER),
    Role.SPECIFICITY: Ends(Role.SPECIFICITY_LOWER, Role.SPECIFICITY_UPPER),
    Role.PREVALENCE: Ends(Role.PREVALENCE_LOWER, Role.PREVALENCE_UPPER),
}
"""From a quantity to the roles of its confidence limits."""

LEVELS = {rate: Role(f"{rate}_limits_level") for rate in RATES}
"""From a rate to the role of the confidence level of its published limits, such as 0.9."""

LIMIT_OF = {
    role: (quantity, end)
    for quantity, ends in LIMITS.items()
    for end, role in ends._asdict().items()
}
"""From the role of a limit to its quantity and its end: "lower" or "upper"."""

RATES_AND_LIMITS = (*RATES, *LIMITS[Role.SENSITIVITY], *LIMITS[Role.SPECIFICITY])
PREVALENCE_AND_LIMITS = (Role.PREVALENCE, *LIMITS[Role.PREVALENCE])

PARSED = "_parsed"
"""`scan` puts a role's numbers in `<role>_parsed` when it must leave the file's column as it is."""
