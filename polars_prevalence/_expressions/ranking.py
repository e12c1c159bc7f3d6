"""`ranking`: rows of true labels and scores, and the metrics that need no threshold."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import polars as pl

from polars_prevalence._errors import OptionError, UnavailableError
from polars_prevalence._evidence.mover import Interval
from polars_prevalence._expressions.counts import Counts
from polars_prevalence._expressions.labels import counts_from_rows
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.rates import Population
from polars_prevalence._graph.checks import Domain
from polars_prevalence._graph.inputs import (
    Input,
    as_expr,
    check_flags,
    read_confidence,
    read_number,
)
from polars_prevalence._graph.native import to_expr, to_struct
from polars_prevalence._graph.terms import Term
from polars_prevalence._limits import verdicts
from polars_prevalence._limits.requests import limit_names
from polars_prevalence._metrics.declaration import SYNONYMS
from polars_prevalence._metrics.parsing import parse_metric
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._rankings.average_precision import (
    average_precision,
    average_precision_interval,
)
from polars_prevalence._rankings.fixed_rate import FixedRate
from polars_prevalence._rankings.group_prevalence import GroupPrevalence, read_group_prevalence
from polars_prevalence._rankings.losses import LOSSES, mean_loss, mean_loss_interval
from polars_prevalence._rankings.roc_auc import (
    AucMethod,
    roc_auc,
    roc_auc_interval,
    roc_auc_with_variance,
)
from polars_prevalence._rows.label_rule import Label, LabelRule, Labels
from polars_prevalence._rows.rows import (
    PredictedRows,
    Rows,
    reaches_threshold,
    read_probability,
    read_rows,
    read_score,
    read_threshold,
)
from polars_prevalence._rows.sampling import Sampling
from polars_prevalence._tables.frames import as_list

RankingMetricName: TypeAlias = Literal["roc_auc", "average_precision", "brier", "log_loss"]

_PERCENT = "divide by 100"


@dataclass(frozen=True, eq=False, repr=False)
class RankingAtPrevalence:
    """Rows of true labels and scores, judged at a prevalence. Make one with `ranking.at`."""

    _rows: Rows
    _score_input: Input
    _origin: Origin = field(default_factory=lambda: Origin("ranking"))
    _prevalence: GroupPrevalence | None = None  # None for the rows' own
    _lower_is_positive: bool = False
    _may_have_gaps: bool = False  # whether missing rows have yet to be checked

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._origin}>"

    if not TYPE_CHECKING:  # hidden, so that ranking.ppv() stays a type error

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_"):
                raise AttributeError(name)
            raise _not_of_a_ranking(name)

    @cached_property
    def _score(self) -> pl.Expr:
        """The scores as Float64, of any size, turned so that a higher one is more positive."""
        return read_score(self._score_input, lower_is_positive=self._lower_is_positive)

    @cached_property
    def _probability(self) -> pl.Expr:
        """The scores as Float64, checked to be from 0 to 1."""
        if self._lower_is_positive:
            raise OptionError(
                "with `lower_is_positive=True` the scores are not probabilities of being positive, "
                "so they have no Brier score or log loss. If they are probabilities of being "
                "negative, rank `1 - pl.col(...)` instead"
            )
        return read_probability(self._score_input, strict=self._rows.strict)

    def _checked(self, result: pl.Expr) -> pl.Expr:
        """Return a result that raises if truths are missing by score, or scores by truth."""
        if not self._may_have_gaps:
            return result
        return pl.when(self._rows.refuse_gaps_in(self._score).is_null()).then(result)

    def _prevalence_for(self, given: Input | None) -> GroupPrevalence | None:
        """Return the prevalence that a method was given, or else the ranking's."""
        if given is None:
            return self._prevalence
        return read_group_prevalence(given, None, strict=self._rows.strict)

    def at(
        self, prevalence: Input, *, limits: tuple[Input, Input] | None = None
    ) -> RankingAtPrevalence:
        """The same ranking in a population with this prevalence.

        It assumes that the scores within each class carry over. The AUC does not change. A column
        must be constant within each group.

        Parameters
        ----------
        limits
            ``(lower, upper)`` for the prevalence, which intervals then allow for. Without them, or
            where both are missing, it is taken as exact.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
        >>> rare = pp.ranking("y", "s").at(0.01)
        >>> rows.select(rare.roc_auc(), rare.average_precision(), rare.cut(0.4).ppv()).row(0)
        (0.75, 0.5099..., 0.0198...)
        """
        checked = read_group_prevalence(prevalence, limits, strict=self._rows.strict)
        origin = self._origin.then("at", prevalence=prevalence, limits=limits)
        return RankingAtPrevalence(
            self._rows,
            self._score_input,
            origin,
            checked,
            self._lower_is_positive,
            self._may_have_gaps,
        )

    def roc_auc(self) -> pl.Expr:
        """The area under the ROC curve: the chance that a positive outranks a negative.

        Ties count half. It does not depend on the prevalence, and is null without both classes.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
        >>> rows.select(pp.ranking("y", "s").roc_auc()).item()
        0.75
        """
        return self._expression("roc_auc")

    def average_precision(self, prevalence: Input | None = None) -> pl.Expr:
        """The precision at each distinct score, weighted by the rise in recall there.

        Parameters
        ----------
        prevalence
            Where precision is taken: by default at that of `at`, or else the rows' own. A column
            must be constant within each group.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
        >>> ranking = pp.ranking("y", "s")
        >>> rows.select(ranking.average_precision(), rare=ranking.average_precision(0.01)).row(0)
        (0.8333..., 0.5099...)
        """
        return self._expression("average_precision", prevalence)

    def brier(self, prevalence: Input | None = None) -> pl.Expr:
        """The mean squared error of the scores as probabilities, which must be from 0 to 1.

        With a `prevalence`, or after `at`, the rows are reweighted to it. The probabilities are
        taken as they are: move them first with `shift_prior`, if they were trained at another.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 0], "s": [0.9, 0.4]})
        >>> rows.select(pp.ranking("y", "s").brier(0.01)).item()
        0.1585...
        """
        return self._expression("brier", prevalence)

    def log_loss(self, prevalence: Input | None = None) -> pl.Expr:
        """The mean of -ln(the probability given to what happened), reweighted as in `brier`.

        Nothing is clipped, so a certainty that was wrong gives ``inf``.
        """
        return self._expression("log_loss", prevalence)

    def interval(
        self,
        metric: RankingMetricName | str,
        *,
        confidence: float = 0.95,
        method: AucMethod = None,
        **parameters: Input,
    ) -> pl.Expr:
        """A metric with its confidence limits: a struct of `estimate`, `lower` and `upper`.

        The struct is named ``<metric>_interval``. The limits need two rows of each class.

        Parameters
        ----------
        metric
            ``roc_auc`` and ``average_precision`` have the limits of `roc_auc_interval` and
            `average_precision_interval`. ``brier`` and ``log_loss`` have gamma limits for each
            class's mean loss, which allow for a confident mistake that the sample missed.
        confidence
            The two-sided level.
        method
            For ``roc_auc``, ``"delong"`` gives DeLong's normal limits, as R's pROC does. With a few
            dozen cases they are too high, so use them only to match a protocol or a publication.
        **parameters
            The metric's own: ``interval("brier", prevalence=0.01)``.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0, 0] * 50, "s": [0.9, 0.4, 0.6, 0.1] * 50})
        >>> rows.select(pp.ranking("y", "s").at(0.01).interval("brier")).item()
        {'estimate': 0.18..., 'lower': 0.15..., 'upper': 0.22...}
        """
        name, interval = self._interval(metric, confidence, method, parameters)
        return self._checked(interval.to_expr(name, "native"))

    def verdict(
        self,
        metric: RankingMetricName | str,
        *,
        at_least: Input | None = None,
        at_most: Input | None = None,
        confidence: float = 0.95,
        method: AucMethod = None,
        **parameters: Input,
    ) -> pl.Expr:
        """Whether the evidence shows that a metric meets a bar.

        An Enum named ``<metric>_verdict``: ``pass`` if the whole `interval` meets the bar, ``fail``
        if none of it does, and otherwise ``uncertain``; null without limits. In ``agg``, a bar must
        be one value a group: ``pl.col("bar").first()``.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0, 0] * 50, "s": [0.9, 0.4, 0.6, 0.1] * 50})
        >>> rows.select(pp.ranking("y", "s").verdict("roc_auc", at_least=0.6)).item()
        'pass'
        """
        name, interval = self._interval(metric, confidence, method, parameters)
        bars = verdicts.read_bars(
            name, (0.0, greatest_value(name)), at_least, at_most, strict=self._rows.strict
        )
        return self._checked(to_expr(verdicts.verdict(interval, bars), f"{name}_verdict"))

    def _request(
        self, metric: str, parameters: Mapping[str, Input]
    ) -> tuple[str, GroupPrevalence | None]:
        """Check a request for a metric, and return the metric's name and its prevalence."""
        call = parse_metric(metric)
        if call.name not in get_args(RankingMetricName):
            raise _not_of_a_ranking(call.name, is_own=call.own is not None)
        given = call.bind([] if call.name == "roc_auc" else ["prevalence"], **parameters)
        return call.name, self._prevalence_for(given.get("prevalence"))

    def _estimate(self, name: str, prevalence: GroupPrevalence | None) -> Term:
        if name == "roc_auc":
            return roc_auc(self._rows, self._score)
        if name == "average_precision":
            return average_precision(self._rows, self._score, prevalence)
        return mean_loss(LOSSES[name], self._rows, self._probability, prevalence)

    def _expression(self, name: str, prevalence: Input | None = None) -> pl.Expr:
        return self._checked(to_expr(self._estimate(name, self._prevalence_for(prevalence)), name))

    def _interval(
        self, metric: str, confidence: float, method: AucMethod, parameters: Mapping[str, Input]
    ) -> tuple[str, Interval]:
        """Check a request for a metric, and return the metric's name and its interval."""
        name, prevalence = self._request(metric, parameters)
        confidence = read_confidence(confidence)
        check_auc_method(name, method)
        if name == "roc_auc":
            auc = roc_auc_with_variance(self._rows, self._score)
            return name, roc_auc_interval(auc, confidence, method)
        if name == "average_precision":
            return name, average_precision_interval(self._rows, self._score, prevalence, confidence)
        loss = LOSSES[name]
        return name, mean_loss_interval(loss, self._rows, self._probability, prevalence, confidence)

    def roc_auc_interval(self, confidence: float = 0.95, *, method: AucMethod = None) -> pl.Expr:
        """`roc_auc` with its limits: a struct of `estimate`, `lower` and `upper`.

        They take DeLong's variance to the logit scale, with Student's t, and need two rows of each
        class. Where the variance is 0, as at an AUC of 1, they rest on the k independent pairs that
        the smaller class gives: at 1, the lower limit is ``(α/2)^(1/k)``. `method` is as in
        `interval`.
        """
        return self.interval("roc_auc", confidence=confidence, method=method)

    def average_precision_interval(
        self, prevalence: Input | None = None, confidence: float = 0.95
    ) -> pl.Expr:
        """`average_precision` with its limits: a struct of `estimate`, `lower` and `upper`.

        It is `mover` over three sources of error: the whole curve of false positive rates at its
        Wilson limits, the sample of positives, and the prevalence if it is the rows' own. At a low
        prevalence the estimate rests on the few highest negatives, and is too high on average.
        """
        ranked = self if prevalence is None else self.at(prevalence)
        return ranked.interval("average_precision", confidence=confidence)

    def metrics(
        self, metrics: str | Iterable[str] | None = None, *, confidence: float | None = None
    ) -> pl.Expr:
        """Several metrics at once, as one struct expression named ``metrics``.

        By default they are ``roc_auc`` and ``average_precision``. `confidence` adds
        ``<metric>_lower`` and ``<metric>_upper``.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
        >>> rows.select(pp.ranking("y", "s").metrics()).item()
        {'roc_auc': 0.75, 'average_precision': 0.833...}
        """
        fields: dict[str, Term] = {}
        for metric in ("roc_auc", "average_precision") if metrics is None else as_list(metrics):
            column = parse_metric(metric).column
            if confidence is None:
                fields[column] = self._estimate(*self._request(metric, {}))
            else:
                _, interval = self._interval(metric, confidence, None, {})
                fields.update(zip((column, *limit_names(column)), interval, strict=True))
        if not fields:
            raise OptionError("the list of metrics is empty: leave it out for the default two")
        return self._checked(to_struct(fields, "metrics"))

    def cut(self, threshold: Input) -> Population:
        """The test that calls a score positive if it reaches `threshold`, at this prevalence."""
        counts = self._counts_at(threshold)
        assert self._prevalence is not None
        test = self._prevalence.apply_to(counts._state)
        return Population(test, counts._counted_from, counts._origin)

    def at_fpr(self, fpr: float) -> Population:
        """The test at the loosest threshold that keeps these rows within a false positive rate.

        Its intervals allow for the threshold having been estimated. With too few controls to expect
        about four false positives, the sensitivity's lower limit is 0. `compare` takes two such
        tests as separate studies, which is cautious. For the threshold, use `best_threshold`.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0, 0] * 50, "s": [0.9, 0.4, 0.6, 0.1] * 50})
        >>> rows.select(pp.ranking("y", "s").at_fpr(0.1).interval("sensitivity")).item()
        {'estimate': 0.5, 'lower': 0.40..., 'upper': 0.59...}
        """
        rate = read_number(
            fpr, "fpr", Domain(0, math.nextafter(1, 0), "from 0 to below 1", _PERCENT)
        )
        return self._at_rate(FixedRate(self._rows, self._score, rate, False), "at_fpr", fpr=fpr)

    def at_sensitivity(self, sensitivity: float) -> Population:
        """The test at the strictest threshold that reaches this sensitivity, as in `at_fpr`."""
        rate = 1 - read_number(
            sensitivity, "sensitivity", Domain(1e-9, 1, "above 0, up to 1", _PERCENT)
        )
        fixed = FixedRate(self._rows, self._score, rate, True)
        return self._at_rate(fixed, "at_sensitivity", sensitivity=sensitivity)

    def _at_rate(self, fixed: FixedRate, method: str, **arguments: float) -> Population:
        test = fixed.allowing_for_threshold(self._counted(fixed.calls).test())
        if self._prevalence is not None:
            test = self._prevalence.apply_to(test)
        return Population(test, _origin=self._origin.then(method, **arguments))

    def _counts_at(self, threshold: Input) -> Counts:
        """Count the rows, with a score that reaches the threshold as a positive prediction."""
        is_positive = reaches_threshold(
            self._score_input, threshold, lower_is_positive=self._lower_is_positive
        )
        rows = self._counted(is_positive, read_threshold(threshold))
        return counts_from_rows(rows, self._origin.then("cut", threshold=threshold))

    def _counted(self, is_positive: pl.Expr, threshold: pl.Expr | None = None) -> PredictedRows:
        """Return the rows with these calls, which raise as the ranking's own metrics would."""
        calls = Labels(is_positive, is_positive, refusal=self._rows.labels.refusal)
        if self._may_have_gaps:
            calls = calls.with_refusal(self._rows.refuse_gaps_in(self._score, threshold))
        return PredictedRows(self._rows, calls)


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(RankingAtPrevalence):
    """Rows of true labels and scores, at their own prevalence. Make one with `pp.ranking`.

    A higher score means more likely positive, unless it was made with `lower_is_positive`.
    """

    def cut(self, threshold: Input) -> Counts:
        """The counts when a score of at least `threshold` is called positive.

        With `lower_is_positive`, a score of at most `threshold` is.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
        >>> rows.select(pp.ranking("y", "s").cut(0.4).at(0.01).ppv()).item()
        0.019801...
        """
        return self._counts_at(threshold)


def greatest_value(metric: str) -> float:
    """Return the top of the range of a ranking's metric. Each starts at 0."""
    return LOSSES[metric].greatest if metric in LOSSES else 1.0


def check_auc_method(metric: str, method: object) -> None:
    """Raise unless the method is the default, or is DeLong's for the AUC."""
    if method is None:
        return
    if metric != "roc_auc":
        raise OptionError(f"{metric} has no choice of method here: leave out `method=`")
    if not isinstance(method, str) or method != "delong":
        raise OptionError(
            f"`method={method!r}` does not suit roc_auc: use 'delong', or leave it out"
        )


def _not_of_a_ranking(name: str, *, is_own: bool = False) -> UnavailableError:
    """Return the error for asking a ranking for a metric that it does not have."""
    if is_own or name in METRICS or name in SYNONYMS:
        return UnavailableError(
            f"{name} needs a threshold: ask ranking.cut(0.5) for it, or use pp.sweep"
        )
    names = ", ".join(get_args(RankingMetricName))
    return UnavailableError(f"a ranking has no metric {name!r}: it has {names}")


def ranking(
    truth: Input,
    score: Input,
    *,
    positive: Label | Collection[Label] | None = None,
    negative: Label | Collection[Label] | None = None,
    lower_is_positive: bool = False,
    weight: Input | None = None,
    frequency: bool = False,
    cluster: Input | None = None,
    strict: bool = True,
) -> Ranking:
    """Rows of true labels and scores, as aggregations. A higher score means more likely positive.

    Rows with a missing label, score or weight, or a weight of 0, are left out. The other parameters
    are those of `labels`.

    Parameters
    ----------
    lower_is_positive
        A lower score means more likely positive, as with the Ct value of a PCR. Thresholds stay on
        the score's own scale. Such scores are not probabilities of being positive, so `brier` and
        `log_loss` raise.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "ct": [21.0, 35.0, 33.0, 40.0]})
    >>> pcr = pp.ranking("y", "ct", lower_is_positive=True)
    >>> rows.select(pcr.roc_auc(), pcr.cut(35).sensitivity()).row(0)
    (0.75, 1.0)
    """
    check_flags(lower_is_positive=lower_is_positive)
    rule = LabelRule(positive=positive, negative=negative)
    sampling = Sampling(weight=weight, frequency=frequency, cluster=cluster)
    rows = read_rows(truth, rule, sampling, strict=strict)
    inputs = {
        "truth": truth,
        "score": score,
        "positive": positive,
        "negative": negative,
        "lower_is_positive": lower_is_positive or None,
        **sampling.keywords,
    }
    origin = Origin("ranking", inputs)
    return Ranking(
        rows,
        as_expr(score, "score"),
        origin,
        _lower_is_positive=lower_is_positive,
        _may_have_gaps=True,
    )
