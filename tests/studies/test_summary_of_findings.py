import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import polars_prevalence as pp


def simulated(studies, seed=0, people=(40, 200)):
    random = np.random.default_rng(seed)
    rates = expit(random.multivariate_normal([1.5, 2], [[0.49, -0.21], [-0.21, 0.36]], studies)).T
    n = random.integers(*people, (2, studies))
    tp, tn = random.binomial(n, rates)
    return pl.DataFrame({"tp": tp, "fn": n[0] - tp, "fp": n[1] - tn, "tn": tn})


def test_summary_of_findings():
    tests = pl.DataFrame(
        {
            "test": ["A", "B"],
            "tp": [95, None],
            "fn": 5,
            "fp": 10,
            "tn": 90,
            "sens": 0.625,
            "spec": 0.5,
        }
    )
    found = pp.summary_of_findings(tests, prevalence=[0.02, 0.2])
    assert found.columns == ["test", "outcome", "2%", "20%"]
    # Wilson's limits are 0.888 to 0.978 for 95 of 100, and 0.826 to 0.945 for 90 of 100.
    assert found["2%"][:4].to_list() == [
        "19 (18 to 20)",
        "1 (0 to 2)",
        "882 (809 to 926)",
        "98 (54 to 171)",
    ]
    assert sum(map(int, found["2%"][4:])) == 1000  # 12.5 and 7.5 are not both rounded up


def test_findings_name_numbered_groups_and_flag_a_doubtful_fit():
    studies = simulated(6).with_columns(cut=pl.Series([10] * 3 + [None] * 3))
    pooled = pp.pool(studies.with_columns(pl.col("fp") * pl.col("cut").is_null()), by="cut")
    with pytest.warns(pp.PrevalenceWarning, match="figures of '10'$"):
        table = pp.summary_of_findings(pooled, prevalence=0.1)
    assert table["test"].unique(maintain_order=True).to_list() == ["10", "(missing)"]
