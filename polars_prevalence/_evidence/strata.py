"""A proportion of a whole population, from a separate sample of each of its strata."""

from __future__ import annotations

from collections.abc import Mapping
from math import nan

import polars as pl

from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Counted, Share
from polars_prevalence._evidence.proportions import effective_size
from polars_prevalence._graph import native
from polars_prevalence._graph.checks import refuse
from polars_prevalence._graph.staging import unstaged
from polars_prevalence._graph.terms import Term, either, opaque

_ADDED = 2  # the hits, and the misses, that a stratum gains for the sake of its variance


def sums_over_strata(hits: Term, misses: Term, population: Term) -> dict[str, Term]:
    """Add up the `summands` of a frame that has a row for each stratum."""
    # A summand repeats its inputs many times. As fields of a struct, they are checked only once.
    inputs = {"stratum_hits": hits, "stratum_misses": misses, "population": population}
    strata = native.to_struct(inputs, "strata")
    sums = {}
    for name, summand in summands(*[opaque(pl.field(field)) for field in inputs]).items():
        of_each_stratum = strata.struct.with_fields(summand=summand).struct.field("summand")
        sums[name] = opaque(of_each_stratum.sum())
    return sums


def summands(hits: Term, misses: Term, population: Term) -> dict[str, pl.Expr]:
    """Return what each stratum adds to the sums that `share_from_sums` reads.

    An empty stratum adds nothing. A missing value becomes NaN, which a sum does not skip.
    """
    size = hits + misses
    weight = population / size  # the people that each sampled one stands for
    adjusted = (hits + _ADDED) / (size + 2 * _ADDED)
    spread = population * adjusted * (1 - adjusted)
    values = {
        "people": population,
        "hits": hits * weight,
        "misses": misses * weight,
        "adjusted_hits": population * adjusted,
        "spread": spread,
        "weighted_spread": spread * weight,
    }
    return {
        name: unstaged(either(population <= 0, 0, value)).fill_null(nan)
        for name, value in values.items()
    }


def share_from_sums(sums: Mapping[str, Term], *, population_is_sampled: bool = False) -> Counted:
    """Return the share of the whole population, as counts of an effective sample size.

    With a stratum's share W of the population N, its sample size n and its proportion f, the
    variance is Σ W² f(1-f)/n. If the population is itself a sample, as an audit's rows are, the
    variance is that of two-phase sampling: F(1-F)/N + Σ W² f(1-f)(1/n - 1/(WN)), where F = Σ Wf.
    The effective size is F(1-F) over the variance. For that size alone, each f is taken after
    adding two hits and two misses, or else a stratum without a hit would seem to be known exactly.
    One stratum keeps its own sample size.
    """
    people = sums["hits"] + sums["misses"]
    overall = Share.of(sums["adjusted_hits"] / people)
    variance = sums["weighted_spread"] / people.squared()
    if population_is_sampled:
        variance += (overall.rate * overall.complement - sums["spread"] / people) / people
    typical_weight = people / effective_size(overall, variance)
    return Counted.of(sums["hits"] / typical_weight, sums["misses"] / typical_weight)


def standardised_survey(test: Test, strata: Counted, population: Term) -> Counted:
    """Return the share of the whole population that tests positive, from a row for each stratum.

    That one share is then corrected for the test's errors, so all strata must have the same rates.
    It is undefined if a stratum has people but no sample.
    """
    survey = share_from_sums(sums_over_strata(strata.hits, strata.misses, population))
    hits = survey.hits
    for name, rate in (("sensitivity", test.sensitivity), ("specificity", test.specificity)):
        if not rate.varies:
            continue
        distinct_values = opaque(native.to_expr(rate, name).n_unique().cast(pl.Float64))
        rule = (
            f"with `population=`, the {name} must be the same in every stratum. "
            "For several tests or surveys, use group_by"
        )
        hits = refuse(hits, distinct_values > 1, rule, strict=test.strict)
    return Counted.of(hits, survey.misses)
