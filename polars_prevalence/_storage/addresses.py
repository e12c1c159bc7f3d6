"""`Address`: a place in object storage, such as ``s3://bucket/tests.parquet``.

An object store has no folders, only objects under keys. A *folder* here is all the objects whose
keys start with one prefix and a slash.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, TypeAlias

import polars as pl

from polars_prevalence._errors import PrevalenceError, require
from polars_prevalence._storage.request_errors import (
    StorageError,
    explain,
    explain_bad_settings,
    is_request_error,
    requested_path,
)
from polars_prevalence._storage.storage_options import StorageSettings, check_s3_environment
from polars_prevalence._storage.temporary import spool

_SCHEMES = ("s3", "gs", "az")
_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+]+)://(?P<bucket>[^/]*)/?(?P<key>.*)", re.I | re.S)
_BUCKET_NAME = re.compile(r"[\w.$-]+")
_QUERY = re.compile(r"\?\w+=")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


@dataclass(frozen=True)
class Bucket:
    """A bucket, such as ``s3://bucket``, with the settings that reach it."""

    url: str
    settings: StorageSettings = field(compare=False, repr=False)

    @cached_property
    def client(self) -> Any:
        """The obstore client for this bucket."""
        store = require("obstore.store", "cloud")
        if self.url.startswith("s3://"):
            check_s3_environment()
        try:
            return store.from_url(self.url, **self.settings.for_obstore())
        except Exception as error:  # of many types, and any of them may quote a secret
            raise StorageError(f"{self.url}: {explain_bad_settings(error)}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the client behind when this is sent to a worker, which makes its own."""
        return Bucket, (self.url, self.settings)


@dataclass(frozen=True)
class Address:
    """An object or a folder in a bucket. A method whose request fails raises a `StorageError`."""

    bucket: Bucket
    key: str
    """The path within the bucket, with no slash at either end. It is "" for the whole bucket."""
    size: int = field(default=0, compare=False)
    """In bytes, if this address came from `find_object` or `list_objects`."""

    def __str__(self) -> str:
        return f"{self.bucket.url}/{self.key}".rstrip("/")

    def __truediv__(self, relative: str | PurePath) -> Address:
        """The address at a relative path in this folder."""
        return Address(self.bucket, f"{self.key}/{PurePath(relative).as_posix()}".lstrip("/"))

    @property
    def name(self) -> str:
        """The last part of the key."""
        return self.key.rpartition("/")[2]

    @property
    def parent(self) -> Address:
        """The folder that this is in."""
        return Address(self.bucket, self.key.rpartition("/")[0])

    def holds(self, other: Address) -> bool:
        """Whether the other address is in this folder, at any depth."""
        return str(other).startswith(f"{self}/")

    def relative_to(self, folder: Address) -> PurePosixPath:
        """The path of this address within a folder that holds it."""
        return PurePosixPath(self.key).relative_to(folder.key)

    def find_object(self) -> Address | None:
        """This address with its size, or None if there is no object at it."""
        if not self.key:
            return None
        with naming_addresses([self]), suppress(FileNotFoundError):
            return Address(self.bucket, self.key, self.bucket.client.head(self.key)["size"])
        return None

    def list_objects(self, *, recursive: bool = True) -> list[Address]:
        """The objects in this folder, in the order of their keys."""
        client = self.bucket.client
        with naming_addresses([self]):
            if recursive:
                entries = client.list(self.key).collect()
            else:
                entries = client.list_with_delimiter(self.key)["objects"]
        sizes = {entry["path"]: entry["size"] for entry in entries}
        # Consoles and Hadoop show a folder by putting an empty object at its key.
        folders = {self.key} | {
            str(folder) for key in sizes for folder in PurePosixPath(key).parents
        }
        return [
            Address(self.bucket, key, size)
            for key, size in sorted(sizes.items())
            if size > 0 or key not in folders
        ]

    def is_dir(self) -> bool:
        """Whether any object is in this folder. It raises if the bucket cannot be listed."""
        with naming_addresses([self]):
            pages = self.bucket.client.list(self.key, chunk_size=1)
            return any(len(page) > 0 for page in pages)

    def first_bytes(self, size: int) -> bytes:
        """The start of an object whose size is known."""
        if self.size == 0:
            return b""
        with naming_addresses([self]):
            return bytes(self.bucket.client.get_range(self.key, start=0, end=min(size, self.size)))

    def download(self) -> Path:
        """Copy the object to a temporary file, and give that file's path."""
        with naming_addresses([self]):
            return spool(self.bucket.client.get(self.key).stream())

    def upload(self, content: Path | bytes) -> None:
        """Put a file or some bytes here. Any earlier object stays until the upload is complete."""
        with naming_addresses([self]):
            self.bucket.client.put(self.key, content)

    def delete(self) -> None:
        """Delete the object, if there is one."""
        with naming_addresses([self]), suppress(FileNotFoundError):
            self.bucket.client.delete(self.key)


Location: TypeAlias = Path | Address
"""Where a file or a folder is: on this machine, or in object storage."""


def locate(name: str | os.PathLike[str], settings: StorageSettings) -> Location:
    """The address that a name gives if it is a URL, and otherwise its local path."""
    url = _URL.fullmatch(os.fspath(name))
    if url is None:
        return Path(name)
    # These messages do not quote the URL, since it may have a password or a token in it.
    scheme = url["scheme"].lower()
    if scheme not in _SCHEMES:
        raise PrevalenceError(
            f"{scheme}:// addresses are not read or written: "
            "give a local path, or an s3://, gs:// or az:// address"
        )
    if not _BUCKET_NAME.fullmatch(url["bucket"]) or _QUERY.search(url["key"]):
        raise PrevalenceError(
            f"write an address as {scheme}://bucket/path, "
            "and give any credentials in `storage_options=`"
        )
    key = url["key"].removesuffix("/")
    has_bad_part = key and any(part in ("", ".", "..") for part in key.split("/"))
    if has_bad_part or _CONTROL_CHARACTER.search(key):
        raise PrevalenceError(
            f"{os.fspath(name)!r}: an address cannot have //, /./, /../ or a control character"
        )
    return Address(Bucket(f"{scheme}://{url['bucket']}", settings), key)


def polars_arguments(location: Location) -> tuple[Path | str, dict[str, Any]]:
    """The path and the keywords with which Polars scans or sinks this location."""
    if isinstance(location, Path):
        return location, {}
    return str(location), location.bucket.settings.for_polars()


def scan_parquet(location: Location) -> pl.LazyFrame:
    """Scan one Parquet file. Its path is taken literally, even if it looks like a glob."""
    path, keywords = polars_arguments(location)
    return pl.scan_parquet(path, glob=False, hive_partitioning=False, **keywords)


@contextmanager
def naming_addresses(locations: Iterable[Location]) -> Iterator[None]:
    """Restate a failed request for one of these locations as a `StorageError` that names it."""
    try:
        yield
    except Exception as error:
        addresses = [location for location in locations if isinstance(location, Address)]
        if not addresses or not is_request_error(error):
            raise
        raise StorageError(f"{_address_at_fault(error, addresses)}: {explain(error)}") from None


def _address_at_fault(error: Exception, addresses: Sequence[Address]) -> str:
    """The address that a failed request was for or, if the error does not say, the buckets."""
    if len(addresses) == 1:
        return str(addresses[0])
    path = requested_path(error)
    matching = [address for address in addresses if path.endswith(f"/{address.key}")]
    if matching:
        return str(max(matching, key=lambda address: len(address.key)))
    return " or ".join(sorted({address.bucket.url for address in addresses}))
