"""The evidence of an audit: every row has a prediction, and only some have a truth.

The rows fall into groups by their prediction. Each group's share of the rows is known from all of
them, and its share of cases from those that were checked. These shares are independent, and their
products are the four cells, which is Begg and Greenes's (1983) correction for partial verification.

For one test, the true positives are (share called positive) × (share of cases among those), and so
on. A `_Split` is a share of the first kind, and a `_CaseShare` one of the second. A `_Group` has
both, and a `_Table` adds groups up to cells. Two tests on the same rows make four groups, and each
group's size is then the product of two splits.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import (
    Counted,
    Evidence,
    Moves,
    Share,
    ShareLimits,
    either_share,
    identify,
)
from polars_prevalence._evidence.mover import mover
from polars_prevalence._evidence.strata import share_from_sums
from polars_prevalence._graph.terms import Term, constant, either, every, largest, smallest, total
from polars_prevalence._metrics.state import Cells, Needs

_ZERO = constant(0)


class AuditCounts(NamedTuple):
    """The rows that have one prediction, and what was found in those that were checked."""

    rows: Term
    cases: Term
    controls: Term

    @classmethod
    def from_sums(cls, sums: Mapping[str, Term]) -> AuditCounts:
        """Merge strata, from the sums of their `strata.summands`.

        The cases and controls of the result add up to an effective sample size.
        """
        share = share_from_sums(sums, population_is_sampled=True)
        return cls(sums["people"], share.hits, share.misses)


@dataclass(frozen=True, eq=False, kw_only=True)
class _CaseShare(Evidence):
    """The share of cases in one group of rows.

    A group can be empty, as when a test never alerts. It then has no share of cases, but a larger
    audit might have found rows in it, and the interval must allow for that. So for an empty group,
    `share` holds its cases and its controls as shares of all the rows, and both are 0. At the
    upper limit the cases rise to the upper limit of "0 of all the rows". At the lower, the controls
    do.
    """

    checked: Counted
    is_empty: Term
    unseen: Counted  # none, out of all the audit's rows

    @classmethod
    def of(cls, counts: AuditCounts, all_rows: Term) -> _CaseShare:
        checked = Counted.of(counts.cases, counts.controls)
        is_empty = counts.rows <= 0
        return cls(
            share=either_share(is_empty, Share(_ZERO, _ZERO), checked.share),
            identity=("cases", identify(*counts)),
            checked=checked,
            is_empty=is_empty,
            unseen=Counted.of(_ZERO, all_rows),
        )

    def ends(self, confidence: float) -> ShareLimits:
        checked = self.checked.ends(confidence)
        unseen = self.unseen.ends(confidence).upper.rate
        return ShareLimits(
            either_share(self.is_empty, Share(_ZERO, unseen), checked.lower),
            either_share(self.is_empty, Share(unseen, _ZERO), checked.upper),
        )

    @property
    def known(self) -> Term:
        return either(self.is_empty, self.unseen.known, self.checked.known)

    @property
    def binomials(self) -> Sequence[Counted]:
        return [self.checked, self.unseen]


class _Split(NamedTuple):
    """One of the two parts into which a yes-or-no question divides some rows."""

    evidence: Counted
    is_hit: bool  # whether this part is the evidence's hits, or its misses

    def share(self, moves: Moves) -> Term:
        """Return this part's share of the rows that were divided."""
        share = moves.get(self.evidence, self.evidence.share)
        return share.rate if self.is_hit else share.complement


def _split(hits: Term, misses: Term) -> tuple[_Split, _Split]:
    """Divide some rows in two. If there are none, any division will do, so take an even one."""
    filler = either(hits + misses <= 0, 1, 0)
    evidence = Counted.of(hits + filler, misses + filler, ("rows", identify(hits, misses)))
    return _Split(evidence, is_hit=True), _Split(evidence, is_hit=False)


class _Group(NamedTuple):
    """The rows that have one prediction or, where two tests are compared, one pair of them."""

    splits: Sequence[_Split]  # the product of their shares is the group's share of all rows
    case_share: _CaseShare

    def cases_and_controls(self, moves: Moves) -> Share:
        """Return the group's cases, and its controls, as shares of all rows."""
        size = constant(1)
        for split in self.splits:
            size = size * split.share(moves)
        size = either(self.case_share.is_empty, 1, size)  # its share is then of all rows already
        cases, controls = moves.get(self.case_share, self.case_share.share)
        return Share(size * cases, size * controls)


class _Table(NamedTuple):
    """The groups that a test calls positive, and those that it calls negative."""

    positive: Sequence[_Group]
    negative: Sequence[_Group]
    wrong: Sequence[_Group] = ()  # indeterminate results that count as errors, whatever the truth

    @property
    def evidence(self) -> list[Evidence]:
        """The independent shares that the cells are made of."""
        groups = [*self.positive, *self.negative, *self.wrong]
        splits = [split.evidence for group in groups for split in group.splits]
        return [*dict.fromkeys(splits), *(group.case_share for group in groups)]

    def cells(self, moves: Moves) -> Cells:
        """Return the cells as shares of all rows, with some estimates replaced."""
        positive = [group.cases_and_controls(moves) for group in self.positive]
        negative = [group.cases_and_controls(moves) for group in self.negative]
        wrong = [group.cases_and_controls(moves) for group in self.wrong]
        return Cells.counted(
            tp=total(cases for cases, _ in positive),
            fp=total(controls for _, controls in positive + wrong),
            fn=total(cases for cases, _ in negative + wrong),
            tn=total(controls for _, controls in negative),
        )


def _sensitivity(cells: Cells) -> Share:
    return Counted.of(cells.tp, cells.fn).share


def _specificity(cells: Cells) -> Share:
    return Counted.of(cells.tn, cells.fp).share


@dataclass(frozen=True, eq=False, kw_only=True)
class _AuditedRate(Evidence):
    """An audit's sensitivity or specificity, for the methods that start from the two rates."""

    table: _Table
    of_cells: Callable[[Cells], Share]

    @classmethod
    def of(cls, table: _Table, of_cells: Callable[[Cells], Share]) -> _AuditedRate:
        share = of_cells(table.cells({}))
        return cls(share=share, identity=identify(share.rate), table=table, of_cells=of_cells)

    def _rate(self, moves: Moves) -> Term:
        return self.of_cells(self.table.cells(moves)).rate

    def ends(self, confidence: float) -> ShareLimits:
        lower, upper = mover(self.share.rate, self._rate, self.table.evidence, confidence, {})
        # An undefined limit rules nothing out.
        return ShareLimits(Share.of(largest(lower, 0)), Share.of(smallest(upper, 1)))

    @property
    def known(self) -> Term:
        return every([self.share.rate.is_known(), *(piece.known for piece in self.table.evidence)])

    @property
    def binomials(self) -> Sequence[Counted]:
        return [counted for piece in self.table.evidence for counted in piece.binomials]

    def influences(self) -> list[Term]:
        """Return how far the rate rises as each of the audit's shares crosses its own interval."""
        influences = []
        for piece in self.table.evidence:
            lower, upper = piece.ends(0.95)  # only their ratios matter, so any level does
            influences.append(self._rate({piece: upper}) - self._rate({piece: lower}))
        return influences


def _correlation(first: _AuditedRate, second: _AuditedRate) -> Term:
    """Return the correlation of two rates' errors, by the delta method.

    With u and v the influences of one share on the two rates, it is Σ uv / √(Σ u² · Σ v²).
    """
    pairs = list(zip(first.influences(), second.influences(), strict=True))
    covariance = total(u * v for u, v in pairs)
    variances = total(u.squared() for u, _ in pairs) * total(v.squared() for _, v in pairs)
    correlation = (covariance / variances.sqrt()).clip(-1, 1)
    return either(correlation.is_known(), correlation, 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditedTest(Test):
    """A test that was audited. Without a `prevalence_source`, it is at the rows' own prevalence.

    Its cells are shares of 1, and it has no `counts`: no study of any size had that table.
    """

    table: _Table

    @property
    def evidence(self) -> list[Evidence]:
        """The audit's own shares and then, if one was given, the evidence about the prevalence."""
        if self.prevalence_source is None:
            return self.table.evidence
        return [*self.table.evidence, self.prevalence_source.evidence]

    def moved(self, moves: Moves, *, clipped: bool = True) -> Test:
        """Return the test with some of the audit's shares, or else its rates, replaced."""
        cells = self.table.cells(moves)
        rates = {
            self.sensitivity_evidence: _sensitivity(cells),
            self.specificity_evidence: _specificity(cells),
        }
        return Test.moved(replace(self, cells=cells), {**rates, **moves}, clipped=clipped)

    def proportion(self, hits: str, misses: str) -> Counted | None:
        """Return the binomial sample behind a proportion of the cells, if it is of one group.

        `hits` and `misses` name cells. The PPV, with "tp" and "fp", is such a proportion. The
        sensitivity is not, because its two cells come from groups that were checked unequally.
        """
        if self.table.wrong:
            return None
        for groups, cells in ((self.table.positive, "tp fp"), (self.table.negative, "fn tn")):
            cases, controls = cells.split()
            if len(groups) == 1 and {hits, misses} == {cases, controls}:
                checked = groups[0].case_share.checked
                return checked if hits == cases else Counted.of(checked.misses, checked.hits)
        return None


def _audited_test(table: _Table, *, strict: bool) -> AuditedTest:
    sensitivity = _AuditedRate.of(table, _sensitivity)
    specificity = _AuditedRate.of(table, _specificity)
    correlation = _correlation(sensitivity, specificity)
    test = AuditedTest.of(
        sensitivity,
        replace(specificity, correlated_with={sensitivity: correlation}),
        table=table,
        cells=table.cells({}),
        has=Needs.PREVALENCE | Needs.TRUE_NEGATIVES,
        strict=strict,
    )
    assert isinstance(test, AuditedTest)
    return test


def from_audit(
    positive: AuditCounts, negative: AuditCounts, wrong: AuditCounts | None = None, *, strict: bool
) -> AuditedTest:
    """Make a test from the counts of the rows that it called positive, and negative.

    `wrong` counts any rows with an indeterminate result, if those are to be taken as errors.
    """
    clear_rows = positive.rows + negative.rows
    called_positive, called_negative = _split(positive.rows, negative.rows)
    if wrong is None:
        table = _Table(
            positive=[_Group([called_positive], _CaseShare.of(positive, clear_rows))],
            negative=[_Group([called_negative], _CaseShare.of(negative, clear_rows))],
        )
        return _audited_test(table, strict=strict)

    all_rows = clear_rows + wrong.rows
    clear, unclear = _split(clear_rows, wrong.rows)
    table = _Table(
        positive=[_Group([clear, called_positive], _CaseShare.of(positive, all_rows))],
        negative=[_Group([clear, called_negative], _CaseShare.of(negative, all_rows))],
        wrong=[_Group([unclear], _CaseShare.of(wrong, all_rows))],
    )
    return _audited_test(table, strict=strict)


def from_paired_audit(
    both: AuditCounts,
    first: AuditCounts,
    second: AuditCounts,
    neither: AuditCounts,
    *,
    strict: bool,
) -> tuple[AuditedTest, AuditedTest]:
    """Make two tests from the same rows, counted by which of the tests called them positive.

    The tests share all their evidence, so an error in any share moves both together.
    """
    agreeing_rows = both.rows + neither.rows
    differing_rows = first.rows + second.rows
    agree, differ = _split(agreeing_rows, differing_rows)
    agree_positive, agree_negative = _split(both.rows, neither.rows)
    only_first, only_second = _split(first.rows, second.rows)

    def group(counts: AuditCounts, *splits: _Split) -> _Group:
        return _Group(splits, _CaseShare.of(counts, agreeing_rows + differing_rows))

    of_both = group(both, agree, agree_positive)
    of_first = group(first, differ, only_first)
    of_second = group(second, differ, only_second)
    of_neither = group(neither, agree, agree_negative)
    return (
        _audited_test(_Table([of_both, of_first], [of_second, of_neither]), strict=strict),
        _audited_test(_Table([of_both, of_second], [of_first, of_neither]), strict=strict),
    )
