"""`compare`: two tests or two rankings, head to head."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, OptionError, PrevalenceError
from polars_prevalence._evidence.diagnostic_test import Test, read_prevalence
from polars_prevalence._evidence.mover import Interval
from polars_prevalence._expressions.compare_tests import pair_tests
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.ranking import (
    RankingAtPrevalence,
    RankingMetricName,
    check_auc_method,
    greatest_value,
)
from polars_prevalence._expressions.rates import Rates
from polars_prevalence._graph import native
from polars_prevalence._graph.backends import Backend, to_struct
from polars_prevalence._graph.inputs import Input, read_confidence
from polars_prevalence._graph.terms import Term, opaque
from polars_prevalence._limits import contrasts, verdicts
from polars_prevalence._limits.contrasts import Contrast, Pairing
from polars_prevalence._limits.metric_of_test import MetricOfTest
from polars_prevalence._metrics.declaration import Metric
from polars_prevalence._metrics.parsing import NamedMetric, parse_metric
from polars_prevalence._metrics.registry import MetricName
from polars_prevalence._rankings.compare_rankings import (
    combined_difference,
    paired_auc_difference,
    paired_precision_difference,
    separate_auc_difference,
)
from polars_prevalence._rankings.group_prevalence import GroupPrevalence
from polars_prevalence._rankings.losses import (
    LOSSES,
    paired_loss_difference,
)
from polars_prevalence._rankings.roc_auc import AucMethod, roc_auc_with_variance
from polars_prevalence._rows.rows import are_the_same_rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison:
    """Two tests, or two rankings. Make one with `pp.compare`."""

    _origin: Origin
    _tests: tuple[Test, Test] | None = None
    _pairing: Pairing | None = None  # the tests' joint results, if they share their rows
    _rankings: tuple[RankingAtPrevalence, RankingAtPrevalence] | None = None

    def __repr__(self) -> str:
        return f"<Comparison: {self._origin}>"

    def _require_tests(self, wanted: str) -> tuple[Test, Test]:
        """Return the two tests. For rankings, raise that they cannot give what is wanted."""
        if self._tests is None:
            raise PrevalenceError(
                f"a comparison of rankings has no {wanted}: take the difference of their roc_auc, "
                "average_precision, brier or log_loss, or .cut() each at a threshold first"
            )
        return self._tests

    def at(self, prevalence: Input, *, limits: tuple[Input, Input] | None = None) -> Comparison:
        """Both tests, or rankings, in a population with this prevalence, as in `Rates.at`."""
        origin = self._origin.then("at", prevalence=prevalence, limits=limits)
        if self._rankings is not None:
            one, other = (ranking.at(prevalence, limits=limits) for ranking in self._rankings)
            return Comparison(_origin=origin, _rankings=(one, other))
        first, second = self._require_tests("prevalence")
        first = first.at(*read_prevalence(prevalence, limits, strict=first.strict))
        # They share the one source, so that an error in the prevalence moves both together.
        assert first.prevalence_source is not None
        second = second.with_prevalence_source(first.prevalence_source)
        return Comparison(_origin=origin, _tests=(first, second), _pairing=self._pairing)

    def difference(
        self,
        metric: MetricName | NamedMetric,
        *,
        confidence: float = 0.95,
        method: AucMethod = None,
        **parameters: Input,
    ) -> pl.Expr:
        """The first's metric less the second's: a struct named ``<metric>_difference``.

        It has `estimate`, `lower`, `upper` and `p_value`. The p-value is McNemar's exact one for a
        paired rate (Obuchowski's in clusters), a t test's for ``roc_auc``, and otherwise null.
        Rankings have ``roc_auc``, ``average_precision``, ``brier`` and ``log_loss``.

        Parameters
        ----------
        method
            For ``roc_auc``, ``"delong"`` gives DeLong's normal limits and test, as R's pROC does.
            With few cases, its p-value is far too small.

        Examples
        --------
        >>> new, old = pp.counts(tp=90, fn=10, fp=2, tn=98), pp.counts(tp=85, fn=15, fp=9, tn=91)
        >>> pl.select(pp.compare(new, old).difference("specificity")).item()
        {'estimate': 0.06..., 'lower': 0.00..., 'upper': 0.14..., 'p_value': None}
        """
        name, contrast, _ = self._difference(metric, confidence, method, parameters)
        backend: Backend | None = "native" if self._rankings else None
        return self._checked(to_struct(contrast._asdict(), name, backend))

    def verdict(
        self,
        metric: MetricName | NamedMetric,
        *,
        at_least: Input | None = None,
        at_most: Input | None = None,
        confidence: float = 0.95,
        method: AucMethod = None,
        **parameters: Input,
    ) -> pl.Expr:
        """Whether the evidence shows that the `difference` meets a bar.

        An Enum named ``<metric>_difference_verdict``, as in `Rates.verdict`. ``at_least=-0.01``
        asks for non-inferiority: that the first is lower than the second by no more than 0.01.

        Examples
        --------
        >>> new, old = pp.counts(tp=90, fn=10, fp=2, tn=98), pp.counts(tp=85, fn=15, fp=9, tn=91)
        >>> pl.select(pp.compare(new, old).verdict("specificity", at_least=-0.01)).item()
        'pass'
        """
        name, contrast, span = self._difference(metric, confidence, method, parameters)
        bars = verdicts.read_bars(name, (-span, span), at_least, at_most, strict=True)
        verdict = verdicts.verdict(Interval(*contrast[:3]), bars)
        return self._checked(native.to_expr(verdict, f"{name}_verdict"))

    def _checked(self, result: pl.Expr) -> pl.Expr:
        """Return a result behind the checks of what is compared."""
        for ranking in self._rankings or ():
            result = ranking._checked(result)
        return self._origin.guarded(result)

    def _difference(
        self,
        metric: NamedMetric,
        confidence: float,
        method: AucMethod,
        parameters: Mapping[str, Input],
    ) -> tuple[str, Contrast, float]:
        """Return a difference's name, its terms, and the most that it can be."""
        call = parse_metric(metric)
        confidence = read_confidence(confidence)
        name = f"{call.name}_difference"
        check_auc_method(call.name, method)
        if self._rankings is not None and call.name in get_args(RankingMetricName):
            assert isinstance(metric, str)
            contrast = _difference_of_rankings(
                *self._rankings, metric, confidence, method, parameters
            )
            return name, contrast, greatest_value(call.name)
        self._require_tests(call.name)
        entry, given = call.resolve(**parameters)
        contrast = self._difference_of_tests(entry, given, confidence)
        assert entry.range is not None
        return name, contrast, entry.range[1] - entry.range[0]

    def _difference_of_tests(
        self, entry: Metric, parameters: Mapping[str, Input], confidence: float
    ) -> Contrast:
        """Return the terms of a difference. `evaluate` computes those of many metrics at once."""
        first, second = self._require_tests(entry.name)
        return contrasts.difference(
            MetricOfTest(entry, first, parameters),
            MetricOfTest(entry, second, parameters),
            self._pairing,
            confidence,
        )

    def ratio(self, metric: MetricName | NamedMetric, *, confidence: float = 0.95) -> pl.Expr:
        """The first's metric over the second's: a struct named ``<metric>_ratio``.

        It has the fields of `difference`. The metric is a likelihood ratio, or a proportion such
        as ``sensitivity``, ``ppv`` or ``apparent_prevalence`` (the selection rate). A ratio of
        likelihood ratios is also that of the odds of the condition after the two results, at any
        prevalence.

        Examples
        --------
        >>> new, old = pp.counts(tp=90, fn=10, fp=2, tn=98), pp.counts(tp=75, fn=25, fp=9, tn=91)
        >>> pl.select(pp.compare(new, old).ratio("sensitivity")).item()
        {'estimate': 1.2, 'lower': 1.05..., 'upper': 1.3..., 'p_value': None}
        """
        if not isinstance(metric, NamedMetric):
            raise ArgumentTypeError(f"metric must be a name such as 'lr_positive', got {metric!r}")
        call = parse_metric(metric)
        confidence = read_confidence(confidence)
        first, second = self._require_tests("ratio")
        entry, parameters = call.resolve()
        if entry.proportion is None and contrasts.likelihood_ratio(entry) is None:
            raise OptionError(
                "ratio is of lr_positive or lr_negative, or of a proportion such as sensitivity, "
                f"got {metric!r}: use difference"
            )
        contrast = contrasts.ratio(
            MetricOfTest(entry, first, parameters),
            MetricOfTest(entry, second, parameters),
            self._pairing,
            confidence,
        )
        ratio = to_struct(contrast._asdict(), f"{call.name}_ratio")
        return self._origin.guarded(ratio)


def compare(first: Rates | RankingAtPrevalence, second: Rates | RankingAtPrevalence) -> Comparison:
    """Two tests, two `labels` or two `ranking`s, head to head.

    They are paired when both count the same rows against the same truth, and a row that is missing
    for either is then left out of both. Otherwise they are taken as separate studies. Pairing finds
    real differences that overlapping intervals hide.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [1] * 12, "new": [1] * 11 + [0], "old": [1] * 4 + [0] * 8})
    >>> both = pp.compare(pp.labels("y", "new"), pp.labels("y", "old"))
    >>> rows.select(both.difference("sensitivity")).item()
    {'estimate': 0.583..., 'lower': 0.1..., 'upper': 0.7..., 'p_value': 0.0156...}
    """
    if isinstance(first, RankingAtPrevalence) and isinstance(second, RankingAtPrevalence):
        are_the_same_rows(first._rows, second._rows)  # it raises if only their designs differ
        origin = Origin("compare", parts=(first._origin, second._origin))
        return Comparison(_origin=origin, _rankings=(first, second))
    if isinstance(first, Rates) and isinstance(second, Rates):
        first_test, second_test, pairing = pair_tests(first, second)
        origin = Origin("compare", parts=(first._origin, second._origin))
        return Comparison(_origin=origin, _tests=(first_test, second_test), _pairing=pairing)
    raise ArgumentTypeError(
        "compare takes two tests (pp.counts, pp.rates or pp.labels) or two rankings, got "
        f"{type(first).__name__} and {type(second).__name__}"
    )


def _difference_of_rankings(
    first: RankingAtPrevalence,
    second: RankingAtPrevalence,
    metric: str,
    confidence: float,
    method: AucMethod,
    parameters: Mapping[str, Input],
) -> Contrast:
    """Return the first's metric less the second's, as paired if they are of the same rows."""
    (name, prevalence), (_, other) = (each._request(metric, parameters) for each in (first, second))
    if name == "roc_auc":
        return _auc_difference(first, second, confidence, method)
    if not are_the_same_rows(first._rows, second._rows):
        one, two = (
            each._interval(metric, confidence, None, parameters)[1] for each in (first, second)
        )
        return Contrast.of(combined_difference(one, two, greatest_value(name)))
    if _identity(prevalence) != _identity(other):
        raise PrevalenceError(
            "the two rankings of the same rows are at different prevalences: move both at once, "
            "with compare(first, second).at(prevalence)"
        )
    if name == "average_precision":
        scores = [first._score, second._score]
        return Contrast.of(paired_precision_difference(first._rows, scores, prevalence, confidence))
    scores = [first._probability, second._probability]
    return Contrast.of(
        paired_loss_difference(LOSSES[name], first._rows, scores, prevalence, confidence)
    )


def _identity(prevalence: GroupPrevalence | None) -> list[Term]:
    """Return what is equal for two prevalences that were read from the same inputs."""
    if prevalence is None:
        return []
    return [opaque(field) for field in prevalence.as_fields().values()]


def _auc_difference(
    first: RankingAtPrevalence, second: RankingAtPrevalence, confidence: float, method: AucMethod
) -> Contrast:
    """Return the first AUC less the second, as paired if they are of the same rows."""
    if are_the_same_rows(first._rows, second._rows):
        return paired_auc_difference(first._rows, first._score, second._score, confidence, method)
    return separate_auc_difference(
        roc_auc_with_variance(first._rows, first._score),
        roc_auc_with_variance(second._rows, second._score),
        confidence,
        method,
    )
