"""The overrides for what reading detects, and the limits past which it refuses."""

from __future__ import annotations

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from polars_prevalence._errors import OptionError
from polars_prevalence._tables.frames import as_list
from polars_prevalence._tables.roles import LIMITS, Roles, percent_roles

MAX_LINE_BYTES = 16 << 20
MAX_COLUMNS = 16_384
MAX_WORKBOOK_BYTES = 1 << 30  # unpacked
MAX_SHEET_CELLS = 50_000_000

JOINT = {f"{rate}_limits": rate for rate in LIMITS}
"""The roles of columns that hold both limits of a rate, or of the prevalence, in each cell."""
FORMATS = ("parquet", "ipc", "csv", "jsonl", "excel")


class LimitUse(Enum):
    """What a job wants of a table's published limits."""

    NEEDED = auto()
    UNUSED = auto()
    IF_READABLE = auto()


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """See `scan` for what each one means."""

    columns: Mapping[str, str | None] = field(default_factory=dict)
    percent: bool | Sequence[str] | None = None
    numbers: Sequence[str] = ()
    format: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    keep_rows: bool = False
    strict: bool = True
    # The rest are set by the commands.
    limits: LimitUse = LimitUse.IF_READABLE
    overridable: bool = True  # false if the user's options, but for `percent`, are for other files
    expected: Sequence[str] = ()  # names that mark the header, in a file that is no catalogue

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", dict(self.columns or {}))
        object.__setattr__(self, "numbers", as_list(self.numbers))
        percent_roles(self.percent)
        Roles(
            set(filter(None, self.columns.values())),
            {k: v for k, v in self.columns.items() if k not in JOINT},
        )
        if self.format not in (None, *FORMATS):
            raise OptionError(f"`format=` must be one of {', '.join(FORMATS)}, got {self.format!r}")
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"`decimal=` must be '.' or ',', got {self.decimal!r}")
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (
            len(self.separator.encode()) != 1 or self.separator in '"\r\n'
        ):
            raise OptionError(
                f"`separator=` must be one character or 'tab', got {self.separator!r}"
            )
        if self.header_row is not None and self.header_row < 1:
            raise OptionError(f"`header_row=` is counted from 1, got {self.header_row}")
        if self.encoding is not None:
            try:
                codecs.getincrementaldecoder(self.encoding)
                "".encode(self.encoding)
            except LookupError:
                raise OptionError(
                    f"unknown encoding {self.encoding!r}: try utf-8, utf-16, cp1252 or latin-1"
                ) from None
