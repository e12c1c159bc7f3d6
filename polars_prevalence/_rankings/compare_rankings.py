"""The difference between two AUCs, or two average precisions. `roc_auc.py` has the notation."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_prevalence._evidence.mover import Interval, bounded_interval
from polars_prevalence._evidence.proportions import USUAL_LEVEL, lower_limit_of_all_successes
from polars_prevalence._evidence.quantiles import t_quantile
from polars_prevalence._graph.terms import (
    Operand,
    Term,
    defined,
    either,
    opaque,
    smallest,
    total,
    where,
)
from polars_prevalence._limits.contrasts import Contrast
from polars_prevalence._limits.p_values import normal_p_value
from polars_prevalence._metrics.state import ROUNDING
from polars_prevalence._rankings.average_precision import (
    average_precision_interval,
    influences,
    steps_to_precisions,
)
from polars_prevalence._rankings.class_lists import (
    ClassList,
    class_lists,
    split_by_class,
)
from polars_prevalence._rankings.group_prevalence import GroupPrevalence
from polars_prevalence._rankings.roc_auc import (
    AucEstimate,
    AucMethod,
    from_placements,
    placements,
    roc_auc_interval,
)
from polars_prevalence._rows.list_struct import Fields, list_items, reordered
from polars_prevalence._rows.rows import Rows


def separate_auc_difference(
    first: AucEstimate, second: AucEstimate, confidence: float, method: AucMethod
) -> Contrast:
    """Return the difference of two AUCs from separate studies."""

    def interval_at(level: float) -> Interval:
        return combined_difference(
            roc_auc_interval(first, level, method), roc_auc_interval(second, level, method), 1
        )

    degrees = [auc.degrees_of_freedom for auc in (first, second) if not auc.is_normal(method)]
    fewest = smallest(*degrees) if degrees else None
    unseen = [auc.unseen_variance for auc in (first, second) if auc.unseen_variance is not None]
    error = total([first.variance, second.variance, *unseen]).sqrt()
    if method is None:
        # A small study with an AUC near 1 has far too low a variance, which its limits allow for.
        # So the standard error is taken from the limit that faces 0.
        assert fewest is not None
        usual = interval_at(USUAL_LEVEL)
        limit = either(usual.estimate > 0, usual.lower, usual.upper)
        error = abs(limit - usual.estimate) / t_quantile(USUAL_LEVEL, fewest)
    return _with_p_value(interval_at(confidence), error, fewest)


def combined_difference(
    first: Interval, second: Interval, span: float, correlation: Operand = 0
) -> Interval:
    """Return the difference of two estimates, which lies from -span to span.

    The limits are by MOVER: the distances from each estimate to its own limit add as errors do.
    """

    def joint(one: Term, other: Term) -> Term:
        return abs(one.squared() + other.squared() - 2 * correlation * one * other)

    estimate = defined(first.estimate - second.estimate)
    drop = joint(first.estimate - first.lower, second.upper - second.estimate)
    rise = joint(first.upper - first.estimate, second.estimate - second.lower)
    limits = (estimate - drop.sqrt(), estimate + rise.sqrt())
    known = (first.lower.is_known(), second.lower.is_known())
    return bounded_interval(estimate, limits, (-span, span), *known)


def paired_auc_difference(
    rows: Rows, first_score: pl.Expr, second_score: pl.Expr, confidence: float, method: AucMethod
) -> Contrast:
    """Return the difference of the AUCs of two scores on the same rows, by DeLong's variance."""
    difference = _paired_estimate(rows, first_score, second_score)
    estimate = defined(difference.estimate)
    # With no variance, allow for the largest share of pairs that the sample could have missed.
    half_width = either(
        difference.variance.sqrt() < ROUNDING,
        1 - lower_limit_of_all_successes(difference.independent_pairs, confidence),
        difference.half_width(confidence, method),
    )
    limits = (estimate - half_width, estimate + half_width)
    interval = bounded_interval(estimate, limits, (-1, 1), difference.variance.is_known())
    degrees = None if difference.is_normal(method) else difference.degrees_of_freedom
    return _with_p_value(interval, difference.variance.sqrt(), degrees)


def _with_p_value(interval: Interval, error: Term, degrees_of_freedom: Term | None) -> Contrast:
    """Add the p-value of the t test, or else the z test, unless the standard error is 0."""
    statistic = interval.estimate / where(error >= ROUNDING, error)
    if degrees_of_freedom is None:
        return Contrast.of(interval, normal_p_value(statistic))
    return Contrast.of(interval, opaque(_t_p_value, statistic, degrees_of_freedom))


def _t_p_value(statistic: pl.Expr, degrees_of_freedom: pl.Expr) -> pl.Expr:
    """Return the chance that Student's t is further from 0 than this. SciPy computes it."""
    pairs = pl.struct(statistic=statistic, degrees=degrees_of_freedom)
    return pairs.map_batches(_t_p_values_of_batch, pl.Float64, is_elementwise=True)


def _t_p_values_of_batch(pairs: pl.Series) -> pl.Series:
    from scipy.special import stdtr

    statistic, degrees = (column.to_numpy() for column in pairs.struct.unnest())
    return pl.Series(2 * stdtr(degrees, -abs(statistic)), dtype=pl.Float64, nan_to_null=True)


def _paired_estimate(rows: Rows, first_score: pl.Expr, second_score: pl.Expr) -> AucEstimate:
    """Return the first AUC less the second, and DeLong's variance of that difference.

    The variance is S(first) + S(second) - 2 cov. That equals the formula for S, applied to each
    row's difference between its two placements, which is how it is computed here.
    """
    first_positives, first_negatives = class_lists(rows, "_first")
    positives, negatives = class_lists(rows, "_second")
    steps = _sorted_by_each_score(rows, first_score, second_score)

    # Each row's placement under the second score, less that under the first.
    positive_change = placements(positives, among=negatives) - _in_order_of(
        positives, placements(first_positives, among=first_negatives)
    )
    negative_change = placements(negatives, among=positives) - _in_order_of(
        negatives, placements(first_negatives, among=first_positives)
    )
    steps.append(
        {"positive_change": positive_change.implode(), "negative_change": negative_change.implode()}
    )

    changes = (list_items("positive_change"), list_items("negative_change"))
    # A positive's placement is 1 - V10, so its mean change is the first AUC less the second.
    estimate = positives.mean(list_items("positive_change"))
    return from_placements(steps, estimate, (positives, negatives), changes)


def paired_precision_difference(
    rows: Rows, scores: Sequence[pl.Expr], prevalence: GroupPrevalence | None, confidence: float
) -> Interval:
    """Return the difference of the average precisions of two scores on the same rows.

    It combines their own intervals, which allow for false positives that the sample missed, by the
    correlation of the rows' influences on the two.
    """
    has_both = pl.all_horizontal(score.is_not_null() for score in scores)
    first, second = (
        average_precision_interval(rows, pl.when(has_both).then(score), prevalence, confidence)
        for score in scores
    )
    steps = _sorted_by_each_score(rows, *scores)
    steps[0] = {**steps[0], **({} if prevalence is None else prevalence.as_fields())}
    for suffix in ("_first", "_second"):
        positives, negatives = class_lists(rows, suffix)
        of_positives, of_negatives = influences(rows, suffix)
        # As `placements` are: values whose means are the errors, with the positives' negated.
        values = {
            f"cases{suffix}": -of_positives,
            f"controls{suffix}": of_negatives * negatives.size / positives.size,
        }
        variance = sum(
            members.variance_of_mean(list_items(name))
            for members, name in zip((positives, negatives), values, strict=True)
        )
        steps += steps_to_precisions(rows, prevalence, suffix)
        steps += [
            {name: value.implode() for name, value in values.items()},
            {f"error{suffix}": variance**0.5},
        ]

    def variance_of_sum(sign: int) -> Term:
        """Return the variance of the sum, or the difference, of the two standardised errors."""
        cases, controls = (
            list_items(f"{name}_second") / pl.field("error_second")
            + sign * _in_order_of(members, list_items(f"{name}_first") / pl.field("error_first"))
            for name, members in (("cases", positives), ("controls", negatives))
        )
        return from_placements(
            steps, pl.field("error_first"), (positives, negatives), (cases, controls)
        ).variance

    apart = variance_of_sum(-1)
    together = variance_of_sum(1) if rows.sampling.is_clustered else 4 - apart
    correlation = (together - apart) / (together + apart)
    return combined_difference(first, second, 1, either(correlation.is_known(), correlation, 0))


def _sorted_by_each_score(rows: Rows, first_score: pl.Expr, second_score: pl.Expr) -> list[Fields]:
    """Return the steps that sort both classes by each score, as "_first" and "_second"."""
    classes = zip(
        class_lists(rows, "_first"),
        class_lists(rows, "_second"),
        split_by_class(rows, first_score, second_score),
        strict=True,
    )
    of_each = [_sort_class(first, second, *members) for first, second, members in classes]
    return [{**one, **other} for one, other in zip(*of_each, strict=True)]


def _sort_class(
    first: ClassList, second: ClassList, scores: list[pl.Expr], design: Fields
) -> list[Fields]:
    """Return the steps that give one class a sorted list under each of two scores.

    The rows are sorted by the first score, and from there by the second. So the second sort's order
    takes any values from the order of the first list to that of the second.
    """
    first_score, second_score = scores
    gather_rows = first.fields(first_score, design) | second.fields(second_score, {})
    find_first_order = {_order_field(first): _order_of(first_score).implode()}
    sort_by_first = {name: reordered(name, _order_field(first)) for name in gather_rows}
    find_second_order = {_order_field(second): _order_of(second.scores).implode()}
    sort_by_second = {second.name: reordered(second.name, _order_field(second))}
    for part in design:
        sort_by_second[second.field(part)] = reordered(first.field(part), _order_field(second))
    return [gather_rows | find_first_order, sort_by_first, find_second_order, sort_by_second]


def _order_of(scores: pl.Expr) -> pl.Expr:
    """Return `arg_sort` of some Float64 scores. Polars sorts integers nearly twice as fast."""
    bits = scores.reinterpret(dtype=pl.Int64)
    return (bits ^ ((bits < 0).cast(pl.Int64) * (2**63 - 1))).arg_sort()  # negatives run backwards


def _order_field(class_list: ClassList) -> str:
    """Name the field that holds the positions which sort a class."""
    return f"{class_list.name}_order"


def _in_order_of(class_list: ClassList, values: pl.Expr) -> pl.Expr:
    """Rearrange values in the same way as the class's scores are to sort them."""
    return values.gather(list_items(_order_field(class_list)))
