"""`percent=` is about columns, and `prevalence=` has one meaning by every route."""

from pathlib import Path

import polars as pl
import polars.selectors as cs
import pytest

import polars_prevalence as pp

pytestmark = pytest.mark.filterwarnings("error")

TEST = pl.DataFrame({"test": ["A"], "sensitivity": 0.9, "specificity": 0.95, "local": 0.5})
IN_PERCENT = {"percent": ["prevalence"]}
# Of 2,000 people at 50%, 900 and 50 test positive. Of 200,000 at 0.5%, 900 and 9,950 do.
PPV_AT_HALF = pytest.approx(900 / 950)
PPV_AT_HALF_A_PERCENT = pytest.approx(900 / 10_850)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def by_score(prevalence, **options):
    return pp.score(TEST, "ppv", prevalence=prevalence, **options)["ppv"].item()


def by_score_files(prevalence, **options):
    TEST.write_parquet("tests.parquet")
    pp.score_files("tests.parquet", "scores.csv", "ppv", prevalence=prevalence, **options)
    return pl.read_csv("scores.csv")["ppv"].item()


def by_search(prevalence, **options):
    goal = {"maximize": "ppv", "dependence": 0, "max_tests": 1}
    return pp.best_algorithms(TEST, prevalence=prevalence, **goal, **options)["ppv"].item()


def by_intervals(prevalence, **options):
    return pp.plot.intervals(TEST, prevalence=prevalence, **options).data["value"].item()


def by_evaluate(prevalence):
    rows = pl.DataFrame({"y": [1] * 10 + [0] * 20, "call": [1] * 9 + [0] * 20 + [1]})
    return pp.evaluate(rows, "y", predicted="call", prevalence=prevalence)["ppv"].item()


TAKE_SCENARIOS = [by_score, by_score_files, by_search]


@pytest.mark.parametrize("route", [*TAKE_SCENARIOS, by_intervals])
def test_a_number_or_a_computed_expression_is_a_fraction(route):
    for prevalence in (0.5, pl.lit(0.5), pl.col("local") * 1):
        assert route(prevalence, **IN_PERCENT) == PPV_AT_HALF
    with pytest.raises(pp.PrevalenceError, match="between 0 and 1, got 2"):
        route(2, **IN_PERCENT)


@pytest.mark.parametrize("route", [*TAKE_SCENARIOS, by_intervals])
@pytest.mark.parametrize("column", ["local", pl.col("local"), cs.starts_with("loc")], ids=str)
def test_percent_applies_to_a_column_however_it_is_picked(route, column):
    assert route(column) == PPV_AT_HALF
    assert route(column, **IN_PERCENT) == PPV_AT_HALF_A_PERCENT


@pytest.mark.parametrize("route", TAKE_SCENARIOS)
def test_a_list_holds_fractions_and_a_frame_of_scenarios_has_a_column(route):
    scenarios = pl.DataFrame({"prevalence": [0.5]})
    assert route([0.5], **IN_PERCENT) == PPV_AT_HALF
    assert route(scenarios) == PPV_AT_HALF
    assert route(scenarios, **IN_PERCENT) == PPV_AT_HALF_A_PERCENT
    headed = scenarios.rename({"prevalence": "Prevalence (%)"})
    assert route(headed, **IN_PERCENT) == PPV_AT_HALF_A_PERCENT


@pytest.mark.parametrize(
    "column", ["Prevalence (%)", pl.col("Prevalence (%)"), cs.starts_with("P")], ids=str
)
def test_a_files_column_has_the_unit_of_its_header_however_it_is_picked(column):
    Path("tests.csv").write_text("sens,spec,Prevalence (%)\n0.9,0.95,0.5\n")
    pp.score_files("tests.csv", "scores.csv", "ppv", prevalence=column)
    assert pl.read_csv("scores.csv")["ppv"].item() == PPV_AT_HALF_A_PERCENT


def test_a_file_of_scenarios_is_read_as_a_frame_is():
    Path("places.csv").write_text("prevalence\n0.5\n")
    assert by_score_files(None, scenarios="places.csv") == PPV_AT_HALF
    assert by_score_files(None, scenarios="places.csv", **IN_PERCENT) == PPV_AT_HALF_A_PERCENT


@pytest.mark.parametrize("route", [*TAKE_SCENARIOS, by_evaluate])
def test_every_route_refuses_the_same_mistakes(route):
    assert route([0.5]) == PPV_AT_HALF
    for prevalence, complaint in (
        ([], "one or more numbers"),
        ([0.5, "local"], "one or more numbers"),
        (True, "must be a number"),
        (pl.DataFrame({"share": [0.5]}), "need a 'prevalence' column"),
        (pl.DataFrame({"Prevalence (%)": [0.5]}), "states a unit"),
    ):
        with pytest.raises(pp.PrevalenceError, match=complaint):
            route(prevalence)


def test_the_other_functions_and_the_command_take_a_fraction_too(command):
    options = {"prevalence": 0.5, **IN_PERCENT}
    assert "at 50% prevalence" in pp.plot.people(TEST, **options).title.text
    assert pp.summary_of_findings(TEST, **options)["50%"][0] == "450"
    pp.report(TEST, "page.html", **options)
    assert '"prevalence":0.5' in Path("page.html").read_text(encoding="utf-8")
    TEST.write_csv("tests.csv")
    result = command("score", "tests.csv", "-p", "0.5", "--percent-in", "prevalence", "-m", "ppv")
    assert (result.frame["ppv"].item(), result.stderr) == (PPV_AT_HALF, "")
