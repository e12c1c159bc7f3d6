"""`scorer`: a metric at a prevalence, for scikit-learn's model selection."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np
import polars as pl

from polars_prevalence._errors import (
    ArgumentTypeError,
    OptionError,
    PrevalenceError,
    UnavailableError,
    listing,
    require,
)
from polars_prevalence._expressions.labels import counts_from_rows
from polars_prevalence._expressions.ranking import Ranking
from polars_prevalence._graph import native
from polars_prevalence._graph.inputs import check_flags, read_number
from polars_prevalence._limits.requests import numeric_metric
from polars_prevalence._metrics.parsing import NamedMetric
from polars_prevalence._rows.label_rule import Label, read_labels
from polars_prevalence._rows.rows import PredictedRows, read_rows
from polars_prevalence._rows.sampling import Sampling
from polars_prevalence._tables.frames import as_list, collect


class _RankingMetric(NamedTuple):
    """A metric of a model's scores, and not of its predicted labels."""

    methods: tuple[str, ...]  # of a model that can give the scores, in order of preference
    higher_is_better: bool
    worst: float


_RANKING_METRICS = {
    "roc_auc": _RankingMetric(("decision_function", "predict_proba"), True, 0.0),
    "average_precision": _RankingMetric(("decision_function", "predict_proba"), True, 0.0),
    "brier": _RankingMetric(("predict_proba",), False, 1.0),
    "log_loss": _RankingMetric(("predict_proba",), False, math.inf),
}


def scorer(
    metric: NamedMetric,
    *,
    prevalence: float | None = None,
    positive: Label | None = None,
    lower_is_positive: bool = False,
) -> Any:
    """A scikit-learn scorer, for ``GridSearchCV`` and ``TunedThresholdClassifierCV``.

    As with scikit-learn's own, higher is better, so a metric such as `expected_cost` is negated. An
    undefined value, such as the precision of no positives, scores as the metric's worst.

    Parameters
    ----------
    metric
        As in `score`; or ``roc_auc``, ``average_precision``, ``brier`` or ``log_loss``. Those
        four do not depend on a threshold, so ``TunedThresholdClassifierCV`` refuses them.
    prevalence
        Where the model will be used. By default, that of each fold.
    positive
        The positive class, unless the labels are Boolean or 0/1. All others are negative.
    lower_is_positive
        Only for ``roc_auc`` and ``average_precision`` of an outlier detector, such as
        ``IsolationForest``. Its scores are lower for outliers, so give True if the outliers are
        your positive class. `positive` does not reverse them: it only says how the truth is
        written, as in ``positive=-1``. A classifier needs no such option, because it says which
        class each of its scores is for.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> always = DummyClassifier(strategy="constant", constant=1).fit([[0], [0]], [0, 1])
    >>> pp.scorer("ppv", prevalence=0.01)(always, [[0], [0]], [0, 1])
    0.01
    """
    make_scorer = require("sklearn.metrics", "sklearn").make_scorer
    if not (isinstance(metric, str) or callable(metric)):
        raise ArgumentTypeError(f"metric must be a name such as 'ppv', got {metric!r}")
    if len(as_list(positive)) > 1 or not isinstance(positive, Hashable):
        raise ArgumentTypeError(f"positive must be one class, got {positive!r}")
    if prevalence is not None:
        prevalence = read_number(prevalence, "prevalence")
    # Building the expression finds a mistake now, and not in each fold.
    _build_expression(metric, prevalence, positive, weighted=False)
    check_flags(lower_is_positive=lower_is_positive)
    if lower_is_positive and metric not in ("roc_auc", "average_precision"):
        raise OptionError("`lower_is_positive=True` is only for roc_auc and average_precision")
    if isinstance(metric, str) and metric in _RANKING_METRICS:
        routing = make_scorer(_score_fold)
        return _RankingScorer(metric, prevalence, positive, routing, lower_is_positive)

    entry = numeric_metric(metric).entry
    if entry.best is None or entry.range is None:
        raise OptionError(
            f"{metric} does not say which test is better, so it cannot score one. A metric of "
            "your own says so with `best=`"
        )
    higher_is_better = entry.best == "high"
    lowest, highest = entry.range
    of_labels = make_scorer(
        _score_fold,
        greater_is_better=higher_is_better,
        metric=metric,
        prevalence=prevalence,
        worst=lowest if higher_is_better else highest,
        pos_label=positive,
    )
    return _LabelScorer(of_labels)


class _LabelScorer:
    """One of scikit-learn's scorers, with a check of the model that it is given."""

    def __init__(self, scorer: Any) -> None:
        self._scorer = scorer

    def __repr__(self) -> str:
        return repr(self._scorer)

    def __call__(self, estimator: Any, X: Any, y_true: Any, **metadata: Any) -> float:
        _refuse_recoded_labels(estimator)
        return float(self._scorer(estimator, X, y_true, **metadata))

    def set_score_request(self, **requests: Any) -> _LabelScorer:
        """Ask for metadata such as `sample_weight`, as with scikit-learn's own scorers."""
        self._scorer.set_score_request(**requests)
        return self

    def __getattr__(self, name: str) -> Any:
        if name == "_scorer":  # while it is being unpickled
            raise AttributeError(name)
        return getattr(self._scorer, name)


def _refuse_recoded_labels(estimator: Any) -> None:
    """Raise for the stand-in model that ``RidgeClassifierCV`` scores when it has no `cv`."""
    if type(estimator).__name__ == "_IdentityClassifier":
        raise PrevalenceError(
            "without `cv=`, RidgeClassifierCV does not give a scorer the true labels: for two "
            "classes it gives only zeros. Give it `cv=5`"
        )


class _RankingScorer:
    """A scorer that asks the model for its scores itself.

    The scorers that `make_scorer` gives share a model's scores within a search, whichever class
    each takes as positive, so one of them can get the scores of the wrong class.
    """

    def __init__(
        self,
        metric: str,
        prevalence: float | None,
        positive: Label | None,
        routing: Any,
        lower_is_positive: bool,
    ) -> None:
        self._lower_is_positive = lower_is_positive
        self._metric = metric
        self._prevalence = prevalence
        self._positive = positive
        self._routing = routing  # a scorer of scikit-learn's, which only keeps metadata requests

    def __repr__(self) -> str:
        options = f"prevalence={self._prevalence}, positive={self._positive!r}"
        if self._lower_is_positive:
            options += ", lower_is_positive=True"
        return f"scorer({self._metric!r}, {options})"

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        """Score a fitted model on one fold. Higher is better."""
        _refuse_recoded_labels(estimator)
        kind = _RANKING_METRICS[self._metric]
        value = _score_fold(
            y_true,
            self._scores_of_positive_class(estimator, X),
            metric=self._metric,
            prevalence=self._prevalence,
            worst=kind.worst,
            pos_label=self._positive,
            sample_weight=sample_weight,
        )
        return value if kind.higher_is_better else -value

    def _scores_of_positive_class(self, estimator: Any, features: Any) -> Any:
        """Return a score for each row, which is higher where the positive class is likelier."""
        scores = _model_scores(estimator, features, self._metric)
        # In scikit-learn, a fitted classifier lists its labels in `classes_`. An outlier detector
        # has no such list, so only the caller can say which end of its scores is positive.
        is_classifier = hasattr(estimator, "classes_")
        if not is_classifier:
            return -scores if self._lower_is_positive else scores
        if self._lower_is_positive:
            raise OptionError(
                "this model has classes, which say which way its scores run: leave out "
                "`lower_is_positive=True`, and name the class with `positive=`"
            )
        place = _place_of_positive_class(np.asarray(estimator.classes_).tolist(), self._positive)
        has_column_for_each_class = scores.ndim > 1
        if has_column_for_each_class:
            return scores[:, place]
        # With two classes, a decision function gives one score, which is high for the second class.
        return scores if place == 1 else -scores

    def set_score_request(self, **requests: Any) -> _RankingScorer:
        """Ask for metadata such as `sample_weight`, as with scikit-learn's own scorers."""
        self._routing.set_score_request(**requests)
        return self

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn which metadata was asked for."""
        return self._routing.get_metadata_routing()

    def _accept_sample_weight(self) -> bool:
        """Tell a search with several scorers that this one takes `sample_weight`."""
        return True

    @property
    def _score_func(self) -> NoReturn:
        """Refuse ``TunedThresholdClassifierCV``, which reads this to score predicted labels."""
        raise UnavailableError(  # an AttributeError, since LogisticRegressionCV only looks for it
            f"{self._metric} is the same at every threshold, so it cannot choose one: use a metric "
            "of predicted labels, such as f1 or expected_cost(5, 100)"
        )


def _model_scores(estimator: Any, features: Any, metric: str) -> Any:
    """Call the first method that the model has, of those whose scores suit the metric.

    Models differ: a random forest has only `predict_proba`, and a linear SVM only
    `decision_function`.
    """
    methods = _RANKING_METRICS[metric].methods
    for name in methods:
        if hasattr(estimator, name):
            return np.asarray(getattr(estimator, name)(features))
    raise PrevalenceError(f"{metric} needs a model with {' or '.join(methods)}")


def _place_of_positive_class(classes: list[Any], positive: Label | None) -> int:
    """Return the index of the positive class among a model's classes."""
    is_positive = read_labels("y", "truth", positive, strict=True).loose
    places = collect(pl.LazyFrame({"y": classes}).select(is_positive)).to_series().arg_true()
    if places.len() != 1:
        raise PrevalenceError(f"positive={positive!r} must be one of {listing(classes)}")
    return int(places.item())


def _build_expression(
    metric: NamedMetric, prevalence: float | None, positive: Label | None, *, weighted: bool
) -> pl.Expr:
    """Return the metric as an aggregation of the columns `y`, `model` and any `weight`."""
    sampling = Sampling(weight="weight" if weighted else None)
    rows = read_rows("y", positive, sampling, strict=True)
    # The labels are classes that a model was fitted to, so a third one is negative too.
    rows = replace(rows, labels=rows.labels._replace(refusal=None))
    if isinstance(metric, str) and metric in _RANKING_METRICS:
        summary = getattr(Ranking(rows, pl.col("model")), metric)
        return cast(pl.Expr, summary() if metric == "roc_auc" else summary(prevalence))
    request = numeric_metric(metric)
    predicted = read_labels("model", "predicted", positive, strict=True)
    counts = counts_from_rows(PredictedRows(rows, predicted))
    test = counts if prevalence is None else counts.at(prevalence)
    return native.to_expr(request.entry.term(test._state, **request.parameters), "value")


# Tuning a threshold scores each fold many times.
_cached_expression = functools.lru_cache(maxsize=32)(_build_expression)


def _score_fold(
    y_true: Any,
    y_pred: Any,
    *,
    metric: NamedMetric,
    prevalence: float | None,
    worst: float,
    pos_label: Label | None,
    sample_weight: Any = None,
) -> float:
    """Compute the metric from one fold's true labels, and its predicted labels or scores."""
    columns = {"y": _as_column(y_true), "model": _as_column(y_pred)}
    if sample_weight is not None:
        columns["weight"] = _as_column(sample_weight)
    expr = _cached_expression(metric, prevalence, pos_label, weighted=sample_weight is not None)
    value = collect(pl.LazyFrame(columns).select(expr), in_memory=True).item()
    return float(worst if value is None else value)


def _as_column(values: Any) -> Any:
    """Flatten an array. One of Python objects becomes a list, from which Polars infers a type."""
    array = np.ravel(values)
    return array.tolist() if array.dtype == object else array
