"""Hive partitions: the columns that a path such as ``region=north/week=3/a.parquet`` gives."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import TypeAlias
from urllib.parse import unquote

Partition: TypeAlias = dict[str, str | int | datetime.date | None]
"""The value of each partition column, for one file."""

_NULL = "__HIVE_DEFAULT_PARTITION__"
_MOST_DIGITS = 18  # a longer number may not fit in an Int64


def read_partition(relative: PurePath) -> Partition:
    """The values, as text, in those of a path's folders that are named ``key=value``."""
    partition: Partition = {}
    for folder in relative.parent.parts:
        key, equals_sign, value = folder.partition("=")
        if equals_sign:
            partition[unquote(key)] = None if value == _NULL else unquote(value)
    return partition


def convert_partition_values(partitions: Sequence[Partition]) -> None:
    """Change each key's values, in place, to integers or dates where that loses nothing.

    A key is converted in every file or in none. ``007`` stays text.
    """
    keys = {key for partition in partitions for key in partition}
    for key in keys:
        having_key = [partition for partition in partitions if partition.get(key) is not None]
        for convert in (int, datetime.date.fromisoformat):
            if all(_converts_exactly(str(partition[key]), convert) for partition in having_key):
                for partition in having_key:
                    partition[key] = convert(str(partition[key]))
                break


def _converts_exactly(text: str, convert: Callable[[str], object]) -> bool:
    """Whether the text converts to a value that is written back as the same text."""
    try:
        return len(text) <= _MOST_DIGITS and str(convert(text)) == text
    except ValueError:
        return False
