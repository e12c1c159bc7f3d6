"""Which column plays which role."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum, auto
from typing import NamedTuple, TypeAlias

from polars_prevalence._errors import OptionError, PrevalenceError, listing
from polars_prevalence._limits.count_table import VARIANCES
from polars_prevalence._tables.header_words import (
    LIMIT_WORDS,
    normalized_header,
    says_interval,
)


class Role(StrEnum):
    """What a column of a table of tests can stand for."""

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
    PREVALENCE = auto()
    PREVALENCE_LOWER = auto()
    PREVALENCE_UPPER = auto()
    TP_VARIANCE = auto()
    FP_VARIANCE = auto()
    FN_VARIANCE = auto()
    TN_VARIANCE = auto()
    CASES = auto()
    CONTROLS = auto()
    STUDIES = auto()
    LOGIT_SENSITIVITY_SE = auto()
    LOGIT_SPECIFICITY_SE = auto()
    LOGIT_COVARIANCE = auto()

    __repr__ = str.__repr__


class Ends(NamedTuple):
    lower: Role
    upper: Role


COUNTS = (Role.TP, Role.FP, Role.FN, Role.TN)
RATES = (Role.SENSITIVITY, Role.SPECIFICITY)
VARIANCE_OF = {Role(VARIANCES[cell]): cell for cell in COUNTS}
ERRORS = (Role.LOGIT_SENSITIVITY_SE, Role.LOGIT_SPECIFICITY_SE)
SIZES = (Role.CASES, Role.CONTROLS)
CELLS_OF = {Role.SENSITIVITY: (Role.TP, Role.FN), Role.SPECIFICITY: (Role.TN, Role.FP)}
POOLED = (*ERRORS, Role.LOGIT_COVARIANCE, Role.STUDIES, *SIZES)
LIMITS = {
    Role.SENSITIVITY: Ends(Role.SENSITIVITY_LOWER, Role.SENSITIVITY_UPPER),
    Role.SPECIFICITY: Ends(Role.SPECIFICITY_LOWER, Role.SPECIFICITY_UPPER),
    Role.PREVALENCE: Ends(Role.PREVALENCE_LOWER, Role.PREVALENCE_UPPER),
}
LIMIT_OF = {role: (of, end) for of, ends in LIMITS.items() for end, role in ends._asdict().items()}
RATES_AND_LIMITS = tuple(role for rate in RATES for role in (rate, *LIMITS[rate]))

Columns: TypeAlias = Mapping[str, str | None] | None
"""From role to column. None as the column says that the role has none."""
Percent: TypeAlias = bool | Iterable[str]

PARSED = "_parsed"
"""`scan` puts a role's numbers in `<role>_parsed` when it must leave the file's column as it is."""

_RATE_NAMES = {
    "sensitivity": ("sensitivity", "sens", "recall", "tpr", "truepositiverate"),
    "specificity": ("specificity", "spec", "tnr", "truenegativerate", "selectivity"),
}
_CELL_NAMES = {
    "tp": "truepos",
    "fp": "falsepos",
    "fn": "falseneg",
    "tn": "trueneg",
}

_OTHER_NAMES = {
    "tp": "rp richtigpositiv richtigpositive vp vraispositifs verdaderospositivos",
    "fp": "falschpositiv falschpositive fauxpositifs falsospositivos",
    "fn": "falschnegativ falschnegative fauxnegatifs falsosnegativos",
    "tn": "rn richtignegativ richtignegative vn vraisnegatifs verdaderosnegativos",
    "sensitivity": "sensitivitat sensitivitaet sensibilite sensibilidad",
    "specificity": "spezifitat spezifitaet specificite especificidad",
    "prevalence": "pravalenz praevalenz prevalencia",
    "cases": "ncases diseased ndiseased",
    "controls": "ncontrols nondiseased nnondiseased healthy",
}
SHARES_NOT_PEOPLE = (
    "the cells are headed as percentages, which say nothing of a study's size, so limits are null"
)


def _limit_names(rates: Iterable[str], end: str) -> set[str]:
    return {
        name for rate in rates for word in LIMIT_WORDS[end] for name in (rate + word, word + rate)
    }


@functools.cache
def usual_names(role: Role) -> frozenset[str]:
    if role in _CELL_NAMES:
        stem = _CELL_NAMES[role]
        word = stem + ("itive" if stem.endswith("pos") else "ative")
        names = (role, stem, word, word + "s")
        return frozenset(name for core in names for name in (core, core + "n", "n" + core))
    if role in LIMIT_OF:
        rate, end = LIMIT_OF[role]
        return frozenset(_limit_names(usual_names(rate), end))
    return frozenset(_RATE_NAMES.get(role, (normalized_header(role),)))


@functools.cache
def all_names(role: Role) -> frozenset[str]:
    """Also those of other languages, and "True Positive (TP)". They count if no usual one does."""
    if role in LIMIT_OF:
        rate, end = LIMIT_OF[role]
        return frozenset(_limit_names(all_names(rate), end))
    names = usual_names(role).union(_OTHER_NAMES.get(role, "").split())
    endings = (*names, "estimate", "est", "pointestimate", "value")
    return names.union(name + ending for name in names for ending in endings)


class Roles:
    """Finds a role's column when it is asked for, so that unused columns cannot cause an error."""

    def __init__(self, names: Collection[str], given: Columns = None) -> None:
        self.names, self.given = names, dict(given or {})
        for role, name in self.given.items():
            if role not in list(Role):
                raise OptionError(f"{role!r} is not a role: use {', '.join(Role)}")
            if name is not None and name not in names:
                raise PrevalenceError(f"{role}: there is no column {name!r} among {listing(names)}")

    def usual(self, role: Role) -> list[str]:
        """The columns that have one of a role's usual names, and no other role."""
        usual = usual_names(role)
        if role in LIMIT_OF and (own := self.given.get(LIMIT_OF[role][0])):
            of, end = LIMIT_OF[role]
            # A table may hold several prevalences, each with limits of its own.
            apart = of is Role.PREVALENCE and normalized_header(
                own.removesuffix(PARSED)
            ) not in usual_names(of)
            usual = (frozenset() if apart else usual) | _limit_names([normalized_header(own)], end)
        if role in VARIANCE_OF and (own := self.given.get(VARIANCE_OF[role])):
            usual = frozenset([normalized_header(own) + "variance"]) | (
                usual if normalized_header(own) not in COUNTS else set()
            )
        free = [name for name in self.names if name not in self.given.values()]
        wider = all_names(role) if usual >= usual_names(role) else ()
        return [n for n in free if normalized_header(n) in usual] or [
            n for n in free if normalized_header(n) in wider
        ]

    def __getitem__(self, role: Role) -> str | None:
        if role in self.given:
            return self.given[role]
        found = self.usual(role)
        for name in (role + PARSED, role) if role in found or role + PARSED in self.names else ():
            if name in self.names and name not in self.given.values():
                return name
        if len(found) > 1:  # "Sens (95% CI)" beside "Sens" holds the limits, not the rate
            found = [name for name in found if not says_interval(name)] or found
        exact = [name for name in found if name.strip().casefold() == role]
        if len(exact) == 1:
            return exact[0]
        if len(found) > 1:
            raise PrevalenceError(
                f"{listing(found)} could each be {role}: choose with "
                f"`columns={{{role!r}: {found[0]!r}}}`"
            )
        return found[0] if found else None

    def all_of(self, roles: Iterable[Role]) -> dict[Role, str] | None:
        """The columns of these roles, if every one has a column."""
        found = {role: self[role] for role in roles}
        return None if None in found.values() else {k: v for k, v in found.items() if v is not None}

    def missing_error(self) -> PrevalenceError:
        found = [role for role in (*COUNTS, *RATES) if self[role]]
        wanted = COUNTS if set(found) & set(COUNTS) and not set(found) & set(RATES) else RATES
        missing = [role for role in wanted if role not in found]
        return PrevalenceError(
            f"no column for {' or '.join(missing)} among {listing(self.names)}. A table needs "
            "sensitivity and specificity, or tp, fp, fn and tn: name yours with "
            f"`columns={{{missing[0]!r}: 'NAME'}}`"
        )


class ExactRoles(frozenset[str]):
    """The roles in percent, limit by limit, whatever any header says."""


def percent_roles(percent: Percent | None) -> frozenset[str]:
    """The roles that hold percentages. A rate's limits go with it."""
    if isinstance(percent, ExactRoles):
        return percent
    if percent is None or isinstance(percent, bool):
        return frozenset(RATES_AND_LIMITS if percent else ())
    roles = [percent] if isinstance(percent, str) else list(percent)
    allowed = (*LIMITS, *LIMIT_OF)
    for role in roles:
        if role not in allowed:
            raise OptionError(f"{role!r} cannot be a percentage: use {', '.join(allowed)}")
    return frozenset(roles).union(*(LIMITS.get(Role(role), ()) for role in roles))
