"""`rates`: a test known by its sensitivity and specificity, alone or in a population."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, PrevalenceError, UnavailableError
from polars_prevalence._evidence.diagnostic_test import (
    NO_LIMITS,
    PrevalenceSource,
    Test,
    from_rates,
    read_limits,
    read_prevalence,
)
from polars_prevalence._evidence.evidence import Counted
from polars_prevalence._evidence.mover import Interval
from polars_prevalence._evidence.proportions import Limits
from polars_prevalence._evidence.row_kinds import RowKind, for_each_row
from polars_prevalence._evidence.strata import standardised_survey
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._graph.backends import read_backend, to_expr, to_struct
from polars_prevalence._graph.checks import COUNT, LIMIT, RATE, between
from polars_prevalence._graph.inputs import (
    Input,
    check_flags,
    describe,
    raise_if_literal_fails,
    read,
    read_confidence,
)
from polars_prevalence._graph.terms import Term, constant
from polars_prevalence._limits import intervals, verdicts
from polars_prevalence._limits.methods import Method, methods_for
from polars_prevalence._limits.requests import MetricRequest, Panel, PanelRequest, result_names
from polars_prevalence._metrics.declaration import unavailable
from polars_prevalence._metrics.of_populations import PopulationMetrics
from polars_prevalence._metrics.of_rates import RateMetrics
from polars_prevalence._metrics.parsing import MetricCall, NamedMetric, parse_metric
from polars_prevalence._metrics.registry import MetricName
from polars_prevalence._metrics.state import Needs

if TYPE_CHECKING:
    from polars_prevalence._rows.rows import PredictedRows


@dataclass(frozen=True, eq=False, repr=False)
class Rates(RateMetrics):
    """A test known by its sensitivity and specificity. Make one with `pp.rates`."""

    _state: Test
    _counted_from: tuple[PredictedRows, ...] = ()
    """The rows behind the test, if it was counted from rows. A combined test can have several."""
    _origin: Origin = field(default_factory=lambda: Origin("rates"))
    _kinds: tuple[RowKind, ...] = ()
    """Each kind of row of a stored table. `_state` is then the last, and refuses other rows."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._origin}>"

    if not TYPE_CHECKING:  # hidden, so that rates().ppv() stays a type error

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_"):
                raise AttributeError(name)
            raise unavailable(name)

    def _for_each_row(self, compute: Callable[[Test], tuple[Term, ...]]) -> tuple[Term, ...]:
        return for_each_row(self._kinds, compute) if self._kinds else compute(self._state)

    def _moved(self, move: Callable[[Test], Test], origin: Origin) -> Population:
        """Return the same test in the population that `move` takes it to."""
        kinds = tuple(RowKind(move(kind.test), kind.rows) for kind in self._kinds)
        return Population(move(self._state), self._counted_from, origin, kinds)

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
        checked, checked_limits = read_prevalence(prevalence, limits, strict=self._state.strict)
        origin = self._origin.then("at", prevalence=prevalence, limits=limits)
        return self._moved(lambda test: test.at(checked, checked_limits), origin)

    def at_survey(
        self, *, positives: Input, tested: Input, population: Input | None = None
    ) -> Population:
        """The same test at the true prevalence behind a survey that used it.

        The prevalence is `true_prevalence`. Intervals allow for all three samples: the cases, the
        controls and the survey. They are null where the survey contradicts the test's rates.

        Parameters
        ----------
        positives, tested
            The number of people in the survey who tested positive, and the number tested.
        population
            Each stratum's size, or its share of the population. The rows are then the strata of
            one survey, and the result is an aggregation: one prevalence, standardised to that
            population. Give the test as numbers, or as ``pl.col("tp").first()``. Rates that differ
            between the strata are an error.

        Examples
        --------
        >>> study = pp.counts(tp=90, fn=10, fp=5, tn=95)
        >>> pl.select(study.at_survey(positives=200, tested=1000).interval("ppv")).item()
        {'estimate': 0.794..., 'lower': 0.5..., 'upper': 0.9...}
        """
        survey = self._read_survey(positives, tested)
        if population is not None:
            people = self._state.read(population, "population", COUNT)
            survey = standardised_survey(self._state, survey, people)
        source = PrevalenceSource(survey, surveyed=True)
        origin = self._origin.then(
            "at_survey", positives=positives, tested=tested, population=population
        )
        return self._moved(lambda test: test.with_prevalence_source(source), origin)

    def _read_survey(self, positives: Input, tested: Input) -> Counted:
        """Check a survey's two counts, and return the share of its people who tested positive."""
        test = self._state
        found = test.read(positives, "positives", COUNT)
        size = test.read(tested, "tested", COUNT)
        rule = f"{describe('positives', positives)} must be within 0 and the number tested"
        found = raise_if_literal_fails(between(found, constant(0), size, rule, strict=test.strict))
        return Counted.of(found, size - found)

    def metrics(
        self,
        metrics: NamedMetric | Iterable[NamedMetric] | None = None,
        *,
        confidence: float | None = None,
        method: Method | None = None,
    ) -> pl.Expr:
        """Several metrics at once, as one struct expression named ``metrics``.

        It checks each input once, and computes what the metrics share once. Spread it into columns
        with the frame's ``unnest``: the expression's ``struct.unnest`` can make Polars compute the
        whole struct again for each field.

        Parameters
        ----------
        metrics
            Names, as in `pp.score`, which also names the fields. By default, its panel of twelve,
            less those that this test cannot give.
        confidence
            Adds ``<metric>_lower`` and ``<metric>_upper`` at this level. A pooled test also gets
            ``<metric>_prediction_lower`` and ``<metric>_prediction_upper``.
        method
            The interval method, as in `pp.score`.

        Examples
        --------
        >>> tests = pl.DataFrame({"sensitivity": [0.90], "specificity": [0.95]})
        >>> tests.select(pp.rates().at(0.01).metrics(["ppv", "npv"])).unnest("metrics").row(0)
        (0.1538..., 0.9989...)
        """
        request = PanelRequest(metrics=metrics, confidence=confidence, method=method)
        return self._as_struct(self._metric_fields(request), request)

    def _metric_fields(self, request: PanelRequest) -> dict[str, Term]:
        """Return the term of each metric and limit that was asked for, by its name."""
        main = self._kinds[-1].test if self._kinds else self._state
        panel = Panel(request, lambda: main)

        def terms_of(item: MetricRequest, test: Test) -> tuple[Term, ...]:
            return panel.terms(item, test, is_main=test is main)

        fields: dict[str, Term] = {}
        for item in request.items:
            if isinstance(item, pl.Expr):
                raise ArgumentTypeError(
                    "`metrics` takes names such as 'ppv': put an expression beside it in the select"
                )
            if panel.is_repeated(item):
                continue
            try:
                terms = self._for_each_row(functools.partial(terms_of, item))
            except UnavailableError:
                if item.optional:
                    continue
                raise
            panel.note_given(item)
            fields.update(zip(result_names(item.column), terms, strict=False))
        panel.warn_of_unsuited_method()
        return fields

    def _as_struct(self, fields: Mapping[str, Term], request: PanelRequest) -> pl.Expr:
        guard = self._origin.guarded if request.wants_limits else None
        return to_struct(fields, "metrics", read_backend(None), guard)

    def _interval(
        self,
        call: MetricCall,
        confidence: float,
        method: Method | None,
        given: Mapping[str, Input],
        *,
        in_new_setting: bool = False,
    ) -> Interval:
        entry, parameters = call.resolve(**given)

        def limits(test: Test) -> Interval:
            is_main = not self._kinds or test is self._kinds[-1].test
            # As in `score`, a table's other kinds of row keep their default if `method` cannot do.
            suits = is_main or method in methods_for(entry, test)
            return intervals.interval(
                test.in_new_setting if in_new_setting else test,
                entry,
                parameters,
                confidence,
                method if suits else None,
            )

        return Interval._make(self._for_each_row(limits))

    def interval(
        self,
        metric: MetricName | NamedMetric,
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
            The two-sided level. Published limits are converted to it.
        method
            By default `wilson` for a proportion, `log` for a function of a likelihood ratio, and
            `mover` for the rest. `exact` suits every metric from counts. A method that does not
            suit the metric is an error.
        **parameters
            Another way to give the metric's parameters: ``interval("fbeta", beta=2)``.

        Examples
        --------
        >>> study = pp.counts(tp=27, fn=3, fp=0, tn=80)
        >>> pl.select(study.at(0.05).interval("ppv", method="bounds")).item()
        {'estimate': 1.0, 'lower': 0.460..., 'upper': 1.0}
        """
        call = parse_metric(metric)
        limits = self._interval(call, confidence, method, parameters)
        return self._origin.guarded(limits.to_expr(call.name))

    def verdict(
        self,
        metric: MetricName | NamedMetric,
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

        A pooled test must meet the bar in a new setting, so it is judged by its prediction limits.
        A review of one study has none, and is judged as that study's own counts are.

        Examples
        --------
        >>> study = pp.counts(tp=27, fn=3, fp=0, tn=80)
        >>> pl.select(study.at(0.05).verdict("ppv", at_least=0.8)).item()
        'uncertain'
        """
        call = parse_metric(metric)
        entry, _ = call.resolve(**parameters)
        limits = self._interval(call, confidence, method, parameters, in_new_setting=True)
        strict = self._state.strict
        assert entry.range is not None  # a metric that is not a number has no interval
        bars = verdicts.read_bars(entry.name, entry.range, at_least, at_most, strict=strict)
        verdict = to_expr(verdicts.verdict(limits, bars), f"{call.name}_verdict")
        return self._origin.guarded(verdict)


@dataclass(frozen=True, eq=False, repr=False)
class Population(Rates, PopulationMetrics):
    """A test at a known prevalence. Make one with `.at`."""


def rates(
    sensitivity: Input = "sensitivity",
    specificity: Input = "specificity",
    *,
    sensitivity_limits: tuple[Input, Input] | None = None,
    specificity_limits: tuple[Input, Input] | None = None,
    limits_level: float = 0.95,
    strict: bool = True,
) -> Rates:
    """A test known by its sensitivity and specificity.

    Parameters
    ----------
    sensitivity, specificity
        Fractions from 0 to 1: each a column name, an expression or a number.
    sensitivity_limits, specificity_limits
        ``(lower, upper)`` as published, for `interval` and `verdict`.
    limits_level
        The confidence level of those limits. They are converted to any other that is asked for.
    strict
        An invalid value raises. With False, its row gives null.

    Examples
    --------
    >>> tests = pl.DataFrame({"sensitivity": [0.90, 0.99], "specificity": [0.95, 0.999]})
    >>> test = pp.rates()
    >>> tests.select(test.phi_e(), test.at(0.01).ppv()).rows()
    [(0.1907..., 0.1538...), (0.0308..., 0.9090...)]
    """
    check_flags(strict=strict)

    def read_published(limits: tuple[Input, Input] | None, rate: str) -> Limits:
        if limits is None:
            return NO_LIMITS
        return read_limits(limits, rate, LIMIT, strict=strict)

    test = from_rates(
        read(sensitivity, "sensitivity", RATE, strict=strict),
        read(specificity, "specificity", RATE, strict=strict),
        read_published(sensitivity_limits, "sensitivity"),
        read_published(specificity_limits, "specificity"),
        levels=[read_confidence(limits_level)] * 2,
        strict=strict,
    )
    inputs = {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "sensitivity_limits": sensitivity_limits,
        "specificity_limits": specificity_limits,
    }
    return Rates(test, _origin=Origin("rates", inputs))


def state_of(value: object, role: str) -> Test:
    """Check that an argument is a test with both rates, and return its state."""
    if not isinstance(value, Rates):
        raise ArgumentTypeError(f"{role} must be a test from pp.rates or pp.counts, got {value!r}")
    if Needs.TRUE_NEGATIVES not in value._state.has:
        raise PrevalenceError(f"{role} has no true negatives, so its specificity is unknown")
    return value._state
