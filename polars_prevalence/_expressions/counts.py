"""`counts`: a test known by the four cells of a study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl
import polars.selectors as cs

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._evidence.clusters import CLUSTER_DEGREES, ClusterSums
from polars_prevalence._evidence.count_table import (
    CASE_WEIGHT,
    CLUSTER_COLUMNS,
    VARIANCES,
    CountTable,
)
from polars_prevalence._evidence.diagnostic_test import from_cells
from polars_prevalence._evidence.evidence import Counted
from polars_prevalence._evidence.mover import bounded_interval
from polars_prevalence._evidence.proportions import Limits
from polars_prevalence._evidence.row_kinds import EVIDENCE_OF_ANOTHER_ROW, RowKind, other_kinds
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.rates import Population
from polars_prevalence._graph import native
from polars_prevalence._graph.backends import to_expr
from polars_prevalence._graph.checks import COUNT
from polars_prevalence._graph.inputs import Input, as_expr, check_flags, read, read_confidence
from polars_prevalence._graph.polars_errors import adds_up_rows, fail_where
from polars_prevalence._graph.polars_ops import column, optional_column
from polars_prevalence._graph.terms import Term, aggregation, defined, opaque
from polars_prevalence._limits.surveys import is_possible, lang_reiczigel
from polars_prevalence._metrics.declaration import unavailable
from polars_prevalence._metrics.of_populations import CountMetrics
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._metrics.state import CELLS, Needs, needs_true_negatives
from polars_prevalence._rankings.group_prevalence import read_group_prevalence
from polars_prevalence._rows.roll_up import roll_up

_EVIDENCE_BESIDE = (
    "these counts are of rows with weights, clusters or strata, so their limits need the columns "
    "beside them: use pp.from_columns(frame), and its .sum() to add up rows"
)
_SEVERAL_PREVALENCES = (
    "prevalence must be the same in every row of a sum: group by it or, if the rows are of "
    "different people, give from_columns `columns={'prevalence': None}`"
)
_EVIDENCE_INSIDE = (
    "this struct has evidence of weights, clusters or strata, which its limits need: unnest it, "
    "and use pp.from_columns(frame)"
)


@dataclass(frozen=True, eq=False, repr=False)
class Counts(Population, CountMetrics):
    """A test known by its counts, at their own prevalence. Make one with `pp.counts`."""

    _stored_prevalence: tuple[Term, Limits | None] | None = None
    """The prevalence column of a stored table, and its limits. The test has been moved there."""

    def cells(self) -> list[pl.Expr]:
        """The counts, as expressions named `tp`, `fp`, `fn` and `tn`, with any evidence.

        Rows counted without weights give Int64, and everything else Float64. With ``tn=None``
        there are three.

        Four cells alone look like the counts of independent rows. So if the rows had sampling
        weights or clusters, more columns follow, which `pp.from_columns` and `pp.score` read:

        - ``tp_variance`` to ``tn_variance`` are each cell's sum of squared weights.
        - With clusters, 18 more say how much the cells vary between them: the number of clusters,
          their degrees of freedom, the ten covariances of the cells, and six sums of squared
          cluster sizes.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0], "call": [1, 1, 1], "w": [1, 1, 50]})
        >>> counts = pp.labels("y", "call", weight="w")
        >>> rows.select(counts.cells()).select("fp", "fp_variance").row(0)
        (50.0, 2500.0)
        """
        table = self._table("cells")
        if self._counted_from:  # counted afresh, because the terms have been cast to Float64
            counted = zip(CELLS, self._counted_from[0].cells(), strict=True)
            cells = [cell.alias(name) for name, cell in counted]
        else:
            cells = [to_expr(defined(table.cells[name]), name) for name in self._cell_names()]
        if table.variances is None:
            return cells
        terms = {VARIANCES[name]: table.variances[name] for name in self._cell_names()}
        if table.clusters is not None:
            terms |= {name: table.clusters.sums[name] for name in CLUSTER_COLUMNS}
        if table.case_weight is not None:
            terms[CASE_WEIGHT] = table.case_weight
        return [*cells, *[native.to_expr(defined(term), name) for name, term in terms.items()]]

    def evidence(self) -> list[pl.Expr]:
        """The variance columns, if `cells` has none: to stack plain counts with weighted ones."""
        table = self._table("evidence")
        if table.variances is not None:
            return []
        # Each row weighs 1, so a cell's sum of squares is its count.
        return [to_expr(defined(table.cells[name]), VARIANCES[name]) for name in self._cell_names()]

    def sum(self, *, disjoint: bool = False) -> Counts:
        """The counts of all the rows of a group, with their evidence.

        Its metrics and intervals are aggregations, for ``select``, ``agg``, ``over``, ``rolling``
        and ``group_by_dynamic``. They are what the rows behind the counts would give. A row that
        lacks a cell is left out. Rates, priors and the evidence of strata do not add, and are
        refused.

        Parameters
        ----------
        disjoint
            Says that no cluster is in two rows of a group. A table with clusters needs it, since
            a patient who was seen on two days would otherwise count as two.

        Examples
        --------
        >>> days = pl.DataFrame({"tp": [8, 9], "fp": [2, 1], "fn": [1, 2], "tn": [90, 95]})
        >>> days.select(pp.counts().sum().ppv()).item()
        0.85
        """
        check_flags(disjoint=disjoint)
        if self._counted_from or self._origin.function == "sum":
            raise PrevalenceError("these are the counts of all the rows already: leave out .sum()")
        table = self._table("sum")
        strict = self._state.strict
        origin = self._origin.then("sum", disjoint=disjoint or None)
        checks = []
        if strict and (refused := other_kinds(self._kinds)):
            # One check of the group is far quicker to plan than the one in each of `table`'s cells.
            is_other, reason = refused
            checks.append(aggregation(fail_where(native.to_expr(is_other, "other").any(), reason)))
            table = self._kinds[-1].test.counts or table
        names = self._cell_names()
        if self._stored_prevalence is None:
            test = roll_up(table, names, *checks, disjoint=disjoint, strict=strict)
            return Counts(test, _origin=origin)

        # A table of scenarios has the same people once for each prevalence.
        prevalence, limits = self._stored_prevalence
        varies = native.to_expr(defined(prevalence), "prevalence").n_unique() > 1
        checks.append(aggregation(fail_where(varies, _SEVERAL_PREVALENCES)))
        test = roll_up(table, names, *checks, disjoint=disjoint, strict=strict)
        moved = read_group_prevalence(prevalence, limits, strict=strict).apply_to(test)  # type: ignore[arg-type]
        return Counts(moved, _origin=origin, _kinds=(RowKind(moved, None, as_studied=test),))

    def _table(self, method: str) -> CountTable:
        """Return the counts, or raise because a stored table has none, or has priors too."""
        if self._state.counts is None:
            raise unavailable(method)
        for kind in self._kinds[-1:]:
            if kind.as_studied is not None and kind.as_studied.counts is not kind.test.counts:
                raise PrevalenceError(
                    f"{method} is not for a table with priors, which belong to each row as it is: "
                    "drop 'tp_prior' and the other three, and shrink the result again"
                )
        return self._state.counts

    def _cell_names(self) -> Sequence[str]:
        """Return tp, fp, fn and, if the test has true negatives, tn."""
        if Needs.TRUE_NEGATIVES in self._state.has:
            return CELLS
        return CELLS[:3]

    def true_prevalence_interval(
        self, *, positives: Input, tested: Input, confidence: float = 0.95
    ) -> pl.Expr:
        """The prevalence behind a survey's result, with limits that allow for three samples.

        The counts are the test's validation study; `positives` of `tested` is the survey. The
        estimate is `true_prevalence`, and the limits are Lang and Reiczigel's (2014). They are
        null if the survey contradicts the study, so that no prevalence from 0 to 1 lies in them.
        If the survey has fewer positives than the false positives alone should give, the estimate
        is 0. Their upper limit is then too low, so it is raised; likewise the lower limit near 1.

        Use this only where that method is asked for. Otherwise use `at_survey`, which gives the
        same estimate, and every other metric too.

        Examples
        --------
        >>> study = pp.counts(tp=90, fn=10, fp=5, tn=95)
        >>> pl.select(study.true_prevalence_interval(positives=200, tested=1000)).item()
        {'estimate': 0.176..., 'lower': 0.11..., 'upper': 0.22...}
        """
        confidence = read_confidence(confidence)
        sensitivity = self._state.sensitivity_evidence
        specificity = self._state.specificity_evidence
        if not (isinstance(sensitivity, Counted) and isinstance(specificity, Counted)):
            raise needs_true_negatives("true_prevalence_interval")
        survey = self._read_survey(positives, tested)
        estimate = METRICS["true_prevalence"].term(self._state, survey.share.rate)
        limits = lang_reiczigel(sensitivity, specificity, survey, confidence)
        interval = bounded_interval(estimate, limits, (0, 1), is_possible(*limits))
        return self._origin.guarded(interval.to_expr("true_prevalence"))


def counts(
    *,
    tp: Input = "tp",
    fp: Input = "fp",
    fn: Input = "fn",
    tn: Input | None = "tn",
    weighted: bool = False,
    strict: bool = True,
) -> Counts:
    """A test known by its counts, at their own prevalence.

    Parameters
    ----------
    tp, fp, fn, tn
        Each a column name, an expression or a number; fractions are valid. They are keywords,
        because tools disagree on their order. ``tn=None`` says that no true negatives exist.
    weighted
        Also read ``tp_variance`` and the other evidence of `Counts.cells`, which the frame must
        have. `pp.from_columns` does that unasked. With neither, such a table's intervals raise.
    strict
        An invalid value raises. With False, its row gives null.

    Examples
    --------
    >>> studies = pl.DataFrame({"tp": [90], "fn": [10], "fp": [5], "tn": [95]})
    >>> studies.select(pp.counts().mcc(), pp.counts(tn=None).f1()).row(0)
    (0.8510..., 0.9230...)
    """
    check_flags(weighted=weighted, strict=strict)
    inputs = {"tp": tp, "fp": fp, "fn": fn}
    if tn is not None:
        inputs["tn"] = tn
    cells = [read(value, name, COUNT, strict=strict) for name, value in inputs.items()]
    columns = {name: as_expr(value, name) for name, value in inputs.items()}
    origin = Origin("counts", {**inputs, "weighted": weighted or None})
    if not weighted:
        _refuse_sum_beside_cells(columns)
        origin = replace(origin, checks=_checks_for_evidence(columns))
        return Counts(from_cells(cells, strict=strict), _origin=origin)

    for name, cell in columns.items():
        if not cell.meta.is_column():
            raise PrevalenceError(f"{name} is not a column. {EVIDENCE_OF_ANOTHER_ROW}")

    def if_present(name: str) -> Term:
        return opaque(optional_column(name).cast(pl.Float64))

    sums = {name: if_present(name) for name in CLUSTER_COLUMNS}
    test = from_cells(
        cells,
        [read(VARIANCES[name], VARIANCES[name], COUNT, strict=strict) for name in inputs],
        clusters=ClusterSums(sums, may_be_absent=True),
        case_weight=if_present(CASE_WEIGHT),
        strict=strict,
    )
    return Counts(test, _origin=origin)


def counts_of_struct(struct: pl.Expr, *, true_negatives: bool, strict: bool) -> Counts:
    """Return the test whose counts are a struct's fields."""
    check_flags(true_negatives=true_negatives, strict=strict)
    struct = as_expr(struct, "the struct of counts")

    def if_present(name: str) -> pl.Expr:
        return struct.struct.field(f"^{name}$")

    def field(name: str) -> pl.Expr:
        remedy = "give `true_negatives=False`" if name == "tn" else "rename one"
        is_absent = ~pl.any_horizontal(if_present(name).is_null() | True, pl.lit(False))
        complaint = fail_where(is_absent, f"the struct has no field {name!r}: {remedy}")
        return pl.coalesce(if_present(name), complaint.cast(pl.Int8)).alias(name)

    names = CELLS if true_negatives else CELLS[:3]
    cells = [read(field(name), name, COUNT, strict=strict) for name in names]
    has_design = [if_present(VARIANCES[name]) != field(name) for name in names]
    has_design.append(if_present(CLUSTER_DEGREES).is_not_null())
    checks = [fail_where(rows.any(), _EVIDENCE_INSIDE) for rows in has_design]
    beside = {name: column(name) for name in names if name in struct.meta.root_names()}
    checks += _checks_for_evidence(beside)
    origin = Origin("confusion", {"struct": struct}, checks=tuple(checks))
    return Counts(from_cells(cells, strict=strict), _origin=origin)


def _refuse_sum_beside_cells(cells: Mapping[str, pl.Expr]) -> None:
    """Raise if one cell is its column's sum over some rows, and another is a single row's."""
    single = {
        name: cell.meta.output_name() for name, cell in cells.items() if cell.meta.is_column()
    }
    for name, cell in cells.items():
        # A cell such as "all the cases, less this row's tp" is a single row's too.
        reads_own_column = set(cell.meta.root_names()).isdisjoint(single.values())
        if single and reads_own_column and adds_up_rows(cell):
            raise PrevalenceError(
                f"{name} is a sum over rows, but {next(iter(single))} is one row's: to add up "
                "all the cells, use pp.counts().sum()"
            )


def _checks_for_evidence(cells: Mapping[str, pl.Expr]) -> tuple[pl.Expr, ...]:
    """Return checks that raise if the frame has evidence of a design beside these cells."""
    has_design = {}
    for name, cell in cells.items():
        for source in cell.meta.root_names()[:1]:
            suffix = source.removeprefix(name) if source.startswith(name) else ""  # as after a join
            variances = [VARIANCES[name] + suffix, f"{source}_variance"]
            variance = cs.by_name(*dict.fromkeys(variances), require_all=False)
            has_design[name] = variance.cast(pl.Float64) != column(source).cast(pl.Float64)
            degrees = CLUSTER_DEGREES + suffix
            has_design[degrees] = cs.by_name(degrees, require_all=False).is_not_null()
    return tuple(fail_where(rows.any(), _EVIDENCE_BESIDE) for rows in has_design.values())
