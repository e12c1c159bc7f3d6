"""`pp.rates`: what it prints, and mistakes in a call. The formulas are tested in `metrics`."""

import polars as pl
import pytest

import polars_prevalence as pp


def test_it_prints_its_inputs():
    test = pp.rates(0.9, "sp", sensitivity_limits=(0.8, "high"))
    call = "rates(sensitivity=0.9, specificity='sp', sensitivity_limits=(0.8, 'high'))"
    assert repr(test) == f"<Rates: {call}>"
    survey = test.at_survey(positives=20, tested=100)
    assert repr(survey) == f"<Population: {call}.at_survey(positives=20, tested=100)>"


def test_long_inputs_print_briefly():
    long = pl.sum_horizontal(f"column_{n}" for n in range(50))
    text = repr(pp.rates(pl.Series([0.9] * 5000), long).at(pl.col("p")))
    assert "sensitivity=<Series of length 5,000>" in text
    assert text.endswith('…).at(prevalence=col("p"))>')
    assert len(text) < 200


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: pp.rates([0.9], 0.9),
        lambda: pp.rates(sensitivity_limits=0.8),
        lambda: pp.rates(strict=pl.col("strict")),
        lambda: pp.rates().at(None),
        lambda: pp.rates().at(0.1, limits="ab"),
        lambda: pp.rates().at_survey(positives=[1], tested=10),
        lambda: pp.rates().interval("youden", confidence="95%"),
        lambda: pp.rates().verdict("youden", at_least=[0.5]),
        lambda: pp.serial(pp.rates(), 0.9),
    ],
)
def test_a_wrong_type_is_a_prevalence_error_and_a_type_error(mistake):
    with pytest.raises(pp.PrevalenceError) as caught:
        mistake()
    assert isinstance(caught.value, TypeError)


@pytest.mark.parametrize("method", ["interval", "verdict"])
def test_a_misspelled_metric_fails_before_any_data_is_read(method):
    with pytest.raises(pp.PrevalenceError, match="Did you mean 'sensitivity'"):
        getattr(pp.rates(), method)("sensitivty")
