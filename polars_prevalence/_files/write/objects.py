"""Put one object in storage, whole or not at all. `commits.py` does so for a folder."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.storage.addresses import Address, naming_addresses
from polars_prevalence._files.storage.inputs import File
from polars_prevalence._files.storage.temporary import temporary_folder, temporary_scope
from polars_prevalence._files.write.targets import input_overwritten_error, naming_the_output


def check_address(address: Address, inputs: Iterable[File], *, folder: bool = False) -> None:
    """Refuse, before any work, an output that cannot be reached or that would replace an input."""
    for file in inputs:
        if isinstance(file.path, Address) and (file.path == address or address.holds(file.path)):
            raise input_overwritten_error(address, file)
    if folder and not address.key:
        raise PrevalenceError(
            f"{address} is a whole bucket, which leaves no room to stage a result beside it: "
            f"choose a folder in it, such as {address / 'scored'}"
        )
    # This request also finds a missing bucket, which some servers would create unasked.
    if address.is_dir() and not folder:
        raise PrevalenceError(f"{address} is not a file: choose another output")
    existing = address.find_object() if folder else None
    if existing is not None and existing.size > 0:  # an empty one marks a folder
        raise PrevalenceError(f"{address} is not a folder: choose another output")


@contextmanager
def uploading(address: Address) -> Iterator[Path]:
    """Give a temporary path to write at, and upload that file if the block succeeds."""
    with temporary_scope(), naming_the_output(address):
        built = temporary_folder() / address.name
        yield built
        address.upload(built)


@contextmanager
def streaming(address: Address) -> Iterator[Any]:
    """Give a stream for a Polars sink, which is uploaded as it is written.

    Polars' own upload would leave its chunks in the bucket when the query fails.
    """
    with ExitStack() as uploads:  # which abandons the upload if the block fails
        upload = _Upload(uploads.enter_context(address.open_for_writing()))
        try:
            yield upload
        except Exception:
            if upload.failure is None:
                raise  # it is the query's, perhaps about an input, which the caller can name
            with naming_addresses([address]):
                raise upload.failure from None
        with naming_addresses([address]):
            uploads.close()


class _Upload:
    """A stream that keeps its own error, which Polars would pass on as text."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream
        self.failure: Exception | None = None

    def write(self, data: bytes) -> int:
        try:
            self.stream.write(data)
        except Exception as error:
            self.failure = self.failure or error
            raise
        return len(data)

    def flush(self) -> None:
        """Nothing is due before the end."""
