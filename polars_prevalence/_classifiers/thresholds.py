"""The thresholds of `evaluate`: given for each model, or chosen by a rule."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import polars as pl

from polars_prevalence._classifiers.best_threshold import best_threshold
from polars_prevalence._classifiers.combined_rows import CombinedRows
from polars_prevalence._classifiers.prevalences import Scenario
from polars_prevalence._classifiers.sweep import count_at_every_score
from polars_prevalence._errors import OptionError, listing, log, rows_text
from polars_prevalence._evidence.count_table import VARIANCES
from polars_prevalence._graph.inputs import read_number
from polars_prevalence._limits.methods import Method
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import as_list, collect
from polars_prevalence._tables.groups import Groups

Threshold: TypeAlias = float | Column
"""A number, or a column that has each row's threshold."""

Thresholds: TypeAlias = Threshold | Sequence[Threshold] | Mapping[str, Threshold]
"""One threshold for all the models, or one for each: in their order, or by their names."""


def threshold_of_each(models: Sequence[str], given: Thresholds) -> dict[str, Threshold]:
    """Check the argument `threshold=`, and return each model's."""
    if isinstance(given, Mapping):
        if set(given) != set(models):
            raise OptionError(
                f"`threshold=` names {listing(given) or 'no model'}, but the models are "
                f"{listing(models)}: give one for each"
            )
        values = [given[model] for model in models]
    else:
        values = as_list(given)
        if len(values) == 1:
            values *= len(models)
    if len(values) != len(models):
        raise OptionError(
            f"there are {len(values)} thresholds for {listing(models)}: give one `threshold=` for "
            "all the models, or one for each, in their order"
        )
    for value in values:
        if not isinstance(value, str | pl.Expr):
            read_number(value, "threshold")
    return dict(zip(models, values, strict=True))


@dataclass(frozen=True, kw_only=True)
class ThresholdRule:
    """A rule for choosing a threshold. `best_threshold` describes the fields."""

    maximize: str | None
    minimize: str | None
    at_least: Mapping[str, float] | None
    at_most: Mapping[str, float] | None
    confidence: float | None
    method: Method | None

    def choose(self, rows: CombinedRows, model: str, scenario: Scenario) -> pl.DataFrame:
        """Return each group's best threshold, and the counts and evidence there."""
        keys = rows.predictions.keys
        has_bars = bool(self.at_least or self.at_most)
        uses_limits = has_bars and self.confidence is not None
        frame = rows.frame.lazy()
        # A prevalence is constant in its group, so grouping by it only carries it into the curve.
        groups = Groups(frame, [*keys, *rows.prevalence_columns])
        swept = rows.rows if uses_limits else rows.rows.as_independent
        sweep = count_at_every_score(frame, swept, rows.score(model), groups)
        curve = collect(sweep, in_memory=True)
        best = best_threshold(
            curve,
            None if self.minimize else (self.maximize or "f1"),
            minimize=self.minimize,
            at_least=self.at_least,
            at_most=self.at_most,
            prevalence=scenario.for_score,
            confidence=self.confidence if uses_limits else None,
            method=self.method if uses_limits else None,
            by=keys,
        )
        best = best.select(curve.columns).drop(rows.prevalence_columns)
        if rows.predictions.design and not uses_limits:
            best = _with_cluster_evidence(best, rows, model)
        if rows.predictions.lower_is_positive:
            best = best.with_columns(-pl.col("threshold"))
        return best


def note_groups_without_threshold(table: pl.DataFrame) -> None:
    """Log how many rows of a result have no threshold, if any."""
    unmet = table["threshold"].null_count()
    if unmet:
        log.warning("no threshold qualifies in %s of the result", rows_text(unmet))


def _with_cluster_evidence(best: pl.DataFrame, rows: CombinedRows, model: str) -> pl.DataFrame:
    """Add the evidence of clusters or strata at each group's threshold."""
    if not rows.predictions.sampling.has_sampling_weights:  # each row weighs 1
        squares = {name: pl.col(cell).cast(pl.Float64) for cell, name in VARIANCES.items()}
        best = best.with_columns(**squares)
    thresholds = best.select(*rows.predictions.keys, "threshold")
    with_thresholds = replace(rows, frame=rows.joined(rows.frame, thresholds))
    called = rows.score(model) >= pl.col("threshold")
    return rows.joined(best, with_thresholds.cluster_evidence(called))
