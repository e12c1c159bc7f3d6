"""`pooled`: the test in a row of `pool`'s result."""

from __future__ import annotations

import polars as pl
import polars.selectors as cs

from polars_prevalence._errors import ArgumentTypeError
from polars_prevalence._evidence.evidence import Share
from polars_prevalence._evidence.pooled import Pooled, from_pool, says_normal
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.rates import Rates
from polars_prevalence._graph.checks import COUNT, FINITE, RATE, Domain, null_if_any_invalid
from polars_prevalence._graph.inputs import read
from polars_prevalence._graph.terms import Term


def pooled(*, suffix: str = "", strict: bool = True) -> Rates:
    """The test in each row of `pool`'s result, with the covariance of its two rates.

    Its intervals are those that `score` gives that table, at any confidence. It works wherever
    `rates` does, including `serial`, `parallel` and `compare`. Two pooled tests are taken to come
    from separate studies. To compare the levels of one fit, read its ``relative_`` columns instead.

    It reads the columns ``sensitivity``, ``specificity``, ``logit_sensitivity_se``,
    ``logit_specificity_se``, ``logit_covariance``, ``studies``, ``cases`` and ``controls``, and
    ``quantile`` and ``degrees_of_freedom`` if the table has them.

    Parameters
    ----------
    suffix
        What follows each of those names. After a join of two results, ``"_right"`` gives the
        second test.
    strict
        An invalid value raises. With False, it counts as missing.

    Examples
    --------
    >>> studies = pl.DataFrame(
    ...     {"tp": [45, 30, 60], "fn": [5, 12, 2], "fp": [9, 2, 30], "tn": [90, 98, 120]}
    ... )
    >>> pp.pool(studies).select(pp.pooled().interval("sensitivity")).item()
    {'estimate': 0.89..., 'lower': 0.3..., 'upper': 0.99...}
    """
    if not isinstance(suffix, str):
        raise ArgumentTypeError(f"suffix must be text, such as '_right', got {suffix!r}")

    sensitivity, specificity = pooled_rates(suffix, strict=strict)
    covariance = read("logit_covariance" + suffix, "logit_covariance", FINITE, strict=strict)
    test = from_pool(sensitivity, specificity, covariance, strict=strict)
    return Rates(test, _origin=Origin("pooled", {"suffix": suffix or None}))


def pooled_rates(suffix: str = "", *, strict: bool = True) -> tuple[Pooled, Pooled]:
    """Read the evidence about the sensitivity and the specificity from `pool`'s columns."""

    def column(name: str, domain: Domain) -> Term:
        return read(name + suffix, name, domain, strict=strict)

    def optional(name: str) -> pl.Expr:
        """A column that tables stored by release 0.2.0 lack. It is null there."""
        if_present = cs.by_name(name + suffix, require_all=False)
        return pl.coalesce(if_present, pl.lit(None)).alias(name)

    takes_normal = says_normal(optional("quantile"))
    freedom = read(optional("degrees_of_freedom"), "degrees_of_freedom", COUNT, strict=strict)

    def evidence(rate: Term, error: str, people: str) -> Pooled:
        return Pooled(
            share=Share.of(rate),
            error=column(error, COUNT),
            studies=column("studies", COUNT),
            people=column(people, COUNT),
            takes_normal=takes_normal,
            recorded_freedom=freedom,
        )

    sensitivity, specificity = null_if_any_invalid(
        [column("sensitivity", RATE), column("specificity", RATE)]
    )
    return (
        evidence(sensitivity, "logit_sensitivity_se", "cases"),
        evidence(specificity, "logit_specificity_se", "controls"),
    )
