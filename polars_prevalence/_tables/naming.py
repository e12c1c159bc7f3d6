"""Names for the columns that we add to a caller's frame. No column is ever overwritten."""

from __future__ import annotations

from collections.abc import Iterable

from polars_prevalence._errors import RenamedColumnWarning, listing, warn


class ColumnNames:
    """Hands out names for new columns, avoiding the `existing` columns and the `reserved` names.

    `order` lists the existing columns, and then each name that has been handed out.
    """

    def __init__(self, existing: Iterable[str], reserved: Iterable[str] = ()) -> None:
        self.order = list(existing)
        self._taken = {name.casefold() for name in (*self.order, *reserved)}
        self._renamed: dict[str, str] = {}

    def claim(self, name: str, suffix: str = "scored") -> str:
        """Take and return the first free name of `name`, `name_suffix`, `name_suffix_2` and so on.

        A name is free if no column has it in any letter case, since SQL engines ignore case.
        """
        free = name
        attempt = 0
        while free.casefold() in self._taken:
            attempt += 1
            free = f"{name}_{suffix}" if attempt == 1 else f"{name}_{suffix}_{attempt}"
        if free != name:
            self._renamed[name] = free
        self._taken.add(free.casefold())
        self.order.append(free)
        return free

    def warn_of_changes(self) -> None:
        """Warn of the new columns that could not have their usual names, if there are any."""
        if self._renamed:
            warn(
                f"the table already has {listing(self._renamed)}, so the new columns are "
                f"{listing(self._renamed.values())}",
                RenamedColumnWarning,
            )


def temporary_prefix(names: Iterable[str]) -> str:
    """Return a prefix for temporary columns that none of these names starts with."""
    taken = list(names)
    prefix = "_pp"
    while any(name.startswith(prefix) for name in taken):
        prefix += "_"
    return prefix
