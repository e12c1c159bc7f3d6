"""The kinds of row that a table of tests can hold: counts, published rates and pooled rates.

One table may mix them. Each kind is a `Test` over the table's columns, with a condition for the
rows that it describes, and a row takes the first kind whose condition it meets. In a table
from `shrink`, each kind comes twice: as it is for the rows without priors, and then with them.

To add a kind of row:

1. Give each of its new columns a `Role`, in `_tables/roles/definitions.py`.
2. Write a function here that reads those columns and builds the `Test` from its evidence. If it
   describes only some rows, list it before the kind that the other rows fall back on. A variant of
   counts goes in `_kinds_from_counts`, and a variant of rates in `_kinds_from_rates`.
3. Add its roles to `columns_used`, so that the charts and the report carry them along.

No metric needs to know of it: `for_each_row` computes a metric for every kind.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from polars_prevalence._errors import PrevalenceError, UnavailableError, listing, warn
from polars_prevalence._evidence.clusters import CLUSTER_DEGREES, ClusterSums
from polars_prevalence._evidence.count_table import CASE_WEIGHT, CLUSTER_COLUMNS
from polars_prevalence._evidence.diagnostic_test import (
    NO_LIMITS,
    Test,
    from_cells,
    from_rates,
    from_rates_of_people,
)
from polars_prevalence._evidence.evidence import Published
from polars_prevalence._evidence.pooled import OPTIONAL, read_pooled
from polars_prevalence._evidence.priors import Prior, with_priors
from polars_prevalence._evidence.role_reader import RoleReader
from polars_prevalence._graph.checks import COUNT, FINITE, LIMIT, RATE, Domain, null_if_any_invalid
from polars_prevalence._graph.terms import UNKNOWN, Term, either, every, where
from polars_prevalence._metrics.state import Needs, needs_true_negatives
from polars_prevalence._tables.roles import (
    CELLS_OF,
    COUNTS,
    LEVELS,
    LIMIT_OF,
    LIMITS,
    POOLED,
    PRIOR_OF,
    PRIORS,
    RATES,
    SHARES_NOT_PEOPLE,
    SIZES,
    VARIANCE_OF,
    Role,
)

EVIDENCE_OF_ANOTHER_ROW = (
    "Columns such as 'tp_variance' describe the cells that stand beside them, so give each cell as "
    "a column's name. To add up rows with their evidence, use pp.from_columns(frame).sum()"
)
_OF_ANOTHER_KIND = (
    "to be summed, combined or compared, the rows must all have the same kind of evidence, and "
    "one lacks the counts, the priors or the model that the table has columns for: filter it out, "
    "or drop those columns"
)


class RowKind(NamedTuple):
    """One way to read a table's rows as tests."""

    test: Test
    rows: Term | None  # which rows it describes; None for all that no earlier kind took
    has_evidence: bool = True  # whether it has what a confidence interval needs
    as_studied: Test | None = None  # the test as its study found it, if `test` is shrunk or moved

    def computed(self, compute: Callable[[Test], tuple[Term, ...]]) -> tuple[Term, ...]:
        """Compute terms for this kind. A metric of a study's own counts takes `as_studied`."""
        try:
            return compute(self.test)
        except UnavailableError:
            if self.as_studied is None:
                raise
            return compute(self.as_studied)


def for_each_row(
    kinds: Sequence[RowKind], compute: Callable[[Test], tuple[Term, ...]]
) -> tuple[Term, ...]:
    """Compute terms for each kind of row, and merge them so that a row gets its own kind's.

    If the last kind lacks what `compute` needs, that is an error. If another kind lacks it, as
    rates lack the counts for chi-square, the rows of that kind are null.
    """
    merged = kinds[-1].computed(compute)
    # From the last kind to the first, so that the first condition that a row meets wins.
    for kind in reversed(kinds[:-1]):
        assert kind.rows is not None
        try:
            terms = kind.computed(compute)
        except UnavailableError:
            merged = tuple(where(~kind.rows, later) for later in merged)
        else:
            pairs = zip(terms, merged, strict=True)
            merged = tuple(either(kind.rows, term, later) for term, later in pairs)
    return merged


def other_kinds(kinds: Sequence[RowKind]) -> tuple[Term, str] | None:
    """Return whether each row is not of the last kind, and the reason to refuse it if so."""
    others = [either(kind.rows, 1, 0) > 0 for kind in kinds if kind.rows is not None]
    return (functools.reduce(operator.or_, others), _OF_ANOTHER_KIND) if others else None


def row_kinds(reader: RoleReader) -> list[RowKind]:
    """Return the kinds of row that a table's columns allow. The last takes all remaining rows."""
    priors = prior_columns(reader)
    if priors is None:
        return _observed_kinds(reader)
    # How far a prior moves a rate depends on the rate's evidence, so even an estimate needs that.
    return _kinds_with_priors(reader, priors, _observed_kinds(replace(reader, wants_limits=True)))


def _observed_kinds(reader: RoleReader) -> list[RowKind]:
    """Return the kinds of row as their studies found them, without any priors."""
    cells = reader.roles.all_of(COUNTS)
    rates = reader.roles.all_of(RATES)
    if cells and rates:
        return [*_kinds_without_counts(reader, cells, rates), *_kinds_from_counts(reader, cells)]
    if rates:
        return _kinds_from_rates(reader, rates, None)
    # Object and event detection have no true negatives.
    cells = cells or reader.roles.all_of((Role.TP, Role.FP, Role.FN))
    if cells:
        return _kinds_from_counts(reader, cells)
    raise reader.roles.missing_error()


def columns_used(reader: RoleReader) -> dict[Role, str]:
    """Return the column of each role that scoring with limits could read."""
    pooled_roles = pooled_columns(reader) or {}
    used = {}
    for role in (
        *COUNTS,
        *VARIANCE_OF,
        *LIMITS,
        *LIMIT_OF,
        *LEVELS.values(),
        *PRIORS,
        *pooled_roles,
        *size_columns(reader),
    ):
        name = reader.column_of(role)
        if name:
            used[role] = name
    return used


def pooled_columns(reader: RoleReader) -> dict[Role, str] | None:
    """Return the columns of the fitted model, if limits are wanted and the table is from `pool`."""
    if not (reader.wants_limits and reader.column_of(Role.LOGIT_COVARIANCE)):
        return None
    required = [role for role in POOLED if role not in OPTIONAL]
    columns = reader.all_or_none(required, "part of a pooled result", "the rest") or {}
    for role in OPTIONAL:
        name = reader.column_of(role)
        if name:
            columns[role] = name
    return columns


def prior_columns(reader: RoleReader) -> dict[Role, str] | None:
    """Return the four columns of priors, if the table is from `shrink`."""
    return reader.all_or_none(PRIORS, "the prior of one cell", "another's")


def _kinds_with_priors(
    reader: RoleReader, columns: dict[Role, str], observed: list[RowKind]
) -> list[RowKind]:
    """Split each kind in two: its rows without priors, which stay as they are, and the rest."""
    if Needs.TRUE_NEGATIVES not in observed[-1].test.has:
        raise needs_true_negatives("a table with priors")
    if not any(kind.has_evidence for kind in observed):
        raise PrevalenceError(
            f"the table has priors such as {columns[Role.TP_PRIOR]!r}, but no counts or limits to "
            "add them to: keep the columns that it was shrunk with, or drop the priors"
        )
    sensitivity, specificity = (_prior(reader, columns, rate) for rate in RATES)
    lacks_priors = ~(sensitivity.is_given | specificity.is_given)
    kinds = []
    for kind in observed:
        rows = lacks_priors if kind.rows is None else kind.rows & lacks_priors
        shrunk = with_priors(kind.test, sensitivity, specificity)
        kinds.append(kind._replace(rows=rows))
        kinds.append(kind._replace(test=shrunk, as_studied=kind.test))
    return kinds


def _prior(reader: RoleReader, columns: dict[Role, str], rate: Role) -> Prior:
    """Read a rate's prior. A row has none if both its counts are null or 0."""
    roles = [PRIOR_OF[cell] for cell in CELLS_OF[rate]]
    hits, misses = null_if_any_invalid([reader.read(role, columns[role], COUNT) for role in roles])
    # An invalid prior is given too, so that it raises or makes the rate null.
    is_empty = every(
        either(abs(reader.as_float(role, columns[role])) > 0, 0, 1) > 0 for role in roles
    )
    return Prior(hits, misses, is_given=~is_empty)


def _kinds_from_counts(reader: RoleReader, cells: dict[Role, str]) -> list[RowKind]:
    """Read rows of counts. If the cells are sums of weights, their variances are read too."""
    counts = [reader.read(role, name, COUNT) for role, name in cells.items()]
    variances = _cell_variances(reader, cells) if reader.wants_limits else []
    design = _design_terms(reader, variances) if reader.wants_limits else {}
    _require_own_cells(reader, cells, has_evidence=bool(variances))
    case_weight = design.pop(CASE_WEIGHT, None)
    clusters = ClusterSums(design) if design else None
    test = from_cells(
        counts, variances, clusters=clusters, case_weight=case_weight, strict=reader.strict
    )
    return [RowKind(test, None)]


def _require_own_cells(reader: RoleReader, cells: dict[Role, str], *, has_evidence: bool) -> None:
    """Raise if a cell is computed, while its evidence would be read from the table as it is."""
    for role, name in cells.items():
        if has_evidence and name in reader.roles.computed:
            raise PrevalenceError(f"{role} is an expression. {EVIDENCE_OF_ANOTHER_ROW}")


def design_columns(reader: RoleReader) -> list[str]:
    """Return the table's sums over clusters, and its weight of a case. Their names are fixed."""
    names = [CASE_WEIGHT] if CASE_WEIGHT in reader.schema else []
    if CLUSTER_DEGREES not in reader.schema:
        return names
    absent = [name for name in CLUSTER_COLUMNS if name not in reader.schema]
    if absent:
        raise PrevalenceError(
            f"the table has {CLUSTER_DEGREES!r} but not {listing(absent, 5)}: "
            "keep every column of `evidence()`"
        )
    return [*names, *CLUSTER_COLUMNS]


def _require_unswapped_cells(reader: RoleReader) -> None:
    """Raise if one cell is read from another's column, and the design's columns cannot follow."""
    names = design_columns(reader)
    for cell in COUNTS:
        name = reader.roles.given.get(cell)
        if names and name in COUNTS and name != cell:
            raise PrevalenceError(
                f"{cell} cannot be read from {name!r}, because {names[-1]!r} describes the cells "
                "as they were counted: count the rows again with the other `positive=`"
            )


def _design_terms(reader: RoleReader, variances: list[Term]) -> dict[str, Term]:
    """Read the `design_columns`, which go with the variances of the cells."""
    names = design_columns(reader)
    if names and not variances:
        raise PrevalenceError(
            f"the table has {names[-1]!r} but no 'tp_variance': keep every column of `evidence()`"
        )
    _require_unswapped_cells(reader)
    terms = {}
    for name in names:
        domain = COUNT if name == CASE_WEIGHT else FINITE  # a covariance may be negative
        terms[name] = reader.read(Role.TP_VARIANCE, name, domain, subject=repr(name))
    return terms


def _cell_variances(reader: RoleReader, cells: dict[Role, str]) -> list[Term]:
    """Return the variance of each cell, or an empty list if the cells are plain counts."""
    roles = [variance for variance, cell in VARIANCE_OF.items() if cell in cells]
    found = reader.all_or_none(roles, "the variance of a weighted cell", "another's") or {}
    variances = [reader.read(role, name, COUNT) for role, name in found.items()]
    if any(reader.has_unapplied_unit(role, name) for role, name in cells.items()):
        warn(SHARES_NOT_PEOPLE)
        return [UNKNOWN] * len(cells)
    return variances


def _kinds_without_counts(
    reader: RoleReader, cells: dict[Role, str], rates: dict[Role, str]
) -> list[RowKind]:
    """In a table with both counts and rates, read the rows that lack a count but have a rate."""
    lacks_a_count = ~every(reader.as_float(role, name).is_known() for role, name in cells.items())
    sensitivity, specificity = (
        reader.as_float(role, name, lacks_a_count) for role, name in rates.items()
    )
    uses_rates = sensitivity.is_known() | specificity.is_known()
    kinds = []
    for kind in _kinds_from_rates(reader, rates, lacks_a_count):
        rows = uses_rates if kind.rows is None else uses_rates & kind.rows
        kinds.append(kind._replace(rows=rows))
    return kinds


def _kinds_from_rates(
    reader: RoleReader, rates: dict[Role, str], rows: Term | None
) -> list[RowKind]:
    """Read rows of rates: with the limits printed beside them, or with the model of `pool`."""
    sensitivity, specificity = (reader.read(role, name, RATE, rows) for role, name in rates.items())
    sensitivity_limits = reader.limits(Role.SENSITIVITY, LIMIT, rows)
    specificity_limits = reader.limits(Role.SPECIFICITY, LIMIT, rows)
    pooled = pooled_columns(reader)
    published = from_rates(
        sensitivity,
        specificity,
        sensitivity_limits or NO_LIMITS,
        specificity_limits or NO_LIMITS,
        strict=reader.strict,
        levels=[reader.level_of_limits(rate) for rate in RATES],
    )
    if pooled is not None:
        return _kinds_from_pool(reader, pooled, published, rows)
    predictions = [reader.prediction_limits(rate) for rate in RATES] if reader.wants_limits else []
    if any(predictions):
        pairs = zip(cast("list[Published]", published.rate_evidence), predictions, strict=True)
        published = Test.of(
            *(replace(rate, prediction=new) for rate, new in pairs), strict=reader.strict
        )
    has_limits = sensitivity_limits is not None or specificity_limits is not None
    kinds = [RowKind(published, None, has_evidence=has_limits)]
    sizes = size_columns(reader)
    if not sizes:
        return kinds
    # A row without printed limits takes those of a study of its size.
    cases, controls = (reader.read(role, name, COUNT, rows) for role, name in sizes.items())
    is_sized = every(either(size > 0, 1, 0) > 0 for size in (cases, controls))
    for limit in (*(sensitivity_limits or ()), *(specificity_limits or ())):
        is_sized &= ~limit.is_known()
    sized = from_rates_of_people(sensitivity, specificity, cases, controls, strict=reader.strict)
    if has_limits:
        return [RowKind(sized, is_sized), *kinds]
    return [kinds[0]._replace(rows=~is_sized), RowKind(sized, None)]


def size_columns(reader: RoleReader) -> dict[Role, str]:
    """Return the columns of cases and controls, if they can give the limits of a table's rates.

    Beside a number of studies they cannot, since they are totals over studies that differ.
    """
    if not reader.wants_limits or reader.roles.all_of(COUNTS) or reader.roles.usual(Role.STUDIES):
        return {}
    sizes = reader.roles.all_of(SIZES) or {}
    are_people = all(
        reader.schema[name].is_numeric() and not reader.has_unapplied_unit(role, name)
        for role, name in sizes.items()
    )
    return sizes if are_people else {}


def _kinds_from_pool(
    reader: RoleReader, pooled: dict[Role, str], published: Test, rows: Term | None
) -> list[RowKind]:
    """Read a result of `pool`. A row without a number of studies is read as published rates."""

    def number(role: Role, domain: Domain) -> Term:
        return reader.read(role, pooled[role], domain, rows) if role in pooled else UNKNOWN

    quantile = reader.expr(pooled[Role.QUANTILE]) if Role.QUANTILE in pooled else None
    shares = [rate.share for rate in published.rate_evidence]
    fitted = read_pooled(shares, number, quantile, strict=reader.strict)
    lacks_studies = ~number(Role.STUDIES, COUNT).is_known()
    return [RowKind(published, lacks_studies), RowKind(fitted, None)]
