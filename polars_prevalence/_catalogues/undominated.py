"""`undominated`: the tests that no other beats."""

from __future__ import annotations

import polars as pl
import polars.selectors as cs

from polars_prevalence._evidence.catalogue import Catalogue, note_if_shrunk
from polars_prevalence._evidence.role_reader import open_table
from polars_prevalence._graph.native import to_expr
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._tables.frames import frame_function
from polars_prevalence._tables.groups import By, Groups
from polars_prevalence._tables.naming import temporary_prefix
from polars_prevalence._tables.roles import RATES, Columns, Percent

_BANDS = 1024
"""The number of equal bands of sensitivity by which clear losers are found without a sort."""


@frame_function
def undominated(
    frame: pl.LazyFrame,
    *,
    by: By = None,
    columns: Columns = None,
    percent: Percent = None,
) -> pl.LazyFrame:
    """The rows that no other row beats: none is as good on both rates and better on one.

    Whatever the prevalence and the costs of errors, a best choice is among them. A row that is
    beaten in ROC space is beaten in precision-recall space too.

    Rows keep their order and columns. Equal rows are all kept, and rows without both rates are
    dropped. The columns are found as in `score`, and a table from `shrink` is judged by its
    shrunk rates.

    Examples
    --------
    >>> tests = pl.DataFrame({"sens": [0.9, 0.8, 0.7], "spec": [0.8, 0.9, 0.9]})
    >>> pp.undominated(tests).rows()
    [(0.9, 0.8), (0.8, 0.9)]
    """
    schema = frame.collect_schema()
    groups = Groups(frame, by)
    prefix = temporary_prefix(schema)
    row = f"{prefix}row"
    sensitivity = pl.col(f"{prefix}sensitivity")
    specificity = pl.col(f"{prefix}specificity")

    rated = _with_keys_and_rates(frame, groups, columns, percent, prefix).with_row_index(row)
    rated = rated.filter(sensitivity.is_not_null(), specificity.is_not_null())
    if not groups.keys:
        rated = _without_clear_losers(rated, sensitivity, specificity, prefix)

    # From the most sensitive row down, a row is kept if it is more specific than all before it.
    # A row with the same two rates as the one before it shares that row's outcome.
    is_new_point = sensitivity.ne_missing(sensitivity.shift()) | specificity.ne_missing(
        specificity.shift()
    )
    is_kept = pl.when(is_new_point).then(specificity > _best_before(specificity)).forward_fill()
    return (
        rated.sort(sensitivity, specificity, descending=True)
        .filter(groups.within(is_kept))
        .sort(row)
        .drop(cs.starts_with(prefix))
    )


def _with_keys_and_rates(
    frame: pl.LazyFrame, groups: Groups, columns: Columns, percent: Percent, prefix: str
) -> pl.LazyFrame:
    """Add the grouping keys, `<prefix>sensitivity` and `<prefix>specificity` to a frame."""
    source, reader = open_table(frame, columns, percent, strict=True, wants_limits=False)
    note_if_shrunk(reader.roles)
    # This builds one expression for each rate, which suits a row of counts and a row of rates
    # alike. The function is called once for each kind of row, and not for each row.
    terms = Catalogue(reader).for_each_row(
        lambda test: tuple(METRICS[rate].term(test) for rate in RATES)
    )
    rates = [to_expr(term, prefix + rate) for rate, term in zip(RATES, terms, strict=True)]
    return source.with_columns(*groups.exprs, *rates)


def _without_clear_losers(
    rated: pl.LazyFrame, sensitivity: pl.Expr, specificity: pl.Expr, prefix: str
) -> pl.LazyFrame:
    """Drop each row that a row in a higher band of sensitivity beats, which leaves few to sort."""
    band = f"{prefix}band"
    to_beat = f"{prefix}to_beat"
    banded = rated.with_columns((sensitivity * _BANDS).cast(pl.Int32).alias(band))
    best_of_band = banded.group_by(band).agg(specificity.max()).sort(band, descending=True)
    best_of_higher_bands = best_of_band.select(band, _best_before(specificity).alias(to_beat))
    joined = banded.join(best_of_higher_bands, on=band)
    return joined.filter(specificity > pl.col(to_beat)).drop(band, to_beat)


def _best_before(rate: pl.Expr) -> pl.Expr:
    """Return the highest rate in the earlier rows. The first row gets -1, which any rate beats."""
    return rate.cum_max().shift(fill_value=-1)
