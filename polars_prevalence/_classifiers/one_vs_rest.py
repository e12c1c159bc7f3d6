"""`one_vs_rest`: a table of four counts for each of several classes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from polars_prevalence._errors import ArgumentTypeError, PrevalenceError
from polars_prevalence._evidence.count_table import CASE_WEIGHT, EVIDENCE_COLUMNS, VARIANCES
from polars_prevalence._graph.checks import PROBABILITY
from polars_prevalence._graph.inputs import Input, as_expr, read_number
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._metrics.state import CELLS, ROUNDING
from polars_prevalence._rows.cluster_evidence import Clusters
from polars_prevalence._rows.missing_rows import checked_tally
from polars_prevalence._rows.rows import has_ids, read_sampling
from polars_prevalence._rows.sampling import CheckedSampling, Sampling
from polars_prevalence._tables.columns import require_columns
from polars_prevalence._tables.frames import frame_function, is_text
from polars_prevalence._tables.groups import By, Groups

# The columns of the confusion matrix, which has a row for each pair of labels.
_TRUTH = pl.col("truth")
_PREDICTED = pl.col("predicted")
_SIZE = pl.col("size")  # the number of rows, or the sum of their weights
_SQUARES = pl.col("squares")  # the sum of their squared sampling weights
_FACTOR = pl.col("factor")  # by which the priors multiply the weights of a true class


@frame_function
def one_vs_rest(
    frame: pl.LazyFrame,
    truth: Input,
    predicted: Input,
    *,
    by: By = None,
    weight: Input | None = None,
    frequency: bool = False,
    cluster: Input | None = None,
    strata: Input | None = None,
    priors: Mapping[Any, float] | None = None,
    strict: bool = True,
) -> pl.LazyFrame:
    """The four counts of each class against all the others.

    The result has the `by` columns, ``class``, ``tp``, ``fp``, ``fn`` and ``tn``, sorted, with a
    row for each class that occurs in the group. Rows with a missing label or weight are left out,
    unless one class clearly lacks the other column more often than the rest: then it raises.
    With sampling weights, clusters, strata or priors the evidence of `Counts.cells` follows, for
    `score`'s limits.

    Parameters
    ----------
    weight, frequency, cluster
        As in `labels`.
    strata
        As in `evaluate`.
    priors
        The share of each true class where the classifier will be used; they must sum to 1. Each
        true class is reweighted before the classes are pooled, and the total is kept. A class's
        recall does not depend on the priors, and the column ``weight_of_every_case`` keeps its
        limits from doing so.
    strict
        An invalid weight raises, and so does a missing cluster or stratum.
        With False, its row is left out.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": ["a", "a", "b", "c"], "y_hat": ["a", "b", "b", "b"]})
    >>> pp.one_vs_rest(rows, "y", "y_hat").rows()
    [('a', 1, 0, 1, 2), ('b', 1, 2, 0, 1), ('c', 0, 0, 1, 3)]
    """
    inputs = (truth, predicted, weight, cluster, strata)
    require_columns(frame.collect_schema(), "one_vs_rest", inputs)
    groups = Groups(frame, by, ("class", *CELLS, *EVIDENCE_COLUMNS))
    sampling = Sampling(weight=weight, frequency=frequency, cluster=cluster, strata=strata)
    rows, design = _selected_rows(frame, truth, predicted, groups, sampling, strict)
    matrix = _confusion_matrix(rows, groups, design)
    rows = rows.filter(_TRUTH.is_not_null(), _PREDICTED.is_not_null(), _SIZE > 0)
    if priors is not None:
        matrix = _reweighted(matrix, priors, groups)
    cells_of: dict[str, Sequence[str]] = {"size": CELLS}
    if design.has_sampling_weights or design.is_clustered or priors is not None:
        cells_of["squares"] = tuple(VARIANCES.values())
    tables = _cells_by_class(matrix, groups, cells_of)

    if priors is not None:
        tables, rows = _with_weights_of_classes(tables, rows, matrix, groups)
    if design.is_clustered:
        tables = _with_cluster_evidence(tables, rows, Clusters(frame, design, groups.keys))
    return groups.named(tables)


def _selected_rows(
    frame: pl.LazyFrame,
    truth: Input,
    predicted: Input,
    groups: Groups,
    sampling: Sampling,
    strict: bool,
) -> tuple[pl.LazyFrame, CheckedSampling]:
    """Select the groups, classes, size and design."""
    true_class, predicted_class = _in_one_type(
        frame, as_expr(truth, "truth"), as_expr(predicted, "predicted")
    )
    design = read_sampling(sampling, strict=strict)
    if design.is_clustered:
        is_kept = has_ids(sampling, design, is_needed=true_class.is_not_null(), strict=strict)
        true_class = pl.when(is_kept).then(true_class)
    size = pl.lit(1, pl.Int64) if design.weight is None else design.weight
    rows = frame.select(
        *groups.exprs, truth=true_class, predicted=predicted_class, size=size, **design.columns
    )
    return rows, design


def _confusion_matrix(rows: pl.LazyFrame, groups: Groups, design: CheckedSampling) -> pl.LazyFrame:
    """Return a row for each group and each pair of a true and a predicted class."""
    keys = ["truth", "predicted"]
    tally = checked_tally(
        rows,
        groups,
        design,
        keys=keys,
        truth=_TRUTH,
        result=_PREDICTED,
        kind="classes",
        sums={"heaviest": _SIZE.max()} if design.has_sampling_weights else None,
    )
    pairs = tally.group_by(*groups.keys, *keys)
    size = pl.sum("rows" if design.weight is None else "weight").alias("size")
    if design.has_sampling_weights:
        return pairs.agg(size, _SQUARES.sum(), pl.max("heaviest"))
    return pairs.agg(size).with_columns(squares=_SIZE.cast(pl.Float64), heaviest=1.0)


def _with_weights_of_classes(
    tables: pl.LazyFrame, rows: pl.LazyFrame, matrix: pl.LazyFrame, groups: Groups
) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """Give each table the most that one of its cases can weigh, and reweight the rows too."""
    class_ids = [*groups.keys, "truth"]
    matrix = matrix.with_columns(groups.within(pl.max("heaviest")).alias("heaviest"))
    classes = matrix.group_by(class_ids).agg(_FACTOR.first(), pl.first("heaviest"))
    case_weights = classes.select(
        *groups.keys, _TRUTH.alias("class"), (_FACTOR * pl.col("heaviest")).alias(CASE_WEIGHT)
    )
    tables = tables.join(
        case_weights,
        on=[*groups.keys, "class"],
        how="left",
        nulls_equal=True,
        maintain_order="left",
    )
    rows = rows.join(classes, on=class_ids, nulls_equal=True).with_columns(_SIZE * _FACTOR)
    return tables, rows.filter(_SIZE > 0)


def _with_cluster_evidence(
    tables: pl.LazyFrame, rows: pl.LazyFrame, clusters: Clusters
) -> pl.LazyFrame:
    """Append the evidence of clusters or strata to each class's table.

    A cluster in which a class is neither true nor predicted has only true negatives of it.
    """
    ids = clusters.ids
    matrix = clusters.identified(rows).group_by(*ids, _TRUTH, _PREDICTED).agg(_SIZE.sum())
    within_cluster = Groups(matrix, ids)
    cells = _cells_by_class(
        matrix.with_columns(within_cluster.exprs), within_cluster, {"size": CELLS}
    )

    def only_true_negatives(size: pl.Expr) -> dict[str, pl.Expr]:
        return {"tp": size * 0, "fp": size * 0, "fn": size * 0, "tn": size}

    sizes = matrix.group_by(ids).agg(_SIZE.sum())
    return clusters.add_evidence(
        tables,
        "class",
        baseline=sizes.select(*ids, **only_true_negatives(_SIZE)),
        changed=within_cluster.named(cells),
        before=only_true_negatives(pl.sum_horizontal(CELLS)),
        after={cell: pl.col(cell) for cell in CELLS},
    )


def _cells_by_class(
    matrix: pl.LazyFrame, groups: Groups, cells_of: dict[str, Sequence[str]]
) -> pl.LazyFrame:
    """Sum the confusion matrix into four cells for each class.

    `cells_of` maps a column of the matrix to the names of the four cells that it is summed into.
    A correct pair is a true positive of its class. A wrong pair is a false negative of its true
    class, and a false positive of its predicted one. The true negatives are whatever is left.
    """
    is_correct = _TRUTH == _PREDICTED
    for_true_class = {"class": _TRUTH}
    for_predicted_class = {"class": _PREDICTED}
    sums = []
    for source, (tp, fp, fn, tn) in cells_of.items():
        amount = pl.col(source)
        correct = pl.when(is_correct).then(amount).otherwise(0)
        wrong = pl.when(is_correct).then(0).otherwise(amount)
        zero = amount * 0
        total = f"total_{source}"
        matrix = matrix.with_columns(groups.within(amount.sum()).alias(total))
        for_true_class |= {tp: correct, fp: zero, fn: wrong, total: pl.col(total)}
        for_predicted_class |= {tp: zero, fp: wrong, fn: zero, total: pl.col(total)}

        whole = pl.col(total).first()
        rest = whole - (pl.sum(tp) + pl.sum(fp) + pl.sum(fn))
        # What is left of a sum of floats may be only rounding error.
        true_negatives = pl.when(rest > whole * ROUNDING).then(rest).otherwise(0)
        sums += [pl.sum(tp, fp, fn), true_negatives.alias(tn)]

    contributions = pl.concat(
        matrix.select(*groups.keys, **columns) for columns in (for_true_class, for_predicted_class)
    )
    keys = [*groups.keys, "class"]
    return contributions.group_by(keys).agg(sums).sort(keys, nulls_last=True)


def _in_one_type(
    frame: pl.LazyFrame, truth: pl.Expr, predicted: pl.Expr
) -> tuple[pl.Expr, pl.Expr]:
    """Cast the true and the predicted classes to a common type, with null for NaN."""
    dtypes = frame.select(truth=truth, predicted=predicted).collect_schema().dtypes()
    truth_type, predicted_type = dtypes
    for dtype in dtypes:
        if dtype.is_nested():
            raise PrevalenceError(
                f"a class is one label, but these have type {dtype}: for several labels a row, "
                "make a Boolean column for each class and count it with pp.labels"
            )
    are_integers = truth_type.is_integer() and predicted_type.is_integer()
    if truth_type.is_numeric() and predicted_type.is_numeric() and not are_integers:
        return truth.cast(pl.Float64).fill_nan(None), predicted.cast(pl.Float64).fill_nan(None)
    if truth_type == predicted_type:
        return truth, predicted
    if are_integers:
        return truth.cast(pl.Int64), predicted.cast(pl.Int64)
    if is_text(truth_type) and is_text(predicted_type):
        return truth.cast(pl.String), predicted.cast(pl.String)
    raise PrevalenceError(
        f"truth has type {truth_type} and predicted has type {predicted_type}: cast them to one"
    )


def _reweighted(matrix: pl.LazyFrame, priors: Mapping[Any, float], groups: Groups) -> pl.LazyFrame:
    """Scale each true class to its prior share of the group's total."""
    prior = _prior_of_true_class(_read_priors(priors), groups, matrix.collect_schema()["truth"])
    # Each window has a step of its own, or Polars would not push a filter on the groups past them.
    matrix = matrix.with_columns(wanted_size=prior * groups.within(_SIZE.sum()))
    matrix = matrix.with_columns(class_size=_SIZE.sum().over(*groups.keys, "truth"))
    matrix = matrix.with_columns(factor=pl.col("wanted_size") / pl.col("class_size"))
    return matrix.with_columns(_SIZE * _FACTOR, _SQUARES * _FACTOR * _FACTOR)


def _read_priors(priors: Mapping[Any, float]) -> dict[Any, float]:
    """Check the priors, and scale away any rounding error in their sum."""
    if not isinstance(priors, Mapping):
        raise ArgumentTypeError(
            f"`priors=` must map each class to its share, as in {{'a': 0.9, 'b': 0.1}}, "
            f"got {priors!r}"
        )
    shares = {
        label: read_number(prior, f"the prior of {label!r}", PROBABILITY)
        for label, prior in priors.items()
    }
    whole = math.fsum(shares.values())
    if abs(whole - 1) > 1e-6:
        raise PrevalenceError(
            f"priors must sum to 1, got {whole:g}: give every true class its share"
        )
    return {label: share / whole for label, share in shares.items()}


def _prior_of_true_class(priors: dict[Any, float], groups: Groups, dtype: pl.DataType) -> pl.Expr:
    """Look up each true class's prior. It raises unless classes and priors match in every group."""
    if any(isinstance(label, str) != is_text(dtype) for label in priors):
        raise PrevalenceError(f"the keys of priors must be class labels, which have type {dtype}")
    labels = pl.Series(list(priors), strict=False)
    labels = labels.cast(pl.String if is_text(dtype) else dtype, strict=False)
    prior = _TRUTH.cast(labels.dtype).replace_strict(labels, list(priors.values()), default=None)

    class_without_prior = fail_where(
        prior.is_null(), "priors has no share for the class", " " + _TRUTH.cast(pl.String)
    )
    classes_wanted = sum(1 for share in priors.values() if share > 0)
    classes_seen = _TRUTH.filter(prior > 0).n_unique()
    prior_without_class = fail_where(
        groups.within((classes_seen < classes_wanted) & prior.is_not_null().all()),
        "priors gives a share to a class with no true rows in some group: leave it out",
    )
    return pl.coalesce(class_without_prior, prior_without_class, prior)
