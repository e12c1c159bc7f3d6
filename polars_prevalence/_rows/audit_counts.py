"""Count an audit's rows by prediction: all of them, and the cases and controls that were found."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping, Sequence

import polars as pl

from polars_prevalence._evidence.audits import AuditCounts
from polars_prevalence._evidence.strata import summands
from polars_prevalence._graph.terms import Term, opaque
from polars_prevalence._rows.label_rule import Labels
from polars_prevalence._rows.list_struct import Fields, list_items, summarise_as_terms
from polars_prevalence._rows.rows import Rows, as_term
from polars_prevalence._rows.sorted_runs import ends_run, sums_of_runs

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
    sorted_labels = [list_items(name) for name in labels]
    weight = None if rows.sampling.weight is None else list_items("weight")

    # The fields of all the groups stand in one struct, so each name starts with its group's number.
    of_each_stratum = {}
    of_all_strata = {}
    for group, calls in enumerate(groups):
        for name, truth in _TRUTHS.items():
            added = _counted(truth, calls, sorted_labels, weight).cast(pl.Float64).fill_null(0)
            counts = sums_of_runs(added, list_items("is_last"))
            of_each_stratum[f"{group}_{name}"] = counts.implode()
        size, cases, controls = (opaque(list_items(f"{group}_{name}")) for name in _TRUTHS)
        for name, summand in summands(cases, controls, size).items():
            of_all_strata[f"{group}_{name}"] = summand.sum()

    steps = [*_sort_by_stratum(labels | rows.sampling.columns), of_each_stratum]
    found = summarise_as_terms(steps, of_all_strata)
    return [AuditCounts.from_sums(_of_group(found, group)) for group in range(len(groups))]


def _of_group(sums: Mapping[str, Term], group: int) -> dict[str, Term]:
    """Return one group's sums, without its number in their names."""
    prefix = f"{group}_"
    return {name.removeprefix(prefix): sums[name] for name in sums if name.startswith(prefix)}


def _sort_by_stratum(columns: Fields) -> list[Fields]:
    """Return the steps that sort the columns by `stratum`, and mark where each stratum ends."""

    def column(name: str) -> pl.Expr:
        return list_items("rows").struct.field(name)

    rows = pl.struct(values.alias(name) for name, values in columns.items())
    return [
        {"rows": rows.implode()},  # a struct repeats a literal for every row
        {"order": column("stratum").arg_sort().implode()},
        {name: column(name).gather(list_items("order")).implode() for name in columns},
        {"is_last": ends_run(list_items("stratum")).implode()},
    ]
