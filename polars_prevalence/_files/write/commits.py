"""Replace a folder result in object storage, so that a reader finds the old one or the new one.

A bucket cannot rename a folder. So a run takes these steps, and may be killed after any of them:

1. It notes the version of the *state*, one small object in the staging folder.
2. It writes its parts to the staging folder. The result is not touched.
3. It puts its `Commit` in the state, on condition that the version is unchanged. Of runs that
   overlap, only one can. From here on the new result is certain: whichever run next finds a commit
   in the state completes it first.
4. It puts the marker in the folder, copies the parts there, and deletes the stale ones.
5. It deletes the marker, the state and the staged parts.

Steps 4 and 5 can be repeated, and by two runs at once. A run that was paused in them cannot later
copy over a newer result, because its staged parts are deleted before that result is committed.
"""

from __future__ import annotations

import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.storage.addresses import Address, concurrently
from polars_prevalence._files.storage.folder_results import (
    MARKER_PREFIX,
    Commit,
    is_marker,
    markers_among,
    staging_folder,
)
from polars_prevalence._files.storage.footers import read_record
from polars_prevalence._files.storage.request_errors import REFUSED, StorageError
from polars_prevalence._files.write.targets import (
    FILE_BROWSER_LITTER,
    foreign_file_error,
    is_earlier_part,
)

_PROBE = "_polars_prevalence_probe"  # an empty object, which other tools pass over
_MOST_TRIES = 5


@contextmanager
def replacing_folder(folder: Address, parts: Collection[Path]) -> Iterator[str]:
    """Give the identifier of a run, for the block to stage these parts under. Then commit them."""
    run = _Run(folder, parts)
    run.start()
    try:
        run.check_permissions()
        yield run.identifier
        commit, leftovers = run.prepare()
    except BaseException:
        run.abandon()
        raise
    if not run.win(commit):
        run.abandon()
        raise _lost_error(folder)
    try:
        concurrently(Address.delete, leftovers)
        run.complete(commit)
    except StorageError as error:
        raise StorageError(f"{error}. The new result is staged, and a rerun completes it") from None


class _Run:
    """One job's attempt to replace a folder."""

    def __init__(self, folder: Address, parts: Collection[Path]) -> None:
        self.identifier = uuid.uuid4().hex
        self._folder = folder
        self._parts = parts
        self._staging = staging_folder(folder)
        self._own_staging = self._staging / self.identifier
        self._state = self._staging / "state"
        self._state_at_start: tuple[bytes, dict[str, Any]] | None = None

    def start(self) -> None:
        """Complete any commit that is under way, and note the state that others then see too."""
        self._earlier_objects()
        for _ in range(_MOST_TRIES):
            with self._naming_permissions():
                state = self._state.read_with_tag()
                commit = Commit.decode(state[0]) if state else None
                if state and not commit:
                    self._state_at_start = state
                    return
                if commit and commit.staged_parts(self._folder):
                    self.complete(commit)
                else:  # the identifier gives the new state a tag that no earlier one had
                    self._state.put_if(self.identifier.encode(), state[1] if state else None)
        raise _lost_error(self._folder)

    def check_permissions(self) -> None:
        """Try each kind of request that the commit will make, before any work is done."""
        probe = self._own_staging / _PROBE
        with self._naming_permissions():
            probe.upload(b"")  # it stays, to show that this run is alive
            try:
                probe.copy_to(self._folder / _PROBE)
            except StorageError:
                self._raise_if_lost()  # the winner has deleted the probe
                raise
            (self._folder / _PROBE).delete()
            (self._staging / _PROBE).delete()

    @contextmanager
    def _naming_permissions(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            if REFUSED not in str(error):
                raise
            raise StorageError(
                f"{error}. A folder output needs permission to list, read, write and delete, "
                f"both in it and in {self._staging}"
            ) from None

    def prepare(self) -> tuple[Commit, list[Address]]:
        """The commit for the staged parts, and what other runs have left in the staging folder.

        Those runs started before this one's commit, so none of them can win once that has.
        """
        parts = sorted(part.as_posix() for part in self._parts)
        earlier = {str(address.relative_to(self._folder)) for address in self._earlier_objects()}
        commit = Commit(self.identifier, parts, stale=sorted(earlier.difference(parts)))
        if commit.staged_parts(self._folder) is None:
            self._raise_if_lost()
            raise PrevalenceError(
                f"{self._own_staging} lacks some of what this job wrote, so {self._folder} is "
                "unchanged: check that the workers reach the same storage"
            )
        return commit, self._staged_by_others()

    def win(self, commit: Commit) -> bool:
        """Try to make this run's commit the state."""
        assert self._state_at_start is not None
        if self._state.put_if(commit.encode(), self._state_at_start[1]):
            return True
        return self._state_holds(commit.encode())  # a retried request is refused the second time

    def complete(self, commit: Commit) -> None:
        """Put a commit's parts in place, and remove all trace of it. It may be another run's."""
        folder = self._folder
        marker = folder / f"{MARKER_PREFIX}{commit.run}"
        marker.upload(commit.encode())
        if self._copy_parts(commit) and commit.stale:
            concurrently(Address.delete, [folder / path for path in commit.stale])
            if commit.staged_parts(folder) is None:
                self._check_later_result(marker)
        marker.delete()
        if self._state_holds(commit.encode()):
            self._state.delete()
        concurrently(Address.delete, (self._staging / commit.run).list_objects())

    def _copy_parts(self, commit: Commit) -> bool:
        """Copy the staged parts into place. False if another run has completed the commit."""
        staged = commit.staged_parts(self._folder)
        try:
            if staged is None:
                raise StorageError(f"{self._staging}: a staged part has been deleted")
            copies = list(zip(staged, commit.parts, strict=True))
            concurrently(lambda copy: copy[0].copy_to(self._folder / copy[1]), copies)
        except StorageError:
            if self._state_holds(commit.encode()) or commit.staged_parts(self._folder):
                raise
            return False
        return not commit.stale or commit.staged_parts(self._folder) is not None

    def _check_later_result(self, marker: Address) -> None:
        """Raise if this run's deletions were so late that they may have hit a newer result.

        The marker then stays, so that the folder is refused.
        """
        objects = [address for address in self._folder.list_objects() if address != marker]
        records = list(filter(None, concurrently(read_record, objects)))
        if markers_among(objects) or not records or len(records) < records[0].get("parts", 0):
            marker.upload(b"")
            raise PrevalenceError(
                f"{self._folder} was written by another job while this one was paused, and may "
                "now lack a part: run either job again"
            )

    def abandon(self) -> None:
        """Delete what this run has staged, as far as the server allows. A rerun does the rest."""
        with suppress(StorageError):
            concurrently(Address.delete, self._own_staging.list_objects())
            if not self._staged_by_others() and not self._has_lost():
                self._state.delete()

    def _staged_by_others(self) -> list[Address]:
        return [
            address
            for address in self._staging.list_objects()
            if address != self._state and not self._own_staging.holds(address)
        ]

    def _state_holds(self, content: bytes) -> bool:
        state = self._state.read_with_tag()
        return state is not None and state[0] == content

    def _has_lost(self) -> bool:
        return self._state_at_start is None or not self._state_holds(self._state_at_start[0])

    def _raise_if_lost(self) -> None:
        if self._has_lost():
            raise _lost_error(self._folder) from None

    def _earlier_objects(self) -> list[Address]:
        """What a commit may replace in the folder. Raises for an object that we did not write."""
        objects = self._folder.list_objects()
        objects = [address for address in objects if address.name not in FILE_BROWSER_LITTER]
        parts = [item for item in objects if not is_marker(item.name) and item.name != _PROBE]
        for address, record in zip(
            parts, concurrently(_record_unless_replaced, parts), strict=True
        ):
            relative = Path(address.relative_to(self._folder))
            if record is not _REPLACED and not is_earlier_part(record, relative, self._parts):
                raise foreign_file_error(self._folder, relative)
        return objects


_REPLACED: dict[str, Any] = {}


def _record_unless_replaced(address: Address) -> dict[str, Any] | None:
    """An object's record, or `_REPLACED` if another run has deleted it since the listing."""
    with suppress(StorageError):
        record = read_record(address)
        if record is not None:
            return record
    current = address.find_object()  # it may have another size by now
    return _REPLACED if current is None else read_record(current)


def _lost_error(folder: Address) -> PrevalenceError:
    return PrevalenceError(
        f"this job lost a race: another job replaced {folder} first, and its result stands. "
        "To replace that, run this again"
    )
