"""The decorator that lets a function take any table, and the errors that come out of it."""

import polars as pl
import pytest

import polars_prevalence as pp
from polars_prevalence._tables.frames import frame_function

FRAME = pl.DataFrame({"x": [1, 2, 3], "text": ["a", "b", "c"]})


@frame_function
def with_column(rows, expr):
    return rows.with_columns(new=expr)


def test_the_result_is_lazy_only_for_a_lazy_frame():
    assert isinstance(with_column(FRAME.lazy(), pl.col("x")), pl.LazyFrame)
    for table in (FRAME, FRAME.to_arrow(), FRAME.to_pandas()):
        assert with_column(rows=table, expr=pl.col("x") * 2)["new"].to_list() == [2, 4, 6]
    with pytest.raises(TypeError, match="needs a frame"):
        with_column(expr=pl.col("x"))


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        (pl.col("nope"), "nope"),
        (pl.col("text").cast(pl.Float64), "conversion"),
        (pl.col("x").head(2), "length"),
        (pl.col("x").struct.field("nope"), "(?i)struct|nope"),
        (pl.all(), "new"),
    ],
    ids=str,
)
def test_a_mistake_in_an_expression_is_our_error_and_polars_too(expr, message):
    with pytest.raises(pp.PrevalenceError, match=message) as caught:
        with_column(FRAME, expr)
    assert isinstance(caught.value, pl.exceptions.PolarsError)
    assert "\n\n" not in str(caught.value)
