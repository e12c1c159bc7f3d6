"""From labelled rows to counts. Counting yields cells only; the formulas are elsewhere."""

from __future__ import annotations

from collections.abc import Collection

from polars_prevalence._expressions.counts import Counts
from polars_prevalence._expressions.origin import Origin
from polars_prevalence._graph.inputs import Input
from polars_prevalence._rows.label_rule import Indeterminate, Label, LabelRule
from polars_prevalence._rows.rows import PredictedRows, read_predictions, read_rows
from polars_prevalence._rows.sampling import Sampling


def labels(
    truth: Input,
    predicted: Input,
    *,
    positive: Label | Collection[Label] | None = None,
    negative: Label | Collection[Label] | None = None,
    indeterminate: Indeterminate | None = None,
    weight: Input | None = None,
    frequency: bool = False,
    cluster: Input | None = None,
    strict: bool = True,
) -> Counts:
    """Counts as aggregations over rows of true and predicted labels.

    Rows with a missing label or weight are left out. It raises if the share of rows without a truth
    clearly depends on the prediction, or the reverse, since that would bias every figure. For rows
    that were checked by their result, use `audit`.

    Parameters
    ----------
    truth, predicted
        Boolean or 0/1, or those as text. Anything else needs `positive`. In text, spaces around
        a label do not count, and nothing, ``.``, ``NA``, ``N/A``, ``NaN`` or ``null`` is missing.
    positive
        The positive label, or a list of them. Without `negative`, a column may have one other
        label, which is negative. Letter case is ignored, unless that would leave the truth with
        one class. A Boolean `predicted` may go with it, and is true for positive.
    negative
        The negative label, or a list of them. Any third label, such as "equivocal" or "not done",
        is then indeterminate. A row with an indeterminate truth is left out.
    indeterminate
        How an indeterminate prediction counts: ``"exclude"`` leaves its row out, ``"negative"``
        and ``"positive"`` take it as that result, and ``"wrong"`` as the opposite of the truth.
        Without this, it is an invalid label.
    weight
        Each row's weight, finite and not negative. Intervals take them as sampling weights: a row
        that was kept one time in 50 weighs 50, and is still one observation.
    frequency
        A row stands for as many identical rows as its weight.
    cluster
        The patient, user or site that each row belongs to. Intervals then allow for the rows of
        one cluster being alike. The estimates do not change. One cluster gives null limits.
    strict
        An invalid label or weight raises, and so does a missing cluster.
        With False, its row is left out. A third label beside `positive=` alone still raises, since
        nothing says which of the others is the negative one.

    Examples
    --------
    >>> rows = pl.DataFrame({"y": [1, 1, 1, 0, 0], "y_hat": [1, 1, 0, 1, 0]})
    >>> rows.select(pp.labels("y", "y_hat").cells()).to_dicts()
    [{'tp': 2, 'fp': 1, 'fn': 1, 'tn': 1}]
    """
    sampling = Sampling(weight=weight, frequency=frequency, cluster=cluster)
    rule = LabelRule(positive=positive, negative=negative, indeterminate=indeterminate)
    rows = read_rows(truth, rule, sampling, strict=strict)
    predictions = read_predictions(predicted, rows.labels, rule, strict=strict)
    inputs = {"truth": truth, "predicted": predicted, **rule.keywords, **sampling.keywords}
    counted = PredictedRows(rows, predictions).refusing_gaps()
    return counts_from_rows(counted, Origin("labels", inputs))


def counts_from_rows(rows: PredictedRows, origin: Origin | None = None) -> Counts:
    """Return the counts of some rows. They remember the rows, so that `compare` can pair them."""
    return Counts(rows.test(), (rows,), origin or Origin("labels"))
