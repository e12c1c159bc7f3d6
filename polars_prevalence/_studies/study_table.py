"""Read a user's table of studies into checked columns with our own names."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import polars as pl

from polars_prevalence._errors import Note, PrevalenceError, listing, rows_text, warn
from polars_prevalence._graph.checks import COUNT, in_range, refuse
from polars_prevalence._graph.inputs import read_float
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._graph.terms import defined
from polars_prevalence._studies.options import PoolOptions
from polars_prevalence._studies.totals import NOT_A_TOTAL, is_marked_as_study, refuse_totals
from polars_prevalence._tables.columns import Column, resolve_column
from polars_prevalence._tables.frames import collect, is_text
from polars_prevalence._tables.groups import By, Groups, check_spellings
from polars_prevalence._tables.header_words import stated_unit
from polars_prevalence._tables.missing_keys import missing_as_null
from polars_prevalence._tables.roles import COUNTS, Columns, Role, Roles, find_roles

# Beyond this, sums of counts are no longer exact as floats.
_LARGEST_COUNT = 1e15


@dataclass(frozen=True, kw_only=True)
class StudyTable:
    """A table of studies. Each group that `by=` makes is a *review*, numbered from 0 in order.

    `rows` has every row of the user's table, in its order, with these columns:

    - ``row`` and ``review``;
    - ``tp``, ``fp``, ``fn``, ``tn``, ``cases`` and ``controls``;
    - ``covariate``, which is null throughout if there is none;
    - ``study_name``, from `study=`, or null;
    - ``study``, a number that rows share if they are of one study in one review;
    - ``usable``, whether the row can be pooled.
    """

    groups: Groups
    reviews: pl.DataFrame  # `review`, and the keys of `groups`
    rows: pl.DataFrame
    covariate_name: str | None
    has_own_prevalence: bool  # whether the covariate is the share of cases in each row

    @property
    def has_numeric_covariate(self) -> bool:
        return self.rows.schema["covariate"].is_numeric()

    def in_groups(self, reviews: Iterable[int]) -> str:
        """Return words that place a warning, such as " in 'CT', 'MRI'", or none without groups."""
        if not self.groups.keys:
            return ""
        chosen = self.reviews[sorted(set(reviews))]
        return f" in {listing(chosen.select(self.groups.label).to_series(), 5)}"


def read_studies(
    frame: pl.LazyFrame, by: By, columns: Columns, options: PoolOptions, reserved: Collection[str]
) -> StudyTable:
    """Collect and check the studies, and warn of the rows that cannot be pooled.

    No group or covariate may have one of the `reserved` names.
    """
    schema = frame.collect_schema()
    groups = Groups(frame, by, reserved)
    frame, roles = find_roles(frame, columns)
    cells = _counts(schema, roles, strict=options.strict)
    covariate_name, covariate = _covariate(schema, options.covariate, cells)
    if covariate_name in reserved:
        raise PrevalenceError(
            f"the result has its own {covariate_name!r} column: rename the one in `covariate=`"
        )
    if covariate_name in groups.names:
        raise PrevalenceError(
            f"{covariate_name!r} is in both `by=` and `covariate=`: the first pools its values "
            "apart and the second compares them, so choose one"
        )
    study_name, study = "", pl.lit(None)
    if options.study is not None:
        study_name, study = resolve_column(schema, "study", options.study)

    selected = frame.select(
        *groups.exprs,
        is_marked_as_study(schema).alias(NOT_A_TOTAL),
        **cells,
        covariate=covariate,
        study_name=study,
        label=_label(schema),
    )
    rows = collect(selected, in_memory=True).with_row_index("row")
    keys = zip(groups.keys, groups.names, strict=True)
    rows = rows.with_columns(
        *(missing_as_null(rows[key], name, is_group=True) for key, name in keys),
        missing_as_null(rows["covariate"], str(covariate_name), is_group=False),
        missing_as_null(rows["study_name"], study_name, is_group=False),
    )
    rows = rows.with_columns(
        cases=pl.col("tp") + pl.col("fn"),
        controls=pl.col("tn") + pl.col("fp"),
        covariate=_checked_covariate(rows.schema["covariate"], covariate_name),
        study_name=rows["study_name"].fill_nan(None)
        if rows.schema["study_name"].is_float()
        else "study_name",
    )
    reviews, rows = _number_reviews(rows, groups)
    rows = rows.with_columns(usable=_usable(rows, covariate_name))
    named = dict(zip(groups.keys, groups.names, strict=True))
    check_spellings(reviews.select(groups.keys).rename(named), groups.names)
    for own_name, name in (("covariate", str(covariate_name)), ("study_name", study_name)):
        check_spellings(rows[own_name].filter(rows["usable"]).to_frame(name), [name])
    refuse_totals(rows)
    rows = rows.drop(NOT_A_TOTAL, "label").with_columns(study="row")
    if options.study is not None:
        rows = _number_studies(rows)
    return StudyTable(
        groups=groups,
        reviews=reviews,
        rows=rows,
        covariate_name=covariate_name,
        has_own_prevalence=_is_own_prevalence(options.covariate, schema),
    )


def _counts(schema: pl.Schema, roles: Roles, *, strict: bool) -> dict[str, pl.Expr]:
    """Return an expression for each of the four counts, as a checked integer."""
    names = roles.all_of(COUNTS)
    if names is None:
        absent = next(role for role in COUNTS if roles[role] is None)
        raise PrevalenceError(
            f"pooling needs each study's tp, fp, fn and tn, and no column among {listing(schema)} "
            f"is {absent}: name it with `columns={{{absent!r}: 'NAME'}}`"
        )
    if roles[Role.TP_VARIANCE] or any(stated_unit(name) for name in names.values()):
        raise PrevalenceError(
            "these cells are weights or shares, and pooling needs counts of people"
        )
    cells = {}
    for role, name in names.items():
        subject = roles.describe(role, name)
        values = read_float(roles.computed.get(name, name), role)
        count = in_range(values, subject, COUNT, strict=strict)
        not_people = (count.ceil() > count) | (count > _LARGEST_COUNT)
        rule = f"{subject} must be a whole number of people to be pooled"
        whole = refuse(count, not_people, rule, ", got ", count, strict=strict)
        cells[str(role)] = to_expr(defined(whole), role).cast(pl.Int64)
    return cells


def _label(schema: pl.Schema) -> pl.Expr:
    """Return the first two columns of text, joined, to name a row by in a message."""
    texts = [column(name).cast(pl.String) for name, dtype in schema.items() if is_text(dtype)]
    return pl.concat_str(pl.lit(None, pl.String), *texts[:2], separator=", ", ignore_nulls=True)


def _is_own_prevalence(covariate: Column | None, schema: pl.Schema) -> bool:
    """Say whether the covariate is to be computed from the counts, and not read from a column."""
    return isinstance(covariate, str) and covariate == "prevalence" and covariate not in schema


def _covariate(
    schema: pl.Schema, given: Column | None, cells: dict[str, pl.Expr]
) -> tuple[str | None, pl.Expr]:
    """Return the covariate's name and its values."""
    if given is None:
        return None, pl.lit(None, pl.String)
    if _is_own_prevalence(given, schema):
        cases = cells["tp"] + cells["fn"]
        return "prevalence", cases / (cases + cells["fp"] + cells["tn"])
    return resolve_column(schema, "covariate", given)


def _checked_covariate(dtype: pl.DataType, name: str | None) -> pl.Expr:
    """Return the covariate as floats or as levels, with null for each missing value."""
    covariate = pl.col("covariate")
    if dtype.is_numeric():
        number = covariate.cast(pl.Float64)
        return pl.when(number.is_finite()).then(number)
    if dtype == pl.Null:
        return covariate.cast(pl.String)
    if is_text(dtype) or dtype == pl.Boolean:
        return covariate
    raise PrevalenceError(
        f"the covariate {name!r} has type {dtype}: cast it to a number for a trend, or to text "
        "for levels"
    )


def _number_reviews(rows: pl.DataFrame, groups: Groups) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the table of reviews, and the rows with their `review` in place of the keys."""
    members = collect(groups.aggregate(rows.lazy(), pl.col("row").implode()), in_memory=True)
    members = members.with_row_index("review")
    review_of_row = members.select("review", "row").explode("row", empty_as_null=False).sort("row")
    return members.drop("row"), rows.drop(groups.keys).with_columns(review_of_row["review"])


def _usable(rows: pl.DataFrame, covariate_name: str | None) -> pl.Series:
    """Say which rows can be pooled, and warn of the others."""
    # A study of one class would count as evidence on how much the other's rate varies.
    counted = ((rows["cases"] > 0) & (rows["controls"] > 0)).fill_null(False)
    uncounted = int((~counted).sum())
    if uncounted:
        warn(f"left out {rows_text(uncounted)} without four counts, or without cases or controls")
    if covariate_name is None:
        return counted
    lacks_covariate = counted & rows["covariate"].is_null()
    if lacks_covariate.any():
        how_many = rows_text(int(lacks_covariate.sum()))
        warn(f"left out {how_many} without a value of the covariate {covariate_name!r}")
    return counted & ~lacks_covariate


def _number_studies(rows: pl.DataFrame) -> pl.DataFrame:
    """Make `study` the number of each study's first row, and warn of doubtful names."""
    is_named = pl.col("study_name").is_not_null()
    usable = rows.filter("usable")
    unnamed = usable["study_name"].null_count()
    if unnamed:
        finding = f"names no study for {rows_text(unnamed)}, so each counts as its own study"
        warn(Note(f"`study=` {finding}", for_readers=f"the source {finding}"))
    repeats = usable.filter(is_named, pl.len().over("review", "study_name", "covariate") > 1)
    if repeats.height:
        names = repeats["study_name"].unique(maintain_order=True)
        warn(
            f"these studies have several rows for one test or level: {listing(names, 5)}. The rows "
            "are taken to be of different people, so if they are thresholds or readers, keep one"
        )
    first_row = pl.col("row").min().over("review", "study_name")
    return rows.with_columns(study=pl.when(is_named).then(first_row).otherwise("row"))
