"""Rows of predictions: how their columns are read and checked, and how the rows are counted."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from polars_prevalence._errors import PrevalenceError
from polars_prevalence._evidence.count_table import DENOMINATORS
from polars_prevalence._evidence.diagnostic_test import Test, from_cells
from polars_prevalence._graph.checks import ANY, COUNT, PROBABILITY
from polars_prevalence._graph.inputs import (
    MISSING_KEY,
    Input,
    as_expr,
    check_flags,
    describe,
    read,
    read_float,
)
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._graph.terms import Term, aggregation, defined, opaque
from polars_prevalence._graph.type_checks import with_known_type
from polars_prevalence._rows.aggregations import aggregated, of_aggregations
from polars_prevalence._rows.cluster_sums import CELL_PATTERNS, Pattern, count_in_clusters, follows
from polars_prevalence._rows.label_coding import refuse_miscoding
from polars_prevalence._rows.label_rule import (
    Label,
    LabelRule,
    Labels,
    is_indeterminate,
    read_labels,
    wrong_where,
)
from polars_prevalence._rows.list_struct import as_boolean
from polars_prevalence._rows.missing_rows import Gaps, refuse_gaps, refuse_gaps_in_calls
from polars_prevalence._rows.sampling import CheckedSampling, Sampling


@dataclass(frozen=True, eq=False)
class Rows:
    """The true label of each row, and how the rows were sampled."""

    labels: Labels
    sampling: CheckedSampling
    strict: bool
    truth_identity: Hashable = None
    """Equal for two sets of rows whose truth was read from the same inputs."""

    @property
    def truth(self) -> pl.Expr:
        """True for a positive row, false for a negative one, and null for a missing label."""
        return self.with_letter_case_rule(lambda truth: truth)

    @property
    def as_independent(self) -> Rows:
        """The same rows without their clusters and strata, which no estimate depends on."""
        return replace(self, sampling=replace(self.sampling, cluster=None, stratum=None))

    def refuse_gaps_in(self, score: pl.Expr, threshold: pl.Expr | None = None) -> pl.Expr:
        """Return an aggregation that raises if truths are missing by score, or scores by truth."""
        truth = self.with_letter_case_rule(lambda truth: truth, checked=False)
        lacks_result = (
            score.is_null() if threshold is None else score.is_null() | threshold.is_null()
        )
        gaps = Gaps(self.labels.gaps, lacks_result)
        return refuse_gaps(truth, score, "scores", self.sampling, gaps=gaps)

    def count(self, pattern: Pattern, *predictions: Labels, squared_weights: bool = False) -> Term:
        """Count the rows that follow a pattern or, if they have weights, sum those.

        A formula of several counts checks the labels once.
        """
        weight = self.sampling.squared_weight if squared_weights else self.sampling.weight
        count = aggregation(self.unchecked_count(pattern, predictions, weight))
        refusal = self.refusal(predictions)
        return count if refusal is None else opaque(pl.coalesce, aggregation(refusal), count)

    def unchecked_count(
        self, pattern: Pattern, predictions: Sequence[Labels], weight: pl.Expr | None
    ) -> pl.Expr:
        """Return the aggregation behind `count`. Without weights it is Int64."""

        def count_matches(*columns: pl.Expr) -> pl.Expr:
            matches = follows(pattern, columns)
            if weight is None:
                return matches.sum().cast(pl.Int64)
            return pl.when(matches).then(weight).sum()

        return self.with_letter_case_rule(count_matches, *predictions, checked=False)

    def with_calls(self, *predictions: Labels, checked: bool = True) -> list[pl.Expr]:
        """Return the truth and then each prediction, as Boolean expressions."""
        truth = self.with_letter_case_rule(lambda truth: truth, checked=checked and not predictions)
        calls = [
            self.with_letter_case_rule(lambda _, call: call, each, checked=checked)
            for each in predictions
        ]
        return [truth, *calls]

    def with_letter_case_rule(
        self, compute: Callable[..., pl.Expr], *predictions: Labels, checked: bool = True
    ) -> pl.Expr:
        """Call `compute` on the truth and the predictions, as Boolean expressions.

        The result is that of the reading which `Labels.case_matters` picks. If `checked`, it raises
        for any `Labels.refusal`.
        """
        columns = [self.labels, *predictions]
        result = compute(*[labels.loose for labels in columns])
        if self.labels.loose is not self.labels.exact:  # the positive label is text
            minding_case = compute(*[labels.exact for labels in columns])
            result = pl.when(self.labels.case_matters).then(minding_case).otherwise(result)
        refusal = self.refusal(predictions) if checked else None
        return result if refusal is None else pl.when(refusal.is_null()).then(result)

    def refusal(self, predictions: Sequence[Labels]) -> pl.Expr | None:
        """Return the refusals of some predictions, which cover the truth, or else the truth's."""
        refusals = [labels.refusal for labels in predictions if labels.refusal is not None]
        return pl.coalesce(refusals) if refusals else self.labels.refusal


class PredictedRows(NamedTuple):
    """Rows, and whether a test calls each one positive."""

    rows: Rows
    predicted: Labels

    def cells(self) -> list[pl.Expr]:
        """Return the aggregations that count tp, fp, fn and tn, each as an expression."""
        rows, predicted = self
        refusal = rows.refusal([predicted])
        cells = []
        for name, pattern in CELL_PATTERNS.items():
            count = rows.unchecked_count(pattern, [predicted], rows.sampling.weight)
            if refusal is not None:
                # Eager Polars checks again for each expression, and every metric reads tp or tn.
                # The other two are wrapped all the same, which keeps their reading quick.
                values = {"count": count}
                result = aggregated("count")
                if name in ("tp", "tn"):
                    values["refusal"] = refusal
                    result = pl.when(aggregated("refusal").is_null()).then(result)
                count = of_aggregations([values], result)
            cells.append(count)
        return cells

    def refusing_gaps(self) -> PredictedRows:
        """Return the same rows, refused if truths are missing by result or results by truth."""
        rows, predicted = self
        gaps = Gaps(rows.labels.gaps, predicted.gaps)
        if rows.sampling.has_sampling_weights or rows.sampling.cluster is not None:
            truth, called = rows.with_calls(predicted, checked=False)
            refusal = refuse_gaps(truth, called, "calls", rows.sampling, gaps=gaps)
        else:
            refusal = refuse_gaps_in_calls(
                lambda count: rows.with_letter_case_rule(count, predicted, checked=False),
                gaps,
                rows.sampling,
            )
        return PredictedRows(rows, predicted.with_refusal(refusal))

    def joined(self, others: Sequence[PredictedRows], *, all_positive: bool) -> PredictedRows:
        """Return the joint result with other tests of these rows: all positive, or else any.

        One result can settle a row, as a negative does in series. But if the unsettled rows were
        left out and those kept, too many would be negative. So a group that has any unsettled row
        counts only the rows with every result, and raises if one is missing by the one before.
        """
        rows = self.rows
        predictions = [self.predicted, *(other.predicted for other in others)]
        truth, *calls = map(as_boolean, rows.with_calls(*predictions, checked=False))
        join = pl.all_horizontal if all_positive else pl.any_horizontal
        joint = join(calls)
        has_any = pl.any_horizontal(call.is_not_null() for call in calls)
        has_all = pl.all_horizontal(call.is_not_null() for call in calls)
        has_unsettled = (joint.is_null() & has_any & truth.is_not_null()).any()
        called = as_boolean(pl.when(has_all | ~has_unsettled).then(joint))

        refusals = []
        for place in range(1, len(calls)):
            gaps = Gaps(predictions[place - 1].gaps, predictions[place].gaps)
            earlier, later = calls[place - 1 : place + 1]
            refusals.append(
                refuse_gaps(
                    earlier, later, "calls", rows.sampling, gaps=gaps, pair_matters=has_unsettled
                )
            )
        joined = Labels(called, called, refusal=rows.refusal(predictions))
        return PredictedRows(rows, joined.with_refusal(pl.coalesce(refusals)))

    def test(self) -> Test:
        """Return the test that these rows are a study of."""
        patterns = CELL_PATTERNS.values()
        cells = [self.rows.count(each, self.predicted) for each in patterns]
        variances = []
        if self.rows.sampling.has_sampling_weights:
            variances = [
                self.rows.count(each, self.predicted, squared_weights=True) for each in patterns
            ]
        clusters = None
        if self.rows.sampling.is_clustered:
            labels = self.rows.with_calls(self.predicted, checked=False)  # the cells are checked
            clusters = count_in_clusters(self.rows.sampling, labels, CELL_PATTERNS, DENOMINATORS)
        return from_cells(cells, variances, clusters=clusters, strict=self.rows.strict)


def are_the_same_rows(first: Rows, second: Rows) -> bool:
    """Return whether two sets of rows have the same truth. If so, their designs must agree too."""
    if first.truth_identity != second.truth_identity:
        return False
    if first.sampling.identity != second.sampling.identity:
        raise PrevalenceError(
            "the two count the same rows with different weights, clusters or strata: "
            "give both the same"
        )
    return True


def read_rows(
    truth: Input, rule: LabelRule | Label | None, sampling: Sampling, *, strict: bool
) -> Rows:
    """Read and check a caller's true labels and sampling design."""
    check_flags(strict=strict)
    if not isinstance(rule, LabelRule):
        rule = LabelRule(positive=rule)
    checked = read_sampling(sampling, strict=strict)
    labels = read_labels(truth, "truth", rule, strict=strict)
    if sampling.is_clustered:
        is_kept = has_ids(sampling, checked, is_needed=labels.loose.is_not_null(), strict=strict)
        labels = labels.only_where(is_kept)
    if labels.written is not None:
        labels = labels.with_refusal(refuse_miscoding(labels.written, None, rule.positives))
    # Terms, unlike expressions, can be compared with ==.
    identity = (opaque(as_expr(truth, "truth")), rule.truth_identity)
    return Rows(labels, checked, strict, identity)


def read_predictions(value: Input, truth: Labels, rule: LabelRule, *, strict: bool) -> Labels:
    """Read predicted labels. One that is to count as wrong becomes the opposite of the truth."""
    predicted = read_labels(value, "predicted", rule, strict=strict)
    if truth.written is not None:
        return predicted.with_refusal(
            refuse_miscoding(truth.written, predicted.written, rule.positives)
        )
    if rule.indeterminate != "wrong":
        return predicted
    called = wrong_where(is_indeterminate(value, "predicted", rule), truth.loose, predicted.loose)
    return predicted._replace(loose=called, exact=called)


def read_sampling(sampling: Sampling, *, strict: bool) -> CheckedSampling:
    """Turn the caller's description of the design into checked expressions."""
    weight = read_weight(sampling.weight, strict=strict)
    inputs = {"weight": sampling.weight, "cluster": sampling.cluster, "strata": sampling.strata}
    given = {role: as_expr(value, role) for role, value in inputs.items() if value is not None}
    if not given:
        return CheckedSampling()
    return CheckedSampling(
        weight=weight,
        squared_weight=None if weight is None or sampling.frequency else weight * weight,
        cluster=given.get("cluster"),
        stratum=given.get("strata"),
        identity=(*[(role, opaque(expr)) for role, expr in given.items()], sampling.frequency),
    )


def has_ids(
    sampling: Sampling, checked: CheckedSampling, *, is_needed: pl.Expr, strict: bool
) -> pl.Expr:
    """Return whether each row of a clustered design has its cluster and its stratum.

    The ids are read from `checked`. An error names them as the caller did, in `sampling`.
    """
    roles = {
        "cluster": (checked.cluster, sampling.cluster),
        "strata": (checked.stratum, sampling.strata),
    }
    return pl.all_horizontal(
        has_id(ids, role, is_needed=is_needed, strict=strict, given_as=given)
        for role, (ids, given) in roles.items()
        if ids is not None
    )


def has_id(
    ids: Input, role: str, *, is_needed: pl.Expr, strict: bool, given_as: Input | None = None
) -> pl.Expr:
    """Return whether each row has a cluster or a stratum: anything that is not `is_missing_id`.

    The role is "cluster" or "strata". If strict, it raises for a row that needs one and has none.
    `given_as` is the caller's name for ids that have since been renamed.
    """
    is_missing = is_missing_id(as_expr(ids, role))
    if not strict:
        return ~is_missing
    subject = describe(role, ids if given_as is None else given_as)
    rule = (
        f"{subject} is missing in a row: give every row one, or drop such rows. "
        "If NA is a real value there, spell it otherwise"
    )
    return fail_where(is_missing & is_needed, rule).is_null() & ~is_missing


def is_missing_id(ids: pl.Expr) -> pl.Expr:
    """Return whether each id is null, NaN, blank text or a marker such as NA."""
    return with_known_type(ids, _is_null_or_blank)


def _is_null_or_blank(ids: pl.Expr) -> pl.Expr:
    dtype = pl.dtype_of(ids)
    text = ids.cast(pl.String, strict=False)
    is_blank = (
        pl.when(dtype.matches(cs.string(include_categorical=True) | cs.enum()))
        .then(text.str.contains(MISSING_KEY))
        .when(dtype.matches(cs.float()))
        .then(text == "NaN")
        .otherwise(False)
    )
    return ids.is_null() | is_blank


def read_weight(weight: Input | None, *, strict: bool) -> pl.Expr | None:
    """Return any weights as Float64, checked to be finite and not negative. NaN becomes null."""
    if weight is None:
        return None
    return to_expr(defined(read(weight, "weight", COUNT, strict=strict)), "weight")


def read_score(score: Input, *, lower_is_positive: bool = False) -> pl.Expr:
    """Return the scores as Float64, negated if lower ones are positive. NaN becomes null."""
    scores = to_expr(defined(read_float(score, "score")), "score")
    return -scores if lower_is_positive else scores


def read_probability(value: Input, *, strict: bool) -> pl.Expr:
    """Return the probabilities as Float64, checked to be from 0 to 1. NaN becomes null."""
    return to_expr(defined(read(value, "probability", PROBABILITY, strict=strict)), "probability")


def read_threshold(threshold: Input) -> pl.Expr:
    """Return one threshold, or each row's, as Float64. NaN becomes null."""
    return to_expr(defined(read(threshold, "threshold", ANY)), "threshold")


def reaches_threshold(
    score: Input, threshold: Input, *, lower_is_positive: bool = False
) -> pl.Expr:
    """Return whether each score is at least the threshold or, if lower is positive, at most."""
    rounded = like_scores(read_threshold(threshold), as_expr(score, "score"))
    if lower_is_positive:
        return read_score(score) <= rounded
    return read_score(score) >= rounded


def like_scores(threshold: pl.Expr, score: pl.Expr) -> pl.Expr:
    """Round a threshold to the precision of the scores, so that a Float32 0.7 reaches 0.7."""
    for dtype in (pl.Float32, pl.Float16):
        rounded = threshold.cast(dtype, strict=False).cast(pl.Float64)
        scores_have_this_type = with_known_type(score, functools.partial(_has_type, dtype))
        threshold = pl.when(scores_have_this_type).then(rounded).otherwise(threshold)
    return threshold


def _has_type(dtype: type[pl.DataType], value: pl.Expr) -> pl.Expr:
    return pl.dtype_of(value).matches(cs.by_dtype(dtype))
