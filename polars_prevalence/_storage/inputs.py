"""Turn the names, folders and globs that a user gave into a list of files."""

from __future__ import annotations

import glob
import io
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from polars_prevalence._errors import ArgumentTypeError, OptionError, PrevalenceError
from polars_prevalence._storage.addresses import Address, Location, locate
from polars_prevalence._storage.folder_contents import (
    is_hidden_folder,
    note_skipped,
    split_data_from_skipped,
)
from polars_prevalence._storage.folder_results import (
    check_results_are_whole,
    is_marker,
    unfinished_error,
)
from polars_prevalence._storage.formats import PARQUET_SIGNATURE, chunks
from polars_prevalence._storage.object_search import find_objects
from polars_prevalence._storage.partitions import (
    Partition,
    convert_partition_values,
    read_partition,
)
from polars_prevalence._storage.storage_options import StorageOptions, StorageSettings
from polars_prevalence._storage.temporary import spool

PathLike: TypeAlias = str | os.PathLike[str]
Inputs: TypeAlias = PathLike | Iterable[PathLike]


class File(NamedTuple):
    """One input file."""

    path: Location
    """Where to read it. For standard input or a pipe, this is a temporary copy."""
    name: str
    """What messages call it."""
    relative: Path
    """Its path under the folder that was given, or its bare name if it was given itself."""
    partition: Partition
    """The columns that the names of its folders give it."""

    def size(self) -> int:
        """Its size in bytes."""
        return self.path.size if isinstance(self.path, Address) else self.path.stat().st_size

    def is_parquet_in_storage(self) -> bool:
        """Whether it is a Parquet object, which Polars can scan without downloading it."""
        if not isinstance(self.path, Address):
            return False
        return self.path.first_bytes(len(PARQUET_SIGNATURE)) == PARQUET_SIGNATURE

    def local_path(self) -> Path:
        """Its path on this machine. An object is downloaded to a temporary file for this."""
        return self.path.download() if isinstance(self.path, Address) else self.path


def input_names(inputs: Inputs) -> list[str]:
    """One path or several, as a list of text. Anything else is refused."""
    if hasattr(type(inputs), "columns"):
        raise ArgumentTypeError(
            f"an input is a path, got {type(inputs).__name__}: for a frame, use pp.score"
        )
    items: list[object] = [inputs]
    # Text and an open file can be iterated over too, but not over paths.
    if isinstance(inputs, Iterable) and not isinstance(inputs, str | bytes | io.IOBase):
        items = list(inputs)
    names = []
    for item in items:
        name = os.fspath(item) if isinstance(item, os.PathLike) else item
        if not isinstance(name, str):
            raise ArgumentTypeError(
                "an input is the path of a file or a folder, a glob, or a list of those, "
                f"got {type(name).__name__}"
            )
        if "\0" in name or ("\n" in name and not os.path.lexists(name)):
            raise OptionError("an input is a file's path, not its content: save that to a file")
        names.append(name)
    return names


def find_files(inputs: Inputs, storage_options: StorageOptions | None = None) -> list[File]:
    """The files that these names, folders and globs stand for: in that order, and each once.

    Each is local, or an address in object storage. ``-`` is standard input.
    """
    settings = StorageSettings(storage_options)
    names = input_names(inputs)
    if not names:
        raise PrevalenceError("no input was given")
    by_location: dict[Location, File] = {}
    for name in names:
        location = locate(name, settings)
        if isinstance(location, Address):
            found = _files_in_storage(location, is_folder=name.endswith("/"))
        else:
            found = _local_files(name)
        for file in found:
            key = real_path(file.path) if isinstance(file.path, Path) else file.path
            by_location.setdefault(key, file)
    files = list(by_location.values())
    if len(names) > 1:  # a scheduler may name a result's parts one by one
        check_results_are_whole([file.path for file in files if isinstance(file.path, Address)])
    convert_partition_values([file.partition for file in files])
    return files


def real_path(path: Path) -> Path:
    """The absolute path, with links followed. A loop of links raises an `OSError`."""
    # For a loop, `resolve` alone raises a RuntimeError or nothing, depending on Python's version.
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()
    return path.resolve()


def _files_in_storage(address: Address, *, is_folder: bool) -> list[File]:
    """The files that one address stands for."""
    single = None if is_folder else address.find_object()
    if single is not None:
        return [File(single, str(single), Path(single.name), {})]
    root, objects = find_objects(address)
    files = []
    for found in objects:
        relative = Path(found.relative_to(root))
        files.append(File(found, str(found), relative, read_partition(relative)))
    return files


def _local_files(name: str) -> list[File]:
    """The files that one local name stands for."""
    if name == "-":
        if sys.stdin is None:
            raise PrevalenceError("standard input is closed: name a file")
        return [File(spool(chunks(sys.stdin.buffer)), "standard input", Path("stdin"), {})]
    path = Path(name).expanduser()
    real_path(path)  # raises for a loop of links, which the tests below take for a missing file
    if path.is_file():  # before trying it as a glob, so that x[1].parquet can be a name
        return [File(path, name, Path(path.name), {})]
    if path.is_dir():
        found = _data_files_in(path)
        if not found:
            raise PrevalenceError(f"{name}: holds no data files")
        return _under_root(path, found)
    if path.exists():  # a pipe or a device, which can be read only once
        with path.open("rb") as stream:
            return [File(spool(chunks(stream)), name, Path(path.name), {})]
    found = _matching(path)
    if not found:
        raise PrevalenceError(f"{name}: no such file, and no file matches it")
    root = next(parent for parent in path.parents if not glob.has_magic(str(parent)))
    return _under_root(root, found)


def _under_root(root: Path, paths: Iterable[Path]) -> list[File]:
    """These paths as files, in sorted order. The folders below the root give their partitions."""
    relatives = sorted({path.relative_to(root) for path in paths})
    return [
        File(root / relative, str(root / relative), relative, read_partition(relative))
        for relative in relatives
    ]


def _matching(pattern: Path) -> list[Path]:
    """The files that a glob matches, and the data files in the folders that it matches."""
    found = []
    for match in map(Path, glob.glob(str(pattern), recursive=True)):  # noqa: PTH207
        found += _data_files_in(match) if match.is_dir() else [match]
    for path in found:
        if is_marker(path.name):
            raise unfinished_error(path.parent)
    return found


def _data_files_in(folder: Path) -> list[Path]:
    """The data files at any depth in a folder, following links. What is skipped is noted."""
    found = []
    skipped = []
    visited = {real_path(folder)}
    for parent, subfolders, file_names in os.walk(folder, onerror=_raise, followlinks=True):
        # Links come last, so that a folder that is also linked to is read under its own name.
        for name in sorted(subfolders, key=lambda name: (Path(parent, name).is_symlink(), name)):
            path = Path(parent, name)
            if real_path(path) in visited or is_hidden_folder(name):
                subfolders.remove(name)  # which stops `os.walk` from entering it
                skipped.append(f"{path.relative_to(folder)}{os.sep}")
            else:
                visited.add(real_path(path))
        if any(map(is_marker, file_names)):  # in a copy of a folder in object storage
            raise unfinished_error(parent)
        data, other_files = split_data_from_skipped(Path(parent, name) for name in file_names)
        found += data
        skipped += [str(path.relative_to(folder)) for path in other_files]
    note_skipped(folder, skipped)
    return found


def _raise(error: OSError) -> None:
    """For `os.walk`, which would otherwise pass over a folder that it cannot read."""
    raise error
