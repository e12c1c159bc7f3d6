"""The native normal tail agrees with SciPy's."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from polars_prevalence._graph.native import to_expr
from polars_prevalence._graph.terms import from_column
from polars_prevalence._limits.p_values import normal_p_value

pytestmark = pytest.mark.usefixtures("backend")


def test_normal_tails():
    z = pl.DataFrame({"z": np.linspace(-30, 30, 1201)})
    found = z.select(to_expr(normal_p_value(from_column("z")), "p"))["p"].to_numpy()
    assert found == pytest.approx(2 * stats.norm.sf(abs(z["z"].to_numpy())), rel=1e-10, abs=0)
