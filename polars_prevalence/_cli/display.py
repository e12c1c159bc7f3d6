"""What the commands print: notes, progress and tables. Text from a file is never interpreted."""

from __future__ import annotations

import logging
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from polars_prevalence._cli.flags import with_flags
from polars_prevalence._errors import rows_text
from polars_prevalence._jobs.summary import Summary
from polars_prevalence._tables.frames import as_list, naming_column
from polars_prevalence._write.writing import as_flat

SHOWN_ROWS = 30
_WIDEST_CELL = 32
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Control characters spelled out, so that they cannot drive the terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(message: str) -> None:
    print(printable(with_flags(message)), file=sys.stderr, flush=True)


class Notes(logging.Handler):
    """Prints each distinct note once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self.say(record.getMessage())

    def say(self, message: object, *_: object, **__: object) -> None:
        if str(message) not in self._said:
            self._said.add(str(message))
            say(f"note: {message}")


@contextmanager
def progress(unit: str, total: Callable[[], int | None]) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal. It gives a function that advances it."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = ("Scoring", BarColumn(), TaskProgressColumn(), f"{{task.completed:,}} {unit}")
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=total())
        yield lambda amount: bar.advance(task, amount)


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        for digits in range(4, 18):  # 0.99996 must not read as a certainty
            text = f"{value:.{digits}g}" if abs(value) < 1e4 else f"{value:.0f}"
            if text != "1" or value == 1:
                break
        return text
    text = printable(str(value))
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…"


def show(frame: pl.DataFrame, keys: Sequence[str] = ()) -> None:
    """A table in as many parts as the terminal's width needs, each led by the key columns."""
    from rich.box import SIMPLE_HEAD
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(highlight=False)
    texts = {series.name: [_cell(value) for value in series.to_list()] for series in frame}
    widths = {name: max(map(cell_len, [printable(name), *texts[name]])) + 2 for name in texts}
    room = console.width - sum(widths[key] for key in keys)
    if room < 24:
        keys, room = (), console.width
    parts: list[list[str]] = [[]]
    for name in texts:
        if name not in keys:
            if parts[-1] and sum(widths[other] for other in (*parts[-1], name)) > room:
                parts.append([])
            parts[-1].append(name)
    for number, part in enumerate(parts):
        names = [*keys, *part]
        table = Table(box=SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
        for name in names:
            numeric = frame.schema[name].is_numeric()
            table.add_column(
                Text(printable(name)), justify="right" if numeric else "left", no_wrap=True
            )
        for row in zip(*(texts[name] for name in names), strict=True):
            table.add_row(*map(Text, row))
        console.print(*([""] if number else []), table)


class Preview:
    """Keeps the first rows of a result, to show when all have been counted."""

    def __init__(self) -> None:
        self._kept = pl.DataFrame()

    def __call__(self, batch: pl.DataFrame) -> None:
        self._kept = self._kept.vstack(batch.head(SHOWN_ROWS - self._kept.height))

    def show(self, summary: Summary) -> None:
        frame = as_flat(self._kept.lazy()).collect()
        added = [*summary.scenario_columns, *summary.result_columns]
        label = naming_column(frame[[name for name in frame.columns if name not in added]])
        keys = [*as_list(label), *summary.scenario_columns]
        shown = list(dict.fromkeys([*keys, *added]))
        show(frame[shown], keys)
        if frame.height < summary.rows or len(shown) < frame.width:
            say(
                f"shown: {frame.height:,} of {rows_text(summary.rows)}, "
                f"{len(shown)} of {frame.width} columns. Give -o FILE for all of it"
            )
