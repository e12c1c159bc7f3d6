"""`counts`: a test known by the four cells of a study."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_prevalence._evidence.count_table import CASE_WEIGHT, CLUSTER_COLUMNS, VARIANCES
from polars_prevalence._evidence.diagnostic_test import (
    from_cells,
)
from polars_prevalence._evidence.evidence import Counted
from polars_prevalence._evidence.mover import bounded_interval
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._expressions.rates import Population
from polars_prevalence._expressions.stored_evidence import (
    optional_column,
    refuse_clustered_table,
    stored_clusters,
)
from polars_prevalence._graph import native
from polars_prevalence._graph.backends import to_expr
from polars_prevalence._graph.checks import COUNT
from polars_prevalence._graph.inputs import (
    Input,
    check_flags,
    read,
    read_confidence,
)
from polars_prevalence._graph.terms import defined
from polars_prevalence._limits.surveys import is_possible, lang_reiczigel
from polars_prevalence._metrics.of_populations import CountMetrics
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._metrics.state import CELLS, Needs, needs_true_negatives


@dataclass(frozen=True, eq=False, repr=False)
class Counts(Population, CountMetrics):
    """A test known by its counts, at their own prevalence. Make one with `pp.counts`."""

    def cells(self) -> list[pl.Expr]:
        """The counts, as expressions named `tp`, `fp`, `fn` and `tn`.

        Rows counted without weights give Int64, and everything else Float64. With ``tn=None``
        there are three.
        """
        if self._counted_from:  # counted afresh, because the terms have been cast to Float64
            cells = self._counted_from[0].cells()
            return [cell.alias(name) for name, cell in zip(CELLS, cells, strict=True)]
        return [to_expr(defined(getattr(self._cells, name)), name) for name in self._cell_names()]

    def _cell_names(self) -> Sequence[str]:
        """Return tp, fp, fn and, if the test has true negatives, tn."""
        if Needs.TRUE_NEGATIVES in self._state.has:
            return CELLS
        return CELLS[:3]

    def evidence(self) -> list[pl.Expr]:
        """Columns to store beside `cells`, so that their intervals can be computed later.

        Four cells alone look like the counts of independent rows, and would get intervals that are
        too narrow if the rows had sampling weights or clusters. These columns hold what else is
        needed. `pp.score` finds them, and ``pp.counts(weighted=True)`` reads them.

        - ``tp_variance`` to ``tn_variance`` are each cell's sum of squared weights.
        - With clusters or strata, 18 more columns say how much the cells vary between clusters:
          the number of clusters, their degrees of freedom, the ten covariances of the cells, and
          six sums of squared cluster sizes.

        To merge groups, such as days or sites, add up all these columns with the cells. No cluster
        may be in two of the groups. The intervals then treat each group as a separate sample,
        which is to say a stratum.

        Examples
        --------
        >>> rows = pl.DataFrame({"y": [1, 1, 0], "call": [1, 1, 1], "w": [1, 1, 50]})
        >>> counts = pp.labels("y", "call", weight="w")
        >>> rows.select(*counts.cells(), *counts.evidence()).select("fp", "fp_variance").row(0)
        (50.0, 2500.0)
        """
        table = self._state.counts
        assert table is not None
        # Without sampling weights each row weighs 1, so a cell's sum of squares is its count.
        variances = table.variances or table.cells
        terms = {VARIANCES[name]: variances[name] for name in self._cell_names()}
        if table.clusters is None:
            return [native.to_expr(defined(term), name) for name, term in terms.items()]
        terms |= {name: table.clusters.sums[name] for name in CLUSTER_COLUMNS}
        return [native.to_expr(defined(term), name) for name, term in terms.items()]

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
        return refuse_clustered_table(interval.to_expr("true_prevalence"), self._origin)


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
        Give True if the cells were counted from rows with sampling weights, clusters or strata.
        The frame must then also have ``tp_variance`` and the other columns of `Counts.evidence`,
        which `sweep` and `evaluate` add too. Intervals read those columns; estimates do not change.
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
    origin = Origin("counts", {**inputs, "weighted": weighted or None})
    if not weighted:
        return Counts(from_cells(cells, strict=strict), _origin=origin)
    columns = [VARIANCES[name] for name in inputs]
    test = from_cells(
        cells,
        [read(column, column, COUNT, strict=strict) for column in columns],
        clusters=stored_clusters(),
        case_weight=optional_column(CASE_WEIGHT),
        strict=strict,
    )
    return Counts(test, _origin=origin)
