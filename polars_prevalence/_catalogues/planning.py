"""From a table and a request to the columns that `score` will add: their terms and their names."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from polars_prevalence._catalogues.own_columns import OwnColumns
from polars_prevalence._catalogues.plan import ScorePlan
from polars_prevalence._catalogues.scenarios import TargetPrevalence, read_prevalence
from polars_prevalence._catalogues.score_request import ScoreRequest
from polars_prevalence._errors import PrevalenceError, UnavailableError, warn
from polars_prevalence._evidence.catalogue import Catalogue
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.proportions import USUAL_LEVEL, Limits
from polars_prevalence._evidence.role_reader import open_table
from polars_prevalence._graph.terms import Term, constant, defined
from polars_prevalence._limits.requests import MetricRequest, Panel, result_names
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._metrics.state import Needs, needs_true_negatives
from polars_prevalence._tables.columns import output_names, require_columns
from polars_prevalence._tables.naming import ColumnNames, temporary_prefix
from polars_prevalence._tables.roles import LEVELS, LIMITS, RATES, Role

STUDY_PREVALENCE = "study_prevalence"
"""The column that shows the prevalence of a row's own counts. It has no role."""


def plan_scores(frame: pl.DataFrame | pl.LazyFrame, request: ScoreRequest) -> ScorePlan:
    """Work out the columns that scoring will add to a frame.

    Nothing of a LazyFrame is read, except for the level that a result of `pool` records.
    """
    schema = frame.collect_schema()
    prefix = temporary_prefix(schema)
    names = ColumnNames(schema, request.reserved)
    source, reader = open_table(
        frame.lazy(),
        request.columns,
        request.percent,
        strict=request.strict,
        wants_limits=request.wants_limits,
        headers=request.headers,
    )
    catalogue = Catalogue(reader)
    target = read_prevalence(request.prevalence, catalogue, names, prefix)
    own_columns = OwnColumns(catalogue, request, source, in_memory=isinstance(frame, pl.DataFrame))

    results = _Results(request, catalogue, target, names, own_columns)
    if target.needs_column and target.term is not None:
        results.add("prevalence", defined(target.term))
    if target.term is None:
        results.add_study_prevalence()
    plan = ScorePlan(source=source, scenarios=target.scenarios, prefix=prefix)
    for item in request.items:
        if isinstance(item, MetricRequest):
            results.add_metric(item)
        else:
            so_far = replace(plan, terms=results.terms, order=names.order)
            expr = _under_free_name(item, so_far.lazy().collect_schema(), names)
            plan = replace(plan, expressions=(*plan.expressions, expr))
    results.give_warnings()

    scenario_columns = []
    if target.scenarios is not None:
        scenario_columns = [*target.scenario_labels, results.columns["prevalence"]]
    return replace(
        plan,
        terms=results.terms,
        order=names.order,
        results=results.columns,
        scenario_columns=scenario_columns,
        published=catalogue.published if results.terms else (),
    )


def _under_free_name(expr: pl.Expr, schema: pl.Schema, names: ColumnNames) -> pl.Expr:
    """Return one of the caller's expressions, renamed if it would overwrite a column."""
    wanted = output_names(schema, "metrics", expr)
    free = [names.claim(name) for name in wanted]
    if len(wanted) == 1:
        return expr.alias(free[0])
    if free != wanted:
        raise PrevalenceError(f"{expr} would overwrite a column: add .name.suffix(...) to it")
    return expr


class _Results:
    """Gathers the terms of the metrics that are asked for, and names their columns.

    Attributes
    ----------
    terms
        From each new column to its term.
    columns
        From the usual name of each result to its column, which may be one of the table's own.
    """

    def __init__(
        self,
        request: ScoreRequest,
        catalogue: Catalogue,
        target: TargetPrevalence,
        names: ColumnNames,
        own_columns: OwnColumns,
    ) -> None:
        self.terms: dict[str, Term] = {}
        self.columns: dict[str, str] = {}
        self._request = request
        self._catalogue = catalogue
        self._target = target
        self._names = names
        self._own_columns = own_columns
        self._panel = Panel(request, lambda: catalogue.main_test)
        # Each kind of row is moved to the target prevalence once, not once for each metric.
        self._move: Callable[[Test, Term, Limits | None], Test] = functools.cache(Test.at)

    def add(self, usual_name: str, term: Term, wanted_name: str | None = None) -> None:
        """Add a column, under `wanted_name` or else its usual name, with a suffix if need be."""
        name = self._names.claim(wanted_name or usual_name)
        self.columns[usual_name] = name
        self.terms[name] = term

    def add_study_prevalence(self) -> None:
        """Add the counts' own prevalence if a metric will use it, and no column will show it."""
        shown = METRICS[Role.PREVALENCE]
        others = [item.entry for item in self._request.named if item.entry is not shown]
        is_used = any(Needs.PREVALENCE in entry.needs for entry in others)
        if not is_used or STUDY_PREVALENCE in self._catalogue.reader.schema:
            return
        if shown.needs in self._catalogue.main_test.has:
            (term,) = self._catalogue.for_each_row(lambda test: (shown.term(test),))
            self.add(STUDY_PREVALENCE, term)

    def add_metric(self, item: MetricRequest) -> None:
        """Add a metric and any limits, unless it is there already, or optional and unavailable."""
        if self._panel.is_repeated(item) or self._is_prevalence_already_shown(item):
            return
        if self._target.term is not None and not self._catalogue.has_true_negatives:
            raise needs_true_negatives("moving to another prevalence")
        self._require_columns(item)
        try:
            value, *limits = self._catalogue.for_each_row(lambda test: self._terms(item, test))
        except UnavailableError:
            if item.optional:
                return
            raise
        self._panel.note_given(item)
        if item.entry.is_one_of(*RATES) and not item.is_verdict:
            self._add_rate(item.column, Role(item.entry.name), value, limits)
            return
        self.add(item.column, value)
        usual_names = result_names(item.column)[1:]
        wanted_names = result_names(self.columns[item.column])[1:]
        for usual, limit, wanted in zip(usual_names, limits, wanted_names, strict=False):
            self.add(usual, limit, wanted)

    def _add_rate(self, name: str, rate: Role, value: Term, limits: list[Term]) -> None:
        """Add a rate and its limits, except for those that the table already holds."""
        own = self._own_columns.of_rate(name, rate)
        if own:
            self.columns[name] = own
            stem = name
        else:
            self.add(name, value)
            stem = self.columns[name]
        if limits:
            stem = self._record_level(rate, stem)
        # A pooled table's own prediction limits go with its confidence limits.
        roles = LIMITS[rate] * 2
        ends = zip(result_names(name)[1:], result_names(stem)[1:], roles, limits, strict=False)
        for usual, wanted, role, limit in ends:
            own = self._own_columns.of_limit(usual.replace("_prediction", ""), role)
            if own and "_prediction" in usual:
                own = usual if usual in self._catalogue.reader.schema else None
            if own:
                self.columns[usual] = own
            else:
                self.add(usual, limit, wanted)

    def _record_level(self, rate: Role, stem: str) -> str:
        """Keep new limits of a published rate from being read at a wrong level, if scored again.

        It returns the stem of their names, which is another if the table records another level.
        """
        reader = self._catalogue.reader
        confidence = self._request.confidence
        would_be_read = stem == rate and not any(name in reader.schema for name in LIMITS[rate])
        if self._catalogue.has_counts or not (would_be_read and self._catalogue.published):
            return stem
        if LEVELS[rate] in reader.schema:
            return f"{stem}_scored"
        if confidence is not None and confidence != USUAL_LEVEL:
            self.add(LEVELS[rate], constant(confidence))
        return stem

    def _is_prevalence_already_shown(self, item: MetricRequest) -> bool:
        """Return whether the item is the target prevalence, and a column shows that already."""
        if (
            not item.entry.is_one_of(Role.PREVALENCE)
            or item.is_verdict
            or self._target.term is None
        ):
            return False
        return self._target.needs_column or bool(self._catalogue.reader.column_of(Role.PREVALENCE))

    def _require_columns(self, item: MetricRequest) -> None:
        """Raise if a parameter or a bar names a column that neither tests nor scenarios have."""
        if not item.columns_read:
            return
        available = self._catalogue.reader.own_schema
        if self._target.scenarios is not None:
            # Only the names matter. A scenario's row also has the results that came before it.
            available = pl.Schema(dict.fromkeys(self._names.order, pl.Null()))
        require_columns(available, item.column, item.columns_read)

    def _terms(self, item: MetricRequest, test: Test) -> tuple[Term, ...]:
        """Return an item's terms for one kind of row."""
        is_main = test is self._catalogue.main_test
        return self._panel.terms(item, self._at_target(item, test), is_main=is_main)

    def _at_target(self, item: MetricRequest, test: Test) -> Test:
        """Move a test to the target prevalence, unless the metric describes the study's counts."""
        if self._target.term is None or Needs.COUNTS in item.entry.needs:
            return test
        return self._move(test, self._target.term, self._target.limits)

    def give_warnings(self) -> None:
        """Warn of a method that was not used, of renamed columns, and of limits that are null."""
        self._panel.warn_of_unsuited_method()
        self._names.warn_of_changes()
        if self._request.wants_limits and self._panel.given and not self._catalogue.has_evidence:
            warn(
                "the table has neither counts nor limits such as sens_lower, so all limits are null"
            )
