"""A small run of `benchmarks.coverage.reviews`: the default holds, and the other choices cost."""

import polars as pl
import pytest

from benchmarks.coverage import reviews


def means(cells):
    return cells.select(pl.mean("coverage", "width")).row(0)


@pytest.mark.parametrize(
    ("design", "most_false_alarms"),
    [("Separate studies", 0.2), ("Head to head, with `study`", 0.1)],
)
def test_relative_rates_are_covered_from_5_to_30_studies(design, most_false_alarms):
    cells, alarms = reviews.of_comparison(design, (5, 10, 30), 8)
    coverage, width = means(cells.filter(pl.col("metric").str.starts_with("relative")))
    assert coverage >= 0.93
    assert width < 0.25
    assert alarms["false_alarms"].mean() < most_false_alarms


def test_with_few_studies_the_normal_quantile_and_the_fixed_model_cover_too_seldom():
    by_t, by_normal, fixed = (
        means(reviews.of_model(name, (3, 5), 40, (0.3, 0.8)))
        for name in ("Bivariate, t (the default)", "Bivariate, normal", "Fixed")
    )
    assert by_t[0] > 0.93 > by_normal[0] > 0.8 > fixed[0]
    assert by_t[1] > by_normal[1] > fixed[1]


def test_the_fixed_model_gives_two_like_studies_usable_limits():
    coverage, width = means(reviews.of_model("Fixed", (2,), 300, (0,)))
    assert coverage > 0.93
    assert width < 0.1
