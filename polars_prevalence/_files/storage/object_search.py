"""Find the objects that a folder or a glob in object storage stands for, by a disk's rules."""

from __future__ import annotations

import glob
import itertools
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._files.storage.addresses import Address, concurrently
from polars_prevalence._files.storage.folder_contents import (
    NO_SUCH_FILE,
    is_empty_part,
    is_hidden_folder,
    note_skipped,
    split_data_from_skipped,
)
from polars_prevalence._files.storage.folder_results import (
    STAGING,
    as_committed,
    markers_among,
    refuse_mixed_runs,
    runs_by_folder,
    unfinished_error,
)
from polars_prevalence._files.storage.footers import Footer, footer_if_parquet
from polars_prevalence._files.storage.table_formats import (
    check_table,
    may_lie_in_table,
    refuse_parts_of_tables,
    tables_among,
)

_MOST_BYTES_KEPT = 64 << 20  # of small objects, which then need no second request


class Found(NamedTuple):
    """What a folder or a glob stands for."""

    root: Address
    """The folder that the partitions are counted from."""
    objects: dict[Address, Footer | None]
    delta_tables: list[Address]


def find_objects(address: Address) -> Found:
    """The data in a folder, or that a glob matches. A result that is being replaced is whole."""
    root = address
    listed = root.list_objects()
    if not listed:  # only now is it tried as a glob, so that x[1] can be a folder's name
        while glob.has_magic(root.key):
            root = root.parent
        listed = root.list_objects() if root != address else []
    listed = [item for item in listed if f"/{STAGING}/" not in f"/{item.key}"]
    if may_lie_in_table(root) and root not in tables_among(listed):
        refuse_parts_of_tables([root])

    found = _select(address, root, as_committed(listed, markers_among(listed)))
    # Only its parts can tell that the input lies within a result, whose marker is then above it.
    results_above = [folder for folder in runs_by_folder(found.objects) if folder.holds(root)]
    for folder in results_above:
        if markers := markers_among(folder.list_objects(recursive=False)):
            listed = as_committed([*listed, *markers], markers)
            found = _select(address, root, listed)
    refuse_mixed_runs(runs_by_folder(found.objects))
    return found


def _select(address: Address, root: Address, listed: Sequence[Address]) -> Found:
    """Choose among the objects that were listed for an address, and read their footers."""
    objects = [item for item in listed if root.holds(item)]
    chosen, by_folder = (
        ([], {root: objects}) if root == address else _matching(address, root, objects)
    )
    tables = tables_among(objects)
    delta_tables = []
    for folder, inside in by_folder.items():
        for table in [table for table in tables if table == folder or folder.holds(table)]:
            check_table(table, tables[table], is_read_whole=True)
            delta_tables.append(table)
            inside = [item for item in inside if not table.holds(item)]
        chosen += _data_objects_in(folder, inside)
    for table, found_format in tables.items():
        if any(map(table.holds, chosen)):
            check_table(table, found_format, is_read_whole=False)
    for marker in markers_among(listed):
        if not chosen or any(map(marker.parent.holds, chosen)):
            raise unfinished_error(marker.parent)

    chosen = [item for item in chosen if not is_empty_part(item)]
    if not chosen and not delta_tables:
        reason = "holds no data files" if by_folder and objects else NO_SUCH_FILE
        raise PrevalenceError(f"{address}: {reason}")
    keep_content = sum(item.size for item in chosen) <= _MOST_BYTES_KEPT
    footers = concurrently(lambda item: footer_if_parquet(item, keep_content=keep_content), chosen)
    return Found(root, dict(zip(chosen, footers, strict=True)), delta_tables)


def _data_objects_in(folder: Address, objects: Sequence[Address]) -> list[Address]:
    """Those of a folder's objects that are data. What is skipped is noted."""
    visible = []
    hidden_folders = set()
    for address in objects:
        subfolders = address.relative_to(folder).parent.parts
        shown = list(itertools.takewhile(lambda name: not is_hidden_folder(name), subfolders))
        if len(shown) == len(subfolders):
            visible.append(address)
        else:
            hidden_folders.add("/".join(subfolders[: len(shown) + 1]) + "/")
    for marker in markers_among(visible):
        raise unfinished_error(marker.parent)
    data, skipped = split_data_from_skipped(visible)
    note_skipped(folder, [*hidden_folders, *(str(item.relative_to(folder)) for item in skipped)])
    return data


def _matching(
    pattern: Address, root: Address, objects: Sequence[Address]
) -> tuple[list[Address], dict[Address, list[Address]]]:
    """The objects that a glob matches, and the objects in each folder that it matches."""
    pattern_parts = pattern.relative_to(root).parts
    found = []
    by_matched_folder: dict[Address, list[Address]] = {}
    for address in objects:
        parts = address.relative_to(root).parts
        if _matches(parts, pattern_parts):
            found.append(address)
            continue
        for depth in range(1, len(parts)):
            if _matches(parts[:depth], pattern_parts):
                by_matched_folder.setdefault(root / "/".join(parts[:depth]), []).append(address)
                break
    return found, by_matched_folder


def _matches(names: Sequence[str], patterns: Sequence[str]) -> bool:
    """Whether a path matches a glob, both split at their slashes.

    As in Python's `glob`, ``**`` stands for any number of folders, and no wildcard matches a name
    that starts with a dot.
    """
    if not patterns:
        return not names
    pattern = patterns[0]
    if pattern == "**" and _matches(names, patterns[1:]):
        return True
    if not names or (names[0].startswith(".") and not pattern.startswith(".")):
        return False
    if pattern == "**":
        return _matches(names[1:], patterns)
    return fnmatchcase(names[0], pattern) and _matches(names[1:], patterns[1:])
