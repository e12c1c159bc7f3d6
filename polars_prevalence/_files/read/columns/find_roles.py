"""Decide, from a file's header alone, which column has which role.

`_tables/roles` knows each role's usual names. This adds what only files have: the further names in
`file_headers.py`, the further forms of limits in `find_limits.py`, and a unit in a name.
"""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from polars_prevalence._errors import PrevalenceError, listing
from polars_prevalence._files.read.columns import file_headers
from polars_prevalence._files.read.columns.find_limits import (
    both_limits_role,
    find_limit_columns,
    limit_roles,
)
from polars_prevalence._files.read.columns.header import match_name
from polars_prevalence._files.read.notes import Notes, column_override
from polars_prevalence._files.read.options import BOTH_LIMITS, LimitUse, ReadOptions
from polars_prevalence._tables.header_words import PER, normalized_header, says_interval
from polars_prevalence._tables.roles import (
    CELLS_OF,
    COUNTS,
    LEVELS,
    LIMITS,
    POOLED,
    PRIORS,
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


def find_roles(names: list[str], options: ReadOptions, notes: Notes) -> dict[str, str]:
    """The column of each role that this run can use.

    Besides the members of `Role`, the keys may be "fnr" and "fpr", the roles of their limits,
    and roles such as "sensitivity_limits" for a column with both limits.
    """
    return {} if options.expected else _RoleFinder(names, options, notes).find()


def gives_all_counts(roles: Collection[str]) -> bool:
    """Whether these roles give the four counts. Any two of tp, fn and cases give the third."""
    return all(len({*cells, SIZE_OF[rate]} & {*roles}) >= 2 for rate, cells in CELLS_OF.items())


def has_priors(names: list[str], options: ReadOptions) -> bool:
    """Whether a table is a result of `shrink`, whose very estimates depend on its limits."""
    if Role.TP_PRIOR in options.columns:
        return options.columns[Role.TP_PRIOR] is not None
    return any(normalized_header(name) in usual_names(Role.TP_PRIOR) for name in names)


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

    def _take_both_limits(self) -> dict[str, str]:
        """Take out of `_given` each column that the user named as holding both of a rate's limits.

        That is by the role `<rate>_limits`, or by giving one column for the lower and the upper.
        """
        columns: dict[str, str] = {}
        for rate, role in BOTH_LIMITS.items():
            name = self._given.pop(role, None)
            lower, upper = LIMITS[rate]
            if self._given.get(lower) and self._given.get(lower) == self._given.get(upper):
                name = self._given[lower]
            if name:
                columns[rate] = name
                self._given[lower] = self._given[upper] = None
        return columns

    def find(self) -> dict[str, str]:
        """Look for every role that could be used."""
        self._look_for(*COUNTS, *RATES, Role.PREVALENCE)
        has_a_count = any(cell in self._found for cell in COUNTS)
        uses_limits = self._limit_use is not LimitUse.UNUSED
        if Role.PREVALENCE not in self._given and Role.PREVALENCE not in self._found:
            self._find_prevalence_with_unit()
        for role, name in self._found.items():  # a less usual name may be in another language
            if role not in self._given and normalized_header(name) not in usual_names(Role(role)):
                self._notes.add(f"{role} in {name!r}", override=column_override(role))
        self._find_sizes()
        if not has_a_count:
            self._find_error_rates()
        if not gives_all_counts(self._found):
            self._find_rates_by_file_names()
            self._note_agreement()
        if uses_limits and self._has_rates() and not has_a_count:
            with suppress(PrevalenceError):  # they only add limits, so ambiguity is no error here
                self._look_for(*SIZES)
        for quantity in (*LIMITS, *file_headers.ERROR_RATE_NAMES):
            # That limits are ambiguous is an error only if they are needed.
            excused = () if self._limit_use is LimitUse.NEEDED else (PrevalenceError,)
            with suppress(*excused):
                if quantity in self._found:
                    self._find_limits(quantity)
        self._look_for(*PRIORS, *LEVELS.values())
        if uses_limits and Role.TP in self._found:
            self._look_for(*VARIANCE_OF)
        if uses_limits and self._roles[Role.LOGIT_COVARIANCE]:
            self._look_for(*POOLED)
        return self._found

    def _look_for(self, *roles: Role) -> None:
        """Record the column of each of these roles that has one, by its given or usual name."""
        self._found |= {role: name for role in roles if (name := self._roles[role])}

    def _has_rates(self) -> bool:
        return all(rate in self._found for rate in RATES)

    def _find_prevalence_with_unit(self) -> None:
        """Find a header such as "Prevalence per 1,000". Note one that only resembles it."""
        known = all_names(Role.PREVALENCE)
        for name in self._names:
            if normalized_header(PER.sub("", name)) in known:
                self._found[Role.PREVALENCE] = name
                return
        for name in self._names:
            header = normalized_header(name)
            if header in file_headers.ABBREVIATIONS[Role.PREVALENCE] or any(
                word in header for word in known
            ):
                message = f"{name!r} is not taken as the prevalence"
                self._notes.add(message, override=f"prevalence={name!r}")
                return

    def _unclaimed(self, known_names: Collection[str]) -> list[str]:
        """The columns that have one of these normalized names, and as yet no role."""
        return [name for name in self._free_columns() if normalized_header(name) in known_names]

    def _free_columns(self) -> list[str]:
        claimed = {*self._found.values(), *self._given.values(), *self._given_both_limits.values()}
        return [name for name in self._names if name not in claimed]

    def _find_sizes(self) -> None:
        """Look for the number of cases if tp or fn is missing, and likewise for the controls.

        Beside both rates, they are taken only if they complete the counts, and cannot be an error.
        """
        has_rates = self._has_rates()
        sizes: dict[str, str] = {}
        for rate, cells in CELLS_OF.items():
            found_cells = [cell for cell in cells if cell in self._found]
            said_absent = any(cell in self._given and self._given[cell] is None for cell in cells)
            if len(found_cells) != 1 or said_absent:
                continue
            size = SIZE_OF[rate]
            try:
                name = self._roles[size]
                if not name and size not in self._given:  # it may be called "Total Positive"
                    name = _only_one(self._unclaimed(file_headers.SIZE_NAMES[size]), size)
            except PrevalenceError as error:
                if not has_rates:
                    raise
                finding = "the rates are used, and not the counts"
                self._notes.add(f"{finding}, because {error}", for_readers=finding)
                return
            if name:
                sizes[size] = name
        if has_rates and not gives_all_counts([*self._found, *sizes]):
            return
        self._found.update(sizes)

    def _find_error_rates(self) -> None:
        """Look for a column such as "1 - Specificity" in place of each rate that is missing."""
        for rate, error_rate in ERROR_RATE_OF.items():
            if rate in self._found or rate in self._given:
                continue
            names = self._unclaimed(file_headers.ERROR_RATE_NAMES[error_rate])
            names.sort(key=says_interval)  # "FPR" before "FPR 95% CI", which holds its limits
            if names:
                self._found[error_rate] = names[0]

    def _find_rates_by_file_names(self) -> None:
        """Look for names such as "PPA" and "Sp". They are taken if that gives both rates."""
        candidates = {}
        for rate in RATES:
            if rate in self._found or ERROR_RATE_OF[rate] in self._found:
                continue
            names = self._unclaimed(file_headers.RATE_NAMES[rate])
            if rate in self._given or not names:
                return
            candidates[rate] = [name for name in names if not says_interval(name)] or names
        has_a_rate = len(candidates) < len(RATES)
        for rate, names in candidates.items():
            # Beside "Specificity", "SE" is more likely its standard error than the sensitivity.
            if has_a_rate and normalized_header(names[0]) in file_headers.ABBREVIATIONS[rate]:
                return
            name = str(_only_one(names, rate))
            self._found[rate] = name
            self._notes.add(f"{rate} in {name!r}", override=column_override(rate))

    def _note_agreement(self) -> None:
        """Warn that rates which are headed PPA or NPA were not measured against the truth."""
        names = [
            self._found[rate]
            for rate in RATES
            if normalized_header(self._found.get(rate, "")) in file_headers.AGREEMENT_NAMES[rate]
        ]
        if names:
            self._notes.add(
                f"agreement ({listing(names)}) is not accuracy: the results are about the "
                "comparator's calls, and hold for the condition only so far as those are right"
            )

    def _find_limits(self, quantity: str) -> None:
        """Find the limits of a rate, an error rate or the prevalence, in two columns or in one."""
        if quantity in self._given_both_limits:
            self._found[both_limits_role(quantity)] = self._given_both_limits[quantity]
            return

        ends = limit_roles(quantity)
        if quantity in LIMITS:
            self._look_for(*map(Role, ends))
        if any(end in self._found for end in ends) or all(end in self._given for end in ends):
            return

        found = find_limit_columns(
            quantity, self._found[quantity], self._names, self._free_columns()
        )
        if len(found) == 2:
            override = column_override(ends[0]) if quantity in LIMITS else ""
            self._notes.add(f"limits of {quantity} in {listing(found)}", override=override)
            self._found.update(zip(ends, found, strict=True))
        elif found:
            self._found[both_limits_role(quantity)] = found[0]


def _only_one(names: list[str], role: Role) -> str | None:
    """The one column that could have a role, or None. Several are an error."""
    if len(names) > 1:
        choice = {role: names[0]}
        raise PrevalenceError(
            f"{listing(names)} could each be {role}: choose with `columns={choice}`"
        )
    return names[0] if names else None
