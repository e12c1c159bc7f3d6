"""``score --shrink``, and shrunk tables in files."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_prevalence as pp
from polars_prevalence._evidence.catalogue import SHRUNK_NOTE
from tests.catalogues.test_shrink import CELLS, PRIORS, RATES, TESTS, published

ASKED = ("-p", "1%", "-m", "ppv")
WEIGHTED = TESTS.with_columns((pl.col(CELLS) * 3).name.suffix("_variance"))


def expected(table, **options):
    return pp.score(pp.shrink(table, **options), "ppv", prevalence=0.01)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("kind", ["counts", "limits", "mixed", "weighted", "pooled"])
def test_a_shrunk_table_survives_a_file(kind, suffix, command):
    table = {
        "counts": lambda: TESTS,
        "limits": lambda: published(TESTS),
        "mixed": lambda: pl.concat([TESTS[:15], published(TESTS[15:])], how="diagonal"),
        "weighted": lambda: WEIGHTED,
        "pooled": lambda: pp.pool(TESTS, by=pl.col("test") // 2),
    }[kind]()
    compared = [*PRIORS, "ppv"]
    wanted = expected(table)[compared]
    getattr(table, f"write_{suffix}")(f"plain.{suffix}")
    getattr(pp.shrink(table), f"write_{suffix}")(f"shrunk.{suffix}")

    scanned = pp.score(pp.scan(f"shrunk.{suffix}"), "ppv", prevalence=0.01)
    assert_frame_equal(scanned.collect()[compared], wanted)
    assert_frame_equal(expected(pp.scan(f"plain.{suffix}"))[compared], wanted)
    for arguments in ([f"shrunk.{suffix}"], [f"plain.{suffix}", "--shrink"]):
        result = command("score", *arguments, *ASKED)
        assert_frame_equal(result.frame[compared], wanted)
        assert result.stderr.count(SHRUNK_NOTE) == 1


def test_the_command_is_shrink_and_then_score(command):
    TESTS.write_parquet("tests.parquet")
    command("score", "tests.parquet", "--shrink-by", "catalogue", *ASKED, "-o", "out.parquet")
    assert_frame_equal(pl.read_parquet("out.parquet"), expected(TESTS, by="catalogue"))
    plain = command("score", "tests.parquet", *ASKED)
    assert "tp_prior" not in plain.frame
    assert not plain.stderr


@pytest.mark.parametrize("by", [None, "catalogue"])
def test_one_fit_covers_files_of_any_layout(by, command):
    TESTS[:10].write_parquet("a.parquet")
    TESTS[10:25].rename({"tp": "True positives"}).write_csv("b.csv", separator=";")
    in_percent = published(TESTS[25:]).with_columns(pl.col(pl.Float64) * 100)
    in_percent.rename({rate: f"{rate} (%)" for rate in RATES}).write_csv("c.csv")
    arguments = ["a.parquet", "b.csv", "c.csv", *(["--shrink-by", by] if by else ["--shrink"])]
    compared = [*PRIORS, "ppv"]
    wanted = expected(TESTS, by=by)[compared]
    assert_frame_equal(command("score", *arguments, *ASKED).frame[compared], wanted, rel_tol=1e-3)
    command("score", *arguments, *ASKED, "-o", "folder")
    written = pl.concat(
        pl.read_parquet(path)[compared] for path in sorted(Path("folder").glob("*.parquet"))
    )
    assert_frame_equal(written, wanted, rel_tol=1e-3)


def test_a_file_of_bare_rates_is_left_as_it_is_among_others(command):
    TESTS.write_csv("counts.csv")
    pl.DataFrame({"sens": 0.9, "spec": 0.9}).write_csv("rates.csv")
    result = command("score", "counts.csv", "rates.csv", "--shrink", *ASKED)
    assert result.frame["tp_prior", "ppv"].row(-1) == (None, pytest.approx(1 / 12))
    assert "the sensitivity of 1 row" in result.stderr
    assert "needs counts" in command("score", "rates.csv", "--shrink", status=1).stderr


def test_an_invalid_row_is_located_or_left_out_of_the_fit(command):
    text = TESTS.write_csv() + "0,99,-5,1,1,1\n"
    assert "row 42" in command("score", "-", "--shrink", stdin=text, status=1).stderr
    found = command("score", "-", "--shrink", "--no-strict", *ASKED, stdin=text).frame
    assert_frame_equal(found[:-1], expected(TESTS))
    assert found["ppv"][-1] is None


def test_mistakes_name_their_remedy(command):
    pp.shrink(TESTS).write_csv("shrunk.csv")
    assert "shrunk already" in command("score", "shrunk.csv", "--shrink", status=1).stderr
    TESTS.write_csv("tests.csv")
    error = command("score", "tests.csv", "--shrink-by", "maker", status=1).stderr
    assert "no column 'maker'" in error
