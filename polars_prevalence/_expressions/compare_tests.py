"""Pair two tests that were counted on the same rows."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from polars_prevalence._expressions.counts import Counts
from polars_prevalence._expressions.label_rule import Labels
from polars_prevalence._expressions.rates import Rates
from polars_prevalence._expressions.rows import PredictedRows, are_the_same_rows, as_term
from polars_prevalence._graph.terms import Term, total
from polars_prevalence._limits.contrasts import Pairing, Pairs
from polars_prevalence._limits.diagnostic_test import Test


def pair_tests(first: Rates, second: Rates) -> tuple[Test, Test, Pairing | None]:
    """Return the two tests, and their joint results if they were counted on the same rows.

    Paired tests are counted again, on only the rows that have a result from both.
    """
    first_rows = _rows_behind(first)
    second_rows = _rows_behind(second)
    if not (first_rows and second_rows and are_the_same_rows(first_rows.rows, second_rows.rows)):
        return first._state, second._state, None

    rows = first_rows.rows
    first_test = PredictedRows(rows, _where_both_known(first_rows, second_rows)).test()
    second_test = PredictedRows(rows, _where_both_known(second_rows, first_rows)).test()
    # The rows have one prevalence, so its error must move both tests together.
    second_test = replace(second_test, prevalence_source=first_test.prevalence_source)

    cases = _joint_results(first_rows, second_rows, truth=True)
    controls = _joint_results(first_rows, second_rows, truth=False)
    cells_are_counts = not rows.sampling.has_sampling_weights
    return (
        _keep_given_prevalence(first_test, first),
        _keep_given_prevalence(second_test, second),
        Pairing(cases, controls, cells_are_counts),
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
            as_term(first.rows.count((truth, *pair), *predictions, squared_weights=squared_weights))
            for pair in results
        ]

    cells = count_cells(squared_weights=False)
    if first.rows.sampling.has_sampling_weights:
        scale = total(cells) / total(count_cells(squared_weights=True))
        cells = [cell * scale for cell in cells]
    return Pairs(*cells)
