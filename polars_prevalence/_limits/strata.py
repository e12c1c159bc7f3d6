"""A proportion of a whole population, from a separate sample of each of its strata."""

from __future__ import annotations

from math import nan

from polars_prevalence._graph import native
from polars_prevalence._graph.terms import Term, either, opaque
from polars_prevalence._limits.evidence import Counted

_ADDED = 2  # the hits, and the misses, that a stratum gains for the sake of its variance


def stratified_share(
    hits: Term, misses: Term, population: Term, *, population_is_sampled: bool = False
) -> Counted:
    """Return the strata's shares, averaged by population, as counts of an effective sample size.

    The three terms have one value for each stratum, and the result is an aggregation over them.
    It is undefined if a stratum has people but no sample.

    With a stratum's share W of the population N, its sample size n and its proportion f, the
    variance is Σ W² f(1-f)/n. If the population is itself a sample, as an audit's rows are, the
    variance is that of two-phase sampling: F(1-F)/N + Σ W² f(1-f)(1/n - 1/(WN)), where F = Σ Wf.
    The effective size is F(1-F) over the variance. For that size alone, each f is taken after
    adding two hits and two misses, or else a stratum without a hit would seem to be known exactly.
    One stratum keeps its own sample size.
    """

    def over_strata(value: Term) -> Term:
        """Add up a value. An empty stratum adds nothing, and a missing value spoils the sum."""
        values = native.to_expr(either(population <= 0, 0, value), "value")
        return opaque(values.fill_null(nan).sum())

    size = hits + misses
    weight = population / size  # the people that each sampled one stands for
    all_hits = over_strata(hits * weight)
    all_misses = over_strata(misses * weight)
    people = all_hits + all_misses

    adjusted = (hits + _ADDED) / (size + 2 * _ADDED)
    overall = over_strata(population * adjusted) / people
    spread = population * adjusted * (1 - adjusted)
    # This is the design effect's weight: the population over the effective sample size.
    if population_is_sampled:
        typical_weight = 1 + over_strata(spread * (weight - 1)) / (people * overall * (1 - overall))
    else:
        typical_weight = over_strata(spread * weight) / (people * overall * (1 - overall))
    return Counted.of(all_hits / typical_weight, all_misses / typical_weight)
