"""What an interval is asked for: one metric of one test."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from polars_prevalence._evidence.audits import AuditedTest
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Counted, Evidence, Moves
from polars_prevalence._evidence.mover import relevant
from polars_prevalence._graph.terms import Term
from polars_prevalence._limits.ratios import RATIOS, Ratio
from polars_prevalence._metrics.declaration import Metric
from polars_prevalence._metrics.state import Needs


@dataclass(frozen=True)
class MetricOfTest:
    """A metric, its parameters and a test, with the facts that decide which methods suit them."""

    entry: Metric
    test: Test
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def value(self, test: Test) -> Term:
        """Return the metric, with these parameters, of any test."""
        return self.entry.formula(test, **self.parameters)

    def formula(self, moves: Moves) -> Term:
        """Return the metric of this test, with some of its estimates replaced."""
        return self.value(self.test.moved(moves))

    @property
    def range(self) -> tuple[float, float]:
        """The least and the greatest value of the metric, which must be a number."""
        assert self.entry.range is not None
        return self.entry.range

    @cached_property
    def evidence(self) -> list[Evidence]:
        """The uncertain evidence that the metric depends on."""
        return relevant(self.formula, self.test.evidence)

    @property
    def turning(self) -> list[Evidence]:
        """The evidence with which a caller's own metric may rise and then fall."""
        shape = self.entry.shape
        if shape is None or not shape.turns_with:
            return []
        if shape.turns_with_a_rate or self.at_survey_prevalence:
            return self.evidence
        return [piece for piece in self.evidence if piece not in self.test.rate_evidence]

    @property
    def binomials(self) -> list[Counted]:
        """The binomial samples behind the test's rates and its prevalence."""
        sources = [source for piece in self.test.evidence for source in piece.sources]
        return [sample for source in sources for sample in source.binomials]

    @property
    def needs_prevalence(self) -> bool:
        return Needs.PREVALENCE in self.entry.needs

    @property
    def at_own_prevalence(self) -> bool:
        """Whether the metric depends on the prevalence, and that is the counts' or rows' own."""
        if isinstance(self.test, AuditedTest):
            return self.needs_prevalence and self.test.prevalence_source is None
        return self.needs_prevalence and Needs.COUNTS in self.test.has

    @property
    def at_survey_prevalence(self) -> bool:
        """Whether the metric depends on the prevalence, and that comes from a survey."""
        source = self.test.prevalence_source
        return self.needs_prevalence and source is not None and source.surveyed

    @property
    def has_uncertain_prevalence(self) -> bool:
        """Whether the metric depends on the prevalence, and that is not exact."""
        source = self.test.prevalence_source
        return source is not None and source.evidence in self.evidence

    @property
    def is_proportion(self) -> bool:
        """Whether the metric is a binomial proportion of the test's counts, or a function of one.

        The PPV is one at the counts' own prevalence, and at no other.
        """
        return self._proportion is not None

    @property
    def proportion(self) -> Counted:
        """The hits and misses of a metric that `is_proportion`."""
        assert self._proportion is not None
        return self._proportion

    @cached_property
    def _proportion(self) -> Counted | None:
        if self.entry.proportion is None or (self.needs_prevalence and not self.at_own_prevalence):
            return None
        if isinstance(self.test, AuditedTest):
            return self.test.proportion(*self.entry.proportion)
        if self.test.counts is None:
            return None
        return self.test.counts.share(*self.entry.proportion)

    @property
    def ratio(self) -> Ratio | None:
        """The one ratio through which the metric depends on the test's rates, if there is one."""
        if self.at_own_prevalence or self.at_survey_prevalence:
            return None  # the prevalence then comes from the same data as the rates
        if self.needs_prevalence and not self.test.has_cells_of_its_rates:
            return None
        name = self.entry.rises_with or self.entry.falls_with
        return None if name is None else RATIOS[name]
