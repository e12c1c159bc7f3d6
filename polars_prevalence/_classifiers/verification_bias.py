"""Warnings for when the rows that have a truth are not the random sample that is assumed.

`evaluate` assumes that truths are missing at random. An audit assumes that only among rows with
the same prediction and stratum. Both can be tested, since the unchecked rows have predictions.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from polars_prevalence._classifiers.arguments import name_of
from polars_prevalence._classifiers.audited import PREDICTION_NAMES, sampled_by
from polars_prevalence._classifiers.combined_rows import CombinedRows
from polars_prevalence._classifiers.predictions import TRUTH
from polars_prevalence._errors import rows_text, warn
from polars_prevalence._rows.sampling import STRATUM
from polars_prevalence._tables.frames import collect

# A warning needs p < 0.01, and one kind of row to be checked this many times as often as the other.
_CRITICAL_CHI_SQUARE = 6.63
_NOTABLE_RATIO = 1.05


class _SharesChecked(NamedTuple):
    """The shares of two kinds of row that have a truth."""

    high: float  # of the rows with the positive result, or the more positive scores
    low: float


def warn_of_partial_verification(rows: CombinedRows, model: str, *, has_calls: bool) -> None:
    """Warn if rows with one prediction have a truth more often than the others in their group.

    Without calls, the scores are split at their median.
    """
    if not rows.frame[TRUTH].has_nulls() or rows.predictions.sampling.has_sampling_weights:
        return  # sampling weights are the caller's own correction
    groups = [pl.col(key) for key in rows.predictions.keys]
    if has_calls:
        is_high = rows.is_called_positive(model)
        high = "with a positive result"
        low = "with a negative one"
        remedy = "`audit=True`"
    else:
        is_high = _is_above_median(rows.score(model), groups)
        high = "with the more positive scores"
        low = "with the less positive"
        remedy = "`audit=True` and `threshold=`"
    if rows.predictions.sampling.cluster is not None:  # which an audit cannot allow for
        remedy = "`weight=`, as 1 over each row's chance of being checked"
    shares = _unequal_checking(rows, is_high, groups)
    if shares is None:
        return
    is_unchecked = pl.col(TRUTH).is_null() & is_high.is_not_null()
    unchecked = round(rows.frame.select(rows.number_of(is_unchecked)).item())
    warn(
        f"leaving out the {rows_text(unchecked)} without a truth biases the result for {model!r}: "
        f"{shares.high:.0%} of the rows {high} have a truth, and {shares.low:.0%} of those {low}. "
        f"To allow for that, give {remedy}"
    )


def warn_of_checks_by_score(rows: CombinedRows, model: str) -> None:
    """Warn if an audit's checks depend on a model's score, beyond its predictions and strata."""
    if not (rows.predictions.score and rows.frame[TRUTH].has_nulls()):
        return
    alike = [*map(pl.col, rows.predictions.keys), *sampled_by(rows)]
    shares = _unequal_checking(rows, _is_above_median(rows.score(model), alike), alike)
    if shares is not None:
        warn(
            f"the audit of {model!r} is biased: among rows with the same prediction and stratum, "
            f"{shares.high:.0%} of those with the more positive scores were checked, and "
            f"{shares.low:.0%} of the rest. Give the band of the score that decided it as `strata=`"
        )


def warn_of_unchecked_strata(rows: CombinedRows) -> None:
    """Warn if no row was checked among those that are alike in all that an audit allows for."""
    predictions = rows.predictions
    if not rows.frame[TRUTH].has_nulls():
        return
    alike = sampled_by(rows)
    is_used = pl.any_horizontal(map(rows.has_result, predictions.models))
    sizes = rows.frame.lazy().filter(is_used).group_by(*predictions.keys, *alike)
    counted = sizes.agg(
        rows=rows.number_of(pl.col(TRUTH).is_null()),
        checked=rows.number_of(pl.col(TRUTH).is_not_null()),
    )
    unchecked = collect(counted.filter(pl.col("rows") > 0, checked=0), in_memory=True)
    if unchecked.is_empty():
        return

    example = unchecked.sort(pl.exclude("rows", "checked")).row(0, named=True)
    names = dict(zip(predictions.keys, predictions.group_names, strict=True))
    if STRATUM in predictions.design:
        names[STRATUM] = name_of(predictions.design[STRATUM])
    facts = [f"{name!r} is {example[stored_as]!r}" for stored_as, name in names.items()]
    for model in predictions.models:
        code = example[predictions.model_column(model)]
        facts.append(f"{model!r} is {'missing' if code is None else PREDICTION_NAMES[code]}")
    others = f" (one of {unchecked.height:,} such sets of rows)" if unchecked.height > 1 else ""
    remedy = "Check some of those rows"
    if STRATUM in predictions.design:
        remedy += ", or merge strata"
    if len(predictions.models) > 1:
        remedy += ", or leave out any model that did not decide which rows were checked"
    warn(
        f"there is no truth for the {rows_text(round(example['rows']))} where "
        f"{' and '.join(facts)}{others}, so the metrics that depend on them are null. {remedy}"
    )


def _is_above_median(scores: pl.Expr, within: Sequence[pl.Expr]) -> pl.Expr:
    median = scores.median()
    return scores > (median.over(within) if within else median)


def _unequal_checking(
    rows: CombinedRows, is_high: pl.Expr, within: Sequence[pl.Expr]
) -> _SharesChecked | None:
    """Return the shares of high and of low rows that were checked, if they clearly differ.

    Rows are compared only with those that are equal in `within`, by Mantel and Haenszel's (1959)
    test. The shares are averaged with that method's weights.
    """
    layers = {f"layer{number}": layer for number, layer in enumerate(within)}
    frame = rows.frame.lazy().with_columns(is_high=is_high, **layers)
    is_checked = pl.col(TRUTH).is_not_null()
    kinds = {
        "high": pl.col("is_high"),
        "low": ~pl.col("is_high"),
        "high_checked": pl.col("is_high") & is_checked,
        "low_checked": ~pl.col("is_high") & is_checked,
    }
    counts = {name: rows.number_of(kind).cast(pl.Float64) for name, kind in kinds.items()}
    tables = frame.group_by(*layers).agg(**counts) if layers else frame.select(**counts)

    size = pl.col("high") + pl.col("low")
    weight = pl.col("high") * pl.col("low") / size
    share = (pl.col("high_checked") + pl.col("low_checked")) / size
    sums = tables.filter(pl.col("high") > 0, pl.col("low") > 0, size > 1).select(
        weight=weight.sum(),
        high=(weight * pl.col("high_checked") / pl.col("high")).sum(),
        low=(weight * pl.col("low_checked") / pl.col("low")).sum(),
        variance=(weight * share * (1 - share) * size / (size - 1)).sum(),
    )
    total_weight, high, low, variance = collect(sums, in_memory=True).row(0)
    is_significant = variance > 0 and (high - low) ** 2 / variance >= _CRITICAL_CHI_SQUARE
    if not is_significant or max(high, low) < _NOTABLE_RATIO * min(high, low):
        return None
    return _SharesChecked(high / total_weight, low / total_weight)
