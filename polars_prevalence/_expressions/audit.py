"""`audit`: a test from rows that all have a prediction, and of which only some have a truth."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._expressions.label_rule import Label, Labels, read_labels
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.rates import Population, Rates
from polars_prevalence._expressions.rows import (
    PredictedRows,
    Rows,
    are_the_same_rows,
    as_term,
    read_rows,
)
from polars_prevalence._expressions.sampling import Sampling
from polars_prevalence._graph.inputs import Input
from polars_prevalence._graph.terms import Term
from polars_prevalence._limits.audits import AuditCounts, AuditedTest, from_audit, from_paired_audit
from polars_prevalence._limits.diagnostic_test import Test


def audit(
    truth: Input,
    predicted: Input,
    *,
    positive: Label | None = None,
    strata: Input | None = None,
    strict: bool = True,
) -> Population:
    """A test from rows that all have a prediction, when only some were checked against the truth.

    It serves for partial verification, for a review of all alerts and a sample of the rest, and
    for an automatic judge with a few reference labels. Which rows were checked may depend on the
    prediction and the stratum, and must otherwise be random. Every metric is an aggregation, at
    the prevalence of all the rows. It is null if it rests on a prediction that, in some stratum,
    has rows but no checked row.

    The result has no `cells` and no `chi_square`, because no study had its table. `expected`
    gives the estimated table.

    Parameters
    ----------
    truth
        As in `labels`, and missing in the rows that were not checked.
    predicted
        As in `labels`. A row without a prediction is left out.
    positive
        As in `labels`.
    strata
        Whatever else decided a row's chance of being checked, such as its site or risk band.
    strict
        An invalid label raises. With False, it counts as missing.

    Examples
    --------
    >>> alert = [1] * 200 + [0] * 1800
    >>> truth = [1] * 80 + [0] * 120 + [1] * 2 + [0] * 178 + [None] * 1620
    >>> rows = pl.DataFrame({"truth": truth, "alert": alert})
    >>> rows.select(pp.audit("truth", "alert").interval("specificity")).item()
    {'estimate': 0.9368..., 'lower': 0.92..., 'upper': 0.94...}
    """
    rows = read_rows(truth, positive, Sampling(), strict=strict)
    # TEMPORARY: until Sampling takes strata.
    object.__setattr__(rows.sampling, "strata", None if strata is None else pl.col(strata))
    predictions = read_labels(predicted, "predicted", positive, strict=strict)
    test = from_audit(
        _count_group(rows, [predictions], [True]),
        _count_group(rows, [predictions], [False]),
        strict=strict,
    )
    inputs = {"truth": truth, "predicted": predicted, "positive": positive, "strata": strata}
    return Population(test, (PredictedRows(rows, predictions),), Origin("audit", inputs))


def _count_group(rows: Rows, predictions: Sequence[Labels], calls: Sequence[bool]) -> AuditCounts:
    """Count the rows whose predictions are these calls, and the cases and controls among them."""

    def count(truths: Sequence[bool], strata: pl.Expr | None = None) -> Term:
        """Count the group's rows with this truth, or with any if `truths` is empty."""

        def count_matches(truth: pl.Expr, *predicted: pl.Expr) -> pl.Expr:
            wanted = [*zip(predicted, calls, strict=True), *((truth, each) for each in truths)]
            conditions = [column if value else ~column for column, value in wanted]
            matches = functools.reduce(operator.and_, conditions).sum()
            return matches if strata is None else matches.over(strata)

        counted = rows._with_letter_case_rule(count_matches, *predictions)
        return as_term(counted if strata is None else counted.filter(strata.is_first_distinct()))

    strata = rows.sampling.strata
    counts = AuditCounts(count([], strata), count([True], strata), count([False], strata))
    return counts if strata is None else counts.merged(count([]))


def is_audit(test: Rates) -> bool:
    """Return whether a test comes from `audit`, at whatever prevalence."""
    return isinstance(test._state, AuditedTest)


def pair_audits(first: Rates, second: Rates) -> tuple[Test, Test]:
    """Return two tests to compare, of which at least one is an audit.

    Two audits of the same rows are counted again, by their joint predictions. Which rows were
    checked may then depend on both.
    """
    if len(first._counted_from) != 1 or len(second._counted_from) != 1:
        return first._state, second._state
    (one,), (other,) = first._counted_from, second._counted_from
    if not are_the_same_rows(one.rows, other.rows):
        return first._state, second._state
    if not (is_audit(first) and is_audit(second)):
        raise PrevalenceError(
            "the two count the same rows, but only one is an audit: make both with pp.audit"
        )
    both, only_first, only_second, neither = (
        _count_group(one.rows, [one.predicted, other.predicted], calls)
        for calls in ((True, True), (True, False), (False, True), (False, False))
    )
    paired = from_paired_audit(both, only_first, only_second, neither, strict=one.rows.strict)
    return _at_prevalence_of(first, paired[0]), _at_prevalence_of(second, paired[1])


def _at_prevalence_of(original: Rates, recounted: Test) -> Test:
    """Move a recounted test to the prevalence that the caller gave the original, if any."""
    source = original._state.prevalence_source
    return recounted if source is None else recounted.with_prevalence_source(source)
