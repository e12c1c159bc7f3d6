"""`Summary`: what a file job counted while it ran."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from polars_prevalence._errors import rows_text


@dataclass
class Summary:
    """What a run did."""

    rows: int = 0
    """The rows written."""
    invalid: int = 0
    """The input rows with an invalid value, which were given nulls because `strict` was False."""
    outside_limits: int = 0
    """The published rates that are outside their own limits, so that what needs them has none."""
    no_width: int = field(default=0, repr=False)
    """The published rates such as 100% (100% to 100%), which likewise have none."""
    scenario_columns: Sequence[str] = field(default=(), repr=False, compare=False)
    """The columns that tell a test's rows apart, where it has several."""
    result_columns: Sequence[str] = field(default=(), repr=False, compare=False)

    def notes(self, strict: bool) -> Iterator[str]:
        if not strict:
            yield f"{rows_text(self.invalid)} had an invalid value, and got nulls"
        if self.outside_limits:
            yield (
                f"published rates outside their own limits: {self.outside_limits:,}. "
                "Limits that depend on them are null"
            )

        if self.no_width:
            yield (
                f"published rates of 0 or 1 whose limits have no width: {self.no_width:,}. "
                "No study can show that, so limits that depend on them are null"
            )

    def __iadd__(self, other: Summary) -> Summary:
        for name in ("rows", "invalid", "outside_limits", "no_width"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        return self
