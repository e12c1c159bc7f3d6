"""Add up a table of counts, to the cells and evidence that all the rows behind it would give."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import nan

import polars as pl
import polars.selectors as cs

from polars_prevalence._errors import PrevalenceError, listing
from polars_prevalence._evidence.clusters import (
    CLUSTER_COUNT,
    CLUSTER_DEGREES,
    ClusterSums,
    covariance_name,
    pairs_of,
    squares_name,
)
from polars_prevalence._evidence.count_table import CLUSTER_COLUMNS, DENOMINATORS, CountTable
from polars_prevalence._evidence.diagnostic_test import Test, from_cells
from polars_prevalence._graph import native
from polars_prevalence._graph.checks import COUNT, in_range, refuse
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._graph.staging import reads_frame, unstaged
from polars_prevalence._graph.terms import Op, Term, aggregation, defined, opaque
from polars_prevalence._graph.type_checks import NUMERIC_RULE, require_type, with_known_type
from polars_prevalence._rows.cluster_sums import evidence_of_stratum
from polars_prevalence._rows.list_struct import summarise_as_terms

_MAY_OVERLAP = (
    "these counts have clusters, and their evidence adds up only if no cluster is in two rows. If "
    "none is, give `disjoint=True`. Otherwise count the rows again, in the larger groups"
)
_HAS_STRATA = (
    "the evidence of a stratified sample does not add up from its parts: count the rows again, in "
    "the larger groups"
)
_IS_MIXED = "some of these counts have clusters and some do not: add up each kind apart"
_ROUNDING = 1e-6  # relative; it allows for evidence that was stored as text or as Float32


def roll_up(
    table: CountTable, names: Sequence[str], *checks: Term, disjoint: bool, strict: bool
) -> Test:
    """Return the test of a group's summed cells, which have these names.

    The `checks` are aggregations that give null, or raise.
    """
    cells = {name: _values(table.cells[name]) for name in names}
    is_whole = pl.all_horizontal(cell.is_not_nan() for cell in cells.values())
    complaints = [*checks, _refuse_negative(list(cells.values()))]

    clusters = None
    if table.clusters is not None:
        if not (disjoint or table.clusters.may_be_absent):
            raise PrevalenceError(_MAY_OVERLAP)
        stored = {name: _floats(term) for name, term in table.clusters.sums.items()}
        has_clusters = stored[CLUSTER_DEGREES].is_not_null()
        if disjoint:
            floats = {name: _floats(term) for name, term in table.cells.items()}
            products = _products(floats, stored)
            clusters = _merged_clusters(stored[CLUSTER_COUNT], floats, products, is_whole)
            lacks_clusters = ~has_clusters & (pl.sum_horizontal(floats.values()) > 0)
            refusals = {
                _IS_MIXED: has_clusters.any() & (lacks_clusters & is_whole).any(),
                _HAS_STRATA: _has_strata(products, stored).any(),
            }
        else:
            refusals = {_MAY_OVERLAP: has_clusters.any()}
        complaints += [aggregation(fail_where(bad, rule)) for rule, bad in refusals.items()]

    totals = []
    for name, cell in cells.items():
        total = opaque(pl.coalesce, *complaints, aggregation(_add_up(cell, is_whole)))
        totals.append(in_range(total, f"the sum of {name}", COUNT, strict=strict))
    variances = []
    if table.variances is not None:  # one that is unknown in a row is unknown in the sum
        of_rows = [_checked(table.variances[name]).fill_null(nan) for name in names]
        variances = [aggregation(_add_up(variance, is_whole)) for variance in of_rows]
    case_weight = None
    if table.case_weight is not None:
        heaviest = pl.when(is_whole).then(_checked(table.case_weight).fill_null(nan)).nan_max()
        case_weight = defined(aggregation(heaviest))
    return from_cells(totals, variances, clusters=clusters, case_weight=case_weight, strict=strict)


def _add_up(values: pl.Expr, is_whole: pl.Expr) -> pl.Expr:
    # An Int64 zero makes narrower integers Int64, and Float32 Float64, so no sum overflows.
    return pl.when(is_whole).then(values).otherwise(pl.lit(0, pl.Int64)).sum()


def _refuse_negative(cells: Sequence[pl.Expr]) -> Term:
    """Return a null that raises if any cell is negative. It is quicker than a check of each."""
    sources = [name for cell in cells for name in cell.meta.root_names()[:1]]
    rule = f"each count (column {listing(sources)}) must be {COUNT.rule}"
    lowest = aggregation(pl.coalesce(pl.when(cell < 0).then(cell) for cell in cells).min())
    return refuse(lowest, lowest < 0, rule, ", got ", lowest, strict=True)


def _merged_clusters(
    count: pl.Expr, cells: Mapping[str, pl.Expr], products: Mapping[str, pl.Expr], is_whole: pl.Expr
) -> ClusterSums:
    """Return the evidence of all the rows' clusters as one sample, or nulls if there are none."""
    of_rows = {CLUSTER_COUNT: count, **cells, **products}
    added = {name: _add_up(values, is_whole).cast(pl.Float64) for name, values in of_rows.items()}
    fields = {name: pl.field(name) for name in added}
    sums = evidence_of_stratum(
        fields[CLUSTER_COUNT], {name: fields[name] for name in cells}, fields
    )
    has_clusters = fields[CLUSTER_COUNT] > 0
    summaries = {name: pl.when(has_clusters).then(sums[name]) for name in CLUSTER_COLUMNS}
    return ClusterSums(summarise_as_terms([added], summaries))


def _floats(term: Term) -> pl.Expr:
    return _values(term).cast(pl.Float64)


def _checked(term: Term) -> pl.Expr:
    return native.to_expr(defined(term), "value")


def _values(term: Term) -> pl.Expr:
    """Return a term's values. Those of a strict column are checked only for their type."""
    if not (term.op is Op.IN_RANGE and term.detail.strict and reads_frame(term.arguments[0])):
        return _checked(term)
    (source,) = term.arguments
    if source.op is not Op.FLOAT:
        return unstaged(source)
    values = unstaged(source.arguments[0])
    if source.detail is None:  # it is known to be numeric
        return values

    def numbers(column: pl.Expr) -> pl.Expr:
        return pl.when(require_type(column, cs.numeric(), source.detail, NUMERIC_RULE)).then(column)

    return with_known_type(values, numbers)


def _products(cells: Mapping[str, pl.Expr], stored: Mapping[str, pl.Expr]) -> dict[str, pl.Expr]:
    """Return the sums of the products of the clusters' cells, from a row's covariances.

    The covariances of each row are about its own mean, so they do not add, but these do.
    """
    count = stored[CLUSTER_COUNT]
    products = {}
    for first, second in pairs_of(cells):
        covariance = stored[covariance_name(first, second)]
        uncentred = (covariance * (count - 1) + cells[first] * cells[second]) / count
        products[f"{first}_{second}"] = pl.when(count > 1).then(uncentred).otherwise(covariance)
    return products


def _has_strata(products: Mapping[str, pl.Expr], stored: Mapping[str, pl.Expr]) -> pl.Expr:
    """Return whether a row's clusters lay in several strata.

    Strata use up degrees of freedom. A stratum of one cluster does not, but then the covariances
    fail to give back the squared sizes of the clusters.
    """
    count = stored[CLUSTER_COUNT]
    squares = pl.sum_horizontal(
        products[f"{first}_{second}"] * (1 if first == second else 2)
        for first, second in pairs_of(DENOMINATORS["total"])
    )
    expected = stored[squares_name("total")]
    has_other_degrees = (count > 1) & (stored[CLUSTER_DEGREES] != count - 1)
    return has_other_degrees | ((squares - expected).abs() > _ROUNDING * expected)
