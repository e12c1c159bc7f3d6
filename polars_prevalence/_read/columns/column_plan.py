"""Step three: decide how each column that will be used is to be read."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._graph.polars_ops import column, divide_exactly
from polars_prevalence._read.columns import cells
from polars_prevalence._read.columns.cell_queries import TEXT, CellQueries
from polars_prevalence._read.columns.header import COMPLEMENTS, find_roles, match_name
from polars_prevalence._read.columns.units import Units
from polars_prevalence._read.options import LimitUse, ReadOptions
from polars_prevalence._read.raw_table import Note
from polars_prevalence._tables.roles import (
    CELLS_OF,
    COUNTS,
    LIMITS,
    PARSED,
    POOLED,
    RATES,
    SHARES_NOT_PEOPLE,
    SIZES,
    VARIANCE_OF,
    Ends,
    Role,
)

Kind = Literal["count", "number", "rate", "limits"]
_THOUSANDS = TEXT.str.contains(r"(?:^|[^0-9.,])[1-9][0-9]{0,2}[.,' ][0-9]{3}(?:$|[^0-9e])")
_NOT_PLAIN = (TEXT != "") & cells.plain_number(TEXT).is_null()


@dataclass(frozen=True, kw_only=True)
class Use:
    """How one of the file's columns becomes numbers."""

    name: str
    kind: Kind
    target: str | None = None  # where its numbers go: its own name, unless the text must be kept
    unit: int = 0  # its bare numbers are parts in 10 to this power
    optional: bool = False  # a rate or limit beside counts: read only in rows that lack counts
    lenient: bool = False
    extras: Mapping[str, str] = field(default_factory=dict)  # lower, upper, hits, misses: columns

    @property
    def is_share(self) -> bool:
        return self.kind in ("rate", "limits")

    def parts(self, decimal: str | None = ".") -> pl.Expr:
        """The numbers in `TEXT`, as a struct. Its `value` is null if the cell cannot be read."""
        if self.is_share:
            return (cells.rate if self.kind == "rate" else cells.limits)(TEXT, self.unit)
        signs = self.kind == "number" and not self.unit
        return pl.struct(value=cells.number(TEXT, decimal, signs=signs))


@dataclass
class ColumnPlan:
    uses: list[Use] = field(default_factory=list)
    found: dict[str, str] = field(default_factory=dict)  # role: column, in the file
    columns: dict[str, str | None] = field(default_factory=dict)  # role: column, after reading
    derived: dict[str, pl.Expr] = field(default_factory=dict)  # further columns, from the numbers
    helpers: list[str] = field(default_factory=list)  # added columns that are no news to a reader
    percent: set[str] = field(default_factory=set)
    counts_from_rates: bool = False

    @property
    def counts(self) -> list[Use]:
        return [use for use in self.uses if use.kind == "count"]


class ColumnPlanner:
    def __init__(
        self, survey: CellQueries, units: Mapping[str, str], options: ReadOptions, note: Note
    ) -> None:
        self._survey, self._rows, self._options, self._note = survey, survey.rows, options, note
        self._units = Units(survey, units, options, note)
        self._roles = roles = find_roles(self._rows.names, options, note)
        self._taken = {name.casefold() for name in self._rows.names}
        absent = dict.fromkeys(role for role, name in options.columns.items() if name is None)
        self.plan = ColumnPlan(found=roles, columns=absent)
        for role, name in roles.items():
            if name in self._rows.repeated and role not in options.columns and "_" not in role:
                raise PrevalenceError(
                    f"two columns are headed {name!r}: choose with `columns={ {role: name} }` "
                    f"or `columns={ {role: name + '_2'} }`"
                )
        self._counts()
        self._has_counts = all(cell in roles for cell in COUNTS)
        for rate in RATES:
            if rate in roles:
                self._rate(rate)
        for rate, other in COMPLEMENTS.items():
            if other in roles:
                self._complement(rate, other)
        if Role.PREVALENCE in roles:
            self._prevalence()
        for role in (*VARIANCE_OF, *POOLED):
            if role in roles and role not in self.plan.columns:
                self._add(role, Use(name=roles[role], kind="number"))
        used = {use.name for use in self.plan.uses}
        for name in dict.fromkeys(match_name(n, self._rows.names) for n in options.numbers):
            if name not in used:
                use = Use(name=name, kind="number", target=name, lenient=not options.strict)
                self.plan.uses.append(use)

    @cached_property
    def _needs_rates(self) -> bool:
        """Whether a row may lack a count. A typed file is not read through to find out."""
        if not (self._has_counts and (self._rows.small or self._rows.laid_out)):
            return True
        counts = [self._roles[cell] for cell in COUNTS]
        lacking = pl.any_horizontal(column(name).is_null() for name in counts)
        gaps = self._rows.each_batch(lambda batch: batch.select(lacking.any()))
        return bool(gaps.collect().to_series().any()) or any(
            self._survey.any(name, TEXT.is_not_null() & cells.is_missing(TEXT)) for name in counts
        )

    def _free(self, name: str) -> str:
        while name.casefold() in self._taken:
            name += PARSED
        self._taken.add(name.casefold())
        return name

    def _derive(self, role: str, value: pl.Expr, *, helper: bool = False) -> None:
        name = self.plan.columns[role] = self._free(role + PARSED if helper else role)
        self.plan.derived[name] = value
        self.plan.helpers += [name] * helper

    def _read(self, role: str) -> pl.Expr:
        return column(str(self.plan.columns[role])).cast(pl.Float64)

    def _counts(self) -> None:
        roles, names = self._roles, []
        for role in (*COUNTS, *(SIZES if Role.LOGIT_COVARIANCE not in roles else ())):
            if role in roles:
                self._add(role, Use(name=roles[role], kind="count"))
                names.append(roles[role])
        for size, pair in zip(SIZES, CELLS_OF.values(), strict=True):
            for known, rest in (pair, pair[::-1]):
                if size in roles and known in roles and rest not in roles:
                    self._note(f"{rest} is {roles[size]!r} less {roles[known]!r}")
                    given = (column(str(self.plan.columns[role])) for role in (size, known))
                    self._derive(rest, operator.sub(*given))
        lacking = [role for role in (*COUNTS, *RATES) if role not in {*self.plan.columns, *roles}]
        if lacking[:1] == [Role.TN] and Role.SPECIFICITY in lacking:
            self._note("no column for true negatives (`columns={'tn': 'NAME'}`)")
        if any(map(self._units.stated, names)):
            self._note(f"{SHARES_NOT_PEOPLE} (`percent=False`)")
            for role, cell in VARIANCE_OF.items():
                if cell in self.plan.columns:
                    self._derive(role, pl.lit(None, pl.Float64), helper=True)

    def _add(self, role: str, use: Use, *, needed: bool = True) -> None:
        """Convert a column in place, unless that could lose text that nothing would report."""
        lenient, keep = use.lenient or not self._options.strict, False
        if self._rows.is_text(use.name) and (use.optional or not needed):
            keep = self._survey.any(use.name, _NOT_PLAIN)
        elif self._rows.is_text(use.name) and lenient:
            bad = ~cells.is_missing(TEXT) & use.parts().struct.field("value").is_null()
            # Whether a cell's two figures agree does not show in its shape.
            suspect = self._survey.any(use.name, bad | TEXT.str.contains("[0-9] ?(/|of)"))
            keep = suspect and bool(self._survey.first(use.name, bad))
        self.plan.columns[role] = target = use.name
        if keep and not needed:
            return
        if keep:
            self.plan.columns[role] = target = self._free(role + PARSED)
            self.plan.helpers.append(target)
        self.plan.uses.append(replace(use, target=target, lenient=lenient))
        # The output has no units row, and a bare 0.5 for 0.5% would be misread in its turn.
        shown = role.startswith(Role.PREVALENCE) and self._units.is_in_row(use.name)
        if use.unit == 2 and not shown:
            self.plan.percent.add(role)
        elif use.unit:
            self._derive(role, divide_exactly(self._read(role), 10**use.unit), helper=True)
            if shown:
                self.plan.helpers.pop()

    def _share(self, role: str, of: Use | None = None) -> Use:
        name = self._roles[role]
        optional = self._has_counts and role != Role.PREVALENCE if of is None else of.optional
        rate = None if of is None else (of.name, of.unit)
        unit = self._units.of(role, name, rate, matters=lambda: not optional or self._needs_rates)
        lenient = of is not None and self._options.limits is LimitUse.IF_READABLE
        # So many per 100,000 may have thousands, which the grammar of rates takes for decimals.
        large = unit > 3 and self._rows.is_text(name) and self._survey.any(name, _THOUSANDS)
        kind: Kind = "number" if large else "rate"
        return Use(name=name, kind=kind, unit=unit, optional=optional, lenient=lenient)

    def _limits(self, of: Role, use: Use, *, wanted: bool) -> None:
        for role in filter(self._roles.get, (*LIMITS[of], f"{of}_limits")):
            if wanted and (level := re.search(r"(?<![\d.])(?:80|90|99) ?%", self._roles[role])):
                self._note(f"the limits of {of} are at {level[0]}, and so are those made from them")
        for role in filter(self._roles.get, LIMITS[of]):
            limit = self._share(role, use) if wanted else Use(name=self._roles[role], kind="rate")
            self._add(role, limit, needed=wanted)
        joint = self._roles.get(role := f"{of}_limits")
        if joint and wanted and self._rows.is_text(joint):
            self._note(f"limits of {of} in {joint!r} (`columns={ {role: 'NAME'} }`)")
            both = self._share(role, use)
            lenient = both.lenient or not self._options.strict
            self.plan.uses.append(
                replace(both, kind="limits", lenient=lenient, extras=self._ends(of))
            )

    def _prevalence(self) -> None:
        use = self._share(Role.PREVALENCE)
        extras = {}
        if self._options.limits is not LimitUse.UNUSED:
            self._limits(Role.PREVALENCE, use, wanted=True)
            extras = self._limits_within(Role.PREVALENCE, use)
        self._add(Role.PREVALENCE, replace(use, extras=extras))

    def _complement(self, rate: Role, other: str) -> None:
        name = self._roles[other]
        self._note(f"{rate} is 1 less {name!r}")
        use = Use(name=name, kind="rate", unit=self._units.of(rate, name))
        self.plan.uses.append(replace(use, target=name, lenient=not self._options.strict))
        whole = 10**use.unit
        self._derive(rate, divide_exactly(whole - column(name).cast(pl.Float64), whole))

    def _rate(self, rate: Role) -> None:
        use, needed = self._share(rate), self._needs_rates
        wanted = needed and self._options.limits is not LimitUse.UNUSED
        self._limits(rate, use, wanted=wanted)
        extras = self._limits_within(rate, use) if needed else {}
        if self._fractions_are_counts:
            self.plan.counts_from_rates = True
            for part, cell in zip(("hits", "misses"), CELLS_OF[rate], strict=True):
                extras[part] = self.plan.columns[cell] = self._free(cell)
        self._add(rate, replace(use, extras=extras), needed=needed)

    def _holds(self, name: str, part: str) -> bool:
        """Whether any cell has limits, or a fraction."""
        asked = (_NOT_PLAIN, cells.rate(TEXT, 0).struct.field(part).is_not_null())
        return self._rows.is_text(name) and all(
            self._survey.any(name, condition, late=self._rows.bracketed) for condition in asked
        )

    @cached_property
    def _fractions_are_counts(self) -> bool:
        return not any(cell in self._roles for cell in COUNTS) and all(
            rate in self._roles and self._holds(self._roles[rate], "size") for rate in RATES
        )

    def _limits_within(self, of: Role, use: Use) -> dict[str, str]:
        elsewhere = self.plan.columns.get(LIMITS[of].lower)
        return self._ends(of) if not elsewhere and self._holds(use.name, "lower") else {}

    def _ends(self, of: Role) -> dict[str, str]:
        names: dict[str, str] = {role: self._free(role) for role in LIMITS[of]}
        self.plan.columns |= names
        return dict(zip(Ends._fields, names.values(), strict=True))
