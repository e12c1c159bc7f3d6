"""The one rule that turns a label into positive, negative or missing."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias, get_args

import polars as pl
import polars.selectors as cs

from polars_prevalence._errors import ArgumentTypeError, OptionError
from polars_prevalence._graph.inputs import Input, as_expr, describe, is_number
from polars_prevalence._graph.polars_errors import fail_showing
from polars_prevalence._graph.type_checks import require_type, with_known_type

Label: TypeAlias = str | int | float | bool
Indeterminate: TypeAlias = Literal["exclude", "negative", "positive", "wrong"]

# Text that means "no label". Unlike in a column of numbers, "none" and "-" can name a class.
_MISSING = r"(?i)^\s*(?:|\.|na|n/a|#n/a|<na>|nan|null)\s*$"
# A spreadsheet's errors, such as #REF!, and its formulas that were never calculated.
_SPREADSHEET_FAULT = r"^(?:#[A-Z/0]+[!?]$|=(?:[A-Z.]+\(|\$?[A-Z]+\$?\d|\.\.\.$))"
NO_CLASS = f"(?:{_MISSING})|{_SPREADSHEET_FAULT}"
"""The pattern of text that names no class."""
_FITS_INT64 = cs.by_dtype(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32)
_TEXT = cs.string(include_categorical=True) | cs.enum()

_NAME_THE_POSITIVE = (
    "labels must be true/false or 0/1, or else name the positive one with `positive=`"
)
_GIVE_AS_SCORE = "if these are probabilities, give the column to evaluate as `score=`"
_MEND_THE_SHEET = "mend that cell, or calculate the sheet and save it"
_SAY_HOW_TO_COUNT = (
    "it is neither `positive=` nor `negative=`. If it is an indeterminate result, say how it "
    "counts with `indeterminate=`: exclude, negative, positive or wrong"
)


@dataclass(frozen=True, kw_only=True)
class LabelRule:
    """Which labels are positive and negative, as the caller said. `labels` describes the fields.

    Each public function makes one from its keywords, and passes it on whole.
    """

    positive: Label | Collection[Label] | None = None
    negative: Label | Collection[Label] | None = None
    indeterminate: Indeterminate | None = None

    def __post_init__(self) -> None:
        if self.positive is not None:
            self._check_positives()
        if self.negative is not None:
            self._check_negatives()
        if self.indeterminate is not None:
            self._check_indeterminate()

    @property
    def positives(self) -> tuple[Label, ...]:
        """The labels that were named as positive, if any were."""
        return _each_label(self.positive)

    @property
    def negatives(self) -> tuple[Label, ...]:
        """The labels that were named as negative, if any were."""
        return _each_label(self.negative)

    @property
    def keywords(self) -> dict[str, object]:
        """The caller's keywords, to be printed. Those left at their defaults are None."""
        return {
            "positive": self.positive,
            "negative": self.negative,
            "indeterminate": self.indeterminate,
        }

    @property
    def positives_or_one(self) -> tuple[Label, ...]:
        """The positive labels, which are 1 (or true) unless others were named."""
        return self.positives or (1,)

    @property
    def truth_identity(self) -> Hashable:
        """Equal for two rules that read a column of true labels alike."""
        negatives = frozenset(self.negatives)
        if self.positive is None:  # 0 is then negative, whether or not it was named
            negatives -= {0}
        return frozenset(self.positives_or_one), negatives

    def _check_positives(self) -> None:
        if not self.positives:
            raise OptionError("`positive=` is empty: give one label or several")
        for label in self.positives:
            _require_label("positive", label)
        if len({isinstance(label, str) for label in self.positives}) > 1:
            raise OptionError(
                f"the positive labels are {self.positive!r}: give all as text, or all as numbers"
            )

    def _check_negatives(self) -> None:
        if not self.negatives:
            raise OptionError("`negative=` is empty: give one label or several")
        if self.positive is None and any(isinstance(label, str) for label in self.negatives):
            raise OptionError("`negative=` is text: name the positive label too, with `positive=`")
        for label, positive in itertools.product(self.negatives, self.positives_or_one):
            _require_label("negative", label)
            if isinstance(label, str) != isinstance(positive, str):
                raise OptionError(
                    f"the negative label is {label!r} and the positive one is {positive!r}: "
                    "give `positive=` and `negative=` both as text, or both as numbers"
                )
            if label == positive or str(label).strip() == str(positive).strip():
                raise OptionError(
                    f"{label!r} is both positive and negative: give `positive=` another label"
                )

    def _check_indeterminate(self) -> None:
        rule = "`indeterminate=` must be exclude, negative, positive or wrong"
        if not isinstance(self.indeterminate, str):
            raise ArgumentTypeError(f"{rule}, got {self.indeterminate!r}")
        if self.indeterminate not in get_args(Indeterminate):
            raise OptionError(f"{rule}, got {self.indeterminate!r}")
        if self.negative is None:
            raise OptionError(
                "`indeterminate=` is for labels that are neither positive nor negative: "
                "name the negative ones with `negative=`"
            )


def _each_label(given: Label | Collection[Label] | None) -> tuple[Label, ...]:
    if given is None:
        return ()
    if isinstance(given, Collection) and not isinstance(given, str):
        return tuple(given)
    return (given,)


def _require_label(keyword: str, label: object) -> None:
    if not (isinstance(label, str | bool) or is_number(label)):
        raise ArgumentTypeError(f"{keyword} must be text, a number or a Boolean, got {label!r}")


class Labels(NamedTuple):
    """True for the positive class, false for any other, and null for a missing label."""

    loose: pl.Expr
    """The reading that ignores letter case."""
    exact: pl.Expr
    """The reading that minds it. It is the same object unless the positive label is text."""
    written: pl.Expr | None = None
    """The labels as text or Float64, like the positive one, if no negative one is named."""
    is_missing: pl.Expr | None = None
    """Whether each row has no label, if that is not `loose.is_null()` or is quicker to find."""
    refusal: pl.Expr | None = None
    """An aggregation that raises if the labels must not be counted, and is otherwise null.

    That of some predictions covers their truth too.
    """

    @property
    def gaps(self) -> pl.Expr:
        """Whether each row has no label."""
        return self.loose.is_null() if self.is_missing is None else self.is_missing

    def with_refusal(self, refusal: pl.Expr) -> Labels:
        """Return the same labels with a further reason to refuse them."""
        if self.refusal is not None:
            refusal = pl.coalesce(self.refusal, refusal)
        return self._replace(refusal=refusal)

    def only_where(self, is_kept: pl.Expr) -> Labels:
        """Return the labels, with null in each row that is not kept."""
        loose = pl.when(is_kept).then(self.loose)
        exact = loose if self.exact is self.loose else pl.when(is_kept).then(self.exact)
        return self._replace(loose=loose, exact=exact, is_missing=None)

    @property
    def case_matters(self) -> pl.Expr:
        """Whether these true labels need the exact reading, as an aggregation.

        Letter case is ignored, unless that would make every true label positive: then the classes
        must be named like "A" and "a".
        """
        return self.loose.all()


def is_label(text: pl.Expr) -> pl.Expr:
    """Return whether each text is a label, and not a way to write that there is none."""
    return ~text.str.contains(_MISSING)


def text_pattern(
    named: Collection[Label], *, or_boolean: str | None = None, ignore_case: bool = True
) -> str:
    """Return the pattern of some labels, and of "true" or "false" in any case, amid spaces."""
    spellings = [pl.escape_regex(str(text).strip()) for text in named]
    if or_boolean is not None:
        spellings.append(f"(?i:{or_boolean})")
    flags = "i" if ignore_case else ""
    return rf"^\s*(?{flags}:{'|'.join(spellings)})\s*$"


def spelled_number(text: pl.Expr) -> pl.Expr:
    """Return the number that a text such as "1,0" or "TRUE" stands for, or null."""
    digits = text.str.strip_chars().str.to_lowercase().str.replace(",", ".", literal=True)
    return digits.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False)


def spelling(text: pl.Expr) -> pl.Expr:
    """Return labels in one form: numbers as Polars writes floats, and words in lower case."""
    number = spelled_number(text).cast(pl.String)
    return pl.coalesce(number, text.str.strip_chars().str.to_lowercase())


def read_labels(value: Input, role: str, rule: LabelRule | Label | None, *, strict: bool) -> Labels:
    """Read a column of labels as Booleans. The role is "truth" or "predicted".

    A bare label stands for the rule that names only that one, as positive. An indeterminate truth
    is null, and so is a prediction that is to count as wrong: see `rows.read_predictions`.
    """
    if not isinstance(rule, LabelRule):
        rule = LabelRule(positive=rule)
    column = as_expr(value, role)
    reader = _ColumnReader.of(value, role, rule, strict=strict)
    loose = with_known_type(column, reader.read)
    is_missing = with_known_type(column, reader.is_missing)
    if rule.positive is None or rule.negatives:
        return Labels(loose, loose, is_missing=is_missing)
    exact = loose
    if reader.is_text:
        exact = with_known_type(column, replace(reader, ignore_case=False).read)
    return Labels(loose, exact, with_known_type(column, reader.written), is_missing)


def wrong_where(is_unclear: pl.Expr, truth: pl.Expr, called: pl.Expr) -> pl.Expr:
    """Return the calls, with the opposite of the truth in place of each unclear one.

    Without a truth it is negative, so that the check of missing rows sees that it has a result.
    """
    return pl.when(is_unclear).then((~truth).fill_null(False)).otherwise(called)


def is_indeterminate(value: Input, role: str, rule: LabelRule) -> pl.Expr:
    """Return whether each label is neither positive, negative nor missing. It is never null."""
    column = as_expr(value, role)
    if not rule.negatives:
        return column.is_null() & False
    reader = _ColumnReader.of(value, role, rule, strict=False)
    return with_known_type(column, reader.is_indeterminate)


@dataclass(frozen=True, kw_only=True)
class _ColumnReader:
    """How to read one column of labels.

    The column's type is unknown until Polars plans the query. So the expressions test the type
    themselves, and each of their branches must be valid for every type.
    """

    subject: str  # what error messages call the column
    positives: tuple[Label, ...]  # none for labels that are true/false or 0/1
    negatives: tuple[Label, ...]
    indeterminate: Indeterminate | None
    is_prediction: bool
    strict: bool
    ignore_case: bool

    @classmethod
    def of(cls, value: Input, role: str, rule: LabelRule, *, strict: bool) -> _ColumnReader:
        """Make the reader of one input."""
        positives = rule.positives_or_one if rule.negatives else rule.positives

        def in_lower_case(labels: tuple[Label, ...]) -> set[str]:
            return {str(label).strip().lower() for label in labels}

        return cls(
            subject=describe(role, value),
            positives=positives,
            negatives=rule.negatives,
            indeterminate=rule.indeterminate,
            is_prediction=role == "predicted",
            strict=strict,
            ignore_case=in_lower_case(positives).isdisjoint(in_lower_case(rule.negatives)),
        )

    @property
    def is_text(self) -> bool:
        """Whether the labels were named as text."""
        return any(isinstance(label, str) for label in self.positives)

    def read(self, label: pl.Expr) -> pl.Expr:
        """Return whether each label is positive. It raises if the column's type cannot serve."""
        if not self.positives:
            result = self._read_zero_or_one(label)
        elif self.negatives:
            result = self._match_named_classes(label)
        elif self.is_text:
            result = self._match_text(label)
        else:
            result = self._match_number(label)

        if self._could_be_given_probabilities:
            is_fraction = _is_fraction(label)
            if self.strict:
                result = pl.coalesce(self._refuse(label, is_fraction, _GIVE_AS_SCORE), result)
            else:
                result = pl.when(is_fraction).then(None).otherwise(result)

        if self._true_means_positive:
            is_boolean = pl.dtype_of(label).matches(cs.boolean())
            result = pl.when(is_boolean).then(self._as_boolean(label)).otherwise(result)

        if self.is_text and self.negatives:
            # If all the labels are spelt just as they were named, no pattern need be matched.
            is_positive, is_negative = (
                pl.any_horizontal(label.cast(pl.String) == text for text in named)
                for named in (self.positives, self.negatives)
            )
            result = pl.when(is_positive | is_negative).then(is_positive).otherwise(result)

        return require_type(label, self._accepted_types, self.subject, self._remedy) & result

    def written(self, label: pl.Expr) -> pl.Expr:
        """Return `Labels.written`. It checks nothing, since `read` does, and omits Booleans."""
        is_boolean = pl.dtype_of(label).matches(cs.boolean())
        if self._true_means_positive and not self.is_text:
            is_boolean |= _text_contains(label, text_pattern(["true", "false"]))
        typed = label.cast(pl.String) if self.is_text else _as_number(label)
        return pl.when(~is_boolean).then(typed)

    def is_missing(self, label: pl.Expr) -> pl.Expr:
        """Return `Labels.is_missing`. An indeterminate prediction is a result, and not a gap."""
        if self.strict and (self.is_prediction or not self.negatives):
            return ~_is_present(label).fill_null(False)  # any invalid label raises when it is read
        is_null = self.read(label).is_null()
        return (
            is_null & ~self.is_indeterminate(label)
            if self.is_prediction and self.negatives
            else is_null
        )

    @property
    def _could_be_given_probabilities(self) -> bool:
        """Whether scores, given as predictions by mistake, would silently count as negative."""
        if not self.is_prediction or not self.positives:
            return False
        named = (*self.positives, *self.negatives)
        return all(isinstance(label, str) or label % 1 == 0 for label in named)

    @property
    def _names_only_booleans(self) -> bool:
        """Whether each positive label, if there is any, is true, false, 1 or 0."""
        return set(self.positives) <= {0, 1}

    @property
    def _true_means_positive(self) -> bool:
        """Whether a Boolean column is taken as it is, and is not compared with `positives`."""
        return not self.positives or (self.is_prediction and not self._names_only_booleans)

    @property
    def _accepted_types(self) -> cs.Selector:
        types = _TEXT if self.is_text else cs.numeric() | _TEXT
        if self.is_prediction or self._names_only_booleans:
            return types | cs.boolean()
        return types

    @property
    def _remedy(self) -> str:
        """What to tell a caller whose labels do not go with `positives`."""
        if not self.positives:
            return _NAME_THE_POSITIVE
        return (
            f"it cannot hold `positive={self.positives[0]!r}`. "
            "Give `positive=` as the labels are written"
        )

    def _as_boolean(self, label: pl.Expr) -> pl.Expr:
        """Cast labels that are Boolean. Other types give anything."""
        if self.positives or label.meta.is_literal(allow_aliasing=True):
            # Polars raises on casting one text to a Boolean, even in a branch that is not taken.
            label = label.to_physical().cast(pl.Int8, strict=False)
        return label.cast(pl.Boolean, strict=False)

    def _read_zero_or_one(self, label: pl.Expr) -> pl.Expr:
        """Read 1 as positive and 0 as negative, and refuse any other label."""
        number = _as_number(label)
        is_other = _is_present(label) & ~number.is_in([0.0, 1.0], nulls_equal=True)
        remedy = f"{self._remedy}, or {_GIVE_AS_SCORE}" if self.is_prediction else self._remedy
        refusal = self._refuse(label, is_other, remedy)
        checked = pl.when(number == 1).then(True).when(number == 0).then(False).otherwise(refusal)

        # Integers can skip that slow path. Read as unsigned, a negative integer is huge, so one
        # comparison finds every value other than 0 and 1.
        unsigned = label.to_physical().cast(pl.Int64, strict=False).reinterpret(signed=False)
        needs_check = ~pl.dtype_of(label).matches(_FITS_INT64) | (unsigned > 1)
        return pl.when(needs_check).then(checked).otherwise(unsigned == 1)

    def _match_number(self, label: pl.Expr) -> pl.Expr:
        """Compare each label with numbers, and refuse text that spells no number."""
        number = _as_number(label)
        is_word = _is_present(label) & number.is_null()
        refusal = self._refuse(label, is_word, self._remedy)
        is_positive = pl.any_horizontal(
            number.fill_nan(None) == float(positive) for positive in self.positives
        )
        if self._true_means_positive:
            is_positive |= _text_contains(label, text_pattern(["true"]))
        return pl.when(number.is_null()).then(refusal).otherwise(is_positive)

    def _match_text(self, label: pl.Expr) -> pl.Expr:
        """Compare each label with texts, ignoring spaces around them."""
        text = label.cast(pl.String)
        is_positive = self._is_one_of(label, self.positives, or_boolean="true")
        is_fault = text.str.contains(_SPREADSHEET_FAULT)
        refusal = self._refuse(label, is_fault, _MEND_THE_SHEET)
        return (
            pl.when(is_positive)
            .then(True)
            .when(~text.str.contains(NO_CLASS))
            .then(False)
            .otherwise(refusal)
        )

    def _is_one_of(self, label: pl.Expr, named: Collection[Label], *, or_boolean: str) -> pl.Expr:
        """Return whether each label is among those named.

        Beside labels that are text, a prediction may also be a Boolean that is written as text.
        """
        if not self.is_text:
            return _as_number(label).is_in([float(number) for number in named])
        boolean = or_boolean if self.is_prediction else None
        pattern = text_pattern(named, or_boolean=boolean, ignore_case=self.ignore_case)
        return label.cast(pl.String).str.contains(pattern)

    def _named_class(self, label: pl.Expr) -> pl.Expr:
        """Return true for the positive label, false for a negative one, and null for any other."""
        is_positive = self._is_one_of(label, self.positives, or_boolean="true")
        is_negative = self._is_one_of(label, self.negatives, or_boolean="false")
        return pl.when(is_positive).then(True).when(is_negative).then(False)

    def _match_named_classes(self, label: pl.Expr) -> pl.Expr:
        """Read labels of which both classes are named, so that any third is indeterminate."""
        is_fault = label.cast(pl.String).str.contains(_SPREADSHEET_FAULT)
        is_third = self.is_indeterminate(label)
        if self.is_prediction and self.indeterminate is None:
            third = self._refuse(label, is_third, _SAY_HOW_TO_COUNT)
        elif self.is_prediction and self.indeterminate in ("positive", "negative"):
            third = pl.when(is_third).then(self.indeterminate == "positive")
        else:
            third = pl.lit(None, pl.Boolean)
        fault = self._refuse(label, is_fault, _MEND_THE_SHEET)
        return pl.coalesce(self._named_class(label), fault, third)

    def is_indeterminate(self, label: pl.Expr) -> pl.Expr:
        """Return whether each label is a valid one that is neither positive nor negative."""
        text = label.cast(pl.String)
        is_valid = ~text.str.contains(NO_CLASS)
        if self._could_be_given_probabilities:
            is_valid &= ~_is_fraction(label).fill_null(False)
        if self._true_means_positive:
            is_valid &= ~pl.dtype_of(label).matches(cs.boolean())
        return (self._named_class(label).is_null() & is_valid).fill_null(False)

    def _refuse(self, label: pl.Expr, bad: pl.Expr, remedy: str) -> pl.Expr:
        """Return a null Boolean. If the rule is strict, it raises where `bad` is true."""
        if not self.strict:
            return pl.lit(None, pl.Boolean)
        particulars = (pl.lit(" '"), label, pl.lit(f"': {remedy}"))
        return fail_showing(bad, f"{self.subject} has the label", *particulars).cast(pl.Boolean)


def _is_present(label: pl.Expr) -> pl.Expr:
    """Return `is_label` for any type. Only text is searched, which is slow."""
    dtype = pl.dtype_of(label)
    return (
        pl.when(dtype.matches(_TEXT))
        .then(is_label(label.cast(pl.String)))
        .when(dtype.matches(cs.float()))
        .then(label.cast(pl.Float64, strict=False).is_not_nan())
        .otherwise(label.is_not_null())
    )


def _is_fraction(label: pl.Expr) -> pl.Expr:
    """Return whether each label is a number between 0 and 1, such as a probability."""
    # Reading text as a number is slow, and only text with a decimal mark or an exponent needs it.
    may_be = ~pl.dtype_of(label).matches(_TEXT) | _text_contains(label, r"[.,]\d|\d[.,]?[eE]")
    return pl.when(may_be).then(_as_number(label).is_between(0, 1, closed="none"))


def _text_contains(label: pl.Expr, pattern: str) -> pl.Expr:
    """Return whether each label is text that matches. Other types are not cast, which is slow."""
    is_text = pl.dtype_of(label).matches(_TEXT)
    return pl.when(is_text).then(label.cast(pl.String).str.contains(pattern)).otherwise(False)


def _as_number(label: pl.Expr) -> pl.Expr:
    """Return a label of any type as Float64, or null if it is no number."""
    is_text = pl.dtype_of(label).matches(_TEXT)
    return (
        pl.when(is_text)
        .then(spelled_number(label.cast(pl.String)))
        .otherwise(label.cast(pl.Float64, strict=False))
    )
