"""Write to object storage safely: a result is either complete or marked as unfinished.

No object is ever replaced or deleted from a folder unless an earlier run of ours wrote it.
`_storage.folder_results` describes the marks that a folder result carries there.
"""

from __future__ import annotations

import uuid
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._storage.addresses import Address
from polars_prevalence._storage.folder_results import (
    MARKER_PREFIX,
    is_marker,
    markers_among,
    read_records,
)
from polars_prevalence._storage.inputs import File
from polars_prevalence._storage.request_errors import StorageError
from polars_prevalence._storage.temporary import temporary_folder, temporary_scope
from polars_prevalence._write.targets import (
    FILE_BROWSER_LITTER,
    foreign_file_error,
    input_overwritten_error,
    is_earlier_part,
    naming_the_output,
)


def check_address(address: Address, inputs: Iterable[File], *, folder: bool = False) -> None:
    """Refuse, before any work, an output that cannot be reached or that would replace an input."""
    for file in inputs:
        if isinstance(file.path, Address) and (file.path == address or address.holds(file.path)):
            raise input_overwritten_error(address, file)
    # This request also finds a missing bucket, which some servers would create unasked.
    if address.is_dir() and not folder:
        raise PrevalenceError(f"{address} is not a file: choose another output")
    if folder and address.find_object() is not None:
        raise PrevalenceError(f"{address} is not a folder: choose another output")


@contextmanager
def uploading(address: Address) -> Iterator[Path]:
    """Give a temporary path to write at, and upload that file if the block succeeds."""
    with temporary_scope(), naming_the_output(address):
        built = temporary_folder() / address.name
        yield built
        address.upload(built)


@contextmanager
def replacing_folder(
    folder: Address, parts: Collection[Path], *, in_process: bool
) -> Iterator[str]:
    """Keep a folder marked as unfinished while the block writes these parts into it.

    It gives the identifier of this run, for the parts to record. If the block succeeds, what is
    left of the earlier result is deleted, and then the marker. `in_process` says that no other
    process writes parts, so that none can arrive after the block has failed.
    """
    before = folder.list_objects()
    _check_earlier_parts(folder, before, parts)
    run = uuid.uuid4().hex
    marker = folder / f"{MARKER_PREFIX}{run}"
    marker.upload(b"")
    earlier_markers = markers_among(before)
    for earlier_marker in earlier_markers:  # a run that is still going finds its marker gone
        earlier_marker.delete()
    try:
        yield run
    except Exception as error:
        # If the job failed before it wrote any part, the earlier result is intact. Removing the
        # marker then makes that result readable again.
        is_server_at_fault = isinstance(error, StorageError)
        may_be_untouched = in_process and not earlier_markers and not is_server_at_fault
        if may_be_untouched and not _has_part_of_run(folder, run):
            marker.delete()
        raise
    _delete_earlier_parts(folder, parts, marker)
    marker.delete()


def _has_part_of_run(folder: Address, run: str) -> bool:
    """Whether this run has written any part to the folder."""
    records = read_records(folder.list_objects())
    return any(record is not None and record.get("run") == run for record in records)


def _check_earlier_parts(
    folder: Address, objects: Sequence[Address], new_parts: Collection[Path]
) -> list[Address]:
    """Refuse any of a folder's objects that we did not write there. Gives those that are parts."""
    candidates = [
        address
        for address in objects
        if not is_marker(address.name) and address.name not in FILE_BROWSER_LITTER
    ]
    for address, record in zip(candidates, read_records(candidates), strict=True):
        relative = Path(address.relative_to(folder))
        if not is_earlier_part(record, relative, new_parts):
            raise foreign_file_error(folder, relative)
    return candidates


def _delete_earlier_parts(folder: Address, parts: Collection[Path], marker: Address) -> None:
    """Delete the earlier parts that this run did not overwrite, once its own are all there."""
    present = folder.list_objects()
    ours = {marker, *(folder / part for part in parts)}
    if not ours.issubset(present):
        raise PrevalenceError(
            f"{folder} lacks some of what this job wrote: another job is writing there, or the "
            "workers reach other storage. Run this again, alone"
        )
    others = [address for address in present if address not in ours]
    # They are checked again, since something may have been added during the run.
    for address in _check_earlier_parts(folder, others, parts):
        address.delete()
