"""Reading a table of tests under fixed names, as the charts and the report do."""

import polars as pl
import pytest

import polars_prevalence as pp
from polars_prevalence._catalogues.named_tests import read_tests, read_tests_at

KITS = pl.DataFrame(
    {
        "kit": ["a", "a", "b", "b", "c", "c", "d", None],
        "year": [2020, 2021, 2020, 2021, 2020, 2020, 2020, 2020],
        "sample": ["nasal", "saliva", *["nasal"] * 6],
        "sens": 0.9,
        "fpr": 0.1,
    }
)
ROLES = {"specificity": 1 - pl.col("fpr")}


def test_tests_of_one_name_are_told_apart_by_words_then_numbers_then_rows():
    tests, note = read_tests(KITS, "kit", ROLES, False).first(8)
    assert note == ""
    assert tests.frame.collect()["test"].to_list() == [
        *("a (nasal)", "a (saliva)", "b (year 2020)", "b (year 2021)"),
        *("c (row 5)", "c (row 6)", "d", "Row 8"),
    ]


def test_control_characters_become_spaces_and_the_labels_stay_distinct():
    kits = KITS.head(2).with_columns(
        kit=pl.Series(["a\x0bb", "a b"]), sample=pl.col("sample") + "\x01swab"
    )
    tests, _ = read_tests(kits, "kit", ROLES, False).first(2)
    assert tests.frame.collect()["test"].to_list() == ["a b (nasal swab)", "a b (saliva swab)"]


def test_a_covariate_named_prevalence_names_the_pooled_rows():
    studies = pl.DataFrame(
        {
            "tp": [40, 45, 38, 47, 30, 44],
            "fn": [10, 5, 12, 3, 20, 6],
            "fp": [5, 12, 3, 20, 4, 9],
            "tn": [95, 88, 97, 80, 96, 91],
            "prevalence": [0.1, 0.2, 0.15, 0.3, 0.05, 0.25],
        }
    )
    pooled = pp.pool(studies, covariate="prevalence", at=[0.1, 0.2], model="fixed")
    tests, _ = read_tests(pooled, None, None, False).first(2)
    assert tests.frame.collect()["test"].to_list() == ["prevalence 0.1", "prevalence 0.2"]


def test_results_in_words_are_not_taken_for_names():
    counts = pl.DataFrame({"tp": [90, 50], "fn": [10, 50], "fp": [1, 20], "tn": [999, 80]})
    scored = pp.score(counts, ["regime", "verdict(ppv, at_least=0.5)"], prevalence=0.1)
    tests, _ = read_tests(scored, None, None, False).first(2)
    assert tests.frame.collect()["test"].to_list() == ["Row 1", "Row 2"]


def test_labels_roles_and_the_prevalence_may_be_expressions():
    label = [pl.col("kit").str.to_uppercase(), "year"]
    tests, prevalence = read_tests_at(KITS, pl.col("fpr") * 5, label, ROLES, False)
    first = tests.score(["ppv"], prevalence).collect().row(0, named=True)
    assert (first["name"], first["ppv"]) == ("A, 2020", pytest.approx(0.9))
    assert list(tests.about.values()) == ["sample", "fpr"]
