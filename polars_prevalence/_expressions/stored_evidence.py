"""Read the evidence that may stand beside the cells of a table, without knowing its columns."""

from __future__ import annotations

import polars as pl
import polars.selectors as cs

from polars_prevalence._evidence.clusters import CLUSTER_DEGREES, ClusterSums
from polars_prevalence._evidence.count_table import CLUSTER_COLUMNS
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._graph.terms import Term, opaque

_NOT_INDEPENDENT = (
    "these counts are of rows in clusters or strata, so their limits need the columns beside "
    "them: use `pp.counts(weighted=True)`, or pp.score"
)


def optional_column(name: str) -> Term:
    """Return a column as Float64, or null if the frame has none of that name."""
    column = cs.by_name(name, require_all=False).cast(pl.Float64)
    return opaque(pl.coalesce(column, pl.lit(None, pl.Float64)))


def stored_clusters() -> ClusterSums:
    """Return the sums over clusters that are in the frame, if there are any."""
    return ClusterSums(
        {name: optional_column(name) for name in CLUSTER_COLUMNS}, may_be_absent=True
    )


def refuse_clustered_table(limits: pl.Expr, origin: Origin) -> pl.Expr:
    """Return an expression that has limits, which raises if it takes clustered cells as counts."""
    if not _reads_plain_cells(origin):
        return limits
    # In a frame without the column, the selector matches nothing and the check is dropped.
    is_clustered = cs.by_name(CLUSTER_DEGREES, require_all=False).is_not_null()
    passes = pl.all_horizontal(fail_where(is_clustered, _NOT_INDEPENDENT).is_null(), pl.lit(True))
    return pl.when(passes).then(limits)


def _reads_plain_cells(origin: Origin) -> bool:
    """Return whether any test behind an object is `counts` of named columns, without evidence."""
    if origin.function == "counts":
        return isinstance(origin.arguments["tp"], str) and not origin.arguments["weighted"]
    earlier = origin.parts if origin.receiver is None else (origin.receiver, *origin.parts)
    return any(_reads_plain_cells(part) for part in earlier)
