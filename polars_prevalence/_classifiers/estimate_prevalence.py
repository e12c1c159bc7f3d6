"""`estimate_prevalence`: the prevalence among rows that have scores but no labels."""

from __future__ import annotations

from collections.abc import Collection

import polars as pl

from polars_prevalence._classifiers.arguments import each_column, name_of, one_column
from polars_prevalence._classifiers.monitor import (
    Monitor,
    matched_columns,
)
from polars_prevalence._classifiers.predictions import Predictions
from polars_prevalence._rows.label_rule import Label
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import Table, as_list, to_polars
from polars_prevalence._tables.groups import By


def estimate_prevalence(
    validation: Table,
    live: Table,
    *,
    truth: Column,
    score: Column,
    by: By = None,
    match: By = None,
    positive: Label | Collection[Label] | None = None,
    negative: Label | Collection[Label] | None = None,
    lower_is_positive: bool = False,
    threshold: float | None = None,
    confidence: float = 0.95,
    strict: bool = True,
) -> pl.DataFrame:
    """The prevalence among unlabelled rows, from their scores and a labelled validation set.

    It assumes that each class's scores are distributed as in the validation set, and that only
    their mix has changed. The scores need no calibration. The limits allow for the size of the
    validation set too. Only counts are taken of the live rows, so any number of them streams; the
    result is a DataFrame, sorted by group, which `score` takes as scenarios.

    A row has the `by` columns, ``rows``, ``prevalence`` with its ``_lower`` and ``_upper`` limits,
    and ``fit_p_value``. That is small, and there is a warning, when the scores have shifted in some
    other way: that row's prevalence is then null. Scores of only two values seldom
    show it, and give null. The prevalence is null if the validation classes do not clearly differ.

    Parameters
    ----------
    truth
        The validation set's labels, by name or as an expression, read as in `labels`.
    score
        The scores in both tables, by name or as an expression.
    by
        Groups of the live rows, such as days.
    match
        Those of the `by` columns for which each group has its own validation rows, such as the
        model that a judge grades. By default, all that the validation set has. With ``[]``, all
        its rows serve every group.
    positive, negative
        As in `labels`.
    lower_is_positive
        As in `ranking`. A score of at most the threshold is then positive.
    threshold
        Adds the live ``precision``, with limits, of calling scores of at least this positive.
    strict
        An invalid label in the validation set raises. With False, its row is left out.

    Notes
    -----
    Within each class, the validation set must be a simple random sample. Live rows without a score
    are left out, with a warning. If the labelled rows are a random sample of the live ones, `audit`
    gives narrower intervals.

    Examples
    --------
    >>> validation = pl.DataFrame({"y": [1] * 100 + [0] * 100, "s": [1] * 95 + [0] * 105})
    >>> live = pl.DataFrame({"s": [1] * 95 + [0] * 905})
    >>> pp.estimate_prevalence(validation, live, truth="y", score="s")["prevalence"].item()
    0.1
    """
    validation_rows = to_polars(validation).lazy()
    live_rows = to_polars(live).lazy()
    schema = validation_rows.collect_schema()
    groups = each_column(live_rows.collect_schema(), "by", by)
    named = None if match is None else _names(match, groups, schema)
    matched = matched_columns(groups, named, schema.names())
    labelled = Predictions(
        truth=one_column(schema, "truth", truth),
        score=[one_column(schema, "score in the validation set", score)],
        by=matched,
        positive=positive,
        negative=negative,
        lower_is_positive=lower_is_positive,
        strict=strict,
    )
    monitor = Monitor.from_validation(
        labelled,
        {"": labelled.reduce(validation_rows)},
        by=groups,
        threshold=threshold,
        confidence=confidence,
    )
    return monitor.finish([monitor.reduce(live_rows)])


def _names(match: By, groups: list[Column], schema: pl.Schema) -> list[str]:
    """Return the names that `match` stands for. One may be that of an expression in `by`."""
    computed = {name_of(key) for key in groups if isinstance(key, pl.Expr)}
    names = []
    for value in as_list(match):
        if isinstance(value, str) and value in computed:
            names.append(value)
        else:
            names += map(name_of, each_column(schema, "match in the validation set", value))
    return names
