"""Refuse to leave out rows whose truth is missing by their result, or their result by their truth.

Leaving out incomplete rows is harmless only if they are missing at random. That can be tested. The
rows that have one column are split in two by it, and the two sides are compared in the share that
has the other column too. They are refused if all of these hold:

- The shares differ by a factor of 1.05 or more.
- The likelihood-ratio statistic G² of that 2×2 table is over 28, after it is divided by the design
  effect of any clusters. Scores and classes are split wherever G² is greatest. By chance, one split
  gets there once in 8 million times, and the greatest of all the cuts of a score under once in
  10,000.
- Any sampling weights fail to restore the balance of the two sides.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._rows.aggregations import aggregated, of_aggregations
from polars_prevalence._rows.list_struct import Fields, ListFrame, list_items, summarise
from polars_prevalence._rows.sampling import CLUSTER, CheckedSampling
from polars_prevalence._tables.groups import Groups

_CRITICAL_VALUE = 28
_FEW_CLUSTERS = 20  # k clusters give a rough design effect, so it is raised by this over k
_NOTABLE_GAP = math.log(1.05)
_UNCHANGED_GAP = 0.9  # weights that leave this much of the gap do not explain it

Results: TypeAlias = Literal["calls", "scores", "classes"]
"""What the results are: Booleans, numbers of which higher is more positive, or any labels."""


class Gaps(NamedTuple):
    """Whether each row lacks its truth, and whether it lacks its result."""

    truth: pl.Expr
    result: pl.Expr


def refuse_gaps(
    truth: pl.Expr,
    result: pl.Expr,
    kind: Results,
    sampling: CheckedSampling,
    *,
    gaps: Gaps | None = None,
    rows: pl.Expr | None = None,
    is_audit: bool = False,
) -> pl.Expr:
    """Return an aggregation that raises if rows are not missing at random, and is otherwise null.

    It does next to nothing in a group without gaps, which by default are the nulls. If rows that
    are alike were merged, `rows` says how many each stands for, and the weights are their sums.
    With `is_audit`, the rows are those of an audit that share their predictions and stratum.
    """
    if gaps is None:
        gaps = Gaps(truth.is_null(), result.is_null())
    columns = {
        "truth": truth,
        "result": result,
        "lacks_truth": gaps.truth,
        "lacks_result": gaps.result,
        "rows": rows,
        "weight": sampling.weight,
        "squares": sampling.squared_weight,
        CLUSTER: sampling.cluster,
    }
    row = pl.struct(each.alias(name) for name, each in columns.items() if each is not None)
    # Unlike a filter, a slice costs nothing for each row.
    length = (gaps.truth | gaps.result).any().cast(pl.Int64) * pl.len()
    steps: list[Fields] = [{"gathered": row.slice(0, length).implode()}]

    def gathered(name: str) -> pl.Expr:
        return list_items("gathered").struct.field(name)

    size = gathered("lacks_truth").is_not_null() if rows is None else gathered("rows")
    if sampling.has_sampling_weights:
        # A row that was never checked need not have a weight.
        is_incomplete = gathered("lacks_truth") | gathered("lacks_result")
        size = pl.when((gathered("weight") > 0).fill_null(is_incomplete)).then(size)
    elif sampling.weight is not None:
        size = gathered("weight")
    design = {
        name: gathered(name) for name in ("weight", "squares", CLUSTER) if columns[name] is not None
    }

    def refuse(key: str, key_kind: Results, gap: str, words: _Words) -> None:
        read = {"key": gathered(key), "is_complete": ~gathered(gap), "size": size.cast(pl.Float64)}
        table = ListFrame([]).select(read | design)
        table = table.filter(list_items("key").is_not_null() & (list_items("size") > 0))
        table = _with_sums_of_sides(_with_sides(table, key_kind), sampling)
        steps.extend([*table.steps, {f"by_{key}": _refusal(pl.field, sampling, words)}])

    if is_audit:
        refuse("result", kind, "lacks_truth", _OF_AUDITS)
        return summarise(steps, pl.field("by_result"))
    refuse("result", kind, "lacks_truth", _of_missing_truths(kind, sampling))
    truth_kind: Results = "classes" if kind == "classes" else "calls"
    refuse("truth", truth_kind, "lacks_result", _of_missing_results(kind))
    return summarise(steps, pl.coalesce(pl.field("by_result"), pl.field("by_truth")))


def refuse_gaps_in_calls(
    count: Callable[[Callable[..., pl.Expr], pl.Expr | None], pl.Expr],
    gaps: Gaps,
    sampling: CheckedSampling,
) -> pl.Expr:
    """Return `refuse_gaps` for calls without sampling weights or clusters, as sums that stream.

    `count` gives the number of rows that meet a condition on their truth and their call: among
    some rows, or else all.
    """

    def amounts(condition: pl.Expr) -> pl.Expr:
        if sampling.weight is None:
            return condition
        return pl.when(condition).then(sampling.weight)

    def refuse(position: int, words: _Words) -> pl.Expr:
        has_key = ~gaps[position]
        is_gap = gaps[1 - position]
        sums = {
            "all": amounts(has_key).sum(),
            "lost": amounts(has_key & is_gap).filter(is_gap).sum(),
            "high": count(lambda *labels: labels[position], None),
            "high_lost": count(lambda *labels: labels[position], is_gap),
        }
        every, lost, high, high_lost = map(aggregated, sums)
        sides = {
            "high": high,
            "low": every - high,
            "high_kept": high - high_lost,
            "low_kept": every - high - (lost - high_lost),
        }
        floats = {name: value.cast(pl.Float64) for name, value in sums.items()}
        return of_aggregations([floats, sides], _refusal(aggregated, sampling, words))

    return pl.coalesce(
        refuse(1, _of_missing_truths("calls", sampling)), refuse(0, _of_missing_results("calls"))
    )


def checked_tally(
    rows: pl.LazyFrame,
    groups: Groups,
    sampling: CheckedSampling,
    *,
    keys: list[str],
    truth: pl.Expr,
    result: pl.Expr,
    kind: Results,
    sums: Mapping[str, pl.Expr] | None = None,
) -> pl.LazyFrame:
    """Merge the rows that are equal in some keys, apply `refuse_gaps`, and drop incomplete rows.

    The frame has the groups' keys and `sampling.columns`. The truth and the result must follow from
    `keys`. The tally has those, any cluster, `sums`, ``rows``, and under weights the sums of the
    ``weight`` and of its ``squares``. It streams.
    """
    weight = pl.col("weight")
    totals = {"rows": pl.len().cast(pl.Int64), **(sums or {})}
    if sampling.weight is not None:
        rows = rows.filter((weight > 0).fill_null(truth.is_null() | result.is_null()))
        totals |= {"weight": weight.sum(), "squares": (weight * weight).sum()}
    clusters = [] if sampling.cluster is None else [CLUSTER]
    tally = rows.group_by(*groups.keys, *clusters, *keys).agg(**totals)
    merged = CheckedSampling(
        weight=None if sampling.weight is None else pl.when(weight > 0).then(weight),
        squared_weight=pl.col("squares") if sampling.has_sampling_weights else None,
        cluster=pl.col(CLUSTER) if clusters else None,
    )
    refusal = refuse_gaps(truth, result, kind, merged, rows=pl.col("rows"))
    tally = tally.filter(groups.within(refusal).is_null())
    return tally.filter(truth.is_not_null(), result.is_not_null())


def tally_by_bin(
    rows: pl.LazyFrame,
    groups: Groups,
    sampling: CheckedSampling,
    bin_number: pl.Expr,
    carried: Sequence[str] = (),
    **sums: pl.Expr,
) -> pl.LazyFrame:
    """Return the `checked_tally` of each ``bin`` of the scores, counted from 0, and ``truth``."""
    # One small key is far quicker to group by than two. A missing value is 0 in its digit.
    bin_digit = (bin_number.cast(pl.Int32) + 1).fill_null(0)
    truth_digit = (pl.col("truth").cast(pl.Int32) + 1).fill_null(0)
    key = pl.col("bin_and_truth")
    truth = pl.when(key % 3 > 0).then(key % 3 == 2)
    number = pl.when(key >= 3).then(key.cast(pl.Int64) // 3 - 1)
    tally = checked_tally(
        rows.with_columns(bin_and_truth=bin_digit * 3 + truth_digit),
        groups,
        sampling,
        keys=[*carried, "bin_and_truth"],
        truth=truth,
        result=number,
        kind="scores",
        sums=sums,
    )
    return tally.with_columns(truth=truth, bin=number)


def _with_sides(table: ListFrame, kind: Results) -> ListFrame:
    """Split the rows by their key, in the column `is_high`: at the clearest of all the splits."""
    key = list_items("key")
    is_high = key
    steps = table.steps
    if kind != "calls":
        table = table.sort(["key"])
        size = list_items("size")
        amounts = {"run": size, "run_kept": size * list_items("is_complete").cast(pl.Float64)}
        # `sum_by` replaces its key by one for each run, and the rows still need theirs.
        runs = table.select({"cut": key}).sum_by(["cut"], amounts)
        every, kept = map(list_items, amounts)
        high, high_kept = every, kept
        if kind == "scores":
            high, high_kept = every.cum_sum(reverse=True), kept.cum_sum(reverse=True)
        sides = {
            "high": high,
            "low": every.sum() - high,
            "high_kept": high_kept,
            "low_kept": kept.sum() - high_kept,
        }
        runs = runs.select(sides).select({"statistic": _g_squared(*map(list_items, sides))})
        statistic = list_items("statistic")
        cut = list_items("cut").filter(statistic == statistic.max()).first()
        is_high = key >= cut if kind == "scores" else key == cut
        steps = runs.steps
    return ListFrame([*steps, {"is_high": is_high.implode()}], [*table.columns, "is_high"])


def _with_sums_of_sides(table: ListFrame, sampling: CheckedSampling) -> ListFrame:
    """Add the fields that `_refusal` reads."""
    size, is_high, is_complete = map(list_items, ("size", "is_high", "is_complete"))
    sums = {}
    for side, is_member in (("high", is_high), ("low", ~is_high)):
        sums[side] = size.filter(is_member).sum()
        sums[f"{side}_kept"] = size.filter(is_member & is_complete).sum()
        if sampling.has_sampling_weights:
            for name in ("weight", "squares"):
                sums[f"{side}_{name}"] = list_items(name).filter(is_member & is_complete).sum()
    if sampling.cluster is None:
        return ListFrame([*table.steps, sums])

    def centred(values: pl.Expr) -> pl.Expr:
        values = values.cast(pl.Float64)
        return values - (size * values).sum() / size.sum()

    # The design effect is the variance of the two columns' covariance, from the clusters' shares of
    # it, over its variance among independent rows. Rows with no cluster are no cluster together.
    table = ListFrame([*table.steps, sums]).select(
        {"by_side": centred(is_high), "by_gap": centred(is_complete)}
    )
    by_side, by_gap = map(list_items, table.columns)
    independent = (size * by_side**2).sum() * (size * by_gap**2).sum() / size.sum()
    table = ListFrame([*table.steps, {"independent": independent}])
    shares = table.select({CLUSTER: list_items(CLUSTER), "share": size * centred(by_side * by_gap)})
    shares = shares.filter(list_items(CLUSTER).is_not_null()).sort([CLUSTER])
    totals = shares.sum_by([CLUSTER], {"share": list_items("share")})
    effect = (list_items("share") ** 2).sum() / pl.field("independent")
    effect *= 1 + _FEW_CLUSTERS / list_items("share").len().clip(lower_bound=1)
    return ListFrame([*totals.steps, {"design_effect": effect.clip(lower_bound=1)}])


def _g_squared(high: pl.Expr, low: pl.Expr, high_kept: pl.Expr, low_kept: pl.Expr) -> pl.Expr:
    """Return the likelihood-ratio statistic for two sides having the same share of kept rows."""

    def times_log(size: pl.Expr) -> pl.Expr:
        return size * (size.abs() + 1e-300).log()  # 0 for a size of 0

    high_lost = high - high_kept
    low_lost = low - low_kept
    cells = [high_kept, high_lost, low_kept, low_lost, high + low]
    margins = [high, low, high_kept + low_kept, high_lost + low_lost]
    return 2 * (
        pl.sum_horizontal(map(times_log, cells)) - pl.sum_horizontal(map(times_log, margins))
    )


class _Words(NamedTuple):
    """The parts of a refusal's message."""

    fault: str
    high_side: str
    remedy: str


_OF_AUDITS = _Words(
    "among rows with one prediction and stratum, truths are missing by score",
    "with the more positive scores",
    "Give the band of the score that decided which rows were checked as `strata=`",
)


def _refusal(field: Callable[[str], pl.Expr], sampling: CheckedSampling, words: _Words) -> pl.Expr:
    """Return the rule, on the fields of a struct: each side's number of rows, and of kept ones."""
    high, low, high_kept, low_kept = map(field, ("high", "low", "high_kept", "low_kept"))
    high_share = high_kept / high
    low_share = low_kept / low
    gap = (high_share / low_share).log().abs()
    design_effect = 1 if sampling.cluster is None else field("design_effect")
    is_biased = (high > 0) & (low > 0) & (gap > _NOTABLE_GAP)
    is_biased &= _g_squared(high, low, high_kept, low_kept) > _CRITICAL_VALUE * design_effect

    if sampling.has_sampling_weights:
        # If each weight is 1 over the chance of being kept, a side's weights add up to its rows.
        high_weight, low_weight = field("high_weight"), field("low_weight")
        remaining = (high_weight / high / (low_weight / low)).log().abs()
        variance = field("high_squares") / high_weight**2 - 1 / high
        variance += field("low_squares") / low_weight**2 - 1 / low
        is_clear = (remaining > _NOTABLE_GAP) & (remaining**2 > _CRITICAL_VALUE * variance)
        is_biased &= is_clear | (remaining >= _UNCHANGED_GAP * gap)

    def percent(share: pl.Expr) -> pl.Expr:
        return (100 * share).round(1).cast(pl.String).str.strip_suffix(".0")

    unexplained = ", which the weights do not make up for" if sampling.has_sampling_weights else ""
    return fail_where(
        is_biased,
        words.fault,
        ": " + percent(high_share) + f"% of the rows {words.high_side} have one, and ",
        percent(low_share) + f"% of the rest{unexplained}. Leaving the others out would bias the ",
        pl.lit(f"figures. {words.remedy}"),
    )


def _of_missing_truths(kind: Results, sampling: CheckedSampling) -> _Words:
    """Word the refusal, with the remedies that go with these results and this design."""
    remedies = []
    if kind != "classes" and not sampling.has_sampling_weights and sampling.cluster is None:
        remedies.append("use evaluate with `audit=True`")
        if kind == "scores":
            remedies[0] += " and `threshold=`"
    if not sampling.has_frequencies:
        remedies.append("let `weight=` be 1 over each row's chance of being checked")
    remedy = "To describe only the checked rows, drop the others first"
    if remedies:
        assumption = "If the result alone decided which rows were checked, and otherwise chance"
        remedy = f"{assumption}, {', or '.join(remedies)}. {remedy}"
    sides = {
        "calls": "with a positive result",
        "scores": "with the more positive scores",
        "classes": "of one predicted class",
    }
    return _Words("truths are missing by result", sides[kind], remedy)


def _of_missing_results(kind: Results) -> _Words:
    fillers = {
        "calls": "the negative label",
        "scores": "-inf, or inf if lower scores are positive, or 0 for a probability",
        "classes": "a class of its own",
    }
    remedy = (
        f"If no result means that nothing was found, fill it with {fillers[kind]}. "
        "To describe only the rows with a result, drop the others first"
    )
    side = "of one true class" if kind == "classes" else "with a positive truth"
    return _Words("results are missing by truth", side, remedy)
