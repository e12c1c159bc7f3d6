"""The parts of a report on studies: the pooled tests, their comparison and their forest plots."""

from __future__ import annotations

import base64
import itertools
import warnings
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from polars_prevalence._catalogues.named_tests import Naming, covariate_label
from polars_prevalence._errors import Note, PrevalenceWarning, as_note, require, warn
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._report.comparison import Comparison, compare_levels
from polars_prevalence._studies.options import PoolOptions
from polars_prevalence._studies.pool import pool
from polars_prevalence._tables.frames import Table, collect, to_polars
from polars_prevalence._tables.groups import By
from polars_prevalence._tables.roles import Columns

MOST_FORESTS = 100


class Forest(NamedTuple):
    """One forest plot. It is an image, so that no text in it can act on the page."""

    name: str
    rows: list[int]  # the rows of the pooled table that it shows, counted from 1
    svg: str  # in base 64


@dataclass(frozen=True, kw_only=True)
class Review:
    """Studies that have been pooled for a report."""

    pooled: pl.DataFrame  # the result of `pool`
    labels: list[pl.Expr]  # these name its rows
    options: PoolOptions
    comparisons: list[Comparison]  # empty without a covariate
    forests: list[Forest]
    has_more_forests: bool  # whether there were too many to draw
    notes: list[str]  # the warnings of `pool`, in words for the page's readers


def pool_for_report(
    studies: Table, by: By, label: Naming, columns: Columns, options: PoolOptions
) -> Review:
    """Pool the studies, and prepare all that the page shows about them."""
    require("vl_convert", "plot")  # before the fit, which may take a while
    studies = collect(to_polars(studies).lazy())
    pooled, cautions = _pool_keeping_warnings(studies, by, columns, options)
    # A result of `pool` starts with its `by` columns, and then the covariate.
    keys = pooled.columns[: pooled.columns.index("studies")]
    labels = [column(key) for key in keys]
    comparisons = []
    if options.covariate is not None:
        *group_names, covariate = keys
        if pooled[covariate].dtype.is_numeric():
            values = column(covariate).cast(pl.Float64)
            labels[-1] = covariate_label(covariate, values).alias(covariate)
        comparisons = compare_levels(pooled, group_names, labels, options)
    forests, section_count = _forests(studies, by, label, columns, options)
    return Review(
        pooled=pooled,
        labels=labels,
        options=options,
        comparisons=comparisons,
        forests=forests,
        has_more_forests=section_count > len(forests),
        notes=[caution.sentence() for caution in cautions],
    )


def _pool_keeping_warnings(
    studies: pl.DataFrame, by: By, columns: Columns, options: PoolOptions
) -> tuple[pl.DataFrame, list[Note]]:
    """Return the result of `pool` and its warnings, which the caller also gets."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PrevalenceWarning)
        pooled = pool(studies, by=by, columns=columns, **vars(options))
    cautions = []
    for warning in caught:
        if isinstance(warning.message, PrevalenceWarning):
            caution = as_note(warning.message.args[0])
            cautions.append(caution)
            warn(caution, type(warning.message))
        else:
            warnings.warn(warning.message, stacklevel=1)
    return pooled, cautions


def _forests(
    studies: pl.DataFrame, by: By, label: Naming, columns: Columns, options: PoolOptions
) -> tuple[list[Forest], int]:
    """Draw a forest plot for each of the first sections. Return them, and how many there are.

    A section is a `by` group, or one level of a text covariate within a group.
    """
    import vl_convert

    from polars_prevalence.plot._forest import forest_of_each_section
    from polars_prevalence.plot._studies import review_tables

    with warnings.catch_warnings(action="ignore"):  # this pools again, with the same warnings
        tables = review_tables(studies, by, label, columns, options)
    sections = tables.studies["section"].unique().sort()
    charts = zip(sections, forest_of_each_section(tables), strict=True)
    forests = []
    for section, (name, chart) in itertools.islice(charts, MOST_FORESTS):
        rows = tables.summaries.filter(section=section)["summary_order"] + 1
        svg = vl_convert.vegalite_to_svg(chart.to_dict(validate=False))
        forests.append(Forest(name, rows.to_list(), base64.b64encode(svg.encode()).decode()))
    return forests, len(sections)
