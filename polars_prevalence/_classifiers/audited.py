"""The tests, sizes and metrics of `evaluate(audit=True)`."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_prevalence._classifiers.combined_rows import CombinedRows
from polars_prevalence._classifiers.predictions import TRUTH
from polars_prevalence._classifiers.prevalences import PREVALENCE, Scenario
from polars_prevalence._expressions.audit import audit_of
from polars_prevalence._expressions.rates import Population
from polars_prevalence._limits.requests import DEFAULT_PANEL
from polars_prevalence._metrics.parsing import NamedMetric
from polars_prevalence._rows.label_rule import LabelRule
from polars_prevalence._rows.sampling import STRATUM, Sampling

PREDICTION_NAMES = ("negative", "positive", "indeterminate")


def coded_prediction(rows: CombinedRows, model: str) -> pl.Expr:
    """Return a model's predictions as positions in `PREDICTION_NAMES`."""
    code = rows.is_called_positive(model).cast(pl.Int8)
    if rows.predictions.indeterminate is None:
        return code
    indeterminate = PREDICTION_NAMES.index("indeterminate")
    return pl.when(rows.is_indeterminate(model)).then(indeterminate).otherwise(code)


def sampled_by(rows: CombinedRows) -> list[pl.Expr]:
    """Return all that may have decided whether a row was checked, named as in a reduced part.

    That is any stratum, and every model's prediction: reviewers check what any model flags.
    """
    predictions = rows.predictions
    found = [pl.col(STRATUM)] if STRATUM in predictions.design else []
    for model in predictions.models:
        found.append(coded_prediction(rows, model).alias(predictions.model_column(model)))
    return found


def audited_test(rows: CombinedRows, model: str, scenario: Scenario) -> Population:
    """Return what `pp.audit` would for a model's calls, at the scenario's prevalence."""
    predictions = rows.predictions
    called = rows.is_called_positive(model)
    rule = LabelRule()
    if predictions.indeterminate not in (None, "exclude"):
        called = coded_prediction(rows, model)
        rule = LabelRule(negative=0, indeterminate=predictions.indeterminate)
    design = rows.rows.sampling
    strata = design.stratum
    if len(predictions.models) > 1:
        strata = pl.struct(sampled_by(rows))
    sampling = Sampling(weight=design.weight, frequency=design.weight is not None, strata=strata)
    test = audit_of(TRUTH, called, rule, sampling, strict=predictions.strict)
    if scenario.value is None:
        return test
    return test.at(scenario.value, limits=scenario.limits(rows.prevalence_columns))


def audit_sizes(rows: CombinedRows, model: str) -> list[pl.Expr]:
    """Return aggregations for the rows that have a prediction, and those that were checked too."""
    is_used = rows.has_result(model)
    is_checked = is_used & pl.col(TRUTH).is_not_null()
    return [rows.number_of(is_used).alias("rows"), rows.number_of(is_checked).alias("checked")]


def audit_panel(metrics: Sequence[NamedMetric] | None, scenario: Scenario) -> list[NamedMetric]:
    """Return the metrics of an audit. By default they start with the estimated prevalence."""
    names = list(metrics or (PREVALENCE, *DEFAULT_PANEL))
    if scenario.value is None or names == [PREVALENCE]:
        return names
    # The result has a column with the given prevalence already.
    return [name for name in names if name != PREVALENCE]
