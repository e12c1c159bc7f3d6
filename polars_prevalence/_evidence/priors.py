"""A beta prior as evidence: it adds hits and misses to what a test's own study found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from polars_prevalence._evidence.count_table import CountTable
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import (
    Counted,
    Estimated,
    Evidence,
    LogVariances,
    Share,
    ShareLimits,
    either_share,
)
from polars_prevalence._evidence.pooled import Pooled
from polars_prevalence._evidence.proportions import USUAL_LEVEL, effective_size, normal_quantile
from polars_prevalence._graph.terms import Term, either, largest, smallest, where
from polars_prevalence._metrics.state import ROUNDING


class Prior(NamedTuple):
    """The beta prior of one rate, as numbers of hits and misses."""

    hits: Term
    misses: Term
    is_given: Term  # whether the row has this prior; if not, the rate stays as it is


def effective_counts(evidence: Evidence) -> tuple[Term, Term]:
    """Return the hits and misses of a binomial sample that would say as much as the evidence.

    Counts are that already. For any other evidence, Wilson's interval is inverted: a rate f with
    the limit l has the size z²·l(1 - l) / (f - l)². The limit is the one on the side of ½, because
    the other is often rounded or clipped to 0 or 1. That is the farther limit in any usual
    interval. In one where it is not, it is moved out as far as the other.

    Both counts are null if the row has no usable limits.
    """
    if isinstance(evidence, Counted):
        return evidence.hits, evidence.misses
    rate, complement = evidence.share
    lower, upper = evidence.ends(USUAL_LEVEL)
    distance = largest(rate - lower.rate, upper.rate - rate)
    limit = largest(rate, complement) - distance  # for a rate under ½, it is 1 - l
    standard_error = distance / normal_quantile(USUAL_LEVEL)
    size = effective_size(Share.of(limit), standard_error.squared())
    size = where(evidence.known & (distance > ROUNDING) & (size > 0), size)
    return rate * size, complement * size


def counts_to_fit(test: Test) -> tuple[Term, Term, Term, Term]:
    """Return the effective tp, fp, fn and tn to which priors are fitted.

    The interval of a weighted or a pooled rate is cautious, and its effective size can be several
    times too small. A fit to that would take real differences between tests for chance, and shrink
    too far. So here a rate has the size that its variance shows, if that is larger.
    """
    tp, fn = _counts_to_fit(test.sensitivity_evidence, test.counts, "tp", "fn")
    tn, fp = _counts_to_fit(test.specificity_evidence, test.counts, "tn", "fp")
    return tp, fp, fn, tn


def _counts_to_fit(
    evidence: Evidence, table: CountTable | None, hit: str, miss: str
) -> tuple[Term, Term]:
    """Return the hits and misses of one rate. `hit` and `miss` name its cells in the table."""
    hits, misses = effective_counts(evidence)
    if table is not None and table.variances is not None:
        size = _linearised_size(table, hit, miss)
    elif isinstance(evidence, Estimated) and not isinstance(evidence, Counted):
        variance = evidence.share.rate.squared() * evidence.log_variances().of_rate
        size = effective_size(evidence.share, variance)
    else:
        return hits, misses
    factor = largest(size / (hits + misses), 1)
    return hits * factor, misses * factor


def _linearised_size(table: CountTable, hit: str, miss: str) -> Term:
    """Return the size at which a binomial proportion has a weighted one's linearised variance.

    It is Σw / ((1 - rate)·(a hit's weight) + rate·(a miss's weight)), where a cell's weight is
    Σw² / Σw. An empty cell takes the lightest weight in the table.
    """
    assert table.variances is not None
    cells = table.cells
    weights = {name: where(size > 0, table.variances[name] / size) for name, size in cells.items()}
    lightest = smallest(*weights.values())
    hit_weight = largest(weights[hit], lightest)
    miss_weight = largest(weights[miss], lightest)
    total = cells[hit] + cells[miss]
    return total.squared() / (cells[miss] * hit_weight + cells[hit] * miss_weight)


@dataclass(frozen=True, eq=False, kw_only=True)
class Shrunk(Estimated):
    """A rate with a prior added to its evidence. Its limits are Wilson's, of the summed counts."""

    observed: Evidence
    posterior: Counted
    applies: Term  # whether the row has a prior, and evidence to add it to

    @classmethod
    def of(cls, observed: Evidence, prior: Prior) -> Shrunk:
        """Add a prior to the evidence about a rate."""
        hits, misses = effective_counts(observed)
        applies = prior.is_given & (hits + misses).is_known()
        posterior = Counted.of(
            either(applies, hits + prior.hits, hits), either(applies, misses + prior.misses, misses)
        )
        return cls(
            share=either_share(applies, posterior.share, observed.share),
            identity=observed.identity,
            observed=observed,
            posterior=posterior,
            applies=applies,
        )

    def ends(self, confidence: float) -> ShareLimits:
        shrunk = self.posterior.ends(confidence)
        if isinstance(self.observed, Counted):
            return shrunk  # where no prior applies, the posterior is the observed counts
        observed = self.observed.ends(confidence)
        return ShareLimits(
            either_share(self.applies, shrunk.lower, observed.lower),
            either_share(self.applies, shrunk.upper, observed.upper),
        )

    @property
    def known(self) -> Term:
        return either(self.applies, self.posterior.known, self.observed.known)

    @cached_property
    def in_new_setting(self) -> Evidence:
        # A prior says nothing of how settings differ. It only moves their centre.
        predicted = self.observed.in_new_setting
        if predicted is self.observed:
            return self
        assert isinstance(predicted, Pooled)
        # A rate of 1 in every study has no standard error to move with it. It takes the limits of
        # one study of the average size. A row of one study keeps the size that its prior gave it.
        lacks_error = self.applies & predicted.known & ~predicted.error.is_known()
        size = self.posterior.hits + self.posterior.misses
        return replace(
            predicted,
            share=self.share,
            correlated_with={},
            studies=either(lacks_error, 1, predicted.studies),
            people=either(self.applies & predicted.is_counted, size, predicted.people),
        )

    @property
    def shows_settings(self) -> Term:
        return self.observed.shows_settings

    @property
    def binomials(self) -> Sequence[Counted]:
        return [self.posterior] if self.observed.binomials else []

    def log_variances(self) -> LogVariances:
        hits = self.posterior.hits
        misses = self.posterior.misses
        of_rate, of_complement = self.posterior.log_variances()
        return LogVariances(
            either(hits < 1, _log_variance_below_one(hits, hits + misses), of_rate),
            either(misses < 1, _log_variance_below_one(misses, hits + misses), of_complement),
        )


def _log_variance_below_one(count: Term, size: Term) -> Term:
    """Return the variance of ln(count / size) that gives it the 95% upper limit of 1 / size.

    The log method's upper limit of a count x is about x·exp(z/√x). That is least near x = 1, and
    below it rises without bound: a test with no false positive and a prior of a fifth of one would
    be judged far worse than a test with one.
    """
    error_at_one = largest(1 - 1 / size, 0).sqrt()
    return (error_at_one - count.log() / normal_quantile(USUAL_LEVEL)).squared()


def with_priors(test: Test, of_sensitivity: Prior, of_specificity: Prior) -> Test:
    """Return the test with both rates shrunk, and their errors taken as independent.

    A test from counts keeps its own prevalence, with that prevalence's uncertainty. Its cells
    become those that the shrunk rates would give among the study's cases and controls, so that
    every metric agrees with the two rates. They are no longer a study's counts, so the result has
    no chi-square.
    """
    sensitivity = Shrunk.of(test.sensitivity_evidence, of_sensitivity)
    specificity = Shrunk.of(test.specificity_evidence, of_specificity)
    shrunk = Test.of(sensitivity, specificity, strict=test.strict)
    if test.counts is not None:
        # The binomial methods read a rate's hits and misses from this table.
        summed = {
            "tp": sensitivity.posterior.hits,
            "fp": specificity.posterior.misses,
            "fn": sensitivity.posterior.misses,
            "tn": specificity.posterior.hits,
        }
        shrunk = replace(shrunk, counts=CountTable(summed))
    if test.prevalence_source is None:
        return shrunk
    return shrunk.with_prevalence_source(test.prevalence_source)
