"""The one rule that turns a label into positive, negative or missing."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import polars as pl
import polars.selectors as cs

from polars_prevalence._errors import ArgumentTypeError
from polars_prevalence._graph.inputs import Input, as_expr, describe, is_number
from polars_prevalence._graph.polars_errors import fail_where, require_type, with_known_type

Label: TypeAlias = str | int | float | bool

# Fewer than for numbers: "none" and "-" are the names of classes.
_MISSING = r"(?i)^\s*(?:|\.|na|n/a|#n/a|<na>|nan|null)\s*$"
# A spreadsheet's errors, and its formulas.
_BROKEN = r"^(?:#[A-Z/0]+[!?]$|=(?:[A-Z.]+\(|\$?[A-Z]+\$?\d|\.\.\.$))"
_FITS_INT64 = cs.by_dtype(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32)
_TEXT = cs.string(include_categorical=True) | cs.enum()
_NAME_IT = "labels must be true/false or 0/1, or else name the positive one with `positive=`"
_AS_WRITTEN = "Give `positive=` as the labels are written"
_SCORE = "if these are probabilities, give the column as `score=`"


class Labels(NamedTuple):
    """True for the positive class, false for any other, and null for a missing label."""

    loose: pl.Expr
    exact: pl.Expr  # the same expression, unless it minds the letter case


def is_label(text: pl.Expr) -> pl.Expr:
    return ~text.str.contains(_MISSING)


def spelled_number(text: pl.Expr) -> pl.Expr:
    """The number that a text label stands for, if any."""
    digits = text.str.strip_chars().str.to_lowercase().str.replace(",", ".", literal=True)
    return digits.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False)


def read_labels(value: Input, role: str, positive: Label | None, *, strict: bool) -> Labels:
    if not (positive is None or isinstance(positive, str | bool) or is_number(positive)):
        raise ArgumentTypeError(f"positive must be text, a number or a Boolean, got {positive!r}")
    rule = _Rule(describe(role, value), positive, role == "predicted", strict)
    loose = with_known_type(as_expr(value, role), rule.read)
    if not isinstance(positive, str):
        return Labels(loose, loose)
    return Labels(loose, with_known_type(as_expr(value, role), rule._replace(flags="").read))


class _Rule(NamedTuple):
    """The type is known only in a plan, so every branch must be valid for every type."""

    subject: str
    positive: Label | None
    predicted: bool
    strict: bool
    flags: str = "(?i)"

    def read(self, label: pl.Expr) -> pl.Expr:
        positive, dtype = self.positive, pl.dtype_of(label)
        kinds, rule = cs.numeric() | _TEXT, f"it cannot hold `positive={positive!r}`. {_AS_WRITTEN}"
        if positive is None:
            result, rule = self._binary(label), _NAME_IT
        elif isinstance(positive, str):
            result, kinds = self._word(label, positive), _TEXT
        else:
            number = _number(label)
            other = self._refused(label, is_label(label.cast(pl.String)) & number.is_null(), rule)
            result = (
                pl.when(number.is_null())
                .then(other)
                .otherwise(number.fill_nan(None) == float(positive))
            )
        if (
            self.predicted
            and positive is not None
            and (isinstance(positive, str) or not positive % 1)
        ):
            share = _number(label).is_between(0, 1, closed="none")
            result = pl.when(share).then(self._refused(label, share, _SCORE)).otherwise(result)
        if positive is None or (self.predicted and positive not in (0, 1)):  # it speaks for itself
            boolean = label.cast(pl.Boolean, strict=False)
            result = pl.when(dtype.matches(cs.boolean())).then(boolean).otherwise(result)
        if self.predicted or positive in (None, 0, 1):
            kinds |= cs.boolean()
        return require_type(label, kinds, self.subject, rule) & result

    def _binary(self, label: pl.Expr) -> pl.Expr:
        number = _number(label)
        bad = is_label(label.cast(pl.String)) & number.ne_missing(0) & number.ne_missing(1)
        other = self._refused(
            label, bad, f"{_NAME_IT}, or {_SCORE}" if self.predicted else _NAME_IT
        )
        slow = pl.when(number == 1).then(True).when(number == 0).then(False).otherwise(other)
        # Read as unsigned, an integer other than 0 and 1 is above 1: one comparison clears it.
        bits = label.to_physical().cast(pl.Int64, strict=False).reinterpret(signed=False)
        unusual = ~pl.dtype_of(label).matches(_FITS_INT64) | (bits > 1)
        return pl.when(unusual).then(slow).otherwise(label.cast(pl.Boolean, strict=False))

    def _word(self, label: pl.Expr, positive: str) -> pl.Expr:
        text, word = label.cast(pl.String), pl.escape_regex(positive.strip())
        pattern = rf"{self.flags}^\s*(?:{word}{'|(?i:true)' * self.predicted})\s*$"
        broken = text.str.contains(_BROKEN)
        refused = self._refused(label, broken, "mend that cell, or calculate the sheet and save it")
        other = pl.when(broken).then(refused).when(is_label(text)).then(False)
        return pl.when(text.str.contains(pattern)).then(True).otherwise(other)

    def _refused(self, label: pl.Expr, bad: pl.Expr, remedy: str) -> pl.Expr:
        if not self.strict:
            return pl.lit(None, pl.Boolean)
        text = label.cast(pl.String)
        shown = (
            pl.when(pl.dtype_of(label).matches(_TEXT)).then(" '" + text + "'").otherwise(" " + text)
        )
        failed = fail_where(bad, f"{self.subject} has the label", shown, pl.lit(f": {remedy}"))
        return failed.cast(pl.Boolean)


def _number(label: pl.Expr) -> pl.Expr:
    is_text = pl.dtype_of(label).matches(_TEXT)
    return (
        pl.when(is_text)
        .then(spelled_number(label.cast(pl.String)))
        .otherwise(label.cast(pl.Float64, strict=False))
    )
