"""From bytes in any encoding, gzipped or not, to a file of UTF-8."""

from __future__ import annotations

import codecs
import gzip
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.read.notes import Notes
from polars_prevalence._files.read.options import MAX_LINE_BYTES
from polars_prevalence._files.storage.formats import chunks, first_bytes, is_gzip
from polars_prevalence._files.storage.temporary import spool

BLOCK_BYTES = 1 << 18  # small enough for the processor's cache

_UTFS = ("8", "8-sig", "16", "16-le", "16-be", "32", "32-le", "32-be")
_ENCODINGS = (*(f"utf-{form}" for form in _UTFS), "cp1252")


def unzipped(path: Path) -> Path:
    """A temporary copy of a gzipped file's content. Any other file is returned as it is."""
    if not is_gzip(path):
        return path
    with gzip.open(path) as stream:
        return spool(chunks(stream))


def line_blocks(path: Path, start: int = 0) -> Iterator[bytes]:
    """Read a file from the byte `start`, in blocks that each end where a line does."""
    with path.open("rb") as file:
        file.seek(start)
        while block := file.read(BLOCK_BYTES):
            rest_of_line = file.readline(MAX_LINE_BYTES)
            # `readline` does not stop at CR, so lines that end in CR alone look like one long line.
            if len(rest_of_line) == MAX_LINE_BYTES and b"\r" not in rest_of_line:
                raise PrevalenceError(
                    f"a row is longer than the limit of {MAX_LINE_BYTES >> 20} MB: "
                    "check that this is a table"
                )
            yield block + rest_of_line


def as_utf8(path: Path, encoding: str | None, notes: Notes) -> Path:
    """The file itself if it is valid UTF-8, and otherwise a temporary copy that is."""
    if encoding is None and not (evidence := _evidence_of_encoding(path)):
        return path
    codec = codecs.lookup(encoding or _detected_encoding(evidence)).name
    name = "Windows-1252" if codec == "cp1252" else codec
    try:
        if codec in ("utf-8", "utf-8-sig"):
            for block in line_blocks(path):
                pl.Series([block]).cast(pl.String)  # raises if it is invalid, sooner than `decode`
            return path
        with path.open(encoding=codec, newline="") as text:
            copy = spool(part.encode() for part in iter(lambda: text.read(BLOCK_BYTES), ""))
    except (UnicodeError, pl.exceptions.ComputeError):
        raise PrevalenceError(
            f"it is not valid {name}: it is binary, cut short or in another encoding. "
            "Name that with `encoding=`"
        ) from None
    if encoding is None:
        notes.add(f"encoding {name}", override="encoding=")
    return copy


def _evidence_of_encoding(path: Path) -> bytes:
    """The start of a file with zero bytes, or else its first line that is not ASCII, if any.

    Given a whole file, chardet takes UTF-8 with one damaged byte for Windows-1252, which would
    garble every accent. It would also need that file in memory.
    """
    head = first_bytes(path, 4096)
    if b"\0" in head:
        return head
    with path.open("rb", buffering=0) as file:  # quicker than by lines, and the usual case
        if head.isascii() and all(block.isascii() for block in chunks(file, BLOCK_BYTES)):
            return b""
    block = next(block for block in line_blocks(path) if not block.isascii())
    return next(line for line in block.splitlines() if not line.isascii())


def _detected_encoding(evidence: bytes) -> str:
    import chardet

    found = chardet.detect(evidence, include_encodings=_ENCODINGS, max_bytes=len(evidence))
    if found["encoding"] is None:
        raise PrevalenceError(
            "it is a binary file, not a table: give Parquet, Arrow, CSV, JSON Lines or Excel. "
            "If it is text, name its `encoding=`"
        )
    return found["encoding"]
