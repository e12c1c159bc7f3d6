"""`pp.algorithm`, and `serial` and `parallel` of more than two tests."""

import itertools
import math
import pickle
import warnings
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

import polars_prevalence as pp

RATES = {"a": ("0.9", "0.95"), "b": ("0.85", "0.97"), "c": ("0.8", "0.99")}
TESTS = {name: pp.rates(*map(float, rates)) for name, rates in RATES.items()}
COSTS = {"a": 1, "b": 4, "c": 20}
# The screen is repeated if the second test disagrees with it.
WITH_A_REPEAT = {
    "a-": "negative",
    "a+ b+ c+": "positive",
    "a+ b+ c-": "inconclusive",
    "a+ b- a+": "inconclusive",
    "a+ b- a-": "negative",
}
CONFIRMED = {"a-": "negative", "a+ b-": "negative", "a+ b+": "positive"}
DISAGREEMENT = {"a+ b+": "negative", "a+ b-": "positive", "a- b+": "positive", "a- b-": "negative"}


def lettered(tests):
    return dict(zip("ABC", tests, strict=False))


def study(tp, fn, fp, tn):
    return pp.counts(tp=tp, fn=fn, fp=fp, tn=tn)


def follow(paths, results):
    """Take one person down the tree. `results` has each test's first and second result."""
    so_far = []
    while " ".join(so_far) not in paths:
        path = next(path.split() for path in paths if path.split()[: len(so_far)] == so_far)
        name = path[len(so_far)][0]
        earlier = sum(result[0] == name for result in so_far)
        so_far.append(name + ("+" if results[name, earlier] else "-"))
    return paths[" ".join(so_far)], [result[0] for result in so_far]


RUNS = list(itertools.product("abc", (0, 1)))


def every_person(positive_rates, dependence):
    """Yield every set of results for two runs of each test, with its exact chance."""
    for results in itertools.product((True, False), repeat=len(RUNS)):
        person = dict(zip(RUNS, results, strict=True))
        chances = [abs(1 - result - positive_rates[name]) for (name, _), result in person.items()]
        yield person, (1 - dependence) * math.prod(chances)
    cuts = sorted({0, 1, *positive_rates.values()})
    for low, high in itertools.pairwise(cuts):
        person = {run: (low + high) / 2 < positive_rates[run[0]] for run in RUNS}
        yield person, dependence * (high - low)


def figures_of(test):
    exprs = [test.sensitivity(), test.fpr(), test.inconclusive_rate(), test.runs("a")]
    return pl.select(*exprs, test.testing_cost()).row(0)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("dependence", ["0", "0.3", "1"])
@pytest.mark.parametrize(
    ("paths", "inconclusive"),
    [(WITH_A_REPEAT, "negative"), (WITH_A_REPEAT, "positive"), (DISAGREEMENT, None)],
)
def test_it_agrees_with_exact_enumeration(paths, inconclusive, dependence):
    prevalence = Fraction(1, 10)
    cases = {name: Fraction(rates[0]) for name, rates in RATES.items()}
    controls = {name: 1 - Fraction(rates[1]) for name, rates in RATES.items()}
    positive = [0, 0]
    unsure = screens = cost = 0
    for kind, (rates, share) in enumerate([(cases, prevalence), (controls, 1 - prevalence)]):
        for person, chance in every_person(rates, Fraction(dependence)):
            outcome, runs = follow(paths, person)
            if outcome == "inconclusive":
                unsure += share * chance
                outcome = inconclusive
            if outcome == "positive":
                positive[kind] += chance
            screens += share * chance * runs.count("a")
            cost += share * chance * sum(COSTS[name] for name in runs)
    test = pp.algorithm(
        paths,
        TESTS,
        costs=COSTS,
        dependence=float(dependence),
        repeat_dependence=0,
        inconclusive=inconclusive,
    )
    expected = [float(value) for value in (*positive, unsure, screens, cost)]
    assert figures_of(test.at(0.1)) == pytest.approx(expected, rel=1e-12)


def test_it_agrees_with_a_simulation_of_patients():
    random = np.random.default_rng(0)
    people = 400_000
    is_case = random.random(people) < 0.3
    shared = random.random(people)
    is_linked = random.random(people) < 0.25

    def run(name):
        sensitivity, specificity = map(float, RATES[name])
        draw = np.where(is_linked, shared, random.random(people))
        return draw < np.where(is_case, sensitivity, 1 - specificity)

    a, b, c, again = map(run, "abca")
    positive = a & b & c
    simulated = [
        positive[is_case].mean(),
        positive[~is_case].mean(),
        ((a & b & ~c) | (a & ~b & again)).mean(),
        1 + (a & ~b).mean(),
        (1 + 4 * a + 20 * (a & b) + (a & ~b)).mean(),
    ]
    test = pp.algorithm(
        WITH_A_REPEAT,
        TESTS,
        costs=COSTS,
        dependence=0.25,
        repeat_dependence=0,
        inconclusive="negative",
    )
    assert figures_of(test.at(0.3)) == pytest.approx(simulated, rel=0.005, abs=0.0006)
    several = [
        pp.serial(*TESTS.values(), dependence=0.25),
        pp.parallel(*TESTS.values(), dependence=0.25),
    ]
    for combined, result in zip(several, (positive, a | b | c), strict=True):
        assert pl.select(combined.sensitivity(), combined.fpr()).row(0) == pytest.approx(
            (result[is_case].mean(), result[~is_case].mean()), rel=0.02, abs=0.0003
        )


def test_one_result_serves_two_branches():
    a, b, c = TESTS.values()
    with pytest.warns(pp.PrevalenceWarning, match="runs it twice.*pp.algorithm"):
        twice = pp.parallel(pp.serial(a, b), pp.serial(a, c))
    once = pp.algorithm("A and (B or C)", lettered([a, b, c]))
    majority = pp.algorithm("two of three", lettered([a, b, c]))
    found = [pl.select(test.sensitivity()).item() for test in (twice, once, majority)]
    assert found == pytest.approx([0.9342, 0.873, 0.941])
    with warnings.catch_warnings(action="error"):
        pp.serial(pp.serial(a, b), a)
        pp.serial(a, pp.parallel(b, c), dependence=0.2)
        pp.serial(a, pp.parallel(b, c, dependence=0.2))


def test_dependent_tests_in_any_order():
    tests = [pp.rates(0.99, specificity) for specificity in (0.98, 0.99, 0.995)]
    for order in itertools.permutations(tests):
        test = pp.serial(*order, dependence=0.1).at(0.01)
        assert pl.select(test.sensitivity(), test.fpr(), test.ppv()).row(0) == pytest.approx(
            (0.9722691, 0.0005009, 0.95147), rel=1e-5
        )
    a, b, c = tests
    nested = pp.serial(pp.serial(a, b, dependence=0.1), c, dependence=0.1)
    assert pl.select(nested.at(0.01).ppv()).item() == pytest.approx(0.95147, rel=1e-5)
    with pytest.warns(pp.PrevalenceWarning, match="taken as one test"):
        pp.serial(pp.serial(a, b, dependence=0.5), c, dependence=0.1)


def test_more_tests_are_checked_like_the_first_two():
    a, b, c = TESTS.values()
    assert repr(pp.serial(first=a, second=b)) == repr(pp.serial(a, b))
    with pytest.raises(pp.OptionError, match="for 3, give `dependence=`"):
        pp.parallel(a, b, c, covariance_negative=0.001)
    with pytest.raises(TypeError, match="test 3 must be a test"):
        pp.serial(a, b, 0.1)


@pytest.mark.parametrize("dependence", [0, 0.4])
def test_a_tree_has_the_limits_of_the_same_series(dependence):
    studies = [study(27, 3, 0, 80), study(95, 5, 2, 298), study(40, 0, 1, 99)]
    pairs = [
        (pp.algorithm("A", lettered(studies), dependence=dependence), studies[0]),
        (
            pp.algorithm("A or B or C", lettered(studies), dependence=dependence),
            pp.parallel(*studies[::-1], dependence=dependence),
        ),
    ]
    for tree, series in pairs:
        found, expected = (pl.select(t.at(0.01).interval("ppv")).item() for t in (tree, series))
        assert found == pytest.approx(expected)


def test_studies_without_an_error_prove_little():
    perfect = [study(30, 0, 0, 80) for _ in "abc"]
    majority = pp.algorithm("two of three", lettered(perfect), dependence=0)
    limits = pl.select(majority.interval("fnr")).item()
    # Each study allows 11% of cases to be missed, and two tests must miss.
    assert limits["estimate"] == 0
    assert 0.005 < limits["upper"] < 0.02


def test_a_rule_that_is_not_monotone_has_limits_on_both_sides():
    test = pp.algorithm(
        DISAGREEMENT, {"a": study(90, 10, 5, 95), "b": study(80, 20, 5, 95)}, dependence=0
    )
    limits = pl.select(test.interval("sensitivity")).item()
    # By the delta method, for a(1 - b) + b(1 - a).
    error = math.hypot(0.6 * math.sqrt(0.09 / 100), 0.8 * math.sqrt(0.16 / 100))
    assert limits["estimate"] == pytest.approx(0.26)
    assert limits["upper"] - limits["lower"] == pytest.approx(2 * 1.96 * error, rel=0.03)


def test_dependent_tests_that_may_be_equal_may_never_disagree():
    tests = {"a": study(92, 8, 5, 95), "b": study(88, 12, 5, 95)}
    test = pp.algorithm(DISAGREEMENT, tests, dependence=1)
    limits = pl.select(test.interval("sensitivity")).item()
    assert (limits["estimate"], limits["lower"]) == (pytest.approx(0.04), 0)


def test_what_is_used_has_limits():
    tests = {"a": study(9000, 1000, 500, 9500), "b": pp.rates(0.8, 0.99)}
    test = pp.algorithm(CONFIRMED, tests, costs={"a": 2, "b": "price"}, dependence=0).at(0.2)
    row = pl.DataFrame({"price": [10]}).select(
        test.interval("runs(b)"),
        test.interval("runs", name="a"),
        test.interval("testing_cost"),
        test.verdict("testing_cost", at_most=4.2),
        test.interval("inconclusive_rate"),
    )
    runs, screens, cost, verdict, inconclusive = row.row(0)
    error = math.hypot(0.2 * math.sqrt(0.09 / 1e4), 0.8 * math.sqrt(0.0475 / 1e4))
    assert list(runs.values()) == pytest.approx(
        [0.22, 0.22 - 1.96 * error, 0.22 + 1.96 * error], abs=2e-4
    )
    assert list(cost.values()) == pytest.approx([2 + 10 * value for value in runs.values()])
    assert (set(screens.values()), set(inconclusive.values())) == ({1}, {0})
    assert verdict == "uncertain"
    assert row.columns[:2] == ["runs_b_interval", "runs_a_interval"]


@pytest.mark.parametrize("confidence", [None, 0.9])
def test_metrics_takes_what_is_used_too_in_the_order_asked(confidence):
    tests = {"A": pp.counts(tp=90, fn=10, fp=5, tn=95), "B": pp.counts(tp=45, fn=5, fp=1, tn=99)}
    pair = pp.algorithm("A and B", tests, costs={"A": 1, "B": 5}, dependence=0).at(0.1)
    asked = {"testing_cost": "testing_cost", "ppv": "ppv", "runs(B)": "runs_B"}
    expected = {}
    for text, name in asked.items():
        estimate, lower, upper = pl.select(pair.interval(text, confidence=0.9)).item().values()
        expected[name] = estimate
        if confidence:
            expected |= {f"{name}_lower": lower, f"{name}_upper": upper}
    found = pl.select(pair.metrics(asked, confidence=confidence)).item()
    assert list(found) == list(expected)
    assert found == pytest.approx(expected)
    assert pl.select(pair.metrics("runs(B)")).item() == {"runs_B": pytest.approx(0.135)}


def test_what_is_used_allows_for_the_prevalence():
    test = pp.algorithm(
        CONFIRMED, {"a": study(9e9, 1e9, 5e8, 95e8), "b": study(80, 20, 1, 99)}, dependence=0
    )
    unsure = pl.select(test.at(0.2, limits=(0.1, 0.4)).interval("runs(b)")).item()
    assert list(unsure.values()) == pytest.approx([0.22, 0.135, 0.39], abs=1e-4)
    surveyed = test.at_survey(positives=1444, tested=10_000)  # 0.2 · 0.72 + 0.8 · 0.0005
    limits = pl.select(surveyed.interval("runs(b)")).item()
    assert limits["lower"] < 0.21 < limits["estimate"] < 0.23 < limits["upper"]


def test_limits_come_from_any_evidence():
    frame = pl.DataFrame({"tp": [45, 80, 28, 60], "fn": [5, 20, 2, 9], "fp": [4, 9, 1, 12]})
    pooled = pp.pool(frame.with_columns(tn=pl.Series([96, 150, 70, 110])))
    published = pp.rates(0.9, 0.98, sensitivity_limits=(0.8, 0.95), specificity_limits=(0.9, 0.99))
    tests = {"a": pp.pooled(), "b": published, "c": study(27, 3, 1, 79)}
    test = pp.algorithm(
        WITH_A_REPEAT, tests, dependence=0.1, repeat_dependence=0.5, inconclusive="negative"
    ).at(0.02)
    for limits in pooled.select(test.interval("ppv"), test.interval("inconclusive_rate")).row(0):
        assert 0 < limits["lower"] < limits["estimate"] < limits["upper"] <= 1
    bare = pp.algorithm(CONFIRMED, TESTS, dependence=0).at(0.02)
    assert pl.select(bare.interval("runs(b)")).item()["lower"] is None


def test_clustered_and_audited_rows_are_evidence_too():
    row = pl.int_range(400)
    rows = pl.select(patient=row // 4, truth=row // 4 % 4 == 0, is_wrong=row // 4 % 7 == 0)
    rows = rows.with_columns(
        guess=pl.col("truth") ^ pl.col("is_wrong"), checked=pl.when(row % 4 == 0).then("truth")
    )
    sources = [
        pp.labels("truth", "guess"),
        pp.labels("truth", "guess", cluster="patient"),
        pp.audit("checked", "guess"),
    ]
    widths = []
    for source in sources:
        test = pp.algorithm(
            CONFIRMED, {"a": source, "b": study(900, 100, 10, 990)}, dependence=0
        ).at(0.1)
        found = rows.select(test.interval("sensitivity"), test.interval("runs(b)")).row(0)
        widths.append(np.array([limits["upper"] - limits["lower"] for limits in found]))
    # Four copies of each patient say no more than one does, and an audit of one in four less.
    assert (widths[1] > 1.7 * widths[0]).all()
    assert (widths[2] > 1.2 * widths[0]).all()


def test_a_missing_rate_gives_null():
    tests = {"a": pp.rates("se", 0.9), "b": TESTS["b"]}
    test = pp.algorithm(CONFIRMED, tests, dependence=1).at(0.1)
    found = pl.DataFrame({"se": [0.9, None]}).select(test.sensitivity(), test.runs("a"))
    assert found.rows() == [(0.85, 1), (None, None)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a+ b-": None}, r"no path matches the results 'a\+ b-'"),
        ({"a-": None}, "no path matches the results 'a-'"),
        ({"a+": "positive"}, r"the results 'a\+ b-' match two paths, 'a\+ b-' and 'a\+'"),
        ({"b-": "negative", "a+ b-": None}, "the results 'a- b-' match two paths, 'a-' and 'b-'"),
        ({"a+  b+": "positive"}, r"the results 'a\+ b\+' match two paths"),
        ({"b- a+": "negative", "a+ b-": None}, "disagree on which test is run first"),
        ({"a+b+": "positive"}, r"runs 'a\+b', but the tests are 'a', 'b', 'c'"),
        ({"a+ b": "positive"}, r"cannot read the path 'a\+ b'"),
        ({"": "positive"}, "cannot read the path ''"),
        ({"a+ b+": True}, "must end in 'positive', 'negative' or 'inconclusive', got True"),
        ({"a+ b-": "inconclusive"}, "give `inconclusive='negative'`"),
        ({"a+ b+": "negative"}, "no path counts as positive"),
    ],
)
def test_a_faulty_tree_is_refused(change, message):
    paths = {path: outcome for path, outcome in (CONFIRMED | change).items() if outcome}
    with pytest.raises(pp.OptionError, match=message):
        pp.algorithm(paths, TESTS)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: pp.algorithm("A xor B", TESTS, dependence=0), "there is no rule 'A xor B'"),
        (lambda: pp.algorithm(CONFIRMED, TESTS, costs={"a": 1}, dependence=0), "lacks 'b'"),
        (lambda: pp.algorithm(CONFIRMED, TESTS, costs=COSTS | {"d": 1}, dependence=0), "has 'd'"),
        (
            lambda: pp.algorithm(CONFIRMED, TESTS, costs={"a": 1, "b": -1}, dependence=0),
            "cost of 'b' must be",
        ),
        (
            lambda: pp.algorithm(CONFIRMED, {"a": 0.9, "b": 0.8}, dependence=0),
            "the test 'a' must be a test",
        ),
        (lambda: pp.algorithm(CONFIRMED, TESTS, dependence=0).runs("a"), r"algorithm.at\(0.01\)"),
        (
            lambda: pp.algorithm(CONFIRMED, TESTS, dependence=0).at(0.1).runs("c"),
            "'a', 'b', got 'c'",
        ),
        (
            lambda: pp.algorithm(CONFIRMED, TESTS, dependence=0).at(0.1).testing_cost(),
            "give `costs=`",
        ),
        (
            lambda: (
                pp.algorithm(CONFIRMED, TESTS, dependence=0)
                .at(0.1)
                .interval("runs(b)", method="log")
            ),
            "use mover",
        ),
    ],
)
def test_a_mistake_names_its_remedy(mistake, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        mistake()


def test_names_may_hold_spaces_and_hyphens():
    tests = {"Chest X-ray": TESTS["a"], "2": TESTS["b"]}
    paths = {
        "Chest X-ray-": "negative",
        "Chest X-ray+, 2−": "negative",
        " Chest X-ray + 2 + ": "positive",
    }
    test = pp.algorithm(paths, tests, dependence=0).at(0.5)
    found = pl.select(test.sensitivity(), test.interval("runs(2)").struct[0]).row(0)
    assert found == pytest.approx((0.765, 0.475))


def test_it_prints_what_it_is_and_can_be_pickled():
    test = pp.algorithm(CONFIRMED, TESTS, costs=COSTS, dependence=0.1).at(0.01)
    assert repr(pickle.loads(pickle.dumps(test))) == (
        "<AlgorithmAtPrevalence: algorithm("
        "paths={'a-': 'negative', 'a+ b-': 'negative', 'a+ b+': 'positive'}, "
        "tests={'a': rates(sensitivity=0.9, specificity=0.95), "
        "'b': rates(sensitivity=0.85, specificity=0.97)}, "
        "costs={'a': 1, 'b': 4}, dependence=0.1).at(prevalence=0.01)>"
    )
