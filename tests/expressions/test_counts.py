"""`pp.counts`: its inputs, and what it prints. The formulas are tested in `metrics`."""

import polars as pl
import pytest

import polars_prevalence as pp


def test_it_prints_its_cells_and_prevalence():
    study = pp.counts(tp=90, fn=10, fp=5, tn=95)
    assert repr(study) == "<Counts: counts(tp=90, fp=5, fn=10, tn=95)>"
    assert repr(study.at(0.01, limits=(0, 0.1))) == (
        "<Population: counts(tp=90, fp=5, fn=10, tn=95).at(prevalence=0.01, limits=(0, 0.1))>"
    )
    assert repr(pp.counts(tn=None)) == "<Counts: counts(tp='tp', fp='fp', fn='fn')>"


def test_a_cell_is_a_name_an_expression_or_a_number():
    study = pp.counts(tp="hits", fp=pl.col("hits") // 2, fn=1, tn=None)
    assert pl.select(hits=8).select(study.cells()).to_dicts() == [{"tp": 8, "fp": 4, "fn": 1}]


@pytest.mark.parametrize("mistake", [{"tp": None}, {"tn": [1]}, {"weighted": "w"}])
def test_an_argument_of_the_wrong_type(mistake):
    with pytest.raises(pp.PrevalenceError, match=next(iter(mistake))) as caught:
        pp.counts(**mistake)
    assert isinstance(caught.value, TypeError)
