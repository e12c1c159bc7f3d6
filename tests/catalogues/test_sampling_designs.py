"""A table of counts carries its clusters to `score`, the charts and `shrink`."""

import numpy as np
import polars as pl
import pytest

import polars_prevalence as pp
from polars_prevalence._catalogues.named_tests import read_tests

COUNTED = pp.labels("y", "guess", cluster="patient")
MCC = ["mcc", "mcc_lower", "mcc_upper"]


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    patient = np.arange(2400) // 8
    truth = random.random(patient.size) < 0.4
    is_right = random.random(patient.size) < random.beta(4, 1, 300)[patient]
    return pl.DataFrame({"patient": patient, "y": truth, "guess": truth == is_right})


@pytest.fixture(scope="module")
def table(rows):
    return rows.select(*COUNTED.cells(), *COUNTED.evidence())


def test_a_table_gives_the_interval_of_its_rows(rows, table):
    expected = rows.select(COUNTED.interval("mcc").struct.unnest()).row(0)
    assert pp.score(table, "mcc", confidence=0.95)[MCC].row(0) == pytest.approx(expected)
    named = read_tests(table, None, None, False)
    assert named.score(["mcc"], None, 0.95).collect()[MCC].row(0) == pytest.approx(expected)
    assert not named.about


def test_a_row_without_sums_is_not_clustered(table):
    plain = table.select(pl.col("^(tp|fp|fn|tn)(_variance)?$"))
    mixed = pp.score(pl.concat([table, plain], how="diagonal"), "mcc", confidence=0.95)
    assert mixed[MCC].row(1) == pytest.approx(pp.score(plain, "mcc", confidence=0.95)[MCC].row(0))
    assert mixed["mcc_lower"][0] < mixed["mcc_lower"][1]


def test_shrunk_limits_allow_for_clusters(rows):
    sites = rows.group_by(site=pl.col("patient") % 6).agg(*COUNTED.cells(), *COUNTED.evidence())
    shrunk = pp.shrink(sites)
    plain = shrunk.select(pl.col("^(tp|fp|fn|tn)(_prior)?$"))
    clustered, independent = (
        pp.score(table, "fpr", confidence=0.95).select(pl.col("fpr_upper") - pl.col("fpr_lower"))
        for table in (shrunk, plain)
    )
    assert clustered.mean().item() > independent.mean().item()


@pytest.mark.parametrize(
    ("dropped", "columns", "message"),
    [
        ("cluster_count", None, "but not 'cluster_count'"),
        ("^.._variance$", None, "no 'tp_variance'"),
        ([], {"tp": "tn", "tn": "tp", "fp": "fn", "fn": "fp"}, "cannot be read from"),
    ],
)
def test_sums_that_cannot_be_used_are_an_error(table, dropped, columns, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.score(table.drop(dropped), "mcc", confidence=0.95, columns=columns)
