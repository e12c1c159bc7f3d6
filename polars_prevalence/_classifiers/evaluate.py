"""`evaluate`: from rows of predictions to counts and metrics by group."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from polars_prevalence._catalogues.requests import (
    MetricRequest,
    Metrics,
    ScoreRequest,
    numeric_metric,
    read_requests,
)
from polars_prevalence._catalogues.score import score as score_table
from polars_prevalence._classifiers.best_threshold import best_threshold
from polars_prevalence._classifiers.predictions import TRUTH, WEIGHT, Predictions
from polars_prevalence._classifiers.sweep import sweep
from polars_prevalence._errors import OptionError, log, rows_text
from polars_prevalence._expressions.compare import compare
from polars_prevalence._expressions.label_rule import Label
from polars_prevalence._expressions.labels import counts_from_rows
from polars_prevalence._expressions.ranking import Ranking
from polars_prevalence._expressions.sampling import Sampling
from polars_prevalence._graph.inputs import is_number
from polars_prevalence._limits.methods import Method
from polars_prevalence._tables.frames import Table, as_list, collect, to_polars
from polars_prevalence._tables.groups import Groups, warn_of_similar_keys
from polars_prevalence._tables.naming import ColumnNames


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """See `evaluate`. Each part of the rows is reduced on its own, and then all are finished."""

    predictions: Predictions
    metrics: Sequence[str] | None = None
    prevalence: Sequence[float] = ()
    confidence: float | None = None
    method: Method | None = None
    threshold: float | None = None
    maximize: str | None = None
    minimize: str | None = None
    at_least: Mapping[str, float] | None = None
    at_most: Mapping[str, float] | None = None
    listed: bool = False  # whether even a single model is named in the result

    def __post_init__(self) -> None:
        choosing = bool(self.maximize or self.minimize or self.at_least or self.at_most)
        if self.predictions.predicted and (choosing or self.threshold is not None):
            raise OptionError("a threshold needs `score=` in place of `predicted=`")
        if choosing and self.threshold is not None:
            raise OptionError("give `threshold=`, or a rule to choose one, not both")
        if not all(map(is_number, self.prevalence)):
            raise OptionError(
                "`prevalence=` must be numbers here: for scenarios, `score` the result"
            )
        if self.maximize and self.minimize:
            raise OptionError("give one of `maximize=` and `minimize=`")
        ScoreRequest(metrics=self.metrics, confidence=self.confidence, method=self.method)

    @property
    def _chooses(self) -> bool:
        return bool(self.predictions.score) and self.threshold is None

    def finish(self, parts: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
        of = self.predictions
        rows = of.together(parts, self.threshold)
        if self._chooses and not (self.maximize or self.minimize):
            log.warning("the threshold maximises f1 (`maximize=`, `minimize=`, `threshold=`)")
        prevalences: Sequence[float | None] = [*self.prevalence] or [None]
        result = pl.concat(
            [self._one(rows, model, p) for p in prevalences for model in of.models],
            how="diagonal_relaxed",
        )
        if of.keys:
            result = result.sort(of.keys, nulls_last=True, maintain_order=True)
        result = _named(result, dict(zip(of.keys, of.by, strict=True)))
        warn_of_similar_keys(result, of.by)
        return result

    def _one(self, rows: pl.DataFrame, model: str, prevalence: float | None) -> pl.DataFrame:
        """A row for each group."""
        of = self.predictions
        named = self.listed or len(of.models) > 1
        summaries = [pl.lit(model).alias("model")] * named
        if of.score:
            ranked = Ranking(of.rows, of.scores_of(model))
            if self.confidence is None:
                summaries += [ranked.roc_auc(), ranked.average_precision(prevalence)]
            else:
                summaries += [
                    _flat(ranked.roc_auc_interval(self.confidence), "roc_auc"),
                    _flat(
                        ranked.average_precision_interval(prevalence, self.confidence),
                        "average_precision",
                    ),
                ]
        if self.threshold is not None:
            summaries.append(pl.lit(self.threshold, pl.Float64).alias("threshold"))
        if not self._chooses:
            counts = counts_from_rows(of.calls_of(model))
            summaries += [*counts.cells(), *(counts.evidence() if of.rows.sampled else ())]
        table = self._by_group(rows, summaries)
        if self._chooses:
            table = self._with_threshold(table, rows, model, prevalence)
        table = score_table(
            table,
            self._metrics,
            prevalence=prevalence,
            confidence=self.confidence,
            method=self.method,
        )
        if model == of.models[0]:
            return table
        differences = self._differences(model, prevalence)
        return (
            table.hstack(self._by_group(rows, differences).drop(of.keys)) if differences else table
        )

    @property
    def _metrics(self) -> Metrics:
        """By default the panel, with what the threshold was chosen by."""
        goal = self.minimize or self.maximize
        if self.metrics or not goal:
            return self.metrics
        return [
            *(item for item in read_requests(None) if isinstance(item, MetricRequest)),
            numeric_metric(goal),
        ]

    def _by_group(self, rows: pl.DataFrame, summaries: Sequence[pl.Expr]) -> pl.DataFrame:
        keys = self.predictions.keys
        groups = Groups(rows.lazy(), keys)
        table = groups.named(groups.aggregate(rows.lazy().with_columns(groups.exprs), *summaries))
        return collect(table, in_memory=True).unnest(cs.struct() - cs.by_name(keys))

    def _differences(self, model: str, prevalence: float | None) -> list[pl.Expr]:
        of, confidence, found = self.predictions, self.confidence or 0.95, []
        pair = (model, of.models[0])
        if of.score:
            ranked = compare(*(Ranking(of.rows, of.scores_of(name)) for name in pair))
            found.append(
                _flat(ranked.difference("roc_auc", confidence=confidence), "roc_auc_difference")
            )
        if not self._chooses:  # a difference at thresholds fitted to these rows would flatter
            both = compare(*(counts_from_rows(of.calls_of(name)) for name in pair))
            both = both if prevalence is None else both.at(prevalence)
            named = ScoreRequest(
                metrics=self.metrics or ("sensitivity", "specificity", "ppv")
            ).named
            for item in {item.column: item for item in named}.values():
                if item.entry.range and item.entry.best and item.bars is None:
                    gap = both.difference(item.entry.name, confidence=confidence, **item.parameters)
                    found.append(_flat(gap, f"{item.column}_difference"))
        return found

    def _with_threshold(
        self, table: pl.DataFrame, rows: pl.DataFrame, model: str, prevalence: float | None
    ) -> pl.DataFrame:
        of, bounded = (
            self.predictions,
            bool(self.at_least or self.at_most) and self.confidence is not None,
        )
        weight = WEIGHT if of.sampling.weight else None
        curve = sweep(
            rows,
            TRUTH,
            of.scores_of(model),
            by=of.keys,
            weight=weight,
            frequency=of.sampling.frequency,
        )
        best = best_threshold(
            curve,
            self.maximize or (None if self.minimize else "f1"),
            minimize=self.minimize,
            at_least=self.at_least,
            at_most=self.at_most,
            prevalence=prevalence,
            confidence=self.confidence if bounded else None,
            method=self.method if bounded else None,
            by=of.keys,
        ).select(curve.columns)
        if of.keys:
            table = table.join(
                best, on=of.keys, how="left", nulls_equal=True, maintain_order="left"
            )
        else:
            table = table.hstack(best)
        if unmet := table["threshold"].null_count():
            log.warning("no threshold qualifies in %s of the result", rows_text(unmet))
        return table


def _flat(struct: pl.Expr, name: str) -> pl.Expr:
    """An interval, with its fields named as `score` would name the columns."""
    return struct.name.map_fields(lambda field: name if field == "estimate" else f"{name}_{field}")


def _named(result: pl.DataFrame, groups: Mapping[str, str]) -> pl.DataFrame:
    """The groups under their own names. A result of the same name gives way."""
    names = ColumnNames(groups.values())
    renamed = {name: groups.get(name) or names.claim(name) for name in result.columns}
    names.warn_of_changes()
    return result.rename(renamed)


def evaluate(
    frame: Table,
    truth: str,
    *,
    predicted: str | Sequence[str] | None = None,
    score: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    positive: Label | None = None,
    weight: str | None = None,
    frequency: bool = False,
    metrics: str | Sequence[str] | None = None,
    prevalence: float | Iterable[float] | None = None,
    confidence: float | None = None,
    method: Method | None = None,
    threshold: float | None = None,
    maximize: str | None = None,
    minimize: str | None = None,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    strict: bool = True,
) -> pl.DataFrame:
    """Count and score rows of predictions, by group: what ``polars-prevalence evaluate`` does.

    It collects, so the result is a DataFrame, sorted by group.

    With a list of predictions or scores, each has a row, under ``model``, with its paired
    difference from the first: ``<metric>_difference`` and its ``_lower``, ``_upper`` and
    ``_p_value``. Those are of the AUC and, unless the threshold was chosen on these rows, of the
    `metrics` (by default sensitivity, specificity and PPV).

    Parameters
    ----------
    truth, predicted, score, by, weight
        Columns. Give `predicted` or `score`. Scores also give the AUC and the average precision.
    threshold
        Call scores of at least this positive. Without it, `best_threshold` chooses one.
    maximize, minimize, at_least, at_most
        The rule for that choice. By default it maximises F1.
    positive, frequency, strict
        As in `labels`.
    prevalence
        A number, or several. By default, the rows' own.
    metrics, confidence, method
        As in `score`.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
    >>> pp.evaluate(rows, "y", score="s", threshold=0.5).select("roc_auc", "tp", "ppv").row(0)
    (0.75, 1, 0.5)
    """
    predictions = Predictions(
        truth=truth,
        predicted=as_list(predicted),
        score=as_list(score),
        by=as_list(by),
        positive=positive,
        sampling=Sampling(weight=weight, frequency=frequency),
        strict=strict,
    )
    evaluation = Evaluation(
        predictions=predictions,
        metrics=as_list(metrics) or None,
        prevalence=as_list(prevalence),
        confidence=confidence,
        method=method,
        threshold=threshold,
        maximize=maximize,
        minimize=minimize,
        at_least=at_least,
        at_most=at_most,
        listed=not isinstance(predicted or score, str),
    )
    return evaluation.finish({"": predictions.reduce(to_polars(frame).lazy())})
