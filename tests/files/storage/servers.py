"""S3 servers on loopback, with dummy keys: moto's imitation, and SeaweedFS, which is a real one."""

from __future__ import annotations

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

BUCKET = "tests"  # each server starts with this one
KEY_ID = "dummy-key-id"
SECRET = "dummy/secret+key"

NO_METADATA_LOOKUPS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_METADATA_ENDPOINT": "http://127.0.0.1:9",  # the Rust clients cannot be told not to look
}
DASK_ON_LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}


def storage_options(port: int) -> dict[str, str]:
    """The options that reach a server here, and nothing else."""
    return {
        "aws_endpoint_url": f"http://127.0.0.1:{port}",
        "aws_allow_http": "true",
        "aws_region": "us-east-1",
        "aws_access_key_id": KEY_ID,
        "aws_secret_access_key": SECRET,
    }


def as_flags(options: dict[str, str]) -> list[str]:
    """The same options, for the command line."""
    return [f"--storage-option={key}={value}" for key, value in options.items()]


def client(port: int) -> Any:
    """A boto3 client, which shares no code with the clients under test."""
    import boto3  # type: ignore[import-untyped]
    from botocore.config import Config  # type: ignore[import-untyped]

    return boto3.client(
        "s3",
        endpoint_url=f"http://127.0.0.1:{port}",
        region_name="us-east-1",
        aws_access_key_id=KEY_ID,
        aws_secret_access_key=SECRET,
        config=Config(retries={"max_attempts": 0}, defaults_mode="legacy", proxies={}),
    )


def free_ports(number: int) -> list[int]:
    """Ports of loopback that nothing listens on."""
    with ExitStack() as opened:
        sockets = [opened.enter_context(socket.socket()) for _ in range(number)]
        for bound in sockets:
            bound.bind(("127.0.0.1", 0))
        return [bound.getsockname()[1] for bound in sockets]


@contextmanager
def _running(line: list[str], folder: Path, is_ready: Callable[[], object]) -> Iterator[None]:
    """Run a server until the block ends. It is ready once `is_ready` stops raising."""
    log = folder / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            line, cwd=folder, stdout=output, stderr=output, env=os.environ | NO_METADATA_LOOKUPS
        )
    try:
        deadline = time.monotonic() + 90
        while True:
            try:
                is_ready()
                break
            except Exception as error:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the server did not start:\n{log.read_text()}") from error
                time.sleep(0.2)
        yield
    finally:
        server.kill()
        server.wait()


@contextmanager
def moto(folder: Path) -> Iterator[int]:
    """Run moto, and give its port."""
    [port] = free_ports(1)
    line = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    with _running(line, folder, client(port).list_buckets):
        client(port).create_bucket(Bucket=BUCKET)
        yield port


@contextmanager
def checking_keys(port: int) -> Iterator[None]:
    """Within the block, moto refuses keys that it did not issue. SeaweedFS always checks them."""

    def allow_unchecked(requests: bytes) -> None:
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request(
                "POST", "/moto-api/reset-auth", requests, {"Content-Type": "text/plain"}
            )
            connection.getresponse()

    allow_unchecked(b"0")
    try:
        yield
    finally:
        allow_unchecked(b"inf")


def has_seaweedfs() -> bool:
    return shutil.which("weed") is not None


@contextmanager
def seaweedfs(folder: Path) -> Iterator[int]:
    """Run SeaweedFS, which keeps its data in the folder, and give the port of its S3 gateway."""
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    services = ("s3", "master", "volume", "filer")
    flags = [f"-{service}.port{kind}" for service in services for kind in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    line = [
        *("weed", "server", "-s3", "-s3.config=s3.json", f"-dir={folder}"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"),
        *(f"{flag}={port}" for flag, port in ports.items()),
        *("-s3.port.iceberg=0", "-master.telemetry=false"),
        *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
        *("-volume.max=64", "-master.volumeSizeLimitMB=1000", "-volume.minFreeSpace=0"),
    ]
    s3 = client(ports["-s3.port"])

    def can_store() -> None:
        if not s3.list_buckets()["Buckets"]:
            s3.create_bucket(Bucket=BUCKET)
        # For its first 15 seconds it takes one small upload, and then stalls or refuses the rest.
        for _ in range(2):
            s3.put_object(Bucket=BUCKET, Key="ready", Body=bytes(10_000_000))

    with _running(line, folder, can_store):
        yield ports["-s3.port"]
