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
from polars_prevalence._graph.checks import COUNT, in_range
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._graph.staging import reads_frame, unstaged
from polars_prevalence._graph.terms import Op, Term, defined, opaque
from polars_prevalence._graph.type_checks import NUMERIC_RULE, require_type, with_known_type
from polars_prevalence._rows.cluster_sums import evidence_of_stratum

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


def roll_up(table: CountTable, names: Sequence[str], *, disjoint: bool, strict: bool) -> Test:
    """Return the test of a group's summed cells, which have these names."""
    cells = {name: _values(table.cells[name]) for name in names}
    is_whole = pl.all_horizontal(cell.is_not_nan() for cell in cells.values())

    def add_up(values: pl.Expr) -> pl.Expr:
        # An Int64 zero makes narrower integers Int64, and Float32 Float64, so no sum overflows.
        return pl.when(is_whole).then(values).otherwise(pl.lit(0, pl.Int64)).sum().cast(pl.Float64)

    def add_evidence(values: pl.Expr) -> pl.Expr:
        return add_up(values.fill_null(nan)).fill_nan(None)  # unknown in one row, unknown in all

    # One aggregation finds any negative cell, which is twice as fast as a check of each value.
    is_negative = pl.any_horizontal(cell < 0 for cell in cells.values())
    lowest = pl.when(is_negative).then(pl.min_horizontal(cells.values())).min()
    sources = [name for cell in cells.values() for name in cell.meta.root_names()[:1]]
    rule = f"each count (column {listing(sources)}) must be {COUNT.rule}"
    complaints = [fail_where(lowest < 0, rule, pl.lit(", got "), lowest)]
    clusters = None
    if table.clusters is not None:
        stored = {name: _checked(term) for name, term in table.clusters.sums.items()}
        has_clusters = (stored[CLUSTER_DEGREES].is_not_null() & is_whole).any()
        if disjoint:
            floats = {name: _checked(term) for name, term in table.cells.items()}
            products = _products(floats, stored)
            has_rows = pl.sum_horizontal(floats.values()) > 0
            sums = evidence_of_stratum(
                add_up(stored[CLUSTER_COUNT]),
                {name: add_up(cell) for name, cell in floats.items()},
                {name: add_up(product) for name, product in products.items()},
            )
            clusters = ClusterSums(
                {name: opaque(pl.when(has_clusters).then(sums[name])) for name in CLUSTER_COLUMNS}
            )
            lacks_clusters = (stored[CLUSTER_DEGREES].is_null() & is_whole & has_rows).any()
            complaints.append(fail_where(has_clusters & lacks_clusters, _IS_MIXED))
            complaints.append(fail_where(_has_strata(products, stored).any(), _HAS_STRATA))
        elif table.clusters.may_be_absent:
            complaints.append(fail_where(has_clusters, _MAY_OVERLAP))
        else:
            raise PrevalenceError(_MAY_OVERLAP)

    totals = []
    for name, cell in cells.items():
        total = opaque(pl.coalesce(*complaints, add_up(cell)))
        totals.append(in_range(total, f"the sum of {name}", COUNT, strict=strict))
    variances = []
    if table.variances is not None:
        variances = [opaque(add_evidence(_checked(table.variances[name]))) for name in names]
    case_weight = None
    if table.case_weight is not None:
        weights = _checked(table.case_weight)
        is_known = (weights.is_not_null() | ~is_whole).all()
        case_weight = opaque(pl.when(is_known).then(pl.when(is_whole).then(weights).max()))
    return from_cells(totals, variances, clusters=clusters, case_weight=case_weight, strict=strict)


def _checked(term: Term) -> pl.Expr:
    return native.to_expr(defined(term), "value")


def _values(cell: Term) -> pl.Expr:
    """Return a cell's values. Those of a strict column are checked only for their type."""
    if not (cell.op is Op.IN_RANGE and cell.detail.strict and reads_frame(cell.arguments[0])):
        return _checked(cell)
    (source,) = cell.arguments
    values = unstaged(source.arguments[0] if source.op is Op.FLOAT else source)

    def numbers(column: pl.Expr) -> pl.Expr:
        is_numeric = require_type(column, cs.numeric(), cell.detail.subject, NUMERIC_RULE)
        return pl.when(is_numeric).then(column)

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
