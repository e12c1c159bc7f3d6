"""Make one test from two."""

from __future__ import annotations

import itertools

from polars_prevalence._errors import OptionError, warn
from polars_prevalence._expressions.rates_and_counts import Rates, state_of
from polars_prevalence._graph.checks import FINITE, PROBABILITY, between
from polars_prevalence._graph.inputs import Input, describe, is_number, raise_if_literal_fails, read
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
    among_cases: Input,
    among_controls: Input,
    dependence: Input,
    *,
    both_positive: bool,
) -> Rates:
    x, y = state_of(first, "first"), state_of(second, "second")
    strict = x.strict and y.strict
    covariances = not (_is_zero(among_cases) and _is_zero(among_controls))
    share = (
        None if _is_zero(dependence) else read(dependence, "dependence", PROBABILITY, strict=strict)
    )
    if covariances and share is not None:
        raise OptionError("give dependence or the covariances, not both")
    if not covariances and share is None:
        _warn_of_one_study(first, second, "&" if both_positive else "|")

    def joint(a: Evidence, b: Evidence, covariance: Input, role: str, needs_both: bool) -> Combined:
        c = None
        if not _is_zero(covariance):
            rule = f"{describe(role, covariance)} must be within what these rates allow"
            c, ends = (
                read(covariance, role, FINITE, strict=strict),
                covariance_range(a.share, b.share),
            )
            c = raise_if_literal_fails(between(c, *ends, rule, strict=strict, tolerance=ROUNDING))
        return Combined.of(a, b, needs_both=needs_both, covariance=c, dependence=share)

    a = joint(
        x.sensitivity_evidence,
        y.sensitivity_evidence,
        among_cases,
        "covariance_positive",
        both_positive,
    )
    b = joint(
        x.specificity_evidence,
        y.specificity_evidence,
        among_controls,
        "covariance_negative",
        not both_positive,
    )
    return Rates(
        Test.of(a, b, strict=strict), _counted_from=first._counted_from + second._counted_from
    )


def _is_zero(value: Input) -> bool:
    return is_number(value) and bool(value == 0)


def _warn_of_one_study(first: Rates, second: Rates, sign: str) -> None:
    for x, y in itertools.product(first._counted_from, second._counted_from):
        if x.rows.given == y.rows.given and not x.predicted.loose.meta.eq(y.predicted.loose):
            return warn(
                "both tests were counted on the same rows, which show how they err together, but "
                "this takes them to be independent. Count the joint result instead: "
                f"pp.labels(truth, first_is_positive {sign} second_is_positive)"
            )
    return None
