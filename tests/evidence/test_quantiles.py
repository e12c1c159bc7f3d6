"""The quantiles that come from SciPy have the tail probabilities that they should."""

import math

import mpmath
import polars as pl
import pytest

from polars_prevalence._evidence.quantiles import beta_quantile, t_quantile
from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.terms import from_column


def t_of(degrees_of_freedom, confidence=0.95):
    frame = pl.DataFrame({"df": degrees_of_freedom}, schema={"df": pl.Float64})
    return frame.select(to_expr(t_quantile(confidence, from_column("df")), "t"))["t"].to_list()


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999])
def test_t_leaves_the_right_tails(confidence):
    degrees = [1, 2, 2.5, 3, 10, 49, 2000, 2, 10**5]
    for df, t in zip(degrees, t_of(degrees, confidence), strict=True):
        inside = mpmath.betainc(0.5, df / 2, 0, t * t / (df + t * t), regularized=True)
        assert float(1 - inside) == pytest.approx(1 - confidence, rel=1e-7)


def test_t_needs_a_degree_of_freedom():
    assert t_of([0.5, 0, -1, None, math.nan]) == [None] * 5
    assert t_of([]) == []


@pytest.mark.parametrize("distortion", [1, 0.9])
def test_a_wrong_beta_quantile_from_scipy_is_mended(distortion, monkeypatch):
    from scipy import special

    inverse = special.betaincinv
    monkeypatch.setattr(special, "betaincinv", lambda *shapes: inverse(*shapes) * distortion)
    shapes = pl.DataFrame({"alpha": [0.5, 3, 1000, 1], "beta": [20.5, 7, 2, 1e6]})
    quantile = beta_quantile(0.025, from_column("alpha"), from_column("beta"))
    for alpha, beta, x in shapes.with_columns(to_expr(quantile, "x")).rows():
        assert float(mpmath.betainc(alpha, beta, 0, x, regularized=True)) == pytest.approx(0.025)
