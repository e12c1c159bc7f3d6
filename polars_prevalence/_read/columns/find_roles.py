"""Decide, from a file's header alone, which column has which role.

`_tables/roles.py` knows each role's usual names. This adds what only files have: both limits in one
column, limits known by their position, an error rate in place of a rate, and a unit in a name.
"""

from __future__ import annotations

import re

from polars_prevalence._errors import PrevalenceError, listing
from polars_prevalence._read.columns.header import ERROR_RATE_NAMES, match_name
from polars_prevalence._read.notes import Notes, column_override
from polars_prevalence._read.options import BOTH_LIMITS, LimitUse, ReadOptions
from polars_prevalence._tables.header_words import PER, bare_end, normalized_header, says_interval
from polars_prevalence._tables.roles import (
    CELLS_OF,
    COUNTS,
    LIMITS,
    POOLED,
    RATES,
    SIZES,
    VARIANCE_OF,
    Role,
    Roles,
    all_names,
    usual_names,
)

ERROR_RATE_OF = {Role.SENSITIVITY: "fnr", Role.SPECIFICITY: "fpr"}
"""For each rate, the role of a column that holds one minus that rate."""

SIZE_OF = dict(zip(RATES, SIZES, strict=True))
"""For each rate, the role of its denominator: the cases, or the controls."""

# What a normalized header may say about an interval: "interval", "95igesvertrauensintervall",
# "limits", or the final "2" that a repeated header was given.
_INTERVAL_WORDS = re.compile(r"\d*(?:iges)?(?:vertrauens|konfidenz)?intervall?|limits|\d+$")


def find_roles(names: list[str], options: ReadOptions, notes: Notes) -> dict[str, str]:
    """The column of each role that this run can use.

    Besides the members of `Role`, the keys may be those in `BOTH_LIMITS` and `ERROR_RATE_OF`.
    """
    if options.expected:
        return {}
    return _RoleFinder(names, options, notes).find()


class _RoleFinder:
    """Looks for a role only if it would be used, since an ambiguous one is an error."""

    def __init__(self, names: list[str], options: ReadOptions, notes: Notes) -> None:
        self._names = names
        self._limit_use = options.limits
        self._notes = notes
        self._given: dict[str, str | None] = {}
        for role, name in options.columns.items():
            self._given[role] = match_name(name, names, role) if name else name
        self._given_both_limits = self._take_both_limits()
        other_names = [name for name in names if name not in self._given_both_limits.values()]
        self._roles = Roles(other_names, self._given)
        self._found: dict[str, str] = {}

    def _take_both_limits(self) -> dict[Role, str]:
        """Take out of `_given` each column that the user named as holding both of a rate's limits.

        That is by the role `<rate>_limits`, or by giving one column for the lower and the upper.
        """
        columns = {}
        for rate, role in BOTH_LIMITS.items():
            name = self._given.pop(role, None)
            lower, upper = LIMITS[rate]
            if self._given.get(lower) and self._given.get(lower) == self._given.get(upper):
                name = self._given[lower]
            if name:
                columns[rate] = name
                self._given[lower] = None
                self._given[upper] = None
        return columns

    def find(self) -> dict[str, str]:
        """Look for every role that could be used."""
        self._look_for(*COUNTS, *RATES, Role.PREVALENCE)
        if Role.PREVALENCE not in self._given and Role.PREVALENCE not in self._found:
            self._find_prevalence_with_unit()
        self._note_unusual_names()
        if not (self._has_all(*COUNTS) or self._has_all(*RATES)):
            self._find_sizes()
        if not any(cell in self._found for cell in COUNTS):
            self._find_error_rates()
        for rate in LIMITS:
            if rate in self._found:
                self._find_limits_or_give_up(rate)
        if self._limit_use is not LimitUse.UNUSED:
            if Role.TP in self._found:
                self._look_for(*VARIANCE_OF)
            if self._roles[Role.LOGIT_COVARIANCE]:
                self._look_for(*POOLED)
        return self._found

    def _look_for(self, *roles: Role) -> None:
        """Record the column of each of these roles that has one, by its given or usual name."""
        columns = {role: self._roles[role] for role in roles}
        for role, name in columns.items():
            if name:
                self._found[role] = name

    def _has_all(self, *roles: Role) -> bool:
        return all(role in self._found for role in roles)

    def _find_prevalence_with_unit(self) -> None:
        """Find a header such as "Prevalence per 1,000". Note one that only resembles it."""
        known = all_names(Role.PREVALENCE)
        for name in self._names:
            if normalized_header(PER.sub("", name)) in known:
                self._found[Role.PREVALENCE] = name
                return
        for name in self._names:
            if any(word in normalized_header(name) for word in known):
                message = f"{name!r} is not taken as the prevalence"
                self._notes.add(message, override=f"prevalence={name!r}")
                return

    def _note_unusual_names(self) -> None:
        """Say which roles were found under a less usual name, such as one in another language."""
        for role, name in self._found.items():
            if role not in self._given and normalized_header(name) not in usual_names(Role(role)):
                self._notes.add(f"{role} in {name!r}", override=column_override(role))

    def _find_sizes(self) -> None:
        """Look for the number of cases if tp or fn is missing, and likewise for the controls."""
        for rate, cells in CELLS_OF.items():
            found_cells = [cell for cell in cells if cell in self._found]
            said_absent = any(cell in self._given and self._given[cell] is None for cell in cells)
            if len(found_cells) == 1 and not said_absent:
                self._look_for(SIZE_OF[rate])

    def _find_error_rates(self) -> None:
        """Look for a column such as "1 - Specificity" in place of each rate that is missing."""
        for rate, error_rate in ERROR_RATE_OF.items():
            if rate in self._found or rate in self._given:
                continue
            for name in self._names:
                if normalized_header(name) in ERROR_RATE_NAMES[error_rate]:
                    self._found[error_rate] = name
                    break

    def _find_limits_or_give_up(self, rate: Role) -> None:
        """Find a rate's limits. That they are ambiguous is an error only if they are needed."""
        try:
            self._find_limits(rate)
        except PrevalenceError:
            if self._limit_use is LimitUse.NEEDED:
                raise

    def _find_limits(self, rate: Role) -> None:
        """Find the confidence limits of a rate or of the prevalence, in two columns or in one."""
        if rate in self._given_both_limits:
            self._found[BOTH_LIMITS[rate]] = self._given_both_limits[rate]
            return

        ends = LIMITS[rate]
        self._look_for(*ends)
        if any(end in self._found for end in ends) or all(end in self._given for end in ends):
            return

        position = self._names.index(self._found[rate])
        next_two = self._names[position + 1 : position + 3]
        if [bare_end(name) for name in next_two] == ["lower", "upper"]:
            message = f"limits of {rate} in {listing(next_two)}"
            self._notes.add(message, override=column_override(ends.lower))
            self._found.update(zip(ends, next_two, strict=True))
            return

        for name in self._names:
            if self._holds_both_limits(name, rate, is_next=name in next_two[:1]):
                self._found[BOTH_LIMITS[rate]] = name
                return

    def _holds_both_limits(self, name: str, rate: Role, *, is_next: bool) -> bool:
        """Whether a header is like "Sensitivity 95% CI", or a bare "95% CI" next after the rate."""
        rate_name = self._found[rate]
        names_interval = says_interval(name) or re.search("interval|limits", name.casefold())
        if name == rate_name or not names_interval:
            return False
        subject = _INTERVAL_WORDS.sub("", normalized_header(name))
        if subject in all_names(rate) or subject == normalized_header(rate_name):
            return True
        return is_next and not subject
