"""A job from S3 to S3, on a SeaweedFS server on loopback. Without one, there is no workload."""

from __future__ import annotations

import atexit
import io
import os
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

import polars_prevalence as pp
from benchmarks import formulas, synthetic
from benchmarks.formulas import PANEL
from benchmarks.workloads.contest import LIMIT, Contestants, Timed, workload
from tests.files.storage import servers

_PORT_VARIABLE = "PREVALENCE_BENCHMARK_S3_PORT"
_COMPARED = ["ppv", "mcc"]
_MOST_ROWS = 10_000_000  # the server frees no space, and each run writes some 90 bytes a row


def _server_port() -> int:
    """Start the server on first use. The contestants' processes inherit its port."""
    if _PORT_VARIABLE not in os.environ:
        os.environ.update(servers.NO_METADATA_LOOKUPS)
        until_exit = ExitStack()
        atexit.register(until_exit.close)
        folder = Path(until_exit.enter_context(tempfile.TemporaryDirectory()))
        os.environ[_PORT_VARIABLE] = str(until_exit.enter_context(servers.seaweedfs(folder)))
    return int(os.environ[_PORT_VARIABLE])


class _StoredResult:
    """A result that is fetched only if it is compared, which is after the timing."""

    def __init__(self, address: str, reach: dict[str, Any]) -> None:
        self._frame = pl.scan_parquet(address, **reach)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object:
        return self._frame.select(_COMPARED).collect().__arrow_c_stream__(requested_schema)


def s3(rows: int, folder: Path) -> Contestants:
    port = _server_port()
    options = servers.storage_options(port)
    reach: dict[str, Any] = {"storage_options": options, "credential_provider": None}
    key = f"rates-{rows}.parquet"
    source = f"s3://{servers.BUCKET}/{key}"
    out = f"s3://{servers.BUCKET}/out.parquet"
    client = servers.client(port)
    if "Contents" not in client.list_objects_v2(Bucket=servers.BUCKET, Prefix=key):
        saved = synthetic.saved(synthetic.rates, rows, folder, ".parquet")
        client.upload_file(str(saved), servers.BUCKET, key)

    def command() -> Timed:
        from polars_prevalence._cli.main import cli

        line = ["score", source, "-m", ",".join(PANEL), "-o", out, *servers.as_flags(options)]

        def run() -> _StoredResult:
            cli.main(line, standalone_mode=False)
            return _StoredResult(out, reach)

        return run

    def function() -> _StoredResult:
        pp.score_files(source, out, PANEL, storage_options=options)
        return _StoredResult(out, reach)

    def into_folder() -> _StoredResult:
        pp.score_files(source, f"s3://{servers.BUCKET}/out/", PANEL, storage_options=options)
        return _StoredResult(f"s3://{servers.BUCKET}/out/", reach)

    def by_hand() -> _StoredResult:
        metrics = formulas.closed(
            pl.col("sensitivity"), pl.col("specificity"), pl.col("prevalence"), pl.Expr.sqrt
        )
        frame = pl.scan_parquet(source, **reach).with_columns(
            **dict(zip(PANEL, metrics, strict=True))
        )
        frame.sink_parquet(out, compression_level=1, **reach)
        return _StoredResult(out, reach)

    def no_formula() -> Timed:
        """The same number of columns, with the command's settings for Polars' buffers."""
        from polars_prevalence._cli.commands.score import limit_storage_buffers

        limit_storage_buffers()
        copies = [pl.nth(number % 3).alias(name) for number, name in enumerate(PANEL)]

        def run() -> None:
            frame = pl.scan_parquet(source, **reach).with_columns(copies)
            frame.sink_parquet(out, compression_level=1, **reach)

        return run

    return {
        "polars-prevalence score": command,
        "pp.score_files": lambda: function,
        "pp.score_files, to a folder": lambda: into_folder,
        "Polars, by hand": lambda: by_hand,
        f"{LIMIT}no formula": no_formula,
    }


def many_objects(rows: int, folder: Path) -> Contestants:
    port = _server_port()
    options = servers.storage_options(port)
    client = servers.client(port)
    prefix = f"many-{rows}/"
    if "Contents" not in client.list_objects_v2(Bucket=servers.BUCKET, Prefix=prefix):
        for number, part in enumerate(synthetic.counts(rows).iter_slices(100)):
            part.write_parquet(content := io.BytesIO())
            key = f"{prefix}week={number // 10:03}/{number:04}.parquet"
            client.put_object(Bucket=servers.BUCKET, Key=key, Body=content.getvalue())
    source = f"s3://{servers.BUCKET}/{prefix}"
    return {
        "pp.scan": lambda: lambda: pp.scan(source, storage_options=options).collect(),
        "scan_parquet": lambda: (
            lambda: pl.scan_parquet(
                source, storage_options=options, credential_provider=None
            ).collect()
        ),
    }


if servers.has_seaweedfs() and find_spec("obstore") and find_spec("boto3"):
    workload("S3 to S3 (SeaweedFS, zstd)", _COMPARED, rows=lambda rows: min(rows, _MOST_ROWS))(s3)
    workload(
        "Objects of 100 rows each, from S3 (SeaweedFS)",
        ["tp"],
        rows=lambda rows: min(max(rows * 11 // 1000, 200), 110_000),
    )(many_objects)
