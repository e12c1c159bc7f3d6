"""`evaluate(audit=True)`, and the warning that suggests it."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_prevalence._classifiers.combined_rows import CombinedRows
from polars_prevalence._classifiers.predictions import TRUTH
from polars_prevalence._classifiers.prevalences import PREVALENCE, Scenario
from polars_prevalence._errors import rows_text, warn
from polars_prevalence._expressions.audit import audit_of
from polars_prevalence._expressions.counts import counts
from polars_prevalence._expressions.label_rule import LabelRule
from polars_prevalence._expressions.rates import Population
from polars_prevalence._expressions.requests import DEFAULT_PANEL
from polars_prevalence._expressions.sampling import Sampling

_INDETERMINATE_CODE = 2  # beside 1 for a positive prediction and 0 for a negative one

# Truths are taken to be missing by prediction if the chi-square test gives p < 0.01, and one
# prediction's rows are checked at least this many times as often as the other's.
_CRITICAL_CHI_SQUARE = 6.63
_NOTABLE_RATIO = 1.05


def audited_test(rows: CombinedRows, model: str, scenario: Scenario) -> Population:
    """Return what `pp.audit` would for a model's calls, at the scenario's prevalence."""
    predictions = rows.predictions
    called = rows.is_called_positive(model)
    rule = LabelRule()
    if predictions.indeterminate not in (None, "exclude"):
        is_indeterminate = rows.is_indeterminate(model)
        called = pl.when(is_indeterminate).then(_INDETERMINATE_CODE).otherwise(called.cast(pl.Int8))
        rule = LabelRule(negative=0, indeterminate=predictions.indeterminate)
    design = rows.rows.sampling
    sampling = Sampling(
        weight=design.weight, frequency=design.weight is not None, strata=design.stratum
    )
    test = audit_of(TRUTH, called, rule, sampling, strict=predictions.strict)
    if scenario.value is None:
        return test
    return test.at(scenario.value, limits=scenario.limits(rows.prevalence_columns))


def audit_sizes(rows: CombinedRows, model: str) -> list[pl.Expr]:
    """Return aggregations for the rows that have a prediction, and those that were checked too."""
    is_used = rows.is_called_positive(model).is_not_null()
    if rows.predictions.indeterminate == "wrong":
        is_used |= rows.is_indeterminate(model)
    is_checked = is_used & pl.col(TRUTH).is_not_null()
    return [rows.number_of(is_used).alias("rows"), rows.number_of(is_checked).alias("checked")]


def audit_panel(metrics: Sequence[str] | None, scenario: Scenario) -> list[str]:
    """Return the metrics of an audit. By default they start with the estimated prevalence."""
    names = list(metrics or (PREVALENCE, *DEFAULT_PANEL))
    if scenario.value is None or names == [PREVALENCE]:
        return names
    # The result has a column with the given prevalence already.
    return [name for name in names if name != PREVALENCE]


def warn_of_partial_verification(rows: CombinedRows, model: str, *, has_calls: bool) -> None:
    """Warn if the rows that lack a truth have one prediction more often than the others do.

    Without calls, the scores are split at their median.
    """
    if not rows.frame[TRUTH].has_nulls() or rows.predictions.sampling.has_sampling_weights:
        return  # sampling weights are the caller's own correction
    if has_calls:
        is_high = rows.is_called_positive(model)
        high, low = "with a positive result", "with a negative one"
    else:
        is_high = rows.score(model) > rows.score(model).median()
        high, low = "with the more positive scores", "with the less positive"
    is_checked = pl.col(TRUTH).is_not_null()
    table = rows.frame.select(
        tp=rows.number_of(is_checked & is_high),
        fn=rows.number_of(is_checked & ~is_high),
        fp=rows.number_of(~is_checked & is_high),
        tn=rows.number_of(~is_checked & ~is_high),
    )
    # Take the prediction as a test of whether a row was checked.
    checking = counts()
    shares = table.select(checking.chi_square(), checking.ppv(), low=1 - checking.npv())
    chi_square, high_share, low_share = shares.row(0)
    if chi_square is None or chi_square < _CRITICAL_CHI_SQUARE:
        return
    if max(high_share, low_share) < _NOTABLE_RATIO * min(high_share, low_share):
        return
    unchecked = round(table["fp"].item() + table["tn"].item())
    remedy = "`audit=True`" if has_calls else "`audit=True` and `threshold=`"
    warn(
        f"leaving out the {rows_text(unchecked)} without a truth biases the result for {model!r}: "
        f"{high_share:.0%} of the rows {high} have a truth, and {low_share:.0%} of those {low}. "
        f"To allow for that, give {remedy}"
    )
