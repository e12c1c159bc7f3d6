"""Each class's scores, sorted once and held as lists in a struct.

Every summary of a ranking is then a binary search of one class in the other, which is cheaper than
sorting rows and makes ties exact.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import polars as pl

from polars_prevalence._expressions.rows import Rows
from polars_prevalence._graph.terms import Term, opaque


def items(field: str) -> pl.Expr:
    return pl.field(field).explode(empty_as_null=False)


class SortedClass(NamedTuple):
    """The sorted scores of one class, inside the struct."""

    name: str
    weighted: bool
    sampled: bool  # whether those are sampling weights

    @property
    def scores(self) -> pl.Expr:
        return items(self.name)

    def sum(self, values: pl.Expr) -> pl.Expr:
        """The sum over this class of one value for each score."""
        return (values * items(f"{self.name}_weight") if self.weighted else values).sum()

    @property
    def size(self) -> pl.Expr:
        if self.weighted:
            return pl.field(f"{self.name}_weight").list.sum()
        return pl.field(self.name).list.len().cast(pl.Float64)

    @property
    def effective_size(self) -> pl.Expr:
        """Kish's, under sampling weights."""
        return self.size**2 / self.sum(items(f"{self.name}_weight")) if self.sampled else self.size

    def variance_of_mean(self, values: pl.Expr) -> pl.Expr:
        """For one value for each score. It is null unless the class is worth more than one row."""
        n, squares = self.effective_size, (values - self.sum(values) / self.size) ** 2
        if self.sampled:
            squares = squares * items(f"{self.name}_weight")
        return pl.when(n > 1).then(self.sum(squares) / self.size**2 * n / (n - 1))

    def placements(self, other: SortedClass) -> pl.Expr:
        """For each score of this class, the share of the other class that outranks it."""
        return other.outranking(self) / (2 * other.size)

    def unseen_variance(self, other: SortedClass, overlap: pl.Expr) -> pl.Expr:
        """For the mean of a share: what one heavy row that the sample missed would add.

        Under sampling by risk, this class's rare rows among the other class weigh as those do, and
        often none is kept. `overlap` says how far each row of the other class is into this one.
        """
        if not self.sampled:
            return pl.lit(0.0)
        weight = items(f"{other.name}_weight")
        heavier = (
            other.sum(weight) / other.size / (other.sum(weight * overlap) / other.sum(overlap))
        )
        return ((heavier.fill_nan(1) - 1).clip(lower_bound=0) / self.effective_size / 2) ** 2

    def beyond(self, values: pl.Expr, side: Literal["left", "right"]) -> pl.Expr:
        """How much of this class scores at least (left) or more than (right) each value."""
        position = self.scores.search_sorted(values, side)
        if not self.weighted:
            return self.size - position
        above = items(f"{self.name}_weight").cum_sum(reverse=True).append(pl.lit(0.0))
        return above.gather(position)

    def outranking(self, other: SortedClass) -> pl.Expr:
        """For each score of the other class, twice the part of this one that outranks it."""
        return self.beyond(other.scores, "left") + self.beyond(other.scores, "right")


def fields_of(struct: pl.Expr, number: int) -> list[Term]:
    """Terms for the fields of a `packed` struct, which is computed once."""
    return [
        opaque(functools.partial(_field, str(place)), opaque(struct)) for place in range(number)
    ]


def _field(name: str, struct: pl.Expr) -> pl.Expr:
    return struct.struct.field(name)


def classes(rows: Rows, suffix: str = "") -> tuple[SortedClass, SortedClass]:
    weighted = rows.weight is not None
    return SortedClass(f"positive{suffix}", weighted, rows.sampled), SortedClass(
        f"negative{suffix}", weighted, rows.sampled
    )


def members(rows: Rows, *scores: pl.Expr) -> Iterator[tuple[SortedClass, list[pl.Expr]]]:
    """For each class: its rows' scores, where they have them all, and then any weights."""
    for side, member in zip(classes(rows), (rows.truth, ~rows.truth), strict=True):
        kept = pl.all_horizontal(member, *(score.is_not_null() for score in scores))
        weights = []
        if rows.weight is not None:
            kept &= rows.weight > 0
            weights = [pl.when(kept).then(rows.weight)]  # a literal weight gets rows too
        yield side, [values.filter(kept) for values in (*scores, *weights)]


def summarise(
    lists: Mapping[str, pl.Expr], *stages: Mapping[str, pl.Expr], summary: pl.Expr
) -> pl.Expr:
    bound = pl.struct([expr.alias(name) for name, expr in lists.items()])
    for stage in (*stages, {"summary": summary}):
        bound = bound.struct.with_fields(**stage)
    return bound.struct.field("summary")


def packed(*numbers: pl.Expr) -> pl.Expr:
    return pl.struct([number.cast(pl.Float64).alias(str(n)) for n, number in enumerate(numbers)])
