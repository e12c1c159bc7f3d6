"""The reduced parts of some rows of predictions, read and stacked into one frame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from polars_prevalence._classifiers.arguments import name_of
from polars_prevalence._classifiers.ids import with_ids_of_one_type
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
from polars_prevalence._expressions.labels import counts_from_rows
from polars_prevalence._expressions.ranking import Ranking
from polars_prevalence._graph import native
from polars_prevalence._graph.inputs import read_number
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._graph.staging import reads_frame, unstaged
from polars_prevalence._graph.terms import Term, opaque, substitute, walk
from polars_prevalence._metrics.parsing import Percentage
from polars_prevalence._rows.cluster_evidence import Clusters, stratum_sizes
from polars_prevalence._rows.label_rule import Labels
from polars_prevalence._rows.label_vocabulary import LabelColumn, LabelVocabulary
from polars_prevalence._rows.rows import (
    PredictedRows,
    Rows,
    has_ids,
    reaches_threshold,
    read_score,
)
from polars_prevalence._rows.sampling import (
    CLUSTER,
    STRATUM,
    STRATUM_SIZE,
    CheckedSampling,
    Sampling,
)
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.groups import Groups, check_spellings
from polars_prevalence._tables.missing_keys import missing_as_null
from polars_prevalence._tables.stacking import stack

TRUTH_IS_INDETERMINATE = "truth_is_indeterminate"


@dataclass(frozen=True, eq=False)
class CombinedRows:
    """All the rows in one frame, with Boolean labels and Float64 scores, and expressions on it."""

    predictions: Predictions
    frame: pl.DataFrame

    @property
    def rows(self) -> Rows:
        """The truth of each row, and how the rows were sampled."""
        sampling = self.predictions.sampling
        design = self.predictions.design
        weight = None
        if sampling.weight is not None:
            weight = pl.col(WEIGHT)
        elif self.predictions.is_tallied:
            weight = pl.col(ROW_COUNT)
        checked = CheckedSampling(
            weight=weight,
            squared_weight=pl.col(SQUARED_WEIGHT) if sampling.has_sampling_weights else None,
            cluster=pl.col(CLUSTER) if CLUSTER in design else None,
            stratum=pl.col(STRATUM) if STRATUM in design else None,
            stratum_size=pl.col(STRATUM_SIZE) if STRATUM_SIZE in self.frame else None,
        )
        return Rows(Labels(pl.col(TRUTH), pl.col(TRUTH)), checked, self.predictions.strict)

    @property
    def prevalence_columns(self) -> list[str]:
        """The column of prevalences and those of its limits, as far as there are any."""
        return [name for name in self.frame.columns if name.startswith(PREVALENCE)]

    def number_of(self, condition: pl.Expr) -> pl.Expr:
        """Return an aggregation that counts the caller's rows which meet a condition."""
        if self.predictions.sampling.frequency:
            return pl.col(WEIGHT).filter(condition).sum()
        return _count_rows(self.predictions, condition)

    def score(self, model: str) -> pl.Expr:
        """Return a model's scores, negated if need be so that a higher one is more positive."""
        scores = pl.col(self.predictions.model_column(model))
        return -scores if self.predictions.lower_is_positive else scores

    def is_called_positive(self, model: str) -> pl.Expr:
        """Return a model's predicted labels, or whether its scores reach the threshold."""
        return pl.col(_call_column(self.predictions, model))

    def is_indeterminate(self, model: str) -> pl.Expr:
        """Return whether a model's predicted label is indeterminate. It needs `negative=`."""
        return pl.col(_indeterminate_column(self.predictions, model))

    def has_result(self, model: str) -> pl.Expr:
        """Return whether each row has a prediction that counts, whether or not it has a truth."""
        return self.is_called_positive(model).is_not_null()

    def ranking(self, model: str) -> Ranking:
        """Return what `pp.ranking` would for a model's scores."""
        scores = pl.col(self.predictions.model_column(model))
        return Ranking(self.rows, scores, _lower_is_positive=self.predictions.lower_is_positive)

    def counts(self, model: str, *, clustered: bool = True) -> Counts:
        """Return what `pp.labels` would for a model's calls, with or without any clusters."""
        called = self.is_called_positive(model)
        rows = self.rows if clustered else self.rows.as_independent
        return counts_from_rows(PredictedRows(rows, Labels(called, called)))

    def cluster_evidence(self, called: pl.Expr) -> pl.DataFrame:
        """Return the sums over the clusters of each group's table, when these are the calls."""
        keys = self.predictions.keys
        sampling = self.rows.sampling
        sample = self.frame.lazy()
        rows = sample.select(*keys, TRUTH, call=called, **sampling.columns)
        return collect(Clusters(sample, sampling, keys).evidence(rows))

    def aggregate(self, aggregations: Sequence[pl.Expr]) -> pl.DataFrame:
        """Return a row for each group, sorted, with a column for each field of a struct."""
        structs = cs.struct() - cs.by_name(self.predictions.keys)
        return self._aggregated(aggregations).unnest(structs)

    def aggregate_terms(self, terms: Mapping[str, Term]) -> pl.DataFrame:
        """Return formulas of aggregations as columns, in the order of `aggregate`, without keys.

        Each aggregation is computed once, however many formulas use it. The formulas then run on
        the groups' rows, which Polars plans far more quickly than one nested expression.
        """
        aggregations = list(filter(reads_frame, walk(terms.values())))
        names = {term: f"aggregation{number}" for number, term in enumerate(aggregations)}
        table = self._aggregated([unstaged(term).alias(name) for term, name in names.items()])
        columns = {term: opaque(pl.col(name)) for term, name in names.items()}
        formulas = {name: substitute(term, columns) for name, term in terms.items()}
        results = native.with_terms(table.lazy(), formulas, "_value").select(map(column, terms))
        return collect(results, in_memory=True)

    def _aggregated(self, aggregations: Sequence[pl.Expr]) -> pl.DataFrame:
        groups = Groups(self.frame.lazy(), self.predictions.keys)
        table = groups.aggregate(self.frame.lazy().with_columns(groups.exprs), *aggregations)
        return collect(groups.named(table), in_memory=True)

    def joined(self, table: pl.DataFrame, by_group: pl.DataFrame) -> pl.DataFrame:
        """Add to each row of a table the columns of its group, or nulls if that has no row."""
        keys = self.predictions.keys
        if keys:
            return table.join(
                by_group, on=keys, how="left", nulls_equal=True, maintain_order="left"
            )
        only_row = by_group.clear(1) if by_group.is_empty() else by_group
        return table.join(only_row, how="cross", maintain_order="left")


def combine(
    predictions: Predictions,
    parts: Mapping[str, pl.DataFrame],
    thresholds: Mapping[str, float | Column] | None,
    *,
    is_audit: bool = False,
) -> CombinedRows:
    """Read the labels and scores of the reduced parts, and stack them.

    The keys of `parts` name them in errors. With a threshold for each model, scores also give
    calls. In an audit, a row without a truth is still of use.
    """
    vocabulary = LabelVocabulary(
        parts,
        LabelColumn(TRUTH, name_of(predictions.truth), "truth"),
        [
            LabelColumn(predictions.model_column(model), model, "predicted")
            for model in map(name_of, predictions.predicted)
        ],
        positive=predictions.positive,
        negative=predictions.negative,
        indeterminate=predictions.indeterminate,
        strict=predictions.strict,
    )
    for name, ids in predictions.design.items():
        parts = with_ids_of_one_type(parts, name, name_of(ids))
    frames = []
    for name, part in parts.items():
        with prefixed(name):
            if predictions.predicted:
                read = _read_labels(predictions, part, vocabulary)
            else:
                read = _read_scores(predictions, part, vocabulary, thresholds)
            frames.append(_only_with_ids(CombinedRows(predictions, read), is_audit=is_audit).lazy())
    stacked = stack(frames).collect()
    keys = zip(predictions.keys, predictions.group_names, strict=True)
    groups = [missing_as_null(stacked[key], name, is_group=True) for key, name in keys]
    combined = CombinedRows(predictions, stacked.with_columns(groups))
    ranks_or_compares = bool(predictions.score) or len(predictions.models) > 1
    if STRATUM in predictions.design and ranks_or_compares and not is_audit:
        # Those are aggregations, which cannot see the clusters outside their own group.
        sample = combined.frame.lazy()
        sizes = stratum_sizes(sample, combined.rows.sampling)
        sample = sample.join(sizes, on=STRATUM, how="left", nulls_equal=True, maintain_order="left")
        combined = CombinedRows(predictions, collect(sample, in_memory=True))

    vocabulary.report()
    for name, ids in predictions.design.items():
        check_spellings(combined.frame[name].to_frame(name_of(ids)), [name_of(ids)])
    for model in predictions.models:
        _note_rows_left_out(combined, model, is_audit=is_audit)
    for model, threshold in (thresholds or {}).items():
        _check_threshold_scale(combined, model, threshold)
    return combined


def _call_column(predictions: Predictions, model: str) -> str:
    return f"{predictions.model_column(model)}_call"


def _indeterminate_column(predictions: Predictions, model: str) -> str:
    return f"{predictions.model_column(model)}_is_indeterminate"


def _count_rows(predictions: Predictions, condition: pl.Expr) -> pl.Expr:
    """Count the rows that met a condition before they were reduced, each with its frequency."""
    rows = pl.col(ROW_COUNT) if predictions.is_tallied else pl.lit(1)
    if predictions.sampling.frequency:
        rows = pl.when(pl.col(WEIGHT) > 0).then(pl.col(WEIGHT)).otherwise(rows)
    return (rows * condition).sum().round().cast(pl.Int64)


def _read_truth(part: pl.DataFrame, vocabulary: LabelVocabulary) -> list[pl.Series]:
    """Return the truth as Booleans and, if any can be, whether it is indeterminate."""
    columns = [vocabulary.read(part, vocabulary.truth).alias(TRUTH)]
    if vocabulary.rule.negatives:
        is_indeterminate = vocabulary.is_indeterminate(part, vocabulary.truth)
        columns.append(is_indeterminate.alias(TRUTH_IS_INDETERMINATE))
    return columns


def _read_labels(
    predictions: Predictions, part: pl.DataFrame, vocabulary: LabelVocabulary
) -> pl.DataFrame:
    """Return a part with its true and predicted labels as Booleans."""
    columns = _read_truth(part, vocabulary)
    for source in vocabulary.predicted:
        columns.append(vocabulary.read(part, source).alias(_call_column(predictions, source.name)))
        if vocabulary.rule.negatives:
            is_indeterminate = vocabulary.is_indeterminate(part, source)
            columns.append(is_indeterminate.alias(_indeterminate_column(predictions, source.name)))
    return part.drop(source.stored_as for source in vocabulary.predicted).with_columns(columns)


def _read_scores(
    predictions: Predictions,
    part: pl.DataFrame,
    vocabulary: LabelVocabulary,
    thresholds: Mapping[str, float | Column] | None,
) -> pl.DataFrame:
    """Return a part with its truth as Booleans, its scores as floats, and any calls."""
    columns = _read_truth(part, vocabulary)
    for model in predictions.models:
        stored_as = predictions.model_column(model)
        readings = [read_score(model).alias(stored_as)]
        if thresholds is not None:
            if model in predictions.row_thresholds:
                threshold = pl.lit(part[predictions.threshold_column(model)])
            else:
                threshold = pl.lit(read_number(thresholds[model], "threshold"))
            called = reaches_threshold(
                model, threshold, lower_is_positive=predictions.lower_is_positive
            )
            readings.append(called.alias(_call_column(predictions, model)))
        # The scores get the caller's name back, so that an error names the right column.
        scores = part[stored_as].to_frame(model).lazy()
        columns += collect(scores.select(readings), in_memory=True).get_columns()
    return part.with_columns(columns)


def _only_with_ids(part: CombinedRows, *, is_audit: bool) -> pl.DataFrame:
    """Blank the labels of a row that lacks its cluster or stratum. If strict, such a row raises."""
    predictions = part.predictions
    if not predictions.design:
        return part.frame
    blanks: dict[str, bool | None] = {TRUTH: None}
    is_used = pl.col(TRUTH).is_not_null()
    if is_audit:
        is_used = pl.any_horizontal(map(part.has_result, predictions.models))
        blanks = {_call_column(predictions, model): None for model in predictions.models}
        if predictions.indeterminate is not None:
            blanks |= {
                _indeterminate_column(predictions, model): False for model in predictions.models
            }
    names = {stored_as: name_of(ids) for stored_as, ids in predictions.design.items()}
    named = Sampling(cluster=names.get(CLUSTER), strata=names.get(STRATUM))
    check = has_ids(named, part.rows.sampling, is_needed=is_used, strict=predictions.strict)
    is_kept = collect(part.frame.lazy().select(check), in_memory=True).to_series()
    if is_kept.all():
        return part.frame
    return part.frame.with_columns(
        pl.when(is_kept).then(label).otherwise(blank).alias(label)
        for label, blank in blanks.items()
    )


def _note_rows_left_out(combined: CombinedRows, model: str, *, is_audit: bool) -> None:
    """Log how many rows a model's result leaves out, and why, if it leaves out any."""
    predictions = combined.predictions
    counts = {}
    has_earlier_reason = pl.lit(False)
    for reason, applies in _reasons_to_leave_out(combined, model, is_audit=is_audit).items():
        counts[reason] = _count_rows(predictions, applies & ~has_earlier_reason)
        has_earlier_reason |= applies
    left_out = combined.frame.select(**counts).row(0, named=True)
    parts = [f"{rows_text(count)} with {reason}" for reason, count in left_out.items() if count]
    if not parts:
        return
    note = f"left out {parts[0]}"
    if len(parts) > 1:
        note = f"left out {rows_text(sum(left_out.values()))}: {'; '.join(parts)}"
    if len(predictions.models) > 1:
        note += f", for {model!r}. A difference is of the rows that both models have"
    log.warning("%s", note)


def _reasons_to_leave_out(
    combined: CombinedRows, model: str, *, is_audit: bool
) -> dict[str, pl.Expr]:
    """Return each reason for leaving out a row, in words, and the rows that it applies to."""
    predictions = combined.predictions
    missing = "a missing" if predictions.strict else "a missing or invalid"
    # `_only_with_ids` has blanked the truth of such a row or, in an audit, its prediction.
    or_no_id = ", or no cluster or stratum" if predictions.design and not predictions.strict else ""
    reasons = {}
    if not is_audit:
        if predictions.negative is not None:
            reasons["an indeterminate truth"] = pl.col(TRUTH_IS_INDETERMINATE)
        reasons[f"{missing} truth{or_no_id}"] = pl.col(TRUTH).is_null()
        or_no_id = ""

    if predictions.indeterminate == "exclude":
        reasons["an indeterminate prediction"] = combined.is_indeterminate(model)
    if model in predictions.row_thresholds:
        no_threshold = pl.col(predictions.threshold_column(model)).is_null()
        reasons["a missing threshold"] = no_threshold & combined.score(model).is_not_null()
    if predictions.score and not is_audit:
        reasons["a missing score"] = combined.score(model).is_null()
    else:
        reasons[f"{missing} prediction{or_no_id}"] = ~combined.has_result(model)

    if predictions.sampling.weight is not None:
        reasons[f"{missing} weight, or a weight of 0"] = pl.col(WEIGHT).fill_null(0) <= 0
    return reasons


def _check_threshold_scale(combined: CombinedRows, model: str, threshold: float | Column) -> None:
    """Catch a threshold in percent with scores in fractions, or the reverse."""
    highest = combined.frame.select(pl.max(combined.predictions.model_column(model))).item()
    if isinstance(threshold, str | pl.Expr):
        lowest = pl.min(combined.predictions.threshold_column(model)).fill_null(0)
        threshold = float(combined.frame.select(lowest).item())
    if highest is None:
        return
    if isinstance(threshold, Percentage) and threshold <= 1 < highest:
        raise PrevalenceError(
            f"{100 * threshold:g}% means {threshold:g}, but {model!r} goes up to "
            f"{highest:g}: give `threshold=` as a bare number, on the scale of the scores"
        )
    if highest <= 1 < threshold:
        fault = (
            "every score is below" if combined.predictions.lower_is_positive else "no score reaches"
        )
        warn(f"{fault} {threshold:g}: {model!r} goes up to {highest:g}")
