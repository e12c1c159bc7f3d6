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

A row that lacks its sampling weight is left out too, so it counts as one that lacks its truth.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._rows.aggregations import aggregated, named_struct, of_aggregations
from polars_prevalence._rows.sampling import CLUSTER, CheckedSampling
from polars_prevalence._tables.groups import Groups

_CRITICAL_VALUE = 28
_FEW_CLUSTERS = 20  # k clusters give a rough design effect, so it is raised by this over k
_NOTABLE_GAP = math.log(1.05)
_UNCHANGED_GAP = 0.9  # weights that leave this much of the gap do not explain it

_KEY, _SIZE, _IS_KEPT = map(aggregated, ("key", "size", "is_kept"))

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
    pair_matters: pl.Expr | None = None,
) -> pl.Expr:
    """Return an aggregation that raises if rows are not missing at random, and is otherwise null.

    It does next to nothing in a group without gaps, which by default are the nulls. If rows that
    are alike were merged, `rows` says how many each stands for, and the weights are their sums.
    With `is_audit`, the rows are those of an audit that share their predictions and stratum.
    With the aggregation `pair_matters`, the truth is another test's result, and only the groups
    where that holds are checked.
    """
    if gaps is None:
        gaps = Gaps(truth.is_null(), result.is_null())
    if sampling.has_sampling_weights and sampling.weight is not None:
        gaps = gaps._replace(truth=gaps.truth | sampling.weight.is_null())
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
    row = named_struct({name: each for name, each in columns.items() if each is not None})
    has_gaps = (gaps.truth | gaps.result).any()
    gathered = row.filter(has_gaps if pair_matters is None else has_gaps & pair_matters).implode()

    size = aggregated("lacks_truth").is_not_null() if rows is None else aggregated("rows")
    if sampling.has_sampling_weights:
        # A row that was never checked need not have a weight.
        is_incomplete = aggregated("lacks_truth") | aggregated("lacks_result")
        size = pl.when((aggregated("weight") > 0).fill_null(is_incomplete)).then(size)
    elif sampling.weight is not None:
        size = aggregated("weight")

    def sides(key: str, key_kind: Results, gap: str, words: _Words) -> pl.Expr:
        sized = {"key": aggregated(key), "size": size.cast(pl.Float64), "is_kept": ~aggregated(gap)}
        table = _with_fields(aggregated("rows"), **sized)
        is_usable = _KEY.is_not_null() & (_SIZE > 0)
        table = table.list.eval(pl.element().filter(is_usable))
        return _sums_of_sides(_split_at_clearest(table, key_kind), sampling, words)

    truth_kind: Results = "classes" if kind == "classes" else "calls"
    if is_audit:
        splits = [sides("result", kind, "lacks_truth", _OF_AUDITS)]
    else:
        words = (_of_missing_truths(kind, sampling), _of_missing_results(kind))
        of_truths, of_results = words if pair_matters is None else (_OF_PAIRS, _OF_PAIRS)
        splits = [
            sides("result", kind, "lacks_truth", of_truths),
            sides("truth", truth_kind, "lacks_result", of_results),
        ]
    # Without `max`, Polars would repeat the gathered rows for every row that the result meets.
    return of_aggregations([{"rows": gathered}], _refusal(splits, sampling)).max()


def refuse_gaps_in_calls(
    count: Callable[[Callable[..., pl.Expr]], pl.Expr], gaps: Gaps, sampling: CheckedSampling
) -> pl.Expr:
    """Return `refuse_gaps` for calls without sampling weights or clusters, as sums that stream.

    `count` applies an aggregation to the rows' truths and calls. Only two of the sums cost anything
    in rows without gaps, since the others filter first.
    """

    def number(condition: pl.Expr, among: pl.Expr | None = None) -> pl.Expr:
        amounts = condition if sampling.weight is None else pl.when(condition).then(sampling.weight)
        if among is not None:  # `when` reads no label if no row is among these
            amounts = pl.when(among).then(amounts).filter(among)
        return amounts.sum().cast(pl.Float64)

    has_gap = gaps.truth | gaps.result
    sums = {
        "all": (pl.len() if sampling.weight is None else sampling.weight.sum()).cast(pl.Float64),
        "incomplete": number(has_gap, has_gap),
        "no_truth": count(lambda _, called: number(called.is_not_null(), gaps.truth)),
        "no_result": number(~gaps.truth, gaps.result),
        "high_no_truth": count(lambda _, called: number(called, gaps.truth)),
        "high_no_result": count(lambda truth, _: number(truth, gaps.result)),
        "with_result": count(lambda _, called: number(called)),
        "with_truth": count(lambda truth, _: number(truth)),
    }

    def sides(key: str, lacking: str, words: _Words) -> pl.Expr:
        kept = aggregated("all") - aggregated("incomplete")
        high = aggregated(f"with_{key}")
        sizes = {
            "rows": kept + aggregated(f"no_{lacking}"),
            "kept": kept,
            "high": high,
            "high_kept": high - aggregated(f"high_no_{lacking}"),
        }
        return named_struct(sizes | words.fields)

    splits = [
        sides("result", "truth", _of_missing_truths("calls", sampling)),
        sides("truth", "result", _of_missing_results("calls")),
    ]
    return of_aggregations([sums], _refusal(splits, sampling))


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
        rows = rows.filter((weight > 0).fill_null(True)).with_columns(has_weight=weight > 0)
        keys = [*keys, "has_weight"]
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
    tally = tally.filter(truth.is_not_null(), result.is_not_null())
    return tally if sampling.weight is None else tally.filter("has_weight")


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


def _with_fields(table: pl.Expr, **fields: pl.Expr) -> pl.Expr:
    """Add fields to a list of rows."""
    return table.list.eval(pl.element().struct.with_fields(**fields))


def _split_at_clearest(table: pl.Expr, kind: Results) -> pl.Expr:
    """Make the `key` of a list of rows say which are on the high side of the clearest split."""
    if kind == "calls":
        return table
    table = table.list.eval(pl.element().sort_by(_KEY))
    kept = _SIZE * _IS_KEPT.cast(pl.Float64)
    summed = _from_each_run if kind == "scores" else _in_each_run
    statistic = _g_squared(_SIZE.sum(), kept.sum(), summed(_SIZE, _KEY), summed(kept, _KEY))
    cut = _KEY.filter(_starts_run(_KEY)).get(statistic.arg_max(), null_on_oob=True)
    return _with_fields(table, key=cut <= _KEY if kind == "scores" else cut == _KEY)


def _starts_run(keys: pl.Expr) -> pl.Expr:
    return keys.ne_missing(keys.shift())


def _from_each_run(values: pl.Expr, keys: pl.Expr) -> pl.Expr:
    """Sum some values from the start of each run of equal keys to the last row."""
    return values.cum_sum(reverse=True).filter(_starts_run(keys))


def _in_each_run(values: pl.Expr, keys: pl.Expr) -> pl.Expr:
    """Sum some values in each run of equal keys. Inside a list, `over` is far slower."""
    sums = _from_each_run(values, keys)
    return sums - sums.shift(-1, fill_value=0.0)


def _sums_of_sides(table: pl.Expr, sampling: CheckedSampling, words: _Words) -> pl.Expr:
    """Aggregate a list of rows to the struct that `_refusal` reads."""
    sums = {
        "rows": _SIZE.sum(),
        "kept": _SIZE.filter(_IS_KEPT).sum(),
        "high": _SIZE.filter(_KEY).sum(),
        "high_kept": _SIZE.filter(_KEY & _IS_KEPT).sum(),
    }
    if sampling.has_sampling_weights:
        for side, is_member in (("high", _KEY), ("low", ~_KEY)):
            for name in ("weight", "squares"):
                sums[f"{side}_{name}"] = aggregated(name).filter(is_member & _IS_KEPT).sum()
    if sampling.cluster is None:
        return table.list.agg(named_struct(sums | words.fields))

    def centred(values: pl.Expr) -> pl.Expr:
        values = values.cast(pl.Float64)
        return values - (_SIZE * values).sum() / _SIZE.sum()

    # The design effect is the variance of the two columns' covariance, from the clusters' shares of
    # it, over its variance among independent rows. Rows with no cluster are no cluster together.
    by_side, by_gap, cluster = map(aggregated, ("by_side", "by_gap", CLUSTER))
    table = _with_fields(table, by_side=centred(_KEY), by_gap=centred(_IS_KEPT))
    table = table.list.eval(pl.element().sort_by(cluster))  # nulls are first, and start no run
    independent = (_SIZE * by_side**2).sum() * (_SIZE * by_gap**2).sum() / _SIZE.sum()
    shares = _in_each_run(_SIZE * centred(by_side * by_gap), cluster)
    effect = (shares**2).sum() / independent
    effect *= 1 + _FEW_CLUSTERS / _starts_run(cluster).sum().clip(1)
    return table.list.agg(named_struct(sums | words.fields | {"design_effect": effect.clip(1)}))


def _g_squared(rows: pl.Expr, kept: pl.Expr, high: pl.Expr, high_kept: pl.Expr) -> pl.Expr:
    """Return the likelihood-ratio statistic for two sides having the same share of kept rows."""

    def sum_of_n_log_n(*sizes: pl.Expr) -> pl.Expr:
        size = pl.element()
        return pl.concat_list(sizes).list.eval(size * (size.abs() + 1e-300).log()).list.sum()

    cells = (high_kept, high - high_kept, kept - high_kept, rows - high - kept + high_kept)
    return 2 * (sum_of_n_log_n(*cells, rows) - sum_of_n_log_n(high, rows - high, kept, rows - kept))


class _Words(NamedTuple):
    """The parts of a refusal's message."""

    fault: str
    high_side: str
    remedy: str

    @property
    def fields(self) -> dict[str, pl.Expr]:
        """The parts as literals, by their names."""
        return {name: pl.lit(text) for name, text in self._asdict().items()}


_OF_AUDITS = _Words(
    "among rows with one prediction and stratum, truths are missing by score",
    "with the more positive scores",
    "Give the band of the score that decided which rows were checked as `strata=`",
)
_OF_PAIRS = _Words(
    "one test's results are missing by the other's",
    "that are positive on the other",
    "Drop the rows that needed the second test and lack it, or give them a result",
)


def _refusal(splits: Sequence[pl.Expr], sampling: CheckedSampling) -> pl.Expr:
    """Apply the rule to structs of `_Words` and the sums that `_sums_of_sides` gives."""
    rows, kept, high, high_kept = map(aggregated, ("rows", "kept", "high", "high_kept"))
    low = rows - high
    high_share = high_kept / high
    low_share = (kept - high_kept) / low
    gap = (high_share / low_share).log().abs()
    design_effect = 1 if sampling.cluster is None else aggregated("design_effect")
    is_biased = (gap > _NOTABLE_GAP) & (
        _g_squared(rows, kept, high, high_kept) > _CRITICAL_VALUE * design_effect
    )

    if sampling.has_sampling_weights:
        # If each weight is 1 over the chance of being kept, a side's weights add up to its rows.
        high_weight, low_weight = aggregated("high_weight"), aggregated("low_weight")
        remaining = (high_weight / high / (low_weight / low)).log().abs()
        variance = aggregated("high_squares") / high_weight**2 - 1 / high
        variance += aggregated("low_squares") / low_weight**2 - 1 / low
        is_clear = (remaining > _NOTABLE_GAP) & (remaining**2 > _CRITICAL_VALUE * variance)
        is_biased &= is_clear | (remaining >= _UNCHANGED_GAP * gap)

    def percent(share: pl.Expr) -> pl.Expr:
        return (100 * share).round(1).cast(pl.String).str.strip_suffix(".0")

    fault, high_side, remedy = map(aggregated, _Words._fields)
    unexplained = ", which the weights do not make up for" if sampling.has_sampling_weights else ""
    message = pl.format(
        f", as {{}}: {{}}% of the rows {{}} have one, and {{}}% of the rest{unexplained}. {{}}",
        *(fault, percent(high_share), high_side, percent(low_share), remedy),
    )
    refusal = fail_where(is_biased, "leaving out incomplete rows would bias the figures", message)
    return pl.concat_list(splits).list.eval(refusal).list.first()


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
    if sampling.has_sampling_weights:
        remedy += ". A row without a weight counts as unchecked"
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
