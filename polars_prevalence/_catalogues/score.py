"""`score`: every metric for every row."""

from __future__ import annotations

from typing import overload

import polars as pl

from polars_prevalence._catalogues.planning import plan_scores
from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._catalogues.score_request import ScoreRequest
from polars_prevalence._evidence.catalogue import note_if_shrunk
from polars_prevalence._graph.backends import read_backend
from polars_prevalence._limits.methods import Method
from polars_prevalence._limits.requests import Metrics
from polars_prevalence._tables.frames import ArrowStream, Table, to_polars
from polars_prevalence._tables.query_errors import as_prevalence_errors
from polars_prevalence._tables.roles import Columns, Percent, find_roles


@overload
def score(
    frame: pl.LazyFrame,
    metrics: Metrics = ...,
    *,
    prevalence: Prevalence = ...,
    columns: Columns = ...,
    percent: Percent = ...,
    confidence: float | None = ...,
    method: Method | None = ...,
    strict: bool = ...,
) -> pl.LazyFrame: ...
@overload
def score(
    frame: pl.DataFrame | ArrowStream,
    metrics: Metrics = ...,
    *,
    prevalence: Prevalence = ...,
    columns: Columns = ...,
    percent: Percent = ...,
    confidence: float | None = ...,
    method: Method | None = ...,
    strict: bool = ...,
) -> pl.DataFrame: ...
def score(
    frame: Table,
    metrics: Metrics = None,
    *,
    prevalence: Prevalence = None,
    columns: Columns = None,
    percent: Percent = None,
    confidence: float | None = None,
    method: Method | None = None,
    strict: bool = True,
) -> pl.DataFrame | pl.LazyFrame:
    """Append metrics to a table of tests, keeping every column and the order of the rows.

    A row uses its counts if it has all four, and otherwise its rates. No column is overwritten: if
    the table has its own ``ppv``, the new one is ``ppv_scored``, with a warning. The priors of
    `shrink` are added to each row's evidence, with a note in the log.

    Parameters
    ----------
    frame
        A LazyFrame, which gives a LazyFrame; or a DataFrame, pandas frame, PyArrow table or Arrow
        C stream, which gives a DataFrame.
    metrics
        Names such as ``"ppv"``, ``"fbeta(2)"`` or ``"verdict(ppv, at_least=0.8)"``, and
        expressions; or ``"all"``. By default, a panel of twelve, less those that the table cannot
        support.
    prevalence
        A number, column or expression; ``"phi_e"`` or ``"phi_n"``; a list of numbers; or a frame
        of scenarios with a ``prevalence`` column. A list or frame gives each test one row for each
        entry. By default, the table's ``prevalence`` column, or else the counts' own, which a
        column ``study_prevalence`` then shows.
    columns
        From role to column, as in ``{"sensitivity": "Se"}``, where the name is not a usual one.
        An expression works too: ``{"specificity": 1 - pl.col("fpr")}``. None as the column says
        that the role has none.
    percent
        True if the rates and their limits are percentages, or a list of the roles that are.
        Listing ``"prevalence"`` covers a column of prevalences, in the table or in a frame of
        scenarios. A number, a list or a computed expression in `prevalence` is always a fraction.
        A header such as ``Prevalence (%)`` is refused without `percent`: False says that its values
        are fractions all the same.
    confidence
        Adds ``<metric>_lower`` and ``<metric>_upper`` at this level. If the table's own limits are
        at another, the new ones are ``sensitivity_lower_scored`` and so on. Published limits are
        taken to be at 95%, unless their header or a column ``sensitivity_limits_level`` says
        otherwise. A result of `pool` also gets ``<metric>_prediction_lower`` and ``_upper``, for a
        new setting, by which verdicts go. Its ``confidence`` column is read at once, even if lazy.
    method
        The interval method. It must suit each metric that is named; in the default panel and
        ``"all"`` it applies where it suits.
    strict
        An invalid value raises. With False, its row gives null.

    Examples
    --------
    >>> tests = pl.DataFrame({"test": ["A"], "Sens": [0.90], "Spec": [0.95]})
    >>> pp.score(tests, ["ppv"], prevalence=[0.01, 0.1]).select("prevalence", "ppv").rows()
    [(0.01, 0.1538...), (0.1, 0.6666...)]
    """
    table = to_polars(frame)
    request = ScoreRequest(
        metrics=metrics,
        prevalence=prevalence,
        columns=columns,
        percent=percent,
        confidence=confidence,
        method=method,
        strict=strict,
    )
    _, roles = find_roles(table.lazy(), columns)
    note_if_shrunk(roles)
    if isinstance(table, pl.LazyFrame):
        return plan_scores(table, request).lazy(backend=read_backend(None))
    with as_prevalence_errors(may_read_files=isinstance(prevalence, pl.LazyFrame)):
        return plan_scores(table, request).collect(table.height)
