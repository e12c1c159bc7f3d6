"""Which kinds of evidence a table holds, so that the page describes only methods that it uses."""

from __future__ import annotations

import polars as pl

from polars_prevalence._catalogues.named_tests import NamedTests
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Published
from polars_prevalence._evidence.pooled import Pooled
from polars_prevalence._graph.backends import with_terms
from polars_prevalence._graph.terms import UNKNOWN, Term, constant, either
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.roles import CELLS_OF, PRIOR_OF, RATES

_KINDS = (
    "counted",
    "weighted",
    "clustered",
    "published",
    "pooled",
    "pooled_with_t",
    "pooled_with_normal",
)


def describe_evidence(tests: NamedTests) -> dict[str, bool]:
    """Say, for each kind of evidence, whether any test's limits rest on it as `score` reads it."""
    terms = tests.without_priors().catalogue.for_each_row(_rests_on)
    flags = with_terms(tests.frame, dict(zip(_KINDS, terms, strict=True)), "_kind", "native")
    return collect(flags.select((pl.col(_KINDS) > 0).any())).row(0, named=True)


def _rests_on(test: Test) -> tuple[Term, ...]:
    """Return, for each of `_KINDS`, 1 in the rows whose limits rest on it."""
    evidence = test.sensitivity_evidence
    known = evidence.known | test.specificity_evidence.known
    table = test.counts
    if isinstance(evidence, Pooled):
        is_normal = either(evidence.takes_normal > 0, 1, 0) > 0
        rows = {
            "pooled": evidence.studies.is_known(),
            "pooled_with_t": ~is_normal,
            "pooled_with_normal": is_normal,
        }
    elif isinstance(evidence, Published):
        rows = {"published": evidence.lower.is_known() | known}
    elif table is None or table.variances is None:
        rows = {"counted": known}
    else:
        is_clustered = UNKNOWN.is_known() if table.clusters is None else table.clusters.are_given
        rows = {"weighted": known & ~is_clustered, "clustered": known & is_clustered}
    return tuple(either(rows[kind], 1, 0) if kind in rows else constant(0) for kind in _KINDS)


def count_not_shrunk(tests: NamedTests) -> int:
    """Count the tests of a shrunk table that lack a prior for one rate or both."""
    if not tests.is_shrunk:
        return 0
    lacks_prior = []
    for rate in RATES:
        hits_and_misses = [pl.col(f"{tests.columns[PRIOR_OF[cell]]}") for cell in CELLS_OF[rate]]
        lacks_prior.append(pl.sum_horizontal(hits_and_misses) == 0)  # a null adds nothing
    count: int = collect(tests.frame.select(pl.any_horizontal(lacks_prior).sum())).item()
    return count
