"""What the footer of a Parquet file says: its columns, and the record that we left in it."""

from __future__ import annotations

import io
import json
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from polars_prevalence._files.storage.addresses import Location
from polars_prevalence._files.storage.formats import EXTENSIONS, PARQUET_START, extension

METADATA_KEY = "polars_prevalence"
"""Our key in a Parquet file's metadata. Its value, the file's *record*, is a JSON object."""

_LENGTH_AND_SIGNATURE = 8  # the bytes after the footer
_USUAL_FOOTER_BYTES = 64 << 10


class Footer(NamedTuple):
    schema: pl.Schema
    record: dict[str, Any] | None
    """None if we did not write the file."""
    content: bytes | None = None
    """The whole object, if it is so small that it came with its footer and was kept."""


def read_footer(location: Location, *, keep_content: bool = False) -> Footer | None:
    """A file's footer, or None if it is not whole Parquet. An object mostly takes one request."""
    end = _last_bytes(location, _USUAL_FOOTER_BYTES)
    if not end.endswith(PARQUET_START):
        return None
    length = int.from_bytes(end[-_LENGTH_AND_SIGNATURE:][:4], "little") + _LENGTH_AND_SIGNATURE
    if length > len(end):
        end = _last_bytes(location, length)
    footer_alone = PARQUET_START + end[-length:]
    try:
        schema = pl.scan_parquet(footer_alone).collect_schema()
        metadata = pl.read_parquet_metadata(io.BytesIO(footer_alone))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    is_kept = keep_content and not isinstance(location, Path) and len(end) == location.size
    return Footer(schema, _record_in(metadata), end if is_kept else None)


def footer_if_parquet(location: Location, *, keep_content: bool = False) -> Footer | None:
    """`read_footer`, which is spared a file whose extension stands for another format."""
    named = EXTENSIONS.get(extension(Path(location.name)), "parquet")
    return read_footer(location, keep_content=keep_content) if named == "parquet" else None


def read_record(location: Location) -> dict[str, Any] | None:
    """A file's record, or None if it is not a Parquet file of ours."""
    footer = read_footer(location)
    return footer.record if footer else None


def _last_bytes(location: Location, count: int) -> bytes:
    if not isinstance(location, Path):
        return location.read_range(location.size - count, location.size)
    with location.open("rb") as file:
        file.seek(max(location.stat().st_size - count, 0))
        return file.read()


def _record_in(metadata: dict[str, str]) -> dict[str, Any] | None:
    try:
        record = json.loads(metadata[METADATA_KEY])
    except (KeyError, ValueError):
        return None
    return record if isinstance(record, dict) else None
