"""What each command does."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
import polars as pl

from polars_prevalence._catalogues import score as scoring
from polars_prevalence._catalogues.requests import DEFAULT_PANEL, ScoreRequest, read_requests
from polars_prevalence._classifiers.evaluate import Evaluation
from polars_prevalence._classifiers.predictions import Predictions
from polars_prevalence._cli.display import Preview, progress, say, show
from polars_prevalence._errors import OptionError, PrevalenceError, kept_notes, rows_text
from polars_prevalence._expressions.sampling import Sampling
from polars_prevalence._graph.checks import PROBABILITY, TARGET
from polars_prevalence._graph.inputs import read, read_confidence
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._jobs.prediction_files import evaluate_files, monitor_files
from polars_prevalence._jobs.score_files import score_files
from polars_prevalence._jobs.scored import checked_tests
from polars_prevalence._metrics.parsing import split_commas
from polars_prevalence._metrics.registry import METRICS, SYNONYMS
from polars_prevalence._metrics.state import Needs
from polars_prevalence._read.columns.header import match_name
from polars_prevalence._read.options import ReadOptions
from polars_prevalence._report import report as page
from polars_prevalence._storage.inputs import File, find_files, refuse_address
from polars_prevalence._studies import pool as pooling
from polars_prevalence._tables.roles import COUNTS, RATES, ExactRoles, Roles, percent_roles
from polars_prevalence._write.targets import check_target
from polars_prevalence._write.writing import (
    WriteOptions,
    output_format,
    write,
    write_csv,
)

CHUNK_ROWS = 65_536  # small enough for the cache; this process is ours, so the setting is too
_Prevalence = float | list[float] | str | None


def _reading(
    percent: bool | None = None, percent_in: list[str] | None = None, **rest: Any
) -> dict[str, Any]:
    """The options, with the two that say what is in percent made one."""
    roles = percent_in and [*percent_in, *(RATES if percent else ())]
    only = ExactRoles(percent_roles(roles)) if percent is False else None
    return {"percent": only or roles or percent, **rest}


def _numbers(prevalence: _Prevalence) -> list[float]:
    values = [prevalence] if isinstance(prevalence, float) else prevalence
    for value in values if isinstance(values, list) else ():
        if value > 1:
            hint = f": for {value:g} percent, write {value:g}%" if value <= 100 else ""
            raise click.UsageError(f"--prevalence must be between 0 and 1, got {value:g}{hint}")
        read(value, "--prevalence", PROBABILITY)
    return values if isinstance(values, list) else []


def _only_numbers(prevalence: _Prevalence) -> list[float]:
    if isinstance(prevalence, str):
        raise click.UsageError(
            f"--prevalence must be a number such as 0.01 or 1%, got {prevalence!r}"
        )
    return _numbers(prevalence)


@contextmanager
def _blaming_options() -> Iterator[None]:
    try:
        yield
    except PrevalenceError as error:
        raise OptionError(str(error)) from None


def _check(options: dict[str, Any]) -> None:
    """What is wrong whatever the data, before any is read."""
    if options["output"] in (None, "-") and sys.stdout is None:
        raise PrevalenceError("standard output is closed: give -o FILE")
    with _blaming_options():
        _numbers(options.get("prevalence"))
        goals = (options.get(name) for name in ("maximize", "minimize", "at_least", "at_most"))
        for names in (options.get("metrics"), *goals):
            read_requests(names or None)
        if options.get("confidence") is not None:
            read_confidence(options["confidence"])
        if options.get("target") is not None:
            read(options["target"], "--target", TARGET)


def score(*, inputs: tuple[str, ...], **options: Any) -> None:
    _check(options)
    output = options.pop("output")
    printed, preview = output in (None, "-"), Preview()
    terminal = printed and sys.stdout.isatty()
    target = preview if terminal else sys.stdout.buffer if printed else str(output)
    if terminal or not printed:
        options["progress"] = progress
    with pl.Config(streaming_chunk_size=CHUNK_ROWS):
        summary = score_files(inputs, target, **_reading(**options))
    if terminal:
        preview.show(summary)
    for note in summary.notes(options["strict"]):
        say(f"note: {note}")
    if not printed and sys.stderr.isatty():
        say(f"wrote {rows_text(summary.rows)} to {output}")


def _writer(options: dict[str, Any], files: Sequence[File]) -> Callable[[pl.DataFrame], None]:
    """Where a small result goes. The place is checked at once."""
    output = options["output"]
    writing = WriteOptions(settings=options, **_fields_of(WriteOptions, options))
    if output not in (None, "-"):
        refuse_address(output, "use the function, and write its result")
        output_format(Path(output))
        check_target(Path(output), files)
        return lambda result: write(result.lazy(), Path(output), writing)
    if sys.stdout.isatty():
        return lambda result: show(result, [name for name in options["by"] if name in result])
    return lambda result: write_csv(result.lazy(), sys.stdout.buffer, writing)


def evaluate(*, inputs: tuple[str, ...], scheduler: str | None, **options: Any) -> None:
    _check(options)
    options["prevalence"] = _only_numbers(options["prevalence"])
    predictions = Predictions(
        sampling=Sampling(**_fields_of(Sampling, options)), **_fields_of(Predictions, options)
    )
    evaluation = Evaluation(predictions=predictions, **_fields_of(Evaluation, options))
    reading, files = ReadOptions(**_fields_of(ReadOptions, options)), find_files(inputs)
    _writer(options, files)(evaluate_files(files, evaluation, reading, scheduler))


def monitor(
    *, inputs: tuple[str, ...], validation: tuple[str, ...], scheduler: str | None, **options: Any
) -> None:
    _check(options)
    labelled = Predictions(
        truth=options["truth"],
        score=[options["score"]],
        positive=options["positive"],
        strict=options["strict"],
    )
    reading = ReadOptions(**_fields_of(ReadOptions, options))
    live, known = find_files(inputs), find_files(validation)
    asked = {name: options[name] for name in ("by", "threshold", "confidence")}
    _writer(options, [*live, *known])(
        monitor_files(live, known, labelled, reading, scheduler=scheduler, **asked)
    )


def pool(*, inputs: tuple[str, ...], **options: Any) -> None:
    _check(options)
    prevalence = _only_numbers(options["prevalence"]) or None
    reading, files = ReadOptions(**_fields_of(ReadOptions, options)), find_files(inputs)
    deliver, confidence = _writer(options, files), options["confidence"]
    studies = checked_tests(files, reading, ScoreRequest(metrics=RATES, prevalence=0.5))
    by = [match_name(name, studies.collect_schema().names(), "--by") for name in options["by"]]
    if not reading.strict:  # a study with an invalid count is then left out like one with none
        cells = map(column, (Roles(studies.collect_schema()).all_of(COUNTS) or {}).values())
        studies = studies.with_columns(pl.when(c.is_finite() & (c >= 0)).then(c) for c in cells)
    pooled = pooling.pool(studies, by=by, confidence=confidence)
    deliver(scoring.score(pooled, options["metrics"], prevalence=prevalence, confidence=confidence))


def _fields_of(kind: Any, options: dict[str, Any]) -> dict[str, Any]:
    return {field.name: options[field.name] for field in fields(kind) if field.name in options}


def report(*, inputs: tuple[str, ...], **options: Any) -> None:
    _check(options)
    prevalences = _only_numbers(options["prevalence"])
    if len(prevalences) > 1:
        raise click.UsageError("give one --prevalence: the page has a control for the others")
    options["prevalence"] = next(iter(prevalences), None)
    refuse_address(options["output"], "write the page here, and copy it")
    if (path := Path(options["output"])).suffix.lower() not in (".html", ".htm"):
        raise OptionError(f"{path}: the report is a web page, so end its name with .html")
    reading, files = ReadOptions(**_fields_of(ReadOptions, _reading(**options))), find_files(inputs)
    check_target(path, files)
    with kept_notes() as notes:
        trial = ScoreRequest(metrics=["ppv", "npv"], prevalence=0.5, confidence=0.95)
        frame = checked_tests(files, reading, trial)
    for file in files:  # readers are shown neither the author's folders nor the options
        notes = [note.replace(file.name, file.relative.name, 1) for note in notes]
    options["notes"] = [note for note in notes if not note.endswith("`)")]
    names = frame.collect_schema().names()
    for role in ("label", "by"):
        given = (
            n for text in options[role] for n in ([text] if text in names else split_commas(text))
        )
        options[role] = [match_name(name, names, role) for name in given]
    asked = (
        "label",
        "by",
        "prevalence",
        "target",
        "confidence",
        "method",
        "title",
        "notes",
        "strict",
    )
    page.report(frame, path, **{name: options[name] for name in asked if options[name] is not None})
    if sys.stderr.isatty():
        say(f"wrote {options['output']}")


_SECTIONS = {
    Needs.NOTHING: "Of any test:",
    Needs.PREVALENCE: "At a prevalence (given, or the counts' own):",
    Needs.PREVALENCE | Needs.COUNTS: "Of a study's counts:",
}


def metrics() -> None:
    sections: dict[str, list[tuple[str, str]]] = {}
    for name, entry in METRICS.items():
        needs = _SECTIONS[entry.needs & ~Needs.TRUE_NEGATIVES]
        shown = [
            p.name if p.default is p.empty else f"{p.name}={p.default}"
            for p in entry.parameters
            if p.default is not None
        ]
        call = name + (f"({', '.join(shown)})" if shown else "") + " *" * (name in DEFAULT_PANEL)
        also = "".join(f" Also: {other}." for other, own in SYNONYMS.items() if own == name)
        sections.setdefault(needs, []).append((call, entry.summary.replace("`", "") + also))
    sections["Also:"] = [
        ("expected(per=1000)", "All four expected numbers."),
        (
            "verdict(ppv, at_least=0.8)",
            "pass, fail or uncertain, by any metric's limits; or at_most.",
        ),
        ("all", "Every metric that needs no parameter."),
    ]
    width = shutil.get_terminal_size((160, 0)).columns
    for heading, rows in sections.items():
        print(heading)
        for call, summary in rows:
            print(
                textwrap.fill(
                    summary,
                    max(width, 60),
                    initial_indent=f"  {call:<29}",
                    subsequent_indent=" " * 31,
                )
            )
        print()
    print("* is in the default panel.")
