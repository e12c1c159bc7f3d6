"""Count an audit's rows by prediction: all of them, and the cases and controls that were found."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from polars_prevalence._evidence.audits import AuditCounts
from polars_prevalence._evidence.strata import summands
from polars_prevalence._graph.terms import Term, opaque
from polars_prevalence._rows.cluster_sums import gather_patterns, unit_totals
from polars_prevalence._rows.label_rule import Labels
from polars_prevalence._rows.list_struct import list_items, summarise_as_terms
from polars_prevalence._rows.rows import Rows
from polars_prevalence._rows.sampling import STRATUM

# The truth of the rows in each field of `AuditCounts`. None stands for any, or none.
_TRUTHS = {"rows": None, "cases": True, "controls": False}


def count_groups(
    rows: Rows, predictions: Sequence[Labels], groups: Sequence[Sequence[bool]]
) -> list[AuditCounts]:
    """Count some groups of rows. A group is given by the value of each prediction in it.

    With strata, each group is counted in each stratum, and the strata are then merged.
    """
    if rows.sampling.stratum is None:
        return [
            AuditCounts._make(
                rows.count((truth, *calls), *predictions) for truth in _TRUTHS.values()
            )
            for calls in groups
        ]

    # The fields of all the groups stand in one struct, so each name starts with its group's number.
    patterns = {
        f"{group}_{name}": (truth, *calls)
        for group, calls in enumerate(groups)
        for name, truth in _TRUTHS.items()
    }
    table, matches = gather_patterns(rows.sampling, rows.with_calls(*predictions), patterns)
    counts = {name: list_items(name) for name in patterns}
    strata = unit_totals(table, matches).sum_by([STRATUM], counts)

    of_all_strata = {}
    for group in range(len(groups)):
        size, cases, controls = (opaque(counts[f"{group}_{name}"]) for name in _TRUTHS)
        for name, summand in summands(cases, controls, size).items():
            of_all_strata[f"{group}_{name}"] = summand.sum()
    found = summarise_as_terms(strata.steps, of_all_strata)
    return [AuditCounts.from_sums(_of_group(found, group)) for group in range(len(groups))]


def _of_group(sums: Mapping[str, Term], group: int) -> dict[str, Term]:
    """Return one group's sums, without its number in their names."""
    prefix = f"{group}_"
    return {name.removeprefix(prefix): sums[name] for name in sums if name.startswith(prefix)}
