import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest

import polars_prevalence as pp
from tests.synthetic import ROWS

pytestmark = pytest.mark.usefixtures("backend")
RATES = pl.DataFrame({"se": [0.9, 0.8], "sp": [0.95, 0.9], "g": ["a", "b"], "k": 1})
YOUDEN = pytest.approx([0.85, 0.7])


def test_fields_and_elements():
    youden = pp.rates(pl.field("se"), pl.field("sp")).youden()
    assert (
        RATES.select(pl.struct("se", "sp").struct.with_fields(youden).struct.field("youden"))[
            "youden"
        ].to_list()
        == YOUDEN
    )
    mean = pp.rates(pl.element().mean(), 0.9).youden()
    assert RATES.pivot("g", index="k", values="se", aggregate_function=mean).row(0)[
        1:
    ] == pytest.approx((0.8, 0.7))
    ppv = pp.labels(pl.field("y"), pl.field("guess")).ppv()
    packed = ROWS.select(pl.struct("y", "guess").struct.with_fields(ppv).struct.field("ppv"))
    assert packed[0, 0] == ROWS.select(pp.labels("y", "guess").ppv()).item()


@pytest.mark.parametrize("two", [pl.col("^s.*$"), cs.float(), pl.col("se", "sp")])
def test_selectors(two):
    assert RATES.select(pp.rates(cs.starts_with("se"), "sp").youden())["youden"].to_list() == YOUDEN
    with pytest.raises(
        pp.PrevalenceError, match=r"^sensitivity must be one column, got 'se', 'sp'[^\n]*$"
    ):
        RATES.select(pp.rates(two, "sp").youden())


@pytest.mark.parametrize("kind", [np.array, pd.Series, pl.Series])
def test_arrays(kind):
    assert RATES.select(pp.rates(kind([0.9, 0.8]), "sp").youden())["youden"].to_list() == YOUDEN
    assert pl.select(pp.ranking(kind([1, 0, 1]), kind([3, 2, 1])).roc_auc()).item() == 0.5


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
