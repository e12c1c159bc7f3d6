"""`pp.serial` and `pp.parallel`: the rates of two tests as one, and their limits."""

import functools
import math
import pickle
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

import polars_prevalence as pp

pytestmark = pytest.mark.usefixtures("backend")


def study_of(tp, fn, fp, tn):
    return pp.counts(tp=tp, fn=fn, fp=fp, tn=tn)


def ends(expr, frame=None):
    found = (pl.select(expr) if frame is None else frame.select(expr)).item()
    return found["lower"], found["upper"]


def value(expr):
    return pl.select(expr).item()


def rates_of(test):
    return pl.select(test.sensitivity(), test.specificity(), test.fnr(), test.fpr()).row(0)


def test_dependent_confirmation():
    test = pp.rates(0.9, 0.99)
    assert value(pp.serial(test, test).at(0.005).ppv()) == pytest.approx(0.976, abs=5e-4)
    dependent = pp.serial(test, test, covariance_negative=0.002)
    assert value(dependent.at(0.005).ppv()) == pytest.approx(0.660, abs=5e-4)


def test_combinations_against_a_population_counted_by_hand():
    # People by (first positive, second positive).
    cases = {(1, 1): 70, (1, 0): 15, (0, 1): 5, (0, 0): 10}
    controls = {(1, 1): 3, (1, 0): 7, (0, 1): 2, (0, 0): 88}

    def share(people, rule):
        return Fraction(sum(n for results, n in people.items() if rule(results)), 100)

    first, second = (
        pp.rates(share(cases, lambda r, n=n: r[n]), 1 - share(controls, lambda r, n=n: r[n]))
        for n in (0, 1)
    )
    covariances = {
        f"covariance_{name}": share(people, all)
        - share(people, lambda r: r[0]) * share(people, lambda r: r[1])
        for name, people in (("positive", cases), ("negative", controls))
    }
    for combine, rule in ((pp.serial, all), (pp.parallel, any)):
        a, fpr = share(cases, rule), share(controls, rule)
        assert rates_of(combine(first, second, **covariances)) == pytest.approx(
            (a, 1 - fpr, 1 - a, fpr)
        )


def test_an_infeasible_covariance():
    test = pp.rates(0.9, 0.99)
    assert rates_of(pp.serial(test, test, covariance_positive=0.09))[0] == pytest.approx(0.9)
    with pytest.raises(ValueError, match=r"covariance_negative .* -0.0001 to 0.0099, got 0.02"):
        pp.parallel(test, test, covariance_negative=0.02)
    frame = pl.DataFrame({"c": [0.0, -0.5]})
    with pytest.raises(pl.exceptions.InvalidOperationError, match=r"\(column 'c'\) .* got -0.5"):
        frame.select(pp.serial(test, test, covariance_positive="c").sensitivity())
    lenient = pp.serial(pp.rates(0.9, 0.99, strict=False), test, covariance_positive="c")
    assert frame.select(lenient.sensitivity()).to_series().to_list() == [0.81, None]


def test_a_combination_keeps_its_evidence():
    first, second = pp.counts(tp=45, fn=5, fp=10, tn=190), pp.counts(tp=38, fn=2, fp=3, tn=97)
    one, other = (value(test.interval("sensitivity")) for test in (first, second))
    drop = math.hypot(0.95 * (0.9 - one["lower"]), 0.9 * (0.95 - other["lower"]))
    assert value(pp.serial(first, second, dependence=0).interval("sensitivity"))[
        "lower"
    ] == pytest.approx(0.855 - drop)
    assert value(pp.serial(first, first, dependence=0).interval("sensitivity"))[
        "lower"
    ] == pytest.approx(one["lower"] ** 2)
    assert (
        value(pp.serial(first, pp.rates(0.9, 0.9), dependence=0).at(0.1).interval("ppv"))["lower"]
        is None
    )


def test_two_small_studies_without_an_error_prove_little():
    both, either = (
        pp.serial(study_of(27, 3, 0, 10), study_of(29, 1, 0, 11), dependence=0),
        pp.parallel(study_of(5, 0, 1, 79), study_of(6, 0, 2, 78), dependence=0),
    )
    assert ends(both.interval("specificity")) == (pytest.approx(0.96, abs=0.005), 1)
    verdicts = (
        both.verdict("specificity", at_least=0.9999),
        either.verdict("sensitivity", at_least=0.999),
    )
    assert pl.select(verdicts).row(0) == ("uncertain", "uncertain")


def test_equal_literals_are_two_studies_and_equal_columns_one():
    def lower(first, second, frame=None):
        return ends(pp.serial(first, second, dependence=0).at(0.005).interval("ppv"), frame)[0]

    study = study_of(27, 3, 1, 79)
    two, one = lower(study, study_of(27, 3, 1, 79)), lower(study, study)
    assert two == pytest.approx(lower(study, study_of(27, 3, 1, 80)), abs=0.005)
    assert one < two - 0.1
    assert lower(study, pickle.loads(pickle.dumps(study))) == one
    frame = pl.select(tp=27, fn=3, fp=1, tn=79)
    assert lower(pp.counts(), pp.counts(strict=False), frame) == pytest.approx(one)
    summed = [pp.counts(**{name: pl.col(name).sum() for name in frame.columns}) for _ in "ab"]
    assert lower(*summed, frame) == pytest.approx(one)


# Synthetic: 40 of each test's 50 false positives are the other's too.
SHARED = pl.DataFrame(
    [
        (1, 1, 1, 90),
        (1, 1, 0, 5),
        (1, 0, 1, 5),
        (0, 1, 1, 40),
        (0, 1, 0, 10),
        (0, 0, 1, 10),
        (0, 0, 0, 940),
    ],
    ["y", "a", "b", "n"],
    orient="row",
)
COUNTING = {"weight": "n", "frequency": True}


def test_tests_on_the_same_rows_give_their_joint_result():
    first, second = pp.labels("y", "a", **COUNTING), pp.ranking("y", "b", **COUNTING).cut(1)
    for join, tp, fp in ((pp.serial, 90, 40), (pp.parallel, 100, 60)):
        expected = pp.counts(tp=tp, fn=100 - tp, fp=fp, tn=1000 - fp).at(0.01).interval("ppv")
        found = join(first, second).at(0.01).interval("ppv")
        assert SHARED.select(found).item() == pytest.approx(pl.select(expected).item())
    both = pp.serial(first, second).at(0.01)
    assert SHARED.select(both.ppv(), both.verdict("ppv", at_least=0.6)).row(0) == (
        pytest.approx(0.9 / (0.9 + 3.96)),
        "fail",
    )
    with_another = pp.serial(first, pp.rates(0.5, 0.5), second)
    assert SHARED.select(with_another.fpr()).item() == pytest.approx(0.04 * 0.5)
    assert SHARED.select(pp.serial(first, second, dependence=0).fpr()).item() == pytest.approx(
        0.05**2
    )


def paired_rows(people=20_000):
    """Two independent tests, each 80% sensitive and 90% specific, and two uniform numbers."""
    random = np.random.default_rng(0)
    y = random.random(people) < 0.3
    a, b = random.random((2, people)) < np.where(y, 0.8, 0.1)
    u, v = random.random((2, people))
    return pl.DataFrame({"y": y, "a": a, "b": b, "u": u, "v": v, "site": np.arange(people) // 20})


@pytest.mark.parametrize("design", [{}, {"cluster": "site"}, {"weight": 1 + pl.col("site") % 3}])
@pytest.mark.parametrize(
    ("join", "truths"), [(pp.serial, (0.64, 0.99)), (pp.parallel, (0.96, 0.81))]
)
def test_results_missing_at_random_do_not_bias_the_joint_result(join, truths, design):
    rows = paired_rows().with_columns(
        pl.when(pl.col("u") > 0.2).then("a"), pl.when(pl.col("v") > 0.2).then("b")
    )
    joint = join(pp.labels("y", "a", **design), pp.labels("y", "b", **design))
    found = rows.select(joint.sensitivity(), joint.specificity())
    assert found.row(0) == pytest.approx(truths, abs=0.012)
    interval = joint.interval("sensitivity")
    expected = rows.drop_nulls().select(interval).item()
    assert rows.select(interval).item() == pytest.approx(expected)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_result_that_was_not_needed_may_be_missing(lazy):
    rows = pl.DataFrame(
        {
            "group": ["at random"] * 8 + ["in turn"] * 8,
            "y": 1,
            "a": [1, 1, 1, 1, 0, 0, 0, 0] * 2,
            "b": [1, 1, None, None] * 2 + [1, 1, 1, 0] + [None] * 4,
        }
    )
    joint = pp.serial(pp.labels("y", "a"), pp.labels("y", "b"))
    found = (rows.lazy() if lazy else rows).group_by("group").agg(joint.cells()).sort("group")
    assert found.lazy().collect()["tp", "fn"].rows() == [(2, 2), (3, 5)]
    words = rows.clear().cast(pl.String)
    first, second = (pp.labels("y", name, positive="yes") for name in "ab")
    assert words.group_by("group").agg(pp.serial(first, second).ppv()).is_empty()


def test_a_result_that_is_missing_by_the_other_is_refused():
    # Among controls alone, nothing shows that the second test is missing by the truth.
    rows = paired_rows().filter(~pl.col("y"))
    rows = rows.with_columns(pl.when(pl.col("a"), pl.col("u") > 0.01).then("b"))
    joint = pp.serial(pp.labels("y", "a"), pp.labels("y", "b")).fpr()
    with pytest.raises(pl.exceptions.InvalidOperationError, match="missing by the other's"):
        rows.select(joint)
    settled = rows.filter(~(pl.col("a") & pl.col("b").is_null()))
    assert settled.select(joint).item() == pytest.approx(0.01, abs=0.002)


def test_tests_on_the_same_rows_that_cannot_be_joined_are_refused():
    first, second = pp.labels("y", "a"), pp.labels("y", "b")
    for combine in (
        lambda: pp.serial(pp.parallel(first, study_of(9, 1, 1, 9)), second),
        lambda: pp.serial(first, pp.labels(pl.col("y") == 1, "b")),
        lambda: pp.serial(pp.audit("y", "a"), pp.audit("y", "b")),
        lambda: pp.algorithm("A and B", {"A": first, "B": second}),
    ):
        with pytest.raises(pp.PrevalenceError, match="joint result"):
            combine()
    with pytest.raises(pp.PrevalenceError, match="different weights"):
        pp.serial(first, pp.labels("y", "b", weight="n"))


def test_limits_need_a_stated_dependence():
    first, second = study_of(90, 10, 10, 990), study_of(90, 10, 10, 990)
    assert value(pp.serial(first, second).at(0.005).ppv()) == pytest.approx(0.976, abs=1e-3)
    for unstated in (
        pp.serial(first, second),
        pp.serial(pp.parallel(first, second), study_of(9, 1, 1, 9), dependence=0),
        pp.algorithm("A and B", {"A": first, "B": second}),
    ):
        test = unstated.at(0.005)
        for limits in (
            lambda test=test: test.interval("ppv"),
            lambda test=test: test.verdict("ppv", at_least=0.9),
            lambda test=test: test.metrics(confidence=0.95),
            lambda test=test: pp.compare(test, first.at(0.005)).difference("ppv"),
        ):
            with pytest.raises(pp.OptionError, match="`dependence=`"):
                limits()
    verdicts = [
        value(pp.serial(first, second, **stated).at(0.005).verdict("ppv", at_least=0.9))
        for stated in ({"dependence": 0}, {"covariance_negative": 0}, {"dependence": 0.1})
    ]
    assert verdicts == ["pass", "pass", "fail"]


def test_dependence_is_a_share_of_the_largest_covariance():
    first, second = pp.rates(0.9, 0.99), pp.rates(0.7, 0.95)
    for join, whole in ((pp.serial, (0.7, 0.99)), (pp.parallel, (0.9, 0.95))):
        rates = [
            pl.select(t.sensitivity(), t.specificity()).row(0)
            for t in (join(first, second, dependence=d) for d in (0, 0.25, 1))
        ]
        assert rates[2] == pytest.approx(whole)  # the errors of one test hold those of the other
        assert rates[1] == pytest.approx(0.75 * np.array(rates[0]) + 0.25 * np.array(whole))


def test_a_long_series_stays_a_small_graph_in_any_order():
    tests = [study_of(27 + n, 3, n % 3, 79) for n in range(16)]
    join = functools.partial(pp.serial, dependence=0)
    forward, backward = (functools.reduce(join, order) for order in (tests, tests[::-1]))
    assert ends(forward.interval("lr_positive")) == pytest.approx(
        ends(backward.interval("lr_positive"))
    )
    assert len(str(forward.at(0.01).interval("ppv"))) < 400_000


def test_it_prints_its_parts():
    screen = pp.parallel(pp.rates(0.9, 0.8), pp.rates("se", "sp"))
    assert repr(pp.serial(screen, pp.rates(0.7, 0.99), dependence=0.5)) == (
        "<Rates: serial(parallel(rates(sensitivity=0.9, specificity=0.8), "
        "rates(sensitivity='se', specificity='sp')), "
        "rates(sensitivity=0.7, specificity=0.99), dependence=0.5)>"
    )
