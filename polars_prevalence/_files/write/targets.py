"""Put a local file or folder in place so that it is whole, and nothing else is lost.

A *folder result* is an output that has one Parquet file, called a *part*, for each input file.
"""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.storage.addresses import Location
from polars_prevalence._files.storage.folder_results import is_marker
from polars_prevalence._files.storage.footers import read_record
from polars_prevalence._files.storage.inputs import File, real_path
from polars_prevalence._files.storage.request_errors import is_request_error
from polars_prevalence._files.storage.temporary import (
    REMOVAL_LOCK,
    TEMPORARY_PATH,
    temporary_folder,
    temporary_scope,
)
from polars_prevalence._graph.polars_errors import failed_write_reason

FILE_BROWSER_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini", ".directory")
_ANY_WRITE_PERMISSION = 0o222
# How a file system, such as some SMB and WSL shares, says that it has no such operation.
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS)


def check_target(path: Path, inputs: Iterable[File], *, folder: bool = False) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    target = real_path(path)
    for file in inputs:
        if isinstance(file.path, Path) and _is_or_holds(target, file.path):
            raise input_overwritten_error(path, file)
    if not target.parent.is_dir():
        raise PrevalenceError(f"{path}: the folder {path.parent} does not exist: create it first")
    if target.exists():
        if folder and not target.is_dir():
            raise PrevalenceError(f"{path} is not a folder: choose another output")
        if not folder and not target.is_file():
            raise PrevalenceError(f"{path} is not a file: choose another output")
    _refuse_read_only(path)


def _is_or_holds(target: Path, input_path: Path) -> bool:
    """Whether replacing the target would remove the input, or the link that it was named by."""
    if target.exists() and target.samefile(input_path):
        return True
    return target in real_path(input_path).parents or target in input_path.absolute().parents


def _refuse_read_only(path: Path) -> None:
    if not path.exists():
        return
    # The mode is checked too, because the system lets root write to a file marked read-only.
    marked_writable = path.stat().st_mode & _ANY_WRITE_PERMISSION
    if not marked_writable or not os.access(path, os.W_OK):
        raise PrevalenceError(f"{path} is read-only: make it writable, or choose another output")


def check_folder(folder: Path, new_parts: Collection[Path]) -> None:
    """Refuse to replace a folder that holds anything but the parts of an earlier folder result."""
    if folder.exists():
        _count_earlier_parts(folder, Path(), new_parts)


def _count_earlier_parts(folder: Path, subfolder: Path, new_parts: Collection[Path]) -> int:
    """The number of parts at any depth in a subfolder. Raises for anything that is not one."""
    total = 0
    for path in sorted((folder / subfolder).iterdir()):
        relative = subfolder / path.name
        if path.is_symlink():
            parts = 0
        elif path.is_dir():
            parts = _count_earlier_parts(folder, relative, new_parts)
        elif path.name in FILE_BROWSER_LITTER or is_marker(path.name):
            continue
        else:
            record = read_record(path) if path.is_file() else None
            parts = 1 if is_earlier_part(record, relative, new_parts) else 0
        if parts == 0:
            raise foreign_file_error(folder, relative)
        _refuse_read_only(path)
        total += parts
    return total


def is_earlier_part(
    record: Mapping[str, object] | None, relative: Path, new_parts: Collection[Path]
) -> bool:
    """Whether a file's record says that we wrote it as the part at this place in a folder."""
    if record is None:
        return False
    if "part" in record:
        return record["part"] == relative.as_posix()
    # Release 0.1.0 did not record the place, so only a new part of the same name may replace it.
    return relative in new_parts


def foreign_file_error(folder: Location, relative: Path) -> PrevalenceError:
    """The error for an output folder that holds something which is not ours to replace."""
    return PrevalenceError(
        f"{folder} holds {relative}, which is not an earlier result written to this folder "
        "as a whole: move it, or choose a new or empty folder"
    )


def input_overwritten_error(output: Location, file: File) -> PrevalenceError:
    """The error for an output that would replace an input."""
    return PrevalenceError(f"{output} is, or holds, the input {file.name}: choose another output")


@contextmanager
def atomically(path: Path, parts: Collection[Path] = ()) -> Iterator[Path]:
    """Give a temporary path to write at, and move the result to `path` if the block succeeds.

    The result is a file, or a folder with these parts. It is built inside a folder of its own: a
    Polars sink that has failed goes on writing, and would create a bare file again after we had
    removed it.
    """
    with temporary_scope(), naming_the_output(path):
        extensions = "".join(path.suffixes[-2:])  # two, for .csv.gz
        built = temporary_folder(real_path(path).parent) / f"new{extensions}"
        yield built
        _move_into_place(built, path, parts)


@contextmanager
def naming_the_output(path: Location) -> Iterator[None]:
    """Restate a failure to write so that it names the user's path, and not our temporary one."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        reason = failed_write_reason(error)
        if reason is None:
            raise
        raise OSError(f"{path}: it could not be written: {reason}") from None
    except OSError as error:
        if is_request_error(error):
            raise  # an input in object storage could not be read
        if error.filename and not TEMPORARY_PATH.search(str(error.filename)):
            raise  # it is about another file, such as an input
        reason = TEMPORARY_PATH.sub("", error.strerror or str(error).partition("\n")[0])
        raise type(error)(f"{path}: it could not be written: {reason.rstrip(': ')}") from None


def _move_into_place(built: Path, path: Path, parts: Collection[Path]) -> None:
    """Replace the target with what was built, once that is safely on the disk."""
    target = real_path(path)
    for written in (*built.rglob("*"), built):
        _flush_to_disk(written)
    check_target(path, (), folder=built.is_dir())  # again, since the run may have been long
    if target.exists():
        _copy_permissions(target, built)
    with REMOVAL_LOCK:
        if target.is_dir():
            check_folder(path, parts)
            _replace_folder(target, built)
        else:
            built.replace(target)
    with suppress(OSError):  # the result is in place, so this is no reason to fail
        _flush_to_disk(target.parent)


def _replace_folder(target: Path, built: Path) -> None:
    """Replace a folder in two renames, since none can replace a folder that has files in it."""
    earlier = target.replace(built.with_name("old"))
    try:
        built.replace(target)
    except OSError:
        earlier.replace(target)
        raise


def _copy_permissions(source: Path, destination: Path) -> None:
    """Give the new result the mode of the one that it replaces, if the file system has modes."""
    try:
        shutil.copymode(source, destination)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EACCES, *_UNSUPPORTED):
            raise


def _flush_to_disk(path: Path) -> None:
    """Wait until a file, or a folder's list of files, is on the disk, where that can be done."""
    is_posix = os.name == "posix"
    if not is_posix and path.is_dir():  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if is_posix else os.O_RDWR)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)
