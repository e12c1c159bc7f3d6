"""`pool`: from several studies of a test to one estimate."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_prevalence._catalogues.planning import plan_scores
from polars_prevalence._catalogues.requests import ScoreRequest
from polars_prevalence._errors import PrevalenceError, listing, rows_text, warn
from polars_prevalence._graph.checks import COUNT, refuse
from polars_prevalence._graph.inputs import describe, read, read_confidence, read_float
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.terms import Term, defined
from polars_prevalence._limits.evidence import Share
from polars_prevalence._limits.pooled import Pooled
from polars_prevalence._numerics import bivariate
from polars_prevalence._tables.frames import Table, collect, to_polars
from polars_prevalence._tables.groups import By, Groups, warn_of_similar_keys
from polars_prevalence._tables.header_words import stated_unit
from polars_prevalence._tables.roles import COUNTS, ERRORS, RATES, SIZES, Columns, Role, Roles

FITS = pl.Enum(["ok", "boundary", "large_tau", "separated", "one_study", "failed"])

_ENDS = ("", "_lower", "_upper", "_prediction_lower", "_prediction_upper")
_RESULT = (
    *("studies", *SIZES),
    *(rate + end for rate in RATES for end in _ENDS),
    *(*ERRORS, "logit_covariance", "tau_sensitivity", "tau_specificity"),
    *("correlation", "log_likelihood", "fit"),
)
_SMALLEST_FACTOR, _LARGE_TAU = 1e-4, 3


def pool(
    studies: Table, *, by: By = None, columns: Columns = None, confidence: float = 0.95
) -> pl.DataFrame:
    """Pool the studies of each group with the bivariate binomial model.

    It collects, so the result is a DataFrame, sorted by group. `score`, the charts and the report
    take it as a table of tests, and allow for the covariance of its two rates. Do not sum the
    studies' cells instead: that ignores how much they differ, and gives limits far too narrow.

    A row has the `by` columns; ``studies``, ``cases`` and ``controls``; ``sensitivity`` and
    ``specificity``, each with ``_lower``, ``_upper``, ``_prediction_lower`` and
    ``_prediction_upper``; the model's standard errors, covariance, ``tau_`` (the standard deviation
    of a logit between studies), ``correlation`` and ``log_likelihood``; and ``fit``, an Enum that
    says when to be careful: ``ok``, ``boundary``, ``large_tau``, ``separated``, ``one_study`` or
    ``failed``.

    Parameters
    ----------
    studies
        A row for each study, with whole counts. Rows without all four, and studies without cases or
        without controls, are left out with a warning.
    columns
        As in `score`.

    Examples
    --------
    >>> studies = pl.DataFrame(
    ...     {"tp": [45, 30, 60], "fn": [5, 12, 2], "fp": [9, 2, 30], "tn": [90, 98, 120]}
    ... )
    >>> pp.pool(studies).select("studies", "sensitivity", "sensitivity_lower").row(0)
    (3, 0.89..., 0.3...)
    """
    frame, confidence = to_polars(studies).lazy(), read_confidence(confidence)
    groups = Groups(frame, by, _RESULT)
    rows = study_counts(frame.with_columns(groups.exprs), columns, groups.keys)
    # A study of one class would count as evidence on how much the other's rate varies.
    usable = ((pl.col("cases") > 0) & (pl.col("controls") > 0)).fill_null(False)
    if left_out := rows.select(~usable).to_series().sum():
        warn(
            f"left out {rows_text(int(left_out))} without four counts, or without cases or controls"
        )
    rows = rows.with_columns(pl.when(usable).then(pl.col("tp", "tn", *SIZES)))
    by_group = (pl.col(name).drop_nulls().implode() for name in ("tp", "tn", *SIZES))
    lists = collect(groups.aggregate(rows.lazy(), *by_group), in_memory=True)
    totals = lists.with_columns(
        pl.col("tp", "tn", *SIZES).list.sum(), studies=pl.col("tp").list.len().cast(pl.Int64)
    )
    result = _with_limits(_estimates(totals, lists), confidence)
    result = groups.named(result.lazy().select(*groups.keys, *_RESULT)).collect()
    warn_of_similar_keys(result, groups.names)
    return result


def study_counts(frame: pl.LazyFrame, columns: Columns, kept: Sequence[str]) -> pl.DataFrame:
    """The kept columns, the four counts as checked integers, `cases` and `controls`."""
    schema = frame.collect_schema()
    roles = Roles(schema, columns)
    found = roles.all_of(COUNTS)
    if found is None:
        absent = next(role for role in COUNTS if roles[role] is None)
        raise PrevalenceError(
            f"pooling needs each study's tp, fp, fn and tn, and no column among {listing(schema)} "
            f"is {absent}: name it with `columns={{{absent!r}: 'NAME'}}`"
        )
    if roles[Role.TP_VARIANCE] or any(map(stated_unit, found.values())):
        raise PrevalenceError(
            "these cells are weights or shares, and pooling needs counts of people"
        )
    cells = {}
    for role, name in found.items():
        count, rule = read(name, role, COUNT), "must be a whole number of people to be pooled"
        broken = count.ceil() > count
        whole = refuse(
            count, broken, f"{describe(role, name)} {rule}", ", got ", count, strict=True
        )
        cells[str(role)] = to_expr(defined(whole), role).cast(pl.Int64)
    sizes = {"cases": pl.col("tp") + pl.col("fn"), "controls": pl.col("tn") + pl.col("fp")}
    return collect(frame.select(*kept, **cells).with_columns(**sizes), in_memory=True)


def _estimates(totals: pl.DataFrame, lists: pl.DataFrame) -> pl.DataFrame:
    """A rate that every study puts at 0 or 1 has no finite logit, so the other is fitted alone."""
    hits, people = totals["tp", "tn"].to_numpy(), totals[SIZES].to_numpy()
    sizes = totals["studies"].to_numpy()
    modelled = (hits > 0) & (hits < people) & (sizes > 1)[:, None]
    fitted = modelled[:, 0] | modelled[:, 1]
    parameters, covariance = np.full((len(sizes), 5), np.nan), np.full((len(sizes), 2, 2), np.nan)
    likelihood, failed = np.full(len(sizes), np.nan), sizes == 0
    if fitted.any():
        flat = (
            lists.filter(pl.Series(fitted))
            .select(pl.col("tp", "tn", *SIZES).explode(empty_as_null=False))
            .to_numpy()
            .T
        )
        used = np.repeat(modelled[fitted], sizes[fitted], axis=0).T.astype(float)
        fit = bivariate.fit(flat[:2] * used, flat[2:] * used, sizes[fitted])
        parameters[fitted], covariance[fitted], likelihood[fitted] = fit[:3]
        failed[fitted] = ~fit.converged
    good, (a, b, c) = modelled & ~failed[:, None], parameters[:, 2:].T
    with np.errstate(all="ignore"):
        rates = np.where(modelled, 1 / (1 + np.exp(-parameters[:, :2])), hits / people)
        taus = np.where(good, np.stack([abs(a), np.hypot(b, c)], 1), np.nan)
        errors = np.where(good, np.sqrt(np.diagonal(covariance, axis1=1, axis2=2)), np.nan)
        correlation = np.where(taus.min(1) >= _SMALLEST_FACTOR, np.sign(a) * b / taus[:, 1], np.nan)
    flags = {
        "failed": failed,
        "one_study": sizes == 1,
        "separated": ~modelled.all(1),
        "large_tau": taus.max(1) > _LARGE_TAU,
        "boundary": np.minimum(abs(a), abs(c)) < _SMALLEST_FACTOR,
    }
    found = {
        **dict(zip(RATES, np.where(failed[:, None], np.nan, rates).T, strict=True)),
        **dict(zip(ERRORS, errors.T, strict=True)),
        **{f"tau_{rate}": tau for rate, tau in zip(RATES, taus.T, strict=True)},
        "logit_covariance": np.where(good.all(1), covariance[:, 0, 1], np.nan),
        "correlation": correlation,
        "log_likelihood": np.where(failed, np.nan, likelihood),
    }
    numbers = (pl.Series(str(name), values).fill_nan(None) for name, values in found.items())
    kinds = pl.Series("fit", np.select(list(flags.values()), list(flags), "ok").tolist(), FITS)
    return totals.drop("tp", "tn").with_columns(*numbers, kinds)


def _with_limits(estimates: pl.DataFrame, confidence: float) -> pl.DataFrame:
    plan = plan_scores(estimates.lazy(), ScoreRequest(metrics=RATES, confidence=confidence))
    predictions: dict[str, Term] = {}
    for rate, error, size in zip(RATES, ERRORS, SIZES, strict=True):
        share, spread, studies, people, tau = (
            read_float(name, name) for name in (rate, error, "studies", size, f"tau_{rate}")
        )
        evidence = Pooled(share=Share.of(share), error=spread, studies=studies, people=people)
        limits = evidence.prediction(tau, confidence)
        predictions |= {rate + end: limit for end, limit in zip(_ENDS[3:], limits, strict=True)}
    return collect(plan.lazy(predictions, "native"), in_memory=True)
