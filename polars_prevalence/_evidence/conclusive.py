"""An algorithm among the people who get a result from it, where others' are inconclusive."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from polars_prevalence._errors import OptionError
from polars_prevalence._evidence.diagnostic_test import PrevalenceSource, Test
from polars_prevalence._evidence.evidence import Correlations, Evidence, Moves, Share, ShareLimits
from polars_prevalence._graph.terms import ONE, Term
from polars_prevalence._metrics.state import Cells


@dataclass(frozen=True, eq=False, kw_only=True)
class _AmongResults(Evidence):
    """The share of one class's results that are right."""

    right: Evidence  # the share of the whole class that gets a right result
    not_wrong: Evidence  # and the share that gets no wrong one

    @classmethod
    def of(cls, right: Evidence, not_wrong: Evidence) -> _AmongResults:
        return cls(share=_among(right.share, not_wrong.share), right=right, not_wrong=not_wrong)

    def ends(self, confidence: float) -> ShareLimits:
        ends = self.right.ends(confidence), self.not_wrong.ends(confidence)
        return ShareLimits._make(map(_among, *ends))

    @property
    def known(self) -> Term:
        return self.right.known

    @property
    def sources(self) -> Sequence[Evidence]:
        return self.right.sources

    @cached_property
    def in_new_setting(self) -> Evidence:
        right = self.right.in_new_setting
        return self if right is self.right else self.of(right, self.not_wrong.in_new_setting)


def _among(right: Share, not_wrong: Share) -> Share:
    results = right.rate + not_wrong.complement
    return Share(right.rate / results, not_wrong.complement / results)


@dataclass(frozen=True, eq=False, kw_only=True)
class ConclusiveTest(Test):
    """A test whose rates are of those with a result. Its cells are shares of all who were tested.

    Each cell rests on one of four pieces of evidence: right and wrong results, in each class.
    """

    sensitivity_evidence: _AmongResults
    specificity_evidence: _AmongResults

    @classmethod
    def between(cls, as_negative: Test, as_positive: Test) -> Test:
        """Make it from the algorithm with its inconclusive results counted each way."""
        return cls.of(
            _AmongResults.of(as_negative.sensitivity_evidence, as_positive.sensitivity_evidence),
            _AmongResults.of(as_positive.specificity_evidence, as_negative.specificity_evidence),
            strict=as_negative.strict,
        )

    @property
    def _rates(self) -> tuple[_AmongResults, _AmongResults]:
        return self.sensitivity_evidence, self.specificity_evidence

    @property
    def evidence(self) -> list[Evidence]:
        pieces = [piece for rate in self._rates for piece in (rate.right, rate.not_wrong)]
        return [*pieces, *super().evidence[2:]]

    @property
    def correlations(self) -> Correlations:
        """A class's two pieces come from the same studies, so they are taken to err alike."""
        return {(rate.right, rate.not_wrong): ONE for rate in self._rates}

    @property
    def has_cells_of_its_rates(self) -> bool:
        return False

    def with_prevalence_source(self, prevalence_source: PrevalenceSource) -> Test:
        if prevalence_source.surveyed:
            raise OptionError(
                "a survey's inconclusive results bear on its prevalence too: count them among "
                "those tested, and give `inconclusive='negative'`"
            )
        return super().with_prevalence_source(prevalence_source)

    def moved(self, moves: Moves, *, clipped: bool = True) -> Test:
        pieces = [
            [moves.get(piece, piece.share) for piece in (rate.right, rate.not_wrong)]
            for rate in self._rates
        ]
        rates = {rate: _among(*shares) for rate, shares in zip(self._rates, pieces, strict=True)}
        test = super().moved({**rates, **moves})  # type: ignore[dict-item]
        if test.cells is None:
            return test
        (found, not_missed), (cleared, not_alarmed) = pieces
        cases, controls = test.cells.cases, test.cells.controls
        cells = Cells.counted(
            tp=cases * found.rate,
            fp=controls * not_alarmed.complement,
            fn=cases * not_missed.complement,
            tn=controls * cleared.rate,
        )
        return replace(test, cells=cells._replace(entering=test.cells.total))
