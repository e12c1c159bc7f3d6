"""The objects that users hold: a test, a test in a population, and a table of counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, PrevalenceError
from polars_prevalence._expressions.rows import PredictedRows
from polars_prevalence._graph import native
from polars_prevalence._graph.backends import to_expr
from polars_prevalence._graph.checks import COUNT, PROBABILITY, Domain, between
from polars_prevalence._graph.inputs import (
    Input,
    describe,
    raise_if_literal_fails,
    read,
    read_confidence,
)
from polars_prevalence._graph.terms import Op, constant, defined, walk
from polars_prevalence._limits import intervals
from polars_prevalence._limits.count_table import VARIANCES
from polars_prevalence._limits.diagnostic_test import PrevalenceSource, Test
from polars_prevalence._limits.evidence import Counted
from polars_prevalence._limits.methods import Method, is_possible
from polars_prevalence._limits.mover import bounded_interval
from polars_prevalence._limits.proportions import Limits
from polars_prevalence._metrics.of_populations import CountMetrics, PopulationMetrics
from polars_prevalence._metrics.of_rates import RateMetrics
from polars_prevalence._metrics.parsing import parse_metric
from polars_prevalence._metrics.registry import METRICS, MetricName, unavailable
from polars_prevalence._metrics.state import CELLS, Needs, needs_true_negatives


@dataclass(frozen=True, eq=False, repr=False)
class Rates(RateMetrics):
    """A test known by its sensitivity and specificity. Make one with `pp.rates`."""

    _state: Test
    _counted_from: tuple[
        PredictedRows, ...
    ] = ()  # one for each test in it that was counted from rows

    def __repr__(self) -> str:
        state = self._state
        terms = walk([state.sensitivity, state.specificity, *(state.cells or ())])
        names = [term.detail for term in terms if term.op is Op.COLUMN]
        return f"<{type(self).__name__}{' of ' if names else ''}{', '.join(names)}>"

    if not TYPE_CHECKING:  # hidden, so that rates().ppv() stays a type error

        def __getattr__(self, name: str) -> Any:
            raise AttributeError(name) if name.startswith("_") else unavailable(name)

    def at(self, prevalence: Input, *, limits: tuple[Input, Input] | None = None) -> Population:
        """The same test in a population with this prevalence.

        It assumes that sensitivity and specificity carry over. The evidence is kept, so `interval`
        still works. In ``agg``, the prevalence must be one value a group: ``pl.col("p").first()``.

        Parameters
        ----------
        limits
            ``(lower, upper)`` for the prevalence, which intervals then allow for. Without them, or
            where both are missing, it is taken as exact.

        Examples
        --------
        >>> study = pp.counts(tp=90, fn=10, fp=5, tn=95)
        >>> pl.select(study.ppv(), deployed=study.at(0.02).ppv()).row(0)
        (0.947368..., 0.268656...)
        >>> pl.select(study.at(0.02, limits=(0.005, 0.04)).interval("ppv")).item()
        {'estimate': 0.268..., 'lower': 0.068..., 'upper': 0.526...}
        """
        test = self._state
        p = test.read(prevalence, "prevalence", PROBABILITY)
        ends = (
            None if limits is None else read_limits(limits, "prevalence", PROBABILITY, test.strict)
        )
        if ends and not any(term.varies for term in (p, *ends)):
            raise_if_literal_fails(
                between(p, *ends, "prevalence must be within its limits", strict=test.strict)
            )
        return Population(test.at(p, ends), self._counted_from)

    def at_survey(self, *, positives: Input, tested: Input) -> Population:
        """The same test at the true prevalence behind a survey that used it.

        The prevalence is `true_prevalence`. Intervals allow for all three samples: the cases, the
        controls and the survey. They are null where the survey contradicts the test's rates.

        Examples
        --------
        >>> study = pp.counts(tp=90, fn=10, fp=5, tn=95)
        >>> pl.select(study.at_survey(positives=200, tested=1000).interval("ppv")).item()
        {'estimate': 0.794..., 'lower': 0.5..., 'upper': 0.9...}
        """
        return Population(
            self._state.with_prevalence_source(
                PrevalenceSource(self._survey(positives, tested), surveyed=True)
            ),
            self._counted_from,
        )

    def _survey(self, positives: Input, tested: Input) -> Counted:
        test = self._state
        found, size = test.read(positives, "positives", COUNT), test.read(tested, "tested", COUNT)
        rule = f"{describe('positives', positives)} must be within 0 and the number tested"
        found = raise_if_literal_fails(between(found, constant(0), size, rule, strict=test.strict))
        return Counted.of(found, size - found)

    def interval(
        self,
        metric: MetricName | str,
        *,
        confidence: float = 0.95,
        method: Method | None = None,
        **parameters: Input,
    ) -> pl.Expr:
        """A metric with its confidence limits: a struct of `estimate`, `lower` and `upper`.

        The struct is named ``<metric>_interval``. Rows without counts or published limits get null
        limits.

        Parameters
        ----------
        metric
            The metric's name, with any parameter as in ``"fbeta(2)"``.
        confidence
            The two-sided level. Published limits are used as they are.
        method
            By default `wilson` for a proportion, `log` for a function of a likelihood ratio, and
            `mover` for the rest. A method that does not suit the metric is an error.
        **parameters
            Another way to give the metric's parameters: ``interval("fbeta", beta=2)``.

        Examples
        --------
        >>> study = pp.counts(tp=27, fn=3, fp=0, tn=80)
        >>> pl.select(study.at(0.05).interval("ppv", method="bounds")).item()
        {'estimate': 1.0, 'lower': 0.460..., 'upper': 1.0}
        """
        call = parse_metric(metric)
        limits = intervals.interval(self._state, *call.resolve(**parameters), confidence, method)
        return limits.to_expr(call.name)

    def verdict(
        self,
        metric: MetricName | str,
        *,
        at_least: Input | None = None,
        at_most: Input | None = None,
        confidence: float = 0.95,
        method: Method | None = None,
        **parameters: Input,
    ) -> pl.Expr:
        """Whether the evidence shows that a metric meets a bar.

        An Enum named ``<metric>_verdict``: ``pass`` if the whole interval meets the bar, ``fail``
        if none of it does, and otherwise ``uncertain``; null without limits.

        Examples
        --------
        >>> study = pp.counts(tp=27, fn=3, fp=0, tn=80)
        >>> pl.select(study.at(0.05).verdict("ppv", at_least=0.8)).item()
        'uncertain'
        """
        call = parse_metric(metric)
        entry, parameters = call.resolve(**parameters)
        limits = intervals.interval(self._state, entry, parameters, confidence, method)
        result = intervals.verdict(
            *intervals.compare_with_bars(self._state, entry, limits, at_least, at_most)
        )
        return to_expr(result, f"{call.name}_verdict")


@dataclass(frozen=True, eq=False, repr=False)
class Population(Rates, PopulationMetrics):
    """A test at a known prevalence. Make one with `.at`."""


@dataclass(frozen=True, eq=False, repr=False)
class Counts(Population, CountMetrics):
    """A test known by its counts, at their own prevalence. Make one with `pp.counts`."""

    def cells(self) -> list[pl.Expr]:
        """The counts, as expressions named `tp`, `fp`, `fn` and `tn`.

        Rows counted without weights give Int64, and everything else Float64. With ``tn=None``
        there are three.
        """
        if self._counted_from:  # these need no cast to Float64
            return [
                cell.alias(name)
                for name, cell in zip(CELLS, self._counted_from[0].cells(), strict=True)
            ]
        names = CELLS if Needs.TRUE_NEGATIVES in self._state.has else CELLS[:3]
        return [to_expr(defined(getattr(self._cells, name)), name) for name in names]

    def evidence(self) -> list[pl.Expr]:
        """What to put beside weighted `cells`, so that `score` gives them honest limits.

        The expressions are named ``tp_variance`` and so on, and each is the sum of the squared
        weights in its cell. They add up across groups, as the cells do.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0], "call": [1, 1, 1], "w": [1, 1, 50]})
        >>> counts = pp.labels("y", "call", weight="w")
        >>> rows.select(*counts.cells(), *counts.evidence()).select("fp", "fp_variance").row(0)
        (50.0, 2500.0)
        """
        study = self._state.counts
        assert study is not None
        variances = study.variances or study.cells
        names = CELLS if Needs.TRUE_NEGATIVES in self._state.has else CELLS[:3]
        return [native.to_expr(defined(variances[name]), VARIANCES[name]) for name in names]

    def true_prevalence_interval(
        self, *, positives: Input, tested: Input, confidence: float = 0.95
    ) -> pl.Expr:
        """The prevalence behind a survey's result, with limits that allow for three samples.

        The counts are the test's validation study; `positives` of `tested` is the survey. The
        estimate is `true_prevalence`, and the limits are Lang and Reiczigel's (2014). They are
        null if the survey contradicts the study, so that no prevalence from 0 to 1 lies in them.

        Examples
        --------
        >>> study = pp.counts(tp=90, fn=10, fp=5, tn=95)
        >>> pl.select(study.true_prevalence_interval(positives=200, tested=1000)).item()
        {'estimate': 0.176..., 'lower': 0.11..., 'upper': 0.22...}
        """
        test, confidence = self._state, read_confidence(confidence)
        if not (
            isinstance(test.sensitivity_evidence, Counted)
            and isinstance(test.specificity_evidence, Counted)
        ):
            raise needs_true_negatives("true_prevalence_interval")
        survey = self._survey(positives, tested)
        estimate = METRICS["true_prevalence"].term(test, survey.share.rate)
        limits = intervals.lang_reiczigel(
            test.sensitivity_evidence, test.specificity_evidence, survey, confidence
        )
        return bounded_interval(estimate, limits, (0, 1), is_possible(*limits)).to_expr(
            "true_prevalence"
        )


def read_limits(limits: Sequence[Input], of: str, domain: Domain, strict: bool) -> Limits:
    if isinstance(limits, str) or not isinstance(limits, Sequence) or len(limits) != 2:
        raise ArgumentTypeError(f"the limits of {of} must be a pair (lower, upper), got {limits!r}")
    lower, upper = limits
    return read(lower, f"{of}_lower", domain, strict=strict), read(
        upper, f"{of}_upper", domain, strict=strict
    )


def state_of(value: object, role: str) -> Test:
    """The state of a test that has both rates."""
    if not isinstance(value, Rates):
        raise ArgumentTypeError(f"{role} must be a test from pp.rates or pp.counts, got {value!r}")
    if Needs.TRUE_NEGATIVES not in value._state.has:
        raise PrevalenceError(f"{role} has no true negatives, so its specificity is unknown")
    return value._state
