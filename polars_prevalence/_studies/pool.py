"""`pool`: from several studies of a test to one estimate, and to a comparison of tests."""

from __future__ import annotations

import polars as pl

from polars_prevalence._expressions.pooled import pooled
from polars_prevalence._graph.native import with_terms
from polars_prevalence._graph.terms import Term, defined, where
from polars_prevalence._numerics.bivariate import Model
from polars_prevalence._studies import assumptions
from polars_prevalence._studies.comparisons import COMPARISONS, with_comparisons
from polars_prevalence._studies.design import lay_out
from polars_prevalence._studies.estimates import FITS, FittedDesign, with_estimates
from polars_prevalence._studies.options import At, PoolOptions, Quantile, Variances
from polars_prevalence._studies.study_table import StudyTable, read_studies
from polars_prevalence._tables.columns import Column
from polars_prevalence._tables.frames import Table, collect, to_polars
from polars_prevalence._tables.groups import By
from polars_prevalence._tables.naming import temporary_prefix
from polars_prevalence._tables.roles import RATES, Columns

_ENDS = ("", "_lower", "_upper", "_prediction_lower", "_prediction_upper")
_RESULT = (
    "studies",
    "cases",
    "controls",
    *(rate + end for rate in RATES for end in _ENDS),
    "logit_sensitivity_se",
    "logit_specificity_se",
    "logit_covariance",
    "tau_sensitivity",
    "tau_specificity",
    "correlation",
    "log_likelihood",
    "fit",
)
# How the limits were computed. `score` and `pooled` follow it.
_RECORD = ("confidence", "quantile", "degrees_of_freedom")


def pool(
    studies: Table,
    *,
    by: By = None,
    covariate: Column | None = None,
    study: Column | None = None,
    at: At = None,
    variances: Variances = PoolOptions.variances,
    model: Model = PoolOptions.model,
    quantile: Quantile = PoolOptions.quantile,
    columns: Columns = None,
    confidence: float = 0.95,
    strict: bool = True,
) -> pl.DataFrame:
    """Meta-analysis of diagnostic accuracy: pool the studies of a test, or compare tests.

    It fits the bivariate binomial random-effects model to each group of studies. Do not sum the
    studies' counts instead: that ignores how much they differ, and gives confidence intervals that
    are far too narrow.

    The result is a DataFrame, even for a LazyFrame, and is sorted by group. Each row is a test like
    any other: `score`, `pooled`, the charts and the report take it, and allow for the covariance of
    its two rates. After the `by` columns, a row has:

    - ``studies``, ``cases`` and ``controls``: how much evidence is behind it.
    - ``sensitivity`` and ``specificity``, each with a confidence interval (``_lower`` and
      ``_upper``) and a prediction interval for a new study (``_prediction_lower`` and
      ``_prediction_upper``).
    - The model's standard errors, covariance, ``tau_sensitivity`` and ``tau_specificity`` (the
      standard deviations of the logits between studies), ``correlation`` and ``log_likelihood``.
    - ``fit``, an Enum that says when to be careful: ``ok``, ``boundary``, ``large_tau``,
      ``separated``, ``one_study`` or ``failed``.
    - The ``confidence``, ``quantile`` and ``degrees_of_freedom`` of its limits.

    With a covariate, a row also has:

    - The covariate's value.
    - ``relative_sensitivity`` and ``relative_specificity``, with limits: the row's rates divided by
      those of the group's first row.
    - The group's likelihood-ratio tests of the covariate: ``p_value`` for both rates together,
      ``p_value_sensitivity`` and ``p_value_specificity``. Their statistics are ``chi_square``,
      ``chi_square_sensitivity`` and ``chi_square_specificity``.
    - ``head_to_head``: how many studies have both this row's level and the first row's.

    Parameters
    ----------
    studies
        A row for each study of each test, with whole counts. Rows without all four, and studies
        without cases or without controls, are left out with a warning. A row whose counts are the
        sums of other rows is refused as a total, unless it is true in a column ``not_a_total``.
    by
        The columns whose groups are pooled separately, each with a model of its own.
    covariate
        A column that may change both rates, such as the test used (meta-regression). Text gives a
        row for each level, sorted, and the first is the reference. Numbers give a linear trend in
        each logit, and a row for each value in `at`. If the table has no column ``"prevalence"``,
        that name stands for each study's own share of cases.
    study
        The column that names each row's study. Rows of one study then share their random effects,
        as in the Cochrane Handbook's comparison of tests. The relative rates' limits and the
        p-values allow for the difference between the tests varying from study to study. Without
        it, each row is an independent study.
    at
        For a numeric covariate, the values to report: by default, its quartiles in each group. For
        text, the levels to put first, which chooses the reference.
    variances
        By default the levels' τs and correlation are ``"shared"``. ``"separate"`` gives each level
        its own, and its own random effects.
    model
        By default ``"bivariate"``. The simpler models are for few studies: ``"univariate"`` has no
        correlation between the two rates, and ``"fixed"`` assumes that studies do not differ, and
        warns if they plainly do.
    quantile
        By default Student's ``"t"``. ``"normal"`` gives the limits and the χ² tests that published
        reviews print. Those are too sure with few studies, and where head-to-head studies disagree.
        The fixed model always takes it. `score` follows the choice.
    columns
        As in `score`.
    confidence
        The level of the confidence intervals and of the prediction intervals.
    strict
        An invalid count raises. With False, its row is left out with a warning.

    Notes
    -----
    A covariate of text may have up to 50 levels. Cast codes such as 1 and 2 to text, or they are a
    trend. Its tests are of the covariate as a whole, so all the rows of a group have the same ones.

    - A row without a value of the covariate is left out, and a covariate with one value is ignored.
      Both draw a warning.
    - A level with one study has the model's limits if the variances are shared, and otherwise its
      own, with no p-values. With one study of each level, only the fixed model gives p-values.
    - With `study`, a row without a name is a study of its own, and two rows of one study and level
      are taken to be of different people. Both draw a warning.
    - A row of one study has no prediction limits, so verdicts go by its confidence limits.
    - If a standard error or the covariance is dropped from the result, `score` reads its limits as
      published ones, and takes the two rates to be independent.

    Examples
    --------
    >>> studies = pl.DataFrame(
    ...     {"tp": [45, 30, 60], "fn": [5, 12, 2], "fp": [9, 2, 30], "tn": [90, 98, 120]}
    ... )
    >>> pp.pool(studies).select("studies", "sensitivity", "sensitivity_lower").row(0)
    (3, 0.89..., 0.3...)
    >>> others = studies.with_columns(tp=pl.col("tp") - 10, fn=pl.col("fn") + 10)
    >>> both = pl.concat([studies, others]).with_columns(
    ...     test=pl.Series(list("AAABBB")), study=pl.Series([1, 2, 3, 1, 2, 3])
    ... )
    >>> compared = pp.pool(both, covariate="test", study="study")
    >>> compared.select("test", "relative_sensitivity", "p_value_sensitivity").row(1)
    ('B', 0.7..., 0.0...)
    """
    options = PoolOptions.among(locals())
    results = (*_RESULT, *_RECORD, *(() if covariate is None else COMPARISONS))
    table = read_studies(to_polars(studies).lazy(), by, columns, options, reserved=results)
    summaries = summarise(table, options)

    names = dict(zip(table.groups.keys, table.groups.names, strict=True))
    if table.covariate_name is not None:
        names["covariate"] = table.covariate_name
    return summaries.select(*names, *results).rename(names)


def summarise(table: StudyTable, options: PoolOptions) -> pl.DataFrame:
    """Return `pool`'s rows under our own names, with `review` and the working columns.

    One of those is ``contradicted``, which marks the reviews that drew a warning of heterogeneity.
    """
    design = lay_out(table, options)
    fitted = [FittedDesign(part) for part in design.fittable_parts()]
    summaries = _with_limits(with_estimates(design, fitted), options.confidence)
    if table.covariate_name is not None:
        summaries = with_comparisons(summaries, design, fitted)
    contradicted = assumptions.contradicted_reviews(fitted)
    assumptions.warn_of_heterogeneity(contradicted, table)
    assumptions.warn_of_too_few_studies(summaries, table, options)

    # A review without a usable row still gets a row.
    every_review = table.reviews.join(
        summaries, on="review", how="left", maintain_order="left_right"
    )
    return every_review.with_columns(
        pl.col("studies", "cases", "controls").fill_null(0),
        pl.col("fit").fill_null(pl.lit("failed", FITS)),
        pl.col("quantile").fill_null(options.quantile_used),
        confidence=options.confidence,
        contradicted=pl.col("review").is_in(contradicted),
    )


def _with_limits(summaries: pl.DataFrame, confidence: float) -> pl.DataFrame:
    """Add each rate's confidence limits and prediction limits."""
    limits: dict[str, Term] = {}
    for rate, evidence in zip(RATES, pooled()._state.rate_evidence, strict=True):
        predicted = evidence.in_new_setting.ends(confidence)
        ends = [defined(end.rate) for end in evidence.ends(confidence)]
        ends += [where(evidence.shows_settings, defined(end.rate)) for end in predicted]
        limits |= {rate + end: limit for end, limit in zip(_ENDS[1:], ends, strict=True)}
    plan = with_terms(summaries.lazy(), limits, temporary_prefix(summaries.columns))
    return collect(plan.select(*summaries.columns, *limits), in_memory=True)
