"""The plan for a file's columns: which are read as numbers, how, and under which names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import polars as pl

from polars_prevalence._files.read.columns import cells
from polars_prevalence._files.read.columns.cell_queries import TEXT
from polars_prevalence._files.read.columns.units import FRACTION

CellKind: TypeAlias = Literal["count", "number", "score", "rate", "limits"]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How one of the file's columns becomes numbers."""

    name: str
    kind: CellKind
    """Which grammar reads its cells. A prevalence and a single limit are read as a "rate"."""
    target: str | None = None
    """The column for its numbers: `name`, or a new one if the text must be kept, or none."""
    unit: int = FRACTION
    """The unit of its bare numbers, as a power of ten: 2 for percent."""
    is_fallback: bool = False
    """Whether it is a rate or limit beside counts, which matters only in rows that lack a count."""
    lenient: bool = False
    """Whether a cell that cannot be read gives a note, and not an error."""
    extra_targets: Mapping[str, str] = field(default_factory=dict)
    """The columns for other parts of its cells: `lower`, `upper`, `hits` or `misses`."""
    undetected: Mapping[str, float] = field(default_factory=dict)
    """For scores, as in `ReadOptions`."""

    @property
    def is_share(self) -> bool:
        """Whether its cells are rates or limits, which have no thousands separators."""
        return self.kind in ("rate", "limits")

    @property
    def is_in_place(self) -> bool:
        """Whether its numbers replace its text."""
        return self.target == self.name

    def parse(self, decimal: str | None = ".") -> pl.Expr:
        """The numbers in `TEXT`, as a struct. Its `value` is null if the cell cannot be read."""
        if self.kind == "rate":
            return cells.rate(TEXT, self.unit)
        if self.kind == "limits":
            return cells.limits(TEXT, self.unit)
        if self.kind == "score":
            return cells.score(TEXT, decimal, self.undetected)
        allow_percent = self.kind == "number" and self.unit == FRACTION
        return pl.struct(value=cells.number(TEXT, decimal, allow_percent=allow_percent))


@dataclass
class ColumnPlan:
    """What reading does to a file's columns, and where each role is to be found afterwards."""

    found: dict[str, str]
    """Each role's column in the file."""
    columns: dict[str, str | None]
    """Each role's column after reading. None says that the role is not to be looked for."""
    readings: list[Reading] = field(default_factory=list)
    derived: dict[str, pl.Expr] = field(default_factory=dict)
    """Further columns, by name, to compute from the numbers: fn from the cases and tp, say."""
    helpers: list[str] = field(default_factory=list)
    """The added columns that only restate one of the file's, and that an output leaves out."""
    percent: set[str] = field(default_factory=set)
    """The roles whose columns are still in percent after reading."""
    counts_from_rates: bool = False
    """Whether the four counts come from the rates' columns, as from cells such as 27/30."""

    @property
    def count_readings(self) -> list[Reading]:
        return [reading for reading in self.readings if reading.kind == "count"]
