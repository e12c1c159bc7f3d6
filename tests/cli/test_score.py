"""The score command gives what `pp.score` does, and one clear line for a mistake."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from tests.files.storage.sample_files import TESTS, names_in, write_many, write_tests


@pytest.fixture(autouse=True)
def _inputs(tmp_path):
    write_tests(tmp_path)


@pytest.mark.parametrize("source", ["tests.csv", "tests.parquet", "-"])
def test_score_is_pp_score(command, source):
    result = command("score", source, "--prevalence", "0.001,1%", stdin=TESTS.write_csv())
    assert_frame_equal(
        result.frame, pp.score(TESTS, prevalence=[0.001, 0.01]).cast({"regime": pl.String})
    )
    assert not result.stderr


def test_the_fda_tables(command, reference_folder, reference):
    command(
        "score",
        reference_folder / "data" / "fda_serology.csv",
        "--prevalence",
        "5%",
        "-o",
        "s.parquet",
    )
    scored, expected = (
        pl.read_parquet("s.parquet"),
        pp.score(reference("data/fda_serology"), prevalence=0.05),
    )
    assert scored.height == 322
    assert_frame_equal(scored[:, 9:], expected[:, 9:])


def test_options(command):
    Path("t.csv").write_text("Se,Sp,Local %,prevalence,seen\n90,95,1,junk,22%\n")
    names = ["--column", "sensitivity=Se", "--column", "specificity=Sp", "--percent"]
    asked = "ppv,headroom(fbeta,beta=2),true_prevalence(seen)"
    frame = command("score", "t.csv", *names, "-p", "Local %", "-m", asked).frame
    assert frame.columns[5:] == ["ppv", "headroom_fbeta_2", "true_prevalence_seen"]
    assert frame.select("Se", "ppv", "true_prevalence_seen").row(0) == pytest.approx(
        (90, 2 / 13, 0.2)
    )
    at_threshold = command("score", "tests.csv", "-p", "phi_n").frame
    assert at_threshold["npv"].to_list() == pytest.approx(at_threshold["phi_n"].to_list())
    Path("s.csv").write_text("region;Prevalence (%)\n007;1\nsouth;50\n")
    crossed = command("score", "tests.csv", "--scenarios", "s.csv", "-m", "ppv").frame
    assert crossed.row(0)[3:] == ("007", 0.01, pytest.approx(2 / 13))


def test_limits_and_decisions(command):
    Path("t.csv").write_text("sensitivity,specificity\n90.0% (27/30),100% (80/80)\n")
    asked = "sensitivity,ppv,verdict(ppv,at_least=80%)"
    result = command(
        "score", "t.csv", "-p", "5%", "--confidence", "95%", "--method", "bounds", "-m", asked
    )
    assert result.frame.select("ppv_lower", "ppv_verdict").row(0) == (
        pytest.approx(0.461, abs=5e-4),
        "uncertain",
    )
    assert not result.stderr
    Path("t.csv").write_text(
        "sens,sens_lower,sens_upper,spec\n0.9,0.92,0.99,0.9\n0.9,0.8,0.95,0.9\n"
    )
    result = command("score", "t.csv", "--confidence", "0.95", "-m", "fnr")
    assert result.frame["fnr_upper"].to_list() == [None, pytest.approx(0.2)]
    assert "outside their own limits: 1." in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("absent.csv", 1, "absent.csv: no such file"),
        ("tests.csv -p 5", 2, "write 5%"),
        ("tests.csv -p 0,5%", 2, "write 0.5% with a decimal point"),
        ("tests.csv -p 0.1,high", 2, "give numbers"),
        ("tests.csv -p local", 1, "no column 'local'"),
        ("tests.csv -m ppv", 1, "--prevalence"),
        ("tests.csv -m pvv", 2, "Did you mean"),
        ("tests.csv --confidence 95", 2, "give 0.95"),
        ("tests.csv --method log", 2, "--confidence 0.95"),
        ("tests.csv --method best --confidence 0.9", 2, "wilson"),
        ("tests.csv --column se=x", 2, "not a role"),
        ("tests.csv --percent-in tp", 2, "cannot be a percentage"),
        ("tests.csv --decimal x", 2, "--decimal must be"),
        ("tests.csv --header-row 0", 2, "counted from 1"),
        ("tests.csv --scheduler local", 2, "give a folder"),
        ("tests.csv --column Se", 2, "ROLE=NAME"),
        ("tests.csv --encoding klingon", 2, "unknown encoding"),
        ("tests.csv --scenarios tests.parquet", 1, "'prevalence' column"),
        ("tests.csv -o out.txt", 2, "extension"),
        ("tests.csv -o absent/out.csv", 1, "does not exist"),
        ("tests.csv -o out.parquet --compression rar", 2, "zstd"),
        ("tests.csv -o tests.csv", 1, "the input"),
        ("tests.csv -o .", 1, "the input"),
    ],
)
def test_mistakes(command, tmp_path, arguments, status, message):
    assert message in command("score", *arguments.split(), status=status).stderr
    assert names_in(tmp_path) == ["tests.csv", "tests.parquet"]


@pytest.mark.parametrize("name", ["big.parquet", "big.csv"])
def test_an_invalid_value_stops_the_run_and_loses_nothing(command, process, tmp_path, name):
    row = pl.int_range(pl.len())
    write_many(
        tmp_path / name, 600_000, fp=pl.when(row.is_in([499_999, 550_000])).then(-4).otherwise(3)
    )
    (tmp_path / "out.parquet").write_text("earlier")
    before = names_in(tmp_path)
    run = process("score", "tests.csv", name, "-p", "1%,2%", "-o", "out.parquet", text=True)
    error = run.communicate()[1]
    assert (run.returncode, error.count("\n")) == (1, 1)
    assert all(
        part in error for part in (name, "row 500000", "column 'fp'", "got -4.0", "--no-strict")
    )
    assert (names_in(tmp_path), (tmp_path / "out.parquet").read_text()) == (before, "earlier")
    result = command(
        "score", name, "-p", "1%,2%", "-m", "specificity", "--no-strict", "-o", "out.parquet"
    )
    assert "2 rows had an invalid value" in result.stderr
    assert pl.read_parquet("out.parquet")["specificity"].null_count() == 4


def test_a_bare_percentage_names_the_flag_and_unreadable_cells_are_counted(command):
    Path("t.csv").write_text("Title\nsens,spec\n0.9,0.9\n\n95,0.9\n")
    error = command("score", "t.csv", status=1).stderr
    assert all(part in error for part in ("data row 2 (row 5 of the file)", "got 95", "--percent"))
    Path("t.csv").write_text("sens,spec\n0.9,0.9\n95,0.9\nabc,0.9\n")
    result = command("score", "t.csv", "--no-strict", "-m", "youden")
    assert result.frame.select("sens", pl.col("youden").is_null()).rows() == [
        ("0.9", False),
        ("95", True),
        ("abc", True),
    ]
    assert "2 rows had an invalid value" in result.stderr
    assert result.frame.columns == ["sens", "spec", "youden"]


def test_a_row_voided_by_a_cell_that_no_metric_reads_is_counted(command):
    result = command("score", "-", "-m", "ppv", "--no-strict", stdin="tp,fp,fn,tn\n90,5,-99,95\n")
    assert (result.frame["ppv"].item(), result.stderr[:15]) == (None, "note: 1 row had")


def test_a_threshold_column_from_an_earlier_run_is_read_as_the_prevalence(command, tmp_path):
    (tmp_path / "tests.csv").write_text("sensitivity,specificity\n0.81,0.99\n")
    command("score", "tests.csv", "-m", "phi_e", "-o", "once.csv")
    # The threshold is 0.1 / (0.9 + 0.1), and the PPV there is one minus the threshold.
    for name in ("tests.csv", "once.csv"):
        scored = command("score", name, "-p", "phi_e", "-m", "ppv").frame
        assert scored["ppv"].item() == pytest.approx(0.9)


def test_two_values_for_an_option_that_takes_one_are_refused(command, tmp_path):
    (tmp_path / "t.csv").write_text("sensitivity,specificity\n0.9,0.9\n")
    said = command("score", "t.csv", "-o", "a.csv", "--output=b.csv", status=2).stderr
    assert "--output takes one value, but got 'a.csv', 'b.csv'" in said
    assert "not both" in command("score", "t.csv", "--percent", "--no-percent", status=2).stderr
    assert not list(tmp_path.glob("[ab].csv"))
    command("score", "t.csv", "-o", "a.csv", "-o", "a.csv", "-m", "fnr", "-m", "fpr")
    assert pl.read_csv(tmp_path / "a.csv").columns[-2:] == ["fnr", "fpr"]


@pytest.mark.parametrize("bound", ["npv>=0.9", "npv > 0.9", "npv<=0.9"])
def test_a_bound_with_a_comparison_sign_is_corrected(command, bound):
    said = command("algorithms", "t.csv", "--dependence", "0", "--at-least", bound, status=2).stderr
    assert "write npv=0.9" in said
