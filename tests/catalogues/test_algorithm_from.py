"""The search with positions, several ids and costs for each case, and its rows as algorithms."""

import numpy as np
import polars as pl
import pytest

import polars_prevalence as pp
from polars_prevalence._expressions.algorithm_paths import RULES
from tests.catalogues.test_best_algorithms import RULES as FAMILIES
from tests.catalogues.test_best_algorithms import catalogue

BY_CLASS = {"cases": 0.5, "controls": 0.1}


def kits(seed, tests):
    random = np.random.default_rng(seed)
    return catalogue(seed, tests).with_columns(
        pl.col("test").cast(pl.String),
        pl.col("price") + 0.1,
        antigen=random.integers(0, 4, tests),
        place=pl.Series(random.choice(["first", "later", " Later", "", ""], tests)),
    )


def brute_force(tests, figure):
    """That figure of every algorithm that is allowed, in its cheapest allowed order."""
    parts = []
    for rule in RULES:
        family, alone, alike = FAMILIES[rule]
        letters = "ABC"[: len(alone + alike)]
        crossed = pl.select(one=1)
        for letter in letters:
            banned = "later" if letter == "A" else "first"
            allowed = tests.filter(pl.col("place").str.to_lowercase().str.strip_chars() != banned)
            crossed = crossed.join(allowed.select(pl.all().name.suffix(letter)), how="cross")
        for name in ("maker", "antigen"):
            crossed = crossed.filter(
                pl.concat_list(name + x for x in letters).list.n_unique() == len(letters)
            )
        counts = {
            x: pp.counts(**{cell: cell + x for cell in ("tp", "fp", "fn", "tn")}) for x in letters
        }
        algorithm = pp.algorithm(
            rule, counts, costs={x: f"price{x}" for x in letters}, dependence=BY_CLASS
        ).at(0.05)
        parts.append(
            crossed.select(
                algorithm.ppv(),
                algorithm.testing_cost(),
                value=getattr(algorithm, figure)(),
                family=family,
                tests=pl.concat_list(f"test{x}" for x in letters).list.sort(),
                alone=f"test{letters[alone[0]]}" if alone else pl.lit(""),
            )
        )
    every = pl.concat(parts).sort("testing_cost").unique(["family", "tests", "alone"], keep="first")
    return every.filter(pl.col("ppv") >= 0.3)["value"].drop_nulls()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("figure", ["cost_per_case", "testing_cost", "sensitivity"])
def test_the_search_equals_brute_force(seed, figure):
    tests = kits(seed, 24)
    values = brute_force(tests, figure)
    options = {"prevalence": 0.05, "dependence": BY_CLASS, "cost": "price", "label": "test"}
    options |= {"distinct": ["maker", "antigen"], "position": "place", "at_least": {"ppv": 0.3}}
    for option in ("minimize", "maximize"):
        found = pp.best_algorithms(tests, max_tests=3, shrink=False, **options, **{option: figure})
        expected = values.sort(descending=option == "maximize").head(10)
        assert found[figure].to_list() == pytest.approx(expected.to_list(), rel=1e-9)


def test_positions_hold_without_costs_and_are_checked():
    tests = pl.DataFrame(
        {"kit": ["pcr", "x-ray"], "sens": 0.9, "spec": [0.99, 0.8], "at": ["later", "first"]}
    )
    options = {"prevalence": 0.05, "dependence": 0.1, "maximize": "ppv"}
    found = pp.best_algorithms(tests, position="at", **options)
    assert (set(found["first"]), found.height) == ({"x-ray"}, 3)
    with pytest.raises(pp.PrevalenceError, match="first, later or blank, got 'pcr'"):
        pp.best_algorithms(tests, position="kit", **options)


@pytest.mark.parametrize("kind", ["counts", "published", "pooled", "clustered"])
def test_a_row_as_an_algorithm_has_the_rows_figures(kind):
    tests = kits(3, 12).with_columns(disease=pl.int_range(12) % 2)
    kept = ["test", "price", "disease"]
    if kind == "published":
        tests = pp.score(tests, ["sensitivity", "specificity"], confidence=0.95).drop(
            "tp", "fp", "fn", "tn"
        )
    elif kind == "pooled":
        studies = pl.concat(tests.with_columns(pl.col("fn", "fp") + 2 * k + 1) for k in range(5))
        tests = pp.pool(studies.select(*kept, "tp", "fp", "fn", "tn"), by=kept)
    elif kind == "clustered":
        random = np.random.default_rng(0)
        rows = tests.select(kept).join(pl.select(id=pl.int_range(200) // 4), how="cross")
        y = random.random(rows.height) < 0.5
        rows = rows.with_columns(y=y, call=y ^ (random.random(rows.height) < 0.1))
        tests = rows.group_by(kept).agg(pp.labels("y", "call", cluster="id").cells())
    same = {"dependence": BY_CLASS, "label": "test", "cost": "price"}
    best = pp.best_algorithms(
        tests,
        prevalence=0.05,
        minimize="cost_per_case",
        confidence=0.9,
        by="disease",
        top=8,
        **same,
    )
    assert best["rule"].n_unique() > 1
    for row in best.unique(["disease", "rule"], maintain_order=True).iter_rows(named=True):
        algorithm = pp.algorithm_from(row, tests, **same).at(0.05)
        found = pl.select(algorithm.metrics(["ppv", "npv", "cost_per_case"], confidence=0.9)).item()
        assert found == pytest.approx({name: row[name] for name in found}, rel=1e-9)
        assert pl.select(algorithm.runs(row["first"])).item() == 1
    with pytest.raises(pp.PrevalenceError, match="has no test"):
        pp.algorithm_from(best.head(1), tests.with_columns(test=pl.col("test") + "x"), **same)


def test_the_command(command):
    kits(0, 9).write_csv("kits.csv")
    line = ["algorithms", "kits.csv", "-p", "5%", "--minimize", "cost_per_case", "--cost", "price"]
    line += [
        "--label",
        "test",
        "--position",
        "place",
        "--distinct",
        "maker",
        "--distinct",
        "antigen",
    ]
    options = {
        "label": "test",
        "position": "place",
        "distinct": ["maker", "antigen"],
        "cost": "price",
    }
    expected = pp.best_algorithms(
        kits(0, 9), prevalence=0.05, dependence=BY_CLASS, minimize="cost_per_case", **options
    )
    found = command(*line, "--dependence", "cases=0.5,controls=10%").frame
    assert found["cost_per_case"].to_list() == pytest.approx(expected["cost_per_case"].to_list())
    assert "each class" in command(*line, "--dependence", "cases=0.5", status=2).stderr
