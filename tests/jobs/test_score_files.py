"""`score_files`: scenarios, inputs that differ from each other, and mistakes in the call."""

from datetime import date
from pathlib import Path

import polars as pl
import pytest

import polars_prevalence as pp
from tests.files.storage.sample_files import TESTS, names_in, write_tests


@pytest.fixture
def run(command):
    def run(content, *options, name="t.csv", verb="score", status=0):
        Path(name).write_text(content, "utf-8")
        return command(verb, name, *options, status=status)

    return run


def test_scenarios_name_no_option_that_does_not_reach_them(run):
    def said(scenarios, **expected):
        Path("s.csv").write_text(scenarios)
        return run("sens,spec\n0.9,0.9\n", "--scenarios", "s.csv", **expected).stderr

    assert "separator ';'\n" in said("Region;Prevalence\nNord;0,02\n")
    doubtful = "Region;Prevalence per 100,000\nNord;200\nWest;1.500\n"
    assert "no such option applies to scenarios" in said(doubtful, status=1)


def test_a_prevalence_that_is_not_used_is_noted(run):
    assert "not taken as" in run("tp,fp,fn,tn,Prevalence in town\n7,1,3,19,0.02\n").stderr
    Path("other.csv").write_text("tp,fp,fn,tn\n7,1,3,19\n")
    table = "tp,fp,fn,tn,prevalence\n7,1,3,19,0.02\n"
    said = run(table, "other.csv", status=1).stderr
    assert "'other.csv': no prevalence column" in said
    assert "--column prevalence=" in said
    assert run(table, "other.csv", "--column", "prevalence=").frame["ppv"].to_list() == [7 / 8] * 2
    assert run(table, "other.csv", "-m", "youden").frame.height == 2


@pytest.mark.parametrize("output", ["x.parquet", "folder"])
def test_results_have_one_name_in_every_file(run, output):
    Path("own.csv").write_text("tp,fp,fn,tn,ppv\n3,1,1,5,theirs\n")
    run("tp,fp,fn,tn\n1,1,1,5\n", "own.csv", "-m", "ppv", "-o", output)
    scored = pp.scan(output).collect().sort("tp")
    assert scored["ppv", "ppv_scored"].rows() == [(None, 0.5), ("theirs", 0.75)]


def test_no_value_is_changed_to_fit_another_files_type(command):
    for name, value in (("a", 2**60 + 1), ("b", date(2021, 3, 4)), ("c", 0.5)):
        pl.select(id=value, sens=0.9, spec=0.9).write_parquet(f"{name}.parquet")
    assert pp.scan("*.parquet").collect()["id"].to_list() == [str(2**60 + 1), "2021-03-04", "0.5"]


def test_the_files_keep_their_order_however_their_columns_alternate(command):
    for number in range(20):
        columns = {"tp": number, "fp": 1, "fn": 1, "tn": 1} | ({"x": 0} if number % 2 else {})
        pl.select(**columns).write_parquet(f"{number:02}.parquet")
    scored = command("score", "*.parquet", "-m", "ppv").frame
    assert scored["tp"].to_list() == list(range(20))
    assert set(scored.columns) == {"tp", "fp", "fn", "tn", "x", "study_prevalence", "ppv"}


def test_columns_named_like_our_temporary_ones_are_kept(command):
    own = dict.fromkeys(("_ppinvalid", "_pp_invalid", "_pp__no_width"), 7)
    pl.select(tp=-1, fp=1, fn=1, tn=1, **own).write_parquet("t.parquet")
    summary = pp.score_files("t.parquet", "o.parquet", "ppv", strict=False)
    assert summary == pp.Summary(rows=1, invalid=1)
    assert pl.read_parquet("o.parquet").select(list(own)).row(0) == (7, 7, 7)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"inputs": 5}, "an input is the path"),
        ({"inputs": TESTS}, "got DataFrame.*use pp.score"),
        ({"inputs": TESTS.lazy()}, "got LazyFrame"),
        ({"inputs": ["tests.csv", None]}, "an input is the path"),
        ({"inputs": b"tests.csv"}, "got bytes"),
        ({"output": None}, "the output is a path"),
        ({"output": 5}, "the output is a path"),
        ({"metrics": 5}, "metric"),
        ({"metrics": [5]}, "metric"),
        ({"prevalence": object()}, "prevalence"),
        ({"scenarios": TESTS}, "give a table as `prevalence=`"),
        ({"scenarios": 5}, "an input is the path"),
        ({"progress": True}, "progress"),
        ({"scheduler": 5, "output": "folder"}, "scheduler"),
        ({"confidense": 0.95}, "unexpected keyword argument 'confidense'"),
        ({"columns": ["sens"]}, "columns"),
        ({"percent": 5}, "percent"),
        ({"header_row": "2"}, "header_row"),
        ({"separator": 5}, "separator"),
        ({"encoding": 5}, "encoding"),
        ({"numbers": [5]}, "numbers"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_wrong_type_is_a_prevalence_error_and_a_type_error(command, tmp_path, mistake, message):
    write_tests(tmp_path)
    with pytest.raises(pp.PrevalenceError, match=message) as raised:
        pp.score_files(**{"inputs": "tests.csv", "output": "o.csv", **mistake})
    assert isinstance(raised.value, TypeError)
    assert names_in(tmp_path) == ["tests.csv", "tests.parquet"]


@pytest.mark.parametrize(
    "mistake",
    [
        {"inputs": []},
        {"output": ""},
        {"confidence": "high"},
        {"method": ["log"], "confidence": 0.9},
        {"backend": 5},
        {"compression": None},
        {"prevalence": [0.1, "x"]},
        {"prevalence": {"a": 0.1}},
        {"sheet": 1.5, "format": "excel"},
    ],
    ids=str,
)
def test_any_other_mistake_is_a_prevalence_error(command, tmp_path, mistake):
    write_tests(tmp_path)
    with pytest.raises(pp.PrevalenceError):
        pp.score_files(**{"inputs": "tests.csv", "output": "o.csv", **mistake})


def test_faults_are_counted_where_only_some_files_can_have_them(command):
    Path("counts.csv").write_text("tp,fp,fn,tn\n8,1,2,9\n-1,1,2,9\n")
    Path("rates.csv").write_text("sens,sens_lower,sens_upper,spec\n0.9,0.92,0.99,0.9\n1,1,1,0.9\n")
    summary = pp.score_files("*.csv", "o.parquet", "fnr", confidence=0.95, strict=False)
    assert summary == pp.Summary(rows=4, invalid=1, outside_limits=1, no_width=1)


def test_a_command_that_only_checks_the_tests_does_not_speak_of_renamed_scores(run):
    rows = "tp,fn,fp,tn,sensitivity,ppv\n18,2,5,95,0.9,x\n40,10,1,99,0.8,x\n9,3,9,91,0.75,x\n"
    assert "already has" not in run(rows, verb="pool").stderr


def test_a_threshold_is_not_replaced_by_the_files_prevalence_beside_an_expression(tmp_path):
    (tmp_path / "t.csv").write_text("sensitivity,specificity,prevalence\n0.81,0.99,0.5\n")
    metrics = ["ppv", (2 * pl.col("prevalence")).alias("twice")]
    with pytest.warns(pp.PrevalenceWarning, match="'prevalence_scored'"):
        pp.score_files(tmp_path / "t.csv", tmp_path / "o.parquet", metrics, prevalence="phi_e")
    # The threshold is 0.1 / (0.9 + 0.1), and the PPV there is one minus the threshold.
    assert pl.read_parquet(tmp_path / "o.parquet")["ppv"].item() == pytest.approx(0.9)


def test_an_invalid_value_is_reported_under_the_files_own_header(run):
    table = "Sens (95% CI),Spec\n0.9 (0.8-0.95),0.9\n1.5 (0.8-0.95),0.9\n"
    said = run(table, "-p", "1%", status=1).stderr
    assert "(row 3 of the file): sensitivity (column 'Sens (95% CI)')" in said
