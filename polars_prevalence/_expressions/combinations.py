"""`serial` and `parallel`: make one test from two."""

from __future__ import annotations

import itertools

from polars_prevalence._errors import OptionError, warn
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.rates import Rates, state_of
from polars_prevalence._graph.checks import FINITE, PROBABILITY, between
from polars_prevalence._graph.inputs import Input, describe, is_number, raise_if_literal_fails, read
from polars_prevalence._graph.terms import Term
from polars_prevalence._limits.combined import Combined, covariance_range
from polars_prevalence._limits.diagnostic_test import Test
from polars_prevalence._limits.evidence import Evidence
from polars_prevalence._metrics.state import ROUNDING


def serial(
    first: Rates,
    second: Rates,
    *,
    covariance_positive: Input = 0,
    covariance_negative: Input = 0,
    dependence: Input = 0.0,
) -> Rates:
    """Two tests as one that is positive when both are: a screen and its confirmation.

    Parameters
    ----------
    first, second
        Tests from `rates`, `counts`, `serial` or `parallel`. Two tests that were made
        separately from literals are two studies; the same test, or the same columns, twice is one.
    covariance_positive, covariance_negative
        The covariance of the two results among those with, and those without, the condition.
        0 means independence. One that no pair of such tests could have is invalid.
    dependence
        In place of those: each covariance as a share, from 0 to 1, of the largest that the rates
        allow. Unlike a covariance, one value suits every pair of tests.

    Examples
    --------
    >>> test = pp.rates(0.90, 0.99)
    >>> pl.select(pp.serial(test, test).at(0.005).ppv()).item()
    0.976...
    >>> pl.select(pp.serial(test, test, covariance_negative=0.002).at(0.005).ppv()).item()
    0.659...
    """
    return _combine(
        first, second, covariance_positive, covariance_negative, dependence, both_positive=True
    )


def parallel(
    first: Rates,
    second: Rates,
    *,
    covariance_positive: Input = 0,
    covariance_negative: Input = 0,
    dependence: Input = 0.0,
) -> Rates:
    """Two tests as one that is positive when either is. The parameters are those of `serial`.

    Examples
    --------
    >>> either = pp.parallel(pp.rates(0.8, 0.9), pp.rates(0.7, 0.95))
    >>> [round(rate, 9) for rate in pl.select(either.sensitivity(), either.specificity()).row(0)]
    [0.94, 0.855]
    """
    return _combine(
        first, second, covariance_positive, covariance_negative, dependence, both_positive=False
    )


def _combine(
    first: Rates,
    second: Rates,
    covariance_positive: Input,
    covariance_negative: Input,
    dependence: Input,
    *,
    both_positive: bool,
) -> Rates:
    """Join two tests into one that is positive when both are, or else when either is."""
    first_test = state_of(first, "first")
    second_test = state_of(second, "second")
    strict = first_test.strict and second_test.strict

    links = {
        "covariance_positive": covariance_positive,
        "covariance_negative": covariance_negative,
        "dependence": dependence,
    }
    given = {name: value for name, value in links.items() if not _is_zero(value)}
    checked_dependence = None
    if "dependence" in given:
        checked_dependence = read(dependence, "dependence", PROBABILITY, strict=strict)
        if len(given) > 1:
            raise OptionError("give dependence or the covariances, not both")
    if not given:
        _warn_if_counted_on_the_same_rows(first, second, "&" if both_positive else "|")

    def join(one: Evidence, other: Evidence, role: str, *, needs_both: bool) -> Combined:
        """Combine the two tests' evidence about one rate. `role` names that class's covariance."""
        covariance = None
        if role in given:
            covariance = _read_covariance(given[role], role, one, other, strict=strict)
        return Combined.of(
            one, other, needs_both=needs_both, covariance=covariance, dependence=checked_dependence
        )

    # In series, a case is found only if both tests are right, and a control is cleared if either
    # is. In parallel it is the other way round.
    sensitivity = join(
        first_test.sensitivity_evidence,
        second_test.sensitivity_evidence,
        "covariance_positive",
        needs_both=both_positive,
    )
    specificity = join(
        first_test.specificity_evidence,
        second_test.specificity_evidence,
        "covariance_negative",
        needs_both=not both_positive,
    )
    function = "serial" if both_positive else "parallel"
    return Rates(
        Test.of(sensitivity, specificity, strict=strict),
        _counted_from=first._counted_from + second._counted_from,
        _origin=Origin(function, given, parts=(first._origin, second._origin)),
    )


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


def _warn_if_counted_on_the_same_rows(first: Rates, second: Rates, operator: str) -> None:
    """Warn that independence is being assumed, although the rows show the joint results."""
    for one, other in itertools.product(first._counted_from, second._counted_from):
        same_truth = one.rows.truth_identity == other.rows.truth_identity
        if same_truth and not one.predicted.loose.meta.eq(other.predicted.loose):
            warn(
                "both tests were counted on the same rows, which show how they err together, but "
                "this takes them to be independent. Count the joint result instead: "
                f"pp.labels(truth, first_is_positive {operator} second_is_positive)"
            )
            return
