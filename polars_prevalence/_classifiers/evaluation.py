"""The work of `evaluate`, which the function and the command share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_prevalence._catalogues.requests import (
    MetricRequest,
    Metrics,
    ScoreRequest,
    numeric_metric,
    read_requests,
)
from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._catalogues.score import score
from polars_prevalence._classifiers.best_threshold import best_threshold, read_bars
from polars_prevalence._classifiers.combined_rows import CombinedRows, combine
from polars_prevalence._classifiers.predictions import Predictions
from polars_prevalence._classifiers.prevalences import (
    PREVALENCE,
    Scenario,
    only_value,
    read_scenarios,
    warn_of_stated_unit,
    warn_of_unused_prevalence,
)
from polars_prevalence._classifiers.sweep import count_at_every_score
from polars_prevalence._errors import OptionError, log, rows_text, warn
from polars_prevalence._expressions.compare import compare
from polars_prevalence._limits.methods import Method
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.groups import Groups, warn_of_similar_keys
from polars_prevalence._tables.naming import ColumnNames
from polars_prevalence._tables.roles import Role, Roles

_COMPARED_BY_DEFAULT = ("sensitivity", "specificity", "ppv")


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation:
    """A call of `evaluate`, which describes the fields.

    To run it, reduce each part of the rows with `inputs.reduce`, and give the parts to `finish`.
    """

    predictions: Predictions
    metrics: Sequence[str] | None = None
    prevalence: Prevalence = None
    confidence: float | None = None
    method: Method | None = None
    threshold: float | None = None
    maximize: str | None = None
    minimize: str | None = None
    at_least: Mapping[str, float] | None = None
    at_most: Mapping[str, float] | None = None
    always_name_model: bool = False  # whether even a single model gets a `model` column

    def __post_init__(self) -> None:
        bars = read_bars(self.at_least, self.at_most)
        has_rule = bool(self.maximize or self.minimize or bars)
        if self.predictions.predicted and (has_rule or self.threshold is not None):
            raise OptionError("a threshold needs `score=` in place of `predicted=`")
        if has_rule and self.threshold is not None:
            raise OptionError("give `threshold=`, or a rule to choose one, not both")
        if self.maximize and self.minimize:
            raise OptionError("give one of `maximize=` and `minimize=`")
        # Making a request checks these options, before any row is read.
        ScoreRequest(metrics=self.metrics, confidence=self.confidence, method=self.method)

    @property
    def inputs(self) -> Predictions:
        """The columns to take from the rows: those of the predictions, and any of prevalences."""
        if isinstance(self.prevalence, str | pl.Expr):
            return replace(self.predictions, prevalence_column=self.prevalence)
        return self.predictions

    @property
    def _chooses_threshold(self) -> bool:
        return bool(self.predictions.score) and self.threshold is None

    def finish(self, parts: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
        """Return a row for each group, prevalence and model, from the reduced parts by name."""
        scenarios = read_scenarios(self.prevalence)
        rows = combine(self.inputs, parts, self.threshold)
        if self._chooses_threshold and not (self.maximize or self.minimize):
            log.warning("the threshold maximises f1 (`maximize=`, `minimize=`, `threshold=`)")
        if scenarios[0].value is None:
            warn_of_unused_prevalence(self.predictions.group_names)
        warn_of_stated_unit(self.prevalence)
        self._warn_of_unused_limits([*rows.prevalence_columns, *scenarios[0].columns])

        tables = [
            self._evaluate_model(rows, model, scenario)
            for scenario in scenarios
            for model in self.predictions.models
        ]
        result = pl.concat(tables, how="diagonal_relaxed")
        if self.predictions.keys:
            result = result.sort(self.predictions.keys, nulls_last=True, maintain_order=True)
        result = self._with_group_names(result, scenarios[0])
        warn_of_similar_keys(result, self.predictions.group_names)
        return result

    def _evaluate_model(self, rows: CombinedRows, model: str, scenario: Scenario) -> pl.DataFrame:
        """Return a row for each group, for one model at one prevalence."""
        keys = self.predictions.keys
        prevalences = [only_value(pl.col(name)).alias(name) for name in rows.prevalence_columns]
        table = rows.aggregate([*self._summaries(rows, model, scenario), *prevalences])
        if self._chooses_threshold:
            table = self._with_chosen_threshold(table, rows, model, scenario)
        table = score(
            table,
            self._scored_metrics(),
            prevalence=scenario.for_score,
            confidence=self.confidence,
            method=self.method,
        )
        differences = self._differences(rows, model, scenario)
        if differences:
            table = table.hstack(rows.aggregate(differences).drop(keys))
        return table

    def _summaries(self, rows: CombinedRows, model: str, scenario: Scenario) -> list[pl.Expr]:
        """Return aggregations for the model's name, its ranking, and its counts if it has calls."""
        summaries = []
        if self.always_name_model or len(self.predictions.models) > 1:
            summaries.append(pl.lit(model).alias("model"))
        if self.predictions.score:
            ranking = rows.ranking(model)
            if self.confidence is None:
                summaries += [ranking.roc_auc(), ranking.average_precision(scenario.value)]
            else:
                auc = ranking.roc_auc_interval(self.confidence)
                precision = ranking.average_precision_interval(scenario.value, self.confidence)
                summaries.append(_with_field_names(auc, "roc_auc"))
                summaries.append(_with_field_names(precision, "average_precision"))
        if self.threshold is not None:
            summaries.append(pl.lit(self.threshold, pl.Float64).alias("threshold"))
        if not self._chooses_threshold:
            counts = rows.counts(model)
            summaries += counts.cells()
            if self.predictions.sampling.has_sampling_weights:
                summaries += counts.evidence()
        return summaries

    def _scored_metrics(self) -> Metrics:
        """Return the metrics asked for, or else the default panel and the threshold's objective."""
        objective = self.minimize or self.maximize
        if self.metrics or not objective:
            return self.metrics
        panel = [item for item in read_requests(None) if isinstance(item, MetricRequest)]
        return [*panel, numeric_metric(objective)]

    def _differences(self, rows: CombinedRows, model: str, scenario: Scenario) -> list[pl.Expr]:
        """Return aggregations for a model's paired differences from the first model."""
        first = self.predictions.models[0]
        if model == first:
            return []
        confidence = self.confidence or 0.95
        differences = []
        if self.predictions.score:
            rankings = compare(rows.ranking(model), rows.ranking(first))
            difference = rankings.difference("roc_auc", confidence=confidence)
            differences.append(_with_field_names(difference, "roc_auc_difference"))
        if self._chooses_threshold:
            return differences  # thresholds that were fitted to these rows would bias the others

        calls = compare(rows.counts(model), rows.counts(first))
        if scenario.value is not None:
            calls = calls.at(scenario.value)
        for item in self._compared_metrics():
            difference = calls.difference(item.entry.name, confidence=confidence, **item.parameters)
            differences.append(_with_field_names(difference, f"{item.column}_difference"))
        return differences

    def _compared_metrics(self) -> list[MetricRequest]:
        """Return the metrics that get a difference: numbers that say which model is better."""
        requested = ScoreRequest(metrics=self.metrics or _COMPARED_BY_DEFAULT).named
        distinct = {item.column: item for item in requested}.values()
        return [
            item for item in distinct if item.entry.range and item.entry.best and item.bars is None
        ]

    def _with_chosen_threshold(
        self, table: pl.DataFrame, rows: CombinedRows, model: str, scenario: Scenario
    ) -> pl.DataFrame:
        """Add each group's best threshold, and the counts there, to a table of the groups."""
        keys = self.predictions.keys
        frame = rows.frame.lazy()
        # A prevalence is constant in its group, so grouping by it only carries it into the curve.
        groups = Groups(frame, [*keys, *rows.prevalence_columns])
        sweep = count_at_every_score(frame, rows.rows, rows.score(model), groups)
        curve = collect(sweep, in_memory=True)
        maximize = None if self.minimize else (self.maximize or "f1")
        has_bars = bool(self.at_least or self.at_most)
        uses_limits = has_bars and self.confidence is not None
        best = best_threshold(
            curve,
            maximize,
            minimize=self.minimize,
            at_least=self.at_least,
            at_most=self.at_most,
            prevalence=scenario.for_score,
            confidence=self.confidence if uses_limits else None,
            method=self.method if uses_limits else None,
            by=keys,
        )
        best = best.select(curve.columns).drop(rows.prevalence_columns)
        if keys:
            table = table.join(best, on=keys, how="left", nulls_equal=True, maintain_order="left")
        elif best.is_empty():  # no row was usable, so the curve is empty
            table = table.hstack(best.clear(1))
        else:
            table = table.hstack(best)
        unmet = table["threshold"].null_count()
        if unmet:
            log.warning("no threshold qualifies in %s of the result", rows_text(unmet))
        # The prevalence follows the counts, where `score` puts one that is given as a number.
        return table.select(pl.exclude(rows.prevalence_columns), *rows.prevalence_columns)

    def _warn_of_unused_limits(self, prevalence_columns: Sequence[str]) -> None:
        """Warn if the prevalence has limits that some of the result's intervals leave out."""
        if Roles(prevalence_columns)[Role.PREVALENCE_LOWER] is None:
            return
        affected = []
        if self.predictions.score and self.confidence is not None:
            affected.append("the average precision")
        if len(self.predictions.models) > 1 and not self._chooses_threshold:
            affected.append("the differences between models")
        if affected:
            warn(f"the limits of {' and of '.join(affected)} take the prevalence as exact")

    def _with_group_names(self, result: pl.DataFrame, scenario: Scenario) -> pl.DataFrame:
        """Give the groups their own names. Another column of such a name gets a suffix."""
        group_names = dict(zip(self.predictions.keys, self.predictions.group_names, strict=True))
        named_by = [key for key in self.predictions.by if isinstance(key, str)]
        uses_own_name = isinstance(self.prevalence, str) and self.prevalence == PREVALENCE
        if uses_own_name and PREVALENCE in named_by:
            result = result.drop(PREVALENCE)  # the group's column shows it already
        names = ColumnNames(group_names.values())
        renamed = dict(group_names)
        for name in result.columns:
            if name not in group_names:
                is_label = name in scenario.columns and name != PREVALENCE
                renamed[name] = names.claim(name, "scenario" if is_label else "scored")
        names.warn_of_changes()
        return result.rename(renamed)


def _with_field_names(interval: pl.Expr, name: str) -> pl.Expr:
    """Name an interval's fields as `score` names columns: `name`, `name_lower` and so on."""
    return interval.name.map_fields(
        lambda field: name if field == "estimate" else f"{name}_{field}"
    )
