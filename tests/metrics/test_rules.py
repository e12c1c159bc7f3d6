"""The rules that every metric follows, over all of them."""

import itertools
import math
import pickle
import typing
from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal, assert_series_equal

import polars_prevalence as pp
from polars_prevalence._metrics.registry import METRICS
from tests.oracles import LABELS, NUMERIC, ORACLES, expression, request

pytestmark = pytest.mark.usefixtures("backend")
CELLS = ["tp", "fp", "fn", "tn"]
TABLES = pl.DataFrame(
    list(itertools.product([0, 3, 49], [0, 1, 20], [0, 7], [0, 5, 98])), schema=CELLS, orient="row"
).with_row_index("id")
EDGES = [0.0, -0.0, 1e-300, 0.3, 0.5, 0.7, 1.0, None, math.nan]
RATES = pl.DataFrame(
    list(itertools.product(EDGES, repeat=3)),
    schema=["sensitivity", "specificity", "p"],
    orient="row",
).with_row_index("id")
FROM_RATES = [name for name in ORACLES if name != "chi_square"]
every_metric = pytest.mark.parametrize("name", ORACLES)
every_rate_metric = pytest.mark.parametrize("name", FROM_RATES)


def subjects(name):
    yield TABLES, expression(pp.counts(), name)
    if name in FROM_RATES:
        yield RATES, expression(pp.rates().at("p"), name)


def test_no_metric_is_left_out():
    assert set(METRICS) == set(typing.get_args(pp.MetricName)) == set(ORACLES)
    others = {"at", "cells", "expected", "interval", "verdict", "true_prevalence_interval"}
    others |= {"at_survey", "evidence", "metrics", "sum"}
    aliases = {"precision", "recall", "ppa", "npa"}
    public = {name for name in dir(pp.Counts) if not name.startswith("_")}
    assert public - others - aliases == set(ORACLES)


@every_metric
def test_every_context_agrees(name, backend):
    for frame, expr in subjects(name):
        eager = frame.select(expr)
        assert eager.columns == [name]
        assert name in LABELS or eager.dtypes == [pl.Float64]
        grouped = frame.lazy().group_by(pl.col("id") // 4, maintain_order=True).agg(expr)
        for other in (
            frame.lazy().select(expr).collect(engine="in-memory"),
            frame.lazy().select(expr).collect(engine="streaming"),
            frame.select(expr.over(pl.col("id") % 5)),
            frame.select(pickle.loads(pickle.dumps(expr))),
            grouped.collect().select(name).explode(name, empty_as_null=False),
        ):
            assert_frame_equal(other, eager, check_exact=True)
        assert_frame_equal(frame.clear().select(expr), eager.clear())
        assert frame.clear().group_by("id").agg(expr).height == 0
        assert ("python" in frame.lazy().select(expr).explain().lower()) == (backend == "fused")


@every_metric
def test_aggregates_literals_and_score_agree_with_columns(name):
    expected = TABLES.select(expression(pp.counts(), name)).to_series()
    sums = pp.counts(**{cell: pl.col(cell).sum() for cell in CELLS})
    grouped = TABLES.group_by("id", maintain_order=True).agg(expression(sums, name))
    assert_series_equal(grouped[name], expected)
    assert_series_equal(pp.score(TABLES, request(name))[:, -1], expected, check_names=False)
    literal = expression(pp.counts(**TABLES.drop("id").row(-1, named=True)), name)
    assert_series_equal(TABLES.with_columns(literal)[name].tail(1), expected.tail(1))
    assert_series_equal(TABLES.group_by("id").agg(literal)[name].tail(1), expected.tail(1))


@every_rate_metric
def test_counts_agree_with_rates(name):
    tp, fp, fn, tn = map(pl.col, CELLS)
    tables = TABLES.filter(tp + fn > 0, fp + tn > 0)
    rates, own = pp.rates(tp / (tp + fn), tn / (tn + fp)), (tp + fn) / (tp + fp + fn + tn)
    for left, right in ((pp.counts(), rates.at(own)), (pp.counts().at(0.03), rates.at(0.03))):
        found = [tables.select(expression(test, name)) for test in (left, right)]
        assert_frame_equal(*found, rel_tol=1e-12, abs_tol=1e-12)


@every_metric
def test_every_numeric_type(name):
    integers = [pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128, pl.UInt8, pl.UInt16, pl.UInt32]
    expr = expression(pp.counts(), name)
    for dtype in (*integers, pl.UInt64, pl.Float16, pl.Float32, pl.Decimal(10, 2)):
        assert_frame_equal(TABLES.cast(dtype).select(expr), TABLES.select(expr), check_exact=True)
    if name in FROM_RATES:
        rates = pl.DataFrame({"sensitivity": [0.75, 1], "specificity": [0.5, 0.25], "p": 0.25})
        expr = expression(pp.rates().at("p"), name)
        for dtype in (pl.Float32, pl.Decimal(3, 2)):
            assert_frame_equal(rates.cast(dtype).select(expr), rates.select(expr), check_exact=True)


@every_metric
def test_missing_gives_null_and_nan_never_comes_out(name):
    for frame, expr in subjects(name):
        result = frame.select(expr).to_series()
        assert name in LABELS or not result.is_nan().any()
        assert_series_equal(result, frame.fill_nan(None).select(expr).to_series())
        for nothing in (pl.lit(None), pl.lit(math.nan)):
            empty = frame.with_columns(**dict.fromkeys(frame.columns[1:], nothing))
            assert empty.select(expr).to_series().null_count() == frame.height


@every_rate_metric
def test_a_result_from_incomplete_input_does_not_depend_on_what_is_missing(name):
    expr = expression(pp.rates().at("p"), name)
    result = RATES.select(expr).to_series()
    for filler in (0.1, 0.9):
        filled = RATES.fill_nan(None).fill_null(filler).select(expr).to_series()
        assert result.eq_missing(filled).filter(result.is_not_null()).all()


@every_rate_metric
def test_minus_zero_is_zero(name):
    expr = expression(pp.rates().at("p"), name)
    assert_frame_equal(RATES.select(expr), RATES.select(pl.all().abs()).select(expr))


@settings(max_examples=15)
@given(st.lists(st.tuples(*[st.just(0.0) | st.floats(1e-100, 1)] * 3), min_size=20, max_size=40))
def test_values_stay_in_their_documented_range(rows):
    frame = pl.DataFrame(rows, schema=["sensitivity", "specificity", "prevalence"], orient="row")
    names = [name for name in NUMERIC if name in FROM_RATES]
    for series in frame.select(expression(pp.rates().at("prevalence"), name) for name in names):
        low, high = METRICS[series.name].range
        assert series.is_between(low - 1e-12, high + 1e-12).all(), series


@every_metric
@pytest.mark.parametrize("bad", [-1.0, math.inf])
def test_invalid_counts_raise_or_give_null(name, bad):
    frame = pl.DataFrame(dict.fromkeys(CELLS, (5.5, bad)))
    with pytest.raises(pl.exceptions.InvalidOperationError, match=rf"\(column '..'\) .* got {bad}"):
        frame.select(expression(pp.counts(), name))
    for cell in CELLS:
        one_bad = frame.head(1).with_columns(pl.lit(bad).alias(cell))
        assert one_bad.select(expression(pp.counts(strict=False), name)).item() is None


@every_rate_metric
def test_percentages_raise_in_every_context(name):
    frame = pl.DataFrame({"sensitivity": [0.9, 90], "specificity": [0.95, 95], "p": [0.02, 2]})
    expr = expression(pp.rates().at("p"), name)
    for run in (
        lambda: frame.select(expr),
        lambda: frame.lazy().select(expr).collect(engine="streaming"),
        lambda: frame.group_by("p").agg(expr),
        lambda: frame.select(expr.over("p")),
    ):
        with pytest.raises(pl.exceptions.InvalidOperationError, match=r"got \d+\.0. If .* percent"):
            run()
    lenient = frame.select(expression(pp.rates(strict=False).at("p"), name)).to_series()
    assert lenient.to_list() == [frame.head(1).select(expr).item(), None]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pp.rates(90, 0.95), "sensitivity must be between 0 and 1, got 90.0. .*percentage"),
        (lambda: pp.rates(0.9, -0.1), "specificity must be between 0 and 1, got -0.1$"),
        (lambda: pp.rates().at(2), "prevalence must be between 0 and 1, got 2"),
        (lambda: pp.counts(tp=math.inf), "tp must be finite and not negative, got inf"),
        (lambda: pp.counts().fbeta(0), "beta must be finite and above 0"),
        (lambda: pp.rates().prevalence_for_ppv(1), "target must be strictly between 0 and 1"),
        (lambda: pp.counts().net_benefit(0), "threshold must be strictly between"),
        (lambda: pp.counts().blind_spot(80), "floor must be between 0 and 1"),
        (lambda: pp.counts().headroom("mcc"), "f1, fbeta or fowlkes_mallows"),
        (lambda: pp.counts().headroom("fbeta"), "beta"),
    ],
)
def test_invalid_literals_raise_at_once(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("value", [date(1970, 1, 2), True, "0.9"])
def test_types_that_polars_would_cast_are_refused(value):
    frame = pl.DataFrame({"sensitivity": [value], "specificity": [0.9]})
    for run in (lambda: frame.select(pp.rates().phi_e()), lambda: pp.score(frame)):
        with pytest.raises(pl.exceptions.InvalidOperationError, match=r"'sensitivity'\) has type"):
            run()


@pytest.mark.parametrize("value", [None, True, [0.9]])
def test_other_objects_are_not_inputs(value):
    with pytest.raises(TypeError, match="a column name, an expression or a number"):
        pp.rates(value)


def test_a_perfect_test_is_exactly_one_even_over_scalars():
    """Polars divides by a scalar through its reciprocal, and 49 * (1/49) is not 1."""
    names = ["sensitivity", "specificity", "ppv", "npv", "f1", "mcc", "kappa", "accuracy"]
    frame = pl.DataFrame({"n": range(1, 200)}).with_columns(constant=49, zero=0)
    for tp, tn in itertools.product(["n", "constant", 49, pl.col("n").max()], repeat=2):
        test = pp.counts(tp=tp, fp=0, fn="zero", tn=tn)
        for subject in (test, test.at(0.49), test.at(pl.col("n") / 200)):
            values = frame.select(getattr(subject, name)() for name in names).to_numpy()
            assert (values == 1).all()


def test_what_a_test_lacks_is_named():
    with pytest.raises(AttributeError, match=r"give one: test\.at"):
        pp.rates().ppv()
    with pytest.raises(AttributeError, match="counts"):
        pp.counts().at(0.1).chi_square()
    with pytest.raises(AttributeError, match="Did you mean 'phi_e'"):
        pp.rates().prevalence_threshold()
    with pytest.raises(TypeError):
        pp.counts(1, 2, 3, 4)


@every_metric
def test_without_true_negatives(name):
    works = {"sensitivity", "fnr", "ppv", "fdr", "f1", "fbeta", "fowlkes_mallows", "jaccard"}
    if name in works | {"truth_to_label_ratio", "headroom"}:
        result = TABLES.drop("tn").select(expression(pp.counts(tn=None), name))
        assert_frame_equal(result, TABLES.select(expression(pp.counts(), name)))
    else:
        with pytest.raises(pp.UnavailableError, match="true negatives"):
            expression(pp.counts(tn=None), name)


def test_at_needs_true_negatives():
    with pytest.raises(pp.UnavailableError, match="true negatives"):
        pp.counts(tn=None).at(0.1)


def test_the_namespace_reaches_the_same_metrics():
    frame = pl.DataFrame({"se": [0.9, 0.6], "sp": [0.95, 0.8], "tp": 9, "fp": 2, "fn": 1, "tn": 7})
    sens, test = pl.col("se").prevalence, pp.rates("se", "sp")
    pairs = [
        (sens.ppv("sp", 0.01), test.at(0.01).ppv()),
        (sens.npv("sp", 0.01), test.at(0.01).npv()),
        (sens.fbeta_ratio("sp", 2), test.fbeta_ratio(2)),
        (sens.rates("sp").dor(), test.dor()),
        (pl.col("tp").prevalence.counts().mcc(), pp.counts().mcc()),
        (pl.col("se").prevalence.shift_prior(0.5, 0.1), pp.shift_prior("se", 0.5, 0.1)),
    ]
    for name in ("phi_e", "phi_n", "f1_ratio", "fowlkes_mallows_ratio", "mcc_ratio"):
        pairs.append((getattr(sens, name)("sp"), getattr(test, name)()))
    for left, right in pairs:
        assert_frame_equal(frame.select(left), frame.select(right))


def test_synonyms_keep_their_own_names_and_tests_are_immutable_values():
    test = pickle.loads(pickle.dumps(pp.counts()))
    result = TABLES.select(test.precision(), test.recall())
    expected = TABLES.select(precision=test.ppv(), recall=test.sensitivity())
    assert_frame_equal(result, expected)
    with pytest.raises(AttributeError):
        test.tp = 3


def test_column_names_are_never_patterns():
    frame = pl.DataFrame({"^a.*$": [0.9], "*": [0.95], "ab": [0.1]})
    assert frame.select(pp.rates("^a.*$", "*").youden()).item() == pytest.approx(0.85)
    columns = {"sensitivity": "^a.*$", "specificity": "*"}
    assert pp.score(frame, "youden", columns=columns).columns == [*frame.columns, "youden"]
