"""`estimate_prevalence`: the prevalence among rows that have scores but no labels."""

from __future__ import annotations

import polars as pl

from polars_prevalence._classifiers.arguments import each_column, one_column
from polars_prevalence._classifiers.monitor import Monitor
from polars_prevalence._classifiers.predictions import Predictions
from polars_prevalence._expressions.label_rule import Label
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import Table, to_polars
from polars_prevalence._tables.groups import By


def estimate_prevalence(
    validation: Table,
    live: Table,
    *,
    truth: Column,
    score: Column,
    by: By = None,
    positive: Label | None = None,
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
    other way: do not trust that row. Scores of only two values seldom show it, and give null.

    Parameters
    ----------
    truth
        The validation set's labels, by name or as an expression, read as in `labels`.
    score
        The scores in both tables, by name or as an expression.
    by
        Groups of the live rows, such as days.
    threshold
        Adds the live ``precision``, with limits, of calling scores of at least this positive.
    strict
        An invalid label in the validation set raises. With False, its row is left out.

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
    labelled = Predictions(
        truth=one_column(schema, "truth", truth),
        score=[one_column(schema, "score in the validation set", score)],
        positive=positive,
        strict=strict,
    )
    monitor = Monitor.from_validation(
        labelled,
        {"": labelled.reduce(validation_rows)},
        by=each_column(live_rows.collect_schema(), "by", by),
        threshold=threshold,
        confidence=confidence,
    )
    return monitor.finish([monitor.reduce(live_rows)])
