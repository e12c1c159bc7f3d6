"""A table whose rows would all be null gets a word on why, and advice that does not empty it."""

import polars as pl
import pytest

import polars_prevalence as pp


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("sens,spec,PPA,NPA\n,,7/10,19/20\n", "numbers in 'PPA', 'NPA'"),
        ("id,sens,spec,a,b\nx,NR,NR,0.7,95%\n", "numbers in 'a', 'b'"),
        ("sens,spec\n0.7,\n,0.9\n", "all of 'sens', 'spec'"),
        ("tp,fp,fn,tn\n7,1,3,n/a\n", "all of 'tp', 'fp', 'fn', 'tn'"),
    ],
)
def test_no_row_can_be_scored(run, content, advice):
    result = run(content, "-p", "10%", "-m", "ppv")
    assert result.frame["ppv"].is_null().all()
    assert "no row can be scored" in result.stderr
    assert advice in result.stderr


def test_a_header_alone(run):
    assert "a header, but no rows" in run("sens,spec\n", "-p", "10%").stderr


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("last", [0.9, None, float("nan")])
def test_one_late_row_is_enough(tmp_path, caplog, name, last):
    frame = pl.DataFrame({"sens": pl.Series([None] * 20_000 + [last], dtype=float), "spec": 0.9})
    (frame.write_csv if name == "t.csv" else frame.write_parquet)(tmp_path / name)
    pp.scan(tmp_path / name)
    assert ("no row can be scored" in caplog.text) == (last != 0.9)


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("sens,spec,prevalence\n70,95,0.1\n80,see text,0.1\n", ["--percent"]),
        ("sens,spec,prevalence\n0.7,0.95,10\n0.8,see text,5\n", ["--percent-in", "prevalence"]),
        (
            "sens,spec,prevalence\n70,95,10\n80,see text,5\n",
            ["--percent-in", "sensitivity,specificity,prevalence"],
        ),
    ],
)
def test_advice_to_go_on_also_names_the_unit(run, content, flags):
    advice = f"which need {' '.join(flags)}\n"
    assert advice in run(content, status=1).stderr
    assert advice in run(content, "--no-strict").stderr
    followed = run(content, "-m", "ppv", "--no-strict", *flags)
    assert followed.frame["ppv"].to_list() == [pytest.approx(70 / 115), None]
    assert "which need" not in followed.stderr


def test_fractions_get_no_such_advice(run):
    assert "percent" not in run("sens,spec\n0.7,0.95\n1.5,see text\n", status=1).stderr
