"""The confidence interval of any metric of any test."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.mover import Interval, bounded_interval
from polars_prevalence._graph.inputs import read_confidence
from polars_prevalence._graph.terms import UNKNOWN, defined
from polars_prevalence._limits.methods import METHODS, choose_method
from polars_prevalence._limits.metric_of_test import MetricOfTest
from polars_prevalence._limits.surveys import prevalence_of_exact_survey, survey_agrees
from polars_prevalence._metrics.declaration import Metric
from polars_prevalence._metrics.state import Needs


def interval(
    test: Test, entry: Metric, parameters: Mapping[str, Any], confidence: float, method: str | None
) -> Interval:
    """Return a metric's estimate and limits, by the named method or else by its default.

    The limits contain the estimate and lie in the metric's range. They are null in a row whose
    evidence gives none.
    """
    confidence = read_confidence(confidence)
    estimate = entry.term(test, **parameters)
    chosen = METHODS[choose_method(entry, test, method)]
    question = MetricOfTest(entry, test, parameters)
    if entry.survey_parameter is not None:
        question = prevalence_of_exact_survey(test, parameters[entry.survey_parameter])
    lower, upper = chosen.limits(question, confidence)

    weighted = test.counts is not None and test.counts.variances is not None
    if chosen.needs_no_bounding and entry.of_proportion is None and not weighted:
        return Interval(estimate, defined(lower), defined(upper))  # the common case, kept fast

    conditions = chosen.conditions(question)
    if question.at_survey_prevalence:
        conditions.append(survey_agrees(question.test, confidence))
    if weighted and Needs.COUNTS in entry.needs:
        # Such a metric grows with the sum of the weights, which is arbitrary: no row has limits.
        conditions.append(UNKNOWN.is_known())
    return bounded_interval(estimate, (lower, upper), question.range, *conditions)
