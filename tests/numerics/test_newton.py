"""Newton's method on many problems at once, where the peaks are known."""

import numpy as np
import pytest

from polars_prevalence._numerics.newton import maximise


class Valleys:
    """Minus Rosenbrock's function, (a - x)² + 100(y - x²)², which peaks at (a, a²)."""

    def __init__(self, a):
        self.a = a
        self.data_size = len(a)

    def select(self, problems):
        return Valleys(self.a[problems])

    def value_and_gradient(self, parameters):
        x, y = parameters.T
        return -((self.a - x) ** 2) - 100 * (y - x * x) ** 2, self.gradient(parameters)

    def gradient(self, parameters):
        x, y = parameters.T
        return np.array([2 * (self.a - x) + 400 * x * (y - x * x), -200 * (y - x * x)]).T


@pytest.mark.parametrize("central", [False, True])
def test_each_problem_reaches_its_own_peak_whatever_the_others_do(central):
    a = np.array([1, -2, np.nan, 0.5])
    start = np.array([[-1.2, 1], [0, 3], [0, 0], [0.5, 0.25]])
    peaks, values = maximise(Valleys(a), start, central=central)
    assert peaks[[0, 1, 3]] == pytest.approx(np.array([[1, 1], [-2, 4], [0.5, 0.25]]), abs=1e-6)
    assert values == pytest.approx([0, 0, -np.inf, 0])
