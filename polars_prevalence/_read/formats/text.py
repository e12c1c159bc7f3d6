"""Step one: from bytes in any encoding, zipped or not, to a file of UTF-8."""

from __future__ import annotations

import codecs
import gzip
import re
from collections.abc import Iterator
from pathlib import Path

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._read.options import MAX_LINE_BYTES
from polars_prevalence._read.raw_table import Note
from polars_prevalence._storage.formats import chunks, is_gzip
from polars_prevalence._storage.temporary import spool

BLOCK_BYTES = 1 << 18  # to fit the processor's cache
_NARROW = ["utf_8", "cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1e]")
_BINARY = "it is a binary file, not a table: give Parquet, Arrow, CSV, JSON Lines or Excel"


def unzipped(path: Path) -> Path:
    if not is_gzip(path):
        return path
    with gzip.open(path) as stream:
        return spool(chunks(stream))


def line_blocks(path: Path, start: int = 0) -> Iterator[bytes]:
    """The file in blocks that end with a line."""
    with path.open("rb") as file:
        file.seek(start)
        while block := file.read(BLOCK_BYTES):
            rest = file.readline(MAX_LINE_BYTES)
            if len(rest) == MAX_LINE_BYTES and b"\r" not in rest:
                raise PrevalenceError(
                    f"a row is longer than the limit of {MAX_LINE_BYTES >> 20} MB: "
                    "check that this is a table"
                )
            yield block + rest


def _encoding(path: Path, head: bytes) -> str | None:
    """None for ASCII."""
    sample, candidates = head[: len(head) // 4 * 4], _WIDE
    if head.count(0) < len(head) / 4 and head[:2] not in (codecs.BOM_LE, codecs.BOM_BE):
        with path.open("rb", buffering=0) as file:
            if all(block.isascii() for block in chunks(file, BLOCK_BYTES)):
                return None
        blocks = (block for block in line_blocks(path) if not block.isascii())
        lines = (line for block in blocks for line in block.splitlines() if not line.isascii())
        sample, candidates = next(lines), _NARROW
    from charset_normalizer import from_bytes

    # Its ranking is made for prose, and reads the UTF-8 for ™® as Windows-1252.
    matches = from_bytes(sample, cp_isolation=candidates, threshold=100, preemptive_behaviour=False)
    return min((m.encoding for m in matches), key="utf_8".__ne__, default=candidates[0])


def as_utf8(path: Path, encoding: str | None, note: Note) -> Path:
    """The file itself if it is UTF-8, and otherwise a copy that is."""
    with path.open("rb") as file:
        head = file.read(4096)
    found = encoding or _encoding(path, head)
    name = codecs.lookup(found or "utf-8").name
    shown = "Windows-1252" if name == "cp1252" else name
    start = head.decode(name, "ignore").encode()
    if len(_CONTROL.findall(start)) > 2 + len(start) / 20:
        raise PrevalenceError(_BINARY)
    if found is None:
        return path
    try:
        with path.open(encoding=name, newline="") as text:
            blocks = map(str.encode, iter(lambda: text.read(BLOCK_BYTES), ""))
            if name == "utf-8":
                all(blocks)
                return path
            copy = spool(blocks)
    except UnicodeError as error:
        raise PrevalenceError(
            f"it is not valid {shown} ({getattr(error, 'reason', error)}): it is cut short or in "
            "another encoding. Name that with `encoding=`"
        ) from None
    if encoding is None:
        note(f"encoding {shown} (`encoding=`)")
    return copy
