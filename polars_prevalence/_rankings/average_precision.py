"""The average precision, and its confidence interval.

Take each positive's score as a threshold, and find the precision there. The average precision is
the mean of those precisions over the positives.
"""

from __future__ import annotations

import math
from dataclasses import replace

import polars as pl

from polars_prevalence._evidence.diagnostic_test import Test, from_cells
from polars_prevalence._evidence.evidence import Counted, Evidence, Share
from polars_prevalence._evidence.mover import Interval, bounded_interval
from polars_prevalence._evidence.proportions import effective_size, wilson
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.terms import ONE, Term, defined, either, opaque, total
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._metrics.state import ROUNDING
from polars_prevalence._rankings.class_lists import (
    ClassList,
    class_lists,
    sorted_classes,
)
from polars_prevalence._rankings.class_means import ClassMeans, Source, summarise_classes
from polars_prevalence._rankings.group_prevalence import GroupPrevalence
from polars_prevalence._rows.list_struct import Fields, list_items, summarise, summarise_as_terms
from polars_prevalence._rows.rows import Rows


def average_precision(rows: Rows, score: pl.Expr, prevalence: GroupPrevalence | None) -> Term:
    """Return the average precision at a prevalence, or at the rows' own if that is None."""
    rows = rows.as_independent
    positives, negatives = class_lists(rows)
    tp = positives.size_at_least(positives.scores)
    fp = negatives.size_at_least(positives.scores)
    tests = _test_at_each_threshold(rows, tp, fp, prevalence)
    mean = summarise(_gather(rows, score, prevalence), positives.mean(_precision(tests)))
    return defined(opaque(mean).clip(0, 1))  # sums of weights can round to just outside [0, 1]


def average_precision_interval(
    rows: Rows, score: pl.Expr, prevalence: GroupPrevalence | None, confidence: float
) -> Interval:
    """Return the average precision with limits by MOVER over three sources of error.

    Each source is moved to its own limits in turn, and the changes in the estimate add as squares.
    The sources are the sample of positives, the false positive rates, and the prevalence.
    In clustered rows, each is taken as a smaller sample, and they are correlated.
    """
    clustered = (
        _influences_by_class(rows, score, prevalence) if rows.sampling.is_clustered else None
    )
    effects: dict[Source, Term] = {"cases": ONE, "controls": ONE, "prevalence": ONE}
    sampled: list[Source] = list(effects) if prevalence is None else ["cases", "controls"]
    if clustered is not None:
        for source in sampled:
            effects[source] = clustered.shrinkage(source, confidence)
        rows = rows.as_independent

    positives, _ = class_lists(rows)
    tp = list_items("tp")
    precision = list_items("precision")
    tests = _test_at_each_threshold(rows, tp, list_items("fp"), prevalence)
    first_step, *later_steps = _gather(rows, score, prevalence) + steps_to_precisions(
        rows, prevalence
    )
    gather = dict(first_step)
    summaries = {
        "estimate": positives.mean(precision).clip(0, 1),
        "variance": positives.variance_of_mean(influences(rows)[0]),
        "positives": positives.effective_size,
    }
    # Precision rises with the specificity and with the prevalence. The specificities at all the
    # thresholds are moved together.
    _, specificity_evidence, prevalence_evidence = tests.evidence
    sources: dict[Source, Evidence] = {
        "controls": specificity_evidence,
        "prevalence": prevalence_evidence,
    }
    for source, evidence in sources.items():
        smaller = evidence
        if effects[source] is not ONE:
            gather[f"{source}_effect"] = to_expr(effects[source], "effect")
            effect = opaque(pl.field(f"{source}_effect"))
            assert isinstance(evidence, Counted)
            smaller = replace(
                evidence, hits=evidence.hits / effect, misses=evidence.misses / effect
            )
        limits = smaller.ends(confidence)
        for end, limit in (("low", limits.lower), ("high", limits.upper)):
            moved = tests.moved({evidence: limit})
            summaries[f"{end}_{source}"] = positives.mean(_precision(moved))
    found = summarise_as_terms([gather, *later_steps], summaries)

    estimate = found["estimate"]
    variance = found["variance"] * effects["cases"]
    # The positives give Wilson's limits for a proportion with that variance. If it is 0, the
    # proportion is taken to be of the number of positives.
    size = either(
        variance > ROUNDING**2,
        effective_size(Share.of(estimate), variance),
        found["positives"] / effects["cases"],
    )
    moved_to = {source: (found[f"low_{source}"], found[f"high_{source}"]) for source in sources}
    moved_to["cases"] = wilson(estimate * size, (1 - estimate) * size, confidence)
    correlations = {} if clustered is None else clustered.correlations(sampled)
    drop = _combined(
        {source: estimate - low for source, (low, _) in moved_to.items()}, correlations
    )
    rise = _combined({source: up - estimate for source, (_, up) in moved_to.items()}, correlations)
    known = [variance.is_known(), found["low_controls"].is_known()]
    if prevalence is not None and prevalence.limits is not None:
        known.append(prevalence.evidence.known)
    return bounded_interval(defined(estimate), (estimate - drop, estimate + rise), (0, 1), *known)


def steps_to_precisions(
    rows: Rows, prevalence: GroupPrevalence | None, suffix: str = ""
) -> list[Fields]:
    """Return the steps from sorted classes to `tp`, `fp` and `precision` at each positive's score.

    The suffix is as in `class_lists`, and ends those names too.
    """
    positives, negatives = class_lists(rows, suffix)
    tp, fp = f"tp{suffix}", f"fp{suffix}"
    tests = _test_at_each_threshold(rows, list_items(tp), list_items(fp), prevalence, suffix)
    return [
        {
            tp: positives.size_at_least(positives.scores).implode(),
            fp: negatives.size_at_least(positives.scores).implode(),
        },
        {f"precision{suffix}": _precision(tests).implode()},
    ]


def influences(rows: Rows, suffix: str = "") -> tuple[pl.Expr, pl.Expr]:
    """Return what each positive, and each negative, adds to the sum of the precisions.

    A positive adds its own precision. It is also one more true positive at each threshold up to its
    own, and the slope of precision in tp is precision * (1 - precision) / tp. A negative is one
    more false positive at those, where the slope is -precision * (1 - precision) / fp.
    """
    positives, negatives = class_lists(rows, suffix)
    tp, fp, precision = (list_items(name + suffix) for name in ("tp", "fp", "precision"))
    in_tp = precision * (1 - precision) / tp
    in_fp = pl.when(fp > 0).then(-precision * (1 - precision) / fp).otherwise(0.0)
    return (
        precision + _sum_up_to(positives.scores, positives, in_tp),
        _sum_up_to(negatives.scores, positives, in_fp),
    )


def _influences_by_class(
    rows: Rows, score: pl.Expr, prevalence: GroupPrevalence | None
) -> ClassMeans:
    """Return how the rows' influences on the average precision go together in their clusters."""
    steps = [*_gather(rows, score, prevalence), *steps_to_precisions(rows, prevalence)]
    _, means = summarise_classes(steps, {}, class_lists(rows), influences(rows))
    return means


def _gather(rows: Rows, score: pl.Expr, prevalence: GroupPrevalence | None) -> list[Fields]:
    """Return the first steps, which give both classes, sorted, and any prevalence."""
    return sorted_classes(rows, score, None if prevalence is None else prevalence.as_fields())


def _test_at_each_threshold(
    rows: Rows, tp: pl.Expr, fp: pl.Expr, prevalence: GroupPrevalence | None, suffix: str = ""
) -> Test:
    """Return a test with a row for each threshold, from the true and false positives there."""
    positives, negatives = class_lists(rows, suffix)
    cells = [opaque(tp), opaque(fp), opaque(positives.size - tp), opaque(negatives.size - fp)]
    variances = []
    if rows.sampling.has_sampling_weights:
        # A cell's sum of squared weights is taken as its size times its class's Σw² / Σw.
        positive_weight = opaque(positives.size / positives.effective_size)
        negative_weight = opaque(negatives.size / negatives.effective_size)
        weights = [positive_weight, negative_weight, positive_weight, negative_weight]
        variances = [cell * weight for cell, weight in zip(cells, weights, strict=True)]
    tests = from_cells(cells, variances, strict=True)
    if prevalence is None:
        return tests
    return prevalence.from_fields().apply_to(tests)


def _precision(tests: Test) -> pl.Expr:
    """Return the precision at each threshold. Undefined is NaN, because a sum would skip null."""
    return to_expr(METRICS["ppv"].term(tests), "ppv").fill_null(math.nan)


def _sum_up_to(scores: pl.Expr, positives: ClassList, slope: pl.Expr) -> pl.Expr:
    """For each score, sum the slopes at the thresholds that it reaches, with all that tie."""
    up_to_each_threshold = pl.lit(0.0).append(positives.weighted(slope).cum_sum())
    return up_to_each_threshold.gather(positives.scores.search_sorted(scores, "right"))


def _combined(
    distances: dict[Source, Term], correlations: dict[tuple[Source, Source], Term]
) -> Term:
    """Add the sources' distances as standard errors add."""
    parts = [distance.squared() for distance in distances.values()]
    for (first, second), correlation in correlations.items():
        parts.append(2 * correlation * distances[first] * distances[second])
    return abs(total(parts)).sqrt()
