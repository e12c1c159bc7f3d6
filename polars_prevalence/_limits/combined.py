"""The evidence about a rate of two tests that are taken as one, in series or in parallel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from polars_prevalence._graph.terms import Operand, Term, either, every, largest, smallest, total
from polars_prevalence._limits.evidence import (
    Evidence,
    Moves,
    Samples,
    Share,
    ShareLimits,
    by_sample,
    for_whole_samples,
)
from polars_prevalence._limits.mover import part_way
from polars_prevalence._limits.proportions import Limits


@dataclass(frozen=True, eq=False, kw_only=True)
class Combined(Evidence):
    """The chance that a pair of tests is right about one class, from each test's chance.

    If both must be right, as for the sensitivity of tests in series, the rate is the product of
    their rates. If one is enough, the error rate is the product of their error rates. Either way,
    the covariance of the two results is added to the product.
    """

    parts: tuple[Evidence, Evidence]
    needs_both: bool  # whether both tests must be right, or one is enough
    covariance: Term | None = None
    dependence: Term | None = None  # the covariance, as a share of the largest that is possible

    @classmethod
    def of(
        cls,
        first: Evidence,
        second: Evidence,
        *,
        needs_both: bool,
        covariance: Term | None = None,
        dependence: Term | None = None,
    ) -> Combined:
        """Combine the evidence about the same rate of two tests."""
        # `_over` fills in the share.
        rule = cls(
            share=first.share,
            parts=(first, second),
            needs_both=needs_both,
            covariance=covariance,
            dependence=dependence,
        )
        if not rule._is_independent:
            return rule._over([first, second])
        return rule._over([*rule._factors(first), *rule._factors(second)])

    @property
    def _is_independent(self) -> bool:
        return self.covariance is None and self.dependence is None

    def _factors(self, part: Evidence) -> list[Evidence]:
        """Split a part into its own tests, if they are independent and joined by this same rule."""
        if not isinstance(part, Combined):
            return [part]
        if part.needs_both != self.needs_both or not part._is_independent:
            return [part]
        first, second = part.parts
        return [*self._factors(first), *self._factors(second)]

    def _over(self, factors: Sequence[Evidence]) -> Combined:
        """Apply this rule to two or more factors.

        They are joined by halves, which keeps the graph of a long chain shallow and quick to plan.
        """
        middle = len(factors) // 2
        first, second = (
            half[0] if len(half) == 1 else self._over(half)
            for half in (factors[:middle], factors[middle:])
        )
        return replace(self, share=self._joined(first.share, second.share), parts=(first, second))

    def _joined(self, first: Share, second: Share) -> Share:
        """Return the combined rate, given the rates of the two parts."""
        if self.needs_both:
            return self._chance_of_both(first, second)
        return self._chance_of_both(first.flipped, second.flipped).flipped

    def _chance_of_both(self, first: Share, second: Share) -> Share:
        """Return P(A and B) = P(A)·P(B) + covariance."""
        both = first.rate * second.rate
        not_both = first.complement + first.rate * second.complement
        covariance = self.covariance
        if self.dependence is not None:
            _, greatest = covariance_range(first, second)
            covariance = self.dependence * greatest
        if covariance is None:
            return Share(both, not_both)
        return Share((both + covariance).clip(0, 1), (not_both - covariance).clip(0, 1))

    def _moved(self, moves: Moves) -> Share:
        """Return the combined rate, with some of its sources at other values."""
        if moves.keys().isdisjoint(self.sources):
            return self.share
        first, second = (
            part._moved(moves) if isinstance(part, Combined) else moves.get(part, part.share)
            for part in self.parts
        )
        return self._joined(first, second)

    @cached_property
    def sources(self) -> Sequence[Evidence]:
        first, second = self.parts
        return list(dict.fromkeys([*first.sources, *second.sources]))

    @cached_property
    def _samples(self) -> Samples:
        return by_sample(self.sources)

    @property
    def known(self) -> Term:
        return every([self.share.rate.is_known(), *(source.known for source in self.sources)])

    def _product_side(self, share: Share) -> Share:
        """Turn a share so that its `rate` is the side that multiplies. Twice turns it back."""
        return share if self.needs_both else share.flipped

    def _product(self, moves: Moves) -> Term:
        """Return the product (the rate, or the error rate) with some samples at other values."""
        return self._product_side(self._moved(for_whole_samples(moves, self._samples))).rate

    def ends(self, confidence: float) -> ShareLimits:
        """Return MOVER's limits over the samples, widened to contain the `_joint_moves`."""
        # For each sample, the limit that lowers the product and the limit that raises it.
        lowering: dict[Evidence, Share] = {}
        raising: dict[Evidence, Share] = {}
        for sample in self._samples:
            ends = sample.ends(confidence)
            lowering[sample] = ends.lower if self.needs_both else ends.upper
            raising[sample] = ends.upper if self.needs_both else ends.lower

        estimate, complement = self._product_side(self.share)
        lower = estimate - self._distance(lowering)
        upper = estimate + self._distance(raising)
        # The drops can add up to more than the product has. Stop where every factor is at a limit.
        lower = largest(lower, self._product(lowering))
        joint_values = [self._product(moves) for moves in self._joint_moves(confidence)]
        lower = smallest(lower, *joint_values)
        upper = largest(upper, *joint_values)

        def with_product(product: Term) -> Share:
            share = Share(product.clip(0, 1), (complement - (product - estimate)).clip(0, 1))
            return self._product_side(share)

        if self.needs_both:
            return ShareLimits(with_product(lower), with_product(upper))
        return ShareLimits(with_product(upper), with_product(lower))

    def _distance(self, moves: Moves) -> Term:
        """Return √(Σ change²), over the changes in the product when each move is made alone."""
        estimate = self._product({})
        changes = [self._product({sample: share}) - estimate for sample, share in moves.items()]
        return total(change.squared() for change in changes).sqrt()

    def _joint_moves(self, confidence: float) -> Iterator[Moves]:
        """Yield moves of all the factors of a product at once: for the worse, then the better.

        MOVER moves one factor at a time, which cannot change a product of two zeros. Moving k
        factors 1/√k of the way to their limits is about as likely as moving one all the way.
        """
        for product in (self, *self._inner_products()):
            samples = product._samples
            worse_step: Operand = len(samples) ** -0.5
            better_step = worse_step
            if product.dependence is not None:
                # Under full dependence one test decides, so each must move all the way. For the
                # better it must go further, because the test that strays more is the one to decide.
                worse_step = worse_step + product.dependence * (1 - worse_step)
                better_step = better_step + product.dependence * (1.2 - better_step)
            yield {
                sample: part_way(sample.share, sample.ends(confidence).lower, worse_step)
                for sample in samples
            }
            yield {sample: _fewer_errors(sample, better_step, confidence) for sample in samples}

    def _inner_products(self) -> Iterator[Combined]:
        """Yield the combinations inside this one where the rule changes, so a product begins."""
        for part in self.parts:
            if isinstance(part, Combined):
                if part.needs_both != self.needs_both:
                    yield part
                yield from part._inner_products()

    def correlation_with(self, sensitivity: Evidence) -> Term | None:
        """Return the correlation that the combined rates inherit from their tests' own rates.

        By the delta method it is Σ r·u·v / √(Σ u² · Σ v²), where r is the correlation within one
        test, and u and v are the `_influences` of that test on the two combined rates.
        """
        if not isinstance(sensitivity, Combined):
            return None
        first_of_sample = {
            piece: first for first, pieces in sensitivity._samples.items() for piece in pieces
        }
        links = {}
        for sample in self._samples:
            for other, correlation in sample.correlated_with.items():
                links[sample, first_of_sample[other]] = correlation
        if not links:
            return None
        own = self._influences()
        theirs = sensitivity._influences()
        covariance = total(r * own[sample] * theirs[other] for (sample, other), r in links.items())
        own_variance = total(influence.squared() for influence in own.values())
        their_variance = total(influence.squared() for influence in theirs.values())
        correlation = (covariance / (own_variance * their_variance).sqrt()).clip(-1, 1)
        return either(correlation.is_known(), correlation, 0)

    def _influences(self) -> dict[Evidence, Term]:
        """Return how far the combined rate rises as each sample crosses its own interval."""
        influences = {}
        for sample in self._samples:
            ends = sample.ends(0.95)  # only the ratios of the influences matter, so any level does
            influences[sample] = abs(
                self._product({sample: ends.upper}) - self._product({sample: ends.lower})
            )
        return influences


def _fewer_errors(evidence: Evidence, fraction: Operand, confidence: float) -> Share:
    """Move an error rate a fraction of the way down to its limit.

    It is interpolated on the log scale, because error rates are near zero.
    """
    error_rate = evidence.share.complement
    limit = evidence.ends(confidence).upper.complement
    moved = error_rate * ((limit / error_rate).log() * fraction).exp()
    return Share.of(largest(moved, 0)).flipped  # an error rate of 0 gives NaN, and stays 0


def covariance_range(first: Share, second: Share) -> Limits:
    """Return the least and the greatest covariance of two events with these chances."""
    least = 0 - smallest(first.rate * second.rate, first.complement * second.complement)
    greatest = smallest(first.rate * second.complement, first.complement * second.rate)
    return least, greatest
