"""The distinct labels of all the parts of some rows, so that every part is read in one way."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from polars_prevalence._classifiers.arguments import name_of
from polars_prevalence._classifiers.predictions import TRUTH, Predictions
from polars_prevalence._errors import PrevalenceError, listing, log, prefixed
from polars_prevalence._expressions.label_rule import Label, is_label, read_labels, spelled_number
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._tables.frames import collect, is_text


class LabelColumn(NamedTuple):
    """A column of labels."""

    stored_as: str  # its name in a reduced part
    name: str  # the caller's name for it
    role: str  # "truth" or "predicted"


class LabelVocabulary:
    """Decides which labels are positive, from the distinct labels of every part.

    An expression sees one frame at a time. With all the labels in view, this can also refuse those
    that would be miscounted in silence, such as one file's "Ill" where the others say "Sick".
    """

    def __init__(self, predictions: Predictions, parts: Mapping[str, pl.DataFrame]) -> None:
        self._predictions = predictions
        self.truth = LabelColumn(TRUTH, name_of(predictions.truth), "truth")
        self.predicted = {
            name: LabelColumn(predictions.model_column(name), name, "predicted")
            for name in map(name_of, predictions.predicted)
        }
        self._labels = {
            source: {name: _distinct_text(part[source.stored_as]) for name, part in parts.items()}
            for source in (self.truth, *self.predicted.values())
        }
        self._positive = self._typed_positive(predictions.positive)
        # Letter case is ignored, unless that would make every true label positive.
        self._match_case = False
        if self._is_positive(self._all_labels(self.truth), "truth").all():
            self._match_case = True
        if isinstance(self._positive, str):
            self._refuse_inconsistent_labels()

    def read(self, part: pl.DataFrame, source: LabelColumn) -> pl.Series:
        """Return one part's labels as true for positive, false for negative, and null."""
        labels = part[source.stored_as].alias(source.name)
        rule = self._rule(source.name, source.role, strict=self._predictions.strict)
        if not is_text(labels.dtype):
            return _apply(rule, labels)
        # Text is slow to read and repeats itself, so each distinct label is read once.
        distinct = labels.unique()
        text = column(source.name).cast(pl.String)
        meanings = _apply(rule, distinct)
        lookup = text.replace_strict(distinct.cast(pl.String), meanings, return_dtype=pl.Boolean)
        return _apply(lookup, labels)

    def report(self) -> None:
        """Log which labels were taken as positive. Raise if `positive=` matches no true label."""
        positive = self._predictions.positive
        if positive is None:
            return
        truth = self.truth.name
        true_labels = self._all_labels(self.truth)
        if true_labels.is_empty():
            raise PrevalenceError(f"no row has a label in {truth!r}, so there is nothing to count")
        if not self._is_positive(true_labels, "truth").any():
            raise PrevalenceError(
                f"the label {positive!r} never occurs in {truth!r}, which has "
                f"{listing(true_labels, 10)}: give one of those as `positive=`"
            )
        for source in self._labels:
            labels = self._all_labels(source)
            is_positive = self._is_positive(labels, source.role)
            positives = listing(labels.filter(is_positive), 10) or "no row"
            negatives = listing(labels.filter(~is_positive), 10) or "no row"
            log.warning("%r: positive is %s; negative is %s", source.name, positives, negatives)

    def _all_labels(self, source: LabelColumn) -> pl.Series:
        """Return a column's distinct labels over all the parts."""
        return pl.concat(self._labels[source].values()).unique().sort()

    def _rule(self, name: str, role: str, *, strict: bool) -> pl.Expr:
        """Return the expression that reads a column of labels as Booleans."""
        ignoring_case, matching_case = read_labels(name, role, self._positive, strict=strict)
        return matching_case if self._match_case else ignoring_case

    def _is_positive(self, labels: pl.Series, role: str) -> pl.Series:
        return labels.to_frame("label").select(self._rule("label", role, strict=False)).to_series()

    def _typed_positive(self, positive: Label | None) -> Label | None:
        """Turn text such as "1" into a number if every label is one. Commands give only text."""
        if not isinstance(positive, str):
            return positive
        number = _as_numbers(pl.Series([positive])).drop_nulls()
        if number.is_empty():
            return positive
        for source in self._labels:
            if _as_numbers(self._all_labels(source)).has_nulls():
                return positive
        return float(number.item())

    def _refuse_inconsistent_labels(self) -> None:
        """Raise if a column has a repeated header, or labels that would all count as negative."""
        # The true labels of the parts that have the positive one show how labels are written.
        examples = [
            labels
            for labels in self._labels[self.truth].values()
            if self._is_positive(labels, "truth").any()
        ]
        for part in self._labels[self.truth]:
            for source, by_part in self._labels.items():
                with prefixed(part):
                    self._check_labels(source, by_part[part], examples)

    def _check_labels(
        self, source: LabelColumn, labels: pl.Series, examples: list[pl.Series]
    ) -> None:
        """Check the labels of one column of one part against the examples of true labels."""
        is_binary = _are_zeros_and_ones(labels)
        if source.role == "predicted" and is_binary and not labels.str.contains("[01]").any():
            return  # a prediction of true or false needs no `positive=`
        if source.name in labels and labels.len() == 3:
            raise PrevalenceError(f"{source.name!r} has its header again below: delete that row")

        truth_is_words = bool(examples) and not any(map(_has_numbers, examples))
        codes_beside_words = is_binary and truth_is_words
        known_words = _words(examples)
        has_third_word = len(known_words) == 2 and bool(_words([labels]) - known_words)
        has_own_word_for_positive = (
            has_third_word
            and not _has_numbers(labels)
            and not self._is_positive(labels, source.role).any()
        )
        if codes_beside_words or has_own_word_for_positive:
            raise PrevalenceError(
                f"{source.name!r} has the labels {listing(labels)}, but the positive one is "
                f"{self._positive!r}: write all the labels alike"
            )


def _apply(expr: pl.Expr, labels: pl.Series) -> pl.Series:
    return collect(labels.to_frame().lazy().select(expr), in_memory=True).to_series()


def _distinct_text(labels: pl.Series) -> pl.Series:
    return labels.unique().drop_nulls().cast(pl.String).sort().alias("label")


def _words(label_sets: Iterable[pl.Series]) -> set[str]:
    """Return the labels that are not missing, without their letter case and outer spaces."""
    words: set[str] = set()
    for labels in label_sets:
        present = labels.to_frame("label").filter(is_label(pl.col("label")))
        words.update(word.strip().casefold() for word in present["label"])
    return words


def _as_numbers(labels: pl.Series) -> pl.Series:
    """Return the labels that are not missing, each as the number that it spells, or else null."""
    text = pl.col("label")
    return labels.to_frame("label").select(spelled_number(text.filter(is_label(text)))).to_series()


def _has_numbers(labels: pl.Series) -> bool:
    return _as_numbers(labels).count() > 0


def _are_zeros_and_ones(labels: pl.Series) -> bool:
    """Whether there are labels, and each is 0, 1, true or false."""
    numbers = _as_numbers(labels)
    return not numbers.is_empty() and bool(numbers.is_in([0.0, 1.0]).fill_null(False).all())
