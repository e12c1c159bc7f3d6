"""The sums over clusters that a design's variances come from.

Each cluster has a total of each of some values, such as its true positives. For a stratum of K
clusters with the totals x and y, the sampling covariance of Σx and Σy is

    K / (K - 1) · (Σxy - Σx Σy / K)

and the strata's covariances add up. `products` and the two functions `..._of_stratum` are those
formulas, for a frame that has been grouped. `over_clusters` does the grouping too, inside one
expression, with the struct of lists that `list_struct.py` describes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from polars_prevalence._evidence.clusters import (
    CLUSTER_COUNT,
    CLUSTER_DEGREES,
    covariance_name,
    pairs_of,
    squares_name,
)
from polars_prevalence._evidence.count_table import DENOMINATORS
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._rows.list_struct import Fields, list_items
from polars_prevalence._rows.sampling import CheckedSampling
from polars_prevalence._rows.sorted_runs import ends_run, sums_of_runs


def refuse_split_cluster(is_split: pl.Expr, cluster: pl.Expr) -> pl.Expr:
    """Return an expression that raises if a cluster lies in two strata, and is otherwise null."""
    remedy = (
        " has rows in more than one stratum. If ids start afresh in each stratum, give "
        "`cluster=pl.struct(stratum, id)`. If they really are one cluster, leave out `strata=`"
    )
    name = cluster.cast(pl.String, strict=False)
    return fail_where(is_split, "the cluster ", name, pl.lit(remedy))


def products(totals: Mapping[str, pl.Expr]) -> dict[str, pl.Expr]:
    """Return the product of each pair of a cluster's Float64 totals, named as in ``tp_fn``."""
    return {
        f"{first}_{second}": totals[first] * totals[second] for first, second in pairs_of(totals)
    }


def sums_of_stratum(
    count: pl.Expr,
    sums: Mapping[str, pl.Expr],
    sums_of_products: Mapping[str, pl.Expr],
    denominators: Mapping[str, Sequence[str]],
) -> dict[str, pl.Expr]:
    """Return what one stratum adds to each sum of `ClusterSums`.

    The stratum has `count` clusters, and the two mappings are sums over them: of their totals, and
    of their `products`. Each denominator is a sum of totals, named in the order of `sums`.

    A lone cluster has no neighbours to vary from, so it is compared with the whole sample. That
    overstates the variance. It is the rule "adjust" of R's survey package.
    """
    count = count.cast(pl.Float64)
    degrees = pl.when(count > 1).then(count - 1).otherwise(count)
    found = {CLUSTER_COUNT: count, CLUSTER_DEGREES: degrees}
    for first, second in pairs_of(sums):
        uncentred = sums_of_products[f"{first}_{second}"]
        centred = (count * uncentred - sums[first] * sums[second]) / (count - 1)
        found[covariance_name(first, second)] = (
            pl.when(count > 1).then(centred).otherwise(uncentred)
        )
    for name, parts in denominators.items():
        square = pl.lit(0.0)
        for first, second in pairs_of(parts):
            times = 1 if first == second else 2
            square += times * sums_of_products[f"{first}_{second}"]
        found[squares_name(name)] = square
    return found


def evidence_of_stratum(
    count: pl.Expr, cells: Mapping[str, pl.Expr], sums_of_products: Mapping[str, pl.Expr]
) -> dict[str, pl.Expr]:
    """Return what one stratum adds to each of `CLUSTER_COLUMNS`, from its tp, fp, fn and tn."""
    return sums_of_stratum(count, cells, sums_of_products, DENOMINATORS)


class Summary(NamedTuple):
    """Steps to add to a struct of lists, and the summaries that can then be taken."""

    steps: list[Fields]
    summaries: Fields


def over_clusters(
    sampling: CheckedSampling,
    design: Mapping[str, pl.Expr],
    values: Mapping[str, pl.Expr],
    denominators: Mapping[str, Sequence[str]],
) -> Summary:
    """Sum some values within each cluster, and return the sums of `ClusterSums`.

    `design` has the columns of `CheckedSampling.columns`. They and the values, which are weighted
    already, have one item for each row, and are read from the struct.
    """
    ids = {name: design[name] for name in ("stratum", "cluster") if name in design}
    keys = [column.alias(name) for name, column in ids.items()]
    sort_key = pl.struct(keys) if len(keys) > 1 else keys[0]  # bare ids sort faster than a struct
    steps: list[Fields] = [{"order": sort_key.arg_sort().implode()}]

    def in_order(column: pl.Expr) -> pl.Expr:
        return column.gather(list_items("order"))

    steps.append({f"sorted_{name}": in_order(column).implode() for name, column in ids.items()})
    strata = list_items("sorted_stratum")
    copies = pl.lit(1.0)
    checks = []
    if "cluster" in ids:
        ends_cluster = ends_run(list_items("sorted_cluster"))
        if "stratum" in ids:
            ends_cluster |= ends_run(strata)
            # An id that ends two runs has rows in two strata.
            run_ids = list_items("sorted_cluster").filter(list_items("ends_cluster"))
            split = run_ids.filter(run_ids.is_duplicated())
            checks.append(refuse_split_cluster(split.len() > 0, split.first()))
        steps.append({"ends_cluster": ends_cluster.implode()})
        strata = strata.filter(list_items("ends_cluster"))
        totals = {
            name: sums_of_runs(in_order(value), list_items("ends_cluster"))
            for name, value in values.items()
        }
    else:  # each row is a cluster, or as many equal ones as its frequency
        totals = {name: in_order(value) for name, value in values.items()}
        if "weight" in design and not sampling.has_sampling_weights:
            copies = in_order(design["weight"])
    steps.append({f"total_{name}": column.implode() for name, column in totals.items()})
    totals = {name: list_items(f"total_{name}") for name in values}

    of_each_cluster = {
        "count": next(iter(totals.values())).is_not_null().cast(pl.Float64) * copies,
        **totals,
        **{name: product / copies for name, product in products(totals).items()},
    }
    if "stratum" in ids:
        steps.append({"ends_stratum": ends_run(strata).implode()})
        steps.append(
            {
                f"stratum_{name}": sums_of_runs(column, list_items("ends_stratum")).implode()
                for name, column in of_each_cluster.items()
            }
        )
        stratum = {name: list_items(f"stratum_{name}") for name in of_each_cluster}
    else:
        steps.append({f"stratum_{name}": column.sum() for name, column in of_each_cluster.items()})
        stratum = {name: pl.field(f"stratum_{name}") for name in of_each_cluster}

    sums = {name: stratum[name] for name in totals}
    summaries = sums_of_stratum(stratum["count"], sums, stratum, denominators)
    if "stratum" in ids:
        summaries = {name: of_stratum.sum() for name, of_stratum in summaries.items()}
    summaries[CLUSTER_COUNT] = pl.coalesce(*checks, summaries[CLUSTER_COUNT])
    return Summary(steps, summaries)
