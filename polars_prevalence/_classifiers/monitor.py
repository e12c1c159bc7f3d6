"""The work of `estimate_prevalence`, which the function and the `monitor` command share.

The scores are cut into a few bins. The validation positives, the validation negatives and the live
rows are counted in them, and `_numerics/mixture.py` fits the prevalence to those counts.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_prevalence._classifiers.arguments import direction_advice, group_keys, name_of
from polars_prevalence._classifiers.combined_rows import combine
from polars_prevalence._classifiers.ids import id_as_text
from polars_prevalence._classifiers.live_precision import live_precision
from polars_prevalence._classifiers.predictions import TRUTH, Predictions
from polars_prevalence._classifiers.sweep import round_like_scores
from polars_prevalence._classifiers.validation import Validation, counts_in_bins
from polars_prevalence._errors import OptionError, PrevalenceError, listing, log, rows_text, warn
from polars_prevalence._evidence.evidence import Counted, PrevalenceWithLimits, Share
from polars_prevalence._evidence.proportions import normal_quantile
from polars_prevalence._graph.inputs import as_expr, read_confidence
from polars_prevalence._graph.native import with_terms
from polars_prevalence._graph.terms import from_column
from polars_prevalence._numerics import mixture
from polars_prevalence._rows.rows import read_score
from polars_prevalence._tables.columns import Column, require_columns
from polars_prevalence._tables.frames import collect
from polars_prevalence._tables.groups import Groups, check_spellings
from polars_prevalence._tables.missing_keys import missing_as_null
from polars_prevalence._tables.naming import temporary_prefix
from polars_prevalence._tables.stacking import stack

_FITTED = ("prevalence", "prevalence_lower", "prevalence_upper", "fit_p_value")
_PRECISION = ("precision", "precision_lower", "precision_upper")
_FALSE_ALARM_RATE = 0.01  # of the warning that the model does not fit, over all the groups
_VALIDATION = "validation"  # the column that numbers the validation rows which serve a group


def matched_columns(
    by: Sequence[Column], match: Sequence[str] | None, validation_columns: Collection[str]
) -> list[Column]:
    """Return the `by` columns that `match` names or, by default, that the validation set has."""
    if match is None:
        sources = [as_expr(key, "by").meta.root_names() for key in by]
        pairs = zip(by, sources, strict=True)
        return [key for key, names in pairs if names and set(names) <= set(validation_columns)]
    by_name = {name_of(key): key for key in by}
    for name in match:
        if name not in by_name:
            raise OptionError(f"`match=` names {name!r}: give that column in `by=` too")
    return [by_name[name] for name in dict.fromkeys(match)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Monitor:
    """A summary of a validation set, ready to estimate the prevalence among live rows.

    To run it, count each part of the live rows with `reduce`, and give the counts to `finish`.
    If lower scores are positive, the edges of the bins are those of the negated scores.
    """

    score: Column
    lower_is_positive: bool
    by: Sequence[Column]
    confidence: float
    threshold: float | None
    validations: Sequence[Validation]
    matched: pl.DataFrame
    """A row for each of `validations`: the keys of the groups that it serves, by their names."""

    @classmethod
    def from_validation(
        cls,
        labelled: Predictions,
        parts: Mapping[str, pl.DataFrame],
        *,
        by: Sequence[Column],
        threshold: float | None,
        confidence: float,
    ) -> Monitor:
        """Choose the bins, and count each class in them, from the reduced validation parts.

        Each group of `labelled.by` is a validation set of its own.
        """
        (model,) = labelled.models
        combined = combine(labelled, parts, None if threshold is None else {model: threshold})
        flagged = pl.lit(False) if threshold is None else combined.is_called_positive(model)
        rows = combined.frame.select(
            *labelled.keys, TRUTH, score=combined.score(model), flagged=flagged
        ).drop_nulls([TRUTH, "score"])
        if threshold is not None:
            _note_reversed_scores(rows, labelled)
        validations, matched = _summarise(rows, labelled.keys)
        return cls(
            score=labelled.score[0],
            lower_is_positive=labelled.lower_is_positive,
            by=by,
            confidence=read_confidence(confidence),
            threshold=threshold,
            validations=validations,
            matched=matched.rename(dict(zip(labelled.keys, labelled.group_names, strict=True))),
        )

    @property
    def _reaching_columns(self) -> list[str]:
        """The columns that count the live rows which reach each edge."""
        most_edges = max(len(validation.edges) for validation in self.validations)
        return [f"reaching{number}" for number in range(most_edges)]

    def reduce(self, live: pl.LazyFrame) -> pl.DataFrame:
        """Count some live rows by group: all, those with a score, and those reaching each edge."""
        require_columns(live.collect_schema(), "the live rows", [self.score])
        groups = Groups(live, self.by, ("rows", *_FITTED, *_PRECISION))
        scores = read_score(self.score, lower_is_positive=self.lower_is_positive)
        rows = live.select(*groups.exprs, score=scores)
        cuts = self._cuts(live)
        score = pl.col("score")
        counts = {"all_rows": pl.len(), "rows": score.count()}
        if self.matched.width:
            rows = self._with_matched(rows, groups, cuts)
            counts |= {name: (score >= pl.col(name)).sum() for name in cuts.columns}
        else:
            counts |= {cut.name: (score >= cut.item()).sum() for cut in cuts}
        aggregations = [count.cast(pl.Int64).alias(name) for name, count in counts.items()]
        table = collect(groups.aggregate(rows, *aggregations))
        return table.rename(dict(zip(groups.keys, group_keys(self.by), strict=True)))

    def _cuts(self, live: pl.LazyFrame) -> pl.DataFrame:
        """Return a row for each validation set, with its edges and any threshold."""
        cuts = {}
        for number, name in enumerate(self._reaching_columns):
            cuts[name] = [
                validation.edges[number] if number < len(validation.edges) else math.inf
                for validation in self.validations
            ]
        if self.threshold is not None:
            threshold = -self.threshold if self.lower_is_positive else self.threshold
            cuts["flagged"] = [threshold for _ in self.validations]
        return pl.DataFrame(
            {name: round_like_scores(values, live, self.score) for name, values in cuts.items()}
        )

    def _with_matched(
        self, rows: pl.LazyFrame, groups: Groups, values: pl.DataFrame
    ) -> pl.LazyFrame:
        """Give each row the values of the validation set that it matches, or else nulls."""
        schema = rows.collect_schema()
        key_of = dict(zip(map(name_of, self.by), groups.keys, strict=True))
        names = []
        for number, theirs in enumerate(self.matched):
            name = f"matched{number}"
            key = key_of[theirs.name]
            live_key = pl.col(key)
            validation_key = pl.lit(theirs)
            if schema[key] != theirs.dtype:
                live_key = id_as_text(live_key, schema[key])
                validation_key = id_as_text(validation_key, theirs.dtype)
            rows = rows.with_columns(live_key.alias(name))
            values = values.with_columns(validation_key.alias(name))
            names.append(name)
        return rows.join(values.lazy(), on=names, how="left", nulls_equal=True).drop(names)

    def finish(self, parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
        """Add up the counts of the parts, and return the estimate for each group."""
        keys = group_keys(self.by)
        names = [name_of(key) for key in self.by]
        counted = collect(stack([part.lazy() for part in parts]))
        stacked = counted.lazy().with_columns(
            missing_as_null(counted[key], name, is_group=True)
            for key, name in zip(keys, names, strict=True)
        )
        groups = Groups(stacked, keys)
        counts = [name for name in parts[0].columns if name not in keys]
        table = collect(groups.aggregate(stacked.with_columns(groups.exprs), pl.sum(*counts)))
        unscored = int((table["all_rows"] - table["rows"]).sum())
        if unscored:
            warn(
                f"left out {rows_text(unscored)} of the live ones, for a missing score: "
                "the result is of the others"
            )

        table = self._with_prevalence(self._with_validation_numbers(table, groups))
        shown = [*groups.keys, "rows", *_FITTED]
        if self.threshold is not None:
            table = self._with_precision(table)
            shown += _PRECISION
        table = _without_misfits(table)
        result = table.select(shown).rename(dict(zip(groups.keys, names, strict=True)))
        check_spellings(result, names)
        return result

    def _with_validation_numbers(self, table: pl.DataFrame, groups: Groups) -> pl.DataFrame:
        """Say which of `validations` serves each group, and warn of groups that none serves."""
        if not self.matched.width:
            return table.with_columns(pl.lit(0).alias(_VALIDATION))
        numbers = pl.select(pl.int_range(len(self.validations)).alias(_VALIDATION))
        numbered = collect(self._with_matched(table.lazy().with_row_index(), groups, numbers))
        numbered = numbered.sort("index").drop("index")
        unserved = numbered.filter(pl.col(_VALIDATION).is_null()).select(groups.label).to_series()
        if not unserved.is_empty():
            warn(
                f"the result is null for {listing(unserved, 6)}: the validation rows with the same "
                f"{listing(self.matched.columns)} must hold both classes, and differing scores. "
                "To let all the validation rows serve every group, give `match=[]`"
            )
        return numbered

    def _with_prevalence(self, table: pl.DataFrame) -> pl.DataFrame:
        """Fit each group's prevalence to its counts."""
        table = table.with_row_index()
        unserved = table.filter(pl.col(_VALIDATION).is_null())
        fits = [unserved.with_columns(pl.lit(None, pl.Float64).alias(name) for name in _FITTED)]
        uninformed = 0
        for (number,), served in table.drop_nulls(_VALIDATION).group_by(_VALIDATION):
            validation = self.validations[number]
            positives = validation.positives.in_bins
            negatives = validation.negatives.in_bins
            reaching = self._reaching_columns[: len(validation.edges)]
            live = counts_in_bins(served.select("rows", *reaching).to_numpy())
            fitted = mixture.fit(positives, negatives, live, normal_quantile(self.confidence))
            fit = served.with_columns(
                pl.Series(name, values).fill_nan(None)
                for name, values in zip(_FITTED, fitted, strict=True)
            )
            if not mixture.tells_apart(positives, negatives):
                uninformed += fit.height
                fit = fit.with_columns(prevalence=pl.lit(None, pl.Float64))
            fits.append(fit)
        if uninformed:
            warn(
                "the validation scores do not tell the classes apart, so any prevalence is "
                f"possible, and the estimate is null in {rows_text(uninformed)} of the result"
            )
        return pl.concat(fits).sort("index").drop("index")

    def _with_precision(self, table: pl.DataFrame) -> pl.DataFrame:
        """Add the precision among each group's flagged rows, with its limits."""
        of_validations = {
            "tp": [each.positives.flagged for each in self.validations],
            "fn": [each.positives.rows - each.positives.flagged for each in self.validations],
            "fp": [each.negatives.flagged for each in self.validations],
            "tn": [each.negatives.rows - each.negatives.flagged for each in self.validations],
        }
        # Where the estimate is undefined, any will do to find the limits, which are 0 and 1.
        floats = table.lazy().with_columns(
            pl.col("flagged").cast(pl.Float64),
            unflagged=(pl.col("rows") - pl.col("flagged")).cast(pl.Float64),
            any_prevalence=pl.coalesce("prevalence", pl.col("prevalence_upper") / 2),
            **{
                cell: pl.lit(pl.Series(counts, dtype=pl.Float64).gather(table[_VALIDATION]))
                for cell, counts in of_validations.items()
            },
        )
        precision = live_precision(
            prevalence=PrevalenceWithLimits(
                share=Share.of(from_column("any_prevalence")),
                lower=from_column("prevalence_lower"),
                upper=from_column("prevalence_upper"),
            ),
            flagged=Counted.of(from_column("flagged"), from_column("unflagged")),
            sensitivity=Counted.of(from_column("tp"), from_column("fn")),
            false_positive_rate=Counted.of(from_column("fp"), from_column("tn")),
            confidence=self.confidence,
        )
        terms = dict(zip(_PRECISION, precision, strict=True))
        table = collect(with_terms(floats, terms, temporary_prefix(table.columns)), in_memory=True)
        has_estimate = pl.col("prevalence").is_not_null()
        return table.with_columns(pl.when(has_estimate).then("precision").alias("precision"))


def _summarise(rows: pl.DataFrame, keys: Sequence[str]) -> tuple[list[Validation], pl.DataFrame]:
    """Summarise each group of validation rows that can serve, and return those groups' keys too."""
    if not keys or rows.is_empty():
        return [Validation.of(rows)], pl.DataFrame()
    validations = []
    served = []
    faults = []
    for group in rows.partition_by(keys):
        try:
            validations.append(Validation.of(group))
        except PrevalenceError as fault:  # the live rows that it would serve get a warning
            faults.append(fault)
        else:
            served.append(group.select(keys).head(1))
    if not validations:
        raise PrevalenceError(
            f"no group of the validation rows can serve. In the first, {faults[0]}. To let all of "
            "them serve every group, give `match=[]`"
        )
    return validations, pl.concat(served)


def _note_reversed_scores(rows: pl.DataFrame, labelled: Predictions) -> None:
    """Log a note if the threshold flags the validation negatives more often than the positives."""
    flagged = pl.col("flagged")
    truth = pl.col(TRUTH)
    if rows.select(flagged.filter(truth).mean() < flagged.filter(~truth).mean()).item():
        advice = direction_advice(lower_is_positive=labelled.lower_is_positive)
        log.warning("the threshold flags negatives more often than positives: %s", advice)


def _without_misfits(table: pl.DataFrame) -> pl.DataFrame:
    """Warn of the groups that the model does not fit, and remove their figures, which assume it."""
    # Bonferroni's correction: the more groups there are, the smaller a p-value must be.
    is_misfit = table["fit_p_value"] < _FALSE_ALARM_RATE / max(table.height, 1)
    is_misfit &= table["prevalence"].is_not_null()  # limits of 0 and 1 assume nothing
    if not is_misfit.any():
        return table
    warn(
        f"in {rows_text(int(is_misfit.sum()))} of the result, the live scores are no mix of the "
        "validation classes (see fit_p_value), so the prevalence there is null: label a sample of "
        "those rows"
    )
    figures = [name for name in (*_FITTED[:-1], *_PRECISION) if name in table.columns]
    return table.with_columns(
        pl.when(is_misfit).then(None).otherwise(name).alias(name) for name in figures
    )
