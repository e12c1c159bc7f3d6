"""The distinct labels of all the parts of some rows, so that every part is read in one way."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from polars_prevalence._errors import PrevalenceError, listing, log, prefixed, warn
from polars_prevalence._graph.polars_ops import column
from polars_prevalence._rows.label_coding import advice_on_coding, is_miscoded
from polars_prevalence._rows.label_rule import (
    Indeterminate,
    Label,
    LabelRule,
    is_indeterminate,
    is_label,
    read_labels,
    spelled_number,
    spelling,
    wrong_where,
)
from polars_prevalence._tables.frames import as_list, collect, is_text


class LabelColumn(NamedTuple):
    """A column of labels."""

    stored_as: str  # its name in a reduced part
    name: str  # the caller's name for it
    role: str  # "truth" or "predicted"


class LabelVocabulary:
    """Decides which labels are positive, from the distinct labels of every part.

    An expression sees one frame at a time. With all the labels in view, this can also refuse those
    that would be miscounted in silence, such as one file's "Ill" where the others say "Sick".
    The keys of `parts` name them in errors. `labels` describes the keywords.
    """

    def __init__(
        self,
        parts: Mapping[str, pl.DataFrame],
        truth: LabelColumn,
        predicted: Sequence[LabelColumn],
        *,
        positive: Label | Collection[Label] | None,
        negative: Label | Collection[Label] | None,
        indeterminate: Indeterminate | None,
        strict: bool,
    ) -> None:
        self.truth = truth
        self.predicted = predicted
        self._positives_as_given = as_list(positive)
        self._strict = strict
        self._labels = {
            source: {name: _distinct_text(part[source.stored_as]) for name, part in parts.items()}
            for source in (truth, *predicted)
        }
        positives, negatives = self._typed(positive, negative)
        self.rule = LabelRule(positive=positives, negative=negatives, indeterminate=indeterminate)
        true_labels = read_labels("label", "truth", self.rule, strict=False)
        self._case_matters: bool = _apply(true_labels.case_matters, self._all_labels(truth)).item()
        if self.rule.positive is not None:
            self._refuse_inconsistent_labels()

    def read(self, part: pl.DataFrame, source: LabelColumn) -> pl.Series:
        """Return one part's labels as true for positive, false for negative, and null."""
        reading = self._reading(source.name, source.role, strict=self._strict)
        labels = _read_column(part, source, reading)
        if source.role == "truth" or self.rule.indeterminate != "wrong":
            return labels
        is_unclear = pl.lit(self.is_indeterminate(part, source))
        truth = pl.lit(self.read(part, self.truth))
        return pl.select(wrong_where(is_unclear, truth, pl.lit(labels))).to_series()

    def is_indeterminate(self, part: pl.DataFrame, source: LabelColumn) -> pl.Series:
        """Return whether each of one part's labels is neither positive, negative nor missing."""
        return _read_column(part, source, is_indeterminate(source.name, source.role, self.rule))

    def report(self) -> None:
        """Log how the labels were taken. Raise if no row has the label that was named."""
        if self.rule.positive is None and not self.rule.negatives:
            return
        truth = self.truth.name
        true_labels = self._all_labels(self.truth)
        if true_labels.is_empty():
            raise PrevalenceError(f"no row has a label in {truth!r}, so there is nothing to count")
        positives = self._positives_as_given
        if positives and not self._is_positive(true_labels, "truth").any():
            raise PrevalenceError(
                f"the label {' or '.join(map(repr, positives))} never occurs in {truth!r}, "
                "which has "
                f"{listing(true_labels, 10)}: give one of those as `positive=`"
            )
        for source in self._labels:
            log.warning("%s", self._description(source))

    def _description(self, source: LabelColumn) -> str:
        """Say which of a column's labels are positive, negative and indeterminate.

        It raises if they are all indeterminate, and warns if those may be a misspelt class.
        """
        labels = self._all_labels(source)
        is_positive = self._is_positive(labels, source.role)
        positives = labels.filter(is_positive)
        negatives = labels.filter(~is_positive)
        note = (
            f"{source.name!r}: positive is {listing(positives, 10) or 'no row'}; "
            f"negative is {listing(negatives, 10) or 'no row'}"
        )
        if not self.rule.negatives:
            return note
        others = labels.filter(_apply(is_indeterminate("label", source.role, self.rule), labels))
        if others.is_empty():
            return note
        if is_positive.count() == 0:
            raise PrevalenceError(
                f"{source.name!r} has the labels {listing(others)}, and none is `positive=` or "
                "`negative=`: write all the labels alike"
            )
        for kind, found in (("positive", positives), ("negative", negatives)):
            if found.is_empty():
                warn(
                    f"no label in {source.name!r} is {kind}, and these are taken as indeterminate: "
                    f"{listing(others, 10)}. If one of them means {kind}, write it as in `{kind}=`"
                )
        return f"{note}; indeterminate is {listing(others, 10)}"

    def _all_labels(self, source: LabelColumn) -> pl.Series:
        """Return a column's distinct labels over all the parts."""
        return pl.concat(self._labels[source].values()).unique().sort()

    def _reading(self, name: str, role: str, *, strict: bool) -> pl.Expr:
        """Return the expression that reads a column of labels as Booleans."""
        labels = read_labels(name, role, self.rule, strict=strict)
        return labels.exact if self._case_matters else labels.loose

    def _is_positive(self, labels: pl.Series, role: str) -> pl.Series:
        """Return true for a positive label, false for a negative one, and null for any other."""
        reading = self._reading("label", role, strict=False)
        is_named = ~is_indeterminate("label", role, self.rule)
        return labels.to_frame("label").select(pl.when(is_named).then(reading)).to_series()

    def _typed(self, *given: Label | Collection[Label] | None) -> list[list[Label] | None]:
        """Return the positive and the negative labels, as numbers if the columns hold numbers.

        Commands give only text, such as "1".
        """
        positives, negatives = (None if each is None else as_list(each) for each in given)
        named = [*(positives or ()), *(negatives or ())]
        if not named or not all(isinstance(label, str) for label in named):
            return [positives, negatives]
        numbers = _as_numbers(pl.Series(named))
        if numbers.count() < len(named):
            return [positives, negatives]
        # Once the negative labels are named, a word among the labels is indeterminate.
        if negatives is None and any(
            _as_numbers(self._all_labels(source)).has_nulls() for source in self._labels
        ):
            return [positives, negatives]
        number_of = dict(zip(named, numbers, strict=True))
        return [each and [number_of[label] for label in each] for each in (positives, negatives)]

    def _refuse_inconsistent_labels(self) -> None:
        """Raise if a column has a repeated header, or labels that would wrongly be negative."""
        by_part = self._labels[self.truth]
        usual = [
            part for part, labels in by_part.items() if self._is_positive(labels, "truth").any()
        ]
        if not usual:
            return  # `report` says so
        for source, labels_of in self._labels.items():
            # The parts with a positive truth come first, so that the error names an odd one.
            seen = pl.Series("label", dtype=pl.String)
            for part in dict.fromkeys([*usual, *by_part]):
                seen = pl.concat([seen, labels_of[part]]).unique().sort()
                with prefixed(part):
                    self._refuse_repeated_header(source, labels_of[part])
                    if self._is_miscoded(source, labels_of[part], seen):
                        raise PrevalenceError(
                            f"{source.name!r} has the labels {listing(labels_of[part])}, "
                            f"{advice_on_coding(self._positives_as_given)}"
                        )

    def _refuse_repeated_header(self, source: LabelColumn, labels: pl.Series) -> None:
        """Raise if a column's name is among its labels, and is the name of neither class."""
        header = _spellings(pl.Series([source.name]))
        if header.isdisjoint(_spellings(labels)):
            return
        others = _spellings(labels.filter(~self._is_positive(labels, source.role).fill_null(False)))
        named = _spellings(pl.Series(map(str, self.rule.negatives), dtype=pl.String))
        if header <= others - named and len(others) > 1:
            raise PrevalenceError(f"{source.name!r} has its header again below: delete that row")

    def _is_miscoded(self, source: LabelColumn, labels: pl.Series, seen: pl.Series) -> bool:
        """Whether one part's labels, with those seen so far in their column, would be misread."""
        if self.rule.negatives:
            # Other labels are indeterminate, but a part that has only those is suspect.
            is_named = self._is_positive(labels, source.role).is_not_null()
            return _are_zeros_and_ones(labels) and not is_named.any()

        def written(text: pl.Series, role: str) -> pl.Expr:
            found = read_labels(pl.lit(text), role, self.rule, strict=False).written
            assert found is not None
            return found

        if source.role == "truth":
            return bool(
                pl.select(is_miscoded(written(seen, "truth"), None, self.rule.positives)).item()
            )
        truth = written(self._all_labels(self.truth), "truth")
        return bool(
            pl.select(is_miscoded(truth, written(seen, "predicted"), self.rule.positives)).item()
        )


def _read_column(part: pl.DataFrame, source: LabelColumn, reading: pl.Expr) -> pl.Series:
    """Return a Boolean expression of one part's labels."""
    labels = part[source.stored_as].alias(source.name)
    if labels.is_empty():
        return pl.Series(dtype=pl.Boolean)
    if not is_text(labels.dtype):
        return _apply(reading, labels)
    # Text is slow to read and repeats itself, so each distinct label is read once.
    distinct = labels.unique()
    text = column(source.name).cast(pl.String)
    meanings = _apply(reading, distinct)
    lookup = text.replace_strict(distinct.cast(pl.String), meanings, return_dtype=pl.Boolean)
    return _apply(lookup, labels)


def _apply(expr: pl.Expr, labels: pl.Series) -> pl.Series:
    return collect(labels.to_frame().lazy().select(expr), in_memory=True).to_series()


def _distinct_text(labels: pl.Series) -> pl.Series:
    return labels.unique().drop_nulls().cast(pl.String).sort().alias("label")


def _spellings(labels: pl.Series) -> set[str]:
    """Return the labels that are not missing: numbers in one form, and words in lower case."""
    text = pl.col("label")
    return set(labels.to_frame("label").filter(is_label(text)).select(spelling(text)).to_series())


def _as_numbers(labels: pl.Series) -> pl.Series:
    """Return the labels that are not missing, each as the number that it spells, or else null."""
    text = pl.col("label")
    return labels.to_frame("label").select(spelled_number(text.filter(is_label(text)))).to_series()


def _are_zeros_and_ones(labels: pl.Series) -> bool:
    """Whether there are labels, and each is 0, 1, true or false."""
    numbers = _as_numbers(labels)
    return not numbers.is_empty() and bool(numbers.is_in([0.0, 1.0]).fill_null(False).all())
