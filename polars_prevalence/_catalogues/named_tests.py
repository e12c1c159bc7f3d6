"""A table of tests under fixed column names, for the charts, the report and summaries.

Fixed names keep a caller's column names out of a chart's specification, where they could act.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import polars as pl

from polars_prevalence._catalogues.distinct_labels import CONTROL_CHARACTER, distinct_labels
from polars_prevalence._catalogues.plan import ScorePlan
from polars_prevalence._catalogues.planning import plan_scores
from polars_prevalence._catalogues.scenarios import Prevalence
from polars_prevalence._catalogues.score_request import ScoreRequest
from polars_prevalence._errors import OptionError, PrevalenceError
from polars_prevalence._evidence.catalogue import SHRUNK_NOTE, Catalogue
from polars_prevalence._evidence.proportions import USUAL_LEVEL
from polars_prevalence._evidence.role_reader import RoleReader, open_table
from polars_prevalence._evidence.row_kinds import columns_used, design_columns
from polars_prevalence._expressions.algorithm import Algorithm
from polars_prevalence._expressions.rates import Rates, state_of
from polars_prevalence._graph.inputs import is_number
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._graph.terms import every
from polars_prevalence._limits.requests import limit_names
from polars_prevalence._metrics.registry import METRICS
from polars_prevalence._tables.columns import Column, resolve_columns, selects_columns
from polars_prevalence._tables.frames import (
    Table,
    as_list,
    collect,
    is_text,
    naming_column,
    to_polars,
)
from polars_prevalence._tables.roles import (
    COUNTS,
    LEVELS,
    PARSED,
    PREVALENCE_AND_LIMITS,
    PRIORS,
    RATES,
    VARIANCE_OF,
    Columns,
    ExactRoles,
    Percent,
    Role,
    Roles,
    percent_roles,
    read_columns,
)

Naming: TypeAlias = Column | Sequence[Column] | None
"""The column, or the columns, that name the tests."""

_MOST_DETAILS = 40  # descriptive columns that are carried along


@dataclass(frozen=True)
class NamedTests:
    """A table of tests under fixed column names. `read_tests` makes one.

    Attributes
    ----------
    frame
        It has `row` (counted from 1), `name`, "<role> as given" for each role that the table has,
        any sums over clusters, and the columns in `about`. After `only` or `first` it has `test`.
    columns, percent, strict
        The arguments with which to score the frame.
    has_evidence
        Whether any row could have a confidence interval.
    about
        The descriptive columns, such as the maker: from the name in `frame` to the table's own.
    """

    frame: pl.LazyFrame
    columns: Mapping[str, str | None]
    percent: ExactRoles
    has_evidence: bool
    about: Mapping[str, str]
    strict: bool = True

    @property
    def is_shrunk(self) -> bool:
        """Whether the table has priors from `shrink`, which `score` then adds to its rates."""
        return self.columns[Role.TP_PRIOR] is not None

    @property
    def shrunk_note(self) -> str:
        """A sentence that says that the rates are shrunk. It is empty if they are not."""
        return SHRUNK_NOTE if self.is_shrunk else ""

    @property
    def catalogue(self) -> Catalogue:
        """The kinds of test in the frame's rows."""
        schema = self.frame.collect_schema()
        reader = RoleReader(
            schema=schema,
            roles=Roles(schema, self.columns),
            percent=self.percent,
            strict=self.strict,
            wants_limits=True,
        )
        return Catalogue(reader)

    def without_priors(self) -> NamedTests:
        """Return the tests as their own studies found them."""
        return replace(self, columns={**self.columns, **dict.fromkeys(PRIORS)})

    def size(self) -> int:
        """Count the tests, and raise if there are none."""
        size: int = collect(self.frame.select(pl.len())).item()
        if not size:
            raise PrevalenceError("the table has no rows, so there is nothing to show")
        return size

    def only(self, frame: pl.LazyFrame) -> NamedTests:
        """Collect these rows of `self.frame`, and add `test`: a label that no other of them has."""
        rows = collect(frame)
        details = {header: rows[name] for name, header in self.about.items()}
        labels = distinct_labels(rows["name"].to_list(), rows["row"].to_list(), details)
        labelled = rows.with_columns(test=pl.Series(labels, dtype=pl.String))
        return replace(self, frame=labelled.lazy())

    def first(self, most: int) -> tuple[NamedTests, str]:
        """Return the first tests, labelled, and a note that is empty unless some are left out."""
        size = self.size()
        note = ""
        if size > most:
            note = f"The first {most} of {size:,} tests; filter the table to choose."
        return self.only(self.frame.head(most)), note

    def score(
        self,
        metrics: Iterable[str],
        prevalence: Prevalence = None,
        confidence: float | None = None,
        method: str | None = None,
    ) -> pl.LazyFrame:
        """Score the tests as `score` does.

        With a confidence, every result has limits. They are null if there is no evidence.
        """
        plan = self._plan(metrics, prevalence, confidence, method)
        scored = plan.lazy()
        if confidence and not self.has_evidence:
            limits = [f"{name}_{end}" for name in plan.results for end in ("lower", "upper")]
            scored = scored.with_columns(pl.lit(None, pl.Float64).alias(name) for name in limits)
        return scored

    def _plan(
        self,
        metrics: Iterable[str],
        prevalence: Prevalence,
        confidence: float | None,
        method: str | None,
    ) -> ScorePlan:
        """Plan the scores, asking for limits only if there is evidence for them."""
        request = ScoreRequest(
            metrics=list(metrics),
            prevalence=prevalence,
            columns=self.columns,
            percent=self.percent,
            confidence=confidence if self.has_evidence else None,
            method=method if self.has_evidence else None,
            strict=self.strict,
        )
        return plan_scores(self.frame, request)

    def with_both_rates(self) -> tuple[pl.DataFrame, str]:
        """Return the tests that have both rates, and a note on any that do not, or on shrinkage."""
        rates = ["sensitivity", "specificity"]
        complete = collect(self.score(rates).select("row", "name", *rates).drop_nulls(rates))
        left_out = self.size() - complete.height
        note = f"{left_out:,} without both rates are not shown." if left_out else ""
        return complete, f"{note} {self.shrunk_note}".strip()

    def doubts(self) -> pl.Series:
        """Return, for each test, the fault in its row that leaves it without limits, or null."""
        plan = self._plan(["ppv", "npv"], 0.5, 0.95, None)
        faults = {
            "its row has an invalid value": plan.invalid,
            "a rate lies outside its own limits": plan.outside_limits,
            "its limits have no width, which no study can show": plan.no_width,
        }
        # Each fault that the table can have becomes a column, named with its description.
        possible = {words: term for words, term in faults.items() if term is not None}
        descriptions = [
            pl.when(pl.col(words).cast(pl.Boolean)).then(pl.lit(words)) for words in possible
        ]
        first_fault = pl.coalesce(*descriptions, None)
        return collect(plan.lazy(possible).with_columns(doubt=first_fault))["doubt"]


@dataclass(frozen=True, kw_only=True)
class OneTest(NamedTests):
    """A test that holds numbers, such as an algorithm, in the place of a table with one row."""

    test: Rates

    def score(
        self,
        metrics: Iterable[str],
        prevalence: Prevalence = None,
        confidence: float | None = None,
        method: str | None = None,
    ) -> pl.LazyFrame:
        """Score the test at each of some prevalences."""
        if isinstance(prevalence, str):  # the name of a threshold
            prevalence = pl.select(getattr(self.test, prevalence)()).to_series().to_list()
        prevalences = pl.LazyFrame({"prevalence": as_list(prevalence)}).cast(pl.Float64)
        rows = self.frame.join(prevalences, how="cross", maintain_order="left_right")
        population = self.test.at("prevalence")
        if self.has_evidence or confidence is None:
            return rows.with_columns(population.metrics(metrics, confidence=confidence)).unnest(
                "metrics"
            )
        estimates = rows.select(population.metrics(metrics)).unnest("metrics").collect_schema()
        limits = [
            pl.lit(None, pl.Float64).alias(x) for name in estimates for x in limit_names(name)
        ]
        return self.score(metrics, prevalence).with_columns(limits)


def read_test_or_table(
    given: Table | Rates, label: Naming, columns: Columns, percent: Percent
) -> NamedTests:
    """Return `read_tests` of a table, or else `OneTest`, whose name is then the label."""
    if not isinstance(given, Rates):
        return read_tests(given, label, columns, percent)
    state = state_of(given, "the test")
    has_evidence = every(rate.known for rate in state.rate_evidence)
    try:
        row = pl.select(given.sensitivity(), given.specificity(), to_expr(has_evidence, "known"))
    except pl.exceptions.ColumnNotFoundError:
        raise PrevalenceError(
            "a single test must be given by numbers, and not by columns"
        ) from None
    name = (
        label if isinstance(label, str) else "Algorithm" if isinstance(given, Algorithm) else "Test"
    )
    named = read_tests(row.drop("known").with_columns(test=pl.lit(name)), "test", None, None)
    return OneTest(**vars(replace(named, has_evidence=bool(row["known"].item()))), test=given)


def read_tests(
    table: Table,
    label: Naming,
    columns: Columns,
    percent: Percent,
    *,
    strict: bool = True,
    show: Sequence[str] | None = None,
) -> NamedTests:
    """Find a table's roles, names and descriptive columns, and put them under fixed names.

    `show` names the descriptive columns to carry along. By default, they are all that there are.
    """
    frame = to_polars(table).lazy()
    schema = frame.collect_schema()
    labels = resolve_columns(schema, "label", label)
    frame, reader = open_table(frame, columns, percent, strict=strict, wants_limits=True)
    used = columns_used(reader)
    is_pooled = Role.STUDIES in used
    design = design_columns(reader)
    for rate in RATES:
        if reader.prediction_limits(rate):
            design += [f"{rate}_prediction_{end}" for end in ("lower", "upper")]
    details = [name for name in _descriptive_columns(reader, used) if name not in design]
    if not labels:
        labels = {name: column(name) for name in _guess_labels(frame, used, details)}
        if is_pooled and labels and "relative_sensitivity" in reader.schema:
            covariate = list(labels)[-1]  # `pool` puts it after the `by` columns
            if reader.schema[covariate].is_float():
                labels[covariate] = covariate_label(covariate, column(covariate))
    if show is not None:
        about_fit = [name for name in details if is_pooled and name in ("studies", "fit")]
        details = list(dict.fromkeys([*about_fit, *resolve_columns(schema, "show", show)]))
    details = [name for name in details if name not in labels][:_MOST_DETAILS]
    about = {f"about {number}": name for number, name in enumerate(details)}

    inputs = {role: column(name) for role, name in used.items()}
    with_unit = {role for role, name in used.items() if reader.has_unapplied_unit(role, name)}
    if with_unit.intersection(COUNTS):
        # Cells in percent give no limits. Their headers are lost here, so null variances say so.
        inputs |= dict.fromkeys(VARIANCE_OF, pl.lit(None, pl.Float64))
    if Role.PREVALENCE in used:
        reader = reader.with_unit_of_prevalence(used[Role.PREVALENCE])
    for rate, role in LEVELS.items():  # the headers that state the limits' level are lost too
        level = reader.level_of_limits(rate)
        if isinstance(level, float) and level != USUAL_LEVEL:
            inputs[role] = pl.lit(level)

    renamed = frame.select(
        _joined_name(labels.values(), "(missing)" if is_pooled else None).alias("name"),
        *(expr.alias(f"{role} as given") for role, expr in inputs.items()),
        *map(column, design),
        *(column(header).alias(name) for name, header in about.items()),
    )
    return NamedTests(
        frame=renamed.with_row_index("row", offset=1),
        columns={role: f"{role} as given" if role in inputs else None for role in Role},
        percent=ExactRoles(reader.percent),
        has_evidence=Catalogue(reader).has_evidence,
        about=about,
        strict=strict,
    )


def read_tests_at(
    table: Table,
    prevalence: float | Column | None,
    label: Naming,
    columns: Columns,
    percent: Percent,
) -> tuple[NamedTests, float | None]:
    """Read the tests for a chart at one prevalence: a number, a column, or as `score` finds it.

    It returns the tests, and the prevalence to score them at: a fraction, or None if each row has
    its own.
    """
    given = read_columns(columns)
    if prevalence is None:
        return read_tests(table, label, given, percent), None
    if isinstance(prevalence, str | pl.Expr):
        if not selects_columns(prevalence):  # it is computed, and so a fraction
            percent = percent_roles(percent).difference(PREVALENCE_AND_LIMITS)
        return read_tests(table, label, {**given, "prevalence": prevalence}, percent), None
    if not is_number(prevalence):
        raise OptionError("this chart is of one prevalence: give a number or a column's name")
    return read_tests(table, label, {**given, "prevalence": None}, percent), prevalence


def _descriptive_columns(reader: RoleReader, used: Mapping[Role, str]) -> list[str]:
    """Return the columns that describe the tests, such as the maker, and are not scored."""
    schema = reader.own_schema
    unused = [name for name in schema if name not in used.values()]
    details = [name for name in unused if _is_descriptive(schema[name])]
    if Role.STUDIES in used:
        # The floats in a result of `pool` are the model's parameters, so they are left out.
        about_fit = [name for name in ("studies", "fit") if name in schema]
        return [*about_fit, *(name for name in details if name not in about_fit)]
    # Floats such as a price count too, as they would if a text file gave them as text.
    like_a_role = {name for role in Role for name in reader.roles.usual(role)}
    for name in unused:
        if schema[name].is_float() and name not in like_a_role and not name.endswith(PARSED):
            details.append(name)
    return details


def _is_descriptive(dtype: pl.DataType) -> bool:
    """Return whether a column of this type is likely to describe a test, not to measure it."""
    return is_text(dtype) or dtype.is_integer() or isinstance(dtype, pl.Boolean | pl.Date)


def _guess_labels(frame: pl.LazyFrame, used: Mapping[Role, str], details: list[str]) -> list[str]:
    """Return the columns that name the tests, where the caller gave no `label`."""
    if Role.STUDIES in used:
        # A result of `pool` starts with its `by` columns, and its `fit` is no name.
        names = frame.collect_schema().names()
        # One of them may be named "prevalence", as a covariate often is.
        results = {name for role, name in used.items() if role is not Role.PREVALENCE}
        by = list(itertools.takewhile(lambda name: name not in results, names))
        if by:
            return by
        details = [name for name in details if name not in ("studies", "fit")]
    # A table that has been scored may have results in words, which name no test.
    details = [name for name in details if name not in METRICS and not name.endswith("_verdict")]
    schema = frame.collect_schema()
    texts = frame.select(column(name) for name in details if is_text(schema[name]))
    return as_list(naming_column(collect(texts)))


def covariate_label(name: str, values: pl.Expr) -> pl.Expr:
    """Name the values of a numeric covariate, as in "prevalence 0.196" or "year 2006"."""
    # Three significant figures alone would turn the year 2006 into 2010.
    rounded = pl.when(values.abs() >= 100).then(values.round(2)).otherwise(values.round_sig_figs(3))
    return pl.lit(f"{name} ") + rounded.cast(pl.String).str.strip_suffix(".0")


def _joined_name(labels: Iterable[pl.Expr], if_missing: str | None) -> pl.Expr:
    """Join the labels with commas, with `if_missing` for an empty one. No text at all is null."""
    filler = pl.lit(if_missing, pl.String)
    parts = [label.cast(pl.String).replace("", None).fill_null(filler) for label in labels]
    joined = pl.concat_str(parts or pl.lit(""), separator=", ", ignore_nulls=True)
    return joined.str.replace_all(CONTROL_CHARACTER, " ").replace("", None)


def has_limits(metric: str) -> pl.Expr:
    """Return whether a scored row has confidence limits for a metric."""
    return column(f"{metric}_lower").is_not_null()


def rank_keys(metric: str, *, highest: bool = True) -> list[pl.Expr]:
    """Return keys that put the best tests first when sorted in descending order.

    Tests with limits come first, ranked by their less favourable limit. Ties go by the estimate,
    and then by the order of the table. `highest` says whether a high value is good.
    """
    sign = 1 if highest else -1
    worse_limit = column(f"{metric}_lower" if highest else f"{metric}_upper")
    cautious = pl.when(has_limits(metric)).then(worse_limit).otherwise(column(metric))
    keys = (
        has_limits(metric),
        sign * cautious,
        sign * column(metric),
        -pl.col("row").cast(pl.Int64),
    )
    return [key.alias(f"key {number}") for number, key in enumerate(keys)]
