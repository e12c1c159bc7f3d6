"""Every function that pools takes all of `pool`'s options, and passes them on."""

import inspect
from dataclasses import fields

import polars as pl
import pytest

import polars_prevalence as pp
from polars_prevalence._studies.options import PoolOptions

STUDIES = pl.DataFrame({"test": "A", "tp": [45, 30], "fn": [5, 12], "fp": [9, 2], "tn": [90, 98]})
FUNCTIONS = [pp.pool, pp.report, pp.plot.forest, pp.plot.sroc]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_signature_has_each_option_with_its_type_and_default(function):
    parameters = inspect.signature(function).parameters
    for field in fields(PoolOptions):
        parameter = parameters[field.name]
        assert (parameter.annotation, parameter.default) == (field.type, field.default)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("option", ["variances", "model", "quantile"])
def test_a_wrong_choice_is_refused(function, option, tmp_path):
    output = [tmp_path / "page.html"] if function is pp.report else []
    with pytest.raises(pp.PrevalenceError, match=f"`{option}=` must be one of"):
        function(STUDIES, *output, by="test", **{option: "other"})
