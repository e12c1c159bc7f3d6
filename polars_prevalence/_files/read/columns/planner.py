"""Decide, from each role's header and cells, how its column is to be read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from polars_prevalence._errors import PrevalenceError, listing
from polars_prevalence._evidence.count_table import EVIDENCE_COLUMNS
from polars_prevalence._evidence.proportions import USUAL_LEVEL
from polars_prevalence._files.read.columns import cells
from polars_prevalence._files.read.columns.cell_queries import TEXT, CellQueries
from polars_prevalence._files.read.columns.column_plan import CellKind, ColumnPlan, Reading
from polars_prevalence._files.read.columns.find_limits import (
    both_limits_role,
    find_unexplained_limits,
    limit_roles,
)
from polars_prevalence._files.read.columns.find_roles import (
    ERROR_RATE_OF,
    SIZE_OF,
    gives_all_counts,
)
from polars_prevalence._files.read.columns.header import match_name
from polars_prevalence._files.read.columns.units import FRACTION, PER_THOUSAND, PERCENT, Units
from polars_prevalence._files.read.notes import Notes, column_override
from polars_prevalence._files.read.options import LimitUse, ReadOptions
from polars_prevalence._graph.polars_ops import column, divide_exactly
from polars_prevalence._tables.header_words import stated_level
from polars_prevalence._tables.roles import (
    CELLS_OF,
    COUNTS,
    LEVELS,
    LIMIT_OF,
    LIMITS,
    PARSED,
    POOLED,
    PRIORS,
    RATES,
    SHARES_NOT_PEOPLE,
    SIZES,
    VARIANCE_OF,
    Role,
)

# A number such as 2,000 or 2 000 anywhere in a cell.
_HAS_THOUSANDS = TEXT.str.contains(r"(?:^|[^0-9.,])[1-9][0-9]{0,2}[.,' ][0-9]{3}(?:$|[^0-9e])")
# 27/30 or 27 of 30.
_HAS_RATIO = TEXT.str.contains("[0-9] ?(/|of)")
_IS_MORE_THAN_A_NUMBER = (TEXT != "") & cells.plain_number(TEXT).is_null()
# A confidence level other than 95% in a header, as in "Lower 90% CI".

# For each rate and error rate, the count in its numerator and the rest of its denominator.
_CELLS_OF_RATIO: dict[str, tuple[Role, Role]] = {
    Role.SENSITIVITY: (Role.TP, Role.FN),
    Role.SPECIFICITY: (Role.TN, Role.FP),
    "fnr": (Role.FN, Role.TP),
    "fpr": (Role.FP, Role.TN),
}

_LEVEL_OF: dict[str, Role] = {
    name: LEVELS[rate] for rate, error_rate in ERROR_RATE_OF.items() for name in (rate, error_rate)
}


def plan_columns(
    queries: CellQueries,
    roles: dict[str, str],
    number_columns: list[str],
    units_row: Mapping[str, str],
    options: ReadOptions,
    notes: Notes,
) -> ColumnPlan:
    """Plan how to read the columns that have `roles`, and the further `number_columns`."""
    for role, name in roles.items():
        # A repeated header of limits is allowed: "95% CI" may stand after each rate.
        if (
            "_" not in role
            and name in queries.rows.repeated_headers
            and role not in options.columns
        ):
            first, second = {role: name}, {role: f"{name}_2"}
            raise PrevalenceError(
                f"two columns are headed {name!r}: choose with "
                f"`columns={first}` or `columns={second}`"
            )
    planner = _Planner(queries, roles, Units(queries, units_row, options, notes), options, notes)
    planner.add_counts()
    for rate in RATES:
        if rate in roles:
            planner.add_rate(rate)
    for rate, error_rate in ERROR_RATE_OF.items():
        if error_rate in roles:
            planner.add_rate_from_error_rate(rate)
    if Role.PREVALENCE in roles:
        planner.add_prevalence()
    planner.add_other_numbers(number_columns)
    if options.limits is LimitUse.NEEDED:
        planner.note_missing_limits()
    return planner.plan


@dataclass
class _Planner:
    """Builds a `ColumnPlan`, one role at a time."""

    _queries: CellQueries
    _roles: dict[str, str]
    _units: Units
    _options: ReadOptions
    _notes: Notes

    def __post_init__(self) -> None:
        self._rows = self._queries.rows
        self._has_counts = gives_all_counts(self._roles)
        self._taken_names = {name.casefold() for name in self._rows.names}
        said_absent = [role for role, name in self._options.columns.items() if name is None]
        self.plan = ColumnPlan(found=self._roles, columns=dict.fromkeys(said_absent))

    # Counts

    def add_counts(self) -> None:
        """Plan the four counts, and the numbers of cases and controls that may stand in for two."""
        # A result of `pool` has cases and controls too, but no counts for them to complete.
        has_a_count = any(cell in self._roles for cell in COUNTS)
        wanted = (*COUNTS, *SIZES) if has_a_count else ()
        present = [role for role in wanted if role in self._roles]
        for role in present:
            self._add(role, Reading(name=self._roles[role], kind="count"))
        for rate, (hits, misses) in CELLS_OF.items():
            size = SIZE_OF[rate]
            for cell, lacking in ((hits, misses), (misses, hits)):  # fn is the cases minus tp
                if size in self._roles and cell in self._roles and lacking not in self._roles:
                    difference = f"{self._roles[size]!r} minus {self._roles[cell]!r}"
                    self._notes.add(f"{lacking} is {difference}")
                    self._derive(lacking, self._column_of(size) - self._column_of(cell))

        known = {*self.plan.columns, *self._roles}
        if known >= {Role.TP, Role.FP, Role.FN} and not known & {Role.TN, Role.SPECIFICITY}:
            self._notes.add("no column for true negatives", override=column_override(Role.TN))
        if any(self._units.stated(self._roles[role]) for role in present):
            self._notes.add(SHARES_NOT_PEOPLE, override="percent=False")
            for variance, cell in VARIANCE_OF.items():
                if cell in self.plan.columns:  # an unknown variance gives null limits
                    self.plan.helpers.append(
                        self._derive(variance, pl.lit(None, pl.Float64), PARSED)
                    )

    @cached_property
    def _rates_are_needed(self) -> bool:
        """Whether any row may lack a count. A typed file's numbers are not read to find out."""
        has_text = any(map(self._rows.is_text, self._roles.values()))
        if not self._has_counts or not (self._rows.laid_out or has_text):
            return True
        names = [reading.name for reading in self.plan.count_readings]
        return any(
            self._queries.any(name, cells.is_missing(TEXT))
            for name in names
            if not (self._queries.is_integer(name) and self._queries.is_complete(name))
        )

    # Rates and the prevalence

    def add_rate(self, rate: str) -> None:
        """Plan a rate or an error rate, with its limits and any counts in its cells."""
        reading = self._share_reading(rate, is_fallback=self._has_counts)
        needed = self._rates_are_needed
        if needed and self._options.limits is not LimitUse.UNUSED:
            self._add_limit_columns(rate, reading)
        else:
            for role in limit_roles(rate):
                if role in self._roles:
                    self._add(role, Reading(name=self._roles[role], kind="rate"), needed=False)

        extra_targets = self._limits_inside_cells(rate, reading) if needed else {}
        if self._ratios_are_the_counts:
            self.plan.counts_from_rates = True
            hits, misses = _CELLS_OF_RATIO[rate]
            extra_targets["hits"] = self._new_column(hits)
            extra_targets["misses"] = self._new_column(misses)
        self._add(rate, replace(reading, extra_targets=extra_targets), needed=needed)

    def add_rate_from_error_rate(self, rate: Role) -> None:
        """Plan a rate as one minus its error rate: the specificity from fpr, say."""
        error_rate = ERROR_RATE_OF[rate]
        self._notes.add(f"{rate} is 1 minus {self._roles[error_rate]!r}")
        self.add_rate(error_rate)
        lower, upper = limit_roles(error_rate)
        self._replace_by_complement(error_rate, rate)
        self._replace_by_complement(upper, LIMITS[rate].lower)  # more errors, a lower rate
        self._replace_by_complement(lower, LIMITS[rate].upper)

    def _replace_by_complement(self, error_role: str, role: Role) -> None:
        """Take an error rate, or a limit of one, out of the plan, and derive one minus it."""
        name = self.plan.columns.pop(error_role, None)
        whole = 100 if error_role in self.plan.percent else 1
        self.plan.percent.discard(error_role)
        if name is None or (role in LIMIT_OF and self._options.limits is LimitUse.UNUSED):
            return
        errors = self.plan.derived.get(name, column(name)).cast(pl.Float64)
        self._derive(role, divide_exactly(whole - errors, whole))

    def add_prevalence(self) -> None:
        """Plan the prevalence, with its limits if they may be used."""
        reading = self._share_reading(Role.PREVALENCE, is_fallback=False)
        extra_targets = {}
        if self._options.limits is not LimitUse.UNUSED:
            self._add_limit_columns(Role.PREVALENCE, reading)
            extra_targets = self._limits_inside_cells(Role.PREVALENCE, reading)
        self._add(Role.PREVALENCE, replace(reading, extra_targets=extra_targets))

    def _share_reading(self, role: str, *, is_fallback: bool) -> Reading:
        """How to read the column of a rate or of the prevalence."""
        name = self._roles[role]
        unit = self._units.of_share(role, name, lambda: not is_fallback or self._rates_are_needed)
        return Reading(name=name, kind=self._kind(name, unit), unit=unit, is_fallback=is_fallback)

    def _kind(self, name: str, unit: int) -> CellKind:
        """The grammar for a share. "2,000" per 100,000 has thousands, which a rate never has."""
        may_have_thousands = unit > PER_THOUSAND and self._rows.is_text(name)
        if may_have_thousands and self._queries.any(name, _HAS_THOUSANDS):
            return "number"
        return "rate"

    @cached_property
    def _ratios_are_the_counts(self) -> bool:
        """Whether the file has no counts of its own, but both rates have cells such as 27/30."""
        if any(cell in self._roles for cell in COUNTS):
            return False
        names = [self._roles[rate] for rate in _CELLS_OF_RATIO if rate in self._roles]
        return len(names) == 2 and all(self._any_cell_has(name, "size") for name in names)

    def _any_cell_has(self, name: str, part: str) -> bool:
        """Whether any cell has a part of `cells.rate`: `lower` for limits, `size` for a ratio."""
        if not self._queries.any_unusual(name, _IS_MORE_THAN_A_NUMBER):
            return False  # this spares most files the costly grammar
        return self._queries.any(name, cells.rate(TEXT, FRACTION).struct.field(part).is_not_null())

    # Limits

    def _add_limit_columns(self, rate: str, rate_reading: Reading) -> None:
        """Plan the limits of a rate or of the prevalence that stand in columns of their own."""
        both = both_limits_role(rate)
        for role in limit_roles(rate):
            if role in self._roles:
                self._add(role, self._limit_reading(role, rate_reading))
                self._plan_level(rate, self._roles[role])
        if both in self._roles and self._rows.is_text(self._roles[both]):
            message = f"limits of {rate} in {self._roles[both]!r}"
            self._notes.add(message, override=column_override(both) if rate in LIMITS else "")
            reading = self._limit_reading(both, rate_reading)
            targets = self._new_limit_columns(rate, reading.name)
            self.plan.readings.append(replace(reading, kind="limits", extra_targets=targets))

    def _limit_reading(self, role: str, rate_reading: Reading) -> Reading:
        """How to read a column of limits, given how their rate is read."""
        name = self._roles[role]
        unit = self._units.of_limit(role, name, rate_reading.name, rate_reading.unit)
        lenient = self._options.limits is LimitUse.IF_READABLE or not self._options.strict
        kind = self._kind(name, unit)
        return replace(rate_reading, name=name, kind=kind, unit=unit, lenient=lenient)

    def _limits_inside_cells(self, rate: str, reading: Reading) -> dict[str, str]:
        """New columns for the limits in cells such as "0.9 (0.8-1)", unless they have others."""
        has_limits = self.plan.columns.get(limit_roles(rate)[0])
        if has_limits or not self._any_cell_has(reading.name, "lower"):
            return {}
        return self._new_limit_columns(rate, reading.name)

    def _new_limit_columns(self, rate: str, source: str) -> dict[str, str]:
        """New columns for the limits in a column's cells, and for any level stated there."""
        lower, upper = limit_roles(rate)
        targets = {"lower": self._new_column(lower), "upper": self._new_column(upper)}
        level = cells.confidence_level(TEXT)
        states_levels = self._queries.any(source, level.is_not_null())
        in_cells = states_levels and self._queries.first(source, level != USUAL_LEVEL) is not None
        name = self._plan_level(rate, source, in_cells=in_cells)
        return targets | ({"level": name} if name and in_cells else {})

    def _plan_level(self, rate: str, source: str, *, in_cells: bool = False) -> str | None:
        """Add a column for the level of a rate's limits, unless it is 95%, and return its name."""
        role = _LEVEL_OF.get(rate)
        stated = stated_level(source) or USUAL_LEVEL
        if role is None or role in self._roles or role in self.plan.columns:
            return None
        if stated == USUAL_LEVEL and not in_cells:
            return None
        name = self._derive(role, pl.lit(stated))
        if in_cells:
            self.plan.derived[name] = column(name).fill_null(stated)
        return name

    def note_missing_limits(self) -> None:
        """Where a quantity has no limits, note any columns that look as if they might hold them."""
        has_counts = self._has_counts or self.plan.counts_from_rates
        quantities = [Role.PREVALENCE] if has_counts else list(LIMITS)
        planned = self.plan.columns
        lacking = [
            one for one in quantities if planned.get(one) and LIMITS[one].lower not in planned
        ]
        if not lacking:
            return
        # "sensitivity_prediction_lower", which `pool` writes, cannot be a limit of the prevalence.
        others = [quantity for quantity in LIMITS if quantity not in lacking]
        unexplained = [
            name
            for name in find_unexplained_limits(self._rows.names, used=self._roles.values())
            if not any(quantity in name.casefold() for quantity in others)
        ]
        if unexplained:
            self._notes.add(
                f"{lacking[0]} has no confidence limits. {listing(unexplained, 6)} look like "
                "limits, but are not used",
                override=column_override(LIMITS[lacking[0]].lower),
            )

    # Any column

    def add_other_numbers(self, number_columns: list[str]) -> None:
        """Plan the cells' evidence, the columns that `shrink` and `pool` add, and any asked for."""
        for role in SIZES:  # beside the rates alone, they give limits
            if role in self._roles and role not in self.plan.columns:
                lenient = self._options.limits is LimitUse.IF_READABLE
                self._add(role, Reading(name=self._roles[role], kind="count", lenient=lenient))
        for role in (*VARIANCE_OF, *PRIORS, *POOLED, *LEVELS.values()):
            if role in self._roles and role not in self.plan.columns:
                self._add(role, Reading(name=self._roles[role], kind="number"))
        planned = {reading.name for reading in self.plan.readings}
        lenient = not self._options.strict
        scores = [match_name(name, self._rows.names) for name in self._options.scores]
        evidence = []
        if Role.TP_VARIANCE in self._roles:  # the rest of `Counts.evidence` has fixed names
            evidence = [name for name in EVIDENCE_COLUMNS if name in self._rows.names]
        for name in dict.fromkeys([*number_columns, *evidence]):
            if name not in planned:
                kind: CellKind = "score" if name in scores else "number"
                reading = Reading(name=name, kind=kind, target=name, lenient=lenient)
                self.plan.readings.append(replace(reading, undetected=self._options.undetected))

    def _add(self, role: str, reading: Reading, *, needed: bool = True) -> None:
        """Plan to read a role's column: in place, unless that would lose some of its text.

        Then the numbers go to a new column or, if they are not `needed`, are not read at all.
        """
        reading = replace(reading, lenient=reading.lenient or not self._options.strict)
        self.plan.columns[role] = reading.name
        if self._would_lose_text(reading, needed=needed):
            if not needed:
                return
            self.plan.helpers.append(self._new_column(role, suffix=PARSED))
        self.plan.readings.append(replace(reading, target=self.plan.columns[role]))
        if reading.unit == FRACTION:
            return

        fraction = divide_exactly(self._column_of(role).cast(pl.Float64), 10**reading.unit)
        if role.startswith(Role.PREVALENCE) and self._units.is_in_units_row(reading.name):
            # The output has no units row, so whoever reads it next would take 0.5 for 50%, and not
            # for 0.5%. The fraction is therefore written to the output too.
            self._derive(role, fraction, suffix=PARSED)
        elif reading.unit == PERCENT:
            self.plan.percent.add(role)
        else:
            self.plan.helpers.append(self._derive(role, fraction, PARSED))

    def _would_lose_text(self, reading: Reading, *, needed: bool) -> bool:
        """Whether reading in place could turn some text into null without raising an error."""
        if self._queries.is_plain(reading.name):
            return False
        if reading.is_fallback or not needed:  # some of its rows are not checked
            return self._queries.any(reading.name, _IS_MORE_THAN_A_NUMBER)
        if not reading.lenient:
            return False
        is_unreadable = ~cells.is_missing(TEXT) & reading.parse().struct.field("value").is_null()
        # Whether a ratio agrees with its percentage does not show in the cell's shape.
        if not self._queries.any(reading.name, is_unreadable | _HAS_RATIO):
            return False
        return self._queries.first(reading.name, is_unreadable) is not None

    def _column_of(self, role: str) -> pl.Expr:
        """The numbers of a role that is already planned."""
        return column(str(self.plan.columns[role]))

    def _new_column(self, role: str, suffix: str = "") -> str:
        """Give a role a new column, named after it and unlike any other, and return the name."""
        name = role + suffix
        while name.casefold() in self._taken_names:
            name += PARSED
        self._taken_names.add(name.casefold())
        self.plan.columns[role] = name
        return name

    def _derive(self, role: str, value: pl.Expr, suffix: str = "") -> str:
        """Give a role a new column that is computed from others, and return its name."""
        name = self._new_column(role, suffix=suffix)
        self.plan.derived[name] = value
        return name
