"""`serial` and `parallel`: make one test from several."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from polars_prevalence._errors import OptionError, PrevalenceError, warn
from polars_prevalence._evidence.combined import Combined, covariance_range
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Evidence
from polars_prevalence._evidence.paths import Rule
from polars_prevalence._expressions.labels import counts_from_rows
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.rates import Rates, state_of
from polars_prevalence._graph.checks import FINITE, PROBABILITY, between
from polars_prevalence._graph.inputs import Input, describe, is_number, raise_if_literal_fails, read
from polars_prevalence._graph.terms import Term
from polars_prevalence._metrics.state import ROUNDING
from polars_prevalence._rows.label_rule import Labels
from polars_prevalence._rows.rows import PredictedRows, are_the_same_rows


class _Links(NamedTuple):
    """What the caller said of how the tests err together. None says nothing."""

    covariance_positive: Input | None
    covariance_negative: Input | None
    dependence: Input | None


def serial(
    first: Rates,
    second: Rates,
    *more: Rates,
    covariance_positive: Input | None = None,
    covariance_negative: Input | None = None,
    dependence: Input | None = None,
) -> Rates:
    """Two or more tests as one that is positive when all are: a screen and its confirmations.

    Tests that were counted on the same rows give those rows' joint result, unless a dependence is
    stated. Any others are taken as independent for an estimate. An interval or a verdict needs
    `dependence` or a covariance, if only 0, because it cannot allow for that assumption.

    Parameters
    ----------
    first, second, *more
        Tests from `rates`, `counts`, `serial` or any other source. Two tests that were made
        separately from literals are two studies. The same test, or the same columns, twice is one
        study, of a test that is run twice. To use one result in two places, see `algorithm`.
    covariance_positive, covariance_negative
        For two tests: the covariance of their results among those with, and those without, the
        condition. 0 means independence. One that no pair of such tests could have is invalid.
    dependence
        In place of those: each pair's covariance as a share, from 0 to 1, of the largest that its
        rates allow. One value suits any tests, and their order does not matter.

    Examples
    --------
    >>> test = pp.rates(0.90, 0.99)
    >>> pl.select(pp.serial(test, test).at(0.005).ppv()).item()
    0.976...
    >>> pl.select(pp.serial(test, test, covariance_negative=0.002).at(0.005).ppv()).item()
    0.659...
    >>> pl.select(pp.serial(test, test, test, dependence=0.2).at(0.005).ppv()).item()
    0.657...
    """
    tests = [first, second, *more]
    links = _Links(covariance_positive, covariance_negative, dependence)
    return _combine(tests, links, all_positive=True)


def parallel(
    first: Rates,
    second: Rates,
    *more: Rates,
    covariance_positive: Input | None = None,
    covariance_negative: Input | None = None,
    dependence: Input | None = None,
) -> Rates:
    """Two or more tests as one that is positive when any is. The parameters are as in `serial`.

    Examples
    --------
    >>> either = pp.parallel(pp.rates(0.8, 0.9), pp.rates(0.7, 0.95))
    >>> [round(rate, 9) for rate in pl.select(either.sensitivity(), either.specificity()).row(0)]
    [0.94, 0.855]
    """
    tests = [first, second, *more]
    links = _Links(covariance_positive, covariance_negative, dependence)
    return _combine(tests, links, all_positive=False)


def _combine(tests: Sequence[Rates], links: _Links, *, all_positive: bool) -> Rates:
    """Join tests into one that is positive when all are, or else when any is."""
    roles = ["first", "second", *(f"test {number}" for number in range(3, len(tests) + 1))]
    for test, role in zip(tests, roles, strict=True):
        state_of(test, role)
    stated = {name: value for name, value in links._asdict().items() if value is not None}
    function = "serial" if all_positive else "parallel"
    origin = Origin(function, stated, parts=tuple(test._origin for test in tests))
    if not stated:
        tests = _with_joint_results(tests, all_positive=all_positive)
        if len(tests) == 1:
            return replace(tests[0], _origin=origin)
        origin = assuming_independence(tests, origin)

    states = [test._state for test in tests]
    strict = all(state.strict for state in states)
    given = {name: value for name, value in stated.items() if not _is_zero(value)}
    if "dependence" in given and len(given) > 1:
        raise OptionError("give dependence or the covariances, not both")
    if given and "dependence" not in given and len(tests) > 2:
        raise OptionError(f"a covariance is of two tests: for {len(tests)}, give `dependence=`")
    checked_dependence = read_dependence(links.dependence, states)
    states = _without_brackets(states, checked_dependence, all_positive=all_positive)
    warn_of_brackets(states, checked_dependence)

    def join(parts: Sequence[Evidence], rule: Rule, role: str) -> Evidence:
        """Combine the tests' evidence about one rate. `role` names that class's covariance."""
        covariance = None
        if role in given:
            one, other = parts
            covariance = _read_covariance(given[role], role, one, other, strict=strict)
        return Combined.of(parts, rule, covariance=covariance, dependence=checked_dependence)

    # In series, a case is found only if all tests are right, and a control is cleared if any is.
    # In parallel it is the other way round.
    all_of = Rule.all_of(len(states))
    rule = all_of if all_positive else all_of.opposite
    sensitivities = [state.sensitivity_evidence for state in states]
    specificities = [state.specificity_evidence for state in states]
    combined = Test.of(
        join(sensitivities, rule, "covariance_positive"),
        join(specificities, rule.opposite, "covariance_negative"),
        strict=strict,
    )
    if all(map(_is_in_two_branches, combined.rate_evidence)):
        warn(
            "one test stands in two branches, so this runs it twice, with a fresh result each "
            "time. If one result is to serve both, write the paths with pp.algorithm"
        )
    return Rates(
        combined,
        _counted_from=tuple(rows for test in tests for rows in test._counted_from),
        _origin=origin,
    )


def _with_joint_results(tests: Sequence[Rates], *, all_positive: bool) -> list[Rates]:
    """Replace any tests that were counted on the same rows by the counts of their joint result."""
    joint = operator.and_ if all_positive else operator.or_
    merged: list[Rates] = []
    for test in tests:
        for position, earlier in enumerate(merged):
            are_counts = earlier._state.counts and test._state.counts
            if not (are_counts and _are_counted_together(earlier, test)):
                continue
            rows = earlier._counted_from[0].rows
            if are_the_same_rows(rows, test._counted_from[0].rows):
                called = joint(_calls(earlier), _calls(test))
                merged[position] = counts_from_rows(PredictedRows(rows, Labels(called, called)))
                break
        else:
            merged.append(test)
    return merged


def _calls(test: Rates) -> pl.Expr:
    """Return whether a counted test calls each row positive."""
    rows, predicted = test._counted_from[0]
    return rows.with_letter_case_rule(lambda _, call: call, predicted)


def _are_counted_together(first: Rates, second: Rates) -> bool:
    """Return whether two tests rest on different predictions for the same rows."""

    def truth_columns(counted: PredictedRows) -> set[str]:  # a truth can be written in many ways
        return set(counted.rows.labels.loose.meta.root_names())

    return any(
        (
            one.rows.truth_identity == other.rows.truth_identity
            or truth_columns(one) & truth_columns(other)
        )
        and not one.predicted.loose.meta.eq(other.predicted.loose)
        for one, other in itertools.product(first._counted_from, second._counted_from)
    )


def assuming_independence(tests: Sequence[Rates], origin: Origin) -> Origin:
    """Return the origin of a call that states no dependence, which can then give no limits.

    It raises if the rows show how the tests err together, so that even an estimate would be wrong.
    """
    if any(itertools.starmap(_are_counted_together, itertools.combinations(tests, 2))):
        raise PrevalenceError(
            "these tests were counted on the same rows, which show how they err together. Count "
            "their joint result, as in pp.labels(truth, pl.col('a') & pl.col('b')). If only some "
            "rows were checked, give that to pp.audit, with both results as its `strata=`. Or "
            "state `dependence=`"
        )
    return replace(
        origin,
        lacks=f"limits for {origin.function} depend on how its tests err together: give it "
        "`dependence=`, from 0 for independent errors to 1. Try several, since 0 flatters them",
    )


def read_dependence(dependence: Input | None, tests: Sequence[Test]) -> Term | None:
    """Check the dependence between these tests, and return it; or None if they are independent."""
    if dependence is None or _is_zero(dependence):
        return None
    return read(dependence, "dependence", PROBABILITY, strict=all(test.strict for test in tests))


def _without_brackets(
    tests: Sequence[Test], dependence: Term | None, *, all_positive: bool
) -> list[Test]:
    """Split up each test that is itself such a combination, with the same dependence."""
    split = []
    for test in tests:
        sensitivity, specificity = test.rate_evidence
        if isinstance(sensitivity, Combined) and isinstance(specificity, Combined):
            all_of = Rule.all_of(len(sensitivity.parts))
            is_alike = sensitivity.rule == (all_of if all_positive else all_of.opposite)
            if is_alike and dependence is not None and sensitivity.dependence is dependence:
                pairs = zip(sensitivity.parts, specificity.parts, strict=True)
                split += [Test.of(*rates, strict=test.strict) for rates in pairs]
                continue
        split.append(test)
    return split


def warn_of_brackets(tests: Sequence[Test], dependence: Term | None) -> None:
    """Warn if a dependence joins tests of which one has a dependence of its own inside."""
    rates = [test.sensitivity_evidence for test in tests]
    is_nested = any(isinstance(rate, Combined) and rate.dependence is not None for rate in rates)
    if dependence is not None and is_nested:
        warn(
            "this `dependence=` is between a combination, taken as one test, and the others. For "
            "one dependence between all the tests, write the paths with pp.algorithm"
        )


def _is_in_two_branches(evidence: Evidence) -> bool:
    """Return whether a test is in two parts of a combination, and joined by another rule in one.

    A plain repeat, such as ``serial(serial(a, b), a)``, is no such thing: it is meant as two runs.
    """
    assert isinstance(evidence, Combined)
    for one, other in itertools.combinations(_branches(evidence), 2):
        is_nested = isinstance(one, Combined) or isinstance(other, Combined)
        if is_nested and _studies(one) & _studies(other):
            return True
    return False


def _branches(combined: Combined) -> list[Evidence]:
    """Return the parts of a combination, with those that continue its rule split up."""
    branches = []
    for part in combined.parts:
        if isinstance(part, Combined) and part.continues(combined):
            branches += _branches(part)
        else:
            branches.append(part)
    return branches


def _studies(evidence: Evidence) -> set[Hashable]:
    return {source.identity or source for source in evidence.sources}


def _is_zero(value: Input) -> bool:
    """Return whether an input is the number 0. A column never is, whatever it holds."""
    return is_number(value) and bool(value == 0)


def _read_covariance(
    covariance: Input, role: str, one: Evidence, other: Evidence, *, strict: bool
) -> Term:
    """Check that two tests with these rates could have this covariance, and return it."""
    value = read(covariance, role, FINITE, strict=strict)
    least, greatest = covariance_range(one.share, other.share)
    rule = f"{describe(role, covariance)} must be within what these rates allow"
    check = between(value, least, greatest, rule, strict=strict, tolerance=ROUNDING)
    return raise_if_literal_fails(check)
