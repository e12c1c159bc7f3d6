"""Pair two tests that were counted on the same rows."""

from __future__ import annotations

import itertools
from dataclasses import replace

import polars as pl

from polars_prevalence._evidence.clusters import CLUSTERS_IN_STRATA, Combination
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Counted, Evidence
from polars_prevalence._expressions.audit import is_audit, pair_audits
from polars_prevalence._expressions.counts import Counts
from polars_prevalence._expressions.rates import Rates
from polars_prevalence._graph.terms import Term, either, largest, total
from polars_prevalence._limits.contrasts import ClusteredPairing, Pairing, Pairs
from polars_prevalence._limits.p_values import normal_p_value
from polars_prevalence._rows.cluster_sums import count_in_clusters
from polars_prevalence._rows.label_rule import Labels
from polars_prevalence._rows.rows import PredictedRows, are_the_same_rows

# By the truth, the first test's result and the second's.
_PAIRED_TOTALS = {
    "cases": (True, None, None),
    "first_tp": (True, True, None),
    "second_tp": (True, None, True),
    "controls": (False, None, None),
    "first_tn": (False, False, None),
    "second_tn": (False, None, False),
}


def pair_tests(first: Rates, second: Rates) -> tuple[Test, Test, Pairing | None]:
    """Return the two tests, and their joint results if they were counted on the same rows.

    Paired tests are counted again, on only the rows that have a result from both.
    """
    if is_audit(first) or is_audit(second):
        return (*pair_audits(first, second), None)
    first_rows = _rows_behind(first)
    second_rows = _rows_behind(second)
    if not (first_rows and second_rows and are_the_same_rows(first_rows.rows, second_rows.rows)):
        return first._state, second._state, None

    rows = first_rows.rows
    first_test = PredictedRows(rows, _where_both_known(first_rows, second_rows)).test()
    second_test = PredictedRows(rows, _where_both_known(second_rows, first_rows)).test()
    clustered = None
    if rows.sampling.is_clustered:
        clustered = _clustered_pairing(first_rows, second_rows, first_test, second_test)
    # The rows have one prevalence, so its error must move both tests together.
    second_test = replace(second_test, prevalence_source=first_test.prevalence_source)

    cases = _joint_results(first_rows, second_rows, truth=True)
    controls = _joint_results(first_rows, second_rows, truth=False)
    cells_are_counts = not rows.sampling.has_sampling_weights
    return (
        _keep_given_prevalence(first_test, first),
        _keep_given_prevalence(second_test, second),
        Pairing(cases, controls, cells_are_counts, clustered),
    )


def _rows_behind(test: Rates) -> PredictedRows | None:
    """Return the rows that a test was counted from, unless it has none or is a combined test."""
    if test._state.counts and test._counted_from:
        return test._counted_from[0]
    return None


def _where_both_known(own: PredictedRows, other: PredictedRows) -> Labels:
    """Return one test's predictions, with null wherever the other test has none."""
    return Labels(
        loose=pl.when(other.predicted.loose.is_not_null()).then(own.predicted.loose),
        exact=pl.when(other.predicted.exact.is_not_null()).then(own.predicted.exact),
    )


def _keep_given_prevalence(recounted: Test, original: Rates) -> Test:
    """Move a recounted test to the prevalence that the caller gave the original, if any."""
    source = original._state.prevalence_source
    if isinstance(original, Counts) or source is None:
        return recounted
    return recounted.with_prevalence_source(source)


def _clustered_pairing(
    first_rows: PredictedRows, second_rows: PredictedRows, first: Test, second: Test
) -> ClusteredPairing:
    """Return how the errors of two tests go together, from their totals in each cluster."""
    rows = first_rows.rows
    labels = rows.with_calls(first_rows.predicted, second_rows.predicted)
    sums = count_in_clusters(rows.sampling, labels, _PAIRED_TOTALS, {})

    # A rate f = x / n has the error of x - f·n.
    errors: dict[Evidence, Combination] = {}
    for name, test in (("first", first), ("second", second)):
        errors[test.sensitivity_evidence] = {f"{name}_tp": 1, "cases": 0 - test.sensitivity}
        errors[test.specificity_evidence] = {f"{name}_tn": 1, "controls": 0 - test.specificity}

    correlations = {}
    for one, other in itertools.product(first.rate_evidence, second.rate_evidence):
        correlations[one, other] = sums.correlation(errors[one], errors[other])
    for one, other in zip(first.rate_evidence, second.rate_evidence, strict=True):
        correlations[one, other] = _corrected(correlations[one, other], one, other)
    # The second test is about to share the first one's evidence about the prevalence.
    for rate, correlation in second.evidence[-1].correlated_with.items():
        correlations[rate, first.evidence[-1]] = correlation

    def p_value(cell: str) -> Term:
        """Return that of Obuchowski's (1998) form of McNemar's test for clustered pairs.

        The variance is taken about the difference of 0 that is being tested.
        """
        assert first.counts is not None
        assert second.counts is not None
        difference = first.counts.cells[cell] - second.counts.cells[cell]
        variance = sums.variance({f"first_{cell}": 1, f"second_{cell}": -1})
        variance += difference.squared() / (sums.sums[CLUSTERS_IN_STRATA] - 1)
        return either(variance > 0, normal_p_value(difference / variance.sqrt()), 1)

    return ClusteredPairing(correlations, p_value("tp"), p_value("tn"))


def _corrected(correlation: Term, first: Evidence, second: Evidence) -> Term:
    """Apply the continuity correction of `Pairs.correlation`, at the two effective sizes."""
    assert isinstance(first, Counted)
    assert isinstance(second, Counted)
    spreads = first.hits * first.share.complement * (second.hits * second.share.complement)
    lowered = largest(correlation - 0.5 / spreads.sqrt(), 0)
    return either(correlation > 0, lowered, correlation)


def _joint_results(first: PredictedRows, second: PredictedRows, *, truth: bool) -> Pairs:
    """Count one class by which tests got it right: both, only the first, only the second, neither.

    Under sampling weights, the four cells are scaled to add up to Kish's effective sample size.
    """
    right = truth
    wrong = not truth
    results = [(right, right), (right, wrong), (wrong, right), (wrong, wrong)]

    def count_cells(*, squared_weights: bool) -> list[Term]:
        predictions = (first.predicted, second.predicted)
        return [
            first.rows.count((truth, *pair), *predictions, squared_weights=squared_weights)
            for pair in results
        ]

    cells = count_cells(squared_weights=False)
    if first.rows.sampling.has_sampling_weights:
        scale = total(cells) / total(count_cells(squared_weights=True))
        cells = [cell * scale for cell in cells]
    return Pairs(*cells)
