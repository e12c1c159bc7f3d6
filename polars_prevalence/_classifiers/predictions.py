"""Rows of predictions, made small enough to bring together from many files, and their labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_prevalence._errors import (
    OptionError,
    PrevalenceError,
    listing,
    log,
    prefixed,
    rows_text,
    warn,
)
from polars_prevalence._expressions.label_rule import (
    Label,
    Labels,
    is_label,
    read_labels,
    spelled_number,
)
from polars_prevalence._expressions.rows import (
    PredictedRows,
    Rows,
    reaches_threshold,
    read_score,
    read_weight,
)
from polars_prevalence._expressions.sampling import Sampling
from polars_prevalence._graph.inputs import read_number
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._limits.count_table import VARIANCES
from polars_prevalence._metrics.parsing import Percentage
from polars_prevalence._metrics.state import CELLS
from polars_prevalence._tables.columns import require_columns
from polars_prevalence._tables.frames import as_list, collect, is_text
from polars_prevalence._tables.groups import Groups
from polars_prevalence._tables.stacking import stack

TRUTH, WEIGHT, SQUARES, ROWS = (f"\0{n}" for n in range(4))
"""Columns of the reduced rows. No user's column starts so."""


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """Which columns hold what. See `evaluate`."""

    truth: str
    predicted: Sequence[str] = ()
    score: Sequence[str] = ()
    by: Sequence[str] = ()
    positive: Label | None = None
    sampling: Sampling = field(default_factory=Sampling)
    strict: bool = True

    def __post_init__(self) -> None:
        if bool(self.predicted) == bool(self.score):
            raise OptionError("give one of `predicted=` and `score=`")
        if len(set(self.models)) < len(self.models):
            raise OptionError(f"a model is named twice: {listing(self.models)}")

    @property
    def models(self) -> Sequence[str]:
        return self.predicted or self.score

    @property
    def columns(self) -> list[str]:
        return list(
            dict.fromkeys([self.truth, *self.models, *as_list(self.sampling.weight), *self.by])
        )

    @property
    def keys(self) -> list[str]:
        return [f"\0key{number}" for number in range(len(self.by))]

    def scores_of(self, model: str) -> str:
        return f"\0score{self.models.index(model)}"

    def calls_of(self, model: str) -> PredictedRows:
        """In the frame that `together` gives."""
        called = pl.col(f"\0call{self.models.index(model)}")
        return PredictedRows(self.rows, Labels(called, called))

    @property
    def rows(self) -> Rows:
        weight = WEIGHT if self.sampling.weight else ROWS if self.predicted else None
        squares = pl.col(SQUARES) if self.sampling.has_sampling_weights else None
        truth = pl.col(TRUTH)
        return Rows(Labels(truth, truth), pl.col(weight) if weight else None, squares, self.strict)

    def reduce(self, frame: pl.LazyFrame) -> pl.DataFrame:
        """Predicted labels become one row for each combination. Their rule needs all the parts."""
        require_columns(frame.collect_schema(), "the labelled rows", self.columns)
        Groups(frame, self.by, ("threshold", *CELLS, *VARIANCES.values()))
        kept = [column(name).alias(key) for name, key in zip(self.by, self.keys, strict=True)]
        kept += map(column, dict.fromkeys([self.truth, *self.models]))
        w = read_weight(self.sampling.weight, strict=self.strict)
        if self.score:
            return collect(
                frame.select(*kept, **({} if w is None else {WEIGHT: w, SQUARES: w * w}))
            )
        rows = pl.len().cast(pl.Int64).alias(ROWS)
        if w is None:
            return collect(frame.group_by(kept).agg(rows))
        weight = pl.col(WEIGHT)
        weighed = frame.with_columns(w.alias(WEIGHT)).group_by(*kept, (weight > 0).alias("\0used"))
        return collect(weighed.agg(rows, weight.sum(), (weight * weight).sum().alias(SQUARES)))

    def together(self, parts: Mapping[str, pl.DataFrame], threshold: float | None) -> pl.DataFrame:
        """The reduced parts, by name, as one frame with Boolean labels."""
        labels = _LabelSurvey(self, parts)
        cut = None if threshold is None else read_number(threshold, "threshold")
        frames = []
        for name, part in parts.items():
            with prefixed(name):
                read = [labels.read(part, self.truth, "truth").alias(TRUTH)]
                for model in self.models:
                    call = self.calls_of(model).predicted.loose.meta.output_name()
                    if self.predicted:
                        read.append(labels.read(part, model, "predicted").alias(call))
                        continue
                    read.append(read_score(model).alias(self.scores_of(model)))
                    if cut is not None:
                        read.append(reaches_threshold(model, cut).alias(call))
                carried = pl.col(
                    [name for name in (*self.keys, WEIGHT, SQUARES, ROWS) if name in part]
                )
                frames.append(collect(part.lazy().select(carried, *read), in_memory=True).lazy())
        rows = stack(frames).collect()
        labels.report()
        self._note_left_out(rows)
        if threshold is not None:
            self._check_scale(rows, threshold)
        return rows

    def _check_scale(self, rows: pl.DataFrame, threshold: float) -> None:
        """A threshold and the scores can be one in percent, and the other in fractions."""
        for model in self.score:
            highest = rows.select(pl.col(self.scores_of(model)).max()).item()
            if highest is None:
                continue
            if isinstance(threshold, Percentage) and highest > 1 >= threshold:
                raise PrevalenceError(
                    f"{100 * threshold:g}% means {threshold:g}, but {model!r} goes up to "
                    f"{highest:g}: give `threshold=` as a bare number, on the scale of the scores"
                )
            if highest <= 1 < threshold:
                warn(f"no score reaches {threshold:g}: {model!r} goes up to {highest:g}")

    def _note_left_out(self, rows: pl.DataFrame) -> None:
        for model in self.models:
            own = (
                self.calls_of(model).predicted.loose
                if self.predicted
                else pl.col(self.scores_of(model))
            )
            unused = pl.col(TRUTH).is_null() | own.is_null()
            if self.sampling.weight:
                unused |= (pl.col(WEIGHT) > 0).not_().fill_null(True)
            if left_out := rows.select(
                (unused * (pl.col(ROWS) if self.predicted else 1)).sum()
            ).item():
                log.warning(
                    "left out %s with %s label, score or weight, or a weight of 0%s",
                    rows_text(left_out),
                    "a missing" if self.strict else "a missing or invalid",
                    f", for {model!r}. A difference is of the rows that both models have"
                    * (len(self.models) > 1),
                )


class _LabelSurvey:
    """The labels of all the parts, so that one reading of them holds throughout."""

    def __init__(self, predictions: Predictions, parts: Mapping[str, pl.DataFrame]) -> None:
        self._of, self._positive = predictions, predictions.positive
        self._labels = {
            (part, name): frame[name].unique().drop_nulls().cast(pl.String).sort().alias("label")
            for part, frame in parts.items()
            for name in (predictions.truth, *predictions.predicted)
        }
        if isinstance(self._positive, str):  # typed as text, it may stand for a number
            number = _numbers(pl.Series([self._positive]))
            if number.len() == number.count() == 1 and not any(
                _numbers(s).has_nulls() for s in self._labels.values()
            ):
                self._positive = number.item()
        self._exact = False
        self._exact = bool(self._is_positive(self._all(predictions.truth)).all())
        if isinstance(self._positive, str):
            self._refuse_mixed_codes()

    def _all(self, name: str) -> pl.Series:
        return pl.concat(s for (_, of), s in self._labels.items() if of == name).unique().sort()

    def _is_positive(self, labels: pl.Series, role: str = "truth") -> pl.Series:
        read = read_labels("label", role, self._positive, strict=False)[self._exact]
        return labels.to_frame().select(read).to_series()

    def read(self, part: pl.DataFrame, name: str, role: str) -> pl.Expr:
        read = read_labels(name, role, self._positive, strict=self._of.strict)[self._exact]
        if not is_text(part.schema[name]):
            return read
        distinct = part[name].unique().to_frame()  # text is slow to read, and repeats
        values = collect(distinct.lazy().select(read), in_memory=True).to_series()
        return (
            column(name)
            .cast(pl.String)
            .replace_strict(distinct[name].cast(pl.String), values, return_dtype=pl.Boolean)
        )

    def _refuse_mixed_codes(self) -> None:
        """0 and 1 beside words, or one file's own word for positive, would count as negative."""
        worded = [
            s
            for (_, of), s in self._labels.items()
            if of == self._of.truth and self._is_positive(s).any()
        ]
        known = {label for labels in worded for label in _words(labels)}
        for (part, name), labels in self._labels.items():
            numbers, role = _numbers(labels), "truth" if name == self._of.truth else "predicted"
            coded = numbers.len() and numbers.is_in([0.0, 1.0]).fill_null(False).all()
            if role == "predicted" and coded and not labels.str.contains("[01]").any():
                continue  # true and false speak for themselves
            foreign = len(known) == 2 and _words(labels) - known and not numbers.count()
            with prefixed(part):
                if name in labels and labels.len() == 3:
                    raise PrevalenceError(f"{name!r} has its header again below: delete that row")
                if (worded and coded and not any(_numbers(s).count() for s in worded)) or (
                    foreign and not self._is_positive(labels, role).any()
                ):
                    raise PrevalenceError(
                        f"{name!r} has the labels {listing(labels)}, but the positive one is "
                        f"{self._positive!r}: write all the labels alike"
                    )

    def report(self) -> None:
        truth, positive = self._of.truth, self._of.positive
        if positive is None:
            return
        labels = self._all(truth)
        if labels.is_empty():
            raise PrevalenceError(f"no row has a label in {truth!r}, so there is nothing to count")
        if not self._is_positive(labels).any():
            raise PrevalenceError(
                f"the label {positive!r} never occurs in {truth!r}, which has "
                f"{listing(labels, 10)}: give one of those as `positive=`"
            )
        for name, role in ((truth, "truth"), *((name, "predicted") for name in self._of.predicted)):
            labels = self._all(name)
            found = self._is_positive(labels, role)
            log.warning(
                "%r: positive is %s; negative is %s",
                name,
                *(listing(labels.filter(side), 10) or "no row" for side in (found, ~found)),
            )


def _words(labels: pl.Series) -> set[str]:
    text = pl.col("label")
    return {word.strip().casefold() for word in labels.to_frame().filter(is_label(text))["label"]}


def _numbers(labels: pl.Series) -> pl.Series:
    """The labels that are not missing, each as a number or null."""
    text = pl.col("label")
    return labels.to_frame("label").select(spelled_number(text.filter(is_label(text)))).to_series()
