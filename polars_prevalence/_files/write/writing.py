"""Write a lazy frame in the format that a file's extension names."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import polars as pl
import polars.selectors as cs

from polars_prevalence._errors import OptionError, log, require
from polars_prevalence._files.storage.addresses import Address, Location
from polars_prevalence._files.storage.footers import METADATA_KEY
from polars_prevalence._files.storage.formats import EXTENSIONS, extension
from polars_prevalence._files.storage.inputs import File
from polars_prevalence._files.write.objects import check_address, streaming, uploading
from polars_prevalence._files.write.targets import atomically, check_target
from polars_prevalence._files.write.workbook import write_sheet
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.frames import is_text
from polars_prevalence._version import __version__

COMPRESSIONS = ("zstd", "lz4", "snappy", "gzip", "brotli", "uncompressed")


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    """How to write a result."""

    compression: str = "zstd"
    """The codec, for Parquet."""
    escape_formulas: bool | None = None
    """In CSV, whether to escape text that a spreadsheet would run. None does so only in a file."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """The options of the run, to record in a Parquet file's metadata."""
    part: str | None = None
    """The file's path within a folder result, if it is a part of one. It is recorded too."""
    run: str | None = None
    """For a part in object storage, the identifier of the run, which is also recorded."""
    parts: int | None = None
    """With `run`, the number of parts that the run writes."""

    def __post_init__(self) -> None:
        if self.compression not in COMPRESSIONS:
            raise OptionError(
                f"`compression=` must be one of {', '.join(COMPRESSIONS)}, got {self.compression!r}"
            )


def output_format(output: Location) -> str:
    """The format that an output's extension names. Raises unless we can write it."""
    path = Path(output.name)
    file_format = EXTENSIONS.get(extension(path))
    is_other_workbook = file_format == "excel" and extension(path) != ".xlsx"
    is_wrongly_zipped = _is_named_gzip(path) and file_format != "csv"
    if file_format is None or is_other_workbook or is_wrongly_zipped:
        raise OptionError(
            f"{output}: the extension gives the format, so end it with .parquet, .arrow, .csv, "
            ".csv.gz, .tsv, .jsonl or .xlsx"
        )
    if file_format == "excel":
        require("xlsxwriter", "excel")
    return file_format


def _is_named_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def check_output(output: Location, inputs: Iterable[File], *, folder: bool = False) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    if isinstance(output, Address):
        check_address(output, inputs, folder=folder)
    else:
        check_target(output, inputs, folder=folder)


def write(frame: pl.LazyFrame, output: Location, options: WriteOptions) -> None:
    """Write in the format that the extension names, whole or not at all."""
    if isinstance(output, Path):
        with atomically(output) as built:
            write_in_place(frame, built, options)
    elif output_format(output) == "parquet":
        write_parquet_object(frame, output, options)
    else:
        with uploading(output) as built:
            write_in_place(frame, built, options)


def write_parquet_object(frame: pl.LazyFrame, address: Address, options: WriteOptions) -> None:
    """Stream Parquet to object storage. The object appears only when its upload is complete."""
    with streaming(address) as stream:
        _write_parquet(frame, stream, options)


def write_in_place(frame: pl.LazyFrame, path: Path, options: WriteOptions) -> None:
    """Write straight to the path. A failure leaves a broken file there, so see `write`."""
    file_format = output_format(path)
    if file_format == "parquet":
        _write_parquet(frame, path, options)
    elif extension(path) == ".arrows":
        _write_arrow_stream(frame, path)
    elif file_format == "ipc":
        frame.sink_ipc(path, engine="streaming")
    elif file_format == "csv":
        write_csv(
            frame,
            path,
            options,
            separator="," if extension(path) == ".csv" else "\t",
            compression="gzip" if _is_named_gzip(path) else "uncompressed",
            check_extension=False,
        )
    elif file_format == "jsonl":
        _write_json_lines(frame, path)
    else:
        write_sheet(as_flat(frame).collect(engine="streaming"), path)


def _write_parquet(frame: pl.LazyFrame, to: Path | IO[bytes], options: WriteOptions) -> None:
    """Write Parquet, with our version and the run's settings in its metadata."""
    record: dict[str, object] = {
        "version": __version__,
        "settings": options.settings,
        "part": options.part,
    }
    if options.run is not None:
        record |= {"run": options.run, "parts": options.parts}
    # Parquet cannot hold a struct with no fields, which is what {} in a JSON input becomes.
    schema = frame.collect_schema()
    unstorable = [name for name, dtype in schema.items() if _has_empty_struct(dtype)]
    codec: Any = options.compression
    frame.with_columns(map(_as_json, unstorable)).sink_parquet(
        to,
        compression=codec,
        # Level 1 takes under half the time of the default, for files a few percent larger.
        compression_level=1 if codec == "zstd" else None,
        metadata={METADATA_KEY: json.dumps(record, default=str)},
        engine="streaming",
    )


def _write_arrow_stream(frame: pl.LazyFrame, path: Path) -> None:
    """Write Arrow's streaming format, for which Polars has no sink."""
    import pyarrow.ipc

    schema = pl.DataFrame(schema=frame.collect_schema()).to_arrow().schema
    with pyarrow.ipc.new_stream(str(path), schema) as stream:
        frame.sink_batches(lambda batch: stream.write(batch.to_arrow()), engine="streaming")


def _write_json_lines(frame: pl.LazyFrame, path: Path) -> None:
    """Write one JSON object a row, with binary values in hex."""
    # JSON has no infinity, and Polars would write null, which means undefined.
    finite = cs.by_dtype(pl.Float64).clip(-sys.float_info.max, sys.float_info.max)
    frame = frame.with_columns(finite, cs.binary().bin.encode("hex"))
    frame.sink_ndjson(path, engine="streaming")


def write_csv(
    frame: pl.LazyFrame, to: Path | IO[bytes], options: WriteOptions, **sink_options: Any
) -> None:
    """Write CSV to a path or an open file. Further keywords go to `LazyFrame.sink_csv`."""
    frame = as_flat(frame)
    escapes = options.escape_formulas
    if escapes or (escapes is None and isinstance(to, Path)):
        frame = with_formulas_escaped(frame)
    frame.sink_csv(to, engine="streaming", **sink_options)


def as_flat(frame: pl.LazyFrame) -> pl.LazyFrame:
    """The frame with text in place of the types that CSV and spreadsheets cannot hold."""
    as_text = []
    for name, dtype in frame.collect_schema().items():
        if dtype.is_nested():
            as_text.append(_as_json(name))
        elif dtype == pl.Binary:
            as_text.append(column(name).bin.encode("hex"))
        elif dtype == pl.Duration:
            as_text.append(column(name).dt.to_string())
    return frame.with_columns(as_text)


def _as_json(name: str) -> pl.Expr:
    """A column's values as JSON text. Nulls stay null."""
    # Polars encodes only structs, so the value is put in one, and {"v": ... } is then cut off.
    wrapped = pl.struct(v=column(name)).struct.json_encode()
    encoded = wrapped.str.slice(len('{"v":')).str.head(-1)
    return pl.when(column(name).is_not_null()).then(encoded).alias(name)


def _has_empty_struct(dtype: Any) -> bool:
    """Whether a type is a struct with no fields, or has one nested in it."""
    if isinstance(dtype, pl.Struct):
        return not dtype.fields or any(_has_empty_struct(field.dtype) for field in dtype.fields)
    return dtype.is_nested() and _has_empty_struct(dtype.inner)


# The report's export has the same two rules, in `download.js`.
_LIKE_A_FORMULA = r"^(?:\s*[=+\-@]|[\t\r])"
# Labels such as + and +/-, and numbers such as -2.5, which a spreadsheet does not run.
_HARMLESS = r"^ *(?:[+\-/]+|[+-](?:[0-9][0-9.,]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)? ?%?) *$"


def with_formulas_escaped(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Put an apostrophe before each cell and header that a spreadsheet would run, and say so."""
    is_noted = False

    def escaped(cells: pl.Series) -> pl.Series:
        nonlocal is_noted
        texts = cells.alias("text").cast(pl.String)  # Polars would take some names for patterns
        would_run = texts.str.contains(_LIKE_A_FORMULA)
        if would_run.any():
            would_run &= ~texts.str.contains(_HARMLESS)
        if not would_run.any():
            return texts.alias(cells.name)
        if not is_noted:
            is_noted = True
            log.warning(
                "text that a spreadsheet would run, such as %r, is written after an apostrophe "
                "(`escape_formulas=False`)",
                texts.filter(would_run)[0][:40],
            )
        return ("'" + texts).zip_with(would_run.fill_null(False), texts).alias(cells.name)

    def escape_batch(batch: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame(
            escaped(series) if is_text(series.dtype) else series for series in batch
        )

    schema = frame.collect_schema()
    if any(map(is_text, schema.dtypes())):
        as_text = {name: pl.String if is_text(dtype) else dtype for name, dtype in schema.items()}
        frame = frame.map_batches(escape_batch, schema=as_text, streamable=True)
    names = pl.Series(schema.names(), dtype=pl.String)
    return frame.rename(dict(zip(names, escaped(names), strict=True)))
