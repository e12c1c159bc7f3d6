"""The `monitor` command, against `estimate_prevalence`."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.synthetic import ROWS

TESTS = pl.DataFrame({"test": ["a", "b"], "sensitivity": [0.9, 0.8], "specificity": [0.95, 0.99]})


@pytest.fixture(autouse=True)
def _files(tmp_path):
    TESTS.write_csv(tmp_path / "tests.csv")
    TESTS.write_parquet(tmp_path / "tests.parquet")


def test_monitor_is_pp_estimate_prevalence(command):
    ROWS.write_csv("validation.csv")
    for number, part in enumerate(ROWS.select("g", "s").iter_slices(170)):
        part.write_parquet(f"live{number}.parquet")
    asked = ["--truth", "y", "--score", "s", "--by", "g", "--threshold", "0.5"]
    command("monitor", "live*.parquet", "--validation", "validation.csv", *asked, "-o", "x.arrow")
    expected = pp.estimate_prevalence(ROWS, ROWS, truth="y", score="s", by="g", threshold=0.5)
    assert_frame_equal(pl.read_ipc("x.arrow"), expected)


def test_matched_validation_rows_and_lower_scores(command):
    rows = ROWS.with_columns(ct=30 - pl.col("s"))
    rows.write_csv("validation.csv")
    rows.write_parquet("live.parquet")
    asked = ["monitor", "live.parquet", "--validation", "validation.csv", "--truth", "y"]
    asked += ["--score", "ct", "--by", "g", "--threshold", "29.5", "--lower-is-positive"]
    result = command(*asked)
    assert result.frame.equals(command(*asked, "--match", "g").frame)
    assert not result.frame.equals(command(*asked, "--no-match").frame)
    options = {"by": "g", "match": "g", "threshold": 29.5, "lower_is_positive": True}
    expected = pp.estimate_prevalence(rows, rows, truth="y", score="ct", **options)
    assert_frame_equal(result.frame, expected, check_dtypes=False)
