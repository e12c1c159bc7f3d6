"""Find the header among a file's first rows, and a column in it by the name that the user gave."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from polars_prevalence._errors import PrevalenceError, listing, prefixed
from polars_prevalence._files.read.columns.file_headers import ALL_FILE_NAMES
from polars_prevalence._files.read.options import MAX_COLUMNS, ReadOptions
from polars_prevalence._files.read.raw_table import RawTable
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.header_words import normalized_header
from polars_prevalence._tables.roles import Role, all_names

_LONGEST_NAME = 200  # a longer cell is prose, and not worth normalizing


@dataclass(frozen=True)
class Header:
    """A row that is, or could be, the header."""

    index: int  # among the rows, counted from 0
    known_names: int  # how many of its cells name a column that is wanted
    filled_cells: int


def rows_to_search(options: ReadOptions) -> int:
    """How many of a file's first rows to read, in order to find its header and layout."""
    return 100 + (options.header_row or 0)


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> Header:
    """The row that names the most wanted columns or, failing that, the first row that is full.

    A row is full if it fills more than half as many cells as rows usually do. Titles do not.
    """
    named = [n for n in (*options.columns.values(), *options.numbers) if isinstance(n, str)]
    wanted = _wanted_names(tuple(options.expected), tuple(named))
    candidates = []
    for index, row in enumerate(rows):
        cells = [cell for cell in row if cell.strip()]
        names = {normalized_header(cell) for cell in cells if len(cell) < _LONGEST_NAME}
        candidates.append(Header(index, len(names & wanted), len(cells)))

    if options.header_row is not None:
        if options.header_row > len(rows):
            raise PrevalenceError(f"there is no row {options.header_row} to be the header")
        return candidates[options.header_row - 1]

    rows_of_width = Counter(row.filled_cells for row in candidates if row.filled_cells)
    if not rows_of_width:
        raise PrevalenceError("the file is empty")
    usual_width = max(rows_of_width, key=lambda width: (rows_of_width[width], width))

    def is_full(row: Header) -> bool:
        return row.filled_cells > usual_width / 2

    first_full = next(row for row in candidates if is_full(row))
    best = max(candidates, key=lambda row: (row.known_names, is_full(row)))  # the first of equals
    # A single known word far down the file is more likely a value than a header.
    enough_names = 1 if best.index <= first_full.index + 3 else 2
    return best if best.known_names >= enough_names else first_full


@functools.lru_cache(maxsize=8)
def _wanted_names(expected: tuple[str, ...], named: tuple[str, ...]) -> set[str]:
    """The normalized names that mark a header: those expected, or else every role's and `named`."""
    if expected:
        return {normalized_header(name) for name in expected}
    wanted = {normalized_header(name) for name in named if name}
    return wanted.union(ALL_FILE_NAMES, *map(all_names, Role))


def column_names(header: Sequence[str]) -> tuple[list[str], set[str]]:
    """Give a header's cells distinct names. Also return the names that stood more than once.

    An empty third cell becomes ``column_3``, and a second ``note`` becomes ``note_2``.
    """
    if len(header) > MAX_COLUMNS:
        raise PrevalenceError(
            f"it has {len(header):,} columns, over the limit of {MAX_COLUMNS:,}: "
            "check the separator (`separator=`), or save fewer columns"
        )
    written = [cell.strip() or placeholder_name(number) for number, cell in enumerate(header, 1)]
    taken = set(written)
    times_seen: Counter[str] = Counter()
    names = []
    for name in written:
        times_seen[name] += 1
        if times_seen[name] == 1:
            names.append(name)
            continue
        number = times_seen[name]
        while f"{name}_{number}" in taken:
            number += 1
        names.append(f"{name}_{number}")
        taken.add(names[-1])
    return names, {name for name, times in times_seen.items() if times > 1}


def placeholder_name(number: int) -> str:
    """The name of a column whose header is empty. Columns are numbered from 1."""
    return f"column_{number}"


def match_name(name: str, names: list[str], role: str = "") -> str:
    """The one of `names` that the user means by `name`. An error starts with the `role`, if given.

    An exact match comes first, then one but for case and spacing, then one but for punctuation too.
    """
    if name in names:
        return name
    for simplify in (_without_case_or_spacing, normalized_header):
        simple_name = simplify(name)
        matches = [other for other in names if simplify(other) == simple_name]
        if simple_name and len(matches) == 1:
            return matches[0]
    with prefixed(role):
        raise PrevalenceError(f"there is no column {name!r} among {listing(names)}")


def _without_case_or_spacing(name: str) -> str:
    return " ".join(name.casefold().split())


def find_number_columns(rows: RawTable, options: ReadOptions) -> list[str]:
    """The columns that the option `numbers` names or selects, each once."""
    found = []
    for wanted in options.numbers:
        if isinstance(wanted, str):
            found.append(match_name(wanted, rows.names))
            continue
        try:
            found += rows.frame.drop(rows.temporary_columns).select(wanted).collect_schema().names()
        except pl.exceptions.ColumnNotFoundError:
            raise PrevalenceError(
                f"`numbers=` selects a column that is not among {listing(rows.names)}"
            ) from None
    for name in found:
        _refuse_other_than_numbers(name, rows.schema[rows.source(name)])
    return list(dict.fromkeys(found))


def _refuse_other_than_numbers(name: str, dtype: pl.DataType) -> None:
    """Raise for a column of vectors, as Spark ML saves its probabilities, or of dates."""
    if dtype.is_nested():
        last = f"pl.col({name!r})"
        inner: object = dtype
        if isinstance(dtype, pl.Struct) and dtype.fields:
            last += f".struct.field({dtype.fields[-1].name!r})"
            inner = dtype.fields[-1].dtype
        if isinstance(inner, pl.List | pl.Array):
            last += ".list.last()" if isinstance(inner, pl.List) else ".arr.last()"
        raise PrevalenceError(
            f"{name!r} has several values in each row: save the one that you mean as a column of "
            f"its own. In Polars, the last is {last}"
        )
    if dtype.is_temporal() or dtype == pl.Binary:
        raise PrevalenceError(f"{name!r} has type {dtype}: name a column of numbers")


def find_expected_columns(rows: RawTable, expected: Sequence[str]) -> list[str]:
    """The columns of a file of predictions that the caller will use, as far as they are there."""
    return [name for name in rows.names if is_among(name, expected)]


def is_among(name: str, named: Iterable[str]) -> bool:
    """Whether the user may mean this column by one of these names."""
    return any(normalized_header(name) == normalized_header(other) for other in named)


def with_named_columns(rows: RawTable, options: ReadOptions) -> RawTable:
    """Refuse a named column whose header stands twice over different cells.

    The user then calls the first ``result_1``, and the second ``result_2``.
    """
    for name in rows.repeated_headers:
        first = f"{name}_1"
        if first not in rows.names and is_among(first, options.all_named):
            rows = rows.renamed({name: first})
        elif name in rows.names and is_among(name, options.all_named):
            copies = [one for one in rows.names if re.fullmatch(rf"{re.escape(name)}_\d+", one)]
            text, *others = (column(one).cast(pl.String) for one in [name, *copies])
            differ = pl.any_horizontal(False, *map(text.ne_missing, others))
            if rows.collect(rows.frame.select(differ.any())).item():
                raise PrevalenceError(
                    f"two columns are headed {name!r}: call the first {first!r}, or the second "
                    f"{copies[0]!r}"
                )
    return rows
