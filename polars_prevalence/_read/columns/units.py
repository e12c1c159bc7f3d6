"""The unit of a column's bare numbers, as a power of ten: 0 for fractions, 2 for percent."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._graph.checks import LIMIT
from polars_prevalence._read.columns import cells
from polars_prevalence._read.columns.cell_queries import TEXT, CellQueries
from polars_prevalence._read.options import ReadOptions
from polars_prevalence._read.raw_table import Note
from polars_prevalence._tables.header_words import stated_unit
from polars_prevalence._tables.roles import RATES, ExactRoles, Role, percent_roles

_FIRST = cells.plain_number(TEXT.str.extract(r"([0-9]*[.,]?[0-9]+(?:e[+-]?[0-9]+)?)"))
_BARE = ~TEXT.str.contains("[%‰/]")


class Units:
    """By the option, else by the header or the units row. Limits may follow their rate."""

    def __init__(
        self, survey: CellQueries, row: Mapping[str, str], options: ReadOptions, note: Note
    ) -> None:
        self._survey, self._row, self._percent, self._note = survey, row, options.percent, note
        self._by_header = not (options.percent is False or isinstance(options.percent, ExactRoles))

    def stated(self, name: str) -> int:
        stated = stated_unit(name) or stated_unit(self._row.get(name, ""))
        return stated if self._by_header else 0

    def is_in_row(self, name: str) -> bool:
        return bool(stated_unit(self._row.get(name, "")))

    def of(
        self,
        role: str,
        name: str,
        rate: tuple[str, int] | None = None,
        matters: Callable[[], bool] = lambda: True,
    ) -> int:
        """For limits, `rate` is the name and unit of the column that they are the limits of."""
        if role.replace("_limits", "_lower") in percent_roles(self._percent):
            return 2
        unit, any_cell = self.stated(name), self._survey.any
        if rate and not unit and self._by_header:
            rows = self._survey.rows
            late = rows.bracketed and rows.is_text(rate[0])
            marked = late and any_cell(rate[0], TEXT.str.contains("%"))
            unit = rate[1] or 2 * marked
            # Fractions beside a rate in percent are common, and beside a rare prevalence are not.
            return (
                unit
                if unit and (role.startswith("prevalence") or any_cell(name, _FIRST.gt(LIMIT.high)))
                else 0
            )
        if unit == 2 and self._could_be_fractions(role, name):
            if not matters():
                return 0
            flag = "`percent=True`" if role in RATES else "`percent=['prevalence']`"
            raise PrevalenceError(
                f"{name!r} is headed as a percentage, but has values that look like fractions. "
                f"If 0.9 means 90%, give `percent=False`, which ignores the unit of every header; "
                f"if 0.9%, {flag}"
            )
        if unit:
            words = "in percent" if unit == 2 else f"per {10**unit:,}"
            self._note(f"{name!r} {words} (`percent=False`)")
        elif role == Role.PREVALENCE and self._could_be_percent(name):
            self._note(
                f"the bare numbers of {name!r} are read as fractions, so 0.5 is 50% "
                "(`percent=['prevalence']`)"
            )
        return unit

    def _could_be_percent(self, name: str) -> bool:
        """A prevalence of 0.5% passes every check as 0.5, so any hint of a unit counts."""
        rows, any_cell = self._survey.rows, self._survey.any
        hinted = self._percent or stated_unit(name) or self.is_in_row(name)
        if not (hinted or (rows.is_text(name) and any_cell(name, ~_BARE, late=rows.bracketed))):
            return False
        return any_cell(name, _BARE & (_FIRST > 0), late=False)

    def _could_be_fractions(self, role: str, name: str) -> bool:
        """A spreadsheet stores 0.95 for a cell that it shows as 95%."""
        unseen, any_cell = self._survey.rows.formats_unseen, self._survey.any
        if role in RATES and unseen:
            low = _BARE & _FIRST.is_between(0, 1, closed="right")
            return bool(self._survey.first(name, low))
        return (
            (role in RATES or (role == Role.PREVALENCE and unseen))
            and not any_cell(name, _BARE & (_FIRST > 1))
            and any_cell(name, _BARE & (_FIRST > 0))
        )
