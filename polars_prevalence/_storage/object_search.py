"""Find the objects that a folder or a glob in object storage stands for, by a disk's rules."""

from __future__ import annotations

import glob
import itertools
from collections.abc import Sequence
from fnmatch import fnmatchcase

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._storage.addresses import Address
from polars_prevalence._storage.folder_contents import (
    is_hidden_folder,
    note_skipped,
    split_data_from_skipped,
)
from polars_prevalence._storage.folder_results import (
    check_results_are_whole,
    markers_among,
    unfinished_error,
)


def find_objects(address: Address) -> tuple[Address, list[Address]]:
    """The objects of a folder or a glob, and the folder that their partitions are counted from."""
    listed = address.list_objects()
    if listed:  # before trying it as a glob, so that x[1] can be a folder's name
        root = address
        found = _data_objects_in(address, listed)
        if not found:
            raise PrevalenceError(f"{address}: holds no data files")
    else:
        root, found = _matching(address)
        if not found:
            raise PrevalenceError(f"{address}: no such file, and no file matches it")
    check_results_are_whole(found, root)
    return root, sorted(found, key=lambda item: item.key.split("/"))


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


def _matching(pattern: Address) -> tuple[Address, list[Address]]:
    """The folder above a glob's first wildcard, and the objects that the glob stands for.

    Those are the objects that it matches, and the data in the folders that it matches.
    """
    root = pattern
    while glob.has_magic(root.key):
        root = root.parent
    if root == pattern:
        return root, []
    pattern_parts = pattern.relative_to(root).parts
    listed = root.list_objects()
    found = []
    by_matched_folder: dict[Address, list[Address]] = {}
    for address in listed:
        parts = address.relative_to(root).parts
        if _matches(parts, pattern_parts):
            found.append(address)
            continue
        for depth in range(1, len(parts)):
            if _matches(parts[:depth], pattern_parts):
                by_matched_folder.setdefault(root / "/".join(parts[:depth]), []).append(address)
                break
    for folder, objects in by_matched_folder.items():
        found += _data_objects_in(folder, objects)
    for marker in markers_among(listed):
        if any(marker.parent.holds(address) for address in found):
            raise unfinished_error(marker.parent)
    return root, found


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
