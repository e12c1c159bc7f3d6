"""`Address`: a place in object storage, such as ``s3://bucket/tests.parquet``.

An object store has no folders, only objects under keys. A *folder* here is all the objects whose
keys start with one prefix and a slash.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, TypeAlias, TypeVar

from polars_prevalence._errors import PrevalenceError, require
from polars_prevalence._files.storage.request_errors import (
    StorageError,
    explain,
    is_request_error,
    requested_path,
)
from polars_prevalence._files.storage.storage_options import StorageSettings
from polars_prevalence._files.storage.temporary import spool

_SCHEMES = {"s3": "s3", "s3a": "s3", "gs": "gs", "az": "az", "abfs": "abfs", "abfss": "abfss"}
_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+]+)://(?P<bucket>[^/]*)/?(?P<key>.*)", re.I | re.S)
_BUCKET_NAME = re.compile(r"[\w.$-]+")
_AZURE_CONTAINER = re.compile(r"[\w.$-]+(@\w+\.(dfs|blob)\.[\w.]+)?")  # and its account's host
_QUERY = re.compile(r"\?\w+=")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")

_CONCURRENT_REQUESTS = 32
_CONCURRENT_CHUNKS = 4
_CHUNK_BYTES = 32 << 20
# S3's limits: the chunks in one upload, and the size of an object that one request copies.
_MOST_CHUNKS = 10_000
_LARGEST_COPY_BYTES = 5 << 30

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Bucket:
    """A bucket, such as ``s3://bucket``, with the settings that reach it."""

    url: str
    settings: StorageSettings = field(compare=False, repr=False)

    @property
    def client(self) -> Any:
        """The obstore client for this bucket."""
        return self.settings.client(self.url)


@dataclass(frozen=True)
class Address:
    """An object or a folder in a bucket. A method whose request fails raises a `StorageError`."""

    bucket: Bucket
    key: str
    """The path within the bucket, with no slash at either end. It is "" for the whole bucket."""
    size: int = field(default=0, compare=False)
    """In bytes, if this address came from `find_object` or `list_objects`."""
    staged_key: str | None = field(default=None, compare=False)
    """Where to read it, if it is a part of a result that is still being copied into place."""

    def __str__(self) -> str:
        return f"{self.bucket.url}/{self.key}".rstrip("/")

    def __truediv__(self, relative: str | PurePath) -> Address:
        """The address at a relative path in this folder."""
        return Address(self.bucket, f"{self.key}/{PurePath(relative).as_posix()}".lstrip("/"))

    @property
    def stored_key(self) -> str:
        """The key from which the content is read."""
        return self.staged_key or self.key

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
            return replace(self, size=self.bucket.client.head(self.key)["size"])
        return None

    def list_objects(self, *, recursive: bool = True) -> list[Address]:
        """The objects in this folder, in the order of their keys, without any folder markers.

        Consoles and Hadoop show a folder by putting an empty object at its key, with or without a
        final slash. The client drops that slash, after which no object answers to the key.
        """
        client = self.bucket.client
        with naming_addresses([self]):
            if recursive:
                entries = client.list(self.key).collect()
            else:
                entries = client.list_with_delimiter(self.key)["objects"]
        objects = [Address(self.bucket, entry["path"], entry["size"]) for entry in entries]
        empty = {address for address in objects if address.size == 0}
        if empty:
            parents = {PurePosixPath(address.key).parent for address in objects}
            folders = {self.key, *(str(up) for key in parents for up in (key, *key.parents))}
            doubtful = [address for address in empty if address.key not in folders]
            empty.difference_update(concurrently(Address.find_object, doubtful))
        kept = [address for address in objects if address.size > 0 or address not in empty]
        return sorted(kept, key=lambda address: address.key)

    def is_dir(self) -> bool:
        """Whether any object is in this folder. It raises if the bucket cannot be listed."""
        with naming_addresses([self]):
            pages = self.bucket.client.list(self.key, chunk_size=1)
            return any(len(page) > 0 for page in pages)

    def read_range(self, start: int, end: int) -> bytes:
        """Those of the bytes from `start` to `end` that an object of known size has."""
        start, end = max(start, 0), min(end, self.size)
        if start >= end:
            return b""
        with naming_addresses([self]):
            return bytes(self.bucket.client.get_range(self.stored_key, start=start, end=end))

    def read_with_tag(self) -> tuple[bytes, dict[str, Any]] | None:
        """The content and the tag of its version, for `put_if`. None if there is no object."""
        with naming_addresses([self]), suppress(FileNotFoundError):
            answer = self.bucket.client.get(self.key)
            tag = {name: answer.meta[name] for name in ("e_tag", "version") if answer.meta[name]}
            return bytes(answer.bytes()), tag
        return None

    def download(self) -> Path:
        """Copy the object to a temporary file, and give that file's path."""
        with naming_addresses([self]):
            return spool(self.bucket.client.get(self.stored_key).stream())

    def upload(self, content: Path | bytes) -> None:
        """Put a file or some bytes here. Any earlier object stays until the upload is complete."""
        size = content.stat().st_size if isinstance(content, Path) else len(content)
        is_page = self.key.lower().endswith((".html", ".htm"))  # which a browser should show
        attributes = {"Content-Type": "text/html; charset=utf-8"} if is_page else None
        with naming_addresses([self]):
            self.bucket.client.put(
                self.key,
                content,
                attributes=attributes,
                chunk_size=_chunk_bytes(size),
                max_concurrency=_CONCURRENT_CHUNKS,
            )

    def put_if(self, content: bytes, tag: dict[str, Any] | None) -> bool:
        """Put some bytes here if the object still has this tag or, for None, if there is none."""
        errors = require("obstore.exceptions", "cloud")
        refusals = (errors.AlreadyExistsError, errors.PreconditionError, FileNotFoundError)
        with naming_addresses([self]), suppress(*refusals):
            self.bucket.client.put(self.key, content, mode=tag or "create")
            return True
        return False

    @contextmanager
    def open_for_writing(self, size: int = 0) -> Iterator[Any]:
        """Give a stream that becomes the object if the block succeeds, and else is abandoned."""
        chunk_bytes = int(os.environ.get("POLARS_UPLOAD_CHUNK_SIZE", _CHUNK_BYTES))
        with require("obstore", "cloud").open_writer(
            self.bucket.client,
            self.key,
            buffer_size=max(chunk_bytes, _chunk_bytes(size)),
            max_concurrency=_CONCURRENT_CHUNKS,
        ) as stream:
            yield stream

    def copy_to(self, target: Address) -> None:
        """Copy an object of known size within its bucket, on the server where that can be done."""
        client = self.bucket.client
        with naming_addresses([target]):
            if self.size <= _LARGEST_COPY_BYTES:
                client.copy(self.key, target.key)
            else:
                with target.open_for_writing(self.size) as stream:
                    for block in client.get(self.key).stream():
                        stream.write(block)

    def delete(self) -> None:
        """Delete the object, if there is one."""
        with naming_addresses([self]), suppress(FileNotFoundError):
            self.bucket.client.delete(self.key)


def _chunk_bytes(size: int) -> int:
    """The size of the chunks in which this many bytes can be uploaded."""
    return max(8 << 20, size // _MOST_CHUNKS + 1)


def concurrently(request: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Make a request for each item, several at a time. The first failure cancels the rest."""
    if len(items) < 2:
        return list(map(request, items))
    with ThreadPoolExecutor(_CONCURRENT_REQUESTS) as threads:
        return list(threads.map(request, items))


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
    bucket_name = _AZURE_CONTAINER if scheme.startswith("abfs") else _BUCKET_NAME
    if not bucket_name.fullmatch(url["bucket"]) or _QUERY.search(url["key"]):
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
    return Address(Bucket(f"{_SCHEMES[scheme]}://{url['bucket']}", settings), key)


def polars_arguments(locations: Sequence[Location]) -> tuple[list[str], dict[str, Any]]:
    """The paths and the keywords with which Polars scans these files, of one bucket or of none."""
    paths = [
        f"{place.bucket.url}/{place.stored_key}" if isinstance(place, Address) else str(place)
        for place in locations
    ]
    first = locations[0]
    if isinstance(first, Path):
        return paths, {}
    return paths, first.bucket.settings.for_polars(first.bucket.url)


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
    matching = [address for address in addresses if path.endswith(f"/{address.stored_key}")]
    if matching:
        return str(max(matching, key=lambda address: len(address.key)))
    return " or ".join(sorted({address.bucket.url for address in addresses}))
