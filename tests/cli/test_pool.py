"""The ``pool`` command gives what `pool` and then `score` give."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.studies.simulation import head_to_head

STUDIES = head_to_head(5).with_columns(dose=pl.int_range(10) / 2)


def test_pool_is_pp_pool_and_then_pp_score(command):
    studies = pl.DataFrame(
        {"Kit": list("aaabbb"), "tp": [18, 40, 9, 30, 22, 51], "fn": [2, 9, 3, 1, 4, 2]}
    ).with_columns(fp=pl.Series([5, 1, 9, 20, 8, 11]), tn=100)
    studies.write_csv("studies.csv", separator=";")
    expected = pp.pool(studies, by="Kit").pipe(pp.score, "ppv", prevalence=0.02, confidence=0.95)
    command("pool", "studies.csv", "--by", "kit", "-p", "2%", "-m", "ppv", "-o", "x.parquet")
    assert_frame_equal(pl.read_parquet("x.parquet"), expected)
    command("pool", "studies.csv", "--by", "kit", "-o", "pooled.csv")
    again = command("score", "pooled.csv", "-p", "2%", "-m", "ppv", "--confidence", "0.95").frame
    assert_frame_equal(again["ppv", "ppv_lower"], expected["ppv", "ppv_lower"])


@pytest.mark.parametrize("verb", [["pool"], ["report", "--by", "test", "-o", "page.html"]])
def test_a_total_is_refused_and_a_real_study_can_be_marked(command, verb):
    lines = ["Ames,A,60,9,11,170", "Bell,A,20,5,2,90", "Cole,A,40,4,9,80", "Dunn,A,31,7,3,66"]
    plain = "\n".join(["study,test,tp,fp,fn,tn", *lines])
    said = command(verb[0], "-", *verb[1:], stdin=plain, status=1).stderr
    assert "'Ames, A': tp 60" in said
    assert "add a column 'not_a_total'" in said
    marks = ["not_a_total", "TRUE", "", "", ""]
    marked = "\n".join(map(",".join, zip(plain.splitlines(), marks, strict=True)))
    result = command(verb[0], "-", *verb[1:], stdin=marked)
    if verb == ["pool"]:
        assert result.frame["studies"].item() == 4


def test_pool_can_go_on_without_an_invalid_study(command):
    studies = "tp,fp,fn,tn\n18,5,2,90\n40,1,9,80\n-9,9,3,70\nmany,1,1,1\n"
    assert "--no-strict" in command("pool", "-", stdin=studies, status=1).stderr
    assert command("pool", "-", "--no-strict", stdin=studies).frame["cases"].item() == 69


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--covariate Test --study study", {"covariate": "test", "study": "study"}),
        (
            "--covariate test --at B --variances separate --quantile normal",
            {"covariate": "test", "at": "B", "variances": "separate", "quantile": "normal"},
        ),
        ("--covariate dose --at 1,2.5", {"covariate": "dose", "at": [1, 2.5]}),
        ("--covariate prevalence --at 45%,0.5", {"covariate": "prevalence", "at": [0.45, 0.5]}),
        ("--model fixed", {"model": "fixed"}),
    ],
)
def test_the_model_s_options_and_a_saved_result(command, flags, options):
    STUDIES.write_csv("studies.csv", separator=";", decimal_comma=True)
    pooled = pp.pool(STUDIES, **options)
    expected = pp.score(pooled, "dor", confidence=0.95)
    command("pool", "studies.csv", *flags.split(), "-m", "dor", "-o", "x.parquet")
    assert_frame_equal(pl.read_parquet("x.parquet"), expected)
    pooled.write_csv("pooled.csv")
    again = command("score", "pooled.csv", "-m", "dor", "--confidence", "0.95").frame
    assert_frame_equal(again["dor", "dor_lower"], expected["dor", "dor_lower"])


def test_a_covariate_of_numbers_is_a_trend_unless_they_are_codes(command):
    coded = STUDIES.with_columns(kit=(pl.col("test") == "B").cast(pl.Int8) + 1)
    coded.write_csv("studies.csv")
    trend = command("pool", "studies.csv", "--covariate", "kit")
    assert trend.stderr.count("'kit' is read as numbers") == 1
    assert trend.frame["kit"].to_list() == [1, 1.5, 2]
    levels = command("pool", "studies.csv", "--covariate", "kit", "--levels", "--at", "2").frame
    assert levels.select("kit", "studies").rows() == [(2, 5), (1, 5)]


def test_a_covariate_may_be_written_with_exponents(command):
    STUDIES.write_csv("studies.csv", float_scientific=True)
    found = command("pool", "studies.csv", "--covariate", "dose").frame
    assert found["dose"].to_list() == [1.125, 2.25, 3.375]


def test_a_word_among_a_covariate_s_numbers_is_reported(command):
    STUDIES.with_columns(pl.col("dose").cast(pl.String).replace("1.5", "high")).write_csv("s.csv")
    assert "'high'" in command("pool", "s.csv", "--covariate", "dose", status=1).stderr
    lenient = command("pool", "s.csv", "--covariate", "dose", "--no-strict")
    assert "left out 1 row without a value of the covariate" in lenient.stderr


def test_a_prevalence_in_percent_becomes_a_fraction(command):
    STUDIES.with_columns((pl.col("dose") + 1).alias("Prevalence (%)")).write_csv("studies.csv")
    found = command("pool", "studies.csv", "--covariate", "Prevalence (%)", "--at", "2%").frame
    given = STUDIES.with_columns(prevalence=(pl.col("dose") + 1) / 100)
    expected = pp.score(pp.pool(given, covariate="prevalence", at=0.02), "ppv")
    assert_frame_equal(found["prevalence", "ppv"], expected["prevalence", "ppv"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--at 1", "name it with --covariate"),
        ("--covariate dose --at soon", "--at must be one or more finite numbers"),
        ("--covariate dose --variances separate", "--variances separate needs levels"),
    ],
)
def test_mistakes(command, flags, message):
    STUDIES.write_csv("studies.csv")
    result = command("pool", "studies.csv", *flags.split(), status=2)
    assert message in result.stderr


@pytest.mark.parametrize("flags", [(), ("--by", "site"), ("--covariate", "site")])
def test_a_header_alone_is_an_error(command, tmp_path, flags):
    (tmp_path / "none.csv").write_text("tp,fp,fn,tn,site\n")
    assert "no rows under the header" in command("pool", "none.csv", *flags, status=1).stderr
