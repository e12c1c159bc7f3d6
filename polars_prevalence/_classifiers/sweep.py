"""`sweep`: the four counts at every threshold."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import polars as pl

from polars_prevalence._errors import OptionError
from polars_prevalence._expressions.label_rule import Label
from polars_prevalence._expressions.rows import Rows, like_scores, read_rows, read_score
from polars_prevalence._expressions.sampling import Sampling
from polars_prevalence._graph.inputs import Input, as_expr, is_number
from polars_prevalence._limits.count_table import VARIANCES
from polars_prevalence._metrics.state import CELLS
from polars_prevalence._tables.columns import require_columns
from polars_prevalence._tables.frames import frame_function
from polars_prevalence._tables.groups import By, Groups

_THRESHOLD, _TP, _FP = pl.col("threshold"), pl.col("tp"), pl.col("fp")


@frame_function
def sweep(
    frame: pl.LazyFrame,
    truth: Input,
    score: Input,
    *,
    by: By = None,
    positive: Label | None = None,
    weight: Input | None = None,
    frequency: bool = False,
    thresholds: Iterable[float] | None = None,
    strict: bool = True,
) -> pl.LazyFrame:
    """The four counts at each distinct score, for ROC and precision-recall curves.

    A row is called positive when its score is at least the threshold. The result has the `by`
    columns, ``threshold``, ``tp``, ``fp``, ``fn`` and ``tn``, sorted by group and then from the
    highest threshold down. Rows are read as in `ranking`. Under sampling weights the columns of
    `Counts.evidence` follow, so that `score` and `best_threshold` give honest limits.

    Parameters
    ----------
    thresholds
        Count at these alone. Nothing is sorted then, so any number of rows streams in flat memory.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.4, 0.1]})
    >>> pp.sweep(rows, "y", "s").rows()
    [(0.9, 1, 0, 1, 2), (0.4, 2, 1, 0, 1), (0.1, 2, 2, 0, 0)]
    """
    require_columns(frame.collect_schema(), "sweep", (truth, score, weight))
    groups = Groups(frame, by, ("threshold", *CELLS, *VARIANCES.values()))
    rows, keys = (
        read_rows(truth, positive, Sampling(weight=weight, frequency=frequency), strict=strict),
        groups.keys,
    )
    weighted = rows.weight is not None
    # Until they are accumulated, tp holds the label and fp the weight.
    kept = frame.select(
        *groups.exprs,
        threshold=read_score(score),
        tp=rows.truth,
        **({"fp": rows.weight} if weighted else {}),
    ).drop_nulls(["threshold", "tp"])
    if weighted:
        kept = kept.filter(_FP > 0)
        steps = {"tp": _FP * _TP, "fp": _FP * ~_TP}
    else:
        steps = {"tp": _TP.cast(pl.Int64), "fp": (~_TP).cast(pl.Int64)}
    if rows.sampled:
        steps |= {VARIANCES[cell]: step * _FP for cell, step in steps.items()}

    if thresholds is not None:
        cuts = pl.Series(_read_thresholds(thresholds))
        scores = frame.select(as_expr(score, "score")).collect_schema().dtypes()[0]
        rounded = pl.select(like_scores(pl.lit(cuts), pl.lit(None, scores))).to_series()
        binned = _bin(kept.with_columns(**steps), keys, list(steps), cuts, rounded)
        return groups.named(_accumulate(binned, groups, rows).drop_nulls("threshold"))
    if keys or weighted:
        descending = [False] * len(keys) + [True]
        kept = kept.sort(*keys, _THRESHOLD, descending=descending, nulls_last=True)
    else:  # sorting bare numbers and merging is much faster than sorting rows
        positives, negatives = (
            kept.filter(member).select((-_THRESHOLD).sort(), tp=pl.lit(label))
            for member, label in ((_TP, True), (~_TP, False))
        )
        kept = positives.merge_sorted(negatives, "threshold").with_columns(-_THRESHOLD)
    ties = map(pl.col, (*keys, "threshold"))
    last_of_tie = pl.any_horizontal(key.ne_missing(key.shift(-1)) for key in ties)
    return groups.named(_accumulate(kept.with_columns(**steps), groups, rows).filter(last_of_tie))


def _accumulate(steps: pl.LazyFrame, groups: Groups, rows: Rows) -> pl.LazyFrame:
    def rest(step: pl.Expr) -> pl.Expr:
        if rows.weight is None:
            return step.sum() - step.cum_sum()
        # A total less a running sum would leave rounding error where 0 belongs.
        return step.cum_sum(reverse=True).shift(-1, fill_value=0)

    def table(names: Sequence[str]) -> list[pl.Expr]:
        tp, fp = map(pl.col, names[:2])
        cells = (tp.cum_sum(), fp.cum_sum(), rest(tp), rest(fp))
        return [groups.within(cell).alias(name) for name, cell in zip(names, cells, strict=True)]

    evidence = table(list(VARIANCES.values())) if rows.sampled else []
    return steps.select(*groups.keys, _THRESHOLD, *table(CELLS), *evidence)


def _read_thresholds(thresholds: Iterable[float]) -> list[float]:
    values = list(thresholds) if isinstance(thresholds, Iterable) else []
    if not values or not all(is_number(value) and not math.isnan(value) for value in values):
        raise OptionError(
            f"`thresholds=` must be a list of one or more numbers, got {thresholds!r}"
        )
    return sorted({float(value) for value in values})


def _reached(thresholds: list[float]) -> pl.Expr:
    """How many thresholds each score reaches. `search_sorted` would end the streaming."""
    finite = [value for value in thresholds if math.isfinite(value)]
    if not finite:
        place = pl.lit(0)
    elif hasattr(pl.Expr, "bin_intervals"):
        place = _THRESHOLD.bin_intervals(finite, labels=False)
    else:  # Polars 1.x
        names = [str(number) for number in range(len(finite) + 1)]
        place = (
            _THRESHOLD.cut(finite, labels=names, left_closed=True)
            .cast(pl.Enum(names))
            .to_physical()
        )
    ends = (value <= _THRESHOLD for value in thresholds if math.isinf(value))
    return sum(ends, place.cast(pl.Int64))


def _bin(
    steps: pl.LazyFrame, keys: list[str], summed: list[str], cuts: pl.Series, rounded: pl.Series
) -> pl.LazyFrame:
    """Each group's sums from each threshold up to the next. Null stands for below them all."""
    distinct = rounded.unique(maintain_order=True)
    sums = (
        steps.with_columns(fn=_reached(distinct.to_list()))
        .group_by(*keys, "fn")
        .agg(pl.col(summed).sum())
    )
    # Of thresholds that round to one score, the highest gets the rows, and so the others do too.
    place = pl.when(rounded.is_last_distinct()).then(rounded.rank("dense").cast(pl.Int64))
    grid = (
        pl.select(threshold=cuts, fn=place)
        .vstack(pl.select(threshold=None, fn=pl.lit(0, pl.Int64)))
        .lazy()
    )
    if keys:
        grid = sums.select(keys).unique().join(grid, how="cross")
    return (
        grid.join(sums, on=[*keys, "fn"], how="left", nulls_equal=True)
        .with_columns(pl.col(summed).fill_null(0))
        .sort(*keys, "threshold", descending=[False] * len(keys) + [True], nulls_last=True)
    )
