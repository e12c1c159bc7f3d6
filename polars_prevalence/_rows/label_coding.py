"""Whether `positive=` alone is enough to read some labels.

Every other label is then negative, which is safe only if there is just one. A third, such as "not
done" or "Weak positive", would be miscounted, and so would predictions that name the classes in
another way than the truth does.

Each column is aggregated to little more than its first and last negative label in sorted order.
A list of its distinct labels would not stream.
"""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._rows.aggregations import aggregated, of_aggregations
from polars_prevalence._rows.label_rule import NO_CLASS, Label, spelled_number, text_pattern


def is_miscoded(truth: pl.Expr, predicted: pl.Expr | None, positives: Sequence[Label]) -> pl.Expr:
    """Aggregate `Labels.written` to whether some labels would wrongly count as negative.

    They would if a column has two negative labels. So they would if only the truth has a positive
    label, and the predictions have another negative one than the truth. A test that merely calls
    nothing positive does neither.
    """
    is_faulty = _has_two("true")
    if predicted is not None:
        is_faulty |= _predictions_differ(positives)
    return of_aggregations([_summary(truth, predicted, positives)], is_faulty)


def refuse_miscoding(
    truth: pl.Expr, predicted: pl.Expr | None, positives: Sequence[Label]
) -> pl.Expr:
    """Return an aggregation that raises if `is_miscoded`, and is otherwise null."""

    def refuse(labels: pl.Expr, column: str, is_faulty: pl.Expr) -> pl.Expr:
        name = labels.meta.output_name(raise_if_undetermined=False) or column
        first, last = (end.str.strip_suffix(".0") for end in _ends(column))
        return fail_where(
            is_faulty,
            f"{name!r} has the labels",
            " '" + first + "'",
            pl.when(last != first).then(", '" + last + "'"),
            pl.lit(f", {advice_on_coding(positives)}"),
        )

    refusals = [refuse(truth, "true", _has_two("true"))]
    if predicted is not None:
        refusals.append(refuse(predicted, "predicted", _predictions_differ(positives)))
    return of_aggregations([_summary(truth, predicted, positives)], pl.coalesce(refusals))


def advice_on_coding(positives: Sequence[Label]) -> str:
    """Return the end of the error message, which follows a list of a column's labels."""
    return (
        f"but the positive one is {' or '.join(map(repr, positives))}: write all the labels alike. "
        "If these are classes of their own, name every negative label in `negative=`, and every "
        "positive one in `positive=`. Any other is then indeterminate"
    )


def _summary(
    truth: pl.Expr, predicted: pl.Expr | None, positives: Sequence[Label]
) -> dict[str, pl.Expr]:
    """Return the aggregations that the rule reads."""
    summary: dict[str, pl.Expr] = {}
    for column, written in {"true": truth, "predicted": predicted}.items():
        if written is None:
            continue
        is_positive, negatives = _classes(written, positives, is_prediction=column == "predicted")
        summary |= {f"{column}_first": negatives.min(), f"{column}_last": negatives.max()}
        if predicted is not None and _compares_columns(positives):
            summary[f"{column}_has_positive"] = is_positive.any()
    return summary


def _classes(
    written: pl.Expr, positives: Sequence[Label], *, is_prediction: bool
) -> tuple[pl.Expr, pl.Expr]:
    """Return whether each label is positive, and the labels with null for all but negative ones."""
    if not isinstance(positives[0], str):
        is_positive = pl.any_horizontal(written == float(label) for label in positives)
        return is_positive, pl.when(~is_positive).then(written)  # `min` and `max` pass over NaN
    # A prediction of true or false needs no `positive=`.
    of_positive = text_pattern(positives, or_boolean="true" if is_prediction else None)
    of_no_coding = text_pattern(positives, or_boolean="true|false" if is_prediction else None)
    is_negative = ~written.str.contains(f"{of_no_coding}|{NO_CLASS}")
    negatives = pl.when(is_negative).then(written).str.strip_chars().str.to_lowercase()
    # Beside an aggregation of text, a streaming `group_by` would read the labels again for each
    # count. It does not beside one of categories, which sort as their text does.
    categories = pl.Categorical(pl.Categories("labels", namespace="polars_prevalence"))
    return written.str.contains(of_positive), negatives.cast(categories)


def _compares_columns(positives: Sequence[Label]) -> bool:
    """Whether the columns must share their negative label. Beside a 1, -1 and 0 are both usual."""
    return not set(positives) <= {0, 1}


def _ends(column: str) -> list[pl.Expr]:
    """Return a column's first and last negative label, as text."""
    ends = (aggregated(f"{column}_{end}").cast(pl.String) for end in ("first", "last"))
    return [pl.when(end != "NaN").then(end) for end in ends]


def _has_two(column: str) -> pl.Expr:
    first, last = _ends(column)
    return (first != last).fill_null(False)


def _predictions_differ(positives: Sequence[Label]) -> pl.Expr:
    first, last = _ends("predicted")
    differ = _has_two("predicted")
    if _compares_columns(positives):
        true_negative, _ = _ends("true")
        # Among cases alone there is no negative label to compare with, but a 1 is not one.
        is_word = spelled_number(pl.lit(str(positives[0]))).is_null()
        is_other = (first != true_negative).fill_null(is_word & (spelled_number(first) == 1))
        differ |= aggregated("true_has_positive") & ~aggregated("predicted_has_positive") & is_other
    for end in (first, last):  # probabilities get a message of their own, when they are read
        is_fraction = end.cast(pl.Float64, strict=False).is_between(0, 1, closed="none")
        differ &= ~is_fraction.fill_null(False)
    return differ.fill_null(False)
