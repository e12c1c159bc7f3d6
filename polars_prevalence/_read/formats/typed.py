"""The rows of formats that carry their own types: Parquet, Arrow IPC and JSON."""

from __future__ import annotations

import codecs
import re
import sys
from pathlib import Path

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._read.formats.text import as_utf8, line_blocks
from polars_prevalence._read.options import ReadOptions
from polars_prevalence._read.raw_table import ROW, Note, RawTable
from polars_prevalence._storage.formats import ARROW_STREAM
from polars_prevalence._storage.temporary import spool

_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"|NaN|Infinity')
_NOT_JSON = {b"NaN": b"null", b"Infinity": repr(sys.float_info.max).encode()}


def _rows(frame: pl.LazyFrame, *, small: bool = False) -> RawTable:
    return RawTable(frame=frame.with_row_index(ROW, 1), small=small, laid_out=False)


def open_parquet(path: Path) -> RawTable:
    return _rows(pl.scan_parquet(path, glob=False, hive_partitioning=False))


def open_ipc(path: Path) -> RawTable:
    with path.open("rb", buffering=0) as file:
        if file.read(4) == ARROW_STREAM:
            file.seek(0)
            return _rows(pl.read_ipc_stream(file).lazy())
    return _rows(pl.scan_ipc(path, glob=False, hive_partitioning=False))


def _as_json(block: bytes) -> bytes:
    """Mend CR line ends, and the NaN and Infinity that Python's own JSON writer emits."""
    if b"NaN" in block or b"Infinity" in block:
        block = _TOKEN.sub(lambda found: _NOT_JSON.get(found[0], found[0]), block)
    return block.removeprefix(codecs.BOM_UTF8).replace(b"\r", b"\n")


def open_json(path: Path, options: ReadOptions, note: Note) -> RawTable:
    """Every line counts toward the types, so that a late key or a late text value is kept."""
    text = spool(map(_as_json, line_blocks(as_utf8(path, options.encoding, note))))
    with text.open("rb") as file:
        first = next((line.strip() for line in file if line.strip()), b"")
    if not (first.startswith(b"{") and first.endswith(b"}")):  # one document
        return _rows(_records(pl.read_json(text, infer_schema_length=None).lazy()), small=True)
    copy = text.with_name("rows.arrow")
    pl.scan_ndjson(text, infer_schema_length=None).sink_ipc(copy, compression="lz4")
    text.unlink()
    return _rows(_records(pl.scan_ipc(copy, glob=False, hive_partitioning=False)))


def _records(frame: pl.LazyFrame) -> pl.LazyFrame:
    types = frame.collect_schema().dtypes()
    if types and all(dtype.is_nested() for dtype in types):
        raise PrevalenceError(
            'it is not a list of rows: from pandas, write it with to_json(orient="records")'
        )
    return frame
