"""Temporary folders, which are removed however the program ends."""

from __future__ import annotations

import atexit
import re
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

EXISTING_FOLDERS: set[Path] = set()
"""The temporary folders that exist now, for a signal handler to remove."""

TEMPORARY_PATH = re.compile(r"[^\s'\"]*\.polars-prevalence-\w+\.tmp[^\s'\"]*")
"""Matches a path in a temporary folder, so that it can be kept out of a message."""

REMOVAL_LOCK = threading.RLock()
"""Hold this while a temporary folder has the only copy of something, and it is not removed."""

# The folders made so far in this thread's innermost `temporary_scope`, or None outside any.
_FOLDERS_IN_SCOPE: ContextVar[list[Path] | None] = ContextVar("folders_in_scope", default=None)


def temporary_folder(parent: Path | None = None) -> Path:
    """Make a hidden folder that lasts until its `temporary_scope` ends, or else until exit."""
    folder = Path(tempfile.mkdtemp(prefix=".polars-prevalence-", suffix=".tmp", dir=parent))
    EXISTING_FOLDERS.add(folder)
    folders_in_scope = _FOLDERS_IN_SCOPE.get()
    if folders_in_scope is not None:
        folders_in_scope.append(folder)
    return folder


def remove_temporary(folders: Iterable[Path] = EXISTING_FOLDERS) -> None:
    """Delete temporary folders with all that they hold: by default, every one."""
    with REMOVAL_LOCK:
        for folder in list(folders):
            # A Polars sink that has failed may still be creating its file, so one try can miss it.
            for _ in range(3):
                shutil.rmtree(folder, ignore_errors=True)
            EXISTING_FOLDERS.discard(folder)


atexit.register(remove_temporary)


def spool(blocks: Iterable[bytes]) -> Path:
    """Write bytes to a temporary file, and give its path.

    This is for input that can be read only once, or that must be converted for Polars to read it.
    """
    path = temporary_folder() / "input"
    with path.open("wb") as file:
        file.writelines(blocks)
    return path


@contextmanager
def temporary_scope() -> Iterator[None]:
    """On leaving the block, remove the temporary folders that this thread made inside it.

    Removing them at exit is not enough for a notebook or a Dask worker, which runs for days.
    """
    folders: list[Path] = []
    token = _FOLDERS_IN_SCOPE.set(folders)
    try:
        yield
    finally:
        _FOLDERS_IN_SCOPE.reset(token)
        remove_temporary(folders)
