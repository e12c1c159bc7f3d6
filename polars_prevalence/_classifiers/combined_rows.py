"""The reduced parts of some rows of predictions, read and stacked into one frame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from polars_prevalence._classifiers.label_vocabulary import LabelVocabulary
from polars_prevalence._classifiers.predictions import (
    ROW_COUNT,
    SQUARED_WEIGHT,
    TRUTH,
    WEIGHT,
    Predictions,
)
from polars_prevalence._classifiers.prevalences import PREVALENCE
from polars_prevalence._errors import PrevalenceError, log, prefixed, rows_text, warn
from polars_prevalence._expressions.counts import Counts
from polars_prevalence._expressions.label_rule import Labels
from polars_prevalence._expressions.labels import counts_from_rows
from polars_prevalence._expressions.ranking import Ranking
from polars_prevalence._expressions.rows import (
    PredictedRows,
    Rows,
    checked_rows,
    reaches_threshold,
    read_score,
)
from polars_prevalence._expressions.sampling import CheckedSampling
from polars_prevalence._graph.inputs import read_number
from polars_prevalence._metrics.parsing import Percentage
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.groups import Groups
from polars_prevalence._tables.stacking import stack


@dataclass(frozen=True, eq=False)
class CombinedRows:
    """All the rows in one frame, with Boolean labels and Float64 scores, and expressions on it."""

    predictions: Predictions
    frame: pl.DataFrame

    @property
    def rows(self) -> Rows:
        """The truth and the weight of each row."""
        sampling = self.predictions.sampling
        weight = None
        if sampling.weight is not None:
            weight = pl.col(WEIGHT)
        elif self.predictions.predicted:
            weight = pl.col(ROW_COUNT)
        squares = pl.col(SQUARED_WEIGHT) if sampling.has_sampling_weights else None
        checked = CheckedSampling(weight=weight, squared_weight=squares)
        return checked_rows(pl.col(TRUTH), checked, strict=self.predictions.strict)

    @property
    def prevalence_columns(self) -> list[str]:
        """The column of prevalences and those of its limits, as far as there are any."""
        return [name for name in self.frame.columns if name.startswith(PREVALENCE)]

    def score(self, model: str) -> pl.Expr:
        """Return a model's scores."""
        return pl.col(self.predictions.model_column(model))

    def is_called_positive(self, model: str) -> pl.Expr:
        """Return a model's predicted labels, or whether its scores reach the threshold."""
        return pl.col(_call_column(self.predictions, model))

    def ranking(self, model: str) -> Ranking:
        """Return what `pp.ranking` would for a model's scores."""
        return Ranking(self.rows, self.score(model))

    def counts(self, model: str) -> Counts:
        """Return what `pp.labels` would for a model's calls."""
        called = self.is_called_positive(model)
        return counts_from_rows(PredictedRows(self.rows, Labels(called, called)))

    def aggregate(self, aggregations: Sequence[pl.Expr]) -> pl.DataFrame:
        """Return a row for each group, sorted, with a column for each field of a struct."""
        keys = self.predictions.keys
        groups = Groups(self.frame.lazy(), keys)
        table = groups.aggregate(self.frame.lazy().with_columns(groups.exprs), *aggregations)
        return collect(groups.named(table), in_memory=True).unnest(cs.struct() - cs.by_name(keys))


def combine(
    predictions: Predictions, parts: Mapping[str, pl.DataFrame], threshold: float | None
) -> CombinedRows:
    """Read the labels and scores of the reduced parts, and stack them.

    The keys of `parts` name them in errors. With a threshold, scores also give calls.
    """
    vocabulary = LabelVocabulary(predictions, parts)
    cut = None if threshold is None else read_number(threshold, "threshold")
    frames = []
    for name, part in parts.items():
        with prefixed(name):
            frames.append(_read_part(predictions, part, vocabulary, cut).lazy())
    combined = CombinedRows(predictions, stack(frames).collect())
    vocabulary.report()
    for model in predictions.models:
        _note_rows_left_out(combined, model)
    if threshold is not None:
        for model in predictions.models:
            _check_threshold_scale(combined, model, threshold)
    return combined


def _call_column(predictions: Predictions, model: str) -> str:
    return f"{predictions.model_column(model)}_call"


def _read_part(
    predictions: Predictions,
    part: pl.DataFrame,
    vocabulary: LabelVocabulary,
    threshold: float | None,
) -> pl.DataFrame:
    """Return a part with its labels as Booleans and its scores as floats."""
    columns = [vocabulary.read(part, vocabulary.truth).alias(TRUTH)]
    for model, source in vocabulary.predicted.items():
        columns.append(vocabulary.read(part, source).alias(_call_column(predictions, model)))
    if predictions.predicted:
        return part.drop(map(predictions.model_column, predictions.models)).with_columns(columns)

    for model in predictions.models:
        stored_as = predictions.model_column(model)
        readings = [read_score(model).alias(stored_as)]
        if threshold is not None:
            called = reaches_threshold(model, threshold)
            readings.append(called.alias(_call_column(predictions, model)))
        # The scores get the caller's name back, so that an error names the right column.
        scores = part[stored_as].to_frame(model).lazy()
        columns += collect(scores.select(readings), in_memory=True).get_columns()
    return part.with_columns(columns)


def _note_rows_left_out(combined: CombinedRows, model: str) -> None:
    """Log how many rows a model's result leaves out, if any."""
    predictions = combined.predictions
    output = combined.score(model) if predictions.score else combined.is_called_positive(model)
    unused = pl.col(TRUTH).is_null() | output.is_null()
    if predictions.sampling.weight is not None:
        unused |= pl.col(WEIGHT).fill_null(0) <= 0
    count = unused.sum() if predictions.score else pl.col(ROW_COUNT).filter(unused).sum()
    left_out = combined.frame.select(count).item()
    if not left_out:
        return
    fault = "a missing" if predictions.strict else "a missing or invalid"
    note = f"left out {rows_text(left_out)} with {fault} label, score or weight, or a weight of 0"
    if len(predictions.models) > 1:
        note += f", for {model!r}. A difference is of the rows that both models have"
    log.warning("%s", note)


def _check_threshold_scale(combined: CombinedRows, model: str, threshold: float) -> None:
    """Catch a threshold in percent with scores in fractions, or the reverse."""
    highest = combined.frame.select(combined.score(model).max()).item()
    if highest is None:
        return
    if isinstance(threshold, Percentage) and threshold <= 1 < highest:
        raise PrevalenceError(
            f"{100 * threshold:g}% means {threshold:g}, but {model!r} goes up to "
            f"{highest:g}: give `threshold=` as a bare number, on the scale of the scores"
        )
    if highest <= 1 < threshold:
        warn(f"no score reaches {threshold:g}: {model!r} goes up to {highest:g}")
