"""Published confidence limits, wherever a table puts them."""

from pathlib import Path

import polars as pl
import pytest

import polars_prevalence as pp


@pytest.mark.parametrize(
    "header", ["95% CI", "Sensitivity 95% CI", "CI (sens)", "Confidence interval"]
)
@pytest.mark.parametrize(
    ("rate", "cell"), [("90%", "74,4 - 96,5"), ("0.9", "(74.4%; 96.5%)"), ("0.9", "[0.744, 0.965]")]
)
def test_limits_in_a_column_of_their_own(read, header, rate, cell):
    found = read({"Sens": [rate], header: [cell], "Spec": [0.9]})
    assert found.select(header, "sensitivity_lower", "sensitivity_upper").row(0) == (
        cell,
        0.744,
        0.965,
    )


def test_limits_under_bare_headers_and_with_a_windows_dash(run):
    plain = "sens,sens_lower,sens_upper,spec,spec_lower,spec_upper\n.7,.6,.8,.95,.9,.98\n"
    asked = ["-p", "10%", "-m", "ppv", "--confidence", "0.95"]
    expected = run(plain, *asked).frame["ppv_lower"].item()
    bare = plain.replace("sens_", "").replace("spec_", "")
    for content in (bare, "sens,spec\n.7 (.6\x96.8),.95 (.9\x96.98)\n"):
        assert run(content, *asked).frame["ppv_lower"].item() == expected


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Prevalence,Prevalence 95% CI", "5%,1%-9%"),
        ("Prevalence,95% CI", "0.05,0.01 to 0.09"),
        ("Prevalence (%),95% CI", "5,(1-9)"),
        ("Prevalence per 1000,95% CI", "50,10-90"),
        ("Prevalence", "5% (1%-9%)"),
    ],
)
def test_limits_of_a_prevalence_in_one_column(run, header, cells):
    asked = "-m", "ppv", "--confidence", "0.95"
    Path("s.csv").write_text(f"{header}\n{cells}\n")
    study = pp.counts(tp=90, fn=10, fp=10, tn=990).at(0.05, limits=(0.01, 0.09))
    expected = pytest.approx(list(pl.select(study.interval("ppv")).item().values()))
    for result in (
        run(f"tp,fn,fp,tn,{header}\n90,10,10,990,{cells}\n", *asked),
        run("tp,fn,fp,tn\n90,10,10,990\n", *asked, "--scenarios", "s.csv"),
    ):
        assert result.frame["ppv", "ppv_lower", "ppv_upper"].row(0) == expected
