"""The metrics that answer a decision: repeated tests, and the prevalence behind a survey."""

import math

import polars as pl
import pytest

import polars_prevalence as pp


def value(expr):
    return pl.select(expr).item()


@pytest.mark.parametrize(
    ("a", "b", "p", "target", "repeats"),
    [
        (0.99, 0.99, 0.01, 0.99, 2),
        (0.95, 0.95, 0.05, 0.5, 1),
        (0.5, 0.5, 0.6, 0.5, 0),
        (0.5, 1, 0.001, 0.99, 1),
        (0.7, 0.3, 0.1, 0.5, None),
        (0.2, 0.3, 0.1, 0.5, None),
        (0.9, 0.9, 0, 0.5, math.inf),
    ],
)
def test_repeats(a, b, p, target, repeats):
    assert value(pp.rates(a, b).at(p).repeats_for_ppv(target)) == repeats


def test_repeats_agree_with_testing_in_series():
    test = chain = pp.rates(0.8, 0.7)
    for _ in range(int(value(test.at(0.01).repeats_for_ppv(0.6))) - 1):
        assert value(chain.at(0.01).ppv()) < 0.6
        chain = pp.serial(chain, test)
    assert value(chain.at(0.01).ppv()) >= 0.6


def test_true_prevalence():
    test = pp.rates(0.9, 0.95)
    assert value(test.true_prevalence(test.at(0.2).apparent_prevalence())) == pytest.approx(0.2)
    assert [value(test.true_prevalence(q)) for q in (0.01, 0.99)] == [0, 1]
    assert value(pp.rates(0.7, 0.3).true_prevalence(0.5)) is None
