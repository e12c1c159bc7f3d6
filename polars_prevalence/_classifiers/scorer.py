"""`scorer`: a metric at a prevalence, for scikit-learn's model selection."""

from __future__ import annotations

import functools
import math
from typing import Any, cast

import numpy as np
import polars as pl

from polars_prevalence._catalogues.requests import numeric_metric
from polars_prevalence._errors import OptionError, PrevalenceError, listing, require
from polars_prevalence._expressions.label_rule import Label, read_labels
from polars_prevalence._expressions.labels import labels
from polars_prevalence._expressions.ranking import ranking
from polars_prevalence._graph import native
from polars_prevalence._graph.inputs import read_number
from polars_prevalence._tables.frames import collect

_OF_SCORES = {
    "roc_auc": (("decision_function", "predict_proba"), 0.0),
    "average_precision": (("decision_function", "predict_proba"), 0.0),
    "brier": ("predict_proba", 1.0),
    "log_loss": ("predict_proba", math.inf),
}
"""What each needs of a model, and its worst value."""


def scorer(metric: str, *, prevalence: float | None = None, positive: Label | None = None) -> Any:
    """A scikit-learn scorer, for ``GridSearchCV`` and ``TunedThresholdClassifierCV``.

    As with scikit-learn's own, higher is better, so a metric such as `expected_cost` is negated. An
    undefined value, such as the precision of no positives, scores as the metric's worst.

    Parameters
    ----------
    metric
        As in `score`; or ``roc_auc``, ``average_precision``, ``brier`` or ``log_loss``.
    prevalence
        Where the model will be used. By default, that of each fold.
    positive
        The positive class, unless the labels are Boolean or 0/1.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> always = DummyClassifier(strategy="constant", constant=1).fit([[0], [0]], [0, 1])
    >>> pp.scorer("ppv", prevalence=0.01)(always, [[0], [0]], [0, 1])
    0.01
    """
    make_scorer = require("sklearn.metrics", "sklearn").make_scorer
    prevalence = None if prevalence is None else read_number(prevalence, "prevalence")
    response, worst = _OF_SCORES.get(metric, ("predict", 0.0))
    highest = metric not in ("brier", "log_loss")
    if metric not in _OF_SCORES:
        entry = numeric_metric(metric).entry
        if entry.best is None or entry.range is None:
            raise OptionError(f"{metric} does not say which test is better, so it cannot score one")
        highest = entry.best == "high"
        worst = entry.range[not highest]
    _expression(metric, prevalence, positive, False)  # a mistake is found now, and not in each fold
    # Scorers in one search share their predicted scores whatever `pos_label` each gives.
    function, label = (
        (_score_ranking, "positive") if metric in _OF_SCORES else (_score, "pos_label")
    )
    asked = {"metric": metric, "prevalence": prevalence, "worst": worst, label: positive}
    return make_scorer(function, response_method=response, greater_is_better=highest, **asked)


@functools.lru_cache(maxsize=32)
def _expression(
    metric: str, prevalence: float | None, positive: Label | None, weighted: bool
) -> pl.Expr:
    weight = "weight" if weighted else None
    if metric in _OF_SCORES:
        summary = getattr(ranking("y", "model", positive=positive, weight=weight), metric)
        return cast(pl.Expr, summary() if metric == "roc_auc" else summary(prevalence))
    item, test = numeric_metric(metric), labels("y", "model", positive=positive, weight=weight)
    subject = test if prevalence is None else test.at(prevalence)
    return native.to_expr(item.entry.term(subject._state, **item.parameters), metric)


def _score_ranking(
    y: Any, model: Any, *, positive: Label | None, sample_weight: Any = None, **asked: Any
) -> float:
    """The model's scores are for the last class, or else a column for each."""
    classes, model = np.unique(y).tolist(), np.asarray(model)
    is_positive = read_labels("y", "truth", positive, strict=True).loose
    found = collect(pl.LazyFrame({"y": classes}).select(is_positive)).to_series().arg_true()
    if positive is not None and len(classes) > 1 and found.len() != 1:
        raise PrevalenceError(f"positive={positive!r} must be one of {listing(classes)}")
    if model.ndim > 1:
        if model.shape[1] != len(classes):
            raise PrevalenceError("a fold lacks one of the model's classes: stratify the folds")
        model = model[:, found[0]]
    elif len(classes) > 1 and found[0] == 0:
        model = 1 - model
    return _score(y, model, pos_label=positive, sample_weight=sample_weight, **asked)


def _score(
    y: Any,
    model: Any,
    *,
    metric: str,
    prevalence: float | None,
    worst: float,
    pos_label: Label | None,
    sample_weight: Any = None,
) -> float:
    columns = {"y": y, "model": model} | (
        {} if sample_weight is None else {"weight": sample_weight}
    )
    arrays = {name: np.ravel(values) for name, values in columns.items()}
    rows = pl.DataFrame(
        {name: a.tolist() if a.dtype == object else a for name, a in arrays.items()}
    )
    expr = _expression(metric, prevalence, pos_label, sample_weight is not None)
    value = collect(rows.lazy().select(expr), in_memory=True).item()
    return float(worst if value is None else value)
