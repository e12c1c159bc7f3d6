"""Confidence limits for any metric, and the verdict that rests on them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from polars_prevalence._errors import OptionError, warn
from polars_prevalence._graph.checks import PROBABILITY, Domain
from polars_prevalence._graph.inputs import Input, is_number, read_confidence
from polars_prevalence._graph.terms import (
    UNKNOWN,
    Term,
    defined,
    every,
    label,
    smallest,
    where,
)
from polars_prevalence._limits.diagnostic_test import PrevalenceSource, Test
from polars_prevalence._limits.evidence import Counted, Evidence, Exact, Published, Share
from polars_prevalence._limits.methods import METHODS, MetricOfTest, choose_method, survey_agrees
from polars_prevalence._limits.mover import Interval, bounded_interval
from polars_prevalence._limits.proportions import Limits, normal_quantile
from polars_prevalence._metrics.registry import METRICS, Metric
from polars_prevalence._metrics.state import Needs


def interval(
    test: Test, entry: Metric, parameters: Mapping[str, Any], confidence: float, method: str | None
) -> Interval:
    confidence = read_confidence(confidence)
    estimate = entry.term(test, **parameters)
    method = choose_method(entry, test, method)
    assert entry.range is not None
    question = MetricOfTest(entry, test, parameters)
    if entry.name == "true_prevalence":  # it is a survey whose result is exact
        seen = Exact(
            share=Share.of(test.read(parameters["apparent"], "apparent prevalence", PROBABILITY))
        )
        question = MetricOfTest(
            METRICS["prevalence"],
            test.with_prevalence_source(PrevalenceSource(seen, surveyed=True)),
        )
    warn_of_published_level(test.evidence, confidence)
    limits = METHODS[method].limits(question, confidence)
    if method in ("log", "bounds", "mover"):
        known = [evidence.known for evidence in question.evidence]
    else:
        assert entry.share is not None
        assert test.counts is not None
        if method == "wilson" and not (entry.of_share or test.counts.variances):
            return Interval(estimate, *map(defined, limits))  # in order and in range as it stands
        known = [test.counts.share(*entry.share).known]
    if question.surveyed:
        known.append(survey_agrees(question.test, confidence))
    if Needs.COUNTS in entry.needs and test.counts and test.counts.variances:
        known.append(UNKNOWN.is_known())  # it grows with the sum of the weights, which is arbitrary
    return bounded_interval(estimate, limits, entry.range, *known)


def warn_of_published_level(evidence: Iterable[Evidence], confidence: float) -> None:
    if confidence != 0.95 and any(
        isinstance(s, Published) and s.likely and s.lower is not UNKNOWN
        for e in evidence
        for s in e.sources
    ):
        warn(
            f"published limits are used as printed, not converted to `confidence={confidence}`: "
            "limits derived from them have the level that their source used"
        )


def bar_domain(entry: Metric) -> Domain:
    """A bar outside the metric's range is a mistake, usually a percentage."""
    assert entry.range is not None
    low, high = entry.range
    hint = "divide by 100" if high == 1 else ""
    return Domain(low, high, f"between {low:g} and {high:g}, like {entry.name}", hint)


def _slack(bar: Term) -> Term:
    """A limit that equals its bar meets it, however the arithmetic rounds."""
    return smallest(abs(bar), 1e15) * 1e-12


def compare_with_bars(
    test: Test,
    entry: Metric,
    limits: Interval,
    at_least: Input | None,
    at_most: Input | None,
) -> tuple[Term, Term]:
    """Whether the whole interval meets the bars, and whether any of it does."""
    domain = bar_domain(entry)
    if is_number(at_least) and is_number(at_most) and at_least > at_most:  # type: ignore[operator]
        raise OptionError(f"no {entry.name} is at least {at_least} and at most {at_most}")
    passes, clears = [], []
    if at_least is not None:
        floor = test.read(at_least, "at_least", domain)
        floor -= _slack(floor)
        passes.append(limits.lower >= floor)
        clears.append(limits.upper >= floor)
    if at_most is not None:
        ceiling = test.read(at_most, "at_most", domain)
        ceiling += _slack(ceiling)
        passes.append(limits.upper <= ceiling)
        clears.append(limits.lower <= ceiling)
    if not passes:
        raise OptionError(f"a verdict needs a bar: verdict({entry.name!r}, at_least=0.8)")
    return every(passes), every(clears)


def verdict(passed: Term, possible: Term) -> Term:
    return label(**{"pass": passed, "uncertain": possible, "fail": ~possible})


def lang_reiczigel(
    sensitivity_evidence: Counted, specificity_evidence: Counted, survey: Counted, confidence: float
) -> Limits:
    """Limits for a Rogan-Gladen prevalence (Lang and Reiczigel, 2014)."""
    z = normal_quantile(confidence)
    n = survey.hits + survey.misses + z * z
    q = (survey.hits + z * z / 2) / n
    cases, controls = (
        side.hits + side.misses + 2 for side in (sensitivity_evidence, specificity_evidence)
    )
    a, b = (sensitivity_evidence.hits + 1) / cases, (specificity_evidence.hits + 1) / controls
    youden = a + b - 1
    youden = where(youden > 0, youden)
    p = (q + b - 1) / youden
    var_a, var_b = a * (1 - a) / cases, b * (1 - b) / controls
    centre = p + (p * var_a - (1 - p) * var_b) * (2 * z * z)
    half = (q * (1 - q) / n + p * p * var_a + (1 - p) * (1 - p) * var_b).sqrt() * z / youden
    return centre - half, centre + half
