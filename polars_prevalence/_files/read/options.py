"""The options that override what reading detects, and the sizes past which it refuses a file."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from polars_prevalence._errors import ArgumentTypeError, OptionError
from polars_prevalence._tables.frames import as_list
from polars_prevalence._tables.roles import LIMITS, Roles, percent_roles

MAX_LINE_BYTES = 16 << 20
MAX_COLUMNS = 16_384
MAX_WORKBOOK_BYTES = 1 << 30  # once unpacked
MAX_SHEET_CELLS = 50_000_000

BOTH_LIMITS = {rate: f"{rate}_limits" for rate in LIMITS}
"""For each rate and the prevalence, the role of a column with both its limits in each cell."""

FORMATS = ("parquet", "ipc", "csv", "jsonl", "excel")


class LimitUse(Enum):
    """What the caller will do with the confidence limits that a table prints."""

    NEEDED = auto()  # a limit that cannot be read is an error
    UNUSED = auto()  # limits are not looked for, so they cannot cause an error
    IF_READABLE = auto()  # a limit that cannot be read is noted, and not used


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. `scan` documents the options from `columns` to `strict`."""

    columns: Mapping[str, str | None] = field(default_factory=dict)
    percent: bool | Sequence[str] | None = None
    numbers: Sequence[str | pl.Expr] = ()
    format: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    keep_rows: bool = False
    strict: bool = True

    limits: LimitUse = LimitUse.IF_READABLE
    """Whether the caller needs the confidence limits that the file prints."""
    overridable: bool = True
    """False if the user's options, except `percent`, are meant for other files than this one."""
    expected: Sequence[str] = ()
    """For a file of predictions, the names in its header. No roles are looked for in it."""
    labels: Sequence[str] = ()
    """Those of `expected` that hold true or predicted labels."""
    scores: Sequence[str] = ()
    """Those of `numbers` that hold scores, which may be written as ``>40``."""
    undetected: Mapping[str, float] = field(default_factory=dict)
    """Words or codes among the scores, such as "Undetermined" or "-1", and the score of each."""
    named: Sequence[str] = ()
    """Any further columns that the user has named, such as those to group by."""
    reads_hidden: bool = True
    """False to leave out the rows that a workbook hides, and any such column that is not named."""

    @property
    def all_named(self) -> list[str]:
        """Every column that the user has named, other than for a role."""
        return [*self.expected, *self.named, *(n for n in self.numbers if isinstance(n, str))]

    def __post_init__(self) -> None:
        """Check every option, and put it in the one form that the readers expect."""
        checked = {
            "columns": checked_columns(self.columns),
            "percent": _checked_percent(self.percent),
            "numbers": _checked_numbers(self.numbers),
            "separator": _checked_separator(self.separator),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)  # the dataclass is frozen

        _require_type("format", self.format, str, "a string")
        if self.format not in (None, *FORMATS):
            raise OptionError(f"`format=` must be one of {', '.join(FORMATS)}, got {self.format!r}")
        _require_type("decimal", self.decimal, str, "'.' or ','")
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"`decimal=` must be '.' or ',', got {self.decimal!r}")
        _require_type("header_row", self.header_row, Integral, "a row's number")
        if self.header_row is not None and self.header_row < 1:
            raise OptionError(f"`header_row=` is counted from 1, got {self.header_row}")
        _require_type("sheet", self.sheet, str | Integral, "a sheet's name or number")
        _check_flag("keep_rows", self.keep_rows)
        _check_flag("strict", self.strict)
        _check_encoding(self.encoding)


def _require_type(option: str, value: object, allowed: Any, description: str) -> None:
    """Raise unless an option is None or has an allowed type."""
    if value is not None and not isinstance(value, allowed):
        raise ArgumentTypeError(f"`{option}=` must be {description}, got {type(value).__name__}")


def _check_flag(option: str, value: object) -> None:
    """Raise unless an option is a Boolean. The text "False" would otherwise count as true."""
    _require_type(option, value, np.bool_ | Integral, "True or False")


def checked_columns(columns: Any) -> dict[str, str | None]:
    """`columns` as a dict from known roles to names. ``pl.col("a")`` stands for its name."""
    try:
        given = {} if columns is None else dict(columns)
    except (TypeError, ValueError):
        raise ArgumentTypeError(
            "`columns=` must map roles to columns, as in {'tp': 'Hits'}, "
            f"got {type(columns).__name__}"
        ) from None
    names: dict[str, str | None] = {}
    for role, name in given.items():
        if isinstance(name, pl.Expr) and name.meta.is_column():
            name = name.meta.output_name()
        if name is not None and not isinstance(name, str):
            raise ArgumentTypeError(
                f"`columns=` must give {role!r} the name of a column in the file, or None, got "
                f"{type(name).__name__}. To compute a column, do so on the result of pp.scan"
            )
        names[role] = name
    # `Roles` refuses a role that it does not know. Only a file can have both limits in a column.
    single = {role: name for role, name in names.items() if role not in BOTH_LIMITS.values()}
    Roles({name for name in names.values() if name}, single)
    return names


def _checked_percent(percent: Any) -> Any:
    """`percent` in a form that can be read once for each file."""
    _require_type("percent", percent, bool | Iterable, "True, False or a list of roles")
    if isinstance(percent, Iterator):
        percent = list(percent)
    if isinstance(percent, Iterable):
        for role in percent:
            _require_type("percent", role, str, "True, False or a list of roles")
    percent_roles(percent)  # refuses a role that cannot be a percentage
    return percent


def _checked_numbers(numbers: Any) -> list[str | pl.Expr]:
    """`numbers` as a list of names, and of expressions that do nothing but select columns."""
    listed = as_list(numbers)
    for item in listed:
        selects = isinstance(item, pl.Expr) and item.meta.is_column_selection()
        if not (selects or isinstance(item, str)):
            raise ArgumentTypeError(
                f"`numbers=` must name or select columns of the file, got {type(item).__name__}. "
                "To compute a column, do so on the result of pp.scan"
            )
    return listed


def _checked_separator(separator: str | None) -> str | None:
    """`separator` as one ASCII character. A tab is hard to type, so it may be spelled out."""
    _require_type("separator", separator, str, "one character or 'tab'")
    if separator is None:
        return None
    if separator in ("tab", "\\t"):
        return "\t"
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise OptionError(f"`separator=` must be one character or 'tab', got {separator!r}")
    return separator


def _check_encoding(encoding: str | None) -> None:
    """Raise unless Python can read a file of text in this encoding."""
    _require_type("encoding", encoding, str, "a name such as 'utf-8'")
    if encoding is None:
        return
    try:
        codecs.getincrementaldecoder(encoding)
        "".encode(encoding)  # refuses the codecs that are not for text, such as hex
    except (LookupError, ValueError):
        raise OptionError(
            f"unknown encoding {encoding!r}: try utf-8, utf-16, cp1252 or latin-1"
        ) from None
