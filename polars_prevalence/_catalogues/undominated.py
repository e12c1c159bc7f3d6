"""`undominated`: the tests that no other beats."""

from __future__ import annotations

import polars as pl

from polars_prevalence._catalogues.catalogue import Catalogue
from polars_prevalence._graph.native import to_expr
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._tables.frames import frame_function
from polars_prevalence._tables.groups import By, Groups
from polars_prevalence._tables.naming import temporary_prefix
from polars_prevalence._tables.roles import RATES, Columns, Percent, Roles, percent_roles


@frame_function
def undominated(
    frame: pl.LazyFrame,
    *,
    by: By = None,
    columns: Columns = None,
    percent: Percent = False,
) -> pl.LazyFrame:
    """The rows that no other row beats: none is as good on both rates and better on one.

    They are the best choices at every prevalence, in ROC and in precision-recall space alike. Rows
    keep their order and columns. Equal rows are all kept, and rows without both rates are dropped.
    The columns are found as in `score`.

    Examples
    --------
    >>> tests = pl.DataFrame({"sens": [0.9, 0.8, 0.7], "spec": [0.8, 0.9, 0.9]})
    >>> pp.undominated(tests).rows()
    [(0.9, 0.8), (0.8, 0.9)]
    """
    groups = Groups(frame, by)
    prefix = temporary_prefix(frame.collect_schema())
    a, b, index = pl.col(f"{prefix}a"), pl.col(f"{prefix}b"), f"{prefix}row"
    frame = frame.with_columns(groups.exprs)
    rated = _with_rates(frame, f"{prefix}a", f"{prefix}b", columns, percent).with_row_index(index)
    rated = rated.filter(a.is_not_null(), b.is_not_null())
    if not groups.keys:
        rated = _without_clear_losers(rated, a, b, prefix)
    # From the most sensitive down, a new point must be more specific than all before it.
    new = a.ne_missing(a.shift()) | b.ne_missing(b.shift())
    best = pl.when(new).then(b > b.cum_max().shift(fill_value=-1)).forward_fill()
    return (
        rated.sort(a, b, descending=True)
        .filter(groups.within(best))
        .sort(index)
        .drop(f"{prefix}a", f"{prefix}b", index, *groups.keys)
    )


def _without_clear_losers(rated: pl.LazyFrame, a: pl.Expr, b: pl.Expr, prefix: str) -> pl.LazyFrame:
    """Drop the rows that a higher band of sensitivity beats, which leaves few to sort."""
    band, bar = f"{prefix}band", f"{prefix}bar"
    banded = rated.with_columns((a * 1024).cast(pl.Int32).alias(band))
    bars = banded.group_by(band).agg(b.max()).sort(band, descending=True)
    bars = bars.select(band, b.cum_max().shift(fill_value=-1).alias(bar))
    return banded.join(bars, on=band).filter(b > pl.col(bar)).drop(band, bar)


def _with_rates(
    frame: pl.LazyFrame,
    sensitivity: str,
    specificity: str,
    columns: Columns,
    percent: Percent,
) -> pl.LazyFrame:
    """The frame with each row's two rates, under the given names."""
    schema = frame.collect_schema()
    catalogue = Catalogue(
        schema, Roles(schema, columns), percent_roles(percent), strict=True, limits=False
    )
    a, b = catalogue.each(lambda test: tuple(METRICS[rate].term(test) for rate in RATES))
    return frame.with_columns(to_expr(a, sensitivity), to_expr(b, specificity))
