"""The ratio of two tests' metrics, when one audit checked them both."""

from __future__ import annotations

from math import inf

from polars_prevalence._evidence.audits import AuditedTest
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Moves
from polars_prevalence._evidence.mover import Interval, bounded_interval, either_limits, mover
from polars_prevalence._graph.terms import Term, defined
from polars_prevalence._limits.intervals import interval
from polars_prevalence._limits.metric_of_test import MetricOfTest
from polars_prevalence._limits.ratio_limits import quotient


def shares_audit(first: Test, second: Test) -> bool:
    """Return whether two tests rest on the very same audit."""
    if not (isinstance(first, AuditedTest) and isinstance(second, AuditedTest)):
        return False
    return set(first.table.evidence) == set(second.table.evidence)


def ratio_in_one_audit(first: MetricOfTest, second: MetricOfTest, confidence: float) -> Interval:
    """Return first / second, with MOVER's limits for its logarithm over the shared evidence.

    Where the ratio reaches 0 or infinity, they are MOVER-R's from the two tests' own intervals.
    """

    def ratio(moves: Moves) -> Term:
        return first.formula(moves) / second.formula(moves)

    def logarithm(moves: Moves) -> Term:
        return ratio(moves).log()

    evidence = list(dict.fromkeys([*first.evidence, *second.evidence]))
    log_lower, log_upper = mover(logarithm({}), logarithm, evidence, confidence, {})
    top, bottom = (
        interval(each.test, each.entry, each.parameters, confidence, None)
        for each in (first, second)
    )
    has_logarithm = log_upper - log_lower < inf
    limits = either_limits(has_logarithm, (log_lower.exp(), log_upper.exp()), quotient(top, bottom))
    known = [piece.known for piece in evidence]
    return bounded_interval(defined(ratio({})), limits, (0, inf), *known)
