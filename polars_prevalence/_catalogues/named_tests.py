"""Any table of tests under fixed column names, so that no user's name reaches a chart's spec."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import polars as pl

from polars_prevalence._catalogues.catalogue import Catalogue
from polars_prevalence._catalogues.plan import ScorePlan
from polars_prevalence._catalogues.planning import plan_scores
from polars_prevalence._catalogues.requests import ScoreRequest
from polars_prevalence._catalogues.scenarios import Prevalence, warn_of_unit
from polars_prevalence._errors import OptionError, PrevalenceError
from polars_prevalence._graph.inputs import is_number
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.columns import require_columns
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
    LIMITS,
    PARSED,
    VARIANCE_OF,
    Columns,
    ExactRoles,
    Percent,
    Role,
    Roles,
    percent_roles,
)

Naming: TypeAlias = str | Sequence[str] | None
"""The column, or the columns, that name the tests."""

_MOST_ABOUT, _PLACE = 40, {Role.PREVALENCE, *LIMITS[Role.PREVALENCE]}


@dataclass(frozen=True)
class NamedTests:
    frame: pl.LazyFrame  # row, name, and a column "<role> as given" for each role
    columns: Mapping[str, str | None]
    percent: ExactRoles
    has_evidence: bool
    about: Mapping[str, str]  # the table's other columns, as text: from our name to its own
    strict: bool = True

    def size(self) -> int:
        size: int = collect(self.frame.select(pl.len())).item()
        if not size:
            raise PrevalenceError("the table has no rows, so there is nothing to show")
        return size

    def only(self, frame: pl.LazyFrame) -> NamedTests:
        """Some of the tests, in memory, each with a `test` label that no other has."""
        rows = collect(frame)
        labels = _told_apart(
            rows["name"].to_list(),
            rows["row"].to_list(),
            {name: rows[key] for key, name in self.about.items()},
        )
        return replace(
            self, frame=rows.with_columns(test=pl.Series(labels, dtype=pl.String)).lazy()
        )

    def first(self, most: int) -> tuple[NamedTests, str]:
        """The first few, and a note if that is not all."""
        size = self.size()
        note = (
            f"The first {most} of {size:,} tests; filter the table to choose."
            if size > most
            else ""
        )
        return self.only(self.frame.head(most)), note

    def score(
        self,
        metrics: Iterable[str],
        prevalence: Prevalence = None,
        confidence: float | None = None,
        method: str | None = None,
    ) -> pl.LazyFrame:
        """With a confidence, each number has limits, which are null if there is no evidence."""
        ends = ("lower", "upper") if confidence and not self.has_evidence else ()
        none = pl.lit(None, pl.Float64)
        plan = self._plan(metrics, prevalence, confidence, method)
        return plan.lazy().with_columns(
            none.alias(f"{name}_{end}") for name in plan.results for end in ends
        )

    def _plan(
        self,
        metrics: Iterable[str],
        prevalence: Prevalence,
        confidence: float | None,
        method: str | None,
    ) -> ScorePlan:
        request = ScoreRequest(
            metrics=list(metrics),
            prevalence=prevalence,
            columns=self.columns,
            percent=self.percent if prevalence is None else ExactRoles(self.percent - _PLACE),
            confidence=confidence if self.has_evidence else None,
            method=method if self.has_evidence else None,
            strict=self.strict,
        )
        return plan_scores(self.frame, request)

    def doubts(self) -> pl.Series:
        """For each test, the fault in its row that leaves it without limits, if there is one."""
        plan = self._plan(["ppv", "npv"], 0.5, 0.95, None)
        flags = {
            "its row has an invalid value": plan.invalid,
            "a rate lies outside its own limits": plan.outside_limits,
            "its limits have no width, which no study can show": plan.no_width,
        }
        found = {words: flag for words, flag in flags.items() if flag is not None}
        first = pl.coalesce(
            *(pl.when(pl.col(words).cast(pl.Boolean)).then(pl.lit(words)) for words in found), None
        )
        return collect(plan.lazy(found).with_columns(doubt=first))["doubt"]


def read_tests(
    table: Table, label: Naming, columns: Columns, percent: Percent, *, strict: bool = True
) -> NamedTests:
    frame = to_polars(table).lazy()
    schema = frame.collect_schema()
    require_columns(schema, "label", as_list(label))
    roles, in_percent = Roles(schema, columns), percent_roles(percent)
    catalogue = Catalogue(schema, roles, in_percent, strict=strict, limits=True)
    found = catalogue.columns_used()
    of_pool = [name for name in ("studies", "fit") if name in schema and Role.STUDIES in found]
    others = [
        name
        for name, dtype in schema.items()
        if name not in (*found.values(), *of_pool) and _describes(dtype)
    ]
    if not of_pool:  # such as a price, which a text file would give as text
        known = {name for role in Role for name in roles.usual(role)}
        others += [
            n
            for n, t in schema.items()
            if t.is_float() and n not in (*found.values(), *known) and not n.endswith(PARSED)
        ]
    groups = list(itertools.takewhile(lambda name: name not in found.values(), schema)) * bool(
        of_pool
    )
    labels = (
        as_list(label)
        or groups
        or as_list(naming_column(collect(frame.select(map(column, others)).head(1000))))
    )
    about = {
        f"about {n}": name
        for n, name in enumerate([o for o in (*of_pool, *others) if o not in labels][:_MOST_ABOUT])
    }
    missing = pl.lit("(missing)" if of_pool else None, pl.String)
    parts = [column(name).cast(pl.String).replace("", None).fill_null(missing) for name in labels]
    rows = frame.select(
        pl.concat_str(parts or pl.lit(""), separator=", ", ignore_nulls=True)
        .replace("", None)
        .alias("name"),
        *(column(name).alias(f"{role} as given") for role, name in found.items()),
        *(column(name).alias(key) for key, name in about.items()),
    ).with_row_index("row", offset=1)
    hidden = {role for role, name in found.items() if catalogue.hides_unit(Role(role), name)}
    if hidden.intersection(COUNTS):  # the catalogue has warned of it
        found |= dict.fromkeys(VARIANCE_OF, "")
        rows = rows.with_columns(
            pl.lit(None, pl.Float64).alias(f"{r} as given") for r in VARIANCE_OF
        )
    if Role.PREVALENCE in hidden:
        warn_of_unit(found[Role.PREVALENCE])
    given: dict[str, str | None] = {
        role: f"{role} as given" if role in found else None for role in Role
    }
    return NamedTests(rows, given, ExactRoles(in_percent), catalogue.has_evidence, about, strict)


def _describes(dtype: pl.DataType) -> bool:
    return is_text(dtype) or dtype.is_integer() or isinstance(dtype, pl.Boolean | pl.Date)


def _told_apart(
    names: list[str | None], rows: list[int], about: Mapping[str, pl.Series]
) -> list[str]:
    """Rows of one name get the values of the fewest columns that differ, words before numbers."""
    texts = {
        own: [str(v or "").strip() for v in series.cast(pl.String)] for own, series in about.items()
    }
    wordy = {
        own
        for own, values in texts.items()
        if not all(re.fullmatch(r"(?i)[\d.,]*|true|false", v) for v in values)
    }
    places: dict[str | None, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    labels = [name or f"Row {row}" for name, row in zip(names, rows, strict=True)]
    for name, alike in places.items():
        used: list[str] = []

        def kinds(own: str, alike: list[int] = alike, used: list[str] = used) -> int:
            return len({tuple(texts[c][place] for c in (*used, own)) for place in alike})

        told = 1
        for candidates in ([own for own in texts if own in wordy], list(texts)):
            while (
                name
                and told < len(alike)
                and (best := max(candidates, key=kinds, default=""))
                and kinds(best) > told
            ):
                told = kinds(best)
                used.append(best)
        marks = [
            [v if own in wordy else f"{own} {v}" for own in used if (v := texts[own][place])]
            for place in alike
        ]
        times = Counter(map(tuple, marks))
        for place, mark in zip(alike, marks, strict=True):
            parts = [*mark, *[f"row {rows[place]}"] * (times[tuple(mark)] > 1)]
            if name and parts:
                labels[place] = f"{name} ({', '.join(parts)})"
    return labels


def read_tests_at(
    table: Table,
    prevalence: float | str | None,
    label: Naming,
    columns: Columns,
    percent: Percent,
) -> tuple[NamedTests, float | None]:
    """Tests for a chart at one prevalence: a number, a column, or as `score` finds it."""
    if isinstance(prevalence, str):
        columns, prevalence = {**(columns or {}), "prevalence": prevalence}, None
    if not (prevalence is None or is_number(prevalence)):
        raise OptionError("this chart is of one prevalence: give a number or a column's name")
    if prevalence is not None:
        columns = {**(columns or {}), "prevalence": None}
        prevalence = prevalence / 100 if Role.PREVALENCE in percent_roles(percent) else prevalence
    return read_tests(table, label, columns, percent), prevalence


def has_limits(metric: str) -> pl.Expr:
    return column(f"{metric}_lower").is_not_null()


def rank_keys(metric: str, *, highest: bool = True) -> list[pl.Expr]:
    """Sort on these, descending: by the cautious limit where there is one, then by the estimate."""
    sign, end = (1, "lower") if highest else (-1, "upper")
    cautious = pl.when(has_limits(metric)).then(column(f"{metric}_{end}")).otherwise(column(metric))
    keys = (
        has_limits(metric),
        sign * cautious,
        sign * column(metric),
        -pl.col("row").cast(pl.Int64),
    )
    return [key.alias(f"key {number}") for number, key in enumerate(keys)]
