"""The objects by which a folder result in object storage is known to be whole.

A *folder result* is an output that has one Parquet file, called a *part*, for each input file. In
object storage, a run first writes its parts to a *staging folder* beside the result. While it then
copies them into place, a *marker* in the result lists them, and readers take them from staging.
`_write.commits` has the steps.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from urllib.parse import quote

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.storage.addresses import Address
from polars_prevalence._files.storage.footers import Footer

MARKER_PREFIX = "_polars_prevalence_unfinished_"
"""A marker's name is this, followed by the identifier of its run."""

STAGING = "_polars_prevalence_staging"


def staging_folder(folder: Address) -> Address:
    """Where all the runs that write a folder stage their parts."""
    return folder.parent / STAGING / quote(folder.name, safe="")


def staged_address(folder: Address, run: str, part: str) -> Address:
    """Where a run stages a part. The extension keeps it out of other tools' globs."""
    return staging_folder(folder) / run / f"{part}.staged"


@dataclass(frozen=True)
class Commit:
    """The change that one run makes to a folder. Paths are relative to that folder."""

    run: str
    parts: list[str]
    stale: list[str]
    """The earlier objects that no new part overwrites."""

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def decode(cls, content: bytes) -> Commit | None:
        """The commit that an object holds, or None if it holds none."""
        try:
            return cls(**json.loads(content))
        except (TypeError, ValueError):
            return None

    def staged_parts(self, folder: Address) -> list[Address] | None:
        """The staged parts, in the order of `parts`. None unless every one is there."""
        present = {found: found for found in (staging_folder(folder) / self.run).list_objects()}
        wanted = [staged_address(folder, self.run, part) for part in self.parts]
        return [present[part] for part in wanted] if present.keys() >= set(wanted) else None


def is_marker(name: str) -> bool:
    """Whether a file of this name says that its folder is unfinished."""
    return name.startswith(MARKER_PREFIX)


def markers_among(objects: Iterable[Address]) -> list[Address]:
    """Those of these objects that are markers."""
    return [address for address in objects if is_marker(address.name)]


def unfinished_error(folder: object) -> PrevalenceError:
    """The error for a folder that has a marker in it, and cannot be read from staging."""
    return PrevalenceError(
        f"{folder} is an unfinished result: the job that writes it is still running, or was "
        "stopped. Wait for it, or run it again"
    )


def as_committed(objects: Sequence[Address], markers: Sequence[Address]) -> list[Address]:
    """A listing as it will be once the commits of these markers are complete.

    A marker stays in it if its commit cannot be read from staging.
    """
    folders = [marker.parent for marker in markers]
    for marker, folder in zip(markers, folders, strict=True):
        commit = Commit.decode((marker.read_with_tag() or [b""])[0])
        staged = commit.staged_parts(folder) if commit and folders.count(folder) == 1 else None
        if commit is None or staged is None:
            continue
        replaced = {marker, *(folder / path for path in (*commit.parts, *commit.stale))}
        objects = [address for address in objects if address not in replaced]
        objects += [
            replace(folder / part, size=source.size, staged_key=source.key)
            for part, source in zip(commit.parts, staged, strict=True)
        ]
    return list(objects)


def runs_by_folder(footers: Mapping[Address, Footer | None]) -> dict[Address, set[str]]:
    """The folder results that these objects are parts of, and the runs that wrote those parts."""
    runs: defaultdict[Address, set[str]] = defaultdict(set)
    for address, footer in footers.items():
        record = (footer and footer.record) or {}
        part = record.get("part")
        if isinstance(part, str) and f"/{address.key}".endswith(f"/{part}"):
            folder = Address(address.bucket, address.key.removesuffix(part).rstrip("/"))
            runs[folder].add(str(record.get("run")))  # one that was copied from a disk has none
    return runs


def refuse_mixed_runs(runs: dict[Address, set[str]]) -> None:
    """Raise for a folder in `runs_by_folder` that has parts of more than one run."""
    for folder, found in runs.items():
        if len(found) > 1:
            raise PrevalenceError(
                f"{folder} mixes the parts of {len(found)} runs: run the job that writes it again"
            )
