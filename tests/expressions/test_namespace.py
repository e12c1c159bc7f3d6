"""The `pl.Expr.prevalence` namespace."""

import polars as pl
import pytest
from mpmath import mpf

import polars_prevalence as pp
from tests.oracles import ORACLES

pytestmark = pytest.mark.usefixtures("backend")
RATES = pl.DataFrame({"se": [0.9, 0.8], "sp": [0.95, 0.9], "g": ["a", "b"], "k": 1})


def test_the_namespace_keeps_its_receivers_name():
    assert RATES.select(pl.col("se").prevalence.phi_e("sp").name.keep()).columns == ["se"]


@pytest.mark.parametrize("name", [name for name in ORACLES if name != "chi_square"])
def test_every_metric_is_a_method(name):
    parameters, oracle = ORACLES[name]
    method = getattr(pp.col("se").prevalence, name)
    prevalence = [] if hasattr(pp.Rates, name) else [0.03]
    found = RATES.select(method("sp", *prevalence, *parameters))
    assert found.columns == [name]
    assert method.__doc__.startswith(getattr(pp.Population, name).__doc__.partition("\n")[0])
    expected = oracle(mpf(0.9), mpf(0.95), mpf(0.03))
    if not isinstance(expected, str | bool):
        expected = pytest.approx(float(expected))
    assert found.item(0, 0) == expected


def test_arguments_go_by_name_too():
    sens = pl.col("se").prevalence
    cost = sens.expected_cost(fn=20, fp=1, prevalence=0.5, specificity="sp")
    assert RATES.select(cost, sens.precision("sp", 0.5)).row(0, named=True) == pytest.approx(
        {"expected_cost": 0.025 + 20 * 0.05, "precision": 90 / 95}
    )
    assert RATES.select(sens.youden(pl.col("k") * 2, strict=False)).item(0, 0) is None
    with pytest.raises(TypeError, match=r"ppv\(\): missing .* 'prevalence'"):
        sens.ppv("sp")


def test_several_metrics_as_a_struct():
    sens = pl.col("se").prevalence
    both = RATES.select(sens.metrics(["ppv", "fpr"], specificity="sp", prevalence=0.5))
    assert both.item(0, 0) == pytest.approx({"ppv": 90 / 95, "fpr": 0.05})
    alone = RATES.select(sens.metrics(specificity="sp")).unnest("metrics")
    assert "phi_e" in alone.columns
    assert "ppv" not in alone.columns


def test_a_struct_of_counts_goes_by_its_names():
    table = pl.DataFrame({"tn": [95], "fn": [10], "tp": [90], "fp": [5]})
    nested = table.select(cells=pl.struct(pl.all()), three=pl.struct("fp", "tp", "fn"))
    expected = pl.select(pp.counts(tp=90, fp=5, fn=10, tn=95).interval("npv")).item()
    of_columns = pl.struct("fn", "tn", "fp", "tp").prevalence.confusion()
    assert table.select(of_columns.interval("npv")).item() == expected
    assert nested.select(pl.col("cells").prevalence.confusion().interval("npv")).item() == expected

    three = pl.col("three").prevalence
    assert nested.select(three.confusion(true_negatives=False).f1()).item() == pytest.approx(
        12 / 13
    )
    with pytest.raises(pl.exceptions.InvalidOperationError, match="true_negatives=False"):
        nested.select(three.confusion().npv())
    with pytest.raises(pp.UnavailableError):
        three.confusion(true_negatives=False).npv()
