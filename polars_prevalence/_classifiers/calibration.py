"""`calibration`: how often each band of predicted probability comes true."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from polars_prevalence._errors import OptionError
from polars_prevalence._expressions.label_rule import Label
from polars_prevalence._expressions.rows import read_probability, read_rows
from polars_prevalence._expressions.sampling import Sampling
from polars_prevalence._graph.checks import PROBABILITY
from polars_prevalence._graph.inputs import Input, as_expr, is_number, read, read_number
from polars_prevalence._graph.native import with_terms
from polars_prevalence._graph.terms import ONE, Term, defined, from_column
from polars_prevalence._limits.diagnostic_test import from_cells
from polars_prevalence._limits.intervals import interval
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._tables.columns import require_columns
from polars_prevalence._tables.frames import frame_function
from polars_prevalence._tables.groups import By, Groups

RESULT = (
    "bin_start",
    "bin_end",
    "rows",
    "predicted",
    "observed",
    "observed_lower",
    "observed_upper",
)


@frame_function
def calibration(
    frame: pl.LazyFrame,
    truth: Input,
    probability: Input,
    *,
    bins: int | Iterable[float] = 10,
    prevalence: float | None = None,
    by: By = None,
    positive: Label | None = None,
    weight: Input | None = None,
    frequency: bool = False,
) -> pl.LazyFrame:
    """The reliability table: in each bin, the mean probability and the share that is positive.

    The result has the `by` columns, ``bin_start``, ``bin_end``, ``rows``, ``predicted`` and
    ``observed``, with the 95% limits of that. A bin holds its end but not its start, and empty bins
    are left out. It needs only sums, so any number of rows streams.

    Parameters
    ----------
    bins
        A number of equal bins from 0 to 1, or the edges between them.
    prevalence
        Reweight the rows to this. The probabilities are taken as they are: move them first with
        `shift_prior`, if they were trained at another.
    positive, weight, frequency
        As in `labels`.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [0, 0, 1, 1, 0], "p": [0.1, 0.3, 0.6, 0.9, 0.9]})
    >>> pp.calibration(rows, "y", "p", bins=2).select("rows", "predicted", "observed").rows()
    [(2, 0.2, 0.0), (3, 0.79..., 0.66...)]
    """
    require_columns(frame.collect_schema(), "calibration", (truth, probability, weight))
    groups, rows = (
        Groups(frame, by, RESULT),
        read_rows(truth, positive, Sampling(weight=weight, frequency=frequency), strict=True),
    )
    p, y, w = map(pl.col, "pyw")
    (dtype,) = frame.select(as_expr(probability, "probability")).collect_schema().dtypes()
    # As Float32, 0.1 is a little more than 0.1, and still belongs to the bin that ends there.
    slack = 2**-24 if dtype == pl.Float32 else 2**-11 if dtype == pl.Float16 else 0
    edges, place = _bins(bins, p * (1 - slack) if slack else p)
    weighed = {} if rows.weight is None else {"w": rows.weight}
    kept = frame.select(
        *groups.exprs, y=rows.truth, p=read_probability(probability, strict=True), **weighed
    )
    sums = {"size": w.sum(), "squares": (w * w).sum(), "sum": (p * w).sum()}
    if weighed:
        kept = kept.filter(w > 0)
    else:
        sums = {"size": pl.len().cast(pl.Float64), "sum": p.sum()}
    # One small key is far quicker to group by than two.
    tallies = kept.group_by(*groups.keys, key=place * 2 + y.cast(pl.Int32)).agg(
        rows=pl.len().cast(pl.Int64), **sums
    )
    sides = {
        f"{name} {side}": pl.col(name).filter(pl.col("key") % 2 == side).sum()
        for name in sums
        for side in (1, 0)
    }
    table = (
        tallies.drop_nulls("key")
        .group_by(*groups.keys, bin=pl.col("key") // 2)
        .agg(pl.col("rows").sum(), **sides)
    )
    table = table.with_columns(
        (groups.within(pl.col(name).sum()) - pl.col(name)).clip(0).alias(f"{name} rest")
        for name in sides
    )

    def cells(name: str) -> list[Term]:
        return [from_column(f"{name} {side}{rest}") for rest in ("", " rest") for side in (1, 0)]

    # Being in the bin is a test, and the share that is positive there is its PPV.
    test = from_cells(cells("size"), cells("squares") if rows.sampled else (), strict=True)
    (tp, fp, fn, tn), x, z = cells("size"), ONE, ONE
    if prevalence is not None:
        at = read(read_number(prevalence, "prevalence"), "prevalence", PROBABILITY)
        test, x, z = test.at(at), at / (tp + fn), (1 - at) / (fp + tn)
    predicted = (x * from_column("sum 1") + z * from_column("sum 0")) / (x * tp + z * fp)
    terms = dict(
        zip(
            RESULT[3:],
            (defined(predicted), *interval(test, METRICS["ppv"], {}, 0.95, None)),
            strict=True,
        )
    )
    ends = (
        pl.col("bin")
        .replace_strict(range(len(edges) - 1), values, return_dtype=pl.Float64)
        .alias(name)
        for name, values in (("bin_start", edges[:-1]), ("bin_end", edges[1:]))
    )
    result = with_terms(table.sort(*groups.keys, "bin", nulls_last=True), terms, "\0").with_columns(
        ends
    )
    return groups.named(result.select(*groups.keys, *RESULT))


def _bins(bins: int | Iterable[float], p: pl.Expr) -> tuple[list[float], pl.Expr]:
    """The edges from 0 to 1, and the number of each probability's bin."""
    if isinstance(bins, Iterable):
        given = list(bins)
        if all(is_number(edge) and 0 <= edge <= 1 for edge in given):
            edges = sorted({0.0, 1.0, *map(float, given)})
            return edges, sum((p > edge for edge in edges[1:-1]), (p * 0).cast(pl.Int32))
    elif is_number(bins) and 1 <= bins <= 10_000 and bins % 1 == 0:
        # Rounding must not lift 0.07 of 100 bins into the eighth.
        return [n / bins for n in range(int(bins) + 1)], (p * (bins * (1 - 4e-16))).cast(pl.Int32)
    raise OptionError(f"bins must be a number from 1 to 10,000, or edges from 0 to 1, got {bins!r}")
