"""`best_threshold`: the row of a sweep that a rule picks."""

from __future__ import annotations

import math
from collections.abc import Mapping

import polars as pl

from polars_prevalence._catalogues.planning import plan_scores
from polars_prevalence._catalogues.requests import (
    ScoreRequest,
    numeric_metric,
)
from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._errors import OptionError, listing, warn
from polars_prevalence._graph.inputs import read
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._limits.intervals import bar_domain
from polars_prevalence._limits.methods import Method
from polars_prevalence._metrics.state import ROUNDING
from polars_prevalence._tables.columns import require_columns
from polars_prevalence._tables.frames import frame_function
from polars_prevalence._tables.groups import By, Groups
from polars_prevalence._tables.naming import temporary_prefix
from polars_prevalence._tables.roles import COUNTS, LIMITS, VARIANCE_OF, Role, Roles

_TIE = 1e-12


@frame_function
def best_threshold(
    curve: pl.LazyFrame,
    maximize: str | None = None,
    *,
    minimize: str | None = None,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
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
        Apply floors to the lower limit, and ceilings to the upper. Scanning many thresholds
        weakens the stated level, so confirm the choice on fresh rows.
    method
        For those limits, where it suits.
    by
        The columns that the sweep was grouped by. ``[]`` takes the best row of all the groups.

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
    schema = curve.collect_schema()
    require_columns(schema, "the curve must come from pp.sweep", ["threshold"])
    leading = schema.names()[: schema.names().index("threshold")]
    if by is None and leading:
        warn(
            f"the sweep seems grouped by {listing(leading)}, but this is the best row of all the "
            f"groups: give `by={leading}` for one row each, or `by=[]` if that is meant"
        )
    groups, goal = Groups(curve, by), numeric_metric(str(maximize or minimize))
    bars = [(numeric_metric(m), bar, "at_least") for m, bar in (at_least or {}).items()]
    bars += [(numeric_metric(m), bar, "at_most") for m, bar in (at_most or {}).items()]
    request = ScoreRequest(
        metrics=[goal, *(item for item, _, _ in bars)],
        prevalence=prevalence,
        confidence=confidence,
        method=method,
    )
    curve = curve.with_columns(groups.exprs)
    curve = curve.with_columns(
        pl.col(k).alias(n) for k, n in zip(groups.keys, groups.names, strict=True)
    )
    idle = f"{temporary_prefix(schema)}idle"
    plan = plan_scores(_with_idle_rows(curve, groups, [*leading, *groups.names], idle), request)
    value = column(plan.results[goal.column]) * (1 if maximize else -1)
    conditions = [value.is_not_null()]
    for item, bar, role in bars:
        limit = to_expr(read(bar, f"{role} for {item.column}", bar_domain(item.entry)), role)
        end = "" if confidence is None else "_lower" if role == "at_least" else "_upper"
        found = column(plan.results[item.column + end])
        conditions.append(
            found >= limit - ROUNDING if role == "at_least" else found <= limit + ROUNDING
        )

    cases = Groups(plan.lazy(), [*groups.keys, *plan.scenario_columns] or pl.lit(True))
    scored = plan.lazy().with_columns(cases.exprs)
    labels = map(column, dict.fromkeys([*groups.names, *plan.scenario_columns]))
    everyone = scored.select(*cases.keys, *labels).unique(cases.keys, maintain_order=True)
    best = (
        scored.filter(conditions)
        .filter(cases.within((~pl.col(idle)).any()), value >= cases.within(value.max()) - _TIE)
        .sort(idle, "threshold", descending=[False, True], maintain_order=True)
        .unique(cases.keys, keep="first", maintain_order=True)
    )
    joined = everyone.join(
        best, on=cases.keys, how="left", nulls_equal=True, maintain_order="left", suffix=idle
    )
    return joined.select(column(name) for name in plan.order if name not in (idle, *groups.keys))


def _with_idle_rows(
    curve: pl.LazyFrame, groups: Groups, labels: list[str], idle: str
) -> pl.LazyFrame:
    """The curve, then a row for each group in which nothing is called positive."""
    roles = Roles(curve.collect_schema())
    marked, cells = curve.with_columns(pl.lit(False).alias(idle)), roles.all_of(COUNTS)
    if cells is None:
        return marked
    values = []
    for table in filter(None, (cells, roles.all_of(VARIANCE_OF))):
        tp, fp, fn, tn = map(column, table.values())
        values += [tp * 0, fp * 0, fn + tp, tn + fp]
    place = [roles[role] for role in (Role.PREVALENCE, *LIMITS[Role.PREVALENCE])]
    kept = map(column, dict.fromkeys(filter(None, [*groups.keys, *labels, *place])))
    threshold = pl.col("threshold")
    # An infinite score reaches even an infinite threshold.
    top = curve.filter(threshold == groups.within(threshold.max()), threshold < math.inf)
    rows = top.select(*kept, *values, pl.lit(True).alias(idle), threshold=math.inf)
    return pl.concat([marked, rows], how="diagonal_relaxed")
