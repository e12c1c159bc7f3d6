"""The ``algorithms`` command."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp

KITS = pl.DataFrame(
    {
        "Kit": ["strip", "cassette", "lab", "card"],
        "Maker": ["x", "x", "y", "z"],
        "tp": [198, 97, 398, 30],
        "fn": [2, 3, 2, 0],
        "fp": [15, 3, 2, 0],
        "tn": [485, 597, 1998, 80],
        "Price": [1.25, 3.0, 25.0, 2.5],
    }
)
CHEAPEST = ["--dependence", "10%", "--minimize", "testing_cost", "--cost", "price"]
ARGUMENTS = {"dependence": 0.1, "minimize": "testing_cost", "cost": "Price"}


def assert_same(printed, expected):
    assert_frame_equal(printed.cast(expected.schema), expected)


def test_it_gives_what_the_function_gives(command):
    KITS.write_csv("kits.csv", separator=";", decimal_comma=True)
    bars = ["--at-least", "ppv=60%", "--at-most", "testing_cost=9", "--confidence", "0.95"]
    more = ["--max-tests", 3, "--distinct", "maker", "--top", 4, "--label", "kit"]
    result = command("algorithms", "kits.csv", "-p", "1%,5%", *CHEAPEST, *bars, *more)
    expected = pp.best_algorithms(
        pp.shrink(KITS),
        prevalence=[0.01, 0.05],
        at_least={"ppv": 0.6},
        at_most={"testing_cost": 9},
        confidence=0.95,
        max_tests=3,
        distinct="Maker",
        top=4,
        **ARGUMENTS,
    )
    assert expected["rank"].to_list() == [1, 2, 3, 4] * 2
    assert_same(result.frame, expected)
    assert "shrunk" in result.stderr


@pytest.mark.parametrize(
    ("flags", "prepare"),
    [
        (["--shrink"], pp.shrink),
        (["--no-shrink"], pl.DataFrame.clone),
        (["--shrink-by", "kind"], lambda tests: pp.shrink(tests, by="Kind")),
    ],
)
def test_the_ways_to_shrink(command, flags, prepare):
    tests = KITS.with_columns(Kind=pl.Series(list("aabb")))
    tests.write_csv("kits.csv")
    result = command("algorithms", "kits.csv", "-p", "1%", *CHEAPEST, *flags)
    expected = pp.best_algorithms(prepare(tests), prevalence=0.01, shrink=False, **ARGUMENTS)
    assert_same(result.frame, expected)


def test_bare_rates_and_a_shrunk_table_are_searched_as_they_are(command):
    rates = pp.score(KITS, ["sensitivity", "specificity"]).drop("tp", "fn", "fp", "tn")
    for tests, notes in ((rates, 0), (pp.shrink(KITS), 1)):
        tests.write_parquet("kits.parquet")
        result = command("algorithms", "kits.parquet", "-p", "1%", *CHEAPEST)
        assert len(result.stderr.splitlines()) == notes
        assert_same(result.frame, pp.best_algorithms(tests, prevalence=0.01, **ARGUMENTS))


def test_scenarios_groups_and_a_column_of_prevalences(command):
    tests = KITS.with_columns(pl.Series("Local (%)", [2, 2, 10, 30]))
    tests.write_csv("kits.csv")
    Path("regions.csv").write_text("region,prevalence\ncoast,0.5%\nmines,8%\n")
    regions = pl.DataFrame({"region": ["coast", "mines"], "prevalence": [0.005, 0.08]})
    command("algorithms", "kits.csv", "--scenarios", "regions.csv", *CHEAPEST, "-o", "out.parquet")
    expected = pp.best_algorithms(KITS, prevalence=regions, **ARGUMENTS)
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)
    result = command("algorithms", "kits.csv", "-p", "Local (%)", "--by", "maker", *CHEAPEST)
    own = pl.col("Local (%)") / 100
    assert_same(result.frame, pp.best_algorithms(tests, prevalence=own, by="Maker", **ARGUMENTS))


def test_no_strict_leaves_out_an_invalid_row(command):
    KITS.with_columns(pl.col("tp").replace(30, -30)).write_csv("kits.csv")
    call = ["algorithms", "kits.csv", "-p", "1%", *CHEAPEST]
    assert "--no-strict" in command(*call, status=1).stderr
    result = command(*call, "--no-strict")
    assert "1 row left out" in result.stderr
    assert set(result.frame["first"]) == set(KITS.head(3).to_series())


def test_it_says_when_nothing_qualifies(command):
    KITS.head(2).write_csv("kits.csv")
    goal = ["--minimize", "testing_cost", "--cost", 1, "--at-least", "ppv=0.999"]
    result = command(
        "algorithms", "kits.csv", "-p", "1%", "--dependence", 0.2, *goal, "--no-shrink"
    )
    assert "The nearest is 'A and B' of 'cassette', 'strip', with ppv 0.89" in result.stderr
    assert result.frame["rank"].to_list() == [None]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["-p", "1%", "--maximize", "ppv"], 2, "--dependence"),
        (["-p", "1%", *CHEAPEST, "--no-shrink", "--shrink-by", "Maker"], 2, "only one of"),
        (CHEAPEST, 2, "one of --prevalence and --scenarios"),
        (["-p", "1%", *CHEAPEST, "--at-least", "ppv=99"], 2, "divide by 100"),
        (["-p", "1%", *CHEAPEST[:4]], 2, "name its column with --cost"),
        (["-p", "1%", *CHEAPEST[:5], "fee"], 1, "fee"),
        (["-p", "1%", *CHEAPEST[:5], "Maker"], 1, "kits.csv"),
    ],
)
def test_a_mistake_names_its_remedy(command, arguments, status, message):
    KITS.write_csv("kits.csv")
    assert message in command("algorithms", "kits.csv", *arguments, status=status).stderr
