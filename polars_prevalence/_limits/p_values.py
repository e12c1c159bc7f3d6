"""Two-sided p-values, written in plain arithmetic so that a query that has them calls no Python."""

from __future__ import annotations

import math

import polars as pl

from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.terms import ONE, Term, either, largest, opaque, smallest, where

# With this many terms, and this z between the two expansions, the relative error is below 1e-10.
_TERMS = 32
_TAIL_BEGINS = 3.2


def normal_p_value(z: Term) -> Term:
    """Return the chance that a standard normal variable is further from 0 than z.

    With the density φ, it is 1 - 2φ(z)·(z + z³/3 + z⁵/(3·5) + ...) near the centre, and Laplace's
    continued fraction 2φ(z) / (z + 1/(z + 2/(z + ...))) in the tails.
    """
    z = abs(z)
    series = ONE
    fraction = z
    for n in range(_TERMS, 0, -1):  # both are evaluated from their last term back to the first
        series = 1 + series * z.squared() * (1 / (2 * n + 1))
        fraction = z + n / fraction
    twice_density = (z.squared() * -0.5).exp() * math.sqrt(2 / math.pi)
    return either(z < _TAIL_BEGINS, 1 - twice_density * z * series, twice_density / fraction)


def mcnemar_p_value(first_only: Term, second_only: Term) -> Term:
    """Return McNemar's exact p-value, from the pairs that only one of two tests got right.

    It is twice the chance of so few heads, or fewer, if each such pair were the toss of a fair
    coin. It is null unless both counts are whole numbers.
    """
    fewer = smallest(first_only, second_only)
    more = largest(first_only, second_only)
    tosses = fewer + more
    # P(at most `fewer` heads) is P(exactly `fewer` heads) times a factor for the rest of the tail.
    log_ways = _log_factorial(tosses) - _log_factorial(fewer) - _log_factorial(more)
    chance_of_exactly = (log_ways - tosses * math.log(2)).exp()
    # The tail is a sum whose length differs from row to row, which no operation on terms can do.
    # So it is a plain Polars expression, which `opaque` wraps as a term. It is given the counts as
    # finished expressions. Passed as terms, they could become fields of a temporary struct, and in
    # `agg` Polars cannot make a list of such fields.
    tail_factor = opaque(_tail_over_last_term(to_expr(fewer, "fewer"), to_expr(more, "more")))
    as_even_as_possible = more <= fewer + 1
    p_value = either(as_even_as_possible, 1, 2 * chance_of_exactly * tail_factor)
    are_whole = (fewer.ceil() <= fewer) & (more.ceil() <= more)
    return where(are_whole, p_value)


def _log_factorial(n: Term) -> Term:
    """Return ln n!, by Stirling's series.

    The series is poor for a small n, so it is taken for (n + 9)! = Γ(n + 10), and the nine extra
    factors are divided out.
    """
    extra_factors = n + 1
    for step in range(2, 10):
        extra_factors *= n + step
    x = n + 10
    inverse_square = 1 / x.squared()
    # 1/(12x) - 1/(360x³) + 1/(1260x⁵) - 1/(1680x⁷), by Horner's rule.
    series = 1 / 1260 - inverse_square * (1 / 1680)
    series = 1 / 360 - inverse_square * series
    series = (1 / 12 - inverse_square * series) * (1 / x)
    log_gamma = (x - 0.5) * x.log() - x + math.log(2 * math.pi) / 2 + series
    return log_gamma - extra_factors.log()


def _tail_over_last_term(fewer: pl.Expr, more: pl.Expr) -> pl.Expr:
    """Return P(at most `fewer` heads) / P(exactly `fewer` heads), in fewer + more fair tosses."""
    # Each row's two counts go into a list, so that `list.eval` can sum a series for that row.
    heads = pl.element().first()
    tails = pl.element().last()
    # Terms more than ten standard deviations out add nothing.
    terms_needed = pl.min_horizontal(heads, 5 * (heads + tails).sqrt() + 30)
    steps = pl.int_range(terms_needed.fill_nan(0).fill_null(0).cast(pl.Int64))
    ratios_to_previous = (heads - steps) / (tails + 1 + steps)
    series = ratios_to_previous.cum_prod().sum() + 1
    return pl.concat_list(fewer, more).list.eval(series).list.first()
