"""A small run of `benchmarks.coverage.reviews`: the default holds, and the other choices cost."""

import polars as pl
import pytest

from benchmarks.coverage import reviews


def means(cells):
    return cells.select(pl.mean("coverage", "width")).row(0)


@pytest.mark.parametrize(
    ("design", "sizes"),
    [
        ("Separate studies", (6, 10)),
        ("Head to head, varying difference", (10,)),
        ("The same, three studies head to head", (10,)),
    ],
)
def test_a_comparison_covers_and_seldom_finds_a_difference_that_is_not_there(design, sizes):
    cells, alarms = reviews.of_comparison(design, sizes, 40)
    coverage, width = means(cells.filter(pl.col("metric").str.starts_with("relative")))
    assert coverage >= 0.93
    assert width < 0.25
    assert max(alarms.select(reviews.P_VALUES).mean().row(0)) <= 0.07


def test_the_handbook_s_test_raises_false_alarms_where_the_difference_varies():
    _, alarms = reviews.of_comparison("The same, normal", (10,), 15)
    assert alarms["p_value"].item() > 0.25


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


def test_the_prediction_intervals_hold_a_new_study():
    cells = reviews.of_prediction("t", (6, 10), 100, (0.3, 0.8))
    for of_metric in cells.partition_by("metric"):
        coverage, width = means(of_metric)
        assert coverage >= 0.93
        assert width < 0.7
