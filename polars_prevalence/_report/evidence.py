"""Which kinds of evidence a table holds, so that the page describes only methods that it uses."""

from __future__ import annotations

from typing import NamedTuple

import polars as pl

from polars_prevalence._catalogues.named_tests import NamedTests
from polars_prevalence._evidence.clusters import CLUSTER_DEGREES
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.roles import CELLS_OF, COUNTS, LIMITS, PRIOR_OF, RATES, SIZES, Role


class KindsOfEvidence(NamedTuple):
    """For each kind of evidence, whether any test on the page rests on it."""

    counted: bool  # plain counts of people
    weighted: bool  # sums of sampling weights
    clustered: bool  # counts from a sample with clusters or strata
    published: bool  # rates with the limits that their source printed
    pooled: bool  # results of `pool`
    pooled_with_t: bool  # those whose limits take Student's t
    pooled_with_normal: bool  # those whose limits take the normal quantile


def describe_evidence(tests: NamedTests) -> KindsOfEvidence:
    """Find the kinds of evidence among the tests. Counts come first, as they do in `score`."""

    def values(role: Role) -> pl.Expr:
        """Return a role's column, or nulls if the table lacks it."""
        name = tests.columns[role]
        return pl.lit(None) if name is None else pl.col(name)

    has_counts = pl.all_horizontal(values(cell).is_not_null() for cell in COUNTS)
    has_variances = tests.columns[Role.TP_VARIANCE] is not None
    has_clusters = CLUSTER_DEGREES in tests.frame.collect_schema()
    # Cells that are in percent have null variances, and no limits.
    has_design = has_counts & values(Role.TP_VARIANCE).is_not_null()
    is_pooled = ~has_counts & values(Role.STUDIES).is_not_null()
    limits = [*LIMITS[Role.SENSITIVITY], *LIMITS[Role.SPECIFICITY]]
    has_limits = pl.any_horizontal(values(limit).is_not_null() for limit in limits)
    has_sizes = pl.all_horizontal(values(size).is_not_null() for size in SIZES)
    takes_normal = values(Role.QUANTILE).cast(pl.String).eq_missing("normal")

    rows_of_kind = {
        "counted": (has_counts & (not has_variances)) | (has_sizes & ~is_pooled & ~has_limits),
        "weighted": has_design & (not has_clusters),
        "clustered": has_design & has_clusters,
        "published": ~has_counts & ~is_pooled & has_limits,
        "pooled": is_pooled,
        "pooled_with_t": is_pooled & ~takes_normal,
        "pooled_with_normal": is_pooled & takes_normal,
    }
    found = tests.frame.select(rows.any().alias(kind) for kind, rows in rows_of_kind.items())
    return KindsOfEvidence(**collect(found).row(0, named=True))


def count_not_shrunk(tests: NamedTests) -> int:
    """Count the tests of a shrunk table that lack a prior for one rate or both."""
    if not tests.is_shrunk:
        return 0
    lacks_prior = []
    for rate in RATES:
        hits_and_misses = [pl.col(f"{tests.columns[PRIOR_OF[cell]]}") for cell in CELLS_OF[rate]]
        lacks_prior.append(pl.sum_horizontal(hits_and_misses) == 0)  # a null adds nothing
    count: int = collect(tests.frame.select(pl.any_horizontal(lacks_prior).sum())).item()
    return count
