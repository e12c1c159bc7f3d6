"""Lay out what is fitted and what is reported: levels, design matrices and degrees of freedom.

A covariate of text has a *level* for each value, and each rate has a coefficient for each level:
its logit there. A numeric covariate has one level, and each rate has an intercept and a slope.
Without a covariate, or with a constant one, there is one level and one coefficient.

A *summary* is a row of `pool`'s result: a level of a review, or a value of its numeric covariate.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_prevalence._errors import (
    ArgumentTypeError,
    InvalidValueError,
    Note,
    OptionError,
    PrevalenceError,
    listing,
    warn,
)
from polars_prevalence._graph.inputs import is_number
from polars_prevalence._numerics.arrays import Floats, Integers
from polars_prevalence._numerics.bivariate import Reviews
from polars_prevalence._numerics.runs import Runs
from polars_prevalence._studies.options import PoolOptions
from polars_prevalence._studies.study_table import StudyTable
from polars_prevalence._tables.frames import as_list

HITS_AND_PEOPLE = {"sensitivity": ("tp", "cases"), "specificity": ("tn", "controls")}
_MOST_LEVELS = 50


@dataclass(frozen=True, kw_only=True)
class Design:
    """The usable rows and the summaries of some reviews.

    Both tables have ``review``, ``covariate``, ``level`` (numbered from 0 in each review),
    ``coefficients`` (of each rate, in that review) and, for a numeric covariate, ``standardised``.
    A review's first summary is its reference.
    """

    rows: pl.DataFrame
    summaries: pl.DataFrame
    options: PoolOptions

    def fittable_parts(self) -> Iterator[Design]:
        """Yield the reviews that can be fitted, together if they have as many coefficients."""
        if self.options.has_random_effects:
            fittable = pl.col("review_freedom") >= 1
        else:
            fittable = (pl.col("coefficients") > 1) | (pl.col("studies") > 1)
        for summaries in self.summaries.filter(fittable).partition_by("coefficients"):
            rows = self.rows.join(summaries, on="review", how="semi", maintain_order="left")
            yield Design(rows=rows, summaries=summaries, options=self.options)

    @property
    def coefficients(self) -> int:
        """The number of coefficients of each rate.

        This, `matrix`, `effects` and `reviews` are only for a design from `fittable_parts`.
        """
        return int(self.summaries["coefficients"][0])

    def matrix(self, table: pl.DataFrame) -> Floats:
        """Return the design matrix of `rows` or `summaries`, as (coefficients, rows of table)."""
        if "standardised" in table.columns and self.coefficients == 2:
            return np.array([np.ones(table.height), table["standardised"].to_numpy()])
        return np.eye(self.coefficients)[:, table["level"].to_numpy()]

    def effects(self) -> Floats:
        """Return the contrasts of a rate's coefficients that are 0 if the covariate has no effect.

        That is the slope of a trend, or each level less the first.
        """
        identity = np.eye(self.coefficients)
        return identity[1:] if "standardised" in self.rows.columns else identity[1:] - identity[0]

    def reviews(self, covariate_on: Collection[str]) -> Reviews:
        """Return the model in which the covariate acts on the named rates, with its data."""
        separate = self.options.variances == "separate"
        block = ["review", "level"] if separate else ["review"]
        study = [*block, "study"]
        rows = self.rows.sort(study, maintain_order=True)
        rows_by_study = Runs.of_equal(_run_numbers(rows, study))
        studies_by_block = Runs.of_equal(_run_numbers(rows, block)[rows_by_study.starts])

        counts = []
        designs = []
        for rate in HITS_AND_PEOPLE:
            if rate in covariate_on:
                counts.append(_counts_to_fit(rows, rate, ["review", "level"]))
                designs.append(self.matrix(rows))
            else:
                counts.append(_counts_to_fit(rows, rate, ["review"]))
                designs.append(np.ones((1, rows.height)))
        hits, people = np.stack(counts, axis=1)
        return Reviews(
            hits=hits,
            people=people,
            designs=(designs[0], designs[1]),
            rows_by_study=rows_by_study,
            studies_by_block=studies_by_block,
            blocks=self.coefficients if separate else 1,
            model=self.options.model,
        )


def is_separated(rate: str, over: list[str]) -> pl.Expr:
    """Say whether a rate is 1 in all the rows that share these keys, or 0 in all of them."""
    hits, people = (pl.col(name).sum().over(over) for name in HITS_AND_PEOPLE[rate])
    return (hits == 0) | (hits == people)


def _counts_to_fit(rows: pl.DataFrame, rate: str, sharing_a_logit: list[str]) -> Floats:
    """Return a rate's hits and people, with zeros where it is separated.

    A separated rate's logit is infinite, where its rows add 0 to the log likelihood. Zero counts
    add the same, and keep the fit finite.
    """
    fitted = ~is_separated(rate, sharing_a_logit)
    counts = [pl.when(fitted).then(name).otherwise(0) for name in HITS_AND_PEOPLE[rate]]
    return rows.select(counts).to_numpy().T.astype(float)


def _run_numbers(rows: pl.DataFrame, keys: list[str]) -> Integers:
    """Number the runs of rows that have the same keys."""
    return rows.select(pl.struct(keys).rle_id()).to_series().to_numpy()


def lay_out(table: StudyTable, options: PoolOptions) -> Design:
    """Return the design of all the reviews that have a usable row."""
    rows = table.rows.filter("usable")
    if table.has_numeric_covariate:
        rows, summaries = _with_a_trend(table, rows, options)
    else:
        rows, summaries = _with_levels(table, rows, options)
    if table.covariate_name is not None:
        constant = summaries.filter(coefficients=1)["review"]
        if constant.len():
            warn(
                f"the covariate {table.covariate_name!r} has only one value"
                f"{table.in_groups(constant)}, so there is nothing to compare"
            )
    summaries = _with_degrees_of_freedom(summaries, rows, options)
    return Design(rows=rows, summaries=summaries.with_row_index("summary"), options=options)


def _totals() -> list[pl.Expr]:
    """Return what a summary says of the rows behind it."""
    return [
        pl.col("study").n_unique().cast(pl.Int64).alias("studies"),
        pl.sum("tp", "tn", "cases", "controls"),
    ]


def _with_levels(
    table: StudyTable, rows: pl.DataFrame, options: PoolOptions
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows with their levels, and a summary for each level."""
    if table.covariate_name is None:
        rows = rows.with_columns(level=0, coefficients=1)
    else:
        order = _levels_in_order(table, as_list(options.at))
        place = pl.col("covariate").cast(pl.String).cast(pl.Enum(order)).to_physical()
        rows = rows.with_columns(level=place.rank("dense").over("review") - 1)
        rows = rows.with_columns(coefficients=pl.col("level").max().over("review") + 1)
    if (rows["coefficients"] > _MOST_LEVELS).any():
        raise PrevalenceError(
            f"the covariate {table.covariate_name!r} has over {_MOST_LEVELS} levels: pool them "
            "apart with `by=`, or cast it to a number for a trend"
        )
    summaries = rows.group_by("review", "level").agg(
        pl.first("covariate", "coefficients"), *_totals()
    )
    return rows, summaries.sort("review", "level")


def _levels_in_order(table: StudyTable, first: list[object]) -> list[str]:
    """Return the covariate's values as text: those asked for first, and then the rest, sorted."""
    values = table.rows["covariate"].drop_nulls().unique()
    if values.dtype == pl.Categorical:
        values = values.cast(pl.String)
    texts = dict(zip(values.sort(), values.sort().cast(pl.String), strict=True))
    for level in first:
        if not (isinstance(level, str | bool) and level in texts):
            raise OptionError(
                f"`at=` must name levels of {table.covariate_name!r}, which are {listing(texts)}, "
                f"got {level!r}"
            )
    return [texts[level] for level in dict.fromkeys([*first, *texts])]


def _with_a_trend(
    table: StudyTable, rows: pl.DataFrame, options: PoolOptions
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows with the covariate standardised, and a summary for each value asked for."""
    if options.variances == "separate":
        raise OptionError(
            f'`variances="separate"` needs levels, and {table.covariate_name!r} holds numbers: '
            "cast it to text, or leave the variances shared"
        )
    covariate = pl.col("covariate")
    reviews = rows.group_by("review").agg(
        *_totals(),
        mean=covariate.mean(),
        deviation=covariate.std(),
        lowest=covariate.min(),
        highest=covariate.max(),
        values=_values_to_report(table, options),
    )
    varies = pl.col("lowest") < pl.col("highest")
    reviews = reviews.with_columns(
        level=0,
        coefficients=pl.when(varies).then(2).otherwise(1),
        values=pl.when(varies).then("values").otherwise(pl.concat_list("lowest")),
    )
    summaries = (
        reviews.sort("review")
        .explode("values", empty_as_null=False)
        .rename({"values": "covariate"})
    )
    beyond = summaries.filter(~covariate.is_between("lowest", "highest"))["review"]
    if beyond.len():
        finding = (
            f"goes beyond the values of {table.covariate_name!r} that the studies"
            f"{table.in_groups(beyond)} have, so those rows are extrapolated"
        )
        warn(Note(f"`at=` {finding}", for_readers=f"the comparison {finding}"))
    of_review = reviews.select("review", "level", "coefficients", "mean", "deviation")
    rows = rows.join(of_review, on="review", maintain_order="left")
    # The optimiser's steps and tolerances suit coefficients of about 1, whatever the user's unit.
    standardised = ((covariate - pl.col("mean")) / pl.col("deviation")).alias("standardised")
    return rows.with_columns(standardised), summaries.with_columns(standardised)


def _values_to_report(table: StudyTable, options: PoolOptions) -> pl.Expr:
    """Return the list of a review's values of a numeric covariate: `at`, or else its quartiles."""
    if options.at is None:
        quartiles = [pl.col("covariate").quantile(share, "linear") for share in (0.25, 0.5, 0.75)]
        return pl.concat_list(quartiles).list.unique(maintain_order=True)
    values = as_list(options.at)
    if not (values and all(is_number(value) and math.isfinite(value) for value in values)):
        raise ArgumentTypeError(
            f"the covariate {table.covariate_name!r} holds numbers, so `at=` must be one or more "
            f"finite numbers, got {values!r}"
        )
    if table.has_own_prevalence and not all(0 <= value <= 1 for value in values):
        raise InvalidValueError(
            f"each prevalence in `at=` must be between 0 and 1, got {values!r}: for 5%, give 0.05"
        )
    return pl.lit(list(dict.fromkeys(float(value) for value in values)), pl.List(pl.Float64))


def _with_degrees_of_freedom(
    summaries: pl.DataFrame, rows: pl.DataFrame, options: PoolOptions
) -> pl.DataFrame:
    """Add the degrees of freedom of each review's τs, and of each summary.

    An *arm* is one study at one value of the covariate.

    - A review has as many degrees of freedom as it has arms, less its coefficients. It has no more
      than the number of studies less one, because the arms of a study share their random effects.
    - With separate variances, each level has its own number of studies less one.
    """
    arms = pl.struct("study", "covariate").n_unique().cast(pl.Int64)
    studies = pl.col("study").n_unique().cast(pl.Int64)
    spare_arms = arms - pl.first("coefficients")
    of_review = rows.group_by("review").agg(
        review_freedom=pl.min_horizontal(spare_arms, studies - 1)
    )
    summaries = summaries.join(of_review, on="review", maintain_order="left")
    if not options.has_random_effects:
        return summaries.with_columns(degrees_of_freedom=pl.lit(None, pl.Int64))
    if options.variances == "separate":
        return summaries.with_columns(degrees_of_freedom=pl.col("studies") - 1)
    return summaries.with_columns(degrees_of_freedom="review_freedom")
