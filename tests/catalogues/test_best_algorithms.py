"""`pp.best_algorithms`: the same answer as brute force, and what it says of its input."""

import contextlib
import functools
import itertools
import re
import warnings

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._catalogues.search import branch_and_bound
from polars_prevalence._catalogues.search.boxes import Boxes
from polars_prevalence._catalogues.search.candidates import Candidates, TableOptions
from polars_prevalence._catalogues.search.goal import loss, read_goal
from polars_prevalence._catalogues.search.rules import families
from polars_prevalence._metrics.registry import METRICS

CELLS = ("tp", "fn", "fp", "tn")
PLACES = ("first", "second", "third")
# For each rule: its family, and the family's slots as positions in the order of running.
RULES = {
    "A": (0, [], [0]),
    "A and B": (1, [], [0, 1]),
    "A or B": (2, [], [0, 1]),
    "A and B and C": (3, [], [0, 1, 2]),
    "A or B or C": (4, [], [0, 1, 2]),
    "A and (B or C)": (5, [0], [1, 2]),
    "A or (B and C)": (6, [0], [1, 2]),
    "(A or B) and C": (5, [2], [0, 1]),
    "(A and B) or C": (6, [2], [0, 1]),
    "two of three": (7, [], [0, 1, 2]),
}
KITS = pl.DataFrame(
    {
        "kit": ["strip", "cassette", "lab"],
        "sensitivity": [0.99, 0.97, 0.995],
        "specificity": [0.97, 0.995, 0.999],
        "price": [1.0, 3.0, 25.0],
    }
)
CHEAPEST = {"prevalence": 0.02, "dependence": 0.1, "minimize": "testing_cost", "cost": "price"}


def catalogue(seed, tests=9):
    """Small studies, so that there are perfect rates, ties and useless tests."""
    random = np.random.default_rng(seed)
    cases = random.choice([10, 40, 200], tests)
    controls = random.choice([20, 100, 800], tests)
    tp = random.binomial(cases, random.choice([0.3, 0.8, 0.95, 0.99], tests))
    tn = random.binomial(controls, random.choice([0.4, 0.9, 0.98, 0.995], tests))
    table = pl.DataFrame({"tp": tp, "fn": cases - tp, "fp": controls - tn, "tn": tn})
    return pl.concat([table[:-1], table[:1]]).with_columns(
        test=np.arange(tests),
        price=random.choice([0.0, 1, 1, 2.5, 7, 30], tests),
        maker=random.integers(0, 5, tests),
    )


def published(counts):
    return pp.score(counts, ["sensitivity", "specificity"], confidence=0.95).drop(CELLS)


SETTINGS = [(0.01, 0.0), (0.2, 0.15), (0.05, 1.0), (0.6, 0.0), (0.002, 0.5), (0.03, 0.05)]
WITH_LIMITS = ["sensitivity", "ppv", "npv", "testing_cost"]
FIGURES = [*WITH_LIMITS, "specificity", "youden", "mcc", "lr_negative", "apparent_prevalence"]


@functools.cache
def every_algorithm():
    """Every ordered algorithm of every catalogue, by `pp.algorithm` on a cross join."""
    tests = pl.concat(
        catalogue(seed).with_columns(seed=seed, prevalence=prevalence, dependence=dependence)
        for seed, (prevalence, dependence) in enumerate(SETTINGS)
    )
    parts = []
    for number, (rule, (family, alone, alike)) in enumerate(RULES.items()):
        letters = "ABC"[: len(alone + alike)]
        crossed = tests.select("seed", "prevalence", "dependence").unique()
        for letter in letters:
            own = pl.col(*CELLS, "test", "price", "maker").name.suffix(letter)
            crossed = crossed.join(tests.select("seed", own), on="seed")
        rows = pl.concat_list(f"test{letter}" for letter in letters)
        test = pp.algorithm(
            rule,
            {letter: pp.counts(**{cell: cell + letter for cell in CELLS}) for letter in letters},
            costs={letter: f"price{letter}" for letter in letters},
            dependence="dependence",
        ).at("prevalence")
        figures = crossed.filter(rows.list.n_unique() == len(letters)).select(
            "seed",
            *(getattr(test, name)() for name in FIGURES),
            *(test.interval(name) for name in WITH_LIMITS),
            rule=pl.lit(rule),
            rule_number=number,
            family=family,
            size=len(letters),
            rows=rows,
            alone=rows.list.get(alone[0]) if alone else rows.list.min(),
            has_one_maker_twice=pl.concat_list(f"maker{x}" for x in letters).list.n_unique()
            < len(letters),
        )
        parts.append(figures)
    return pl.concat(parts).with_columns(
        pl.col(f"{name}_interval").struct.field(end).alias(f"{name}_{end}")
        for name in WITH_LIMITS
        for end in ("lower", "upper")
    )


def brute_force(seed, call):
    def tied(name):
        return pl.col(name).round(13).round_sig_figs(11)

    found = every_algorithm().filter(pl.col("size") <= call["max_tests"], seed=seed)
    if call["distinct"]:
        found = found.filter(~pl.col("has_one_maker_twice"))
    cost = tied("testing_cost") if call["cost"] else pl.lit(0)
    found = found.with_columns(cost=cost, in_order=pl.col("rows").list.sort())
    by_row = [pl.col("rows").list.get(n, null_on_oob=True) for n in range(3)]
    found = found.sort("cost", "rule_number", *by_row)
    found = found.unique(["family", "in_order", "alone"], keep="first")
    for option, end, sign in (("at_least", "_lower", 1), ("at_most", "_upper", -1)):
        for name, bar in call[option].items():
            value = pl.col(name + end if call["confidence"] else name)
            found = found.filter(sign * (value - bar) >= -1e-13 * abs(bar))
    objective = tied(call["minimize"]) if "minimize" in call else -tied(call["maximize"])
    in_order = [pl.col("in_order").list.get(n, null_on_oob=True) for n in range(3)]
    keys = [objective, "cost", "size", -tied("youden"), "family", *in_order, "alone"]
    return found.filter(objective.is_not_null()).sort(keys).head(call["top"])


def random_call(random, seed):
    confidence = 0.95 if random.random() < 0.3 else None
    has_cost = random.random() < 0.8

    def usable(names):
        return [name for name in names if has_cost or name != "testing_cost"]

    call = {
        random.choice(["minimize", "maximize"]): str(random.choice(usable(FIGURES))),
        "at_least": {},
        "at_most": {},
        "cost": "price" if has_cost else None,
        "max_tests": int(random.choice([1, 2, 3, 3, 3, 3])),
        "distinct": "maker" if random.random() < 0.3 else None,
        "confidence": confidence,
        "shrink": False,
        "top": int(random.choice([1, 4, 10])),
    }
    for name in random.choice(usable(WITH_LIMITS if confidence else FIGURES), random.integers(3)):
        values = every_algorithm().filter(seed=seed)[name]
        is_floor = random.random() < (0.2 if name == "testing_cost" else 0.8)
        bar = float(f"{values.quantile(random.uniform(0.1, 0.9)):.4g}")
        call["at_least" if is_floor else "at_most"][str(name)] = bar
    return call


@pytest.fixture
def _small_steps(monkeypatch):
    """Make a search of nine tests prune, queue and run short of memory as a large one does."""
    monkeypatch.setattr(branch_and_bound, "_BATCH", 12)
    monkeypatch.setattr(branch_and_bound, "_FIRST_LEVEL", 1)
    monkeypatch.setattr(branch_and_bound, "_MOST_WAITING", 300)


@pytest.mark.usefixtures("_small_steps")
@pytest.mark.parametrize("seed", range(len(SETTINGS)))
def test_it_agrees_with_brute_force(seed):
    random = np.random.default_rng(seed)
    prevalence, dependence = SETTINGS[seed]
    for _ in range(10):
        call = random_call(random, seed)
        expected = brute_force(seed, call)
        with warnings.catch_warnings(record=True, action="always") as caught:
            found = pp.best_algorithms(
                catalogue(seed), prevalence=prevalence, dependence=dependence, label="test", **call
            )
        assert bool(caught) == expected.is_empty(), call
        found = found.drop_nulls("rank")
        rows = pl.concat_list(pl.col(PLACES).cast(pl.Int64)).list.drop_nulls()
        assert found.select("rule", rows).rows() == expected.select("rule", "rows").rows(), call
        compared = [name for name in found.columns if name in expected.columns]
        if not call["cost"]:
            compared = [name for name in compared if "cost" not in name]
        assert_frame_equal(found[compared], expected[compared], rel_tol=1e-9, abs_tol=1e-13)


@pytest.mark.usefixtures("_small_steps")
@pytest.mark.parametrize("seed", range(3))
def test_it_says_how_near_the_best_came(seed):
    bars = {"sensitivity": 0.999, "ppv": 0.99}
    misses = pl.max_horizontal(1 - pl.col(f"{name}_lower") / bar for name, bar in bars.items())
    nearest = every_algorithm().filter(seed=seed).sort(misses).row(0, named=True)
    prevalence, dependence = SETTINGS[seed]
    call = CHEAPEST | {"prevalence": prevalence, "dependence": dependence, "max_tests": 3}
    with pytest.warns(pp.PrevalenceWarning, match="no algorithm qualifies for prevalence") as said:
        found = pp.best_algorithms(
            catalogue(seed), at_least=bars, confidence=0.95, shrink=False, **call
        )
    assert found.select("prevalence", "rank", "rule").rows() == [(prevalence, None, None)]
    reached = re.findall(r"(\w+)_lower ([\d.e-]+) \(the bar is", str(said[0].message))
    miss = max(1 - float(value) / bars[name] for name, value in reached)
    assert miss == pytest.approx(pl.DataFrame([nearest]).select(misses).item(), abs=1e-5)


@pytest.mark.parametrize(
    ("dependence", "prevalence", "confidence"),
    [
        (0.3, 0.05, None),
        (0, 0.7, 0.95),
        (0.3, pl.select(prevalence=0.1, prevalence_lower=0.02, prevalence_upper=0.3), 0.95),
    ],
)
def test_no_algorithm_beats_the_bound_of_its_box_on_any_metric(dependence, prevalence, confidence):
    numbers = {"beta": 2, "target": 0.9, "threshold": 0.1, "apparent": 0.3, "fp": 5, "fn": 100}
    bars = {"testing_cost": 1}
    for name, entry in METRICS.items():
        if entry.range and entry.best:
            arguments = ", ".join(str(numbers[parameter]) for parameter in entry.required)
            bars[f"{name}({arguments})"] = 1
    goal = read_goal("testing_cost", None, bars, bars, confidence)
    unset = dict.fromkeys(["distinct", "label", "by", "columns"])
    options = TableOptions(
        prevalence=prevalence, cost="price", percent=False, shrink=False, strict=True, **unset
    )
    (problem,) = Candidates(catalogue(7, 64), goal, options).problems([dependence, dependence / 2])
    setting = problem.setting
    boxes = Boxes(setting.columns, [setting.columns["fnr"], setting.columns["fpr"]])
    compared = 0
    for family in families(3)[1 :: 3 if confidence else 1]:
        leaves = np.random.default_rng(0).integers(0, 64, (family.size, 1500))
        values = setting.figures(family, boxes.only_test(leaves), all_columns=False).values
        for (criterion, program), up in itertools.product(setting.formulas.bounds(family), (0, 2)):
            extreme = functools.partial(boxes.extreme, boxes.depth - up)
            bound = loss(criterion, setting.compute(program, leaves >> up, extreme)["bound"])
            found = loss(criterion, values[setting.formulas.goal.judged_column(criterion)])
            assert not ((found < bound) & ~np.isclose(found, bound, 1e-10, 1e-13)).any(), criterion
            compared += (found >= bound).sum()
    assert compared > 100_000


@pytest.mark.parametrize("grouping", [{"by": "test"}, {"covariate": "test"}])
def test_pooled_tests_keep_their_correlation(grouping):
    random = np.random.default_rng(0)
    shift = random.normal(0, 1, 18)
    tp, tn = (random.binomial(200, 1 / (1 + np.exp(-2 + sign * shift))) for sign in (1, -1))
    studies = pl.DataFrame({"test": list("ABC") * 6, "tp": tp, "fn": 200 - tp, "tn": tn})
    pooled = pp.pool(studies.with_columns(fp=200 - pl.col("tn")), **grouping)
    call = {"prevalence": 0.1, "dependence": 0.2, "maximize": "sensitivity", "confidence": 0.9}
    call["shrink"] = False
    best = pp.best_algorithms(pooled, at_least={"ppv": 0.15}, **call | {"top": 20})
    best = best.filter(rule="A and B").row(0, named=True)
    first, second = (pooled.filter(test=best[place]) for place in PLACES[:2])
    both = first.hstack(second.select(pl.all().name.suffix("_2")))
    test = pp.serial(pp.pooled(), pp.pooled(suffix="_2"), dependence=0.2).at(0.1)
    assert both.select(test.interval("ppv", confidence=0.9)).item() == pytest.approx(
        {"estimate": best["ppv"], "lower": best["ppv_lower"], "upper": best["ppv_upper"]}
    )


def test_clustered_rows_keep_their_wider_limits():
    row = pl.int_range(800)
    rows = pl.select(test=row // 400, patient=row // 4, truth=row // 4 % 4 == 0)
    rows = rows.with_columns(guess=pl.col("truth") ^ (pl.col("patient") % 7 == 0))
    call = {"prevalence": 0.1, "dependence": 0.1, "maximize": "ppv", "confidence": 0.95, "top": 1}
    call["shrink"] = False
    plain, clustered = (
        pp.best_algorithms(pp.evaluate(rows, "truth", predicted="guess", by="test", **how), **call)
        for how in ({}, {"cluster": "patient"})
    )
    assert clustered["ppv"].item() == pytest.approx(plain["ppv"].item())
    assert clustered["ppv_lower"].item() < plain["ppv_lower"].item() - 0.05


def test_one_test_has_the_figures_of_score_and_shrunk_rates_are_noted(caplog):
    shrunk = pp.shrink(catalogue(1))
    caplog.clear()
    found = pp.best_algorithms(shrunk, max_tests=1, confidence=0.95, label="test", **CHEAPEST)
    assert "shrunk" in caplog.text
    scored = pp.score(shrunk, ["sensitivity", "ppv"], prevalence=0.02, confidence=0.95)
    names = ["sensitivity", "sensitivity_lower", "ppv", "ppv_lower", "ppv_upper"]
    assert_frame_equal(found[names], scored[found["first"].cast(int)][names])


def test_a_table_with_evidence_is_shrunk_unless_that_is_turned_off(caplog):
    for tests in (catalogue(1), published(catalogue(1))):
        caplog.clear()
        found = pp.best_algorithms(tests, **CHEAPEST)
        assert caplog.text.count("shrunk") == 1
        for shrink in (True, False):
            assert_frame_equal(
                pp.best_algorithms(pp.shrink(tests), shrink=shrink, **CHEAPEST), found
            )
        as_studied = pp.best_algorithms(tests, shrink=False, max_tests=1, label="test", **CHEAPEST)
        rates = catalogue(1).select(pl.col("tp") / (pl.col("tp") + pl.col("fn"))).to_series()
        assert as_studied["sensitivity"].to_list() == pytest.approx(
            rates[as_studied["first"].cast(int)].to_list()
        )


@pytest.mark.parametrize(
    "tests",
    [
        KITS,
        catalogue(1).head(1),
        KITS.with_columns(pl.lit(None, pl.Int64).alias(cell) for cell in CELLS),
        pl.concat([KITS, catalogue(1).head(1)], how="diagonal"),
    ],
    ids=["bare rates", "one row", "no counts", "one row of counts"],
)
def test_a_table_that_cannot_be_shrunk_is_searched_as_it_is(tests, caplog):
    with warnings.catch_warnings(action="error"):
        found = pp.best_algorithms(tests, **CHEAPEST)
    assert not caplog.messages
    assert_frame_equal(found, pp.best_algorithms(tests, shrink=False, **CHEAPEST))


def test_a_rate_in_which_no_test_errs_is_left_with_a_warning():
    with pytest.warns(pp.PrevalenceWarning, match="the specificity is left as it is"):
        found = pp.best_algorithms(catalogue(1).with_columns(fp=0), **CHEAPEST)
    assert set(found["specificity"]) == {1}


def test_each_group_is_shrunk_as_it_would_be_alone():
    groups = [catalogue(1), catalogue(2), catalogue(3).head(1), KITS.drop("kit")]
    groups = [tests.with_columns(use=number) for number, tests in enumerate(groups)]
    with warnings.catch_warnings(action="error"):
        found = pp.best_algorithms(pl.concat(groups, how="diagonal"), by="use", **CHEAPEST)
    alone = pl.concat(pp.best_algorithms(tests, by="use", **CHEAPEST) for tests in groups)
    assert_frame_equal(found.drop(PLACES), alone.drop(PLACES), rel_tol=1e-3)


def test_no_fda_kit_is_perfect_by_luck(reference):
    tests = reference("data/fda_serology").filter("headline")
    call = {"prevalence": 0.005, "dependence": 0, "minimize": "testing_cost", "cost": 1, "top": 1}
    best = pp.best_algorithms(tests, at_least={"ppv": 0.99}, **call).row(0, named=True)
    assert best["rule"] == "A and B"
    assert best["ppv"] < 1


def test_each_group_in_each_scenario_is_its_own_search():
    tests = pl.concat([KITS.with_columns(use=pl.lit("b")), KITS[1:].with_columns(use=pl.lit("a"))])
    scenarios = pl.DataFrame({"region": ["coast", "mines"], "prevalence": [0.002, 0.2]})
    call = CHEAPEST | {"at_least": {"ppv": 0.9}, "top": 2}
    found = pp.best_algorithms(tests.lazy(), by="use", **call | {"prevalence": scenarios})
    assert found.columns == [
        *("use", "region", "prevalence", "rank", "rule", *PLACES),
        *("sensitivity", "specificity", "ppv", "npv", "testing_cost"),
    ]
    expected = [
        pp.best_algorithms(tests.filter(use=use), **call | {"prevalence": prevalence})
        for use in "ab"
        for prevalence in (0.002, 0.2)
    ]
    assert_frame_equal(found.drop("use", "region"), pl.concat(expected))
    own = tests.with_columns(p=pl.col("use").replace_strict({"a": 0.002, "b": 0.2}))
    by_column = pp.best_algorithms(own, by="use", **call | {"prevalence": "p"})
    assert_frame_equal(by_column.drop("use"), pl.concat([expected[0], expected[3]]))


def test_incomplete_rows_are_left_out_with_a_warning():
    more = pl.DataFrame(
        [("vague", None, 0.9, 0.1), ("unpriced", 1.0, 1.0, None)], KITS.schema, orient="row"
    )
    with pytest.warns(pp.PrevalenceWarning) as caught:
        found = pp.best_algorithms(pl.concat([more, KITS]), **CHEAPEST)
    assert [str(warning.message) for warning in caught] == [
        "1 row left out for lack of a sensitivity or a specificity: 'vague'",
        "1 row left out for lack of a cost: 'unpriced'",
    ]
    assert_frame_equal(found, pp.best_algorithms(KITS, **CHEAPEST))
    with pytest.warns(pp.PrevalenceWarning) as caught:
        found = pp.best_algorithms(pl.concat([more, KITS]), by="kit", **CHEAPEST)
    assert "kit 'vague', prevalence 0.02: all its tests were left out" in str(caught[-1].message)
    assert found["rank"].to_list() == [1, 1, 1, None, None]


def test_a_claim_that_could_not_be_shrunk_does_not_beat_the_shrunk_rows():
    studied = published(catalogue(1))
    claim = pl.DataFrame({"test": 99, "sensitivity": 1.0, "specificity": 1.0, "price": 1.0})
    with pytest.warns(pp.PrevalenceWarning, match="left as they are"):
        shrunk = pp.shrink(pl.concat([studied, claim], how="diagonal"))
    call = {"prevalence": 0.01, "dependence": 0.1, "maximize": "ppv", "label": "test"}
    with pytest.warns(pp.PrevalenceWarning, match="1 row left out .* shrinking needs: '99'"):
        found = pp.best_algorithms(shrunk, **call)
    assert_frame_equal(found, pp.best_algorithms(pp.shrink(studied), **call))
    mixed = pl.concat([studied, claim], how="diagonal")
    with pytest.warns(pp.PrevalenceWarning, match="`shrink=False` turns it off.*'99'") as caught:
        assert_frame_equal(pp.best_algorithms(mixed, **call), found)
    assert len(caught) == 1
    assert pp.best_algorithms(mixed, shrink=False, **call)["first"][0] == "99"


def test_a_row_that_is_alone_in_its_group_of_priors_is_still_searched():
    with pytest.warns(pp.PrevalenceWarning, match="no others"):
        shrunk = pp.shrink(catalogue(1), by=pl.col("test") == 0)
    assert pp.best_algorithms(shrunk, max_tests=1, **CHEAPEST).height == shrunk.height


def test_without_strict_an_invalid_row_is_left_out():
    more = pl.DataFrame(
        [("percent", 99.0, 0.9, 0.1), ("rebate", 1.0, 1.0, -1.0)], KITS.schema, orient="row"
    )
    with pytest.warns(pp.PrevalenceWarning, match="1 row left out") as caught:
        found = pp.best_algorithms(pl.concat([more, KITS]), strict=False, **CHEAPEST)
    assert len(caught) == 2
    assert_frame_equal(found, pp.best_algorithms(KITS, **CHEAPEST))


def test_a_test_never_confirms_itself():
    twice = pl.concat([KITS, KITS])
    call = {"prevalence": 0.02, "dependence": 0.1, "maximize": "ppv", "top": 1}
    with warnings.catch_warnings(action="error"):
        found = pp.best_algorithms(twice, label="kit", **call)
    assert found.select("first", "second").row(0) == ("cassette (row 2)", "lab (row 3)")
    with pytest.warns(pp.PrevalenceWarning, match="share a name, .*'lab'.* `label=`"):
        assert_frame_equal(pp.best_algorithms(twice, **call), found)


def test_a_column_of_groups_is_not_taken_for_the_names_of_the_tests():
    tests = KITS.with_columns(kit=pl.lit("for HIV"))
    with warnings.catch_warnings(action="error"):
        assert pp.best_algorithms(tests, by="kit", **CHEAPEST).height == 9


@pytest.mark.usefixtures("_small_steps")
@pytest.mark.parametrize("seed", range(2))
def test_shared_names_and_makers_rule_out_only_their_own_algorithms(seed):
    call = {"maximize": "youden", "at_least": {}, "at_most": {}, "confidence": None, "top": 1000}
    call |= {"cost": "price", "max_tests": 3, "distinct": "maker"}
    kits = pl.col("rows").list.eval(pl.element() // 2)
    expected = brute_force(seed, call).filter(kits.list.n_unique() == pl.col("size"))
    tests = catalogue(seed).with_columns(kit=pl.col("test") // 2)
    prevalence, dependence = SETTINGS[seed]
    found = pp.best_algorithms(
        tests, prevalence=prevalence, dependence=dependence, label="kit", shrink=False, **call
    )
    assert_frame_equal(*(each["rule", "youden", "testing_cost"] for each in (found, expected)))


@pytest.mark.parametrize("option", ["distinct", "label"])
@pytest.mark.parametrize(
    ("one", "other", "algorithms"),
    [
        ("Acme", "ACME ", 7),
        ("Bio Rad", "BioRad", 7),
        ("Bio\u00a0Rad", "Bio  Rad\u200b", 7),
        ("M\u00e9rieux", "ME\u0301RIEUX", 7),
        ("Gro\u00df", "GROSS", 7),
        ("Acme", "Acme 2", 9),
        (None, None, 9),
        ("", " ", 9),
    ],
)
def test_two_spellings_are_one_value_and_unknown_ones_are_not(option, one, other, algorithms):
    tests = KITS.with_columns(maker=pl.Series([one, other, "Other"]))
    assert pp.best_algorithms(tests, **{option: "maker"}, **CHEAPEST).height == algorithms


def test_equal_tests_do_not_make_it_try_every_algorithm(monkeypatch):
    judged = []
    judge = branch_and_bound.Search._judge

    def counting(search, family, tests):
        judged.append(tests.shape[1])
        judge(search, family, tests)

    monkeypatch.setattr(branch_and_bound.Search, "_judge", counting)
    tests = pl.concat([KITS[:1]] * 300).drop("kit")
    found = pp.best_algorithms(tests, prevalence=0.02, dependence=0.1, maximize="ppv", max_tests=3)
    assert found["third"].to_list() == [f"Row {row}" for row in range(3, 13)]
    assert sum(judged) < 20_000


def test_progress_ends_at_the_number_of_algorithms():
    steps = []

    @contextlib.contextmanager
    def progress(unit, find_total):
        yield steps.append
        assert (unit, find_total()) == ("algorithms", sum(steps))

    pp.best_algorithms(catalogue(0, 100), max_tests=3, progress=progress, **CHEAPEST)
    assert sum(steps) == 100 + 2 * 100 * 99 + 7 * 100 * 99 * 98
    assert min(steps) >= 0


@pytest.mark.parametrize(
    ("tests", "change", "message"),
    [
        (pl.concat([KITS] * 400), {"max_tests": 3}, "1,200 tests give .* give `max_tests=2`"),
        (KITS, {"max_tests": 4}, "must be 1, 2 or 3"),
        (KITS, {"top": 0}, "at least 1"),
        (KITS, {"maximize": "ppv"}, "give one of"),
        (KITS, {"minimize": "Price"}, "write 'testing_cost'"),
        (KITS, {"prevalence": pl.select(prevalence=0.1, Dependence=0.5)}, "same in every scenario"),
        (KITS, {"cost": None}, "name its column with `cost=`"),
        (KITS, {"cost": "kit"}, "cost .*'kit'"),
        (KITS, {"cost": -pl.col("price")}, "row index 0: cost .* not negative"),
        (KITS, {"at_least": {"ppv": 99}}, "divide by 100"),
        (KITS, {"at_least": {"chi_square": 1}}, "one study's own counts"),
        (KITS, {"at_least": {"fbeta(price)": 0.5}}, "must be numbers"),
        (KITS, {"at_least": {"ppv": 0.5}, "confidence": 0.95}, "every row lacks counts or"),
        (KITS, {"dependence": 30}, "dependence must be between 0 and 1"),
        (KITS, {"prevalence": None}, "give `prevalence=`"),
        (KITS, {"prevalence": "phi_e"}, "used at one prevalence"),
        (KITS, {"prevalence": pl.DataFrame({"prevalence": [0.1, None]})}, "is missing"),
        (KITS, {"prevalence": pl.DataFrame({"prevalence": [0.1]}).clear()}, "has no rows"),
        (KITS.clear(), {}, "the table has no rows"),
        (KITS.with_columns(sensitivity=90), {}, "row index 0: sensitivity"),
        (catalogue(0).with_columns(fp=-1), {}, "row index 0: fp"),
        (KITS, {"shrink": "no"}, "shrink"),
        (catalogue(0).drop("tn"), {}, "needs true negatives"),
    ],
)
def test_a_mistake_names_its_remedy(tests, change, message):
    with pytest.raises(pp.PrevalenceError, match=message):
        pp.best_algorithms(tests, **CHEAPEST | change)
