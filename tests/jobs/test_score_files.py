from datetime import date
from pathlib import Path

import polars as pl
import pytest

import polars_prevalence as pp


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
    said = run("tp,fp,fn,tn,prevalence\n7,1,3,19,0.02\n", "other.csv").stderr
    assert "'other.csv': no prevalence column" in said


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


def test_a_folder_says_what_it_skipped(run, command):
    Path("in").mkdir()
    Path("in/more.dat").touch()
    run("tp,fp,fn,tn\n1,1,1,5\n", name="in/t.csv")
    assert "skipped 'more.dat'" in command("score", "in").stderr
