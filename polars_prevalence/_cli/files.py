"""A command's input and output: finding its files, and writing or printing its result."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path, PurePath
from typing import Any

import polars as pl

from polars_prevalence._cli.display import show
from polars_prevalence._files.read.options import ReadOptions
from polars_prevalence._files.storage.addresses import Location, locate
from polars_prevalence._files.storage.inputs import File, find_files
from polars_prevalence._files.storage.storage_options import StorageSettings
from polars_prevalence._files.write.objects import uploading
from polars_prevalence._files.write.writing import (
    WriteOptions,
    check_output,
    output_format,
    write,
    write_csv,
)
from polars_prevalence._metrics.parsing import split_commas
from polars_prevalence._tables.frames import as_list
from polars_prevalence._tables.roles import RATES, ExactRoles, percent_roles

# The options that name columns, other than those of roles and of predictions.
_NAMING_COLUMNS = ("by", "covariate", "study", "label", "show", "distinct", "shrink_by")


def fields_of(record_type: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are named after a field of this dataclass."""
    names = [field.name for field in fields(record_type)]
    return {name: options[name] for name in names if name in options}


def merge_percent_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with ``--percent`` and ``--percent-in`` made into the one `percent` argument."""
    merged = dict(options)
    rates_in_percent = merged.get("percent")
    listed_roles = merged.pop("percent_in", None)
    if not listed_roles:
        return merged
    if rates_in_percent is None:  # the headers say whether the other roles are in percent
        merged["percent"] = listed_roles
    elif rates_in_percent:
        merged["percent"] = [*listed_roles, *RATES]
    else:
        merged["percent"] = ExactRoles(percent_roles(listed_roles))
    return merged


class CommandFiles:
    """The files of one run of a command, as its options describe them.

    Find every input before asking for the output, so that an input is never overwritten::

        files = CommandFiles(options)
        found = files.find(inputs)
        deliver = files.table_output()
        deliver(compute(found, files.reading))
    """

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = dict(options)
        # The other options are recorded in a Parquet result, but these may hold secrets.
        self._storage = StorageSettings(self._options.pop("storage_options", None))
        self._inputs: list[File] = []
        least_positive = math.inf if options.get("lower_is_positive") else -math.inf
        texts = [text for name in _NAMING_COLUMNS for text in as_list(options.get(name))]
        reading = merge_percent_options(options) | {
            "undetected": dict.fromkeys(options.get("undetected", ()), least_positive),
            "named": [*texts, *(part for text in texts for part in split_commas(text))],
        }
        self.reading = ReadOptions(**fields_of(ReadOptions, reading))

    def find(self, inputs: Sequence[str]) -> list[File]:
        """The files that these names, folders, globs and addresses stand for."""
        found = find_files(inputs, self._storage)
        self._inputs += found
        return found

    def table_output(self) -> Callable[[pl.DataFrame], None]:
        """Check the output now, and give a function that delivers a small table to it.

        Without ``--output``, a terminal is shown the table and a pipe is sent CSV.
        """
        output = self._options["output"]
        # A result is passed on to others, and the folders in a path may be private.
        names = {
            name: PurePath(self._options[name]).name
            for name in ("output", "scenarios")
            if self._options.get(name)
        }
        writing = WriteOptions(
            settings=self._options | names, **fields_of(WriteOptions, self._options)
        )
        if output not in (None, "-"):
            target = self._output_location()
            output_format(target)
            check_output(target, self._inputs)
            return lambda table: write(table.lazy(), target, writing)
        if sys.stdout.isatty():
            return self._show
        return lambda table: write_csv(table.lazy(), sys.stdout.buffer, writing)

    def _show(self, table: pl.DataFrame) -> None:
        group_columns = [*self._options.get("by", ()), self._options.get("covariate")]
        if "rank" in table.columns:  # a ranking for each prevalence
            group_columns += ["prevalence", "rank"]
        show(table, [name for name in dict.fromkeys(group_columns) if name in table.columns])

    @contextmanager
    def file_output(self) -> Iterator[Path]:
        """Check the output now, and give a local path at which the block is to write it."""
        target = self._output_location()
        check_output(target, self._inputs)
        if isinstance(target, Path):
            yield target
        else:
            with uploading(target) as path:
                yield path

    def _output_location(self) -> Location:
        return locate(self._options["output"], self._storage)
