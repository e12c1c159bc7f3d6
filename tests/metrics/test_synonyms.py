"""A metric's other names work wherever its usual one does."""

import polars as pl
import pytest

import polars_prevalence as pp

TABLE = pl.DataFrame({"tp": [45], "fn": [5], "fp": [12], "tn": [188]})


@pytest.mark.parametrize(("name", "expected"), [("recall", 0.9), ("ppa", 0.9), ("npa", 0.94)])
def test_a_rate_keeps_the_name_that_it_was_asked_by(name, expected):
    study = pp.counts()
    found = TABLE.select(
        getattr(study, name)(), study.interval(name), study.verdict(name, at_least=0.7)
    ).row(0, named=True)
    assert found[name] == found[f"{name}_interval"]["estimate"] == pytest.approx(expected)
    assert found[f"{name}_verdict"] == "pass"
    scored = pp.score(TABLE, name, confidence=0.95)
    assert scored[f"{name}_lower"].item() == pytest.approx(found[f"{name}_interval"]["lower"])


def test_a_table_of_agreements_is_a_table_of_rates():
    scored = pp.score(pl.DataFrame({"ppa": [0.9], "npa": [0.95]}), "lr_positive")
    assert scored["lr_positive"].item() == pytest.approx(18)
