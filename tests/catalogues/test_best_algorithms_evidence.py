"""`pp.best_algorithms` on each kind of row, against the limits that `pp.algorithm` gives."""

import functools

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit

import polars_prevalence as pp
from benchmarks.coverage import shrinkage
from polars_prevalence._catalogues.search import branch_and_bound
from polars_prevalence._tables.roles import Role

TESTS = 6
CELLS = ("tp", "fn", "fp", "tn")
RATES = ("sensitivity", "specificity")
COUNTS = shrinkage.catalogues("spread", TESTS, 1, "mixed").drop("catalogue")
SEARCH = {
    "prevalence": 0.03,
    "dependence": 0.1,
    "minimize": "testing_cost",
    "cost": 1 + pl.col("test"),
    "max_tests": 3,
    "confidence": 0.95,
    "label": "test",
    "shrink": False,
}


def side_by_side(table):
    """Return one row, in which the columns of each test end in its number."""
    rows = [table.filter(test=n).select(pl.all().name.suffix(str(n))) for n in range(TESTS)]
    return functools.reduce(pl.DataFrame.hstack, rows)


# Each kind gives the table to search, a frame for expressions, and each test as an expression.
def shrunk():
    table = pp.shrink(COUNTS.select("test", *CELLS))
    tests = [
        pp.counts(**{cell: pl.col(f"{cell}{n}") + pl.col(f"{cell}_prior{n}") for cell in CELLS})
        for n in range(TESTS)
    ]
    return table, side_by_side(table), tests


def published():
    table = shrinkage.as_published(COUNTS.select("test", *CELLS))
    tests = [
        pp.rates(
            *(f"{rate}{n}" for rate in RATES),
            **{f"{rate}_limits": (f"{rate}_lower{n}", f"{rate}_upper{n}") for rate in RATES},
        )
        for n in range(TESTS)
    ]
    return table, side_by_side(table), tests


def pooled():
    table = shrinkage.as_pooled(COUNTS.with_columns(catalogue=0)).select(pl.exclude("^true_.*$"))
    return table, side_by_side(table), [pp.pooled(suffix=str(n)) for n in range(TESTS)]


def pooled_and_shrunk():
    return pp.shrink(pooled()[0]), None, None


def clustered():
    """Each test has its own study of 60 patients, with a patient effect on both of its rates."""
    random = np.random.default_rng(0)
    patient = np.arange(TESTS * 360) // 6
    truth = random.random(patient.size) < 0.4
    is_wrong = random.random(patient.size) < random.beta(0.5, 6, TESTS * 60)[patient]
    rows = pl.DataFrame(
        {"test": patient // 60, "patient": patient, "truth": truth, "call": truth ^ is_wrong}
    )
    table = pp.evaluate(rows, "truth", predicted="call", by="test", cluster="patient")
    tests = [pp.labels(f"truth{n}", f"call{n}", cluster=f"patient{n}") for n in range(TESTS)]
    return table, side_by_side(rows), tests


@functools.cache
def every_algorithm(kind):
    """Without a bar, and with room for all of them, the search can rule nothing out."""
    table, frame, tests = kind()
    return table, frame, tests, pp.best_algorithms(table, top=1000, **SEARCH)


every_kind = pytest.mark.parametrize("kind", [shrunk, published, pooled, clustered])


@every_kind
@pytest.mark.parametrize(
    ("rule", "figures"), [("A and B", ["npv", "testing_cost"]), ("A and (B or C)", ["ppv"])]
)
def test_the_limits_are_those_of_the_same_algorithm(kind, rule, figures):
    _, frame, tests, found = every_algorithm(kind)
    row = found.filter(rule=rule).row(0, named=True)
    names = [row[place] for place in ("first", "second", "third") if row[place]]
    numbers = dict(zip("ABC", map(int, names), strict=False))
    algorithm = pp.algorithm(
        rule,
        {letter: tests[n] for letter, n in numbers.items()},
        costs={letter: 1 + n for letter, n in numbers.items()},
        dependence=SEARCH["dependence"],
    ).at(SEARCH["prevalence"])
    for name in figures:
        expected = {"estimate": name, "lower": f"{name}_lower", "upper": f"{name}_upper"}
        assert frame.select(algorithm.interval(name)).item() == pytest.approx(
            {field: row[column] for field, column in expected.items()}, rel=1e-9
        )


@pytest.mark.parametrize("kind", [shrunk, published, pooled, pooled_and_shrunk, clustered])
def test_bars_on_the_limits_rule_out_no_algorithm_that_meets_them(kind, monkeypatch):
    monkeypatch.setattr(branch_and_bound, "_FIRST_LEVEL", 1)
    table, _, _, everything = every_algorithm(kind)
    end = "prediction_lower" if kind in (pooled, pooled_and_shrunk) else "lower"
    bars = {name: everything[f"{name}_{end}"].quantile(0.3) for name in ("ppv", "npv")}
    expected = everything.filter(pl.col(f"{name}_{end}") >= bar for name, bar in bars.items())
    assert expected.height > 10
    found = pp.best_algorithms(table, at_least=bars, top=1000, **SEARCH)
    assert_frame_equal(found.drop("rank"), expected.drop("rank"))


def reviews():
    """Four synthetic reviews. That of test 2 has no false positive, and that of 3 is one study."""
    random = np.random.default_rng(0)
    tp, tn = (random.binomial(100, expit(random.normal(mean, 0.7, 19))) for mean in (2, 3))
    test = np.arange(19) // 6
    tn[test == 2] = 100
    return pl.DataFrame({"test": test, "tp": tp, "fn": 100 - tp, "fp": 100 - tn, "tn": tn})


REVIEWED = {"prevalence": 0.1, "dependence": 0.1, "maximize": "youden", "confidence": 0.95}


@pytest.mark.parametrize("shrink", [False, True])
def test_the_bars_on_pooled_tests_agree_with_verdicts(shrink):
    table = pp.pool(reviews(), by="test")
    call = REVIEWED | {"label": "test", "top": 100, "shrink": shrink}
    everything = pp.best_algorithms(table, **call)
    bar = everything["ppv_prediction_lower"].median()
    found = pp.best_algorithms(table, at_least={"ppv": bar}, **call)

    read = pp.shrink(table) if shrink else table
    pairs = read.join(read, how="cross", suffix="_b").filter(pl.col("test") < pl.col("test_b"))
    roles = [name for name in read.columns if name in set(Role)]
    tests = {
        "A": pp.from_columns(pairs, columns={role: role for role in roles}),
        "B": pp.from_columns(pairs, columns={role: f"{role}_b" for role in roles}),
    }
    alone = read.filter(pp.from_columns(read).at(0.1).verdict("ppv", at_least=bar) == "pass")
    passing = {("A", str(test), None) for test in alone["test"]}
    for rule in ("A and B", "A or B"):
        verdict = pp.algorithm(rule, tests, dependence=0.1).at(0.1).verdict("ppv", at_least=bar)
        judged = pairs.select("test", "test_b", verdict=verdict)
        assert judged["verdict"].null_count() == 0
        passing |= {(rule, str(a), str(b)) for a, b, said in judged.rows() if said == "pass"}
    assert set(found["rule", "first", "second"].rows()) == passing
    assert (everything["ppv_lower"] >= bar).sum() > len(passing) > 3

    names = ["ppv_prediction_lower", "ppv_prediction_upper"]
    scored = pp.score(read, "ppv", prevalence=0.1, confidence=0.95)
    assert_frame_equal(everything.filter(rule="A").sort("first")[names], scored[names])
    assert scored[names[0]].is_null().to_list() == [False, False, False, True]


def test_a_fixed_model_cannot_meet_a_bar():
    table = pp.pool(reviews().head(12), by="test", model="fixed")
    with pytest.raises(pp.PrevalenceError, match="every row lacks prediction limits"):
        pp.best_algorithms(table, at_least={"ppv": 0.1}, **REVIEWED)
