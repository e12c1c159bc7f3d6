"""Read the formats whose columns carry their own types: Parquet, Arrow IPC and JSON."""

from __future__ import annotations

import codecs
import datetime
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

from polars_prevalence._errors import PrevalenceError, require
from polars_prevalence._files.read.formats.text import as_utf8, line_blocks
from polars_prevalence._files.read.notes import Notes
from polars_prevalence._files.read.options import ReadOptions
from polars_prevalence._files.read.raw_table import RawTable
from polars_prevalence._files.storage.addresses import (
    Address,
    Location,
    naming_addresses,
    polars_arguments,
)
from polars_prevalence._files.storage.formats import ARROW_STREAM, first_bytes
from polars_prevalence._files.storage.inputs import File
from polars_prevalence._files.storage.temporary import spool
from polars_prevalence._tables.naming import temporary_prefix

# Python's JSON writer emits these two words, which are not JSON and which Polars refuses.
_AS_VALID_JSON = {b"NaN": b"null", b"Infinity": repr(sys.float_info.max).encode()}
# One of those words, or a whole string such as "a \" NaN", so that a word inside it is passed over.
_STRING_OR_INVALID_WORD = re.compile(rb'"(?:[^"\\]|\\.)*"|NaN|Infinity')
# A line that opens or closes a Markdown code block, or is a comment. No line of JSON starts so.
_FENCE_OR_COMMENT = re.compile(rb"^(?:```|//).*", re.MULTILINE)
_USUAL_KEY = re.compile(r"[\w -]+")


def typed_table(frame: pl.LazyFrame, *, in_memory: bool = False) -> RawTable:
    """Number the rows of a frame. A program wrote it, so it holds nothing but data."""
    # The schema is taken from a copy. Once a scan has given its schema, Polars no longer pushes
    # the row numbers down into it, and then cannot push a filter down either.
    names = frame.clone().collect_schema()
    row_column = f"{temporary_prefix(names)}row"
    frame = frame.with_row_index(row_column, offset=1)
    return RawTable(frame=frame, row_column=row_column, in_memory=in_memory, laid_out=False)


def open_parquet(file: File) -> RawTable:
    """Scan a Parquet file, on a disk or in object storage, or all its `members`."""
    members = file.members or (file,)
    partitions = (hive_schema(file) if file.members else None) or {}
    contents = [one.footer.content for one in members if one.footer and one.footer.content]
    if len(contents) == len(members) > 1:
        frame = _from_contents(contents, members, partitions)
    else:
        paths, keywords = polars_arguments([member.path for member in members])
        frame = pl.scan_parquet(
            paths,
            glob=False,
            schema=file.footer.schema if file.members and file.footer else None,
            hive_partitioning=bool(partitions),
            hive_schema=partitions or None,
            **keywords,
        )
    above_the_input = [key for key in partitions if key not in file.partition]
    table = typed_table(frame.drop(above_the_input) if above_the_input else frame)
    return replace(table, is_joined=bool(file.members))


def _from_contents(
    contents: list[bytes], members: Sequence[File], partitions: dict[str, pl.DataType]
) -> pl.LazyFrame:
    """Scan small objects that have been fetched already, and add their partition columns."""
    import pyarrow.parquet

    frame = pl.scan_parquet(contents)
    if not partitions:
        return frame
    heights = [
        pyarrow.parquet.read_metadata(pyarrow.BufferReader(one)).num_rows for one in contents
    ]
    values = pl.DataFrame([member.partition for member in members], schema=partitions)
    file_of_row = np.repeat(np.arange(len(members)), heights)
    return frame.collect().hstack(values[file_of_row]).lazy()


def hive_schema(file: File) -> dict[str, pl.DataType] | None:
    """The partition columns that Polars is to take from a Parquet file's whole path.

    It is None if Polars would not give what `file.partition` has.
    """
    if file.footer is None:
        return None
    if all(key in file.footer.schema for key in file.partition):
        return {}
    stored = file.path.stored_key if isinstance(file.path, Address) else file.path.as_posix()
    folders = [part.partition("=") for part in stored.split("/") if "=" in part]
    keys = [key for key, _, _ in folders]
    is_usual = all(
        _USUAL_KEY.fullmatch(key) and key not in file.footer.schema and value and "=" not in value
        for key, _, value in folders
    )
    is_unclear = "=" in file.relative.name or len(set(keys)) < len(keys)
    if is_unclear or not is_usual or None in file.partition.values():
        return None
    types = {int: pl.Int64(), datetime.date: pl.Date()}
    return {key: types.get(type(file.partition.get(key)), pl.String()) for key in keys}


def open_delta(folder: Location) -> RawTable:
    """Scan the current version of a Delta table."""
    errors = require("deltalake.exceptions", "delta")
    if isinstance(folder, Path):
        frame = pl.scan_delta(folder.absolute())
    else:
        frame = pl.scan_delta(str(folder), **folder.bucket.settings.for_delta(folder.bucket.url))
    try:
        with naming_addresses([folder]):
            return typed_table(frame)
    except errors.DeltaError as error:
        reason = str(error).strip().partition("\n")[0][:200]
        raise PrevalenceError(
            f"this Delta table cannot be read ({reason}): export it as Parquet"
        ) from None


def open_ipc(path: Path) -> RawTable:
    """Scan an Arrow file, or read an Arrow stream, which Polars cannot scan."""
    if first_bytes(path, len(ARROW_STREAM)) == ARROW_STREAM:
        with path.open("rb") as file:
            return typed_table(pl.read_ipc_stream(file).lazy())
    return typed_table(pl.scan_ipc(path, glob=False, hive_partitioning=False))


def is_json_under_comments(path: Path) -> bool:
    """Whether a file starts with a list of JSON rows, once fences and comments are taken out."""
    return bool(re.match(rb'\s*\[?\s*\{\s*"', _as_valid_json(first_bytes(path, 1024))))


def open_json(path: Path, options: ReadOptions, notes: Notes) -> RawTable:
    """Read JSON Lines, or one JSON document that is a list of rows.

    Types are inferred from every row, so that a key or a text value that first comes late is kept.
    """
    utf8_path = as_utf8(path, options.encoding, notes)
    json_path = spool(_as_valid_json(block) for block in line_blocks(utf8_path))
    with json_path.open("rb") as file:
        first_line = next(filter(None, map(bytes.strip, file)), b"")
    is_document = not (first_line.startswith(b"{") and first_line.endswith(b"}"))
    if is_document:
        frame = _read_document(json_path).lazy()
    else:
        frame = pl.scan_ipc(_lines_to_arrow(json_path), glob=False, hive_partitioning=False)
        json_path.unlink()
    dtypes = frame.collect_schema().dtypes()
    if dtypes and all(dtype.is_nested() for dtype in dtypes):  # it is laid out by column
        raise PrevalenceError(
            'it is not a list of rows: from pandas, write it with to_json(orient="records")'
        )
    return typed_table(frame, in_memory=is_document)


def _read_document(path: Path) -> pl.DataFrame:
    """Read a JSON list of rows. A column that mixes numbers with true or false is kept as text."""
    content = path.read_bytes()
    frame = pl.read_json(content, infer_schema_length=None)
    numeric = frame.select(cs.numeric()).columns
    if not numeric or not (b"true" in content or b"false" in content):
        return frame
    # Polars has silently read any true among numbers as 1.
    as_text = pl.read_json(content, schema=dict.fromkeys(numeric, pl.String))
    return frame.with_columns(as_text[name] for name in _columns_with_booleans(as_text.lazy()))


def _lines_to_arrow(path: Path) -> Path:
    """Copy JSON Lines to Arrow, which is far quicker for the passes that later steps may make.

    A column that mixes numbers with true or false is kept as text.
    """
    frame = pl.scan_ndjson(path, infer_schema_length=None)
    copy = path.with_name("rows.arrow")
    try:
        frame.sink_ipc(copy, compression="lz4")
    except pl.exceptions.ComputeError:  # as Polars raises for true among numbers
        schema = frame.collect_schema()
        numeric = [name for name, dtype in schema.items() if dtype.is_numeric()]
        as_text = pl.scan_ndjson(path, schema=dict.fromkeys(numeric, pl.String))
        mixed = _columns_with_booleans(as_text) if numeric else []
        if not mixed:
            raise
        schema.update(dict.fromkeys(mixed, pl.String()))
        copy = path.with_name("mixed_rows.arrow")  # the failed sink may still be writing the other
        pl.scan_ndjson(path, schema=schema).sink_ipc(copy, compression="lz4")
    return copy


def _columns_with_booleans(text: pl.LazyFrame) -> list[str]:
    """The columns, all of text, in which any value is true or false."""
    has_boolean = text.select(pl.all().is_in(["true", "false"]).any()).collect(engine="streaming")
    return [series.name for series in has_boolean if series.item()]


def _as_valid_json(block: bytes) -> bytes:
    """Mend what Polars refuses: NaN, Infinity, a byte-order mark, CRs, fences and comments."""
    if b"NaN" in block or b"Infinity" in block:
        block = _STRING_OR_INVALID_WORD.sub(lambda m: _AS_VALID_JSON.get(m[0], m[0]), block)
    block = block.removeprefix(codecs.BOM_UTF8).replace(b"\r", b"\n")
    if b"```" in block or b"\n//" in block or block.startswith(b"//"):
        block = _FENCE_OR_COMMENT.sub(b"", block)
    return block
