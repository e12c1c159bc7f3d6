"""`calibration`: how often each band of predicted probability comes true."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

import polars as pl

from polars_prevalence._classifiers.arguments import refuse_unread_tally
from polars_prevalence._classifiers.prevalences import (
    PREVALENCE,
    only_value,
    read_prevalence_column,
    refuse_stated_unit,
    warn_of_unused_prevalence,
)
from polars_prevalence._errors import OptionError
from polars_prevalence._evidence.clusters import ClusterSums
from polars_prevalence._evidence.count_table import CLUSTER_COLUMNS
from polars_prevalence._evidence.diagnostic_test import from_cells
from polars_prevalence._graph.checks import PROBABILITY
from polars_prevalence._graph.inputs import (
    Input,
    as_expr,
    is_number,
    read,
    read_confidence,
    read_number,
)
from polars_prevalence._graph.native import with_terms
from polars_prevalence._graph.terms import ONE, Term, defined, from_column
from polars_prevalence._limits.intervals import interval
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._metrics.state import CELLS
from polars_prevalence._rows.cluster_evidence import Clusters, add_evidence_of_calls
from polars_prevalence._rows.label_rule import Label, LabelRule
from polars_prevalence._rows.missing_rows import tally_by_bin
from polars_prevalence._rows.rows import Rows, read_probability, read_rows
from polars_prevalence._rows.sampling import Sampling
from polars_prevalence._tables.columns import Column, require_columns
from polars_prevalence._tables.frames import frame_function
from polars_prevalence._tables.groups import By, Groups
from polars_prevalence._tables.naming import temporary_prefix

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
    prevalence: float | Column | None = None,
    by: By = None,
    positive: Label | Collection[Label] | None = None,
    negative: Label | Collection[Label] | None = None,
    weight: Input | None = None,
    frequency: bool = False,
    cluster: Input | None = None,
    strata: Input | None = None,
    confidence: float = 0.95,
    strict: bool = True,
) -> pl.LazyFrame:
    """The reliability table: in each bin, the mean probability and the share that is positive.

    The result has the `by` columns, ``bin_start``, ``bin_end``, ``rows``, ``predicted`` and
    ``observed``, with the confidence limits of that. A bin holds its end but not its start, and
    empty bins are left out. It needs only sums, so any number of rows streams.

    Parameters
    ----------
    bins
        A number of equal bins from 0 to 1, or the edges between them.
    prevalence
        Reweight the rows to this: a number, or a column that is constant within each group. The
        probabilities are taken as they are: move them first with `shift_prior`, if they were
        trained at another.
    positive, negative, weight, frequency, cluster
        As in `labels`.
    strata
        As in `evaluate`.
    confidence
        The level of the limits.
    strict
        An invalid label, probability or weight raises. With False, its row is left out.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [0, 0, 1, 1, 0], "p": [0.1, 0.3, 0.6, 0.9, 0.9]})
    >>> pp.calibration(rows, "y", "p", bins=2).select("rows", "predicted", "observed").rows()
    [(2, 0.2, 0.0), (3, 0.79..., 0.66...)]
    """
    inputs = (truth, probability, weight, cluster, strata, prevalence)
    require_columns(frame.collect_schema(), "calibration", inputs)
    refuse_unread_tally(frame.collect_schema(), truth, weight)
    confidence = read_confidence(confidence)
    groups = Groups(frame, by, RESULT)
    sampling = Sampling(weight=weight, frequency=frequency, cluster=cluster, strata=strata)
    rule = LabelRule(positive=positive, negative=negative)
    rows = read_rows(truth, rule, sampling, strict=strict)
    binning = _read_bins(bins, _binned_probability(frame, probability))

    columns = {"truth": rows.truth, "probability": read_probability(probability, strict=strict)}
    columns |= rows.sampling.columns
    target = None
    if prevalence is None:
        warn_of_unused_prevalence(groups.names)
    elif isinstance(prevalence, str | pl.Expr):
        refuse_stated_unit(prevalence)
        columns[PREVALENCE] = read_prevalence_column(prevalence, strict=strict)
        target = from_column(PREVALENCE)
    else:
        target = read(read_number(prevalence, "prevalence"), "prevalence", PROBABILITY)

    selected = frame.select(*groups.exprs, **columns)
    table = _sum_by_bin(selected, rows, groups, binning.number)
    if rows.sampling.is_clustered:
        binned = selected.with_columns(bin=binning.number).drop_nulls(["bin", "truth"])
        if rows.sampling.weight is not None:
            binned = binned.filter(pl.col("weight") > 0)
        clusters = Clusters(frame, rows.sampling, groups.keys)
        table = table.with_columns(pl.col(f"{cell}_size").alias(cell) for cell in CELLS)
        table = add_evidence_of_calls(table, "bin", binned, clusters, running=False)
    table = table.sort(*groups.keys, "bin", nulls_last=True)
    prefix = temporary_prefix(table.collect_schema())
    table = with_terms(table, _predicted_and_observed(rows, target, confidence), prefix)
    table = table.with_columns(
        bin_start=_look_up_by_bin(binning.edges[:-1]), bin_end=_look_up_by_bin(binning.edges[1:])
    )
    return groups.named(table.select(*groups.keys, *RESULT))


class _Bins(NamedTuple):
    edges: list[float]  # rising from 0 to 1
    number: pl.Expr  # of each row's bin, counted from 0


def _read_bins(bins: int | Iterable[float], probability: pl.Expr) -> _Bins:
    """Check the `bins` argument, and say which bin each probability falls in."""
    if isinstance(bins, Iterable):
        given = list(bins)
        if all(is_number(edge) and 0 <= edge <= 1 for edge in given):
            edges = sorted({0.0, 1.0, *map(float, given)})
            number = (probability * 0).cast(pl.Int32)  # 0, or null for a missing probability
            for edge in edges[1:-1]:
                number += (probability > edge).cast(pl.Int32)
            return _Bins(edges, number)
    elif is_number(bins) and 1 <= bins <= 10_000 and bins % 1 == 0:
        edges = [step / bins for step in range(int(bins) + 1)]
        # A factor just under `bins` keeps an edge in the bin that it ends, despite rounding:
        # 0.07 * 100 is a little over 7.
        factor = bins * (1 - 4e-16)
        return _Bins(edges, (probability * factor).cast(pl.Int32))
    raise OptionError(f"bins must be a number from 1 to 10,000, or edges from 0 to 1, got {bins!r}")


def _binned_probability(frame: pl.LazyFrame, probability: Input) -> pl.Expr:
    """Return the probability to compare with the edges, lowered by its type's rounding error.

    As Float32, 0.1 is a little more than 0.1, and still belongs to the bin that ends there.
    """
    (dtype,) = frame.select(as_expr(probability, "probability")).collect_schema().dtypes()
    if dtype == pl.Float32:
        return pl.col("probability") * (1 - 2**-24)
    if dtype == pl.Float16:
        return pl.col("probability") * (1 - 2**-11)
    return pl.col("probability")


def _sum_by_bin(
    frame: pl.LazyFrame, rows: Rows, groups: Groups, bin_number: pl.Expr
) -> pl.LazyFrame:
    """Return a row for each group and bin, with sums over the four cells of that bin.

    Take "the probability is in this bin" as a test. Then the bin's positives and negatives are
    `tp` and `fp`, and those of the group's other bins are `fn` and `tn`. Each cell has a `size`, a
    sum of `probability` and, under weights, a sum of their `squares`, as in `tp_size`.
    """
    probability = pl.col("probability")
    sums = {"size": pl.col("rows").cast(pl.Float64), "probability": probability}
    if rows.sampling.weight is not None:
        sums |= {"size": pl.col("weight"), "squares": pl.col("squares")}
        probability *= pl.col("weight")
    carried = [PREVALENCE] if PREVALENCE in frame.collect_schema() else []

    by_class = tally_by_bin(
        frame, groups, rows.sampling, bin_number, carried, probability=probability.sum()
    )
    by_class = by_class.with_columns(**sums).with_columns(
        groups.within(only_value(pl.col(name))).alias(name) for name in carried
    )
    is_positive = pl.col("truth")
    inside = []
    outside = []
    for name in sums:
        inside.append(pl.col(name).filter(is_positive).sum().alias(f"tp_{name}"))
        inside.append(pl.col(name).filter(~is_positive).sum().alias(f"fp_{name}"))
        outside.append(_sum_of_other_bins(f"tp_{name}", groups).alias(f"fn_{name}"))
        outside.append(_sum_of_other_bins(f"fp_{name}", groups).alias(f"tn_{name}"))
    return (
        by_class.group_by(*groups.keys, *carried, "bin")
        .agg(pl.sum("rows"), *inside)
        .with_columns(outside)
    )


def _sum_of_other_bins(name: str, groups: Groups) -> pl.Expr:
    return (groups.within(pl.col(name).sum()) - pl.col(name)).clip(lower_bound=0)


def _predicted_and_observed(
    rows: Rows, prevalence: Term | None, confidence: float
) -> dict[str, Term]:
    """Return the result's columns as terms of the sums that `_sum_by_bin` gives."""
    sizes = [from_column(f"{cell}_size") for cell in CELLS]
    squares = (
        [from_column(f"{cell}_squares") for cell in CELLS]
        if rows.sampling.has_sampling_weights
        else []
    )
    clusters = None
    if rows.sampling.is_clustered:
        clusters = ClusterSums({name: from_column(name) for name in CLUSTER_COLUMNS})
    test = from_cells(sizes, squares, clusters=clusters, strict=True)
    tp, fp, fn, tn = sizes
    positive_weight = ONE
    negative_weight = ONE
    if prevalence is not None:
        test = test.at(prevalence)
        positive_weight = prevalence / (tp + fn)
        negative_weight = (1 - prevalence) / (fp + tn)

    of_positives = positive_weight * from_column("tp_probability")
    of_negatives = negative_weight * from_column("fp_probability")
    mean_probability = (of_positives + of_negatives) / (positive_weight * tp + negative_weight * fp)
    # The share of a bin that is positive is the PPV of being in it.
    observed, lower, upper = interval(test, METRICS["ppv"], {}, confidence, None)
    return {
        "predicted": defined(mean_probability),
        "observed": observed,
        "observed_lower": lower,
        "observed_upper": upper,
    }


def _look_up_by_bin(values: list[float]) -> pl.Expr:
    return pl.col("bin").replace_strict(range(len(values)), values, return_dtype=pl.Float64)
