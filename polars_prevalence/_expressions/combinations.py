"""`serial` and `parallel`: make one test from several."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence

from polars_prevalence._errors import OptionError, warn
from polars_prevalence._evidence.combined import Combined, covariance_range
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Evidence
from polars_prevalence._evidence.paths import Rule
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.rates import Rates, state_of
from polars_prevalence._graph.checks import FINITE, PROBABILITY, between
from polars_prevalence._graph.inputs import Input, describe, is_number, raise_if_literal_fails, read
from polars_prevalence._graph.terms import Term
from polars_prevalence._metrics.state import ROUNDING


def serial(
    first: Rates,
    second: Rates,
    *more: Rates,
    covariance_positive: Input = 0,
    covariance_negative: Input = 0,
    dependence: Input = 0.0,
) -> Rates:
    """Two or more tests as one that is positive when all are: a screen and its confirmations.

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
    return _combine(tests, covariance_positive, covariance_negative, dependence, all_positive=True)


def parallel(
    first: Rates,
    second: Rates,
    *more: Rates,
    covariance_positive: Input = 0,
    covariance_negative: Input = 0,
    dependence: Input = 0.0,
) -> Rates:
    """Two or more tests as one that is positive when any is. The parameters are as in `serial`.

    Examples
    --------
    >>> either = pp.parallel(pp.rates(0.8, 0.9), pp.rates(0.7, 0.95))
    >>> [round(rate, 9) for rate in pl.select(either.sensitivity(), either.specificity()).row(0)]
    [0.94, 0.855]
    """
    tests = [first, second, *more]
    return _combine(tests, covariance_positive, covariance_negative, dependence, all_positive=False)


def _combine(
    tests: Sequence[Rates],
    covariance_positive: Input,
    covariance_negative: Input,
    dependence: Input,
    *,
    all_positive: bool,
) -> Rates:
    """Join tests into one that is positive when all are, or else when any is."""
    roles = ["first", "second", *(f"test {number}" for number in range(3, len(tests) + 1))]
    states = [state_of(test, role) for test, role in zip(tests, roles, strict=True)]
    strict = all(state.strict for state in states)
    function = "serial" if all_positive else "parallel"

    links = {
        "covariance_positive": covariance_positive,
        "covariance_negative": covariance_negative,
        "dependence": dependence,
    }
    given = {name: value for name, value in links.items() if not _is_zero(value)}
    checked_dependence = read_dependence(dependence, states)
    if "dependence" in given and len(given) > 1:
        raise OptionError("give dependence or the covariances, not both")
    if given and "dependence" not in given and len(tests) > 2:
        raise OptionError(f"a covariance is of two tests: for {len(tests)}, give `dependence=`")
    if not given:
        operator = "&" if all_positive else "|"
        warn_if_counted_on_the_same_rows(tests, f"first_is_positive {operator} second_is_positive")

    def join(parts: Sequence[Evidence], rule: Rule, role: str) -> Evidence:
        """Combine the tests' evidence about one rate. `role` names that class's covariance."""
        covariance = None
        if role in given:
            one, other = parts
            covariance = _read_covariance(given[role], role, one, other, strict=strict)
        return Combined.of(parts, rule, covariance=covariance, dependence=checked_dependence)

    # In series, a case is found only if all tests are right, and a control is cleared if any is.
    # In parallel it is the other way round.
    all_of = Rule.all_of(len(tests))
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
        _origin=Origin(function, given, parts=tuple(test._origin for test in tests)),
    )


def read_dependence(dependence: Input, tests: Sequence[Test]) -> Term | None:
    """Check the dependence between these tests, and return it; or None if it is the number 0."""
    if _is_zero(dependence):
        return None
    strict = all(test.strict for test in tests)
    checked = read(dependence, "dependence", PROBABILITY, strict=strict)
    for test in tests:
        evidence = test.sensitivity_evidence
        if isinstance(evidence, Combined) and evidence.dependence is not None:
            warn(
                "with `dependence=` in nested calls, the result depends on the brackets. Give all "
                "the tests to one call, as in pp.serial(a, b, c, dependence=0.1), or to "
                "pp.algorithm"
            )
            break
    return checked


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


def warn_if_counted_on_the_same_rows(tests: Sequence[Rates], joint_result: str) -> None:
    """Warn that independence is being assumed, although the rows show the joint results."""
    for first, second in itertools.combinations(tests, 2):
        for one, other in itertools.product(first._counted_from, second._counted_from):
            same_truth = one.rows.truth_identity == other.rows.truth_identity
            if same_truth and not one.predicted.loose.meta.eq(other.predicted.loose):
                warn(
                    "both tests were counted on the same rows, which show how they err together, "
                    "but this takes them to be independent. Count the joint result instead: "
                    f"pp.labels(truth, {joint_result}). If only some rows were checked against the "
                    "truth, give it to pp.audit, with both tests' results as its `strata=`"
                )
                return
