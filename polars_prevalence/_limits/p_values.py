"""Two-sided p-values, as native expressions: Polars has no distribution functions."""

from __future__ import annotations

import functools
import math
import operator

import polars as pl

from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.terms import ONE, Term, either, largest, opaque, smallest, where


def normal_p_value(z: Term) -> Term:
    """By a series near the centre, and by Laplace's continued fraction in the tails."""
    z, series, fraction = abs(z), ONE, abs(z)
    for n in range(32, 0, -1):
        series = 1 + series * z.squared() * (1 / (2 * n + 1))
        fraction = z + n / fraction
    twice_density = (z.squared() * -0.5).exp() * math.sqrt(2 / math.pi)
    return either(z < 3.2, 1 - twice_density * z * series, twice_density / fraction)


def _log_factorial(n: Term) -> Term:
    """Stirling's series, nine steps up, where it is accurate."""
    x, steps = n + 10, functools.reduce(operator.mul, (n + step for step in range(1, 10)))
    inverse = 1 / x.squared()
    series = (1 / 12 - inverse * (1 / 360 - inverse * (1 / 1260 - inverse * (1 / 1680)))) * (1 / x)
    return (x - 0.5) * x.log() - x + math.log(2 * math.pi) / 2 + series - steps.log()


def _tail_over_last(fewer: pl.Expr, more: pl.Expr) -> pl.Expr:
    """F(fewer) / f(fewer) for tosses of a fair coin. Terms past ten deviations add nothing."""
    k, rest = pl.element().first(), pl.element().last()
    steps = pl.int_range(
        pl.min_horizontal(k, 5 * (k + rest).sqrt() + 30).fill_nan(0).fill_null(0).cast(pl.Int64)
    )
    ratios = (k - steps) / (rest + 1 + steps)
    return pl.concat_list(fewer, more).list.eval(ratios.cum_prod().sum() + 1).list.first()


def mcnemar_p_value(first_only: Term, second_only: Term) -> Term:
    """The exact test on the pairs that disagree, if their numbers are whole."""
    k, rest = smallest(first_only, second_only), largest(first_only, second_only)
    n = k + rest
    last = (_log_factorial(n) - _log_factorial(k) - _log_factorial(rest) - n * math.log(2)).exp()
    # As a source: in `agg`, Polars cannot evaluate a list that is made of a struct's fields.
    tail = opaque(_tail_over_last(to_expr(k, "fewer"), to_expr(rest, "more")))
    p_value = either(rest <= k + 1, 1, 2 * last * tail)
    return where((k.ceil() <= k) & (rest.ceil() <= rest), p_value)
