"""The tables behind the charts of a review: its studies, and their pooled summaries."""

from __future__ import annotations

from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from polars_prevalence._catalogues.distinct_labels import CONTROL_CHARACTER
from polars_prevalence._catalogues.named_tests import Naming, covariate_label, read_tests
from polars_prevalence._catalogues.score import score
from polars_prevalence._errors import PrevalenceError
from polars_prevalence._studies.options import PoolOptions
from polars_prevalence._studies.pool import summarise
from polars_prevalence._studies.study_table import StudyTable, read_studies
from polars_prevalence._tables.frames import Table, as_list, collect, naming_column, to_polars
from polars_prevalence._tables.groups import By
from polars_prevalence._tables.roles import RATES, Columns

_SECTION_KEYS = ("review", "level_name")
_USUAL_STUDY_COLUMNS = ("study", "study_id", "author", "authors", "reference", "paper", "name")


class ReviewTables(NamedTuple):
    """Studies and summaries, divided into *sections*: a group of `by=`, or a level within one.

    Both tables have the number of the `section` and its `heading`, which is null if nothing divides
    the studies. Groups come in the order in which they first appear, and levels in that of `pool`.
    """

    # Every row given, in order, with its `label`, its counts, and its rates with their limits.
    # In both tables, `at` names the value of a numeric covariate, as in "year 2006", or is null.
    studies: pl.DataFrame
    # The rows of `pool`, by section.
    summaries: pl.DataFrame


def review_tables(
    studies: Table, by: By, label: Naming, columns: Columns, options: PoolOptions
) -> ReviewTables:
    """Pool the studies, and return them and their summaries ready to draw."""
    frame = collect(to_polars(studies).lazy())
    if frame.is_empty():
        raise PrevalenceError("the table has no rows, so there is nothing to draw")
    table = read_studies(frame.lazy(), by, columns, options, reserved=())
    summaries = summarise(table, options).with_row_index("summary_order")

    level = pl.lit(None, pl.String)
    at = pl.lit(None, pl.String)
    in_headings = list(table.groups.names)
    if table.covariate_name is not None and table.has_numeric_covariate:
        at = covariate_label(table.covariate_name, pl.col("covariate"))
    elif table.covariate_name is not None:
        level = pl.col("covariate").cast(pl.String).fill_null("(missing)")
        in_headings.append(table.covariate_name)
    rows = table.rows.with_columns(level_name=level, at=at)
    summaries = summaries.with_columns(level_name=level, at=at)

    sections = _sections(table, rows, summaries)
    rows = rows.join(sections, on=_SECTION_KEYS, nulls_equal=True, maintain_order="left")
    summaries = summaries.join(sections, on=_SECTION_KEYS, nulls_equal=True)
    summaries = summaries.sort("section", "summary_order")

    if not as_list(label):
        label = options.study
    labels = _labels(frame, label, in_headings, rows["section"], columns, options)
    rows = score(rows.with_columns(label=labels), RATES, confidence=options.confidence)
    texts = cs.by_name("heading", "at")
    printable = texts.str.replace_all(CONTROL_CHARACTER, " ")
    return ReviewTables(rows.with_columns(printable), summaries.with_columns(printable))


def _sections(table: StudyTable, rows: pl.DataFrame, summaries: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each `review` and `level_name`, with its `section` and `heading`."""
    place_in_pool = summaries.group_by(_SECTION_KEYS).agg(pl.min("summary_order"))
    sections = (
        rows.select(*_SECTION_KEYS, first_row=pl.col("row").min().over("review"))
        .unique(maintain_order=True)
        .join(place_in_pool, on=_SECTION_KEYS, how="left", nulls_equal=True)
        .join(table.reviews.with_columns(group=table.groups.label), on="review")
        .sort("first_row", "summary_order", "level_name", nulls_last=True)
        .with_row_index("section")
    )
    heading = pl.concat_str("group", "level_name", separator=", ", ignore_nulls=True)
    has_heading = pl.col("group").is_not_null() | pl.col("level_name").is_not_null()
    return sections.select(*_SECTION_KEYS, "section", heading=pl.when(has_heading).then(heading))


def _labels(
    frame: pl.DataFrame,
    label: Naming,
    in_headings: list[str],
    sections: pl.Series,
    columns: Columns,
    options: PoolOptions,
) -> pl.Series:
    """Return a label for each row that no other row of its section has.

    Without a `label`, it comes from the likeliest column of text that is not `in_headings`.
    """
    if label is None:
        candidates = frame.drop(cs.by_name(in_headings, require_all=False))
        label = naming_column(candidates, _USUAL_STUDY_COLUMNS) or pl.lit(None, pl.String)
    named = read_tests(frame, label, columns, False, strict=options.strict)
    by_section = collect(named.frame).with_columns(sections).partition_by("section")
    labelled = [named.only(part.lazy()).frame.select("row", "test") for part in by_section]
    return collect(pl.concat(labelled).sort("row"))["test"]
