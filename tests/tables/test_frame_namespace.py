"""`frame.prevalence`, whose methods are the frame functions."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp


def test_the_frame_namespace():
    rows = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.4, 0.6, 0.1]})
    chained = rows.lazy().prevalence.sweep("y", "s").prevalence.score(prevalence=0.01).collect()
    assert_frame_equal(chained, pp.score(pp.sweep(rows, "y", "s"), prevalence=0.01))
    assert all(callable(getattr(rows.prevalence, name)) for name in dir(rows.prevalence))
    with pytest.raises(AttributeError, match="use best_algorithms"):
        rows.prevalence.ppv()
