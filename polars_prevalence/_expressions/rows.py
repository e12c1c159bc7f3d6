"""Rows of predictions: their labels, scores and weights, checked, and their counts."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from polars_prevalence._expressions.label_rule import Label, Labels, read_labels
from polars_prevalence._expressions.sampling import Sampling
from polars_prevalence._graph.checks import ANY, COUNT, PROBABILITY
from polars_prevalence._graph.inputs import Input, as_expr, read, read_float
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.polars_errors import with_known_type
from polars_prevalence._graph.terms import Term, defined, opaque
from polars_prevalence._limits.diagnostic_test import Test, from_cells


def read_weight(weight: Input | None, *, strict: bool) -> pl.Expr | None:
    if weight is None:
        return None
    return to_expr(defined(read(weight, "weight", COUNT, strict=strict)), "weight")


def read_score(score: Input) -> pl.Expr:
    return to_expr(defined(read_float(score, "score")), "score")


def read_probability(value: Input, *, strict: bool) -> pl.Expr:
    return to_expr(defined(read(value, "probability", PROBABILITY, strict=strict)), "probability")


def like_scores(threshold: pl.Expr, score: pl.Expr) -> pl.Expr:
    """A threshold, rounded as the scores were: a Float32 score of 0.7 reaches 0.7."""
    for dtype in (pl.Float32, pl.Float16):
        rounded = threshold.cast(dtype, strict=False).cast(pl.Float64)
        narrow = with_known_type(score, functools.partial(_has_type, dtype))
        threshold = pl.when(narrow).then(rounded).otherwise(threshold)
    return threshold


def _has_type(dtype: type[pl.DataType], value: pl.Expr) -> pl.Expr:
    return pl.dtype_of(value).matches(cs.by_dtype(dtype))


def reaches_threshold(score: Input, threshold: Input) -> pl.Expr:
    bar = to_expr(defined(read(threshold, "threshold", ANY)), "threshold")
    return read_score(score) >= like_scores(bar, as_expr(score, "score"))


class Rows(NamedTuple):
    """The truth and the weight of each row, checked."""

    labels: Labels
    weight: pl.Expr | None
    squares: pl.Expr | None  # of the weight, if it is a sampling weight
    strict: bool
    given: Hashable = None  # equal for rows with the same truth
    weighed: Hashable = None  # and the same weights

    def _by_case(self, make: Callable[..., pl.Expr], *others: Labels) -> pl.Expr:
        """Letter case is ignored, unless that would leave the truth with one class."""
        loose, exact = zip(self.labels, *others, strict=True)
        if loose[0] is exact[0]:
            return make(*loose)
        return pl.when(loose[0].all()).then(make(*exact)).otherwise(make(*loose))

    @property
    def sampled(self) -> bool:
        return self.squares is not None

    @property
    def truth(self) -> pl.Expr:
        return self._by_case(lambda y: y)

    def tally(self, pattern: Sequence[bool], *predicted: Labels, squares: bool = False) -> pl.Expr:
        """The number, or the weight, of the rows whose truth and predictions follow a pattern."""
        weight = self.squares if squares else self.weight

        def size(*labels: pl.Expr) -> pl.Expr:
            pairs = zip(labels, pattern, strict=True)
            member = functools.reduce(operator.and_, (y if wanted else ~y for y, wanted in pairs))
            return (
                member.sum().cast(pl.Int64)
                if weight is None
                else pl.when(member).then(weight).sum()
            )

        return self._by_case(size, *predicted)


class PredictedRows(NamedTuple):
    """Rows, and whether a test calls each one positive."""

    rows: Rows
    predicted: Labels

    def cells(self, *, squares: bool = False) -> list[pl.Expr]:
        patterns = ((True, True), (False, True), (True, False), (False, False))
        return [self.rows.tally(pattern, self.predicted, squares=squares) for pattern in patterns]

    def test(self) -> Test:
        def terms(squares: bool) -> list[Term]:
            return [opaque(cell.cast(pl.Float64)) for cell in self.cells(squares=squares)]

        return from_cells(
            terms(False), terms(True) if self.rows.sampled else (), strict=self.rows.strict
        )


def read_rows(truth: Input, positive: Label | None, sampling: Sampling, *, strict: bool) -> Rows:
    weight = sampling.weight
    w = read_weight(weight, strict=strict)
    given = (opaque(as_expr(truth, "truth")), True if positive is None else positive)
    weighed = None if weight is None else (opaque(as_expr(weight, "weight")), sampling.frequency)
    labels = read_labels(truth, "truth", positive, strict=strict)
    return Rows(
        labels, w, None if w is None or sampling.frequency else w * w, strict, given, weighed
    )
