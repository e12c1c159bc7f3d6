"""Checks that the rows with a truth are the sample that `evaluate` takes them for.

It assumes that truths are missing at random. An audit assumes that only among rows with the same
prediction and stratum. Both can be tested, since the unchecked rows have predictions.
"""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from polars_prevalence._classifiers.arguments import name_of
from polars_prevalence._classifiers.audited import PREDICTION_NAMES, sampled_by
from polars_prevalence._classifiers.combined_rows import CombinedRows
from polars_prevalence._classifiers.predictions import HAS_WEIGHT, ROW_COUNT, TRUTH, WEIGHT
from polars_prevalence._errors import prefixed, rows_text, warn
from polars_prevalence._rows.missing_rows import Gaps, refuse_gaps
from polars_prevalence._rows.sampling import STRATUM
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.groups import Groups


def refuse_missing_rows(rows: CombinedRows, model: str, *, is_audit: bool) -> None:
    """Raise if, in any group, truths are missing by a model's result or its results by truth.

    An audit allows for its predictions and strata, so only its scores can show anything more.
    """
    predictions = rows.predictions
    if is_audit and not predictions.score:
        return
    truth = pl.col(TRUTH)
    result = rows.score(model) if predictions.score else rows.is_called_positive(model)
    gaps = Gaps(truth.is_null(), result.is_null())
    if predictions.indeterminate is not None:
        gaps = gaps._replace(result=gaps.result & ~rows.is_indeterminate(model))
    if model in predictions.row_thresholds:
        gaps = gaps._replace(result=rows.is_called_positive(model).is_null())
    is_left_out = gaps.truth | gaps.result
    if predictions.sampling.has_sampling_weights:
        is_left_out |= pl.col(WEIGHT).fill_null(0) == 0
    if not rows.frame.select(is_left_out.any()).item():
        return

    sampling = rows.rows.sampling
    if predictions.sampling.weight is None:
        sampling = replace(sampling, weight=None)  # it would be the number of merged rows
    elif predictions.is_tallied:  # the sum of missing weights is 0
        sampling = replace(sampling, weight=pl.when(pl.col(HAS_WEIGHT).is_not_null()).then(WEIGHT))
    refusal = refuse_gaps(
        truth,
        result,
        "scores" if predictions.score else "calls",
        sampling,
        gaps=gaps,
        rows=pl.col(ROW_COUNT) if predictions.is_tallied else None,
        is_audit=is_audit,
    )
    frame = rows.frame.lazy()
    alike = Groups(frame, [*predictions.keys, *(sampled_by(rows) if is_audit else ())])
    with prefixed(repr(model)):
        collect(alike.aggregate(frame.with_columns(alike.exprs), refusal), in_memory=True)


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
