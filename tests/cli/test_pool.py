import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp

TESTS = pl.DataFrame({"test": ["a", "b"], "sensitivity": [0.9, 0.8], "specificity": [0.95, 0.99]})


@pytest.fixture(autouse=True)
def _files(tmp_path):
    TESTS.write_csv(tmp_path / "tests.csv")
    TESTS.write_parquet(tmp_path / "tests.parquet")


def test_pool_is_pp_pool_and_then_pp_score(command):
    studies = pl.DataFrame(
        {"Kit": list("aaabbb"), "tp": [18, 40, 9, 30, 22, 51], "fn": [2, 9, 3, 1, 4, 2]}
    ).with_columns(fp=pl.Series([5, 1, 9, 20, 8, 11]), tn=100)
    studies.write_csv("studies.csv", separator=";")
    expected = pp.pool(studies, by="Kit").pipe(pp.score, "ppv", prevalence=0.02, confidence=0.95)
    command("pool", "studies.csv", "--by", "kit", "-p", "2%", "-m", "ppv", "-o", "x.parquet")
    assert_frame_equal(pl.read_parquet("x.parquet"), expected)
    command("pool", "studies.csv", "--by", "kit", "-o", "pooled.csv")
    again = command("score", "pooled.csv", "-p", "2%", "-m", "ppv", "--confidence", "0.95").frame
    assert_frame_equal(again["ppv", "ppv_lower"], expected["ppv", "ppv_lower"])


def test_pool_can_go_on_without_an_invalid_study(command):
    studies = "tp,fp,fn,tn\n18,5,2,90\n40,1,9,80\n-9,9,3,70\nmany,1,1,1\n"
    assert "--no-strict" in command("pool", "-", stdin=studies, status=1).stderr
    assert command("pool", "-", "--no-strict", stdin=studies).frame["cases"].item() == 69
