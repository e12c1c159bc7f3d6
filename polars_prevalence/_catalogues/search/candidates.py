"""Read a table of tests for the search: as arrays, for each group and each scenario."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_prevalence._catalogues.fitted_priors import TableToShrink, earlier_priors, fit_priors
from polars_prevalence._catalogues.named_tests import Naming, read_tests
from polars_prevalence._catalogues.plan import ScorePlan
from polars_prevalence._catalogues.scenarios import Prevalence, read_prevalence
from polars_prevalence._catalogues.search.figures import Setting
from polars_prevalence._catalogues.search.formulas import (
    DEPENDENCES,
    NEW_SETTING,
    RATES,
    Formulas,
    limit_column,
)
from polars_prevalence._catalogues.search.goal import COST, PER_CASE, Goal
from polars_prevalence._catalogues.search.rules import MAY_BE_FIRST, MAY_BE_LATER
from polars_prevalence._errors import OptionError, PrevalenceError, listing, rows_text, warn
from polars_prevalence._evidence.catalogue import Catalogue, note_if_shrunk
from polars_prevalence._evidence.diagnostic_test import Test
from polars_prevalence._evidence.priors import Shrunk
from polars_prevalence._evidence.role_reader import open_table
from polars_prevalence._graph.checks import COUNT
from polars_prevalence._graph.inputs import Input, read
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._graph.terms import ONE, UNKNOWN, Term, constant, defined, every, where
from polars_prevalence._limits.requests import numeric_metric
from polars_prevalence._metrics.state import needs_true_negatives
from polars_prevalence._numerics.arrays import Floats
from polars_prevalence._tables.columns import (
    Column,
    require_columns,
    resolve_column,
    resolve_columns,
)
from polars_prevalence._tables.frames import as_list, collect, is_text
from polars_prevalence._tables.groups import By, Groups, check_spellings
from polars_prevalence._tables.naming import ColumnNames, temporary_prefix
from polars_prevalence._tables.roles import Columns, Percent

TEST_COLUMNS = ("first", "second", "third")
"""The result's columns that name an algorithm's tests, in the order in which they are run."""

SHOWS_SETTINGS = "shows settings"
"""The column that is 1 for a test that pools several studies, and otherwise missing."""

_PREVALENCES = ("prevalence", "prevalence_lower", "prevalence_upper")
_SAME_IN_EVERY_SCENARIO = ("dependence", "cost", "confidence", "max_tests", "top")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """The arguments of `best_algorithms` that say how to read the table."""

    prevalence: Prevalence
    cost: Input | None
    label: Naming
    columns: Columns
    percent: Percent
    shrink: bool
    distinct: Naming = None
    position: Column | None = None
    by: By = None
    strict: bool = True


class Problem(NamedTuple):
    """What one search is given: the tests of one `by` group, in one scenario."""

    identity: pl.DataFrame  # one row: the group's keys, the scenario's labels and the prevalence
    labels: Sequence[str]  # the names of its tests, made distinct
    setting: Setting


class Candidates:
    """The rows of a table that an algorithm can use. The others are left out, with a warning.

    `goal` is the given one, with prediction limits if it has a confidence and the table is pooled.
    """

    def __init__(
        self, frame: pl.DataFrame, goal: Goal, options: TableOptions, *, warns: bool = True
    ) -> None:
        self._warns = warns
        self._has_positions = options.position is not None
        self._has_costs = options.cost is not None
        self._prefix = temporary_prefix(frame.schema)
        self._source, self.catalogue = _read_catalogue(frame, goal, options)
        is_pooled = any(kind.test.is_average for kind in self.catalogue.kinds)
        self.goal = replace(goal, predicts=is_pooled and goal.confidence is not None)
        own_columns = ["rank", "rule", *TEST_COLUMNS, *self.goal.columns]
        self._groups = Groups(frame.lazy(), options.by, reserved=own_columns)
        names = ColumnNames(frame.schema, own_columns)
        self._target = read_prevalence(options.prevalence, self.catalogue, names, self._prefix)
        if self._target.term is None:
            raise OptionError("give `prevalence=`: that of the people who will be tested")
        _refuse_arguments_in_scenarios(self._target.scenario_labels)
        self._named = read_tests(
            frame, options.label, options.columns, options.percent, strict=options.strict
        )
        self._names = collect(self._named.frame)

        require_columns(frame.schema, "cost", [options.cost])
        cost = UNKNOWN
        if options.cost is not None:
            cost = read(options.cost, "cost", COUNT, strict=options.strict)
        terms = self._evidence() | {"cost": cost}
        # From here on, only our own columns are kept. `row` counts the table's rows from 0.
        rows = self._computed(terms, self._source, None, frame.height).with_row_index("row")
        self._keys = frame.with_columns(self._groups.exprs).select(self._groups.keys)
        self._ids = {"name id": _ids(self._identifying_names(options.label))}
        for name, expr in resolve_columns(frame.schema, "distinct", options.distinct).items():
            self._ids[f"id in {name}"] = _ids(frame.with_columns(expr.alias(name))[name])
        rows = rows.with_columns(_places(frame, options.position))
        self._rows = rows.with_columns(**self._ids, group=_group_numbers(self._keys, frame.height))
        self._usable = self._without_incomplete_rows()
        if warns and not as_list(options.label):
            self._warn_of_shared_names()

    @property
    def group_sizes(self) -> list[int]:
        """The number of tests in each group."""
        return self._usable["group"].value_counts()["count"].to_list()

    @property
    def scenarios(self) -> int:
        """The number of scenarios."""
        scenarios = self._target.scenarios
        return 1 if scenarios is None else int(collect(scenarios.select(pl.len())).item())

    def _identifying_names(self, label: Naming) -> pl.Series:
        """Return the rows' names. They are null if a `by` column was guessed to hold them."""
        names = self._names["name"]
        is_of_group = any(
            is_text(key.dtype) and names.equals(key.cast(pl.String)) for key in self._keys
        )
        return names.clear(len(names)) if is_of_group and not as_list(label) else names

    def _warn_of_shared_names(self) -> None:
        """Warn if rows share a name from a guessed column, which may not name the tests at all."""
        shared = self._usable.filter(pl.struct("group", "name id").is_duplicated())
        if shared.height:
            names = self._names["name"][shared["row"]].unique(maintain_order=True)
            warn(
                f"rows that share a name, such as {listing(names, 3)}, are taken for one test and "
                "never combined: give the columns that name the tests as `label=`"
            )

    def _evidence(self) -> dict[str, Term]:
        """Return the terms of all that an algorithm needs to know of each of its tests."""
        confidence = self.goal.confidence
        # The correlation of two combined rates is found from limits at the usual level.
        levels = [] if confidence is None else list(dict.fromkeys([confidence, 0.95]))
        names: list[str] = []

        def of_test(test: Test) -> tuple[Term, ...]:
            terms: dict[str, Term] = {}
            for columns, evidence in zip(RATES, test.rate_evidence, strict=True):
                terms.update(zip(columns, evidence.share, strict=True))
            terms |= _limits(test, levels, "")
            is_shrunk = isinstance(test.sensitivity_evidence, Shrunk)
            terms["is shrunk"] = terms["has evidence"] if is_shrunk else UNKNOWN
            if self.goal.predicts:
                terms |= _limits(test.in_new_setting, levels, NEW_SETTING)
                shows_settings = every(rate.shows_settings for rate in test.rate_evidence)
                terms[SHOWS_SETTINGS] = where(shows_settings, ONE) if test.is_average else UNKNOWN
            names[:] = terms
            return tuple(terms.values())

        terms = self.catalogue.for_each_row(of_test)
        return dict(zip(names, terms, strict=True))

    def _computed(
        self,
        terms: Mapping[str, Term],
        source: pl.LazyFrame,
        scenarios: pl.LazyFrame | None,
        rows: int,
    ) -> pl.DataFrame:
        """Return the terms alone, for each row in each scenario. An invalid value gives its row."""
        temporary = {f"{self._prefix} {name}": defined(term) for name, term in terms.items()}
        plan = ScorePlan(
            source=source,
            scenarios=scenarios,
            prefix=self._prefix,
            terms=temporary,
            order=list(temporary),
        )
        return plan.collect(rows).rename(dict(zip(temporary, terms, strict=True)))

    def _without_incomplete_rows(self) -> pl.DataFrame:
        """Return the rows that have all that the goal needs, and warn of the others."""
        has_rates = pl.all_horizontal(pl.col(rate).is_not_null() for rate, _ in RATES)
        has_evidence = pl.col("has evidence").is_not_null()
        needs = {"a sensitivity or a specificity": has_rates}
        if self._has_costs:
            needs["a cost"] = pl.col("cost").is_not_null()
        if self.goal.judges_limits:
            needs["counts or usable limits, which bars with `confidence=` need"] = has_evidence
        elif self.catalogue.is_shrunk:
            # A bare claim of 100% cannot be shrunk, so it would beat every row that was.
            has_no_shrunk_rival = pl.col("is shrunk").is_null().all().over("group")
            what = "counts or usable limits, which shrinking needs"
            if not self._named.is_shrunk:
                what += " (`shrink=False` turns it off)"
            needs[what] = has_evidence | has_no_shrunk_rival
        if any(map(self.goal.judges_predictions, self.goal.bars)):
            what = "prediction limits, which bars with `confidence=` need and a fixed model lacks"
            needs[what] = pl.col(f"has evidence{NEW_SETTING}").is_not_null()
        usable = self._rows
        for what, is_complete in needs.items():
            left_out = usable.filter(~is_complete)["row"]
            usable = usable.filter(is_complete)
            if usable.is_empty():
                raise PrevalenceError(f"there is nothing to search: every row lacks {what}")
            if len(left_out) and self._warns:
                labels = self._labels(left_out)
                warn(f"{rows_text(len(labels))} left out for lack of {what}: {listing(labels, 3)}")
        return usable

    def _labels(self, rows: pl.Series) -> list[str]:
        """Return a label for each of these rows that none of the others has."""
        return collect(self._named.only(self._names[rows].lazy()).frame)["test"].to_list()

    def by_label(self) -> dict[str, tuple[pl.LazyFrame, float]]:
        """Return the row of each usable test, as `catalogue` reads it, and its cost."""
        labels = self._labels(self._usable["row"])
        rows = zip(labels, self._usable["row"], self._usable["cost"], strict=True)
        return {label: (self._source.slice(row, 1), cost) for label, row, cost in rows}

    def problems(self, dependence: Sequence[float]) -> Iterator[Problem]:
        """Yield each group, in the order of its keys, in each scenario."""
        is_correlated = pl.any_horizontal(pl.col("^correlation.*$") != 0)
        formulas = Formulas(
            goal=self.goal,
            is_dependent=tuple(value > 0 for value in dependence),
            has_positions=self._has_positions,
            has_costs=self._has_costs,
            has_correlations=self._usable.select(is_correlated.any()).item(),
            has_prevalence_limits=self._target.limits is not None,
        )
        alone = self._figures_alone()
        scenarios = self.scenarios
        scenario_labels = pl.DataFrame()
        if self._target.scenarios is not None and self._target.scenario_labels:
            labels_only = self._target.scenarios.select(map(column, self._target.scenario_labels))
            scenario_labels = collect(labels_only)
        keys = collect(self._groups.named(self._keys.lazy()))
        check_spellings(keys, self._groups.names)
        usable_rows = {rows["group"][0]: rows for rows in self._usable.partition_by("group")}

        for whole_group in self._rows.select("row", "group").sort("group").partition_by("group"):
            rows = usable_rows.get(whole_group["group"][0], self._usable.clear())
            labels = self._labels(rows["row"])
            columns = _arrays(rows) | {"row": np.arange(rows.height, dtype=float)}
            for scenario in range(scenarios):
                # A group without a usable row still has a prevalence.
                with_prevalence = whole_group if rows.is_empty() else rows
                figures = alone[with_prevalence["row"].cast(pl.Int64) * scenarios + scenario]
                numbers = _one_prevalence(figures) | dict(
                    zip(DEPENDENCES, map(np.float64, dependence), strict=True)
                )
                identity = [
                    *keys.slice(whole_group["row"][0], 1),
                    *scenario_labels.slice(scenario, 1),
                ]
                if "prevalence" not in self._groups.names:
                    identity.append(pl.Series("prevalence", [numbers["prevalence"]]))
                costs = dict.fromkeys(self.goal.columns_of(COST), columns["cost"])
                of_each = _arrays(figures)
                for name in self.goal.columns_of(PER_CASE) if PER_CASE in self.goal.costs else ():
                    with np.errstate(invalid="ignore"):
                        costs[name] = columns["cost"] * of_each[name][: rows.height]
                setting = Setting(formulas, columns, of_each | costs, numbers, list(self._ids))
                yield Problem(pl.DataFrame(identity), labels, setting)

    def _figures_alone(self) -> pl.DataFrame:
        """Score each row by itself in each scenario, with the intervals that suit its evidence."""
        goal = self.goal
        target = self._target
        assert target.term is not None
        prevalence = target.term

        def of_test(test: Test) -> tuple[Term, ...]:
            test = test.at(prevalence, target.limits)
            terms = [test.youden]
            for metric in goal.metrics:
                terms += goal.terms_of(metric, test).values()
            if PER_CASE in goal.costs:  # at a cost of 1
                terms += numeric_metric("number_needed_to_screen").terms(
                    test, goal.confidence, None
                )
            return tuple(terms)

        figures = [*goal.metrics, *goal.costs[1:]]
        names = ["youden", *(name for figure in figures for name in goal.columns_of(figure))]
        terms = dict(zip(names, self.catalogue.for_each_row(of_test), strict=True))
        given = zip(_PREVALENCES, (prevalence, *(target.limits or ())), strict=False)
        terms |= {f"given {name}": term for name, term in given}
        return self._computed(terms, self._source, target.scenarios, self._rows.height)


def _limits(test: Test, levels: Sequence[float], setting: str) -> dict[str, Term]:
    """Return the limits of a test's rates at these levels, with what else an interval needs."""
    sensitivity, specificity = test.rate_evidence
    terms = {
        f"has evidence{setting}": where(sensitivity.known & specificity.known, ONE),
        f"correlation{setting}": constant(0) if test.correlation is None else test.correlation,
    }
    for columns, evidence in zip(RATES, test.rate_evidence, strict=True):
        for level in levels:
            for end, share in evidence.ends(level)._asdict().items():
                for name, term in zip(columns, share, strict=True):
                    terms[limit_column(name, end, level, setting)] = where(evidence.known, term)
    return terms


def _read_catalogue(
    frame: pl.DataFrame, goal: Goal, options: TableOptions
) -> tuple[pl.LazyFrame, Catalogue]:
    """Return the frame with any columns that its roles need, and the tests that it describes."""
    source, reader = open_table(
        frame.lazy(),
        options.columns,
        options.percent,
        strict=options.strict,
        wants_limits=goal.confidence is not None,
    )
    catalogue = Catalogue(reader)
    if not catalogue.has_true_negatives:
        raise needs_true_negatives("an algorithm")
    if frame.is_empty():
        raise PrevalenceError("there is nothing to search: the table has no rows")
    if options.shrink and not earlier_priors(frame.columns, reader.roles):
        shrunk = _with_priors(frame, options)
        if shrunk is not None:
            return _read_catalogue(shrunk, goal, options)
    note_if_shrunk(reader.roles)
    return source, catalogue


def _with_priors(frame: pl.DataFrame, options: TableOptions) -> pl.DataFrame | None:
    """Return the table shrunk within its groups, or None if no prior can be fitted to it."""
    # An invalid value is reported later, with its row.
    table = TableToShrink(frame.lazy(), options.by, options.columns, options.percent, strict=False)
    if not table.has_evidence:
        return None
    fitted = fit_priors([table], for_search=True)
    if all(prior.is_null().all() for prior in fitted.priors):
        return None
    return collect(fitted.add_to(table), in_memory=True)


def _refuse_arguments_in_scenarios(scenario_labels: Sequence[str]) -> None:
    """Raise for a column of the scenarios that would be shown, and look as if it had been used."""
    for name in scenario_labels:
        argument = name.strip().lower()
        if argument in _SAME_IN_EVERY_SCENARIO:
            raise PrevalenceError(
                f"the scenarios have a column {name!r}, but `{argument}=` is the same in every "
                "scenario: search once for each value, and drop or rename that column"
            )


def _places(frame: pl.DataFrame, position: Column | None) -> list[pl.Expr]:
    """Return the columns that say whether each test may stand first, and whether later."""
    words = pl.Series([None] * frame.height, dtype=pl.String)
    if position is not None:
        name, expr = resolve_column(frame.schema, "position", position)
        given = frame.with_columns(expr.alias(name))[name].cast(pl.String)
        words = given.str.strip_chars().str.to_lowercase().replace("", None)
        others = given.filter(~words.is_in(["first", "later"])).unique(maintain_order=True)
        if others.len():
            raise PrevalenceError(
                f"position (column {name!r}) must be first, later or blank, "
                f"got {listing(others, 3)}"
            )
    return [
        pl.lit(words.ne_missing(other)).cast(pl.Float64).alias(place)
        for place, other in ((MAY_BE_FIRST, "later"), (MAY_BE_LATER, "first"))
    ]


def _ids(values: pl.Series) -> pl.Series:
    """Give each distinct value a number. A row without a value gets a number of its own."""
    if is_text(values.dtype):
        # One maker may be typed as "Bio Rad" and as "BIORAD". Upper case also turns ß into SS.
        visible = values.cast(pl.String).str.replace_all(r"[\s\p{Cc}\p{Cf}]", "")
        values = visible.str.normalize("NFKC").str.to_uppercase().str.normalize("NFKC")
        values = values.replace("", None)
    own_number = -1 - pl.int_range(len(values), dtype=pl.Int64)
    return pl.select(pl.coalesce(values.rank("dense").cast(pl.Int64), own_number)).to_series()


def _group_numbers(keys: pl.DataFrame, rows: int) -> pl.Series:
    """Return the number of each row's group, in the order of the keys."""
    if not keys.columns:
        return pl.zeros(rows, pl.UInt32, eager=True)
    groups = keys.unique().sort(keys.columns, nulls_last=True).with_row_index("group")
    return keys.join(groups, on=keys.columns, nulls_equal=True, maintain_order="left")["group"]


def _arrays(frame: pl.DataFrame) -> dict[str, Floats]:
    return {series.name: series.cast(pl.Float64).to_numpy() for series in frame}


def _one_prevalence(figures: pl.DataFrame) -> dict[str, np.float64]:
    """Return the prevalence that these rows share, with any limits."""
    numbers = {}
    for name in _PREVALENCES:
        if f"given {name}" in figures.columns:
            values = figures[f"given {name}"].unique().sort()
            if len(values) > 1:
                raise PrevalenceError(
                    f"an algorithm is used at one prevalence, but its tests have a {name} of "
                    f"{listing(values, 3)}: give a number, or group them with `by=`"
                )
            numbers[name] = np.float64(values.to_numpy()[0])
    if np.isnan(numbers["prevalence"]):
        raise PrevalenceError("a prevalence is missing: fill it in, or drop its row")
    return numbers
