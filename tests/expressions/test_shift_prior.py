"""`pp.shift_prior`: probabilities moved to another prevalence."""

import math

import polars as pl
import pytest

import polars_prevalence as pp

RAISES = pl.exceptions.InvalidOperationError


def test_shift_prior():
    frame = pl.DataFrame({"x": [0.0, 1, 0.5, 18 / 19, None, math.nan]})
    shifted = frame.select(pp.shift_prior("x", 0.5, 0.02))["shift_prior"].to_list()
    assert shifted == [0, 1, pytest.approx(0.02), pytest.approx(18 / 67), None, None]
    with pytest.raises(ValueError, match="source prevalence must be strictly between"):
        pp.shift_prior("x", 0, 0.1)
    with pytest.raises(RAISES, match="probability"):
        frame.select(pp.shift_prior(pl.col("x") * 2, 0.5, 0.1))
