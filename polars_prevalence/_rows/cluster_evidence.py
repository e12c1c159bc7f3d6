"""The evidence of clustered rows, for frame functions, which can group by the cluster first.

The formulas are those of `cluster_sums.py`. A sweep, a reliability table and
`one_vs_rest` need them for many tables of counts at once: one for each threshold, bin or class.
In any one table, most clusters have no row that is called positive. So the evidence is found once
for a *baseline* that calls nothing positive, and each table adds what its own clusters change.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_prevalence._evidence.clusters import (
    ClusterSums,
    covariance_name,
    pairs_of,
    squares_name,
)
from polars_prevalence._evidence.count_table import CLUSTER_COLUMNS, VARIANCES
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.terms import from_column
from polars_prevalence._metrics.state import CELLS
from polars_prevalence._rows.cluster_sums import (
    CELL_PATTERNS,
    evidence_of_stratum,
    follows,
    refuse_split_cluster,
    summands,
)
from polars_prevalence._rows.rows import is_missing_id
from polars_prevalence._rows.sampling import CLUSTER, STRATUM, STRATUM_SIZE, CheckedSampling

_COPIES = "copies"  # how many equal clusters a row of totals stands for

Cells = Mapping[str, pl.Expr]
"""An expression for each of tp, fp, fn and tn, in that order."""


def stratum_sizes(sample: pl.LazyFrame, sampling: CheckedSampling) -> pl.LazyFrame:
    """Return each `stratum` of a whole sample, and its number of clusters as `stratum_size`.

    A cluster counts even if it has no truth, prediction or sampling weight, since it was drawn.
    A row with a frequency of 0, or none, stands for no rows at all.
    """
    rows = sample.with_columns(**sampling.columns)
    size = pl.len()
    if sampling.has_frequencies:
        rows = rows.filter(pl.col("weight") > 0)
    if sampling.cluster is not None:
        rows = rows.select(STRATUM, CLUSTER).unique().filter(~is_missing_id(pl.col(CLUSTER)))
    elif sampling.has_frequencies:
        size = pl.sum("weight")
    return rows.group_by(STRATUM).agg(size.cast(pl.Float64).alias(STRATUM_SIZE))


@dataclass(frozen=True, eq=False)
class Clusters:
    """The clusters of a sample, within the groups that have these keys.

    The methods take rows that have the keys, and the columns of `CheckedSampling.columns`.
    """

    sample: pl.LazyFrame  # all the rows, usable or not, as `sampling` reads them
    sampling: CheckedSampling
    keys: Sequence[str]

    @property
    def ids(self) -> list[str]:
        """The columns that tell one cluster from another, after `identified`."""
        return [*self._stratum_ids, CLUSTER, *([_COPIES] if self._has_copies else [])]

    @property
    def _stratum_ids(self) -> list[str]:
        return [*self.keys] if self.sampling.stratum is None else [*self.keys, STRATUM]

    @property
    def _has_copies(self) -> bool:
        """Whether each row is a cluster, and stands for as many of them as its weight."""
        return self.sampling.cluster is None and self.sampling.has_frequencies

    def identified(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Return the rows with all of `ids`. Under strata alone, each row is a cluster."""
        if self.sampling.cluster is None:
            rows = rows.with_row_index(CLUSTER)
        if self._has_copies:
            rows = rows.with_columns(pl.col("weight").alias(_COPIES))
        return rows

    def evidence(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Return `CLUSTER_COLUMNS` for each group, from the `truth` and `call` of every row.

        Either may be missing in a row, which then adds 0 to its cluster's totals.
        """
        labels = (pl.col("truth"), pl.col("call"))
        cells = {cell: follows(pattern, labels) for cell, pattern in CELL_PATTERNS.items()}
        if self.sampling.weight is not None:
            weight = pl.col("weight")
            cells = {cell: weight * is_member.cast(pl.Int8) for cell, is_member in cells.items()}
        if self.sampling.has_frequencies:
            rows = rows.filter(pl.col("weight") > 0)
        totals = self.identified(rows).select(*self.ids, **cells)
        clusters = self
        if self.sampling.cluster is not None:
            totals = totals.group_by(self.ids).sum()
            # The totals have every cluster, and are far quicker to count than the rows.
            stratum = None if self.sampling.stratum is None else pl.col(STRATUM)
            of_totals = CheckedSampling(cluster=pl.col(CLUSTER), stratum=stratum)
            clusters = Clusters(totals, of_totals, self.keys)
        strata = clusters._sum_by_stratum(totals.filter(pl.sum_horizontal(CELLS) > 0))
        return _sum_by(strata, self.keys, self._evidence(_columns(_SUMS)))

    def add_evidence(
        self,
        tables: pl.LazyFrame,
        table_key: str,
        *,
        baseline: pl.LazyFrame,
        changed: pl.LazyFrame,
        before: Cells,
        after: Cells,
        running: bool = False,
    ) -> pl.LazyFrame:
        """Append `CLUSTER_COLUMNS` to a frame that has a table of counts in each row.

        Parameters
        ----------
        table_key
            The column that tells a group's tables apart, in `tables` and in `changed`.
        baseline
            The four cells of each cluster when nothing is called positive.
        changed
            A row for each table and each cluster that the table changes.
        before, after
            That cluster's cells without the change and with it, as expressions on `changed`.
        running
            Each table keeps the changes of those with a higher key, as in a sweep. The tables
            must be sorted from the highest key down.
        """
        # What the changed clusters add to the sums of their stratum.
        old_sums = self._summands(before)
        new_sums = self._summands(after)
        added = {name: new_sums[name] - old_sums[name] for name in _SUMS}
        strata = _sum_by(changed, [*self._stratum_ids, table_key], added)
        baseline_strata = self._sum_by_stratum(baseline)
        strata = _join_baseline(strata, baseline_strata, self._stratum_ids)
        if running:
            strata = strata.sort(table_key, descending=True)
        new_sums = _after_changes(_SUMS, self._stratum_ids, running=running)
        strata = strata.with_columns(**{f"new_{name}": new_sums[name] for name in _SUMS})

        # What the changed strata add to the evidence of their group.
        new_sums = {name: pl.col(f"new_{name}") for name in _SUMS}
        old_sums = {name: new_sums[name] - pl.col(name) for name in _SUMS}
        new_evidence = self._evidence(new_sums, f"baseline_{STRATUM_SIZE}")
        old_evidence = self._evidence(old_sums, f"baseline_{STRATUM_SIZE}")
        added = {name: new_evidence[name] - old_evidence[name] for name in CLUSTER_COLUMNS}
        table_ids = [*self.keys, table_key]
        changes = _sum_by(strata, table_ids, added)

        own_columns = tables.collect_schema().names()
        tables = tables.join(
            changes, on=table_ids, how="left", nulls_equal=True, maintain_order="left"
        )
        baseline_evidence = _sum_by(baseline_strata, self.keys, self._evidence(_columns(_SUMS)))
        tables = _join_baseline(tables, baseline_evidence, self.keys)
        evidence = _after_changes(CLUSTER_COLUMNS, self.keys, running=running)
        return tables.select(*own_columns, **_without_rounding_error(evidence))

    def _summands(self, cells: Cells) -> dict[str, pl.Expr]:
        """Return what a cluster with these cells adds to each of `_SUMS`."""
        return summands(cells, pl.col(_COPIES) if self._has_copies else None)

    def _sum_by_stratum(self, totals: pl.LazyFrame) -> pl.LazyFrame:
        """Return each stratum's `_SUMS` and any size. It raises if a cluster lies in two."""
        of_each_cluster = self._summands(_columns(CELLS))
        if self.sampling.stratum is None:
            return _sum_by(totals, self.keys, of_each_cluster)
        if self.sampling.cluster is not None:
            totals = totals.with_columns(is_split=pl.len().over(*self.keys, CLUSTER) > 1)
            complaint = refuse_split_cluster(pl.col("is_split"), pl.col(CLUSTER))
            of_each_cluster["count"] = pl.coalesce(complaint, of_each_cluster["count"])
        strata = _sum_by(totals, self._stratum_ids, of_each_cluster)
        sizes = stratum_sizes(self.sample, self.sampling)
        return strata.join(sizes, on=STRATUM, how="left", nulls_equal=True)

    def _evidence(
        self, sums: Mapping[str, pl.Expr], size: str = STRATUM_SIZE
    ) -> dict[str, pl.Expr]:
        """Return what a stratum adds to `CLUSTER_COLUMNS`, from its sums and its size's column."""
        if self.sampling.stratum is not None:
            sums = {**sums, STRATUM_SIZE: pl.col(size)}
        return evidence_of_stratum(sums["count"], {cell: sums[cell] for cell in CELLS}, sums)


def _columns(names: Sequence[str]) -> dict[str, pl.Expr]:
    return {name: pl.col(name) for name in names}


_SUMS = tuple(summands(_columns(CELLS)))
"""The sums over a stratum's clusters that its evidence comes from."""


def _sum_by(
    frame: pl.LazyFrame, keys: Sequence[str], values: Mapping[str, pl.Expr]
) -> pl.LazyFrame:
    """Sum some values in each group or, without keys, over the whole frame."""
    frame = frame.select(*keys, **values)
    sums = pl.col(list(values)).sum()
    return frame.group_by(keys).agg(sums) if keys else frame.select(sums)


def _join_baseline(
    frame: pl.LazyFrame, baseline: pl.LazyFrame, keys: Sequence[str]
) -> pl.LazyFrame:
    """Give each row the baseline's columns for its keys, as ``baseline_tp`` and so on."""
    baseline = baseline.select(*keys, pl.exclude(keys).name.prefix("baseline_"))
    if not keys:
        return frame.join(baseline, how="cross", maintain_order="left")
    return frame.join(baseline, on=keys, how="left", nulls_equal=True, maintain_order="left")


def _after_changes(
    names: Sequence[str], keys: Sequence[str], *, running: bool
) -> dict[str, pl.Expr]:
    """Return each baseline value plus the row's change to it and, if running, the earlier rows'."""
    values = {}
    for name in names:
        change = pl.col(name).fill_null(0)
        if running:
            change = change.cum_sum().over(keys) if keys else change.cum_sum()
        values[name] = pl.col(f"baseline_{name}") + change
    return values


def _without_rounding_error(evidence: Mapping[str, pl.Expr]) -> dict[str, pl.Expr]:
    """Put 0 where changes that should cancel have left a trace: in whatever has an empty cell."""
    cleaned = {name: value.clip(lower_bound=0) for name, value in evidence.items()}
    for first, second in pairs_of(CELLS):
        name = covariance_name(first, second)
        has_rows = (pl.col(first) > 0) & (pl.col(second) > 0)
        value = cleaned[name] if first == second else evidence[name]
        cleaned[name] = pl.when(has_rows).then(value).otherwise(0.0)
    return cleaned


def unweighted_variances() -> list[pl.Expr]:
    """Return the cells' variances where each row weighs 1: the cells themselves."""
    return [pl.col(cell).cast(pl.Float64).alias(name) for cell, name in VARIANCES.items()]


def evidence_when_nothing_is_called() -> list[pl.Expr]:
    """Return the sums over the clusters of a row's table, once all its calls are made negative."""
    sums = ClusterSums({name: from_column(name) for name in CLUSTER_COLUMNS})
    merged = {"fn": {"tp": 1, "fn": 1}, "tn": {"fp": 1, "tn": 1}}
    evidence = _columns(CLUSTER_COLUMNS)
    for first, second in pairs_of(CELLS):
        name = covariance_name(first, second)
        evidence[name] = pl.lit(0.0)
        if first in merged and second in merged:
            evidence[name] = to_expr(sums.covariance(merged[first], merged[second]), name)
    evidence[squares_name("positives")] = pl.lit(0.0)
    evidence[squares_name("negatives")] = pl.col(squares_name("total"))
    evidence[squares_name("union")] = pl.col(squares_name("cases"))
    return [value.alias(name) for name, value in evidence.items()]


def _called_cells(tp: pl.Expr, fp: pl.Expr) -> Cells:
    """Return the cells of a cluster that has the columns `cases` and `controls`."""
    return {"tp": tp, "fp": fp, "fn": pl.col("cases") - tp, "tn": pl.col("controls") - fp}


def add_evidence_of_calls(
    tables: pl.LazyFrame,
    table_key: str,
    rows: pl.LazyFrame,
    clusters: Clusters,
    *,
    running: bool,
) -> pl.LazyFrame:
    """Append `CLUSTER_COLUMNS` to tables that each call positive the rows with their key.

    The rows are all usable, and have a `truth`. If `running`, a table also calls positive the rows
    with a higher key.
    """
    ids = clusters.ids
    truth = pl.col("truth")
    weight = pl.lit(1.0) if clusters.sampling.weight is None else pl.col("weight")
    sizes = {"tp": weight * truth.cast(pl.Float64), "fp": weight * (~truth).cast(pl.Float64)}
    steps = _sum_by(clusters.identified(rows), [*ids, table_key], sizes)
    classes = _sum_by(steps, ids, {"cases": pl.col("tp"), "controls": pl.col("fp")})
    changed = steps.join(classes, on=ids, nulls_equal=True)

    none = pl.col("cases") * 0
    nothing_called = _called_cells(none, none)
    before = nothing_called
    if running:
        changed = changed.sort(table_key, descending=True).with_columns(
            pl.col("tp", "fp").cum_sum().over(ids), tp_step="tp", fp_step="fp"
        )
        before = _called_cells(pl.col("tp") - pl.col("tp_step"), pl.col("fp") - pl.col("fp_step"))
    return clusters.add_evidence(
        tables,
        table_key,
        baseline=classes.select(*ids, **nothing_called),
        changed=changed,
        before=before,
        after=_called_cells(pl.col("tp"), pl.col("fp")),
        running=running,
    )
