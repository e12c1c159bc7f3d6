import polars as pl
import pytest

from tests.oracles import ORACLES

TESTS = pl.DataFrame({"test": ["a", "b"], "sensitivity": [0.9, 0.8], "specificity": [0.95, 0.99]})


@pytest.fixture(autouse=True)
def _files(tmp_path):
    TESTS.write_csv(tmp_path / "tests.csv")
    TESTS.write_parquet(tmp_path / "tests.parquet")


def test_metrics_lists_them_all(command):
    listed = {
        line.split()[0].partition("(")[0] for line in command("metrics").stdout.splitlines() if line
    }
    assert set(ORACLES) <= listed
