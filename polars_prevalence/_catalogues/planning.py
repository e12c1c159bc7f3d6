"""From a table and a request to the columns that `score` will add."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from polars_prevalence._catalogues.catalogue import Catalogue
from polars_prevalence._catalogues.plan import ScorePlan
from polars_prevalence._catalogues.requests import MetricRequest, ScoreRequest
from polars_prevalence._catalogues.scenarios import TargetPrevalence, read_prevalence
from polars_prevalence._errors import PrevalenceError, UnavailableError, warn
from polars_prevalence._graph.terms import Term, defined
from polars_prevalence._limits.diagnostic_test import Test
from polars_prevalence._limits.methods import choose_method, methods_for
from polars_prevalence._limits.proportions import Limits
from polars_prevalence._metrics.state import Needs, needs_true_negatives
from polars_prevalence._tables.naming import ColumnNames, temporary_prefix
from polars_prevalence._tables.roles import LIMITS, PARSED, RATES, Ends, Role, Roles, percent_roles


def plan_scores(frame: pl.LazyFrame, request: ScoreRequest) -> ScorePlan:
    schema = frame.collect_schema()
    prefix, names = temporary_prefix(schema), ColumnNames(schema, request.reserved)
    roles, percent = Roles(schema, request.columns), percent_roles(request.percent)
    catalogue = Catalogue(
        schema, roles, percent, strict=request.strict, limits=request.wants_limits
    )
    place = read_prevalence(request.prevalence, catalogue, names, f"{prefix}prevalence")
    scenarios, scenario_columns = place.scenarios, list(place.carried)

    results = _Results(request, catalogue, place, names)
    if place.written and place.term is not None:
        results.add("prevalence", defined(place.term))
    plan = ScorePlan(source=frame, scenarios=scenarios, prefix=prefix)
    for item in request.items:
        if isinstance(item, MetricRequest):
            results.add_metric(item)
        else:
            so_far = replace(plan, terms=results.terms, order=names.order)
            plan = replace(plan, expressions=(*plan.expressions, _named(item, so_far, names)))
    results.warn()
    if scenarios is not None:
        scenario_columns.append(results.columns["prevalence"])
    return replace(
        plan,
        terms=results.terms,
        order=names.order,
        results=results.columns,
        scenario_columns=scenario_columns,
        published=catalogue.published if results.terms else (),
    )


def _named(expr: pl.Expr, so_far: ScorePlan, names: ColumnNames) -> pl.Expr:
    """The caller's expression, under a name that is free."""
    wanted = so_far.lazy().select(expr).collect_schema().names()
    free = [names.claim(name) for name in wanted]
    if len(wanted) > 1 and free != wanted:
        raise PrevalenceError(f"{expr} would overwrite a column: add .name.suffix(...) to it")
    return expr.alias(free[0]) if len(wanted) == 1 else expr


class _Results:
    """Gathers the terms of the metrics that are asked for, under their columns' names."""

    def __init__(
        self,
        request: ScoreRequest,
        catalogue: Catalogue,
        place: TargetPrevalence,
        names: ColumnNames,
    ) -> None:
        self._request, self._catalogue, self._place = request, catalogue, place
        self._names = names
        self.terms: dict[str, Term] = {}
        self.columns: dict[str, str] = {}  # from the usual name of each result to its column
        self._asked: dict[str, MetricRequest] = {}
        self._suited: dict[str, bool] = {}  # whether the method suits each metric of a panel
        self._at: Callable[[Test, Term, Limits | None], Test] = functools.cache(Test.at)

    def add(self, name: str, term: Term, wanted: str | None = None) -> None:
        self.columns[name] = self._names.claim(wanted or name)
        self.terms[self.columns[name]] = term

    def add_metric(self, item: MetricRequest) -> None:
        name, metric, place = item.column, item.entry.name, self._place
        if (earlier := self._asked.get(name)) and (earlier.bars, earlier.parameters) != (
            item.bars,
            item.parameters,
        ):
            raise PrevalenceError(f"{name} was asked for twice: give the second as an expression")
        given = metric == "prevalence" and place.term is not None and item.bars is None
        if earlier or (given and (place.written or self._catalogue.roles[Role.PREVALENCE])):
            return
        if place.term is not None and not self._catalogue.has_true_negatives:
            raise needs_true_negatives("moving to another prevalence")
        try:
            value, *limits = self._catalogue.each(lambda test: self._terms(item, test))
        except UnavailableError:
            if item.optional:
                return
            raise
        self._asked[name] = item
        rate = Role(metric) if metric in RATES and item.bars is None else None
        if own := rate and self._own_column(name, rate):
            self.columns[name] = own
        else:
            self.add(name, value)
        stem = name if own else self.columns[name]
        for end, limit in zip(Ends._fields, limits, strict=False):
            if own := rate and self._own_column(f"{name}_{end}", getattr(LIMITS[rate], end)):
                self.columns[f"{name}_{end}"] = own
            else:
                self.add(f"{name}_{end}", limit, f"{stem}_{end}")

    def _own_column(self, name: str, role: Role) -> str | None:
        """The input column of this very name, if it is what the role was read from."""
        catalogue = self._catalogue
        if name.casefold() in self._request.reserved:
            return None
        if catalogue.has_counts and not (self._request.counts_from_rates and role in RATES):
            return None
        source, schema = catalogue.roles[role], catalogue.schema
        same = [own for own in schema if own.strip().casefold() == name.casefold()]
        if same and source == role + PARSED:
            numbers = schema[same[0]].is_numeric() and catalogue.roles.usual(role) == [same[0]]
            return same[0] if numbers else None
        return source if source in same else None

    def _subject(self, item: MetricRequest, test: Test) -> Test:
        """The test to ask. Chi-square describes the study, whatever the target prevalence."""
        if self._place.term is None or Needs.COUNTS in item.entry.needs:
            return test
        return self._at(test, self._place.term, self._place.limits)

    def _terms(self, item: MetricRequest, test: Test) -> tuple[Term, ...]:
        """A panel mixes kinds of metric, so there the method applies where it suits."""
        secondary, method = test is not self._catalogue.principal, self._request.method
        test = self._subject(item, test)
        if method is not None and item.entry.range is not None:
            item.entry.term(test, **item.parameters)  # a metric that the test lacks has no say
            suits = method in methods_for(item.entry, test)
            if not secondary and (suits or not item.any_method):
                self._suited[item.column] = suits
            if not suits and (item.optional or item.any_method or secondary):
                method = None
        return item.terms(test, self._request.confidence, method)

    def warn(self) -> None:
        method, catalogue = self._request.method, self._catalogue
        if skipped := [name for name, suits in self._suited.items() if not suits]:
            if len(skipped) == len(self._suited):  # this raises, listing the methods that suit
                item = self._asked[skipped[0]]
                choose_method(item.entry, self._subject(item, catalogue.principal), method)
            warn(f"`method={method!r}` does not suit {', '.join(skipped)}: they use their defaults")
        self._names.warn_of_changes()
        if self._request.wants_limits and self._asked and not catalogue.has_evidence:
            warn(
                "the table has neither counts nor limits such as sens_lower, so all limits are null"
            )
