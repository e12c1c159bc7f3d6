"""What the commands print: notes, progress and tables. Text from a file is never interpreted."""

from __future__ import annotations

import ast
import logging
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import polars as pl

from polars_prevalence._errors import OPTION, rows_text
from polars_prevalence._files.write.writing import as_flat
from polars_prevalence._jobs.summary import Summary
from polars_prevalence._tables.frames import as_list, naming_column

_PREVIEW_ROWS = 30
_WIDEST_CELL = 32
_COLUMN_GAP = 2
_LEAST_WIDTH_BESIDE_KEYS = 24
# Control characters, and those that change the direction of text.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


# The flag for one entry of an argument that is a dictionary.
_FLAG_FOR_ONE_ENTRY = {"columns": "column"}


def with_flags(message: str) -> str:
    """The message with each option as a flag: `strict=False` becomes ``--no-strict``."""
    return OPTION.sub(_respell, message)


def _respell(option: re.Match[str]) -> str:
    try:
        value = ast.literal_eval(option["value"] or "None")
    except (SyntaxError, ValueError):  # a user's text that only looks like an option
        return option[0]
    return _as_flags(option["name"], value)


def _as_flags(name: str, value: object) -> str:
    """What to type on the command line to give this argument this value."""
    flag = name.replace("_", "-")
    if name == "storage_options":
        flag = "storage-option"
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    if value == []:
        return f"--no-{flag}"
    if value is None:
        return f"--{flag}"
    if isinstance(value, dict):
        flag = _FLAG_FOR_ONE_ENTRY.get(name, flag)
        entries = [f"{key}={'' if item is None else item}" for key, item in value.items()]
        return " ".join(f"--{flag} {shlex.quote(entry)}" for entry in entries)
    if isinstance(value, list):
        if name == "percent":
            flag = "percent-in"
        value = ",".join(map(str, value))
    return f"--{flag} {shlex.quote(str(value))}"


def printable(text: str) -> str:
    """The text with control characters written as escapes, so that a terminal ignores them."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(message: str) -> None:
    """Print a line on standard error, with any option that it names spelled as a flag."""
    print(printable(with_flags(message)), file=sys.stderr, flush=True)


class NotePrinter(logging.Handler):
    """Prints log messages and warnings as notes, each distinct one once."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self._print_once(record.getMessage())

    def show_warning(self, message: object, *origin: object, **more_origin: object) -> None:
        """A replacement for `warnings.showwarning` that leaves out the file and the line."""
        self._print_once(str(message))

    def _print_once(self, message: str) -> None:
        if message not in self._printed:
            self._printed.add(message)
            say(f"note: {message}")


@contextmanager
def progress_bar(
    unit: str, find_total: Callable[[], int | None]
) -> Iterator[Callable[[int], None]]:
    """Show a bar on standard error, if that is a terminal. Gives a function that advances it."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    with Progress(
        "Searching" if unit == "algorithms" else "Scoring",
        BarColumn(),
        TaskProgressColumn(),
        f"{{task.completed:,}} {unit}",
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=find_total())
        yield lambda amount: bar.advance(task, amount)


def _number_text(value: float) -> str:
    """Four significant digits, or more where a value such as 0.99996 would otherwise read as 1."""
    if abs(value) >= 1e4:
        return f"{value:.0f}"
    digits = 4
    while value != 1 and f"{value:.{digits}g}" == "1":
        digits += 1
    return f"{value:.{digits}g}"


def _cell_text(value: object) -> str:
    """A value as it is shown in a table, cut short if it is long."""
    if value is None:
        return ""
    if isinstance(value, float):
        return _number_text(value)
    text = printable(str(value))
    if len(text) > _WIDEST_CELL:
        return text[: _WIDEST_CELL - 1] + "…"
    return text


def _split_to_fit(widths: Mapping[str, int], room: int) -> list[list[str]]:
    """Divide columns, in order, into sections that are each no wider than the room."""
    sections: list[list[str]] = [[]]
    used = 0
    for name, width in widths.items():
        if sections[-1] and used + width > room:
            sections.append([])
            used = 0
        sections[-1].append(name)
        used += width
    return sections


def show(frame: pl.DataFrame, keys: Sequence[str] = ()) -> None:
    """Print a table. One too wide for the terminal comes in sections, each led by the keys."""
    from rich.box import SIMPLE_HEAD
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(highlight=False)
    cells = {}
    widths = {}
    for series in frame:
        texts = [_cell_text(value) for value in series.to_list()]
        cells[series.name] = texts
        widths[series.name] = max(map(cell_len, [printable(series.name), *texts])) + _COLUMN_GAP

    room = console.width - sum(widths[key] for key in keys)
    if room < _LEAST_WIDTH_BESIDE_KEYS:  # the keys are too wide to repeat
        keys = ()
        room = console.width
    other_widths = {name: width for name, width in widths.items() if name not in keys}

    for number, section in enumerate(_split_to_fit(other_widths, room)):
        names = [*keys, *section]
        table = Table(box=SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
        for name in names:
            numeric = frame.schema[name].is_numeric()
            table.add_column(
                Text(printable(name)), justify="right" if numeric else "left", no_wrap=True
            )
        for row in zip(*(cells[name] for name in names), strict=True):
            table.add_row(*map(Text, row))
        if number > 0:
            console.print()
        console.print(table)


class Preview:
    """Keeps the first rows of a streamed result, to show once the run has finished."""

    def __init__(self) -> None:
        self._first_rows = pl.DataFrame()

    def add(self, batch: pl.DataFrame) -> None:
        """Keep as many rows of this batch as the preview still has room for."""
        room = _PREVIEW_ROWS - self._first_rows.height
        self._first_rows = self._first_rows.vstack(batch.head(room))

    def show(self, summary: Summary) -> None:
        """Print the tests' names, the scenarios and the results, and say what was left out."""
        frame = as_flat(self._first_rows.lazy()).collect()
        added = [*summary.scenario_columns, *summary.result_columns]
        input_columns = [name for name in frame.columns if name not in added]
        label = naming_column(frame[input_columns])
        keys = [*as_list(label), *summary.scenario_columns]
        shown = list(dict.fromkeys([*keys, *added]))
        show(frame[shown], keys)
        if frame.height < summary.rows or len(shown) < frame.width:
            say(
                f"shown: {frame.height:,} of {rows_text(summary.rows)}, "
                f"{len(shown)} of {frame.width} columns. Give -o FILE for all of it"
            )
