"""How a sampling design turns what each row contributes into covariances and degrees of freedom.

An estimator says what each row contributes to some totals, such as the true positives. The
contributions are summed within each cluster. For a stratum of K clusters with the totals x and y,
the sampling covariance of Σx and Σy is

    K / (K - 1) · (Σxy - Σx Σy / K)

and the strata's covariances add up. K is counted in the whole sample. A cluster that lies outside
the subgroup, or has no usable row, has totals of 0: the design did not fix how many those are.

`summands` and `sums_of_stratum` are the formulas. `over_clusters` groups the rows for them inside
one expression, and `cluster_evidence.py` does so on a frame, which is three times as fast.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import polars as pl

from polars_prevalence._evidence.clusters import (
    CLUSTER_COUNT,
    CLUSTER_DEGREES,
    CLUSTERS_IN_STRATA,
    ClusterSums,
    covariance_name,
    pairs_of,
    squares_name,
)
from polars_prevalence._evidence.count_table import CLUSTER_COLUMNS, DENOMINATORS
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._graph.terms import Term
from polars_prevalence._rows.list_struct import (
    Fields,
    ListFrame,
    as_boolean,
    list_items,
    summarise_as_terms,
)
from polars_prevalence._rows.sampling import CLUSTER, STRATUM, STRATUM_SIZE, CheckedSampling

Pattern: TypeAlias = Sequence[bool | None]
"""The wanted value of the truth, and then that of each prediction. None stands for either."""

CELL_PATTERNS = {"tp": (True, True), "fp": (False, True), "fn": (True, False), "tn": (False, False)}

Denominators: TypeAlias = Mapping[str, Sequence[str]]
"""The totals that add up to each denominator, by their names, and in their order."""


def follows(pattern: Pattern, labels: Sequence[pl.Expr]) -> pl.Expr:
    """Return whether each row has the pattern's value in every label for which it has one."""
    conditions = [
        column if wanted else ~column
        for column, wanted in zip(labels, pattern, strict=True)
        if wanted is not None
    ]
    return functools.reduce(operator.and_, conditions)


def refuse_split_cluster(is_split: pl.Expr, cluster: pl.Expr) -> pl.Expr:
    """Return an expression that raises if a cluster lies in two strata, and is otherwise null."""
    remedy = (
        " has rows in more than one stratum. If ids start afresh in each stratum, give "
        "`cluster=pl.struct(stratum, id)`. If they really are one cluster, leave out `strata=`"
    )
    name = cluster.cast(pl.String, strict=False)
    return fail_where(is_split, "the cluster ", name, pl.lit(remedy))


def summands(totals: Fields, copies: pl.Expr | None = None) -> dict[str, pl.Expr]:
    """Return what a cluster adds to its stratum's sums: a `count`, its totals, and their products.

    A product is named as in ``tp_fn``. With `copies`, the totals are of that many equal clusters.
    """
    floats = {name: total.cast(pl.Float64) for name, total in totals.items()}
    products = {f"{one}_{other}": floats[one] * floats[other] for one, other in pairs_of(floats)}
    if copies is None:
        count = next(iter(floats.values())).is_not_null().cast(pl.Float64)
        return {"count": count, **floats, **products}
    of_all_copies = {name: product / copies for name, product in products.items()}
    return {"count": copies.cast(pl.Float64), **floats, **of_all_copies}


def sums_of_stratum(
    sums: Fields, totals: Sequence[str], denominators: Denominators
) -> dict[str, pl.Expr]:
    """Return what one stratum adds to each sum of `ClusterSums`.

    `sums` has the sums of the `summands` of the named totals and, under strata, the stratum's
    size. The degrees of freedom come only from the clusters that contribute, as in R's survey.

    A lone cluster has no neighbours to vary from, so it is compared with the whole sample. That
    overstates the variance. It is the rule "adjust" of R's survey package.
    """
    count = sums["count"]
    size = sums.get(STRATUM_SIZE, count)
    degrees = pl.when(count > 1).then(count - 1).otherwise(count)
    found = {CLUSTER_COUNT: count, CLUSTER_DEGREES: degrees, CLUSTERS_IN_STRATA: size}
    for first, second in pairs_of(totals):
        uncentred = sums[f"{first}_{second}"]
        centred = (size * uncentred - sums[first] * sums[second]) / (size - 1)
        found[covariance_name(first, second)] = pl.when(size > 1).then(centred).otherwise(uncentred)
    for name, parts in denominators.items():
        square = pl.lit(0.0)
        for first, second in pairs_of(parts):
            times = 1 if first == second else 2
            square += times * sums[f"{first}_{second}"]
        found[squares_name(name)] = square
    return found


def evidence_of_stratum(count: pl.Expr, cells: Fields, others: Fields) -> dict[str, pl.Expr]:
    """Return what one stratum adds to each of `CLUSTER_COLUMNS`, from its tp, fp, fn and tn.

    `others` has the sums of their products, and any stratum size.
    """
    found = sums_of_stratum({**others, **cells, "count": count}, list(cells), DENOMINATORS)
    return {name: found[name] for name in CLUSTER_COLUMNS}


def gather_patterns(
    sampling: CheckedSampling, labels: Sequence[pl.Expr], patterns: Mapping[str, Pattern]
) -> tuple[ListFrame, Fields]:
    """Return a table of the rows' Boolean labels and design, and whether each follows a pattern."""
    columns = {f"label{number}": as_boolean(column) for number, column in enumerate(labels)}
    gathered = [list_items(name) for name in columns]
    matches = {name: follows(pattern, gathered) for name, pattern in patterns.items()}
    return ListFrame.of(columns | sampling.columns), matches


def unit_totals(rows: ListFrame, contributions: Fields) -> ListFrame:
    """Return the weighted sums of the rows' contributions, sorted by stratum.

    The rows have the columns of `CheckedSampling.columns`. The result has a row for each cluster
    or, without clusters, for each row. A missing contribution is 0.
    """
    totals = {name: value.cast(pl.Float64) for name, value in contributions.items()}
    if "weight" in rows.columns:
        totals = {name: value * list_items("weight") for name, value in totals.items()}
    totals = {name: value.fill_null(0) for name, value in totals.items()}
    rows = rows.sort([name for name in (STRATUM, CLUSTER) if name in rows.columns])
    ids = [name for name in (STRATUM, STRATUM_SIZE, CLUSTER) if name in rows.columns]
    return rows.sum_by(ids, totals) if CLUSTER in ids else rows.select(totals)


def over_clusters(
    sampling: CheckedSampling,
    rows: ListFrame,
    contributions: Fields,
    denominators: Denominators,
    summaries: Fields,
) -> dict[str, Term]:
    """Return the sums of `ClusterSums` for the rows' contributions, with any other summaries."""
    clusters = unit_totals(rows, contributions)
    # Without clusters, a row is one, or as many equal ones as its frequency.
    copies = list_items("weight") if sampling.cluster is None and sampling.has_frequencies else None
    of_each_cluster = summands({name: list_items(name) for name in contributions}, copies)
    if sampling.stratum is None:
        step = {f"sum_{name}": value.sum() for name, value in of_each_cluster.items()}
        sums = {name: pl.field(f"sum_{name}") for name in of_each_cluster}
        found = sums_of_stratum(sums, list(contributions), denominators)
        return summarise_as_terms([*clusters.steps, step], {**summaries, **found})

    assert sampling.stratum_size is not None
    strata = clusters.sum_by([STRATUM, STRATUM_SIZE], of_each_cluster)
    sums = {name: list_items(name) for name in strata.columns}
    of_each_stratum = sums_of_stratum(sums, list(contributions), denominators)
    found = {name: value.sum() for name, value in of_each_stratum.items()}
    if sampling.cluster is not None:
        split = list_items(CLUSTER).filter(list_items(CLUSTER).is_duplicated())
        complaint = refuse_split_cluster(split.len() > 0, split.first())
        found[CLUSTER_COUNT] = pl.coalesce(complaint, found[CLUSTER_COUNT])
    return summarise_as_terms(strata.steps, {**summaries, **found})


def count_in_clusters(
    sampling: CheckedSampling,
    labels: Sequence[pl.Expr],
    patterns: Mapping[str, Pattern],
    denominators: Denominators,
) -> ClusterSums:
    """Count each cluster's rows by named patterns, and return the sums over the clusters.

    `labels` has the truth and then the predictions. A row counts if it has all of them, and some
    weight.
    """
    rows, matches = gather_patterns(sampling, labels, patterns)
    needed = [name for name in rows.columns if name not in sampling.columns]
    is_usable = pl.all_horizontal(list_items(name).is_not_null() for name in needed)
    if sampling.weight is not None:
        is_usable &= list_items("weight") > 0
    return ClusterSums(over_clusters(sampling, rows.filter(is_usable), matches, denominators, {}))
