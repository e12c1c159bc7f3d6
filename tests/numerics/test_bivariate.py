"""The bivariate model's gradient, against differences of its log likelihood."""

import numpy as np
import pytest

from polars_prevalence._numerics.bivariate import FACTOR_ENTRIES, Reviews
from polars_prevalence._numerics.runs import Runs


def two_reviews(model):
    """Synthetic reviews, each of two blocks, whose studies have one to three rows."""
    random = np.random.default_rng(0)
    people = random.integers(5, 300, (2, 14))
    return Reviews(
        hits=random.binomial(people, 0.85).astype(float),
        people=people.astype(float),
        designs=(random.normal(size=(2, 14)), np.ones((1, 14))),
        rows_by_study=Runs(np.array([1, 3, 2, 1, 2, 1, 3, 1])),
        studies_by_block=Runs(np.array([2, 1, 3, 2])),
        blocks=2,
        model=model,
    )


@pytest.mark.parametrize("model", FACTOR_ENTRIES)
def test_the_gradient_is_the_slope_of_the_value(model):
    reviews = two_reviews(model)
    parameters = np.random.default_rng(1).normal(size=(2, 3 + 2 * len(FACTOR_ENTRIES[model])))
    slopes = [
        reviews.value_and_gradient(parameters + step)[0]
        - reviews.value_and_gradient(parameters - step)[0]
        for step in np.eye(parameters.shape[1]) * 1e-5
    ]
    assert reviews.gradient(parameters) == pytest.approx(np.array(slopes).T / 2e-5, abs=1e-5)


def test_selected_reviews_keep_their_own_data():
    reviews = two_reviews("bivariate")
    parameters = np.random.default_rng(1).normal(size=(2, 9))
    chosen = np.array([1, 0, 1])
    found = reviews.select(chosen).value_and_gradient(parameters[chosen])[0]
    assert found == pytest.approx(reviews.value_and_gradient(parameters)[0][chosen])
