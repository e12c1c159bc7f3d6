"""Balayla, arXiv:2112.13289: each equation, each bound, and the corrections."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
from mpmath import diff, mpf, sqrt

import polars_prevalence as pp
from tests import oracles
from tests.oracles import LABELS, ORACLES, SIGNED, expression

pytestmark = pytest.mark.usefixtures("backend")
RATES = [1e-12, 1e-5, 0.2, 0.55, 0.9, 1 - 3e-5, 1 - 2e-12]
POINTS = list(itertools.product(RATES, RATES, [1e-12, 0.013, 0.6, 1 - 1e-12]))
COUNTS = list(itertools.product([1, 83, 10**15], [3, 10**15 - 7], [2, 10**14 + 3], [5, 10**15]))


def frame_of(rows, names=("sensitivity", "specificity", "p")):
    return pl.DataFrame(rows, schema=list(names), orient="row")


def assert_close(name, found, exact, where, tolerance=1e-12):
    if exact is None or name in LABELS:
        assert found == exact, where
    else:
        scale = max(abs(exact), 1) if name in SIGNED else abs(exact)
        assert abs(found - exact) <= tolerance * scale, where


@pytest.mark.parametrize("name", [name for name in ORACLES if name != "chi_square"])
def test_from_rates_at_50_digits(name):
    points = POINTS if hasattr(pp.Population, name) and not hasattr(pp.Rates, name) else POINTS[::4]
    found = frame_of(points).select(expression(pp.rates().at("p"), name)).to_series()
    for point, value in zip(points, found, strict=True):
        assert_close(name, value, ORACLES[name][1](*map(mpf, point)), point)


@pytest.mark.parametrize("name", ORACLES)
def test_from_counts_at_50_digits(name):
    found = frame_of(COUNTS, ("tp", "fp", "fn", "tn")).select(expression(pp.counts(), name))
    for cells, value in zip(COUNTS, found.to_series(), strict=True):
        tp, fp, fn, tn = map(mpf, cells)
        n = tp + fp + fn + tn
        exact = ORACLES[name][1](tp / (tp + fn), tn / (tn + fp), (tp + fn) / n)
        if name == "chi_square":
            value *= oracles.N / n
        if (
            name in ("repeats_for_ppv", "true_prevalence")
            and abs(tp / (tp + fn) - fp / (fp + tn)) < 1e-4
        ):
            continue  # next to chance these divide by almost nothing
        assert_close(name, value, exact, cells)


@pytest.mark.parametrize("threshold", ["phi_e", "phi_n"])
@pytest.mark.parametrize("name", ["ppv", "npv", "f1", "fbeta", "fowlkes_mallows", "mcc"])
def test_metrics_at_the_thresholds(name, threshold):  # eq. 3, 5, 12 and 22
    points, test = [point for point in POINTS[::4] if min(point[:2]) > 1e-12], pp.rates()
    found = frame_of(points).select(expression(test.at(getattr(test, threshold)()), name))
    for (a, b, _), value in zip(points, found.to_series(), strict=True):
        a, b = mpf(a), mpf(b)
        exact = ORACLES[name][1](a, b, getattr(oracles, threshold)(a, b))
        assert_close(name, value, exact, (a, b), 1e-9)


def one(a, b, *names):
    return pp.score(pl.DataFrame({"sens": [a], "spec": [b]}), names).row(0)[2:]


def test_the_worked_example():
    expected = (0.19074356983054624, 0.7550344704135896, 0.9691321758103707)
    assert one(0.9, 0.95, "phi_e", "phi_n", "mcc_ratio") == pytest.approx(expected, rel=1e-14)
    test = pp.rates(0.9, 0.95)
    assert pl.select(test.at(test.phi_e()).mcc()).item() == pytest.approx(0.8168778282645431)


def test_equation_24_needs_its_missing_factor():
    a, b = mpf(0.9), mpf(0.95)
    u, v = oracles.phi_n(a, b), oracles.phi_e(a, b)
    c, e, f = oracles.ppv(a, b, u), oracles.npv(a, b, v), sqrt(a / (1 - b)) * v

    def ratio(d):
        top = sqrt(a * b * c * d) - sqrt((1 - a) * (1 - b) * (1 - c) * (1 - d))
        return float(top / (sqrt(a * b * e * f) - sqrt((1 - a) * (1 - b) * (1 - e) * (1 - f))))

    printed = (1 - u) / (b * (1 - u) + (1 - a) * u)
    assert ratio(printed) == pytest.approx(0.9949, abs=1e-4)
    assert one(0.9, 0.95, "mcc_ratio") == pytest.approx((ratio(b * printed),), rel=1e-13)


@pytest.mark.parametrize(("a", "b"), [(0.9, 0.95), (0.6, 0.7), (0.99, 0.999), (0.3, 0.4)])
@pytest.mark.parametrize(
    ("name", "curve", "slope"), [("phi_e", oracles.ppv, 1), ("phi_n", oracles.npv, -1)]
)
def test_thresholds_are_where_the_curvature_is_greatest(a, b, name, curve, slope):  # eq. 20
    def derivative(p, order):
        return diff(lambda x: curve(mpf(a), mpf(b), x), p, order)

    def curvature(p):
        return abs(derivative(p, 2)) / (1 + derivative(p, 1) ** 2) ** 1.5

    low, high = mpf(0), mpf(1)
    for _ in range(70):
        left, right = low + (high - low) / 3, high - (high - low) / 3
        low, high = (left, high) if curvature(left) < curvature(right) else (low, right)
    (found,) = one(a, b, name)
    assert found == pytest.approx(float(low), abs=1e-10)
    assert float(derivative(found, 1)) == pytest.approx(slope)
    assert abs(derivative(found, 2)) > 0.1  # so it is no inflection point


@pytest.fixture(scope="module")
def square():
    ends = np.geomspace(1e-15, 0.01, 14)
    axis = np.concatenate([ends, 1 - ends, np.linspace(0, 1, 201)])
    return frame_of(list(itertools.product(axis, axis)), ("sensitivity", "specificity"))


@pytest.mark.parametrize(
    ("name", "low", "high", "everywhere"),
    [
        ("f1_ratio", 1, 1.5, True),  # eq. 8
        ("fbeta_ratio(2)", 1, 1.2, True),
        ("fbeta_ratio(0.5)", 1, 1.8, False),
        ("fowlkes_mallows_ratio", 1, math.sqrt(2), False),  # eq. 15
        ("mcc_ratio", math.sqrt(0.5), math.sqrt(2), True),  # eq. 25
    ],
)
def test_each_bound_holds_and_is_approached(square, name, low, high, everywhere):
    useful = square.filter(pl.col("sensitivity") >= 1 - pl.col("specificity"))
    values = pp.score(square if everywhere else useful, name)[:, -1]
    assert low - 1e-12 <= values.min() < low + 1e-3
    assert high - 1e-3 < values.max() <= high + 1e-12
    assert (pp.score(square, name)[:, -1].max() <= high + 1e-12) == everywhere


def test_counterexamples_are_not_clipped():
    assert one(0.25, 0, "fbeta_ratio(0.5)") == (2,)
    assert one(1e-12, 0, "fowlkes_mallows_ratio")[0] > 1000


@pytest.mark.parametrize("metric", ["f1", "fbeta", "fowlkes_mallows"])
def test_headroom_meets_the_ratio_at_phi_e_and_has_no_bound_below(metric):  # eq. 16
    test, beta = pp.rates(0.9, 0.95), {"beta": 2} if metric == "fbeta" else {}
    at = [
        pl.select(test.at(p).headroom(metric, **beta)).item() for p in (0, 1e-12, test.phi_e(), 1)
    ]
    assert at[0] == math.inf
    assert at[1] > 1e5
    assert at[2:] == pytest.approx([pl.select(getattr(test, f"{metric}_ratio")(**beta)).item(), 1])


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (0.7, 1, {"phi_e": 0, "f1_ratio": 1, "fowlkes_mallows_ratio": 1, "lr_positive": math.inf}),
        (0, 0.7, {"phi_e": 1, "f1_ratio": 1, "fowlkes_mallows_ratio": math.inf}),
        (0.5, 0.5, {"phi_e": 0.5, "phi_n": 0.5, "mcc_ratio": 1}),
        (1, 1, {"phi_e": 0, "phi_n": 1, "f1_ratio": 1, "fowlkes_mallows_ratio": 1, "mcc_ratio": 1}),
        (0, 1, {"phi_e": None, "mcc_ratio": None}),
        (1, 0, {"phi_n": None, "mcc_ratio": None}),
    ],
)
def test_edges(a, b, expected):
    assert one(a, b, *expected) == tuple(expected.values())


def test_edges_of_prevalence():
    def value(a, b, p, name):
        return pl.select(getattr(pp.rates(a, b).at(p), name)()).item()

    assert [value(0.7, 1, p, "ppv") for p in (0, 1e-12)] == [None, 1]
    assert (value(0, 1, 0.3, "ppv"), value(1, 0, 0.3, "npv")) == (None, None)
    assert [value(0.7, 0.8, p, "sensitivity") for p in (0, 1)] == [0.7, 0.7]
    assert [value(0.7, 0.8, p, "specificity") for p in (0, 1)] == [0.8, 0.8]
    regimes = [value(0.9, 0.9, p, "regime") for p in (0.2499, 0.25, 0.75, 0.7501)]
    assert regimes == ["below_phi_e", "between", "between", "above_phi_n"]
