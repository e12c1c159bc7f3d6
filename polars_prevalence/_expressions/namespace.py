"""The `pl.Expr.prevalence` namespace: each method hands its receiver to a `pp.` function.

Importing the package registers the namespace. To keep that quick, each method imports its function.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:
    from polars_prevalence._expressions.counts import Counts
    from polars_prevalence._expressions.ranking import Ranking
    from polars_prevalence._expressions.rates import Rates
    from polars_prevalence._graph.inputs import Input
    from polars_prevalence._rows.label_rule import Indeterminate, Label


@pl.api.register_expr_namespace("prevalence")
class PrevalenceNamespace:
    """Metrics of a test or classifier, starting from one of its columns.

    Examples
    --------
    >>> tests = pl.DataFrame({"sensitivity": [0.90], "specificity": [0.95]})
    >>> sens = pl.col("sensitivity").prevalence
    >>> tests.select(sens.ppv("specificity", 0.01), sens.phi_e("specificity")).row(0)
    (0.1538..., 0.1907...)
    """

    def __init__(self, receiver: pl.Expr) -> None:
        self._receiver = receiver

    def _keep_name(self, metric: pl.Expr) -> pl.Expr:
        """Return the metric, arranged so that `.name.keep()` gives it the receiver's name.

        Polars keeps the name of the first column that an expression reads. So the receiver goes
        first in a struct, from which only the metric is taken.
        """
        from polars_prevalence._graph.inputs import as_expr

        name = metric.meta.output_name()
        receiver = as_expr(self._receiver, "sensitivity").alias("receiver")
        return pl.struct(receiver, metric).struct.field(name).alias(name)

    def rates(
        self,
        specificity: Input = "specificity",
        *,
        sensitivity_limits: tuple[Input, Input] | None = None,
        specificity_limits: tuple[Input, Input] | None = None,
        strict: bool = True,
    ) -> Rates:
        """The test with this sensitivity: `pp.rates`."""
        from polars_prevalence._expressions.rates import rates

        return rates(
            self._receiver,
            specificity,
            sensitivity_limits=sensitivity_limits,
            specificity_limits=specificity_limits,
            strict=strict,
        )

    def ppv(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """The positive predictive value of the test with this sensitivity."""
        return self._keep_name(self.rates(specificity, strict=strict).at(prevalence).ppv())

    def npv(self, specificity: Input, prevalence: Input, *, strict: bool = True) -> pl.Expr:
        """The negative predictive value of the test with this sensitivity."""
        return self._keep_name(self.rates(specificity, strict=strict).at(prevalence).npv())

    def phi_e(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """The prevalence threshold φe of the test with this sensitivity."""
        return self._keep_name(self.rates(specificity, strict=strict).phi_e())

    def phi_n(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """The negative prevalence threshold φn of the test with this sensitivity."""
        return self._keep_name(self.rates(specificity, strict=strict).phi_n())

    def f1_ratio(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """F1 at prevalence 1 over F1 at φe, for the test with this sensitivity."""
        return self._keep_name(self.rates(specificity, strict=strict).f1_ratio())

    def fbeta_ratio(self, specificity: Input, beta: Input, *, strict: bool = True) -> pl.Expr:
        """Fβ at prevalence 1 over Fβ at φe, for the test with this sensitivity."""
        return self._keep_name(self.rates(specificity, strict=strict).fbeta_ratio(beta))

    def fowlkes_mallows_ratio(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """Fowlkes-Mallows at prevalence 1 over that at φe, for the test with this sensitivity."""
        return self._keep_name(self.rates(specificity, strict=strict).fowlkes_mallows_ratio())

    def mcc_ratio(self, specificity: Input, *, strict: bool = True) -> pl.Expr:
        """MCC at φn over MCC at φe, for the test with this sensitivity."""
        return self._keep_name(self.rates(specificity, strict=strict).mcc_ratio())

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
        from polars_prevalence._expressions.counts import counts

        return counts(tp=self._receiver, fp=fp, fn=fn, tn=tn, weighted=weighted, strict=strict)

    def labels(
        self,
        predicted: Input,
        *,
        positive: Label | None = None,
        negative: Label | Collection[Label] | None = None,
        indeterminate: Indeterminate | None = None,
        weight: Input | None = None,
        frequency: bool = False,
        cluster: Input | None = None,
        strata: Input | None = None,
        strict: bool = True,
    ) -> Counts:
        """Counts against these true labels: `pp.labels`."""
        from polars_prevalence._expressions.labels import labels

        return labels(
            self._receiver,
            predicted,
            positive=positive,
            negative=negative,
            indeterminate=indeterminate,
            weight=weight,
            frequency=frequency,
            cluster=cluster,
            strata=strata,
            strict=strict,
        )

    def ranking(
        self,
        score: Input,
        *,
        positive: Label | None = None,
        negative: Label | Collection[Label] | None = None,
        lower_is_positive: bool = False,
        weight: Input | None = None,
        frequency: bool = False,
        cluster: Input | None = None,
        strata: Input | None = None,
        strict: bool = True,
    ) -> Ranking:
        """A ranking against these true labels: `pp.ranking`."""
        from polars_prevalence._expressions.ranking import ranking

        return ranking(
            self._receiver,
            score,
            positive=positive,
            negative=negative,
            lower_is_positive=lower_is_positive,
            weight=weight,
            frequency=frequency,
            cluster=cluster,
            strata=strata,
            strict=strict,
        )

    def shift_prior(self, source: Input, target: Input, *, strict: bool = True) -> pl.Expr:
        """These probabilities at another prevalence: `pp.shift_prior`."""
        from polars_prevalence._expressions.shift_prior import shift_prior

        return shift_prior(self._receiver, source, target, strict=strict)
