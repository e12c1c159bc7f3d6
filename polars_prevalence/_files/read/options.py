"""The options that override what reading detects, and the sizes past which it refuses a file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from numbers import Integral
from typing import Any, Literal, TypeAlias, get_args

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, OptionError
from polars_prevalence._graph.inputs import check_flags
from polars_prevalence._tables.frames import as_list
from polars_prevalence._tables.roles import LIMITS, Roles, percent_roles

MAX_LINE_BYTES = 16 << 20
MAX_COLUMNS = 16_384
MAX_WORKBOOK_BYTES = 1 << 30  # once unpacked
MAX_SHEET_CELLS = 50_000_000

BOTH_LIMITS = {rate: f"{rate}_limits" for rate in LIMITS}
"""For each rate and the prevalence, the role of a column with both its limits in each cell."""

Format: TypeAlias = Literal["parquet", "ipc", "csv", "jsonl", "excel"]
FORMATS = get_args(Format)

_TYPES: dict[str, tuple[Any, str]] = {
    "percent": (bool | Iterable, "True, False or a list of roles"),
    "format": (str, "a string"),
    "sheet": (str | Integral, "a sheet's name or number"),
    "encoding": (str, "a name such as 'utf-8'"),
    "separator": (str, "one character or 'tab'"),
    "decimal": (str, "'.' or ','"),
    "header_row": (Integral, "a row's number"),
}
_SEPARATOR = r'(?!["\r\n])[\x00-\x7f]'
_COMPUTE = "to compute a column, do so on the result of pp.scan"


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
        for name, (allowed, description) in _TYPES.items():
            if (value := getattr(self, name)) is not None and not isinstance(value, allowed):
                raise _wrong_type(name, description, value)
        check_flags(keep_rows=self.keep_rows, strict=self.strict)
        forms = {"columns": checked_columns, "percent": _checked_percent, "numbers": as_list}
        for name, checked in forms.items():
            object.__setattr__(self, name, checked(getattr(self, name)))  # the dataclass is frozen
        if self.separator in ("tab", "\\t"):  # a tab is hard to type
            object.__setattr__(self, "separator", "\t")

        for item in self.numbers:
            if not (
                item.meta.is_column_selection()
                if isinstance(item, pl.Expr)
                else isinstance(item, str)
            ):
                raise _wrong_type("numbers", f"names or selectors of columns ({_COMPUTE})", item)
        if self.separator is not None and not re.fullmatch(_SEPARATOR, self.separator):
            raise OptionError(
                f"`separator=` must be one character or 'tab', got {self.separator!r}"
            )
        if self.format not in (None, *FORMATS):
            raise OptionError(f"`format=` must be one of {', '.join(FORMATS)}, got {self.format!r}")
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"`decimal=` must be '.' or ',', got {self.decimal!r}")
        if self.header_row is not None and self.header_row < 1:
            raise OptionError(f"`header_row=` is counted from 1, got {self.header_row}")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)  # which also refuses hex
        except (LookupError, ValueError):
            message = f"unknown encoding {self.encoding!r}: try utf-8, utf-16, cp1252 or latin-1"
            raise OptionError(message) from None


def _wrong_type(option: str, description: str, value: object) -> ArgumentTypeError:
    return ArgumentTypeError(f"`{option}=` must be {description}, got {type(value).__name__}")


def checked_columns(columns: Any) -> dict[str, str | None]:
    """`columns` as a dict from known roles to names. ``pl.col("a")`` stands for its name."""
    try:
        given = {} if columns is None else dict(columns)
    except (TypeError, ValueError):
        raise _wrong_type("columns", "a mapping such as {'tp': 'Hits'}", columns) from None
    names: dict[str, str | None] = {}
    for role, name in given.items():
        if isinstance(name, pl.Expr) and name.meta.is_column():
            name = name.meta.output_name()
        if name is not None and not isinstance(name, str):
            raise _wrong_type("columns", f"a name or None for {role!r} ({_COMPUTE})", name)
        names[role] = name
    # `Roles` refuses a role that it does not know. Only a file can have both limits in a column.
    single = {role: name for role, name in names.items() if role not in BOTH_LIMITS.values()}
    Roles({name for name in names.values() if name}, single)
    return names


def _checked_percent(percent: Any) -> Any:
    """`percent` in a form that can be read once for each file."""
    if isinstance(percent, Iterator):
        percent = list(percent)
    for role in percent if isinstance(percent, Iterable) else ():
        if not isinstance(role, str):
            raise _wrong_type("percent", _TYPES["percent"][1], role)
    percent_roles(percent)  # refuses a role that cannot be a percentage
    return percent
