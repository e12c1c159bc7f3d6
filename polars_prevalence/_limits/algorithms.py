"""A decision tree of tests: the one test that it amounts to, and what it uses for each person."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

from polars_prevalence._evidence.combined import Combined, moved_share, refuse_if_too_large
from polars_prevalence._evidence.conclusive import ConclusiveTest
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.evidence import Evidence, Moves, by_sample, for_whole_samples
from polars_prevalence._evidence.mover import Interval, bounded_interval, mover, relevant, widened
from polars_prevalence._evidence.paths import (
    Dependence,
    GapLimit,
    Path,
    Rule,
    mirrored,
    path_chance,
)
from polars_prevalence._graph.terms import ONE, Term, constant, defined, total, where
from polars_prevalence._limits.surveys import survey_agrees

Outcome: TypeAlias = Literal["positive", "negative", "inconclusive"]

Tally: TypeAlias = Mapping[Path, Term]
"""An amount, such as a cost, that each person incurs whose results begin with this path."""


def mean_of(tally: Tally, chance_of: Callable[[Path], Term]) -> Term:
    """Return the amount for the average person: Σ amount · chance of the path."""
    if not tally:
        return constant(0)
    return total(amount * chance_of(path) for path, amount in tally.items())


@dataclass(frozen=True, eq=False)
class Tree:
    """Tests, and the outcome of each path through them. A step's event is a positive result."""

    outcomes: Mapping[Path, Outcome]
    tests: Sequence[Test]
    dependence: tuple[Dependence, Dependence]  # among the cases, and among the controls
    gaps: GapLimit | None = None  # set only while limits are computed

    def rule(self, inconclusive: str | None = None) -> Rule:
        """Return when the tree is positive, if an inconclusive result counts as is given."""
        positive = []
        negative = []
        for path, outcome in self.outcomes.items():
            counted_as = inconclusive if outcome == "inconclusive" else outcome
            if counted_as == "positive":
                positive.append(path)
            else:
                negative.append(path)
        return Rule(tuple(positive), tuple(negative))

    def as_test(self, inconclusive: str | None = None) -> Test:
        """Return the tree as one test, in which an inconclusive result counts as is given."""
        if inconclusive == "exclude" and "inconclusive" in self.outcomes.values():
            return ConclusiveTest.between(self.as_test("negative"), self.as_test("positive"))
        # For a case the right result is positive, and for a control it is the opposite.
        rule = self.rule(inconclusive)
        sensitivities = [test.sensitivity_evidence for test in self.tests]
        specificities = [test.specificity_evidence for test in self.tests]
        return Test.of(
            Combined.of(sensitivities, rule, self.dependence[0]),
            Combined.of(specificities, rule.opposite, self.dependence[1]),
            strict=all(test.strict for test in self.tests),
        )

    @property
    def next_test(self) -> dict[Path, int]:
        """For each sequence of results that decides nothing yet, the test that is run next."""
        return {
            path[:position]: step.test
            for path in self.outcomes
            for position, step in enumerate(path)
        }

    def inconclusive_results(self) -> Tally:
        return {path: ONE for path, outcome in self.outcomes.items() if outcome == "inconclusive"}

    def runs(self, test: int) -> Tally:
        return {path: ONE for path, next_test in self.next_test.items() if next_test == test}

    def spending(self, costs: Sequence[Term]) -> Tally:
        return {path: costs[test] for path, test in self.next_test.items()}

    def chances(self, path: Path, moves: Moves) -> tuple[Term, Term]:
        """Return the chance that a case's results begin with a path, and that a control's do."""
        (right_on_controls,) = mirrored([path])
        sensitivities = [test.sensitivity_evidence for test in self.tests]
        specificities = [test.specificity_evidence for test in self.tests]
        return (
            self._chance(path, sensitivities, moves, self.dependence[0]),
            self._chance(right_on_controls, specificities, moves, self.dependence[1]),
        )

    def _chance(
        self, path: Path, rates: Sequence[Evidence], moves: Moves, dependence: Dependence
    ) -> Term:
        shares = [moved_share(rate, moves) for rate in rates]
        if self.gaps is None:
            return path_chance(path, shares, dependence)
        return self.gaps.path_chance(path, rates, shares, dependence)

    def chance_at(self, prevalence: Term, path: Path, moves: Moves) -> Term:
        """Return the chance that anyone's results begin with a path."""
        if not path:
            return ONE
        of_case, of_control = self.chances(path, moves)
        return prevalence * of_case + (1 - prevalence) * of_control

    def per_person(
        self, tally: Tally, population: Test, moves: Moves, *, per_case: bool = False
    ) -> Term:
        """Return a tally's mean in a population, which is `as_test` at some prevalence.

        With `per_case`, it is for each true positive, and not for each person.
        """
        # The prevalence behind a survey depends on the algorithm's own two rates.
        rates = {rate: moved_share(rate, moves) for rate in population.rate_evidence}
        cells = population.moved({**moves, **rates}).cells
        assert cells is not None
        mean = mean_of(tally, lambda path: self.chance_at(cells.prevalence, path, moves))
        if per_case:
            mean = mean * cells.total / cells.tp
        assert population.cells is not None
        return defined(where(population.cells.predicted_positive.is_known(), mean))

    def interval(
        self,
        tally: Tally,
        population: Test,
        confidence: float,
        most: float,
        *,
        per_case: bool = False,
    ) -> Interval:
        """Return `per_person`, which lies between 0 and `most`, with MOVER's limits.

        Every test's two rates move, and so does an uncertain prevalence. The limits are widened by
        the same joint moves as those of the algorithm's rates, and as `GapLimit` says.
        """
        refuse_if_too_large(self.rule(), len(self.tests), is_by_paths=True)
        samples = by_sample(source for piece in population.evidence for source in piece.sources)
        first_of_sample = {piece: first for first, pieces in samples.items() for piece in pieces}

        def formula(moves: Moves, tree: Tree = self) -> Term:
            of_samples = {first_of_sample[piece]: share for piece, share in moves.items()}
            return tree.per_person(
                tally, population, for_whole_samples(of_samples, samples), per_case=per_case
            )

        correlations: dict[tuple[Evidence, Evidence], Term] = {}
        for sample in samples:
            for other, correlation in sample.correlated_with.items():
                correlations[first_of_sample[other], sample] = correlation

        estimate = formula({})
        evidence = relevant(formula, samples)
        if not evidence:
            return Interval(estimate, estimate, estimate)
        limits = mover(estimate, formula, evidence, confidence, correlations)
        for rate in population.rate_evidence:
            if isinstance(rate, Combined):
                limits = widened(limits, *map(formula, rate.joint_moves(confidence)))
        if any(each.between is not None for each in self.dependence):
            closed, opened = (
                partial(formula, tree=replace(self, gaps=GapLimit(confidence, is_upper)))
                for is_upper in (False, True)
            )
            least, _ = mover(closed({}), closed, evidence, confidence, correlations)
            limits = widened(limits, least, opened({}))
        conditions = [piece.known for piece in evidence]
        if population.prevalence_source is not None and population.prevalence_source.surveyed:
            conditions.append(survey_agrees(population, confidence))
        return bounded_interval(estimate, limits, (0, most), *conditions)
