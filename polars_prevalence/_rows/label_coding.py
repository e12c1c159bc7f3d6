"""Whether a column names the classes in another way than the truth does.

With ``positive="pos"`` alone, every other label is negative. So predictions of "Positive" and
"Negative" would give a sensitivity of 0, unless they were refused.

Each column is aggregated on its own, to little more than its first and last label in sorted order.
A list of its distinct labels would not stream.
"""

from __future__ import annotations

import polars as pl

from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._rows.label_rule import (
    NO_CLASS,
    Label,
    spelled_number,
    spelling,
    text_pattern,
)

_ENDS = ("true_first", "true_last", "first", "last")
_ZERO, _ONE = "0.0", "1.0"  # as `spelling` writes them


def is_coded_otherwise(
    truth: pl.Expr, other: pl.Expr, positive: Label, *, is_prediction: bool
) -> pl.Expr:
    """Aggregate the `Labels.written` of two columns to whether their codings seem to differ.

    They do if the truth has the positive label, the other column lacks it, and either

    - the truth has one negative label, and the other column has a second; or
    - the other column has only 0 or 1, and the truth lacks one of those that it has.

    A test that merely calls nothing positive does neither.
    """
    summary = _summary(truth, other, positive, is_prediction=is_prediction)
    return _from_summary(summary, _differ(positive))


def refuse_other_coding(truth: pl.Expr, predicted: pl.Expr, positive: Label) -> pl.Expr:
    """Return an aggregation that raises if `is_coded_otherwise`, and is otherwise null."""
    name = predicted.meta.output_name(raise_if_undetermined=False) or "predicted"

    first, last = (pl.field(end).cast(pl.String) for end in ("first", "last"))
    if not isinstance(positive, str):
        first, last = first.str.strip_suffix(".0"), last.str.strip_suffix(".0")
    refusal = fail_where(
        _differ(positive),
        f"{name!r} has the labels",
        " '" + first + "'",
        pl.when(last != first).then(", '" + last + "'"),
        pl.lit(f", {advice_on_coding(positive)}"),
    )
    if isinstance(positive, str):
        # Boolean predictions are not `written` at all, so beside them no text is searched.
        truth = pl.when(predicted.is_not_null()).then(truth)
    return _from_summary(_summary(truth, predicted, positive, is_prediction=True), refusal)


def advice_on_coding(positive: Label | None) -> str:
    """Return the end of the error message, which follows a list of a column's labels."""
    return (
        f"but the positive one is {positive!r}: write all the labels alike. If these are classes "
        "of their own, name every negative label in `negative=`"
    )


def _from_summary(summary: pl.Expr, result: pl.Expr) -> pl.Expr:
    """Return an expression of the summary's fields, and of the spellings of its ends.

    Eager Polars would compute a field again for each use. The struct is put in a list of one
    item, because a group's aggregation with a bare `with_fields` would not stream.
    """
    spellings = [spelling(pl.field(end).cast(pl.String)).alias(f"{end}_spelt") for end in _ENDS]
    fields = pl.element().struct.with_fields(spellings).struct.with_fields(result=result)
    return pl.concat_list(summary).list.eval(fields.struct.field("result")).list.first()


def _summary(truth: pl.Expr, other: pl.Expr, positive: Label, *, is_prediction: bool) -> pl.Expr:
    """Aggregate the two columns to a struct. Its ends are those of their negative labels."""
    true_is_positive, true_negatives = _classes(truth, positive, is_prediction=False)
    is_positive, negatives = _classes(other, positive, is_prediction=is_prediction)
    zero, one = ("0", "1") if isinstance(positive, str) else (0, 1)
    return pl.struct(
        lacks_positive=true_is_positive.any() & ~is_positive.any(),
        true_first=true_negatives.min(),
        true_last=true_negatives.max(),
        truth_has_zero=(truth == zero).any(),
        truth_has_one=(truth == one).any(),
        first=negatives.min(),
        last=negatives.max(),
    )


def _classes(written: pl.Expr, positive: Label, *, is_prediction: bool) -> tuple[pl.Expr, pl.Expr]:
    """Return whether each label is positive, and the labels with null for all but negative ones."""
    if not isinstance(positive, str):
        is_positive = written == float(positive)
        return is_positive, pl.when(~is_positive & written.is_not_nan()).then(written)
    # A prediction of true or false needs no `positive=`.
    of_positive = text_pattern([positive], or_boolean="true" if is_prediction else None)
    of_no_coding = text_pattern([positive], or_boolean="true|false" if is_prediction else None)
    is_negative = ~written.str.contains(f"{of_no_coding}|{NO_CLASS}")
    # Beside an aggregation of text, a streaming `group_by` would read the labels again for each
    # count. It does not beside one of categories, which sort as their text does.
    categories = pl.Categorical(pl.Categories("labels", namespace="polars_prevalence"))
    return written.str.contains(of_positive), pl.when(is_negative).then(written).cast(categories)


def _differ(positive: Label) -> pl.Expr:
    """Return the verdict of `is_coded_otherwise`, from the fields of the summary."""
    true_first, true_last, first, last = (pl.field(f"{end}_spelt") for end in _ENDS)
    has_second_negative = (true_first == true_last) & ((first != true_first) | (last != true_first))

    def is_unknown(end: pl.Expr, number: str, truth_has_it: pl.Expr) -> pl.Expr:
        is_true_end = true_first.eq_missing(number) | true_last.eq_missing(number)
        return (end == number) & ~(truth_has_it | is_true_end)

    is_binary = first.is_in([_ZERO, _ONE]) & last.is_in([_ZERO, _ONE])
    has_unknown_number = is_unknown(first, _ZERO, pl.field("truth_has_zero"))
    has_unknown_number |= is_unknown(last, _ONE, pl.field("truth_has_one"))
    # Among cases alone, and beside a positive label that is a number, a 0 may be the negative one.
    is_word = spelled_number(pl.lit(str(positive))).is_null()
    is_telling = is_word | true_first.is_not_null() | (first != last)
    differ = has_second_negative | (is_binary & has_unknown_number & is_telling)

    for end in (first, last):  # probabilities get a message of their own, when they are read
        is_fraction = end.cast(pl.Float64, strict=False).is_between(0, 1, closed="none")
        differ &= ~is_fraction.fill_null(False)
    return (pl.field("lacks_positive") & differ).fill_null(False)
