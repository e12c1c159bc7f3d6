"""`evaluate`: from rows of predictions to counts and metrics by group."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import polars as pl

from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._classifiers.arguments import each_column, may_be_several, one_column
from polars_prevalence._classifiers.evaluation import (
    Evaluation,
    EvaluationMethod,
    Thresholds,
    threshold_of_each,
)
from polars_prevalence._classifiers.ids import one_id
from polars_prevalence._classifiers.predictions import Predictions
from polars_prevalence._classifiers.prevalences import find_limit_columns, refuse_stated_unit
from polars_prevalence._limits.verdicts import Bars
from polars_prevalence._metrics.parsing import NamedMetric
from polars_prevalence._rows.label_rule import Indeterminate, Label
from polars_prevalence._rows.sampling import Sampling
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import Table, as_list, to_polars
from polars_prevalence._tables.groups import By


def evaluate(
    frame: Table,
    truth: Column,
    *,
    predicted: Column | Sequence[Column] | None = None,
    score: Column | Sequence[Column] | None = None,
    by: By = None,
    positive: Label | Collection[Label] | None = None,
    negative: Label | Collection[Label] | None = None,
    indeterminate: Indeterminate | None = None,
    lower_is_positive: bool = False,
    weight: Column | None = None,
    frequency: bool = False,
    cluster: Column | Sequence[Column] | None = None,
    strata: Column | Sequence[Column] | None = None,
    audit: bool = False,
    metrics: NamedMetric | Sequence[NamedMetric] | None = None,
    prevalence: Prevalence = None,
    confidence: float | None = None,
    method: EvaluationMethod | None = None,
    threshold: Thresholds | None = None,
    maximize: NamedMetric | None = None,
    minimize: NamedMetric | None = None,
    at_least: Bars | None = None,
    at_most: Bars | None = None,
    margin: Bars | None = None,
    simultaneous: bool = False,
    strict: bool = True,
) -> pl.DataFrame:
    """Count and score rows of predictions, by group: what ``polars-prevalence evaluate`` does.

    It collects, so the result is a DataFrame, sorted by group. Rows without a truth or a result are
    left out, unless that would clearly bias the figures: then it raises, as `labels` does.

    With a list of predictions or scores, each has a row, under ``model``, with its paired
    difference from the first: ``<metric>_difference`` and its ``_lower``, ``_upper`` and
    ``_p_value``. Those are of the AUC, of any other metric of scores that `metrics` names and,
    unless the threshold was chosen on these rows, of the other `metrics` (by default sensitivity,
    specificity and PPV).

    Parameters
    ----------
    truth, predicted, score, by, weight
        Names or expressions. Give `predicted` or `score`: either may be a list or a selector, as
        may `by`. Scores also give the AUC and the average precision.
    threshold
        Call scores of at least this positive: a number, or a column or an expression with each
        row's threshold. The result's ``threshold`` is null for a group whose rows have several,
        and a row that has none is left out of the counts. For a threshold for each model, give a
        list in their order, or a mapping from their names. Without it, `best_threshold` chooses.
    maximize, minimize, at_least, at_most
        The rule for that choice. By default it maximises F1. The best of many thresholds is partly
        the luckiest, so its metrics always have limits, as wide as those of `best_threshold`.
    margin
        How much worse than the first each other model may be, as in ``{"recall": 0.01}``. Each
        metric gets ``<metric>_difference_verdict``: ``pass`` if the difference's whole interval is
        within the margin, ``fail`` if none of it is, and otherwise ``uncertain``.
    simultaneous
        Give limits (by default at 95%), p-values and verdicts that hold for all the `by` groups
        together, by Bonferroni's correction. Without it, one group in 20 misleads by chance.
    positive, frequency, strict
        As in `labels`.
    negative, indeterminate
        As in `labels`. With `negative`, the column ``indeterminate`` counts the rows with an
        indeterminate prediction, and ``indeterminate_truth`` those with such a truth.
    lower_is_positive
        As in `ranking`. A score of at most the threshold is then positive.
    cluster
        As in `labels`, or a list of columns that together name each cluster. With clusters or
        strata, the result ends with the evidence of `Counts.cells`.
    strata
        The stratum that each row, or its whole cluster, was sampled from: a column or a list of
        them. Give the whole sample, and name subgroups with `by`. A cluster that is outside a
        group, or has no truth, prediction or weight, still counts in its stratum.
    audit
        Only some rows have a truth, as in `audit`. Which rows were checked may depend on the
        predictions of all the listed models, and on `strata`. The result has ``rows`` and
        ``checked`` in place of the four counts, and by default the estimated ``prevalence``.
        Scores need a `threshold`, and give no AUC.
    prevalence
        A number; a column or an expression, which must be constant within each group; or a list
        of numbers or a frame of scenarios, which gives each group a row for each entry, as in
        `score`. By default, the rows' own.
    metrics, confidence, method
        As in `score`. With scores, `metrics` may also name ``brier`` and ``log_loss``. If it names
        no metric of the four counts, those get the default panel. ``method="delong"`` gives the
        AUC and its difference the limits of R's pROC, and leaves the other metrics as they are.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
    >>> pp.evaluate(rows, "y", score="s", threshold=0.5).select("roc_auc", "tp", "ppv").row(0)
    (0.75, 1, 0.5)
    """
    table = to_polars(frame)
    rows = table.lazy()
    schema = rows.collect_schema()
    predictions = Predictions(
        truth=one_column(schema, "truth", truth),
        predicted=each_column(schema, "predicted", predicted),
        score=each_column(schema, "score", score),
        by=each_column(schema, "by", by),
        positive=positive,
        negative=negative,
        indeterminate=indeterminate,
        lower_is_positive=lower_is_positive,
        sampling=Sampling(
            weight=weight,
            frequency=frequency,
            cluster=one_id(each_column(schema, "cluster", cluster)),
            strata=one_id(each_column(schema, "strata", strata)),
        ),
        strict=strict,
        is_in_memory=isinstance(table, pl.DataFrame),
    )
    if isinstance(prevalence, str | pl.Expr):
        prevalence = one_column(schema, "prevalence", prevalence)
        refuse_stated_unit(prevalence, *find_limit_columns(schema.names(), prevalence).values())
    if threshold is not None:
        threshold = {
            model: one_column(schema, "threshold", given)
            if isinstance(given, str | pl.Expr)
            else given
            for model, given in threshold_of_each(predictions.models, threshold).items()
        }
    evaluation = Evaluation(
        predictions=predictions,
        metrics=as_list(metrics) or None,
        prevalence=prevalence,
        confidence=confidence,
        method=method,
        threshold=threshold,
        maximize=maximize,
        minimize=minimize,
        at_least=at_least,
        at_most=at_most,
        margin=margin,
        simultaneous=simultaneous,
        audit=audit,
        always_name_model=may_be_several(predicted if predictions.predicted else score),
    )
    return evaluation.finish({"": evaluation.inputs.reduce(rows)})
