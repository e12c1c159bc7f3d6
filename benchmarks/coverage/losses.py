"""The Brier score and the log loss, for synthetic models that are good, weak or overconfident."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import stats
from scipy.special import expit, logit

import polars_prevalence as pp
from benchmarks.coverage.counting import held

_DRAWS = 400
_LOSSES = {  # of the probability that was given to what happened
    "brier": lambda probability: (1 - probability) ** 2,
    "log_loss": lambda probability: -np.log(probability),
}


@functools.cache
def _quantiles(noise: Any) -> Any:
    return noise.ppf((np.arange(100_000) + 0.5) / 100_000)


class _Model(NamedTuple):
    """A model whose log odds are a straight line in a noisy measurement."""

    noise: Any
    gap: float  # between the centres of the two classes
    steepness: float  # how many times too steep the log odds are

    def probability(self, noise: Any, is_positive: Any, prevalence: float) -> Any:
        log_ratio = self.gap * (noise + self.gap * is_positive - self.gap / 2)
        # Beyond these ends a probability would round to 0 or 1, and the log loss be infinite.
        return expit(np.clip(self.steepness * log_ratio + logit(prevalence), -30, 30))

    def true_loss(self, metric: str, prevalence: float) -> float:
        """Integrate the loss over each class's noise, by the midpoint rule on its quantiles."""
        noise = _quantiles(self.noise)
        of_positives = _LOSSES[metric](self.probability(noise, 1, prevalence)).mean()
        of_negatives = _LOSSES[metric](1 - self.probability(noise, 0, prevalence)).mean()
        return float(prevalence * of_positives + (1 - prevalence) * of_negatives)


_MODELS = {
    "weak": _Model(stats.norm, 1, 1),
    "good": _Model(stats.norm, 2.5, 1),
    "nearly perfect": _Model(stats.norm, 4, 1),
    "overconfident": _Model(stats.norm, 2.5, 2.5),
    "heavy tails": _Model(stats.t(3), 2.5, 1),
}


class _Study(NamedTuple):
    """How the rows are drawn."""

    prevalence: float
    rows: int
    positives: int | None = None  # if they are recruited, and the prevalence is then given
    negative_weight: int = 1  # one negative in this many is kept


_STUDIES = {
    "30/80 at 30%": _Study(0.3, 110, positives=30),
    "10/200 at 5%": _Study(0.05, 210, positives=10),
    "100/400 at 1%": _Study(0.01, 500, positives=100),
    "60 rows at 50%": _Study(0.5, 60),
    "500 rows at 2%": _Study(0.02, 500),
    "500 rows at 20%": _Study(0.2, 500),
    "500 rows at 1%, weighted": _Study(0.01, 500, negative_weight=20),
}


def _draw(random: Any, model: _Model, study: _Study, replicates: int) -> pl.DataFrame:
    """Return the rows of all the simulated studies, numbered in the column `draw`."""
    position = np.arange(study.rows * replicates)
    if study.positives is None:
        kept_negatives = (1 - study.prevalence) / study.negative_weight
        share_positive = study.prevalence / (study.prevalence + kept_negatives)
        is_positive = random.random(len(position)) < share_positive
    else:
        is_positive = position % study.rows < study.positives
    noise = model.noise.rvs(size=len(position), random_state=random)
    return pl.DataFrame(
        {
            "draw": position // study.rows,
            "y": is_positive,
            "p": model.probability(noise, is_positive, study.prevalence),
            "w": np.where(is_positive, 1, study.negative_weight),
        }
    )


def losses(replicates: int = _DRAWS) -> pl.DataFrame:
    """Return each cell's coverage and width."""
    random = np.random.default_rng(12)
    parts = []
    for study_name, study in _STUDIES.items():
        models = {f"{name}; {study_name}": model for name, model in _MODELS.items()}
        rows = pl.concat(
            _draw(random, model, study, replicates).with_columns(
                cell=pl.lit(cell, pl.Enum(list(models)))
            )
            for cell, model in models.items()
        )
        own = pp.ranking("y", "p", weight="w" if study.negative_weight > 1 else None)
        ranking = own if study.positives is None else own.at(study.prevalence)
        method = "gamma, own prevalence" if study.positives is None else "gamma, given prevalence"
        for metric in _LOSSES:
            draws = rows.group_by("cell", "draw").agg(found=ranking.interval(metric))
            draws = draws.cast({"cell": pl.String})
            true = {cell: one.true_loss(metric, study.prevalence) for cell, one in models.items()}
            truth = pl.col("cell").replace_strict(true)
            parts.append(held(draws, pl.col("found"), truth, metric, method))
    return pl.concat(parts)
