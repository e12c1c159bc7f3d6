"""The names of the columns that `score` adds. No column is ever overwritten."""

from __future__ import annotations

from collections.abc import Iterable

from polars_prevalence._errors import listing, warn


class ColumnNames:
    def __init__(self, existing: Iterable[str], reserved: Iterable[str] = ()) -> None:
        self.order = list(existing)
        self._taken = {name.casefold() for name in (*self.order, *reserved)}
        self._renamed: dict[str, str] = {}

    def claim(self, name: str, suffix: str = "scored") -> str:
        """A name that no column has in any letter case, since SQL engines ignore case."""
        free, number = name, 0
        while free.casefold() in self._taken:
            number += 1
            free = f"{name}_{suffix}" + (f"_{number}" if number > 1 else "")
        if free != name:
            self._renamed[name] = free
        self._taken.add(free.casefold())
        self.order.append(free)
        return free

    def warn_of_changes(self) -> None:
        if self._renamed:
            warn(
                f"the table already has {listing(self._renamed)}, so the new columns are "
                f"{listing(self._renamed.values())}"
            )


def temporary_prefix(names: Iterable[str]) -> str:
    """A prefix for temporary columns that no name starts with."""
    prefix, taken = "_pp", list(names)
    while any(name.startswith(prefix) for name in taken):
        prefix += "_"
    return prefix
