"""The `pl.Expr.prevalence` namespace: each method hands its receiver to a `pp.` function."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import polars as pl

from polars_prevalence._expressions.counts import Counts, counts, counts_of_struct
from polars_prevalence._expressions.labels import labels
from polars_prevalence._expressions.metric_methods import MetricMethods
from polars_prevalence._expressions.ranking import Ranking, ranking
from polars_prevalence._expressions.rates import Rates, rates
from polars_prevalence._expressions.shift_prior import shift_prior
from polars_prevalence._graph.inputs import Input
from polars_prevalence._metrics.parsing import NamedMetric
from polars_prevalence._rows.label_rule import Indeterminate, Label


class PrevalenceNamespace(MetricMethods):
    """Metrics of a test or classifier, starting from one of its columns.

    On a sensitivity, every metric is a method. It takes the specificity, then the prevalence if
    the metric depends on it, and then the metric's own parameters. With `pp.col` in place of
    `pl.col`, editors and type checkers see these methods.

    Examples
    --------
    >>> tests = pl.DataFrame({"sensitivity": [0.90], "specificity": [0.95]})
    >>> sens = pl.col("sensitivity").prevalence
    >>> tests.select(sens.ppv("specificity", 0.01), sens.phi_e("specificity")).row(0)
    (0.1538..., 0.1907...)
    """

    def __init__(self, receiver: pl.Expr) -> None:
        self._receiver = receiver

    def rates(
        self,
        specificity: Input = "specificity",
        *,
        sensitivity_limits: tuple[Input, Input] | None = None,
        specificity_limits: tuple[Input, Input] | None = None,
        limits_level: float = 0.95,
        strict: bool = True,
    ) -> Rates:
        """The test with this sensitivity: `pp.rates`."""
        return rates(
            self._receiver,
            specificity,
            sensitivity_limits=sensitivity_limits,
            specificity_limits=specificity_limits,
            limits_level=limits_level,
            strict=strict,
        )

    def metrics(
        self,
        metrics: NamedMetric | Iterable[NamedMetric] | None = None,
        *,
        specificity: Input = "specificity",
        prevalence: Input | None = None,
        strict: bool = True,
    ) -> pl.Expr:
        """Several metrics of the test with this sensitivity, as one struct: `Rates.metrics`.

        Examples
        --------
        >>> tests = pl.DataFrame({"sensitivity": [0.90], "specificity": [0.95]})
        >>> both = pp.col("sensitivity").prevalence.metrics(["ppv", "phi_e"], prevalence=0.01)
        >>> tests.select(both).item()
        {'ppv': 0.1538..., 'phi_e': 0.1907...}
        """
        test = self.rates(specificity, strict=strict)
        return (test if prevalence is None else test.at(prevalence)).metrics(metrics)

    def confusion(self, *, true_negatives: bool = True, strict: bool = True) -> Counts:
        """The test whose counts are this struct's fields ``tp``, ``fp``, ``fn`` and ``tn``.

        The fields go by name, in any order. Give ``true_negatives=False`` if there is no ``tn``.

        Examples
        --------
        >>> studies = pl.DataFrame({"tp": [90], "fn": [10], "fp": [5], "tn": [95]})
        >>> studies.select(pl.struct(pl.all()).prevalence.confusion().mcc()).item()
        0.8510...
        """
        return counts_of_struct(self._receiver, true_negatives=true_negatives, strict=strict)

    def counts(
        self,
        *,
        fp: Input = "fp",
        fn: Input = "fn",
        tn: Input | None = "tn",
        weighted: bool = False,
        strict: bool = True,
    ) -> Counts:
        """The test with these true positives: `pp.counts`."""
        return counts(tp=self._receiver, fp=fp, fn=fn, tn=tn, weighted=weighted, strict=strict)

    def labels(
        self,
        predicted: Input,
        *,
        positive: Label | Collection[Label] | None = None,
        negative: Label | Collection[Label] | None = None,
        indeterminate: Indeterminate | None = None,
        weight: Input | None = None,
        frequency: bool = False,
        cluster: Input | None = None,
        strict: bool = True,
    ) -> Counts:
        """Counts against these true labels: `pp.labels`."""
        return labels(
            self._receiver,
            predicted,
            positive=positive,
            negative=negative,
            indeterminate=indeterminate,
            weight=weight,
            frequency=frequency,
            cluster=cluster,
            strict=strict,
        )

    def ranking(
        self,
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
        """A ranking against these true labels: `pp.ranking`."""
        return ranking(
            self._receiver,
            score,
            positive=positive,
            negative=negative,
            lower_is_positive=lower_is_positive,
            weight=weight,
            frequency=frequency,
            cluster=cluster,
            strict=strict,
        )

    def shift_prior(self, source: Input, target: Input, *, strict: bool = True) -> pl.Expr:
        """These probabilities at another prevalence: `pp.shift_prior`."""
        return shift_prior(self._receiver, source, target, strict=strict)
