"""A row of totals among the studies is refused, whatever its label. The studies are synthetic."""

import polars as pl
import pytest

import polars_prevalence as pp
from polars_prevalence._studies.options import PoolOptions
from polars_prevalence._studies.study_table import read_studies
from tests.studies.simulation import CELLS, head_to_head, simulated, tables

STUDIES = simulated(9).with_columns(study=pl.format("s{}", pl.int_range(9)))


def with_total(studies, summed, place, **labels):
    total = summed.select(pl.sum(*CELLS), **{name: pl.lit(text) for name, text in labels.items()})
    return pl.concat([studies[:place], total, studies[place:]], how="diagonal")


def read(studies, by=None):
    return read_studies(studies.lazy(), by, None, PoolOptions(), reserved=())


@pytest.mark.parametrize(
    ("first", "end", "place", "words"),
    [
        (0, 9, 0, "the rows from 2 to 10"),
        (0, 9, 9, "the rows from 1 to 9"),
        (0, 9, 4, "the other rows from 1 to 10"),
        (2, 4, 4, "the rows from 3 to 4"),
        (2, 6, 2, "the rows from 4 to 7"),
        (1, 4, 9, "the rows from 2 to 4"),
        (7, 9, 0, "the rows from 9 to 10"),
    ],
)
def test_a_total_is_named_with_its_rows(first, end, place, words):
    studies = with_total(STUDIES, STUDIES[first:end], place, study="All adults")
    with pytest.raises(pp.PrevalenceError, match=f"row {place + 1} .*'All adults'.* of {words},"):
        pp.pool(studies)


@pytest.mark.parametrize("function", [pp.pool, pp.plot.forest, pp.plot.sroc])
@pytest.mark.parametrize("options", [{"by": "test"}, {"covariate": "test", "study": "study"}])
def test_a_total_of_one_test_is_found_among_the_rows_of_another(function, options):
    mixed = head_to_head(4).sort("study")
    studies = with_total(mixed, mixed.filter(test="A"), 8, study="Combined", test="A")
    with pytest.raises(pp.PrevalenceError, match=r"row 9 .* rows of its group from 1 to 7"):
        function(studies.lazy(), **options)


def test_a_total_may_include_studies_that_are_left_out():
    studies = pl.concat([tables((30, 4, 0, 0), (None, None, 2, 50)), simulated(3)])
    with (
        pytest.warns(pp.PrevalenceWarning, match="left out 2 rows"),
        pytest.raises(pp.PrevalenceError, match="row 1 "),
    ):
        pp.pool(with_total(studies, studies, 0))


def test_a_real_study_that_matches_can_be_marked():
    studies = with_total(STUDIES, STUDIES[:2], 2, study="Real")
    marked = studies.with_columns(not_a_total=pl.col("study") == "Real")
    assert pp.pool(marked)["studies"].item() == 10
    with pytest.raises(pp.PrevalenceError, match="row 11 "):  # the other rows are still checked
        pp.pool(with_total(marked, marked, 10))


def test_a_repeated_study_is_no_total():
    assert pp.pool(tables(*[(40, 10, 5, 95)] * 3))["studies"].item() == 3


def test_a_total_is_found_in_a_long_table():
    studies = simulated(50_000)
    read(studies)
    with pytest.raises(pp.PrevalenceError, match=r"row 30001 .* from 101 to 30000"):
        read(with_total(studies, studies[100:30_000], 30_000))


@pytest.mark.parametrize("most_people", [5, 10, 20])
def test_tiny_studies_seldom_match_by_chance(most_people):
    read(simulated(300, people=(1, most_people + 1)))


def test_no_real_review_is_refused(reference):
    for name, by in [("pooling_studies", "review"), ("covariate_studies", "dataset")]:
        studies = reference(f"data/{name}")
        assert read(studies, by).rows["usable"].all()
        for review in studies.partition_by(by):
            read(review)
