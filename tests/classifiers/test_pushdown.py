"""A filter on a group, after a lazy function, reads only that group's partition."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.classifiers.binormal import VALIDATION

ROWS = VALIDATION.head(300).with_columns(call=pl.col("p") > 0.5, bit=pl.col("y").cast(pl.Int8))
PRIORS = {True: 0.1, False: 0.9}
QUERIES = {
    "sweep": lambda rows: pp.sweep(rows, "y", "x", by="day"),
    "sweep by two": lambda rows: pp.sweep(rows, "bit", "x", by=["g", "day"], weight="w"),
    "models": lambda rows: pp.sweep(rows, "y", ["x", "p"], by="day"),
    "thresholds": lambda rows: pp.sweep(rows, "y", "x", by="day", thresholds=[0, 1]),
    "best_threshold": lambda rows: pp.best_threshold(
        pp.sweep(rows, "y", "x", by="day"), "f1", by="day"
    ),
    "calibration": lambda rows: pp.calibration(rows, "y", "p", by="day", prevalence=0.1),
    "one_vs_rest": lambda rows: pp.one_vs_rest(rows, "y", "call", by="day"),
    "priors": lambda rows: pp.one_vs_rest(rows, "y", "call", by="day", priors=PRIORS),
    "match_events": lambda rows: pp.match_events(
        rows.filter("y"), rows.filter("call"), on="x", tolerance=0.01, by="day"
    ),
}


@pytest.mark.parametrize("name", QUERIES)
def test_other_partitions_are_not_read(name, tmp_path):
    if name == "best_threshold" and pl.__version__.startswith("1."):
        pytest.skip("Polars 1 does not push the filter through this plan")
    for day in (1, 2):
        (tmp_path / f"day={day}").mkdir()
    ROWS.write_parquet(tmp_path / "day=1" / "rows.parquet")
    (tmp_path / "day=2" / "rows.parquet").write_text("Reading this file would raise.")
    query = QUERIES[name]
    found = query(pl.scan_parquet(tmp_path, hive_partitioning=True)).filter(day=1).collect()
    assert_frame_equal(found, query(ROWS.with_columns(day=pl.lit(1, pl.Int64))))
