"""Turn the names, folders and globs that a user gave into a list of files."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from polars_prevalence._errors import ArgumentTypeError, PrevalenceError, listing, log
from polars_prevalence._storage.formats import (
    EXTENSIONS,
    PARQUET_START,
    chunks,
    extension,
    first_bytes,
)
from polars_prevalence._storage.partitions import (
    Partition,
    convert_partition_values,
    read_partition,
)
from polars_prevalence._storage.temporary import spool

PathLike: TypeAlias = str | os.PathLike[str]
Inputs: TypeAlias = PathLike | Iterable[PathLike]


class File(NamedTuple):
    """One input file."""

    path: Path
    """Where to read it. For standard input or a pipe, this is a temporary copy."""
    name: str
    """What messages call it."""
    relative: Path
    """Its path under the folder that was given, or its bare name if it was given itself."""
    partition: Partition
    """The columns that the names of its folders give it."""


def input_names(inputs: Inputs) -> list[str]:
    """One path or several, as a list of text. Anything else is refused."""
    # Text and frames can be iterated over, but they are not lists of paths.
    is_one_thing = isinstance(inputs, str | bytes) or hasattr(type(inputs), "columns")
    items: list[object] = [inputs]
    if isinstance(inputs, Iterable) and not is_one_thing:
        items = list(inputs)
    names = []
    for item in items:
        if not isinstance(item, str | os.PathLike):
            raise ArgumentTypeError(
                f"an input is the path of a file or a folder, got {type(item).__name__}. "
                "For a table in memory, use pp.score"
            )
        names.append(os.fspath(item))
    return names


def find_files(inputs: Inputs) -> list[File]:
    """The files that these names, folders and globs stand for: in that order, and each once.

    ``-`` is standard input.
    """
    names = [] if inputs is None else input_names(inputs)
    if not names:
        raise PrevalenceError("no input was given")
    by_real_path: dict[Path, File] = {}
    for name in names:
        for file in _files_named(name):
            by_real_path.setdefault(real_path(file.path), file)
    files = list(by_real_path.values())
    convert_partition_values([file.partition for file in files])
    return files


def real_path(path: Path) -> Path:
    """The absolute path, with links followed. A loop of links raises an `OSError`."""
    # For a loop, `resolve` alone raises a RuntimeError or nothing, depending on Python's version.
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()
    return path.resolve()


def refuse_address(item: PathLike, remedy: str) -> None:
    """Raise if this is a URL."""
    if re.match(r"[a-z][a-z0-9+]+://", os.fspath(item)):
        raise PrevalenceError(f"{item}: only local files are read and written. In Python, {remedy}")


def _files_named(name: str) -> list[File]:
    """The files that one input stands for."""
    refuse_address(name, f"use pl.scan_parquet({name!r}).pipe(pp.score)")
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
            if real_path(path) in visited or _is_hidden_folder(name):
                subfolders.remove(name)  # which stops `os.walk` from entering it
                skipped.append(f"{path.relative_to(folder)}{os.sep}")
            else:
                visited.add(real_path(path))
        for name in file_names:
            path = Path(parent, name)
            hidden = _is_hidden_file(name)
            has_data_extension = extension(path) in EXTENSIONS
            if hidden and not has_data_extension:  # a marker such as _SUCCESS needs no note
                continue
            if not hidden and (has_data_extension or _is_parquet_without_extension(path)):
                found.append(path)
            else:
                skipped.append(str(path.relative_to(folder)))
    if skipped:
        log.warning(
            "%s: skipped %s. To read such a file, name it", folder, listing(sorted(skipped), 10)
        )
    return found


def _is_hidden_folder(name: str) -> bool:
    """Such as ``.git`` or Spark's ``_temporary``, but not the partition ``_id=3``."""
    return name.startswith((".", "_")) and "=" not in name


def _is_hidden_file(name: str) -> bool:
    """Such as ``.DS_Store``, Spark's ``_SUCCESS``, or Excel's lock file ``~$book.xlsx``."""
    return name.startswith((".", "_", "~$"))


def _raise(error: OSError) -> None:
    """For `os.walk`, which would otherwise pass over a folder that it cannot read."""
    raise error


def _is_parquet_without_extension(path: Path) -> bool:
    """Whether this is Parquet under a bare name, as Hive and Athena write it."""
    if path.suffix or not path.is_file():
        return False
    return first_bytes(path, len(PARQUET_START)) == PARQUET_START
