"""`audit`: a test from rows that all have a prediction, and of which only some have a truth."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._evidence.audits import AuditedTest, from_audit, from_paired_audit
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.rates import Population, Rates
from polars_prevalence._graph.inputs import Input
from polars_prevalence._rows.audit_counts import count_groups
from polars_prevalence._rows.label_rule import (
    Indeterminate,
    Label,
    LabelRule,
    Labels,
    is_indeterminate,
)
from polars_prevalence._rows.rows import PredictedRows, Rows, has_id, read_predictions, read_rows
from polars_prevalence._rows.sampling import Sampling


def audit(
    truth: Input,
    predicted: Input,
    *,
    positive: Label | Collection[Label] | None = None,
    negative: Label | Collection[Label] | None = None,
    indeterminate: Indeterminate | None = None,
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
    positive, negative, indeterminate
        As in `labels`. A row with an indeterminate truth counts as not checked. Indeterminate
        predictions may have been checked more often than the rest, so they are a stratum.
    strata
        Whatever else decided a row's chance of being checked, such as its site or risk band.
    strict
        An invalid label or a missing stratum raises. With False, an invalid truth counts as not
        checked, and any other such row is left out.

    Examples
    --------
    >>> alert = [1] * 200 + [0] * 1800
    >>> truth = [1] * 80 + [0] * 120 + [1] * 2 + [0] * 178 + [None] * 1620
    >>> rows = pl.DataFrame({"truth": truth, "alert": alert})
    >>> rows.select(pp.audit("truth", "alert").interval("specificity")).item()
    {'estimate': 0.9368..., 'lower': 0.92..., 'upper': 0.94...}
    """
    rule = LabelRule(positive=positive, negative=negative, indeterminate=indeterminate)
    return audit_of(truth, predicted, rule, Sampling(strata=strata), strict=strict)


def audit_of(
    truth: Input, predicted: Input, rule: LabelRule, sampling: Sampling, *, strict: bool
) -> Population:
    """Return the audit of some rows. It remembers them, so that `compare` can pair it.

    The rows may have strata, and weights that count identical rows.
    """
    assert not sampling.has_sampling_weights
    assert sampling.cluster is None
    rows = read_rows(truth, rule, sampling, strict=strict)
    predictions = read_predictions(predicted, rows.labels, rule, strict=strict)
    is_unclear = is_indeterminate(predicted, "predicted", rule)
    if sampling.strata is not None:
        is_counted = predictions.loose.is_not_null()
        if rule.indeterminate == "wrong":
            is_counted |= is_unclear
        is_kept = has_id(sampling.strata, "strata", is_needed=is_counted, strict=strict)
        predictions = predictions.only_where(is_kept)
        is_unclear &= is_kept

    wrong = None
    if rule.indeterminate == "wrong":
        (wrong,) = count_groups(rows, [Labels(is_unclear, is_unclear)], [[True]])
        predictions = predictions.only_where(~is_unclear)
    elif rule.indeterminate in ("positive", "negative"):
        rows = _divided_by(rows, is_unclear)
    called_positive, called_negative = count_groups(rows, [predictions], [[True], [False]])
    test = from_audit(called_positive, called_negative, wrong, strict=strict)
    inputs = {"truth": truth, "predicted": predicted, **rule.keywords, **sampling.keywords}
    return Population(test, (PredictedRows(rows, predictions),), Origin("audit", inputs))


def _divided_by(rows: Rows, key: pl.Expr | None) -> Rows:
    """Return the rows with each stratum divided further by a key, if there is one."""
    if key is None:
        return rows
    stratum = rows.sampling.stratum
    divided = key if stratum is None else pl.struct(stratum=stratum, key=key)
    return replace(rows, sampling=replace(rows.sampling, stratum=divided))


def is_audit(test: Rates) -> bool:
    """Return whether a test comes from `audit`, at whatever prevalence."""
    return isinstance(test._state, AuditedTest)


def pair_audits(first: Rates, second: Rates) -> tuple[Test, Test]:
    """Return two tests to compare, of which at least one is an audit.

    Two audits of the same rows are counted again, by their joint predictions. Which rows were
    checked may then depend on both predictions, and on the strata of either audit.
    """
    for test in (first, second):
        is_one_study = is_audit(test) or test._state.counts is not None
        if not (is_one_study and test._counted_from):
            return first._state, second._state
    one = first._counted_from[0]
    other = second._counted_from[0]
    if one.rows.truth_identity != other.rows.truth_identity:
        return first._state, second._state
    if not (isinstance(first._state, AuditedTest) and isinstance(second._state, AuditedTest)):
        raise PrevalenceError(
            "the two count the same rows, but only one is an audit: make both with pp.audit"
        )
    if first._state.table.wrong or second._state.table.wrong:
        raise PrevalenceError(
            "two audits of the same rows cannot be compared with `indeterminate='wrong'`: "
            "compare their sensitivities with 'negative', and their specificities with 'positive'"
        )
    rows = _divided_by(one.rows, other.rows.sampling.stratum)
    calls = [(True, True), (True, False), (False, True), (False, False)]
    both, only_first, only_second, neither = count_groups(
        rows, [one.predicted, other.predicted], calls
    )
    paired = from_paired_audit(both, only_first, only_second, neither, strict=one.rows.strict)
    return _at_prevalence_of(first, paired[0]), _at_prevalence_of(second, paired[1])


def _at_prevalence_of(original: Rates, recounted: Test) -> Test:
    """Move a recounted test to the prevalence that the caller gave the original, if any."""
    source = original._state.prevalence_source
    return recounted if source is None else recounted.with_prevalence_source(source)
