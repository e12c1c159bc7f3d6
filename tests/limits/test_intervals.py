"""Each interval method, against other tools' answers and against the delta method."""

import math

import numpy as np
import polars as pl
import pytest
from mpmath import diff, findroot
from polars.testing import assert_frame_equal
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import polars_prevalence as pp
from polars_prevalence._limits.methods import methods_for
from polars_prevalence._metrics.registry import METRICS
from tests.edge_tables import CELLS, LIMITED, PUBLISHED, TABLES
from tests.oracles import NUMERIC, ORACLES, expression, request

pytestmark = pytest.mark.usefixtures("backend")
STUDY = {"tp": 45, "fp": 12, "fn": 5, "tn": 188}


def limits(frame, expr):
    return frame.select(expr).to_series().struct.unnest()


def ends(expr):
    found = pl.select(expr).item()
    return found["lower"], found["upper"]


@pytest.mark.parametrize("name", NUMERIC)
def test_every_method_of_every_metric_is_orderly(name):
    subjects = [
        (TABLES, pp.counts()),
        (TABLES, pp.counts().at(0.05)),
        (PUBLISHED, LIMITED.at(0.05)),
    ]
    low, high = METRICS[name].range
    for frame, test in subjects[: 1 if name == "chi_square" else 3]:
        estimate = frame.select(expression(test, name)).to_series()
        for method in methods_for(METRICS[name], test._state):
            expr = test.interval(request(name), method=method)
            assert frame.select(expr).columns == [f"{name}_interval"]
            found = limits(frame, expr)
            assert found["estimate"].to_list() == estimate.to_list()
            assert not any(series.is_nan().any() for series in found)
            assert found["lower"].is_null().equals(found["upper"].is_null())
            assert found["lower"].filter(estimate.is_null()).is_null().all()
            assert found["lower"].is_not_null().any()
            assert ((found["lower"] <= estimate) & (estimate <= found["upper"])).all()
            assert low - 1e-12 <= found["lower"].min() <= found["upper"].max() <= high + 1e-12


@pytest.mark.parametrize(
    ("name", "method"), [("ppv", None), ("mcc", None), ("dor", None), ("sensitivity", "exact")]
)
def test_every_context_agrees(name, method):
    for test in (pp.counts(), pp.counts().at(0.05)):
        expr = test.interval(name, method=method)
        eager = TABLES.select(expr)
        assert_frame_equal(TABLES.lazy().select(expr).collect(engine="streaming"), eager)
        assert_frame_equal(TABLES.select(expr.over(pl.col("id") % 3)), eager)
        assert_frame_equal(TABLES.clear().select(expr), eager.clear())
    firsts = pp.counts(**{cell: pl.col(cell).first() for cell in CELLS}).at(0.05)
    grouped = TABLES.group_by("id", maintain_order=True).agg(firsts.interval(name, method=method))
    assert_frame_equal(grouped.drop("id"), eager)
    scored = pp.score(TABLES, name, prevalence=0.05, confidence=0.95, method=method)
    assert scored[:, -3:].rows() == limits(TABLES, expr).rows()


@pytest.mark.parametrize("confidence", [0.8, 0.95, 0.999])
@pytest.mark.parametrize("method", ["wilson", "exact", "jeffreys", "agresti_coull"])
def test_proportions_match_statsmodels(method, confidence):
    hits, misses = np.random.default_rng(0).integers(1, [[50], [3000]], (2, 200))
    theirs = proportion_confint(
        hits, hits + misses, 1 - confidence, {"exact": "beta"}.get(method, method)
    )
    expr = pp.counts().interval("sensitivity", confidence=confidence, method=method)
    found = limits(pl.DataFrame({"tp": hits, "fn": misses}), expr)
    assert pytest.approx(np.array(theirs), rel=1e-9, abs=1e-15) == found.to_numpy()[:, 1:].T


def test_ratios_match_statsmodels():
    table, test = Table2x2([[45, 5], [12, 188]]), pp.counts(**STUDY)
    assert ends(test.interval("dor")) == pytest.approx(table.oddsratio_confint())
    assert ends(test.interval("lr_positive")) == pytest.approx(table.riskratio_confint())
    assert ends(test.interval("lr_negative")) == pytest.approx(
        Table2x2([[5, 45], [188, 12]]).riskratio_confint()
    )
    low, high = table.riskratio_confint()
    assert ends(test.interval("phi_e")) == pytest.approx((1 / (1 + high**0.5), 1 / (1 + low**0.5)))
    low, high = proportion_confint(45, 62, method="wilson")
    for f1 in (test, pp.counts(**STUDY | {"tn": None})):
        assert ends(f1.interval("f1")) == pytest.approx(
            (2 * low / (1 + low), 2 * high / (1 + high))
        )


def test_a_zero_cell_takes_the_ratio_at_which_newcombes_difference_is_zero():
    """Donner and Zou define the limit so: the lower limit of a - θ·fpr is 0."""
    found = pl.select(pp.counts(tp=27, fn=3, fp=0, tn=80).interval("lr_positive")).item()
    low, high = (
        proportion_confint(k, n, method="wilson")[end] for k, n, end in ((27, 30, 0), (0, 80, 1))
    )
    theta = float(findroot(lambda theta: 0.9 - ((0.9 - low) ** 2 + (theta * high) ** 2) ** 0.5, 10))
    assert found == {"estimate": math.inf, "lower": pytest.approx(theta), "upper": math.inf}
    odds = Table2x2([[27.5, 3.5], [0.5, 80.5]]).oddsratio_confint()[0]
    assert ends(pp.counts(tp=27, fn=3, fp=0, tn=80).interval("dor")) == (
        pytest.approx(odds),
        math.inf,
    )


def test_mover_of_a_difference_is_newcombes_interval():
    theirs = confint_proportions_2indep(45, 50, 12, 200, method="newcomb")
    assert ends(pp.counts(**STUDY).interval("youden")) == pytest.approx(theirs)
    a, b = (proportion_confint(k, n, method="wilson") for k, n in ((45, 50), (188, 200)))
    published = pp.rates(0.9, 0.94, sensitivity_limits=a, specificity_limits=b)
    assert ends(published.interval("youden")) == pytest.approx(theirs)


def by_delta_method(function, shares, sizes):
    """The half-width that every sound method approaches in a large study."""
    slopes = (
        diff(function, shares, [int(i == n) for i in range(len(shares))])
        for n in range(len(shares))
    )
    return 1.959964 * math.sqrt(
        sum(s * s * x * (1 - x) / n for s, x, n in zip(slopes, shares, sizes, strict=True))
    )


def half_width(expr):
    lower, upper = ends(expr)
    return (upper - lower) / 2


@pytest.mark.parametrize(
    "name", ["ppv", "mcc", "kappa", "fbeta", "mcc_ratio", "net_benefit", "headroom"]
)
def test_a_large_study_approaches_the_delta_method(name):
    oracle, test = ORACLES[name][1], pp.counts(**{cell: 1e5 * n for cell, n in STUDY.items()})
    survey = pp.counts(tp=3e4, fn=97e4).interval("sensitivity")

    def surveyed(a, b, q):
        return oracle(a, b, (q + b - 1) / (a + b - 1))

    for subject, function, third, size in (
        (test, oracle, 0.2, 250e5),
        (test.at(0.03), oracle, 0.03, math.inf),
        (test.at(0.03, limits=ends(survey)), oracle, 0.03, 1e6),
        (test.at_survey(positives=2e5, tested=1e6), surveyed, 0.2, 1e6),
    ):
        expected = by_delta_method(function, [0.9, 0.94, third], [50e5, 200e5, size])
        assert half_width(subject.interval(request(name))) == pytest.approx(expected, rel=2e-3)


def test_published_limits():
    def test(specificity_limits=(0.9, 0.98), sensitivity_limits=(0.8, 0.95)):
        return pp.rates(
            0.9, 0.95, sensitivity_limits=sensitivity_limits, specificity_limits=specificity_limits
        )

    # Worked by hand: 18 / exp(hypot(ln 9/8, ln 2)), and 18 · exp(hypot(ln 19/18, ln 5/2)).
    assert ends(test().interval("lr_positive")) == pytest.approx((8.9110, 45.0717), rel=1e-4)
    assert ends(test().at(0.5).interval("ppv")) == pytest.approx(
        (8.911 / 9.911, 45.0717 / 46.0717), rel=1e-5
    )
    assert ends(test((0.9, 1.006)).interval("specificity")) == (0.9, 1)
    assert ends(test((0.9, 1.006)).interval("lr_positive")) == (pytest.approx(8), math.inf)
    assert ends(test((0.96, 0.98)).interval("phi_e")) == (None, None)
    assert ends(test((0.95 + 1e-16, 0.98)).interval("specificity")) == (0.95, 0.98)
    assert ends(test(None).interval("sensitivity")) == (0.8, 0.95)
    assert ends(test(None).interval("youden")) == (None, None)
    with pytest.raises(ValueError, match=r"specificity_lower .* got 90.0. If that is a percentage"):
        test((90, 98))


def test_ends():
    def sensitivity(tp, fn, method):
        return ends(pp.counts(tp=tp, fn=fn, fp=1, tn=1).interval("sensitivity", method=method))

    assert sensitivity(0, 20, "exact") == (0, pytest.approx(0.168433470983085))
    assert sensitivity(20, 0, "exact") == (pytest.approx(0.831566529016915), 1)
    frame = pl.select(n=pl.int_range(1, 500))
    for method in ("wilson", "exact", "jeffreys", "agresti_coull"):
        assert sensitivity(0, 0, method) == (None, None)
        test = pp.counts(tp="n", fn=0, fp=1, tn=1)
        assert (limits(frame, test.interval("sensitivity", method=method))["upper"] == 1).all()
        assert (limits(frame, test.interval("fnr", method=method))["lower"] == 0).all()


def test_without_true_negatives_mover_has_two_shares():
    def fowlkes_mallows(recall, false):
        return (recall * recall * (1 - false) / (recall * (1 - false) + false)) ** 0.5

    found = half_width(pp.counts(tp=45e5, fn=5e5, fp=12e5, tn=None).interval("fowlkes_mallows"))
    assert found == pytest.approx(
        by_delta_method(fowlkes_mallows, [0.9, 12 / 62], [50e5, 62e5]), rel=1e-3
    )


def test_bounds_at_a_zero_cell():
    test = pp.counts(tp=27, fn=3, fp=0, tn=80).at(0.05)
    assert ends(test.interval("ppv", method="bounds")) == (pytest.approx(0.461, abs=5e-4), 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda t: t.interval("mcc", method="wilson"), "does not suit mcc.*use mover, exact$"),
        (lambda t: t.at(0.1).interval("ppv", method="wilson"), "use log, exact, bounds, mover$"),
        (lambda t: LIMITED.interval("dor", method="exact"), "use mover, bounds$"),
        (lambda t: t.interval("ppv", method="log"), "use wilson, exact, jeffreys, agresti_coull"),
        (lambda t: LIMITED.interval("dor", method="log"), "use mover, bounds$"),
        (lambda t: t.interval("ppv", method=pl.col("x")), "must be a name such as 'wilson'"),
        (lambda t: t.interval("regime"), "not a number"),
        (lambda t: t.interval("ppv", confidence=95), "confidence must be strictly between"),
        (lambda t: t.interval("ppv", confidence=0), "confidence must be strictly between"),
        (lambda t: t.verdict("ppv"), "needs a bar"),
        (lambda t: t.verdict("ppv", at_least=80), "at_least must be between 0 and 1"),
        (lambda t: t.at(0.5, limits=(0.1, 0.2)), "within its limits, here 0.1 to 0.2, got 0.5"),
        (lambda t: t.at_survey(positives=9, tested=5), "within 0 and the number tested"),
        (lambda t: t.at_survey(positives=1, tested=5).interval("ppv", method="log"), "survey's"),
        (lambda t: pp.serial(t, t, dependence=0.1, covariance_negative=0.001), "not both"),
        (lambda t: pp.serial(t, t, dependence=30), "dependence must be between 0 and 1"),
        (lambda t: pp.labels("y", "z", frequency=True), "give `weight=`"),
        (lambda t: pp.score(TABLES, "mcc", confidence=0.9, method="wilson"), "does not suit"),
        (lambda t: pp.score(TABLES, confidence=0.9, method="wald"), "must be one of"),
    ],
)
def test_mistakes(build, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        build(pp.counts())


def compare(frame, expr, suffix="", scale=1, **tolerance):
    assert frame.height
    theirs = frame.select(name + suffix for name in ("estimate", "lower", "upper")).to_numpy()
    assert scale * limits(frame, expr).to_numpy() == pytest.approx(theirs, **tolerance)


def test_all_912_rows_that_the_fda_printed(reference):
    printed = reference("expected/fda_published")
    assert printed.height == 912
    for (name,), rows in printed.group_by("metric"):
        method = "bounds" if name in ("ppv", "npv") else None
        compare(rows, pp.counts().at(0.05).interval(name, method=method), "_pct", 100, abs=0.08)


def test_epir(reference):
    no_zero = pl.min_horizontal(CELLS) > 0
    names = {"lr_pos": "lr_positive", "lr_neg": "lr_negative", "agresti": "agresti_coull"}
    for (method, level, name), rows in reference("expected/epir_tests").group_by(
        "method", "level", "metric"
    ):
        ratio = name in ("lr_pos", "lr_neg", "dor")
        rows = rows.filter(
            no_zero if ratio or method == "jeffreys" else pl.col("estimate").is_not_nan()
        )
        expr = pp.counts().interval(
            names.get(name, name),
            confidence=level,
            method=None if ratio else names.get(method, method),
        )
        if method == "agresti":  # epiR moves the estimate and does not clip
            rows = rows.with_columns(
                pl.col("lower", "upper").clip(0, 1), estimate=getattr(pp.counts(), name)()
            )
        compare(rows.drop_nulls("estimate"), expr, rel=1e-8, abs=1e-12)


def test_bdpv(reference):
    tables = reference("expected/bdpv_mercaldo").filter(pl.min_horizontal(CELLS) > 0)
    for (name,), rows in tables.group_by("metric"):
        compare(rows, pp.counts().at("prevalence").interval(name), rel=1e-9)
