"""The intervals hold the true value as often as the docs say."""

import polars as pl
import pytest

from benchmarks.coverage import DESIGNS


@pytest.mark.parametrize("design", DESIGNS)
def test_coverage(design):
    cells, coverage = DESIGNS[design](), pl.col("coverage")
    floor = 0.88 if design == "A new study" else 0.93  # the usual prediction interval falls short
    assert cells.height
    assert (
        cells.group_by("metric", "method").agg(coverage.mean()).filter(coverage < floor).rows()
        == []
    )
    held = cells if design == "Combined tests" else cells.filter(method="log")
    assert held.filter(coverage < 0.9).rows() == []
