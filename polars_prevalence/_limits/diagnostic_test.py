"""A test's whole state: what the formulas read, and the evidence that its intervals rest on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from polars_prevalence._graph.checks import null_if_any_invalid
from polars_prevalence._graph.terms import ONE, UNKNOWN, Term, constant, either
from polars_prevalence._limits.count_table import CountTable
from polars_prevalence._limits.evidence import (
    Correlations,
    Evidence,
    Exact,
    Moves,
    PrevalenceWithLimits,
    Published,
    Share,
    identify,
)
from polars_prevalence._limits.proportions import Limits
from polars_prevalence._metrics.state import CELLS, Cells, Needs, State, needs_true_negatives

NO_LIMITS = (UNKNOWN, UNKNOWN)


class PrevalenceSource(NamedTuple):
    """Where the prevalence comes from."""

    evidence: Evidence
    size: Term = ONE
    surveyed: bool = False  # the evidence is of the share who test positive


@dataclass(frozen=True, eq=False, kw_only=True)
class Test(State):
    sensitivity_evidence: Evidence  # of the sensitivity
    specificity_evidence: Evidence  # of the specificity
    correlation: Term | None = None  # between the errors of those two
    prevalence_source: PrevalenceSource | None = None
    counts: CountTable | None = None  # None unless the rates come from one table of counts

    @classmethod
    def of(cls, a: Evidence, b: Evidence, **rest: Any) -> Test:
        return cls(
            **_rates(a.share, b.share), sensitivity_evidence=a, specificity_evidence=b, **rest
        )

    @property
    def evidence(self) -> list[Evidence]:
        return [
            self.sensitivity_evidence,
            self.specificity_evidence,
            *(self.prevalence_source[:1] if self.prevalence_source else ()),
        ]

    @property
    def correlations(self) -> Correlations:
        if self.correlation is None:
            return {}
        return {(self.sensitivity_evidence, self.specificity_evidence): self.correlation}

    def at(self, prevalence: Term, limits: Limits | None = None) -> Test:
        """Where both limits are missing, the prevalence is taken as exact."""
        if limits is None:
            return self.with_prevalence_source(PrevalenceSource(Exact(share=Share.of(prevalence))))
        prevalence, *ends = null_if_any_invalid([prevalence, *limits])
        given = ends[0].is_known() | ends[1].is_known()
        lower, upper = (either(given, end, prevalence) for end in ends)
        return self.with_prevalence_source(
            PrevalenceSource(
                PrevalenceWithLimits(share=Share.of(prevalence), lower=lower, upper=upper)
            )
        )

    def with_prevalence_source(self, prevalence_source: PrevalenceSource) -> Test:
        if Needs.TRUE_NEGATIVES not in self.has:
            raise needs_true_negatives("moving to another prevalence")
        return replace(
            self, prevalence_source=prevalence_source, has=Needs.PREVALENCE | Needs.TRUE_NEGATIVES
        ).moved({})

    def moved(self, moves: Moves, *, clipped: bool = True) -> Test:
        """The test with some of its evidence at other values."""
        a, b = (moves.get(evidence, evidence.share) for evidence in self.evidence[:2])
        test = replace(self, **_rates(a, b))
        if self.prevalence_source is None:
            return test
        evidence, size, surveyed = self.prevalence_source
        p = moves.get(evidence, evidence.share)
        if surveyed:
            true = test.prevalence_behind(p.rate)
            p = Share.of(true.clip(0, 1) if clipped else true)
        return replace(test, cells=test.split(p.rate * size, p.complement * size, size))


def _rates(a: Share, b: Share) -> dict[str, Any]:
    return {"sensitivity": a.rate, "fnr": a.complement, "specificity": b.rate, "fpr": b.complement}


def from_rates(
    a: Term, b: Term, a_limits: Limits, b_limits: Limits, *, strict: bool, likely: bool = True
) -> Test:
    whole = identify(a, b, *a_limits, *b_limits)
    evidence = (
        Published(
            share=Share.of(rate),
            lower=low,
            upper=high,
            likely=likely,
            identity=identify(given, low, high, otherwise=(whole, side)),
        )
        for side, given, rate, (low, high) in zip(
            "ab", (a, b), null_if_any_invalid([a, b]), (a_limits, b_limits), strict=True
        )
    )
    return Test.of(*evidence, strict=strict)


def from_cells(cells: Sequence[Term], variances: Sequence[Term] = (), *, strict: bool) -> Test:
    """A test from tp, fp, fn and, if there are any, tn."""
    has_tn = len(cells) == len(CELLS)

    def named(terms: Sequence[Term]) -> dict[str, Term]:
        return dict(zip(CELLS, [*terms, constant(0)], strict=False))

    counts = CountTable(named(null_if_any_invalid(cells)), named(variances) if variances else None)
    given, whole = named(cells), identify(*cells)
    a, b = (
        counts.share(hits, misses, identify(given[hits], given[misses], otherwise=(whole, hits)))
        for hits, misses in (("tp", "fn"), ("tn", "fp"))
    )
    table = Cells.counted(*counts.cells.values())
    return Test.of(
        a,
        # Without true negatives, two shares fix the three cells: recall, and fp of the total.
        b if has_tn else Exact(share=Share(constant(0), ONE)),
        cells=table,
        has=Needs.PREVALENCE | Needs.COUNTS | (Needs.TRUE_NEGATIVES if has_tn else Needs.NOTHING),
        strict=strict,
        prevalence_source=PrevalenceSource(counts.share("tp fn", "fp tn"), table.total),
        counts=counts,
    )
