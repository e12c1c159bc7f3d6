"""The work of `evaluate`, which the function and the command share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias, get_args

import polars as pl
import polars.selectors as cs

from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._catalogues.score import score
from polars_prevalence._catalogues.score_request import ScoreRequest
from polars_prevalence._classifiers.arguments import direction_advice, name_of
from polars_prevalence._classifiers.audited import audit_panel, audit_sizes, audited_test
from polars_prevalence._classifiers.best_threshold import (
    best_threshold,
    confidence_after_choice,
    limits_within_bars,
    read_bars,
)
from polars_prevalence._classifiers.combined_rows import (
    TRUTH_IS_INDETERMINATE,
    CombinedRows,
    combine,
)
from polars_prevalence._classifiers.predictions import Predictions
from polars_prevalence._classifiers.prevalences import (
    PREVALENCE,
    Scenario,
    only_value,
    read_scenarios,
    warn_of_unused_prevalence,
)
from polars_prevalence._classifiers.sweep import count_at_every_score
from polars_prevalence._classifiers.verification_bias import (
    refuse_missing_rows,
    warn_of_unchecked_strata,
)
from polars_prevalence._errors import OptionError, listing, log, rows_text
from polars_prevalence._evidence.count_table import CLUSTER_COLUMNS, VARIANCES
from polars_prevalence._evidence.mover import Interval
from polars_prevalence._expressions.compare import Comparison, compare
from polars_prevalence._expressions.ranking import (
    RankingAtPrevalence,
    RankingMetricName,
    greatest_value,
)
from polars_prevalence._graph.checks import Domain
from polars_prevalence._graph.inputs import check_flags, read_number
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.terms import constant, from_column
from polars_prevalence._limits.methods import Method
from polars_prevalence._limits.requests import (
    MetricRequest,
    Metrics,
    check_names,
    limit_names,
    numeric_metric,
    read_requests,
)
from polars_prevalence._limits.verdicts import Bar, Bars, named_bars, verdict
from polars_prevalence._metrics.parsing import NamedMetric
from polars_prevalence._rankings.losses import LOSSES
from polars_prevalence._rankings.roc_auc import AucMethod
from polars_prevalence._rows.cluster_evidence import unweighted_variances
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import as_list, collect
from polars_prevalence._tables.groups import Groups, check_spellings
from polars_prevalence._tables.naming import ColumnNames
from polars_prevalence._tables.roles.definitions import LEVELS, LIMITS, RATES

Threshold: TypeAlias = float | Column
"""A number, or a column that has each row's threshold."""

Thresholds: TypeAlias = Threshold | Sequence[Threshold] | Mapping[str, Threshold]
"""One threshold for all the models, or one for each: in their order, or by their names."""

EvaluationMethod: TypeAlias = Literal[Method, "delong"]
"""A method for the metrics of the four counts, or DeLong's for the AUC."""

_DEFAULT_CONFIDENCE = 0.95  # of the limits that are given unasked
_COMPARED_BY_DEFAULT = ("sensitivity", "specificity", "ppv")


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation:
    """A call of `evaluate`, which describes the fields.

    To run it, reduce each part of the rows with `inputs.reduce`, and give the parts to `finish`.
    """

    predictions: Predictions
    metrics: Sequence[NamedMetric] | None = None
    prevalence: Prevalence = None
    confidence: float | None = None
    method: EvaluationMethod | None = None
    threshold: Thresholds | None = None
    maximize: NamedMetric | None = None
    minimize: NamedMetric | None = None
    at_least: Bars | None = None
    at_most: Bars | None = None
    margin: Bars | None = None
    simultaneous: bool = False
    audit: bool = False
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
        if self.threshold is not None:
            threshold_of_each(self.predictions.models, self.threshold)
        if self._metrics_of_scores and not self.predictions.score:
            raise OptionError(
                f"{self._metrics_of_scores[0]} needs `score=` in place of `predicted=`"
            )
        check_flags(audit=self.audit, simultaneous=self.simultaneous)
        if self._margins and len(self.predictions.models) < 2:
            raise OptionError("`margin=` compares models: give the present one, and then the new")
        if self._chooses_threshold and self._margins.keys() - set(self._metrics_of_scores):
            raise OptionError("`margin=` on a metric of the calls needs a `threshold=`")
        if self.method == "delong" and (self.audit or not self.predictions.score):
            raise OptionError(
                "`method='delong'` is for the AUC, which needs `score=` and no `audit=True`: "
                "leave it out"
            )
        if self.audit:
            self._check_audit()
        # Making a request checks these options, before any row is read.
        asked = ScoreRequest(metrics=self._metrics_of_calls, confidence=self.confidence).named
        objectives = [numeric_metric(item) for item in (self.maximize, self.minimize) if item]
        check_names([*asked, *objectives, *(metric for metric, _ in bars)])
        ScoreRequest(
            metrics=self._metrics_of_calls,
            confidence=self._confidence_of_calls,
            method=self._method_of_calls,
        )

    def _check_audit(self) -> None:
        """Refuse the options that an audit cannot allow for."""
        sampling = self.predictions.sampling
        if sampling.has_sampling_weights or sampling.cluster is not None:
            raise OptionError(
                "`audit=True` takes no sampling weights or clusters. With those, leave it out, and "
                "let `weight=` be 1 over each row's chance of being sampled and checked"
            )
        if self._chooses_threshold:
            raise OptionError("`audit=True` needs predictions: give `threshold=` with `score=`")
        if self._metrics_of_scores:
            raise OptionError(
                f"an audit has no {self._metrics_of_scores[0]}. For that, leave out `audit=True`, "
                "and let `weight=` be 1 over each row's chance of being checked"
            )

    @property
    def inputs(self) -> Predictions:
        """The columns to take from the rows: the predictions, and any thresholds or prevalences."""
        thresholds = (self._thresholds or {}).items()
        columns = {model: given for model, given in thresholds if isinstance(given, str | pl.Expr)}
        inputs = replace(self.predictions, row_thresholds=columns)
        if isinstance(self.prevalence, str | pl.Expr):
            return replace(inputs, prevalence_column=self.prevalence)
        return inputs

    @property
    def _chooses_threshold(self) -> bool:
        return bool(self.predictions.score) and self.threshold is None

    @property
    def _confidence_of_calls(self) -> float | None:
        """The level to compute the limits of calls at. A chosen threshold always has limits."""
        if not self._chooses_threshold:
            return self.confidence
        return confidence_after_choice(self.confidence or _DEFAULT_CONFIDENCE)

    @property
    def _method_of_calls(self) -> Method | None:
        return None if self.method == "delong" else self.method

    def _method_of_scores(self, metric: str) -> AucMethod:
        return "delong" if self.method == "delong" and metric == "roc_auc" else None

    @cached_property
    def _thresholds(self) -> dict[str, Threshold] | None:
        if self.threshold is None:
            return None
        return threshold_of_each(self.predictions.models, self.threshold)

    @property
    def _losses(self) -> list[str]:
        """The Brier score and the log loss, if they were asked for."""
        return [name for name in self._metrics_of_scores if name in LOSSES]

    @property
    def _metrics_of_scores(self) -> list[str]:
        """The names of the metrics that were asked for, and need no threshold."""
        margins = [metric for _, metric, _ in named_bars(self.margin, None, "margin")]
        names = map(_ranking_metric, [*(self.metrics or ()), *margins])
        return list(dict.fromkeys(name for name in names if name is not None))

    @cached_property
    def _margins(self) -> dict[str, tuple[MetricRequest | None, Bar]]:
        """By column: each metric with a margin, if it is of the calls, and its difference's bar."""
        margins: dict[str, tuple[MetricRequest | None, Bar]] = {}
        for _, metric, value in named_bars(self.margin, None, "margin"):
            column = _ranking_metric(metric)
            request = None
            if column is not None:
                best, span = "low" if column in LOSSES else "high", greatest_value(column)
            else:
                request = numeric_metric(metric)
                if request.entry.best is None or request.entry.range is None:
                    raise OptionError(
                        f"{metric} does not say which is better, so it has no margin. A metric "
                        "of your own says so with `best=`"
                    )
                column, best = request.column, request.entry.best
                span = request.entry.range[1] - request.entry.range[0]
            allowed = Domain(0, span, f"between 0 and {span:g}", "divide by 100")
            size = read_number(value, f"the margin of {column}", allowed)
            bar = Bar(column, best == "high", constant(-size if best == "high" else size))
            margins[column] = request, bar
        return margins

    @property
    def _metrics_with_margins(self) -> list[MetricRequest]:
        return [request for request, _ in self._margins.values() if request is not None]

    def failures(self, result: pl.DataFrame) -> int:
        """Count the rows of a result, other than the first model's, that do not pass a margin."""
        passes = [pl.col(f"{name}_difference_verdict").eq_missing("pass") for name in self._margins]
        if not passes:
            return 0
        is_compared = pl.int_range(pl.len()) % len(self.predictions.models) > 0
        return result.filter(is_compared & ~pl.all_horizontal(passes)).height

    @property
    def _metrics_of_calls(self) -> list[NamedMetric] | None:
        """The other metrics that were asked for, or None if there are none."""
        return [item for item in self.metrics or () if _ranking_metric(item) is None] or None

    def finish(self, parts: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
        """Return a row for each group, prevalence and model, from the reduced parts by name."""
        scenarios = read_scenarios(self.prevalence)
        rows = combine(self.inputs, parts, self._thresholds, is_audit=self.audit)
        if self._chooses_threshold and not (self.maximize or self.minimize):
            log.warning("the threshold maximises f1 (`maximize=`, `minimize=`, `threshold=`)")
        if scenarios[0].value is None:
            warn_of_unused_prevalence(self.predictions.group_names)
        if self.audit:
            warn_of_unchecked_strata(rows)
        for model in self.predictions.models:
            refuse_missing_rows(rows, model, is_audit=self.audit)

        groups = 1
        evaluation = self
        if self.simultaneous:
            keys = self.predictions.keys
            groups = max(rows.frame.n_unique(keys), 1) if keys else 1
            confidence = 1 - (1 - (self.confidence or _DEFAULT_CONFIDENCE)) / groups
            evaluation = replace(self, confidence=confidence)
        evaluate_model = evaluation._audit_model if self.audit else evaluation._evaluate_model
        tables = [
            evaluate_model(rows, model, scenario)
            for scenario in scenarios
            for model in self.predictions.models
        ]
        if self.predictions.score and not self.audit:
            for model, table in zip(self.predictions.models, tables, strict=False):
                self._note_reversed_scores(model, table)
        result = pl.concat(tables, how="diagonal_relaxed").with_columns(
            (cs.ends_with("_difference_p_value") * groups).clip(upper_bound=1),
            *[
                _verdict_on_columns(f"{bar.figure}_difference", [bar])
                for _, bar in self._margins.values()
            ],
        )
        if self.predictions.keys:
            result = result.sort(self.predictions.keys, nulls_last=True, maintain_order=True)
        if self.predictions.design and not self.audit:
            # These many columns are only for `score` to read, so they come last.
            evidence = [*VARIANCES.values(), *CLUSTER_COLUMNS]
            result = result.select(pl.exclude(evidence), *evidence)
        result = self._with_group_names(result, scenarios[0])
        check_spellings(result, self.predictions.group_names)
        return result

    def _evaluate_model(self, rows: CombinedRows, model: str, scenario: Scenario) -> pl.DataFrame:
        """Return a row for each group, for one model at one prevalence."""
        summaries = [*self._model_name(model), *self._summaries_of_scores(rows, model, scenario)]
        if not self._chooses_threshold:
            counts = rows.counts(model, clustered=False)
            summaries += [*self._given_threshold(model), *counts.cells()]
            if self.predictions.sampling.has_sampling_weights or self.predictions.design:
                summaries += counts.evidence()
        later = [*self._indeterminate_counts(rows, model), *_prevalences(rows)]
        table = rows.aggregate([*summaries, *later])

        if self._chooses_threshold:
            table = rows.joined(table, self._choose_thresholds(rows, model, scenario))
            unmet = table["threshold"].null_count()
            if unmet:
                log.warning("no threshold qualifies in %s of the result", rows_text(unmet))
            # The prevalence follows the counts, where `score` puts one that is given as a number.
            after_counts = [name_of(column) for column in later]
            table = table.select(pl.exclude(after_counts), *after_counts)
        elif self.predictions.design:
            table = rows.joined(table, rows.cluster_evidence(rows.is_called_positive(model)))
        table = score(
            table,
            self._scored_metrics(),
            prevalence=scenario.for_score,
            confidence=self._confidence_of_calls,
            method=self._method_of_calls,
        )
        if self._chooses_threshold and self.confidence is not None:
            bars = [bar for _, bar in self._bars]
            table = table.with_columns(
                limits_within_bars({name: name for name in table.columns}, bars)
            ).with_columns(
                _verdict_on_columns(metric.column, item.read_bars(strict=self.predictions.strict))
                for metric, item in self._verdicts_on_bars
            )
        return self._with_differences(table, rows, model, scenario)

    def _audit_model(self, rows: CombinedRows, model: str, scenario: Scenario) -> pl.DataFrame:
        """Return the same for an audit. It has no counts, since no study had its table."""
        sizes = [*audit_sizes(rows, model), *self._indeterminate_counts(rows, model)]
        table = rows.aggregate(
            [*self._model_name(model), *self._given_threshold(model), *sizes, *_prevalences(rows)]
        )
        panel = audited_test(rows, model, scenario).metrics(
            audit_panel(self.metrics, scenario),
            confidence=self.confidence,
            method=self._method_of_calls,
        )
        metrics = rows.aggregate([panel]).drop(self.predictions.keys)
        names = ColumnNames(table.columns)
        table = table.with_columns(
            constant.alias(names.claim(name_of(constant), "scenario"))
            for constant in scenario.constants
        )
        table = table.hstack([column.alias(names.claim(column.name)) for column in metrics])
        if self.confidence not in (None, 0.95):  # without counts, `score` reads the limits
            levels = [LEVELS[rate] for rate in RATES if LIMITS[rate][0] in metrics]
            table = table.with_columns(
                pl.lit(self.confidence).alias(names.claim(str(level))) for level in levels
            )
        names.warn_of_changes()
        return self._with_differences(table, rows, model, scenario)

    def _choose_thresholds(
        self, rows: CombinedRows, model: str, scenario: Scenario
    ) -> pl.DataFrame:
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
            method=self._method_of_calls if uses_limits else None,
            by=keys,
        )
        best = best.select(curve.columns).drop(rows.prevalence_columns)
        if rows.predictions.design and not uses_limits:
            best = _with_cluster_evidence(best, rows, model)
        if rows.predictions.lower_is_positive:
            best = best.with_columns(-pl.col("threshold"))
        return best

    def _model_name(self, model: str) -> list[pl.Expr]:
        if self.always_name_model or len(self.predictions.models) > 1:
            return [pl.lit(model).alias("model")]
        return []

    def _given_threshold(self, model: str) -> list[pl.Expr]:
        """Return any threshold that was given. It is null for a group whose rows have several."""
        if self._thresholds is None:
            return []
        given = self._thresholds[model]
        if not isinstance(given, str | pl.Expr):
            return [pl.lit(given, pl.Float64).alias("threshold")]
        of_rows = pl.col(self.predictions.threshold_column(model))
        return [pl.when(of_rows.min() == of_rows.max()).then(of_rows.min()).alias("threshold")]

    def _indeterminate_counts(self, rows: CombinedRows, model: str) -> list[pl.Expr]:
        """Return aggregations that count indeterminate predictions and truths, if any can be."""
        if self.predictions.negative is None:
            return []
        truths = rows.number_of(pl.col(TRUTH_IS_INDETERMINATE)).alias("indeterminate_truth")
        if self.predictions.score:
            return [truths]
        return [rows.number_of(rows.is_indeterminate(model)).alias("indeterminate"), truths]

    def _summaries_of_scores(
        self, rows: CombinedRows, model: str, scenario: Scenario
    ) -> list[pl.Expr]:
        """Return aggregations for the metrics that need no threshold, if the model has scores."""
        if not self.predictions.score:
            return []
        ranking = _ranking_at(rows, model, scenario)
        names = ["roc_auc", "average_precision", *self._losses]
        summaries = []
        for name in names:
            method = self._method_of_scores(name)
            if self.confidence is None and method is None:
                summaries.append(getattr(ranking, name)())
                continue
            confidence = self.confidence or _DEFAULT_CONFIDENCE
            interval = ranking.interval(name, confidence=confidence, method=method)
            summaries.append(_with_field_names(interval, name))
        return summaries

    def _note_reversed_scores(self, model: str, table: pl.DataFrame) -> None:
        """Log a note if a model's scores seem to run the other way than the caller said."""
        typical_auc = table.select(pl.median("roc_auc")).item()
        if typical_auc is not None and typical_auc < 0.5:
            advice = direction_advice(lower_is_positive=self.predictions.lower_is_positive)
            log.warning("the AUC of %r is below 0.5: %s", model, advice)

    def _scored_metrics(self) -> Metrics:
        """Return the metrics asked for, or else the default panel and the threshold's objective."""
        objective = self.minimize or self.maximize
        extra = self._metrics_with_margins
        if objective and not self._metrics_of_calls:
            extra = [numeric_metric(objective), *extra]
        judged = [metric for metric, _ in self._verdicts_on_bars]
        return [*read_requests(self._metrics_of_calls), *extra, *judged]

    @property
    def _verdicts_on_bars(self) -> list[tuple[MetricRequest, MetricRequest]]:
        """Each metric with a floor or ceiling that also has a verdict, and that verdict."""
        items = read_requests(self._metrics_of_calls)
        return [
            (metric, item)
            for metric in {each.column: each for each, _ in self._bars}.values()
            for item in items
            if isinstance(item, MetricRequest) and item.column == f"{metric.column}_verdict"
        ]

    @property
    def _bars(self) -> list[tuple[MetricRequest, Bar]]:
        return read_bars(self.at_least, self.at_most)

    def _with_differences(
        self, table: pl.DataFrame, rows: CombinedRows, model: str, scenario: Scenario
    ) -> pl.DataFrame:
        """Add a model's paired differences from the first model to its table."""
        first = self.predictions.models[0]
        if model == first:
            return table
        confidence = self.confidence or _DEFAULT_CONFIDENCE
        keys = self.predictions.keys
        if self.predictions.score and not self.audit:
            rankings = compare(*(_ranking_at(rows, each, scenario) for each in (model, first)))
            differences = [
                _with_field_names(
                    rankings.difference(
                        name, confidence=confidence, method=self._method_of_scores(name)
                    ),
                    f"{name}_difference",
                )
                for name in dict.fromkeys(["roc_auc", *self._metrics_of_scores])
            ]
            table = table.hstack(rows.aggregate(differences).drop(keys))
        # Thresholds that were fitted to these rows would bias the differences of the calls.
        if self._chooses_threshold:
            return table
        calls = self._compare_calls(rows, model, first, scenario)
        terms = {}
        for item in self._compared_metrics():
            contrast = calls._difference_of_tests(item.entry, item.parameters, confidence)
            for field, term in contrast._asdict().items():
                terms[_field_name(f"{item.column}_difference", field)] = term
        return table.hstack(rows.aggregate_terms(terms)) if terms else table

    def _compare_calls(
        self, rows: CombinedRows, model: str, first: str, scenario: Scenario
    ) -> Comparison:
        if self.audit:
            return compare(audited_test(rows, model, scenario), audited_test(rows, first, scenario))
        calls = compare(rows.counts(model), rows.counts(first))
        if scenario.value is None:
            return calls
        return calls.at(scenario.value, limits=scenario.limits(rows.prevalence_columns))

    def _compared_metrics(self) -> list[MetricRequest]:
        """Return the metrics that get a difference: numbers that say which model is better."""
        requested = ScoreRequest(metrics=self._metrics_of_calls or _COMPARED_BY_DEFAULT).named
        distinct = {
            item.column: item for item in [*requested, *self._metrics_with_margins]
        }.values()
        return [
            item for item in distinct if item.entry.range and item.entry.best and item.bars is None
        ]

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


def _with_cluster_evidence(best: pl.DataFrame, rows: CombinedRows, model: str) -> pl.DataFrame:
    """Add the evidence of clusters or strata at each group's threshold."""
    if not rows.predictions.sampling.has_sampling_weights:
        best = best.with_columns(unweighted_variances())
    thresholds = best.select(*rows.predictions.keys, "threshold")
    with_thresholds = replace(rows, frame=rows.joined(rows.frame, thresholds))
    called = rows.score(model) >= pl.col("threshold")
    return rows.joined(best, with_thresholds.cluster_evidence(called))


def _verdict_on_columns(name: str, bars: Sequence[Bar]) -> pl.Expr:
    """Return the verdict on a figure whose limits are columns of the result."""
    interval = Interval._make(map(from_column, (name, *limit_names(name))))
    return to_expr(verdict(interval, bars), f"{name}_verdict")


def _ranking_metric(metric: object) -> str | None:
    """Return a metric's name if it is one that needs scores and no threshold, or else None."""
    if isinstance(metric, str) and metric.strip() in get_args(RankingMetricName):
        return metric.strip()
    return None


def _ranking_at(rows: CombinedRows, model: str, scenario: Scenario) -> RankingAtPrevalence:
    ranking = rows.ranking(model)
    if scenario.value is None:
        return ranking
    return ranking.at(scenario.value, limits=scenario.limits(rows.prevalence_columns))


def _prevalences(rows: CombinedRows) -> list[pl.Expr]:
    """Return aggregations for any column of prevalences, and its limits."""
    return [only_value(pl.col(name)).alias(name) for name in rows.prevalence_columns]


def _with_field_names(interval: pl.Expr, name: str) -> pl.Expr:
    """Give an interval's fields the names of their columns in the result."""
    return interval.name.map_fields(lambda field: _field_name(name, field))


def _field_name(name: str, field: str) -> str:
    """Name a field of an interval as `score` names columns: `name`, `name_lower` and so on."""
    return name if field == "estimate" else f"{name}_{field}"
