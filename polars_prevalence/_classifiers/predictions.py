"""Which columns hold the predictions, and how one part of the rows is reduced.

The rows may lie in many files. Each file is reduced on its own to what the result needs, and
`combined_rows.py` then brings the parts together.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_prevalence._classifiers.arguments import group_keys, name_of, refuse_unread_tally
from polars_prevalence._classifiers.prevalences import read_limit_columns, read_prevalence_column
from polars_prevalence._errors import OptionError, listing
from polars_prevalence._evidence.count_table import EVIDENCE_COLUMNS
from polars_prevalence._graph.inputs import as_expr, check_flags
from polars_prevalence._metrics.state import CELLS
from polars_prevalence._rows.label_rule import Indeterminate, Label
from polars_prevalence._rows.rows import read_threshold, read_weight
from polars_prevalence._rows.sampling import CLUSTER, STRATUM, Sampling
from polars_prevalence._tables.columns import Column, require_columns
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.groups import Groups

# The columns of a reduced part, beside those of the groups, the models and any prevalence.
TRUTH = "truth"
WEIGHT = "weight"
SQUARED_WEIGHT = "squared_weight"
ROW_COUNT = "row_count"  # how many of the original rows a reduced row stands for
HAS_WEIGHT = "has_weight"  # false for a weight of 0, and null for a missing one


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictions:
    """The columns of some labelled rows, and how to read them. `evaluate` describes the fields.

    Each name or expression stands for one column: selectors have been expanded already.
    """

    truth: Column
    predicted: Sequence[Column] = ()
    score: Sequence[Column] = ()
    by: Sequence[Column] = ()
    prevalence_column: Column | None = None
    row_thresholds: Mapping[str, Column] = field(default_factory=dict)  # by model, if it has any
    positive: Label | Collection[Label] | None = None
    negative: Label | Collection[Label] | None = None
    indeterminate: Indeterminate | None = None
    lower_is_positive: bool = False
    sampling: Sampling = field(default_factory=Sampling)
    strict: bool = True
    is_in_memory: bool = (
        False  # whether the rows are a DataFrame, so that keeping them costs nothing
    )

    def __post_init__(self) -> None:
        if bool(self.predicted) == bool(self.score):
            raise OptionError("give one of `predicted=` and `score=`")
        if len(set(self.models)) < len(self.models):
            raise OptionError(f"a model is named twice: {listing(self.models)}")
        check_flags(lower_is_positive=self.lower_is_positive)
        if self.lower_is_positive and self.predicted:
            raise OptionError("`lower_is_positive=True` needs `score=` in place of `predicted=`")
        if self.indeterminate is not None and self.score:
            raise OptionError(
                "`indeterminate=` is for labels in `predicted=`. With `score=`, leave it out: "
                "a row with an indeterminate truth is left out in any case"
            )

    @property
    def models(self) -> list[str]:
        """The name of each model, which is that of its column of labels or scores."""
        return [name_of(model) for model in self.predicted or self.score]

    @property
    def group_names(self) -> list[str]:
        """The names of the `by` columns in the result."""
        return [name_of(key) for key in self.by]

    @property
    def keys(self) -> list[str]:
        """The names of the `by` columns in a reduced part."""
        return group_keys(self.by)

    def model_column(self, model: str) -> str:
        """Return the name of a model's labels or scores in a reduced part."""
        return f"model{self.models.index(model)}"

    def threshold_column(self, model: str) -> str:
        """Return the name of a model's `row_thresholds` in a reduced part."""
        return f"{self.model_column(model)}_threshold"

    @property
    def design(self) -> dict[str, Column]:
        """Any cluster and stratum, by their names in a reduced part."""
        given = {CLUSTER: self.sampling.cluster, STRATUM: self.sampling.strata}
        return {name: ids for name, ids in given.items() if isinstance(ids, str | pl.Expr)}

    @property
    def is_tallied(self) -> bool:
        """Whether `reduce` merges the rows that are alike, and counts them in `ROW_COUNT`."""
        if self.score:
            return False  # every row must be ranked
        if CLUSTER in self.design:
            # One model needs only each cluster's totals, and grouping by the cluster alone is the
            # quickest way to those. A comparison sorts the rows, so it gains from having fewer.
            return len(self.predicted) > 1 or not self.is_in_memory
        # Under strata alone, a row with a sampling weight is a cluster of its own.
        return not (STRATUM in self.design and self.sampling.has_sampling_weights)

    @property
    def columns(self) -> list[str]:
        """The columns to read from a file: those given by name, and those that make up an id."""
        combined_ids = [ids for ids in self.design.values() if isinstance(ids, pl.Expr)]
        parts_of_ids = [name for ids in combined_ids for name in ids.meta.root_names()]
        return _names_among([*self._inputs, *parts_of_ids])

    @property
    def numeric_columns(self) -> list[str]:
        """Those of `columns` that hold numbers."""
        scales = [*self.score, *self.row_thresholds.values()]
        return _names_among([*scales, self.sampling.weight, self.prevalence_column])

    @property
    def _inputs(self) -> list[object]:
        models = self.predicted or self.score
        design = [self.sampling.weight, *self.design.values()]
        thresholds = self.row_thresholds.values()
        return [self.truth, *models, *thresholds, *design, *self.by, self.prevalence_column]

    def reduce(self, frame: pl.LazyFrame) -> pl.DataFrame:
        """Collect what the result needs from one part of the rows.

        Predicted labels usually shrink to one row for each combination of group, cluster, stratum
        and labels. The labels stay as they were written, because which are positive can be settled
        only once all the parts are known.
        """
        require_columns(frame.collect_schema(), "the labelled rows", self._inputs)
        refuse_unread_tally(frame.collect_schema(), self.truth, self.sampling.weight)
        columns = self._described_columns(frame)
        weight = read_weight(self.sampling.weight, strict=self.strict)
        if weight is None:
            rows = frame.select(**columns)
        else:
            rows = frame.select(weight.alias(WEIGHT), **columns)
            rows = rows.with_columns((pl.col(WEIGHT) * pl.col(WEIGHT)).alias(SQUARED_WEIGHT))
        if not self.is_tallied:
            return collect(rows, in_memory=self.is_in_memory)

        row_count = pl.len().cast(pl.Int64).alias(ROW_COUNT)
        if weight is None:
            return collect(rows.group_by(*columns).agg(row_count))
        # Rows without a weight are counted apart, so that a note can say how many were left out.
        has_weight = (pl.col(WEIGHT) > 0).alias(HAS_WEIGHT)
        sums = rows.group_by(*columns, has_weight).agg(row_count, pl.sum(WEIGHT, SQUARED_WEIGHT))
        return collect(sums)

    def _described_columns(self, frame: pl.LazyFrame) -> dict[str, pl.Expr]:
        """Return the groups, truth, models, design and any prevalence, under our own names."""
        groups = Groups(frame, self.by, ("threshold", *CELLS, *EVIDENCE_COLUMNS))
        columns = dict(zip(self.keys, groups.exprs, strict=True))
        columns[TRUTH] = as_expr(self.truth, "truth")
        for model in self.predicted or self.score:
            columns[self.model_column(name_of(model))] = as_expr(model, "model")
        for name, thresholds in self.row_thresholds.items():
            columns[self.threshold_column(name)] = read_threshold(thresholds)
        for name, ids in self.design.items():
            columns[name] = as_expr(ids, name)
        if self.prevalence_column is not None:
            names = frame.collect_schema().names()
            prevalence = read_prevalence_column(self.prevalence_column, strict=self.strict)
            limits = read_limit_columns(names, self.prevalence_column, strict=self.strict)
            columns |= {name_of(expr): expr for expr in (prevalence, *limits)}
        return columns


def _names_among(inputs: Sequence[object]) -> list[str]:
    """Return the inputs that are names, each once."""
    return list(dict.fromkeys(value for value in inputs if isinstance(value, str)))
