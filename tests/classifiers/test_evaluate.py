import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.synthetic import ROWS

pytestmark = pytest.mark.usefixtures("backend")
TWO = ROWS.with_columns(s2=pl.col("s") + pl.col("w") - 1).with_columns(other=pl.col("s2") >= 0.5)


def test_evaluate_gives_each_model_its_difference_from_the_first(command):
    found = pp.evaluate(TWO, "y", score=["s", "s2"], by="g", threshold=0.5, prevalence=0.1)
    assert found.select("g", "model").rows() == [
        (g, model) for g in range(4) for model in ("s", "s2")
    ]
    assert found.filter(model="s")["roc_auc_difference"].is_null().all()
    new, old = pp.ranking("y", "s2"), pp.ranking("y", "s")
    expected = TWO.filter(g=3).select(
        pp.compare(new, old).difference("roc_auc"),
        pp.compare(new.cut(0.5), old.cut(0.5)).at(0.1).difference("ppv"),
    )
    for name in expected.columns:
        assert found.select(f"^{name}.*$").row(-1) == pytest.approx(
            tuple(expected[name].item().values())
        )
    labelled = pp.evaluate(TWO, "y", predicted=["guess", "other"], by="g", prevalence=0.1)
    assert_frame_equal(labelled.drop("model"), found.select(labelled.columns).drop("model"))
    TWO.write_parquet("t.parquet")
    command(
        "evaluate",
        "t.parquet",
        "--truth",
        "y",
        "--score",
        "s",
        "--score",
        "s2",
        "--by",
        "g",
        "--threshold",
        "0.5",
        "-p",
        "10%",
        "-o",
        "o.parquet",
    )
    assert_frame_equal(pl.read_parquet("o.parquet"), found)
