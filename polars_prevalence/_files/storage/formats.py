"""Tell a file's format, from its name and from its first bytes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path, PurePath
from typing import IO

from polars_prevalence._errors import PrevalenceError

EXTENSIONS = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "parquet"),
    **dict.fromkeys((".arrow", ".arrows", ".ipc", ".feather"), "ipc"),
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
}
"""The format that each extension stands for."""

# The bytes that files of each format start with.
PARQUET_START = b"PAR1"
# With the first byte of a page's header, since a CSV file could start with the letters alone.
PARQUET_SIGNATURE = PARQUET_START + b"\x15"
ARROW_STREAM = b"\xff\xff\xff\xff"
_GZIP_START = b"\x1f\x8b"
_SIGNATURES = {
    PARQUET_SIGNATURE: "parquet",
    b"ARROW1\0": "ipc",
    ARROW_STREAM: "ipc",
    b"PK\x03\x04": "excel",  # a zip archive: .xlsx, .xlsb or .ods
    b"\xd0\xcf\x11\xe0": "excel",  # the older .xls
}
_BYTE_ORDER_MARKS_AND_SPACE = b"\xef\xbb\xbf\xff\xfe \t\r\n"
_JSON_START = re.compile(rb'\[?\s*\{\s*"')  # an object, or a list of them


def chunks(stream: IO[bytes] | BufferedIOBase, size: int = 1 << 20) -> Iterator[bytes]:
    """The rest of a stream, in blocks of at most this many bytes."""
    return iter(lambda: stream.read(size), b"")


def extension(path: PurePath) -> str:
    """The extension in lower case, ignoring a final ``.gz``: ``.csv`` for ``A.CSV.gz``."""
    return PurePath(path.name.lower().removesuffix(".gz")).suffix


def is_named_parquet(path: PurePath) -> bool:
    """Whether the name ends in one of Parquet's extensions."""
    return EXTENSIONS.get(path.suffix.lower()) == "parquet"


def first_bytes(path: Path, size: int) -> bytes:
    """The start of a file."""
    with path.open("rb") as file:
        return file.read(size)


def is_gzip(path: Path) -> bool:
    """Whether the file is compressed with gzip, whatever its name."""
    return first_bytes(path, len(_GZIP_START)) == _GZIP_START


def detect_format(path: Path, named: str | None) -> str:
    """The format of a file whose extension stands for the format `named`.

    The content counts for more than the name, since files get saved under the wrong extension.
    """
    head = first_bytes(path, 1024)
    if not head:
        raise PrevalenceError("the file is empty")
    for signature, file_format in _SIGNATURES.items():
        if head.startswith(signature):
            return file_format
    if named == "parquet" and head.startswith(PARQUET_START):  # one with no rows has no page
        return "parquet"
    if named in ("parquet", "ipc"):
        raise PrevalenceError(
            f"it is named as {named} but is not: export it again, or give `format=`"
        )
    # Without its zero bytes, the ASCII in UTF-16 or UTF-32 text is plain ASCII.
    text = head.replace(b"\0", b"").lstrip(_BYTE_ORDER_MARKS_AND_SPACE)
    if named == "jsonl" or _JSON_START.match(text):
        return "jsonl"
    return "csv"
