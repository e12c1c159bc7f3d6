"""From bytes in any encoding, gzipped or not, to a file of UTF-8."""

from __future__ import annotations

import codecs
import gzip
import json
import re
from collections.abc import Iterator
from pathlib import Path

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._read.notes import Notes
from polars_prevalence._read.options import MAX_LINE_BYTES
from polars_prevalence._storage.formats import chunks, is_gzip
from polars_prevalence._storage.temporary import spool

BLOCK_BYTES = 1 << 18  # small enough for the processor's cache

# The control characters that text does not have. Tabs, line ends, Ctrl-Z and escape are not here.
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1e]")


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
    with path.open("rb") as file:
        head = file.read(4096)
    codec = codecs.lookup(encoding or _assumed_encoding(path, head)).name
    _refuse_binary(head.decode(codec, "ignore"))
    if codec == "ascii" and encoding is None:
        return path  # every byte has been checked

    codec_name = "Windows-1252" if codec == "cp1252" else codec
    try:
        with path.open(encoding=codec, newline="") as text:
            if codec == "utf-8":
                while text.read(BLOCK_BYTES):  # only to raise if any of it is invalid
                    pass
                return path
            blocks = iter(lambda: text.read(BLOCK_BYTES), "")
            copy = spool(block.encode() for block in blocks)
    except UnicodeError as error:
        raise PrevalenceError(
            f"it is not valid {codec_name} ({getattr(error, 'reason', error)}): it is binary, cut "
            "short or in another encoding. Name that with `encoding=`"
        ) from None
    if encoding is None:
        notes.add(f"encoding {codec_name}", override="encoding=")
    return copy


def _assumed_encoding(path: Path, head: bytes) -> str:
    """UTF-16 or UTF-32 if the first bytes say so. Else UTF-8 if that decodes, or Windows-1252.

    The trial is on the first line that is not ASCII. So a UTF-8 file that is damaged further down
    is an error, where Windows-1252 would garble all its accents.
    """
    by_first_bytes = json.detect_encoding(head)  # it serves any text, despite its module
    if not by_first_bytes.startswith("utf-8"):
        return by_first_bytes
    try:
        line = _first_line_beyond_ascii(path).decode("utf-8")
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8" if line else "ascii"


def _first_line_beyond_ascii(path: Path) -> bytes:
    """The first line with a byte that is not ASCII, or no bytes if there is none."""
    with path.open("rb", buffering=0) as file:  # quicker than reading by lines, and the usual case
        if all(block.isascii() for block in chunks(file, BLOCK_BYTES)):
            return b""
    block = next(block for block in line_blocks(path) if not block.isascii())
    return next(line for line in block.splitlines() if not line.isascii())


def _refuse_binary(start: str) -> None:
    """Raise if more than one in twenty of a file's first characters is a control character."""
    encoded = start.encode()
    if len(_CONTROL_CHARACTER.findall(encoded)) > 2 + len(encoded) / 20:
        raise PrevalenceError(
            "it is a binary file, not a table: give Parquet, Arrow, CSV, JSON Lines or Excel. "
            "If it is text, name its `encoding=`"
        )
