"""`one_vs_rest`: a table of four counts for each of several classes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._expressions.rows import read_weight
from polars_prevalence._expressions.sampling import Sampling
from polars_prevalence._graph.checks import PROBABILITY
from polars_prevalence._graph.inputs import Input, as_expr, read
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._limits.count_table import VARIANCES
from polars_prevalence._metrics.state import CELLS, ROUNDING
from polars_prevalence._tables.columns import require_columns
from polars_prevalence._tables.frames import frame_function, is_text
from polars_prevalence._tables.groups import By, Groups


@frame_function
def one_vs_rest(
    frame: pl.LazyFrame,
    truth: Input,
    predicted: Input,
    *,
    by: By = None,
    weight: Input | None = None,
    frequency: bool = False,
    priors: Mapping[Any, float] | None = None,
) -> pl.LazyFrame:
    """The four counts of each class against all the others.

    The result has the `by` columns, ``class``, ``tp``, ``fp``, ``fn`` and ``tn``, sorted, with a
    row for each class that occurs in the group. Rows with a missing label or weight are left out.
    With sampling weights or priors the columns of `Counts.evidence` follow, for `score`'s limits.

    Parameters
    ----------
    weight, frequency
        As in `labels`.
    priors
        The share of each true class where the classifier will be used; they must sum to 1. Each
        true class is reweighted before the classes are pooled, and the total is kept.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": ["a", "a", "b", "c"], "y_hat": ["a", "b", "b", "b"]})
    >>> pp.one_vs_rest(rows, "y", "y_hat").rows()
    [('a', 1, 0, 1, 2), ('b', 1, 2, 0, 1), ('c', 0, 0, 1, 3)]
    """
    require_columns(frame.collect_schema(), "one_vs_rest", (truth, predicted, weight))
    groups = Groups(frame, by, ("class", *CELLS, *VARIANCES.values()))
    actual, called, n, squares = map(pl.col, ("actual", "called", "n", "squares"))
    classes = _comparable(frame, as_expr(truth, "truth"), as_expr(predicted, "predicted"))
    sampling = Sampling(weight=weight, frequency=frequency)
    weights, keys = read_weight(sampling.weight, strict=True), groups.keys
    rows = frame.select(
        *groups.exprs,
        actual=classes[0],
        called=classes[1],
        n=pl.lit(1, pl.Int64) if weights is None else weights,
    )
    rows = rows.filter(actual.is_not_null(), called.is_not_null(), n > 0)
    sampled = weights is not None and not frequency
    matrix = rows.group_by(*keys, actual, called).agg(
        n.sum(), squares=(n * n if sampled else n).sum()
    )
    if priors is not None:
        share = _share(priors, actual, groups, matrix.collect_schema()["actual"])
        factor = share * groups.within(n.sum()) / n.sum().over(*keys, actual)
        matrix = matrix.with_columns(n * factor, squares * factor * factor)
    tables: dict[str, Sequence[str]] = {"n": CELLS}
    if sampled or priors is not None:
        tables["squares"] = tuple(VARIANCES.values())

    def side(of: pl.Expr, cells: Sequence[pl.Expr]) -> pl.LazyFrame:
        """What each pair of labels adds to one of its classes, with the total in place of tn."""
        added: dict[str, pl.Expr] = {}
        for size, names in tables.items():
            values = [*(pl.col(size) * cell for cell in cells), groups.within(pl.col(size).sum())]
            added |= dict(zip(names, values, strict=True))
        return matrix.select(*keys, of.alias("class"), **added)

    hit, never = actual == called, pl.lit(False)
    sides = pl.concat([side(actual, (hit, never, ~hit)), side(called, (never, ~hit, never))])
    sums = []
    for *others, last in tables.values():
        whole = pl.col(last).first()
        rest = whole - sum(pl.col(name).sum() for name in others)
        # What is left of a sum of floats may be rounding.
        sums += [pl.col(others).sum(), (rest * (rest > whole * ROUNDING)).abs().alias(last)]
    return groups.named(
        sides.group_by(*keys, "class").agg(sums).sort(*keys, "class", nulls_last=True)
    )


def _comparable(frame: pl.LazyFrame, truth: pl.Expr, predicted: pl.Expr) -> list[pl.Expr]:
    """Both labels in one type, with null for NaN."""
    dtypes = frame.select(a=truth, b=predicted).collect_schema().dtypes()
    common = dtypes[0]
    for dtype in filter(lambda dtype: dtype.is_nested(), dtypes):
        raise PrevalenceError(
            f"a class is one label, but these have type {dtype}: for several labels a row, "
            "make a Boolean column for each class and count it with pp.labels"
        )
    if all(dtype.is_numeric() for dtype in dtypes):
        if not all(dtype.is_integer() for dtype in dtypes):
            return [label.cast(pl.Float64).fill_nan(None) for label in (truth, predicted)]
        common = common if common == dtypes[1] else pl.Int64()
    elif common != dtypes[1]:
        if not all(map(is_text, dtypes)):
            raise PrevalenceError(
                f"truth has type {dtypes[0]} and predicted has type {dtypes[1]}: cast them to one"
            )
        common = pl.String()
    return [label.cast(common) for label in (truth, predicted)]


def _share(
    priors: Mapping[Any, float], actual: pl.Expr, groups: Groups, dtype: pl.DataType
) -> pl.Expr:
    """Each true class's prior. Raises unless the classes and the priors match in every group."""
    for label, prior in priors.items():
        read(prior, f"the prior of {label!r}", PROBABILITY)
    whole = math.fsum(priors.values())
    if not abs(whole - 1) <= 1e-6:
        raise PrevalenceError(
            f"priors must sum to 1, got {whole:g}: give every true class its share"
        )
    if any(isinstance(label, str) != is_text(dtype) for label in priors):
        raise PrevalenceError(f"the keys of priors must be class labels, which have type {dtype}")
    labels = pl.Series(list(priors)).cast(pl.String if is_text(dtype) else dtype)
    shares = [float(prior) / whole for prior in priors.values()]
    share = actual.cast(labels.dtype).replace_strict(labels, shares, default=None)
    seen = groups.within(actual.filter(share > 0).n_unique())
    unseen = "priors gives a share to a class with no true rows in some group: leave it out"
    return pl.coalesce(
        fail_where(
            share.is_null(), "priors has no share for the class", " " + actual.cast(pl.String)
        ),
        fail_where((seen < sum(prior > 0 for prior in shares)) & share.is_not_null().all(), unseen),
        share,
    )
