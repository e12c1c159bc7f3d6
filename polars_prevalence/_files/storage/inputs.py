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
from polars_prevalence._files.storage.addresses import Address, Location, locate
from polars_prevalence._files.storage.folder_contents import (
    NO_SUCH_FILE,
    is_empty_part,
    is_hidden_folder,
    note_skipped,
    size_of,
    split_data_from_skipped,
)
from polars_prevalence._files.storage.folder_results import (
    is_marker,
    markers_among,
    refuse_mixed_runs,
    runs_by_folder,
    unfinished_error,
)
from polars_prevalence._files.storage.footers import Footer, footer_if_parquet
from polars_prevalence._files.storage.formats import chunks
from polars_prevalence._files.storage.object_search import find_objects
from polars_prevalence._files.storage.partitions import (
    Partition,
    convert_partition_values,
    read_partition,
)
from polars_prevalence._files.storage.storage_options import StorageSettings
from polars_prevalence._files.storage.table_formats import (
    check_table,
    may_lie_in_table,
    refuse_parts_of_tables,
    table_format,
)
from polars_prevalence._files.storage.temporary import spool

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
    footer: Footer | None = None
    """None unless it is a Parquet file."""
    is_delta_table: bool = False
    """Whether `path` is not a file, but the folder of a Delta table."""
    members: tuple[File, ...] = ()
    """If it stands for several Parquet files that are scanned as one, all of them."""

    def size(self) -> int:
        """Its size in bytes."""
        return sum(size_of(member.path) for member in self.members or [self])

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


def find_files(inputs: Inputs, settings: StorageSettings) -> list[File]:
    """The files that these names, folders and globs stand for: in that order, and each once.

    Each is local, or an address in object storage. ``-`` is standard input.
    """
    names = input_names(inputs)
    if not names:
        raise PrevalenceError("no input was given")
    by_location: dict[Location, File] = {}
    folders_of_named: set[Location] = set()  # each is looked at once, however many files it has
    for name in names:
        location = locate(name, settings)
        if isinstance(location, Address):
            found = _files_in_storage(location, is_folder=name.endswith("/"))
        else:
            found = _local_files(name)
        for file in found:
            key = real_path(file.path) if isinstance(file.path, Path) else file.path
            by_location.setdefault(key, file)
            if file.footer and file.name in (name, str(location)):
                folders_of_named.add(key.parent)
    refuse_parts_of_tables(folders_of_named)
    files = list(by_location.values())
    if len(names) > 1:
        _check_named_parts(files)
    convert_partition_values([file.partition for file in files])
    return files


def _check_named_parts(files: Iterable[File]) -> None:
    """Refuse parts of a result that is being replaced. A scheduler may name them one by one."""
    objects = {file.path: file.footer for file in files if isinstance(file.path, Address)}
    in_place = {address: footer for address, footer in objects.items() if not address.staged_key}
    for folder in runs_by_folder(in_place):
        if markers_among(folder.list_objects(recursive=False)):
            raise unfinished_error(folder)
    refuse_mixed_runs(runs_by_folder(objects))


def real_path(path: Path) -> Path:
    """The absolute path, with links followed. A loop of links raises an `OSError`."""
    # For a loop, `resolve` alone raises a RuntimeError or nothing, depending on Python's version.
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()
    return path.resolve()


def _files_in_storage(address: Address, *, is_folder: bool) -> list[File]:
    """The files that one address stands for."""
    single = None if is_folder else address.find_object()
    if single is not None and (single.size > 0 or not address.is_dir()):  # else it marks a folder
        return [File(single, str(single), Path(single.name), {}, footer_if_parquet(single))]
    root, objects, tables = find_objects(address)
    files = [_delta_table(table, Path(table.relative_to(root))) for table in tables]
    for found, footer in objects.items():
        relative = Path(found.relative_to(root))
        files.append(File(found, str(found), relative, read_partition(relative), footer))
    return sorted(files, key=lambda file: file.relative.parts)


def _delta_table(folder: Location, relative: Path) -> File:
    """A Delta table as one input. It may be the very folder that was given."""
    partition = read_partition(relative / "rows")
    if not relative.name:
        relative = Path(real_path(folder).name if isinstance(folder, Path) else folder.name)
    return File(folder, str(folder), relative, partition, is_delta_table=True)


def _local_files(name: str) -> list[File]:
    """The files that one local name stands for."""
    if name == "-":
        if sys.stdin is None:
            raise PrevalenceError("standard input is closed: name a file")
        return [File(spool(chunks(sys.stdin.buffer)), "standard input", Path("stdin"), {})]
    path = Path(name).expanduser()
    real_path(path)  # raises for a loop of links, which the tests below take for a missing file
    if path.is_file():  # before trying it as a glob, so that x[1].parquet can be a name
        return [File(path, name, Path(path.name), {}, footer_if_parquet(path))]
    if path.is_dir():
        return _under_root(name, path, _data_files_in(path))
    if path.exists():  # a pipe or a device, which can be read only once
        with path.open("rb") as stream:
            return [File(spool(chunks(stream)), name, Path(path.name), {})]
    found = _matching(path)
    if not found:
        raise PrevalenceError(f"{name}: {NO_SUCH_FILE}")
    root = next(parent for parent in path.parents if not glob.has_magic(str(parent)))
    return _under_root(name, root, found)


def _under_root(name: str, root: Path, paths: Iterable[Path]) -> list[File]:
    """These paths as files, in sorted order. The folders below the root give their partitions."""
    relatives = sorted({path.relative_to(root) for path in paths if not is_empty_part(path)})
    if not relatives:
        raise PrevalenceError(f"{name}: holds no data files")
    above = {root / folder for relative in relatives for folder in relative.parents}
    if above and may_lie_in_table(real_path(root)):
        above.add(real_path(root))
    refuse_parts_of_tables(above)
    files = []
    for relative in relatives:
        path = root / relative
        if path.is_dir():
            files.append(_delta_table(path, relative))
        else:
            footer = footer_if_parquet(path) if path.is_file() else None
            files.append(File(path, str(path), relative, read_partition(relative), footer))
    return files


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
    """The data files and Delta tables at any depth in a folder, following links.

    What is skipped is noted.
    """
    files: list[Path] = []
    tables = []
    skipped = []
    visited = {real_path(folder)}
    for parent, subfolders, file_names in os.walk(folder, onerror=_raise, followlinks=True):
        if subfolders and (found := table_format(Path(parent))):
            check_table(Path(parent), found, is_read_whole=True)
            tables.append(Path(parent))
            subfolders.clear()
            continue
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
        files += [Path(parent, name) for name in file_names]
    data, other_files = split_data_from_skipped(files)
    note_skipped(folder, [*skipped, *(str(path.relative_to(folder)) for path in other_files)])
    return [*data, *tables]


def _raise(error: OSError) -> None:
    """For `os.walk`, which would otherwise pass over a folder that it cannot read."""
    raise error
