"""`tally`: rows of scores, counted on a fixed grid so that they stream and add up."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import polars as pl

from polars_prevalence._classifiers.arguments import (
    each_column,
    name_of,
    one_column,
    refuse_unread_tally,
)
from polars_prevalence._classifiers.predictions import TRUTH, Predictions
from polars_prevalence._errors import OptionError, PrevalenceError, listing, prefixed
from polars_prevalence._graph.inputs import as_expr, is_number
from polars_prevalence._rows.label_rule import Label
from polars_prevalence._rows.label_vocabulary import LabelColumn, LabelVocabulary
from polars_prevalence._rows.rows import read_score
from polars_prevalence._tables.columns import Column, require_columns
from polars_prevalence._tables.frames import Table, collect, to_polars
from polars_prevalence._tables.groups import By, Groups, check_spellings
from polars_prevalence._tables.missing_keys import missing_as_null
from polars_prevalence._tables.stacking import stack

_ALL_BITS = 52
_LARGEST_ERROR = 0.001  # of the AUC
_LARGEST_DECIMAL = 10_000
_SCORE = pl.col("score")
_ROWS = pl.col("rows")


def tally(
    frame: Table,
    truth: Column,
    score: Column,
    *,
    by: By = None,
    bits: int = 8,
    positive: Label | Collection[Label] | None = None,
    negative: Label | Collection[Label] | None = None,
    lower_is_positive: bool = False,
    strict: bool = True,
) -> pl.DataFrame:
    """Count the rows by their truth and their score, rounded to a fixed grid.

    It streams, and any number of rows give a DataFrame of some thousands for each group: the `by`
    columns, the truth as a Boolean, the score, and ``rows``. Rows that lack a truth or a score are
    counted too. Tallies can be stacked. `evaluate`, `sweep`, `ranking` and `calibration` read one
    with ``weight="rows", frequency=True``.

    Scores are rounded towards the negative class, so counts are exact at any threshold on the grid.
    That has the thresholds of a sweep of the tally, and those that people type: thousandths up to
    1, hundredths up to 100, whole numbers up to 10,000, and five decimals within 0.001 of 0 or 1.
    Any other threshold acts as the next point of the grid. Whole-number types are not rounded.

    It raises if the rounding could move the AUC by over 0.001. One small group's AUC may move by
    more, up to 0.1 over the root of its smaller class, or by one pair.

    Parameters
    ----------
    truth, score, by, positive, negative, lower_is_positive, strict
        As in `evaluate`. An indeterminate truth becomes null.
    bits
        How many bits of each score's mantissa to keep, from 1 to 52. From ½ to 1 they are those of
        1 less the score, since probabilities crowd against 1. Give the same for tallies to stack.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.9, 0.25, 0.25001]})
    >>> pp.tally(rows, "y", "s").rows()
    [(False, 0.25, 2), (True, 0.9, 2)]
    """
    rows = to_polars(frame).lazy()
    schema = rows.collect_schema()
    predictions = Predictions(
        truth=one_column(schema, "truth", truth),
        score=[one_column(schema, "score", score)],
        by=each_column(schema, "by", by),
        positive=positive,
        negative=negative,
        lower_is_positive=lower_is_positive,
        strict=strict,
    )
    job = Tally(predictions, bits)
    return job.finish({"": job.reduce(rows)})


@dataclass(frozen=True, eq=False)
class Tally:
    """A call of `tally`. Reduce each part of the rows, and give the parts to `finish`."""

    predictions: Predictions
    bits: int

    def __post_init__(self) -> None:
        if not (is_number(self.bits) and self.bits in range(1, _ALL_BITS + 1)):
            raise OptionError(f"`bits=` must be a whole number from 1 to 52, got {self.bits!r}")
        if len(set(self._names)) < len(self._names):
            raise OptionError(f"a tally would have the columns {listing(self._names)}: rename one")

    @property
    def _names(self) -> list[str]:
        given = self.predictions
        return [*given.group_names, name_of(given.truth), *given.models, "rows"]

    def reduce(self, frame: pl.LazyFrame) -> pl.DataFrame:
        """Count one part. Its labels stay as they were written, until all the parts are known."""
        given = self.predictions
        (model,) = given.score
        require_columns(frame.collect_schema(), "the labelled rows", [given.truth, model])
        refuse_unread_tally(frame.collect_schema(), given.truth)
        (dtype,) = frame.select(as_expr(model, "score")).collect_schema().dtypes()
        keys = dict(zip(given.keys, Groups(frame, given.by).exprs, strict=True))
        rows = frame.select(
            **keys,
            truth=as_expr(given.truth, "truth"),
            score=read_score(model, lower_is_positive=given.lower_is_positive),
        )
        is_exact = dtype.is_integer() or self.bits == _ALL_BITS
        rounded = _SCORE if is_exact else _rounded_down(_SCORE, int(self.bits), dtype)
        counts = rows.group_by(*keys, TRUTH, rounded.alias("score")).agg(
            rows=pl.len().cast(pl.Int64), lowest=_SCORE.min(), highest=_SCORE.max()
        )
        return collect(counts)

    def finish(self, parts: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
        """Read the labels of the reduced parts, and add those up. The keys name them in errors."""
        given = self.predictions
        truth = LabelColumn(TRUTH, name_of(given.truth), "truth")
        vocabulary = LabelVocabulary(
            parts,
            truth,
            [],
            positive=given.positive,
            negative=given.negative,
            indeterminate=None,
            strict=given.strict,
        )
        frames = []
        for name, part in parts.items():
            with prefixed(name):
                frames.append(part.with_columns(vocabulary.read(part, truth).alias(TRUTH)).lazy())
        vocabulary.report()
        counts = stack(frames).collect()
        keys = zip(given.keys, given.group_names, strict=True)
        counts = counts.with_columns(
            missing_as_null(counts[key], name, is_group=True) for key, name in keys
        )
        self._refuse_coarse_grid(counts)
        columns = [*given.keys, TRUTH, "score"]
        counts = counts.with_columns((-_SCORE if given.lower_is_positive else _SCORE) + 0.0)
        result = counts.group_by(columns).agg(_ROWS.sum()).sort(columns, nulls_last=True)
        result.columns = self._names
        check_spellings(result, given.group_names)
        return result

    def _refuse_coarse_grid(self, counts: pl.DataFrame) -> None:
        """Raise if the rounding could move the AUC of all the rows, or of a group, too far."""
        too_far = pl.col("bound") > _LARGEST_ERROR
        bounds = rounding_bounds(counts, []).filter(too_far)
        if bounds.is_empty() and self.predictions.keys:
            # By chance, a few pairs share a point in some of many small groups.
            matters = (pl.col("bound") > 0.1 / pl.col("smaller").sqrt()) & (pl.col("pairs") > 2)
            bounds = rounding_bounds(counts, self.predictions.keys).filter(too_far, matters)
        if not bounds.is_empty():
            raise PrevalenceError(
                f"the scores of {self.predictions.models[0]!r} lie so close together that rounding "
                f"them could move an AUC by {bounds.select(pl.max('bound')).item():.2g}: give more "
                f"than {self.bits} `bits=`, up to 52, which rounds nothing"
            )


def rounding_bounds(counts: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Return the most that rounding can move each group's AUC, as `bound`.

    A case and a control on one point of the grid count as half a win, so that is the error of each
    of those `pairs`, unless the point holds just one score.
    """
    counts = counts.drop_nulls([TRUTH, "score"]).with_columns(everyone=True)
    cases, controls = (
        _ROWS.filter(pl.col(TRUTH) == kind).sum().cast(float) for kind in (True, False)
    )
    points = counts.group_by("everyone", *keys, "score").agg(
        cases=cases, controls=controls, is_mixed=pl.min("lowest") < pl.max("highest")
    )
    pairs = (pl.col("cases") * pl.col("controls") * pl.col("is_mixed")).sum()
    return points.group_by("everyone", *keys).agg(
        pairs=pairs,
        smaller=pl.min_horizontal(pl.sum("cases"), pl.sum("controls")),
        bound=(pairs / (2 * pl.sum("cases") * pl.sum("controls"))).fill_nan(0),
    )


def _rounded_down(score: pl.Expr, bits: int, dtype: pl.DataType) -> pl.Expr:
    """Return the highest point of the grid that each score reaches."""
    dropped = (1 << (_ALL_BITS - bits)) - 1
    offset = score.is_between(0.5, 1, closed="none").cast(pl.Float64)
    pattern = (score - offset).reinterpret(dtype=pl.Int64)
    # A negative float goes down as its bits go up.
    pattern += (pattern < 0).cast(pl.Int64) * dropped
    in_binary = (pattern & ~dropped).reinterpret(dtype=pl.Float64) + offset

    # Both thresholds and scores are often short decimals, which must not fall to the point below.
    size = score.abs()
    steps = (
        pl.when((size < 0.001) | ((size > 0.999) & (size < 1)))
        .then(100_000.0)
        .when(size < 1)
        .then(1000.0)
        .when(size < 100)
        .then(100.0)
        .otherwise(1.0)
    )
    # A decimal's float may lie just under it, so each score is raised by about half its last place.
    last_places = 2**28 if dtype == pl.Float32 else 2
    pattern = score.clip(upper_bound=_LARGEST_DECIMAL).reinterpret(dtype=pl.Int64)
    pattern += pl.when(score < 0).then(-last_places).otherwise(last_places)
    nudged = pattern.reinterpret(dtype=pl.Float64)
    # A saturated probability must stay under 1.
    has_decimal = (score >= -_LARGEST_DECIMAL) & ~score.is_between(0.999995, 1, closed="left")
    return pl.max_horizontal(in_binary, pl.when(has_decimal).then((nudged * steps).floor() / steps))
