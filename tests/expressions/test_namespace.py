"""The `pl.Expr.prevalence` namespace."""

import polars as pl
import pytest

pytestmark = pytest.mark.usefixtures("backend")
RATES = pl.DataFrame({"se": [0.9, 0.8], "sp": [0.95, 0.9], "g": ["a", "b"], "k": 1})


def test_the_namespace_keeps_its_receivers_name():
    assert RATES.select(pl.col("se").prevalence.phi_e("sp").name.keep()).columns == ["se"]
