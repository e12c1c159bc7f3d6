"""Count an audit's rows by prediction: all of them, and the cases and controls that were found."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

import polars as pl

from polars_prevalence._expressions.cluster_sums import _ends_run, _sums_of_runs
from polars_prevalence._expressions.label_rule import Labels
from polars_prevalence._expressions.list_struct import Fields, list_items, summarise_as_terms
from polars_prevalence._expressions.rows import Rows, as_term
from polars_prevalence._graph.terms import opaque
from polars_prevalence._limits.audits import AuditCounts
from polars_prevalence._limits.strata import summands

# The truth of the rows in each field of `AuditCounts`. None stands for any, or none.
_TRUTHS = {"rows": None, "cases": True, "controls": False}


def count_groups(
    rows: Rows, predictions: Sequence[Labels], groups: Sequence[Sequence[bool]]
) -> list[AuditCounts]:
    """Count some groups of rows. A group is given by the value of each prediction in it."""
    if rows.sampling.stratum is not None:
        return _count_by_stratum(rows, predictions, groups)

    def count(calls: Sequence[bool], truth: bool | None, *labels: pl.Expr) -> pl.Expr:
        return _counted(truth, calls, labels, rows.sampling.weight).sum()

    return [
        AuditCounts._make(
            as_term(
                rows.with_letter_case_rule(functools.partial(count, calls, truth), *predictions)
            )
            for truth in _TRUTHS.values()
        )
        for calls in groups
    ]


def _counted(
    truth: bool | None, calls: Sequence[bool], labels: Sequence[pl.Expr], weight: pl.Expr | None
) -> pl.Expr:
    """Return what each row adds to a count. `labels` has its truth, and then its predictions."""
    conditions = [
        column if wanted else ~column
        for column, wanted in zip(labels, (truth, *calls), strict=True)
        if wanted is not None
    ]
    matches = functools.reduce(operator.and_, conditions)
    return matches if weight is None else pl.when(matches).then(weight)


def _count_by_stratum(
    rows: Rows, predictions: Sequence[Labels], groups: Sequence[Sequence[bool]]
) -> list[AuditCounts]:
    """Count each group in each stratum, and merge the strata. The rows are read and sorted once."""
    labels = {"truth": rows.truth}
    for number, prediction in enumerate(predictions):
        labels[f"call{number}"] = rows.with_letter_case_rule(lambda _, call: call, prediction)
    columns = labels | rows.sampling.columns

    def column(name: str) -> pl.Expr:
        return list_items("rows").struct.field(name)

    steps: list[Fields] = [
        {"rows": pl.struct(**columns).implode()},  # a struct repeats a literal for every row
        {"order": column("stratum").arg_sort().implode()},
        {name: column(name).gather(list_items("order")).implode() for name in columns},
        {"is_last": _ends_run(list_items("stratum")).implode()},
    ]
    weight = list_items("weight") if "weight" in columns else None

    of_each_stratum = {}
    sums = {}
    for group, calls in enumerate(groups):
        for name, truth in _TRUTHS.items():
            added = _counted(truth, calls, [list_items(label) for label in labels], weight)
            added = added.cast(pl.Float64).fill_null(0)
            of_each_stratum[f"{name}{group}"] = _sums_of_runs(
                added, list_items("is_last")
            ).implode()
        size, cases, controls = (opaque(list_items(f"{name}{group}")) for name in _TRUTHS)
        for name, summand in summands(cases, controls, size).items():
            sums[f"{name}{group}"] = summand.sum()
    found = summarise_as_terms([*steps, of_each_stratum], sums)

    merged = []
    for group in range(len(groups)):
        suffix = str(group)
        own = {name.removesuffix(suffix): found[name] for name in found if name.endswith(suffix)}
        merged.append(AuditCounts.from_sums(own))
    return merged
