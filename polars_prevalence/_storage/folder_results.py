"""The marks that a folder result carries, by which it is recognised and known to be whole.

A *folder result* is an output that has one Parquet file, called a *part*, for each input file. On
a disk it is renamed into place when it is complete. Object storage cannot do that, so there:

- a run first puts an empty *marker* object in the folder, and deletes it last;
- each part records which run wrote it.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._storage.addresses import Address, naming_addresses, polars_arguments
from polars_prevalence._storage.formats import is_named_parquet

METADATA_KEY = "polars_prevalence"
"""Our key in a Parquet file's metadata. Its value, the file's *record*, is a JSON object."""

MARKER_PREFIX = "_polars_prevalence_unfinished_"
"""A marker's name is this, followed by the identifier of its run."""

_SMALLEST_PARQUET_BYTES = 12
_CONCURRENT_REQUESTS = 16


def is_marker(name: str) -> bool:
    """Whether a file of this name says that its folder is unfinished."""
    return name.startswith(MARKER_PREFIX)


def unfinished_error(folder: object) -> PrevalenceError:
    """The error for a folder that has a marker in it."""
    return PrevalenceError(
        f"{folder} is an unfinished result: the job that writes it is still running, or was "
        "stopped. Wait for it, or run it again"
    )


def read_local_record(path: Path) -> dict[str, Any] | None:
    """A file's record, or None if it is not a Parquet file of ours."""
    try:
        with path.open("rb") as file:
            return _record_in(pl.read_parquet_metadata(file))
    except (pl.exceptions.PolarsError, OSError):
        return None


def read_records(objects: Sequence[Address]) -> list[dict[str, Any] | None]:
    """The record of each object, or None for one that is not a Parquet file of ours."""
    with ThreadPoolExecutor(_CONCURRENT_REQUESTS) as threads:
        return list(threads.map(_read_record, objects))


def _read_record(address: Address) -> dict[str, Any] | None:
    if not is_named_parquet(Path(address.name)) or address.size < _SMALLEST_PARQUET_BYTES:
        return None
    url, keywords = polars_arguments(address)
    try:
        with naming_addresses([address]):
            return _record_in(pl.read_parquet_metadata(url, **keywords))
    except pl.exceptions.PolarsError:  # it is not Parquet, or is damaged
        return None


def _record_in(metadata: dict[str, str]) -> dict[str, Any] | None:
    try:
        record = json.loads(metadata[METADATA_KEY])
    except (KeyError, ValueError):
        return None
    return record if isinstance(record, dict) else None


def check_results_are_whole(objects: Sequence[Address], listed: Address | None = None) -> None:
    """Refuse objects that are parts of a folder result which is unfinished or mixes two runs.

    If they were found by listing a folder, that is `listed`, and the caller looks for markers in
    it. Only the markers above it are then looked for here.
    """
    runs_by_folder: defaultdict[Address, set[str]] = defaultdict(set)
    for address, record in zip(objects, read_records(objects), strict=True):
        part = (record or {}).get("part")
        if record and isinstance(part, str) and f"/{address.key}".endswith(f"/{part}"):
            folder = Address(address.bucket, address.key.removesuffix(part).rstrip("/"))
            runs_by_folder[folder].add(str(record.get("run")))  # one copied from a disk has none
    for folder, runs in runs_by_folder.items():
        may_have_unseen_marker = listed is None or folder.holds(listed)
        if may_have_unseen_marker and markers_among(folder.list_objects(recursive=False)):
            raise unfinished_error(folder)
        if len(runs) > 1:
            raise PrevalenceError(
                f"{folder} mixes the parts of {len(runs)} runs: run the job that writes it again"
            )


def markers_among(objects: Iterable[Address]) -> list[Address]:
    """Those of these objects that are markers."""
    return [address for address in objects if is_marker(address.name)]
