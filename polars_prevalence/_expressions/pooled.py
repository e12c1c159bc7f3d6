"""`pooled`: the test in a row of `pool`'s result."""

from __future__ import annotations

import polars as pl

from polars_prevalence._errors import ArgumentTypeError
from polars_prevalence._evidence.evidence import Share
from polars_prevalence._evidence.pooled import OPTIONAL, read_pooled
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.rates import Rates
from polars_prevalence._graph.checks import RATE, Domain, null_if_any_invalid
from polars_prevalence._graph.inputs import read
from polars_prevalence._graph.polars_ops import optional_column
from polars_prevalence._graph.terms import Term
from polars_prevalence._tables.roles import RATES, Role


def pooled(*, suffix: str = "", strict: bool = True) -> Rates:
    """The test in each row of `pool`'s result, with the covariance of its two rates.

    Its intervals are those that `score` gives that table, at any confidence. It works wherever
    `rates` does, including `serial`, `parallel` and `compare`. Two pooled tests are taken to come
    from separate studies. To compare the levels of one fit, read its ``relative_`` columns instead.

    It reads the columns ``sensitivity``, ``specificity``, ``logit_sensitivity_se``,
    ``logit_specificity_se``, ``logit_covariance``, ``studies``, ``cases`` and ``controls``, and
    ``quantile`` and ``degrees_of_freedom`` if the table has them. A verdict is about a new setting,
    and so needs ``tau_sensitivity``, ``tau_specificity`` and ``correlation`` too.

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

    def stored(role: Role) -> pl.Expr | str:
        return optional_column(role + suffix).alias(role) if role in OPTIONAL else role + suffix

    def number(role: Role, domain: Domain) -> Term:
        return read(stored(role), role, domain, strict=strict)

    shares = [Share.of(rate) for rate in null_if_any_invalid([number(r, RATE) for r in RATES])]
    quantile = optional_column(Role.QUANTILE + suffix)
    test = read_pooled(shares, number, quantile, strict=strict)
    return Rates(test, _origin=Origin("pooled", {"suffix": suffix or None}))
