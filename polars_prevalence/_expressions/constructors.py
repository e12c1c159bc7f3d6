"""Make a test from its rates or from its counts."""

from __future__ import annotations

from polars_prevalence._expressions.rates_and_counts import Counts, Rates, read_limits
from polars_prevalence._graph.checks import COUNT, LIMIT, RATE
from polars_prevalence._graph.inputs import Input, read
from polars_prevalence._limits.count_table import VARIANCES
from polars_prevalence._limits.diagnostic_test import NO_LIMITS, from_cells, from_rates
from polars_prevalence._limits.proportions import Limits
from polars_prevalence._metrics.state import CELLS


def rates(
    sensitivity: Input = "sensitivity",
    specificity: Input = "specificity",
    *,
    sensitivity_limits: tuple[Input, Input] | None = None,
    specificity_limits: tuple[Input, Input] | None = None,
    strict: bool = True,
) -> Rates:
    """A test known by its sensitivity and specificity.

    Parameters
    ----------
    sensitivity, specificity
        Fractions from 0 to 1: each a column name, an expression or a number.
    sensitivity_limits, specificity_limits
        ``(lower, upper)`` as published, for `interval` and `verdict`.
    strict
        An invalid value raises. With False, its row gives null.

    Examples
    --------
    >>> tests = pl.DataFrame({"sensitivity": [0.90, 0.99], "specificity": [0.95, 0.999]})
    >>> test = pp.rates()
    >>> tests.select(test.phi_e(), test.at(0.01).ppv()).rows()
    [(0.1907..., 0.1538...), (0.0308..., 0.9090...)]
    """

    def limits(pair: tuple[Input, Input] | None, rate: str) -> Limits:
        return NO_LIMITS if pair is None else read_limits(pair, rate, LIMIT, strict)

    test = from_rates(
        read(sensitivity, "sensitivity", RATE, strict=strict),
        read(specificity, "specificity", RATE, strict=strict),
        limits(sensitivity_limits, "sensitivity"),
        limits(specificity_limits, "specificity"),
        strict=strict,
    )
    return Rates(test)


def counts(
    *,
    tp: Input = "tp",
    fp: Input = "fp",
    fn: Input = "fn",
    tn: Input | None = "tn",
    weighted: bool = False,
    strict: bool = True,
) -> Counts:
    """A test known by its counts, at their own prevalence.

    Parameters
    ----------
    tp, fp, fn, tn
        Each a column name, an expression or a number; fractions are valid. They are keywords,
        because tools disagree on their order. ``tn=None`` says that no true negatives exist.
    weighted
        The cells are sums of sampling weights, and intervals are to read the columns that
        `Counts.evidence` or a weighted `sweep` put beside them.
    strict
        An invalid value raises. With False, its row gives null.

    Examples
    --------
    >>> studies = pl.DataFrame({"tp": [90], "fn": [10], "fp": [5], "tn": [95]})
    >>> studies.select(pp.counts().mcc(), pp.counts(tn=None).f1()).row(0)
    (0.8510..., 0.9230...)
    """
    given = (tp, fp, fn) if tn is None else (tp, fp, fn, tn)
    cells = [
        read(cell, name, COUNT, strict=strict) for name, cell in zip(CELLS, given, strict=False)
    ]
    names = list(VARIANCES.values())[: len(cells)] if weighted else []
    variances = [read(name, name, COUNT, strict=strict) for name in names]
    return Counts(from_cells(cells, variances, strict=strict))
