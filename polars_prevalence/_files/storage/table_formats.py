"""Recognise the folders of Delta, Iceberg and Hudi tables.

Such a folder keeps the files of deleted and overwritten rows. Only its log says which files count,
so it must never be read as a plain folder.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.storage.addresses import Address, Location
from polars_prevalence._files.storage.request_errors import StorageError

_FORMAT_OF_LOG = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata": "Iceberg"}


def _is_in_log(log: str, name: str) -> bool:
    """Whether a file of this name, in a folder named `log`, marks a table."""
    return log in _FORMAT_OF_LOG and (log != "metadata" or ".metadata.json" in name)


def table_format(folder: Location) -> str | None:
    """The format of the table that this folder is, or None for a plain folder."""
    for name, found in _FORMAT_OF_LOG.items():
        log = folder / name
        with suppress(OSError, StorageError):  # a folder above the input may be out of bounds
            entries: Iterable[Location] = (
                log.iterdir() if isinstance(log, Path) else log.list_objects()
            )
            if any(_is_in_log(name, entry.name) for entry in entries):
                return found
    return None


def tables_among(objects: Iterable[Address]) -> dict[Address, str]:
    """The folder and the format of each table whose log is among these objects."""
    return {
        address.parent.parent: _FORMAT_OF_LOG[address.parent.name]
        for address in objects
        if _is_in_log(address.parent.name, address.name)
    }


def refuse_parts_of_tables(folders: Iterable[Location]) -> None:
    """Raise if any of these folders is a table, a partition of one, or its data folder."""
    possible_tables = set()
    for folder in folders:
        while "=" in folder.name:
            folder = folder.parent
        possible_tables.update([folder, folder.parent] if folder.name == "data" else [folder])
    for folder in possible_tables:
        if found := table_format(folder):
            check_table(folder, found, is_read_whole=False)


def may_lie_in_table(folder: Location) -> bool:
    """Whether a folder is named as a table's partitions or its data folder are."""
    return "=" in folder.name or folder.name == "data"


def check_table(folder: Location, found: str, *, is_read_whole: bool) -> None:
    """Raise unless this is a Delta table, and the input is all of it."""
    if found != "Delta":
        raise PrevalenceError(
            f"{folder} is an Apache {found} table, which is not read: export it as Parquet, or "
            "load it with its own library and call pp.score or pp.evaluate"
        )
    if not is_read_whole:
        raise PrevalenceError(
            f"{folder} is a Delta table, whose files include deleted rows: "
            "give that folder itself as the input"
        )
