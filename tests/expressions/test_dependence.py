"""A dependence for each class, repeats, excluded results, and the estimate from paired rows."""

import numpy as np
import polars as pl
import pytest

import polars_prevalence as pp
from benchmarks.coverage import dependence

BY_CLASS = {"cases": 0.6, "controls": 0.1}
RATES = {"a": (0.9, 0.8), "b": (0.7, 0.9), "c": (0.8, 0.85)}
TESTS = {name: pp.rates(*rates) for name, rates in RATES.items()}
STUDIED = {name: pp.counts(tp=90 - 5 * i, fn=10, fp=8 + i, tn=190) for i, name in enumerate("abc")}
HIV = {
    "a-": "negative",
    "a+ b+ c+": "positive",
    "a+ b+ c-": "inconclusive",
    "a+ b- a+": "inconclusive",
    "a+ b- a-": "negative",
}
ASSAYS = dict.fromkeys("abc", pp.rates(0.99, 0.98))


def patients(paths, rates, between, copying, seed, people=400_000):
    """Simulate one class. Return each person's outcome, and their number of runs."""
    random = np.random.default_rng(seed)
    shared, is_linked = random.random(people), random.random(people) < between
    runs = {}
    for name, rate in rates.items():
        first, fresh = (np.where(is_linked, shared, random.random(people)) < rate for _ in range(2))
        runs[name] = [first, np.where(random.random(people) < copying, first, fresh)]
    outcomes, used = np.empty(people, object), np.zeros(people)
    for path, outcome in paths.items():
        steps = path.split()
        follows = np.ones(people, bool)
        for place, step in enumerate(steps):
            earlier = sum(other[:-1] == step[:-1] for other in steps[:place])
            follows &= runs[step[:-1]][earlier] == (step[-1] == "+")
        outcomes[follows], used[follows] = outcome, len(steps)
    return outcomes, used


@pytest.mark.parametrize(
    "paths", [HIV, dependence.vote(5), {"a+ b-": "positive", "a+ b+": "negative", "a-": "negative"}]
)
def test_against_simulated_patients(paths):
    rates = RATES | {f"t{i}": (0.6 + 0.07 * i, 0.9 - 0.05 * i) for i in range(5)}
    cases, case_runs = patients(paths, {k: a for k, (a, _) in rates.items()}, 0.6, 0.7, 0)
    controls, runs = patients(paths, {k: 1 - b for k, (_, b) in rates.items()}, 0.1, 0.5, 1)
    tp, fn = (0.2 * np.mean(cases == outcome) for outcome in ("positive", "negative"))
    fp, tn = (0.8 * np.mean(controls == outcome) for outcome in ("positive", "negative"))
    expected = {
        "sensitivity": tp / (tp + fn),
        "specificity": tn / (tn + fp),
        "ppv": tp / (tp + fp),
        "npv": tn / (tn + fn),
        "accuracy": (tp + tn) / (tp + tn + fp + fn),
        "expected_fp_1": fp,
        "inconclusive_rate": 1 - tp - fn - fp - tn,
        "cost_per_case": (0.2 * case_runs.mean() + 0.8 * runs.mean()) / tp,
    }
    algorithm = pp.algorithm(
        paths,
        {name: pp.rates(*pair) for name, pair in rates.items()},
        costs=dict.fromkeys(rates, 1),
        dependence=BY_CLASS,
        repeat_dependence={"cases": 0.7, "controls": 0.5},
        inconclusive="exclude",
    )
    names = [name.replace("_1", "(1)") for name in expected]
    found = pl.select(algorithm.at(0.2).metrics(names)).item()
    assert found == pytest.approx(expected, rel=0.012, abs=1e-3)


@pytest.mark.parametrize(("combine", "rule"), [(pp.serial, "and"), (pp.parallel, "or")])
def test_each_class_has_its_own_value(combine, rule):
    def limits(test):
        return [pl.select(test.interval(rate)).item() for rate in ("sensitivity", "specificity")]

    both = limits(combine(*STUDIED.values(), dependence=BY_CLASS))
    for rate, value in enumerate(BY_CLASS.values()):
        assert both[rate] == limits(combine(*STUDIED.values(), dependence=value))[rate]
    tests = dict(zip("ABC", STUDIED.values(), strict=True))
    assert limits(pp.algorithm(f"A {rule} B {rule} C", tests, dependence=BY_CLASS)) == both


@pytest.mark.parametrize(
    "given", [{"cases": 0.5}, {"case": 0.5, "controls": 0}, {"cases": None, "controls": 0}]
)
def test_a_class_without_a_value_is_refused(given):
    with pytest.raises(pp.OptionError, match="a value for each class"):
        pp.serial(*TESTS.values(), dependence=given)


def test_a_repeat_that_always_agrees_settles_nothing():
    def inconclusive(**options):
        algorithm = pp.algorithm(HIV, ASSAYS, inconclusive="negative", **options)
        return 100_000 * pl.select(algorithm.at(0.01).inconclusive_rate()).item()

    assert inconclusive() == pytest.approx(97, abs=1)
    assert inconclusive(repeat_dependence=1) == pytest.approx(2000, abs=5)
    assert inconclusive(dependence=0.3) == inconclusive(dependence=0.3, repeat_dependence=0.3)
    with pytest.raises(pp.OptionError, match="`repeat_dependence=`"):
        pp.algorithm(HIV, STUDIED, inconclusive="negative", dependence=0).interval("fpr")


def test_excluded_results_are_no_errors():
    algorithm = pp.algorithm(HIV, ASSAYS, inconclusive="exclude")
    _, fp, fn, _ = pl.select(algorithm.at(0.1).expected(100_000)).row(0)
    assert (round(fn), round(fp, 2)) == (101, 0.72)
    with pytest.raises(pp.OptionError, match="cannot be combined"):
        pp.serial(algorithm, TESTS["a"])
    with pytest.raises(pp.OptionError, match="inconclusive='negative'"):
        algorithm.at_survey(positives=10, tested=100)


def test_an_algorithm_has_findings_and_curves():
    options = {"dependence": BY_CLASS, "repeat_dependence": 0.9, "inconclusive": "exclude"}
    algorithm = pp.algorithm(HIV, STUDIED, **options)
    table = pp.summary_of_findings(algorithm, prevalence=0.1, per=10_000, label="Three assays")
    found = pl.select(algorithm.at(0.1).interval("expected_tp(10000)")).item()
    assert table.row(0)[::2] == (
        "Three assays",
        "{estimate:,.0f} ({lower:,.0f} to {upper:,.0f})".format(**found),
    )
    people = table["10%"].str.extract(r"^([\d,]+)").str.replace(",", "").cast(int)
    assert (table["outcome"][-1], people.sum()) == ("Inconclusive", 10_000)

    drawn = pl.DataFrame(pp.plot.predictive_values(algorithm, metric="ppv").layer[0].data)
    point = drawn.row(40, named=True)
    found = pl.select(algorithm.at(point["prevalence"]).interval("ppv")).item()
    assert [point[name] for name in ("value", "lower", "upper")] == pytest.approx(
        list(found.values())
    )
    assert pp.summary_of_findings(pp.serial(*TESTS.values()), prevalence=0.5)["50%"][0] == "252"
    with pytest.raises(pp.PrevalenceError, match="given by numbers"):
        pp.plot.predictive_values(pp.counts())


def test_limits_that_are_too_much_work_are_refused():
    tests = {f"t{i}": pp.counts(tp=90 + i, fn=10, fp=3, tn=200) for i in range(10)}
    vote = pp.algorithm(dependence.vote(10), tests, costs=dict.fromkeys(tests, 1), dependence=0.1)
    assert pl.select(vote.at(0.01).interval("ppv")).item()["lower"] > 0.3
    with pytest.raises(pp.PrevalenceError, match="10 tests times 462 paths is over 300"):
        vote.at(0.01).interval("testing_cost")


@pytest.mark.parametrize("design", ["estimates", "clusters", "vote", "exclude"])
def test_the_limits_cover(design):
    if design in ("vote", "exclude"):
        found = dependence.algorithms(design, 200)
    else:
        found = dependence.estimates(100, clusters=20 * (design == "clusters"))
    assert found["coverage"].mean() >= 0.94
    assert (found["width"] / found["spread"]).median() < (2.5 if design == "vote" else 2)


def test_three_readers_of_mitoses(reference):
    cells = reference("data/clustered_mitoses")
    readers = [f"observer_{number}" for number in (1, 2, 3)]
    found = cells.select(pp.dependence("truth", *readers[:2], cluster="slide")).item()
    for name, truth in (("cases", 1), ("controls", 0)):
        a, b = cells.filter(truth=truth).select(readers[:2]).to_numpy().T
        assert found[name] == pytest.approx(
            np.cov(a, b, ddof=0)[0, 1] / (min(a.mean(), b.mean()) - a.mean() * b.mean())
        )
    tests = [pp.labels("truth", reader) for reader in readers]
    own, predicted = (
        cells.select(pp.serial(*tests, dependence=given).metrics(["recall", "fpr"])).item()
        for given in (None, found)
    )
    assert predicted == pytest.approx(own, abs=0.03)


def test_a_dependence_that_the_rows_could_not_show_says_what_to_do():
    test = pp.rates(0.9, 0.99)
    with pytest.raises(pp.OptionError, match="Choose some to try"):
        pp.serial(test, test, dependence={"cases": 0.5, "controls": None})


def test_the_expression_is_refused_with_a_remedy_that_works():
    rows = pl.DataFrame({"y": [1, 0] * 4, "a": [1, 1, 1, 1, 0, 0, 0, 0], "b": [1] * 6 + [0] * 2})
    measured = pp.dependence("y", "a", "b")
    with pytest.raises(pp.OptionError, match=r"compute it first"):
        pp.serial(TESTS["a"], TESTS["b"], dependence=measured)
    nested = pp.serial(TESTS["a"], TESTS["b"], dependence=rows.select(measured).item())
    assert pl.select(nested.sensitivity()).item() == pytest.approx(0.7)
    in_a_column = pp.serial(TESTS["a"], TESTS["b"], dependence=pl.col("dependence") / 2)
    found = pl.DataFrame({"dependence": [0.0]}).select(in_a_column.sensitivity())
    assert found.item() == pytest.approx(0.63)
