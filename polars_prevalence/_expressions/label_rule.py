"""The one rule that turns a label into positive, negative or missing."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import polars as pl
import polars.selectors as cs

from polars_prevalence._errors import ArgumentTypeError
from polars_prevalence._graph.inputs import Input, as_expr, describe, is_number
from polars_prevalence._graph.polars_errors import fail_where
from polars_prevalence._graph.type_checks import require_type, with_known_type

Label: TypeAlias = str | int | float | bool

# Text that means "no label". Unlike in a column of numbers, "none" and "-" can name a class.
_MISSING = r"(?i)^\s*(?:|\.|na|n/a|#n/a|<na>|nan|null)\s*$"
# A spreadsheet's errors, such as #REF!, and its formulas that were never calculated.
_SPREADSHEET_FAULT = r"^(?:#[A-Z/0]+[!?]$|=(?:[A-Z.]+\(|\$?[A-Z]+\$?\d|\.\.\.$))"
_FITS_INT64 = cs.by_dtype(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32)
_TEXT = cs.string(include_categorical=True) | cs.enum()

_NAME_THE_POSITIVE = (
    "labels must be true/false or 0/1, or else name the positive one with `positive=`"
)
_GIVE_AS_SCORE = "if these are probabilities, give the column as `score=`"
_MEND_THE_SHEET = "mend that cell, or calculate the sheet and save it"


class Labels(NamedTuple):
    """True for the positive class, false for any other, and null for a missing label."""

    loose: pl.Expr
    """The reading that ignores letter case."""
    exact: pl.Expr
    """The reading that minds it. It is the same object unless the positive label is text."""


def is_label(text: pl.Expr) -> pl.Expr:
    """Return whether each text is a label, and not a way to write that there is none."""
    return ~text.str.contains(_MISSING)


def spelled_number(text: pl.Expr) -> pl.Expr:
    """Return the number that a text such as "1,0" or "TRUE" stands for, or null."""
    digits = text.str.strip_chars().str.to_lowercase().str.replace(",", ".", literal=True)
    return digits.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False)


def read_labels(value: Input, role: str, positive: Label | None, *, strict: bool) -> Labels:
    """Read a column of labels as Booleans. The role is "truth" or "predicted"."""
    if not (positive is None or isinstance(positive, str | bool) or is_number(positive)):
        raise ArgumentTypeError(f"positive must be text, a number or a Boolean, got {positive!r}")
    column = as_expr(value, role)
    rule = _LabelRule(
        subject=describe(role, value),
        positive=positive,
        is_prediction=role == "predicted",
        strict=strict,
    )
    loose = with_known_type(column, rule.read)
    if not isinstance(positive, str):
        return Labels(loose, loose)
    exact = with_known_type(column, replace(rule, ignore_case=False).read)
    return Labels(loose, exact)


@dataclass(frozen=True, kw_only=True)
class _LabelRule:
    """How to read one column of labels.

    The column's type is unknown until Polars plans the query. So the expressions test the type
    themselves, and each of their branches must be valid for every type.
    """

    subject: str  # what error messages call the column
    positive: Label | None
    is_prediction: bool
    strict: bool
    ignore_case: bool = True

    def read(self, label: pl.Expr) -> pl.Expr:
        """Return whether each label is positive. It raises if the column's type cannot serve."""
        if self.positive is None:
            result = self._read_zero_or_one(label)
        elif isinstance(self.positive, str):
            result = self._match_text(label, self.positive)
        else:
            result = self._match_number(label, float(self.positive))

        if self._could_be_given_probabilities:
            is_fraction = _as_number(label).is_between(0, 1, closed="none")
            refusal = self._refuse(label, is_fraction, _GIVE_AS_SCORE)
            result = pl.when(is_fraction).then(refusal).otherwise(result)

        if self._true_means_positive:
            is_boolean = pl.dtype_of(label).matches(cs.boolean())
            result = (
                pl.when(is_boolean).then(label.cast(pl.Boolean, strict=False)).otherwise(result)
            )

        return require_type(label, self._accepted_types, self.subject, self._remedy) & result

    @property
    def _could_be_given_probabilities(self) -> bool:
        """Whether scores, given as predictions by mistake, would silently count as negative."""
        if not self.is_prediction or self.positive is None:
            return False
        return isinstance(self.positive, str) or self.positive % 1 == 0

    @property
    def _true_means_positive(self) -> bool:
        """Whether a Boolean column is taken as it is, and is not compared with `positive`."""
        return self.positive is None or (self.is_prediction and self.positive not in (0, 1))

    @property
    def _accepted_types(self) -> cs.Selector:
        types = _TEXT if isinstance(self.positive, str) else cs.numeric() | _TEXT
        if self.is_prediction or self.positive in (None, 0, 1):
            return types | cs.boolean()
        return types

    @property
    def _remedy(self) -> str:
        """What to tell a caller whose labels do not go with `positive`."""
        if self.positive is None:
            return _NAME_THE_POSITIVE
        return (
            f"it cannot hold `positive={self.positive!r}`. "
            "Give `positive=` as the labels are written"
        )

    def _read_zero_or_one(self, label: pl.Expr) -> pl.Expr:
        """Read 1 as positive and 0 as negative, and refuse any other label."""
        number = _as_number(label)
        is_other = is_label(label.cast(pl.String)) & number.ne_missing(0) & number.ne_missing(1)
        remedy = f"{self._remedy}, or {_GIVE_AS_SCORE}" if self.is_prediction else self._remedy
        refusal = self._refuse(label, is_other, remedy)
        checked = pl.when(number == 1).then(True).when(number == 0).then(False).otherwise(refusal)

        # Integers can skip that slow path. Read as unsigned, a negative integer is huge, so one
        # comparison finds every value other than 0 and 1.
        unsigned = label.to_physical().cast(pl.Int64, strict=False).reinterpret(signed=False)
        needs_check = ~pl.dtype_of(label).matches(_FITS_INT64) | (unsigned > 1)
        return pl.when(needs_check).then(checked).otherwise(label.cast(pl.Boolean, strict=False))

    def _match_number(self, label: pl.Expr, positive: float) -> pl.Expr:
        """Compare each label with a number, and refuse text that spells no number."""
        number = _as_number(label)
        is_word = is_label(label.cast(pl.String)) & number.is_null()
        refusal = self._refuse(label, is_word, self._remedy)
        return pl.when(number.is_null()).then(refusal).otherwise(number.fill_nan(None) == positive)

    def _match_text(self, label: pl.Expr, positive: str) -> pl.Expr:
        """Compare each label with a text, ignoring spaces around either."""
        spellings = pl.escape_regex(positive.strip())
        if self.is_prediction:
            spellings += "|(?i:true)"
        flags = "(?i)" if self.ignore_case else ""
        text = label.cast(pl.String)
        is_positive = text.str.contains(rf"{flags}^\s*(?:{spellings})\s*$")

        is_fault = text.str.contains(_SPREADSHEET_FAULT)
        refusal = self._refuse(label, is_fault, _MEND_THE_SHEET)
        not_positive = pl.when(is_fault).then(refusal).when(is_label(text)).then(False)
        return pl.when(is_positive).then(True).otherwise(not_positive)

    def _refuse(self, label: pl.Expr, bad: pl.Expr, remedy: str) -> pl.Expr:
        """Return a null Boolean. If the rule is strict, it raises where `bad` is true."""
        if not self.strict:
            return pl.lit(None, pl.Boolean)
        text = label.cast(pl.String)
        is_text = pl.dtype_of(label).matches(_TEXT)
        shown = pl.when(is_text).then(" '" + text + "'").otherwise(" " + text)
        failure = fail_where(bad, f"{self.subject} has the label", shown, pl.lit(f": {remedy}"))
        return failure.cast(pl.Boolean)


def _as_number(label: pl.Expr) -> pl.Expr:
    """Return a label of any type as Float64, or null if it is no number."""
    is_text = pl.dtype_of(label).matches(_TEXT)
    return (
        pl.when(is_text)
        .then(spelled_number(label.cast(pl.String)))
        .otherwise(label.cast(pl.Float64, strict=False))
    )
