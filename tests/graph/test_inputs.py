"""Every kind of input that a metric takes, in every context, on both back ends."""

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.synthetic import ROWS

pytestmark = pytest.mark.usefixtures("backend")
RATES = pl.DataFrame({"se": [0.9, 0.8], "sp": [0.95, 0.9], "g": ["a", "b"], "k": 1})
YOUDEN = pytest.approx([0.85, 0.7])


def test_an_input_may_be_a_structs_field_or_a_pivots_element():
    youden = pp.rates(pl.field("se"), pl.field("sp")).youden()
    inside_struct = pl.struct("se", "sp").struct.with_fields(youden).struct.field("youden")
    assert RATES.select(inside_struct)["youden"].to_list() == YOUDEN

    of_mean = pp.rates(pl.element().mean(), 0.9).youden()
    pivoted = RATES.pivot("g", index="k", values="se", aggregate_function=of_mean)
    assert pivoted.select("a", "b").row(0) == pytest.approx((0.8, 0.7))

    ppv = pp.labels(pl.field("y"), pl.field("guess")).ppv()
    packed = ROWS.select(pl.struct("y", "guess").struct.with_fields(ppv).struct.field("ppv"))
    assert packed[0, 0] == ROWS.select(pp.labels("y", "guess").ppv()).item()


@pytest.mark.parametrize("two", [pl.col("^s.*$"), cs.float(), pl.col("se", "sp")])
def test_a_selector_must_match_one_column(two):
    assert RATES.select(pp.rates(cs.starts_with("se"), "sp").youden())["youden"].to_list() == YOUDEN
    with pytest.raises(
        pp.PrevalenceError, match=r"^sensitivity must be one column, got 'se', 'sp'[^\n]*$"
    ):
        RATES.select(pp.rates(two, "sp").youden())


@pytest.mark.parametrize("kind", [np.array, pd.Series, pl.Series])
def test_an_input_may_be_an_array(kind):
    assert RATES.select(pp.rates(kind([0.9, 0.8]), "sp").youden())["youden"].to_list() == YOUDEN
    assert pl.select(pp.ranking(kind([1, 0, 1]), kind([3, 2, 1])).roc_auc()).item() == 0.5


@pytest.mark.parametrize(
    "metric",
    [
        lambda: pp.rates("se", "sp").at("p").ppv(),
        lambda: pp.rates("se", pl.col("sp") / 2).at(0.1).regime(),
        lambda: pp.rates("se", "sp").at(pl.col("p").first()).ppv(),
        lambda: pp.counts(tp="k", fn=pl.col("k") * 2).sensitivity(),
        lambda: pp.labels("k", "k", weight="p").ppv(),
        lambda: pp.counts(tp="k", fn="k", fp="k", tn=7).interval("mcc"),
    ],
)
def test_an_empty_frame_gives_an_empty_frame_of_the_same_types(metric):
    frame = RATES.with_columns(p=0.1, time=pl.int_range(2))
    for query in (
        lambda rows: rows.rolling("time", period="3i").agg(metric()),
        lambda rows: rows.group_by_dynamic("time", every="1i", period="3i").agg(metric()),
        lambda rows: rows.group_by("g").agg(metric()),
        lambda rows: rows.select(metric().over("g")),
    ):
        assert_frame_equal(query(frame.head(0)), query(frame).head(0))


def test_display_settings_do_not_hide_our_errors():
    with pl.Config(fmt_table_cell_list_len=0, fmt_str_lengths=5):
        for run, message in (
            (lambda: pp.rates(90, 0.9), "sensitivity must be between 0 and 1, got 90"),
            (lambda: pp.score(pl.select(sens=5, spec=0.9)), "row index 0: .* got 5"),
            (
                lambda: pp.sweep(ROWS, "y", "s", weight=-pl.col("w")),
                "must be finite and not negative$",
            ),
        ):
            with pytest.raises(pp.InvalidValueError, match=message):
                run()
