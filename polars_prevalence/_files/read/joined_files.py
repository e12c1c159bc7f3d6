"""Open many files, scanning neighbouring Parquet files with the same columns as one table.

Polars then fetches them side by side, and skips those that a filter on a partition rules out.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress

from polars_prevalence._files.read.columns.cell_queries import NeedsEachFileError
from polars_prevalence._files.read.file_table import FileTable
from polars_prevalence._files.read.formats.typed import hive_schema
from polars_prevalence._files.storage.addresses import Address
from polars_prevalence._files.storage.inputs import File


def open_files(files: Sequence[File], open_file: Callable[[File], FileTable]) -> list[FileTable]:
    """The tables of these files, in order. A table of several files has them as `file.members`."""
    tables = []
    for _, neighbours in itertools.groupby(files, key=_layout):
        members = tuple(neighbours)
        if len(members) > 1:
            name = f"{members[0].name} and {len(members) - 1:,} more"
            with suppress(NeedsEachFileError):
                tables.append(open_file(members[0]._replace(name=name, members=members)))
                continue
        tables += map(open_file, members)
    return tables


def _layout(file: File) -> Hashable:
    """A key that is equal for files which one scan can read."""
    partitions = hive_schema(file)
    if file.footer is None or partitions is None:
        return object()
    bucket = file.path.bucket if isinstance(file.path, Address) else None
    columns = tuple(file.footer.schema.items())
    return bucket, columns, tuple(file.partition), tuple(partitions.items()), not file.footer.record
