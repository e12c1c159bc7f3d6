"""Decide the unit of a column's bare numbers: those that have no sign such as % of their own.

A unit is a power of ten: 0 for fractions, 2 for percent, 3 for per thousand, and so on.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.read.columns import cells
from polars_prevalence._files.read.columns.cell_queries import TEXT, CellQueries
from polars_prevalence._files.read.columns.find_limits import limit_roles
from polars_prevalence._files.read.columns.find_roles import ERROR_RATE_OF
from polars_prevalence._files.read.notes import Notes
from polars_prevalence._files.read.options import ReadOptions
from polars_prevalence._graph.checks import LIMIT
from polars_prevalence._tables.header_words import stated_unit
from polars_prevalence._tables.roles import RATES, ExactRoles, Role, percent_roles

FRACTION = 0
PERCENT = 2
PER_THOUSAND = 3

# The 96.7 of "96.7 (91.8-99.1)".
_FIRST_NUMBER = cells.plain_number(TEXT.str.extract(r"([0-9]*[.,]?[0-9]+(?:e[+-]?[0-9]+)?)"))
_IS_BARE = ~TEXT.str.contains("[%‰/]")
_BARE_NUMBER = pl.when(_IS_BARE).then(_FIRST_NUMBER)


def percent_option(role: str) -> str:
    """The option, for a message, that says that a role's bare numbers are percentages."""
    return "`percent=['prevalence']`" if role == Role.PREVALENCE else "`percent=True`"


def looks_like_percent(queries: CellQueries, name: str) -> bool:
    """Whether a column has bare numbers above 1, and none between 0 and 1."""
    is_readable = cells.rate(TEXT, PERCENT).struct.field("value").is_not_null()  # not "9-Oct"
    span = queries.span(name, pl.when(is_readable).then(_BARE_NUMBER))
    return span.least >= 1 and span.most > 1


class Units:
    """Finds units from the option `percent` or, failing that, from the header or the units row."""

    def __init__(
        self, queries: CellQueries, units_row: Mapping[str, str], options: ReadOptions, notes: Notes
    ) -> None:
        self._queries = queries
        self._rows = queries.rows
        self._units_row = units_row
        self._notes = notes
        self._percent_roles = set(percent_roles(options.percent))
        for rate, error_rate in ERROR_RATE_OF.items():
            if rate in self._percent_roles:
                self._percent_roles.update([error_rate, *limit_roles(error_rate)])
        self._other_columns_have_units = bool(options.percent)
        self._ignores_headers = options.percent is False or isinstance(options.percent, ExactRoles)

    def stated(self, name: str) -> int:
        """The unit that a column's header or units row states, unless the options overrule it."""
        if self._ignores_headers:
            return FRACTION
        return stated_unit(name) or stated_unit(self._units_row.get(name, ""))

    def is_in_units_row(self, name: str) -> bool:
        """Whether the units row gives this column a unit such as percent."""
        return stated_unit(self._units_row.get(name, "")) != FRACTION

    def of_share(self, role: str, name: str, is_read: Callable[[], bool] = lambda: True) -> int:
        """The unit of a rate, an error rate or the prevalence. Any but a fraction is noted.

        A percent header over values that look like fractions is an error, if any row of the column
        is read. `is_read` says so, and is a function because finding out may take a pass.
        """
        if role in self._percent_roles:
            if role in RATES and is_read():
                self._note_fractions_among_percentages(name)
            return PERCENT
        unit = self.stated(name)
        if unit == PERCENT and self._could_be_fractions(role, name):
            if not is_read():
                return FRACTION
            raise PrevalenceError(
                f"{name!r} is headed as a percentage, but has values that look like fractions. "
                f"If 0.9 means 90%, give `percent=False`, which ignores the unit of every header; "
                f"if 0.9%, {percent_option(role)}"
            )
        if unit != FRACTION:
            self._note_unit(name, unit)
            self._other_columns_have_units = True
        elif role == Role.PREVALENCE and self._could_be_percent(name):
            self._notes.add(
                f"the bare numbers of {name!r} are read as fractions, so 0.5 is 50%",
                override="percent=['prevalence']",
            )
        if unit == PERCENT and role in RATES:
            self._note_fractions_among_percentages(name)
        return unit

    def of_limit(self, role: str, name: str, rate_name: str, rate_unit: int) -> int:
        """The unit of a column of limits: its own, if it states one, or else perhaps its rate's."""
        if role.replace("_limits", "_lower") in self._percent_roles:
            return PERCENT
        unit = self.stated(name)
        if unit != FRACTION:
            self._note_unit(name, unit)
            return unit
        if self._ignores_headers:
            return FRACTION

        if rate_unit == FRACTION and self._has_percent_signs(rate_name):
            rate_unit = PERCENT
        # Beside a rate in percent, limits are often fractions, and their size tells which.
        # The limits of a prevalence or of an error rate may be under 1%, so theirs does not.
        if rate_unit == FRACTION or not role.startswith(RATES):
            return rate_unit
        too_large_for_fractions = self._queries.span(name, _FIRST_NUMBER).most > LIMIT.high
        return rate_unit if too_large_for_fractions else FRACTION

    def _note_unit(self, name: str, unit: int) -> None:
        words = "in percent" if unit == PERCENT else f"per {10**unit:,}"
        self._notes.add(f"{name!r} {words}", override="percent=False")

    def _note_fractions_among_percentages(self, name: str) -> None:
        """Note a rate such as 0.85 among percentages. It is possible, but more often means 85%."""
        if self._queries.span(name, _BARE_NUMBER, across_files=True).least < 1:
            self._notes.add(
                f"{name!r} has bare numbers below 1, which are read as percentages like the rest, "
                "so 0.85 is 0.85%. If they are fractions, correct them"
            )

    def _has_percent_signs(self, name: str) -> bool:
        return self._queries.any_unusual(name, TEXT.str.contains("%"))

    def _could_be_percent(self, name: str) -> bool:
        """Whether a prevalence that is read as fractions has bare numbers, and any hint of percent.

        A bare 0.5 that means 0.5% passes every check, so the slightest hint is worth a note.
        """
        has_hint = self._other_columns_have_units or stated_unit(name) or self.is_in_units_row(name)
        if not has_hint and not self._queries.any_unusual(name, ~_IS_BARE):
            return False
        return self._queries.span(name, _BARE_NUMBER).most > 0

    def _could_be_fractions(self, role: str, name: str) -> bool:
        """Whether a column that is headed as a percentage may hold fractions all the same.

        A spreadsheet stores 0.95 for a cell that it shows as 95%. Where its formats cannot be seen,
        a single rate up to 1 raises the doubt. Elsewhere it takes a column with nothing above 1.
        A prevalence under 1% is usual, so it is doubted only where formats cannot be seen.
        """
        if role != Role.PREVALENCE and self._rows.formats_unseen:
            is_low = _IS_BARE & _FIRST_NUMBER.is_between(0, 1, closed="right")
            return self._queries.first(name, is_low) is not None
        if role == Role.PREVALENCE and not self._rows.formats_unseen:
            return False
        return 0 < self._queries.span(name, _BARE_NUMBER).most <= 1
