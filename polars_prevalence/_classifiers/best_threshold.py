"""`best_threshold`: the row of a sweep that a rule picks."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from polars_prevalence._catalogues.plan import ScorePlan
from polars_prevalence._catalogues.planning import plan_scores
from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._catalogues.score_request import ScoreRequest
from polars_prevalence._classifiers.sweep import LOWER_IS_POSITIVE
from polars_prevalence._errors import OptionError
from polars_prevalence._evidence.count_table import CLUSTER_COLUMNS
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.proportions import normal_quantile
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._graph.terms import Term, from_column
from polars_prevalence._limits.methods import Method
from polars_prevalence._limits.requests import MetricRequest, numeric_metric
from polars_prevalence._limits.verdicts import Bar, Bars, named_bars, read_bar
from polars_prevalence._metrics.parsing import NamedMetric
from polars_prevalence._rows.cluster_evidence import evidence_when_nothing_is_called
from polars_prevalence._tables.columns import require_columns
from polars_prevalence._tables.frames import frame_function
from polars_prevalence._tables.groups import By, Groups
from polars_prevalence._tables.naming import temporary_prefix
from polars_prevalence._tables.roles import COUNTS, LIMITS, VARIANCE_OF, Role, Roles

_TIE = 1e-12
_WIDENING = 1.4  # of the normal quantile, for figures at a chosen threshold; set by simulation


@frame_function
def best_threshold(
    curve: pl.LazyFrame,
    maximize: NamedMetric | None = None,
    *,
    minimize: NamedMetric | None = None,
    at_least: Bars | None = None,
    at_most: Bars | None = None,
    prevalence: Prevalence = None,
    confidence: float | None = None,
    method: Method | None = None,
    by: By = None,
) -> pl.LazyFrame:
    """The row of a sweep that maximises, or minimises, one metric while others stay within limits.

    The result has one row for each group (and each prevalence, if there are several), in the order
    of the curve, with the metrics named here appended. Ties within 1e-12 go to the higher
    threshold. A group where no threshold qualifies keeps a row of nulls. Where calling nothing
    positive qualifies too, and is strictly better than any threshold, the threshold is ``inf``.
    For a sweep with `lower_is_positive`, ties go to the lower threshold, and that one is ``-inf``.

    Parameters
    ----------
    curve
        The result of `sweep`.
    maximize, minimize
        One of them: a metric's name, such as ``"recall"`` or ``"expected_cost(5, 100)"``.
    at_least, at_most
        Floors and ceilings, as in ``{"ppv": 0.5}``.
    prevalence
        As in `score`.
    confidence
        Add limits, and judge floors and ceilings as a verdict does: the whole interval must meet
        them. The best of many thresholds is partly the luckiest, so the limits in the result are
        about 1.4 times as wide as those of `score`, but reach past no floor or ceiling.
    method
        For those limits, where it suits.
    by
        The columns that the sweep was grouped by. ``[]`` takes the best row of all the groups.
        Otherwise it raises for a group that holds several curves: one in which a threshold
        repeats, or whose positive calls both rise and fall as the threshold rises.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [1, 1, 0, 1, 0, 0], "s": [0.9, 0.8, 0.7, 0.6, 0.5, 0.4]})
    >>> curve = pp.sweep(rows, "y", "s")
    >>> best = pp.best_threshold(curve, "recall", at_least={"ppv": 0.5}, prevalence=0.01)
    >>> best.select("threshold", "recall").row(0)
    (0.8, 0.666...)
    """
    if bool(maximize) == bool(minimize):
        raise OptionError("give one of `maximize=` and `minimize=`")
    objective = numeric_metric(maximize or minimize or "")
    bars = read_bars(at_least, at_most)
    has_ceiling = any(bar.figure == objective.column and not bar.wants_high for _, bar in bars)
    if maximize and objective.entry.best == "low" and not has_ceiling:
        raise OptionError(f"{maximize} is better when low, so give it as `minimize=`")
    schema = curve.collect_schema()
    require_columns(schema, "the curve must come from pp.sweep", ["threshold"])
    require_columns(
        schema, "a floor or ceiling", [value for *_, value in named_bars(at_least, at_most)]
    )
    swept_by = schema.names()[: schema.names().index("threshold")]

    groups = Groups(curve, by)
    named_keys = {
        name: pl.col(key).alias(name) for key, name in zip(groups.keys, groups.names, strict=True)
    }
    curve = curve.with_columns(groups.exprs).with_columns(named_keys.values())
    calls_nothing = f"{temporary_prefix(schema)}calls_nothing"
    candidates = _with_rows_that_call_nothing(curve, groups, swept_by, calls_nothing)
    request = ScoreRequest(
        metrics=[objective, *(metric for metric, _ in bars)],
        prevalence=prevalence,
        confidence=confidence,
        method=method,
    )
    plan = plan_scores(
        candidates, replace(request, confidence=confidence_after_choice(request.confidence))
    )

    # Every threshold gets only what the choice needs, and the chosen ones get the results.
    merit = _term_of(plan, objective.column)
    merit_column = f"{plan.prefix}merit"
    if confidence is None or not bars:
        judged = [_term_of(plan, bar.figure) for _, bar in bars]
    else:
        judged = _judged_limits(candidates, request, bars, plan.prefix)
    judged_by_name = {f"{plan.prefix}judged{number}": term for number, term in enumerate(judged)}
    scored = _with_only(plan, {merit_column: 0 - merit if minimize else merit, **judged_by_name})
    meets_bars = [
        to_expr(bar.is_met(from_column(name)), "is_met")
        for name, (_, bar) in zip(judged_by_name, bars, strict=True)
    ]

    # One row is chosen for each group in each scenario.
    # Windows and joins need a key, so without either a constant stands in.
    has_keys = bool(groups.keys or plan.scenario_columns)
    scenarios = Groups(scored, plan.scenario_columns if has_keys else pl.lit(True))
    scored = scored.with_columns(scenarios.exprs)
    keys = [*groups.keys, *scenarios.keys]
    qualifying = scored.filter(pl.col(merit_column).is_not_null(), *meets_bars)
    best = _best_rows(qualifying, keys, pl.col(merit_column), calls_nothing)
    best = replace(plan, source=best, scenarios=None, order=[*plan.order, *scenarios.keys]).lazy()
    best = best.with_columns(limits_within_bars(plan.results, [bar for _, bar in bars]))

    # The join keeps a row of nulls for a group in which no threshold qualifies.
    scenario_labels = [column(name) for name in plan.scenario_columns]
    every_group = scored.select(*keys, *scenario_labels).unique(keys, maintain_order=True)
    if by is None or groups.keys:
        every_group = _refuse_merged_curves(every_group, curve, groups, swept_by)
    result = every_group.join(
        best, on=keys, how="left", nulls_equal=True, maintain_order="left", suffix=calls_nothing
    )
    shown = [name for name in plan.order if name not in (calls_nothing, *groups.keys)]
    return result.select(named_keys.get(name, column(name)) for name in shown)


def confidence_after_choice(confidence: float | None) -> float | None:
    """Return the level at which to compute limits at a threshold that the same rows chose.

    The best of many thresholds is partly the luckiest. Limits at this higher level hold as often
    as `confidence` says: 0.95 becomes 0.994.
    """
    if confidence is None:
        return None
    z = _WIDENING * normal_quantile(confidence)
    return min(math.erf(z / math.sqrt(2)), math.nextafter(1, 0))


def limits_within_bars(columns: Mapping[str, str], bars: Iterable[Bar]) -> list[pl.Expr]:
    """Return the widened limits of a chosen threshold, cut off at the bars that it has passed.

    Passing a bar shows, at the stated confidence, that the figure lies on the right side of it.
    `columns` leads from the usual name of each result to its column.
    """
    limits: dict[str, pl.Expr] = {}
    for bar in bars:
        value = to_expr(bar.value, "bar")
        for figure in (bar.figure, f"{bar.figure}_prediction"):
            name = columns.get(bar._replace(figure=figure).column(by_limit=True))
            if name is not None:
                limit = limits.get(name, column(name))
                limits[name] = (
                    limit.clip(value, None) if bar.wants_high else limit.clip(None, value)
                )
    return list(limits.values())


def _term_of(plan: ScorePlan, usual_name: str) -> Term:
    """Return a result of a plan, which may be one of the curve's own columns."""
    name = plan.results[usual_name]
    return plan.terms[name] if name in plan.terms else from_column(name)


class _InNewSetting(MetricRequest):
    """A metric with the limits that a verdict judges: for a pooled row, its prediction limits."""

    def terms(self, test: Test, confidence: float | None, method: str | None) -> tuple[Term, ...]:
        return super().terms(test.in_new_setting, confidence, method)


def _judged_limits(
    candidates: pl.LazyFrame,
    request: ScoreRequest,
    bars: Sequence[tuple[MetricRequest, Bar]],
    prefix: str,
) -> list[Term]:
    """Return the limit that must meet each bar, at the request's own confidence."""
    metrics = [_InNewSetting(*metric._replace(column=prefix + metric.column)) for metric, _ in bars]
    plan = plan_scores(candidates, replace(request, metrics=metrics))
    return [_term_of(plan, prefix + bar.column(by_limit=True)) for _, bar in bars]


def _with_only(plan: ScorePlan, terms: Mapping[str, Term]) -> pl.LazyFrame:
    """Return a plan's rows in each scenario, with these terms in place of its results."""
    inputs = plan.source.collect_schema().names()
    if plan.scenarios is not None:
        inputs += plan.scenarios.collect_schema().names()
    labels = {name: plan.terms[name] for name in plan.scenario_columns if name in plan.terms}
    return replace(plan, terms=labels, order=list(dict.fromkeys([*inputs, *labels]))).lazy(terms)


def read_bars(at_least: Bars | None, at_most: Bars | None) -> list[tuple[MetricRequest, Bar]]:
    """Check the floors and the ceilings, and return each with its metric."""
    bars = []
    for option, name, value in named_bars(at_least, at_most):
        metric = numeric_metric(name)
        bars.append((metric, read_bar(option, metric.column, metric.entry.range, value)))
    return bars


def _refuse_merged_curves(
    rows: pl.LazyFrame, curve: pl.LazyFrame, groups: Groups, swept_by: list[str]
) -> pl.LazyFrame:
    """Return some rows of the groups, in a query that raises if a group has several curves."""
    columns = {"threshold": pl.col("threshold")}
    cells = Roles(curve.collect_schema()).all_of(COUNTS)
    if cells is not None:
        tp, fp, _, _ = (column(name).cast(pl.Float64) for name in cells.values())
        columns["calls"] = tp + fp
    points = curve.select(*groups.keys, **columns).drop_nulls("threshold")
    thresholds = pl.col("threshold")
    calls = pl.col("calls")

    # Sorting is slow, and a group that runs as `sweep` leaves it is one curve.
    earlier = thresholds.shift()
    is_reversed = LOWER_IS_POSITIVE in curve.collect_schema()
    follows = thresholds > earlier if is_reversed else thresholds < earlier
    if cells is not None:
        follows &= calls >= calls.shift()
    if groups.keys:
        orders = points.group_by(groups.keys).agg(is_in_order=follows.all())
        others = orders.filter(~pl.col("is_in_order"))
        points = others.join(points, on=groups.keys, nulls_equal=True)
        calls = calls.sort_by(thresholds)
        thresholds = thresholds.sort()
    else:
        points = points.filter(~follows.all()).sort(thresholds)

    is_merged = (thresholds.diff() == 0).any()
    if cells is not None:
        # Two models' continuous scores share no threshold, but their counts do not fit together.
        steps = calls.diff()
        is_merged |= (steps.max() > 0) & (steps.min() < 0)

    wanted = list(dict.fromkeys([*groups.names, *swept_by]))
    remedy = "name in `by=` every column that tells them apart"
    if wanted != groups.names:
        remedy += f", as in `by={wanted}`"
    refusal = fail_where(
        is_merged,
        "several curves are mixed in one group, since a threshold repeats or the counts do not "
        f"follow it: {remedy}, or give `by=[]` for the best row of them all",
    )
    # A join needs a key, so without groups a constant stands in.
    keys = [pl.col(key) for key in groups.keys] or [pl.lit(True)]
    merged = groups.aggregate(points, refusal.is_not_null().alias("is_merged")).filter("is_merged")
    return rows.join(merged, on=keys, how="anti", nulls_equal=True, maintain_order="left")


def _best_rows(
    qualifying: pl.LazyFrame, keys: list[str], merit: pl.Expr, calls_nothing: str
) -> pl.LazyFrame:
    """Return each group's row of highest merit. A tie goes to the strictest real threshold."""
    strictness = pl.col("threshold") * _direction(qualifying)
    # This is null for a group in which no real threshold qualifies, which thus loses all its rows.
    best_real_merit = pl.when(~pl.col(calls_nothing)).then(merit).max().over(keys)
    return (
        qualifying.filter(merit >= best_real_merit - _TIE)
        .filter(merit >= merit.max().over(keys) - _TIE)
        .sort(calls_nothing, strictness, descending=[False, True], maintain_order=True)
        .unique(keys, keep="first", maintain_order=True)
    )


def _direction(curve: pl.LazyFrame) -> pl.Expr:
    """Return 1 where a higher threshold calls fewer rows positive, and otherwise -1."""
    if LOWER_IS_POSITIVE not in curve.collect_schema():
        return pl.lit(1)
    # A sweep that was saved as CSV may come back with text here.
    is_reversed = pl.col(LOWER_IS_POSITIVE).cast(pl.String).str.to_lowercase().is_in(["true", "1"])
    return pl.when(is_reversed).then(-1).otherwise(1)


def _with_rows_that_call_nothing(
    curve: pl.LazyFrame, groups: Groups, swept_by: list[str], marker: str
) -> pl.LazyFrame:
    """Append a row for each group with an infinite threshold, which calls nothing positive.

    The Boolean column `marker` is true for the new rows. A curve without counts gets none.
    """
    schema = curve.collect_schema()
    roles = Roles(schema)
    marked = curve.with_columns(pl.lit(False).alias(marker))
    cells = roles.all_of(COUNTS)
    if cells is None:
        return marked
    counts = _all_called_negative(cells)
    variances = roles.all_of(VARIANCE_OF)
    if variances is not None:
        counts += _all_called_negative(variances)
    if all(name in schema for name in CLUSTER_COLUMNS):
        counts += evidence_when_nothing_is_called()
    if LOWER_IS_POSITIVE in schema:
        counts.append(pl.col(LOWER_IS_POSITIVE))
    prevalence_columns = [roles[role] for role in (Role.PREVALENCE, *LIMITS[Role.PREVALENCE])]
    copied = dict.fromkeys([*groups.keys, *swept_by, *groups.names, *prevalence_columns])

    direction = _direction(curve)
    strictness = pl.col("threshold")
    if LOWER_IS_POSITIVE in schema:
        strictness *= direction
    top = curve.filter(strictness == groups.within(strictness.max()))
    # An infinite score reaches even an infinite threshold, so its group gets no such row.
    top = top.filter(strictness < math.inf)
    new_rows = top.select(
        *(column(name) for name in copied if name is not None),
        *counts,
        pl.lit(True).alias(marker),
        threshold=direction * math.inf,
    )
    return pl.concat([marked, new_rows], how="diagonal_relaxed")


def _all_called_negative(cells: Mapping[Role, str]) -> list[pl.Expr]:
    """Return the four cells, under their own names, with every positive call turned negative."""
    tp, fp, fn, tn = (column(name) for name in cells.values())
    return [tp * 0, fp * 0, fn + tp, tn + fp]
