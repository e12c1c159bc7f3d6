"""Polars still words its errors, and prints its expressions, as `polars_errors` expects.

Each test provokes the real error. A failure here means that Polars has changed its wording: mend
the function of `polars_prevalence/_graph/polars_errors.py` that the test names.
"""

import errno
import io
import os

import polars as pl
import pytest
from polars.io.plugins import register_io_source

import polars_prevalence as pp
from polars_prevalence._graph import polars_errors

FRAME = pl.DataFrame({"x": range(40)})


def error_of(run):
    with pytest.raises((pl.exceptions.PolarsError, OSError, pp.PrevalenceError)) as raised:
        run()
    return raised.value


def reworded(error):
    return f"Polars {pl.__version__} has changed its wording, to: {error}"


def refusal_of_values_from(first):
    x = pl.col("x")
    return polars_errors.fail_where(x >= first, "x is too large", pl.lit(', got "'), x)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("first", [39, 38, 0], ids=["one row", "two rows", "many rows"])
def test_failed_check_message(engine, first):
    query = FRAME.lazy().select(refusal_of_values_from(first))
    error = error_of(lambda: query.collect(engine=engine))
    # The streaming engine may report any of the rows that fail.
    expected = {f'x is too large, got "{x}' for x in range(first, 40)}
    assert polars_errors.failed_check_message(error) in expected, reworded(error)


def test_failed_check_message_when_display_settings_hide_the_values():
    with pl.Config(fmt_table_cell_list_len=0):
        error = error_of(lambda: FRAME.select(refusal_of_values_from(0)))
    assert polars_errors.failed_check_message(error) == "x is too large", reworded(error)


def test_another_error_is_not_taken_for_ours():
    error = error_of(lambda: pl.select(pl.lit("text").cast(pl.Float64)))
    assert polars_errors.failed_check_message(error) is None
    assert polars_errors.wrapped_error_message(error) is None
    assert polars_errors.failed_write_reason(error) is None
    assert not polars_errors.is_broken_pipe(error)


@pytest.mark.parametrize("values_shown", [0, 3])
def test_a_callers_failed_cast_inside_a_check_is_not_taken_for_the_check(values_shown):
    youden = pp.rates(pl.col("text").cast(pl.Float64), 0.9).youden()
    with pl.Config(fmt_table_cell_list_len=values_shown):
        error = error_of(lambda: pl.DataFrame({"text": ["high"]}).select(youden))
    assert polars_errors.failed_check_message(error) is None, reworded(error)


@pytest.mark.parametrize("kind", [pp.PrevalenceError, pp.InvalidValueError])
def test_wrapped_error_message(kind):
    def source(*_):
        yield FRAME
        raise kind("row 41 is damaged")

    query = register_io_source(source, schema=FRAME.schema)
    error = error_of(lambda: query.collect(engine="streaming"))
    # Some versions of Polars pass the error on as it is.
    message = str(error) if isinstance(error, kind) else polars_errors.wrapped_error_message(error)
    assert message == "row 41 is damaged", reworded(error)


class FullDisk(io.RawIOBase):
    def write(self, _):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_failed_write_reason():
    rows = pl.select(x=pl.int_range(100_000))
    error = error_of(lambda: rows.lazy().sink_parquet(FullDisk()))
    reason = str(error) if isinstance(error, OSError) else polars_errors.failed_write_reason(error)
    assert os.strerror(errno.ENOSPC) in (reason or ""), reworded(error)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no broken pipe error")
def test_is_broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb", buffering=0) as pipe:
        error = error_of(lambda: FRAME.write_csv(pipe))
    assert polars_errors.is_broken_pipe(error), reworded(error)


def test_without_query_plan():
    error = error_of(lambda: FRAME.lazy().filter(pl.col("x") > 3).select("y").collect())
    message = polars_errors.without_query_plan(error)
    assert '"y"' in message, reworded(error)
    assert "FILTER" not in message, reworded(error)


def test_our_own_error_drops_the_expression_that_polars_appends():
    """This wording is read by `PrevalenceError.__str__`, in `_errors.py`."""

    def refuse(_):
        raise pp.PrevalenceError("the cause")

    error = error_of(lambda: FRAME.select(pl.col("x").map_batches(refuse, pl.Int64) + 1))
    assert str(error) == "the cause", reworded(error.args)


@pytest.mark.parametrize(
    ("expr", "hides"),
    [
        (pl.field("x") + 1, True),
        (pl.element().mean(), True),
        (pl.col("x") + 1, False),
        (pl.col("element()"), False),
        (pl.col("s").struct.field("x"), False),
    ],
)
def test_hides_its_type(expr, hides):
    assert polars_errors.hides_its_type(expr) == hides, reworded(expr)
