"""`sweep`: the four counts at every threshold.

Each row, or each bin of rows, is a *step*: what it adds to the true and the false positives as the
threshold falls past it. The counts are the running sums of the steps, from the highest score down.
If lower scores are positive, the scores and the thresholds are negated until the end.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from typing import cast

import polars as pl
import polars.selectors as cs

from polars_prevalence._classifiers.arguments import (
    each_column,
    may_be_several,
    name_of,
    refuse_unread_tally,
)
from polars_prevalence._errors import OptionError
from polars_prevalence._evidence.count_table import EVIDENCE_COLUMNS, VARIANCES
from polars_prevalence._graph.inputs import Input, as_expr, check_flags, is_number
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._metrics.state import CELLS
from polars_prevalence._rows.cluster_evidence import (
    Clusters,
    add_evidence_of_calls,
    unweighted_variances,
)
from polars_prevalence._rows.label_rule import Label, LabelRule
from polars_prevalence._rows.missing_rows import refuse_gaps, tally_by_bin
from polars_prevalence._rows.rows import Rows, like_scores, read_rows, read_score
from polars_prevalence._rows.sampling import CLUSTER, CheckedSampling, Sampling
from polars_prevalence._tables.columns import Column, require_columns
from polars_prevalence._tables.frames import frame_function
from polars_prevalence._tables.groups import By, Groups

LOWER_IS_POSITIVE = "lower_is_positive"
"""The column that marks a sweep whose thresholds call the lower scores positive."""

_SCORE = pl.col("score")
_TRUTH = pl.col("truth")
_WEIGHT = pl.col("weight")


@frame_function
def sweep(
    frame: pl.LazyFrame,
    truth: Input,
    score: Input | Sequence[Column],
    *,
    by: By = None,
    positive: Label | Collection[Label] | None = None,
    negative: Label | Collection[Label] | None = None,
    lower_is_positive: bool = False,
    weight: Input | None = None,
    frequency: bool = False,
    cluster: Input | None = None,
    strata: Input | None = None,
    thresholds: Iterable[float] | None = None,
    strict: bool = True,
) -> pl.LazyFrame:
    """The four counts at each distinct score, for ROC and precision-recall curves.

    A row is called positive when its score is at least the threshold. The result has the `by`
    columns, ``threshold``, ``tp``, ``fp``, ``fn`` and ``tn``, sorted by group and then from the
    highest threshold down. Rows are read as in `ranking`. With sampling weights, clusters or strata
    the evidence of `Counts.cells` follows, so that `score` and `best_threshold` allow for them.

    On a LazyFrame, a later filter on a `by` column reaches the scan, so that other partitions are
    not read. A `positive` without `negative` prevents this, since all the labels must then be seen.
    So does `strata`, which is as in `evaluate`.

    Parameters
    ----------
    score
        One model's scores, or a list or a selector of several models'. Then ``model`` follows the
        `by` columns, and each group has a curve for each model, in their order.
    lower_is_positive
        Call a row positive when its score is at most the threshold, as with a Ct value. The result
        then runs from the lowest threshold up. Its last column, ``lower_is_positive``, tells
        `best_threshold` so.
    thresholds
        Count at these alone. No rows are sorted then, so any number of them streams. The memory
        needed is flat, except that it grows with the clusters, or under strata alone the rows.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.4, 0.1]})
    >>> pp.sweep(rows, "y", "s").rows()
    [(0.9, 1, 0, 1, 2), (0.4, 2, 1, 0, 1), (0.1, 2, 2, 0, 0)]
    """
    schema = frame.collect_schema()
    require_columns(schema, "sweep", (truth, score, weight, cluster, strata))
    refuse_unread_tally(schema, truth, weight)
    check_flags(lower_is_positive=lower_is_positive)
    has_models = may_be_several(score)
    reserved = ("threshold", *CELLS, *EVIDENCE_COLUMNS, LOWER_IS_POSITIVE)
    groups = Groups(frame, by, (*reserved, "model") if has_models else reserved)
    sampling = Sampling(weight=weight, frequency=frequency, cluster=cluster, strata=strata)
    rule = LabelRule(positive=positive, negative=negative)
    rows = read_rows(truth, rule, sampling, strict=strict)
    cuts = None if thresholds is None else _read_thresholds(thresholds)
    if not has_models:
        return _curve(frame, rows, cast(Input, score), groups, cuts, lower_is_positive)

    models = each_column(schema, "score", cast(Column | Sequence[Column], score))
    if not models:
        raise OptionError("`score=` is empty: give one column or several")
    keys = [column(name) for name in groups.names]
    curves = [
        _curve(frame, rows, model, groups, cuts, lower_is_positive).select(
            *keys, pl.lit(name_of(model)).alias("model"), cs.all() - cs.by_name(groups.names)
        )
        for model in models
    ]
    stacked = pl.concat(curves)
    return stacked.sort(keys, nulls_last=True, maintain_order=True) if keys else stacked


def _curve(
    frame: pl.LazyFrame,
    rows: Rows,
    score: Input,
    groups: Groups,
    cuts: list[float] | None,
    lower_is_positive: bool,
) -> pl.LazyFrame:
    """Return the sweep of one model: at these rising thresholds, or else at every score."""
    scores = read_score(score, lower_is_positive=lower_is_positive)
    if cuts is None:
        curve = count_at_every_score(frame, rows, scores, groups, refuses_gaps=True)
    else:
        if lower_is_positive:
            cuts = [-cut for cut in reversed(cuts)]
        rounded = round_like_scores(cuts, frame, score)
        curve = _count_at_thresholds(frame, rows, scores, groups, cuts, rounded)
    if not lower_is_positive:
        return curve
    return curve.with_columns(-pl.col("threshold"), pl.lit(True).alias(LOWER_IS_POSITIVE))


def count_at_every_score(
    frame: pl.LazyFrame, rows: Rows, scores: pl.Expr, groups: Groups, *, refuses_gaps: bool = False
) -> pl.LazyFrame:
    """Return the counts with each distinct score of each group as the threshold.

    The scores have been through `read_score`.
    """
    selected = _selected(frame, rows, scores, groups)
    if refuses_gaps:
        design = CheckedSampling(
            weight=None if rows.sampling.weight is None else _WEIGHT,
            squared_weight=_WEIGHT * _WEIGHT if rows.sampling.has_sampling_weights else None,
            cluster=None if rows.sampling.cluster is None else pl.col(CLUSTER),
        )
        refusal = refuse_gaps(_TRUTH, _SCORE, "scores", design)
        selected = selected.filter(groups.within(refusal).is_null())
    usable = _usable_rows(selected, rows)
    if groups.keys or rows.sampling.weight is not None:
        ordered = _sort_from_highest(usable, groups, "score")
    else:
        ordered = _sort_each_class_and_merge(usable)
    # Tied rows cross the threshold together, so only the counts after the last of them are real.
    # Polars pushes a filter on the groups down through windows, but not through a bare `shift`.
    ends_tie = groups.within(_SCORE.ne_missing(_SCORE.shift(-1)))
    counts = ordered.with_columns(**_steps(rows)).select(
        *groups.keys,
        _SCORE.alias("threshold"),
        *_running_counts(rows, groups),
        ends_tie=ends_tie,
    )
    counts = counts.filter("ends_tie").drop("ends_tie")
    clusters = Clusters(frame, rows.sampling, groups.keys)
    by_threshold = usable.rename({"score": "threshold"})
    return groups.named(_with_any_clusters(counts, "threshold", by_threshold, clusters))


def _count_at_thresholds(
    frame: pl.LazyFrame,
    rows: Rows,
    scores: pl.Expr,
    groups: Groups,
    thresholds: list[float],
    rounded: pl.Series,
) -> pl.LazyFrame:
    """Return the counts at rising thresholds, from sums over the bins between them."""
    bin_number = _thresholds_reached(rounded.unique(maintain_order=True).to_list())
    selected = _selected(frame, rows, scores, groups)
    selected = selected.with_columns(bin=pl.when(_SCORE.is_not_null()).then(bin_number))
    binned = _usable_rows(selected, rows)
    steps = _steps(rows, size=pl.col("rows"), squares=pl.col("squares"))
    summed = pl.col(list(steps))
    tally = tally_by_bin(selected, groups, rows.sampling, pl.col("bin")).with_columns(**steps)
    sums = tally.group_by(*groups.keys, "bin").agg(summed.sum())

    # Every group needs every threshold, even if no row lies in its bin.
    grid = _bin_of_each_threshold(thresholds, rounded).lazy()
    if groups.keys:
        grid = sums.select(groups.keys).unique().join(grid, how="cross")
    bins = grid.join(sums, on=[*groups.keys, "bin"], how="left", nulls_equal=True)
    ordered = _sort_from_highest(bins.with_columns(summed.fill_null(0)), groups, "threshold")
    counts = ordered.select(*groups.keys, "threshold", "bin", *_running_counts(rows, groups))
    clusters = Clusters(frame, rows.sampling, groups.keys)
    counts = _with_any_clusters(counts.drop_nulls("threshold"), "bin", binned, clusters)
    return groups.named(counts.drop("bin"))


def _with_any_clusters(
    counts: pl.LazyFrame, step_key: str, usable: pl.LazyFrame, clusters: Clusters
) -> pl.LazyFrame:
    """Append the evidence of any clusters or strata. Both frames name a step by `step_key`."""
    if not clusters.sampling.is_clustered:
        return counts
    if not clusters.sampling.has_sampling_weights:
        counts = counts.with_columns(unweighted_variances())
    return add_evidence_of_calls(counts, step_key, usable, clusters, running=True)


def _selected(frame: pl.LazyFrame, rows: Rows, scores: pl.Expr, groups: Groups) -> pl.LazyFrame:
    """Select the groups, score, truth and sampling design."""
    return frame.select(*groups.exprs, score=scores, truth=rows.truth, **rows.sampling.columns)


def _usable_rows(selected: pl.LazyFrame, rows: Rows) -> pl.LazyFrame:
    """Keep the rows that have a score, a truth and any weight."""
    usable = selected.drop_nulls(["score", "truth"])
    return usable if rows.sampling.weight is None else usable.filter(_WEIGHT > 0)


def _steps(
    rows: Rows, size: pl.Expr | None = None, squares: pl.Expr = _WEIGHT * _WEIGHT
) -> dict[str, pl.Expr]:
    """Return what a row adds to `tp` and `fp`, and their variances, once it is called positive.

    A row of a tally stands for `size` rows, whose squared weights add up to `squares`.
    """
    members = {"tp": _TRUTH, "fp": ~_TRUTH}
    if rows.sampling.weight is None:
        ones = {cell: is_member.cast(pl.Int64) for cell, is_member in members.items()}
        return ones if size is None else {cell: one * size for cell, one in ones.items()}
    ones = {cell: is_member.cast(pl.Float64) for cell, is_member in members.items()}
    steps = {cell: _WEIGHT * one for cell, one in ones.items()}
    if rows.sampling.has_sampling_weights:
        steps |= {VARIANCES[cell]: squares * one for cell, one in ones.items()}
    return steps


def _running_counts(rows: Rows, groups: Groups) -> list[pl.Expr]:
    """Return the four cells, and any variances, from steps that run from the highest score down."""

    def sum_below(step: pl.Expr) -> pl.Expr:
        if rows.sampling.weight is None:
            return step.sum() - step.cum_sum()
        # A total less a running sum would leave rounding error where 0 belongs.
        return step.cum_sum(reverse=True).shift(-1, fill_value=0)

    def four_cells(names: Sequence[str]) -> list[pl.Expr]:
        tp, fp, fn, tn = names
        return [
            groups.within(pl.col(tp).cum_sum()),
            groups.within(pl.col(fp).cum_sum()),
            groups.within(sum_below(pl.col(tp))).alias(fn),
            groups.within(sum_below(pl.col(fp))).alias(tn),
        ]

    counts = four_cells(CELLS)
    if rows.sampling.has_sampling_weights:
        counts += four_cells(list(VARIANCES.values()))
    return counts


def _sort_from_highest(frame: pl.LazyFrame, groups: Groups, name: str) -> pl.LazyFrame:
    """Sort by group, and then by a column from its highest value down."""
    descending = [False for _ in groups.keys] + [True]
    return frame.sort(*groups.keys, name, descending=descending, nulls_last=True)


def _sort_each_class_and_merge(usable: pl.LazyFrame) -> pl.LazyFrame:
    """Sort from the highest score down. Sorting bare numbers is much faster than sorting rows."""
    # `merge_sorted` needs rising values, so the scores are negated meanwhile.
    positives = usable.filter(_TRUTH).select((-_SCORE).sort(), truth=pl.lit(True))
    negatives = usable.filter(~_TRUTH).select((-_SCORE).sort(), truth=pl.lit(False))
    return positives.merge_sorted(negatives, "score").with_columns(-_SCORE)


def _read_thresholds(thresholds: Iterable[float]) -> list[float]:
    """Check the thresholds, and return the distinct ones in rising order."""
    values = list(thresholds) if isinstance(thresholds, Iterable) else []
    if not values or not all(is_number(value) and not math.isnan(value) for value in values):
        raise OptionError(
            f"`thresholds=` must be a list of one or more numbers, got {thresholds!r}"
        )
    return sorted({float(value) for value in values})


def round_like_scores(thresholds: Sequence[float], frame: pl.LazyFrame, score: Input) -> pl.Series:
    """Round thresholds to the precision of the scores, so that a Float32 0.7 reaches 0.7."""
    (dtype,) = frame.select(as_expr(score, "score")).collect_schema().dtypes()
    values = pl.lit(pl.Series(thresholds, dtype=pl.Float64))
    return pl.select(like_scores(values, pl.lit(None, dtype))).to_series()


def _thresholds_reached(thresholds: list[float]) -> pl.Expr:
    """Count the rising thresholds that each score reaches. `search_sorted` would not stream."""
    finite = [value for value in thresholds if math.isfinite(value)]
    if not finite:
        reached = pl.lit(0)
    elif hasattr(pl.Expr, "bin_intervals"):
        reached = _SCORE.bin_intervals(finite, labels=False)
    else:  # Polars 1.x
        names = [str(number) for number in range(len(finite) + 1)]
        labelled = _SCORE.cut(finite, labels=names, left_closed=True)
        reached = labelled.cast(pl.Enum(names)).to_physical()
    reached = reached.cast(pl.Int64)
    for value in thresholds:
        if math.isinf(value):
            reached += (value <= _SCORE).cast(pl.Int64)
    return reached


def _bin_of_each_threshold(thresholds: list[float], rounded: pl.Series) -> pl.DataFrame:
    """Pair each threshold with the bin that starts at it, and a null with the bin below them all.

    Thresholds that round to one score share a bin. Only the highest is paired with it, and the
    running sums then give the others the same counts.
    """
    number = pl.when(rounded.is_last_distinct()).then(rounded.rank("dense").cast(pl.Int64))
    below_all = pl.select(threshold=None, bin=pl.lit(0, pl.Int64))
    return pl.select(threshold=pl.Series(thresholds), bin=number).vstack(below_all)
