"""Fit a design, and turn the coefficients into each summary's rates, τs and `fit`."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_prevalence._numerics import bivariate_fit
from polars_prevalence._numerics.arrays import Floats, Integers
from polars_prevalence._numerics.bivariate_fit import Fit
from polars_prevalence._numerics.runs import Runs
from polars_prevalence._studies.design import HITS_AND_PEOPLE, Design, is_separated
from polars_prevalence._studies.options import PoolOptions

FITS = pl.Enum(["ok", "boundary", "large_tau", "separated", "one_study", "failed"])

NEGLIGIBLE_TAU = 1e-4  # a smaller τ, or diagonal entry of the Cholesky factor, counts as 0
_LARGE_TAU = 3
_TAUS = pl.col("tau_sensitivity", "tau_specificity")
# The columns that `FittedDesign.at_summaries` gives.
_FITTED_NUMBERS = (
    "logit_sensitivity",
    "logit_specificity",
    "logit_sensitivity_se",
    "logit_specificity_se",
    "logit_covariance",
    "tau_sensitivity",
    "tau_specificity",
    "correlation",
    "least_diagonal",
    "log_likelihood",
)
FITTED_SCHEMA = pl.Schema(
    {"summary": pl.get_index_type(), "converged": pl.Boolean}
    | dict.fromkeys(_FITTED_NUMBERS, pl.Float64)
)


class FittedDesign:
    """The full model, fitted to one of a design's `fittable_parts`."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.fit: Fit = bivariate_fit.fit(design.reviews(covariate_on=HITS_AND_PEOPLE))
        self.summaries_by_review = Runs.of_equal(design.summaries["review"].to_numpy())
        # For each summary, the place of its review in the arrays of `fit`.
        self.review_places: Integers = self.summaries_by_review.spread(
            np.arange(len(self.summaries_by_review))
        )

    def weights(self, rate: str) -> Floats:
        """Return, for each summary, the vector x for which xᵀβ is its logit of this rate."""
        own = self.design.matrix(self.design.summaries).T
        other = np.zeros_like(own)
        return np.hstack([own, other] if rate == "sensitivity" else [other, own])

    def logits(self, rate: str) -> Floats:
        """Return xᵀβ for each summary."""
        coefficients = self.fit.coefficients[self.review_places]
        return np.asarray((self.weights(rate) * coefficients).sum(axis=1))

    def covariance(self, first: Floats, second: Floats) -> Floats:
        """Return Cov(firstᵀβ, secondᵀβ) for each summary."""
        of_coefficients = self.fit.covariance[self.review_places]
        return np.asarray(np.einsum("si,sij,sj->s", first, of_coefficients, second))

    def at_summaries(self) -> pl.DataFrame:
        """Return the model's figures for each summary, whether or not they mean anything there."""
        of_sensitivity = self.weights("sensitivity")
        of_specificity = self.weights("specificity")
        factor = self._factors()
        # The covariance of the random effects is L·Lᵀ.
        tau_specificity = np.hypot(factor[:, 1, 0], factor[:, 1, 1])
        with np.errstate(all="ignore"):
            columns = {
                "summary": self.design.summaries["summary"],
                "converged": self.fit.converged[self.review_places],
                "logit_sensitivity": self.logits("sensitivity"),
                "logit_specificity": self.logits("specificity"),
                "logit_sensitivity_se": np.sqrt(self.covariance(of_sensitivity, of_sensitivity)),
                "logit_specificity_se": np.sqrt(self.covariance(of_specificity, of_specificity)),
                "logit_covariance": self.covariance(of_sensitivity, of_specificity),
                "tau_sensitivity": abs(factor[:, 0, 0]),
                "tau_specificity": tau_specificity,
                "correlation": np.sign(factor[:, 0, 0]) * factor[:, 1, 0] / tau_specificity,
                "least_diagonal": np.minimum(abs(factor[:, 0, 0]), abs(factor[:, 1, 1])),
                "log_likelihood": self.fit.log_likelihood[self.review_places],
            }
        return pl.DataFrame(columns, FITTED_SCHEMA).fill_nan(None)

    def _factors(self) -> Floats:
        """Return the Cholesky factor L of each summary's random effects."""
        blocks = np.zeros_like(self.review_places)
        if self.design.options.variances == "separate":
            blocks = self.design.summaries["level"].to_numpy()
        return np.asarray(self.fit.factors[self.review_places, blocks])


def with_estimates(design: Design, fitted: list[FittedDesign]) -> pl.DataFrame:
    """Return the summaries with their rates, standard errors, τs and `fit`.

    A rate that the model cannot estimate is the observed one, and has no standard error. That is so
    where it is separated, and where there is one study and no other to take τ from.
    """
    options = design.options
    figures = pl.concat([FITTED_SCHEMA.to_frame(), *(part.at_summaries() for part in fitted)])
    summaries = design.summaries.lazy().join(
        figures.lazy(), on="summary", how="left", maintain_order="left"
    )
    is_trend = pl.col("coefficients") > pl.col("level").n_unique().over("review")
    if options.has_random_effects:
        enough_studies = pl.col("degrees_of_freedom") >= 1
    else:
        enough_studies = is_trend | (pl.col("studies") > 1)
    # A level can fall back on its observed rates, but a value along a trend has none.
    failed = ~pl.col("converged").fill_null(True) | (is_trend & ~enough_studies)
    separated = {rate: is_separated(rate, ["summary"]) for rate in HITS_AND_PEOPLE}
    modelled = {rate: enough_studies & ~separated[rate] & ~failed for rate in HITS_AND_PEOPLE}

    summaries = summaries.with_columns(
        *(expr for rate in modelled for expr in _of_rate(rate, modelled[rate], failed, options)),
        pl.when(pl.all_horizontal(modelled.values())).then("logit_covariance"),
        pl.when(pl.any_horizontal(modelled.values()).any().over("review")).then("log_likelihood"),
    )
    has_correlation = pl.all_horizontal(_TAUS >= NEGLIGIBLE_TAU) & (options.model == "bivariate")
    return summaries.with_columns(
        correlation=pl.when(has_correlation).then("correlation"),
        fit=_kind_of_fit(failed, pl.any_horizontal(separated.values()), options),
        quantile=pl.lit(options.quantile_used),
    ).collect(engine="in-memory")


def _kind_of_fit(failed: pl.Expr, separated: pl.Expr, options: PoolOptions) -> pl.Expr:
    """Return the first of the reasons for care that applies to a summary, or "ok"."""
    reasons = {
        "failed": failed,
        "one_study": pl.col("studies") == 1,
        "separated": separated,
        "large_tau": pl.any_horizontal(_TAUS > _LARGE_TAU),
        "boundary": (pl.col("least_diagonal") < NEGLIGIBLE_TAU) & options.has_random_effects,
    }
    names = [pl.when(applies).then(pl.lit(name)) for name, applies in reasons.items()]
    return pl.coalesce(*names, pl.lit("ok")).cast(FITS)


def _of_rate(rate: str, modelled: pl.Expr, failed: pl.Expr, options: PoolOptions) -> list[pl.Expr]:
    """Return a rate's estimate, standard error and τ."""
    hits, people = HITS_AND_PEOPLE[rate]
    estimate = (
        pl.when(modelled)
        .then(1 / (1 + (-pl.col(f"logit_{rate}")).exp()))
        .when(~failed)
        .then(pl.col(hits) / pl.col(people))
    )
    return [
        estimate.alias(rate),
        pl.when(modelled).then(f"logit_{rate}_se"),
        pl.when(modelled & options.has_random_effects).then(f"tau_{rate}"),
    ]
