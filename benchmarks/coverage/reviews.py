"""What each choice in `pool` costs: `python -m benchmarks.coverage.reviews`.

Some of these choices are known to cover too seldom, so they have tables of their own. All the
studies are synthetic, with 20 to 150 cases and 50 to 400 controls.
"""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit, logit

import polars_prevalence as pp
from polars_prevalence._studies.options import PoolOptions
from polars_prevalence._studies.pool import summarise
from polars_prevalence._studies.study_table import read_studies

RATES = ("sensitivity", "specificity")
_TESTS = ((0.8, 0.9), (0.9, 0.97))
_TAUS = (0.3, 0.8)
_CORRELATION = np.array([[1, -0.4], [-0.4, 1]])
# What the second test adds to the two logits. With no effect, a small p-value is a false alarm.
_EFFECTS = ((0.0, 0.0), (-0.6, 0.4))

MODELS: dict[str, dict[str, Any]] = {
    "Bivariate, t (the default)": {},
    "Bivariate, normal": {"quantile": "normal"},
    "Univariate, t": {"model": "univariate"},
    "Univariate, normal": {"model": "univariate", "quantile": "normal"},
    "Fixed": {"model": "fixed"},
}


class Comparison(NamedTuple):
    """How a comparison's studies are drawn, and how they are pooled."""

    layout: str  # "apart", "paired" or "trend"
    options: Mapping[str, Any]
    # In paired studies, the standard deviation of the difference between the two tests' logits.
    varies_by: float = 0
    # If set, only so many of the paired studies keep both tests.
    head_to_head: int | None = None


_BY_STUDY = {"study": "study"}
COMPARISONS = {
    "Separate studies": Comparison("apart", {}),
    "Separate studies, normal": Comparison("apart", {"quantile": "normal"}),
    "Separate studies and variances": Comparison("apart", {"variances": "separate"}),
    "A numeric covariate": Comparison("trend", {"at": [0.25, 0.75]}),
    "Head to head, constant difference": Comparison("paired", _BY_STUDY),
    "Head to head, varying difference": Comparison("paired", _BY_STUDY, 0.4),
    "The same, normal": Comparison("paired", _BY_STUDY | {"quantile": "normal"}, 0.4),
    "The same, three studies head to head": Comparison("paired", _BY_STUDY, 0.4, head_to_head=3),
    "The same, one study head to head": Comparison("paired", _BY_STUDY, 0.4, head_to_head=1),
}
P_VALUES = ("p_value", "p_value_sensitivity", "p_value_specificity")


def _random_effects(random: np.random.Generator, tau: float, count: int) -> NDArray[np.float64]:
    return tau * random.multivariate_normal([0, 0], _CORRELATION, count)


def _counts(random: np.random.Generator, logits: NDArray[np.float64]) -> pl.DataFrame:
    """Draw a study for each pair of logits."""
    cases, controls = random.integers([[20], [50]], [[150], [400]], (2, len(logits)))
    tp, tn = random.binomial([cases, controls], expit(logits).T)
    return pl.DataFrame({"tp": tp, "fn": cases - tp, "tn": tn, "fp": controls - tn})


def _pool(parts: Sequence[pl.DataFrame], **options: Any) -> pl.DataFrame:
    """Pool every simulated review. What is known about a review is among its keys."""
    studies = pl.concat(parts)
    by = ["cell", "size", "review", *(name for name in studies.columns if name.startswith("true_"))]
    with warnings.catch_warnings(action="ignore", category=pp.PrevalenceWarning):
        return pp.pool(studies, by=by, **options)


def _coverage(pooled: pl.DataFrame, metrics: Sequence[str]) -> pl.DataFrame:
    """Return each cell's coverage and median width for each metric. No interval is a miss."""
    parts = []
    for metric in metrics:
        lower = pl.col(f"{metric}_lower")
        upper = pl.col(f"{metric}_upper")
        holds = pl.col(f"true_{metric}").is_between(lower, upper).fill_null(False)
        parts.append(
            pooled.group_by("size", "cell").agg(
                metric=pl.lit(metric), coverage=holds.mean(), width=(upper - lower).median()
            )
        )
    return pl.concat(parts)


def _studies_of_one_test(
    random: np.random.Generator, size: int, reviews: int, rates: tuple[float, float], tau: float
) -> pl.DataFrame:
    """Draw reviews of `size` studies."""
    logits = logit(rates) + _random_effects(random, tau, reviews * size)
    return _counts(random, logits).with_columns(
        cell=pl.lit(f"{rates}, τ {tau}"),
        size=size,
        review=pl.int_range(pl.len()) // size,
        true_sensitivity=rates[0],
        true_specificity=rates[1],
    )


def of_model(name: str, sizes: Sequence[int], reviews: int, taus: Sequence[float]) -> pl.DataFrame:
    """Return the coverage of the pooled rates under one of `MODELS`, for each number of studies."""
    random = np.random.default_rng(21)
    parts = [
        _studies_of_one_test(random, size, reviews, rates, tau)
        for size, rates, tau in itertools.product(sizes, _TESTS, taus)
    ]
    return _coverage(_pool(parts, **MODELS[name]), RATES)


def of_prediction(
    quantile: str, sizes: Sequence[int], reviews: int, taus: Sequence[float]
) -> pl.DataFrame:
    """Return how often the prediction intervals hold a new study's rates and its PPV."""
    random = np.random.default_rng(25)
    parts = []
    for size, rates, tau in itertools.product(sizes, _TESTS, taus):
        studies = _studies_of_one_test(random, size, reviews, rates, tau)
        new_rates = expit(logit(rates) + _random_effects(random, tau, reviews))
        sensitivity, specificity = np.repeat(new_rates, size, axis=0).T
        studies = studies.with_columns(true_sensitivity=sensitivity, true_specificity=specificity)
        parts.append(studies)
    scored = pp.score(_pool(parts, quantile=quantile), "ppv", prevalence=0.1, confidence=0.95)
    metrics = (*RATES, "ppv")
    predictions = scored.with_columns(
        *(
            pl.col(f"{metric}_prediction_{end}").alias(f"{metric}_{end}")
            for metric, end in itertools.product(metrics, ("lower", "upper"))
        ),
        true_ppv=pp.rates("true_sensitivity", "true_specificity").at(0.1).ppv(),
    )
    return _coverage(predictions, metrics)


def _compared_studies(
    random: np.random.Generator,
    comparison: Comparison,
    size: int,
    reviews: int,
    cell: tuple[tuple[float, float], float, tuple[float, float]],
) -> pl.DataFrame:
    """Draw reviews of `size` studies. The covariate `x` says how much of the effect a row has."""
    rates, tau, effect = cell
    study = np.arange(reviews * size)
    effects = _random_effects(random, tau, len(study))
    compared = (0.0, 1.0)
    if comparison.layout == "paired":
        x = np.repeat(compared, len(study))
        study = np.tile(study, 2)
        own_effects = _random_effects(random, comparison.varies_by / np.sqrt(2), len(study))
        effects = effects[study] + own_effects
        if comparison.head_to_head is not None:
            is_kept = (study % size < comparison.head_to_head) | (study % size % 2 == x)
            x, study, effects = x[is_kept], study[is_kept], effects[is_kept]
    elif comparison.layout == "apart":
        x = (study % size % 2).astype(float)
    else:
        x = random.random(len(study))
        compared = comparison.options["at"]
    first, second = expit(logit(rates) + np.outer(compared, effect))
    return _counts(random, logit(rates) + effects + np.outer(x, effect)).with_columns(
        x=pl.Series(x) if comparison.layout == "trend" else pl.Series(x).cast(pl.String),
        study=study,
        cell=pl.lit(f"{rates}, τ {tau}, effect {effect}"),
        size=size,
        review=study // size,
        true_null=not any(effect),
        true_sensitivity=second[0],
        true_specificity=second[1],
        true_relative_sensitivity=second[0] / first[0],
        true_relative_specificity=second[1] / first[1],
    )


def of_comparison(
    name: str, sizes: Sequence[int], reviews: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the coverage under one of `COMPARISONS`, and each p-value's false alarms at 5%.

    The coverage is of the second test's rates, and of those relative to the first's.
    """
    random = np.random.default_rng(22)
    comparison = COMPARISONS[name]
    parts = [
        _compared_studies(random, comparison, size, reviews, cell)
        for size in sizes
        for cell in itertools.product(_TESTS, _TAUS, _EFFECTS)
    ]
    second = _pool(parts, covariate="x", **comparison.options).gather_every(2, offset=1)
    is_alarm = (pl.col(P_VALUES) < 0.05).fill_null(False)
    alarms = second.filter("true_null").group_by("size").agg(is_alarm.mean())
    metrics = [*RATES, *(f"relative_{rate}" for rate in RATES)]
    return _coverage(second, metrics), alarms.sort("size")


def of_fixed_warning(tau: float, size: int, reviews: int) -> tuple[float, float]:
    """Return how often the fixed model draws its warning, and the rates' coverage if not.

    `pool` gives one warning for all its groups, so this reads the private flag of each review.
    """
    random = np.random.default_rng(24)
    studies = pl.concat(_studies_of_one_test(random, size, reviews, rates, tau) for rates in _TESTS)
    options = PoolOptions(model="fixed")
    truths = [f"true_{rate}" for rate in RATES]
    table = read_studies(studies.lazy(), ["cell", "review", *truths], None, options, reserved=())
    with warnings.catch_warnings(action="ignore", category=pp.PrevalenceWarning):
        pooled = summarise(table, options)
    covered = [
        pl.col(truth).is_between(f"{rate}_lower", f"{rate}_upper")
        for truth, rate in zip(table.groups.keys[2:], RATES, strict=True)
    ]
    coverage = pl.mean_horizontal(holds.fill_null(False) for holds in covered)
    is_warned = pl.col("contradicted")
    warned, unwarned_coverage = pooled.select(
        warned=is_warned.mean(), coverage=coverage.filter(~is_warned).mean()
    ).row(0)
    return warned, unwarned_coverage


def _by_size(cells: pl.DataFrame) -> list[str]:
    """Write the mean coverage and width at each number of studies, and then the worst cell."""
    means = cells.group_by("size").agg(pl.mean("coverage", "width")).sort("size")
    texts = [f"{coverage:.1%} ({width:.2f})" for _, coverage, width in means.iter_rows()]
    return [*texts, f"{cells.select(pl.min('coverage')).item():.0%}"]


def _markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)


def model_table() -> str:
    """The coverage of the pooled rates under each model and quantile."""
    sizes = (2, 3, 5, 10, 20)
    rows = [[name, *_by_size(of_model(name, sizes, 200, _TAUS))] for name in MODELS]
    rows.append(["Fixed, where τ is 0", *_by_size(of_model("Fixed", sizes, 400, [0]))])
    return _markdown(["Model", *(f"{size} studies" for size in sizes), "Worst cell"], rows)


def prediction_table() -> str:
    """The coverage of a new study's rates and PPV, under each quantile."""
    sizes = (3, 6, 10, 20)
    is_ppv = pl.col("metric") == "ppv"
    rows = []
    for quantile, title in (("t", "the default"), ("normal", "normal")):
        cells = of_prediction(quantile, sizes, 300, (0.1, *_TAUS, 1.2))
        rows.append([f"The rates, {title}", *_by_size(cells.filter(~is_ppv))])
        rows.append([f"PPV, {title}", *_by_size(cells.filter(is_ppv))])
    return _markdown(["Prediction", *(f"{size} studies" for size in sizes), "Worst cell"], rows)


def comparison_table() -> str:
    """The coverage of the relative rates and of the rates, and the false alarms of the p-values."""
    sizes = (6, 10, 20)
    is_relative = pl.col("metric").str.starts_with("relative")
    rows = []
    for name in COMPARISONS:
        cells, alarms = of_comparison(name, sizes, 200)
        of_rates = cells.filter(~is_relative).select(pl.mean("coverage")).item()
        of_one_rate = alarms.select(pl.mean_horizontal(P_VALUES[1:])).to_series()
        shares = [
            ", ".join(f"{share:.0%}" for share in by_size)
            for by_size in (alarms["p_value"], of_one_rate)
        ]
        rows.append([name, *_by_size(cells.filter(is_relative)), f"{of_rates:.1%}", *shares])
    header = ["Design", *(f"{size} studies" for size in sizes), "Worst cell", "The rates"]
    return _markdown([*header, "False alarms: both rates", "One rate"], rows)


def warning_table() -> str:
    """How often the fixed model draws a warning, and the coverage of the reviews that draw none."""
    sizes = (2, 5, 10, 30)
    results = {
        f"τ is {tau}": [of_fixed_warning(tau, size, 2000) for size in sizes] for tau in (0, 0.3)
    }
    rows = [
        [name, *(f"{warned:.0%} ({covered:.0%})" for warned, covered in by_size)]
        for name, by_size in results.items()
    ]
    return _markdown(["Truth", *(f"{size} studies" for size in sizes)], rows)


if __name__ == "__main__":
    print(model_table(), prediction_table(), comparison_table(), warning_table(), sep="\n\n")
