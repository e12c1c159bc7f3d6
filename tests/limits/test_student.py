import pytest
from scipy import stats

from polars_prevalence._limits.student import _solve


@pytest.mark.parametrize("freedom", [1, 2, 3, 10, 49, 2000, 2001, 10**6])
def test_student(freedom):
    assert _solve(0.95, freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-8)
