"""Which files in a folder are data: the rules that disks and object storage share."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from polars_prevalence._errors import listing, log
from polars_prevalence._files.storage.addresses import Address, Location
from polars_prevalence._files.storage.formats import (
    EXTENSIONS,
    PARQUET_START,
    extension,
    first_bytes,
)

_Location = TypeVar("_Location", Path, Address)

NO_SUCH_FILE = "no such file, and no file matches it"


def is_hidden_folder(name: str) -> bool:
    """Such as ``.git`` or Spark's ``_temporary``, but not the partition ``_id=3``."""
    return name.startswith((".", "_")) and "=" not in name


def _is_hidden_file(name: str) -> bool:
    """Such as ``.DS_Store``, Spark's ``_SUCCESS``, or Excel's lock file ``~$book.xlsx``."""
    return name.startswith((".", "_", "~$"))


def split_data_from_skipped(files: Iterable[_Location]) -> tuple[list[_Location], list[_Location]]:
    """The files to read, and the files that are skipped but might have been meant as data.

    A ``.json`` file is data only where no other is, since it is mostly their metadata.
    """
    data = []
    skipped = []
    for file in files:
        hidden = _is_hidden_file(file.name)
        has_data_extension = extension(Path(file.name)) in EXTENSIONS
        if hidden and not has_data_extension:  # another tool's marker needs no note
            continue
        if not hidden and (has_data_extension or _is_parquet_without_extension(file)):
            data.append(file)
        else:
            skipped.append(file)
    if not data:
        data = [file for file in skipped if extension(Path(file.name)) == ".json"]
        skipped = [file for file in skipped if extension(Path(file.name)) != ".json"]
    return data, skipped


def is_empty_part(file: Location) -> bool:
    """Whether this is a file that a tool such as Spark leaves empty when it has no rows.

    Any other empty file may be a copy that failed, and is an error.
    """
    suffix = extension(Path(file.name))
    is_json = suffix == ".json" or EXTENSIONS.get(suffix) == "jsonl"
    is_text_part = file.name.startswith("part-") and EXTENSIONS.get(suffix) == "csv"
    return (is_json or is_text_part or file.name == "_SUCCESS") and size_of(file) == 0


def size_of(file: Location) -> int:
    """A file's size in bytes."""
    return file.size if isinstance(file, Address) else file.stat().st_size


def _is_parquet_without_extension(file: Path | Address) -> bool:
    """Whether this is Parquet under a bare name, as Hive and Athena write it."""
    if Path(file.name).suffix:
        return False
    if isinstance(file, Address):
        return file.read_range(0, len(PARQUET_START)) == PARQUET_START
    return file.is_file() and first_bytes(file, len(PARQUET_START)) == PARQUET_START


def note_skipped(folder: Path | Address, names: Iterable[str]) -> None:
    """Tell the user what was skipped in a folder, if anything was."""
    shown = listing(sorted(names), 10)
    if shown:
        log.warning("%s: skipped %s. To read such a file, name it", folder, shown)
