"""A test's whole state: what the formulas read, and the evidence that its intervals rest on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, PrevalenceError
from polars_prevalence._evidence.clusters import ClusterSums
from polars_prevalence._evidence.count_table import CountTable
from polars_prevalence._evidence.evidence import (
    Correlations,
    Counted,
    Evidence,
    Exact,
    Moves,
    PrevalenceWithLimits,
    Published,
    Share,
    identify,
)
from polars_prevalence._evidence.proportions import USUAL_LEVEL, Limits
from polars_prevalence._graph.checks import PROBABILITY, Domain, between, null_if_any_invalid
from polars_prevalence._graph.inputs import Input, raise_if_literal_fails, read
from polars_prevalence._graph.terms import ONE, UNKNOWN, Term, constant, either
from polars_prevalence._metrics.state import CELLS, Cells, Needs, State, needs_true_negatives
from polars_prevalence._tables.header_words import stated_unit

NO_LIMITS = (UNKNOWN, UNKNOWN)


class PrevalenceSource(NamedTuple):
    """The evidence about the prevalence at which a test is used."""

    evidence: Evidence
    size: Term = ONE  # what the four cells add up to: a study's people, or 1 for shares
    surveyed: bool = False  # if so, the evidence is of the share who test positive


@dataclass(frozen=True, eq=False, kw_only=True)
class Test(State):
    """A test's rates and cells, with the evidence about each rate and about the prevalence."""

    sensitivity_evidence: Evidence
    specificity_evidence: Evidence
    correlation: Term | None = None  # between the errors of those two; None if independent
    prevalence_source: PrevalenceSource | None = None
    counts: CountTable | None = None  # None unless the rates come from one table of counts

    @classmethod
    def of(cls, sensitivity: Evidence, specificity: Evidence, **other_fields: Any) -> Test:
        """Make a test from the evidence about its two rates."""
        return cls(
            **_rate_fields(sensitivity.share, specificity.share),
            sensitivity_evidence=sensitivity,
            specificity_evidence=specificity,
            correlation=specificity.correlation_with(sensitivity),
            **other_fields,
        )

    @property
    def rate_evidence(self) -> list[Evidence]:
        """The evidence about the sensitivity, and that about the specificity."""
        return [self.sensitivity_evidence, self.specificity_evidence]

    @property
    def evidence(self) -> list[Evidence]:
        """The evidence about the two rates and then, if there is one, about the prevalence."""
        if self.prevalence_source is None:
            return self.rate_evidence
        return [*self.rate_evidence, self.prevalence_source.evidence]

    @property
    def correlations(self) -> Correlations:
        """The correlations between the pieces of evidence, in the form that `mover` takes."""
        found = {}
        if self.correlation is not None:
            found[self.sensitivity_evidence, self.specificity_evidence] = self.correlation
        if self.prevalence_source is not None:
            prevalence = self.prevalence_source.evidence
            for rate, correlation in prevalence.correlated_with.items():
                found[rate, prevalence] = correlation
        return found

    @property
    def has_cells_of_its_rates(self) -> bool:
        """Whether its cells follow from its two rates and the prevalence alone."""
        return True

    def at(self, prevalence: Term, limits: Limits | None = None) -> Test:
        """Return the test at a given prevalence, which is exact in rows that have neither limit."""
        source = PrevalenceSource(prevalence_evidence(prevalence, limits))
        return self.with_prevalence_source(source)

    @property
    def is_average(self) -> bool:
        """Whether a rate is an average over settings that differ, as a pooled one is."""
        return any(rate.in_new_setting is not rate for rate in self.rate_evidence)

    @property
    def in_new_setting(self) -> Test:
        """The test in one new setting. If it `is_average`, that has prediction intervals."""
        if not self.is_average:
            return self
        test = self.of(*(rate.in_new_setting for rate in self.rate_evidence), strict=self.strict)
        source = self.prevalence_source
        return test if source is None else test.with_prevalence_source(source)

    def with_prevalence_source(self, prevalence_source: PrevalenceSource) -> Test:
        """Return the test in another population, with its cells computed for that one."""
        if Needs.TRUE_NEGATIVES not in self.has:
            raise needs_true_negatives("moving to another prevalence")
        test = replace(
            self, prevalence_source=prevalence_source, has=Needs.PREVALENCE | Needs.TRUE_NEGATIVES
        )
        return test.moved({})

    def moved(self, moves: Moves, *, clipped: bool = True) -> Test:
        """Return the test with some estimates replaced, and its cells computed again.

        With ``clipped=False``, the prevalence behind a survey may leave the range 0 to 1.
        """

        def value_of(evidence: Evidence) -> Share:
            return moves.get(evidence, evidence.share)

        sensitivity = value_of(self.sensitivity_evidence)
        specificity = value_of(self.specificity_evidence)
        test = replace(self, **_rate_fields(sensitivity, specificity))
        source = self.prevalence_source
        if source is None:
            return test
        prevalence = value_of(source.evidence)
        if source.surveyed:
            corrected = test.rogan_gladen(prevalence.rate)
            prevalence = Share.of(corrected.clip(0, 1) if clipped else corrected)
        cases = prevalence.rate * source.size
        controls = prevalence.complement * source.size
        return replace(test, cells=test.cells_among(cases, controls, source.size))


def prevalence_evidence(prevalence: Term, limits: Limits | None) -> Evidence:
    """Return what is known of a given prevalence. It is exact in rows that have neither limit."""
    if limits is None:
        return Exact(share=Share.of(prevalence))
    prevalence, lower, upper = null_if_any_invalid([prevalence, *limits])
    has_a_limit = lower.is_known() | upper.is_known()
    return PrevalenceWithLimits(
        share=Share.of(prevalence),
        lower=either(has_a_limit, lower, prevalence),
        upper=either(has_a_limit, upper, prevalence),
    )


def _rate_fields(sensitivity: Share, specificity: Share) -> dict[str, Any]:
    """Return the four rates, by the names of their fields in `State`."""
    return {
        "sensitivity": sensitivity.rate,
        "fnr": sensitivity.complement,
        "specificity": specificity.rate,
        "fpr": specificity.complement,
    }


def from_rates(
    sensitivity: Term,
    specificity: Term,
    sensitivity_limits: Limits,
    specificity_limits: Limits,
    *,
    strict: bool,
    levels: Sequence[Term | float] = (USUAL_LEVEL, USUAL_LEVEL),
) -> Test:
    """Make a test from its published rates and limits, which are at these `levels`."""
    study = identify(sensitivity, specificity, *sensitivity_limits, *specificity_limits)
    valid_sensitivity, valid_specificity = null_if_any_invalid([sensitivity, specificity])

    def published(
        name: str, given: Term, valid: Term, limits: Limits, level: Term | float
    ) -> Published:
        lower, upper = limits
        identity = identify(given, lower, upper, otherwise=(study, name))
        return Published(
            share=Share.of(valid), lower=lower, upper=upper, level=level, identity=identity
        )

    return Test.of(
        published("sensitivity", sensitivity, valid_sensitivity, sensitivity_limits, levels[0]),
        published("specificity", specificity, valid_specificity, specificity_limits, levels[1]),
        strict=strict,
    )


def from_rates_of_people(
    sensitivity: Term, specificity: Term, cases: Term, controls: Term, *, strict: bool
) -> Test:
    """Make a test from its rates, and the numbers of people that each was measured on."""

    def counted(rate: Term, size: Term) -> Counted:
        share = Share.of(rate)
        hits, misses = (part * size for part in share)
        return Counted(share=share, hits=hits, misses=misses, identity=identify(rate, size))

    sensitivity, specificity = null_if_any_invalid([sensitivity, specificity])
    return Test.of(counted(sensitivity, cases), counted(specificity, controls), strict=strict)


def from_cells(
    cells: Sequence[Term],
    variances: Sequence[Term] = (),
    *,
    clusters: ClusterSums | None = None,
    case_weight: Term | None = None,
    strict: bool,
) -> Test:
    """Make a test from tp, fp, fn and, if there are any, tn, at their own prevalence.

    Under sampling weights, `variances` has each cell's sum of squared weights, in the same order.
    `clusters` and `case_weight` are as in `CountTable`.
    """
    if clusters is not None and not variances:
        variances = cells  # each row weighs 1
    table = CountTable(
        _by_cell(null_if_any_invalid(cells)),
        _by_cell(variances) if variances else None,
        clusters,
        case_weight,
    )
    given = _by_cell(cells)
    study = identify(*cells)

    def rate(hits: str, misses: str) -> Counted:
        identity = identify(given[hits], given[misses], otherwise=(study, hits))
        return table.share(hits, misses, identity)

    # A cluster can hold both classes, so the errors of the three shares can go together.
    earlier: dict[Evidence, tuple[str, str]] = {}

    def correlated(evidence: Counted, hits: str, misses: str) -> Counted:
        if clusters is not None:
            links = {piece: table.correlation(of, (hits, misses)) for piece, of in earlier.items()}
            evidence = replace(evidence, correlated_with=links)
            earlier[evidence] = (hits, misses)
        return evidence

    has = Needs.PREVALENCE | Needs.COUNTS
    sensitivity = correlated(rate("tp", "fn"), "tp", "fn")
    specificity: Evidence
    if len(cells) == len(CELLS):
        has |= Needs.TRUE_NEGATIVES
        specificity = correlated(rate("tn", "fp"), "tn", "fp")
    else:
        # Every control is then a false positive. The sensitivity and the prevalence are enough to
        # describe the three cells, so the specificity adds no uncertainty.
        specificity = Exact(share=Share(constant(0), ONE))
    controls = "fp tn" if clusters is None or len(cells) == len(CELLS) else "fp"
    prevalence = correlated(table.share("tp fn", controls), "tp fn", controls)
    counted = Cells.counted(**table.cells)
    return Test.of(
        sensitivity,
        specificity,
        cells=counted,
        has=has,
        strict=strict,
        prevalence_source=PrevalenceSource(prevalence, counted.total),
        counts=table,
    )


def _by_cell(terms: Sequence[Term]) -> dict[str, Term]:
    """Name three or four terms after the cells. An absent tn is 0."""
    named = dict(zip(CELLS, terms, strict=False))
    named.setdefault("tn", constant(0))
    return named


def read_prevalence(
    prevalence: Input, limits: tuple[Input, Input] | None, *, strict: bool
) -> tuple[Term, Limits | None]:
    """Check the arguments of `.at`, and return the prevalence and any limits as terms."""
    name = prevalence
    if isinstance(prevalence, pl.Expr) and prevalence.meta.is_column():
        name = prevalence.meta.output_name()
    if isinstance(name, str) and stated_unit(name):
        raise PrevalenceError(
            f"the prevalence's header {name!r} states a unit, but it must be a fraction: give an "
            f"expression such as pl.col({name!r}) / {10 ** stated_unit(name)}, or rename the column"
        )
    checked = read(prevalence, "prevalence", PROBABILITY, strict=strict)
    if limits is None:
        return checked, None
    lower, upper = read_limits(limits, "prevalence", PROBABILITY, strict=strict)
    all_are_literals = not (checked.varies or lower.varies or upper.varies)
    if all_are_literals:
        rule = "prevalence must be within its limits"
        raise_if_literal_fails(between(checked, lower, upper, rule, strict=strict))
    return checked, (lower, upper)


def read_limits(limits: Sequence[Input], role: str, domain: Domain, *, strict: bool) -> Limits:
    """Check a pair ``(lower, upper)``, and return it as terms."""
    if isinstance(limits, str) or not isinstance(limits, Sequence) or len(limits) != 2:
        raise ArgumentTypeError(
            f"the limits of {role} must be a pair (lower, upper), got {limits!r}"
        )
    lower = read(limits[0], f"{role}_lower", domain, strict=strict)
    upper = read(limits[1], f"{role}_upper", domain, strict=strict)
    return lower, upper
